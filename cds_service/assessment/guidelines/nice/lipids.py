"""Lipid modification (NG238, December 2023)."""

from msgspec.structs import replace

from cds_service.assessment.guidelines.base import Case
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
from cds_service.assessment.guidelines.unsettled import KIDNEYS_DECIDE, unsettled, without_a_score
from cds_service.assessment.recommendations import (
    Action,
    Guidance,
    Recommendation,
    Topic,
    Urgency,
    Verdict,
)
from cds_service.assessment.results import as_shown
from cds_service.assessment.scenarios import risk_if
from cvd_models.benefit.treatment_effects import next_atorvastatin_dose
from fhir_mapping.investigations import LIPID_PROFILE

_LIPIDS = Topic.LIPIDS
_SECONDARY_TARGETS = {"ldl_cholesterol": 2.0, "non_hdl_cholesterol": 2.6}  # 1.7.1: either will do
_PRIMARY_FALL = 40  # percent of non-HDL cholesterol (1.6.1)
_HIGH_ON_TREATMENT = 4.5  # ours: what that fall leaves of 7.5 mmol/L, the limit for referral
_LIPID_NAMES = {"ldl_cholesterol": "LDL", "non_hdl_cholesterol": "non-HDL"}

HIGH_TRIGLYCERIDES = Guidance(
    _LIPIDS,
    "Triglycerides are over 10 mmol/L",
    Action.REFER,
    "Repeat fasting within two weeks; over 20 mmol/L (1771 mg/dL), refer urgently (NICE).",
    "NICE NG238 1.4.6-7",
    Urgency.WEEK,
)
HIGH_CHOLESTEROL = Guidance(
    _LIPIDS,
    "Total cholesterol is over 9 mmol/L, or non-HDL is over 7.5",
    Action.REFER,
    "NICE advises specialist assessment.",
    "NICE NG238 1.4.5",
    Urgency.WEEK,
)
ESTABLISHED_DISEASE = Guidance(
    _LIPIDS,
    "The patient has cardiovascular disease, and no kidney disease",
    Action.START,
    "Offer atorvastatin 80 mg, or less for interactions, side effects or preference.",
    "NICE NG238 1.7.2-3",
)
FAMILIAL = Guidance(
    _LIPIDS,
    "The patient has familial hypercholesterolaemia or another inherited lipid disorder",
    Action.REFER,
    "Follow NICE's separate guideline, CG71.",
    "NICE CG71",
)
RENAL_REPLACEMENT = Guidance(
    _LIPIDS,
    "The patient is on dialysis or has a kidney transplant",
    Action.REFER,
    "Dialysis and transplants are outside NICE's lipid guideline: ask the renal team.",
    "NICE NG238 1.8",
)
KIDNEY_DISEASE = Guidance(
    _LIPIDS,
    "The patient has kidney disease, either coded or shown by results that persist. This holds "
    "with cardiovascular disease too",
    Action.START,
    "Offer atorvastatin 20 mg in kidney disease, whatever the score.",
    "NICE NG238 1.8.1",
)
TYPE_1_AT_RISK = Guidance(
    _LIPIDS,
    "A patient with type 1 diabetes is over 40, has had it for over 10 years, has nephropathy or "
    "hypertension, or smokes",
    Action.START,
    "Offer atorvastatin 20 mg, whatever the score.",
    "NICE NG238 1.6.10",
)
TYPE_1 = Guidance(
    _LIPIDS,
    "The patient has type 1 diabetes, and none of those applies",
    Action.CONSIDER,
    "Consider atorvastatin 20 mg, whatever the score.",
    "NICE NG238 1.6.11-12",
)
FROM_85 = Guidance(
    _LIPIDS,
    "The patient is 85 or over",
    Action.CONSIDER,
    "Consider atorvastatin 20 mg, weighing frailty, other illness and preference.",
    "NICE NG238 1.6.9",
)
ABOVE_THRESHOLD = Guidance(
    _LIPIDS,
    "The whole range of risk is 10% or more. If a statin has lapsed, the risk is judged on the "
    "lipids from before treatment",
    Action.START,
    "Discuss lifestyle, and offer atorvastatin 20 mg.",
    "NICE NG238 1.6.7",
    verdict=Verdict.ABOVE_THRESHOLD,
)
POSSIBLY_FAMILIAL = Guidance(
    _LIPIDS,
    "Total cholesterol is over 7.5 mmol/L, or LDL is over 4.9",
    Action.CONFIRM,
    "Exclude secondary causes and assess for familial hypercholesterolaemia.",
    "NICE CG71 1.1.1, 1.1.5",
    verdict=Verdict.UNSETTLED,
)
FAMILY_HISTORY_UNREAD = Guidance(
    _LIPIDS,
    "Family history could not be read, and a positive one would take the risk to 10%",
    Action.CONFIRM,
    "Family history could not be read. With coronary disease in a parent or sibling under 60, "
    "the risk is {percent}%.",
    verdict=Verdict.UNSETTLED,
)
UNDERESTIMATED = Guidance(
    _LIPIDS,
    "The risk is under 10%, but the patient has atherosclerosis or another risk enhancer that the "
    "score does not count",
    Action.CONSIDER,
    "Consider a statin all the same.",
    "NICE NG238 1.6.8",
    verdict=Verdict.BORDERLINE,
)
BELOW_THRESHOLD = Guidance(
    _LIPIDS,
    "The whole range of risk is under 10%, and nothing is in doubt that could change that",
    Action.LIFESTYLE,
    "Give lifestyle advice.",
    "NICE NG238 1.6.8",
    verdict=Verdict.BELOW_THRESHOLD,
)
NO_THRESHOLD = Guidance(
    _LIPIDS,
    "The score is from a site's own equation",
    Action.NONE,
    "This is the site's own equation. NICE's threshold was not set for it.",
    verdict=Verdict.NO_THRESHOLD,
)
AT_TARGET = Guidance(
    _LIPIDS,
    "A patient on a statin is at target. With cardiovascular disease, that is an LDL of 2.0 "
    "mmol/L or less, or a non-HDL of 2.6 or less. Without it, non-HDL must have fallen by more "
    "than 40%, or to 2.6 or less (ours)",
    Action.NONE,
    "",
    "NICE NG238 1.6.1, 1.7.1",
)
NO_BASELINE = Guidance(
    _LIPIDS,
    "The patient takes a statin for primary prevention, and has no lipid results from before it. "
    "A non-HDL over 4.5 mmol/L still counts as above target (ours)",
    Action.NONE,
    "There are no lipids from before treatment, so the fall cannot be judged.",
    "NICE NG238 1.6.1",
)
HIGHER_DOSE = Guidance(
    _LIPIDS,
    "Lipids are above target on a statin weaker than atorvastatin 80 mg or rosuvastatin 20 mg",
    Action.INTENSIFY,
    "Check adherence, then consider a higher dose or a high-intensity statin.",
    "NICE NG238 1.9.1",
)
EZETIMIBE = Guidance(
    _LIPIDS,
    "Lipids are above target, and the statin is already that strong, or an interaction or an eGFR "
    "under 30 limits its dose",
    Action.INTENSIFY,
    "Check adherence, then consider adding ezetimibe.",
    "NICE NG238 1.7.9",
)
INJECTABLE = Guidance(
    _LIPIDS,
    "Lipids are still above target with ezetimibe added",
    Action.INTENSIFY,
    "Check adherence, then consider alirocumab, evolocumab or inclisiran, if eligible.",
    "NICE NG238 1.7.9",
)


def _raised_mg(case: Case) -> int:
    """Ours: 1.9.1 names no dose. It is 80 mg with cardiovascular disease, or else one step up."""
    if case.has("prior_cvd") and not has_kidney_disease(case):
        return 80
    return next_atorvastatin_dose(*statin_taken(case))


_STEPS = Steps(
    {"atorvastatin": 80, "rosuvastatin": 20}, _raised_mg, HIGHER_DOSE, EZETIMIBE, INJECTABLE
)


def decide(case: Case) -> Recommendation:
    """The first that fits decides."""
    if case.has("prior_cvd"):
        finding = "Established cardiovascular disease"
        return _whatever_the_score(case, Verdict.PRIOR_CVD, finding, "prior_cvd", *_secondary(case))
    if case.has("familial_hypercholesterolaemia"):
        finding = "Familial hypercholesterolaemia or a like disorder: risk scores do not apply"
        verdict = Verdict.FAMILIAL_HYPERCHOLESTEROLAEMIA
        return FAMILIAL.given(finding, verdict=verdict, inputs=[verdict.value])
    if case.exclusion and case.exclusion.verdict is Verdict.TOO_OLD:
        guidance, dose = _in_kidney_disease(case) if has_kidney_disease(case) else (FROM_85, 20)
        finding = "Aged 85 or over, so at increased risk"
        return _whatever_the_score(case, Verdict.TOO_OLD, finding, "age", guidance, dose)
    if case.has("type1_diabetes"):
        finding = "Type 1 diabetes"
        verdict = Verdict.TYPE1_DIABETES
        guidance, dose = _in_kidney_disease(case)
        guidance = _in_type_1(case) if dose else guidance
        return _whatever_the_score(case, verdict, finding, verdict.value, guidance, dose)
    if has_kidney_disease(case):
        finding = "Chronic kidney disease"
        guidance, dose = _in_kidney_disease(case)
        verdict = Verdict.KIDNEY_DISEASE
        return _whatever_the_score(case, verdict, finding, "chronic_kidney_disease", guidance, dose)
    if case.has("statin"):
        advice = _on_treatment(case, "already on a statin")
        if case.exclusion:
            advice = replace(advice, summary=advice.summary.capitalize())
        return replace(advice, verdict=Verdict.ON_STATIN)
    if case.exclusion:
        return _if_possibly_familial(case) or without_a_score(case)
    return with_remarks(_by_the_score(case), *what_the_score_misses(case))


def _secondary(case: Case) -> tuple[Guidance, int | None]:
    return _in_kidney_disease(case) if has_kidney_disease(case) else (ESTABLISHED_DISEASE, 80)


def _in_kidney_disease(case: Case) -> tuple[Guidance, int | None]:
    if case.inputs["chronic_kidney_disease"].has("dialysis", "transplant"):
        return RENAL_REPLACEMENT, None
    return KIDNEY_DISEASE, 20


def _in_type_1(case: Case) -> Guidance:
    is_long_standing = not case.is_within(case.inputs["type1_diabetes"].day, 120)
    smokes = case.inputs["smoking"].value not in ("non", "former")
    has_more = may_have_kidney_disease(case) or has_kidney_disease(case) or case.has("hypertension")
    return TYPE_1_AT_RISK if case.age > 40 or is_long_standing or has_more or smokes else TYPE_1


def _whatever_the_score(
    case: Case, verdict: Verdict, finding: str, name: str, guidance: Guidance, dose: int | None
) -> Recommendation:
    if dose is None:
        advice = guidance.given(finding)
    elif case.has("statin"):
        advice = _on_treatment(case, finding)
    else:
        advice = offer_statin(case, guidance.given(finding, statin_mg=dose))
    return replace(advice, verdict=verdict, inputs=[name, *advice.inputs])


def _on_treatment(case: Case, finding: str) -> Recommendation:
    judge = _against_the_secondary_target if case.has("prior_cvd") else _against_the_primary_target
    advice = judge(case, finding)
    lipids = [
        name for name in (*_SECONDARY_TARGETS, "untreated_non_hdl") if case.inputs[name].known
    ]
    return replace(advice, inputs=["statin", *lipids, *advice.inputs])


def _against_the_secondary_target(case: Case, finding: str) -> Recommendation:
    values = {name: value for name in _SECONDARY_TARGETS if (value := current_value(case, name))}
    if not values:
        return needing_lipids(case, finding)
    # An older result that met the target does not offset a newer one that misses it.
    days = {name: case.inputs[name].day or case.findings.as_of for name in values}
    latest = [name for name in values if days[name] == max(days.values())]
    met = [name for name in latest if round(values[name], 1) <= _SECONDARY_TARGETS[name]]
    name = (met or latest)[0]
    result = f"{_LIPID_NAMES[name]} {case.dated(name)} on {statin_in_words(case)}"
    if met:
        return AT_TARGET.given(f"{finding}, at target: {result}")
    advice = step_up(case, _STEPS, f"{finding}, above target: {result}")
    (ldl, _), (non_hdl, unit) = (case.limit(*target) for target in _SECONDARY_TARGETS.items())
    return with_remarks(advice, f"Aim for LDL of {ldl} or non-HDL of {non_hdl} {unit}, or lower.")


def _against_the_primary_target(case: Case, finding: str) -> Recommendation:
    now, before = current_value(case, "non_hdl_cholesterol"), case.value("untreated_non_hdl")
    if now is None:
        return needing_lipids(case, finding)
    result = f"Non-HDL is {case.dated('non_hdl_cholesterol')} on {statin_in_words(case)}"
    if before is None:
        if round(now, 1) > _HIGH_ON_TREATMENT:
            return with_remarks(step_up(case, _STEPS, f"{finding}, with high lipids"), f"{result}.")
        return NO_BASELINE.given(finding, f"{result}.")
    fall = round(100 * (1 - now / before))
    result += f", from {case.shown('untreated_non_hdl')}. The target is a fall of over 40%."
    if fall > _PRIMARY_FALL or round(now, 1) <= _SECONDARY_TARGETS["non_hdl_cholesterol"]:
        return AT_TARGET.given(f"{finding}, at target")
    return with_remarks(step_up(case, _STEPS, f"{finding}, above target"), result)


def _if_possibly_familial(case: Case) -> Recommendation | None:
    if not (name := lipid_that_may_be_familial(case)):
        return None
    total = "Cholesterol" if case.exclusion else "cholesterol"  # else it follows the score
    finding = f"{_LIPID_NAMES.get(name, total)} {case.shown(name)} may be familial"
    return POSSIBLY_FAMILIAL.given(finding, inputs=[name, "family_history_chd"])


def _by_the_score(case: Case) -> Recommendation:
    threshold, model = case.guideline.threshold, case.guideline.risk_model
    familial = _if_possibly_familial(case)
    if threshold is None:
        return familial or NO_THRESHOLD.given("no threshold is applied")
    assert case.risk.range is not None
    low, high = map(as_shown, case.risk.range)
    finding = f"at or above NICE's {threshold}% threshold"
    untreated = None
    if lipids_flatter(case) and low < threshold:
        if not (ratio := case.value("untreated_cholesterol_hdl_ratio")):
            return NEEDS_UNTREATED_LIPIDS.given("needs a lipid profile", tests=[LIPID_PROFILE])
        untreated = as_shown(risk_if(model, case.inputs, {"cholesterol_hdl_ratio": ratio}))
        low, high = map(as_shown, range_before_treatment(case, untreated))
        finding = f"{untreated:.1f}% on the lipids from before treatment"
    if low >= threshold:
        offer = ABOVE_THRESHOLD.given(finding, statin_mg=20, untreated_percent=untreated)
        advice = offer_statin(case, offer)
        return with_remarks(advice, *(familial.lines if familial else ()))
    if familial:
        return familial
    if may_have_kidney_disease(case):
        return KIDNEYS_DECIDE
    needed = unsettled(
        case, high >= threshold, ("chronic_kidney_disease", "type1_diabetes", *ENHANCING_DIAGNOSES)
    )
    return needed or _below(case, threshold)


def _below(case: Case, threshold: int) -> Recommendation:
    if case.inputs["family_history_chd"].status == "unavailable":
        model = case.guideline.risk_model
        with_it = as_shown(risk_if(model, case.inputs, {"family_history_chd": True}))
        if with_it >= threshold:
            return FAMILY_HISTORY_UNREAD.given(
                "ask about family history", words={"percent": with_it}
            )
    if enhancers := risk_enhancers(case):
        advice = UNDERESTIMATED.given("risk may be higher than the score", inputs=list(enhancers))
        return offer_statin(case, advice)
    return BELOW_THRESHOLD.given(f"below NICE's {threshold}% threshold")


LIPIDS = LipidGuideline(
    extremes={
        "triglycerides": (10, HIGH_TRIGLYCERIDES),
        "total_cholesterol": (9, HIGH_CHOLESTEROL),
        "non_hdl_cholesterol": (7.5, HIGH_CHOLESTEROL),
    },
    decide=decide,
)
