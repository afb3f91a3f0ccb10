"""The rule for a diagnosis: ever made, unless a later entry cancels one of the few that can end."""

import re
from collections.abc import Sequence
from datetime import date
from operator import itemgetter

from fhir_mapping.dates import UNDATED
from fhir_mapping.findings import NO, Finding, SetAside, assumed_if_all_are, recency
from fhir_mapping.predictors.base import Predictor, RecordView, Rule, Section
from fhir_mapping.record import Entry

RESOLVED = "resolved"
_LIFELONG = ("dialysis", "transplant")
_COMPLICATION = re.compile(r"\b(with|due to|diabetic)\b", re.IGNORECASE)
_ITS_ICD_10 = re.compile(r"E(0[89]|1[0-4])\.?[0-8]")  # only .9 is without complications


def ever_diagnosed(valueset: str, can_resolve: bool = False) -> Rule[Finding]:
    def find(record: RecordView) -> Finding:
        return diagnosed(record, record.entries(valueset), valueset, can_resolve)

    unless = ", unless a later entry resolves it" if can_resolve else ""
    return Rule(find, f"Ever diagnosed{unless}.", reads=(valueset,), if_nothing=NO)


def diagnosis(name: str, label: str, source: str, reason: str) -> Predictor:
    """A diagnosis that has a value set of the same name, and never ends."""
    found_by = ever_diagnosed(name)
    return Predictor(
        name, label, found_by, section=Section.CONDITIONS, source=source, reason=reason
    )


def diagnosed(
    record: RecordView, entries: Sequence[Entry], valueset: str, can_resolve: bool
) -> Finding:
    if not (entries or record.suggestions(valueset)):
        return NO
    doubtful = [SetAside(entry, entry.doubt) for entry in entries if entry.doubt]
    entries = [entry for entry in entries if not entry.doubt]
    endings = _endings(entries, record.as_of) if can_resolve else []
    counted, set_aside = [], doubtful.copy()
    for entry in entries:
        if entry.match.category == RESOLVED:
            continue
        can_end = endings and entry.match.category not in _LIFELONG
        if can_end and (
            _closed_on(entry, record.as_of) or any(_cancels(*each, entry) for each in endings)
        ):
            set_aside.append(SetAside(entry, "it was later marked as resolved"))
            if reason := _why_it_may_remain(entry, endings, record.as_of):
                doubtful.append(SetAside(entry, reason))
        else:
            counted.append(entry)
    if counted:
        counted.sort(key=recency)
        return assumed_if_all_are(Finding(True, "recorded", counted, counted[0].dated, set_aside))
    to_confirm = doubtful + worded(record, valueset)
    return Finding(False, "absent", set_aside=set_aside, to_confirm=to_confirm)


def worded(record: RecordView, valueset: str, since: date = UNDATED) -> list[SetAside]:
    """The entries that only suggest it, for the clinician to confirm."""
    return [
        SetAside(entry, entry.doubt or "not in a code that we know")
        for entry in record.suggestions(valueset)
        if entry.day >= since or not entry.dated
    ]


def _endings(entries: Sequence[Entry], as_of: date) -> list[tuple[Entry, date]]:
    """The latest under each code, since that cancels whatever an earlier one would."""
    endings = [(entry, entry.day) for entry in entries if entry.match.category == RESOLVED]
    endings += [(entry, day) for entry in entries if (day := _closed_on(entry, as_of))]
    endings.sort(key=itemgetter(1))
    return [
        *{(each.match.category, each.match.code): (each, day) for each, day in endings}.values()
    ]


def _why_it_may_remain(entry: Entry, endings: list[tuple[Entry, date]], as_of: date) -> str:
    """Problem lists are tidied: a duplicate or a complication is closed, and the disease stays."""
    if entry.active and max(day for _, day in endings) < entry.recorded <= as_of:
        return f"it was marked as resolved, but recorded as active on {entry.recorded}"
    is_said_to_be_over = any(ending.match.category == RESOLVED for ending, _ in endings)
    if entry.match.valueset != "diabetes" or is_said_to_be_over:
        return ""
    if entry.match.category == "type1":
        return "it is marked as resolved, but type 1 diabetes does not resolve"
    is_a_complication = _COMPLICATION.search(entry.match.term) or _ITS_ICD_10.match(
        entry.match.code
    )
    return "only its complication may have resolved" if is_a_complication else ""


def _closed_on(entry: Entry, as_of: date) -> date | None:
    day = entry.resolved_on
    return day if entry.closes_problem and day and day <= as_of else None


def _cancels(ending: Entry, day: date, entry: Entry) -> bool:
    # Stage 3 is closed when stage 4 opens, and a healed diabetic ulcer ends no diabetes.
    if ending.match.category != RESOLVED and entry.match.code != ending.match.code:
        other_kind = entry.match.category not in (ending.match.category, "untyped")
        if entry.active or other_kind:
            return False
    return UNDATED < entry.day < day
