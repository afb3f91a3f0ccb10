"""Whether the patient smokes, and how much."""

from datetime import date

import msgspec
from msgspec.structs import replace

from fhir_mapping import units
from fhir_mapping.dates import UNDATED, months_before
from fhir_mapping.findings import Clue, Finding, SetAside, unusable
from fhir_mapping.investigations import SMOKING_HISTORY
from fhir_mapping.predictors.base import QRISK3_PAPER, SOCIAL, Predictor, RecordView, Section, rule
from fhir_mapping.predictors.conditions.ever_diagnosed import worded
from fhir_mapping.predictors.latest_reading import WINDOW_MONTHS
from fhir_mapping.record import Entry

CURRENT_SMOKER = ("light", "moderate", "heavy")
# Of two entries on one day the more telling one wins.
_TELLING = {level: rank for rank, level in enumerate(("non", "former", "current", *CURRENT_SMOKER))}
_MODERATE_FROM, _HEAVY_FROM = 10, 20
_DRUGS = "stop_smoking_drug"
_COURSE_MONTHS = 3  # ours: someone who has just stopped may still be on their course


class _Habit(msgspec.Struct, gc=False):
    day: date
    level: str
    entry: Entry


@rule(reads=("smoking", "cigarettes_per_day"), checks=(_DRUGS,))
def smoking(record: RecordView) -> Finding:
    """The latest status or amount: light is 1-9 a day, moderate 10-19, heavy 20 or more. A smoker
    takes the last amount since they last stopped, within five years, or is assumed moderate.
    "Non-smoker" after recorded smoking is former."""
    coded = _coded_smoking(record)
    if coded.value in CURRENT_SMOKER:
        return coded
    to_confirm = worded(record, "smoking", since=coded.day or UNDATED)
    to_confirm += _lately_closed(coded, record.as_of) + _noted_since(record, coded)
    to_confirm += _treated_since(record, coded)
    return replace(coded, to_confirm=to_confirm) if to_confirm else coded


def _noted_since(record: RecordView, coded: Finding) -> list[SetAside]:
    """A habit is dated by its start, but one that was written down later may still hold."""
    return [
        SetAside(entry, f"it was recorded as current on {entry.recorded}")
        for entry in record.entries("smoking")
        if entry.active
        and (coded.day or UNDATED) < entry.recorded <= record.as_of
        and entry.match.category in ("current", *CURRENT_SMOKER)
        and not (entry.doubt or entry.resolved_on)
    ]


def _treated_since(record: RecordView, coded: Finding) -> list[SetAside]:
    """A drug for stopping, from the last year, that came well after the status."""
    since = months_before(record.as_of, 12)
    recent = (each for each in record.prescriptions(_DRUGS) if each.day >= since)
    latest = max(recent, key=lambda each: (each.day, each.reference), default=None)
    if latest is None or (coded.day and coded.day >= months_before(latest.day, _COURSE_MONTHS)):
        return []
    return [Clue(latest, f"{latest.match.category} was prescribed on {latest.day}")]


def _lately_closed(coded: Finding, as_of: date) -> list[SetAside]:
    """A period may end with the last visit or the export, and not because the patient stopped."""
    entry = coded.evidence[-1] if coded.evidence else None
    if not isinstance(entry, Entry) or entry.type != "Observation" or not entry.resolved_on:
        return []
    if entry.match.category in ("non", "former") or entry.resolved_on < months_before(as_of, 12):
        return []
    return [SetAside(entry, "its period has ended, but no entry says that they stopped")]


SMOKING = Predictor(
    "smoking",
    "Smoking",
    smoking,
    section=Section.PERSON,
    values=("non", "former", *CURRENT_SMOKER),
    observed_as=SOCIAL,
    measured_by=SMOKING_HISTORY,
    source=QRISK3_PAPER,
    reason="QRISK3 tells apart non-smokers, former smokers and three levels of smoking.",
    departure="The paper imputes a missing amount; we assume moderate and show the range.",
)


def _coded_smoking(record: RecordView) -> Finding:
    set_aside: list[SetAside] = []
    history = _smoking_history(record, set_aside)
    if not history:
        return Finding(None, "absent", set_aside=set_aside)
    day, level, entry = msgspec.structs.astuple(history[-1])
    dated = day if entry.dated else None
    if level == "non" and (smoked := [each.entry for each in history if each.level != "non"]):
        return Finding(
            "former", "recorded", (smoked[-1], entry), dated, set_aside, "smoked earlier"
        )
    if level != "current":
        disputed = level in CURRENT_SMOKER and any(
            each.day == day and each.level in ("non", "former") for each in history
        )
        note = "that day's entries disagree" if disputed else ""
        return Finding(level, "recorded", (entry,), dated, set_aside, note)
    since = months_before(record.as_of, WINDOW_MONTHS)
    for earlier in reversed(history):
        if earlier.level in CURRENT_SMOKER and earlier.day >= since:
            return Finding(earlier.level, "recorded", (earlier.entry, entry), dated, set_aside)
        if earlier.level != "current":
            break
    return Finding("moderate", "assumed", (entry,), dated, set_aside, "the amount is not recorded")


def _smoking_history(record: RecordView, set_aside: list[SetAside]) -> list[_Habit]:
    history, amounts = [], []
    for entry in record.entries("smoking"):
        day, level = entry.day, entry.match.category
        if entry.doubt:
            set_aside.append(SetAside(entry, entry.doubt))
            continue
        if entry.resolved_on and entry.resolved_on <= record.as_of and level != "non":
            day, level = entry.resolved_on, "former"
        elif level == "current" and entry.quantity and not _pipe_or_cigar(entry):
            try:
                amounts.append(_Habit(day, _band(units.CIGARETTES.convert(entry.quantity)), entry))
                continue
            except units.Unusable as error:
                set_aside.append(SetAside(entry, f"as an amount, {error}", error.fault))
        history.append(_Habit(day, level, entry))
    for entry in record.entries("cigarettes_per_day"):
        scale = units.PACKS if entry.match.category == "packs" else units.CIGARETTES
        try:
            amounts.append(_Habit(entry.day, _band(scale.convert(entry.quantity)), entry))
        except units.Unusable as error:
            set_aside.append(unusable(entry, error.fault))
    # An amount beside "ex-smoker" is what they used to smoke.
    not_smoking = {each.day for each in history if each.level == "former"}
    history += [each for each in amounts if each.day not in not_smoking]
    return sorted(history, key=lambda each: (each.day, _TELLING[each.level], each.entry.id))


def _pipe_or_cigar(entry: Entry) -> bool:
    term = entry.match.term.lower()
    return "pipe" in term or "cigar" in term.replace("cigarette", "")


def _band(a_day: float) -> str:
    if a_day == 0:
        return "non"
    return "light" if a_day < _MODERATE_FROM else "moderate" if a_day < _HEAVY_FROM else "heavy"
