"""A predictor's value with its evidence."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

import msgspec

from fhir_mapping.dates import earliest_instant
from fhir_mapping.record import Entry, Event, Gap
from fhir_mapping.units import Fault

Status = Literal["recorded", "absent", "assumed", "entered", "unavailable"]
Postcodes = Callable[[str], float | None]  # gives the Townsend score


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """The choices that a site may make about the rules."""

    medication_rule: Literal["current", "paper"] = "current"
    severe_mental_illness_includes_depression: bool = False


class SetAside(NamedTuple):
    event: Event
    reason: str
    fault: Fault | None = None  # if its value is to blame


class Clue(SetAside):
    """An entry that speaks of something else, but bears on a diagnosis. Its reason stands alone."""


class Finding(msgspec.Struct, frozen=True, gc=False):
    """An `unavailable` finding's value is only what the models fall back on."""

    value: Any
    status: Status
    evidence: Sequence[Event] = ()
    day: date | None = None
    set_aside: Sequence[SetAside] = ()
    note: str = ""
    to_confirm: Sequence[SetAside] = ()
    doubts: Sequence[Gap] = ()
    counted: Sequence[str] = ()  # a medicine's ingredients that meet the site's rule
    prescribed: Sequence[str] = ()  # those that are current, whichever rule the site has

    @property
    def known(self) -> bool:
        """Whether the value comes from the record or the user, and is no stand-in."""
        if self.status != "assumed":
            return self.status in ("recorded", "entered")
        if isinstance(self.value, float) or not self.evidence:
            return bool(self.evidence)
        return self.note in {event.match.assumed for event in self.evidence} - {""}

    @property
    def comparator(self) -> str:
        """Such as "<", if the result was reported only as a limit."""
        for each in self.evidence:
            if isinstance(each, Entry) and each.quantity and each.quantity.comparator:
                return each.quantity.comparator
        return ""

    def has(self, *categories: str) -> bool:
        return bool(self.evidence) and any(x.match.category in categories for x in self.evidence)


NO = Finding(False, "absent")
BLANK = Finding(None, "absent")


Inputs = Mapping[str, Finding]


class Findings(msgspec.Struct, frozen=True):
    """Read-only: a model that fills a blank returns what it assumed."""

    patient: str
    as_of: date
    inputs: Inputs
    gaps: Sequence[Gap]

    def updated(self, inputs: Inputs, gaps: Sequence[Gap] = ()) -> "Findings":
        return Findings(self.patient, self.as_of, {**self.inputs, **inputs}, [*self.gaps, *gaps])


def any_holds(inputs: Inputs, names: Iterable[str]) -> bool:
    for name in names:  # noqa: SIM110 (`any` takes thrice as long, and every rule asks this)
        if inputs[name].value:
            return True
    return False


def recency(entry: Entry) -> tuple[date, datetime, float, str, str]:
    """A total order, so that the order of resources never decides between two entries."""
    value = entry.quantity and entry.quantity.value
    return entry.day, earliest_instant(entry.time), value or 0, entry.match.category, entry.id


def each_once(events: Iterable[Event]) -> list[Event]:
    """For evidence that is gathered from parts, which may rest on the same event."""
    return [*{id(event): event for event in events}.values()]


def last_day(events: Iterable[Event]) -> date | None:
    return max((day for event in events if (day := event.dated)), default=None)


def assumed_if_read_so(finding: Finding) -> Finding:
    """Marks a number as `assumed` if any entry behind it was taken on trust."""
    reason = next(filter(None, (event.match.assumed for event in finding.evidence)), "")
    if not reason or finding.status != "recorded":
        return finding
    note = (
        finding.note if reason in finding.note else "; ".join(filter(None, (finding.note, reason)))
    )
    return msgspec.structs.replace(finding, status="assumed", note=note)


def assumed_if_all_are(finding: Finding) -> Finding:
    """Marks a yes as `assumed` if every entry behind it was taken on trust."""
    reasons = {event.match.assumed for event in finding.evidence}
    if not reasons or "" in reasons:
        return finding
    return msgspec.structs.replace(finding, status="assumed", note=min(reasons))


def unusable(event: Event, fault: Fault) -> SetAside:
    return SetAside(event, fault.value, fault)
