"""The classes of drug for blood pressure: which are taken, and which are barred."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date

from msgspec.structs import replace

from cds_service.assessment.doubt import asked
from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics import reactions
from cds_service.assessment.guidelines.topics.bars import (
    bar,
    childbearing,
    may_be_missed,
    possible_childbearing,
    unusable_result,
)
from cds_service.assessment.guidelines.topics.drug_labels import heart_bars
from cds_service.assessment.guidelines.topics.kidneys import is_failing
from cds_service.assessment.guidelines.topics.reactions import INTOLERANCE
from cds_service.assessment.recommendations import Action, Bar, Guidance, Recommendation
from fhir_mapping.concepts import UNNAMED_PRESSURE_DRUG
from fhir_mapping.investigations import KIDNEY_FUNCTION, POTASSIUM, Investigation
from fhir_mapping.reactions import RENIN_ANGIOTENSIN
from fhir_mapping.record import Event

RAISING_POTASSIUM = (*RENIN_ANGIOTENSIN, "potassium_sparing")

_ACTING_ON_THE_KIDNEYS = (*RAISING_POTASSIUM, "thiazide")
_NAMES = {
    "ace_inhibitor": "an ACE inhibitor",
    "arb": "an ARB",
    "ccb": "a calcium channel blocker",
    "thiazide": "a thiazide-like diuretic",
    "potassium_sparing": "spironolactone",
    "alpha_blocker": "an alpha-blocker",
    "beta_blocker": "a beta-blocker",
}
_AFTER_SPIRONOLACTONE = (
    "Check sodium, potassium and kidney function within a month."  # NG136 1.4.50
)
_HIGH_POTASSIUM = 5.0  # mmol/L: the UK Kidney Association's eCKD guide
_LOW_POTASSIUM = 3.5  # mmol/L; ours
_SEVERELY_LOW_EGFR = 30
_CHECKED = (INTOLERANCE, "potassium", "breastfeeding", "planning_pregnancy")


def classes_taken(case: Case) -> set[str]:
    """For whatever reason: a beta-blocker for migraine still counts when choosing the next drug."""
    return {
        case.drug_classes.get(name, name) for name in case.inputs["antihypertensive"].prescribed
    }


def taken_of(case: Case, classes: Collection[str]) -> list[str]:
    prescribed = case.inputs["antihypertensive"].prescribed
    return [name for name in prescribed if case.drug_classes.get(name) in classes]


def bars_to(drug_class: str, case: Case) -> Iterator[Bar]:
    """For the plan and for an order alike."""
    yield from _after_a_reaction(drug_class, case)
    if drug_class not in _ACTING_ON_THE_KIDNEYS:
        return
    yield from childbearing(case)  # for a thiazide, NICE NG133 1.3 asks for an alternative
    if drug_class in RAISING_POTASSIUM:
        yield from possible_childbearing(case)
    yield from _by_blood_tests(drug_class, case)
    yield from lithium_bars(drug_class, case, case.inputs["pressure_drug_interaction"].counted)


def _after_a_reaction(drug_class: str, case: Case) -> Iterator[Bar]:
    if found := reactions.angioedema_against(drug_class, case):
        yield after_angioedema(case, found)
    elif found := reactions.to_class(drug_class, case):
        drugs, taken = taken_of(case, [drug_class]), case.inputs["antihypertensive"]
        if found := reactions.still_standing(found, drugs, taken, case):
            yield intolerance_of(drug_class, case, found)


def after_angioedema(case: Case, entries: list[Event]) -> Bar:
    return reactions.as_a_bar(case, INTOLERANCE, entries, "angioedema is recorded")


def intolerance_of(drug_class: str, case: Case, entries: list[Event]) -> Bar:
    name = _NAMES.get(drug_class, "a drug of this class")
    return reactions.as_a_bar(case, INTOLERANCE, entries, f"{name} was not tolerated")


def _by_blood_tests(drug_class: str, case: Case) -> Iterator[Bar]:
    potassium, egfr = case.value("potassium"), case.value("egfr")
    if potassium and (
        potassium < _LOW_POTASSIUM if drug_class == "thiazide" else potassium > _HIGH_POTASSIUM
    ):
        yield bar(case, "potassium", f"potassium is {case.shown('potassium')}")
    yield from unusable_result(case, "potassium")
    if egfr and is_failing(case):
        yield bar(case, "egfr", f"eGFR has fallen to {int(egfr)}")
    elif egfr and egfr < _SEVERELY_LOW_EGFR and drug_class not in RENIN_ANGIOTENSIN:
        yield bar(case, "egfr", f"eGFR is {int(egfr)}")
    for each in unusable_result(case, "creatinine"):
        if each.date and egfr and each.date > (case.inputs["egfr"].day or date.max):
            yield each


def lithium_bars(drug_class: str, case: Case, drugs: Collection[str]) -> Iterator[Bar]:
    """Beside a drug that is already taken, the dose of lithium will have been set to suit."""
    is_new = "lithium" in drugs and drug_class not in classes_taken(case)
    if is_new and drug_class in _ACTING_ON_THE_KIDNEYS:
        reason = "lithium is prescribed, and its level could rise to a toxic one"
        yield Bar("pressure_drug_interaction", reason)


def _bars_to_naming(drug_class: str, case: Case) -> list[Bar]:
    bars = list(bars_to(drug_class, case))
    if drug_class == "beta_blocker":
        bars += heart_bars(case, ["unspecified_beta_blocker"], drugs_alongside(case))
    return bars


def drugs_alongside(case: Case) -> list[str]:
    """Those that a new drug for pressure may clash with."""
    sets = ("antihypertensive", "pressure_drug_interaction")
    return [name for each in sets for name in case.inputs[each].prescribed]


def checks_were_not_read(case: Case) -> bool:
    return any(may_be_missed(case, name) for name in _CHECKED)


def with_drugs(
    guidance: Guidance,
    finding: str,
    case: Case,
    choices: Sequence[Sequence[str]],
    due: Sequence[Investigation] = (),
) -> Recommendation:
    """The guidance, naming the first choice of classes that is neither taken nor barred."""
    taken, bars, allowed = classes_taken(case), [], []
    if UNNAMED_PRESSURE_DRUG in taken:
        words: dict[str, object] = {"drugs": "a drug, chosen once the current ones are known"}
        return guidance.given(finding, words=words, tests=due)
    if not taken.isdisjoint(RENIN_ANGIOTENSIN):
        taken |= {*RENIN_ANGIOTENSIN}  # never two together
    for choice in choices:
        barred = {name: _bars_to_naming(name, case) for name in choice if name not in taken}
        bars += [each for own in barred.values() for each in own]
        if allowed := [name for name, own in barred.items() if not own]:
            break
    bars = list(dict.fromkeys(bars))
    avoided = f"Allow for this: {'; '.join(map(str, bars))}." if bars else ""
    tests = list(due)
    if not set(allowed).isdisjoint(_ACTING_ON_THE_KIDNEYS):
        tests += case.due(12, KIDNEY_FUNCTION, POTASSIUM)
    tests = list(dict.fromkeys(tests))
    unread = checks_were_not_read(case)
    advice = guidance.given(
        finding,
        avoided,
        _AFTER_SPIRONOLACTONE if "potassium_sparing" in allowed else "",
        "Check allergies and blood tests first: they could not all be read." if unread else "",
        f"Due: {', '.join(map(case.guideline.region.name_of, tests))}." if tests else "",
        words={"drugs": _either(allowed) or "a drug"},
        drugs=allowed,
        tests=tests,
        blocked_by=bars,
        questions=asked(case.inputs, [INTOLERANCE]),
    )
    if bars and not allowed:
        line = f"Seek advice on the drug: {'; '.join(map(str, bars))}."
        return replace(advice, action=Action.HOLD, lines=[line])
    return advice


def _either(classes: Sequence[str]) -> str:
    names = [_NAMES[name] for name in classes]
    return " or ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
