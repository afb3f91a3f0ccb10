"""What the words of an allergy, or of a reason for stopping a drug, say. The lists are ours."""

import re
from collections.abc import Mapping

RENIN_ANGIOTENSIN = ("ace_inhibitor", "arb", "renin_inhibitor")
ANGIOEDEMA = "angioedema"  # a category of intolerance, beside the classes of drug
LONGEST_REASON = 70  # characters, where one is quoted

_HARM = re.compile(
    r"adverse|induced|\badr\b|react(ion|ed)|al+erg|anaphyl|hypersens|toler|side.?effect|contra.?ind|rash|"
    r"my(alg|op|os)|muscle|rhabdo|cramp|pain|ach(es?|ing)\b|liver\b|hepat|\b(lfts?|alt|ck|aki)\b|"
    r"cough|edema|swell|swollen|kal[ae]+mi|natr[ae]+mi|gout|kidney injury|bradycard|wheez|dizz",
    re.IGNORECASE,
)
_AIRWAY = "(lips?|tongue|face|facial|throat)"
_ANGIOEDEMA = re.compile(
    r"(?<!\bno )(?<!\bnot )(?<!without )\b(angio[- ]?(neurotic )?o?edema"
    rf"|{_AIRWAY} (swelling|o?edema)|(swollen|swelling of( the)?) {_AIRWAY})",
    re.IGNORECASE,
)
_CLASSES = {
    "ace_inhibitor": re.compile(r"\bace.?i|converting.enzyme|\w\wpril\b", re.IGNORECASE),
    "arb": re.compile(r"\barbs?\b|angiotensin.(ii.|2.)?receptor|sartan|entresto", re.IGNORECASE),
    "ccb": re.compile(r"calcium.(channel|antagonist)|dihydropyridine|dipine\b", re.IGNORECASE),
    "thiazide": re.compile(r"thiazide", re.IGNORECASE),
    "beta_blocker": re.compile(r"beta.?(block|adren)", re.IGNORECASE),
}
_WORD = re.compile(r"[a-z]+")


def tells_of_harm(wording: str) -> bool:
    return bool(_HARM.search(wording))


def tells_of_angioedema(wording: str) -> bool:
    return bool(_ANGIOEDEMA.search(wording))


def ingredients_named(wording: str, drug_classes: Mapping[str, str]) -> set[str]:
    """The statins and the drugs for pressure."""
    words = _WORD.findall(wording.lower())
    return {word for word in words if word in drug_classes or word.endswith("vastatin")}


def classes_named(wording: str, drug_classes: Mapping[str, str]) -> set[str]:
    """Those of drugs for pressure, named outright or by an ingredient."""
    named = ingredients_named(wording, drug_classes) & drug_classes.keys()
    outright = {name for name, words in _CLASSES.items() if words.search(wording)}
    return outright | {drug_classes[name] for name in named}


def with_angioedema(classes: set[str], reaction: str) -> set[str]:
    """Angioedema from one renin-angiotensin blocker counts against them all."""
    if classes.isdisjoint(RENIN_ANGIOTENSIN) or not tells_of_angioedema(reaction):
        return classes
    return classes | {ANGIOEDEMA}
