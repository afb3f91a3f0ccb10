"""What no one patient's entries hold, but any patient's record may need.

It is settled once. Whatever can grow with the run goes in a directory, to be looked up by key.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from cds_service.ehr.bulk.manifests import cause_in
from cds_service.population.pipeline import scratch, spills
from cds_service.population.pipeline.job import Job
from cds_service.population.pipeline.sorting import NAMES, Sorted
from cds_service.store import directory
from fhir_mapping.concepts import Vocabulary
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.bundles import current_entries
from fhir_mapping.readers.builder import RecordBuilder
from fhir_mapping.readers.gaps import by_kind, is_flood, reports_failure
from fhir_mapping.record import Gap
from user_input.errors import BadInput

_COMMON, _DIRECTORY = "common", "common.db"
_RESOURCES: msgspec.json.Decoder[fhir.Resource] = msgspec.json.Decoder(fhir.AnyResource)
_ENTRY = msgspec.json.Decoder(fhir.BundleEntry)


class Common(msgspec.Struct):
    gaps: list[Gap] = []  # they concern everyone
    has_acute_encounters: bool = False  # that name no subject
    has_contested_ids: bool = False


class Shared:
    """Answers one task's questions."""

    def __init__(self, job: Job) -> None:
        self.common = scratch.load(job.path(_COMMON), Common)
        self._directory = directory.Directory(job.path(_DIRECTORY))

    def medication(self, id_: str) -> fhir.BundleEntry | None:
        return next(map(_ENTRY.decode, self._directory.get(f"Medication/{id_}")), None)

    def is_acute(self, encounter: str) -> bool:
        return bool(self._directory.get(f"Encounter/{encounter}"))

    def has_contested_claim(self, patient: str) -> bool:
        """Whether they are one of too many who go by another record's id."""
        return self.common.has_contested_ids and bool(self._directory.get(f"Patient/{patient}"))

    def close(self) -> None:
        self._directory.close()


def settle(job: Job, found: Sorted, unread: list[str]) -> Common:
    """`unread` are the types that a server would not export."""
    if not (path := job.path(_COMMON)).exists():
        unowned = _Unowned(job.assessor().vocabulary, unread)

        def pairs() -> Iterator[tuple[str, bytes]]:
            for id_, entry in spills.read_sections(job, found.spills, spills.MEDICATIONS):
                yield f"Medication/{id_}", entry
            for _, encoded in spills.read_sections(job, found.spills, spills.UNOWNED):
                yield from ((f"Encounter/{id_}", b"") for id_ in unowned.read(bundle_of(encoded)))
            for patient in _claimants(job.path(NAMES), found.contested):
                yield f"Patient/{patient}", b""

        directory.build(job.path(_DIRECTORY), pairs(), choose=_current_medication)
        scratch.save(
            path, Common(unowned.gaps, unowned.has_acute_encounters, bool(found.contested))
        )
    return scratch.load(path, Common)


def bundle_of(encoded: bytes) -> fhir.Bundle:
    entries: list[fhir.BundleEntry] = []
    links: tuple[fhir.Link, ...] = ()
    for resource in _RESOURCES.decode_lines(encoded):
        if type(resource) is fhir.Bundle:
            entries += resource.entry
            links += resource.link
        else:
            entries.append(fhir.BundleEntry("", resource))
    return fhir.Bundle(link=links, entry=entries)


class _Unowned:
    """Reads the entries that name no patient."""

    def __init__(self, vocabulary: Vocabulary, unread: list[str]) -> None:
        self._vocabulary = vocabulary
        self._gaps = dict.fromkeys(
            Gap(f"{name} could not be read.", vocabulary.could_hold(name), "minor")
            for name in unread
        )
        self._flooded = self.has_acute_encounters = False

    def read(self, bundle: fhir.Bundle) -> set[str]:
        """Returns the ids of its acute Encounters."""
        reader = RecordBuilder(self._vocabulary)
        reader.add([fhir.BundleEntry("", bundle)])
        reader.records()
        for gap in reader.gaps:
            if gap.severity == "fatal":
                raise BadInput(f"the export is not whole: {_cause(bundle) or gap.reason}")
        self._gaps |= dict.fromkeys(by_kind(reader.gaps) if self._flooded else reader.gaps)
        if not self._flooded and is_flood(self._gaps):
            self._flooded, self._gaps = True, dict.fromkeys(by_kind(self._gaps))
        self.has_acute_encounters |= bool(reader.unowned_encounters)
        return reader.unowned_encounters

    @property
    def gaps(self) -> list[Gap]:
        return [*self._gaps]


def _claimants(names: Path, contested: Iterable[str]) -> Iterator[str]:
    if contested:
        with closing(directory.Directory(names)) as bearers:
            for name in contested:
                yield from map(bytes.decode, bearers.get(name))


def _current_medication(versions: list[bytes]) -> bytes | None:
    """If two different Medications have the id, the medicine stays unidentified."""
    current = current_entries([*map(_ENTRY.decode, versions)])
    is_clear = len({repr(each.resource) for each in current}) == 1
    return msgspec.json.encode(current[0]) if is_clear else None


def _cause(bundle: fhir.Bundle) -> str:
    for entry in bundle.entry:
        if isinstance(entry.resource, fhir.OperationOutcome) and reports_failure(entry.resource):
            return cause_in(entry.resource.issue)
    return ""
