"""Why a patient should be called in: the most pressing thing in their plan."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from cds_service.assessment.doubt import lacking_for_everyone, may_hide_a_need
from cds_service.assessment.guidelines.topics.lipids import risk_enhancers
from cds_service.assessment.recommendations import Action, Recommendation, Topic, Urgency, Verdict
from cds_service.assessment.results import Assessment
from cds_service.assessment.scenarios import score
from cds_service.presentation.risk import deciding_questions
from cvd_models.typical_values import MEASUREMENTS, Typical, chance_of_reaching, typical
from fhir_mapping.findings import Inputs
from fhir_mapping.investigations import Investigation

_RAISED_SYSTOLIC = 140
_WORTH_A_VISIT = 0.1  # ours: the chance that a test leads to treatment
_REASONS_FOR_CONCERN = ("hypertension", "diabetes", "prior_cvd", "chronic_kidney_disease")


class Reason(StrEnum):
    """The most pressing first."""

    TODAY = "today"
    WEEK = "week"
    STOP = "stop"
    REFER = "refer"
    START = "start"
    RESTART = "restart"
    INTENSIFY = "intensify"
    CONFIRM = "confirm"
    MEASURE = "measure"
    HOLD = "hold"
    CONSIDER = "consider"
    SMOKING = "smoking"
    ROUTINE = "routine"
    UNCHECKED = "unchecked"  # only ever alone


TITLES = {
    Reason.TODAY: "Review today",
    Reason.WEEK: "Review within a week",
    Reason.STOP: "Stop or change a drug",
    Reason.REFER: "Refer",
    Reason.START: "Start treatment",
    Reason.RESTART: "Restart treatment that has lapsed",
    Reason.INTENSIFY: "Treated, but above target",
    Reason.CONFIRM: "Confirm a reading or an entry",
    Reason.MEASURE: "Test: it could change the decision",
    Reason.HOLD: "Treatment is indicated, but barred",
    Reason.CONSIDER: "Consider treatment",
    Reason.SMOKING: "Offer help to stop smoking",
    Reason.ROUTINE: "Routine check, when next seen",
    Reason.UNCHECKED: "No action found, but the table is incomplete",
}
CAN_WAIT = (Reason.ROUTINE, Reason.UNCHECKED)  # listed, but not counted as people to recall
ORDER = {reason: place for place, reason in enumerate(Reason)}


class Recall(NamedTuple):
    reasons: list[Reason]  # the most pressing first; none if there is nothing to do
    to_do: str  # it follows the findings of any warnings
    tests: list[Investigation]
    chance: float | None  # that a missing test would call for treatment, where that can be told


def recall_of(assessment: Assessment) -> Recall:
    reasons, chances, acted_on = set(), [], []
    for each in assessment.recommendations:
        chance = _chance(each, assessment) if each.action is Action.MEASURE else None
        if reason := _reason(each, chance):
            reasons.add(reason)
            acted_on.append(each)
        if chance is not None:
            chances.append(chance)
    if not reasons and may_hide_a_need(assessment.case.findings):
        acted_on = [x for x in assessment.recommendations if x.only_for_what_everyone_lacks]
        reasons = {Reason.UNCHECKED} if acted_on else set()
    if not reasons:
        return Recall([], "", [], None)
    tests = dict.fromkeys(test for each in assessment.recommendations for test in each.tests)
    in_order, chance = sorted(reasons, key=ORDER.__getitem__), max(chances, default=None)
    lines = [*_to_do(acted_on, assessment)]
    lines += [gap.reason for gap in assessment.gaps if gap.casts_doubt and gap.reason not in lines]
    return Recall(in_order, " ".join(lines), list(tests), chance)


def _to_do(recommendations: list[Recommendation], assessment: Assessment) -> Iterator[str]:
    yield from (warning.action for each in recommendations for warning in each.warnings)
    for each in recommendations:
        if each.verdict and each.routine_lines:
            yield f"{each.summary[0].upper()}{each.summary[1:]}."
        yield from each.routine_lines
    if assessment.to_confirm:
        yield from deciding_questions(assessment)[:1]


def _reason(advice: Recommendation, chance: float | None) -> Reason | None:
    if advice.urgency is not Urgency.ROUTINE:
        return Reason(advice.urgency)
    if advice.topic is Topic.SMOKING:
        return Reason.SMOKING
    if advice.action in (Action.NONE, Action.LIFESTYLE) or advice.only_for_what_everyone_lacks:
        return None
    if chance is not None and chance < _WORTH_A_VISIT:
        return Reason.ROUTINE
    return Reason(advice.action)


def _chance(advice: Recommendation, assessment: Assessment) -> float | None:
    """None where there is a known reason for the test, or nothing to tell it from."""
    if advice.topic is Topic.BLOOD_PRESSURE:
        return _of_raised_pressure(assessment.inputs)
    risk, threshold = assessment.risk, assessment.guideline.threshold
    if advice.verdict is not Verdict.UNSETTLED or not (threshold and risk.percent and risk.range):
        return None
    low, high = risk.range
    if not (risk.blanks and low < threshold <= high):
        return None
    if risk.doubts and lacking_for_everyone(assessment.case.findings):
        if risk_enhancers(assessment.case):  # they have a treatment to consider, whatever it shows
            return None
        low, high = _range_of_their_own(assessment)
    chance = chance_of_reaching(threshold, Typical(risk.percent, low, high))
    return chance if threshold <= high else 0


def _range_of_their_own(assessment: Assessment) -> tuple[float, float]:
    """Without what everyone lacks, which no test would settle."""
    findings = assessment.case.findings
    own = {
        name: replace(finding, doubts=[gap for gap in finding.doubts if not gap.of_everyone])
        for name, finding in findings.inputs.items()
        if name in assessment.risk.doubts
    }
    [risk] = score(assessment.guideline.risk_model, [findings.updated(own)])
    assert risk.range
    return risk.range


def _of_raised_pressure(inputs: Inputs) -> float | None:
    """For someone who has no reading, not even an old one, and no diagnosis that needs one."""
    pressure, sex = inputs["systolic_bp"], inputs["sex"].value
    has_a_history = pressure.known or pressure.set_aside or inputs["diastolic_bp"].known
    if has_a_history or sex is None or any(inputs[name].value for name in _REASONS_FOR_CONCERN):
        return None
    person = {name: inputs[name].value if inputs[name].known else None for name in MEASUREMENTS}
    person |= {"age": inputs["age"].value, "sex": sex}
    return chance_of_reaching(_RAISED_SYSTOLIC, typical("systolic_bp", person))
