"""One patient's record as normalised events. It does not depend on the assessment date."""

from collections import defaultdict
from datetime import date
from enum import StrEnum
from typing import Literal

import msgspec

from fhir_mapping.dates import UNDATED
from fhir_mapping.fhir.resources import Quantity

Kind = Literal["order", "plan", "statement", "issue", "dispense"]
State = Literal["active", "completed", "stopped", "unknown"]


class Match(msgspec.Struct, frozen=True, gc=False):
    """A coding as it was sent, and what it means in one value set."""

    valueset: str
    category: str
    system: str
    code: str
    term: str
    route_known: bool = True  # false for a medicine whose route would decide, and is not given
    assumed: str = ""  # what was taken on trust in reading it so, if anything


class Event(msgspec.Struct, gc=False):
    """Something that a resource says, traceable to a code and a date."""

    type: str
    id: str
    match: Match
    day: date

    @property
    def reference(self) -> str:
        if "#" in self.id:  # it is contained, and its id names its container
            return self.id
        return f"{self.type}/{self.id}" if self.id else self.type

    @property
    def dated(self) -> date | None:
        return None if self.day == UNDATED else self.day


class Entry(Event):
    """A diagnosis, finding or reading."""

    time: str = ""
    quantity: Quantity | None = None
    revision: int = 0  # of results for one moment, the highest supersedes the others
    encounter: str = ""
    arm: str = ""
    until: date | None = None  # the last day that a reading's date allows, if that is a period
    doubt: str = ""  # why it must not count
    active: bool = False
    recorded: date = UNDATED  # when it was written down, unless that is its stated onset
    resolved_on: date | None = None
    end_is_dated: bool = False  # else only today's status says that it ended
    closes_problem: bool = False  # resolved on the problem list, not just closed with its encounter


class Prescription(Event):
    """An order, plan, statement, issue or dispense. The match's category lists its ingredients."""

    kind: Kind = "order"
    state: State = "active"
    ends: date | None = None
    stopped_on: date | None = None
    supply_days: float = 0
    refills: int = 0
    times_issued: int = 0
    last_issued: date | None = None
    based_on: str = ""
    parent: "Prescription | None" = None
    for_pulmonary_hypertension: bool = False
    stop_reason: str = ""

    @property
    def stop_day(self) -> date:
        """As near as the record tells. An order's end is only that of its validity."""
        return self.stopped_on or (self.ends if self.kind == "statement" else None) or self.day


class Gap(msgspec.Struct, frozen=True):
    """Something that could not be read, and the value sets in which it might have hidden entries.

    A `fatal` gap means no score, and a `minor` one only a note. A `doubtful` one makes an estimate
    if it touches an input. An `unread` one is a whole part of the record, and always does.
    """

    reason: str
    valuesets: frozenset[str] = frozenset()
    severity: Literal["fatal", "unread", "doubtful", "minor"] = "doubtful"
    day: date = UNDATED
    read_since: date | None = None  # if it hides only what is older than this
    of_everyone: bool = False  # a table lacks it for all, so it singles nobody out

    @property
    def casts_doubt(self) -> bool:
        return self.severity in ("unread", "doubtful")


class FiledFrom(StrEnum):
    """The system of the identifier by which we know a score as ours."""

    APP = "urn:heartcards:score:app"
    CARD = "urn:heartcards:score:card"


class Filed(msgspec.Struct, frozen=True, gc=False):
    """A score that the record holds already."""

    method: frozenset[str]  # its codes and its name
    percent: float
    day: date
    is_final: bool
    basis: frozenset[str]  # as Type/id
    id: str
    version: str
    updated: float  # seconds since 1970, or 0 if the server does not say
    performer: str  # as Type/id
    origin: FiledFrom | None  # None if other software filed it


class Requested(msgspec.Struct, frozen=True, gc=False):
    """A request or a draft for a test, which is still open."""

    test: str  # an Investigation's id
    day: date


class Person(msgspec.Struct):
    sex: Entry | None = None
    born: date | None = None
    birth_precision: Literal["day", "month", "year"] = "day"
    died: date | None = None  # UNDATED if deceased at an unknown time
    homes: list[Entry] = []  # the code is the postcode


class Record(msgspec.Struct):
    patient: str = ""
    person: Person = msgspec.field(default_factory=Person)
    entries: defaultdict[str, list[Entry]] = msgspec.field(
        default_factory=lambda: defaultdict(list)
    )
    prescriptions: defaultdict[str, list[Prescription]] = msgspec.field(
        default_factory=lambda: defaultdict(list)
    )
    suggestions: list[Entry] = []  # in no value set, but worded like one
    acute_encounters: set[str] = set()
    first_issue: date = date.max  # of any medicine under a repeat plan
    gaps: list[Gap] = []
    paperwork: list[Filed | Requested] = []  # no rule reads it

    def absorb(self, other: "Record") -> None:
        for name, entries in other.entries.items():
            self.entries[name] += entries
        for name, prescriptions in other.prescriptions.items():
            self.prescriptions[name] += prescriptions
        self.suggestions += other.suggestions
        self.acute_encounters |= other.acute_encounters
        self.first_issue = min(self.first_issue, other.first_issue)
        self.gaps += other.gaps
        self.paperwork += other.paperwork
