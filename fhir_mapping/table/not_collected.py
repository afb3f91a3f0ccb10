"""The gaps that a table leaves: what it does not answer is never taken as a no."""

from collections.abc import Collection, Iterable, Iterator, Set

from fhir_mapping.concepts import Vocabulary
from fhir_mapping.predictors import BY_NAME, PREDICTORS
from fhir_mapping.record import Gap
from fhir_mapping.table.facts import (
    ALL_MEDICINES,
    ANSWER_FOR,
    DIAGNOSES,
    MEDICINES,
    PARTS,
    label_of,
)

_STATED = DIAGNOSES | MEDICINES
_READ = frozenset(valueset for each in PREDICTORS for valueset in each.rule.reads)
_MAKE_NO_DIFFERENCE = {
    "female": {"erectile_dysfunction", "erectile_dysfunction_drug"},
    "male": {"pregnancy", "breastfeeding", "planning_pregnancy", "pre_eclampsia"},
}
# Where one field is given, the value sets of other ways to record the same thing are not missed.
_IN_PLACE_OF = {
    "systolic_bp": {"bp_panel"},
    "smoking": {"cigarettes_per_day"},
    "cigarettes_per_day": {"smoking"},
    "postcode": {"townsend"},
    "total_cholesterol": {"cholesterol_hdl_ratio", "non_hdl_cholesterol"},
    "weight": {"bmi"},
}
# As where a server does not offer it: the advice asks about it only if it could decide.
_ASKED_IF_IT_MATTERS = {"family_history"}
_NOUNS = {"deceased": "death", "statin": "statins"}  # where the label will not do in a sentence
_OTHERS = "The table lacks some other inputs, which are listed as unavailable."


def valuesets_behind(predictors: Iterable[str]) -> set[str]:
    """Those that decide the ones of these predictors that are a yes or a no."""
    valuesets: set[str] = set()
    for predictor in (BY_NAME[name] for name in predictors):
        if predictor.values is bool:
            rule = predictor.rule
            # A rule that reads a set of its own uses other predictors only to question it.
            valuesets |= {*rule.reads} or valuesets_behind(rule.uses)
    return valuesets


def gaps_left(
    collected: Set[str],
    blanks: Set[str],
    sex: str,
    decisive: Collection[str],
    vocabulary: Vocabulary,
) -> Iterator[Gap]:
    """Of the fields that the table has `collected`, one row leaves `blanks`.

    A gap in a `decisive` value set is a doubt, and any other a note.
    """
    answered = collected - blanks
    doubtful = _doubtful(answered, sex, decisive, vocabulary)
    if of_all := _doubtful(collected, sex, decisive, vocabulary):
        yield Gap(f"The table says nothing of {_in_words(of_all)}.", of_all, of_everyone=True)
    if own := doubtful - of_all:
        yield Gap(f"The patient's row says nothing of {_in_words(own)}.", own)
    if lesser := _missing(answered, sex, vocabulary) - doubtful:
        yield Gap(_OTHERS, lesser, "minor")


def fields_for(valuesets: Collection[str]) -> list[str]:
    """The columns that would answer for them."""
    return [name for name, each in _STATED.items() if each.is_whole and each.valueset in valuesets]


def _in_words(valuesets: Collection[str]) -> str:
    *others, last = (_NOUNS.get(name) or label_of(name).lower() for name in fields_for(valuesets))
    return f"{', '.join(others)} or {last}" if others else last


def _missing(answered: Set[str], sex: str, vocabulary: Vocabulary) -> frozenset[str]:
    return _READ - {*_covered(answered, vocabulary)} - _MAKE_NO_DIFFERENCE.get(sex, set())


def _doubtful(
    answered: Set[str], sex: str, decisive: Collection[str], vocabulary: Vocabulary
) -> frozenset[str]:
    by_proxy = {valueset for name in answered for valueset in ANSWER_FOR.get(name, ())}
    missing = _missing(answered, sex, vocabulary)
    return missing.intersection(decisive) - by_proxy - _ASKED_IF_IT_MATTERS


def _covered(answered: Collection[str], vocabulary: Vocabulary) -> Iterator[str]:
    for name in answered:
        if name == ALL_MEDICINES:
            yield from vocabulary.medicines
        elif name not in _STATED:
            yield name
        elif _STATED[name].is_whole:
            yield _STATED[name].valueset
        yield from _IN_PLACE_OF.get(name, ())
    for parts in PARTS:
        if all(name in answered for name in parts):
            yield _STATED[parts[0]].valueset
