"""The searches in force, and the result of each: its pages, judged and followed to the end."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from datetime import date

from cds_service.ehr.client import Session
from cds_service.ehr.failures import NotOffered, ReadFailed
from cds_service.ehr.scopes import grants
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import OTHER_VERSIONS
from fhir_mapping.queries import CHECKS, PATIENT, ObservationSearch, Query, queries
from fhir_mapping.readers.gaps import reports_failure, says_unsupported
from user_input.errors import BadInput
from valuesets.index import Index


class SearchResult:
    """What has arrived for one query, by prefetch or from the server."""

    def __init__(self, query: Query, patient: str) -> None:
        self.query = query
        self.patient = patient
        self.template = query.template  # or the fallback that the server took
        self.next_link: str | None = query.path(patient)  # None once it is whole
        self.failure: ReadFailed | None = None
        self.pages = 0
        self.requests = 0
        self.prefetched = False
        self.total: int | None = None
        self.matches = 0
        self.parts: list[SearchResult] = []  # narrower searches, if it proved long
        self.read_since: date | None = None  # if it is whole from that day on, but not before
        self._entries: list[fhir.BundleEntry] = []
        self._ids: set[str] = set()

    @property
    def entries(self) -> list[fhir.BundleEntry]:
        """A copy, since more may still be arriving."""
        if not self.parts:
            return self._entries[:]
        found = (entry for each in (self, *self.parts) for entry in each._entries[:])
        return list({_identity(entry): entry for entry in found}.values())

    @property
    def resources(self) -> list[fhir.Resource]:
        """Those of the type searched for, on its own pages."""
        kind = fhir.READ[self.query.type]
        return [each.resource for each in self._entries[:] if isinstance(each.resource, kind)]

    @property
    def fell_back(self) -> bool:
        return self.template != self.query.template

    @property
    def not_offered(self) -> bool:
        """Once a page has come, any failure has cut the answer short."""
        return isinstance(self.failure, NotOffered) and not self.pages

    @property
    def is_whole(self) -> bool:
        return self.next_link is None and self.failure is None

    def as_it_stands(self) -> "SearchResult":
        """A copy that a thread which is still at work cannot make look whole."""
        fixed = copy(self)
        fixed._entries = self._entries[:]
        return fixed

    def take(self, page: object) -> None:
        """Adds a page, or raises ReadFailed and stays as it was."""
        if isinstance(page, fhir.OperationOutcome):
            failure = NotOffered if says_unsupported(page) else ReadFailed
            raise failure("outcome", "the answer is an OperationOutcome")
        if self.query.type == "Patient":
            self._take_patient(page)
        elif isinstance(page, fhir.Bundle):
            self._take_bundle(page)
        else:
            raise ReadFailed("malformed", "the answer is not a Bundle")
        self.pages += 1

    def _take_patient(self, page: object) -> None:
        if not isinstance(page, fhir.Patient):
            raise ReadFailed("malformed", "the answer is not a readable Patient")
        if page.id != self.patient:
            raise ReadFailed("wrong_patient", "the answer is another patient")
        self._entries, self.next_link = [fhir.BundleEntry("", page)], None

    def _take_bundle(self, page: fhir.Bundle) -> None:
        matches = _matches_in(page, self.query.type)
        next_link = page.next_link if page.link else None
        # A total may be an estimate until the last page, or be given on the first alone.
        total = self.total if page.total is None else page.total
        ids = _ids_in(page, self.query.type) if self.pages or next_link else []
        # Results that shifted from one page to the next have pushed others out.
        matches -= sum(each in self._ids for each in ids)
        if next_link is None and (total or 0) > self.matches + matches:
            raise ReadFailed("partial", "there are fewer results than the total, and no next link")
        self.total = total
        self.matches += matches
        self._ids.update(ids)
        self._entries += page.entry
        self.next_link = next_link

    def ask_as(self, template: str) -> None:
        self.template, self.next_link = template, template.replace(PATIENT, self.patient)

    def pull(self, session: Session, enough: Callable[[], bool] = lambda: False) -> None:
        """Reads what is left, or notes why that failed. `enough` is asked between pages."""
        try:
            if not grants(session.scope(), self.query):
                raise NotOffered("scope", "the token's scope does not cover it")
            self._follow(session, enough)
        except ReadFailed as failure:
            forms = [self.query.template, *self.query.fallbacks]
            untried = forms[forms.index(self.template) + 1 :]
            if is_refusal(failure) and untried and not self.pages:
                self.ask_as(untried[0])
                self.pull(session, enough)
            else:
                self.failure = failure.detached()

    def _follow(self, session: Session, enough: Callable[[], bool]) -> None:
        client = session.client
        url = client.url(self.query.path(self.patient))
        seen: set[str] = set()
        while self.next_link is not None and not (self.pages and enough()):
            if not self.next_link:
                raise ReadFailed("partial", "a next link has no URL")
            url = client.url(self.next_link, url)
            if url in seen:
                raise ReadFailed("paging", "its pages run in a circle")
            if len(seen) >= client.settings.max_pages:
                raise ReadFailed("paging", "it has too many pages (setting max_pages)")
            seen.add(url)
            self.requests += 1
            self.take(session.get(url))


def is_refusal(failure: ReadFailed) -> bool:
    """Whether the server may object to a parameter, and take the search without it."""
    return failure.cause == "refused" or (
        isinstance(failure, NotOffered) and failure.cause in ("outcome", "server_error")
    )


def _identity(entry: fhir.BundleEntry) -> object:
    resource = entry.resource
    if resource is None or not resource.id or isinstance(resource, fhir.OperationOutcome):
        return id(entry)
    return type(resource), resource.id


def _ids_in(page: fhir.Bundle, resource_type: str) -> list[str]:
    kind, resources = fhir.READ[resource_type], (entry.resource for entry in page.entry)
    return [each.id for each in resources if each and type(each) is kind and each.id]


def _matches_in(page: fhir.Bundle, resource_type: str) -> int:
    """How many resources of the type a page holds, if it is a sound answer at all."""
    kind = fhir.READ[resource_type]
    others = [entry.resource for entry in page.entry if type(entry.resource) is not kind]
    matches = len(page.entry) - len(others)
    for other in others:
        if isinstance(other, fhir.OperationOutcome) and reports_failure(other):
            raise ReadFailed("outcome", "the answer holds an error")
        if isinstance(other, fhir.Unreadable):
            matches += other.type in ("", resource_type, *OTHER_VERSIONS)
        elif other is None or isinstance(other, fhir.Bundle):
            raise ReadFailed("malformed", "the answer holds an entry that is not a resource")
    beside = (fhir.OperationOutcome, fhir.Medication, fhir.Patient, fhir.Unreadable)
    if others and not matches and not all(isinstance(other, beside) for other in others):
        raise ReadFailed("malformed", "the answer holds resources of another type")
    return matches


def templates(
    index: Index, search: ObservationSearch, replacements: Mapping[str, str]
) -> list[Query]:
    known = {query.key: query for mode in ("all", "codes") for query in queries(index, mode)}
    for key, template in replacements.items():
        if key not in known:
            raise BadInput(f"templates: {key!r} is not one of {', '.join(known)}")
        start = known[key].type + ("/" if key == "patient" else "?")
        other_token = "{{" in template.replace(PATIENT, "")
        if not template.startswith(start) or PATIENT not in template or other_token:
            raise BadInput(
                f"templates: {key} must start with {start} and hold only the token {PATIENT}"
            )

    def replaced(query: Query) -> Query:
        if query.key not in replacements:
            return query
        theirs = query._replace(template=replacements[query.key], fallbacks=())
        if query.dated_by in theirs.parameters:
            return theirs._replace(dated_by="", look_back=None)
        # A wider search may hold what counts at any age.
        has_our_codes = "code" in theirs.parameters and _codes_in(theirs) <= _codes_in(query)
        is_no_wider = has_our_codes or theirs.parameters.get("category") == [query.category]
        return theirs if is_no_wider else theirs._replace(look_back=None)

    in_force = [*map(replaced, queries(index, search))]
    if search == "all":  # a replacement may have narrowed it
        for key, checks in CHECKS.items():
            if not any(query.finds_all(checks.category) for query in in_force):
                in_force.append(replaced(known[key]))
    return in_force


def template_warnings(
    index: Index, search: ObservationSearch, replacements: Mapping[str, str]
) -> Iterator[str]:
    """Where a site's own templates may lack results: undated ones, or those checked for a drug."""
    if not replacements:
        return
    ours = {query.key: query for query in queries(index, "codes")}
    in_force = {query.key: query for query in templates(index, search, replacements)}
    replaced = [query for key, query in in_force.items() if key in replacements]
    for query in replaced:
        if query.type == "Observation" and "date" in query.parameters:
            yield (
                f"templates: {query.key} filters by date, so a result that has only `issued`, or "
                "no date, will not be seen. Without the filter, a long search is divided for you."
            )
    for key, checks in CHECKS.items():
        if key not in in_force or any(each.finds_all(checks.category) for each in replaced):
            continue
        if key in replacements:
            if lacking := _codes_in(ours[key]) - _codes_in(in_force[key]):
                yield (
                    f"templates: {key} lacks the codes {', '.join(sorted(lacking))}, "
                    "so results under them will not be seen."
                )
        elif any(
            each.type == "Observation" and each.category in ("", checks.category)
            for each in replaced
        ):
            yield (
                f"templates: Observation searches are replaced, but {key} is not. Unless it is "
                "prefetched or can be pulled as it is, no statin is drafted. "
                "`heartcards templates` prints it."
            )


def _codes_in(query: Query) -> set[str]:
    lists = query.parameters.get("code", ())
    return {token.rpartition("|")[2] for listed in lists for token in listed.split(",")}
