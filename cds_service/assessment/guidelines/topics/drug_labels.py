"""What single drugs' labels forbid or warn against, beyond the checks for their class."""

from collections.abc import Collection, Iterator

from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics.bars import bar, to_be_confirmed
from cds_service.assessment.guidelines.topics.kidneys import LOW_EGFR
from cds_service.assessment.recommendations import Bar

SEVERELY_LOW_EGFR = 30

_HIGHEST_MG, _HIGHEST_OF_ANY = {"rosuvastatin": 40, "pitavastatin": 4}, 80
_SIMVASTATIN_TO_START = 40
_LIMITED_BY = {  # the most, in mg a day; lovastatin's are from its US label of 2012
    "simvastatin": {"amlodipine": 20, "diltiazem": 20, "verapamil": 20, "amiodarone": 20},
    "lovastatin": {"diltiazem": 20, "verapamil": 20, "amiodarone": 40},
}
_SLOWING_THE_HEART = ("verapamil", "diltiazem")


def dose_bars(case: Case, statin: str, milligrams: float, is_a_renewal: bool) -> Iterator[Bar]:
    if milligrams > (highest := _HIGHEST_MG.get(statin, _HIGHEST_OF_ANY)):
        yield Bar("statin_dose", f"the highest dose is {highest} mg a day")
    elif statin == "simvastatin" and milligrams > _SIMVASTATIN_TO_START and not is_a_renewal:
        yield Bar("statin_dose", "its US label says not to start this dose, for fear of myopathy")
    if statin == "rosuvastatin" and (egfr := case.value("egfr")):
        if egfr < SEVERELY_LOW_EGFR and milligrams > 10:
            yield bar(case, "egfr", f"the dose is too high for an eGFR of {int(egfr)}")
        elif egfr < LOW_EGFR and milligrams >= _HIGHEST_MG[statin]:
            yield bar(case, "egfr", f"its European label bars this dose at an eGFR of {int(egfr)}")


def limits_exceeded(
    statin: str, milligrams: float | None, drugs: Collection[str]
) -> dict[str, int]:
    """The most of this statin that may be taken with each drug, where the dose is above it."""
    limits = _LIMITED_BY.get(statin, {})
    return {
        drug: most for drug, most in limits.items() if drug in drugs and most < (milligrams or 0)
    }


def limit_bars(statin: str, milligrams: float | None, drugs: Collection[str]) -> list[Bar]:
    """It is the same whichever of the two is being ordered."""
    return [
        Bar("statin_dose_limit", f"{statin} {milligrams:g} mg is too much with {each}")
        for each in limits_exceeded(statin, milligrams, drugs)
    ]


def drugs_beside_a_statin(case: Case) -> list[str]:
    sets = ("antihypertensive", "statin_dose_limit")
    return [name for each in sets for name in case.inputs[each].prescribed]


def heart_bars(case: Case, ordered: Collection[str], alongside: Collection[str]) -> Iterator[Bar]:
    """The ejection fraction is not read, so any heart failure counts."""
    if any(each in ordered for each in _SLOWING_THE_HEART):
        if case.has("heart_failure"):
            yield bar(case, "heart_failure", "heart failure is recorded, which it may worsen")
        yield from to_be_confirmed(case, ("heart_failure",))
    for one, other in ((ordered, alongside), (alongside, ordered)):
        for drug in (each for each in _SLOWING_THE_HEART if each in one):
            for blocker in (each for each in other if _is_a_beta_blocker(each, case)):
                name = blocker.replace("unspecified_beta_blocker", "a beta-blocker")
                yield Bar("antihypertensive", f"{drug} with {name} risks heart block")
    if "sotalol" in alongside and any(_is_a_beta_blocker(each, case) for each in ordered):
        yield Bar("pressure_drug_interaction", "sotalol is already a beta-blocker")


def _is_a_beta_blocker(drug: str, case: Case) -> bool:
    return drug == "sotalol" or case.drug_classes.get(drug) == "beta_blocker"
