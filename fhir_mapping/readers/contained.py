"""Entries that lie inside another resource, such as a report's results or a visit's diagnosis."""

from collections.abc import Iterator

from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_contained
from fhir_mapping.readers.observations.observation import time_of
from fhir_mapping.readers.statuses import VOID

_ENTRIES = {"Condition", "Observation", "Procedure", "AllergyIntolerance", "FamilyMemberHistory"}
_MEDICINES = {"MedicationRequest", "MedicationStatement", "MedicationDispense"}
# What these contain may be a relative's, or a value that someone supposed.
_NOT_THE_PATIENTS_OWN = (fhir.FamilyMemberHistory, fhir.RiskAssessment)


def entries_in(container: fhir.Clinical) -> Iterator[fhir.Clinical]:
    """Each as if it stood alone. What it leaves unsaid, it takes from its container."""
    if container.status in VOID or isinstance(container, _NOT_THE_PATIENTS_OWN):
        return
    # A dispense may contain its own order, which is no second prescription.
    wanted = _ENTRIES if isinstance(container, fhir.MedicationUse) else _ENTRIES | _MEDICINES
    for entry in decode_contained(container):
        kind = entry.type if isinstance(entry, fhir.Unreadable) else type(entry).__name__
        if isinstance(entry, fhir.Clinical) and kind in wanted:
            _complete(entry, container)
            yield entry


def _complete(entry: fhir.Clinical, container: fhir.Clinical) -> None:
    entry.id = container.id and f"{type(container).__name__}/{container.id}#{entry.id}"
    entry.contained = container.contained  # its references are to its siblings
    entry.modifierExtension += container.modifierExtension
    if entry.subject == fhir.NO_REFERENCE:
        entry.subject = container.subject
    if not isinstance(entry, fhir.Observation):
        return
    if isinstance(container, fhir.Observation | fhir.DiagnosticReport) and not time_of(entry):
        entry.effectiveDateTime = container.effectiveDateTime
        entry.effectivePeriod, entry.issued = container.effectivePeriod, container.issued
    if isinstance(container, fhir.Observation):
        entry.focus = entry.focus or container.focus
