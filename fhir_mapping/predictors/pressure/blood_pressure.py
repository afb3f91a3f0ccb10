"""Blood pressure in the clinic, at home and standing, and how much it varies."""

import math
from collections.abc import Sequence
from datetime import date
from operator import itemgetter

from fhir_mapping import units
from fhir_mapping.dates import months_before
from fhir_mapping.findings import BLANK, Finding, SetAside, assumed_if_read_so, unusable
from fhir_mapping.investigations import BLOOD_PRESSURE
from fhir_mapping.predictors.base import (
    BENEFIT_PAPER,
    PRESSURE_GUIDELINE,
    QRISK3_PAPER,
    TRIAL_CRITERIA,
    VITALS,
    Predictor,
    RecordView,
    Section,
    rule,
)
from fhir_mapping.predictors.latest_reading import WINDOW_MONTHS, found_since, perhaps_newer
from fhir_mapping.predictors.pressure.pressure_series import (
    Days,
    Series,
    pressure_series,
    why_not_at_rest,
)
from fhir_mapping.record import Entry
from fhir_mapping.units import Fault

# A plan uses a week of home readings from up to three months before the clinic's.
_HOME_SERIES_MONTHS = 4


def _is_settled(pressure: Finding, read_since: date) -> bool:
    """Only a clinic reading is, and only if any home average that goes with it was read too."""
    return pressure.known and all(
        event.match.category == "clinic"
        and months_before(event.day, _HOME_SERIES_MONTHS) >= read_since
        for event in pressure.evidence
    )


@rule(reads=("systolic_bp", "bp_panel"), steps=(pressure_series,))
def systolic(record: RecordView) -> Finding:
    """The lowest clinic reading of the latest sitting within five years. A sitting is the hour up
    to a day's last reading, and if the arms differ by over 15 mmHg the higher one counts. Targets,
    and standing, lying, leg, inpatient and emergency readings, are set aside. A home or
    ambulatory reading serves only when there is no clinic one."""
    series = record.step(pressure_series)
    passed_over = series.elsewhere.values() if series.clinic else ()
    set_aside = [SetAside(each.entry, "a clinic reading is used") for each in passed_over]
    if series.clinic:
        vague = perhaps_newer(record.entries("systolic_bp"), max(series.clinic))
        set_aside += [each for each in vague if each.event.match.category == "clinic"]
    return _newest(series.scored, series.set_aside + set_aside)


SYSTOLIC = Predictor(
    "systolic_bp",
    "Systolic pressure",
    systolic,
    section=Section.MEASUREMENTS,
    values=units.SYSTOLIC,
    observed_as=VITALS,
    looks_back_months=WINDOW_MONTHS,
    is_settled=_is_settled,
    measured_by=BLOOD_PRESSURE,
    plain_label="Blood pressure",
    source=QRISK3_PAPER,
    reason="The model was fitted to routine clinic readings.",
    departure="The paper takes the latest value of any age; we stop at five years.",
)


@rule(reads=("diastolic_bp",), steps=(pressure_series,), corrected_by=("home_diastolic_bp",))
def diastolic(record: RecordView) -> Finding:
    """The one that was taken with `systolic_bp`, or a later one that was recorded alone."""
    series = record.step(pressure_series)
    if _home_serves_for_both(series) and (entered := record.entered("home_diastolic_bp")):
        return entered
    upper = _newest(series.scored, ())
    set_aside_on = {each.event.day for each in series.set_aside}
    if series.clinic:
        set_aside_on |= series.elsewhere.keys()
    return _taken_with(record, upper, set_aside_on)


DIASTOLIC = Predictor(
    "diastolic_bp",
    "Diastolic pressure",
    diastolic,
    section=Section.MEASUREMENTS,
    values=units.DIASTOLIC,
    observed_as=VITALS,
    looks_back_months=WINDOW_MONTHS,
    is_settled=_is_settled,
    measured_by=BLOOD_PRESSURE,
    source=BENEFIT_PAPER,
    reason="It is an input of the model of intensive blood pressure treatment.",
)


@rule(reads=("systolic_bp",), steps=(pressure_series,))
def variability(record: RecordView) -> Finding:
    """The sample standard deviation (n - 1) of each day's clinic systolic reading over five
    years, two at least."""
    days = record.step(pressure_series).clinic
    if len(days) <= 1:
        return BLANK
    values = [each.value for each in days.values()]
    mean = math.fsum(values) / len(values)
    variance = math.fsum([(value - mean) ** 2 for value in values]) / (len(values) - 1)
    latest_day = max(days)
    note = f"{len(values)} readings"
    if days[latest_day].corrected:
        note += ", the latest as entered"
    entries = [each.entry for each in days.values()]
    return Finding(math.sqrt(variance), "recorded", entries, latest_day, note=note)


VARIABILITY = Predictor(
    "systolic_bp_sd",
    "Variability of systolic pressure",
    variability,
    section=Section.MEASUREMENTS,
    values=units.VARIABILITY,
    observed_as=VITALS,
    looks_back_months=WINDOW_MONTHS,
    plain_label="Blood pressure that varies",
    source=QRISK3_PAPER,
    reason="QRISK3 counts variability, which repeated readings within a visit would understate.",
    departure="The paper uses every reading, and does not say whether the divisor is n or n - 1.",
)


@rule(reads=("systolic_bp",), steps=(pressure_series,))
def home_systolic(record: RecordView) -> Finding:
    """The lowest home or ambulatory reading of the latest sitting within five years."""
    return _newest(record.step(pressure_series).elsewhere, ())


HOME_SYSTOLIC = Predictor(
    "home_systolic_bp",
    "Home systolic pressure",
    home_systolic,
    section=Section.MEASUREMENTS,
    values=units.SYSTOLIC,
    is_settled=found_since,
    source=PRESSURE_GUIDELINE,
    reason="A severe reading at home must not hide behind an older clinic one.",
)


@rule(reads=("diastolic_bp",), steps=(pressure_series,), corrected_by=("diastolic_bp",))
def home_diastolic(record: RecordView) -> Finding:
    """The one that was taken with `home_systolic_bp`, or a later one that was recorded alone."""
    series = record.step(pressure_series)
    if _home_serves_for_both(series) and (entered := record.entered("diastolic_bp")):
        return entered
    return _taken_with(record, _newest(series.elsewhere, ()), set()) if series.elsewhere else BLANK


HOME_DIASTOLIC = Predictor(
    "home_diastolic_bp",
    "Home diastolic pressure",
    home_diastolic,
    section=Section.MEASUREMENTS,
    values=units.DIASTOLIC,
    is_settled=found_since,
    source=PRESSURE_GUIDELINE,
    reason="It is needed for the same reason as the systolic pressure.",
)


@rule(reads=("systolic_bp",), steps=(pressure_series,))
def standing_systolic(record: RecordView) -> Finding:
    """The lowest standing reading of the latest day within five years."""
    return _newest(record.step(pressure_series).standing, ())


STANDING_SYSTOLIC = Predictor(
    "standing_systolic_bp",
    "Standing systolic pressure",
    standing_systolic,
    section=Section.MEASUREMENTS,
    values=units.SYSTOLIC,
    is_settled=found_since,
    source=TRIAL_CRITERIA,
    reason="SPRINT left out people whose standing pressure was under 110.",
)


def _home_serves_for_both(series: Series) -> bool:
    return series.scored is series.elsewhere


def _newest(days: Days, set_aside: Sequence[SetAside]) -> Finding:
    if not days:
        return Finding(None, "absent", set_aside=set_aside)
    pressure = days[max(days)]
    entry, setting = pressure.entry, pressure.entry.match.category
    note = "" if setting == "clinic" else f"{setting} reading"
    if pressure.corrected:
        return Finding(pressure.value, "entered", (entry,), entry.day, set_aside, note)
    finding = Finding(pressure.value, "recorded", (entry,), entry.day, set_aside, note)
    return assumed_if_read_so(finding)


def _taken_with(record: RecordView, systolic: Finding, set_aside_on: set[date]) -> Finding:
    """The latest day's diastolic: from the same panel, else the same minute, else the lowest."""
    partner = next((each for each in systolic.evidence if isinstance(each, Entry)), None)
    since = systolic.day or months_before(record.as_of, WINDOW_MONTHS)
    setting = partner.match.category if partner else "clinic"
    panel, minute = (partner.id, partner.time) if partner else ("", "")
    candidates, set_aside = [], []
    for entry in record.entries("diastolic_bp"):
        if entry.day < since:
            continue
        if reason := why_not_at_rest(entry):
            set_aside.append(SetAside(entry, reason))
        elif entry.match.category == setting:
            try:
                value = _diastolic_value(entry, systolic, set_aside_on)
            except units.Unusable as error:
                set_aside.append(unusable(entry, error.fault))
                continue
            age = record.as_of - entry.day
            rank = age, entry.id != panel, entry.time != minute, value, entry.id
            candidates.append((rank, value, entry))
    if not candidates:
        return Finding(None, "absent", set_aside=set_aside)
    _, value, entry = min(candidates, key=itemgetter(0))
    finding = Finding(value, "recorded", (entry,), entry.day, set_aside, systolic.note)
    return assumed_if_read_so(finding)


def _diastolic_value(entry: Entry, systolic: Finding, set_aside_on: set[date]) -> float:
    if entry.day != systolic.day and entry.day in set_aside_on:
        raise units.Unusable(Fault.SYSTOLIC_SET_ASIDE)
    value = units.DIASTOLIC.convert(entry.quantity)
    # Against a typed systolic, the pair is refused rather than set aside.
    if entry.day == systolic.day and systolic.status != "entered" and value >= systolic.value:
        raise units.Unusable(Fault.NOT_BELOW_SYSTOLIC)
    return value
