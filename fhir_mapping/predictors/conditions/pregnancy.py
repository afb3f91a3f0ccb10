"""Whether the patient is pregnant. Drugs are withheld on a doubt too, so none is passed over."""

import re
from datetime import date

from msgspec.structs import replace

from fhir_mapping.dates import UNDATED, months_before
from fhir_mapping.findings import NO, Finding, SetAside, recency
from fhir_mapping.predictors.base import RecordView, rule
from fhir_mapping.predictors.conditions.ever_diagnosed import worded
from fhir_mapping.record import Entry

_MONTHS = 10
# Answers in words to a question or a test.
_YES = re.compile(r"(yes|pos(itive)?|detected|(currently |patient (is |currently )?)?pregnant)\b")
_PERHAPS = re.compile(r"\b(pregnant|positive|equivocal|borderline)\b")
_NO = re.compile(r"\b(no|not|non|never|unknown)\b")


@rule(reads=("pregnancy",), uses=("sex",), if_nothing=NO)
def pregnancy(record: RecordView) -> Finding:
    """An entry or a positive test in the last ten months, and no entry since that ends it. In
    someone who is recorded as male it is listed to confirm."""
    entries, since = record.entries("pregnancy"), months_before(record.as_of, _MONTHS)
    endings = [each for each in entries if each.match.category == "ended" and not each.doubt]
    ended = max((each.day for each in endings), default=UNDATED)
    recent = [each for each in entries if _is_recent(each, since, record.as_of)]
    shown = [each for each in recent if _shows_it(each)]
    current = [each for each in shown if not each.dated or each.day > ended]
    if record.finding("sex").value == "male":
        reason = "the patient is recorded as male"
        return replace(NO, to_confirm=[SetAside(each, reason) for each in current])
    if current:
        return Finding(True, "recorded", current, max(current, key=recency).dated)
    # Earlier pregnancies are entered at booking, often with no date but that day's.
    surely_ended = max((each.day for each in endings if each.day != each.recorded), default=UNDATED)
    to_confirm = [
        SetAside(each, "it is still active, and what ends it may be an earlier pregnancy's")
        for each in shown
        if each.active and each.day > surely_ended
    ]
    to_confirm += [
        SetAside(each, each.doubt) for each in recent if each.day > ended and _may_show_it(each)
    ]
    return replace(NO, to_confirm=to_confirm + worded(record, "pregnancy", max(since, ended)))


def _is_recent(entry: Entry, since: date, as_of: date) -> bool:
    is_over = entry.resolved_on and entry.resolved_on <= as_of
    return (entry.day >= since or (entry.active and not entry.dated)) and not is_over


def _shows_it(entry: Entry) -> bool:
    if entry.match.category == "question":
        return bool(_YES.match(entry.match.term)) and not _NO.search(entry.match.term)
    return entry.match.category == "pregnant"


def _may_show_it(entry: Entry) -> bool:
    answer = entry.match.term if entry.match.category == "question" else ""
    return bool(_PERHAPS.search(answer)) and not _NO.search(answer)
