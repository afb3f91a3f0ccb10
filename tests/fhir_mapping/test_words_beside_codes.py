"""Words that say more than their code, and codes that only point to a disease."""

import pytest

from cds_service.demo.resources import concept, quantity
from tests.support import assessed, person
from valuesets.index import load

CKD, FH = "chronic_kidney_disease", "familial_hypercholesterolaemia"


def asked(chart):
    return [each.input for each in assessed(chart).to_confirm]


@pytest.mark.parametrize(
    ("coded", "text", "questions"),
    [
        ("icd10cm E78.00", "Familial hypercholesterolemia", [FH]),
        ("icd10cm E78.00", "High cholesterol", []),
        ("icd10cm N18.2", "CKD stage 4", [CKD]),
        ("icd10cm N18.2", "CKD", []),
        ("icd10cm L93.0", "Systemic lupus", ["systemic_lupus"]),
        ("icd10cm I69.821", "Dysphasia following other cerebrovascular disease", []),
        ("icd10cm I69.821", "Dysphasia after a stroke", ["prior_cvd"]),
        ("snomed 164865005 ECG: myocardial infarction", "ECG: myocardial infarction", []),
        ("snomed 73211009 Diabetes mellitus", "Type 1 diabetes", ["type1_diabetes"]),
        ("icd10cm E11.9", "LADA", ["type1_diabetes"]),
        ("icd10cm E11.9", "Diabetes, on insulin", []),
        ("icd10cm E10.9", "Type 1 diabetes", []),
    ],
)
def test_text_that_is_graver_than_its_code_is_asked_about(coded, text, questions):
    chart = person()
    chart.condition(coded, code=concept(coded) | {"text": text})
    assert asked(chart) == questions


@pytest.mark.parametrize(
    ("beside", "questions"), [("text Type 1 diabetes", ["type1_diabetes"]), ("icd10cm Z79.4", [])]
)
def test_another_entry_may_question_the_type_of_diabetes(beside, questions):
    chart = person()
    chart.condition("snomed 73211009")
    chart.condition(beside)
    assert asked(chart) == questions
    assert not assessed(chart).inputs["type1_diabetes"].value


@pytest.mark.parametrize(
    ("coded", "name"),
    [
        *(
            (f"icd10cm {code}", "type2_diabetes")
            for code in ("Z79.4", "Z79.84", "Z96.41", "Z46.81")
        ),
        *((f"icd10cm {code}", CKD) for code in ("N18.9", "N19", "I12.9")),
        ("icd10cm T82.856A", "prior_cvd"),
        ("snomed 56267009", "prior_cvd"),
    ],
)
def test_a_bare_code_that_points_to_a_disease_is_asked_about_and_not_counted(coded, name):
    chart = person()
    chart.condition(coded)
    assert name in asked(chart)
    assert not assessed(chart).inputs[name].value


@pytest.mark.parametrize(
    ("disease", "age", "is_asked"),
    [
        ("Heart disease", 45, True),
        ("Sudden cardiac death", 45, True),
        ("Heart disease", 70, False),
        ("Congenital heart disease", 1, False),
        ("No heart disease", 45, False),
    ],
)
def test_a_fathers_heart_disease_of_no_stated_kind(disease, age, is_asked):
    chart = person()
    condition = {"code": {"text": disease}, "onsetAge": quantity(age, "a")}
    chart.relative("FTH", "snomed 22298006", None).update(condition=[condition])
    assert asked(chart) == (["family_history_chd"] if is_asked else [])


@pytest.mark.parametrize(
    ("text", "location"),
    [
        ("Quadruple bypass", "coronary_disease"),
        ("Recurrent TIAs", "cerebrovascular_disease"),
        ("SFA angioplasty", "peripheral_disease"),
    ],
)
def test_wording_places_a_disease_that_a_user_confirms(text, location):
    chart = person()
    chart.condition(f"text {text}")
    inputs = assessed(chart, {"prior_cvd": True}).inputs
    locations = ("coronary_disease", "cerebrovascular_disease", "peripheral_disease")
    assert [name for name in locations if inputs[name].value] == [location]


@pytest.mark.parametrize(
    ("name", "valueset"),
    [
        ("LDL Chol Calc (NIH)", "ldl_cholesterol"),
        ("Serum LDL cholesterol level", "ldl_cholesterol"),
        ("Potassium", "potassium"),
        ("ALT (SGPT)", "alt"),
        ("CK, total", "creatine_kinase"),
        ("Lp(a)", "lipoprotein_a"),
        ("Agatston score", "calcium_score"),
        ("Cholesterol Lvl", "total_cholesterol"),
        ("POCT Hemoglobin A1C", "hba1c"),
        ("Glycated haemoglobin", "hba1c"),
        ("eGFR If NonAfricn Am", "egfr"),
        ("eGFRcr", "egfr"),
        ("GFR calculated abbreviated MDRD", "egfr"),
        ("Alb/Creat Ratio", "urine_albumin_ratio"),
        *((name, "") for name in ("VLDL", "LDL/HDL ratio", "LDL particle number", "LDL goal")),
        *((name, "") for name in ("Urine potassium", "Potassium, stool", "Vitamin K", "CK-MB")),
        *((name, "") for name in ("Apolipoprotein A", "EGFR mutation", "Calcium", "AST/ALT")),
    ],
)
def test_a_result_is_known_only_by_its_whole_name(name, valueset):
    assert load().result_names.identify(name) == valueset
