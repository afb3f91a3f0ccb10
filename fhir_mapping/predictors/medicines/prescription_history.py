"""Sorts orders, issues and dispenses into distinct prescriptions, and finds the latest order."""

from collections.abc import Sequence
from datetime import date
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from fhir_mapping.record import Prescription, State

RECENT_DAYS = 28

_YEAR_IN_DAYS = 365
_DAY = attrgetter("day")
# Of several orders on one day, the one that is most alive speaks for the ingredient.
_LIVELINESS = {"stopped": 0, "completed": 1, "unknown": 2, "active": 3}


def latest_order(
    history: list[Prescription], as_of: date, renewed: bool
) -> tuple[Prescription, State]:
    """An ingredient's latest order, and its state on the date. An issue speaks for its plan."""
    if not renewed and (stop := _stated_stop(history, as_of)):
        return stop, "stopped"
    orders = [each for each in history if each.kind != "dispense" and not was_withdrawn(each)]
    orders = orders or history
    day = max(map(_DAY, orders))
    # A dispense a year after the last order must come from an order that we do not hold.
    unexplained = [
        each
        for each in history
        if each.kind == "dispense" and not each.parent and (each.day - day).days > _YEAR_IN_DAYS
    ]
    if unexplained:
        orders, day = unexplained, max(map(_DAY, unexplained))

    def liveliness(order: Prescription) -> tuple[int, date, str]:
        return _LIVELINESS[_state_on(as_of, order, renewed)], order.ends or date.max, order.id

    order = max((each.parent or each for each in orders if each.day == day), key=liveliness)
    return order, _state_on(as_of, order, renewed)


def _stated_stop(history: list[Prescription], as_of: date) -> Prescription | None:
    """A statement that the patient took the drug, and stopped it after every prescription.

    An order that came shortly before its end is taken to be what replaced it, as at a new dose.
    """
    stops = [
        (each.ends, each.id, each)
        for each in history
        if each.kind == "statement" and each.state == "stopped" and not each.parent
        if each.ends and each.ends <= as_of
    ]
    if not stops:
        return None
    ended, _, stop = max(stops, key=itemgetter(0, 1))
    for each in history:
        days_before = (ended - each.day).days
        is_newer_order = each.day > stop.day and each.kind not in ("issue", "dispense")
        if days_before <= (RECENT_DAYS if is_newer_order else 0):
            return None
    return stop


def by_ingredient(prescriptions: Sequence[Prescription]) -> dict[str, list[Prescription]]:
    grouped: dict[str, list[Prescription]] = {}
    for each in prescriptions:
        for ingredient in each.match.category.split("+"):
            grouped.setdefault(ingredient, []).append(each)
    return grouped


def _state_on(as_of: date, order: Prescription, renewed: bool) -> State:
    """A status describes today: an order that ended or was renewed later was then still running."""
    if order.stopped_on:
        return "active" if order.stopped_on > as_of and order.state != "unknown" else order.state
    return "active" if renewed and order.state == "stopped" else order.state


def was_withdrawn(prescription: Prescription) -> bool:
    """An issue that was cancelled, which says nothing of its plan."""
    return (
        prescription.kind == "issue"
        and prescription.state == "stopped"
        and bool(prescription.parent)
    )


def distinct_prescriptions(prescriptions: Sequence[Prescription]) -> list[Prescription]:
    """The distinct prescriptions, oldest first: one a day for a product, plans not among them."""
    supplies = [
        each
        for each in prescriptions
        if each.kind not in ("plan", "statement") and not was_withdrawn(each)
    ]
    supplies.sort(key=attrgetter("day", "supply_days", "refills", "times_issued", "id"))
    if dispenses := [each for each in supplies if each.kind == "dispense"]:
        supplies = _without_dispensed_orders(supplies, dispenses)
    distinct = {_key(each): each for each in supplies}
    return [each for each in distinct.values() if each.dated]


def _key(prescription: Prescription) -> tuple[int, str]:
    return prescription.day.toordinal(), prescription.match.category


def _without_dispensed_orders(
    supplies: list[Prescription], dispenses: list[Prescription]
) -> list[Prescription]:
    """An order and its first dispense are one prescription, dated by the dispense."""
    orders = {_key(each): each for each in supplies if each.kind != "dispense"}
    merged = []
    for (day, product), dispense in {_key(each): each for each in dispenses}.items():
        if dispense.parent and dispense.parent.kind == "order":
            key = _key(dispense.parent)
        else:
            recent = ((day - back, product) for back in range(RECENT_DAYS + 1))
            key = next(filter(orders.__contains__, recent), (day, product))
        order = orders.pop(key, dispense)
        supply = max(dispense.supply_days, order.supply_days - (dispense.day - order.day).days)
        merged.append(replace(dispense, supply_days=supply, refills=order.refills))
    return sorted([*orders.values(), *merged], key=attrgetter("day", "id"))
