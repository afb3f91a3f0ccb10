"""A diagnosis that is given as the reason for a medicine, a procedure or a visit, or by a report.

It is never counted, since a visit may only have been to rule it out. But if the record has it
nowhere else, the clinician is asked. Only a code is taken, and only for the weightiest diagnoses.
"""

from fhir_mapping.concepts import Vocabulary
from fhir_mapping.dates import day_if_valid
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_part
from fhir_mapping.readers.medicines.medication import currency
from fhir_mapping.readers.statuses import NEVER_BEGAN
from fhir_mapping.record import Entry, Match, Record

WithReasons = fhir.MedicationUse | fhir.Procedure | fhir.Encounter | fhir.DiagnosticReport

_WEIGHTY = {
    *("cardiovascular_disease", "diabetes", "chronic_kidney_disease"),
    *("familial_hypercholesterolaemia", "atrial_fibrillation"),
}


def reasons_for(resource: WithReasons, vocabulary: Vocabulary) -> list[Match]:
    sent = (
        resource.conclusionCode
        if isinstance(resource, fhir.DiagnosticReport)
        else resource.reasonCode
    )
    if isinstance(resource, fhir.Encounter) and sent is fhir.NOT_SENT:
        sent = resource.reason
    if sent is fhir.NOT_SENT:
        return []
    return [
        match
        for match in vocabulary.said_by(bytes(sent))
        if match.valueset in _WEIGHTY and match.category not in ("suggested", "resolved")
    ]


def read_reasons(resource: WithReasons, record: Record, vocabulary: Vocabulary) -> None:
    matches = reasons_for(resource, vocabulary)
    if not matches or resource.status in NEVER_BEGAN:
        return
    what, time = _described(resource)
    day = day_if_valid(time)
    kind, doubt = type(resource).__name__, f"it is given only as {what}"
    record.suggestions += [Entry(kind, resource.id, each, day, doubt=doubt) for each in matches]


def _described(resource: WithReasons) -> tuple[str, str]:
    """What it is, and when it began."""
    if isinstance(resource, fhir.Encounter):
        return "the reason for a visit", (
            decode_part(resource.period, fhir.Period) or fhir.NO_PERIOD
        ).start
    if isinstance(resource, fhir.Procedure):
        return (
            "the reason for a procedure",
            resource.performedDateTime or resource.performedPeriod.start,
        )
    if isinstance(resource, fhir.DiagnosticReport):
        time = resource.effectiveDateTime or resource.effectivePeriod.start or resource.issued
        return "a report's conclusion", time
    return "the reason for a medicine", currency(resource)[1]
