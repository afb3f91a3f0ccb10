"""The 2025 hypertension guideline, from summaries. Its limits are used at home too (ours)."""

from collections.abc import Sequence

from cds_service.assessment.doubt import in_doubt
from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics.blood_pressure import PressureGuideline
from cds_service.assessment.guidelines.topics.kidneys import abnormal_results, has_kidney_disease
from cds_service.assessment.guidelines.topics.lipids import with_remarks
from cds_service.assessment.guidelines.topics.pressure_drugs import (
    classes_taken,
    with_drugs,
)
from cds_service.assessment.guidelines.topics.pressures import Limits, Pressures
from cds_service.assessment.recommendations import Action, Guidance, Recommendation, Topic, Urgency
from cds_service.assessment.results import as_shown
from cds_service.assessment.risk.prevent import PreventRisk
from fhir_mapping.investigations import KIDNEY_FUNCTION, OUT_OF_OFFICE, URINE_ALBUMIN
from fhir_mapping.predictors import tests_for
from fhir_mapping.reactions import RENIN_ANGIOTENSIN

_BP, _SOURCE = Topic.BLOOD_PRESSURE, "ACC/AHA 2025"
_STAGE_1, _STAGE_2 = Limits(130, 80), Limits(140, 90)
_TREAT_FROM = 7.5  # ten-year risk of any cardiovascular disease, heart failure included
_BLOCKERS, _OTHERS = ("ace_inhibitor", "arb"), ("ccb", "thiazide")
_FOR_THE_KIDNEYS = "For the kidneys, make one of them the renin-angiotensin blocker."

SEVERE = Guidance(
    _BP,
    "The systolic pressure is 180 or more, or the diastolic 120 or more",
    Action.REFER,
    "This needs prompt clinical review, whatever the score.",
    urgency=Urgency.WEEK,
)
SEVERE_IN_PREGNANCY = Guidance(
    _BP,
    "A pregnant patient's pressure is 160/110 or more",
    Action.REFER,
    "Arrange assessment by the maternity team today: this needs treatment now (ACC/AHA).",
    f"{_SOURCE} 5.5",
    Urgency.TODAY,
)
RAISED_IN_PREGNANCY = Guidance(
    _BP,
    "A pregnant patient's pressure is 140/90 or more",
    Action.REFER,
    "Arrange prompt assessment by the maternity team.",
    f"{_SOURCE} 5.5",
    Urgency.WEEK,
)
UNCONFIRMED = Guidance(
    _BP,
    "The office pressure is 130/80 or more, with no diagnosis and no home or ambulatory average",
    Action.CONFIRM,
    "Confirm it with home or ambulatory monitoring.",
    _SOURCE,
)
STAGE_2 = Guidance(
    _BP,
    "Hypertension is confirmed at stage 2, which is 140/90 or more",
    Action.START,
    "Start two classes, best in one pill: {drugs}; never an ACE inhibitor with an ARB.",
    _SOURCE,
)
STAGE_1_AT_RISK = Guidance(
    _BP,
    "Hypertension is confirmed at stage 1, which is from 130/80, in someone who has "
    "cardiovascular or kidney disease, diabetes, or a total CVD risk of 7.5% or more",
    Action.START,
    "Start {drugs}.",
    _SOURCE,
)
STAGE_1_NEEDS_A_SCORE = Guidance(
    _BP,
    "Hypertension is at stage 1, and the risk cannot be scored without a test",
    Action.MEASURE,
    "Whether to start a drug depends on the risk: record {tests}.",
    _SOURCE,
)
STAGE_1_IN_DOUBT = Guidance(
    _BP,
    "Hypertension is at stage 1, and the risk is in doubt or no score applies",
    Action.CONSIDER,
    "Give lifestyle advice, and consider {drugs}.",
)
STAGE_1 = Guidance(
    _BP,
    "Hypertension is at stage 1 in anyone else",
    Action.LIFESTYLE,
    "Advise 3 to 6 months of lifestyle change, then a drug if it persists.",
    _SOURCE,
)
NEXT_STEP = Guidance(
    _BP,
    "The treated pressure is 130/80 or more, and the patient does not yet take all three of an "
    "ACE inhibitor or ARB, a calcium channel blocker and a thiazide",
    Action.INTENSIFY,
    "Check adherence and doses, then add {drugs}.",
    _SOURCE,
)
RESISTANT = Guidance(
    _BP,
    "The pressure is 130/80 or more on all three of those classes",
    Action.INTENSIFY,
    "Check adherence and home readings, screen for primary aldosteronism, and review treatment.",
    _SOURCE,
)


def _needs_a_blocker(case: Case) -> bool:
    """With a low eGFR or albuminuria."""
    return has_kidney_disease(case) or bool(abnormal_results(case))


def _first_line(case: Case) -> list[Sequence[str]]:
    if _needs_a_blocker(case):
        return [_BLOCKERS, _OTHERS]
    return [_BLOCKERS + _OTHERS]


def untreated(case: Case, pressures: Pressures) -> Recommendation:
    assert pressures.deciding
    due = case.due(12, URINE_ALBUMIN, KIDNEY_FUNCTION)
    if not (pressures.average or case.has("hypertension")):
        return UNCONFIRMED.given(f"Raised blood pressure, {pressures}", tests=[OUT_OF_OFFICE, *due])
    if pressures.deciding.reaches(_STAGE_2):
        finding = f"Stage 2 hypertension, untreated: {pressures}"
        advice = with_drugs(STAGE_2, finding, case, [_BLOCKERS + _OTHERS], due)
        include = _needs_a_blocker(case) and not set(_BLOCKERS).isdisjoint(advice.drugs)
        return with_remarks(advice, _FOR_THE_KIDNEYS if include else "")
    finding, risk = f"Stage 1 hypertension, untreated: {pressures}", case.risk
    scored = risk if isinstance(risk, PreventRisk) else None
    if _is_at_risk(case) or (scored and as_shown(scored.total_cvd_percent) >= _TREAT_FROM):
        return with_drugs(STAGE_1_AT_RISK, finding, case, _first_line(case), due)
    if not scored and (tests := tests_for(risk.blanks)):
        words: dict[str, object] = {"tests": case.guideline.region.names_of(tests)}
        return STAGE_1_NEEDS_A_SCORE.given(finding, words=words, tests=tests)
    too_young_to_score = case.age < case.guideline.risk_model.equation.ages[0]
    is_sure = (scored and not risk.estimated) or too_young_to_score
    kidneys_in_doubt = abnormal_results(case) or case.has("chronic_kidney_disease")
    if is_sure and not (in_doubt(case.findings) or kidneys_in_doubt):
        return STAGE_1.given(finding, tests=due)
    return with_drugs(STAGE_1_IN_DOUBT, finding, case, _first_line(case), due)


def _is_at_risk(case: Case) -> bool:
    return (
        case.has("prior_cvd", "heart_failure", "brain_haemorrhage")
        or case.has("type1_diabetes", "type2_diabetes")
        or has_kidney_disease(case)
    )


def above_target(case: Case, _: Pressures, finding: str) -> Recommendation:
    taken = classes_taken(case)
    if taken.issuperset(_OTHERS) and not taken.isdisjoint(RENIN_ANGIOTENSIN):
        return RESISTANT.given(finding)
    return with_drugs(NEXT_STEP, finding, case, _first_line(case))


BLOOD_PRESSURE = PressureGuideline(
    raised=_STAGE_1,
    raised_at_home=_STAGE_1,
    severe=Limits(180, 120),
    if_severe=SEVERE,
    severe_in_pregnancy=Limits(160, 110),
    if_severe_in_pregnancy=SEVERE_IN_PREGNANCY,
    raised_in_pregnancy=_STAGE_2,
    if_raised_in_pregnancy=RAISED_IN_PREGNANCY,
    target=lambda case, pressure: _STAGE_1,
    untreated=untreated,
    above_target=above_target,
)
