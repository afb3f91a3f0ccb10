"""Values that matter whatever the score (NICE NG136 1.5; NG238 1.4.5-1.4.7)."""

from collections.abc import Iterator
from datetime import date

from cds_service.assessment.assumptions import ADULT
from cds_service.assessment.results import Danger, Inputs
from cds_service.assessment.wording import unit_of
from fhir_mapping.findings import Finding
from fhir_mapping.predictors import BY_NAME
from fhir_mapping.record import Entry
from fhir_mapping.units import ONLY_A_LIMIT, Scale

_SEVERE_SYSTOLIC, _SEVERE_DIASTOLIC = 180, 120
_REVIEW = (
    "Look for organ damage promptly and review within 7 days; refer the same day for "
    "retinal haemorrhage, papilloedema or life-threatening symptoms (NICE)."
)
_SPECIALIST = "NICE advises specialist assessment."
_LIPID_LIMITS = {
    "triglycerides": (10, "Repeat fasting within two weeks; over 20, refer urgently (NICE)."),
    "total_cholesterol": (9, _SPECIALIST),
    "non_hdl_cholesterol": (7.5, _SPECIALIST),
}
_WITHOUT_NICE = "This needs prompt clinical review, whatever the score."
_ROUNDING = 1e-9  # 9.3 less 1.8 is not over 7.5


def dangers(inputs: Inputs, us: bool) -> list[Danger]:
    age = inputs["age"].value
    child = age is not None and age < ADULT
    if child or inputs["deceased"].value or inputs["palliative_care"].value:
        return []
    found = [*_severe_pressure(inputs), *_extreme_lipids(inputs, us)]
    return [Danger(each.finding, _WITHOUT_NICE) for each in found] if us else found


def _severe_pressure(inputs: Inputs) -> Iterator[Danger]:
    clinic = inputs["systolic_bp"], inputs["diastolic_bp"]
    home = inputs["home_systolic_bp"], inputs["home_diastolic_bp"]
    finding = _severe(*clinic)
    if not finding and home[0].known and _last_taken(*home) >= _last_taken(*clinic):
        finding = _severe(*home)
    if not finding and (day := _reported_as_over(inputs, "systolic_bp", _SEVERE_SYSTOLIC)):
        finding = f"over {_SEVERE_SYSTOLIC} mmHg {_when(day)}"
    if not finding and (day := _reported_as_over(inputs, "diastolic_bp", _SEVERE_DIASTOLIC)):
        finding = f"diastolic over {_SEVERE_DIASTOLIC} mmHg {_when(day)}"
    if finding:
        yield Danger(f"Severe blood pressure {finding}", _REVIEW)


def _last_taken(*findings: Finding) -> date:
    """An entered value is newer than anything in the record."""
    return max((each.day or date.max for each in findings if each.known), default=date.min)


def _severe(upper: Finding, lower: Finding) -> str:
    """The reading in words, if it is severe. Values from two days are not shown as a pair."""
    apart = upper.day and lower.day and upper.day != lower.day
    top, bottom = (f"{each.value:.0f}" if each.known else "" for each in (upper, lower))
    pair = f"{top}/{bottom}" if top and bottom and not apart else ""
    if upper.known and upper.value >= _SEVERE_SYSTOLIC:
        return f"{pair or top} mmHg {_when(upper.day)}"
    if lower.known and lower.value >= _SEVERE_DIASTOLIC:
        return f"{pair or f'diastolic {bottom}'} mmHg {_when(lower.day)}"
    return ""


def _extreme_lipids(inputs: Inputs, us: bool) -> Iterator[Danger]:
    for name, (limit, action) in _LIPID_LIMITS.items():
        finding, label = inputs[name], BY_NAME[name].label
        if finding.known and finding.value > limit + _ROUNDING:
            yield Danger(
                f"{label} {_lipid(name, finding.value, us, '.1f')} {_when(finding.day)}", action
            )
        elif day := _reported_as_over(inputs, name, limit):
            yield Danger(f"{label} over {_lipid(name, limit, us, 'g')} {_when(day)}", action)


def _lipid(name: str, value: float, us: bool, form: str) -> str:
    unit = unit_of(name, us)
    return f"{unit.theirs(value):{'.0f' if us else form}} {unit.label}"


def _reported_as_over(inputs: Inputs, name: str, limit: float) -> date | None:
    """A latest result such as ">15" is no use to a model, but is dangerous all the same."""
    finding, scale = inputs[name], BY_NAME[name].values
    if not finding.set_aside:
        return None
    assert isinstance(scale, Scale)
    days = (
        event.day
        for event, reason in finding.set_aside
        if reason == ONLY_A_LIMIT
        and isinstance(event, Entry)
        and event.day >= (finding.day or date.min)
        and scale.lower_bound(event.quantity) >= limit
    )
    return max(days, default=None)


def _when(day: date | None) -> str:
    return f"on {day}" if day else "as entered"
