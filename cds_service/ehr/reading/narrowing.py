"""The narrower searches that can stand for a long one, and what belongs in each."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from fhir_mapping.dates import months_before
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_part
from fhir_mapping.predictors.base import LABS, VITALS
from fhir_mapping.queries import NEWEST_FIRST, Query

LEEWAY = timedelta(2)  # a server may reckon days in another time zone
# Where windows meet, in months ago. Few enough for a short wait, and the newest is the smallest.
_WITHIN_A_LOOK_BACK = (6, 24, 42)
_OF_ALL_TIME = (6, 12, 24, 36, 60, 90, 120, 180)


class Role(Enum):
    SHARE = auto()  # one of the searches that hold, between them, all that is needed
    EXTRA = auto()  # needed too, though it lies within what is left out
    HEAD_START = auto()  # what matters most, in case the shares are not finished
    SAMPLE = auto()  # its first page is welcome, and nothing rests on it
    LEFT_OUT = auto()  # only counted, to see that nothing has fallen between the searches
    UNDATED = auto()  # what no window can find
    CONTROL = auto()  # the opposite search: if it too finds nothing, neither was understood


class Narrowing(NamedTuple):
    role: Role
    parameters: tuple[str, ...]
    # Whether the server should give a resource, or None if servers may differ on that.
    holds: Callable[[fhir.Resource], bool | None] = lambda resource: None
    since: date | None = None

    def applied_to(self, template: str) -> str:
        """Each of its parameters takes the place of any of that name."""
        path, _, search = template.partition("?")
        names = {each.partition("=")[0] for each in self.parameters}
        kept = [each for each in search.split("&") if each.partition("=")[0] not in names]
        return f"{path}?{'&'.join((*kept, *self.parameters))}"


def narrowings(query: Query, today: date) -> list[Narrowing]:
    """Windows come newest first."""
    if query.uk_only:
        return [] if "category" in query.parameters else _without_measurements()
    if not (name := query.dated_by):
        return []
    undated = (
        Narrowing(Role.UNDATED, (f"{name}:missing=true",), _is_undated),
        Narrowing(Role.CONTROL, (f"{name}:missing=false", "_count=1")),
    )
    if not (look_back := query.look_back):
        edges = [months_before(today, months) for months in _OF_ALL_TIME]
        windows = [*_windows(name, edges), _window(name, None, edges[-1]), *undated]
        if query.type == "MedicationRequest" and "status" not in query.parameters:
            return [Narrowing(Role.HEAD_START, ("status=active",)), *windows]
        return windows
    start = months_before(today, look_back.months) - LEEWAY
    edges = [months_before(today, each) for each in _WITHIN_A_LOOK_BACK if each < look_back.months]
    older = f"{name}=lt{start}"
    return [
        *_windows(name, [*edges, start]),
        Narrowing(Role.EXTRA, (f"code={look_back.lasting_codes}", older)),
        Narrowing(Role.LEFT_OUT, (older, "_count=1"), partial(_lies_within, None, start)),
        *undated,
    ]


def _windows(name: str, edges: list[date]) -> list[Narrowing]:
    """The newest has no end, since a date in the future has to be reported."""
    return [_window(name, *each) for each in zip(edges, (None, *edges), strict=False)]


def _window(name: str, since: date | None, until: date | None) -> Narrowing:
    limits = (("ge", since), ("lt", until))
    parameters = tuple(f"{name}={prefix}{day}" for prefix, day in limits if day)
    return Narrowing(Role.SHARE, parameters, partial(_lies_within, since, until), since)


def _lies_within(since: date | None, until: date | None, resource: fhir.Resource) -> bool | None:
    with suppress(ValueError):  # a period, or a bare year or month, may lie in several
        day = date.fromisoformat(_searched_time(resource)[:10])
        if all(abs(day - edge) > LEEWAY for edge in (since, until) if edge):
            return (since or date.min) <= day < (until or date.max)
    return None


def _searched_time(resource: fhir.Resource) -> str:
    match resource:
        case fhir.Observation():
            return resource.effectiveDateTime
        case fhir.MedicationRequest():
            return resource.authoredOn
        case fhir.MedicationDispense():
            return resource.whenHandedOver
    return ""


def _is_undated(resource: fhir.Resource) -> bool | None:
    """As a search sees it. We may still date it by another field, such as `issued`."""
    if isinstance(resource, fhir.Observation):
        period = resource.effectivePeriod
        if resource.effectiveInstant or resource.effectiveTiming or period.start or period.end:
            return None
    return not _searched_time(resource)


def _without_measurements() -> list[Narrowing]:
    """The searches by code have found the measurements, and diagnoses lie among the rest."""
    others = (f"category:not={VITALS}", f"category:not={LABS}")
    return [
        Narrowing(Role.SHARE, others, _is_no_measurement),
        Narrowing(Role.SAMPLE, (f"category={LABS}", NEWEST_FIRST)),  # some are named only in words
        Narrowing(Role.LEFT_OUT, (f"category={VITALS},{LABS}", "_count=1")),
    ]


def _is_no_measurement(observation: fhir.Resource) -> bool | None:
    assert isinstance(observation, fhir.Observation)
    if observation.category == fhir.NOT_SENT:
        return True
    categories = decode_part(observation.category, list[fhir.Concept])
    if categories is None:
        return None
    return all(coding.code not in (VITALS, LABS) for each in categories for coding in each.coding)
