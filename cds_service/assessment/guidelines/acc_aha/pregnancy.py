"""Medicines in pregnancy (2025 hypertension guideline, section 5.5)."""

from cds_service.assessment.guidelines.topics.pregnancy import PregnancyGuideline
from cds_service.assessment.recommendations import Action, Guidance, Topic, Urgency
from fhir_mapping.reactions import RENIN_ANGIOTENSIN

_AVOIDED = (*RENIN_ANGIOTENSIN, "atenolol", "spironolactone", "eplerenone")

PRESSURE_DRUG = Guidance(
    Topic.MEDICINE_SAFETY,
    "A pregnant patient takes a renin-angiotensin blocker, atenolol, spironolactone or eplerenone",
    Action.STOP,
    "Change to labetalol or extended-release nifedipine now (ACC/AHA).",
    "ACC/AHA 2025 5.5",
    Urgency.TODAY,
)
IN_PREGNANCY = PregnancyGuideline(_AVOIDED, PRESSURE_DRUG)
