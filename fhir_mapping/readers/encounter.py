"""Reads an Encounter, for its reasons, for hospice care, and to tell which pressures were acute."""

from fhir_mapping.concepts import Vocabulary
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.readers import hospice
from fhir_mapping.readers.reasons import read_reasons
from fhir_mapping.readers.statuses import VOID
from fhir_mapping.record import Record

_ACUTE_SETTINGS = ("IMP", "ACUTE", "NONAC", "EMER")
ACUTE_SEARCH = "class=" + ",".join(_ACUTE_SETTINGS)


def read_encounter(encounter: fhir.Encounter, record: Record, vocabulary: Vocabulary) -> None:
    if is_acute(encounter):
        record.acute_encounters.add(encounter.id)
    hospice.read_visit(encounter, record, vocabulary)
    read_reasons(encounter, record, vocabulary)


def is_acute(encounter: fhir.Encounter) -> bool:
    setting = encounter.setting.code.upper() if encounter.setting else ""
    return setting in (*_ACUTE_SETTINGS, "INPATIENT", "EMERGENCY") and encounter.status not in VOID
