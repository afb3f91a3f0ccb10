"""Hypertension in adults (NG136, as updated in November 2023), and in pregnancy (NG133)."""

from collections.abc import Sequence

from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics.blood_pressure import PressureGuideline
from cds_service.assessment.guidelines.topics.kidneys import has_albuminuria, has_kidney_disease
from cds_service.assessment.guidelines.topics.lipids import with_remarks
from cds_service.assessment.guidelines.topics.pressure_drugs import (
    classes_taken,
    with_drugs,
)
from cds_service.assessment.guidelines.topics.pressures import Limits, Pressure, Pressures
from cds_service.assessment.recommendations import Action, Guidance, Recommendation, Topic, Urgency
from cds_service.assessment.results import as_shown
from fhir_mapping.investigations import (
    HBA1C,
    KIDNEY_FUNCTION,
    LIPID_PROFILE,
    OUT_OF_OFFICE,
    POTASSIUM,
    URINE_ALBUMIN,
    Investigation,
)
from fhir_mapping.reactions import RENIN_ANGIOTENSIN

_BP = Topic.BLOOD_PRESSURE
_A, _C, _D = ("ace_inhibitor", "arb"), ("ccb",), ("thiazide",)

_STAGE_2, _STAGE_2_AT_HOME = Limits(160, 100), Limits(150, 95)
_HEAVY_ALBUMINURIA = 70  # mg/mmol
_SPIRONOLACTONE_UP_TO = 4.5  # mmol/L of potassium
_AT_DIAGNOSIS = (URINE_ALBUMIN, KIDNEY_FUNCTION, HBA1C, LIPID_PROFILE)  # 1.3.3

SEVERE = Guidance(
    _BP,
    "The systolic pressure is 180 or more, or the diastolic 120 or more",
    Action.REFER,
    "Look for organ damage promptly and review within 7 days; refer the same day for "
    "retinal haemorrhage, papilloedema or life-threatening symptoms (NICE).",
    "NICE NG136 1.5",
    Urgency.WEEK,
)
SEVERE_IN_PREGNANCY = Guidance(
    _BP,
    "A pregnant patient's pressure is 160/110 or more",
    Action.REFER,
    "Arrange assessment by the maternity team today: this needs treatment now (NICE).",
    "NICE NG133",
    Urgency.TODAY,
)
RAISED_IN_PREGNANCY = Guidance(
    _BP,
    "A pregnant patient's pressure is 140/90 or more",
    Action.REFER,
    "Arrange prompt assessment by the maternity team, with a test for proteinuria (NICE).",
    "NICE NG133",
    Urgency.WEEK,
)
UNCONFIRMED = Guidance(
    _BP,
    "The clinic pressure is 140/90 or more, with no diagnosis and no home or ambulatory average",
    Action.CONFIRM,
    "Offer ambulatory or home monitoring.",
    "NICE NG136 1.2.3-4",
)
STAGE_2 = Guidance(
    _BP,
    "Hypertension is at stage 2: the home or ambulatory average is 150/95 or more. With a "
    "diagnosis and no average, a clinic pressure of 160/100 or more counts",
    Action.START,
    "Offer {drugs}.",
    "NICE NG136 1.4.9",
)
STAGE_1_AT_RISK = Guidance(
    _BP,
    "Hypertension is at stage 1 (confirmed, and below stage 2) in someone under 80 who has organ "
    "damage, cardiovascular or kidney disease, diabetes, or a risk of 10% or more",
    Action.START,
    "Discuss starting {drugs}.",
    "NICE NG136 1.4.10",
)
STAGE_1_UNDER_60 = Guidance(
    _BP,
    "Hypertension is at stage 1 in anyone else under 60. We extend this to 79 if the risk may be "
    "10% or more (ours)",
    Action.CONSIDER,
    "Give lifestyle advice, and consider {drugs}.",
    "NICE NG136 1.4.12",
)
STAGE_1_FROM_80 = Guidance(
    _BP,
    "Hypertension is at stage 1 in someone of 80 or over, and is above their target",
    Action.CONSIDER,
    "Consider {drugs}.",
    "NICE NG136 1.4.13",
)
STAGE_1_OTHERWISE = Guidance(
    _BP,
    "Hypertension is at stage 1 in anyone else",
    Action.LIFESTYLE,
    "Give lifestyle advice, and review yearly.",
    "NICE NG136 1.4",
)
NEXT_STEP = Guidance(
    _BP,
    "The treated pressure is above target, and the patient does not yet take all three of an ACE "
    "inhibitor or ARB, a calcium channel blocker and a thiazide-like diuretic",
    Action.INTENSIFY,
    "Check adherence and doses, then add {drugs}.",
    "NICE NG136 1.4.20, 1.4.41-45",
)
RESISTANT_UNCONFIRMED = Guidance(
    _BP,
    "The pressure is above target on those three classes, with no home or ambulatory average",
    Action.CONFIRM,
    "Before a fourth drug, confirm it out of the clinic, and check adherence and postural drop.",
    "NICE NG136 1.4.46-47",
)
RESISTANT_WITHOUT_POTASSIUM = Guidance(
    _BP,
    "An average confirms that it is above target on those three, and there is no potassium result "
    "from the last year",
    Action.MEASURE,
    "Measure potassium, which decides the fourth drug.",
    "NICE NG136 1.4.49-51",
)
RESISTANT = Guidance(
    _BP,
    "An average confirms that it is above target on those three. The drug named is spironolactone "
    "if potassium is 4.5 mmol/L or less, and otherwise an alpha- or beta-blocker",
    Action.INTENSIFY,
    "Check adherence, then consider adding {drugs}, or take specialist advice.",
    "NICE NG136 1.4.48-51",
)
ON_FOUR_DRUGS = Guidance(
    _BP,
    "The pressure is above target on those three classes and a fourth",
    Action.REFER,
    "Check adherence, and take specialist advice.",
    "NICE NG136 1.4.52",
)


def target(case: Case, pressure: Pressure) -> Limits:
    """1.4.20-22, and tables 1 and 2. Out of the clinic, each is 5 mmHg lower."""
    heavy_albuminuria = (case.value("urine_albumin_ratio") or 0) >= _HEAVY_ALBUMINURIA
    kidney_disease = has_kidney_disease(case)
    if heavy_albuminuria and (kidney_disease or (case.has("type1_diabetes") and case.age < 80)):
        limits = Limits(130, 80)
    elif case.age >= 80 and not kidney_disease:
        limits = Limits(150, 90)
    else:
        limits = Limits(140, 90)
    return Limits(limits.systolic - 5, limits.diastolic - 5) if pressure.setting else limits


def untreated(case: Case, pressures: Pressures) -> Recommendation:
    deciding = pressures.deciding
    assert deciding
    due = case.due(12, *_AT_DIAGNOSIS)
    if not (pressures.average or case.has("hypertension")):
        finding = f"Raised blood pressure, {pressures}"
        return UNCONFIRMED.given(finding, tests=[OUT_OF_OFFICE, *due])
    is_stage_2 = deciding.reaches(_STAGE_2_AT_HOME if deciding.setting else _STAGE_2)
    state = "" if classes_taken(case) else ", untreated"
    finding = f"Stage {2 if is_stage_2 else 1} hypertension{state}: {pressures}"
    guidance = STAGE_2 if is_stage_2 else _for_stage_1(case, deciding)
    if guidance is STAGE_1_OTHERWISE:
        return guidance.given(finding, tests=due)
    advice = _naming_drugs(guidance, finding, case, due)
    young = "Under 40, consider specialist evaluation." if case.age < 40 else ""  # 1.4.14
    return with_remarks(advice, young)


def _for_stage_1(case: Case, pressure: Pressure) -> Guidance:
    if case.age >= 80:
        return STAGE_1_FROM_80 if pressure.reaches(target(case, pressure)) else STAGE_1_OTHERWISE
    low, high = map(as_shown, case.risk.range or (0, 0))
    threshold = case.guideline.threshold  # a site's own equation has none
    if _is_at_risk(case) or (threshold and low >= threshold):
        return STAGE_1_AT_RISK
    is_surely_low = threshold and case.risk.range and high < threshold
    return STAGE_1_OTHERWISE if case.age >= 60 and is_surely_low else STAGE_1_UNDER_60


def _is_at_risk(case: Case) -> bool:
    """NG136's cardiovascular disease is wider than the score's."""
    return (
        case.has("prior_cvd", "heart_failure", "brain_haemorrhage")
        or case.inputs["other_atherosclerosis"].has("aortic_aneurysm")
        or case.has("type1_diabetes", "type2_diabetes")
        or case.has("left_ventricular_hypertrophy", "hypertensive_organ_damage")
        or has_kidney_disease(case)
        or has_albuminuria(case.inputs["urine_albumin_ratio"], case.guideline.region.albuminuria)
    )


def _next_classes(case: Case) -> list[Sequence[str]]:
    """In order of preference (1.4.30-45)."""
    is_black = case.has("black")
    blocker = ("arb",) if is_black else _A
    taken = classes_taken(case)
    if case.has("heart_failure"):  # 1.4.37
        return [_D, blocker, _C]
    if not taken.isdisjoint(RENIN_ANGIOTENSIN):
        return [_C + _D]
    if not taken.isdisjoint(_C + _D):
        return [blocker + _C + _D]
    if case.has("type2_diabetes") or (case.age < 55 and not is_black):
        return [blocker, _C, _D]
    return [_C, _D, blocker]


def _naming_drugs(
    guidance: Guidance, finding: str, case: Case, due: Sequence[Investigation] = ()
) -> Recommendation:
    """Kidney disease and type 1 diabetes have their own guidance on drugs, so none is named."""
    if has_kidney_disease(case) or case.has("type1_diabetes"):
        own = "type 1 diabetes" if case.has("type1_diabetes") else "kidney disease"
        words: dict[str, object] = {"drugs": f"a drug, chosen by NICE's guidance on {own}"}
        return guidance.given(finding, words=words, tests=due)
    return with_drugs(guidance, finding, case, _next_classes(case), due)


def above_target(case: Case, pressures: Pressures, finding: str) -> Recommendation:
    taken = classes_taken(case)
    if any(taken.isdisjoint(step) for step in (RENIN_ANGIOTENSIN, _C, _D)):
        return _naming_drugs(NEXT_STEP, finding, case)
    if len(taken) > 3:
        return ON_FOUR_DRUGS.given(finding)
    if not pressures.average:
        return RESISTANT_UNCONFIRMED.given(finding, tests=[OUT_OF_OFFICE, *case.due(12, POTASSIUM)])
    if (potassium := case.value("potassium", 12)) is None:
        return RESISTANT_WITHOUT_POTASSIUM.given(finding, tests=[POTASSIUM, KIDNEY_FUNCTION])
    choices: list[Sequence[str]] = [("alpha_blocker", "beta_blocker")]
    if potassium <= _SPIRONOLACTONE_UP_TO:
        choices.insert(0, ("potassium_sparing",))
    return with_drugs(RESISTANT, finding, case, choices)


BLOOD_PRESSURE = PressureGuideline(
    raised=Limits(140, 90),
    raised_at_home=Limits(135, 85),
    severe=Limits(180, 120),
    if_severe=SEVERE,
    severe_in_pregnancy=Limits(160, 110),
    if_severe_in_pregnancy=SEVERE_IN_PREGNANCY,
    raised_in_pregnancy=Limits(140, 90),
    if_raised_in_pregnancy=RAISED_IN_PREGNANCY,
    target=target,
    untreated=untreated,
    above_target=above_target,
)
