"""What NICE and ACC/AHA advise, on each side of each threshold."""

import re
from bisect import bisect_left

import pytest
from msgspec.structs import replace

from cds_service.assessment import doubt
from cds_service.presentation import risk as risk_wording
from fhir_mapping.record import Gap
from tests.assessment.charts import HYPERTENSION, step
from tests.assessment.guidelines.test_other_guidelines import US, american, under_acc_aha
from tests.harness.service import typical
from tests.support import assessed, person

INFARCT = "snomed 22298006"
STAGE_3, STAGE_4, STAGE_5 = "snomed 433144002", "snomed 431857002", "snomed 46177005"
DIALYSIS, TRANSPLANT, NEPHROTIC = "snomed 105502003", "snomed 161665007", "snomed 52254009"
CKD = {"chronic_kidney_disease": True}


def said(result):
    return " ".join(result.advice.lines)


def either_side(threshold, figure, scored):
    """The results at two pressures, whose figures are shown as just under and as the threshold."""
    pressures = [tenth / 10 for tenth in range(900, 1790)]
    at = bisect_left(pressures, threshold - 0.05, key=lambda each: figure(scored(each).risk))
    results = scored(pressures[at - 1]), scored(pressures[at])
    shown = [f"{figure(each.risk):.1f}" for each in results]
    assert shown == [f"{threshold - 0.1:.1f}", f"{threshold:.1f}"]
    return results


@pytest.mark.parametrize(
    ("codes", "entered", "verdict", "dose"),
    [
        ([STAGE_4], {}, "kidney_disease", 20),
        ([STAGE_5], {}, "kidney_disease", 20),
        ([DIALYSIS], {}, "kidney_disease", None),
        ([TRANSPLANT], {}, "kidney_disease", None),
        ([], CKD, "kidney_disease", 20),
        ([STAGE_3], {"chronic_kidney_disease": False}, "below_threshold", None),
        ([NEPHROTIC], {}, "below_threshold", None),
        ([INFARCT], {}, "prior_cvd", 80),
        ([INFARCT, STAGE_3], {}, "prior_cvd", 20),
        ([INFARCT, DIALYSIS], {}, "prior_cvd", None),
        ([], {"age": 85}, "over_84", 20),
        ([STAGE_3], {"age": 85}, "over_84", 20),
        ([], {"familial_hypercholesterolaemia": True}, "familial_hypercholesterolaemia", None),
    ],
)
def test_nices_dose_where_no_score_decides(codes, entered, verdict, dose):
    chart = typical(30)
    for coded in codes:
        chart.condition(coded)
    result = assessed(chart, entered)
    assert (result.advice.verdict, result.advice.statin_mg) == (verdict, dose)
    assert re.findall(r"atorvastatin (\d+) mg", said(result)) == ([str(dose)] if dose else [])


@pytest.mark.parametrize(
    ("patient", "name", "with_it", "without_it", "words"),
    [
        (CKD, "egfr", 29.9, 30, "eGFR of 29, take advice on a higher dose"),
        ({"age": 85}, "prior_cvd", True, False, "atorvastatin 80 mg"),
        ({"prior_cvd": True}, "pregnancy", False, True, "atorvastatin"),
        ({"age": 85}, "familial_hypercholesterolaemia", True, False, "CG71"),
        ({"age": 30}, "pre_eclampsia", True, False, "Consider a statin"),
        ({"prior_cvd": True}, "statin", True, False, "LDL of 2.0 or non-HDL of 2.6"),
        ({}, "statin_refusal", True, False, "Review before any statin"),
        ({}, "hiv", True, False, "underestimate"),
        ({}, "triglycerides", 4.5, 4.49, "underestimate"),
        ({}, "brain_haemorrhage", True, False, "brain haemorrhage"),
        ({}, "urine_albumin_ratio", 10, 2, "ACR 10.0 mg/mmol (entered)"),
        ({}, "egfr", 59.9, 60, "eGFR 59 (entered)"),
    ],
)
def test_a_line_of_nices_advice_is_given_when_it_applies(patient, name, with_it, without_it, words):
    assert words in said(assessed(typical(), patient | {name: with_it}))
    assert words not in said(assessed(typical(), patient | {name: without_it}))


@pytest.mark.parametrize(("ago", "dose"), [(366, None), (367, 20)])
def test_a_statin_of_the_last_twelve_months_withholds_the_draft(ago, dose):
    chart = typical()
    chart.order("text Simvastatin 40mg", ago, status="stopped")
    assert assessed(chart).advice.statin_mg == dose


def test_the_whole_range_must_lie_on_one_side_of_ten_percent():
    def without_bmi(age):
        known = {"cholesterol_hdl_ratio": 5, "smoking": "non"}
        return lambda pressure: assessed(person(age=age), known | {"systolic_bp": pressure})

    by_top = either_side(10, lambda risk: risk.range[1], without_bmi(58))
    by_bottom = either_side(10, lambda risk: risk.range[0], without_bmi(58))
    verdicts = [each.advice.verdict for each in (*by_top, *by_bottom)]
    assert verdicts == ["below_threshold", "unsettled", "unsettled", "above_threshold"]
    assert by_top[1].advice.headline == "needs weight and height"
    crossing = [
        "which crosses" in str(risk_wording.risk_sections(each)) for each in (*by_top, *by_bottom)
    ]
    assert crossing == [False, True, True, False]


@pytest.mark.parametrize(
    ("blank", "headline"),
    [
        ("systolic_bp", "needs blood pressure"),
        ("cholesterol_hdl_ratio", "needs a lipid profile"),
        ("smoking", "needs a smoking history"),
    ],
)
def test_a_test_is_asked_for_only_if_it_could_change_the_verdict(blank, headline):
    known = {"systolic_bp": 120, "cholesterol_hdl_ratio": 4, "bmi": 25, "smoking": "non"}
    del known[blank]
    assert assessed(person(age=58 if blank == "smoking" else 62), known).advice.headline == headline
    young = assessed(person(age=30), known)
    assert (young.advice.verdict, young.tests_missing) == ("below_threshold", [])


@pytest.mark.parametrize("settings", [{}, US])
def test_a_low_score_is_no_verdict_if_the_record_is_in_doubt(settings):
    chart = typical(30)
    assert assessed(chart, **settings).advice.verdict == "below_threshold"
    chart.condition("text Heart attack")
    assert assessed(chart, **settings).advice.verdict == "unsettled"


@pytest.mark.parametrize(
    ("age", "threshold", "verdicts", "doses"),
    [
        (60, 3, ["below_threshold", "borderline"], [None, None]),
        (63, 5, ["borderline", "above_threshold"], [None, 20]),
        (74, 10, ["above_threshold", "above_threshold"], [20, 40]),
    ],
)
def test_acc_ahas_bands_apply_to_the_figure_as_shown(age, threshold, verdicts, doses):
    results = either_side(
        threshold,
        lambda risk: risk.percent,
        lambda pressure: under_acc_aha(
            american(age, total=170 if age == 60 else 200), systolic_bp=pressure
        ),
    )
    assert [each.advice.verdict for each in results] == verdicts
    assert [each.advice.statin_mg for each in results] == doses


def test_pressure_is_treated_from_a_total_risk_of_seven_and_a_half_percent():
    under, at = either_side(
        7.5,
        lambda risk: risk.total_cvd_percent,
        lambda pressure: under_acc_aha(
            american(67, pressure=(125, 85)), systolic_bp=pressure, hypertension=True
        ),
    )
    assert [step(each, "blood_pressure").action for each in (under, at)] == ["lifestyle", "start"]


LIFESTYLE, DRUGS, WITH_DISEASE = "3 to 6 months", "Start two classes", "Start an ACE inhibitor"


@pytest.mark.parametrize(
    ("pressure", "entered", "advised"),
    [
        ((129, 79), {}, None),
        ((130, 79), {}, LIFESTYLE),
        ((129, 80), {}, LIFESTYLE),
        ((139, 89), {}, LIFESTYLE),
        ((140, 79), {}, DRUGS),
        ((140, 79), {"pregnancy": True}, "maternity team"),
        ((140, 79), {"age": 80}, DRUGS),
        ((130, 79), {"age": 80}, "and consider an ACE inhibitor"),
        ((130, 79), {"antihypertensive": True}, "Check adherence"),
        ((129, 79), {"antihypertensive": True}, None),
        *(
            ((130, 79), {name: True}, WITH_DISEASE)
            for name in ("prior_cvd", "brain_haemorrhage", "type1_diabetes", *CKD)
        ),
        ((130, 79), {"heart_failure": True}, WITH_DISEASE),
        ((130, 79), {"urine_albumin_ratio": 4}, "consider an ACE inhibitor or an ARB."),
    ],
)
def test_acc_ahas_advice_on_pressure(pressure, entered, advised):
    result = under_acc_aha(american(40, pressure=pressure), hypertension=True, **entered)
    lines = step(result, "blood_pressure").lines
    assert advised in lines[0] if advised else lines == []


@pytest.mark.parametrize("doubt", ["text Heart attack", NEPHROTIC, None])
def test_lifestyle_alone_is_not_advised_on_a_doubtful_risk(doubt):
    chart = american(40, pressure=(130, 79))
    chart.condition(HYPERTENSION)
    assert LIFESTYLE in said(under_acc_aha(chart))
    if doubt:
        chart.condition(doubt)
    assert LIFESTYLE not in said(under_acc_aha(chart) if doubt else assessed(chart, **US))


@pytest.mark.parametrize(
    ("age", "total", "entered", "verdict"),
    [
        (30, 200, {}, "below_threshold"),
        (35, 45 + 189, {"systolic_bp": 115}, "below_threshold"),
        (35, 45 + 190, {}, "unsettled"),
        (65, 200, CKD, "kidney_disease"),
        (65, 200, {"type1_diabetes": True}, "diabetes"),
    ],
)
def test_who_gets_no_band_under_acc_aha(age, total, entered, verdict):
    assert under_acc_aha(american(age, total=total), **entered).advice.verdict == verdict


def test_albumin_is_cited_in_us_units_with_its_date():
    chart = american()
    chart.reading("loinc 14959-1", 300, "mg/g", 1)
    assert "ACR 300 mg/g (2024-06-14)" in said(under_acc_aha(chart))


@pytest.mark.parametrize(("age", "given"), [(59, True), (60, False)])
def test_the_thirty_year_risk_is_for_people_under_sixty(age, given):
    result = under_acc_aha(american(age), systolic_bp=120)
    assert (result.risk.thirty_year_percent is not None) is ("30 years" in said(result)) is given


def test_unknown_smoking_ranges_from_a_non_smoker_to_a_smoker():
    ends = [under_acc_aha(american(), smoking=each).risk for each in ("non", "light")]
    assert assessed(american(), **US).risk.range == (ends[0].percent, ends[1].percent)
    smoker = american()
    smoker.finding("snomed 77176002")  # PREVENT does not ask how much
    assert assessed(smoker, **US).risk == ends[1]


@pytest.mark.parametrize(("ago", "apart"), [(30, False), (29, True)])
def test_lipids_from_two_days_make_prevent_an_estimate(ago, apart):
    chart = american(leave_out=["hdl"])
    chart.reading("loinc 2085-9", 45, "mg/dL", ago)
    result = under_acc_aha(chart)
    assert result.risk.estimated is ("different days" in said(result)) is apart


@pytest.mark.parametrize(
    ("coded", "words"), [("snomed 134396000", "was declined"), ("snomed 413174003", "intolerance")]
)
def test_a_refusal_is_told_from_an_intolerance(coded, words):
    chart = typical()
    chart.finding(coded)
    assert words in said(assessed(chart))


def smoker_of_unknown_amount(age):
    chart = person(age=age)
    chart.finding("snomed 77176002")
    return assessed(chart, {"systolic_bp": 120, "cholesterol_hdl_ratio": 4, "bmi": 25})


def test_a_known_smoker_is_asked_how_much_and_not_whether():
    results = [*map(smoker_of_unknown_amount, range(45, 65))]
    assert "needs the daily amount smoked" in [each.advice.headline for each in results]
    for each in results:
        asked = [*each.tests_missing, *each.on("lipids").tests]
        assert "smoking history" not in str([asked, risk_wording.risk_sections(each)])


def test_a_smoker_whose_status_may_not_be_the_latest_is_asked_for_a_history():
    smoking = smoker_of_unknown_amount(55).inputs["smoking"]
    unsure = replace(smoking, doubts=[Gap("An entry could not be read.")])
    asked = [doubt.tests_to_narrow(["smoking"], {"smoking": each}) for each in (smoking, unsure)]
    assert [test.name for [test] in asked] == ["the daily amount smoked", "a smoking history"]
