"""Rules for blood pressure: one reading a day, the lowest."""

import math
from datetime import date
from operator import itemgetter
from typing import NamedTuple

from fhir_mapping import units
from fhir_mapping.dates import UNDATED, months_before
from fhir_mapping.findings import BLANK, Chart, Finding, SetAside
from fhir_mapping.record import Entry
from fhir_mapping.rules.measurements import UNDATED_READING, WINDOW_MONTHS
from fhir_mapping.units import Unusable

_SET_ASIDE = {
    "target": "it is a target, not a reading",
    "standing": "taken standing",
    "lying": "taken lying down",
    "other": "not a resting reading",
}

Reading = tuple[float, str, Entry]  # value, then the id to settle a tie


class Series(NamedTuple):
    """Each day's lowest systolic reading."""

    clinic: dict[date, Reading]
    elsewhere: dict[date, Reading]  # at home or ambulatory
    standing: dict[date, Reading]
    set_aside: list[SetAside]


def series(chart: Chart) -> Series:
    if "series" in chart.shared:
        known: Series = chart.shared["series"]
        return known
    found = chart.shared["series"] = Series({}, {}, {}, [])
    by_category = {"clinic": found.clinic, "home": found.elsewhere, "ambulatory": found.elsewhere}
    by_category["standing"] = found.standing
    since, as_of = months_before(chart.as_of, WINDOW_MONTHS), chart.as_of
    for entry in chart.record.entries.get("systolic_bp", ()):
        if since <= entry.day <= as_of:
            category = entry.match.category
            if reason := entry.doubt or _SET_ASIDE.get(category):
                found.set_aside.append(SetAside(entry, reason))
            days = by_category.get(category)
            if days is None or entry.doubt:
                continue
            try:
                reading = (units.SYSTOLIC.convert(entry.quantity), entry.id, entry)
            except Unusable as unusable:
                found.set_aside.append(SetAside(entry, str(unusable)))
                continue
            if reading[:2] < days.setdefault(entry.day, reading)[:2]:
                days[entry.day] = reading
        elif entry.day == UNDATED:
            found.set_aside.append(SetAside(entry, UNDATED_READING))
    return found


def systolic(chart: Chart) -> Finding:
    """The lowest clinic reading of the latest day within five years. Targets, standing, lying,
    inpatient and emergency readings are set aside. A home or ambulatory reading serves only when
    there is no clinic one."""
    found = series(chart)
    if found.clinic:
        passed_over = [
            SetAside(entry, "a clinic reading is used") for *_, entry in found.elsewhere.values()
        ]
        return _newest(found.clinic, found.set_aside + passed_over)
    return _newest(found.elsewhere, found.set_aside)


def home_systolic(chart: Chart) -> Finding:
    """The lowest home or ambulatory reading of the latest day within five years."""
    return _newest(series(chart).elsewhere, [])


def standing_systolic(chart: Chart) -> Finding:
    """The lowest standing reading of the latest day within five years."""
    return _newest(series(chart).standing, [])


def _newest(days: dict[date, Reading], set_aside: list[SetAside]) -> Finding:
    if not days:
        return Finding(None, "absent", set_aside=set_aside) if set_aside else BLANK
    value, _, entry = days[max(days)]
    note = "" if entry.match.category == "clinic" else f"{entry.match.category} reading"
    return Finding(value, "recorded", (entry,), entry.day, set_aside, note)


def diastolic(chart: Chart) -> Finding:
    """The one that was taken with `systolic_bp`, or a later one that was recorded alone."""
    return _taken_with(chart, systolic(chart))


def home_diastolic(chart: Chart) -> Finding:
    """The one that was taken with `home_systolic_bp`, or a later one that was recorded alone."""
    upper = home_systolic(chart)
    return _taken_with(chart, upper) if upper.known else BLANK


def _taken_with(chart: Chart, upper: Finding) -> Finding:
    """Of the latest day: from the same panel, else the same minute, else the lowest."""
    partner = next((each for each in upper.evidence if isinstance(each, Entry)), None)
    since, as_of = upper.day or months_before(chart.as_of, WINDOW_MONTHS), chart.as_of
    category = partner.match.category if partner else "clinic"
    id_, time = (partner.id, partner.time) if partner else ("", "")
    candidates, set_aside = [], []
    doubtful_days = {each.day for each, _ in upper.set_aside}
    for entry in chart.record.entries.get("diastolic_bp", ()):
        if since <= entry.day <= as_of and entry.match.category == category and not entry.doubt:
            try:
                if entry.day != upper.day and entry.day in doubtful_days:
                    raise Unusable("its systolic pressure was set aside")
                value = units.DIASTOLIC.convert(entry.quantity)
                if entry.day == upper.day and value >= upper.value:
                    raise Unusable("it is not below the systolic pressure")
            except Unusable as reason:
                set_aside.append(SetAside(entry, str(reason)))
            else:
                rank = (as_of - entry.day, entry.id != id_, entry.time != time, value, entry.id)
                candidates.append((rank, value, entry))
    if not candidates:
        return Finding(None, "absent", set_aside=set_aside) if set_aside else BLANK
    _, value, entry = min(candidates, key=itemgetter(0))
    return Finding(value, "recorded", (entry,), entry.day, set_aside, upper.note)


def variability(chart: Chart) -> Finding:
    """The sample standard deviation (n - 1) of each day's clinic systolic reading over five
    years, two at least."""
    days = series(chart).clinic
    if len(days) <= 1:
        return BLANK
    values, _, entries = zip(*days.values(), strict=True)
    mean = math.fsum(values) / len(values)
    variance = math.fsum([(value - mean) ** 2 for value in values]) / (len(values) - 1)
    return Finding(
        math.sqrt(variance), "recorded", entries, max(days), note=f"{len(values)} readings"
    )
