"""Which LDL a step starts from, and what it does. The falls are those of NICE's table."""

import pytest

from cds_service.assessment.options.lipids import statin_effect
from tests.assessment.charts import INFARCT, TYPE1, adult, measure
from tests.support import assessed


def effect(chart, statin="atorvastatin", dose=20, with_ezetimibe=False, entered=None):
    return statin_effect(assessed(chart, entered).case, statin, dose, with_ezetimibe)


def lowers(ldl, fall):
    return pytest.approx(0.78 ** (ldl * fall))


def test_ezetimibe_acts_on_what_the_statin_leaves():
    both = effect(adult(ldl=4), with_ezetimibe=True)
    assert both.label == "Atorvastatin 20 mg with ezetimibe"
    assert both.ratios.events == lowers(4, 1 - 0.57 * 0.77)


@pytest.mark.parametrize(("dose", "moves"), [(20, "rises by 27%"), (80, "falls by 0%")])
def test_a_weaker_statin_lets_ldl_rise(dose, moves):
    assert moves in effect(adult(60, "Atorvastatin 80mg", ldl=2), dose=dose).working


def test_a_strong_statin_and_type_1_diabetes_change_the_harms():
    assert "a third" in effect(adult(60), "rosuvastatin", 20).harms[1]
    assert "diabetes" not in " ".join(effect(adult(60, TYPE1)).harms)


def test_a_new_statin_of_no_stated_dose_is_an_estimate():
    chart = adult(60, "Simvastatin 20mg", ldl=3)
    assert not effect(chart).estimated
    assert effect(chart, dose=None).estimated


def test_lipids_from_before_a_current_statin_are_not_what_the_next_step_lowers():
    chart = measure(adult(60, INFARCT, "Atorvastatin 20mg", ldl=2), ago=400, total=8, hdl=1)
    assert assessed(chart).inputs["untreated_non_hdl"].known
    assert effect(chart, dose=80).ratios.events == lowers(2, 1 - 0.45 / 0.57)


@pytest.mark.parametrize(("ago", "is_too_early"), [(201, True), (200, True), (100, False)])
def test_lipids_from_the_day_on_which_a_dose_began_do_not_show_it(ago, is_too_early):
    chart = measure(adult(60, "Atorvastatin 20mg", total=None, hdl=None), ago, ldl=3)
    assert effect(chart, dose=80).estimated == is_too_early


@pytest.mark.parametrize(
    ("entered", "ldl"),
    [({"ldl_cholesterol": 2}, 2), ({"non_hdl_cholesterol": 5}, 5 * 0.77)],
)
def test_an_entered_lipid_is_newer_than_any_in_the_record(entered, ldl):
    chart = adult(60, "Atorvastatin 20mg", ldl=4, total=7)
    changed = effect(chart, dose=80, entered=entered)
    assert changed.ratios.events == lowers(ldl, 1 - 0.45 / 0.57)
    assert not changed.estimated
