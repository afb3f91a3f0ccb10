"""NICE: lipids (NG238), blood pressure (NG136) and pregnancy (NG133)."""

from cds_service.assessment.guidelines import exclusions
from cds_service.assessment.guidelines.base import Guideline, Phrases
from cds_service.assessment.guidelines.nice.blood_pressure import BLOOD_PRESSURE
from cds_service.assessment.guidelines.nice.lipids import LIPIDS
from cds_service.assessment.guidelines.nice.pregnancy import medicines_in_pregnancy
from cds_service.assessment.guidelines.regions import UK
from cds_service.assessment.guidelines.topics.kidneys import kidneys
from cds_service.assessment.guidelines.topics.medicine_safety import medicine_safety
from cds_service.assessment.guidelines.topics.potassium import potassium
from cds_service.assessment.guidelines.topics.smoking import smoking
from cds_service.assessment.risk.qrisk3 import QRISK3

GUIDELINE = Guideline(
    id="nice",
    authority="NICE",
    risk_model=QRISK3,
    region=UK,
    threshold=10,
    exclusions=(  # NG238 1.1.7-1.1.11
        exclusions.prior_cvd,
        exclusions.familial_hypercholesterolaemia,
        exclusions.outside_the_models_ages,
    ),
    topics=(
        BLOOD_PRESSURE,
        medicines_in_pregnancy,
        medicine_safety,
        potassium,
        LIPIDS,
        kidneys,
        smoking,
    ),
    phrases=Phrases(
        on_120_target="NICE has no 120 mmHg target",
        on_120_target_for_patients="National guidance does not ask for a target this low.",
    ),
    takes_site_model=True,
)
