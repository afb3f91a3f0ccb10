"""What follows from a resource that could not be read."""

from contextlib import suppress

from msgspec.structs import replace

from fhir_mapping import wire
from fhir_mapping.dates import UNDATED, parse_day
from fhir_mapping.decoding import OTHER_VERSIONS
from fhir_mapping.record import Entry, Gap
from fhir_mapping.vocabulary import PRESSURES, UNIDENTIFIED, UNSURE, Vocabulary

_FATAL = ("Patient", "OperationOutcome", *OTHER_VERSIONS)
_MOST_SHARED = 100


def consequences(
    broken: wire.Unreadable, searched: str, vocabulary: Vocabulary
) -> tuple[Gap, list[Entry]]:
    """The gap that it leaves, and the diagnoses that it names, for the clinician to confirm."""
    day = UNDATED
    with suppress(ValueError):
        day = parse_day(broken.time)
    code, valuesets, named = broken.code, vocabulary.could_hold(broken.type or searched), []
    if broken.type == "Medication":
        valuesets = frozenset()  # whatever refers to it is reported as unidentified
    elif code and (code.wording or any(each.code and each.system for each in code.coding)):
        if broken.type.startswith("Medication"):
            names = {match.valueset.rstrip(UNSURE) for match in vocabulary.medicine(code, "")}
            valuesets = valuesets if UNIDENTIFIED in names else frozenset(names)
        elif broken.type in ("Condition", "Observation", "Procedure"):
            meanings = [vocabulary.meaning(each) for each in (code, *(broken.parts or ()))]
            named = [match for each in meanings for match in (*each.findings, *each.suggestions)]
            names = {match.valueset for each in meanings for match in (*each.measures, *named)}
            names |= {meanings[0].question, *(PRESSURES if "bp_panel" in names else ())}
            valuesets = valuesets if broken.parts is None else frozenset(names - {""})
    name = "/".join(filter(None, (broken.type, broken.id))) or "An entry"
    gap = Gap(
        f"{name} could not be read: {broken.problem}.",
        valuesets,
        "fatal" if broken.type in _FATAL else "doubtful" if valuesets else "minor",
        day,
    )
    return gap, [
        Entry(broken.type, broken.id, match, day, doubt="it could not be read")
        for match in named
        if match.category != "resolved"
    ]


def summarised(gaps: list[Gap]) -> list[Gap]:
    """Gaps that concern everyone are copied to each record, so a flood is told by its kinds."""
    distinct = [*dict.fromkeys(gaps)]
    if len(distinct) <= _MOST_SHARED:
        return distinct
    reason = "Many entries could not be read, and do not say whose they are."
    return [*dict.fromkeys(replace(gap, reason=reason, day=UNDATED) for gap in distinct)]
