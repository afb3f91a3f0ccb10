"""Diagnoses that drugs or results point to are asked about, and never counted."""

import pytest

from cds_service.demo.resources import hl7
from fhir_mapping.findings import Clue
from tests.support import assessed, person

DIABETES, CVD, HYPERTENSION = "type2_diabetes", "prior_cvd", "hypertension"
FIBRILLATION, KIDNEY = "atrial_fibrillation", "chronic_kidney_disease"
HBA1C, EGFR, ALBUMIN, BMI = "loinc 4548-4", "loinc 33914-3", "loinc 9318-7", "loinc 39156-5"
HEART_FAILURE, STAGE_3, TYPE2 = "snomed 42343007", "snomed 433144002", "snomed 44054006"
RESOLVED = {"clinicalStatus": hl7("condition-clinical", "resolved")}


def taking(*drugs):
    chart = person("female")
    for drug in drugs:
        chart.order(f"text {drug}")
    return chart


def with_egfrs(chart, *results):
    for value, ago in results:
        chart.reading(EGFR, value, "mL/min/{1.73_m2}", ago)
    return chart


def questions(chart, entered=None):
    return {each.input: each.reason for each in assessed(chart, entered).to_confirm}


@pytest.mark.parametrize(
    ("drug", "name"),
    [
        ("Gliclazide 80mg tablets", DIABETES),
        ("Lantus 100units/ml solution for injection", DIABETES),
        ("Ticagrelor 90mg tablets", CVD),
        ("Glyceryl trinitrate 400micrograms/dose aerosol sublingual spray", CVD),
        ("Nitroglycerin 0.4 MG/HR Transdermal System", CVD),
        ("Indapamide 2.5mg tablets", HYPERTENSION),
        ("Eliquis 2.5mg tablets", FIBRILLATION),
        ("Dronedarone 400mg tablets", FIBRILLATION),
    ],
)
def test_a_drug_raises_one_question_and_is_not_counted(drug, name):
    result = assessed(taking(drug))
    finding = result.inputs[name]
    assert (finding.value, [type(each) for each in finding.to_confirm]) == (False, [Clue])
    assert [each.input for each in result.to_confirm] == [name]
    assert not result.gaps


@pytest.mark.parametrize(
    "drug",
    [
        "Aspirin 75mg tablets",
        "Glyceryl trinitrate 0.4% rectal ointment",
        "Rectogesic",
        "Wegovy (semaglutide) injection",
        "Furosemide 20mg tablets",
        "Tamsulosin 400microgram capsules",
        "Rivaroxaban 2.5mg tablets",
        "Amiodarone 50 MG/ML Prefilled Syringe",
    ],
)
def test_a_drug_that_points_to_nothing(drug):
    assert questions(taking(drug)) == {}


@pytest.mark.parametrize(
    ("drug", "reason"),
    [
        ("Metformin", "icd10 E28.2"),
        ("Metformin", "snomed 714628002"),
        ("Insulin", "snomed 11687002"),
        ("Semaglutide", "icd10 E66.9"),
        ("Dapagliflozin", HEART_FAILURE),
        ("Empagliflozin", STAGE_3),
        ("Ivabradine", HEART_FAILURE),
        ("Ivabradine", "icd10 I47.1"),
        ("Dipyridamole", "icd10 Z95.2"),
        ("Apixaban", "icd10 I26.9"),
        ("Warfarin", "icd10 Z95.2"),
        ("Flecainide", "icd10 I47.1"),
        ("Digoxin", HEART_FAILURE),
        ("Ramipril", HEART_FAILURE),
        ("Ramipril", STAGE_3),
        ("Bisoprolol", "icd10 I21.9"),
        ("Diltiazem", "snomed 49436004"),
        ("Verapamil", "icd10 I47.1"),
        ("Propranolol", "icd10 F41.1"),
        ("Propranolol", "snomed 37796009"),
        ("Propranolol", "icd10 G25.0"),
        ("Propranolol", "icd10 E05.0"),
        ("Carvedilol", "icd10 K76.6"),
        ("Spironolactone", "icd10 K74.6"),
        ("Spironolactone", "icd10 L70.0"),
        ("Doxazosin", "icd10 N40"),
        ("Nifedipine", "icd10 I73.0"),
        ("Clonidine", "icd10 F90.0"),
    ],
)
def test_another_use_excuses_a_drug(drug, reason):
    chart = taking(f"{drug} tablets")
    assert questions(chart)
    chart.condition(reason, ago=60)
    assert questions(chart) == {}


@pytest.mark.parametrize(
    ("drug", "reason", "fields"),
    [
        ("Gliclazide", "icd10 E28.2", {}),
        ("Insulin", "snomed 11687002", {"ago": 800}),
        ("Apixaban", "icd10 Z95.2", {}),
        ("Amlodipine", "icd10 F41.1", {}),
        ("Propranolol", "icd10 F41.1", RESOLVED),
    ],
)
def test_an_excuse_has_limits(drug, reason, fields):
    chart = taking(f"{drug} tablets")
    chart.condition(reason, **fields)
    assert questions(chart)


def test_obesity_that_the_drug_has_ended_still_excuses_it():
    chart = taking("Tirzepatide injection")
    chart.reading(BMI, 34, "kg/m2", 500)
    chart.reading(BMI, 26, "kg/m2")
    assert questions(chart) == {}


def test_a_stopped_drug_raises_nothing():
    chart = person()
    chart.order("text Clopidogrel 75mg tablets", status="stopped")
    assert questions(chart) == {}


@pytest.mark.parametrize(
    ("oldest_first", "asked"),
    [([6.5], True), ([6.4], False), ([6.8, 5.9], False), ([6.8, 7.0, 5.9], True)],
)
def test_hba1c(oldest_first, asked):
    chart = person()
    for number, value in enumerate(oldest_first):
        chart.reading(HBA1C, value, "%", 400 - 100 * number)
    assert (DIABETES in questions(chart)) == asked


def test_a_diabetic_hba1c_outweighs_an_excuse():
    chart = taking("Metformin 500mg tablets")
    chart.condition("snomed 714628002")
    chart.reading(HBA1C, 48, "mmol/mol", 14)
    assert questions(chart) == {
        DIABETES: "not recorded, but HbA1c was in the diabetic range on 2024-06-01, "
        "and metformin is taken"
    }


@pytest.mark.parametrize(("ago", "asked"), [(400, False), (30, True)])
def test_only_what_follows_a_resolution_reopens_it(ago, asked):
    chart = person()
    chart.condition(TYPE2, abatementDateTime=chart.day(200), **RESOLVED)
    chart.reading(HBA1C, 60, "mmol/mol", ago)
    chart.order("text Metformin 500mg tablets", ago)
    assert questions(chart).get(DIABETES, "").startswith("marked as resolved on") == asked


@pytest.mark.parametrize("answer", [True, False])
@pytest.mark.parametrize(
    ("drug", "name"),
    [
        ("Metformin", DIABETES),
        ("Metformin", "diabetes"),
        ("Clopidogrel", CVD),
        ("Amlodipine", HYPERTENSION),
        ("Amlodipine", "treated_hypertension"),
        ("Warfarin", FIBRILLATION),
    ],
)
def test_an_answer_ends_the_question(drug, name, answer):
    inputs = assessed(taking(f"{drug} tablets"), {name: answer}).inputs
    assert [key for key, finding in inputs.items() if finding.to_confirm] == []


def test_a_confirmed_drug_does_not_say_that_the_disease_was_no_stroke():
    stroke = assessed(taking("Clopidogrel 75mg tablets"), {CVD: True}).inputs["stroke"]
    assert stroke.status == "assumed"


@pytest.mark.parametrize(
    ("results", "asked"),
    [
        ([(55, 100), (52, 10)], True),
        ([(55, 99), (52, 10)], False),
        ([(55, 300), (70, 200), (52, 10)], False),
        ([(55, 300), (52, 200), (70, 10)], False),
    ],
)
def test_a_low_egfr_must_persist(results, asked):
    assert (KIDNEY in questions(with_egfrs(person(), *results))) == asked


@pytest.mark.parametrize(
    ("coded", "ago", "albumin", "asked"),
    [
        (STAGE_3, 1000, 1, True),
        (STAGE_3, 1000, 12, False),
        (STAGE_3, 100, 1, False),
        ("snomed 161665007", 1000, 1, False),
    ],
)
def test_later_results_contradict_only_a_stage(coded, ago, albumin, asked):
    chart = with_egfrs(person(), (85, 300), (82, 10))
    chart.condition(coded, ago)
    chart.reading(ALBUMIN, albumin, "mg/mmol")
    finding = assessed(chart).inputs[KIDNEY]
    assert (finding.value, len(finding.to_confirm)) == (True, asked)


def test_a_provisional_diagnosis_is_not_called_unrecorded():
    chart = taking("Metformin 500mg tablets")
    chart.condition(TYPE2, verificationStatus=hl7("condition-ver-status", "provisional"))
    reasons = [each.reason for each in assessed(chart).to_confirm]
    assert reasons == ["the diagnosis is provisional"]


@pytest.mark.parametrize(
    ("drug", "ago", "asked"),
    [
        ("Glyceryl trinitrate spray", 300, True),
        ("Glyceryl trinitrate spray", 400, False),
        ("Ticagrelor 90mg tablets", 10, True),
        ("Ticagrelor 90mg tablets", 300, False),
    ],
)
def test_one_supply_can_point_to_cardiovascular_disease(drug, ago, asked):
    chart = person()
    chart.order(f"text {drug}", ago, status="completed")
    assert (CVD in questions(chart)) == asked


FASTING, RANDOM = "loinc 1558-6", "loinc 2345-7"


@pytest.mark.parametrize(
    ("results", "day"),
    [
        ([(FASTING, 7.0, "mmol/L", 10)], "2024-06-05"),
        ([(FASTING, 6.9, "mmol/L", 10)], None),
        ([(FASTING, 126, "mg/dL", 10)], "2024-06-05"),
        ([(FASTING, 125, "mg/dL", 10)], None),
        ([(RANDOM, 11.1, "mmol/L", 10)], "2024-06-05"),
        ([(RANDOM, 11.0, "mmol/L", 10)], None),
        ([(RANDOM, 200, "mg/dL", 10)], "2024-06-05"),
        ([(RANDOM, 199, "mg/dL", 10)], None),
        ([("text Fasting blood sugar", 8, "mmol/L", 10)], "2024-06-05"),
        ([(f"{RANDOM} Glucose, non-fasting", 8, "mmol/L", 10)], None),
        ([("text Urine glucose", 20, "mmol/L", 10)], None),
        ([(RANDOM, 20, "furlongs", 10)], None),
        ([(RANDOM, 15, "mmol/L", 20), (RANDOM, 6, "mmol/L", 10)], None),
        ([(FASTING, 8, "mmol/L", 20), (RANDOM, 9, "mmol/L", 10)], "2024-05-26"),
        (
            [(FASTING, 8, "mmol/L", 20), (HBA1C, 40, "mmol/mol", 15), (RANDOM, 12, "mmol/L", 10)],
            "2024-06-05",
        ),
        ([(FASTING, 8, "mmol/L", 20), (FASTING, 6, "mmol/L", 10)], None),
        ([(FASTING, 8, "mmol/L", 20), (HBA1C, 40, "mmol/mol", 10)], None),
        ([(FASTING, 8, "mmol/L", 10), (HBA1C, 40, "mmol/mol", 10)], "2024-06-05"),
        ([(RANDOM, 18, "mmol/L", 10), (HBA1C, 40, "mmol/mol", 400)], "2024-06-05"),
    ],
)
def test_the_latest_glucose_raises_the_question_until_an_hba1c_follows(results, day):
    chart = person()
    for result in results:
        chart.reading(*result)
    reason = f"not recorded, but glucose was in the diabetic range on {day}"
    assert questions(chart) == ({DIABETES: reason} if day else {})


@pytest.mark.parametrize(("ago", "is_asked"), [(99, True), (100, False)])
def test_a_glucose_from_before_diabetes_resolved_raises_none(ago, is_asked):
    chart = person()
    chart.condition(TYPE2, **RESOLVED, abatementDateTime=chart.day(100))
    chart.reading(RANDOM, 15, "mmol/L", ago)
    assert (DIABETES in questions(chart)) == is_asked


@pytest.mark.parametrize(
    ("drug", "prescribed", "stopped", "is_asked"),
    [
        ("text Varenicline 1mg tablets", 10, 900, True),
        ("text Nicotine 21mg/24hours transdermal patches", 10, 900, True),
        ("text Nicorette 15mg inhalator", 10, None, True),
        ("rxnorm 198031", 366, 900, True),
        ("rxnorm 198031", 367, 900, False),
        ("text Champix 1mg tablets", 10, 102, False),
        ("text Champix 1mg tablets", 10, 103, True),
        ("text Varenicline 0.03mg nasal spray", 10, 900, False),
        ("text Nicotinic acid 500mg tablets", 10, 900, False),
        ("text Bupropion 150mg tablets", 10, 900, False),
    ],
)
def test_a_drug_for_stopping_questions_an_older_status(drug, prescribed, stopped, is_asked):
    chart = person()
    chart.order(drug, prescribed)
    if stopped:
        chart.finding("snomed 8517006", stopped)
    assert ("smoking" in questions(chart)) == is_asked
