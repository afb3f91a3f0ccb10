"""What a prescriber checks before a statin. Each bar has a name, a date and an end."""

import re
from collections.abc import Iterator

from cds_service.assessment.doubt import asked, was_not_read
from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics import reactions
from cds_service.assessment.recommendations import Bar
from fhir_mapping.findings import last_day
from fhir_mapping.predictors import BY_NAME
from fhir_mapping.reactions import LONGEST_REASON, tells_of_harm
from fhir_mapping.record import Event, Prescription

# NG238 1.5.6-7 bar a statin from 3 and over 5 times the upper limit. The limits are ours.
_ALT = 3 * 40  # U/L
_CREATINE_KINASE = 5 * 200  # U/L
_REFUSAL_MONTHS = 12
_OLDEST_TO_CONCEIVE = 50  # ours
_STOPPED_AS_UNSUITED = re.compile(r"frail|deprescri|interact", re.IGNORECASE)

_CHILDBEARING = {
    "pregnancy": "pregnancy is recorded",
    "planning_pregnancy": "a pregnancy is planned",
    "breastfeeding": "breastfeeding is recorded",
}
_CONDITIONS = {
    "liver_disease": "liver disease is recorded",
    "rhabdomyolysis": "rhabdomyolysis is recorded",
    "frailty": "frailty is recorded",
    "advanced_cancer": "advanced cancer is recorded",
}
MAY_BAR = (*_CHILDBEARING, *_CONDITIONS, "statin_refusal")  # an entry to confirm bars it too


def bar(case: Case, name: str, reason: str) -> Bar:
    finding = case.inputs[name]
    return Bar(name, reason, last_day(finding.evidence) or finding.day)


def childbearing(case: Case) -> Iterator[Bar]:
    """NG238 1.5.9-10."""
    return (bar(case, name, reason) for name, reason in _CHILDBEARING.items() if case.has(name))


def may_conceive(case: Case) -> bool:
    return case.inputs["sex"].value == "female" and (case.age or 0) <= _OLDEST_TO_CONCEIVE


def may_be_missed(case: Case, name: str) -> bool:
    """Whether this check was not read, and could apply to the person."""
    cannot_conceive = case.inputs["sex"].value == "male" or (case.age or 0) > _OLDEST_TO_CONCEIVE
    return was_not_read(case.inputs[name]) and not (name in _CHILDBEARING and cannot_conceive)


def raised_enzymes(case: Case) -> Iterator[Bar]:
    """It ends with a later result under the limit. Creatine kinase is not kept under review."""
    if (case.value("alt") or 0) >= _ALT:
        yield bar(case, "alt", f"ALT is {case.shown('alt')}")
    if (case.value("creatine_kinase", 12) or 0) > _CREATINE_KINASE:
        yield bar(case, "creatine_kinase", f"creatine kinase is {case.shown('creatine_kinase')}")


def unusable_result(case: Case, name: str, months: int | None = None) -> Iterator[Bar]:
    """An older result that was normal does not answer for a newer one that cannot be read."""
    finding = case.inputs[name]
    if not finding.doubts:
        return
    day = last_day(each.event for each in finding.set_aside if each.fault)
    if day and (not months or case.is_within(day, months)):
        label = BY_NAME[name].label
        yield Bar(
            name, f"the latest {label if label.isupper() else label.lower()} is unreadable", day
        )


def interaction(case: Case) -> Iterator[Bar]:
    if case.has("statin_interaction"):
        drugs = ", ".join(case.inputs["statin_interaction"].counted) or "a current medicine"
        yield bar(case, "statin_interaction", f"{drugs.replace('_', ' ')} interacts with statins")


def intolerance_of_statins(case: Case, entries: list[Event]) -> Bar:
    reason = "statin allergy or intolerance is recorded"
    return reactions.as_a_bar(case, "statin_refusal", entries, reason)


def _refusal(case: Case) -> Iterator[Bar]:
    """Intolerance stands. A refusal lapses after a year, or with a new cardiovascular event."""
    refusal = case.inputs["statin_refusal"]
    if not refusal.value:
        return
    statin = case.inputs["statin"]
    if found := reactions.still_standing(
        reactions.to_statins(case), statin.prescribed, statin, case
    ):
        yield intolerance_of_statins(case, found)
    elif refusal.has("declined") or not refusal.has("intolerant"):
        declined = bar(case, "statin_refusal", "a statin was declined")
        event = last_day(case.inputs["prior_cvd"].evidence)
        event_since = event and declined.date and event > declined.date
        if case.is_within(declined.date, _REFUSAL_MONTHS) and not event_since:
            yield declined


def _stopped_for_harm(case: Case) -> Iterator[Bar]:
    past = case.inputs["past_statin"]
    if past.note and (tells_of_harm(past.note) or _STOPPED_AS_UNSUITED.search(past.note)):
        stops = [each for each in past.evidence if isinstance(each, Prescription)]
        days = [each.stop_day for each in stops if each.stop_reason == past.note and each.dated]
        reason = f'a statin was stopped for "{past.note[:LONGEST_REASON]}"'
        yield Bar("past_statin", reason, max(days, default=None))


def statin_bars(case: Case) -> list[Bar]:
    bars = [*childbearing(case), *raised_enzymes(case), *_refusal(case), *interaction(case)]
    bars += [bar(case, name, reason) for name, reason in _CONDITIONS.items() if case.has(name)]
    bars += [*unusable_result(case, "alt"), *unusable_result(case, "creatine_kinase", 12)]
    return [*bars, *_stopped_for_harm(case), *to_be_confirmed(case, MAY_BAR)]


def possible_childbearing(case: Case) -> Iterator[Bar]:
    return to_be_confirmed(case, tuple(_CHILDBEARING))


def to_be_confirmed(case: Case, names: tuple[str, ...]) -> Iterator[Bar]:
    for name in asked(case.inputs, names):
        reason = f"an entry is to be confirmed ({BY_NAME[name].label.lower()})"
        yield Bar(name, reason, last_day(each.event for each in case.inputs[name].to_confirm))
