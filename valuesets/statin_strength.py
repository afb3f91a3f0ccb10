"""The strength of the statin in a product, from its wording."""

import re
from functools import lru_cache

_STATIN = r"[a-z]+v[ai]statin"
_ALONE = """
    altocor altoprev atorvaliq baycol cadaff crestor dorisin ezallor flolipid lescol lipitor lipobay
    lipostat livalo livazo luvinsta mevacor nandovar pinmactil pravachol ranzolont simvador
    stefluvin zocor zypitamag lloydspharmacy.cholesterol.lowering
"""
_NUMBER = r"(?<![\d.,])(\d+(?:[.,]\d{1,2})?|\.\d+)"
_MILLIGRAMS, _MICROGRAMS = r"mgs?|milligrams?", r"mcg|[uµμ]g|micrograms?"
_STRENGTH = rf"{_NUMBER} ?(?:{_MILLIGRAMS}|({_MICROGRAMS}))(?![a-z])"
# What may stand between a name and its strength: a salt, a form, or a remark in brackets.
_FILLER = (
    r"(?:[ ,:-]|\([a-z ]*\)|calcium|sodium|magnesium|trihydrate|xl|er|m/r|sprinkle|heart-pro"
    r"|oral|chewable|sugar.free|film.coated|tab(?:let)?s?|cap(?:sule)?s?)*"
)
_NAME = rf"\b(?:{'|'.join((_STATIN, *_ALONE.split()))})"

_LIQUID = re.compile(r"(?<![a-z])(ml|millilit(re|er)s?|suspension|solution|liquid)\b")
_AFTER_ITS_NAME = re.compile(rf"{_NAME}{_FILLER}{_STRENGTH}")
_BEFORE_ITS_NAME = re.compile(rf"^{_STRENGTH} (?:of )?{_NAME}")
_PAIR = re.compile(rf"{_NUMBER} ?(?:mg)? ?[/+-] ?{_NUMBER}(?![\d.]| ?(?:each|tab|cap))")
_WITH_EZETIMIBE = re.compile(
    rf"ezetimibe.*{_STATIN}|{_STATIN}.*ezetimibe|inegy|vytorin|atozet|liptruzet|lypqozet|roszet"
)
_EZETIMIBE_MG = 10  # in every combination
_PARTNER = r"(?:amlodipine|aspirin|fenofibrate|niacin|sitagliptin)"
_STATIN_SECOND = re.compile(rf"caduet|cholib|pravigard|simcor|{_PARTNER}\D*{_STATIN}")
_STATIN_FIRST = re.compile(rf"{_STATIN}\D*{_PARTNER}")


@lru_cache(maxsize=1024)  # every issue of a repeat has the same wording
def statin_milligrams(wording: str) -> float | None:
    """The statin in one tablet or capsule, which need not be the daily dose.

    None for a liquid, for wording with no statin or no strength, and for two strengths that differ.
    """
    text = " ".join(wording.lower().split())
    if _LIQUID.search(text):
        return None
    if pair := _PAIR.search(text):
        return _share_of(_number(pair[1]), _number(pair[2]), text[: pair.start()])
    found = _AFTER_ITS_NAME.findall(text) or _BEFORE_ITS_NAME.findall(text)
    strengths = {_number(number) / (1000 if micro else 1) for number, micro in found}
    return strengths.pop() if len(strengths) == 1 else None


def _share_of(first: float, second: float, names: str) -> float | None:
    """Which of a combination's two strengths, as in "Caduet 5/10", is the statin's."""
    if _WITH_EZETIMIBE.search(names):
        # Makers differ in which they put first.
        return second if first == _EZETIMIBE_MG else first if second == _EZETIMIBE_MG else None
    if _STATIN_SECOND.search(names):
        return second
    return first if _STATIN_FIRST.search(names) else None


def _number(written: str) -> float:
    return float(written.replace(",", "."))
