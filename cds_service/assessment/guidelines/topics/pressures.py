"""Which pressures a plan rests on."""

from contextlib import suppress
from datetime import date
from typing import NamedTuple

from cds_service.assessment.guidelines.base import Case
from fhir_mapping import units
from fhir_mapping.dates import UNDATED, months_before
from fhir_mapping.findings import Finding, recency
from fhir_mapping.record import Entry
from fhir_mapping.units import Scale

_AVERAGE_MAY_LAG_MONTHS = 3


class Limits(NamedTuple):
    systolic: int
    diastolic: int

    def __str__(self) -> str:
        return f"{self.systolic}/{self.diastolic}"


class Pressure(NamedTuple):
    """Whole numbers, as they are shown. Either may be missing."""

    systolic: int | None
    diastolic: int | None
    day: date
    is_entered: bool
    setting: str  # empty for the clinic
    inputs: tuple[str, ...]
    days_apart: tuple[date, date] | None = None  # if its numbers were recorded on two days

    def reaches(self, limits: Limits) -> bool:
        """In either number. So a target needs both."""
        return (self.systolic or 0) >= limits.systolic or (self.diastolic or 0) >= limits.diastolic

    @property
    def figure(self) -> str:
        if self.systolic and self.diastolic:
            return f"{self.systolic}/{self.diastolic}"
        return str(self.systolic or f"diastolic {self.diastolic}")

    def __str__(self) -> str:
        words = f"{self.figure} ({'entered' if self.is_entered else self.day})"
        if self.days_apart and self.systolic and self.diastolic:
            first, second = self.days_apart
            words = f"systolic {self.systolic} ({first}), diastolic {self.diastolic} ({second})"
        return f"{self.setting} {words}".lstrip()


class Pressures(NamedTuple):
    clinic: Pressure | None
    average: Pressure | None  # out of the clinic: newer, or up to three months older
    at_home: Pressure | None  # a single reading that is newer than both
    standing: Pressure | None  # if there is a postural drop

    @property
    def known(self) -> list[Pressure]:
        return [each for each in self if each]

    @property
    def deciding(self) -> Pressure | None:
        """An average is the better guide to what someone's pressure really is."""
        return self.average or self.clinic or self.at_home

    def __str__(self) -> str:
        return ", ".join(map(str, self.known))


def pressures_of(case: Case) -> Pressures:
    from_elsewhere = any(
        event.match.category != "clinic" for event in case.inputs["systolic_bp"].evidence
    )
    clinic = None if from_elsewhere else _pressure(case, "", "systolic_bp", "diastolic_bp")
    average = _pressure(case, "home average", "average_systolic_bp", "average_diastolic_bp")
    at_home = _pressure(case, "home", "home_systolic_bp", "home_diastolic_bp")
    if clinic and average and average.day < months_before(clinic.day, _AVERAGE_MAY_LAG_MONTHS):
        average = None
    if at_home and (
        (clinic and at_home.day < clinic.day) or (average and _is_part_of(at_home, average))
    ):
        at_home = None
    standing = _pressure(case, "standing", "standing_systolic_bp")
    is_in_use = standing and case.has("postural_drop") and case.is_within(standing.day, 12)
    return Pressures(clinic, average, at_home, standing if is_in_use else None)


def newest_set_aside(case: Case, pressures: Pressures) -> Pressure | None:
    """The last reading that was set aside for how it was taken, if no other is as new.

    Its setting is the reason. A target is no reading, and one on exercise is meant to be high.
    """
    seated = (pressures.clinic, pressures.average, pressures.at_home)
    since = max((each.day for each in seated if each), default=UNDATED)
    systolics = _set_aside_since(since, case.inputs["systolic_bp"], units.SYSTOLIC)
    if not systolics:
        return None
    entry, reason, systolic = max(systolics, key=lambda each: recency(each[0]))
    diastolics = _set_aside_since(since, case.inputs["diastolic_bp"], units.DIASTOLIC)
    with_it = [
        value
        for other, _, value in diastolics
        if (other.time, other.match.category) == (entry.time, entry.match.category)
    ]
    return Pressure(systolic, max(with_it, default=None), entry.day, False, reason, ())


def _set_aside_since(day: date, finding: Finding, scale: Scale) -> list[tuple[Entry, str, int]]:
    found = []
    for entry, reason, _ in finding.set_aside:
        if isinstance(entry, Entry) and entry.day > day and _tells_of_the_resting_pressure(entry):
            with suppress(units.Unusable):
                found.append((entry, reason, round(scale.convert(entry.quantity))))
    return found


def _tells_of_the_resting_pressure(entry: Entry) -> bool:
    setting = entry.match.category
    return setting in ("lying", "standing") or (bool(entry.doubt) and setting == "clinic")


def _is_part_of(single: Pressure, average: Pressure) -> bool:
    return single.day <= average.day and not single.is_entered


def _pressure(case: Case, setting: str, *names: str) -> Pressure | None:
    """An entered value is today's. Of numbers from two days, the later gives the date."""
    inputs = case.inputs
    known = {name: inputs[name] for name in names if inputs[name].known}
    if not known:
        return None
    today = case.findings.as_of

    def day_of(finding: Finding) -> date:
        return today if finding.status == "entered" else finding.day or today

    latest = max(map(day_of, known.values()))
    is_entered = any(each.status == "entered" for each in known.values())
    values = {name: round(each.value) for name, each in known.items()}
    systolic, diastolic = values.get(names[0]), values.get(names[-1]) if names[1:] else None
    days = [day_of(each) for each in known.values()]
    apart = (days[0], days[-1]) if days[0] != days[-1] and not is_entered else None
    return Pressure(systolic, diastolic, latest, is_entered, setting, tuple(known), apart)
