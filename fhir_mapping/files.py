"""Reads documents as users save them: a Bundle or NDJSON, JSON or XML, gzipped or not."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterable
from itertools import islice
from math import inf
from pathlib import Path

from fhir_mapping import wire
from fhir_mapping.decoding import decode, decode_lines, refuse_if_dense
from fhir_mapping.queries import REQUIRED
from fhir_mapping.reader import Reader
from fhir_mapping.record import Record
from fhir_mapping.vocabulary import Vocabulary
from valuesets.errors import BadInput

MAX_BYTES = 256 * 2**20
_LINE = re.compile(r"\S.*")


def read_file(path: Path) -> list[wire.Resource]:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_BYTES + 1))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def parse(data: bytes, limit: int = MAX_BYTES) -> list[wire.Resource]:
    """The resources at the top of a document: one, or one for each line of NDJSON."""
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"damaged gzip data: {error}") from None
    if len(data) > limit:
        raise BadInput(f"larger than the limit of {limit // 2**20} MiB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise BadInput(f"not Unicode text, which FHIR requires: {error}") from None
    start = text[:4096].lstrip()
    if not start and not text.strip():
        return []
    if start.startswith("<"):
        from fhir_mapping.xml import decode_xml

        return [decode_xml(text.lstrip())]
    try:
        return [decode(text)]
    except BadInput:
        first, *others = islice(_LINE.finditer(text), 2)
        if not (others and first[0].rstrip().endswith("}")):
            raise
    refuse_if_dense(text)
    return decode_lines(text) or [*map(_decode_line, _LINE.finditer(text))]


def _decode_line(line: re.Match[str]) -> wire.Resource:
    try:
        return decode(line[0].removeprefix("\ufeff"))
    except BadInput as error:
        # Nobody can tell whose entry a broken line held, so nobody's record is whole.
        number = line.string.count("\n", 0, line.start()) + 1
        raise BadInput(f"line {number}: {error}") from None


def read_records(
    documents: Iterable[list[wire.Resource]], vocabulary: Vocabulary, most_patients: float = inf
) -> list[Record]:
    """A Record for each patient.

    A Bundle that holds its Patient stands alone, since two files may use one id for two people.
    Everything else is pooled, as the files of an export or the answers to several searches are.
    """
    resources = [resource for document in documents for resource in document]
    bundles = [each for each in resources if isinstance(each, wire.Bundle)]
    loose = [wire.BundleEntry("", each) for each in resources if not isinstance(each, wire.Bundle)]
    if not loose and all(map(_holds_a_patient, bundles)):
        groups = [[bundle] for bundle in bundles]
    else:
        groups = [[*bundles, wire.Bundle(entry=loose)]]
    records: list[Record] = []
    for group in groups:
        reader = Reader(vocabulary)
        reader.add(wire.BundleEntry("", bundle) for bundle in group)
        if len(records) + len(reader.patients) > most_patients:
            raise BadInput(
                f"there are over {most_patients:,} patients: use `heartcards population`"
            )
        records += reader.records()
    if not records:
        raise BadInput("there is no Patient resource, so nobody to assess")
    exported = {entry.resource.id for entry in loose if isinstance(entry.resource, wire.Patient)}
    if exported:
        present = [*resources, *(entry.resource for bundle in bundles for entry in bundle.entry)]
        types = {
            each.type if isinstance(each, wire.Unreadable) else type(each).__name__
            for each in present
        }
        lacking = [vocabulary.failure(name, reason) for name, reason in lacks(types)]
        for record in records:
            record.gaps += lacking if record.patient in exported else []
    return records


def lacks(types: Collection[str]) -> list[tuple[str, str]]:
    """The required types that an export does not have, each with what that means."""
    return [
        (name, f"The export has no {name} resources, so it is not whole.")
        for name in REQUIRED
        if name not in types
    ]


def _holds_a_patient(bundle: wire.Bundle) -> bool:
    return any(isinstance(entry.resource, wire.Patient) for entry in bundle.entry)
