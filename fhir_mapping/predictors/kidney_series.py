"""Kidney results read as a series, since one result does not make or unmake a chronic disease."""

from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from itertools import takewhile
from typing import NamedTuple

import msgspec

from cvd_models import ckd_epi
from fhir_mapping import units
from fhir_mapping.dates import months_before, years_between
from fhir_mapping.findings import BLANK, Finding, last_day
from fhir_mapping.predictors.base import Predictor, RecordView, Section, rule
from fhir_mapping.predictors.latest_reading import usable
from fhir_mapping.record import Entry

# NICE NG203: chronic kidney disease, its categories, and accelerated progression.
LOW_EGFR = 60
CHRONIC_DAYS = 90
_CATEGORY_FLOORS = (90, 60, 45, 30, 15)
_FALL_MONTHS = 12
_FAST_FALL = 15
_FAST_FALL_SHARE = 0.25

_SUSTAINED = 2  # ours: the latest results that must show a fall
_SUDDEN_FALL_SHARE = 0.4  # ours: about what a creatinine of 1.5 times its baseline gives
_ADULT = 18  # the equation is not for children
_RESULTS = ("egfr", "creatinine", "urine_albumin_ratio")


class Course(StrEnum):
    UNMEASURED = "unmeasured"
    NORMAL = "normal"  # every result
    SINGLE = "single"  # abnormal now, but not yet shown to have lasted 90 days
    PERSISTENT = "persistent"  # abnormal now, and in every result back over 90 days or more
    RECOVERED = "recovered"  # normal now, and abnormal before


class Result(msgspec.Struct, frozen=True, gc=False):
    entry: Entry  # a creatinine, if the eGFR was worked out from one
    value: float
    abnormal: bool

    @property
    def day(self) -> date:
        return self.entry.day


class Series(NamedTuple):
    course: Course
    results: Sequence[Result] = ()  # from the record: one a day, newest first, within five years

    @property
    def run(self) -> list[Result]:
        """The latest results, back to the last that lay on the other side of the threshold."""
        return [*takewhile(lambda each: each.abnormal == self.results[0].abnormal, self.results)]

    @property
    def abnormal(self) -> bool:
        return self.course in (Course.SINGLE, Course.PERSISTENT)


class Fall(NamedTuple):
    start: Result
    end: Result


class Kidneys(NamedTuple):
    egfr: Series
    albumin: Series
    falling_fast: Fall | None = None  # it can go with a single or a persistent low eGFR


_UNMEASURED = Series(Course.UNMEASURED)


@rule(checks=_RESULTS, uses=("sex",), corrected_by=_RESULTS)
def kidney_series(record: RecordView) -> Kidneys:
    """The course of the eGFR and of the urine albumin ratio over five years."""
    egfr = _series(_egfr_results(record), _entered_egfr_is_low(record))
    albumin = _series(_albumin_results(record), _entered_albumin_is_raised(record))
    return Kidneys(egfr, albumin, _fast_fall(egfr))


def is_chronic(results: Sequence[Result]) -> bool:
    """Whether results, newest first, span long enough to speak of a chronic state."""
    return bool(results) and (results[0].day - results[-1].day).days >= CHRONIC_DAYS


def _series(results: list[Result], entered_is_abnormal: bool | None) -> Series:
    """A value that was entered has no date. It can end a run or begin one, but not lengthen it."""
    if not results and entered_is_abnormal is None:
        return _UNMEASURED
    abnormal_now = results[0].abnormal if entered_is_abnormal is None else entered_is_abnormal
    if abnormal_now:
        run = [*takewhile(lambda each: each.abnormal, results)]
        return Series(Course.PERSISTENT if is_chronic(run) else Course.SINGLE, results)
    was_abnormal = any(each.abnormal for each in results)
    return Series(Course.RECOVERED if was_abnormal else Course.NORMAL, results)


def _egfr_results(record: RecordView) -> list[Result]:
    """The laboratory's own eGFR, or on a day without one, CKD-EPI 2021 from the creatinine."""
    by_day: dict[date, Result] = {}
    for entry, value in usable(record, "egfr", units.EGFR, []):
        by_day.setdefault(entry.day, Result(entry, value, value < LOW_EGFR))
    for entry, creatinine in usable(record, "creatinine", units.CREATININE, []):
        if entry.day not in by_day and (rate := _from_creatinine(record, creatinine, entry.day)):
            by_day[entry.day] = Result(entry, rate, rate < LOW_EGFR)
    return [by_day[day] for day in sorted(by_day, reverse=True)]


def _from_creatinine(record: RecordView, creatinine: float, day: date) -> float | None:
    born, sex = record.person.born, record.finding("sex")
    if born is None or not sex.known or (age := years_between(born, day)) < _ADULT:
        return None
    return ckd_epi.egfr(creatinine / units.CREATININE_UMOL_L, age, sex.value == "female")


def _entered_egfr_is_low(record: RecordView) -> bool | None:
    rate: float | None = None
    if egfr := record.entered("egfr"):
        rate = egfr.value
    elif creatinine := record.entered("creatinine"):
        rate = _from_creatinine(record, creatinine.value, record.as_of)
    return None if rate is None else rate < LOW_EGFR


def _albumin_results(record: RecordView) -> list[Result]:
    by_day: dict[date, Result] = {}
    for entry, value in usable(record, "urine_albumin_ratio", units.ALBUMIN_RATIO, []):
        by_day.setdefault(entry.day, Result(entry, value, _is_albuminuria(entry, value)))
    return [*by_day.values()]


def _is_albuminuria(entry: Entry, value: float) -> bool:
    """From 3 mg/mmol or 30 mg/g, which differ a little: each result is judged in its own unit."""
    assert entry.quantity
    if entry.quantity.comparator.startswith("<"):
        return False
    in_mg_per_mmol = units.ALBUMIN_RATIO.factors[units.ALBUMIN_RATIO.unit_in(entry.quantity)] == 1
    return value >= (units.ALBUMINURIA_UK if in_mg_per_mmol else units.ALBUMINURIA_US)


def _entered_albumin_is_raised(record: RecordView) -> bool | None:
    entered = record.entered("urine_albumin_ratio")
    return None if entered is None else bool(entered.value >= units.ALBUMINURIA_UK)


def _fast_fall(egfr: Series) -> Fall | None:
    """Within a year, a sustained fall of 15, or of a quarter and into a lower category (NG203).

    Ours: it is sustained if the latest two results show it, and both are under 60.
    """
    latest, earlier = egfr.results[:_SUSTAINED], egfr.results[_SUSTAINED:]
    if not (egfr.abnormal and earlier and all(each.abnormal for each in latest)):
        return None
    year_before = months_before(latest[0].day, _FALL_MONTHS)
    starts = [each for each in earlier if each.day >= year_before]
    start = max(starts, key=lambda each: each.value, default=None)
    if start and all(_fell_fast(start.value, each.value) for each in latest):
        return Fall(start, latest[0])
    return None


def _fell_fast(start: float, end: float) -> bool:
    changed_category = any(end < floor <= start for floor in _CATEGORY_FLOORS)
    fall = start - end
    return fall >= _FAST_FALL or (fall >= start * _FAST_FALL_SHARE and changed_category)


def _fell_suddenly(egfr: Series) -> bool:
    if not (egfr.abnormal and len(egfr.results) > 1):
        return False
    latest, before = egfr.results[:2]
    within_a_year = before.day >= months_before(latest.day, _FALL_MONTHS)
    return within_a_year and latest.value <= before.value * (1 - _SUDDEN_FALL_SHARE)


@rule(steps=(kidney_series,))
def kidney_results(record: RecordView) -> Finding:
    """The worse course of eGFR and urine albumin. `falling` is a fall of two fifths since the
    result before, within a year. `progressing` is persistent, with NICE's sustained fall."""
    egfr, albumin, sustained_fall = record.step(kidney_series)
    for course in (Course.PERSISTENT, Course.SINGLE, Course.RECOVERED, Course.NORMAL):
        if own := [series for series in (egfr, albumin) if series.course is course]:
            break
    else:
        return BLANK
    value = course.value
    if _fell_suddenly(egfr):
        value, own = "falling", [egfr]
    elif sustained_fall and course is Course.PERSISTENT:
        value = "progressing"
    evidence = [result.entry for series in own for result in series.results[:_SUSTAINED]]
    return Finding(value, "recorded", evidence, last_day(evidence))


KIDNEY_RESULTS = Predictor(
    "kidney_results",
    "Kidney results over time",
    kidney_results,
    section=Section.MEASUREMENTS,
    values=("normal", "recovered", "single", "persistent", "progressing", "falling"),
    source="NICE NG203",
    reason="One abnormal result does not show a chronic disease.",
)
