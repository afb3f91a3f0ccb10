"""The risk and its advice in plain sentences."""

from collections.abc import Iterable, Iterator

from cds_service.assessment.doubt import WOULD_END_THE_SCORE, parts_not_read, tests_to_narrow
from cds_service.assessment.recommendations import LEADING, Danger, Recommendation, Urgency, Verdict
from cds_service.assessment.results import Assessment, Risk, ToConfirm, as_shown
from cds_service.assessment.risk.model import RiskModel
from cds_service.presentation.inputs import MOST_LISTED, Section, capped, cite, describe, value_of
from fhir_mapping.predictors import BY_NAME
from fhir_mapping.record import Gap
from fhir_mapping.units import UnitSystem

NOT_READ_IN_FULL = "Record not read in full"

_DECIDING = ("prior_cvd", "familial_hypercholesterolaemia", "statin")
# Diabetes that nobody has recorded matters, whether or not it changes our advice.
_ALWAYS_ASKED = (*WOULD_END_THE_SCORE, "pregnancy", "type1_diabetes", "type2_diabetes")


def risk_summary(assessment: Assessment, room: int) -> str:
    """The most urgent matter, then the number, then as much of the verdict as there is room for."""
    advice, risk, model = assessment.advice, assessment.risk, assessment.guideline.risk_model
    urgent = [danger.finding for danger in warnings_of(about_risk(assessment))[:1]]
    if parts_not_read(assessment.gaps) or (assessment.read_failed and advice.warnings):
        urgent.append(NOT_READ_IN_FULL)
    leads = urgent.copy()
    if assessment.inputs["prior_cvd"].to_confirm and advice.verdict != Verdict.NONE:
        leads.append("Confirm possible prior cardiovascular disease")
    if risk.percent is None:
        choices = [[*leads, advice.headline], leads[: max(len(urgent), 1)]]
    else:
        number = (
            f"10-year {model.kind} risk {risk.percent:.1f}% "
            f"({model.name}{', estimated' if risk.estimated else ''})"
        )
        if advice.verdict in LEADING:
            leads.append(advice.headline)
            choices = [[*leads, number]]
        else:
            choices = [[*leads, f"{number}: {advice.headline}"]]
        choices += [[*leads[: max(len(urgent), 1)], number], urgent]
    sentences = [". ".join(filter(None, choice)) for choice in choices if choice]
    return next((sentence for sentence in sentences if len(sentence) <= room), sentences[-1][:room])


def about_risk(assessment: Assessment) -> list[Recommendation]:
    """All but those on pressure and its drugs. The one with the verdict comes first."""
    own = [each for each in assessment.recommendations if not each.is_about_pressure]
    return sorted(own, key=lambda each: not each.verdict)


def warnings_of(recommendations: Iterable[Recommendation]) -> list[Danger]:
    most_urgent_first = sorted(recommendations, key=lambda each: each.urgency is not Urgency.TODAY)
    return [warning for each in most_urgent_first for warning in each.warnings]


def warning_section(recommendations: Iterable[Recommendation]) -> Section:
    lines = [f"{each.finding}. {each.action}" for each in warnings_of(recommendations)]
    return Section("Warning", lines)


def advice_sections(assessment: Assessment) -> list[Section]:
    """Warnings, advice and questions, the most pressing first."""
    own = about_risk(assessment)
    lines = [line for each in own for line in each.routine_lines]
    advised = Section("Advice", [*lines, *range_lines(assessment), *_benefit_needs(assessment)])
    confirm = Section("To confirm", capped(deciding_questions(assessment)))
    asked_first = assessment.inputs["prior_cvd"].to_confirm
    return [warning_section(own), *((confirm, advised) if asked_first else (advised, confirm))]


def not_read_section(gaps: Iterable[Gap]) -> Section:
    reasons = dict.fromkeys(gap.reason for gap in gaps if gap.severity != "fatal")
    return Section("Not read", capped(list(reasons)))


def risk_sections(assessment: Assessment) -> list[Section]:
    """In full, with each input and the entry behind it."""
    advice, risk, inputs = assessment.advice, assessment.risk, assessment.inputs
    model, units = assessment.guideline.risk_model, assessment.guideline.region.units
    if not advice.headline:
        warnings = warning_section(about_risk(assessment))
        return [warnings] if warnings.lines else []
    sections = advice_sections(assessment)
    shown = [name for name in _DECIDING if inputs[name].value]
    if risk.status == "scored":
        sections.append(Section("What raises the risk", _factors(risk, model)))
        sections.append(Section("Other figures", list(risk.other_figures())))
        flags = [name for name in model.flags if inputs[name].value]
        shown = [*(name for name in model.measured if _is_used(name, assessment)), *flags, *shown]
    person = f"Age {inputs['age'].value}, {inputs['sex'].value}"
    known = [person] if advice.verdict != Verdict.INCOMPLETE else []
    known += [describe(name, inputs[name], units) for name in dict.fromkeys(shown)]
    sections.append(Section("From the record", known))
    if risk.status == "scored":
        sections.append(Section("Assumed", list(_assumed(assessment))))
    sections.append(not_read_section(assessment.gaps))
    return [section for section in sections if section.lines]


def _is_used(name: str, assessment: Assessment) -> bool:
    return assessment.inputs[name].known and name not in assessment.risk.left_out()


def range_lines(assessment: Assessment) -> Iterator[str]:
    risk, threshold = assessment.risk, assessment.guideline.threshold
    if not (risk.range and (risk.blanks or risk.doubts)) or parts_not_read(assessment.gaps):
        return
    low, high = map(as_shown, risk.range)
    crosses = bool(threshold and low < threshold <= high)
    if not (risk.blanks or crosses):
        return
    subject = "What is in doubt allows" if risk.doubts else "The blanks allow"
    line = f"{subject} {low:.1f}% to {high:.1f}%"
    if threshold:
        line += f", which {'crosses' if crosses else 'does not cross'} {threshold}%"
    worth_narrowing = (crosses or not threshold) and assessment.advice.verdict != Verdict.UNSETTLED
    if risk.blanks and worth_narrowing and not assessment.inputs["pregnancy"].value:
        test = assessment.guideline.region.names_of(
            tests_to_narrow(risk.blanks[:1], assessment.inputs)
        )
        line += f". Recording {test} would narrow it most"
    yield f"{line}."


def limit_lines(assessment: Assessment) -> Iterator[str]:
    system = assessment.guideline.region.units
    for name, limit in assessment.risk.clamped.items():
        unit = BY_NAME[name].display_unit(system)
        taken = f"{unit.shown(limit):g}"
        if system is UnitSystem.CONVENTIONAL:
            taken += f" {unit.label}"
        yield f"{BY_NAME[name].label} was taken as {taken}, the model's limit."


def credit(model: RiskModel, link: str = "ClinRisk's disclaimer, {}") -> str:
    """What must go with a score whose constants are ClinRisk's."""
    disclaimer = model.equation.disclaimer
    return f"{model.name}: see {link.format(disclaimer)}" if disclaimer else ""


def _benefit_needs(assessment: Assessment) -> Iterator[str]:
    if assessment.benefit.needs and assessment.tests_missing:
        yield (
            "To estimate the benefit of intensive blood pressure treatment, "
            f"update: {'; '.join(assessment.benefit.needs)}."
        )


def deciding_questions(assessment: Assessment) -> list[str]:
    """One that could change no decision stays in the JSON and the app."""
    names = {name for each in assessment.recommendations for name in each.questions}
    subjects = {BY_NAME[name].subject for name in (*names, *_ALWAYS_ASKED)}
    return [text for name, text in questions(assessment) if BY_NAME[name].subject in subjects]


def questions(assessment: Assessment) -> Iterator[tuple[str, str]]:
    """Each with the input that answers it."""
    latest = {(query.input, query.event.match.term): query for query in assessment.to_confirm}
    yield from ((query.input, _question(query)) for query in latest.values())
    type1 = assessment.inputs["type1_diabetes"]
    if type1.status == "assumed" and type1.has("type2"):
        yield (
            "type1_diabetes",
            "Both type 1 and type 2 diabetes are recorded. Which is right? Type 1 was used.",
        )


def _question(query: ToConfirm) -> str:
    label = BY_NAME[query.input].subject
    if query.implied:
        return f"{label}? {query.reason[0].upper()}{query.reason[1:]}."
    return f"{label}? {cite(query.event)} was not counted: {query.reason}."


def _factors(risk: Risk, model: RiskModel) -> list[str]:
    lines = [
        f"{BY_NAME[each.input].label}: +{each.points:.1f} points"
        for each in risk.raised_by[:MOST_LISTED]
    ]
    if risk.healthy_percent is None:
        return lines
    heart_age = risk.heart_age or f"over {model.equation.ages[-1]}"
    return [
        *lines,
        f"A healthy person of this age: {risk.healthy_percent:.1f}%. Heart age: {heart_age}.",
    ]


def _assumed(assessment: Assessment) -> Iterator[str]:
    for name in assessment.guideline.risk_model.measured:
        finding = assessment.inputs[name]
        if not finding.known and name not in assessment.risk.left_out():
            why = finding.note or ("could not be read" if finding.status == "unavailable" else "")
            if not why and finding.set_aside:
                why = f"set aside, as {min(each.reason for each in finding.set_aside)}"
            yield f"{BY_NAME[name].label}: {value_of(name, finding)}" + (f" ({why})" if why else "")
    yield from limit_lines(assessment)
