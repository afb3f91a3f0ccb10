"""Diabetes that HbA1c, glucose or a drug points to."""

import re
from datetime import date
from functools import lru_cache
from itertools import chain

from fhir_mapping import units
from fhir_mapping.dates import UNDATED, months_before
from fhir_mapping.findings import Clue, SetAside
from fhir_mapping.predictors.base import RecordView, rule
from fhir_mapping.predictors.implied import clues
from fhir_mapping.predictors.implied.clues import OTHER_INDICATION, OtherUse, coded, found
from fhir_mapping.predictors.implied.kidney_disease import has_kidney_disease
from fhir_mapping.predictors.kidney_series import kidney_series
from fhir_mapping.predictors.latest_reading import usable
from fhir_mapping.record import Entry
from fhir_mapping.units import Fault

_DIABETIC_HBA1C = 48  # mmol/mol: the diagnostic threshold
_DIABETIC_PERCENT = 6.5  # the same
_DIABETIC_FASTING, _DIABETIC_AT_ANY_TIME = 7.0, 11.1  # the same for glucose, in mmol/L
_HIGHEST_PERCENT = 20  # ours: a smaller number is too low for mmol/mol
_CONFIRMED = 2  # results: without symptoms, a diagnosis needs a repeat
_OBESE_BMI = 30
_GESTATION_MONTHS = 12  # ours: a drug that is taken for longer was not for the pregnancy

_GLP1_FOR_WEIGHT = ("liraglutide", "semaglutide", "tirzepatide")
_SGLT2_FOR_HEART_OR_KIDNEY = ("dapagliflozin", "empagliflozin", "sotagliflozin")


def _has_obesity(record: RecordView) -> bool:
    """Any BMI within five years counts, since the drug brings it down."""
    measured = [bmi for _, bmi in usable(record, "bmi", units.BMI, [])]
    highest = max([record.finding("bmi").value or 0, *measured])
    return highest >= _OBESE_BMI or coded("obesity")(record)


def _has_gestational_diabetes(record: RecordView) -> bool:
    since = months_before(record.as_of, _GESTATION_MONTHS)
    return any(each.day >= since for each in clues.indications(record, "gestational_diabetes"))


_OTHER_USES = (
    OtherUse(coded("polycystic_ovaries", "prediabetes"), ("metformin",)),
    OtherUse(_has_gestational_diabetes, ("metformin", "insulin", "glibenclamide")),
    OtherUse(_has_obesity, _GLP1_FOR_WEIGHT),
    OtherUse(found("heart_failure"), _SGLT2_FOR_HEART_OR_KIDNEY),
    OtherUse(has_kidney_disease, _SGLT2_FOR_HEART_OR_KIDNEY),
)


@rule(
    checks=("diabetes", "hba1c", "glucose", "bmi", "glucose_lowering_drug", OTHER_INDICATION),
    uses=("bmi", "heart_failure", "chronic_kidney_disease"),
    steps=(kidney_series,),
    corrected_by=("type2_diabetes",),
)
def implied_diabetes(record: RecordView) -> Clue | None:
    """Asked about if HbA1c, glucose or a glucose-lowering drug points to it."""
    has_results = record.entries("hba1c") or record.entries("glucose")
    if not (has_results or record.prescriptions("glucose_lowering_drug")):
        return None
    if record.entered("type2_diabetes"):
        return None
    resolved = clues.resolved_on(record, "diabetes")
    drugs = clues.prescribed_after(clues.taken(record, "glucose_lowering_drug"), resolved)
    if result := _diabetic_hba1c(record, resolved, treated=bool(drugs)):
        signs = [f"HbA1c was in the diabetic range on {result.day}"]
        if drugs:
            signs.append(clues.are_taken(drugs))
        return clues.clue(result, signs, resolved)
    if result := _high_in_any_unit(record, resolved):
        sign = f"an HbA1c of {result.day} in an unclear unit may be in the diabetic range"
        return clues.clue(result, [sign], resolved)
    if result := _diabetic_glucose(record, resolved):
        return clues.clue(result, [f"glucose was in the diabetic range on {result.day}"], resolved)
    return clues.drug_clue(clues.unexplained(record, drugs, _OTHER_USES), resolved)


def _diabetic_glucose(record: RecordView, resolved: date | None) -> Entry | None:
    """The latest result or the latest fasting one, if it is high and no HbA1c has followed it.

    Ours. Illness raises glucose for a time, so an earlier result is not held against anyone.
    """
    results = usable(record, "glucose", units.GLUCOSE, [])
    if (latest := next(results, None)) is None:
        return None
    high = [latest[0]] if latest[1] >= _DIABETIC_AT_ANY_TIME else []
    fasting = next((each for each in chain([latest], results) if _was_fasting(each[0])), None)
    if fasting and fasting[1] >= _DIABETIC_FASTING:
        high.append(fasting[0])
    if not high:
        return None
    hba1c = next(usable(record, "hba1c", units.HBA1C, []), None)
    is_answered = (hba1c and hba1c[0].day > high[0].day) or (resolved and resolved >= high[0].day)
    return None if is_answered else high[0]


def _was_fasting(entry: Entry) -> bool:
    return entry.match.category == "fasting" or _says_fasting(entry.match.term)


@lru_cache(maxsize=256)
def _says_fasting(name: str) -> bool:
    return bool(re.search(r"\b(?<!non.)(?<!not )(fasting|fbg|fbs|fpg)\b", name.lower()))


def _high_in_any_unit(record: RecordView, resolved: date | None) -> Entry | None:
    """The latest result, if its unit is missing or unknown and its number is high all the same."""
    newer: list[SetAside] = []
    next(usable(record, "hba1c", units.HBA1C, newer), None)
    for entry, _, fault in newer:
        is_unclear = fault in (Fault.NO_UNIT, Fault.UNKNOWN_UNIT)
        if is_unclear and isinstance(entry, Entry) and entry.day > (resolved or UNDATED):
            number = (entry.quantity and entry.quantity.value) or 0
            is_high = number >= _DIABETIC_HBA1C or _DIABETIC_PERCENT <= number < _HIGHEST_PERCENT
            return entry if is_high else None
    return None


def _diabetic_hba1c(record: RecordView, resolved: date | None, treated: bool) -> Entry | None:
    """The latest in the diabetic range, unless it stood alone and an untreated repeat was lower.

    Ours. After two such results a lower one may be remission, which still counts.
    """
    results = [
        (entry, value)
        for entry, value in usable(record, "hba1c", units.HBA1C, [])
        if resolved is None or entry.day > resolved
    ]
    # 6.5% converts to 47.5, and laboratories report whole numbers.
    high = [entry for entry, value in results if round(value) >= _DIABETIC_HBA1C]
    if not high:
        return None
    is_latest = high[0].day == results[0][0].day
    was_repeated = len({entry.day for entry in high}) >= _CONFIRMED
    return high[0] if is_latest or was_repeated or treated else None
