"""A Record at the index date: cut there for the rules, or rolled back to it for a study."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import chain
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from fhir_mapping.concepts import UNREAD_DIAGNOSIS, Vocabulary
from fhir_mapping.dates import UNDATED, earliest_instant
from fhir_mapping.record import Entry, Event, Gap, Person, Prescription, Record
from fhir_mapping.unread_codes import diagnosis_gaps

_IN_THE_FUTURE = "it is dated in the future"
_CLOCK_SKEW = timedelta(minutes=10)
_DAY = attrgetter("day")


class DatedRecord(msgspec.Struct):
    """What a Record holds on or before a date, by value set."""

    patient: str
    person: Person
    as_of: date
    entries: dict[str, list[Entry]]
    suggestions: dict[str, list[Entry]]
    prescriptions: dict[str, list[Prescription]]
    without_route: dict[str, list[Prescription]]
    later_orders: dict[str, list[Prescription]]
    lists_issues: bool  # of repeat plans, so that a plan with none was never supplied
    gaps: list[Gap]


def cut_at(
    record: Record, as_of: date, now: datetime | None, vocabulary: Vocabulary
) -> DatedRecord:
    """`now` is given if the date is today."""
    if now:
        record, as_of = _as_it_stands(record, as_of, now, vocabulary)
    dated = DatedRecord(
        patient=record.patient,
        person=record.person,
        as_of=as_of,
        entries=_up_to(as_of, record.entries),
        suggestions={},
        prescriptions={},
        without_route={},
        later_orders={},
        lists_issues=record.first_issue <= as_of,
        gaps=[gap for gap in record.gaps if gap.day <= as_of],
    )
    if unread := dated.entries.get(UNREAD_DIAGNOSIS):
        dated.gaps += diagnosis_gaps(unread, vocabulary.coded)
    for entry in record.suggestions:
        if entry.day <= as_of or entry.doubt == _IN_THE_FUTURE:
            dated.suggestions.setdefault(entry.match.valueset, []).append(entry)
    for name, prescriptions in record.prescriptions.items():
        for each in prescriptions:
            if each.day <= as_of:
                group = dated.prescriptions if each.match.route_known else dated.without_route
                group.setdefault(name, []).append(each)
            elif each.kind in ("order", "plan"):
                dated.later_orders.setdefault(name, []).append(each)
    return dated


def _up_to(day: date, entries: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
    if max(map(_DAY, chain.from_iterable(entries.values())), default=day) <= day:
        return entries  # as is usual, and no rule changes them
    return {name: [each for each in own if each.day <= day] for name, own in entries.items()}


def _as_it_stands(
    record: Record, today: date, now: datetime, vocabulary: Vocabulary
) -> tuple[Record, date]:
    """The record, with what lies in the future reported, and the day on which to cut it.

    That day is tomorrow if the record shows that tomorrow has begun where it was written.
    """

    def has_come(day: date, time: str = "") -> bool:
        return day <= today or earliest_instant(time or str(day)) <= now + _CLOCK_SKEW

    def is_future(event: Event) -> bool:
        return not has_come(event.day, event.time if isinstance(event, Entry) else "")

    groups: list[Sequence[Event]] = [*record.entries.values(), *record.prescriptions.values()]
    groups.append(record.suggestions)
    later = [event for group in groups for event in group if event.day > today]
    died = record.person.died or UNDATED
    if not later and died <= today and all(gap.day <= today for gap in record.gaps):
        return record, today
    days = [event.day for event in later if not is_future(event)]
    future = [event for event in later if is_future(event)]
    # What is malformed casts its doubt, whatever date it bears.
    gaps = [replace(gap, day=UNDATED) for gap in record.gaps] + [*map(_gap_for, future)]
    if has_come(died):
        days.append(died)
    else:
        gaps.append(Gap("The date of death is in the future.", frozenset({"death"})))
    entries = {
        name: [entry for entry in own if not is_future(entry)]
        for name, own in record.entries.items()
    }
    suggestions = [entry for entry in record.suggestions if not is_future(entry)]
    suggestions += [
        replace(event, doubt=_IN_THE_FUTURE)
        for event in future
        if isinstance(event, Entry)
        and event.match.valueset in vocabulary.coded
        and event.match.category not in ("resolved", "ended")
    ]
    record = replace(record, entries=defaultdict(list, entries), suggestions=suggestions, gaps=gaps)
    return record, max([today, *days])


def _gap_for(event: Event) -> Gap:
    # Repeats are often signed ahead.
    if not isinstance(event, Entry) or event.type.startswith("Medication"):
        return Gap("Prescriptions dated in the future were not counted.", severity="minor")
    reason = f"{event.reference} was not counted: {_IN_THE_FUTURE} ({event.day})."
    return Gap(reason, frozenset({event.match.valueset}))


def as_it_stood(record: Record, day: date) -> Record:
    """What has no date may have come later, so it is left out; so is an address with no start."""

    def known(event: Event) -> bool:
        return event.dated is not None and event.day <= day

    entries = {
        name: [_entry_on(day, each) for each in own if known(each) or each.type == "Patient"]
        for name, own in record.entries.items()
    }
    prescriptions = {
        name: [_prescription_on(day, each) for each in own if known(each)]
        for name, own in record.prescriptions.items()
    }
    person = replace(record.person, homes=[*filter(known, record.person.homes)])
    return Record(
        record.patient, person, defaultdict(list, entries), defaultdict(list, prescriptions)
    )


def count_undated(record: Record) -> int:
    """The resources and addresses that a rule would have read, had they a date."""
    events: chain[Event] = chain(*record.entries.values(), *record.prescriptions.values())
    resources = {
        (each.type, each.id or id(each))
        for each in events
        if not each.dated and each.type != "Patient"
    }
    return len(resources) + sum(not home.dated for home in record.person.homes)


def _entry_on(day: date, entry: Entry) -> Entry:
    """A status describes today, so a problem was open unless it has an end date by then."""
    if entry.type != "Condition":
        return entry
    if entry.end_is_dated and entry.resolved_on and entry.resolved_on <= day:
        return replace(entry, active=False)
    return replace(entry, active=True, resolved_on=None, closes_problem=False)


def _prescription_on(day: date, prescription: Prescription) -> Prescription:
    """Its status and its count of issues describe today."""
    stopped = prescription.stopped_on and prescription.stopped_on <= day
    return replace(prescription, state=prescription.state if stopped else "unknown", times_issued=0)
