"""Turns a guideline's offer of a statin into what is safe for this person."""

from msgspec.structs import replace

from cds_service.assessment.doubt import WOULD_END_THE_SCORE, asked, has_a_doubt_of_its_own
from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics.bars import MAY_BAR, may_be_missed, statin_bars
from cds_service.assessment.guidelines.topics.kidneys import is_failing
from cds_service.assessment.recommendations import Action, Recommendation
from fhir_mapping.investigations import LIPID_PROFILE, TRANSAMINASE

_CHECKED_FIRST = {
    "statin_refusal": "allergies",
    "statin_interaction": "medicines and procedures",
    "alt": "liver tests",
    "creatine_kinase": "creatine kinase",
    "breastfeeding": "breastfeeding",
}
_JUST_STARTED_MONTHS = 3
_STARTING_MG = 20  # where a guideline names no dose
LIMITED_MG = 20  # ours: the lowest limit that atorvastatin's label sets for these drugs
_SEVERELY_LOW_EGFR = 30


def offer_statin(case: Case, offer: Recommendation) -> Recommendation:
    """The offer, unless something in the record stands in its way."""
    if held := if_barred(case, offer):
        return held
    if has_a_doubt_of_its_own(case.findings):  # `allowing_for_doubt` sees to any other
        line = "Check what could not be read or confirmed first; no drug is suggested until then."
        questions = asked(case.inputs, WOULD_END_THE_SCORE)
        return replace(
            offer, action=Action.CONFIRM, lines=[line], statin_mg=None, questions=questions
        )
    if case.has("past_statin"):
        offer = _after_an_earlier_statin(case, offer)
        if offer.action is Action.NONE:
            return offer
    offer = replace(offer, drugs=["atorvastatin"], tests=case.due(12, LIPID_PROFILE, TRANSAMINASE))
    offer = _within_limits(case, offer)
    offer = replace(offer, intended_mg=offer.statin_mg or _STARTING_MG)
    if unread := checks_not_read(case):
        return _without_a_draft(
            offer, f"Check first, as they could not all be read: {'; '.join(unread)}."
        )
    if is_failing(case):
        return _without_a_draft(offer, "Assess the fall in kidney function before starting it.")
    if case.has("statin_drafted"):
        day = case.inputs["statin_drafted"].day or "undated"
        return _without_a_draft(offer, f"A draft order is waiting ({day}).")
    return offer


def checks_not_read(case: Case) -> list[str]:
    return [what for name, what in _CHECKED_FIRST.items() if may_be_missed(case, name)]


def if_barred(case: Case, offer: Recommendation) -> Recommendation | None:
    """It is for stepping treatment up too."""
    if not (bars := statin_bars(case)):
        return None
    if case.has("pregnancy"):
        line = "Pregnancy is recorded, so no drug advice is given."
    else:
        line = f"Review before any statin: {'; '.join(map(str, bars))}."
    return replace(
        offer,
        action=Action.HOLD,
        lines=[line],
        drugs=(),
        statin_mg=None,
        blocked_by=bars,
        questions=asked(case.inputs, MAY_BAR),
        inputs=[*offer.inputs, *dict.fromkeys(each.name for each in bars)],
    )


def _without_a_draft(offer: Recommendation, line: str) -> Recommendation:
    return replace(offer, lines=[*offer.lines, line], statin_mg=None)


def was_just_started(case: Case) -> bool:
    """One prescription is too few to count as taken, but is no lapse."""
    past, statin = case.inputs["past_statin"], case.inputs["statin"]
    stopped = any(getattr(each.event, "state", "") == "stopped" for each in statin.set_aside)
    first = past.evidence[0].day if past.evidence else None
    return bool(first and not stopped and case.is_within(first, _JUST_STARTED_MONTHS))


def _after_an_earlier_statin(case: Case, offer: Recommendation) -> Recommendation:
    """Nothing is drafted for a year: the reason may be known to the patient alone."""
    day = case.inputs["past_statin"].day
    if was_just_started(case):
        line = f"A statin was first prescribed recently ({day}). Check lipids after 2 to 3 months."
        return replace(offer, action=Action.NONE, lines=[line], statin_mg=None)
    line = f"The statin has lapsed (last prescribed {day or 'undated'}): ask why, and restart it."
    if reason := case.inputs["past_statin"].note:
        line = (
            f'The statin was stopped for "{reason[:70]}" ({day or "undated"}): review that first.'
        )
    return replace(
        offer,
        action=Action.RESTART if offer.action is Action.START else offer.action,
        lines=[line, *offer.lines],
        statin_mg=None if reason or case.is_within(day, 12) else offer.statin_mg,
        inputs=[*offer.inputs, "past_statin"],
    )


def dose_limits(case: Case) -> list[str]:
    """What calls for care with more than a starting dose."""
    limiting = case.inputs["statin_dose_limit"]
    reasons = [name.replace("_", " ") for name in limiting.counted]
    if limiting.value and not reasons:
        reasons.append("an interacting medicine")
    if (egfr := case.value("egfr")) and egfr < _SEVERELY_LOW_EGFR:
        reasons.append(f"an eGFR of {int(egfr)}")
    return reasons


def _within_limits(case: Case, offer: Recommendation) -> Recommendation:
    reasons = " and ".join(dose_limits(case))
    if not reasons:
        return offer
    if (offer.statin_mg or 0) <= LIMITED_MG:
        return replace(
            offer, lines=[*offer.lines, f"With {reasons}, take advice on a higher dose."]
        )
    line = f"With {reasons}, start at atorvastatin {LIMITED_MG} mg, and take advice on more."
    return replace(offer, lines=[line], statin_mg=LIMITED_MG)
