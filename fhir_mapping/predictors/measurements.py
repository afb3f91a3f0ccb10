"""Body size and laboratory results, and the values that are made from two of them."""

from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from fhir_mapping import investigations, units
from fhir_mapping.dates import UNDATED, years_between
from fhir_mapping.findings import BLANK, Finding, SetAside, assumed_if_read_so, unusable
from fhir_mapping.investigations import KIDNEY_FUNCTION, LIPID_PROFILE, WEIGHING
from fhir_mapping.predictors.base import (
    BENEFIT_PAPER,
    LABS,
    LIPID_GUIDELINE,
    QRISK3_PAPER,
    TRIAL_CRITERIA,
    VITALS,
    Predictor,
    RecordView,
    Section,
    rule,
)
from fhir_mapping.predictors.latest_reading import (
    WINDOW_MONTHS,
    as_finding,
    found_since,
    latest_reading,
    measurement,
    usable,
)
from fhir_mapping.units import Fault, Scale

_ADULT = 18
_LIPIDS = ("total_cholesterol", "hdl_cholesterol")

WEIGHT = measurement(
    "weight",
    "Weight",
    units.WEIGHT,
    observed_as=VITALS,
    source=QRISK3_PAPER,
    reason="It is used to work out the BMI.",
)


@rule(reads=("height",))
def adult_height(record: RecordView) -> Finding:
    """The latest height taken at 18 or over. It never expires."""
    set_aside: list[SetAside] = []
    born = record.person.born
    for entry, value in usable(record, "height", units.HEIGHT, set_aside, since=UNDATED):
        if born is None or years_between(born, entry.day) >= _ADULT:
            return as_finding((entry, value), set_aside)
        set_aside.append(SetAside(entry, "taken in childhood"))
    return Finding(None, "absent", set_aside=set_aside)


HEIGHT = Predictor(
    "height",
    "Height",
    adult_height,
    section=Section.MEASUREMENTS,
    values=units.HEIGHT,
    observed_as=VITALS,
    is_settled=found_since,
    source=QRISK3_PAPER,
    reason="It is used to work out the BMI.",
)


@rule(reads=("bmi", "weight", "height"), uses=("weight", "height"))
def body_mass_index(record: RecordView) -> Finding:
    """Recorded, or weight over adult height squared, whichever is newer, within five years."""
    weight, height = record.finding("weight"), record.finding("height")
    made = BLANK
    if weight.known and height.known:
        made = _made_from(weight, height, units.body_mass(weight.value, height.value), units.BMI)
    return _newer(latest_reading(record, "bmi", units.BMI), made, weight, height)


BMI = Predictor(
    "bmi",
    "BMI",
    body_mass_index,
    section=Section.MEASUREMENTS,
    values=units.BMI,
    observed_as=VITALS,
    looks_back_months=WINDOW_MONTHS,
    is_settled=found_since,
    measured_by=WEIGHING,
    plain_label="Weight for height",
    source=QRISK3_PAPER,
    reason="A new weight is often filed without a new BMI.",
)


class Lipids(NamedTuple):
    total: Finding
    hdl: Finding


@rule(reads=_LIPIDS, corrected_by=_LIPIDS)
def latest_lipids(record: RecordView) -> Lipids:
    """The latest total and HDL that can both be true.

    Of an impossible pair from one day either may be wrong, so both go. Otherwise the older does.
    """
    totals_aside: list[SetAside] = []
    hdls_aside: list[SetAside] = []
    totals = usable(record, "total_cholesterol", units.TOTAL_CHOLESTEROL, totals_aside)
    hdls = usable(record, "hdl_cholesterol", units.HDL, hdls_aside)
    total, hdl = next(totals, None), next(hdls, None)
    while total and hdl:
        (total_entry, total_value), (hdl_entry, hdl_value) = total, hdl
        if hdl_value <= total_value or any(map(record.entered, _LIPIDS)):
            break
        if total_entry.day <= hdl_entry.day:
            totals_aside.append(unusable(total_entry, Fault.BELOW_HDL))
            total = next(totals, None)
        if hdl_entry.day <= total_entry.day:
            hdls_aside.append(unusable(hdl_entry, Fault.ABOVE_TOTAL))
            hdl = next(hdls, None)
    return Lipids(as_finding(total, totals_aside), as_finding(hdl, hdls_aside))


@rule(reads=("total_cholesterol",), steps=(latest_lipids,))
def total_cholesterol(record: RecordView) -> Finding:
    """The latest usable reading within five years. One that is below its HDL is set aside."""
    return record.step(latest_lipids).total


TOTAL_CHOLESTEROL = Predictor(
    "total_cholesterol",
    "Total cholesterol",
    total_cholesterol,
    section=Section.MEASUREMENTS,
    values=units.TOTAL_CHOLESTEROL,
    observed_as=LABS,
    measured_by=LIPID_PROFILE,
    source=BENEFIT_PAPER,
    reason="It gives the cholesterol ratio, and a result over 9 mmol/L needs specialist "
    "assessment.",
)


@rule(reads=("hdl_cholesterol",), steps=(latest_lipids,))
def hdl_cholesterol(record: RecordView) -> Finding:
    """The latest usable reading within five years. One that is above its total is set aside."""
    return record.step(latest_lipids).hdl


HDL_CHOLESTEROL = Predictor(
    "hdl_cholesterol",
    "HDL cholesterol",
    hdl_cholesterol,
    section=Section.MEASUREMENTS,
    values=units.HDL,
    observed_as=LABS,
    measured_by=LIPID_PROFILE,
    source=BENEFIT_PAPER,
    reason="It gives the cholesterol ratio.",
)


@rule(reads=_LIPIDS, uses=_LIPIDS)
def lipids_of_one_day(record: RecordView) -> Lipids | None:
    """The latest total and HDL from one sample, or the two in use if either was entered."""
    total, hdl = map(record.finding, _LIPIDS)
    if not (total.known and hdl.known):
        return None
    if "entered" in (total.status, hdl.status) or total.day == hdl.day:
        return Lipids(total, hdl)
    hdl_by_day: dict[date, Finding] = {}
    for reading in usable(record, "hdl_cholesterol", units.HDL, []):
        hdl_by_day.setdefault(reading[0].day, as_finding(reading))
    for entry, value in usable(record, "total_cholesterol", units.TOTAL_CHOLESTEROL, []):
        if (partner := hdl_by_day.get(entry.day)) and value >= partner.value:
            return Lipids(as_finding((entry, value)), partner)
    return None


@rule(reads=("cholesterol_hdl_ratio", *_LIPIDS), uses=_LIPIDS, steps=(lipids_of_one_day,))
def cholesterol_ratio(record: RecordView) -> Finding:
    """Recorded, or total over HDL cholesterol from the same day, whichever is newer, within five
    years."""
    made = BLANK
    if pair := record.step(lipids_of_one_day):
        made = _made_from(*pair, pair.total.value / pair.hdl.value, units.RATIO)
    recorded = latest_reading(record, "cholesterol_hdl_ratio", units.RATIO)
    return _newer(recorded, made, *map(record.finding, _LIPIDS))


CHOLESTEROL_RATIO = Predictor(
    "cholesterol_hdl_ratio",
    "Cholesterol/HDL ratio",
    cholesterol_ratio,
    section=Section.MEASUREMENTS,
    values=units.RATIO,
    observed_as=LABS,
    measured_by=LIPID_PROFILE,
    plain_label="Cholesterol",
    source=QRISK3_PAPER,
    reason="QRISK3 takes the ratio, and values from different samples do not make one.",
)


@rule(reads=("non_hdl_cholesterol", *_LIPIDS), steps=(lipids_of_one_day,))
def non_hdl_cholesterol(record: RecordView) -> Finding:
    """Recorded, or total less HDL cholesterol from the same day, whichever is newer."""
    made = BLANK
    if pair := record.step(lipids_of_one_day):
        made = _made_from(*pair, pair.total.value - pair.hdl.value, units.CHOLESTEROL)
    return _newer(latest_reading(record, "non_hdl_cholesterol", units.CHOLESTEROL), made)


NON_HDL_CHOLESTEROL = Predictor(
    "non_hdl_cholesterol",
    "Non-HDL cholesterol",
    non_hdl_cholesterol,
    section=Section.MEASUREMENTS,
    values=units.CHOLESTEROL,
    observed_as=LABS,
    source=LIPID_GUIDELINE,
    reason="A result over 7.5 mmol/L needs specialist assessment.",
)
TRIGLYCERIDES = measurement(
    "triglycerides",
    "Triglycerides",
    units.TRIGLYCERIDES,
    source=BENEFIT_PAPER,
    reason="It is an input of the model of intensive blood pressure treatment. A result over 10 "
    "mmol/L gives a warning.",
)
CREATININE = measurement(
    "creatinine",
    "Creatinine",
    units.CREATININE,
    measured_by=KIDNEY_FUNCTION,
    source=BENEFIT_PAPER,
    reason="It is an input of the model of intensive blood pressure treatment. It also gives the "
    "eGFR, if it is newer than the laboratory's.",
)
EGFR = measurement(
    "egfr",
    "eGFR",
    units.EGFR,
    measured_by=KIDNEY_FUNCTION,
    source=LIPID_GUIDELINE,
    reason="A result under 60 may show kidney disease that has not been coded.",
)
URINE_ALBUMIN_RATIO = measurement(
    "urine_albumin_ratio",
    "Urine albumin/creatinine",
    units.ALBUMIN_RATIO,
    source=LIPID_GUIDELINE,
    reason="A result of 3 mg/mmol or more may show kidney disease that has not been coded.",
)
HBA1C = measurement(
    "hba1c",
    "HbA1c",
    units.HBA1C,
    measured_by=investigations.HBA1C,
    source=TRIAL_CRITERIA,
    reason="It is an input of SCORE2-Diabetes and PREVENT. A result under ACCORD's entry level "
    "is mentioned beside the benefit.",
)
EJECTION_FRACTION = measurement(
    "ejection_fraction",
    "Ejection fraction",
    units.EJECTION_FRACTION,
    source=TRIAL_CRITERIA,
    reason="SPRINT left out people whose ejection fraction was under 35%.",
)


def _made_from(first: Finding, second: Finding, value: float, scale: Scale) -> Finding:
    evidence = (*first.evidence, *second.evidence)
    if not scale.allows(value):
        set_aside = [unusable(event, Fault.IMPOSSIBLE_WITH_PARTNER) for event in evidence]
        return Finding(None, "absent", set_aside=set_aside)
    entered = "entered" in (first.status, second.status)
    made = Finding(value, "entered" if entered else "recorded", evidence, first.day)
    return assumed_if_read_so(made)


def _newer(recorded: Finding, made: Finding, *parts: Finding) -> Finding:
    newer = made.status == "entered" or (made.day or UNDATED) > (recorded.day or UNDATED)
    set_aside = [each for source in (recorded, made, *parts) for each in source.set_aside]
    return replace(made if newer else recorded, set_aside=set_aside)
