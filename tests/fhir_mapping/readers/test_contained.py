"""An entry inside another resource counts as it would alone."""

import pytest

from cds_service import assess
from cds_service.assessment.fhir_resources import risk_assessment
from cds_service.demo.resources import concept, quantity
from tests.assessment.charts import INFARCT, adult
from tests.fhir_mapping.dialects import as_xml
from tests.support import TODAY, assessed

DIAGNOSIS = {"resourceType": "Condition", "id": "a", "code": concept(INFARCT)}
CHOLESTEROL = {
    "resourceType": "Observation",
    "id": "a",
    "status": "final",
    "code": concept("loinc 2093-3"),
    "valueQuantity": quantity(9.6, "mmol/L"),
}
DRUG = {"resourceType": "Medication", "id": "m", "code": concept("text Atorvastatin 20mg tablets")}
OTHER = {"code": concept("text Routine"), "medicationCodeableConcept": concept("text Omeprazole")}
DATED = {"effectiveDateTime": "2024-06-10"}


def holding(kind, *contained, **fields):
    chart = adult()
    chart.add(kind, {"id": "outer", "contained": list(contained)} | OTHER | fields)
    [from_xml] = assess(as_xml(chart.bundle()), as_of=TODAY)
    assert from_xml.to_dict() == assessed(chart).to_dict()
    return from_xml


@pytest.mark.parametrize(
    "kind", ["Encounter", "CarePlan", "MedicationRequest", "Procedure", "List", "DiagnosticReport"]
)
def test_a_diagnosis_counts_and_is_traced_to_its_container(kind):
    found = holding(kind, DIAGNOSIS).inputs["prior_cvd"]
    assert [each.reference for each in found.evidence] == [f"{kind}/outer#a"]


@pytest.mark.parametrize("kind", ["DiagnosticReport", "Observation"])
@pytest.mark.parametrize("own", [{}, {"issued": "2024-06-12"}])
def test_a_result_has_its_own_date_or_else_its_panels(kind, own):
    result = holding(kind, CHOLESTEROL | own, **DATED)
    found = result.inputs["total_cholesterol"]
    assert (found.value, str(found.day)) == (9.6, own.get("issued", "2024-06-10"))
    assert result.advice.warnings


def test_a_filed_score_cites_the_container():
    hdl = CHOLESTEROL | {"id": "b", "code": concept("loinc 2085-9")}
    hdl |= {"valueQuantity": quantity(2, "mmol/L")}
    result = holding("DiagnosticReport", CHOLESTEROL, hdl, **DATED)
    basis = [each["reference"] for each in risk_assessment(result, False)["basis"]]
    assert [each for each in basis if "outer" in each] == ["DiagnosticReport/outer"]


@pytest.mark.parametrize(("kind", "counts"), [("List", True), ("MedicationDispense", False)])
def test_a_medicine_finds_its_drug_among_its_siblings(kind, counts):
    statement = {"resourceType": "MedicationStatement", "id": "s", "status": "active"} | DATED
    statement["medicationReference"] = {"reference": "#m"}
    assert holding(kind, statement, DRUG).inputs["statin"].value is counts


@pytest.mark.parametrize(
    ("kind", "entry", "fields"),
    [
        ("Encounter", DIAGNOSIS, {"status": "entered-in-error"}),
        ("Encounter", DIAGNOSIS | {"subject": {"reference": "Patient/donor"}}, {}),
        ("FamilyMemberHistory", DIAGNOSIS, {}),
        ("RiskAssessment", CHOLESTEROL | DATED, {}),
        ("Observation", CHOLESTEROL, DATED | {"focus": [{"reference": "Patient/fetus"}]}),
        ("DiagnosticReport", DRUG, {"modifierExtension": [{"url": "urn:local"}]}),
    ],
)
def test_what_is_not_the_patients_own_changes_nothing(kind, entry, fields):
    result = holding(kind, entry, **fields)
    assert (result.risk, result.advice) == (assessed(adult()).risk, assessed(adult()).advice)


@pytest.mark.parametrize(
    ("entry", "fields"),
    [
        (DIAGNOSIS | {"onsetDateTime": "last spring"}, {}),
        (DIAGNOSIS | {"onsetPeriod": "2020"}, {}),
        (DIAGNOSIS, {"modifierExtension": [{"url": "urn:local"}]}),
        (DRUG, {"conclusionCode": [concept(INFARCT)]}),
    ],
)
def test_a_damaged_diagnosis_and_a_reports_conclusion_are_listed_to_confirm(entry, fields):
    result = holding("DiagnosticReport", entry, **fields)
    assert [each.input for each in result.to_confirm] == ["prior_cvd"]
    assert result.advice.verdict == "unsettled"


@pytest.mark.parametrize(
    ("contained", "verdict"), [([DIAGNOSIS], "unsettled"), (None, "below_threshold")]
)
def test_a_damaged_report_casts_doubt_only_if_it_contains_something(contained, verdict):
    chart = adult()
    chart.add("DiagnosticReport", {"effectivePeriod": 7, "contained": contained})
    assert assessed(chart).advice.verdict == verdict
