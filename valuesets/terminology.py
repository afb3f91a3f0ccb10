"""The parts of FHIR's terminology resources that a site's files are read for."""

import json
from collections import Counter
from typing import Any

import msgspec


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
