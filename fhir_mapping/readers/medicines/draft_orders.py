"""Reads the orders that a prescriber is writing. They are never part of a Record."""

from collections.abc import Collection, Iterable
from datetime import date
from typing import NamedTuple

from fhir_mapping.concepts import Vocabulary
from fhir_mapping.dates import UNDATED
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.references import References
from fhir_mapping.readers.medicines.medication import identify, medication_of
from fhir_mapping.readers.medicines.supply import daily_milligrams
from fhir_mapping.record import Event, Match, Record
from user_input.errors import BadInput
from valuesets.statin_strength import statin_milligrams

_WITHDRAWN = ("cancelled", "stopped", "entered-in-error")
_ORDER_TYPES = ("MedicationRequest", "MedicationOrder")  # the second is DSTU2's


class DraftOrder(NamedTuple):
    """What one order means in one value set. A combined tablet may give two."""

    id: str
    valueset: str
    ingredients: tuple[str, ...]
    daily_mg: float | None  # of a statin
    is_selected: bool
    subject: str
    is_as_needed: bool = False
    is_malformed: bool = False  # so only its drug is known


def read_draft_orders(
    drafts: fhir.Bundle, selections: Collection[str] | None, vocabulary: Vocabulary
) -> list[DraftOrder]:
    """With no `selections`, every order is selected."""
    medications = {
        name: entry.resource
        for entry in drafts.entry
        if isinstance(entry.resource, fhir.Medication)
        for name in _names(entry, "Medication")
    }
    orders = []
    for entry in drafts.entry:
        request = entry.resource
        if isinstance(request, fhir.Unreadable) and request.type in _ORDER_TYPES:
            orders += _salvaged(request, _is_selected(entry, request.type, selections), vocabulary)
        if not isinstance(request, fhir.MedicationRequest):
            continue
        if request.doNotPerform or request.status in _WITHDRAWN:
            continue
        is_selected = _is_selected(entry, "MedicationRequest", selections)
        dosages = request.dosageInstruction
        as_needed = [bool(each.asNeededBoolean or each.asNeededCodeableConcept) for each in dosages]
        for match in identify(request, medication_of(request, medications.get), vocabulary):
            orders.append(
                _order(request, match, is_selected)._replace(
                    daily_mg=daily_milligrams(statin_milligrams(match.term), dosages),
                    is_as_needed=bool(as_needed) and all(as_needed),
                )
            )
    return orders


def _order(
    request: fhir.MedicationRequest | fhir.Unreadable, match: Match, is_selected: bool
) -> DraftOrder:
    ingredients, subject = tuple(match.category.split("+")), request.subject.reference
    return DraftOrder(request.id, match.valueset, ingredients, None, is_selected, subject)


def _salvaged(
    request: fhir.Unreadable, is_selected: bool, vocabulary: Vocabulary
) -> list[DraftOrder]:
    """A fault in an order for paracetamol must not cost the warning on a statin beside it."""
    if not request.code:
        raise BadInput("an order in draftOrders is malformed, and its drug cannot be read")
    return [
        _order(request, match, is_selected)._replace(is_malformed=True)
        for match in vocabulary.medicine(request.code, "")
    ]


def _is_selected(entry: fhir.BundleEntry, kind: str, selections: Collection[str] | None) -> bool:
    names = _names(entry, kind)
    return selections is None or any(
        each in names or f"{kind}/{References().id_of(each, kind)}" in names - {f"{kind}/"}
        for each in selections
    )


def _names(entry: fhir.BundleEntry, resource_type: str) -> set[str]:
    assert entry.resource
    return {entry.fullUrl, f"{resource_type}/{entry.resource.id}", entry.resource.id} - {""}


def leave_out(record: Record, orders: Iterable[DraftOrder], today: date) -> None:
    """A server may already list an order that is being signed. An older one is being renewed."""
    ids = {each.id for each in orders} - {""}

    def stays(event: Event) -> bool:
        is_in_the_basket = event.type == "MedicationRequest" and event.id in ids
        return not is_in_the_basket or UNDATED < event.day < today

    for valueset, prescriptions in record.prescriptions.items():
        record.prescriptions[valueset] = list(filter(stays, prescriptions))
