"""The diagnoses that a risk score counts."""

import re

from msgspec.structs import replace

from fhir_mapping.dates import years_between
from fhir_mapping.findings import BLANK, NO, Finding, SetAside
from fhir_mapping.investigations import DIABETES_HISTORY
from fhir_mapping.predictors.base import QRISK3_PAPER, Predictor, RecordView, Section, rule
from fhir_mapping.predictors.conditions.ever_diagnosed import (
    diagnosed,
    diagnosis,
    ever_diagnosed,
    worded,
)
from fhir_mapping.predictors.implied.clues import questioned
from fhir_mapping.predictors.implied.diabetes import implied_diabetes
from fhir_mapping.predictors.implied.heart_disease import implied_atrial_fibrillation
from fhir_mapping.predictors.implied.hypertension import implied_hypertension
from fhir_mapping.predictors.implied.kidney_disease import chronic_kidney_disease
from fhir_mapping.record import Event

_NAMES_TYPE_1 = re.compile(
    r"type.?(1|i|one)\W+(diab|dm\b)|(diabet\w+|mellitus|\bdm)\W+type.?(1|i|one)\b"
    r"|\b(t1 ?dm?|dm.?[1i]|lada)\b|latent autoimmune|juvenile.(onset|type|diab|dm)",
    re.IGNORECASE,
)
_HINTS_AT_TYPE_1 = re.compile(r"type.?(1|i|one)\b|\b(iddm|dka)\b|(?<!non.)\binsulin", re.IGNORECASE)

ATRIAL_FIBRILLATION = Predictor(
    "atrial_fibrillation",
    "Atrial fibrillation",
    questioned(ever_diagnosed("atrial_fibrillation"), implied_atrial_fibrillation),
    section=Section.CONDITIONS,
    source=QRISK3_PAPER,
    reason="It is an input of QRISK3, which counts atrial flutter too.",
)
MIGRAINE = diagnosis(
    "migraine",
    "Migraine",
    QRISK3_PAPER,
    "It is an input of QRISK3, which counts cluster headache too.",
)
RHEUMATOID_ARTHRITIS = diagnosis(
    "rheumatoid_arthritis",
    "Rheumatoid arthritis",
    QRISK3_PAPER,
    "It is an input of QRISK3. Its named variants count too.",
)
SYSTEMIC_LUPUS = diagnosis(
    "systemic_lupus",
    "Systemic lupus",
    QRISK3_PAPER,
    "It is an input of QRISK3. Lupus of the skin alone does not count.",
)


@rule(reads=("severe_mental_illness", "depression_moderate_severe"), if_nothing=NO)
def severe_mental_illness(record: RecordView) -> Finding:
    """Psychosis, schizophrenia or bipolar disorder, ever. The setting
    `severe_mental_illness_includes_depression` adds moderate and severe depression."""
    entries, possible = [*record.entries("severe_mental_illness")], []
    if record.options.severe_mental_illness_includes_depression:
        entries += record.entries("depression_moderate_severe")
        possible = worded(record, "depression_moderate_severe")
    found = diagnosed(record, entries, "severe_mental_illness", can_resolve=False)
    return found if found.value else replace(found, to_confirm=[*found.to_confirm, *possible])


SEVERE_MENTAL_ILLNESS = Predictor(
    "severe_mental_illness",
    "Severe mental illness",
    severe_mental_illness,
    section=Section.CONDITIONS,
    source=QRISK3_PAPER,
    reason="It is an input of QRISK3. We leave out depression, as general practice does.",
    departure="The official web calculator adds moderate and severe depression.",
)
KIDNEY_DISEASE = Predictor(
    "chronic_kidney_disease",
    "Chronic kidney disease",
    chronic_kidney_disease,
    section=Section.CONDITIONS,
    kind_matters=True,
    source=QRISK3_PAPER,
    reason="QRISK3 counts stages 3 to 5 and major renal disease. Dialysis and a transplant "
    "always count.",
    departure="The paper does not say how resolved codes were treated.",
)
DIABETES = Predictor(
    "diabetes",
    "Diabetes",
    questioned(ever_diagnosed("diabetes", can_resolve=True), implied_diabetes),
    section=Section.CONDITIONS,
    kind_matters=True,
    asked_elsewhere=True,
    source=QRISK3_PAPER,
    reason="This is diabetes of any type. Diabetes in remission still counts, and gestational "
    "diabetes does not.",
)


def _may_be_type_1(event: Event) -> bool:
    term = event.match.term
    is_worded_so = _NAMES_TYPE_1.search(term) or _HINTS_AT_TYPE_1.search(term)
    return event.match.category == "type1" or bool(is_worded_so)


def _named_as_type_1(record: RecordView) -> list[SetAside]:
    """Beside counted diabetes a hint is too little, since insulin also treats type 2."""
    named = [
        each for each in record.suggestions("diabetes") if _NAMES_TYPE_1.search(each.match.term)
    ]
    return [SetAside(each, each.doubt or "only its wording says type 1") for each in named]


@rule(reads=("diabetes",), uses=("diabetes",))
def type1_diabetes(record: RecordView) -> Finding:
    """A type 1 code that no later entry resolves. With type 2 recorded as well, it is assumed."""
    diabetes = record.finding("diabetes")
    if diabetes.value and not diabetes.has("type1"):
        return replace(NO, to_confirm=_named_as_type_1(record))
    if not diabetes.has("type1"):
        possible = [each for each in diabetes.to_confirm if _may_be_type_1(each.event)]
        return replace(diabetes, to_confirm=possible)
    if diabetes.has("type2"):
        return replace(diabetes, status="assumed", note="both types are recorded: confirm which")
    return diabetes


TYPE1_DIABETES = Predictor(
    "type1_diabetes",
    "Type 1 diabetes",
    type1_diabetes,
    section=Section.CONDITIONS,
    source=QRISK3_PAPER,
    reason="The two types exclude each other, and type 1 changes the advice.",
)


@rule(uses=("diabetes", "type1_diabetes"))
def type2_diabetes(record: RecordView) -> Finding:
    """Diabetes that is not type 1. If no code gives the type, it is assumed."""
    diabetes = record.finding("diabetes")
    if record.finding("type1_diabetes").value:
        return NO
    if not diabetes.value:
        return diabetes
    if diabetes.has("type2"):
        return diabetes
    if diabetes.has("type1") and not diabetes.has("untyped"):
        return NO  # a user has said that the type 1 entry is wrong
    return replace(diabetes, status="assumed", note="no type is recorded")


TYPE2_DIABETES = Predictor(
    "type2_diabetes",
    "Type 2 diabetes",
    type2_diabetes,
    section=Section.CONDITIONS,
    asked_as="Diabetes",
    source=QRISK3_PAPER,
    reason="Most untyped diabetes is type 2.",
    departure="The paper does not say how untyped diabetes was treated.",
)


@rule(uses=("diabetes",))
def age_at_diabetes(record: RecordView) -> Finding:
    """The age at the earliest entry of diabetes that has a date."""
    dated = [each for each in record.finding("diabetes").evidence if each.dated]
    born = record.person.born
    if not (dated and born):
        return BLANK
    first = min(dated, key=lambda each: (each.day, each.id))
    return Finding(max(years_between(born, first.day), 0), "recorded", (first,), first.day)


AGE_AT_DIABETES = Predictor(
    "age_at_diabetes",
    "Age when diabetes was diagnosed",
    age_at_diabetes,
    section=Section.CONDITIONS,
    values=range(121),
    measured_by=DIABETES_HISTORY,
    source="SCORE2-Diabetes (Eur Heart J 2023;44:2544)",
    reason="The longer someone has had it, the higher their risk.",
    departure="If the record begins after the diagnosis and gives no onset, the age that we "
    "find is too high.",
)
HYPERTENSION = Predictor(
    "hypertension",
    "Hypertension",
    questioned(ever_diagnosed("hypertension", can_resolve=True), implied_hypertension),
    section=Section.CONDITIONS,
    source=QRISK3_PAPER,
    reason="Treated hypertension needs both the diagnosis and a drug.",
)
ERECTILE_DYSFUNCTION_DIAGNOSIS = Predictor(
    "erectile_dysfunction_diagnosis",
    "Erectile dysfunction diagnosis",
    ever_diagnosed("erectile_dysfunction"),
    section=Section.CONDITIONS,
    asked_elsewhere=True,
    source=QRISK3_PAPER,
    reason="Either the diagnosis or a drug for it counts as erectile dysfunction.",
)
PULMONARY_HYPERTENSION = diagnosis(
    "pulmonary_hypertension",
    "Pulmonary hypertension",
    QRISK3_PAPER,
    "Sildenafil and tadalafil also treat this, and then do not show erectile dysfunction.",
)
