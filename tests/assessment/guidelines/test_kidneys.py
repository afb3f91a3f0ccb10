"""Kidney results as a series."""

import pytest

from tests.assessment.charts import (
    INFARCT,
    STAGE_3,
    STAGE_4,
    STAGE_5,
    adult,
    for_lipids,
    measure,
    steps,
)
from tests.support import assessed


def with_series(test, by_day, *entries):
    chart = adult(45, *entries, egfr=None)
    for ago, value in by_day.items():
        measure(chart, ago, **{test: value})
    return chart


@pytest.mark.parametrize(
    ("test", "by_day", "advised", "dose"),
    [
        ("egfr", {1: 60}, None, None),
        ("egfr", {1: 59}, ("measure", "routine"), None),
        ("egfr", {90: 58, 1: 59}, ("measure", "routine"), None),
        ("egfr", {91: 58, 1: 59}, ("confirm", "routine"), 20),
        ("egfr", {200: 58, 100: 65, 1: 59}, ("measure", "routine"), None),
        ("egfr", {200: 50, 100: 52, 1: 75}, None, None),
        ("egfr", {300: 70, 100: 55, 1: 55}, ("refer", "routine"), 20),
        ("egfr", {300: 69, 100: 55, 1: 55}, ("confirm", "routine"), 20),
        ("egfr", {100: 80, 1: 49}, ("measure", "routine"), None),
        ("egfr", {100: 80, 1: 48}, ("refer", "today"), None),
        ("egfr", {300: 80, 200: 40}, ("measure", "week"), None),
        ("egfr", {1: 15}, ("measure", "routine"), None),
        ("egfr", {1: 14}, ("refer", "today"), None),
        ("acr", {200: 2.9, 1: 2.9}, None, None),
        ("acr", {1: 3}, ("measure", "routine"), None),
        ("acr", {400: 9, 200: 3, 1: 3}, ("confirm", "routine"), 20),
    ],
)
def test_the_course_decides_and_not_one_result(test, by_day, advised, dose):
    result = assessed(with_series(test, by_day))
    given = [(each.action, each.urgency) for each in steps(result, "kidney")]
    assert (given, result.advice.statin_mg) == ([advised] if advised else [], dose)
    assert (result.advice.verdict == "below_threshold") is (advised is None)


@pytest.mark.parametrize(("stage", "warns"), [(STAGE_3, True), (STAGE_4, False), (STAGE_5, False)])
def test_a_milder_diagnosis_does_not_explain_kidney_failure(stage, warns):
    assert bool(assessed(with_series("egfr", {1: 13}, stage)).advice.warnings) is warns


def test_uncoded_kidney_disease_lowers_the_dose_after_an_infarct():
    assert for_lipids(with_series("egfr", {200: 27, 5: 25}, INFARCT)) == ("start", 20)


def test_a_diagnosis_that_results_contradict_is_a_question():
    chart = measure(with_series("egfr", {700: 88, 350: 84, 5: 86}), acr=0.8)
    chart.condition(STAGE_3, 3500)
    result = assessed(chart)
    assert [each.action for each in steps(result, "kidney")] == ["confirm"]
    assert (result.advice.verdict, result.advice.statin_mg) == ("confirm_kidney_disease", None)


def test_no_statin_is_drafted_until_a_sudden_fall_has_been_assessed():
    assert for_lipids(adult(80, egfr=90)) == ("start", 20)
    assert for_lipids(measure(adult(80, egfr=90), 2, egfr=40))[1] is None
