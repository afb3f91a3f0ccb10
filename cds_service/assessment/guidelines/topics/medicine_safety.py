"""Current drugs that are unsafe under any guideline. Each has its own rules for pregnancy."""

import re
from collections.abc import Iterator

from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics import bars, dangers, drug_labels, reactions
from cds_service.assessment.guidelines.topics.lipids import statin_taken
from cds_service.assessment.guidelines.topics.pressure_drugs import (
    after_angioedema,
    classes_taken,
    intolerance_of,
    taken_of,
)
from cds_service.assessment.recommendations import (
    Action,
    Bar,
    Guidance,
    Recommendation,
    Topic,
    Urgency,
)
from fhir_mapping.reactions import RENIN_ANGIOTENSIN
from fhir_mapping.record import Event

_SAFETY = Topic.MEDICINE_SAFETY
_RECENT_MONTHS = 3
_SACUBITRIL = re.compile(r"sacubitril|entresto", re.IGNORECASE)
_LIVER_FAILURE = re.compile(r"failure|decompensat|encephalopathy|hepatorenal", re.IGNORECASE)

STATIN_UNSAFE = Guidance(
    _SAFETY,
    "A patient on a statin has an ALT of 120 U/L or more or a creatine kinase over 1,000 U/L, has "
    "rhabdomyolysis or liver failure that is recent or came after the last order, takes a drug "
    "that must not be taken with it, or takes over twice the dose that another drug allows",
    Action.STOP,
    "Review the statin this week, and pause it if this still holds.",
    urgency=Urgency.WEEK,
)
STATIN_OVER_ITS_LIMIT = Guidance(
    _SAFETY,
    "The dose of simvastatin or lovastatin is over what another drug allows, but not over twice",
    Action.STOP,
    "Lower the dose, or change the statin.",
)
RECENT_ANGIOEDEMA = Guidance(
    _SAFETY,
    "Angioedema is from the last three months, and the patient takes an ACE inhibitor, "
    "sacubitril, or another renin-angiotensin blocker that was ordered before it",
    Action.STOP,
    "Review it today, and stop it if this was angioedema: it can recur and block the airway.",
    urgency=Urgency.TODAY,
)
PAST_ANGIOEDEMA = Guidance(
    _SAFETY,
    "The same, where the angioedema is older or has no date",
    Action.STOP,
    "Review it this week, and change it if this was angioedema.",
    urgency=Urgency.WEEK,
)
RECENT_REACTION = Guidance(
    _SAFETY,
    "An allergy or intolerance to a current statin or drug for pressure is from the last three "
    "months, and came after its last order",
    Action.STOP,
    "Check this week whether it is still taken, and stop or change it if so.",
    urgency=Urgency.WEEK,
)
PAST_REACTION = Guidance(
    _SAFETY,
    "The same, where the entry is older or has no date",
    Action.CONFIRM,
    "Check that it is taken and tolerated.",
)
BEFORE_OR_AFTER_PREGNANCY = Guidance(
    _SAFETY,
    "A patient who is planning a pregnancy or breastfeeding takes a statin or a renin-angiotensin "
    "blocker",
    Action.STOP,
    "Review it: it is usually stopped or changed.",
    "NICE NG238 1.5.9-10; NG136 1.4",
    borrowed_from="NICE",
)
TWO_BLOCKERS = Guidance(
    _SAFETY,
    "The patient takes both an ACE inhibitor and an ARB",
    Action.STOP,
    "They are not combined for hypertension: stop one, unless a specialist chose both.",
    "NICE NG136 1.4.34",
    borrowed_from="NICE",
)
SACUBITRIL_WITH_ACE_INHIBITOR = Guidance(
    _SAFETY,
    "The patient takes sacubitril with valsartan beside an ACE inhibitor, which its label forbids",
    Action.STOP,
    "Stop one today: together they can cause angioedema. Leave 36 hours between them.",
    urgency=Urgency.TODAY,
)
SACUBITRIL_WITH_OLDER_ORDER = Guidance(
    _SAFETY,
    "The same, where either was last ordered over three months ago",
    Action.CONFIRM,
    "Check this week that only one is taken, and end the other order: together they can cause "
    "angioedema.",
    urgency=Urgency.WEEK,
)


def medicine_safety(case: Case) -> Iterator[Recommendation]:
    if not dangers.gets_warnings(case.inputs):
        return
    if statins := list(dangers.statins_taken(case.inputs)):
        yield from _of_statins(case, statins)
    if case.inputs["antihypertensive"].prescribed:
        yield from _of_pressure_drugs(case)


def _of_statins(case: Case, statins: list[str]) -> Iterator[Recommendation]:
    found = [*bars.raised_enzymes(case), *bars.interaction(case), *_organ_damage(case, statins)]
    (statin, dose), alongside = statin_taken(case), drug_labels.drugs_beside_a_statin(case)
    limits = drug_labels.limits_exceeded(statin, dose, alongside).values()
    is_unsafe = found or (dose and limits and dose > 2 * min(limits))
    if found := found + drug_labels.limit_bars(statin, dose, alongside):
        guidance = STATIN_UNSAFE if is_unsafe else STATIN_OVER_ITS_LIMIT
        yield guidance.given(_on(statins, found), drugs=statins, blocked_by=found)
    recorded = reactions.to_statins(case)
    for drug in statins if recorded else ():
        if entries := reactions.unanswered(recorded, drug, case.inputs["statin"], case):
            found = [bars.intolerance_of_statins(case, entries)]
            guidance = RECENT_REACTION if _recent(case, entries) else PAST_REACTION
            yield guidance.given(_on([drug], found), drugs=[drug], blocked_by=found)
    yield from _before_or_after_pregnancy(case, statins, about_pressure_drugs=False)


def _organ_damage(case: Case, statins: list[str]) -> Iterator[Bar]:
    """A statin is often given in stable liver disease, so of that only failure counts."""
    for name, words in (("rhabdomyolysis", "rhabdomyolysis"), ("liver_disease", "liver failure")):
        entries = reactions.sure_or_not(case.inputs[name])
        if name == "liver_disease":
            entries = [each for each in entries if _LIVER_FAILURE.search(each.match.term)]
        if entries and (
            entries := _recent(case, entries)
            or reactions.unanswered(entries, statins[0], case.inputs["statin"], case)
        ):
            yield reactions.as_a_bar(case, name, entries, f"{words} is recorded")


def _recent(case: Case, entries: list[Event]) -> list[Event]:
    return [each for each in entries if case.is_within(each.day, _RECENT_MONTHS)]


def _on(drugs: list[str], found: list[Bar]) -> str:
    return f"On {' and '.join(drugs).replace('_', ' ')}, and {'; '.join(map(str, found))}"


def _after_a_reaction(case: Case, drug: str) -> Iterator[Recommendation]:
    """An ARB is sometimes chosen after angioedema, but an ACE inhibitor or sacubitril never is."""
    drug_class, taken = case.drug_classes.get(drug, drug), case.inputs["antihypertensive"]
    entries = reactions.angioedema_against(drug_class, case)
    if drug_class != "ace_inhibitor" and not (drug == "valsartan" and _takes_sacubitril(case)):
        entries = reactions.unanswered(entries, drug, taken, case)
    if entries:
        found = [after_angioedema(case, _recent(case, entries) or entries)]
        guidance = RECENT_ANGIOEDEMA if _recent(case, entries) else PAST_ANGIOEDEMA
    elif entries := reactions.unanswered(reactions.to_class(drug_class, case), drug, taken, case):
        found = [intolerance_of(drug_class, case, entries)]
        guidance = RECENT_REACTION if _recent(case, entries) else PAST_REACTION
    else:
        return
    yield guidance.given(
        _on([drug], found), drugs=[drug_class], blocked_by=found, about_pressure_drugs=True
    )


def _of_pressure_drugs(case: Case) -> Iterator[Recommendation]:
    intolerance = case.inputs[reactions.INTOLERANCE]
    if intolerance.evidence or intolerance.to_confirm:
        for drug in case.inputs["antihypertensive"].prescribed:
            yield from _after_a_reaction(case, drug)
    blockers = taken_of(case, RENIN_ANGIOTENSIN)
    yield from _before_or_after_pregnancy(case, blockers, about_pressure_drugs=True)
    if {"ace_inhibitor", "arb"} <= classes_taken(case):
        yield from _on_two_blockers(case, blockers)


def _on_two_blockers(case: Case, blockers: list[str]) -> Iterator[Recommendation]:
    together = _are_taken_together(case)
    if _takes_sacubitril(case):
        guidance = SACUBITRIL_WITH_ACE_INHIBITOR if together else SACUBITRIL_WITH_OLDER_ORDER
        blockers = ["sacubitril/valsartan" if each == "valsartan" else each for each in blockers]
    elif together:
        guidance = TWO_BLOCKERS
    else:
        return
    finding = f"On both {' and '.join(blockers)}"
    yield guidance.given(finding, drugs=["ace_inhibitor", "arb"], about_pressure_drugs=True)


def _takes_sacubitril(case: Case) -> bool:
    """The value set counts it as valsartan, so it is told by the name of the latest order."""
    taken = case.inputs["antihypertensive"]
    orders = [each for each in taken.evidence if each.match.category == "valsartan"]
    if "valsartan" not in taken.prescribed or not orders:
        return False
    latest = max(each.day for each in orders)
    return any(_SACUBITRIL.search(each.match.term) for each in orders if each.day == latest)


def _are_taken_together(case: Case) -> bool:
    """After a switch the old order may be left open, so each must be recent."""
    recent = {
        case.drug_classes.get(name)
        for event in case.inputs["antihypertensive"].evidence
        if case.is_within(event.day, 3)
        for name in event.match.category.split("+")
    }
    return {"ace_inhibitor", "arb"} <= recent


def _before_or_after_pregnancy(
    case: Case, drugs: list[str], about_pressure_drugs: bool
) -> Iterator[Recommendation]:
    if dangers.pregnancy_in_words(case.inputs):
        return
    found = [*bars.childbearing(case), *bars.possible_childbearing(case)]
    if drugs and found:
        finding = f"On {' and '.join(drugs)}, and {found[0]}"
        yield BEFORE_OR_AFTER_PREGNANCY.given(
            finding, blocked_by=found, about_pressure_drugs=about_pressure_drugs
        )
