"""The 2024 guideline on elevated blood pressure and hypertension (Eur Heart J 2024;45:3912)."""

from collections.abc import Iterator, Sequence

from cds_service.assessment.doubt import has_a_doubt_of_its_own, may_hide_a_need
from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.esc.categories import (
    DISEASED_ARTERIES,
    HIGH_FROM,
    MARKEDLY_RAISED,
)
from cds_service.assessment.guidelines.topics.blood_pressure import PressureGuideline
from cds_service.assessment.guidelines.topics.kidneys import (
    has_kidney_disease,
    may_have_kidney_disease,
)
from cds_service.assessment.guidelines.topics.pregnancy import PregnancyGuideline
from cds_service.assessment.guidelines.topics.pressure_drugs import (
    classes_taken,
    with_drugs,
)
from cds_service.assessment.guidelines.topics.pressures import (
    Limits,
    Pressure,
    Pressures,
    pressures_of,
)
from cds_service.assessment.recommendations import Action, Guidance, Recommendation, Topic, Urgency
from cds_service.assessment.results import as_shown
from fhir_mapping.investigations import KIDNEY_FUNCTION, OUT_OF_OFFICE, URINE_ALBUMIN
from fhir_mapping.predictors import tests_for
from fhir_mapping.reactions import RENIN_ANGIOTENSIN

_BP, _SOURCE = Topic.BLOOD_PRESSURE, "ESC 2024"
_ELEVATED, _TREATABLE = Limits(120, 70), Limits(130, 80)
_HYPERTENSION, _HYPERTENSION_AT_HOME = Limits(140, 90), Limits(135, 85)
_NOT_TO_WAIT = Limits(160, 100)
_BORDERLINE_FROM = 5  # percent
_LENIENT_FROM_AGE = 85
_BLOCKERS, _OTHERS = ("ace_inhibitor", "arb"), ("ccb", "thiazide")
_HIGH_RISK = (
    *("prior_cvd", "heart_failure", "brain_haemorrhage", "familial_hypercholesterolaemia"),
    *("type1_diabetes", "type2_diabetes", "left_ventricular_hypertrophy"),
    "hypertensive_organ_damage",
)
_MODIFIERS = (
    *("pre_eclampsia", "family_history_chd", "rheumatoid_arthritis", "systemic_lupus", "hiv"),
    *("severe_mental_illness", "other_atherosclerosis", "subclinical_atherosclerosis"),
)
_SOUTH_ASIAN = ("indian", "pakistani", "bangladeshi")

SEVERE = Guidance(
    _BP,
    "180 systolic or 110 diastolic, or more",
    Action.REFER,
    "Exclude acute organ damage now, and confirm and treat within a week.",
    urgency=Urgency.WEEK,
)
SEVERE_IN_PREGNANCY = Guidance(
    _BP,
    "In pregnancy, 160/110 or more",
    Action.REFER,
    "Arrange assessment by the maternity team today: this needs treatment now.",
    urgency=Urgency.TODAY,
)
RAISED_IN_PREGNANCY = Guidance(
    _BP,
    "In pregnancy, 140/90 or more",
    Action.REFER,
    "Arrange prompt assessment by the maternity team, with a test for proteinuria.",
    urgency=Urgency.WEEK,
)
BLOCKER_IN_PREGNANCY = Guidance(
    Topic.MEDICINE_SAFETY,
    "A renin-angiotensin blocker in pregnancy",
    Action.STOP,
    "Stop the renin-angiotensin blocker now, and offer an alternative.",
    urgency=Urgency.TODAY,
)
UNCONFIRMED = Guidance(
    _BP,
    "A pressure that would call for a drug, with no diagnosis and no home or ambulatory average",
    Action.CONFIRM,
    "Confirm it with home or ambulatory readings.",
    _SOURCE,
)
UNCONFIRMED_AND_HIGH = Guidance(
    _BP,
    "The same from 160/100",
    Action.CONFIRM,
    "Confirm it promptly with home or ambulatory readings.",
    _SOURCE,
)
HYPERTENSION = Guidance(
    _BP,
    "Confirmed: 140/90 or more, or 135/85 out of the clinic",
    Action.START,
    "Start one renin-angiotensin blocker with a second kind of drug. Suitable: {drugs}.",
    _SOURCE,
)
HYPERTENSION_WITH_CARE = Guidance(
    _BP,
    "The same from 85, or with a postural drop, or while a pressure drug is taken for another "
    "reason. One drug at first is ours",
    Action.START,
    "Start {drugs}.",
    _SOURCE,
)
ELEVATED_AT_RISK = Guidance(
    _BP,
    "Confirmed 130/80 or more, with a score of 10% or more, cardiovascular or kidney disease, "
    "organ damage, diabetes or familial hypercholesterolaemia; not from 85, nor with frailty or "
    "a postural drop",
    Action.START,
    "If it stays at 130/80 or more after 3 months of lifestyle change, start {drugs}.",
    _SOURCE,
)
ELEVATED_PERHAPS_AT_RISK = Guidance(
    _BP,
    "The same with a score from 5% and a risk modifier. Ours: also if the risk is in doubt",
    Action.CONSIDER,
    "Give lifestyle advice for 3 months, then consider {drugs}.",
    _SOURCE,
)
ELEVATED_NEEDS_A_SCORE = Guidance(
    _BP,
    "The same, where the risk is not known for want of a test",
    Action.MEASURE,
    "Whether to start a drug depends on the risk: record {tests}.",
    _SOURCE,
)
ELEVATED = Guidance(
    _BP, "Any other from 130/80", Action.LIFESTYLE, "Give lifestyle advice.", _SOURCE
)
A_LITTLE_ELEVATED = Guidance(
    _BP, "From 120/70. Ours: most adults are, so it gets no card", Action.LIFESTYLE, "", _SOURCE
)
NEXT_STEP = Guidance(
    _BP,
    "130/80 or more on treatment (140/90 from 85, or with frailty or a postural drop), and not "
    "yet on all three first-line classes",
    Action.INTENSIFY,
    "Check adherence and doses, then add {drugs}.",
    _SOURCE,
)
ONLY_DIASTOLIC = Guidance(
    _BP,
    "On treatment, with systolic under 130 and diastolic from 80 but short of hypertension. "
    "Ours: the guideline's target is systolic",
    Action.LIFESTYLE,
    "The systolic target is met: check adherence, and give lifestyle advice.",
    _SOURCE,
)
RESISTANT = Guidance(
    _BP,
    "Above target on all three",
    Action.REFER,
    "Check adherence and home readings, and take specialist advice on a fourth drug.",
)


def _is_lenient(case: Case) -> bool:
    return case.age >= _LENIENT_FROM_AGE or case.has("frailty", "advanced_cancer", "postural_drop")


def _hypertension(pressure: Pressure) -> Limits:
    return _HYPERTENSION_AT_HOME if pressure.setting else _HYPERTENSION


def target(case: Case, pressure: Pressure) -> Limits:
    """120 to 129 systolic. Ours: with under 80 diastolic, and at home too."""
    return _hypertension(pressure) if _is_lenient(case) else _TREATABLE


def _one_class(case: Case) -> list[Sequence[str]]:
    """In order of preference. Ours: in heart failure, a diuretic before a calcium blocker."""
    return (
        [_BLOCKERS, ("thiazide",), ("ccb",)] if case.has("heart_failure") else [_BLOCKERS, _OTHERS]
    )


def untreated(case: Case, pressures: Pressures) -> Recommendation:
    deciding = pressures.deciding
    assert deciding
    is_hypertension = deciding.reaches(_hypertension(deciding))
    finding = f"Elevated blood pressure, {pressures}"
    if is_hypertension:
        with_care = _is_lenient(case) or classes_taken(case)
        guidance = HYPERTENSION_WITH_CARE if with_care else HYPERTENSION
    else:
        guidance = _when_elevated(case)
    if guidance is ELEVATED:
        return guidance.given(finding)
    if guidance is ELEVATED_NEEDS_A_SCORE:
        tests = tests_for(case.risk.blanks)
        words: dict[str, object] = {"tests": case.guideline.region.names_of(tests)}
        return guidance.given(finding, words=words, tests=tests)
    due = case.due(12, URINE_ALBUMIN, KIDNEY_FUNCTION)
    if not (pressures.average or case.has("hypertension")):
        confirm = UNCONFIRMED_AND_HIGH if deciding.reaches(_NOT_TO_WAIT) else UNCONFIRMED
        return confirm.given(f"Raised blood pressure, {pressures}", tests=[OUT_OF_OFFICE, *due])
    if is_hypertension:
        finding = f"Hypertension{'' if classes_taken(case) else ', untreated'}: {pressures}"
    choices = [_BLOCKERS + _OTHERS] if guidance is HYPERTENSION else _one_class(case)
    advice = with_drugs(guidance, finding, case, choices, due)
    if guidance is HYPERTENSION and set(_BLOCKERS).isdisjoint(advice.drugs):
        return with_drugs(HYPERTENSION_WITH_CARE, finding, case, choices, due)
    return advice


def _when_elevated(case: Case) -> Guidance:
    if _is_lenient(case):
        return ELEVATED
    low, high = map(as_shown, case.risk.range or (0, 0))
    if case.has(*_HIGH_RISK) or has_kidney_disease(case) or low >= HIGH_FROM:
        return ELEVATED_AT_RISK
    if case.inputs["other_atherosclerosis"].has(*DISEASED_ARTERIES):
        return ELEVATED_AT_RISK
    if case.risk.status == "incomplete" and tests_for(case.risk.blanks):
        return ELEVATED_NEEDS_A_SCORE
    has_a_modifier = case.has(*_MODIFIERS) or case.inputs["ethnicity"].value in _SOUTH_ASIAN
    if high >= HIGH_FROM or (high >= _BORDERLINE_FROM and has_a_modifier):
        return ELEVATED_PERHAPS_AT_RISK
    is_unsure = has_a_doubt_of_its_own(case.findings) or may_hide_a_need(case.findings)
    return ELEVATED_PERHAPS_AT_RISK if is_unsure or may_have_kidney_disease(case) else ELEVATED


def above_target(case: Case, pressures: Pressures, finding: str) -> Recommendation:
    deciding = pressures.deciding
    assert deciding
    meets_the_systolic = deciding.systolic and deciding.systolic < _TREATABLE.systolic
    if meets_the_systolic and not deciding.reaches(_hypertension(deciding)):
        return ONLY_DIASTOLIC.given(finding)
    taken = classes_taken(case)
    if taken.issuperset(_OTHERS) and not taken.isdisjoint(RENIN_ANGIOTENSIN):
        return RESISTANT.given(finding)
    return with_drugs(NEXT_STEP, finding, case, _one_class(case))


_FROM_130_OVER_80 = PressureGuideline(
    raised=_TREATABLE,
    raised_at_home=_TREATABLE,
    severe=MARKEDLY_RAISED,
    if_severe=SEVERE,
    severe_in_pregnancy=Limits(160, 110),
    if_severe_in_pregnancy=SEVERE_IN_PREGNANCY,
    raised_in_pregnancy=_HYPERTENSION,
    if_raised_in_pregnancy=RAISED_IN_PREGNANCY,
    target=target,
    untreated=untreated,
    above_target=above_target,
)
IN_PREGNANCY = PregnancyGuideline(RENIN_ANGIOTENSIN, BLOCKER_IN_PREGNANCY)


def blood_pressure(case: Case) -> Iterator[Recommendation]:
    """Below 130/80 nobody gets a drug, but from 120/70 the pressure is already elevated."""
    for advice in _FROM_130_OVER_80(case):
        if advice.action is Action.NONE and not advice.lines and _is_a_little_elevated(case):
            finding = f"Elevated blood pressure, {pressures_of(case)}"
            yield A_LITTLE_ELEVATED.given(finding, inputs=advice.inputs)
        else:
            yield advice


def _is_a_little_elevated(case: Case) -> bool:
    pressure = pressures_of(case).deciding
    if not pressure or case.has("treated_hypertension", "pregnancy"):
        return False
    return pressure.reaches(_ELEVATED) and case.is_within(pressure.day, 12)
