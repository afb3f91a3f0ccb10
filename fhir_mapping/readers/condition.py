"""Reads a Condition into a Record."""

from fhir_mapping.concepts import NO_CODE, NOTHING, UNREAD_DIAGNOSIS, Vocabulary
from fhir_mapping.dates import UNDATED, day_if_valid, parse_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.readers.reasons import read_reasons
from fhir_mapping.readers.statuses import ACTIVE, UNCONFIRMED, VERIFICATIONS, VOID, status_in
from fhir_mapping.record import Entry, Gap, Record


def read_condition(condition: fhir.Condition, record: Record, vocabulary: Vocabulary) -> None:
    code = bytes(condition.code)
    meaning, unread = vocabulary.meaning_of(code), vocabulary.unread_diagnosis(code)
    if meaning is NOTHING and not unread and condition.note is fhir.NOT_SENT:
        return
    verification = status_in(bytes(condition.verificationStatus))
    state = status_in(bytes(condition.clinicalStatus))
    if verification in VOID or state in VOID:
        return
    read_reasons(condition, record, vocabulary)
    if meaning is NOTHING and not unread:
        return
    recorded = condition.recordedDate or condition.assertedDate
    onset = condition.onsetPeriod
    began = condition.onsetDateTime or onset.start
    time = began or recorded or onset.end
    day, written = parse_day(time), day_if_valid(recorded)
    kinds = {status_in(bytes(category)) for category in condition.category}
    listed = "problem-list-item" in kinds or "encounter-diagnosis" not in kinds
    # FHIR lets a Condition go without a code. An active problem that has none is still a doubt.
    if meaning is NO_CODE and not (listed and state in ACTIVE):
        reason = "A diagnosis has neither a code nor a name."
        record.gaps.append(Gap(reason, severity="minor", day=day))
        return
    if meaning.problem:
        raise ValueError(meaning.problem)
    if verification and verification not in VERIFICATIONS:
        raise ValueError("its verification status is not one that FHIR defines")
    doubt = f"the diagnosis is {verification}" if verification in UNCONFIRMED else meaning.doubt
    ended = condition.abatementDateTime or condition.abatementPeriod.end
    over = ended or state in ("resolved", "inactive")
    if unread:
        record.entries[UNREAD_DIAGNOSIS].append(Entry("Condition", condition.id, unread, day, time))
    for match in meaning.findings:
        entry = Entry(
            "Condition", condition.id, match, day, time, doubt=doubt, active=state in ACTIVE
        )
        entry.recorded = UNDATED if began and written == day else written
        if (over and listed) or (ended and match.valueset == "pregnancy"):
            entry.resolved_on = max(day, parse_day(ended or recorded))
            entry.end_is_dated = bool(ended)
            entry.closes_problem = state == "resolved"
        record.entries[match.valueset].append(entry)
    for match in meaning.suggestions:
        record.suggestions.append(Entry("Condition", condition.id, match, day))
