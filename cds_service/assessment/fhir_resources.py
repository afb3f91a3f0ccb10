"""A score as FHIR resources. They are plain data, for speed."""

import hashlib
from datetime import date
from typing import Any

import msgspec

from cds_service.assessment.doubt import parts_not_read
from cds_service.assessment.results import MOST_CITED, NOTICE, Assessment, Option, cited
from cds_service.assessment.risk import life_tables
from cds_service.assessment.risk.model import RiskModel
from fhir_mapping.dates import months_before
from fhir_mapping.record import FiledFrom

Json = dict[str, Any]

_SURVEY = {"system": "http://terminology.hl7.org/CodeSystem/observation-category", "code": "survey"}


def risk_assessment(assessment: Assessment, sandbox: bool, confirmed: bool = False) -> Json:
    """`confirmed` means that a user has seen and accepted what was assumed."""
    risk, inputs, today = assessment.risk, assessment.inputs, assessment.as_of
    assert risk.percent is not None
    assert risk.range is not None
    model = assessment.guideline.risk_model
    used = [name for name in model.equation.inputs if name not in risk.left_out()]
    assumed = [name for name in used if inputs[name].status in ("assumed", "unavailable")]
    evidence = [cited(inputs[name].evidence) for name in used if inputs[name].evidence]
    is_cut = any(left_out for _, left_out in evidence)
    low, high = risk.range
    allowing = "What is in doubt allows" if risk.doubts else "The blanks allow"
    notes = [
        f"Assumed: {', '.join(assumed)}." if assumed else "",
        *parts_not_read(assessment.gaps),
        f"In doubt: {', '.join(risk.doubts)}." if risk.doubts else "",
        f"{allowing} {low:.1f}% to {high:.1f}%." if risk.blanks or risk.doubts else "",
        f"The basis lists at most {MOST_CITED} entries for each input." if is_cut else "",
        *_provenance(assessment),
    ]
    references = (each.reference for events, _ in evidence for each in events if each.id)
    sources = {each.partition("#")[0] for each in references}  # R4 cannot point into a container
    resource = {
        "resourceType": "RiskAssessment",
        "status": "preliminary" if risk.estimated or (assumed and not confirmed) else "final",
        **_named(model),
        "subject": {"reference": f"Patient/{assessment.patient}"},
        "occurrenceDateTime": str(today),
        "prediction": [_prediction(model.outcome, risk.percent, today, risk.years, notes)],
        "note": [_note(model.equation.disclaimer, sandbox)],
    }
    basis = [{"reference": source} for source in sorted(sources)]
    return resource | {"basis": basis} if basis else resource


def with_plan(assessment: Assessment, plan: Option | None, sandbox: bool) -> Json:
    """What a user has confirmed: the score or the risk in its place, and the chosen options."""
    if assessment.risk.percent is not None:
        resource = risk_assessment(assessment, sandbox, confirmed=True)
    else:
        resource = _in_place_of_a_score(assessment, sandbox)
    return resource | {"mitigation": _mitigation(assessment, plan)} if plan else resource


def _in_place_of_a_score(assessment: Assessment, sandbox: bool) -> Json:
    start, today = assessment.prospects.baseline, assessment.as_of
    resource = {
        "resourceType": "RiskAssessment",
        "status": "preliminary" if start and start.estimated else "final",
        "code": {"text": "Cardiovascular risk and treatment plan"},
        "subject": {"reference": f"Patient/{assessment.patient}"},
        "occurrenceDateTime": str(today),
        "note": [_note("", sandbox)],
    }
    if start is None:
        return resource
    notes = [*start.reasons, *_provenance(assessment)]
    prediction = _prediction(life_tables.OUTCOME, start.percent, today, start.years, notes)
    return resource | {"method": {"text": start.name}, "prediction": [prediction]}


def _mitigation(assessment: Assessment, plan: Option) -> str:
    """In words, not as a second prediction, which an EHR could take for the present risk."""
    if plan.without_percent is None or plan.with_percent is None:
        gain = f"hazard ratio {plan.hazard_ratio:.2f}"
    else:
        gain = f"{plan.years}-year risk {plan.without_percent:.1f}% to {plan.with_percent:.1f}%"
    if (start := assessment.prospects.baseline) and start.on_earlier_lipids:
        gain += " on the lipids from before treatment"
    if years := round(plan.years_gained or 0, 1):
        gain += f", {abs(years)} event-free years {'gained' if years > 0 else 'lost'}"
    if plan.estimated:
        gain += " (estimated)"
    return f"Chosen plan: {plan.label}. Expected, by extrapolation: {gain}. This is not an order."


def _prediction(outcome: str, percent: float, today: date, years: int, notes: list[str]) -> Json:
    return {
        "outcome": {"text": outcome},
        "probabilityDecimal": round(percent, 1),  # FHIR wants a percentage
        "whenPeriod": {"start": str(today), "end": str(months_before(today, -12 * years))},
        "rationale": " ".join(filter(None, notes)),
    }


def _provenance(assessment: Assessment) -> list[str]:
    inputs, versions = assessment.inputs, assessment.versions
    entered = [
        f"{name} = {each.value}" for name, each in inputs.items() if each.status == "entered"
    ]
    return [
        f"Entered by the user: {', '.join(entered)}." if entered else "",
        "Versions: {software}, value sets {valuesets}, rules {rules}.".format_map(versions),
        f"Model: {digest}." if (digest := versions.get("risk_model")) else "",
    ]


def score_observation(assessment: Assessment, sandbox: bool) -> Json:
    """The coded entry that UK reporting looks for."""
    assert assessment.risk.percent is not None
    model = assessment.guideline.risk_model
    assert model.codes
    percent = {"unit": "%", "system": "http://unitsofmeasure.org", "code": "%"}
    return {
        "resourceType": "Observation",
        "status": "final",
        "category": [{"coding": [_SURVEY]}],
        "code": {"coding": [model.codes.score]},
        "subject": {"reference": f"Patient/{assessment.patient}"},
        "effectiveDateTime": str(assessment.as_of),
        "valueQuantity": {"value": round(assessment.risk.percent, 1), **percent},
        "note": [_note(model.equation.disclaimer, sandbox)],
    }


def identified(score: Json, origin: FiledFrom) -> Json:
    """Marked as ours, with a fingerprint of all that it says: any change makes a new filing."""
    fingerprint = hashlib.sha256(msgspec.json.encode(score)).hexdigest()[:32]
    return score | {"identifier": [{"system": origin.value, "value": fingerprint}]}


def superseding(score: Json, was_final: bool) -> Json:
    """As an update. FHIR calls a final result that has changed `amended`."""
    return score | {"status": "amended"} if was_final and score["status"] == "final" else score


def filed_by(resource: Json, practitioner: str) -> Json:
    performer = {"reference": practitioner}
    is_list = resource["resourceType"] == "Observation"
    return resource | {"performer": [performer] if is_list else performer}


def validate(resource: Json) -> None:
    """Raises ValueError if it is not valid FHIR. The library is too slow for the hook's path."""
    from fhir.resources.R4B import get_fhir_model_class

    get_fhir_model_class(resource["resourceType"]).model_validate(resource)


def _named(model: RiskModel) -> Json:
    if model.codes:
        return {"method": {"coding": [model.codes.method]}, "code": {"coding": [model.codes.score]}}
    return {
        "method": {"text": model.name},
        "code": {"text": f"10-year {model.kind} risk ({model.name})"},
    }


def _note(disclaimer: str, sandbox: bool) -> Json:
    sentences = ["Test output: not for patient care."] if sandbox else []
    if disclaimer:
        sentences.append(f"See ClinRisk's disclaimer: {disclaimer}")
    return {"text": " ".join((*sentences, NOTICE))}
