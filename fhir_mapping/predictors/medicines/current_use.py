"""Whether a medicine is taken on the assessment date.

An ingredient is taken if its latest order was not stopped, and one of the clauses below holds.
Each clause returns the prescriptions that satisfy it, or nothing.
"""

from collections.abc import Callable, Sequence
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from fhir_mapping.dates import months_before
from fhir_mapping.findings import SetAside
from fhir_mapping.predictors.courses import has_run_out, is_running
from fhir_mapping.predictors.medicines.prescription_history import (
    RECENT_DAYS,
    by_ingredient,
    distinct_prescriptions,
    latest_order,
    was_withdrawn,
)
from fhir_mapping.record import Prescription, State

_ENOUGH = 2  # prescriptions: one alone may be a trial, or a single course
_NEWEST = attrgetter("day", "id")


class Group(NamedTuple):
    """The prescriptions of one value set, such as the statins, up to a date."""

    prescriptions: Sequence[Prescription]
    as_of: date
    ordered_later: Sequence[Prescription]
    record_lists_issues: bool
    long_term: bool  # taken for years, so that an open order means that it is taken


class Ingredient(NamedTuple):
    """One ingredient that was not stopped. Prescriptions are oldest first."""

    group: Group
    history: list[Prescription]
    latest_order: Prescription
    state: State  # of that order, on the date
    supplies: list[Prescription]  # its own that covered any of the last year
    group_supplies: list[Prescription]  # the same, of any ingredient that was not stopped
    group_last_year: list[Prescription]  # those of them that were written in the last year

    def days_since(self, prescription: Prescription) -> int:
        return (self.group.as_of - prescription.day).days


def _two_recent_prescriptions(drug: Ingredient) -> list[Prescription]:
    """Two prescriptions, the latest within 28 days (QRISK3 paper, box 1).

    Ours: both must be from the last year, and they may be of two drugs in the group, as after a
    switch.
    """
    recent = drug.supplies and drug.days_since(drug.supplies[-1]) <= RECENT_DAYS
    if recent and _are_enough(drug.group_last_year):
        return [*drug.group_last_year[-_ENOUGH:], drug.supplies[-1]]
    return []


def _supply_still_running(drug: Ingredient) -> list[Prescription]:
    """A stated supply that ran out no more than 28 days ago.

    Ours: the paper's rule misses people on long supplies. The prescription must have refills, or
    not be the only one.
    """
    lasting = [
        each for each in drug.supplies if drug.days_since(each) - each.supply_days <= RECENT_DAYS
    ]
    repeated = _are_enough(drug.group_supplies)
    if any(each.supply_days and (each.refills or repeated) for each in lasting):
        return [*drug.group_supplies[-_ENOUGH:], lasting[-1]]
    return []


def _order_still_active(drug: Ingredient) -> list[Prescription]:
    """An open order for a long-term medicine.

    Ours: US records hold one order for years. Where the record lists supplies, there must have
    been one, or a new order, in the last year.
    """
    group = drug.group
    order = _open_order(drug) if group.long_term else None
    if order is None:
        return []
    issues = [
        each
        for each in drug.history
        if each.kind in ("issue", "dispense") and not was_withdrawn(each)
    ]
    should_have_issues = (order.parent or order).kind == "plan" and group.record_lists_issues
    last = max([order, *issues], key=_NEWEST)
    if has_run_out(order, group.as_of) and (last is order or has_run_out(last, group.as_of)):
        return []
    if not issues and not should_have_issues:
        return [order]
    orders = [each for each in drug.history if each.kind == "order"]
    recent = [each for each in orders + issues if each.day >= months_before(group.as_of, 12)]
    return [order, max(recent, key=_NEWEST)] if recent else []


def _open_order(drug: Ingredient) -> Prescription | None:
    order, as_of = drug.latest_order, drug.group.as_of
    if drug.state == "completed":
        # A running order can outlive a later one-off supply of the same drug.
        orders = [each for each in drug.history if each.kind in ("order", "plan", "statement")]
        stopped = max((each.day for each in orders if each.state == "stopped"), default=date.min)
        running = [each for each in orders if each.state == "active" and each.day >= stopped]
        if not running:
            return None
        order = max(running, key=_NEWEST)
    has_ended = order.ends and order.ends < as_of
    too_old_to_presume = drug.state == "unknown" and order.day < months_before(as_of, 12)
    return None if has_ended or too_old_to_presume else order


class Clause(NamedTuple):
    reason: str
    evidence: Callable[[Ingredient], list[Prescription]]


_PAPERS_RULE = Clause("two prescriptions, the latest within 28 days", _two_recent_prescriptions)
_CLAUSES = (
    _PAPERS_RULE,
    Clause("the stated supply runs to within 28 days", _supply_still_running),
    Clause("an active order", _order_still_active),
)


class Taken(NamedTuple):
    reason: str
    evidence: Sequence[Prescription]


class Use(NamedTuple):
    taken: dict[str, Taken]  # by ingredient
    set_aside: list[SetAside]
    just_begun: dict[str, Taken]  # too few prescriptions to count, but one is still running


def current_use(group: Group) -> Use:
    use = Use({}, [], {})
    renewed = by_ingredient(group.ordered_later)
    running = {}
    for name, history in by_ingredient(group.prescriptions).items():
        order, state = latest_order(history, group.as_of, name in renewed)
        if state == "stopped":
            use.set_aside.append(SetAside(order, "its latest order was stopped"))
        else:
            running[name] = history, order, state
    year_ago = months_before(group.as_of, 12)
    written = distinct_prescriptions([each for history, *_ in running.values() for each in history])
    last_year = [each for each in written if each.day >= year_ago]
    supplies = [each for each in written if (year_ago - each.day).days <= each.supply_days]
    supplies_of = by_ingredient(supplies)
    for name, (history, order, state) in running.items():
        drug = Ingredient(
            group, history, order, state, supplies_of.get(name, []), supplies, last_year
        )
        for clause in _CLAUSES:
            if evidence := clause.evidence(drug):
                use.taken[name] = Taken(clause.reason, evidence)
                break
        else:
            is_over = has_run_out(order, group.as_of)
            reason = "its course is over" if is_over else "too few recent prescriptions"
            use.set_aside.append(SetAside(order, reason))
            if lasting := [each for each in drug.supplies if is_running(each, group.as_of)]:
                use.just_begun[name] = Taken("one supply that is still running", lasting[-1:])
    return use


def use_by_the_paper(group: Group) -> Use:
    """The paper's rule to the letter: no other clause, no limit of a year, and no stopping."""
    written = distinct_prescriptions(group.prescriptions)
    if not _are_enough(written):
        return Use({}, [], {})
    taken = {
        ingredient: Taken(_PAPERS_RULE.reason, [*written[-_ENOUGH:], each])
        for each in written
        if (group.as_of - each.day).days <= RECENT_DAYS
        for ingredient in each.match.category.split("+")
    }
    return Use(taken, [], {})


def _are_enough(prescriptions: list[Prescription]) -> bool:
    # The count comes first: this is asked for each ingredient, of the whole group's prescriptions.
    count = len(prescriptions)
    return count >= _ENOUGH or any(each.times_issued >= _ENOUGH for each in prescriptions)
