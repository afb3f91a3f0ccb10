"""Values that a user enters in place of the record's."""

import operator
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from msgspec.structs import replace

from fhir_mapping.findings import Finding, each_once
from fhir_mapping.predictors import BY_NAME
from fhir_mapping.units import BMI, RATIO, Scale, body_mass
from user_input.errors import BadInput

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DIABETES = ("type1_diabetes", "type2_diabetes")
_IMPLIES = {
    "treated_hypertension": ("hypertension", "antihypertensive"),
    "stroke": ("prior_cvd", "cerebrovascular_disease"),
    "coronary_disease": ("prior_cvd",),
    "cerebrovascular_disease": ("prior_cvd",),
    "peripheral_disease": ("prior_cvd",),
}
_PRESSURE_PAIRS = (
    ("average_diastolic_bp", "average_systolic_bp"),
    ("diastolic_bp", "systolic_bp"),
    ("home_diastolic_bp", "home_systolic_bp"),
)
_PARTS_OF_TOTAL = ("hdl_cholesterol", "non_hdl_cholesterol")


class _Derived(NamedTuple):
    """A value that rises with its first part and falls with its second."""

    name: str
    formula: Callable[[float, float], float]
    first: str
    second: str


_DERIVED = (
    _Derived("cholesterol_hdl_ratio", operator.truediv, "total_cholesterol", "hdl_cholesterol"),
    _Derived("non_hdl_cholesterol", operator.sub, "total_cholesterol", "hdl_cholesterol"),
    _Derived("bmi", body_mass, "weight", "height"),
)
# How far rounding may have moved each: to one decimal, or to a whole kilogram, inch or BMI.
_ROUNDING = {
    **dict.fromkeys(("cholesterol_hdl_ratio", "total_cholesterol", *_PARTS_OF_TOTAL), 0.05),
    "weight": 0.5,
    "height": 1.27,
    "bmi": 0.5,
}


class ImpossiblePair(BadInput):
    """A value and its partner, or a value and the pair from which it derives."""

    def __init__(self, first: str, relation: str, *others: str) -> None:
        super().__init__(f"{first} {relation} {' and '.join(others)}: correct whichever is wrong")
        self.names = first, *others
        partners = " and ".join(map(mid_sentence, others))
        self.in_words = f"{BY_NAME[first].label} {relation} {partners}."


def mid_sentence(name: str) -> str:
    """An input's label without its first capital, unless that begins an abbreviation."""
    label = BY_NAME[name].label
    return label[0].lower() + label[1:] if label.split()[0][1:].islower() else label


def parse_entered(values: Mapping[str, Any]) -> dict[str, Finding]:
    entered = {name: _parse(name, str(value).strip().lower()) for name, value in values.items()}
    types = [name for name in _DIABETES if entered.get(name)]
    if len(types) == len(_DIABETES):
        raise BadInput("type1_diabetes and type2_diabetes cannot both be true")
    if types:
        entered = {"diabetes": True} | dict.fromkeys(_DIABETES, False) | entered
    if entered.get("antihypertensive_classes") is not None:
        entered.setdefault("antihypertensive", entered["antihypertensive_classes"] > 0)
    return {name: Finding(value, "entered") for name, value in entered.items()}


def implied_by(entered: Mapping[str, Finding]) -> set[str]:
    """The inputs that must be true if these are."""
    return {each for name in entered if entered[name].value for each in _IMPLIES.get(name, ())}


def confirmed(entered: Finding, recorded: Finding) -> Finding:
    """A yes takes on the entries that it confirms, since they tell which kind it is, and when."""
    if entered.value is not True:
        return entered
    evidence = each_once((*recorded.evidence, *(each.event for each in recorded.to_confirm)))
    return replace(
        entered, evidence=evidence, counted=recorded.counted, prescribed=recorded.prescribed
    )


def refuse_impossible_pairs(found: Mapping[str, Finding]) -> None:
    """A value that was entered must fit its partner, whether that was entered or recorded."""

    def values(first: str, second: str) -> tuple[float, float] | None:
        pair = found[first], found[second]
        entered = any(each.status == "entered" for each in pair)
        return (pair[0].value, pair[1].value) if entered and all(e.known for e in pair) else None

    for lower, upper in _PRESSURE_PAIRS:
        if (pair := values(lower, upper)) and pair[0] >= pair[1]:
            raise ImpossiblePair(lower, "must be below", upper)
    for part in _PARTS_OF_TOTAL:
        if (pair := values(part, "total_cholesterol")) and pair[0] > pair[1]:
            raise ImpossiblePair(part, "cannot be above", "total_cholesterol")
    if (pair := values("total_cholesterol", "hdl_cholesterol")) and not RATIO.allows(
        pair[0] / pair[1]
    ):
        raise ImpossiblePair(
            "hdl_cholesterol", "gives an impossible ratio with", "total_cholesterol"
        )
    if (pair := values("weight", "height")) and not BMI.allows(body_mass(*pair)):
        raise ImpossiblePair("weight", "gives an impossible BMI with", "height")
    for derived in _DERIVED:
        parts = values(derived.first, derived.second)
        whole = found[derived.name]
        if parts and whole.status == "entered" and not _agrees(derived, whole.value, *parts):
            raise ImpossiblePair(derived.name, "does not agree with", derived.first, derived.second)


def _agrees(derived: _Derived, whole: float, first: float, second: float) -> bool:
    """Whether rounding could account for the difference."""
    lowest = derived.formula(first - _ROUNDING[derived.first], second + _ROUNDING[derived.second])
    highest = derived.formula(first + _ROUNDING[derived.first], second - _ROUNDING[derived.second])
    return lowest - _ROUNDING[derived.name] <= whole <= highest + _ROUNDING[derived.name]


def _parse(name: str, text: str) -> Any:
    if name not in BY_NAME:
        similar = get_close_matches(name.lower(), BY_NAME)
        raise BadInput(
            f"{name!r} is not an input" + (f"; try {', '.join(similar)}" if similar else "")
        )
    values = BY_NAME[name].values
    try:
        if isinstance(values, Scale):
            low, high = values.possible
            expected = f"a number from {low:g} to {high:g} {values.unit}".strip()
            if low <= float(text) <= high:
                return float(text)
        elif isinstance(values, range):
            expected = f"a whole number from {values[0]} to {values[-1]}"
            if float(text) in values:
                return int(float(text))
        elif isinstance(values, tuple):
            expected = f"one of {', '.join(values)}"
            if text in values:
                return text
        else:
            expected = "true or false"
            return _FLAGS[text]
    except (KeyError, ValueError):
        pass
    raise BadInput(f"{name} must be {expected}, not {text!r}")


def parse_assignments(assignments: Iterable[str]) -> dict[str, Finding]:
    """From texts such as `systolic_bp=142`."""
    pairs = [assignment.partition("=") for assignment in assignments]
    for name, equals, _ in pairs:
        if not equals:
            raise BadInput(f"expected INPUT=VALUE, not {name!r}")
    return parse_entered({name.strip(): value for name, _, value in pairs})
