"""A healthy woman's record with one thing added, which must not leave her firmly reassured."""

import pytest

from cds_service import assess
from cds_service.demo.resources import concept, hl7, quantity
from tests.fhir_mapping.dialects import as_xml
from tests.fhir_mapping.elements import INFARCT
from tests.harness.service import Service
from tests.support import TODAY, assessed, person

GUIDELINES = ("nice", "acc_aha", "esc")
RESOLVED = hl7("condition-clinical", "resolved")
PREGNANT, MISCARRIAGE = "snomed 77386006", "icd10cm O03.9"
CHOLESTEROL, HBA1C = "loinc 2093-3", "loinc 4548-4"


def healthy(gender="female"):
    chart = person(gender, 44)
    chart.pressure(114, 68, 60)
    chart.pressure(116, 66, 400)
    chart.reading(CHOLESTEROL, 4.2, "mmol/L", 90)
    chart.reading("loinc 2085-9", 1.8, "mmol/L", 90)
    chart.reading("loinc 2160-0", 66, "umol/L", 90)
    chart.reading("loinc 39156-5", 23, "kg/m2", 90)
    chart.finding("snomed 266919005", 300)
    return chart


def asked_about(chart):
    return [each.input for each in assessed(chart).to_confirm]


def warnings(chart, guideline="nice"):
    return [each.finding for each in assessed(chart, guideline=guideline).advice.warnings]


def notes(chart):
    return assessed(chart).to_dict()["notes"]


@pytest.mark.parametrize("guideline", GUIDELINES)
def test_with_nothing_added_she_is_reassured(guideline):
    result = assessed(healthy(), guideline=guideline)
    assert (result.advice.verdict, result.risk.estimated) == ("below_threshold", False)
    assert not (result.to_confirm or result.advice.warnings or result.gaps)


def position(words):
    url = "http://hl7.org/fhir/StructureDefinition/observation-bodyPosition"
    return {"extension": [{"url": url, "valueCodeableConcept": {"text": words}}]}


def emergency(chart):
    visit = chart.add("Encounter", {"status": "finished", "class": {"code": "EMER"}})
    return {"encounter": {"reference": f"Encounter/{visit['id']}"}}


def at(chart, time):
    return {"effectiveDateTime": f"{chart.day(3)}T{time}:00Z"}


HIDING_PLACES = {
    "a Timing": lambda c: {"effectiveDateTime": None, "effectiveTiming": {"event": [c.day(3)]}},
    "a focus on herself": lambda _: {"focus": [{"reference": "https://ehr.example/Patient/p1"}]},
    "lying": lambda _: position("Lying"),
    "standing": lambda _: position("Standing"),
    "an emergency": emergency,
}


@pytest.mark.parametrize("guideline", GUIDELINES)
@pytest.mark.parametrize("place", HIDING_PLACES)
@pytest.mark.parametrize("reading", [(196, 100), (170, 124)])
def test_the_newest_pressure_warns_if_it_is_severe(place, reading, guideline):
    chart = healthy()
    chart.pressure(*reading, 3, **HIDING_PLACES[place](chart))
    [warning] = warnings(chart, guideline)
    assert "{}/{} mmHg on 2024-06-12".format(*reading) in warning


def test_a_severe_pressure_in_hospital_is_not_scored_and_ends_with_a_later_reading():
    chart = healthy()
    chart.pressure(196, 122, 30, **emergency(chart))
    assert assessed(chart).inputs["systolic_bp"].value == 114
    assert [card["indicator"] for card in Service().cards(chart)] == ["warning", "info"]
    at_discharge = chart.pressure(138, 84, 28, **emergency(chart))
    assert warnings(chart) == []
    chart.resources.remove(at_discharge)
    chart.pressure(124, 78, 2)
    assert warnings(chart) == []


@pytest.mark.parametrize(
    ("fields", "ago"),
    [(position("Lying"), 366), ({"comment": "Target"}, 3)],
)
def test_an_old_pressure_and_a_target_do_not_warn(fields, ago):
    chart = person("female", 44)
    chart.pressure(114, 68, 500)
    chart.pressure(196, 122, ago + 1, **fields)
    assert warnings(chart) == []


@pytest.mark.parametrize(
    ("readings", "used"),
    [
        ({"08:00": 120, "19:00": 196}, 196),
        ({"08:00": 196, "19:00": 120}, 120),
        ({"08:00": 150, "09:00": 160}, 150),
        ({"08:00": 150, "09:01": 160}, 160),
        ({"08:00": 120, "08:50": 150, "09:40": 160}, 150),
    ],
)
@pytest.mark.parametrize("order", [list, reversed])
def test_a_day_is_stood_for_by_the_lowest_reading_of_its_last_hour(readings, used, order):
    chart = healthy()
    for time, systolic in order(readings.items()):
        chart.pressure(systolic, systolic - 60, **at(chart, time))
    inputs = assessed(chart).inputs
    assert (inputs["systolic_bp"].value, inputs["diastolic_bp"].value) == (used, used - 60)


def site(words):
    return {"bodySite": concept(words)}


LEFT, RIGHT = site("snomed 368208006"), site("text Right arm")


@pytest.mark.parametrize(
    ("readings", "used"),
    [
        ([(126, LEFT), (186, RIGHT), (180, RIGHT)], 180),
        ([(126, LEFT), (141, RIGHT)], 126),
        ([(126, LEFT), (142, RIGHT)], 142),
        ([(126, LEFT), (186, {})], 126),
        ([(150, LEFT), (110, site("text Left ankle"))], 150),
        ([(106, {}), (196, {"status": "corrected"})], 196),
        ([(106, {"status": "preliminary"}), (150, {})], 150),
    ],
)
@pytest.mark.parametrize("order", [list, reversed])
def test_a_correction_and_a_clearly_higher_arm_outweigh_a_lower_reading(readings, used, order):
    chart = healthy()
    for systolic, fields in order(readings):
        chart.pressure(systolic, systolic - 60, 3, **fields)
    inputs = assessed(chart).inputs
    assert (inputs["systolic_bp"].value, inputs["diastolic_bp"].value) == (used, used - 60)


@pytest.mark.parametrize(
    ("name", "code", "unit", "results", "used"),
    [
        ("egfr", "98979-8", "mL/min", {82: "preliminary", 12: "final"}, 12),
        ("egfr", "98979-8", "mL/min", {12: "final", 82: "corrected"}, 82),
        ("egfr", "98979-8", "mL/min", {53: "final", 62: "final"}, 53),
        ("hdl_cholesterol", "2085-9", "mmol/L", {1: "final", 2: "final"}, 1),
        ("total_cholesterol", "2093-3", "mmol/L", {5: "final", 7: "final"}, 7),
        ("total_cholesterol", "2093-3", "mmol/L", {5: "amended", 7: "final"}, 5),
    ],
)
def test_of_one_moments_results_a_correction_counts_or_else_the_worse(
    name, code, unit, results, used
):
    chart = healthy()
    for value, status in results.items():
        chart.reading(f"loinc {code}", value, unit, 3, status=status)
    assert assessed(chart).inputs[name].value == used


def test_a_pressure_with_no_date_is_mentioned_if_it_differs():
    chart = healthy()
    chart.pressure(118, 70, effectiveDateTime=None)
    assert notes(chart) == []
    chart.pressure(196, 122, effectiveDateTime=None)
    assert "(196 mmHg) was set aside: it has no date" in notes(chart)[0]


def ratio(over, under):
    return {"valueRatio": {"numerator": over, "denominator": under}}


@pytest.mark.parametrize(
    ("code", "value"),
    [
        (CHOLESTEROL, {"valueRange": {"low": quantity(10, "mmol/L")}}),
        (CHOLESTEROL, {"valueCodeableConcept": {"text": "Very high"}}),
        ("loinc 9830-1", ratio({"value": 9}, {"value": 0})),
        ("loinc 85354-9", ratio(quantity(196, "mm[Hg]"), quantity(122, "mm[Hg]"))),
    ],
)
def test_a_newer_result_with_no_plain_number_leaves_an_estimate(code, value):
    chart = healthy()
    chart.finding(code, 3, **value)
    assert assessed(chart).risk.estimated
    assert "A newer entry (2024-06-12) was set aside" in notes(chart)[0]


def test_a_ratio_is_divided_out():
    chart = healthy()
    chart.finding("loinc 9830-1", 3, **ratio({"value": 9}, {"value": 2}))
    chart.finding("loinc 9318-7", 3, **ratio(quantity(884, "mg"), quantity(1, "g")))
    inputs = assessed(chart).inputs
    assert inputs["cholesterol_hdl_ratio"].value == 4.5
    assert inputs["urine_albumin_ratio"].value == pytest.approx(100)  # mg/mmol


@pytest.mark.parametrize("code", ["loinc 9318-7", HBA1C, "loinc 1742-6", "loinc 2823-3"])
def test_an_only_result_that_cannot_be_used_is_mentioned(code):
    chart = healthy()
    chart.reading(code, 5, "furlongs", 3)
    [note] = notes(chart)
    assert note.endswith("(2024-06-12) was set aside: its unit is unknown.")


@pytest.mark.parametrize(
    ("number", "is_asked"),
    [(6.4, False), (6.5, True), (14, True), (20, False), (47, False), (48, True)],
)
def test_an_hba1c_with_no_unit_asks_about_diabetes_if_it_is_high_in_any(number, is_asked):
    chart = healthy()
    chart.finding(HBA1C, 3, valueQuantity={"value": number})
    assert ("type2_diabetes" in asked_about(chart)) is is_asked


@pytest.mark.parametrize(("ldl", "verdict"), [(4.9, "below_threshold"), (5.0, "unsettled")])
def test_a_high_ldl_may_be_familial_with_no_total_beside_it(ldl, verdict):
    chart = healthy()
    chart.reading("loinc 13457-7", ldl, "mmol/L", 3)
    assert assessed(chart).advice.verdict == verdict


@pytest.mark.parametrize("guideline", GUIDELINES)
def test_low_lipids_on_a_drug_other_than_a_statin_do_not_reassure(guideline):
    chart = healthy()
    chart.order("text Evolocumab 140mg injection")
    advice = assessed(chart, guideline=guideline).advice
    assert advice.verdict == "unsettled"
    assert "Check why evolocumab was started" in advice.lines[0]


def visit(chart, reasons, name="reasonCode", status="finished"):
    fields = {"status": status, "class": {"code": "IMP"}, "period": {"start": chart.day(90)}}
    chart.add("Encounter", fields | {name: reasons})


REASONS = {
    "a visit": visit,
    "a visit in STU3": lambda chart, reasons: visit(chart, reasons, "reason"),
    "a medicine": lambda chart, reasons: chart.order("text Omeprazole", 90, reasonCode=reasons),
    "a procedure": lambda chart, reasons: chart.add(
        "Procedure",
        {
            "status": "completed",
            "code": {"text": "Exercise therapy"},
            "performedDateTime": chart.day(90),
            "reasonCode": reasons,
        },
    ),
}


def with_a_reason(holder):
    chart = healthy()
    REASONS[holder](chart, [{"text": "Pain"}, {"text": "Nausea"}, concept(INFARCT)])
    return chart


@pytest.mark.parametrize("holder", REASONS)
@pytest.mark.parametrize("write", [dict, as_xml])
def test_a_diagnosis_that_is_only_a_reason_is_asked_about_and_not_counted(holder, write):
    chart = with_a_reason(holder)
    [result] = assess(write(chart.bundle()), as_of=TODAY)
    [question] = result.to_confirm
    assert (question.input, str(question.event.day)) == ("prior_cvd", chart.day(90))
    assert (result.inputs["prior_cvd"].value, result.advice.verdict) == (False, "unsettled")


IN_WORDS, REFERRED_TO = {"text": "Old MI"}, {"reference": "Condition/gone", "display": "Old MI"}
DRUG = {"medicationCodeableConcept": {"text": "Omeprazole"}}


def noted(text, code="text Chest pain", **fields):
    return {"code": concept(code), "note": [{"text": text}], **fields}


@pytest.mark.parametrize("write", [dict, as_xml])
@pytest.mark.parametrize(
    ("kind", "fields", "is_asked"),
    [
        ("MedicationRequest", DRUG | {"reasonCode": [IN_WORDS]}, True),
        ("MedicationRequest", DRUG | {"reasonCode": [{"text": "Stroke prevention"}]}, False),
        ("MedicationStatement", DRUG | {"reasonReference": [REFERRED_TO]}, True),
        ("Encounter", {"class": {"code": "IMP"}, "reasonCode": [IN_WORDS]}, True),
        ("Encounter", {"class": {"code": "EMER"}, "reasonCode": [IN_WORDS]}, False),
        ("Encounter", {"diagnosis": [{"condition": REFERRED_TO}]}, True),
        ("Procedure", {"code": {"text": "Knee surgery"}, "complication": [IN_WORDS]}, True),
        ("Procedure", {"code": {"text": "Exercise test"}, "reasonCode": [IN_WORDS]}, False),
        ("Condition", noted("Seen in clinic. Confirmed NSTEMI, stent to LAD"), True),
        ("Condition", noted("Possible reflux. Had a stroke in 2019."), True),
        ("Condition", noted("Old MI", code="snomed 29857009 Chest pain"), True),
        ("Condition", noted("?GORD. Old MI"), True),
        ("Condition", noted("?Angina"), False),
        ("Condition", noted("Denies:\r\nangina"), False),
        ("Condition", noted("No history of stroke or MI. Father had a heart attack."), False),
        ("Condition", noted("Old MI", verificationStatus={"text": "entered-in-error"}), False),
        ("Condition", noted("Stroke aged 80", code="text Family history of dementia"), False),
        ("Flag", {"status": "active", "code": concept(INFARCT)}, True),
        ("Flag", {"status": "entered-in-error", "code": concept(INFARCT)}, False),
    ],
)
def test_a_diagnosis_in_passing_is_asked_about_unless_it_is_a_suspicion(
    write, kind, fields, is_asked
):
    chart = healthy()
    chart.add(kind, fields)
    [result] = assess(write(chart.bundle()), as_of=TODAY)
    assert [each.input for each in result.to_confirm] == ["prior_cvd"] * is_asked


def test_a_reason_asks_nothing_in_words_alone_nor_for_what_never_happened():
    chart = healthy()
    visit(chart, [{"text": "?Myocardial infarction"}])
    visit(chart, [concept(INFARCT)], status="cancelled")
    assert asked_about(chart) == []


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("Stented LAD", "prior_cvd"),
        ("RCA drug-eluting stent", "prior_cvd"),
        ("Old inferior infarct", "prior_cvd"),
        ("Left MCA infarct", "prior_cvd"),
        ("Occipital lobe infarction", "prior_cvd"),
        ("Tendon xanthoma", "familial_hypercholesterolaemia"),
    ],
)
def test_shorthand_is_asked_about(words, name):
    chart = healthy()
    chart.condition(f"text {words}")
    assert asked_about(chart) == [name]


@pytest.mark.parametrize(
    ("coded", "name"),
    [
        ("icd10cm E10.10", "type1_diabetes"),
        ("icd10cm E10.9", "type1_diabetes"),
        ("icd10cm E11.621", "type2_diabetes"),
        ("icd10 G63.2", "type2_diabetes"),
        ("icd10cm E11.9 Type 2 diabetes mellitus without complications", None),
    ],
)
def test_closing_a_problem_does_not_end_type_1_nor_the_cause_of_a_complication(coded, name):
    chart = healthy()
    chart.condition(coded, 60, clinicalStatus=RESOLVED)
    assert asked_about(chart)[:1] == ([name] if name else [])


@pytest.mark.parametrize(("recorded", "asked"), [(20, ["type2_diabetes"]), (500, [])])
def test_a_closed_duplicate_does_not_end_what_was_recorded_as_active_since(recorded, asked):
    chart = healthy()
    chart.condition("snomed 44054006", 9000, recordedDate=chart.day(recorded))
    closed = {"clinicalStatus": RESOLVED, "abatementDateTime": chart.day(400)}
    chart.condition("snomed 44054006", 9000, **closed)
    assert asked_about(chart) == asked


@pytest.mark.parametrize(("recorded", "asked"), [(3, ["smoking"]), (301, [])])
def test_a_habit_that_began_long_ago_may_be_newer_than_a_denial(recorded, asked):
    listed, observed = healthy(), healthy()
    listed.condition("icd10cm F17.210", 9000, recordedDate=listed.day(recorded))
    observed.finding(
        "loinc 72166-2",
        effectiveDateTime=None,
        effectivePeriod={"start": "1999-01-01"},
        issued=f"{observed.day(recorded)}T10:00:00Z",
        valueCodeableConcept=concept("snomed 449868002"),
    )
    assert asked_about(listed) == asked_about(observed) == asked


def answer(words):
    return {"valueCodeableConcept": {"text": words}}


def ticked(value):
    return {"component": [{"code": concept(INFARCT), "valueBoolean": value}]}


@pytest.mark.parametrize(
    ("question", "value", "asked"),
    [
        ("History of myocardial infarction", answer("Yes"), ["prior_cvd"]),
        ("History of myocardial infarction", answer("No"), []),
        ("Past medical history", answer("Myocardial infarction"), ["prior_cvd"]),
        ("Illness of partner", answer("Myocardial infarction"), []),
        ("Medical history", ticked(True), ["prior_cvd"]),
        ("Medical history", ticked(False), []),
        ("Illness of partner", ticked(True), []),
        ("CKD stage", answer("G4"), ["chronic_kidney_disease"]),
    ],
)
def test_a_disease_that_is_an_answer_in_a_form_is_asked_about(question, value, asked):
    chart = healthy()
    chart.finding(f"text {question}", **value)
    assert asked_about(chart) == asked


def pregnancy_in(chart):
    finding = assessed(chart).inputs["pregnancy"]
    return "yes" if finding.value else "asked" if finding.to_confirm else "no"


@pytest.mark.parametrize(
    ("question", "value", "expected"),
    [
        ("loinc 82810-3", {"valueString": "Pregnant"}, "yes"),
        ("loinc 82810-3", {"valueBoolean": True}, "yes"),
        ("loinc 82810-3", answer("Yes"), "yes"),
        ("loinc 82810-3", answer("Possibly pregnant"), "asked"),
        ("loinc 82810-3", answer("Not pregnant"), "no"),
        ("loinc 82810-3", answer("Unknown"), "no"),
        ("loinc 82810-3", {"valueBoolean": False}, "no"),
        ("loinc 2106-3", {"valueCodeableConcept": concept("snomed 10828004")}, "yes"),
        ("loinc 2106-3", answer("Weakly positive"), "asked"),
        ("loinc 2106-3", answer("Negative"), "no"),
        ("loinc 2106-3", answer("Not detected"), "no"),
        ("text Urine pregnancy test", answer("Positive"), "yes"),
        ("text Urine pregnancy test", answer("Negative"), "no"),
    ],
)
def test_a_pregnancy_may_be_an_answer_or_a_test(question, value, expected):
    chart = healthy()
    chart.finding(question, 10, **value)
    assert pregnancy_in(chart) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "no"),
        ({"verificationStatus": hl7("condition-ver-status", "differential")}, "yes"),
        ({"onsetDateTime": None, "recordedDate": "2024-05-26"}, "asked"),
        ({"recordedDate": "2024-05-26"}, "no"),
    ],
)
def test_only_a_sure_and_dated_loss_ends_an_active_pregnancy(fields, expected):
    chart = healthy()
    chart.condition(PREGNANT, 60)
    chart.condition(MISCARRIAGE, 20, **fields)
    assert pregnancy_in(chart) == expected


def test_a_pregnancy_in_someone_recorded_as_male_holds_a_statin():
    chart = healthy("male")
    chart.condition(INFARCT)
    assert assessed(chart).advice.statin_mg == 80
    chart.condition(PREGNANT, 40)
    assert (pregnancy_in(chart), assessed(chart).advice.statin_mg) == ("asked", None)
