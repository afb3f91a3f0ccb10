"""The 2025 lipid update (recommendation table 1). The doses of atorvastatin are ours."""

from typing import NamedTuple

from msgspec.structs import replace

from cds_service.assessment.doubt import lacking_for_everyone
from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.esc.categories import (
    MARKED_LDL,
    Category,
    Ground,
    by_score,
    strongest_ground,
)
from cds_service.assessment.guidelines.topics.kidneys import (
    has_kidney_disease,
    may_have_kidney_disease,
)
from cds_service.assessment.guidelines.topics.lipids import (
    ENHANCING_DIAGNOSES,
    NEEDS_UNTREATED_LIPIDS,
    LipidGuideline,
    Steps,
    current_value,
    lipid_that_may_be_familial,
    lipids_flatter,
    needing_lipids,
    range_before_treatment,
    risk_enhancers,
    statin_in_words,
    statin_taken,
    step_up,
    what_the_score_misses,
    with_remarks,
)
from cds_service.assessment.guidelines.topics.statins import offer_statin
from cds_service.assessment.guidelines.unsettled import (
    KIDNEYS_DECIDE,
    UNCHECKED,
    unsettled,
    without_a_score,
)
from cds_service.assessment.recommendations import (
    Action,
    Guidance,
    Recommendation,
    Topic,
    Urgency,
    Verdict,
)
from cds_service.assessment.scenarios import risk_if
from cvd_models.benefit.treatment_effects import next_atorvastatin_dose
from fhir_mapping.investigations import LIPID_PROFILE
from fhir_mapping.predictors import tests_for

_LIPIDS, _SOURCE = Topic.LIPIDS, "ESC/EAS 2025"
# LDL in mmol/L. The goal is to be below the level from which a drug is considered.
_GOAL = {Category.VERY_HIGH: 1.4, Category.HIGH: 1.8, Category.MODERATE: 2.6, Category.LOW: 3.0}
_RECOMMENDED_FROM = {Category.VERY_HIGH: 1.8, Category.HIGH: 2.6}
_NON_HDL_ABOVE_LDL = 0.8  # ours, where there is no LDL
_OLDEST_FOR_A_FIRM_OFFER = 75  # ours, without cardiovascular disease; with it, for the top dose
_IN_HIV_FROM = 40
_ON_TREATED_LIPIDS = "The score is on treated lipids, so the goal may be lower."
_OUTWEIGHING = ("type1_diabetes", "type2_diabetes", "chronic_kidney_disease", *ENHANCING_DIAGNOSES)
_IN_DIABETES = "Retinopathy or neuropathy, which are not read, would make the risk very high."

EXTREME = Guidance(
    _LIPIDS,
    "Triglycerides over 10, total cholesterol over 9, or non-HDL over 7.5 mmol/L",
    Action.REFER,
    "Repeat the lipids, exclude secondary causes, and take specialist advice.",
    urgency=Urgency.WEEK,
)
RECOMMENDED = Guidance(
    _LIPIDS,
    "Cardiovascular disease; very high risk with LDL from 1.8 mmol/L; high risk with LDL from 2.6",
    Action.START,
    "Start atorvastatin {dose} mg, to halve LDL and bring {lipid} below {goal}.",
    _SOURCE,
)
IN_HIV = Guidance(
    _LIPIDS,
    "Any other with HIV, from 40 to 75, whatever the score and the LDL. No dose is drafted",
    Action.START,
    "With HIV, start a statin that suits the antiretroviral drugs.",
    _SOURCE,
)
CONSIDERED = Guidance(
    _LIPIDS,
    "LDL from 1.4 mmol/L at very high risk, 1.8 at high, 2.6 at moderate or 3.0 at low. "
    "Ours: also in place of a recommendation, over 75 without cardiovascular disease",
    Action.CONSIDER,
    "Give lifestyle advice, and consider a statin if {lipid} stays at {goal} or more.",
    _SOURCE,
)
UNDERESTIMATED = Guidance(
    _LIPIDS,
    "LDL below those levels, with atherosclerosis or another risk enhancer",
    Action.CONSIDER,
    "Consider a statin all the same.",
)
LIFESTYLE = Guidance(
    _LIPIDS, "Any other LDL below those levels", Action.LIFESTYLE, "Give lifestyle advice.", _SOURCE
)
NEEDS_LDL = Guidance(
    _LIPIDS,
    "In a category by diagnosis, with neither LDL nor non-HDL from five years",
    Action.MEASURE,
    "Measure lipids: LDL decides the treatment.",
    _SOURCE,
)
POSSIBLY_FAMILIAL = Guidance(
    _LIPIDS,
    "Total cholesterol over 7.5 or LDL over 4.9 mmol/L. It is added to any other advice",
    Action.CONFIRM,
    "Exclude secondary causes and assess for familial hypercholesterolaemia.",
    verdict=Verdict.UNSETTLED,
)
DIALYSIS = Guidance(_LIPIDS, "Dialysis or a kidney transplant", Action.REFER, "Ask the renal team.")
FROM_90 = Guidance(
    _LIPIDS, "Aged 90 or over, in no category", Action.NONE, "Use judgement: no score applies."
)
AT_GOAL = Guidance(
    _LIPIDS,
    "On a statin, with LDL below 1.4 mmol/L at very high risk, 1.8 at high, 2.6 at moderate or "
    "3.0 at low. Ours: with no category, the goal is 2.6",
    Action.NONE,
    "",
    _SOURCE,
)
HIGHER_DOSE = Guidance(
    _LIPIDS,
    "Above goal, on less than atorvastatin 80 mg or rosuvastatin 20 mg",
    Action.INTENSIFY,
    "Check adherence, then raise the statin towards the highest dose that is tolerated.",
    _SOURCE,
)
EZETIMIBE = Guidance(
    _LIPIDS,
    "Above goal on such a dose, or where an interaction or an eGFR under 30 limits it",
    Action.INTENSIFY,
    "Check adherence, then add ezetimibe.",
    _SOURCE,
)
INJECTABLE = Guidance(
    _LIPIDS,
    "Above goal with ezetimibe too",
    Action.INTENSIFY,
    "Check adherence, then consider a PCSK9 inhibitor.",
    _SOURCE,
)


def _starting_mg(case: Case) -> int:
    if has_kidney_disease(case):
        return 20
    return 80 if case.has("prior_cvd") and case.age <= _OLDEST_FOR_A_FIRM_OFFER else 40


def _raised_mg(case: Case) -> int:
    return 80 if _starting_mg(case) == 80 else next_atorvastatin_dose(*statin_taken(case))


_STEPS = Steps(
    {"atorvastatin": 80, "rosuvastatin": 20}, _raised_mg, HIGHER_DOSE, EZETIMIBE, INJECTABLE
)


class _Ldl(NamedTuple):
    """LDL, or the non-HDL that stands in for it."""

    value: float  # as LDL, and rounded as it is shown
    input: str
    name: str = "LDL"
    above_ldl: float = 0

    def in_words(self, case: Case) -> str:
        return f"{self.name[0].upper()}{self.name[1:]} is {case.dated(self.input)}"

    def goal(self, case: Case, category: Category) -> str:
        return " ".join(case.limit(self.input, _GOAL[category] + self.above_ldl))


_UNMEASURED = _Ldl(0, "ldl_cholesterol")


def _ldl(case: Case, on_treatment: bool = False) -> _Ldl | None:
    """Measured, unless the non-HDL is newer. After a lapse, that from before treatment."""
    names = ["ldl_cholesterol", "non_hdl_cholesterol"]
    if not on_treatment and lipids_flatter(case):
        names = ["untreated_non_hdl"]
    value_of = current_value if on_treatment else Case.value
    known = {name: value for name in names if (value := value_of(case, name))}
    if not known:
        return None
    name = max(known, key=lambda name: case.inputs[name].day or case.findings.as_of)
    if name == "ldl_cholesterol":
        return _Ldl(round(known[name], 1), name)
    return _Ldl(round(known[name] - _NON_HDL_ABOVE_LDL, 1), name, "non-HDL", _NON_HDL_ABOVE_LDL)


def decide(case: Case) -> Recommendation:
    advice = _decide(case)
    high = lipid_that_may_be_familial(case)
    if not high or case.has("familial_hypercholesterolaemia", "pregnancy"):
        return advice
    if advice.action in (Action.NONE, Action.LIFESTYLE):
        subject = "Cholesterol" if case.exclusion else "cholesterol"  # else it follows the score
        return POSSIBLY_FAMILIAL.given(f"{subject} may be familial", inputs=[high])
    return with_remarks(advice, POSSIBLY_FAMILIAL.advice)


def _decide(case: Case) -> Recommendation:
    ground = strongest_ground(case)
    if ground and not (ground.verdict is Verdict.ABOVE_THRESHOLD and case.has("statin")):
        return _by_a_diagnosis(case, ground)
    if case.has("statin"):
        return _on_a_statin(case, ground.category if ground else Category.LOW)
    if case.exclusion and case.exclusion.verdict is Verdict.TOO_OLD:
        return FROM_90.given("Aged 90 or over", verdict=Verdict.TOO_OLD)
    if case.exclusion:
        return without_a_score(case)
    return with_remarks(_by_the_score(case), *what_the_score_misses(case))


def _least_by_score(case: Case, without_one: Category) -> Category:
    return by_score(case.risk.range[0]) if case.risk.range else without_one


def _score_before_treatment(case: Case) -> float:
    total = case.inputs["untreated_non_hdl"].value + case.inputs["hdl_cholesterol"].value
    return risk_if(case.guideline.risk_model, case.inputs, {"total_cholesterol": total})


def _most_by_score(case: Case) -> Category:
    if not case.risk.range:
        return Category.LOW
    if case.value("untreated_non_hdl"):
        return by_score(range_before_treatment(case, _score_before_treatment(case))[1])
    return by_score(case.risk.range[1])


def _before_treatment(case: Case) -> Category:
    """A statin lowers the score, which must not loosen the goal that it was started for."""
    if not (non_hdl := case.value("untreated_non_hdl")):
        return Category.LOW
    was_marked = round(non_hdl - _NON_HDL_ABOVE_LDL, 1) > MARKED_LDL
    scored = by_score(_score_before_treatment(case)) if case.risk.range else Category.LOW
    return max(scored, Category.HIGH if was_marked else Category.LOW)


def _on_a_statin(case: Case, least: Category) -> Recommendation:
    category = max(least, _least_by_score(case, Category.MODERATE), _before_treatment(case))
    advice = _on_treatment(case, f"{'A' if case.exclusion else 'a'}lready on a statin", category)
    if advice.action is Action.NONE and case.risk.range and category < Category.HIGH:
        flatters = "" if case.value("untreated_non_hdl") else _ON_TREATED_LIPIDS
        advice = with_remarks(advice, flatters, *what_the_score_misses(case))
    return replace(advice, verdict=Verdict.ON_STATIN)


def _if_in_doubt(case: Case, finding: str, category: Category, ldl: _Ldl) -> Recommendation | None:
    """For an LDL that is below this category's goal, but would not be below a higher one's."""
    if ldl.value < _GOAL[Category.VERY_HIGH]:
        return None
    most = max(category, _most_by_score(case))
    outweighing = _OUTWEIGHING if category < Category.HIGH else ()
    needed = unsettled(case, ldl.value >= _GOAL[most], outweighing)
    if not needed and lacking_for_everyone(case.findings):
        needed = UNCHECKED
    return needed and replace(needed, summary=finding, verdict=None)


def _by_a_diagnosis(case: Case, ground: Ground) -> Recommendation:
    category = max(ground.category, _least_by_score(case, Category.LOW), _before_treatment(case))
    finding = f"{ground.finding}: {category}"
    if case.inputs["chronic_kidney_disease"].has("dialysis", "transplant"):
        advice = DIALYSIS.given(finding)
    elif case.has("statin"):
        advice = _on_treatment(case, finding, category)
    else:
        advice = _untreated(case, finding, category)
        if advice.action is Action.LIFESTYLE and (ldl := _ldl(case)):
            advice = _if_in_doubt(case, finding, category, ldl) or advice
    if (
        ground.verdict in (Verdict.DIABETES, Verdict.TYPE1_DIABETES)
        and category < Category.VERY_HIGH
    ):
        advice = with_remarks(advice, _IN_DIABETES)
    if tests := tests_for(case.risk.blanks if case.risk.status == "incomplete" else ()):
        advice = with_remarks(advice, *case.risk.reasons)
        advice = replace(advice, tests=list(dict.fromkeys((*advice.tests, *tests))))
    return replace(advice, verdict=ground.verdict, inputs=[ground.input, *advice.inputs])


def _guidance(case: Case, category: Category, ldl: _Ldl) -> Guidance:
    if ldl.value >= _RECOMMENDED_FROM.get(category, float("inf")):
        return RECOMMENDED if case.age <= _OLDEST_FOR_A_FIRM_OFFER else CONSIDERED
    if case.has("hiv") and _IN_HIV_FROM <= case.age <= _OLDEST_FOR_A_FIRM_OFFER:
        return IN_HIV
    if ldl.value >= _GOAL[category]:
        return CONSIDERED
    return UNDERESTIMATED if risk_enhancers(case) else LIFESTYLE


def _untreated(case: Case, finding: str, category: Category) -> Recommendation:
    ldl = _ldl(case)
    if case.has("prior_cvd"):
        guidance = RECOMMENDED
    elif ldl:
        guidance = _guidance(case, category, ldl)
    elif case.has("pregnancy"):
        return needing_lipids(case, finding)
    else:
        return NEEDS_LDL.given(finding, tests=[LIPID_PROFILE])
    dose = _starting_mg(case)
    aim = ldl or _UNMEASURED
    advice = guidance.given(
        finding,
        f"{ldl.in_words(case)}." if ldl and guidance is not LIFESTYLE else "",
        words={"dose": dose, "lipid": aim.name, "goal": aim.goal(case, category)},
        inputs=[ldl.input] if ldl else [],
        statin_mg=dose if guidance is RECOMMENDED else None,
    )
    return advice if guidance is LIFESTYLE else offer_statin(case, advice)


def _on_treatment(case: Case, finding: str, category: Category) -> Recommendation:
    if not (ldl := _ldl(case, on_treatment=True)):
        return needing_lipids(case, finding)
    if ldl.value < _GOAL[category]:
        advice = _if_in_doubt(case, finding, category, ldl) or AT_GOAL.given(f"{finding}, at goal")
    else:
        advice = step_up(case, _STEPS, f"{finding}, above goal")
    goal = ldl.goal(case, category)
    result = f"{ldl.in_words(case)} on {statin_in_words(case)}; ESC 2025's goal is below {goal}."
    return replace(with_remarks(advice, result), inputs=["statin", ldl.input, *advice.inputs])


def _by_the_score(case: Case) -> Recommendation:
    assert case.risk.range is not None
    least, most = map(by_score, case.risk.range)
    finding = str(least) if least is most else f"at least {least}"
    if not (ldl := _ldl(case)):
        stale = NEEDS_UNTREATED_LIPIDS if lipids_flatter(case) else NEEDS_LDL
        return stale.given(
            "needs a lipid profile", tests=[LIPID_PROFILE], verdict=Verdict.UNSETTLED
        )
    untreated = None
    if ldl.input == "untreated_non_hdl":
        untreated = _score_before_treatment(case)
        least = max(least, _before_treatment(case))
        most = max(least, _most_by_score(case))
        finding = f"{least} on the lipids from before treatment"
    guidance = _guidance(case, least, ldl)
    if guidance is not RECOMMENDED:
        if may_have_kidney_disease(case):
            return KIDNEYS_DECIDE
        could_differ = guidance is not _guidance(case, most, ldl)
        if needed := unsettled(case, could_differ, _OUTWEIGHING):
            return needed
    verdict = Verdict.BELOW_THRESHOLD if guidance is LIFESTYLE else Verdict.BORDERLINE
    if least >= Category.HIGH:
        verdict = Verdict.ABOVE_THRESHOLD
    elif most >= Category.HIGH:  # the advice is the same on either side of the threshold
        verdict = Verdict.UNSETTLED
    return replace(_untreated(case, finding, least), verdict=verdict, untreated_percent=untreated)


LIPIDS = LipidGuideline(
    extremes={
        "triglycerides": (10, EXTREME),
        "total_cholesterol": (9, EXTREME),
        "non_hdl_cholesterol": (7.5, EXTREME),
    },
    decide=decide,
)
