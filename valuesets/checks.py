"""Whether a code has the shape of its system, which catches typing slips and spreadsheet damage."""

import re
from difflib import get_close_matches

from valuesets.errors import BadInput
from valuesets.index import LONGEST_CODE
from valuesets.systems import BRANCHED, SYSTEMS, system_name

_SHAPES = {
    "read2": r"[A-Za-z0-9][A-Za-z0-9.]{4}(\d\d)?",
    "ctv3": r"[A-Za-z0-9.]{5}",
    "icd10": r"[A-Z]\d\d(\.?[0-9X]{1,2})?",
    "icd10cm": r"[A-Z]\d[0-9A-Z](\.?[0-9A-Z]{1,4})?",
    "icd9": r"(\d{2,3}|[EV]\d{2,3})(\.?\d{1,2})?",
    "loinc": r"(LA|LP)?\d{1,7}-\d",
    "rxnorm": r"\d{1,8}",
    "atc": r"[A-Z]\d\d([A-Z]{1,2}(\d\d)?)?",
}
_SPREADSHEET_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_VERHOEFF_STEP = (1, 5, 7, 6, 2, 8, 3, 0, 9, 4)


def _squeezed(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


_TITLES = {_squeezed(text): name for name, each in SYSTEMS.items() for text in (name, each.title)}


def typed_system(text: str) -> str:
    """The short name of a system as a person may type it. A site's own system keeps its URI."""
    name = _TITLES.get(_squeezed(text)) or system_name(text)
    if name not in SYSTEMS and (":" not in name or " " in name):
        raise BadInput(
            f"{text!r} is not a code system: give its URI, or one of {', '.join(SYSTEMS)}"
        )
    return name


def resembles_system(word: str) -> bool:
    near = get_close_matches(_squeezed(word), _TITLES, cutoff=0.9)
    return bool(near or system_name(word) in SYSTEMS or re.match(r"urn:|https?:", word))


def problem_with(system: str, code: str) -> str | None:
    if not code or "\ufffd" in code:
        return "the code is empty, or the file is not in UTF-8"
    if len(code) > LONGEST_CODE:
        return f"the code has over {LONGEST_CODE} characters, and so would never be matched"
    if not (code + system).isprintable():
        return f"{system!r} or {code!r} holds an invisible character"
    if _SPREADSHEET_NUMBER.fullmatch(code):
        return f"{code} has been rounded by a spreadsheet; keep codes as text"
    if system == "name":
        words = re.fullmatch(r"[^\W\d]+([ /-][^\W\d]+){0,2}", code)
        return (
            None if words else f"{code!r} is not a drug name: up to three words, with no strength"
        )
    if code.endswith("*"):
        fits = system in BRANCHED and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.]*\*", code)
        return None if fits else f"{code} is not a branch; only {', '.join(BRANCHED)} have them"
    if system in ("snomed", "dmd"):
        return None if is_concept_id(code) else f"{code} is not a SNOMED CT concept identifier"
    if system in _SHAPES and not re.fullmatch(
        _SHAPES[system], code if system in ("read2", "ctv3") else code.upper()
    ):
        return f"{code} does not have the shape of a {system} code"
    return None


def is_concept_id(code: str) -> bool:
    """The partition of a concept, and a Verhoeff check digit."""
    if not re.fullmatch(r"[1-9][0-9]{2,14}[01]0[0-9]", code):
        return False
    check = 0
    for position, character in enumerate(reversed(code)):
        digit = int(character)
        for _ in range(position % 8):
            digit = _VERHOEFF_STEP[digit]
        # Multiplication in the dihedral group of order ten.
        turn = (check + digit if check < 5 else check - digit) % 5
        check = turn + 5 * ((check >= 5) != (digit >= 5))
    return check == 0
