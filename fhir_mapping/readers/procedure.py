"""Reads a Procedure into a Record."""

from fhir_mapping.concepts import NOTHING, UNREAD_DIAGNOSIS, Vocabulary
from fhir_mapping.dates import parse_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.readers.reasons import read_reasons
from fhir_mapping.readers.statuses import VOID
from fhir_mapping.record import Entry, Record


def read_procedure(procedure: fhir.Procedure, record: Record, vocabulary: Vocabulary) -> None:
    read_reasons(procedure, record, vocabulary)
    code = bytes(procedure.code)
    meaning, unread = vocabulary.meaning_of(code), vocabulary.unread_procedure(code)
    if (meaning is NOTHING and not unread) or procedure.status in VOID or procedure.notDone:
        return
    if meaning.problem and meaning.suggestions:  # FHIR lets a Procedure go without a code
        raise ValueError(meaning.problem)
    period = procedure.performedPeriod
    day = parse_day(procedure.performedDateTime or period.start or period.end)
    unfinished = procedure.status in ("stopped", "aborted", "on-hold", "suspended")
    doubt = "the procedure was not completed" if unfinished else meaning.doubt
    if unread:
        record.entries[UNREAD_DIAGNOSIS].append(Entry("Procedure", procedure.id, unread, day))
    for match in meaning.findings:
        # Without its dot, an ICD-9 procedure code reads as an unrelated diagnosis.
        if not vocabulary.index.is_undotted_icd9(match.system, match.code):
            record.entries[match.valueset].append(
                Entry("Procedure", procedure.id, match, day, doubt=doubt)
            )
    record.suggestions += [Entry("Procedure", procedure.id, m, day) for m in meaning.suggestions]
