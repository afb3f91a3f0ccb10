"""Five years of systolic pressures as one reading for each day, with any correction in place."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import msgspec

from fhir_mapping import units
from fhir_mapping.dates import UNDATED, earliest_instant, months_before
from fhir_mapping.findings import Finding, SetAside, unusable
from fhir_mapping.predictors.base import RecordView, rule
from fhir_mapping.predictors.latest_reading import UNDATED_READING, WINDOW_MONTHS
from fhir_mapping.record import Entry, Event
from fhir_mapping.units import Fault

_NOT_AT_REST = {
    "target": "it is a target, not a reading",
    "standing": "taken standing",
    "lying": "taken lying down",
    "other": "not a resting reading from the arm",
}
_PLACES = {
    "clinic": "clinic",
    "standing": "standing",
    "home": "elsewhere",
    "ambulatory": "elsewhere",
}
_SITTING = timedelta(hours=1)  # ours: repeats within it belong to one measurement
_BETWEEN_ARMS = 15  # mmHg: NICE NG136 1.2.1
PRESSURE_INPUTS = ("systolic_bp", "diastolic_bp", "home_systolic_bp", "home_diastolic_bp")


class Pressure(msgspec.Struct, gc=False):
    value: float
    entry: Entry
    corrected: bool = False  # a user has typed over it


Days = dict[date, Pressure]


class Series(NamedTuple):
    clinic: Days
    elsewhere: Days  # at home or ambulatory
    standing: Days
    set_aside: list[SetAside]

    @property
    def scored(self) -> Days:
        """Readings from elsewhere serve only where there is none from a clinic."""
        return self.elsewhere if self.elsewhere and not self.clinic else self.clinic


@rule(reads=("systolic_bp",), checks=("diastolic_bp",), corrected_by=PRESSURE_INPUTS)
def pressure_series(record: RecordView) -> Series:
    since = months_before(record.as_of, WINDOW_MONTHS)
    diastolics = _Diastolics(record.entries("diastolic_bp"))
    set_aside: list[SetAside] = []
    faulty: list[SetAside] = []
    taken: dict[str, list[Pressure]] = {"clinic": [], "elsewhere": [], "standing": []}
    for entry in record.entries("systolic_bp"):
        if entry.day < since:
            if not entry.dated:
                set_aside.append(SetAside(entry, UNDATED_READING))
            continue
        if reason := why_not_at_rest(entry):
            set_aside.append(SetAside(entry, reason))
        place = _PLACES.get(entry.match.category)
        if place is None or entry.doubt:
            continue
        try:
            value = units.SYSTOLIC.convert(entry.quantity)
        except units.Unusable as error:
            faulty.append(unusable(entry, error.fault))
            continue
        if value <= diastolics.highest and diastolics.reach(entry, value):
            faulty.append(unusable(entry, Fault.NOT_ABOVE_DIASTOLIC))
        else:
            taken[place].append(Pressure(value, entry))
    series = Series(
        _by_day(taken["clinic"], _of_the_last_sitting),
        _by_day(taken["elsewhere"], _of_the_last_sitting),
        _by_day(taken["standing"], _lowest),
        set_aside,
    )
    for days, upper, lower in (
        (series.scored, "systolic_bp", "diastolic_bp"),
        (series.elsewhere, "home_systolic_bp", "home_diastolic_bp"),
    ):
        systolic, diastolic = record.entered(upper), record.entered(lower)
        if systolic or diastolic:
            place = "clinic" if days is series.clinic else "elsewhere"
            own = [each for each in faulty if _PLACES[each.event.match.category] == place]
            mended = _correct(days, own, systolic)
            faulty = [each for each in faulty if each.event is not mended]
    series.set_aside.extend(faulty)
    return series


def why_not_at_rest(entry: Entry) -> str:
    """Empty for an ordinary reading, in the clinic or at home."""
    return entry.doubt or _NOT_AT_REST.get(entry.match.category, "")


def _by_day(pressures: list[Pressure], choose: Callable[[list[Pressure]], Pressure]) -> Days:
    on: dict[date, list[Pressure]] = {}
    for each in pressures:
        on.setdefault(each.entry.day, []).append(each)
    return {day: choose(own) if len(own) > 1 else own[0] for day, own in on.items()}


def _lowest(pressures: list[Pressure]) -> Pressure:
    return min(pressures, key=lambda each: (each.value, each.entry.id))


def _of_the_last_sitting(pressures: list[Pressure]) -> Pressure:
    """The lowest, but in the higher arm where the two differ."""
    sitting = _last_sitting(_without_superseded(pressures))
    by_arm = [
        _lowest(own)
        for side in ("left", "right")
        if (own := [each for each in sitting if each.entry.arm == side])
    ]
    if by_arm[1:] and abs(by_arm[0].value - by_arm[1].value) > _BETWEEN_ARMS:
        return max(by_arm, key=lambda each: each.value)
    return _lowest(sitting)


def _without_superseded(pressures: list[Pressure]) -> list[Pressure]:
    latest: dict[tuple[str, str], int] = {}
    for each in sorted(pressures, key=lambda each: each.entry.revision):
        latest[each.entry.time, each.entry.arm] = each.entry.revision
    return [x for x in pressures if x.entry.revision == latest[x.entry.time, x.entry.arm]]


def _last_sitting(pressures: list[Pressure]) -> list[Pressure]:
    """A normal morning must not hide a severe evening. One with no time may be of any sitting."""
    untimed = [each for each in pressures if "T" not in each.entry.time]
    timed = [(earliest_instant(x.entry.time), x) for x in pressures if "T" in x.entry.time]
    last = max((instant for instant, _ in timed), default=None)
    return untimed + [each for instant, each in timed if last and last - instant <= _SITTING]


def _correct(days: Days, faulty: list[SetAside], systolic: Finding | None) -> Event | None:
    """Puts a typed value in the place of the latest reading, also one too wrong to use.

    With no `systolic`, it was the diastolic that was typed. Returns the reading that it mended.
    """
    latest_day = max(days, default=UNDATED)
    newer = [each for each in faulty if each.event.day > latest_day]
    wrong = max(newer, key=lambda each: (each.event.day, each.event.id), default=None)
    if wrong is None:
        if systolic and days:
            days[latest_day] = Pressure(systolic.value, days[latest_day].entry, corrected=True)
        return None
    entry = wrong.event
    assert isinstance(entry, Entry)
    if systolic:
        days[entry.day] = Pressure(systolic.value, entry, corrected=True)
    elif wrong.fault is Fault.NOT_ABOVE_DIASTOLIC:
        days[entry.day] = Pressure(units.SYSTOLIC.convert(entry.quantity), entry)
    else:
        return None
    return entry


class _Diastolics:
    """Finds the diastolic pressures that were taken with a systolic one."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        # Few systolic pressures lie below this, so few need their partner looked up.
        self.highest = max(
            (each.quantity.value or 0 for each in entries if each.quantity), default=0
        )

    def reach(self, systolic: Entry, value: float) -> bool:
        in_its_panel = self._lowest.get((systolic.id, systolic.time))
        at_its_time = self._lowest.get((systolic.time, systolic.match.category), 0)
        return (in_its_panel or at_its_time) >= value

    @cached_property
    def _lowest(self) -> dict[tuple[str, str], float]:
        lowest: dict[tuple[str, str], float] = {}
        for entry in self._entries:
            with suppress(units.Unusable):
                value = units.DIASTOLIC.convert(entry.quantity)
                for key in (entry.id, entry.time), (entry.time, entry.match.category):
                    lowest[key] = min(value, lowest.get(key, value))
        return lowest
