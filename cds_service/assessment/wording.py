"""An Assessment in plain sentences, shared by the cards and the terminal."""

from collections.abc import Iterator
from typing import NamedTuple

from cds_service.assessment import benefit
from cds_service.assessment.advice import SETTLED_BY, as_shown
from cds_service.assessment.results import LEADING, Assessment, Benefit, Risk, Score, ToConfirm
from cds_service.assessment.trials import BY_TITLE
from cvd_models import qrisk3
from fhir_mapping.findings import Finding
from fhir_mapping.predictors import BY_NAME
from fhir_mapping.record import Event, Prescription
from fhir_mapping.units import Scale, plain

_MOST_LISTED = 5
_LONGEST_TERM = 70
_DECIMALS = {"mmHg": 0, "µmol/L": 0, "cm": 0, "mL/min/1.73 m²": 0, "mmol/mol": 0, "%": 0}
_LEVELS = {
    "non": "non-smoker",
    "former": "former smoker",
    "light": "light, 1-9 a day",
    "moderate": "moderate, 10-19 a day",
    "heavy": "heavy, 20 or more a day",
    "white_or_not_stated": "White or not stated",
    "female": "female",
    "male": "male",
}
_LIPIDS = ("total_cholesterol", "hdl_cholesterol", "non_hdl_cholesterol", "triglycerides")
_US_UNITS = dict.fromkeys((*_LIPIDS, "creatinine"), "mg/dL")
_US_UNITS |= {"weight": "lb", "height": "in", "urine_albumin_ratio": "mg/g", "hba1c": "%"}
_US_DECIMALS = {"creatinine": 2, "hba1c": 1, "urine_albumin_ratio": 1}
SIMULATED = (
    "The benefit comes from a model of a simulated trial, and says nothing about real people. "
    "It is shown only for this invented patient, with these inputs."
)
_DECIDING = ("prior_cvd", "familial_hypercholesterolaemia", "statin")


class Section(NamedTuple):
    """Plain text, which may quote the record: whoever renders it must escape it."""

    title: str
    lines: list[str]


class Unit(NamedTuple):
    label: str
    factor: float = 1
    offset: float = 0

    def ours(self, typed: float) -> float:
        return (typed + self.offset) * self.factor

    def theirs(self, value: float) -> float:
        return value / self.factor - self.offset


def unit_of(name: str, us: bool) -> Unit:
    scale = BY_NAME[name].values
    if not isinstance(scale, Scale):
        return Unit("years" if name == "age" else "")
    if not (us and name in _US_UNITS):
        return Unit(scale.unit)
    key = plain(_US_UNITS[name])
    return Unit(_US_UNITS[name], scale.factors[key], scale.offsets.get(key, 0))


def risk_summary(assessment: Assessment, room: int) -> str:
    """The most urgent matter, then the number, then as much of the verdict as there is room for."""
    advice, risk = assessment.advice, assessment.risk
    leads = [danger.finding for danger in advice.warnings[:1]]
    if assessment.inputs["prior_cvd"].to_confirm and advice.verdict != "none":
        leads.append("Confirm possible prior cardiovascular disease")
    if risk.percent is None:
        choices = [[*leads, advice.headline], leads[:1]]
    else:
        number = (
            f"10-year {assessment.score.kind} risk {risk.percent:.1f}% "
            f"({assessment.score.name}{', estimated' if risk.estimated else ''})"
        )
        if advice.verdict in LEADING:
            leads.append(advice.headline)
            choices = [[*leads, number]]
        else:
            choices = [[*leads, f"{number}: {advice.headline}"]]
        choices.append([*leads[:1], number])
    sentences = [". ".join(filter(None, choice)) for choice in choices]
    return next((sentence for sentence in sentences if len(sentence) <= room), sentences[-1][:room])


def risk_sections(assessment: Assessment) -> list[Section]:
    advice, risk, inputs = assessment.advice, assessment.risk, assessment.inputs
    score = assessment.score
    sections = [Section("Warning", [f"{each.finding}. {each.action}" for each in advice.warnings])]
    if advice.verdict == "none":
        return sections if advice.warnings else []
    advised = Section(
        "Advice", [*advice.lines, *range_lines(assessment), *_benefit_needs(assessment.benefit)]
    )
    confirm = Section("To confirm", _capped([text for _, text in questions(assessment)]))
    sections += [confirm, advised] if inputs["prior_cvd"].to_confirm else [advised, confirm]
    shown = [name for name in _DECIDING if inputs[name].value]
    if risk.status == "scored":
        sections.append(Section("What raises the risk", _factors(risk)))
        flags = [name for name in score.flags if inputs[name].value]
        shown = [*(name for name in score.measured if _is_used(name, assessment)), *flags, *shown]
    person = f"Age {inputs['age'].value}, {inputs['sex'].value}"
    known = [person] if advice.verdict != "incomplete" else []
    sections.append(
        Section(
            "From the record",
            known + [describe(name, inputs[name], score.us) for name in dict.fromkeys(shown)],
        )
    )
    if risk.status == "scored":
        sections.append(Section("Assumed", list(_assumed(assessment))))
    sections.append(
        Section(
            "Not read",
            _capped(
                list(
                    dict.fromkeys(gap.reason for gap in assessment.gaps if gap.severity != "fatal")
                )
            ),
        )
    )
    return [section for section in sections if section.lines]


def _is_used(name: str, assessment: Assessment) -> bool:
    return assessment.inputs[name].known and name not in assessment.risk.left_out()


def range_lines(assessment: Assessment) -> Iterator[str]:
    risk, threshold = assessment.risk, assessment.score.threshold
    if risk.range and risk.blanks:
        low, high = map(as_shown, risk.range)
        span = f"The blanks allow {low:.1f}% to {high:.1f}%"
        if threshold:
            crossing = "crosses" if low < threshold <= high else "does not cross"
            span += f", which {crossing} {threshold}%"
        yield f"{span}. Recording {SETTLED_BY[risk.blanks[0]]} would narrow it most."


def limit_lines(assessment: Assessment) -> Iterator[str]:
    for name, limit in assessment.risk.clamped.items():
        unit = unit_of(name, assessment.score.us)
        taken = f"{unit.theirs(limit):g} {unit.label * assessment.score.us}".rstrip()
        yield f"{BY_NAME[name].label} was taken as {taken}, the model's limit."


def credit(score: Score, link: str = "ClinRisk's disclaimer, {}") -> str:
    """What must go with a score whose constants are ClinRisk's."""
    return f"{score.name}: see {link.format(score.disclaimer)}" if score.disclaimer else ""


def _benefit_needs(estimate: Benefit) -> Iterator[str]:
    if estimate.needs:
        yield (
            "To estimate the benefit of intensive blood pressure treatment, "
            f"update: {'; '.join(estimate.needs)}."
        )


def questions(assessment: Assessment) -> Iterator[tuple[str, str]]:
    """Each with the input that answers it."""
    latest = {(query.input, query.event.match.term): query for query in assessment.to_confirm}
    yield from ((query.input, _question(query)) for query in latest.values())
    if assessment.inputs["type1_diabetes"].status == "assumed":
        yield (
            "type1_diabetes",
            "Both type 1 and type 2 diabetes are recorded. Which is right? Type 1 was used.",
        )


def _question(query: ToConfirm) -> str:
    label = "Diabetes" if query.input == "type2_diabetes" else BY_NAME[query.input].label
    return f"{label}? {cite(query.event)} was not counted: {query.reason}."


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return lines if more <= 0 else [*lines[:_MOST_LISTED], f"And {more} more."]


def _factors(risk: Risk) -> list[str]:
    lines = [
        f"{BY_NAME[each.input].label}: +{each.points:.1f} points"
        for each in risk.raised_by[:_MOST_LISTED]
    ]
    if risk.healthy_percent is None:
        return lines
    heart_age = risk.heart_age or f"over {qrisk3.AGES[-1]}"
    return [
        *lines,
        f"A healthy person of this age: {risk.healthy_percent:.1f}%. Heart age: {heart_age}.",
    ]


def _assumed(assessment: Assessment) -> Iterator[str]:
    for name in assessment.score.measured:
        finding = assessment.inputs[name]
        if not finding.known and name not in assessment.risk.left_out():
            why = finding.note or ("could not be read" if finding.status == "unavailable" else "")
            if not why and finding.set_aside:
                why = f"set aside, as {min(reason for _, reason in finding.set_aside)}"
            yield f"{BY_NAME[name].label}: {value_of(name, finding)}" + (f" ({why})" if why else "")
    yield from limit_lines(assessment)


def value_of(name: str, finding: Finding, us: bool = False) -> str:
    value, scale = finding.value, BY_NAME[name].values
    if isinstance(value, bool):
        return "yes" if value else "no"
    if us and name in _US_UNITS:
        unit = unit_of(name, us)
        return (
            f"{finding.comparator}{unit.theirs(value):.{_US_DECIMALS.get(name, 0)}f} {unit.label}"
        )
    if isinstance(scale, Scale):
        decimals = 1 if name == "systolic_bp_sd" else _DECIMALS.get(scale.unit, 1)
        return f"{finding.comparator}{value:.{decimals}f} {scale.unit}".rstrip()
    return level_name(str(value))


def level_name(level: str) -> str:
    return _LEVELS.get(level) or level.replace("_", " ").title()


def describe(name: str, finding: Finding, us: bool = False) -> str:
    """One input with its date, and for a diagnosis or a drug the entry behind it."""
    label = BY_NAME[name].label
    if finding.value is True and finding.evidence:
        assumed = f"; assumed, as {finding.note}" if finding.status == "assumed" else ""
        return f"{label}: {'; '.join(map(cite, _telling(finding)))}{assumed}"
    details = "; ".join(
        map(
            str,
            filter(None, (finding.note, finding.day, finding.status == "entered" and "entered")),
        )
    )
    return f"{label}: {value_of(name, finding, us)}" + (f" ({details})" if details else "")


def _telling(finding: Finding) -> list[Event]:
    """The first diagnosis, and the latest prescription of each drug."""
    drugs = [event for event in finding.evidence if isinstance(event, Prescription)]
    drugs.sort(key=lambda event: (event.day, event.id))
    latest = {event.match.category: event for event in drugs}
    first = [] if isinstance(finding.evidence[0], Prescription) else [finding.evidence[0]]
    return [*first, *latest.values()]


def cite(event: Event) -> str:
    term = event.match.term or event.match.code
    if len(term) > _LONGEST_TERM:
        term = term[: _LONGEST_TERM - 1] + "…"
    details = ", ".join(filter(None, (event.match.code[:20], str(event.dated or "undated"))))
    return f'"{term}" ({details})'


def per_thousand(percent: float | None) -> int:
    assert percent is not None
    return round(percent * 10)


def _change(low: int, high: int, more: str, fewer: str) -> str:
    """A count of people, or a span of counts, that keeps its sign in words."""
    low, high = sorted((low, high))
    if low < 0 < high:
        return f"{-low} {fewer} to {high} {more}"
    sizes = sorted({abs(low), abs(high)})
    return f"{' to '.join(map(str, sizes))} {fewer if low < 0 else more}"


def effects(estimate: Benefit) -> tuple[str, str]:
    gain = per_thousand(estimate.arr_percent)
    harms = per_thousand(estimate.harm_percent), per_thousand(estimate.harm_recentred_percent)
    return _change(gain, gain, "fewer", "more"), _change(*harms, "more", "fewer")


def period(years: float) -> str:
    return f"{years:.3g} year{'s' * (years != 1)}"


def interval(estimate: Benefit) -> str:
    if not estimate.arr_interval:
        return "this model gives no interval"
    low, high = map(per_thousand, estimate.arr_interval)
    return f"95% interval: {_change(low, high, 'fewer', 'more')}"


def provenance(estimate: Benefit) -> str:
    data = "simulated data" if estimate.simulated else f'"{estimate.origin}"'
    return f"Benefit: {estimate.learner}, fitted to {data}. Harm: equation of Basu et al. 2017."


def drivers(estimate: Benefit) -> list[str]:
    typical = per_thousand(estimate.typical_arr_percent)
    events = _change(typical, typical, "fewer", "more")
    lines = [f"A typical participant: {events} events per 1,000 over {period(estimate.years)}."]
    if not estimate.drivers:
        return [*lines, "None of this patient's inputs moves that by 1 per 1,000 or more."]
    lines += [
        f"{each.description} goes with {abs(per_thousand(each.points))} per 1,000 "
        f"{'more' if each.points > 0 else 'less'} benefit."
        for each in estimate.drivers
    ]
    return [*lines, "These are associations in the model, not causes, and need not add up."]


def benefit_summary(assessment: Assessment, room: int) -> str:
    estimate = assessment.benefit
    events, harms = effects(estimate)
    estimated = " (estimated)" if estimate.estimated else ""
    if not estimate.learner:
        return (
            f"Intensive BP treatment, per 1,000 over {period(estimate.years)}{estimated}: "
            f"{events} cardiovascular events, {harms} serious harms"
        )
    full, short = (
        f"{'SIMULATED. ' * estimate.simulated}{treatment}, per 1,000{estimated}: "
        f"{events} {kind} events over {period(estimate.years)}, "
        f"{harms} serious harms over {period(estimate.harm_years)}"
        for treatment, kind in (
            ("Intensive BP treatment", "cardiovascular"),
            ("Intensive BP", "CV"),
        )
    )
    return full if len(full) <= room else short


def benefit_sections(assessment: Assessment) -> list[Section]:
    estimate, inputs = assessment.benefit, assessment.inputs
    assert estimate.trial
    events, harms = effects(estimate)
    standard = per_thousand(estimate.standard_percent)
    title = "Of 1,000 such people aiming for 120 rather than 140 mmHg"
    if estimate.learner:
        events = f"Over {period(estimate.years)}, {events} ({interval(estimate)})"
        harms = f"Over {period(estimate.harm_years)}, {harms}"
    else:
        title += f" for {period(estimate.years)}"
    outcomes = [
        (
            f"{events} have a heart attack, stroke, heart failure or cardiovascular death, "
            f"from {standard} on the usual target."
        ),
        (
            f"{harms} have serious low pressure, fainting, slow pulse, "
            "electrolyte upset or kidney injury. The smaller figure is as published, "
            "and seems to understate."
        ),
        (
            f"{estimate.trial} saw serious treatment-related events in "
            f"{BY_TITLE[estimate.trial].observed_harm}."
        ),
    ]
    shown = [
        name for name in benefit.USED if inputs[name].known and inputs[name].value is not False
    ]
    sections = [
        Section("SIMULATED: not for patient care", [SIMULATED] * estimate.simulated),
        Section(title, outcomes),
        Section("What drives the estimate", drivers(estimate) if estimate.learner else []),
        Section("Model", [provenance(estimate)] if estimate.learner else []),
        Section(
            "Limits",
            [
                *estimate.caveats,
                f"{estimate.trial} criteria not checked: {', '.join(estimate.unchecked)}.",
            ],
        ),
        Section(
            "From the record", [describe(name, inputs[name], assessment.score.us) for name in shown]
        ),
        Section("Assumed", [line[0].upper() + line[1:] for line in estimate.assumed]),
        Section("Not read", _capped(estimate.reasons)),
    ]
    return [section for section in sections if section.lines]
