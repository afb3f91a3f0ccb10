"""Says when the newest result in the record is not the one in use, where that could matter."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from msgspec.structs import replace

from fhir_mapping import units
from fhir_mapping.dates import UNDATED
from fhir_mapping.findings import Finding, Findings, SetAside
from fhir_mapping.predictors import BY_NAME
from fhir_mapping.record import Entry, Event, Gap
from fhir_mapping.units import Fault

# Besides a score's own inputs, these give warnings, bars, the advice on kidneys, or the benefit.
_ADVICE_RESTS_ON = (
    *("systolic_bp", "diastolic_bp", "total_cholesterol", "hdl_cholesterol", "triglycerides"),
    *("creatinine", "egfr", "urine_albumin_ratio", "bmi", "ldl_cholesterol", "hba1c"),
    *("alt", "creatine_kinase", "potassium"),
)
_NOTABLE_MMHG = 10  # ours: less than this is within the spread of repeated readings


def disclose_older_readings(findings: Findings, scored_from: Collection[str]) -> Findings:
    """A newer result that could not be used is a doubt. One that does not qualify is a note."""
    doubted: dict[str, Finding] = {}
    gaps: dict[str, Gap] = {}  # by the newer entry, which several inputs may share
    for name in dict.fromkeys((*scored_from, *_ADVICE_RESTS_ON)):
        finding = findings.inputs[name]
        if not finding.set_aside or finding.status == "entered":
            continue
        if name in scored_from and not (finding.known and finding.day):
            continue  # the score already says that it is assumed or lacking
        newer = max(_newer(name, finding), key=_newest_first, default=None)
        if newer is None:
            continue
        entry, reason = newer.event, newer.reason
        unusable = _is_unusable(name, newer)
        when = str(entry.dated or "")
        if not unusable and isinstance(entry, Entry):
            when = f"{units.SYSTOLIC.convert(entry.quantity):.0f} mmHg, {when}".rstrip(", ")
        label, other = BY_NAME[name].label, "A newer entry" if entry.dated else "Another entry"
        subject = f"{label} is from {finding.day}. {other}" if finding.day else label
        gap = Gap(f"{subject} ({when}) was set aside: {reason}.", frozenset({name}))
        if unusable:
            doubted[name] = replace(finding, doubts=[*finding.doubts, gap])
        is_a_doubt = unusable and name in scored_from
        gaps.setdefault(entry.reference, gap if is_a_doubt else replace(gap, severity="minor"))
    return findings.updated(doubted, list(gaps.values())) if gaps else findings


def _newest_first(passed_over: SetAside) -> tuple[object, ...]:
    return passed_over.event.day, passed_over.reason, passed_over.event.id


def _newer(name: str, finding: Finding) -> Iterator[SetAside]:
    newer = [each for each in finding.set_aside if each.event.day > (finding.day or UNDATED)]
    if not finding.known:
        own = [each for each in newer if each.fault and each.event.match.valueset == name]
        own = [each for each in own if each.fault is not Fault.SYSTOLIC_SET_ASIDE]
        yield from (each for each in own if _is_unusable(name, each))
        return
    newer = [each for each in newer if not _agrees(name, finding, each.event)]
    unusable = [each for each in newer if _is_unusable(name, each)]
    if unusable or name != "systolic_bp":
        yield from unusable
        return
    undated = [each for each in finding.set_aside if not each.event.dated]  # they may be newer
    for each in newer + undated:
        if isinstance(each.event, Entry) and each.event.match.category != "target":
            with suppress(units.Unusable):
                if (
                    abs(units.SYSTOLIC.convert(each.event.quantity) - finding.value)
                    >= _NOTABLE_MMHG
                ):
                    yield each


def _agrees(name: str, finding: Finding, newer: Event) -> bool:
    """Whether it is a limit, such as ">59", within which the value in use lies."""
    scale, limit = BY_NAME[name].values, newer.quantity if isinstance(newer, Entry) else None
    if not (limit and limit.comparator and newer.match.valueset == name):
        return False
    if not isinstance(scale, units.Scale):
        return False
    try:
        bound = scale.convert(replace(limit, comparator=""))
    except units.Unusable:
        return False
    return bool(
        finding.value <= bound if limit.comparator.startswith("<") else finding.value >= bound
    )


def _is_unusable(name: str, passed_over: SetAside) -> bool:
    """It holds a result that would have counted. A test that gave no result hides nothing."""
    entry = passed_over.event
    if not isinstance(entry, Entry) or not entry.dated:
        return False
    if name == "smoking":
        return bool(entry.doubt) or entry.match.valueset == "cigarettes_per_day"
    if entry.match.valueset in ("systolic_bp", "diastolic_bp"):
        return bool(entry.quantity) and entry.match.category == "clinic" and not entry.doubt
    return bool(entry.quantity)
