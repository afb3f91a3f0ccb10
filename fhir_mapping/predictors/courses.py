"""Tells a course of treatment from a medicine that is taken regularly. The limits are ours."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from fhir_mapping.dates import months_before
from fhir_mapping.predictors.medicines.prescription_history import (
    RECENT_DAYS,
    distinct_prescriptions,
)
from fhir_mapping.record import Prescription

_USUAL_COURSE, _LONGEST_COURSE = 14, 21  # days
_ANTIBIOTICS = ("clarithromycin", "erythromycin", "telithromycin", "fusidic_acid")


def has_run_out(order: Prescription, as_of: date) -> bool:
    """Whether an order that is still marked active was for a course that is over."""
    if not order.dated or (order.parent or order).kind == "plan":
        return False
    is_antibiotic = order.match.category in _ANTIBIOTICS
    is_short = not order.refills and 0 < order.supply_days <= _LONGEST_COURSE
    if order.supply_days and is_antibiotic:
        return (as_of - order.day).days > order.supply_days + RECENT_DAYS
    # A short supply of another drug may be the first of many, as on leaving hospital.
    return (is_antibiotic or is_short) and order.day < months_before(as_of, 12)


def is_running(supply: Prescription, as_of: date) -> bool:
    """Whether one supply lasts to this day. Of an order, only a stated length is believed."""
    if supply.ends and supply.ends < as_of:
        return False
    days = supply.supply_days
    if not days and supply.kind != "order":
        days = _USUAL_COURSE if supply.match.category in _ANTIBIOTICS else RECENT_DAYS
    return (as_of - supply.day).days < days


def are_occasional(prescriptions: Sequence[Prescription], as_of: date) -> bool:
    """Whether the last year held only separate short courses, under 28 days in all."""
    year_ago = months_before(as_of, 12)
    courses = [
        each
        for each in distinct_prescriptions(prescriptions)
        if (year_ago - each.day).days <= each.supply_days
    ]
    lengths = [_length(each) for each in courses]
    if not courses or not all(0 < days <= _LONGEST_COURSE for days in lengths):
        return False
    if any(each.refills or each.times_issued > len(courses) for each in courses):
        return False
    are_separate = all(
        (later.day - earlier.day).days > _length(earlier) + RECENT_DAYS
        for earlier, later in pairwise(courses)
    )
    return are_separate and sum(lengths) < RECENT_DAYS


def _length(course: Prescription) -> float:
    return course.supply_days or ((course.ends or course.day) - course.day).days
