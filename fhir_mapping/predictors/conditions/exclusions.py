"""What rules out a score, or a drug."""

from msgspec.structs import replace

from fhir_mapping.findings import NO, Finding
from fhir_mapping.predictors.base import (
    LIPID_GUIDELINE,
    SOCIAL,
    Predictor,
    RecordView,
    Section,
    rule,
)
from fhir_mapping.predictors.conditions.ever_diagnosed import (
    diagnosed,
    diagnosis,
    ever_diagnosed,
)
from fhir_mapping.predictors.conditions.pregnancy import pregnancy
from fhir_mapping.predictors.conditions.prescribing_checks import ever_reacted
from fhir_mapping.predictors.implied.clues import questioned
from fhir_mapping.predictors.implied.heart_disease import implied_cardiovascular_disease

PRIOR_CVD = Predictor(
    "prior_cvd",
    "Cardiovascular disease",
    questioned(ever_diagnosed("cardiovascular_disease"), implied_cardiovascular_disease),
    section=Section.CONDITIONS,
    kind_matters=True,
    source=LIPID_GUIDELINE,
    reason="The score is for people who have none.",
    departure="We follow NICE, which adds peripheral arterial disease to the outcome of QRISK3's "
    "paper.",
)
FAMILIAL_HYPERCHOLESTEROLAEMIA = diagnosis(
    "familial_hypercholesterolaemia",
    "Familial hypercholesterolaemia",
    LIPID_GUIDELINE,
    "It has its own guideline, and no score.",
)


@rule(reads=("palliative_care",), if_nothing=NO)
def palliative_care(record: RecordView) -> Finding:
    """Recorded, and neither resolved nor given an end date that has passed, whatever its status."""
    entries = [
        replace(entry, closes_problem=True) if entry.end_is_dated else entry
        for entry in record.entries("palliative_care")
    ]
    return diagnosed(record, entries, "palliative_care", can_resolve=True)


PALLIATIVE_CARE = Predictor(
    "palliative_care",
    "Palliative care",
    palliative_care,
    section=Section.CONDITIONS,
    source=LIPID_GUIDELINE,
    reason="Prevention does not apply, so no card is shown.",
)
PREGNANCY = Predictor(
    "pregnancy",
    "Pregnancy",
    pregnancy,
    section=Section.CONDITIONS,
    observed_as=SOCIAL,
    source=LIPID_GUIDELINE,
    reason="No statin is offered in pregnancy, and some current drugs give a warning.",
)
HIV = diagnosis("hiv", "HIV", LIPID_GUIDELINE, "With this, the score may underestimate risk.")
LIVER_DISEASE = Predictor(
    "liver_disease",
    "Liver disease",
    ever_diagnosed("liver_disease", can_resolve=True),
    section=Section.CONDITIONS,
    source=LIPID_GUIDELINE,
    reason="While this holds, no statin is suggested.",
)
STATIN_REFUSAL = Predictor(
    "statin_refusal",
    "Statin not tolerated or declined",
    ever_reacted("statin_refusal"),
    section=Section.CONDITIONS,
    observed_as=SOCIAL,
    source=LIPID_GUIDELINE,
    reason="While this holds, no statin is suggested.",
)
