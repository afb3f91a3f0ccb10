"""Reads a site's FHIR ValueSets and ConceptMaps as rules."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from user_input.errors import BadInput
from valuesets.branches import Span, from_pattern
from valuesets.code_systems import BRANCHED, as_written, system_name
from valuesets.fhir_export import URL
from valuesets.index import Index, place
from valuesets.valueset import EXCLUDED, Rule


class Target(msgspec.Struct):
    code: str = ""
    equivalence: str = "equivalent"
    relationship: str = ""
    dependsOn: list[Any] = []


class Concept(msgspec.Struct):
    code: str = ""
    display: str = ""
    system: str = ""
    target: list[Target] = []
    contains: list["Concept"] = []


class Filter(msgspec.Struct):
    property: str
    op: str
    value: str


class Selection(msgspec.Struct):
    system: str = ""
    valueSet: list[str] = []
    concept: list[Concept] = []
    filter: list[Filter] = []


class Compose(msgspec.Struct):
    include: list[Selection] = []
    exclude: list[Selection] = []


class Expansion(msgspec.Struct):
    total: int = 0
    contains: list[Concept] = []


class ValueSet(msgspec.Struct, tag_field="resourceType", tag="ValueSet"):
    id: str = ""
    name: str = ""
    url: str = ""
    version: str = ""
    compose: Compose = msgspec.field(default_factory=Compose)
    expansion: Expansion | None = None


class Group(msgspec.Struct):
    source: str
    target: str
    element: list[Concept]


class ConceptMap(msgspec.Struct, tag_field="resourceType", tag="ConceptMap"):
    group: list[Group]


class Entry(msgspec.Struct):
    resource: ValueSet | ConceptMap


class Bundle(msgspec.Struct, tag_field="resourceType", tag="Bundle"):
    entry: list[Entry]


def decode(text: str) -> list[ValueSet | ConceptMap]:
    """Through `json`, whose errors have a line."""
    found = json.loads(text, object_pairs_hook=_without_repeats)
    top: Any = msgspec.convert(found, ValueSet | ConceptMap | Bundle)
    return [entry.resource for entry in top.entry] if isinstance(top, Bundle) else [top]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of two lists under one key, `json` would silently drop the first."""
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} stands twice in one object")
    return found


IMPLIED = 0  # the line of a rule that follows from an edited export without standing in it

# The source is no broader than the target. The last of each is R5's word.
_SAFE_MAPPINGS = ("equal", "equivalent", "wider", "subsumes", "source-is-narrower-than-target")
_NO_MAPPING = ("unmatched", "disjoint", "not-related-to")
_EXCEPTION = "exception"  # the note on a code that a branch's pattern leaves out


class _Refused(Exception):
    """Carries the text at fault, and the problem."""


def read_rules(path: Path, index: Index) -> Iterator[tuple[int, Rule]]:
    """Unchecked rules, each with the line on which its code first stands."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        for string in re.findall(r'"([^"]*)"', line):
            lines.setdefault(string.replace("\\\\", "").rstrip(".*"), number)

    def line_of(string: str) -> int:
        return lines.get(string.replace("\\", "").rstrip(".*"), 1)

    try:
        for resource in decode(text):
            if isinstance(resource, ConceptMap):
                stated, implied = _mapped(resource, index), list[Rule]()
            else:
                stated, implied = _changes(resource, index)
            yield from ((line_of(rule.code), rule) for rule in stated)
            yield from ((IMPLIED, rule) for rule in implied)
    except json.JSONDecodeError as error:
        raise BadInput(
            f"{path}, line {error.lineno}: not valid JSON in UTF-8: {error.msg}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{path}, line 1: not a ValueSet or ConceptMap that we can read: {error}"
        ) from None
    except _Refused as error:
        at_fault, problem = error.args
        raise BadInput(f"{path}, line {line_of(at_fault)}: {problem}") from None


def _changes(valueset: ValueSet, index: Index) -> tuple[list[Rule], list[Rule]]:
    """The rules that a ValueSet states, and those that it implies.

    One of our exports, known by its URL, is the whole category. Any other only adds and excludes.
    """
    exported = valueset.url.startswith(URL)
    id_ = valueset.url.removeprefix(URL) if exported else valueset.id or valueset.name
    name, _, category = id_.replace("-", "_").partition(".")
    rules = _listed(valueset, Rule(name, "", "", category, "", ""), exported)
    if not rules:
        raise _Refused(id_, f"the ValueSet {id_!r} holds no code")
    if not exported or name not in index.valuesets:
        return rules, []

    def is_member(rule: Rule) -> bool:
        return rule.category != EXCLUDED and category in ("", rule.category)

    def stands(rule: Rule) -> bool:
        ours = shipped.get(place(rule))
        if ours is None or is_member(ours) != is_member(rule):
            return False
        return is_member(rule) or rule.note == _EXCEPTION or ours.category == EXCLUDED

    shipped = {place(r): r for r in index.valuesets[name].rules if r.system != "name"}
    edits = [rule for rule in rules if not stands(rule)]
    listed = set(map(place, rules))
    branches = {rule for rule in rules if "*" in rule.code and is_member(rule)}
    branched = Span(branches)
    excepted = Span(rule for rule in rules if rule.note == _EXCEPTION)
    deleted = [
        replace(rule, category=EXCLUDED)
        for key, rule in shipped.items()
        if is_member(rule) and key not in listed and (rule not in branched or rule in excepted)
    ]
    if deleted and valueset.version.partition("+")[0] != index.version:
        raise _Refused(
            valueset.version,
            f"this was exported by another release, and lacks {deleted[0].code}, which may be new: "
            "edit a fresh export, or delete the url so that the file only adds and excludes",
        )
    # A site's branch prevails over all of ours beneath it, so those that should stand are restated.
    excluded = Span(rule for rule in rules if rule.category == EXCLUDED and not rule.note)
    changed = Span(rule for rule in (*edits, *deleted) if rule.system in BRANCHED)
    added = Span(rule for rule in edits if rule.system in BRANCHED and rule in branches)
    restated = [
        rule
        for rule in shipped.values()
        if rule in changed
        and not (is_member(rule) and rule in excluded)
        and (is_member(rule) or rule not in added or rule in excepted)
    ]
    # Likewise an ICPC-1 rubric prevails over its subtitles.
    rubrics = tuple(f"{rule.code}." for rule in (*edits, *deleted) if rule.system == "icpc1")
    subtitles = (r for r in shipped.values() if r.system == "icpc1" and r.code.startswith(rubrics))
    restated += [rule for rule in subtitles if not is_member(rule)]
    stated = [rule for rule in edits if rule.note != _EXCEPTION]
    return stated, [rule for rule in edits if rule.note == _EXCEPTION] + deleted + restated


def _listed(valueset: ValueSet, blank: Rule, exported: bool) -> list[Rule]:
    compose = valueset.compose
    if valueset.expansion and not exported:
        concepts = list(_flattened(valueset.expansion.contains))
        if len(concepts) < valueset.expansion.total:
            raise _Refused("total", "this is only one page of the expansion")
        included = [
            _rule(blank, each.system, each.code, each.display) for each in concepts if each.code
        ]
        # The expansion has applied the filters; a listed code may still be one of ours.
        exclusions = [each for each in compose.exclude if each.concept]
    else:
        included = [rule for each in compose.include for rule in _selected(each, blank)]
        exclusions = compose.exclude
    removed = [
        rule for each in exclusions for rule in _selected(each, replace(blank, category=EXCLUDED))
    ]
    members, gone = {place(rule) for rule in included if not rule.note}, Span(removed)
    return removed + [
        rule for rule in included if not (rule.note and place(rule) in members) and rule not in gone
    ]


def _rule(blank: Rule, system: str, code: str, term: str = "") -> Rule:
    written = as_written(system, code)
    return replace(blank, system=written.system, code=written.code or code.strip(), term=term)


def _flattened(concepts: list[Concept]) -> Iterator[Concept]:
    for concept in concepts:
        yield concept
        yield from _flattened(concept.contains)


def _selected(selection: Selection, blank: Rule) -> Iterator[Rule]:
    system = system_name(selection.system)
    if selection.valueSet or bool(selection.concept) + len(selection.filter) != 1:
        at_fault = selection.valueSet[0] if selection.valueSet else selection.system
        raise _Refused(at_fault, "list the codes, or give one filter, or expand the ValueSet")
    for concept in selection.concept:
        yield _rule(blank, selection.system, concept.code, concept.display)
    for each in selection.filter:
        codes = {
            "is-a": [each.value.rstrip(".") + "*"],
            "regex": from_pattern(system, each.value),
        }.get(each.op)
        if (
            not codes
            or system not in BRANCHED
            or each.property not in ("code", "concept")
            or (each.op == "is-a" and "-" in each.value)
            or (codes[1:] and blank.category == EXCLUDED)
        ):
            raise _Refused(
                each.value,
                f"only an is-a or a prefix filter on a code of {', '.join(BRANCHED)} can be read: "
                "expand the ValueSet",
            )
        yield _rule(blank, selection.system, codes[0])
        exception = replace(blank, category=EXCLUDED, note=_EXCEPTION)
        yield from (_rule(exception, selection.system, code) for code in codes[1:])


def _mapped(concept_map: ConceptMap, index: Index) -> list[Rule]:
    """A local code means whatever its target means."""
    rules = [
        Rule(rule.valueset, group.source, each.code, rule.category, each.display or rule.term, "")
        for group in concept_map.group
        for each in group.element
        for target in each.target
        for rule in _meanings(each.code, group.target, target, index)
    ]
    if not rules:
        raise _Refused("ConceptMap", "no target of the ConceptMap is in any of our value sets")
    return rules


def _meanings(code: str, system: str, target: Target, index: Index) -> list[Rule]:
    relation = "conditional" if target.dependsOn else target.relationship or target.equivalence
    meanings = [] if relation in _NO_MAPPING else index.match(system, target.code)
    if meanings and relation not in _SAFE_MAPPINGS:
        raise _Refused(code, f"the mapping of {code} is {relation}, which proves nothing")
    return meanings
