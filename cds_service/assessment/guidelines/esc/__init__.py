"""ESC: the 2025 update on lipids and the 2024 guideline on blood pressure."""

from functools import cache

from cds_service.assessment.guidelines import exclusions
from cds_service.assessment.guidelines.base import Exclusion, Guideline, Phrases, Region
from cds_service.assessment.guidelines.esc.blood_pressure import IN_PREGNANCY, blood_pressure
from cds_service.assessment.guidelines.esc.categories import HIGH_FROM
from cds_service.assessment.guidelines.esc.lipids import LIPIDS
from cds_service.assessment.guidelines.topics.kidneys import kidneys
from cds_service.assessment.guidelines.topics.medicine_safety import medicine_safety
from cds_service.assessment.guidelines.topics.potassium import potassium
from cds_service.assessment.guidelines.topics.smoking import smoking
from cds_service.assessment.recommendations import Verdict
from cds_service.assessment.risk.model import RiskModel
from cds_service.assessment.risk.score2 import REGIONS, region_of, score2_in
from fhir_mapping.findings import Inputs
from fhir_mapping.units import ALBUMINURIA_UK, UnitSystem
from valuesets.code_systems import SYSTEMS

__all__ = ["REGIONS", "in_region"]


def _type1_diabetes(inputs: Inputs, model: RiskModel) -> Exclusion | None:
    if inputs["type1_diabetes"].value:
        reason = f"{model.name} is not for people with type 1 diabetes."
        return Exclusion("not_applicable", Verdict.TYPE1_DIABETES, [reason])
    return None


@cache
def in_region(place: str | None) -> Guideline:
    """There is no default: the same person's risk differs threefold across Europe."""
    region = region_of(place or "")
    if region is None:
        problem = f"{place!r} is not known" if place else "there is no default"
        raise ValueError(f"esc_region must be {', '.join(REGIONS)} or a country: {problem}")
    return Guideline(
        id="esc",
        authority="ESC",
        risk_model=score2_in(region),
        region=Region(
            units=UnitSystem.SI,
            order_systems=(SYSTEMS["loinc"].uri, SYSTEMS["atc"].uri),
            albuminuria=ALBUMINURIA_UK,
            test_names={},
            recurrence_calibration="western_europe",
            lifetime_calibration=region,
        ),
        threshold=HIGH_FROM,
        exclusions=(
            exclusions.prior_cvd,
            exclusions.familial_hypercholesterolaemia,
            _type1_diabetes,
            exclusions.outside_the_models_ages,
        ),
        topics=(blood_pressure, IN_PREGNANCY, medicine_safety, potassium, LIPIDS, kidneys, smoking),
        phrases=Phrases(
            on_120_target="ESC's target is 120 to 129 mmHg, not below 120",
            on_120_target_for_patients="The usual target in Europe is 120 to 129.",
        ),
        takes_site_model=False,
    )
