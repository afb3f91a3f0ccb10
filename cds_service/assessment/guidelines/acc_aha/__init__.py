"""ACC/AHA: the 2026 dyslipidemia guideline and the 2025 hypertension guideline."""

from cds_service.assessment.guidelines import exclusions
from cds_service.assessment.guidelines.acc_aha.blood_pressure import BLOOD_PRESSURE
from cds_service.assessment.guidelines.acc_aha.lipids import BANDS, LIPIDS
from cds_service.assessment.guidelines.acc_aha.pregnancy import IN_PREGNANCY
from cds_service.assessment.guidelines.base import Guideline, Phrases
from cds_service.assessment.guidelines.regions import US
from cds_service.assessment.guidelines.topics.kidneys import kidneys
from cds_service.assessment.guidelines.topics.medicine_safety import medicine_safety
from cds_service.assessment.guidelines.topics.potassium import potassium
from cds_service.assessment.guidelines.topics.smoking import smoking
from cds_service.assessment.risk.prevent import PREVENT

GUIDELINE = Guideline(
    id="acc_aha",
    authority="ACC/AHA",
    risk_model=PREVENT,
    region=US,
    threshold=BANDS["intermediate"],
    exclusions=(
        exclusions.prior_cvd,
        exclusions.familial_hypercholesterolaemia,
        exclusions.outside_the_models_ages,
    ),
    topics=(BLOOD_PRESSURE, IN_PREGNANCY, medicine_safety, potassium, LIPIDS, kidneys, smoking),
    phrases=Phrases(
        on_120_target="ACC/AHA's general goal is below 130/80 mmHg, not 120",
        on_120_target_for_patients="The usual goal in the US is higher: below 130/80.",
    ),
    takes_site_model=False,
)
