"""Bytes to resources: one typed pass, and entry by entry only after an error."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, ValidationError

from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.mending import as_code, mend
from user_input.errors import BadInput

T = TypeVar("T")
Json = bytes | str | Raw
Fields = dict[str, Raw]  # an object's members, still as JSON

# Ignoring these would read as "takes no medicines".
OTHER_VERSIONS = {"MedicationOrder", "MedicationPrescription", "MedicationUsage"}
_TIME_FIELDS = ("effectiveDateTime", "onsetDateTime", "authoredOn", "performedDateTime")
_WORTH_MENDING = {"contained", "conclusionCode"}

_DECODER: msgspec.json.Decoder[fhir.Resource] = msgspec.json.Decoder(fhir.AnyResource)
_ENTRY = msgspec.json.Decoder(fhir.BundleEntry)
_NAMES = (
    *("resourceType", "subject", "patient", "status", "code", "medicationCodeableConcept"),
    *("component", "valueCodeableConcept", "contained", "conclusionCode"),
    *(*_TIME_FIELDS, *fhir.Bundle.__struct_fields__, *fhir.BundleEntry.__struct_fields__),
)
_FIELDS = msgspec.json.Decoder(
    msgspec.defstruct("Fields", [(n, Raw, fhir.NOT_SENT) for n in {*_NAMES}])
)
_RESOURCE_TYPE = re.compile(r"[A-Z][A-Za-z]{2,40}")
# DeviceRequest is a real type, and no misspelling of ServiceRequest.
_BY_LOWER_CASE = {name.lower(): name for name in fhir.READ if name != "ServiceRequest"}
# Without types to guide it, decoding takes far more time and memory.
_DEEPEST_BUNDLE, _MOST_ENTRIES, _LARGEST_RESOURCE, _LARGEST_CONCEPT = 8, 500_000, 2**20, 2**15
_ALWAYS_SAFE_BYTES = 8 * 2**20
_FEWEST_BYTES_A_NODE = 12  # real records have twice this or more


def decode(data: Json) -> fhir.Resource:
    """Malformed entries of a Bundle become `Unreadable`."""
    resource = decode_json(data, _DECODER, _salvage)
    if isinstance(resource, fhir.Unreadable) and not resource.type:
        raise BadInput("not a FHIR resource: it has no resourceType")
    return resource


def decode_contained(container: fhir.Clinical) -> list[fhir.Resource]:
    return [decode_json(each, _DECODER, _salvage) for each in container.contained]


def decode_json(data: Json, decoder: msgspec.json.Decoder[T], salvage: Callable[[Json], T]) -> T:
    """The decoder's type if the document fits it, else what `salvage` makes of it."""
    if not isinstance(data, Raw):
        refuse_if_dense(data)
    try:
        try:
            return decoder.decode(data)
        except ValidationError:
            return salvage(data)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadInput(f"not valid JSON: {error}") from None
    except RecursionError:
        raise BadInput("the JSON is nested too deeply") from None


def refuse_if_dense(data: bytes | str, marks: str = "{[,") -> None:
    """Millions of empty elements would take twenty times their size in memory."""
    if len(data) > _ALWAYS_SAFE_BYTES:
        typed: Any = marks if isinstance(data, str) else marks.encode()
        if max(map(data.count, typed)) * _FEWEST_BYTES_A_NODE > len(data):
            raise BadInput("not a FHIR record: it is mostly empty elements")


def decode_lines(data: bytes | str) -> list[fhir.Resource] | None:
    """None if a line is out of the ordinary, and they must be decoded one by one."""
    try:
        return _DECODER.decode_lines(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def decode_concept(deferred: bytes, or_code: bool = False) -> fhir.Concept:
    """Raises ValueError if it is malformed."""
    if deferred == b"null":
        return fhir.NO_CONCEPT
    if or_code and (code := decode_part(deferred, str)) is not None:
        return fhir.Concept(text=code)
    if len(deferred) > _LARGEST_CONCEPT or (concept := decode_part(deferred, fhir.Concept)) is None:
        raise ValueError("it has a code that is not a CodeableConcept")
    return concept


def decode_part(deferred: Json, kind: type[T]) -> T | None:
    """None if it was not sent, or is malformed."""
    if deferred is fhir.NOT_SENT or len(deferred) > _LARGEST_RESOURCE:
        return None
    try:
        try:
            return msgspec.json.decode(deferred, type=kind)
        except ValidationError:
            return msgspec.convert(_plain(deferred), kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def decode_concepts(deferred: Json) -> list[fhir.Concept]:
    """Of a field that may hold one concept or several. Empty if it is malformed."""
    if one := decode_part(deferred, fhir.Concept):
        return [one]
    return decode_part(deferred, list[fhir.Concept]) or []


def _plain(data: Json) -> Any:
    """FHIR forbids nulls, but serialisers write them for fields that are not set."""

    def without_nulls(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_nulls(each) for key, each in value.items() if each is not None}
        if isinstance(value, list):
            return [without_nulls(each) for each in value if each is not None]
        return value

    if len(data) > _LARGEST_RESOURCE:
        raise ValidationError("it is irregular, and too large to mend")
    return without_nulls(msgspec.json.decode(data))


def _fields(data: Json) -> Fields:
    try:
        fields = msgspec.structs.asdict(_FIELDS.decode(data))
    except ValidationError:
        return {}
    return {key: each for key, each in fields.items() if each != fhir.NOT_SENT}


def _part(fields: Fields, kind: type[T], *keys: str) -> T | None:
    return next((decode_part(fields[key], kind) for key in keys if key in fields), None)


def _salvage(data: Json, depth: int = 0) -> fhir.Resource:
    fields = _fields(data)
    name = _part(fields, str, "resourceType") or ""
    if not _RESOURCE_TYPE.fullmatch(name):
        return _unreadable(fields, "", "it has no resourceType")
    if name == "Bundle":
        return _bundle(fields, depth + 1)
    if name in fhir.READ or (name in fhir.INCIDENTAL and fields.keys() & _WORTH_MENDING):
        try:
            return _tidied(data)
        except ValidationError as error:
            return _unreadable(fields, name, re.sub("enum value .* - at", "code - at", str(error)))
    if name in OTHER_VERSIONS:
        return _unreadable(fields, name, "it belongs to a FHIR version other than R4 or STU3")
    if meant := _misspelt(name):
        return _unreadable(fields, meant, f"its type is written {name}")
    return fhir.Resource()


@lru_cache(maxsize=256)
def _misspelt(name: str) -> str:
    """The type that we read and that this nearly names. No real type comes so near."""
    similar = get_close_matches(name.lower(), _BY_LOWER_CASE, n=1, cutoff=0.82)
    return _BY_LOWER_CASE[similar[0]] if similar else ""


def _tidied(data: Json) -> fhir.Resource:
    resource = _plain(data)
    mend(resource)
    return _DECODER.decode(msgspec.json.encode(resource))


def _bundle(fields: Fields, depth: int) -> fhir.Bundle:
    if depth > _DEEPEST_BUNDLE:
        raise BadInput("Bundles are nested too deeply")
    try:
        entries = msgspec.json.decode(fields.pop("entry", b"[]"), type=list[Raw])
    except ValidationError:
        raise BadInput("malformed Bundle: `entry` is not a list") from None
    if len(entries) > _MOST_ENTRIES:
        raise BadInput(f"the Bundle has over {_MOST_ENTRIES:,} entries, and some are irregular")
    try:
        bundle = msgspec.convert(_plain(msgspec.json.encode(fields)), fhir.Bundle)
    except ValidationError as error:
        raise BadInput(f"malformed Bundle: {error}") from None
    bundle.entry = [_entry(each, depth) for each in entries if each != fhir.NOT_SENT]
    return bundle


def _entry(data: Raw, depth: int) -> fhir.BundleEntry:
    try:
        return _ENTRY.decode(data)
    except ValidationError:
        fields = _fields(data)
    # A resource may have been put straight into the list, without its envelope.
    if not fields or "resourceType" in fields:
        fields = {"resource": data}
    return fhir.BundleEntry(
        _part(fields, str, "fullUrl") or "",
        _salvage(fields["resource"], depth) if "resource" in fields else None,
        _part(fields, fhir.Exchange, "request"),
        _part(fields, fhir.Exchange, "response"),
        _part(fields, fhir.Search, "search"),
    )


def stand_in(resource: fhir.Clinical, problem: str) -> fhir.Unreadable:
    """For a resource that fitted its type, but could not be read."""
    return _unreadable(_fields(msgspec.json.encode(resource)), type(resource).__name__, problem)


class _Coded(fhir.Element, frozen=True):
    code: fhir.Concept = fhir.NO_CONCEPT


def _parts(fields: Fields) -> tuple[fhir.Concept, ...] | None:
    components = decode_part(fields.get("component", b"[]"), list[_Coded])
    answer = decode_part(fields.get("valueCodeableConcept", b"{}"), fhir.Concept)
    return None if components is None or answer is None else (answer, *(c.code for c in components))


def _unreadable(fields: Fields, resource_type: str, problem: str) -> fhir.Unreadable:
    return fhir.Unreadable(
        id=_part(fields, str, "id") or "",
        subject=_part(fields, fhir.Reference, "subject", "patient") or fhir.NO_REFERENCE,
        status=as_code(_part(fields, str, "status") or ""),
        type=resource_type,
        problem=problem,
        code=_part(fields, fhir.Concept, "code", "medicationCodeableConcept"),
        parts=_parts(fields),
        time=_part(fields, str, *_TIME_FIELDS) or "",
    )
