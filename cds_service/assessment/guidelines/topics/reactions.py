"""Weighs a recorded reaction against the drugs that have been prescribed since."""

from collections.abc import Iterable, Sequence
from datetime import date

from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.recommendations import Bar
from fhir_mapping.findings import Finding
from fhir_mapping.reactions import (
    ANGIOEDEMA,
    LONGEST_REASON,
    RENIN_ANGIOTENSIN,
    classes_named,
    ingredients_named,
    tells_of_angioedema,
    tells_of_harm,
    with_angioedema,
)
from fhir_mapping.record import Entry, Event, Prescription

INTOLERANCE = "pressure_drug_intolerance"


def to_statins(case: Case) -> list[Event]:
    entries = sure_or_not(case.inputs["statin_refusal"])
    return [each for each in entries if _is_in_force(each, case) and not _is_a_refusal(each)]


def to_class(drug_class: str, case: Case) -> list[Event]:
    return [
        each
        for each in sure_or_not(case.inputs[INTOLERANCE])
        if _is_in_force(each, case) and _counts_against(drug_class, each, case)
    ]


def sure_or_not(finding: Finding) -> list[Event]:
    """The entries that count, and those that are listed to confirm."""
    if not finding.to_confirm:
        return list(finding.evidence)
    return [*finding.evidence, *(each.event for each in finding.to_confirm)]


def _is_a_refusal(entry: Event) -> bool:
    if entry.match.category == "suggested":
        return not tells_of_harm(entry.match.term)
    return entry.match.category == "declined"


def _is_in_force(entry: Event, case: Case) -> bool:
    """Only an order not to give a drug can lapse."""
    lapses = entry.resolved_on if isinstance(entry, Entry) and is_from_an_order(entry) else None
    return not lapses or lapses >= case.findings.as_of


def _counts_against(drug_class: str, entry: Event, case: Case) -> bool:
    category, wording = entry.match.category, entry.match.term
    if category != "suggested":
        return drug_class in with_angioedema({category}, wording)
    named = classes_named(wording, case.drug_classes)
    if tells_of_angioedema(wording):
        named.add(ANGIOEDEMA)
    # Wording in which we find no class may be about any.
    return drug_class in named if named else drug_class != ANGIOEDEMA


def angioedema_against(drug_class: str, case: Case) -> list[Event]:
    return to_class(ANGIOEDEMA, case) if drug_class in RENIN_ANGIOTENSIN else []


def is_from_an_order(entry: Event) -> bool:
    return entry.type.startswith("Medication")


def unanswered(entries: Iterable[Event], drug: str, taken: Finding, case: Case) -> list[Event]:
    """Those that may be about a current drug, and that its prescriber cannot have known of."""
    ordered = _last_ordered(drug, taken)
    return [
        each
        for each in entries
        if (each.day > ordered or not each.dated)
        and drug in (ingredients_named(each.match.term, case.drug_classes) or {drug})
    ]


def _last_ordered(drug: str, taken: Finding) -> date:
    """A repeat is issued and dispensed with no new decision, so it goes by its plan."""
    orders = (
        each.parent or each
        for each in taken.evidence
        if isinstance(each, Prescription) and drug in each.match.category.split("+")
    )
    return max((each.day for each in orders), default=date.min)


def still_standing(
    entries: list[Event], drugs: Sequence[str], taken: Finding, case: Case
) -> list[Event]:
    """A stop counts no longer once another dose or drug of its kind has taken its place."""
    return [
        each
        for each in entries
        if not is_from_an_order(each) or all(unanswered([each], x, taken, case) for x in drugs)
    ]


def as_a_bar(case: Case, name: str, entries: list[Event], reason: str) -> Bar:
    """It gives the latest, and one that is sure before one that is listed to confirm."""
    unsure = {id(each.event) for each in case.inputs[name].to_confirm}
    entry = max(entries, key=lambda each: (id(each) not in unsure, each.day, each.reference))
    if id(entry) in unsure:
        reason = f'an entry is to be confirmed, "{entry.match.term[:LONGEST_REASON]}"'
    elif is_from_an_order(entry):
        reason = entry.match.term
    return Bar(name, reason, entry.dated)
