"""A diagnosis that is given in passing: a reason, complication, conclusion, flag or note.

It is never counted, since a visit may only have been to rule it out. But if the record has it
nowhere else, the clinician is asked. Only the weightiest diagnoses are taken.
"""

import re
from collections.abc import Iterable

from fhir_mapping.concepts import Vocabulary, is_about_a_relative
from fhir_mapping.dates import day_if_valid
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_concept, decode_part
from fhir_mapping.readers.medicines.medication import currency
from fhir_mapping.readers.statuses import NEVER_BEGAN
from fhir_mapping.record import Entry, Match, Record
from valuesets.valueset import SUGGESTED

WithReasons = (
    fhir.MedicationUse
    | fhir.Procedure
    | fhir.Encounter
    | fhir.DiagnosticReport
    | fhir.Flag
    | fhir.Condition
)

_WEIGHTY = {
    *("cardiovascular_disease", "diabetes", "chronic_kidney_disease"),
    *("familial_hypercholesterolaemia", "atrial_fibrillation"),
}
_SENTENCE_END = re.compile(r"(?<=[.!])\s+|(?<![:\s])[ \r]?\n")  # a colon leads on to the next line
_SUSPICION = re.compile(r"\?|\b(suspect|possible|query|rule out|r/o\b)", re.IGNORECASE)


def reasons_for(resource: WithReasons, vocabulary: Vocabulary) -> list[Match]:
    """The reason for a procedure or a short visit is often a suspicion, so it needs a code."""
    if isinstance(resource, fhir.MedicationUse):
        matches = _said(resource.reasonCode, vocabulary)
        if _has_a_display(resource.reasonReference):
            references = decode_part(resource.reasonReference, list[fhir.Reference])
            matches += _displayed(references or [], vocabulary)
    elif isinstance(resource, fhir.Condition):
        matches = _noted(resource, vocabulary)
    elif isinstance(resource, fhir.Encounter):
        matches = _of_a_visit(resource, vocabulary)
    elif isinstance(resource, fhir.Procedure):
        matches = _coded(_said(resource.reasonCode, vocabulary))
        matches += _said(resource.complication, vocabulary)
    elif isinstance(resource, fhir.DiagnosticReport):
        matches = _said(resource.conclusionCode, vocabulary)
    else:
        matches = _said(resource.code, vocabulary)
    if not matches:
        return []
    return [each for each in matches if each.valueset in _WEIGHTY and _is_stated(each)]


def _is_stated(match: Match) -> bool:
    if match.category == SUGGESTED:
        return not _SUSPICION.search(match.term)
    return match.category != "resolved"


def _of_a_visit(visit: fhir.Encounter, vocabulary: Vocabulary) -> tuple[Match, ...]:
    matches = _said(visit.reasonCode, vocabulary) + _said(visit.reason, vocabulary)
    if matches and not (visit.setting and visit.setting.code.upper() in ("IMP", "INPATIENT")):
        matches = _coded(matches)
    if _has_a_display(visit.diagnosis):
        diagnoses = decode_part(visit.diagnosis, list[fhir.Diagnosis]) or []
        matches += _displayed([each.condition for each in diagnoses], vocabulary)
    return matches


def _noted(condition: fhir.Condition, vocabulary: Vocabulary) -> tuple[Match, ...]:
    """What the notes add. Those on a family history describe the relative."""
    if condition.note is fhir.NOT_SENT:
        return ()
    try:
        code = decode_concept(bytes(condition.code))
    except ValueError:
        return ()  # the Condition's own reader reports it
    meaning = vocabulary.meaning(code)
    own = {each.valueset for each in (*meaning.findings, *meaning.suggestions)}
    if "family_history" in own or is_about_a_relative(code):
        return ()
    notes = decode_part(condition.note, list[fhir.Annotation]) or []
    sentences = (sentence for note in notes for sentence in _SENTENCE_END.split(note.text))
    found = _suggested(sentences, vocabulary)
    return tuple(each for each in found if each.valueset not in own)


def _said(concepts: fhir.Deferred, vocabulary: Vocabulary) -> tuple[Match, ...]:
    return () if concepts is fhir.NOT_SENT else vocabulary.said_by(bytes(concepts))


def _coded(matches: tuple[Match, ...]) -> tuple[Match, ...]:
    return matches and tuple(each for each in matches if each.category != SUGGESTED)


def _has_a_display(references: fhir.Deferred) -> bool:
    """Most have none, and need not be decoded."""
    return references is not fhir.NOT_SENT and b'"display"' in bytes(references)


def _displayed(references: list[fhir.Reference], vocabulary: Vocabulary) -> tuple[Match, ...]:
    """The Condition that is referred to may not have been sent."""
    return _suggested((each.display for each in references), vocabulary)


def _suggested(wordings: Iterable[str], vocabulary: Vocabulary) -> tuple[Match, ...]:
    meanings = (vocabulary.meaning(fhir.Concept(text=each)) for each in wordings)
    return tuple(match for each in meanings for match in each.suggestions)


def read_reasons(resource: WithReasons, record: Record, vocabulary: Vocabulary) -> None:
    matches = reasons_for(resource, vocabulary)
    if not matches or resource.status in NEVER_BEGAN:
        return
    what, time = _described(resource)
    day = day_if_valid(time)
    kind, doubt = type(resource).__name__, f"it is given only {what}"
    record.suggestions += [Entry(kind, resource.id, each, day, doubt=doubt) for each in matches]


def _described(resource: WithReasons) -> tuple[str, str]:
    """How the diagnosis is given, and when the resource began."""
    if isinstance(resource, fhir.MedicationUse):
        return "as the reason for a medicine", currency(resource)[1]
    if isinstance(resource, fhir.Condition):
        time = resource.onsetDateTime or resource.recordedDate or resource.assertedDate
        return "in a note on another problem", time
    if isinstance(resource, fhir.Procedure):
        return "with a procedure", resource.performedDateTime or resource.performedPeriod.start
    if isinstance(resource, fhir.DiagnosticReport):
        time = resource.effectiveDateTime or resource.effectivePeriod.start or resource.issued
        return "as a report's conclusion", time
    what = "in a flag" if isinstance(resource, fhir.Flag) else "as the reason for a visit"
    return what, (decode_part(resource.period, fhir.Period) or fhir.NO_PERIOD).start
