"""An Observation's number, in whichever form it was sent."""

import re
from contextlib import suppress
from datetime import date

from fhir_mapping.dates import parse_last_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.mending import NUMBER, as_number
from fhir_mapping.record import Entry, Match

IN_WORDS = fhir.Quantity()  # a result that was given, but not as a number
_FLAG = r"[(\[]?(?:hh?|ll?|high|low|\*)[)\]]?"  # a laboratory's, as in "6.2 H"
_TYPED_RESULT = re.compile(
    rf"([<>]=?)? ?({NUMBER})"
    rf"(?: ?(?!{_FLAG}$)((?:int[a-z.]{{0,10}} )?[%a-zµμ][^ ]{{0,20}}))?(?: ?{_FLAG})?",
    re.IGNORECASE,
)
_WHOLE_DATE = len("1960-01-01")
_REVISIONS = {"registered": -1, "preliminary": -1, "amended": 1, "corrected": 1}


def reading(
    observation: fhir.Observation,
    part: fhir.Observation | fhir.Component,
    match: Match,
    day: date,
    time: str,
) -> Entry:
    quantity = part.valueQuantity or other_value(part)
    revision = _REVISIONS.get(observation.status, 0)
    entry = Entry("Observation", observation.id, match, day, time, quantity, revision)
    if len(time) < _WHOLE_DATE or observation.effectivePeriod.end:
        with suppress(ValueError):  # a wrong end is no reason to lose the reading
            entry.until = parse_last_day(observation.effectivePeriod.end or time)
    return entry


def count_in(part: fhir.Observation | fhir.Component) -> fhir.Quantity | None:
    return None if part.valueInteger is None else fhir.Quantity(float(part.valueInteger))


def other_value(part: fhir.Observation | fhir.Component) -> fhir.Quantity | None:
    """A result in a form that gives no number must not pass for a test that gave no result."""
    if part.valueRatio:
        return _divided(part.valueRatio)
    if not part.valueString:
        return IN_WORDS if part.valueRange or part.valueCodeableConcept else count_in(part)
    if typed := _TYPED_RESULT.fullmatch(part.valueString.strip()):
        comparator, number, unit = typed.groups("")
        return fhir.Quantity(as_number(number), unit=unit, comparator=comparator)
    return IN_WORDS


def _divided(ratio: fhir.Ratio) -> fhir.Quantity:
    over, under = ratio.numerator, ratio.denominator
    if over.value is None or not under.value or under.comparator:
        return IN_WORDS
    units = [each.code or each.unit for each in (over, under)]
    unit = "1" if units[0] == units[1] else "/".join(units)
    return fhir.Quantity(over.value / under.value, unit=unit, comparator=over.comparator)
