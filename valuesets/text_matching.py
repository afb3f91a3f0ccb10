"""Spots wording that resembles a diagnosis, so that an uncoded entry can be shown to confirm."""

import re
from collections.abc import Iterable

from valuesets.clauses import CLOSE_RELATIVE, DISTANT_RELATIVE, FAMILY, Mention
from valuesets.valueset import ValueSet

_LONGEST_WORDING = 2000
_NO_EXCEPTION = "(?!)"
_FAMILY_HISTORY = "family_history"


class Hints:
    def __init__(self, valuesets: Iterable[ValueSet]) -> None:
        self._patterns = [
            (each, re.compile(each.about["suggests"]))
            for each in valuesets
            if "suggests" in each.about
        ]

    def suggested_by(self, wording: str) -> list[str]:
        texts = {text.strip() for text in wording[:_LONGEST_WORDING].lower().split(";")} - {""}
        return [
            valueset.name
            for valueset, suggests in self._patterns
            if any(map(suggests.search, texts))  # which is quick, and seldom so
            and any(_asserts(text, valueset, suggests) for text in texts)
        ]


def _asserts(text: str, valueset: ValueSet, suggests: re.Pattern[str]) -> bool:
    of_relatives = valueset.name == _FAMILY_HISTORY
    if of_relatives and not _may_be_about_close_family(text):
        return False
    if re.search(valueset.about.get("never", _NO_EXCEPTION), text):
        return False
    return not all(
        mention.is_qualified_by(valueset.about.get("unless", _NO_EXCEPTION))
        or mention.is_denied()
        or (not of_relatives and mention.is_a_relatives())
        for mention in map(Mention, suggests.finditer(text))
    )


def _may_be_about_close_family(text: str) -> bool:
    if re.search(CLOSE_RELATIVE, text):
        return True
    return bool(re.search(FAMILY, text)) and not re.search(DISTANT_RELATIVE, text)
