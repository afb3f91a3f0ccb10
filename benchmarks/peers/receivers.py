"""Flask services that only take the request in, and return a fixed card."""

import gc
import json
from xml.etree import ElementTree

import msgspec
from fhir.resources import R4B, STU3
from flask import Flask, request

CARDS = b'{"cards": [{"summary": "Fixed", "indicator": "info", "source": {"label": "peer"}}]}'


class Coding(msgspec.Struct, gc=False):
    system: str = ""
    code: str = ""


class Concept(msgspec.Struct, gc=False):
    coding: list[Coding] = []


class Quantity(msgspec.Struct, gc=False):
    value: float = 0
    code: str = ""


class Component(msgspec.Struct, gc=False):
    code: Concept | None = None
    valueQuantity: Quantity | None = None


class Resource(Component):
    """The least that any risk service must read: code, value, status and date."""

    resourceType: str = ""
    code: Concept | list[Concept] | None = None  # a list in a few types
    id: str = ""
    status: str = ""
    component: list[Component] = []
    medicationCodeableConcept: Concept | None = None
    effectiveDateTime: str = ""
    onsetDateTime: str = ""
    authoredOn: str = ""
    entry: list["Entry"] = []


class Entry(msgspec.Struct, gc=False):
    resource: Resource | None = None


class Call(msgspec.Struct):
    prefetch: dict[str, Resource]


gc.set_threshold(150_000)  # as `heartcards` does
app = Flask("receivers")
decoder = msgspec.json.Decoder(Call)
bundle_decoder = msgspec.json.Decoder(Resource)


@app.post("/floor")
def decode_only() -> bytes:
    decoder.decode(request.get_data())
    return CARDS


@app.post("/validate")
def validate() -> bytes:
    for resource in json.loads(request.get_data())["prefetch"].values():
        R4B.get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    return CARDS


@app.post("/floor/bundle")
def decode_bundle_only() -> bytes:
    body = request.get_data()
    (ElementTree.fromstring if body.startswith(b"<") else bundle_decoder.decode)(body)
    return CARDS


@app.post("/validate/<version>")
def validate_bundle(version: str) -> bytes:
    body, model = (
        request.get_data(),
        {"R4B": R4B, "STU3": STU3}[version].get_fhir_model_class("Bundle"),
    )
    (model.model_validate_xml if body.startswith(b"<") else model.model_validate_json)(body)
    return CARDS
