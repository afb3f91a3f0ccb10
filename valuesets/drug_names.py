"""Recognises a medicine by its name, for when its code is local, unknown or missing."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from valuesets.valueset import EXCLUDED, Rule

# The note on a name that is as likely to mean a cream or drops as a tablet.
NEEDS_FORM = "needs a form"

_WORD = re.compile(r"[a-z]+")
_MOST_WORDS_IN_A_NAME = 3
_SHORTEST_STEM = 7  # letters: a shorter one could be another word
_NATIONAL_ENDING = re.compile(r"(a|e|o|um)$")


def _any_of(patterns: str) -> re.Pattern[str]:
    """Finds any of the space-separated patterns as a whole word, singular or plural."""
    return re.compile(rf"(?<![a-z])(?:{'|'.join(patterns.split())})s?(?![a-z])")


_SWALLOWED = _any_of("""
    oral orally po by.mouth tab tablet cap capsule caplet pill syrup elixir granule
    nasogastric gastrostomy gastroenteral enteral
""")
_INJECTED = _any_of("""
    inj injection injectable infusion iv ivpb im intra.?venous(ly)? intra.?muscular(ly)?
    subcutaneous(ly)? parenteral ampoule vial pre.?filled
""")
_LOCAL = _any_of("""
    topical(ly)? cutaneous external cream crm ointment oint lotion shampoo foam paste plaster
    tape dressing bandage patch(es)? transdermal oph?th[a-z]* (intra.?)?ocular intravitreal
    intracameral (sub)?conjunctival eyedrop otic auricular intratympanic (intra.?)?nasal(ly)?
    inhal[a-z]* nebuli[a-z]* rectal(ly)? rectum enema suppos[a-z]* vaginal pessary buccal
    oromucosal dental lozenge mouth.?wash rinse implant epidural
    (intra|peri).?articular intra.?(bursal|lesional|dermal|synovial)
""")
# These yield to a swallowed form: "oral drops", "gel capsule", "tablets for the skin".
_LIKELY_LOCAL = _any_of("eye ear nose nostril skin scalp joint drop gel spray aerosol pellet")
_PATCH = _any_of("patch(es)? transdermal")
# Kenalog's name lists the routes that it is licensed for, not the one that was used.
_JOINT_OR_MUSCLE = re.compile(r"intra.?articular ?/ ?(?=intra.?muscular)")

_NOT_A_MEDICINE = _any_of("(?<!for.)allergy adverse.reaction intolerance placebo")
_INJECTED_ONLY_IN_ACUTE_CARE = (
    "antihypertensive",
    "aspirin",
    "antianginal",
    "antiplatelet",
    "rhythm_drug",
)
_OTHER_USE = {
    "antianginal": _any_of("ointment oint cream rectal(ly)? rectum anal fissure"),
    "anticoagulant": _any_of(r"(rivaroxaban|xarelto)\D*2[.,]5\s?mg"),
    "stop_smoking_drug": _any_of("tyrvaya varenicline.*(nasal|spray)"),  # for dry eyes
    "statin_dose_limit": _INJECTED,  # in acute care, as amiodarone is at a cardiac arrest
    "antihypertensive": _any_of(r"guanfacine.*(extended|modified|prolonged).release"),
    "aspirin": _any_of(r"""
        non.?aspirin aspirin.free 5.?asa (^|aspirin)\D*([4-9]\d\d|1000)\s?mg
    """),
    "erectile_dysfunction_drug": _any_of(r"""
        pulm(onary)? pah infusion intra.?venous iv ophthalmic dental
        sildenafil\D*[12]0(\.0)?\s?(mg|milligram) (sildenafil|tadalafil).*(/[\d.\s]*ml|injection)
        alprostadil.*(500\s?(mcg|micrograms?)|0\.5\s?mg)/1?\s?ml
        papaverine.*(oral|tablet|capsule|rectal)
    """),
}


class Drug(NamedTuple):
    valueset: str
    ingredient: str
    certain: bool = True


class DrugNames:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules: dict[str, list[Rule]] = {}
        for rule in rules:
            words = _WORD.findall(_plain(rule.code))
            # Records write Co-Aprovel, Co Aprovel and CoAprovel.
            for spelling in {" ".join(words), "".join(words)}:
                self._rules.setdefault(spelling, []).append(rule)

    def rules_for(self, name: str) -> list[Rule]:
        return [
            rule
            for phrase in _phrases(name)
            for rule in self._rules.get(phrase) or self._in_another_language(phrase)
        ]

    def _in_another_language(self, word: str) -> list[Rule]:
        """An ingredient's name often differs only in its ending: amlodipin, atorvastatina."""
        stem = _NATIONAL_ENDING.sub("", word)
        if len(stem) < _SHORTEST_STEM or " " in stem:
            return []
        rules = (*self._rules.get(stem, ()), *self._rules.get(f"{stem}e", ()))
        return [rule for rule in rules if rule.code == rule.category]

    def identify(self, name: str, form: str = "") -> tuple[Drug, ...]:
        """Each ingredient of the medicine that belongs to a set, given its form and route."""
        wording = _plain(f"{name}; {form}")
        rules = self.rules_for(name)
        vetoed = {
            rule.valueset
            for rule in rules
            if rule.category == EXCLUDED or rules_out(rule.valueset, wording)
        }
        certain: dict[tuple[str, str], bool] = {}
        for rule in rules:
            if rule.valueset not in vetoed:
                systemic = rule.note != NEEDS_FORM or _has_systemic_form(wording)
                for ingredient in rule.category.split("+"):
                    key = (rule.valueset, ingredient)
                    certain[key] = systemic or certain.get(key, False)
        return tuple(Drug(*key, systemic) for key, systemic in certain.items())


def rules_out(valueset: str, wording: str) -> bool:
    """Whether words about form, route or strength put a medicine outside the set."""
    text = _JOINT_OR_MUSCLE.sub("", _plain(wording))
    other_use = _OTHER_USE.get(valueset)
    if _NOT_A_MEDICINE.search(text) or (other_use and other_use.search(text)):
        return True
    # Alprostadil is meant to act locally, and SNOMED calls melt-in-the-mouth tablets oromucosal.
    # Nicotine comes as anything but a tablet to swallow.
    if valueset in ("erectile_dysfunction_drug", "atypical_antipsychotic", "stop_smoking_drug"):
        return False
    if valueset in _INJECTED_ONLY_IN_ACUTE_CARE and _INJECTED.search(text):
        return True
    # A nitrate reaches the heart from a spray, a patch or a tablet in the cheek.
    if valueset == "antianginal":
        return False
    return _acts_locally(text) and not (valueset == "antihypertensive" and _PATCH.search(text))


def _acts_locally(text: str) -> bool:
    if _LOCAL.search(text):
        return True
    if _LIKELY_LOCAL.search(text):
        return not _SWALLOWED.search(text)
    return "%" in text and not _has_systemic_form(text)


def _has_systemic_form(text: str) -> bool:
    return bool(_SWALLOWED.search(text) or _INJECTED.search(text))


def _phrases(name: str) -> Iterator[str]:
    words = _WORD.findall(_plain(name))
    for start in range(len(words)):
        for end in range(start + 1, min(start + _MOST_WORDS_IN_A_NAME, len(words)) + 1):
            yield " ".join(words[start:end])


def _plain(text: str) -> str:
    """Lower case, single spaces and no accents."""
    text = text.lower()
    if not text.isascii():
        letters = unicodedata.normalize("NFD", text)
        text = "".join(each for each in letters if not unicodedata.combining(each))
    return " ".join(text.split())
