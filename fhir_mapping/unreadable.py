"""What follows from a resource that could not be read."""

from contextlib import suppress

from msgspec.structs import replace

from fhir_mapping import wire
from fhir_mapping.dates import UNDATED, parse_day
from fhir_mapping.decoding import OTHER_VERSIONS, TIME_FIELDS, decode_part
from fhir_mapping.record import Entry, Gap
from fhir_mapping.vocabulary import PRESSURES, UNIDENTIFIED, UNSURE, Vocabulary

_FATAL = ("Patient", "OperationOutcome", *OTHER_VERSIONS)
_MOST_SHARED = 100


def stand_in(resource: wire.Clinical, problem: str) -> wire.Unreadable:
    code = getattr(resource, "code", None) or getattr(resource, "medicationCodeableConcept", None)
    return wire.Unreadable(
        id=resource.id,
        subject=resource.subject,
        status=resource.status,
        type=type(resource).__name__,
        problem=problem,
        code=decode_part(code, wire.Concept) if isinstance(code, wire.Deferred) else code,
        time=next(filter(None, (getattr(resource, name, "") for name in TIME_FIELDS)), ""),
    )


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
            meaning = vocabulary.meaning(code)
            named = [*meaning.findings, *meaning.suggestions]
            names = {meaning.question, *(each.valueset for each in (*meaning.measures, *named))}
            valuesets = frozenset(names.union(PRESSURES if "bp_panel" in names else ()) - {""})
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
