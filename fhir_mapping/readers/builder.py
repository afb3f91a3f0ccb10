"""Sorts resources, in any order and from any source, into one Record for each patient."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from msgspec.structs import replace

from fhir_mapping.concepts import NAMELESS, UNIDENTIFIED, Vocabulary
from fhir_mapping.dates import parse_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.bundles import current_entries
from fhir_mapping.fhir.json import stand_in
from fhir_mapping.fhir.references import References, identifier_key, reference_key
from fhir_mapping.readers import family_history, gaps, paperwork
from fhir_mapping.readers.condition import read_condition
from fhir_mapping.readers.contained import entries_in
from fhir_mapping.readers.encounter import read_encounter
from fhir_mapping.readers.medicines import allergy
from fhir_mapping.readers.medicines import medication as prescriptions
from fhir_mapping.readers.medicines.stop_reasons import is_withheld
from fhir_mapping.readers.observations.observation import read_observation
from fhir_mapping.readers.patient import read_patient
from fhir_mapping.readers.procedure import read_procedure
from fhir_mapping.readers.reasons import read_reasons
from fhir_mapping.readers.statuses import MODIFIED, VOID
from fhir_mapping.record import Gap, Match, Record

_REFERRED_TO = {fhir.Patient, fhir.Medication, fhir.Encounter, fhir.MedicationRequest}
_USES = {fhir.MedicationRequest, fhir.MedicationStatement, fhir.MedicationDispense}
_READERS: dict[type, Callable[[Any, Record, Vocabulary], None]] = {
    fhir.Observation: read_observation,
    fhir.Condition: read_condition,
    fhir.Procedure: read_procedure,
    fhir.Encounter: read_encounter,
    fhir.ServiceRequest: paperwork.read_service_request,
    fhir.RiskAssessment: paperwork.read_risk_assessment,
    fhir.AllergyIntolerance: allergy.read_allergy,
    fhir.FamilyMemberHistory: family_history.read_family_history,
    fhir.List: gaps.read_list,
    fhir.Composition: gaps.read_composition,
    fhir.DiagnosticReport: read_reasons,
    fhir.Flag: read_reasons,
    fhir.CarePlan: lambda plan, record, vocabulary: None,
}
MOST_SUCCESSORS = 10  # more patients than this cannot all be the person of one replaced record
CONTESTED = "Many patients claim to replace one record, so its entries were not counted."
_MOST_NAMED = 20  # of one patient's malformed resources
_UNNAMED = "Other entries could not be read, too many to name."


class RecordBuilder:
    def __init__(self, vocabulary: Vocabulary, accepted_warnings: Collection[str] = ()) -> None:
        self.vocabulary = vocabulary
        self.accepted_warnings = accepted_warnings
        self.patients: dict[str, fhir.Patient] = {}
        self.gaps: list[Gap] = []  # those that concern everyone
        self._references = References()
        self._by_subject: defaultdict[str, Record] = defaultdict(Record)
        self._medications: dict[str, fhir.Medication] = {}
        self.unowned_encounters: set[str] = set()  # acute ones, which need not name a subject
        self._awaiting_medication: list[fhir.MedicationUse] = []
        self._kinds: set[type] = set()
        self._malformed: set[Gap] = set()

    def add(self, bundle_entries: Iterable[fhir.BundleEntry], searched: str = "") -> None:
        """Reads entries. `searched` is the resource type that was asked for, if only one was."""
        if containers := self._read(bundle_entries, searched):
            inside = chain.from_iterable(map(entries_in, containers))
            self._read((fhir.BundleEntry("", each) for each in inside), "")

    def _read(
        self, bundle_entries: Iterable[fhir.BundleEntry], searched: str
    ) -> list[fhir.Clinical]:
        """Returns the resources that contain others."""
        containers = []
        by_subject, vocabulary = self._by_subject, self.vocabulary
        readers = _READERS | dict.fromkeys(_USES, self._read_use)
        for entry in bundle_entries:
            resource: Any = entry.resource
            if resource is None:
                continue
            kind = type(resource)
            self._kinds.add(kind)
            if not resource.id or (kind in _REFERRED_TO and entry.fullUrl[:4] == "urn:"):
                self._note_address(entry.fullUrl, resource)
            if kind not in readers:
                self._add_other(resource, searched)
                continue
            if resource.contained:
                containers.append(resource)
            record = by_subject[resource.subject.reference or reference_key(resource.subject)]
            try:
                if resource.modifierExtension and kind not in fhir.INCIDENTAL.values():
                    raise ValueError(MODIFIED)
                readers[kind](resource, record, vocabulary)
            except ValueError as error:
                self._report(stand_in(resource, str(error)), searched)
        return containers

    def failed(self, resource_type: str, reason: str) -> None:
        """Notes that a required read did not succeed, so nobody can be scored."""
        self.gaps.append(self.vocabulary.failure(resource_type, reason))

    def _note_address(self, full_url: str, resource: fhir.Resource) -> None:
        resource.id = resource.id or self._references.id_of(full_url, type(resource).__name__)
        if full_url and type(resource) in _REFERRED_TO:
            self._references.aliases[full_url] = resource.id

    def _add_other(self, resource: fhir.Resource, searched: str) -> None:
        match resource:
            case fhir.Medication():
                self._add_medication(resource)
            case fhir.Patient():
                self.patients[resource.id] = resource
            case fhir.Unreadable():
                self._report(resource, searched)
            case fhir.OperationOutcome() if not searched and gaps.reports_failure(resource):
                self.failed("", "The record holds an error from its source.")
            case fhir.OperationOutcome():
                self.gaps += gaps.outcome_gaps(
                    resource, searched, self.vocabulary, self.accepted_warnings
                )
            case fhir.Bundle():
                if resource.next_link is not None:
                    self.failed("", "The Bundle is one page of several: it has a next link.")
                elif resource.short_of_total:
                    self.failed("", "The Bundle has fewer results than its total.")
                if any(
                    each.failed for each in resource.entry if not each.resource or each.response
                ):
                    self.failed("", "The Bundle has an entry that failed, or lacks its resource.")
                self.add(current_entries(resource.entry, resource.type == "history"))

    def _add_medication(self, medication: fhir.Medication) -> None:
        """If two sources give one id to different products, a reference could mean either."""
        product = replace(medication, meta=None)
        if self._medications.setdefault(medication.id, product) != product:
            self._medications[medication.id] = fhir.Medication(id=medication.id)

    def _read_use(self, use: fhir.MedicationUse, record: Record, vocabulary: Vocabulary) -> None:
        if use.medication is not None:
            reason = "Orders or dispenses are in FHIR R5 form; only R4 and STU3 can be read."
            record.gaps.append(Gap(reason, vocabulary.medicines, "fatal"))
            return
        if use.status not in prescriptions.NEVER_TAKEN or prescriptions.is_draft(use):
            read_reasons(use, record, vocabulary)
            if use.basedOn and type(use) is fhir.MedicationRequest and prescriptions.is_issue(use):
                with suppress(ValueError):
                    record.first_issue = min(record.first_issue, parse_day(use.authoredOn))
        elif not is_withheld(use):
            return
        if use.medicationCodeableConcept is None:
            self._awaiting_medication.append(use)
        elif matches := prescriptions.identify(use, None, vocabulary):
            prescriptions.read_use(use, matches, record, vocabulary)

    def _medication(self, reference: str) -> fhir.Medication | None:
        return self._medications.get(self._references.id_of(reference, "Medication") or "/")

    def missing_medications(self) -> list[str]:
        """References to Medications that were not given, and that their display does not settle.

        Those of active prescriptions come first, and then the newest.
        """
        missing = (
            reference
            for use in sorted(self._awaiting_medication, key=prescriptions.currency, reverse=True)
            if (reference := use.medicationReference.reference)
            and not reference.startswith(("#", "urn:"))
            and not self._medication(reference)
            for match in prescriptions.identify(use, None, self.vocabulary)
            if match.valueset == UNIDENTIFIED or not match.route_known
        )
        return list(dict.fromkeys(missing))

    def _report(self, broken: fhir.Unreadable, searched: str = "") -> None:
        if broken.status in VOID or broken.type == "RiskAssessment":  # it holds no input
            return
        if broken.type == "Patient":
            self.patients.setdefault(broken.id, fhir.Patient(id=broken.id))
            broken.subject = fhir.Reference(f"Patient/{broken.id}")
        gap, to_confirm = gaps.consequences(broken, searched, self.vocabulary)
        if subject := reference_key(broken.subject):
            self._malformed.add(gap)
            self._by_subject[subject].gaps.append(gap)
            self._by_subject[subject].suggestions += to_confirm
        else:
            self.gaps.append(gap)

    def subject_id(self, subject: fhir.Reference) -> str:
        return self._references.id_of(reference_key(subject), "Patient")

    def records(self) -> list[Record]:
        """A Record for each Patient. Call it once, when everything has been added."""
        self._read_awaiting()
        records = {id_: Record(id_) for id_ in self.patients}
        successors: defaultdict[str, set[str]] = defaultdict(set)
        for id_, patient in self.patients.items():
            read_patient(patient, records[id_], self.vocabulary)
            for identifier in patient.identifier:
                key = identifier_key(identifier)
                # An identifier that two patients share points at neither.
                self._references.aliases[key] = (
                    id_ if self._references.aliases.get(key, id_) == id_ else ""
                )
            for link in patient.link:
                if link.type == "replaces":
                    successors[self.subject_id(link.other)].add(id_)
        self._hand_out(records, successors)
        shared = gaps.summarised([*self.gaps, *gaps.content_gaps(self._kinds, self.vocabulary)])
        for record in records.values():
            self._name_only_the_newest_faults(record)
            record.gaps += shared
            self._link(record)
        return list(records.values())

    def _hand_out(self, records: dict[str, Record], successors: dict[str, set[str]]) -> None:
        """Gives each subject's entries to that patient, and to those who replace them."""
        # A Patient without an id might be anyone's subject.
        all_are_named = "" not in records and "" not in successors
        contested = set()
        for subject, part in self._by_subject.items():
            id_ = self._references.id_of(subject, "Patient")
            if not id_ or not (id_ in records or id_ in successors):
                self._report_stray(part, belongs_elsewhere=bool(id_) and all_are_named)
                continue
            owners = {id_} if id_ in records else set()
            if len(claimants := successors.get(id_, ())) > MOST_SUCCESSORS:
                contested.add(id_)
            else:
                owners.update(claimants)
            for owner in owners:
                records[owner].absorb(part)
        for claimant in {each for id_ in contested for each in successors[id_]}:
            records[claimant].gaps.append(Gap(CONTESTED, self.vocabulary.everything, "unread"))

    def _name_only_the_newest_faults(self, record: Record) -> None:
        """The rest cast the same doubt under one reason, as results quote each distinct reason."""
        if len(record.gaps) <= _MOST_NAMED:
            return
        malformed = self._malformed.intersection(record.gaps)
        ranked = sorted(malformed, key=lambda gap: (gap.severity != "minor", gap.day, gap.reason))
        unnamed = set(ranked[:-_MOST_NAMED])
        record.gaps = [
            replace(gap, reason=_UNNAMED) if gap in unnamed else gap for gap in record.gaps
        ]

    def _read_awaiting(self) -> None:
        known: dict[object, tuple[Match, ...]] = {}  # a repeat's issues all name one Medication
        for use in self._awaiting_medication:
            key = use.medicationReference, use.dosageInstruction, *map(bytes, use.contained)
            if (matches := known.get(key)) is None:
                medication = prescriptions.medication_of(use, self._medication)
                matches = known[key] = prescriptions.identify(use, medication, self.vocabulary)
            record = self._by_subject[reference_key(use.subject)]
            try:
                prescriptions.read_use(use, matches, record, self.vocabulary)
            except ValueError as error:
                self._report(stand_in(use, str(error)))

    def _report_stray(self, part: Record, belongs_elsewhere: bool) -> None:
        """Entries of no patient in the input never count, but are not dropped in silence."""
        valuesets = {*part.entries, *part.prescriptions}
        valuesets |= {entry.match.valueset for entry in part.suggestions}
        valuesets.discard(NAMELESS)
        if not belongs_elsewhere:
            self.gaps += part.gaps
            self.unowned_encounters |= part.acute_encounters
            if valuesets:
                self.gaps.append(
                    Gap("Some entries do not say whose they are.", frozenset(valuesets))
                )
        elif valuesets:
            self.gaps.append(Gap("Entries about another patient were ignored.", severity="minor"))

    def _link(self, record: Record) -> None:
        id_of = self._references.id_of
        for group in record.prescriptions.values():
            prescriptions.link(group, id_of)
        # The unowned are looked up where they lie: a copy for each patient would be quadratic.
        own, unowned = record.acute_encounters, self.unowned_encounters
        if own or unowned:
            readings = record.entries["systolic_bp"] + record.entries["diastolic_bp"]
            visits = {entry.encounter for entry in readings} - {""}
            ids = {visit: id_ for visit in visits if (id_ := id_of(visit, "Encounter"))}
            acute = {visit for visit, id_ in ids.items() if id_ in own or id_ in unowned}
            for entry in readings:
                if entry.encounter in acute:
                    entry.doubt = "taken as an inpatient or in an emergency"
