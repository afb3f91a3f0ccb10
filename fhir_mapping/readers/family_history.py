"""Reads a FamilyMemberHistory into a Record."""

from msgspec.structs import replace

from fhir_mapping.concepts import Vocabulary
from fhir_mapping.dates import parse_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.readers.statuses import MODIFIED, VOID
from fhir_mapping.record import Entry, Match, Record

_EARLY_AGE = 60


def read_family_history(
    history: fhir.FamilyMemberHistory, record: Record, vocabulary: Vocabulary
) -> None:
    """A relative's disease goes to `family_history` and nowhere else."""
    kinship = {
        match.category
        for match in vocabulary.meaning(history.relationship).findings
        if match.valueset == "relative"
    }
    if "other" in kinship or history.status in VOID or history.notDone:
        return
    for condition in history.condition:
        if condition.modifierExtension:
            raise ValueError(MODIFIED)
        early = _began_early(history, condition)
        if early is False:
            continue
        meaning = vocabulary.meaning(condition.code)
        matches = [*filter(_may_be_coronary, (*meaning.findings, *meaning.suggestions))]
        matches = matches or vocabulary.as_family_history(condition.code)
        unread = vocabulary.unread(condition.code)
        if not matches and unread and unread.term and unread.category != "english":
            matches = [replace(unread, category="suggested")]
        for match in matches:
            coded = match.category != "suggested"
            certain = kinship and coded and (early or match.category == "early")
            kind = replace(
                match, valueset="family_history", category="early" if certain else "vague"
            )
            entry = Entry("FamilyMemberHistory", history.id, kind, parse_day(history.date))
            record.entries["family_history"].append(entry)


def _may_be_coronary(match: Match) -> bool:
    if match.valueset == "cardiovascular_disease":
        return match.category in ("coronary", "revascularisation", "suggested")
    return match.valueset == "family_history"


def _began_early(
    history: fhir.FamilyMemberHistory, condition: fhir.RelativeCondition
) -> bool | None:
    span = condition.onsetRange or fhir.Range()
    for age in (condition.onsetAge, span.high, history.deceasedAge, history.ageAge):
        if not age or age.value is None or age.comparator.startswith(">"):
            continue
        if age.value < _EARLY_AGE or (age.value == _EARLY_AGE and age.comparator == "<"):
            return True
    for age in (condition.onsetAge, span.low):
        if age and (age.value or 0) >= _EARLY_AGE and not age.comparator.startswith("<"):
            return False
    return None
