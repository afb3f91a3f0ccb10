"""The newest entry was set aside, and an older one is in use."""

import pytest

from cds_service.demo.resources import concept
from tests.assessment.charts import adult
from tests.harness.service import Service, typical
from tests.support import assessed


def card_for(chart):
    return Service().cards(chart)[0]


@pytest.mark.parametrize(
    ("coded", "value", "label"),
    [
        ("loinc 8480-6", {"valueQuantity": {"value": 25, "unit": "kPa"}}, "Systolic pressure"),
        ("loinc 85354-9", {"valueString": "190/110"}, "Systolic pressure"),
        ("loinc 2093-3", {"valueQuantity": {"value": 8.9}}, "Cholesterol/HDL ratio"),
        ("loinc 39156-5", {"valueQuantity": {"value": 410}}, "BMI"),
        ("loinc 72166-2", {"valueCodeableConcept": concept("text On and off")}, "Smoking"),
    ],
)
def test_a_newer_result_that_cannot_be_used_makes_an_estimate(coded, value, label):
    chart = typical(45)
    chart.finding(coded, 2, **value)
    card = card_for(chart)
    assert card["summary"].endswith("estimated): the record needs checking")
    assert f"{label} is from 2024-0" in card["detail"]
    assert card["detail"].count("A newer entry (2024-06-13) was set aside") == 1


def test_one_that_only_the_advice_rests_on_is_a_note():
    chart = typical(45)
    chart.reading("loinc 2571-8", 12, "furlongs", 2)
    card = card_for(chart)
    assert "Triglycerides is from 2024-05-06. A newer entry" in card["detail"]
    assert "estimated" not in card["summary"]


@pytest.mark.parametrize(("systolic", "told"), [(175, True), (150, False)])
def test_a_newer_pressure_from_hospital_is_named_if_it_differs(systolic, told):
    chart = typical(45)
    visit = chart.add("Encounter", {"status": "finished", "class": {"code": "EMER"}})
    chart.pressure(systolic, 90, 2, encounter={"reference": f"Encounter/{visit['id']}"})
    card = card_for(chart)
    assert ("set aside: taken as an inpatient" in card["detail"]) == told
    assert "estimated" not in card["summary"]


@pytest.mark.parametrize(
    ("ago", "fields"), [(2, {"dataAbsentReason": {}}), (900, {"valueQuantity": {"value": 8.9}})]
)
def test_a_test_without_a_result_and_an_older_fault_change_nothing(ago, fields):
    chart = typical(45)
    chart.finding("loinc 2093-3", ago, **fields)
    result = assessed(chart).to_dict()
    assert (result["advice"]["verdict"], result["notes"]) == ("below_threshold", [])


@pytest.mark.parametrize(
    ("coded", "value", "unit", "told"),
    [
        ("loinc 2093-3", 9.5, "mmol/L", "Total cholesterol 9.5 mmol/L"),
        ("loinc 2085-9", 25, "mg/dL", "HDL cholesterol 25 mg/dL"),
        ("loinc 8480-6", 190, "mm[Hg]", "190 mmHg"),
        ("loinc 39156-5", 31, "kg/m2", "31 kg/m2"),
    ],
)
def test_a_worse_result_with_no_date_makes_an_estimate(coded, value, unit, told):
    chart = typical(45)
    chart.reading(coded, value, unit, effectiveDateTime=None)
    card = card_for(chart)
    assert card["summary"].endswith("estimated): the record needs checking")
    assert card["detail"].replace("\\", "").count(f"Another entry ({told}) was set aside") == 1


@pytest.mark.parametrize(
    ("coded", "value", "unit"),
    [
        ("loinc 2093-3", 6.1, "mmol/L"),
        ("loinc 2093-3", 3, "mmol/L"),
        ("loinc 2085-9", 2, "mmol/L"),
        ("loinc 2093-3", 9.5, "furlongs"),
        ("loinc 8460-8", 190, "mm[Hg]"),
    ],
)
def test_one_that_is_no_worse_leaves_the_verdict_firm(coded, value, unit):
    chart = typical(45)
    chart.reading(coded, value, unit, effectiveDateTime=None)
    assert assessed(chart).advice.verdict == "below_threshold"


def test_the_only_lipids_having_no_date_reassures_nobody():
    chart = adult(30, total=None, hdl=None)
    assert assessed(chart).advice.verdict == "below_threshold"
    chart.reading("loinc 2093-3", 9.5, "mmol/L", effectiveDateTime=None)
    result = assessed(chart).to_dict()
    assert result["advice"]["verdict"] == "unsettled"
    assert result["notes"] == ["Total cholesterol (9.5 mmol/L) was set aside: it has no date."]


@pytest.mark.parametrize(
    ("coded", "value", "unit", "verdict"),
    [
        ("loinc 4548-4", 80, "mmol/mol", "unsettled"),
        ("loinc 33914-3", 25, "mL/min", "unsettled"),
        ("loinc 33914-3", 85, "mL/min", "below_threshold"),
        ("loinc 1742-6", 30, "U/L", "below_threshold"),
    ],
)
def test_nor_does_an_undated_result_that_could_outweigh_the_score(coded, value, unit, verdict):
    chart = adult()
    chart.reading(coded, value, unit, effectiveDateTime=None)
    assert assessed(chart).advice.verdict == verdict


def test_of_several_undated_results_the_worst_is_named():
    chart = typical(45)
    for value in (7, 9.5, 8):
        chart.reading("loinc 2093-3", value, "mmol/L", effectiveDateTime=None)
    [note] = assessed(chart).to_dict()["notes"]
    assert "9.5 mmol/L" in note


@pytest.mark.parametrize(("systolic", "told"), [(138, True), (139, False)])
def test_a_lower_undated_pressure_is_only_a_note(systolic, told):
    chart = typical(45)
    chart.reading("loinc 8480-6", systolic, "mm[Hg]", effectiveDateTime=None)
    result = assessed(chart).to_dict()
    assert (result["advice"]["verdict"], len(result["notes"])) == ("below_threshold", told)


@pytest.mark.parametrize(
    ("coded", "value", "unit"),
    [("loinc 8480-6", 195, "mm[Hg]"), ("loinc 2093-3", 9.8, "mmol/L"), ("loinc 33914-3", 20, "1")],
)
@pytest.mark.parametrize(
    ("dated", "may_be_newer"),
    [
        ({"effectiveDateTime": "2024"}, True),
        ({"effectiveDateTime": "2024-06"}, True),
        ({"effectiveDateTime": "2024-05"}, False),
        ({"effectivePeriod": {"start": "2024-05-01", "end": "2024-06-05"}}, True),
        ({"effectivePeriod": {"start": "2024-05-01", "end": "2024-06-04"}}, False),
        ({"effectivePeriod": {"start": "2024-05-01", "end": "soon"}}, False),
    ],
)
def test_a_worse_result_whose_date_spans_the_latest(coded, value, unit, dated, may_be_newer):
    chart = adult(30)  # whose results are of 5 June
    chart.reading(coded, value, unit, **{"effectiveDateTime": None} | dated)
    result = assessed(chart).to_dict()
    assert result["advice"]["verdict"] == ("unsettled" if may_be_newer else "below_threshold")
    assert [f"{value} " in note for note in result["notes"]] == [True] * may_be_newer
