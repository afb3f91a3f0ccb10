"""The diagnoses that decide whom the blood pressure trials speak for."""

import re

from fhir_mapping.findings import NO, Finding
from fhir_mapping.predictors.base import (
    PRESSURE_GUIDELINE,
    TRIAL_CRITERIA,
    Predictor,
    RecordView,
    Section,
    rule,
)
from fhir_mapping.predictors.conditions.ever_diagnosed import diagnosis
from fhir_mapping.record import Entry, Match

_STROKE_IN_WORDS = re.compile(r"stroke|\b(cvas?|[ltp]aci|poci)\b|cerebr|brain", re.IGNORECASE)


@rule(reads=("cardiovascular_disease",), uses=("prior_cvd",))
def stroke(record: RecordView) -> Finding:
    """Cardiovascular disease that is or may be a stroke. If a user enters the disease and no entry
    gives its kind, it is assumed to be another kind."""
    disease = record.finding("prior_cvd")
    if not disease.value:
        return NO
    strokes = [event for event in disease.evidence if _is_stroke(event.match)]
    if strokes:
        return Finding(True, disease.status, strokes, strokes[0].dated)
    diagnoses = [each for each in disease.evidence if isinstance(each, Entry)]  # a drug has no kind
    kind_known = any(entry.match.category != "suggested" for entry in diagnoses)
    return NO if kind_known else Finding(False, "assumed", note="the kind of disease is not given")


def _is_stroke(match: Match) -> bool:
    if match.category == "suggested":
        return bool(_STROKE_IN_WORDS.search(match.term))
    return match.category in ("stroke", "stroke_or_tia")


STROKE = Predictor(
    "stroke",
    "Stroke",
    stroke,
    section=Section.CONDITIONS,
    source=TRIAL_CRITERIA,
    reason="SPRINT left out people with a stroke, but not those with other cardiovascular disease.",
)
BRAIN_HAEMORRHAGE = diagnosis(
    "brain_haemorrhage",
    "Brain haemorrhage",
    TRIAL_CRITERIA,
    "It does not rule out the risk score, but SPRINT left out every kind of stroke.",
)
HEART_FAILURE = diagnosis(
    "heart_failure", "Heart failure", TRIAL_CRITERIA, "SPRINT left these people out."
)
POLYCYSTIC_KIDNEY = diagnosis(
    "polycystic_kidney",
    "Polycystic kidney disease",
    TRIAL_CRITERIA,
    "SPRINT left these people out.",
)
ORGAN_TRANSPLANT = diagnosis(
    "organ_transplant", "Organ transplant", TRIAL_CRITERIA, "SPRINT left these people out."
)
SECONDARY_HYPERTENSION = diagnosis(
    "secondary_hypertension",
    "Secondary hypertension",
    TRIAL_CRITERIA,
    "It is mentioned beside the benefit, since SPRINT left it out only where it raised concern.",
)
CARE_HOME = diagnosis(
    "care_home", "Nursing home residence", TRIAL_CRITERIA, "SPRINT left these people out."
)
DEMENTIA = diagnosis(
    "dementia",
    "Dementia",
    TRIAL_CRITERIA,
    "The trials of intensive treatment do not speak for people with dementia.",
)
FRAILTY = diagnosis(
    "frailty",
    "Frailty",
    PRESSURE_GUIDELINE,
    "With frailty, targets and new drugs are a matter of clinical judgement.",
)
SUBCLINICAL_ATHEROSCLEROSIS = diagnosis(
    "subclinical_atherosclerosis",
    "Subclinical atherosclerosis",
    TRIAL_CRITERIA,
    "It is one way to meet the entry criteria of SPRINT and ACCORD-BP.",
)
LEFT_VENTRICULAR_HYPERTROPHY = diagnosis(
    "left_ventricular_hypertrophy",
    "Left ventricular hypertrophy",
    TRIAL_CRITERIA,
    "It is one way to meet the entry criteria of SPRINT and ACCORD-BP.",
)
DYSLIPIDAEMIA = diagnosis(
    "dyslipidaemia",
    "Dyslipidaemia",
    TRIAL_CRITERIA,
    "It is one of the risk factors that counted towards entry to ACCORD.",
)
