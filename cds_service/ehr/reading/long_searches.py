"""Reads a search of many pages as narrower ones side by side, and checks that the server obeyed.

Nothing rests on the order of results, which cannot be checked without reading them all. If the
narrower searches cannot be trusted, the long one is followed page by page.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from cds_service.ehr.client import Session
from cds_service.ehr.failures import ReadFailed
from cds_service.ehr.reading.narrowing import LEEWAY, Narrowing, Role, narrowings
from cds_service.ehr.reading.search import SearchResult
from fhir_mapping.queries import Query

_FEW_PAGES = 3  # these are quicker to follow than to divide
# A series is left unfinished after so many pages in a row, once this share of the time is gone.
_PATIENT_PAGES, _PATIENCE = 5, 1 / 5
_TOO_LONG = "it is too long to read in the time (setting deadline_seconds)"


def may_stop_early(query: Query) -> bool:
    """Of other results, any one that was not read could be the one that rules a score out."""
    return bool(query.look_back) or query.type == "MedicationRequest"


def pull_quickly(result: SearchResult, session: Session) -> None:
    ways = narrowings(result.query, session.client.settings.assessment_date())
    result.pull(session, enough=lambda: bool(ways) and _is_worth_dividing(result))
    if result.next_link is not None and not result.failure:
        _Division(result, session, ways).read()


def _is_worth_dividing(result: SearchResult) -> bool:
    """Without ids, what two searches both give would count twice."""
    is_short = result.matches < (result.total or 0) <= _FEW_PAGES * result.matches / result.pages
    return bool(result.next_link) and not is_short and all(each.id for each in result.resources)


class _Part(NamedTuple):
    way: Narrowing
    result: SearchResult

    @property
    def has_strays(self) -> bool:
        return any(self.way.holds(each) is False for each in self.result.resources)

    def obeys(self, whole: SearchResult) -> bool:
        """Whether it has nothing that it should not, and lacks nothing that we know it should."""
        failure = self.result.failure
        if self.has_strays or (failure and failure.cause != "deadline"):
            return False
        expected = {each.id for each in whole.resources if self.way.holds(each)}
        return not self.result.is_whole or expected <= {each.id for each in self.result.resources}


class _Division:
    def __init__(self, whole: SearchResult, session: Session, ways: list[Narrowing]) -> None:
        self.whole, self.session = whole, session
        self.parts = [_Part(way, self._search(way)) for way in ways]
        self.shares = self._with(Role.SHARE)
        self.needed = self._with(Role.SHARE, Role.EXTRA)
        self.is_disobeyed = False
        # Some servers give the size of the page as the total.
        self.total = whole.total if (whole.total or 0) > whole.matches else None

    def _search(self, way: Narrowing) -> SearchResult:
        query = self.whole.query._replace(
            template=way.applied_to(self.whole.template), fallbacks=()
        )
        return SearchResult(query, self.whole.patient)

    def _with(self, *roles: Role) -> list[_Part]:
        return [part for part in self.parts if part.way.role in roles]

    def read(self) -> None:
        whole, undated = self.whole, self._with(Role.UNDATED)
        # Where the numbers add up there is nothing undated, and not every server can search for it.
        checks = (Role.LEFT_OUT,) if self.total else (Role.UNDATED, Role.CONTROL)
        self._pull([*self._with(Role.HEAD_START), *self.needed, *self._with(Role.SAMPLE, *checks)])
        obeyed = all(part.obeys(whole) for part in self.needed)
        if obeyed and self.total and not self._adds_up():
            self._pull(self._with(Role.UNDATED, Role.CONTROL))
        elif obeyed and not self.total and not self._has_found_any():
            self._pull(self._with(Role.LEFT_OUT))
            obeyed = self._has_found_any()
        if not obeyed or self._adds_up() is False:
            whole.pull(self.session)
        elif undated and self._was_understood(*undated):
            self._conclude([*self.needed, *undated])
        elif self._adds_up() or not undated:
            self._conclude(self.needed)
        else:
            self._look_for_undated(*undated)

    def _pull(self, parts: list[_Part]) -> None:
        self.whole.parts += [part.result for part in parts]
        with ThreadPoolExecutor(len(parts) or 1, "fhir") as threads:
            list(threads.map(self._pull_part, parts))

    def _pull_part(self, part: _Part) -> None:
        def enough() -> bool:
            if part.way.role in (Role.SAMPLE, Role.LEFT_OUT, Role.CONTROL):
                return True
            if part.way.role is Role.HEAD_START and all(each.is_whole for _, each in self.shares):
                return True
            if part.has_strays:
                self.is_disobeyed |= part.way.role is Role.SHARE
                return True
            return self.is_disobeyed or self._has_taken_long(part.result)

        part.result.pull(self.session, enough)

    def _has_taken_long(self, result: SearchResult) -> bool:
        is_late = time.monotonic() >= self.session.after(_PATIENCE)
        return may_stop_early(result.query) and result.pages >= _PATIENT_PAGES and is_late

    def _has_found_any(self) -> bool:
        """A server may answer with nothing at all to a parameter that it does not understand."""
        parts = self._with(Role.SHARE, Role.LEFT_OUT)
        return any(way.holds(each) for way, result in parts for each in result.resources)

    def _was_understood(self, undated: _Part) -> bool:
        """Likewise, so an empty answer does not by itself show that everything has a date."""
        [control] = self._with(Role.CONTROL)
        has_found_any = bool(undated.result.matches or control.result.matches)
        return has_found_any and bool(undated.result.pages) and undated.obeys(self.whole)

    def _adds_up(self) -> bool | None:
        """Whether the parts have as many results as the whole. None if the server does not say."""
        if self.total is None:
            return None
        undated = [
            part for part in self._with(Role.UNDATED) if part.result.pages and not part.has_strays
        ]
        read: set[str] = set()
        unread = 0
        for _, result in (*self.shares, *self._with(Role.LEFT_OUT), *undated):
            ids = {each.id for each in result.resources}
            read |= ids
            if not result.is_whole:
                if result.total is None:
                    return None
                unread += result.total - len(ids)
        return len(read) + unread == self.total

    def _conclude(self, needed: list[_Part]) -> None:
        unfinished = [part for part in needed if not part.result.is_whole]
        if not unfinished:
            self.whole.next_link = None
            return
        if all(part.way.role is not Role.UNDATED for part in unfinished):
            for way, result in self.shares:
                if not (result.is_whole and way.since):
                    break
                self.whole.read_since = way.since + LEEWAY
        self._leave_unfinished(unfinished, _TOO_LONG)

    def _leave_unfinished(self, parts: list[_Part], message: str) -> None:
        failures = (part.result.failure for part in parts if part.result.failure)
        self.whole.failure = next(failures, ReadFailed("long", message))

    def _look_for_undated(self, undated: _Part) -> None:
        """The windows are sound, but only the long search can show what has no date.

        That may be the latest reading of all, so nothing stands until the search has ended.
        """
        whole = self.whole

        def expects_none() -> bool:
            """FHIR requires a date of every vital sign."""
            return bool(whole.query.look_back) and not any(map(undated.way.holds, whole.resources))

        if all(part.result.is_whole for part in self.needed):
            whole.pull(self.session, lambda: self._has_taken_long(whole) and expects_none())
        if whole.next_link is not None and not whole.failure:
            message = f"{_TOO_LONG}, and the server cannot be asked for what has no date"
            self._leave_unfinished(self.needed, message)
