"""Judges a statin or a drug for pressure that is being ordered: its gain, and any bar to it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cds_service.assessment.doubt import partly_unreadable
from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics import drug_labels, pressure_drugs, statins
from cds_service.assessment.guidelines.topics.bars import bar, may_conceive, statin_bars
from cds_service.assessment.guidelines.topics.lipids import statin_in_words, statin_taken
from cds_service.assessment.guidelines.topics.pressure_drugs import (
    RAISING_POTASSIUM,
)
from cds_service.assessment.guidelines.topics.pressures import pressures_of
from cds_service.assessment.options.effect import Effect
from cds_service.assessment.options.lipids import statin_effect
from cds_service.assessment.options.pressure import added_drugs_effect
from cds_service.assessment.recommendations import Bar
from fhir_mapping.investigations import KIDNEY_FUNCTION, POTASSIUM
from fhir_mapping.reactions import RENIN_ANGIOTENSIN
from fhir_mapping.readers.medicines.draft_orders import DraftOrder

STATIN, PRESSURE_DRUG = "statin", "antihypertensive"

_LOW_SYSTOLIC, _LOW_FOR_A_RENEWAL = 100, 90  # ours
_LOWEST_MG, _LOWEST_OF_ANY = {"pitavastatin": 1}, 2.5  # ours: half of a 5 mg tablet
# Any other is mostly given for something else, or was not what the trials of outcomes tested.
_WITH_A_KNOWN_GAIN = ("ace_inhibitor", "arb", "ccb", "thiazide", "beta_blocker")
_ON_DIALYSIS = "The trials' gain does not hold on dialysis: ask the renal team."
_WORTH_LOWERING = 130  # the lowest of the guidelines' targets
_NOT_ALL_READ = "Check allergies, medicines and blood tests first: they could not all be read."


class Judged(NamedTuple):
    name: str
    bars: list[Bar]
    cautions: list[str]
    effect: Effect | None  # None for a renewal, or where there is no gain to tell


def is_judged(order: DraftOrder) -> bool:
    return order.is_selected and order.valueset in (STATIN, PRESSURE_DRUG)


def judge(case: Case, order: DraftOrder, basket: Sequence[DraftOrder]) -> Judged:
    """`basket` holds all the unsigned orders, which may stand in each other's way."""
    others = [each for each in basket if each is not order]
    judged = (_statin if order.valueset == STATIN else _pressure_drug)(case, order, others)
    if judged.effect and case.inputs["prior_cvd"].to_confirm:
        judged.cautions.append("Confirm possible cardiovascular disease: it would change the risk.")
    if case.gets_a_plan and not case.has("pregnancy"):
        return judged
    return judged._replace(effect=None)


def _in_words(ingredients: Sequence[str]) -> str:
    return " and ".join(ingredients).replace("_", " ")


def _ordered(others: list[DraftOrder], valueset: str) -> list[str]:
    return [name for each in others if each.valueset == valueset for name in each.ingredients]


def _statin(case: Case, order: DraftOrder, others: list[DraftOrder]) -> Judged:
    statin, dose = _in_words(order.ingredients), order.daily_mg
    taken, taken_dose = statin_taken(case)
    is_the_same = taken == statin and (dose == taken_dose or not (dose and taken_dose))
    bars = [*statin_bars(case), *_bars_to_this_statin(case, statin, dose, is_the_same, others)]
    cautions = list(_statin_cautions(case, statin, dose, others))
    is_a_change = bool(taken or case.has("statin")) and not is_the_same
    if is_a_change:
        cautions.append(f"Already takes {statin_in_words(case)}: stop that.")
    effect = None
    if case.inputs["chronic_kidney_disease"].has("dialysis"):
        cautions += [] if is_the_same else [_ON_DIALYSIS]
    elif dose is not None and dose < _LOWEST_MG.get(statin, _LOWEST_OF_ANY):
        cautions.insert(0, "Check the dose: it is below any that trials tested.")
    elif not is_the_same and (dose or not is_a_change):  # a change cannot be weighed without one
        takes_ezetimibe = "ezetimibe" in case.inputs["other_lipid_drug"].prescribed
        adds_ezetimibe = "ezetimibe" in _ordered(others, "other_lipid_drug") and not takes_ezetimibe
        effect = statin_effect(case, statin, dose, adds_ezetimibe)
        if takes_ezetimibe and is_a_change:
            cautions.append("The figure assumes that ezetimibe goes on.")
    return Judged(f"{statin} {dose:g} mg" if dose else statin, bars, cautions, effect)


def _bars_to_this_statin(
    case: Case, statin: str, dose: float | None, is_a_renewal: bool, others: list[DraftOrder]
) -> Iterator[Bar]:
    for name in _ordered(others, "statin_interaction"):
        words = f"{_in_words([name])}, also being ordered, interacts with it"
        yield Bar("statin_interaction", words)
    for name in _ordered(others, STATIN):
        if name != statin:
            yield Bar(STATIN, f"another statin, {_in_words([name])}, is also being ordered")
    if dose:
        yield from drug_labels.dose_bars(case, statin, dose, is_a_renewal)
    alongside = drug_labels.drugs_beside_a_statin(case)
    alongside += _ordered(others, PRESSURE_DRUG) + _ordered(others, "statin_dose_limit")
    yield from drug_labels.limit_bars(statin, dose, alongside)


def _statin_cautions(
    case: Case, statin: str, dose: float | None, others: list[DraftOrder]
) -> Iterator[str]:
    limits = [*statins.dose_limits(case), *_ordered(others, "statin_dose_limit")]
    if limits and not (statin == "atorvastatin" and dose and dose <= statins.LIMITED_MG):
        yield f"With {_in_words(limits)}, check the dose."
    if statins.checks_not_read(case) or partly_unreadable(case.findings):
        yield _NOT_ALL_READ


def _pressure_drug(case: Case, order: DraftOrder, others: list[DraftOrder]) -> Judged:
    name = _in_words(order.ingredients)
    classes = {case.drug_classes.get(each, each) for each in order.ingredients}
    bars = [each for kind in sorted(classes) for each in pressure_drugs.bars_to(kind, case)]
    taken = case.inputs[PRESSURE_DRUG].prescribed
    ordered = _ordered(others, PRESSURE_DRUG) + _ordered(others, "pressure_drug_interaction")
    bars += [each for kind in classes for each in pressure_drugs.lithium_bars(kind, case, ordered)]
    alongside = [*pressure_drugs.drugs_alongside(case), *ordered]
    alongside = [each for each in alongside if each not in order.ingredients]
    if not classes.isdisjoint(RENIN_ANGIOTENSIN):
        bars += [
            Bar(PRESSURE_DRUG, f"it is not to be taken with {each}, which blocks the same system")
            for each in alongside
            if case.drug_classes.get(each) in RENIN_ANGIOTENSIN
        ]
    bars += drug_labels.heart_bars(case, order.ingredients, alongside)
    if not _ordered(others, STATIN):  # which would replace it, and has a card of its own
        bars += drug_labels.limit_bars(*statin_taken(case), order.ingredients)
    new = [each for each in order.ingredients if each not in taken]
    pressures = pressures_of(case)
    latest = pressures.standing or pressures.deciding
    systolic = latest.systolic if latest and case.is_within(latest.day, 12) else None
    if systolic and systolic < (_LOW_SYSTOLIC if new else _LOW_FOR_A_RENEWAL):
        bars.append(bar(case, "systolic_bp", f"systolic pressure is {systolic}"))
    cautions = list(_cautions(case, classes, alongside, bool(new), systolic))
    # Another of its class is being replaced, so the pressure already shows that effect.
    classes_taken = pressure_drugs.classes_taken(case)
    added = classes.intersection(_WITH_A_KNOWN_GAIN) - classes_taken
    effect = None
    if added and not order.is_as_needed and systolic and systolic >= _WORTH_LOWERING:
        effect = added_drugs_effect(name.capitalize(), systolic, len(added))
        if "beta_blocker" in added:
            cautions.append("Asthma and a slow pulse were not checked.")
    return Judged(name, list(dict.fromkeys(bars)), cautions, effect)


def _cautions(
    case: Case, classes: set[str], alongside: list[str], is_new: bool, systolic: int | None
) -> Iterator[str]:
    if pressure_drugs.checks_were_not_read(case) or partly_unreadable(case.findings):
        yield _NOT_ALL_READ
    if case.has("pregnancy"):
        yield "Pregnancy is recorded: check that this drug suits it."
    if not is_new:
        return
    for each in alongside:
        if case.drug_classes.get(each) in classes - {*RENIN_ANGIOTENSIN}:
            yield f"{_in_words([each]).capitalize()} is of the same class."
    if not classes.isdisjoint(RENIN_ANGIOTENSIN) and may_conceive(case):
        yield "It harms a pregnancy: ask about plans and contraception."
    yield from _on_potassium(case, classes, alongside)
    if systolic is None:
        yield "There is no blood pressure from the last year."
    if case.has("postural_drop"):
        yield "There is a postural drop: go by the standing pressure."
    if case.has("frailty", "advanced_cancer"):
        yield "With frailty or advanced cancer, review the target first."
    needs_bloods = not classes.isdisjoint((*RAISING_POTASSIUM, "thiazide"))
    if needs_bloods and (due := case.due(12, KIDNEY_FUNCTION, POTASSIUM)):
        yield f"Due: {case.guideline.region.names_of(due)}."


def _on_potassium(case: Case, classes: set[str], alongside: list[str]) -> Iterator[str]:
    if classes.isdisjoint(RAISING_POTASSIUM):
        return
    adding = [each for each in alongside if case.drug_classes.get(each) in RAISING_POTASSIUM]
    if (egfr := case.value("egfr")) and egfr < drug_labels.SEVERELY_LOW_EGFR:
        adding.append(f"an eGFR of {int(egfr)}")
    if adding:
        yield f"With {_in_words(adding)}, watch potassium and kidney function closely."
