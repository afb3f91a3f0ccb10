"""The steps of a plan for lipids that are alike under any guideline."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics import dangers
from cds_service.assessment.guidelines.topics.bars import childbearing, raised_enzymes
from cds_service.assessment.guidelines.topics.statins import dose_limits, if_barred
from cds_service.assessment.guidelines.unsettled import allowing_for_doubt, without_a_score
from cds_service.assessment.recommendations import (
    Action,
    Danger,
    Guidance,
    Recommendation,
    Topic,
    Urgency,
    Verdict,
)
from fhir_mapping.investigations import LIPID_PROFILE

_LIPIDS = Topic.LIPIDS
_INJECTED = ("alirocumab", "evolocumab", "inclisiran")
_FRESH_MONTHS = 15  # a yearly test, with some slack
_WEARS_OFF = timedelta(90)  # after the last prescription, supply included
_RAISED_TRIGLYCERIDES = 4.5  # mmol/L: NG238 1.4.8
_HIGH_LIPOPROTEIN_A = 125  # nmol/L: ACC/AHA 2026
_FAMILIAL_TOTAL, _FAMILIAL_LDL = 7.5, 4.9  # mmol/L: the Simon Broome criteria, in NICE CG71

NEEDS_LIPIDS = Guidance(
    _LIPIDS,
    "The patient takes a statin, and has no lipid results from the last 15 months, or none since "
    "this dose began",
    Action.MEASURE,
    "Measure lipids to see whether the target is met.",
)
NEEDS_UNTREATED_LIPIDS = Guidance(
    _LIPIDS,
    "A statin has lapsed, and the only lipid results are from during treatment",
    Action.MEASURE,
    "The lipids were measured on a statin, which has since lapsed. Measure them again.",
    verdict=Verdict.UNSETTLED,
)
TREATED_WITHOUT_A_STATIN = Guidance(
    _LIPIDS,
    "The risk is below the threshold, but the patient takes a lipid medicine other than a statin",
    Action.CONFIRM,
    "The score understates the risk of someone whose lipids are treated. Check why {drugs} was "
    "started before changing anything.",
    verdict=Verdict.UNSETTLED,
)
NO_STEP_LEFT = Guidance(
    _LIPIDS,
    "Above target on a statin that has no room left, ezetimibe and an injected drug",
    Action.REFER,
    "Check adherence, and take specialist advice.",
)


class LipidGuideline(msgspec.Struct, frozen=True):
    """What each guideline brings to those steps."""

    extremes: Mapping[str, tuple[float, Guidance]]  # the limits, in mmol/L, by input
    decide: Callable[[Case], Recommendation]  # it carries the verdict

    def __call__(self, case: Case) -> Iterator[Recommendation]:
        if case.gets_a_plan:
            advice = allowing_for_doubt(case, _unless_treated(case, self.decide(case)))
        else:
            advice = without_a_score(case)
        found = [
            (Danger(finding, guidance.advice), name)
            for name, (limit, guidance) in self.extremes.items()
            if (finding := dangers.lipid_over(case, name, limit))
        ]
        if found:
            advice = replace(
                advice,
                topic=_LIPIDS,
                action=Action.REFER,
                urgency=Urgency.WEEK,
                dangers=[danger for danger, _ in found],
                inputs=[*advice.inputs, *(name for _, name in found)],
                source=f"{self.extremes[found[0][1]][1].source}; {advice.source}",
            )
        yield advice


def _unless_treated(case: Case, advice: Recommendation) -> Recommendation:
    if advice.verdict is not Verdict.BELOW_THRESHOLD or not case.has("other_lipid_drug"):
        return advice
    named = [name for name in case.inputs["other_lipid_drug"].counted if name != "unspecified"]
    drugs = " with ".join(named).replace("_", " ") or "the medicine"
    return TREATED_WITHOUT_A_STATIN.given(
        "lipids are already treated", words={"drugs": drugs}, inputs=["other_lipid_drug"]
    )


def lipid_that_may_be_familial(case: Case) -> str | None:
    """The name of the input that is high enough, if one is."""
    if (case.value("total_cholesterol") or 0) > _FAMILIAL_TOTAL:
        return "total_cholesterol"
    ldl = round(case.value("ldl_cholesterol") or 0, 1)
    return "ldl_cholesterol" if ldl > _FAMILIAL_LDL else None


def with_remarks(advice: Recommendation, *remarks: str) -> Recommendation:
    return replace(advice, lines=[*advice.lines, *filter(None, remarks)])


ENHANCING_DIAGNOSES = (
    "other_atherosclerosis",
    "subclinical_atherosclerosis",
    "pre_eclampsia",
    "hiv",
)


def risk_enhancers(case: Case) -> dict[str, str]:
    """What raises the risk beyond any score, in words, by input."""
    found: dict[str, str] = {}
    for name in ("other_atherosclerosis", "subclinical_atherosclerosis"):
        if case.has(name) and not found:
            kinds = sorted(
                {each.match.category for each in case.inputs[name].evidence}
                - {"yes", "unspecified"}
            )
            found[name] = (
                " and ".join(_ARTERIES.get(each, each) for each in kinds) or "atherosclerosis"
            )
    if case.value("calcium_score"):
        found["calcium_score"] = f"a calcium score of {case.inputs['calcium_score'].value:.0f}"
    if (case.value("lipoprotein_a") or 0) >= _HIGH_LIPOPROTEIN_A:
        found["lipoprotein_a"] = "raised lipoprotein(a)"
    if case.has("pre_eclampsia"):
        found["pre_eclampsia"] = "past pre-eclampsia"
    if case.has("hiv") and "hiv" not in case.guideline.risk_model.equation.inputs:
        found["hiv"] = "HIV"
    if (case.value("triglycerides") or 0) >= _RAISED_TRIGLYCERIDES:
        found["triglycerides"] = "raised triglycerides"
    return found


_ARTERIES = {
    "carotid": "carotid disease",
    "aortic_aneurysm": "an aortic aneurysm",
    "aortic": "aortic atheroma",
    "retinal": "retinal artery occlusion",
    "renal": "renal artery disease",
}


def what_the_score_misses(case: Case) -> list[str]:
    lines = []
    if enhancers := risk_enhancers(case):
        lines.append(f"The score may underestimate risk with {' and '.join(enhancers.values())}.")
    if case.has("brain_haemorrhage"):
        lines.append("A brain haemorrhage is recorded, which the score does not count.")
    return lines


def lipids_flatter(case: Case) -> bool:
    """Whether the latest lipids were measured on a statin that has since lapsed."""
    past, day = case.inputs["past_statin"], case.inputs["total_cholesterol"].day
    if not (past.evidence and past.day and day):
        return False
    return past.evidence[0].day < day <= past.day + _WEARS_OFF


def range_before_treatment(case: Case, untreated_percent: float) -> tuple[float, float]:
    """The score's range on the lipids from before a statin. Its doubts move it in proportion."""
    assert case.risk.range and case.risk.percent
    low, high = case.risk.range
    change = untreated_percent / case.risk.percent
    return low * change, high * max(change, 1)


def current_value(case: Case, name: str) -> float | None:
    """A lipid that is recent, and shows the effect of the present dose."""
    day, since = case.inputs[name].day, case.inputs["statin_dose"].day
    too_soon = day and since and day <= since
    return None if too_soon else case.value(name, _FRESH_MONTHS)


def statin_in_words(case: Case) -> str:
    dose = case.inputs["statin_dose"]
    name = dose.note or " and ".join(dangers.statins_taken(case.inputs)) or "a statin"
    return f"{name} {dose.value:g} mg" if dose.known else name


def statin_taken(case: Case) -> tuple[str, float | None]:
    """The ingredient and its dose. Either may be unknown."""
    dose, prescribed = case.inputs["statin_dose"], case.inputs["statin"].prescribed
    name = dose.note if dose.note in prescribed else next(iter(prescribed), "")
    return name, dose.value if dose.known else None


class Steps(NamedTuple):
    """What comes next above target, in order."""

    highest_doses: Mapping[str, float]  # from which a statin has no room left
    raised_mg: Callable[[Case], int]  # of atorvastatin
    raise_the_dose: Guidance
    add_ezetimibe: Guidance
    add_an_injectable: Guidance


def step_up(case: Case, steps: Steps, finding: str) -> Recommendation:
    dose, others = case.inputs["statin_dose"], case.inputs["other_lipid_drug"].prescribed
    has_room = not dose.known or dose.value < steps.highest_doses.get(dose.note, float("inf"))
    limits = dose_limits(case)
    if has_room and not limits:
        advice = steps.raise_the_dose.given(
            finding, drugs=["atorvastatin"], intended_mg=steps.raised_mg(case)
        )
        return if_barred(case, advice) or advice
    remark = f"With {' and '.join(limits)}, take advice on a higher dose." if limits else ""
    if "ezetimibe" not in others:
        advice = steps.add_ezetimibe.given(finding, remark, drugs=["ezetimibe"])
    elif set(_INJECTED).isdisjoint(others):
        advice = steps.add_an_injectable.given(finding, drugs=list(_INJECTED))
    else:
        advice = NO_STEP_LEFT.given(finding)
    is_unfit = any((*childbearing(case), *raised_enzymes(case)))
    is_unfit = is_unfit or case.has("frailty", "advanced_cancer")
    return (is_unfit and if_barred(case, advice)) or advice


def needing_lipids(case: Case, finding: str) -> Recommendation:
    if case.has("pregnancy"):
        return Recommendation(_LIPIDS, Action.NONE, finding)
    return NEEDS_LIPIDS.given(finding, tests=[LIPID_PROFILE])
