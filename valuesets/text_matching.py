"""Spots wording that resembles a diagnosis, so that an uncoded entry can be shown to confirm."""

import re
from collections.abc import Iterable

from valuesets.valueset import ValueSet

_LONGEST_WORDING = 2000
_ABOUT_A_RELATIVE = re.compile(
    r"\b(f/?hx?|family (history|h/o|hx)|father|mother|brother|sister|parent|sibling|relative)s?\b"
)
_NEGATION = re.compile(r"\b(no|not|negative for|denies|without)\b")
_NEGATION_ENDS = re.compile(r"\bbut\b|\. ")
_NOT_A_DIAGNOSIS = re.compile(
    r"\b(risk|fear|worried|excluded|ruled out|absent|declined|refused|advice|leaflet|test)\b"
    r"|screen|assessment|prevention|prophylaxis|questionnaire"
    r"|\bnot (present|found|seen|detected|indicated)"
)


class Hints:
    def __init__(self, valuesets: Iterable[ValueSet]) -> None:
        self._patterns = [
            (each.name, re.compile(each.about["suggests"]), each.about.get("unless", "(?!)"))
            for each in valuesets
            if "suggests" in each.about
        ]

    def suggested_by(self, wording: str) -> list[str]:
        texts = {text.strip() for text in wording[:_LONGEST_WORDING].lower().split(";")} - {""}
        return [
            name
            for name, suggests, unless in self._patterns
            if any(map(suggests.search, texts))  # which is quick, and seldom so
            and any(
                not re.search(unless, text)
                and _is_asserted(found, of_relative=name == "family_history")
                for text in texts
                for found in suggests.finditer(text)
            )
        ]


def _is_asserted(found: re.Match[str], of_relative: bool) -> bool:
    """Only what leads up to the words, or shares their clause, can take them back.

    So "no history of stroke" is out, and "stroke, no residual weakness" is in.
    """
    before = _NEGATION_ENDS.split(found.string[: found.start()])[-1]
    clause = found.string[: found.end()] + found.string[found.end() :].partition(",")[0]
    return not (
        _NEGATION.search(before)
        or _NOT_A_DIAGNOSIS.search(clause)
        or (not of_relative and _ABOUT_A_RELATIVE.search(clause))
    )
