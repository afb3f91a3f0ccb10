"""Hospice and palliative care, where only a visit, a discharge or an order records it."""

from fhir_mapping.concepts import PALLIATIVE, Vocabulary
from fhir_mapping.dates import parse_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_part
from fhir_mapping.readers.statuses import NEVER_BEGAN
from fhir_mapping.record import Entry, Match, Record

_ONLY_AN_IDEA = ("proposal", "option")


def care_in(
    resource: fhir.Encounter | fhir.ServiceRequest, vocabulary: Vocabulary
) -> tuple[Match, ...]:
    """Nothing else is taken from these: a visit or an order may only be to rule a disease out."""
    if isinstance(resource, fhir.ServiceRequest):
        return vocabulary.palliative_care(bytes(resource.code))
    matches = vocabulary.palliative_care(bytes(resource.type))
    if stay := resource.hospitalization:
        matches += vocabulary.palliative_care(bytes(stay.dischargeDisposition))
    return matches


def read_visit(encounter: fhir.Encounter, record: Record, vocabulary: Vocabulary) -> None:
    if matches := care_in(encounter, vocabulary):
        period = decode_part(encounter.period, fhir.Period) or fhir.NO_PERIOD
        is_the_visit = vocabulary.palliative_care(bytes(encounter.type))
        # Care to which the patient was discharged began only then.
        time = period.start if is_the_visit else period.end
        _add(encounter, matches, time or period.start or period.end, record)


def read_service_request(
    request: fhir.ServiceRequest, record: Record, vocabulary: Vocabulary
) -> None:
    if not request.doNotPerform and request.intent not in _ONLY_AN_IDEA:
        time = request.authoredOn or request.occurrenceDateTime
        _add(request, care_in(request, vocabulary), time, record)


def _add(resource: fhir.Clinical, matches: tuple[Match, ...], time: str, record: Record) -> None:
    if resource.status in NEVER_BEGAN:
        return
    for match in matches:
        entry = Entry(type(resource).__name__, resource.id, match, parse_day(time), time)
        if match.category == "suggested":
            record.suggestions.append(entry)
        else:
            record.entries[PALLIATIVE].append(entry)
