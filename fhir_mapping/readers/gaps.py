"""What a record lacks: by its source's own warnings, or because a resource could not be read."""

import re
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from fhir_mapping.concepts import PRESSURES, UNIDENTIFIED, Vocabulary
from fhir_mapping.dates import UNDATED, day_if_valid
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import OTHER_VERSIONS
from fhir_mapping.record import Entry, Gap, Record

_WITHHELD_ISSUES = {"suppressed", "incomplete", "forbidden", "security", "business-rule"}
_FAILED_ISSUES = {"too-costly", "timeout", "throttled", "transient", "exception"}
_WITHHELD_WORDS = re.compile(
    r"withheld|incomplete|in.transit|confidential|restricted|redacted|truncated"
    r"|not (be complete|contain|include|authori[sz]ed)",
    re.IGNORECASE,
)
_EPIC_NO_RESULTS = "4101"
# Epic adds this to every search, whether or not it left anything out.
_EPIC_GENERAL_NOTICE = "4119"
_GENERAL_NOTICE = re.compile(r"information available to the authori[sz]ed user", re.IGNORECASE)
# Epic's 59204 names a type and a part: "Client not authorized for Condition - Problems."
_NAMED_PART = re.compile(r"(?i:not authori[sz]ed for) ([A-Z][A-Za-z]+)\b(?: *- *([^.]*))?")
# Without these parts, too little of a required type is left to score.
_MAIN_PARTS = {
    "Condition": re.compile(r"problem", re.IGNORECASE),
    "Observation": re.compile(r"lab(s|oratory)?\b|vital", re.IGNORECASE),
    "MedicationRequest": re.compile(r"(signed |medication )*orders?\b(?! template)", re.IGNORECASE),
}
# Copies from other organisations, which no search of ours could expect, and parts with no input.
_UNREAD_PARTS = re.compile(
    r"outside record|external|genom|dental|periodontal|infection|reason for visit|care plan"
    r"|health concern|smartdata|lines, drains|\blda\b|core characteristics|daily living"
    r"|assessments|dicom|nursing intervention|radiotherapy|sdoh",
    re.IGNORECASE,
)
# No site may accept the lack of these: each can hold a diagnosis, a result or a medicine in use.
_PARTS_WITH_INPUTS = re.compile(
    r"problem|diagnos|history|\blab|result|finding|vital|smoking|social|obstetric|pregnan|surg"
    r"|\border(?! template)|chart|demograph|med list|fill status|outside|external",
    re.IGNORECASE,
)
_NOT_ACCEPTABLE_TYPES = ("Patient", "AllergyIntolerance", "FamilyMemberHistory", "Encounter")
_LONGEST_PART = 60

_LIST_WARNINGS = {
    "confidential-items": "The source withheld confidential items.",
    "data-in-transit": "Part of the record is still in transit from a previous practice.",
    "data-awaiting-filing": "The source holds items that are not yet filed.",
}
# GP Connect's lists (SNOMED CT) and a patient summary's sections (LOINC), by what they hold.
_HOLDS = {
    "933361000000108": "MedicationRequest",
    "886921000000105": "AllergyIntolerance",
    "1103671000000101": "AllergyIntolerance",
    "10160-0": "MedicationRequest",
    "11450-4": "Condition",
    "48765-2": "AllergyIntolerance",
}


_FATAL = ("Patient", "OperationOutcome", *OTHER_VERSIONS)
_MOST_SHARED = 100
_CLINICAL = (fhir.Condition, fhir.Observation, fhir.MedicationUse)
# These cannot hold one of our inputs.
_NO_INPUTS = """Immunization Location Organization Practitioner PractitionerRole Provenance
    RelatedPerson"""
_UNREAD: set[type] = {fhir.Resource, fhir.ServiceRequest, fhir.RiskAssessment}
_UNREAD |= {*fhir.INCIDENTAL.values()}
_UNREAD |= {kind for name, kind in fhir.SKIPPED.items() if name not in _NO_INPUTS.split()}


def reports_failure(outcome: fhir.OperationOutcome) -> bool:
    return any(
        issue.severity in ("error", "fatal")
        or (issue.severity == "warning" and issue.code in _FAILED_ISSUES)
        for issue in outcome.issue
    )


def says_unsupported(answer: fhir.Resource) -> bool:
    """Whether it says that there is no such thing to search, and reports nothing else."""
    issues = answer.issue if isinstance(answer, fhir.OperationOutcome) else ()
    return bool(issues) and all(issue.code in ("not-supported", "not-found") for issue in issues)


def can_be_accepted(warning: str) -> bool:
    """Whether a site may declare that this withheld "Type - Part" holds nothing that we read."""
    resource_type, _, part = warning.partition(" - ")
    if resource_type not in fhir.READ or resource_type in _NOT_ACCEPTABLE_TYPES:
        return False
    return bool(part.strip()) and not _PARTS_WITH_INPUTS.search(part)


def outcome_gaps(
    outcome: fhir.OperationOutcome,
    searched: str,
    vocabulary: Vocabulary,
    accepted: Collection[str] = (),
) -> Iterator[Gap]:
    """Each warning is judged by what it names. An accepted one is still told, as a note."""
    for issue in outcome.issue:
        codes = {coding.code for coding in issue.details.coding}
        words = f"{issue.diagnostics}. {issue.details.wording}"
        if named := _NAMED_PART.findall(words):
            for kind, part in named:
                yield _withheld(kind, part.strip(), vocabulary, accepted)
        elif _EPIC_GENERAL_NOTICE in codes or _GENERAL_NOTICE.search(words):
            yield Gap(
                "The server says that it shows only what this user may see.", severity="minor"
            )
        elif _EPIC_NO_RESULTS not in codes and (
            issue.code in _WITHHELD_ISSUES or _WITHHELD_WORDS.search(words)
        ):
            reason = "The server warned that it may have withheld items."
            yield Gap(reason, vocabulary.could_hold(searched), "unread")


def _withheld(
    resource_type: str, part: str, vocabulary: Vocabulary, accepted: Collection[str]
) -> Gap:
    name = f"{resource_type} ({part})" if part else resource_type
    reason = f"The server withheld {name[:_LONGEST_PART]}."
    is_searched = resource_type in fhir.READ and resource_type not in (
        "ServiceRequest",
        "RiskAssessment",
    )
    if not is_searched or _UNREAD_PARTS.search(part):
        return Gap(reason, severity="minor")
    main_part = _MAIN_PARTS.get(resource_type)
    if main_part and (not part or main_part.match(part)):
        return vocabulary.failure(resource_type, reason)
    warning = f"{resource_type} - {part}"
    if warning.lower() in map(str.lower, accepted) and can_be_accepted(warning):
        return Gap(reason, severity="minor")
    return Gap(reason, vocabulary.could_hold(resource_type), "unread")


def unread_in_place_of_clinical(kinds: Collection[type]) -> set[type]:
    """The types that we do not read, such as claims, if a record has them and nothing clinical."""
    if any(issubclass(kind, _CLINICAL) for kind in kinds):
        return set()
    return _UNREAD.intersection(kinds)


def content_gaps(kinds: Collection[type], vocabulary: Vocabulary) -> Iterator[Gap]:
    if unread_in_place_of_clinical(kinds):
        reason = (
            "The record has no diagnoses, results or medicines, only resources that we do not "
            "read, such as claims or documents."
        )
        yield Gap(reason, vocabulary.everything, "unread")


def read_list(source: fhir.List, record: Record, vocabulary: Vocabulary) -> None:
    for extension in source.extension:
        if "ListWarningCode" in extension.url:
            reason = _LIST_WARNINGS.get(extension.valueCode, "The source says a list is not whole.")
            holds = _holds(source.code) or "Observation"
            record.gaps.append(Gap(reason, vocabulary.could_hold(holds), "unread"))


def read_composition(summary: fhir.Composition, record: Record, vocabulary: Vocabulary) -> None:
    for section in summary.section:
        reasons = {coding.code for coding in section.emptyReason.coding}
        if reasons - {"nilknown"} and (holds := _holds(section.code)):
            reason = f"The patient summary has no information for {holds}."
            record.gaps.append(Gap(reason, vocabulary.could_hold(holds), "unread"))


def _holds(concept: fhir.Concept) -> str:
    return next((_HOLDS[each.code] for each in concept.coding if each.code in _HOLDS), "")


def consequences(
    broken: fhir.Unreadable, searched: str, vocabulary: Vocabulary
) -> tuple[Gap, list[Entry]]:
    """The gap that it leaves, and the diagnoses that it names, for the clinician to confirm."""
    day = day_if_valid(broken.time)
    code, valuesets, named = broken.code, vocabulary.could_hold(broken.type or searched), []
    if broken.type == "Medication":
        valuesets = frozenset()  # whatever refers to it is reported as unidentified
    elif code and (code.wording or any(each.code and each.system for each in code.coding)):
        if broken.type.startswith("Medication"):
            names = {match.valueset for match in vocabulary.medicine(code, "")}
            valuesets = valuesets if UNIDENTIFIED in names else frozenset(names)
        elif broken.type in ("Condition", "Observation", "Procedure"):
            meanings = [vocabulary.meaning(each) for each in (code, *(broken.parts or ()))]
            named = [match for each in meanings for match in (*each.findings, *each.suggestions)]
            names = {match.valueset for each in meanings for match in (*each.measures, *named)}
            names |= {meanings[0].question, *(PRESSURES if "bp_panel" in names else ())}
            unread = vocabulary.unread(code) if broken.type == "Condition" else None
            if broken.parts is not None and (not unread or unread.category == "english"):
                valuesets = frozenset(names - {""})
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
    return by_kind(distinct) if is_flood(distinct) else distinct


def is_flood(distinct: Collection[Gap]) -> bool:
    return len(distinct) > _MOST_SHARED


def by_kind(gaps: Collection[Gap]) -> list[Gap]:
    reason = "Many entries could not be read, and do not say whose they are."
    return [*dict.fromkeys(replace(gap, reason=reason, day=UNDATED) for gap in gaps)]
