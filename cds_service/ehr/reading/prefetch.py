"""Assembles one patient's Record from what was prefetched and what has to be pulled."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from cds_service.ehr import metrics
from cds_service.ehr.addresses import address_of
from cds_service.ehr.client import FhirClient, Session
from cds_service.ehr.failures import NotOffered, ReadFailed, too_late
from cds_service.ehr.reading.long_searches import may_stop_early
from cds_service.ehr.reading.medications import read_medications
from cds_service.ehr.reading.pulling import is_uk_patient, pull_side_by_side
from cds_service.ehr.reading.search import SearchResult, template_warnings, templates
from cds_service.ehr.scopes import UNSTATED, Scope
from cds_service.settings import FhirServer, Settings
from fhir_mapping.concepts import PRESSURES, Vocabulary
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.queries import CHECKS, PAPERWORK, ObservationSearch, Query
from fhir_mapping.readers.builder import RecordBuilder
from fhir_mapping.readers.gaps import outcome_gaps
from fhir_mapping.record import Gap, Record

_OUT_OF_TIME = ("deadline", "long", "throttled")
# Inputs that only this type records as a rule; the others can be found in the required types.
_SOLE_SOURCES = ("FamilyMemberHistory", "AllergyIntolerance")
# Such a server answers the searches by code, so it would be wrong to give no score at all.
_NO_UNFILTERED_SEARCH = (
    *("refused", "scope", "unauthorized", "forbidden"),
    *("no_server", "unlisted", "outcome"),
)


class Access(NamedTuple):
    """Where the caller says that the record is, and what lets us in."""

    server: str | None = None
    token: str | None = None
    scope: Scope = UNSTATED


class Shortfall(NamedTuple):
    cause: str
    types: str = ""


class Gathered(NamedTuple):
    record: Record
    results: list[SearchResult]

    @property
    def failures(self) -> list[ReadFailed]:
        return _failures(self.results)

    @property
    def shortfall(self) -> Shortfall | None:
        """For the log and the metric: what was not read in full, if anything."""
        failed = [each for each in self.results if each.failure and not _is_excused(each)]
        failed.sort(key=lambda each: not each.query.required)
        if failed and failed[0].failure:
            types = ", ".join(dict.fromkeys(each.query.type for each in failed))
            return Shortfall(failed[0].failure.cause, types)
        if any(gap.severity in ("fatal", "unread") for gap in self.record.gaps):
            return Shortfall("incomplete")  # by the source's own word, or in a form we cannot read
        return None


def _failures(results: Sequence[SearchResult]) -> list[ReadFailed]:
    return [each.failure for each in results if each.failure and _is_fatal(each)]


def _is_fatal(result: SearchResult) -> bool:
    if result.query.uk_only and result.failure and not result.pages:
        return result.failure.cause not in _NO_UNFILTERED_SEARCH
    return result.query.required and not _is_unfinished_series(result)


def _is_unfinished_series(result: SearchResult) -> bool:
    """Whether it is a long search that was going well, and whose beginning supports an estimate."""
    out_of_time = result.failure and result.failure.cause in _OUT_OF_TIME
    return bool(out_of_time and result.parts and may_stop_early(result.query))


def _is_excused(result: SearchResult) -> bool:
    if result.query.type in PAPERWORK:
        return True
    return result.not_offered and not result.query.required


def _bears_on_the_score(query: Query) -> bool:
    return query.key not in CHECKS and query.type not in PAPERWORK


class Ehr:
    """The FHIR servers that one caller may have us read."""

    def __init__(
        self, settings: Settings, vocabulary: Vocabulary, servers: Sequence[FhirServer]
    ) -> None:
        self.settings = settings
        self.vocabulary = vocabulary
        self.clients = [FhirClient(server, settings) for server in servers]
        self.queries_for = cache(self._queries_for)
        self.queries = self.queries_for(None)
        self._discovered = {query.key: query for query in self.queries}
        for client in self.clients:  # a bad template stops start-up here
            metrics.declare(query.key for query in self.queries_for(client))

    def client_for(self, url: str | None) -> FhirClient | None:
        address = address_of(url) if url and self.clients else None
        return next((each for each in self.clients if address and each.address == address), None)

    def _search_for(self, client: FhirClient | None) -> ObservationSearch:
        return (client and client.server.observations) or self.settings.observations

    def _replacements_for(self, client: FhirClient | None) -> dict[str, str]:
        return self.settings.templates | (client.server.templates if client else {})

    def _queries_for(self, client: FhirClient | None) -> list[Query]:
        search, replacements = self._search_for(client), self._replacements_for(client)
        return templates(self.vocabulary.index, search, replacements)

    def warnings(self) -> list[str]:
        """About the templates that the site has replaced."""
        found: list[str] = []
        for client in (None, *self.clients):
            search, replacements = self._search_for(client), self._replacements_for(client)
            found += template_warnings(self.vocabulary.index, search, replacements)
        return list(dict.fromkeys(found))

    def gather(
        self,
        patient: str,
        prefetch: Mapping[str, object],
        access: Access,
        before_waiting: Callable[[], None] = lambda: None,
    ) -> Gathered:
        client = self.client_for(access.server)
        session = Session(client, access.token, access.scope) if client else None
        accepted = self.settings.profile_for(client.server if client else None).accepted_warnings
        reader = RecordBuilder(self.vocabulary, accepted)
        results = [_prefetched(query, patient, prefetch) for query in self.queries_for(client)]
        results = [each for each in results if not self._is_covered(each, results)]
        _pull_missing(results, session, access, before_waiting)
        if not is_uk_patient(results[0]):
            for result in results:
                if result.query.uk_only:  # not needed, but what it holds must not be ignored
                    reader.add(result.entries, result.query.type)
            results = [each for each in results if not each.query.uk_only]
        if session:
            results = [each.as_it_stands() for each in results]
        self._read(results, reader)
        reader.patients.setdefault(patient, fhir.Patient(id=patient))
        if session and not _failures(results):
            sent = any(each.prefetched and "Medication" in each.query.type for each in results)
            read_medications(session, None if sent else patient, reader, before_waiting)
        if session:
            session.end()
        results = [each for each in results if not self._is_covered(each, results)]
        for result in results:
            if (checks := CHECKS.get(result.query.key)) and not self._holds_all(result, accepted):
                reason = f"{checks.name} could not be read."
                reader.gaps.append(Gap(reason, checks.valuesets, "minor"))
        record = next(each for each in reader.records() if each.patient == patient)
        return Gathered(record, results)

    def _is_covered(self, result: SearchResult, results: Sequence[SearchResult]) -> bool:
        """Whether a key of checks that gave nothing lies within a wider search, read in full."""
        if result.query.key not in CHECKS or result.is_whole or result.entries:
            return False
        for other in results:
            if other.query.uk_only and other.parts:  # it was narrowed
                continue
            # The EHR filled in the template from discovery, not this server's replacement.
            asked = self._discovered.get(other.query.key) if other.prefetched else other.query
            if asked and asked.finds_all(result.query.category) and self._holds_all(other):
                return True
        return False

    def _holds_all(self, result: SearchResult, accepted: Sequence[str] = ()) -> bool:
        """Whether it came whole, and the server gave no warning of having withheld any of it."""
        if not result.is_whole:
            return False
        return all(
            gap.severity == "minor"
            for entry in result.entries
            if isinstance(entry.resource, fhir.OperationOutcome)
            for gap in outcome_gaps(entry.resource, result.query.type, self.vocabulary, accepted)
        )

    def _read(self, results: Sequence[SearchResult], reader: RecordBuilder) -> None:
        for result in results:
            if _about_others(result, reader):
                result.failure = ReadFailed("wrong_patient", "the answer is about another patient")
            elif result.next_link is not None:  # also if its thread is still at work
                result.failure = result.failure or too_late()
            if not _bears_on_the_score(result.query):
                reader.add(_without_outcomes(result), result.query.type)
                continue
            reader.add(result.entries, result.query.type)
            if result.failure and not _is_excused(result):
                reader.gaps.append(self._gap_left_by(result))
        for_the_score = [each for each in results if _bears_on_the_score(each.query)]
        if absent := [each.query.type for each in for_the_score if _is_excused(each)]:
            hidden = [self.vocabulary.could_hold(each) for each in absent if each in _SOLE_SOURCES]
            reason = f"{', '.join(absent)} could not be read."
            reader.gaps.append(Gap(reason, frozenset().union(*hidden), "minor"))

    def _gap_left_by(self, result: SearchResult) -> Gap:
        kind = result.query.type
        reason = f"{kind} could not be read in full: {result.failure}."
        if _is_fatal(result):
            return self.vocabulary.failure(kind, reason)
        if result.query.uk_only:
            reason = f"Diagnoses filed as Observations could not be read: {result.failure}."
            return Gap(reason, self.vocabulary.coded, "unread")
        if look_back := result.query.look_back:
            if since := result.read_since:
                reason = f"Pressures and body size from before {since} were not all read."
                return Gap(reason, look_back.valuesets, read_since=since)
            return Gap(reason, look_back.valuesets, "unread")
        # Encounters tell which pressures were taken in hospital.
        hidden = frozenset(PRESSURES) if kind == "Encounter" else self.vocabulary.could_hold(kind)
        return Gap(reason, hidden, "unread")


def _without_outcomes(result: SearchResult) -> list[fhir.BundleEntry]:
    """What the server says of such a search says nothing of the rest of the record."""
    entries = result.entries
    if result.query.type in PAPERWORK:
        kind = fhir.READ[result.query.type]
        return [each for each in entries if type(each.resource) is kind]
    return [each for each in entries if not isinstance(each.resource, fhir.OperationOutcome)]


def _prefetched(query: Query, patient: str, prefetch: Mapping[str, object]) -> SearchResult:
    """An absent key was not tried; a null one was tried and found nothing."""
    result = SearchResult(query, patient)
    if query.key not in prefetch:
        return result
    page = prefetch[query.key]
    try:
        if page is None and query.type == "Patient":
            raise ReadFailed("no_patient", "there is no such patient")
        result.take(fhir.Bundle() if page is None else page)
        result.prefetched = True
    except ReadFailed as failure:
        result.failure = failure.detached()
    return result


def _pull_missing(
    results: Sequence[SearchResult],
    session: Session | None,
    access: Access,
    before_waiting: Callable[[], None],
) -> None:
    missing = list(filter(_worth_pulling, results))
    if results[0].is_whole and not is_uk_patient(results[0]):
        missing = [each for each in missing if not each.query.uk_only]
    for result in missing:
        result.failure = None if session else _no_server(result, access)
    if session and missing:
        try:
            pull_side_by_side(session, results[0], missing, before_waiting)
        except ReadFailed as failure:
            for result in missing:
                result.failure = failure.detached()


def _worth_pulling(result: SearchResult) -> bool:
    """Not a patient who does not exist, nor an optional query that the client saw fail."""
    cause = result.failure.cause if result.failure else ""
    hopeless = cause == "no_patient" or (cause == "outcome" and not result.query.required)
    return result.next_link is not None and not hopeless


def _no_server(result: SearchResult, access: Access) -> ReadFailed:
    lack = "it was not prefetched" if not result.entries else "only its first page was prefetched"
    problem = result.failure or lack
    # A client that sends no key and names no server that we can ask does not offer that type.
    failure = type(result.failure) if result.failure else NotOffered
    if access.server:
        allow = "allow it with --fhir-server, or in its client's fhir_servers"
        return failure("unlisted", f"{problem}, and the fhirServer is not listed ({allow})")
    cause = result.failure.cause if result.failure else "no_server"
    return failure(cause, f"{problem}, and no fhirServer was given")


def _about_others(result: SearchResult, reader: RecordBuilder) -> bool:
    """Whether a search holds only other patients' resources, and so says nothing of this one."""
    subjects = set()
    for entry in result.entries:
        if isinstance(entry.resource, fhir.Clinical):
            subject = reader.subject_id(entry.resource.subject)
            if subject in ("", result.patient):
                return False
            subjects.add(subject)
    merged = reader.patients.get(result.patient, fhir.Patient()).link
    return bool(subjects) and subjects.isdisjoint(reader.subject_id(link.other) for link in merged)
