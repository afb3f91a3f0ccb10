"""The dose that was ordered, and how many days a quantity of tablets lasts at it."""

import re
from functools import lru_cache

from fhir_mapping.fhir import resources as fhir

_LONGEST_SUPPLY = 366  # days: more is a quantity in some other unit
_PERIOD_DAYS = {"h": 1 / 24, "d": 1, "wk": 7, "mo": 30.4375}
_TABLETS = re.compile(r"\W*(|1|tbl|(oral )?(tab|tablet|cap|capsule|pill)s?(\(s)?|each|ea)\W*")
_NUMBERS = {"half": 0.5, "half a": 0.5, "one": 1, "two": 2, "three": 3, "four": 4}
_NUMBERS |= {"five": 5, "six": 6, "seven": 7, "eight": 8}
_DOSE = re.compile(
    rf"(?:take )?(half a|{'|'.join(_NUMBERS)}|[1-9])"
    r"(?: (?:tab|tablet|cap|capsule)s?(?:\(s\))?)?(?: to be taken)?(?: by mouth| orally| po)? (.*)"
)
_TIMES_A_DAY = {
    r"(once )?(daily|(a|each|every|per) day)|(at|each|every) (night|bedtime|morning|evening)"
    r"|in the (morning|evening)|od|qd|nocte|mane": 1,
    r"(twice|two times) (daily|(a|each|per) day)|bd|bid": 2,
    r"three times (daily|(a|each|per) day)|tds|tid": 3,
    r"four times (daily|(a|each|per) day)|qds|qid": 4,
}
# A dose that changes, or that is taken only at need, gives no length of supply.
_VARIES = re.compile(r"\b(then|and|if|when|prn|needed|required|reduc\w+|increas\w+|alternate)\b")


def days_supplied(quantity: fhir.Quantity | None, dosages: tuple[fhir.Dosage, ...]) -> float:
    """0 if it cannot be worked out."""
    if not (quantity and quantity.value and _counts_tablets(quantity) and len(dosages) == 1):
        return 0
    a_day = _tablets_a_day(dosages[0])
    days = quantity.value / a_day if a_day > 0 else 0
    return days if 0 < days <= _LONGEST_SUPPLY else 0


def _counts_tablets(quantity: fhir.Quantity) -> bool:
    return bool(_TABLETS.fullmatch((quantity.unit or quantity.code).lower()))


def daily_milligrams(strength: float | None, dosages: tuple[fhir.Dosage, ...]) -> float | None:
    """Of a drug that is usually taken as one tablet a day. `strength` is that of a tablet."""
    if len(dosages) != 1:
        return strength
    [dosage] = dosages
    dose = _dose(dosage)
    if dose and dose.value and (dose.code or dose.unit).lower() == "mg":
        return dose.value * (_times_a_day(dosage) or 1)
    return strength and strength * (_tablets(dosage) or 1) * (_times_a_day(dosage) or 1)


def _tablets_a_day(dosage: fhir.Dosage) -> float:
    if dosage.asNeededBoolean or dosage.asNeededCodeableConcept:
        return 0
    return _tablets(dosage) * _times_a_day(dosage)


def _dose(dosage: fhir.Dosage) -> fhir.Quantity | None:
    return dosage.doseAndRate[0].doseQuantity if dosage.doseAndRate else dosage.doseQuantity


def _tablets(dosage: fhir.Dosage) -> float:
    if dose := _dose(dosage):
        return (dose.value or 0) if _counts_tablets(dose) else 0
    return _in_words(dosage.text)[0] if dosage.text else 1


def _times_a_day(dosage: fhir.Dosage) -> float:
    repeat = dosage.timing and dosage.timing.repeat
    if repeat and (days := repeat.period * _PERIOD_DAYS.get(repeat.periodUnit, 0)) > 0:
        return (repeat.frequency or 1) / days
    return _in_words(dosage.text)[1]


@lru_cache(maxsize=1024)
def _in_words(text: str) -> tuple[float, float]:
    """The tablets in a dose and the doses in a day, of an instruction such as "one at night"."""
    text = " ".join(text.lower().split())
    dose = _DOSE.fullmatch(text)
    if not dose or _VARIES.search(text):
        return 0, 0
    number, how_often = dose.groups()
    times = (n for words, n in _TIMES_A_DAY.items() if re.search(rf"\b({words})\b", how_often))
    return _NUMBERS.get(number) or int(number), max(times, default=0)
