"""The first stage: keeps what the rules need, and files it by patient."""

from collections import defaultdict
from contextlib import closing, nullcontext
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec

from cds_service.population.cohort import contacts
from cds_service.population.pipeline import scratch, spills
from cds_service.population.pipeline.census import Census
from cds_service.population.pipeline.job import Job
from cds_service.population.pipeline.relevance import RelevanceFilter
from cds_service.population.pipeline.sources import Block, Fault, Piece, blocks, described
from cds_service.population.pipeline.spills import NOBODY, Spill
from cds_service.store.directory import Directory
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.bundles import current_entries
from fhir_mapping.fhir.references import References, identifier_key, reference_key
from fhir_mapping.readers.builder import MOST_SUCCESSORS
from fhir_mapping.readers.gaps import unread_in_place_of_clinical
from user_input.errors import BadInput

MOST_PROBLEMS = 100
NAMES = "names.db"  # each patient's other ids and identifiers

_ENCODER = msgspec.json.Encoder()
_PLAIN = References()


class Sorted(msgspec.Struct):
    spills: list[str] = []
    loose: set[str] = set()  # the types of the resources outside any Bundle
    bundled: set[str] = set()
    pooled: bool = False  # some entries came apart from their Patient
    renamed: bool = False  # some Patient also goes by another id
    by_identifier: bool = False  # some subject is named by an identifier
    contested: set[str] = set()  # ids by which too many Patients go, whose entries are dropped
    faults: list[Fault] = []  # the first of the malformed resources
    census: Census = msgspec.field(default_factory=Census)

    def add(self, other: "Sorted") -> None:
        self.spills += other.spills
        self.loose |= other.loose
        self.bundled |= other.bundled
        self.pooled |= other.pooled
        self.renamed |= other.renamed
        self.by_identifier |= other.by_identifier
        self.contested |= other.contested
        self.faults = (self.faults + other.faults)[:MOST_PROBLEMS]
        self.census.add(other.census)


def sort_task(job: Job, name: str, pieces: list[Piece], by_name: bool) -> None:
    """With `by_name`, entries also go to whoever has their subject as another name."""
    with closing(Directory(job.path(NAMES))) if by_name else nullcontext() as directory:
        sorter = _Sorter(job, name, directory)
        for piece in pieces:
            for block in blocks(piece):
                sorter.add(block)
        scratch.save(job.path(name), sorter.finish())


class _Sorter:
    def __init__(self, job: Job, name: str, names: Directory | None) -> None:
        self.job, self.names = job, names
        self.relevance = RelevanceFilter(job.assessor().vocabulary)
        self.result = Sorted()
        self.spill = Spill(job, name, self._owners)

    def add(self, block: Block) -> None:
        resources = block.resources
        self._file(self._contacts(resources))
        for kind, group in _by_kind(resources).items():
            self.result.loose.add(kind.__name__)
            kept = self.relevance.keep(kind, group)
            for observation in kept if kind is fhir.Observation else ():
                observation.category = fhir.NOT_SENT  # a quarter of its bytes, and no rule reads it
            if issubclass(kind, fhir.Clinical) and kind is not fhir.Unreadable:
                self.result.pooled |= bool(kept) or kind not in fhir.INCIDENTAL.values()
                self._file(kept)
                continue
            positions = {id(each): at for at, each in enumerate(resources)} if kept else {}
            for resource in kept:
                at = positions[id(resource)]
                try:
                    problems = self._add_other(resource)
                except BadInput as error:
                    raise BadInput(*described(block.fault(at, str(error)))) from None
                self.result.faults += [block.fault(at, each) for each in problems]
        self.spill.write_if_full()

    def _contacts(self, resources: list[fhir.Resource]) -> list[fhir.Encounter]:
        """A cohort needs the dates of what the sieve drops."""
        return contacts.first_and_last(resources) if self.job.study else []

    def _file(self, resources: list[Any]) -> None:
        for subject, own in groupby(resources, attrgetter("subject")):
            self.spill.hold(reference_key(subject), _ENCODER.encode_lines(own))

    def _add_other(self, resource: fhir.Resource) -> list[str]:
        """Returns what is wrong with it."""
        if isinstance(resource, fhir.Bundle):
            return self._add_bundle(resource)
        if isinstance(resource, fhir.Unreadable):
            self.result.loose.add(resource.type)
        entry = fhir.BundleEntry("", resource)
        if isinstance(resource, fhir.Medication):
            self._share(entry)
        else:
            self._note_names(entry)
            self.spill.hold(_subject(entry), _ENCODER.encode(resource))
        return self._problems([entry])

    def _add_bundle(self, bundle: fhir.Bundle) -> list[str]:
        """One patient's Bundle stays together, with its Medications and its source's warnings."""
        if bundle.short_of_total and bundle.next_link is None:
            bundle.entry.append(fhir.BundleEntry())  # stands for the results that it lacks
        if bundle.type == "history":  # now, while the order of its entries is still known
            bundle.entry = current_entries(bundle.entry, newest_first=True)
        resources = [entry.resource for entry in bundle.entry if entry.resource]
        kept = {
            id(each)
            for kind, group in _by_kind(resources).items()
            for each in self.relevance.keep(kind, group)
        }
        kinds = set(map(type, resources))
        if fhir.Patient in kinds and (unread := unread_in_place_of_clinical(kinds)):
            # One claim or document is enough for the reader to say that it had nothing else.
            kept.add(next(id(each) for each in resources if type(each) in unread))
        self.result.bundled |= {kind.__name__ for kind in kinds}
        entries = [fhir.BundleEntry("", each) for each in self._contacts(resources)]
        problems = []
        for entry in bundle.entry:
            if isinstance(entry.resource, fhir.Bundle):
                problems += self._add_bundle(entry.resource)
            elif id(entry.resource) in kept or entry.deletes:
                entries.append(entry)
            if entry.failed:  # whatever it holds, what it lacks may be anyone's
                entries.append(fhir.BundleEntry())
        patients = {
            entry.fullUrl or str(id(entry)): _subject(entry)
            for entry in entries
            if _is_patient(entry.resource)
        }
        by_subject: defaultdict[str, list[fhir.BundleEntry]] = defaultdict(list)
        for entry in entries:
            self._note_names(entry)
            key = _subject(entry)
            by_subject[patients.get(key, key)].append(entry)
        ids = {_PLAIN.id_of(key, "Patient") for key in by_subject} - {NOBODY}
        # Its warnings also concern the patients of any Bundles inside it.
        warns = bundle.next_link is not None or any(
            not isinstance(each.resource, fhir.Medication) for each in by_subject.get(NOBODY, ())
        )
        nests = any(isinstance(each, fhir.Bundle) and each.entry for each in resources)
        if len(ids) == 1 and patients and not (warns and nests):
            own = fhir.Bundle(link=bundle.link, entry=entries)
            self.spill.hold(ids.pop(), _ENCODER.encode(own))
        else:
            self._scatter(bundle, by_subject)
        return problems + self._problems(entries)

    def _scatter(self, bundle: fhir.Bundle, by_subject: dict[str, list[fhir.BundleEntry]]) -> None:
        if bundle.next_link is not None:
            raise BadInput(
                "the Bundle is one page of several, so nobody's record is known to be whole"
            )
        for key, entries in by_subject.items():
            self.result.pooled |= key != NOBODY
            for entry in entries:
                if entry.deletes:
                    raise BadInput("it lists deletions, so this is not one whole export")
                if isinstance(entry.resource, fhir.Medication):
                    self._share(entry)
            own = [entry for entry in entries if not isinstance(entry.resource, fhir.Medication)]
            self.spill.hold(key, _ENCODER.encode(fhir.Bundle(entry=own)))

    def _share(self, entry: fhir.BundleEntry) -> None:
        assert entry.resource
        keys = {entry.resource.id, _PLAIN.id_of(entry.fullUrl, "Medication")} - {""}
        self.spill.add(spills.MEDICATIONS, keys, _ENCODER.encode(entry))

    def _note_names(self, entry: fhir.BundleEntry) -> None:
        """Of a Patient: the other ids and the identifiers by which entries may refer to them."""
        if isinstance(patient := entry.resource, fhir.Patient):
            patient.name = fhir.NOT_SENT  # no rule reads it, so it need not reach the disk
            replaced = (link.other.reference for link in patient.link if link.type == "replaces")
            own = _patient_id(entry)
            former = {_PLAIN.id_of(each, "Patient") for each in (entry.fullUrl, *replaced)}
            former -= {"", own}
            self.result.renamed |= bool(former)
            keys = (*former, *map(identifier_key, patient.identifier))
            self.spill.add(spills.OTHER_NAMES, keys, own.encode())

    def _problems(self, entries: list[fhir.BundleEntry]) -> list[str]:
        broken = [
            entry.resource for entry in entries if isinstance(entry.resource, fhir.Unreadable)
        ]
        room = max(0, MOST_PROBLEMS - self.result.census.malformed)
        self.result.census.malformed += len(broken)
        return [
            f"{each.type or 'An entry'} could not be read: {each.problem}" for each in broken[:room]
        ]

    def _owners(self, key: str) -> set[str]:
        if "?" not in key:
            patient = _PLAIN.id_of(key, "Patient")
            heirs = self.names.get(patient, most=MOST_SUCCESSORS + 1) if self.names else ()
            if len(heirs) > MOST_SUCCESSORS:
                self.result.contested.add(patient)
                return {patient}
            return {patient, *(each.decode() for each in heirs)}
        self.result.by_identifier = True
        bearers = self.names.get(key.removeprefix("Patient"), most=2) if self.names else ()
        return {bearers[0].decode() if len(bearers) == 1 else NOBODY}

    def finish(self) -> Sorted:
        self.result.spills = self.spill.finish()
        self.result.census.unrecognised = self.relevance.unrecognised()
        return self.result


def _by_kind(resources: list[fhir.Resource]) -> dict[type, list[fhir.Resource]]:
    kinds: dict[type, list[fhir.Resource]] = {}
    for kind, group in groupby(resources, type):
        kinds.setdefault(kind, []).extend(group)
    return kinds


def _subject(entry: fhir.BundleEntry) -> str:
    resource = entry.resource
    if _is_patient(resource):
        return f"Patient/{_patient_id(entry)}"
    return reference_key(resource.subject) if isinstance(resource, fhir.Clinical) else NOBODY


def _patient_id(entry: fhir.BundleEntry) -> str:
    assert entry.resource
    if not (patient := entry.resource.id or _PLAIN.id_of(entry.fullUrl, "Patient")):
        raise BadInput("a Patient has no id")
    return patient


def _is_patient(resource: fhir.Resource | None) -> bool:
    return isinstance(resource, fhir.Patient) or (
        isinstance(resource, fhir.Unreadable) and resource.type == "Patient"
    )
