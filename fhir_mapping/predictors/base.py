"""How a predictor and its rule are declared, and all that a rule is allowed to see."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from enum import StrEnum
from typing import Any, Generic, TypeVar

import msgspec

from fhir_mapping.findings import Finding, Options, Postcodes
from fhir_mapping.index_date import DatedRecord
from fhir_mapping.investigations import Investigation
from fhir_mapping.record import Entry, Person, Prescription
from fhir_mapping.units import DisplayUnit, Scale, UnitSystem

Result = TypeVar("Result")

QRISK3_PAPER = "QRISK3 paper, box 1"
LIPID_GUIDELINE = "NICE NG238"
PRESSURE_GUIDELINE = "NICE NG136"
BENEFIT_PAPER = "Basu et al. 2017"
RECURRENCE_PAPER = "SMART-REACH (Kaasenbrood et al. 2018)"
TRIAL_CRITERIA = "SPRINT and ACCORD-BP entry criteria"

# FHIR's categories of Observation.
VITALS, LABS, SOCIAL = "vital-signs", "laboratory", "social-history"


class Section(StrEnum):
    """The heading under which a form shows an input."""

    PERSON = "About the person"
    MEASUREMENTS = "Measurements"
    CONDITIONS = "Conditions"
    MEDICINES = "Medicines"


class Rule(msgspec.Struct, Generic[Result], frozen=True, eq=False):
    """A function of a record, with everything that it may look at.

    Most rules give a Finding. One that gives anything else is a step that other rules share.
    """

    find: Callable[["RecordView"], Result]
    description: str
    reads: tuple[str, ...] = ()  # value sets: they are searched for, and a gap in one is a doubt
    checks: tuple[str, ...] = ()  # value sets that serve only to cross-check the others
    uses: tuple[str, ...] = ()  # other predictors, which carry their own doubts
    steps: "tuple[Rule[Any], ...]" = ()
    corrected_by: tuple[str, ...] = ()  # predictors whose typed value changes how it reads
    if_nothing: Result | None = None  # its result when all that it reads is empty, as most is


def rule(
    *,
    reads: tuple[str, ...] = (),
    checks: tuple[str, ...] = (),
    uses: tuple[str, ...] = (),
    steps: tuple[Rule[Any], ...] = (),
    corrected_by: tuple[str, ...] = (),
    if_nothing: Any = None,
) -> Callable[[Callable[["RecordView"], Result]], Rule[Result]]:
    """Makes a Rule of a function. The first paragraph of its docstring goes in the manual."""

    def declare(find: Callable[[RecordView], Result]) -> Rule[Result]:
        description = " ".join((find.__doc__ or "").split("\n\n")[0].split())
        return Rule(find, description, reads, checks, uses, steps, corrected_by, if_nothing)

    return declare


class _Named(msgspec.Struct, frozen=True, eq=False):
    name: str
    label: str
    rule: Rule[Finding]


class Predictor(_Named, frozen=True, kw_only=True):
    section: Section
    source: str
    reason: str
    values: type[bool] | range | Scale | tuple[str, ...] = bool  # a Scale has the display units
    counted_in: str = ""  # the unit of a whole number
    departure: str = ""  # from the paper or the official calculator
    observed_as: str = ""  # the category of the Observations to search for by code
    measured_by: Investigation | None = None
    plain_label: str = ""  # for a patient, if the label is a term of art
    asked_as: str = ""  # the subject of a question about it, if that is not its label
    asked_elsewhere: bool = False  # its entries to confirm are listed under another input
    kind_matters: bool = False  # even once it is found, an unread entry could change the advice
    looks_back_months: int | None = None  # if nothing older need be asked of a server
    # Whether a finding stands, whatever lies unread before a day.
    is_settled: Callable[[Finding, date], bool] = lambda finding, read_since: False

    @property
    def subject(self) -> str:
        """Of a question about it."""
        return self.asked_as or self.label

    def display_unit(self, system: UnitSystem) -> DisplayUnit:
        if isinstance(self.values, Scale):
            return self.values.display_unit(system)
        return DisplayUnit(self.counted_in)


class Undeclared(LookupError):
    """A rule looked at something that its declaration does not name."""


class Evaluation(msgspec.Struct):
    """One record on one date, with what the rules have found so far."""

    record: DatedRecord
    options: Options
    drug_classes: Mapping[str, str]
    postcodes: Postcodes | None
    entered: Mapping[str, Finding]
    findings: dict[str, Finding] = {}
    steps: dict[Rule[Any], Any] = {}


class RecordView(msgspec.Struct, gc=False):
    """What one rule sees of a record: nothing after the date, and nothing undeclared."""

    _rule: Rule[Any]
    _evaluation: Evaluation
    as_of: date

    def entries(self, valueset: str) -> Sequence[Entry]:
        self._check(valueset)
        return self._evaluation.record.entries.get(valueset, ())

    def suggestions(self, valueset: str) -> Sequence[Entry]:
        """Entries that are in no value set, but are worded like this one."""
        self._check(valueset)
        return self._evaluation.record.suggestions.get(valueset, ())

    def prescriptions(self, valueset: str) -> Sequence[Prescription]:
        self._check(valueset)
        return self._evaluation.record.prescriptions.get(valueset, ())

    def ordered_later(self, valueset: str) -> Sequence[Prescription]:
        """Orders from after the date. They show only that an earlier one was then still running."""
        self._check(valueset)
        orders = self._evaluation.record.later_orders.get(valueset, ())
        return [order for order in orders if order.match.route_known]

    def finding(self, name: str) -> Finding:
        if name not in self._rule.uses:
            raise Undeclared(f"add {name} to what the rule `uses`")
        return self._evaluation.findings[name]

    def step(self, step: Rule[Result]) -> Result:
        if step not in self._rule.steps:
            raise Undeclared("add the step to the rule's `steps`")
        result: Result = self._evaluation.steps[step]
        return result

    def entered(self, name: str) -> Finding | None:
        if name not in self._rule.corrected_by:
            raise Undeclared(f"add {name} to what the rule is `corrected_by`")
        return self._evaluation.entered.get(name)

    def _check(self, valueset: str) -> None:
        if valueset not in self._rule.reads and valueset not in self._rule.checks:
            raise Undeclared(f"add {valueset} to what the rule `reads`")

    @property
    def patient(self) -> str:
        return self._evaluation.record.patient

    @property
    def person(self) -> Person:
        return self._evaluation.record.person

    @property
    def lists_issues(self) -> bool:
        return self._evaluation.record.lists_issues

    @property
    def options(self) -> Options:
        return self._evaluation.options

    @property
    def drug_classes(self) -> Mapping[str, str]:
        return self._evaluation.drug_classes

    @property
    def postcodes(self) -> Postcodes | None:
        return self._evaluation.postcodes
