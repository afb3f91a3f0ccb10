"""What any second stage does: reads one partition's records, and saves its rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from cds_service.population.pipeline import scratch
from cds_service.population.pipeline.census import Census
from cds_service.population.pipeline.common import Common, Shared, bundle_of
from cds_service.population.pipeline.job import Job
from cds_service.population.pipeline.relevance import RelevanceFilter
from cds_service.population.pipeline.spills import Group
from cds_service.population.table import Row
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.files import MAX_BYTES
from fhir_mapping.fhir.references import References
from fhir_mapping.readers.builder import CONTESTED, RecordBuilder
from fhir_mapping.readers.medicines import medication as prescriptions
from fhir_mapping.readers.patient import practice_of
from fhir_mapping.record import Gap, Record
from user_input.errors import BadInput

_PLAIN = References()


class Subject(NamedTuple):
    record: Record
    patient: fhir.Patient
    visits: list[fhir.Encounter]
    practice: str


class Ranked(msgspec.Struct, array_like=True, gc=False):
    rank: tuple[float, str]
    row: Row
    resource: msgspec.Raw = fhir.NOT_SENT  # the row as FHIR


class Subjects(Protocol):
    """One task's patients, from an export or from a table."""

    census: Census
    common: Common

    def __iter__(self) -> Iterator[Subject]: ...


SecondStage = Callable[[Job, Subjects], Iterator[Ranked]]


def partition_task(job: Job, name: str, group: Group, stage: SecondStage) -> None:
    """The census is saved last: it marks the task as done."""
    with closing(Shared(job)) as shared:
        partition = Partition(job, group, shared)
        save_rows(job.path(f"{name}.rows"), stage(job, partition))
    partition.census.unrecognised = partition.relevance.unrecognised()
    scratch.save(job.path(name), partition.census)


def save_rows(path: Path, ranked: Iterator[Ranked]) -> None:
    rows = sorted((each.rank, msgspec.json.encode(each)) for each in ranked)
    scratch.write(path, (row + b"\n" for _, row in rows))


def saved_rows(path: Path) -> Iterator[Ranked]:
    """The file is open only while it is read, since a run merges more of them than may be open."""
    decoder, offset = msgspec.json.Decoder(Ranked), 0
    while True:
        with path.open("rb") as file:
            file.seek(offset)
            lines, offset = file.readlines(2**14), file.tell()
        if not lines:
            return
        yield from map(decoder.decode, lines)


class Partition:
    """Reads each patient apart, so that nobody's row depends on who shares the partition."""

    def __init__(self, job: Job, group: Group, shared: Shared) -> None:
        self._job, self._group, self._shared = job, group, shared
        self.common = shared.common
        self._medication = lru_cache(10_000)(shared.medication)
        self.relevance = RelevanceFilter(job.assessor().vocabulary)
        self.census = Census()

    def __iter__(self) -> Iterator[Subject]:
        by_patient: defaultdict[str, list[bytes]] = defaultdict(list)
        sizes = Counter[str]()
        for patient, part in self._group.entries(self._job):
            by_patient[patient].append(part)
            sizes[patient] += len(part)
            if sizes[patient] > MAX_BYTES:
                limit = f"the limit of {MAX_BYTES // 2**20} MiB"
                raise BadInput(f"the entries of patient {patient} are over {limit}")
        for patient, parts in by_patient.items():
            if subject := self._subject(patient, bundle_of(b"".join(parts))):
                yield subject
            else:
                self.census.orphans += 1

    def _subject(self, patient: str, bundle: fhir.Bundle) -> Subject | None:
        others = [
            entry.resource for entry in bundle.entry if type(entry.resource) is not fhir.Observation
        ]
        people = {
            (each.gender, each.birthDate)
            for each in others
            if isinstance(each, fhir.Patient) and each.id == patient
        }
        if len(people) > 1:
            raise BadInput(f"two different Patients have the id {patient}")
        bundle.entry += self._medications_for(others)
        reader = RecordBuilder(self.relevance.vocabulary)
        reader.add([fhir.BundleEntry("", bundle)])
        if self.common.has_acute_encounters:
            reader.unowned_encounters.update(filter(self._shared.is_acute, _encounters_in(bundle)))
        record = next((each for each in reader.records() if each.patient == patient), None)
        visits = [each for each in others if isinstance(each, fhir.Encounter)]
        if record is None:
            return None
        record.gaps += self.common.gaps
        if self._shared.has_contested_claim(patient):
            record.gaps.append(Gap(CONTESTED, self.relevance.vocabulary.everything, "unread"))
        resource = reader.patients[patient]
        return Subject(record, resource, visits, practice_of(resource))

    def _medications_for(self, resources: list[fhir.Resource | None]) -> list[fhir.BundleEntry]:
        own = {each.id: each for each in resources if isinstance(each, fhir.Medication)}
        found: dict[str, fhir.BundleEntry] = {}

        def find(reference: str) -> fhir.Medication | None:
            key = _PLAIN.id_of(reference, "Medication")
            if key in own or not (entry := self._medication(key)):
                return own.get(key)
            assert isinstance(entry.resource, fhir.Medication)
            found[key] = entry
            return entry.resource

        for use in resources:
            if isinstance(use, fhir.MedicationUse) and use.medicationCodeableConcept is None:
                self.relevance.recognises(use, prescriptions.medication_of(use, find))
        return list(found.values())


def _encounters_in(bundle: fhir.Bundle) -> set[str]:
    """The ids of those that its readings could refer to."""
    references = set()
    for resource in (entry.resource for entry in bundle.entry):
        if isinstance(resource, fhir.Observation):
            references.add(resource.encounter.reference or resource.context.reference)
        elif isinstance(resource, fhir.Encounter):  # they may know it by its fullUrl
            references.add(resource.id)
    return {_PLAIN.id_of(each, "Encounter") for each in references}
