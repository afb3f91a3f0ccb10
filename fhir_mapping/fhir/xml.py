"""FHIR XML to its JSON form, guided by the types that we read."""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import msgspec
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from msgspec import inspect

from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode, refuse_if_dense
from user_input.errors import BadInput

_FHIR = "{http://hl7.org/fhir}"
_CHUNK = 2**15
_TYPES = fhir.READ | fhir.INCIDENTAL | fhir.SKIPPED


def _decimal(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


_PRIMITIVES: dict[type, Callable[[str], Any]] = {
    inspect.BoolType: {"true": True, "false": False}.__getitem__,
    inspect.IntType: int,
    inspect.FloatType: _decimal,
}

# What lies in the fields that are left undecoded. Any other holds one concept.
_DEFERRED: dict[str, Any] = {
    "period": fhir.Period,
    "managingOrganization": fhir.Reference,
    "generalPractitioner": tuple[fhir.Reference, ...],
    "reasonReference": tuple[fhir.Reference, ...],
    "diagnosis": tuple[fhir.Diagnosis, ...],
    "note": tuple[fhir.Annotation, ...],
    "identifier": tuple[fhir.Identifier, ...],
    **dict.fromkeys(
        ("type", "reasonCode", "reason", "complication", "conclusionCode", "interpretation"),
        tuple[fhir.Concept, ...],
    ),
}

Convert = Callable[[Element], Any]


def decode_xml(text: str) -> fhir.Resource:
    refuse_if_dense(text, "<")
    try:
        # A DTD can come only before the root, so the much faster plain parser may read the rest.
        _, root = next(iterparse(io.StringIO(text), ("start",), forbid_dtd=True))
        if not root.tag.startswith(_FHIR):
            raise BadInput("not FHIR XML: the root is not in the namespace http://hl7.org/fhir")
        return decode(msgspec.json.encode(_resource(root, _children_of_root(text))))
    except (ParseError, LookupError) as error:
        raise BadInput(f"not valid XML: {error}") from None
    except DefusedXmlException:
        raise BadInput("FHIR XML may not hold a DTD or entities") from None
    except RecursionError:
        raise BadInput("the XML is nested too deeply") from None


def _children_of_root(text: str) -> Iterator[Element]:
    """Each is dropped once read: the whole tree would take ten times the size of its text."""
    builder = TreeBuilder()
    document = builder.start("document", {})
    parser = XMLParser(target=builder)
    for start in range(0, len(text), _CHUNK):
        parser.feed(text[start : start + _CHUNK])
        for root in document:
            yield from root[:-1]  # the last may still be open
            del root[:-1]
    parser.close()
    yield from document[0]


def _resource(element: Element, children: Iterable[Element]) -> dict[str, Any]:
    name = element.tag.removeprefix(_FHIR)
    struct = _TYPES.get(name, fhir.Clinical)
    return {"resourceType": name, **_object(struct, element, children)}


def _object(struct: type, element: Element, children: Iterable[Element]) -> dict[str, Any]:
    fields = _fields(struct)
    data: dict[str, Any] = element.attrib.copy()
    for child in children:
        if child.tag in fields:
            name, repeats, convert = fields[child.tag]
            if f"{_FHIR}_{name}" in fields and len(child):
                data[f"_{name}"] = {}  # JSON puts a primitive's extensions under this name
            if repeats:
                data.setdefault(name, []).append(convert(child))
            else:
                # A repeat of a single field becomes a list, which then fails as it would in JSON.
                data[name] = [data[name], convert(child)] if name in data else convert(child)
    return data


@cache
def _fields(struct: type) -> dict[str, tuple[str, bool, Convert]]:
    """By tag: the name in JSON, whether it repeats, and how to read it."""
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    fields = {}
    for field in info.fields:
        name, whole = field.encode_name, field.type
        if isinstance(whole, inspect.RawType) and name in _DEFERRED:
            whole = inspect.type_info(_DEFERRED[name])
        kind = getattr(whole, "item_type", whole)
        fields[_FHIR + name] = name, kind is not whole, _converter(name, kind)
    return fields


def _converter(name: str, kind: inspect.Type) -> Convert:
    kind = kind.types[0] if isinstance(kind, inspect.UnionType) else kind
    struct = fhir.Concept if isinstance(kind, inspect.RawType) else getattr(kind, "cls", None)
    primitive = _PRIMITIVES.get(type(kind))

    def convert(element: Element) -> Any:
        if (text := element.get("value")) is not None:
            return _parsed(primitive, text) if primitive else text
        if name in ("resource", "contained") and len(element):
            return _resource(element[0], element[0])
        # A primitive may have extensions and no value.
        return struct and _object(struct, element, element)

    return convert


def _parsed(primitive: Callable[[str], Any], text: str) -> Any:
    """Text that does not fit its type stays text, to be reported as it would be in JSON."""
    try:
        return primitive(text)
    except (KeyError, ValueError):
        return text
