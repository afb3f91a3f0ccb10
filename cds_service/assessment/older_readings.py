"""Says when the newest result in the record is not the one in use, where that could matter."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from operator import itemgetter

from msgspec.structs import replace

from fhir_mapping import units
from fhir_mapping.dates import UNDATED
from fhir_mapping.fhir.resources import Quantity
from fhir_mapping.findings import Finding, Findings, Inputs, SetAside
from fhir_mapping.predictors import BY_NAME
from fhir_mapping.predictors.latest_reading import UNDATED_READING, VAGUELY_DATED
from fhir_mapping.predictors.pressure.pressure_series import why_not_at_rest
from fhir_mapping.record import Entry, Event, Gap
from fhir_mapping.units import Fault

# Besides a score's own inputs, these give warnings, bars, the advice on kidneys, or the benefit.
_ADVICE_RESTS_ON = (
    *("systolic_bp", "diastolic_bp", "total_cholesterol", "hdl_cholesterol", "triglycerides"),
    *("creatinine", "egfr", "urine_albumin_ratio", "bmi", "ldl_cholesterol", "hba1c"),
    *("alt", "creatine_kinase", "potassium", "lipoprotein_a", "calcium_score"),
)
# These can show a disease that decides treatment whatever the score.
_OUTWEIGHING = (
    "creatinine",
    "egfr",
    "urine_albumin_ratio",
    "hba1c",
    "ldl_cholesterol",
    "triglycerides",
)
_PERHAPS_NEWER = (UNDATED_READING, VAGUELY_DATED)
_NOTABLE_MMHG = 10  # ours: less than this is within the spread of repeated readings
_NOTABLE_SHARE = 0.1  # of any result; ours, for the same reason
_PRESSURES = ("systolic_bp", "diastolic_bp")


def disclose_older_readings(findings: Findings, scored_from: Collection[str]) -> Findings:
    """A newer result that could not be used is a doubt. One that does not qualify is a note."""
    doubted: dict[str, Finding] = {}
    gaps: dict[str, Gap] = {}  # by the newer entry, which several inputs may share
    for name in dict.fromkeys((*scored_from, *_ADVICE_RESTS_ON)):
        finding = findings.inputs[name]
        if not finding.set_aside or finding.status == "entered":
            continue
        # Of a blank, the score already says that it is assumed or lacking.
        is_blank = name in scored_from and not (finding.known and finding.day)
        newer = None if is_blank else max(_newer(name, finding), key=_newest_first, default=None)
        if newer and _is_unusable(name, newer):
            passed_over, unusable = newer, True
        elif worse := _perhaps_newer_and_worse(finding, findings.inputs):
            passed_over, unusable = worse, True
        elif newer:
            passed_over, unusable = newer, False
        else:
            continue
        entry = passed_over.event
        gap = Gap(_in_words(name, finding, passed_over, unusable), frozenset({name}))
        if unusable:
            doubted[name] = replace(finding, doubts=[*finding.doubts, gap])
        may_outweigh = name in _OUTWEIGHING and passed_over.reason in _PERHAPS_NEWER
        is_a_doubt = unusable and (name in scored_from or may_outweigh)
        gaps.setdefault(entry.reference, gap if is_a_doubt else replace(gap, severity="minor"))
    return findings.updated(doubted, list(gaps.values())) if gaps else findings


def _in_words(name: str, finding: Finding, passed_over: SetAside, unusable: bool) -> str:
    entry = passed_over.event
    if not (finding.day or entry.dated):
        name = entry.match.valueset  # with no ratio in use, it is its part that is told of
    label = BY_NAME[name].label
    is_newer = passed_over.reason not in _PERHAPS_NEWER and bool(entry.dated)
    which = [str(entry.day)] if is_newer else []
    if isinstance(entry, Entry) and entry.quantity and not (unusable and is_newer):
        which.insert(0, _as_sent(entry, entry.quantity, name))
    other = "A newer entry" if is_newer else "Another entry"
    subject = f"{label} is from {finding.day}. {other}" if finding.day else label
    return f"{subject} ({', '.join(which)}) was set aside: {passed_over.reason}."


def _as_sent(entry: Entry, quantity: Quantity, name: str) -> str:
    """Only for a quantity that could be read. Part of a ratio is named."""
    measured = BY_NAME[entry.match.valueset]
    unit = "mmHg" if measured.name in _PRESSURES else quantity.code or quantity.unit
    label = "" if measured.name == name else measured.label
    return f"{label} {quantity.comparator}{quantity.value:g} {unit}".strip()


def _perhaps_newer_and_worse(finding: Finding, inputs: Inputs) -> SetAside | None:
    """With no clear date it may be the latest. That matters if it is worse, or is the only one."""
    worse = []
    for each in finding.set_aside:
        entry, name = each.event, each.event.match.valueset
        if each.reason not in _PERHAPS_NEWER or not isinstance(entry, Entry) or name not in BY_NAME:
            continue
        scale, in_use = BY_NAME[name].values, inputs[name]
        is_at_rest = name not in _PRESSURES or not why_not_at_rest(entry)
        if is_at_rest and isinstance(scale, units.Scale) and in_use.status != "entered":
            with suppress(units.Unusable):
                value = scale.convert(entry.quantity)
                usual = in_use.value if in_use.known else 0
                excess = usual - value if scale.low_is_worse else value - usual
                if not in_use.known or excess > _NOTABLE_SHARE * usual:
                    worse.append((excess / (usual or 1), entry.reference, each))
    return max(worse, key=itemgetter(0, 1))[2] if worse else None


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
    if entry.match.valueset in _PRESSURES:
        return bool(entry.quantity) and entry.match.category == "clinic" and not entry.doubt
    return bool(entry.quantity)
