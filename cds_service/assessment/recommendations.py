"""A decision as data. Its sentences stay beside the rule that gives it."""

import datetime
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

from fhir_mapping.investigations import Investigation


class Topic(StrEnum):
    BLOOD_PRESSURE = "blood_pressure"
    LIPIDS = "lipids"
    SMOKING = "smoking"
    KIDNEY = "kidney"
    MEDICINE_SAFETY = "medicine_safety"
    RECORD = "record"


class Action(StrEnum):
    NONE = "none"  # at target, or nothing to do
    MEASURE = "measure"  # no decision can be made without a test
    CONFIRM = "confirm"  # a reading or an entry needs checking
    LIFESTYLE = "lifestyle"
    CONSIDER = "consider"  # the guideline says "consider"
    START = "start"  # it says "offer" or "recommend"
    RESTART = "restart"  # indicated, and has lapsed
    INTENSIFY = "intensify"  # treated, and above target
    HOLD = "hold"  # indicated, but barred by what is in `blocked_by`
    STOP = "stop"
    REFER = "refer"


# With these there is a treatment to decide on.
TREATING = (Action.START, Action.RESTART, Action.INTENSIFY, Action.CONSIDER)


class Urgency(StrEnum):
    """Anything but routine is shown as a warning."""

    TODAY = "today"
    WEEK = "week"
    ROUTINE = "routine"


class Verdict(StrEnum):
    """What follows from the score, or stands in its place."""

    NONE = "none"
    INCOMPLETE = "incomplete"
    PRIOR_CVD = "prior_cvd"
    FAMILIAL_HYPERCHOLESTEROLAEMIA = "familial_hypercholesterolaemia"
    TOO_OLD = "too_old"  # reported with the model's last age, as in over_84
    DIABETES = "diabetes"
    TYPE1_DIABETES = "type1_diabetes"
    KIDNEY_DISEASE = "kidney_disease"
    CONFIRM_KIDNEY_DISEASE = "confirm_kidney_disease"
    ON_STATIN = "on_statin"
    ABOVE_THRESHOLD = "above_threshold"
    UNSETTLED = "unsettled"
    BORDERLINE = "borderline"
    BELOW_THRESHOLD = "below_threshold"
    NO_THRESHOLD = "no_threshold"


# These come before the number, which alone does not decide treatment.
LEADING = (
    *(Verdict.TYPE1_DIABETES, Verdict.DIABETES),
    *(Verdict.KIDNEY_DISEASE, Verdict.CONFIRM_KIDNEY_DISEASE),
)


class Danger(msgspec.Struct, frozen=True):
    finding: str
    action: str


class Bar(msgspec.Struct, frozen=True):
    """Something in the record that stands in the way of a drug."""

    name: str  # of the input
    reason: str
    date: datetime.date | None = None

    def __str__(self) -> str:
        return f"{self.reason} ({self.date})" if self.date else self.reason


class PressureAim(NamedTuple):
    """The pressure that a decision rests on, and the target for where it was taken."""

    systolic: int | None
    target_systolic: int
    target_diastolic: int
    at_home: bool


class Recommendation(msgspec.Struct, frozen=True):
    topic: Topic
    action: Action
    summary: str = ""  # the finding
    lines: Sequence[str] = ()  # what to do, and then any remarks
    source: str = "ours"
    urgency: Urgency = Urgency.ROUTINE
    verdict: Verdict | None = None  # exactly one of a patient's recommendations has it
    drugs: Sequence[str] = ()  # classes for pressure, ingredients for lipids
    tests: Sequence[Investigation] = ()
    inputs: Sequence[str] = ()  # those on which it rests
    questions: Sequence[str] = ()  # the inputs whose entries to confirm could change it
    blocked_by: Sequence[Bar] = ()
    statin_mg: int | None = None  # the dose of atorvastatin to draft, if that is safe
    intended_mg: int | None = None  # the dose that is meant, whether or not it is drafted
    aim: PressureAim | None = None  # if it treats the pressure
    untreated_percent: float | None = None  # the risk it rests on, if a lapsed statin flatters it
    dangers: Sequence[Danger] = ()  # beside its routine advice, if it has both
    about_pressure_drugs: bool = False
    only_for_what_everyone_lacks: bool = False  # with a whole table, there would be nothing to do
    borrowed_from: str = ""  # see Guidance

    @property
    def is_about_pressure(self) -> bool:
        return self.topic is Topic.BLOOD_PRESSURE or self.about_pressure_drugs

    @property
    def warnings(self) -> Sequence[Danger]:
        if self.dangers or self.urgency is Urgency.ROUTINE:
            return self.dangers
        return [Danger(self.summary, " ".join(self.lines))]

    @property
    def routine_lines(self) -> Sequence[str]:
        """What it says besides its warnings. The verdict's finding is shown with the score."""
        if self.urgency is not Urgency.ROUTINE and not self.dangers:
            return ()
        if self.verdict or not self.lines:
            return self.lines
        return [f"{self.summary}. {self.lines[0]}", *self.lines[1:]]


class Guidance(NamedTuple):
    """One rule of a guideline. The manual's tables are made from these."""

    topic: Topic
    when: str
    action: Action
    advice: str  # names in braces are filled in for the patient
    source: str = "ours"
    urgency: Urgency = Urgency.ROUTINE
    verdict: Verdict | None = None
    # The authority whose rule every guideline shares. Under any other it is ours, and not cited.
    borrowed_from: str = ""

    def given(
        self, finding: str, *remarks: str, words: dict[str, object] | None = None, **fields: Any
    ) -> Recommendation:
        advice = self.advice.format_map(words) if words else self.advice
        lines = [line for line in (advice, *remarks) if line]
        fields = {"verdict": self.verdict, "borrowed_from": self.borrowed_from} | fields
        return Recommendation(
            self.topic, self.action, finding, lines, self.source, self.urgency, **fields
        )
