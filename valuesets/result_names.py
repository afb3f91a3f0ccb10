"""Recognises a result by its name, for when its code is local, mistyped or missing."""

import re
from collections.abc import Iterable

from valuesets.valueset import ValueSet

_LONGEST_WORDING = 400
_WORD = re.compile(r"[^\W_]+")
# They say where, how or in what unit it was measured, and leave it the same quantity.
_INCIDENTAL = re.compile(
    r"\b(serum|ser|se|plasma|plas|pl|serpl|blood(?! pressure)|bld|in|or|of|by|to|the|level|lvl"
    r"|value|result|measurement|measured|reading|concentration|fasting|random|direct|calculated"
    r"|calc|estimated|stated|reported|poct?|point of care|whole|mass|moles|volume|mg|dl|mmol|umol"
    r"|mol|l|kg|m2|cm|lbs?|mmhg"
    r"|o e|sitting|standing|lying|home|ifcc|dcct|ngsp|standardi[sz]ed|aligned)\b"
)
# One name of an entry may say what another leaves out.
_SOMETHING_ELSE = re.compile(
    r"\b(target|goal|ideal|birth|fo?etal|baby|fluid|csf|dialysate|(per)?centile|pulmonary"
    r"|ankle|partner|spouse|mother|father|parents?|family|relatives?|household|passive"
    r"|second.?hand|smokeless|stool|fa?eces|sweat|saliva)\b"
)
_URINE = re.compile(r"\burin")


class ResultNames:
    """A set's `named` pattern must fit a whole name, so "HDL particle size" is no HDL."""

    def __init__(self, valuesets: Iterable[ValueSet]) -> None:
        self._patterns = {
            each.name: re.compile(each.about["named"])
            for each in valuesets
            if "named" in each.about
        }

    def identify(self, wording: str) -> str:
        """The one set that the wording names, or an empty string."""
        wording = wording.lower()
        if len(wording) > _LONGEST_WORDING or names_something_else(wording):
            return ""
        names = [_essential(name) for name in wording.split(";")]
        found = {
            valueset
            for valueset, pattern in self._patterns.items()
            if any(pattern.fullmatch(name) for name in names)
        }
        if _URINE.search(wording):
            found &= {"urine_albumin_ratio", "pregnancy"}
        return found.pop() if len(found) == 1 else ""


def names_something_else(wording: str) -> bool:
    """Whether it is about another person, specimen or aim than the patient's own result."""
    return bool(_SOMETHING_ELSE.search(wording.lower()))


def _essential(name: str) -> str:
    words = " ".join(_WORD.findall(name))
    return " ".join(_INCIDENTAL.sub("", words).split())
