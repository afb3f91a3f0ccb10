"""Reads why a medicine was stopped, cancelled or forbidden, which may tell of an intolerance."""

from collections.abc import Iterable
from datetime import date

from fhir_mapping.concepts import Vocabulary
from fhir_mapping.dates import parse_day, parse_last_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_concepts
from fhir_mapping.reactions import LONGEST_REASON, tells_of_harm, with_angioedema
from fhir_mapping.record import Entry, Match, Prescription, Record

_PRESSURE_DRUG = "antihypertensive"
_ADVISED = ("statin", _PRESSURE_DRUG)
_IN_FORCE = ("active", "unknown", "")
# Of HL7's medicationrequest-status-reason. Its v3 ActReason has them in capitals.
_HL7_REASONS = {
    "salg": "Allergy",
    "sintol": "Suspected intolerance",
    "sddi": "Drug interacts with another drug",
    "drughigh": "Drug level too high",
}


def is_withheld(use: fhir.MedicationUse) -> bool:
    """An order not to give a drug, or one that was cancelled for a reason."""
    if not isinstance(use, fhir.MedicationRequest):
        return False
    if use.doNotPerform:
        return use.status in _IN_FORCE
    return use.status == "cancelled" and use.statusReason is not None


def read_withheld(
    order: fhir.MedicationRequest, drug: Match, record: Record, vocabulary: Vocabulary
) -> None:
    if drug.valueset not in _ADVISED:
        return
    reason = status_reason(order, vocabulary)
    valid = order.dispenseRequest.validityPeriod
    day = parse_day(order.authoredOn or valid.start)
    if order.doNotPerform:
        reason = reason or _in_words(decode_concepts(bytes(order.reasonCode)), vocabulary)
        lapses = parse_last_day(valid.end) if valid.end and not tells_of_harm(reason) else None
        for entry in _intolerances(order, drug, "was ruled out", reason, day, vocabulary):
            entry.resolved_on = lapses
            record.entries[entry.match.valueset].append(entry)
    elif tells_of_harm(reason):
        for entry in _intolerances(order, drug, "was cancelled", reason, day, vocabulary):
            record.entries[entry.match.valueset].append(entry)


def read_stop(
    use: fhir.MedicationUse, stopped: Prescription, record: Record, vocabulary: Vocabulary
) -> None:
    """A drug that ended in harm was stopped, even if its order says "completed"."""
    reason, drug = stopped.stop_reason or status_reason(use, vocabulary), stopped.match
    if not reason:
        return
    if drug.valueset in _ADVISED and tells_of_harm(reason):
        stopped.state = "stopped"
        if drug.valueset == _PRESSURE_DRUG:  # `past_statin` tells of a statin's
            day = stopped.stop_day
            for entry in _intolerances(use, drug, "was stopped", reason, day, vocabulary):
                record.entries[entry.match.valueset].append(entry)
    if stopped.state == "stopped":
        stopped.stop_reason = reason


def status_reason(use: fhir.MedicationUse, vocabulary: Vocabulary) -> str:
    if isinstance(use, fhir.MedicationStatement):
        return _in_words((*use.statusReason, *use.reasonNotTaken), vocabulary)
    if isinstance(use, fhir.MedicationRequest) and use.statusReason:
        return _in_words((use.statusReason,), vocabulary)
    return ""


def _in_words(reasons: Iterable[fhir.Concept], vocabulary: Vocabulary) -> str:
    """A bare code that we do not know is still a reason, and is given as it was sent."""
    words = []
    for reason in reasons:
        codes = [coding.code for coding in reason.coding if coding.code]
        known = [_HL7_REASONS[code.lower()] for code in codes if code.lower() in _HL7_REASONS]
        said = [*filter(None, vocabulary.described(reason).split("; ")), *known]
        words += said or [f"code {code}" for code in codes]
    return "; ".join(dict.fromkeys(words))


def _intolerances(
    use: fhir.MedicationUse, drug: Match, fate: str, reason: str, day: date, vocabulary: Vocabulary
) -> list[Entry]:
    """Each one's term says what became of the drug, and why."""
    ingredients = drug.category.split("+")
    valueset, categories = "statin_refusal", {"intolerant"}
    if drug.valueset == _PRESSURE_DRUG:
        classes = {vocabulary.drug_classes.get(name, name) for name in ingredients}
        valueset, categories = "pressure_drug_intolerance", with_angioedema(classes, reason)
    term = f"{' with '.join(ingredients).replace('_', ' ')} {fate}"
    term += f' for "{reason[:LONGEST_REASON]}"' if reason else ""
    return [
        Entry(type(use).__name__, use.id, Match(valueset, name, drug.system, drug.code, term), day)
        for name in sorted(categories)
    ]
