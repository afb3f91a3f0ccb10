"""The steps of a plan for blood pressure that are alike under any guideline."""

from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from cds_service.assessment.doubt import asked, is_open
from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics import dangers
from cds_service.assessment.guidelines.topics.pressures import (
    Limits,
    Pressure,
    Pressures,
    newest_set_aside,
    pressures_of,
)
from cds_service.assessment.recommendations import (
    TREATING,
    Action,
    Guidance,
    PressureAim,
    Recommendation,
    Topic,
    Urgency,
)
from fhir_mapping.investigations import BLOOD_PRESSURE, OUT_OF_OFFICE, STANDING_PRESSURE

_BP = Topic.BLOOD_PRESSURE
_FRESH_MONTHS = 12
_LOW_SYSTOLIC = 90

NO_READING = Guidance(
    _BP, "There is no reading from the last five years", Action.MEASURE, "Measure it."
)
OLD_SEVERE = Guidance(
    _BP,
    "The latest reading was severe, and is over a year old",
    Action.MEASURE,
    "Measure it again within the week.",
    urgency=Urgency.WEEK,
)
SEVERE_BUT_SET_ASIDE = Guidance(
    _BP,
    "The newest reading is severe and from the last year, but was taken lying, standing, in "
    "hospital or in an emergency",
    Action.MEASURE,
    "Measure it seated in the clinic within the week.",
    urgency=Urgency.WEEK,
)
OLD_READING = Guidance(
    _BP,
    "The latest reading is over a year old. Either it was raised, or the patient is pregnant or "
    "has hypertension, diabetes, cardiovascular disease or kidney disease",
    Action.MEASURE,
    "Measure it again before any decision.",
)
UNREADABLE = Guidance(
    _BP,
    "A part of the record that could not be read may hold a newer reading or a current drug",
    Action.CONFIRM,
    "Part of the record could not be read: check the latest reading and the medicines.",
)
LOW = Guidance(
    _BP,
    "The newest systolic reading is under 90",
    Action.CONFIRM,
    "Repeat it, ask about symptoms, and review any drug that lowers it.",
)
NORMAL = Guidance(_BP, "The pressure is untreated, and is not raised", Action.NONE, "")
RAISED_AT_HOME = Guidance(
    _BP,
    "The home or ambulatory average is high enough to call for a drug, but there is no diagnosis "
    "and no raised clinic reading from the last year",
    Action.CONFIRM,
    "Measure it in the clinic, and treat if hypertension is confirmed.",
)
ONE_HOME_READING = Guidance(
    _BP,
    "The newest reading is raised, but is a single one from home",
    Action.CONFIRM,
    "Get a home or ambulatory average.",
)
TREATED_FOR_WHAT = Guidance(
    _BP,
    "The pressure is raised, and the patient takes drugs that may or may not be for hypertension",
    Action.CONFIRM,
    "Confirm whether the drugs are for hypertension, and if so step treatment up.",
)
AT_TARGET = Guidance(
    _BP, "The pressure is treated, and both numbers are below the target", Action.NONE, ""
)
AT_TARGET_STANDING = Guidance(
    _BP,
    "A drug would be started or added, but the pressure drops on standing and is then below the "
    "target",
    Action.NONE,
    "With a postural drop, go by the standing pressure: add no drug, and review any symptoms.",
    "NICE NG136 1.4.16",
    borrowed_from="NICE",
)
NEEDS_STANDING = Guidance(
    _BP,
    "A drug would be started or added, but the patient has postural hypotension and no standing "
    "pressure from the last year",
    Action.MEASURE,
    "With postural hypotension, measure it standing before changing treatment.",
    "NICE NG136 1.4.16",
    borrowed_from="NICE",
)
IN_FRAILTY = Guidance(
    _BP,
    "A drug would be started or added, but there is frailty or advanced cancer",
    Action.CONSIDER,
    "With {condition}, use judgement: review the target before adding any drug.",
)


class PressureGuideline(msgspec.Struct, frozen=True):
    """What each guideline brings to those steps."""

    raised: Limits
    raised_at_home: Limits
    severe: Limits
    if_severe: Guidance
    severe_in_pregnancy: Limits
    if_severe_in_pregnancy: Guidance
    raised_in_pregnancy: Limits
    if_raised_in_pregnancy: Guidance
    target: Callable[[Case, Pressure], Limits]
    untreated: Callable[[Case, Pressures], Recommendation]  # for a fresh, raised pressure
    above_target: Callable[[Case, Pressures, str], Recommendation]  # it is given the finding

    def is_raised(self, pressure: Pressure) -> bool:
        return pressure.reaches(self.raised_at_home if pressure.setting else self.raised)

    def __call__(self, case: Case) -> Iterator[Recommendation]:
        pressures = _without_half_an_average(self, pressures_of(case))
        advice = _if_severe(self, case, pressures)
        if not advice and case.gets_a_plan:
            advice = _plan(self, case, pressures)
        elif not advice and dangers.gets_warnings(case.inputs):
            advice = _if_raised_in_pregnancy(self, case, pressures)
        if advice and advice.action in TREATING:
            advice = replace(advice, aim=_aim(self, case, pressures))
        if advice:
            measured = [name for each in pressures.known for name in each.inputs]
            yield replace(advice, inputs=[*measured, *advice.inputs])


def _aim(rules: PressureGuideline, case: Case, pressures: Pressures) -> PressureAim:
    """With a postural drop it is the standing pressure that is treated, to the clinic's target."""
    treated = pressures.standing._replace(setting="") if pressures.standing else pressures.deciding
    assert treated
    return PressureAim(treated.systolic, *rules.target(case, treated), bool(treated.setting))


def _without_half_an_average(rules: PressureGuideline, pressures: Pressures) -> Pressures:
    """A normal systolic average says nothing of a raised diastolic pressure, and the reverse."""
    clinic, average = pressures.clinic, pressures.average
    if not (clinic and average) or rules.is_raised(average):
        return pressures
    unanswered = clinic._replace(
        systolic=None if average.systolic else clinic.systolic,
        diastolic=None if average.diastolic else clinic.diastolic,
    )
    return pressures._replace(average=None) if rules.is_raised(unanswered) else pressures


def _if_severe(rules: PressureGuideline, case: Case, pressures: Pressures) -> Recommendation | None:
    pregnancy = dangers.pregnancy_in_words(case.inputs)
    gets_warnings = dangers.gets_warnings if pregnancy else dangers.gets_adult_warnings
    if not gets_warnings(case.inputs):
        return None
    limits = rules.severe_in_pregnancy if pregnancy else rules.severe
    reading = _severe_reading(rules, case, pressures, limits, bool(pregnancy))
    words = _as_a_warning(reading) if reading else _severe_limit(case, limits)
    if not words:
        return _if_severe_but_set_aside(rules, case, pressures, limits, pregnancy)
    if reading and not case.is_within(reading.day, _FRESH_MONTHS):
        old = OLD_SEVERE.given(f"Severe blood pressure {words}", tests=[BLOOD_PRESSURE])
        return _if_raised_in_pregnancy(rules, case, pressures) or old
    if pregnancy:
        finding = f"Severe blood pressure in {pregnancy}, {words}"
        return rules.if_severe_in_pregnancy.given(finding, inputs=["pregnancy"])
    return rules.if_severe.given(f"Severe blood pressure {words}")


def _if_severe_but_set_aside(
    rules: PressureGuideline, case: Case, pressures: Pressures, limits: Limits, pregnancy: str
) -> Recommendation | None:
    """Such a reading is no basis for a score or a drug, but nor is the older, calmer one."""
    reading = newest_set_aside(case, pressures)
    if not (reading and reading.reaches(limits) and case.is_within(reading.day, _FRESH_MONTHS)):
        return None
    words = f"{_as_a_warning(reading)}, {reading.setting}"
    if pregnancy:
        finding = f"Severe blood pressure in {pregnancy}, {words}"
        return rules.if_severe_in_pregnancy.given(finding, inputs=["pregnancy"])
    return SEVERE_BUT_SET_ASIDE.given(f"Severe blood pressure {words}", tests=[BLOOD_PRESSURE])


def _severe_reading(
    rules: PressureGuideline, case: Case, pressures: Pressures, limits: Limits, in_pregnancy: bool
) -> Pressure | None:
    """The newest. Only a later normal average offsets one, and never in pregnancy."""
    clinic, average, at_home, _ = pressures
    normal_since = None
    if average and not rules.is_raised(average) and not in_pregnancy:
        normal_since = average.day
    if clinic and average and average.day < clinic.day:
        average = None
    severe = [
        _dated_by_its_severe_number(case, each, limits)
        for each in (clinic, at_home, average)
        if each and each.reaches(limits)
    ]
    in_force = [each for each in severe if not (normal_since and normal_since > each.day)]
    return max(in_force, key=lambda each: each.day, default=None)


def _dated_by_its_severe_number(case: Case, reading: Pressure, limits: Limits) -> Pressure:
    """Numbers that were recorded on two days are not shown as one reading."""
    if not (reading.systolic and reading.diastolic):
        return reading
    systolic, diastolic = (case.inputs[name] for name in reading.inputs)
    halves = [
        (reading._replace(diastolic=None), systolic),
        (reading._replace(systolic=None), diastolic),
    ]
    today = case.findings.as_of
    half, finding = max(
        (each for each in halves if each[0].reaches(limits)), key=lambda each: each[1].day or today
    )
    are_apart = systolic.day and diastolic.day and systolic.day != diastolic.day
    return (half if are_apart else reading)._replace(
        day=finding.day or today, is_entered=finding.status == "entered"
    )


def _as_a_warning(reading: Pressure) -> str:
    return f"{reading.figure} mmHg {dangers.when(None if reading.is_entered else reading.day)}"


def _severe_limit(case: Case, limits: Limits) -> str:
    if day := dangers.reported_as_over(case.inputs, "systolic_bp", limits.systolic):
        return f"over {limits.systolic} mmHg {dangers.when(day)}"
    if day := dangers.reported_as_over(case.inputs, "diastolic_bp", limits.diastolic):
        return f"diastolic over {limits.diastolic} mmHg {dangers.when(day)}"
    return ""


def _plan(rules: PressureGuideline, case: Case, pressures: Pressures) -> Recommendation:
    """The first that fits decides."""
    deciding = pressures.deciding
    if is_open(case.inputs["systolic_bp"]):
        return UNREADABLE.given(f"Blood pressure {pressures}" if deciding else "No usable pressure")
    if not deciding:
        return NO_READING.given("No blood pressure in five years", tests=[BLOOD_PRESSURE])
    if dangers.pregnancy_in_words(case.inputs):
        return _in_pregnancy(rules, case, pressures)
    if not case.is_within(deciding.day, _FRESH_MONTHS):
        if any(map(rules.is_raised, pressures.known)) or _needs_a_yearly_reading(case):
            return OLD_READING.given(f"Last blood pressure {pressures}", tests=[BLOOD_PRESSURE])
        return NORMAL.given(f"Blood pressure {pressures}")
    newest = max(pressures.known, key=lambda each: each.day)
    if newest.systolic and newest.systolic < _LOW_SYSTOLIC:
        return LOW.given(f"Low blood pressure, {newest}")
    if case.has("treated_hypertension"):
        return _when_treated(rules, case, pressures, deciding)
    return _when_untreated(rules, case, pressures, deciding)


def _needs_a_yearly_reading(case: Case) -> bool:
    return case.has("hypertension", "diabetes", "prior_cvd", "chronic_kidney_disease")


def _in_pregnancy(rules: PressureGuideline, case: Case, pressures: Pressures) -> Recommendation:
    if not any(case.is_within(each.day, _FRESH_MONTHS) for each in pressures.known):
        return OLD_READING.given(f"Last blood pressure {pressures}", tests=[BLOOD_PRESSURE])
    raised = _if_raised_in_pregnancy(rules, case, pressures)
    return raised or NORMAL.given(f"Blood pressure {pressures}")


def _if_raised_in_pregnancy(
    rules: PressureGuideline, case: Case, pressures: Pressures
) -> Recommendation | None:
    """At any age. No average offsets a raised reading."""
    pregnancy = dangers.pregnancy_in_words(case.inputs)
    for each in pressures.known if pregnancy else ():
        if each.reaches(rules.raised_in_pregnancy) and case.is_within(each.day, _FRESH_MONTHS):
            finding = f"Raised blood pressure in {pregnancy}, {each}"
            return rules.if_raised_in_pregnancy.given(finding, inputs=["pregnancy"])
    return None


def _when_treated(
    rules: PressureGuideline, case: Case, pressures: Pressures, deciding: Pressure
) -> Recommendation:
    target = rules.target(case, deciding)
    if not deciding.reaches(target):
        if pressures.at_home and pressures.at_home.reaches(rules.target(case, pressures.at_home)):
            return ONE_HOME_READING.given(f"Blood pressure {pressures}", tests=[OUT_OF_OFFICE])
        return AT_TARGET.given(f"At the target of below {target}: {pressures}")
    if deciding is pressures.at_home:
        return ONE_HOME_READING.given(f"Blood pressure {pressures}", tests=[OUT_OF_OFFICE])
    finding = f"Above the target of {target} on treatment: {pressures}"
    return _with_care(rules, case, pressures, rules.above_target(case, pressures, finding))


def _when_untreated(
    rules: PressureGuideline, case: Case, pressures: Pressures, deciding: Pressure
) -> Recommendation:
    clinic, finding = pressures.clinic, f"Blood pressure {pressures}"
    if deciding is pressures.at_home or not rules.is_raised(deciding):
        if pressures.at_home and rules.is_raised(pressures.at_home):
            return ONE_HOME_READING.given(finding, tests=[OUT_OF_OFFICE])
        return NORMAL.given(finding)
    if questions := asked(case.inputs, ["treated_hypertension"]):
        return TREATED_FOR_WHAT.given(finding, questions=["hypertension"], inputs=questions)
    raised_in_clinic = (
        clinic and rules.is_raised(clinic) and case.is_within(clinic.day, _FRESH_MONTHS)
    )
    if_confirmed = _with_care(rules, case, pressures, rules.untreated(case, pressures))
    if raised_in_clinic or case.has("hypertension"):
        return if_confirmed
    if if_confirmed.action in (Action.LIFESTYLE, Action.NONE):  # then no reading would add a drug
        return replace(if_confirmed, summary=finding)
    return RAISED_AT_HOME.given(finding, tests=[BLOOD_PRESSURE])


def _with_care(
    rules: PressureGuideline, case: Case, pressures: Pressures, advice: Recommendation
) -> Recommendation:
    """What a prescriber would look at before starting or adding a drug."""
    if not (advice.drugs or advice.action in (Action.START, Action.INTENSIFY, Action.CONSIDER)):
        return advice
    if is_open(case.inputs["antihypertensive"]):
        return UNREADABLE.given(f"Blood pressure {pressures}")
    if case.has("postural_drop"):
        standing, finding = pressures.standing, f"Blood pressure {pressures}"
        if not standing:
            return NEEDS_STANDING.given(
                finding, tests=[STANDING_PRESSURE], inputs=["postural_drop"]
            )
        if not standing.reaches(rules.target(case, standing._replace(setting=""))):
            return AT_TARGET_STANDING.given(finding, inputs=["postural_drop"])
    if frail := [name for name in ("frailty", "advanced_cancer") if case.has(name)]:
        words: dict[str, object] = {"condition": frail[0].replace("_", " ")}
        return IN_FRAILTY.given(advice.summary, words=words, inputs=frail)
    return _as_a_restart(case, advice)


def _as_a_restart(case: Case, advice: Recommendation) -> Recommendation:
    drugs = case.inputs["antihypertensive"]
    earlier = [] if drugs.value else drugs.set_aside
    if not (advice.action is Action.START and earlier and case.has("hypertension")):
        return advice
    last = max((each.event for each in earlier), key=lambda event: (event.day, event.id))
    line = f"Ask why {last.match.category} ended (last prescribed {last.dated or 'undated'})."
    return replace(advice, action=Action.RESTART, lines=[line, *advice.lines])
