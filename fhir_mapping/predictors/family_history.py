"""Early coronary disease in a close relative."""

from msgspec.structs import replace

from fhir_mapping.findings import NO, Finding
from fhir_mapping.predictors.base import QRISK3_PAPER, SOCIAL, Predictor, RecordView, Section, rule
from fhir_mapping.predictors.conditions.ever_diagnosed import diagnosed


@rule(reads=("family_history",), if_nothing=NO)
def family_history(record: RecordView) -> Finding:
    """Coronary disease in a first-degree relative before 60. A vaguer entry is listed to
    confirm."""
    entries = [
        entry
        if entry.match.category == "early"
        else replace(entry, doubt="the relative or their age is not given")
        for entry in record.entries("family_history")
    ]
    return diagnosed(record, entries, "family_history", can_resolve=False)


FAMILY_HISTORY = Predictor(
    "family_history_chd",
    "Family history of early coronary disease",
    family_history,
    section=Section.PERSON,
    observed_as=SOCIAL,
    plain_label="Family history",
    source=QRISK3_PAPER,
    reason="A general code proves neither the age nor the relationship.",
)
