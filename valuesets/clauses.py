"""Whether the words around a diagnosis take it back, judged clause by clause.

"Stroke - father" is no stroke, because its second clause only qualifies the first. "Stroke - mother
is carer" is one, because that clause has a subject of its own.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

_REACH = 200  # characters either side of a diagnosis, which bounds the work on a long wording

CLOSE_RELATIVE = r"\b(father|mother|brother|sister|parent|sibling|dad|mum|mom|son|daughter)s?\b"
_PARTNER = r"\b(husband|wife|spouse|partner) (has|had|with|died|suffers)\b"
DISTANT_RELATIVE = r"\b(grand(fa|mo|pa|ma|da)\w*|aunts?|uncles?|cousins?|(second|2nd).degree rel)"
# FH is also short for familial hypercholesterolaemia.
FAMILY = (
    r"\b(?<!zygous )(?<!definite )(?<!probable )(?<!emia \()f/?hx?\b(?! confirmed)"
    r"|\bfam(ily)?\.? (history|h/o|hx)|\brelatives?\b"
)
_RELATIVE = f"{CLOSE_RELATIVE}|{DISTANT_RELATIVE}|{FAMILY}|{_PARTNER}"
# As a clause of their own, these are as often a remark on a diagnosis: "Diabetes - advice given".
_MAY_BE_A_REMARK = r"\b(advice|leaflet)\b"
_NOT_A_DIAGNOSIS = (
    r"\b(risk|fear|worried|excluded|ruled out|absent|declined|refused|test)\b"
    r"|screen|assessment|prevention|prophylaxis|questionnaire"
    r"|\bnot (present|found|seen|detected|indicated)"
)
_ANSWERED_NO = r"(no|no evidence|none|never|negative|denied)\W*|(ruled out|excluded) (by|on|in) .*"

_NEW_SENTENCE = r"\b(but|however|although)\b|(?<!\b\w)(?<!\bfam)\. "
# A bracket around one word parts nothing: "without (congestive) heart failure".
_BREAK = (
    rf"[,:\n\u2014]|\s[-\u2013]+\s|\((?![^\s()]*\))|{_NEW_SENTENCE}"
    r"|\b(show(s|ed)|revealed|(?<!not )now|progress\w+ to)\b"
)
# These end the clause of a diagnosis with no punctuation: "STEMI declined rehab".
_AFTERTHOUGHT = (
    r"\s(?=(with|on|after|since|following|due to|previous|(diagnosed|found)(?! in\b)|declined"
    r"|refused|referred|planned|awaiting|seen|see|no)\b)(?<!\bnot )"
)
# These give a clause no subject of its own: "Stroke - father, aged 60".
_FILLER = (
    r"\b(\d+\w{0,2}|s|a|an|the|of|in|at|on|by|to|and|or|with|is|was|has|had|been|now|only|one|his"
    r"|her|both|age[ds]?|years?|months?|ago|died|since|high|low|increased|mild|type|unspecified"
    r"|maternal|paternal|drug|due|done|given|completed|normal|disorder|finding|side"
    r"|seen|after|following|left|right|early|late|being|strong|ended|program(me)?)\b"
)
_NEGATION = r"\b(no|not|negative for|denies|without)\b(?!-| (well )?controlled)"
_NEGATES_A_LIST = r"\b(no \w* ?(history|h/o|hx|f/?hx?|pmh|known|evidence)|negative for|denies)\b"
_NEGATION_ENDS = r"\b(since|after|following|despite|due to|secondary to|apart from|other than)\b"
_OPENS_A_LIST = r"\b(risk (of|for)|(screen\w*|test|assessment) for|(fear|prevention) of|about)\b"
_OPENS_WITH_RELATIVE = rf"(^|[,:] ?)(\w+ )?({_RELATIVE})(?! is (\w+ )?care)|{FAMILY}"
_OF_THE_PATIENT = r"\b(patient|pt|personal|own|(him|her)?self|pmh)\b"
_AFFIRMED = (
    r"\b(known|has|had|previous|prior|old|s/p|h/o|history of|established|confirmed|diagnosed|on"
    r"|type|stage|(19|20)\d\d)\b"
)

_compiled = cache(re.compile)  # on first use, as most records never need them


class Mention:
    """A diagnosis where it stands in a text."""

    def __init__(self, found: re.Match[str]) -> None:
        self._diagnosis = found.re
        start, end = max(found.start() - _REACH, 0), found.end() + _REACH
        before = _split(_NEW_SENTENCE, found.string[start : found.start()])[-1]
        self._after = found.string[found.end() : end]
        if self._after.startswith(")"):  # it may be short for what precedes: "heart attack (MI)"
            before = before.removesuffix("(")
        self._passage = before + found[0] + self._after

        *earlier, self._opening = _split(_BREAK, before)
        ending, *later = _split(_BREAK, self._after)
        ending, *afterthoughts = _split(_AFTERTHOUGHT, ending)
        self._lead = before.removesuffix(self._opening)
        self._clause = (self._opening + found[0] + ending).strip()
        self._previous = _first_that_speaks(reversed(earlier))
        self._next = _first_that_speaks((*afterthoughts, *later))

    def is_qualified_by(self, exception: str) -> bool:
        """Whether the exception is in its own clause, or is all that a clause beside it says."""
        if not _has(exception, self._passage):  # an exception may have exceptions, further off
            return False
        return _has(exception, self._clause) or any(
            _says_only(exception, clause) and not self._diagnosis.search(clause)
            for clause in (self._previous, self._next)
        )

    def is_denied(self) -> bool:
        is_answered_no = _compiled(_ANSWERED_NO).fullmatch(self._next.lstrip("("))
        return bool(is_answered_no) or self._is_negated() or self._is_no_diagnosis()

    def is_a_relatives(self) -> bool:
        if _has(_OF_THE_PATIENT, self._opening) and not _has(_RELATIVE, self._clause):
            return False
        return self.is_qualified_by(_RELATIVE) or _has(_OPENS_WITH_RELATIVE, self._lead)

    def _is_no_diagnosis(self) -> bool:
        is_listed = _has(_OPENS_A_LIST, self._lead) and not _has(_AFFIRMED, self._clause)
        is_only_talked_of = _has(_MAY_BE_A_REMARK, self._clause)
        return is_listed or is_only_talked_of or self.is_qualified_by(_NOT_A_DIAGNOSIS)

    def _is_negated(self) -> bool:
        """A denial runs on through a list, as in "no angina, stroke or diabetes"."""
        if _has(_NEGATION, _split(_NEGATION_ENDS, self._opening)[-1]):
            return True
        if _has(_NEGATION_ENDS, self._opening) or not _has(_NEGATION, self._lead):
            return False
        if _has(r"\bn?or\b", self._opening + _split(_NEW_SENTENCE, self._after)[0]):
            return True
        is_affirmed = _has(f"{_AFFIRMED}|{CLOSE_RELATIVE}", self._clause)
        is_a_list = _has(_NEGATES_A_LIST, self._lead) or self._passage.count(",") > 1
        return is_a_list and not is_affirmed


def _has(pattern: str, text: str) -> bool:
    return bool(_compiled(pattern).search(text))


def _split(pattern: str, text: str) -> list[str]:
    """Unlike `re.split`, it leaves out what the pattern's groups capture."""
    compiled = _compiled(pattern)
    return compiled.split(text)[:: compiled.groups + 1]


def _first_that_speaks(clauses: Iterable[str]) -> str:
    """In "Diabetes, type 2, resolved", that is the last."""
    return next((each.strip() for each in clauses if any(_telling_words(each))), "")


def _telling_words(clause: str) -> Iterator[re.Match[str]]:
    return (word for word in re.finditer(r"\w+", clause) if not _has(_FILLER, word[0]))


def _says_only(exception: str, clause: str) -> bool:
    """Whether each telling word is an exception, or is needed to make one."""
    return _has(exception, clause) and all(
        _has(exception, word[0])
        or not _has(exception, clause[: word.start()] + clause[word.end() :])
        for word in _telling_words(clause)
    )
