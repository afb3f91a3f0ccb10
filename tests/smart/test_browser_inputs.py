"""Answering, typing and changing units, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness.browsing import check_accessible, correct, held_back
from tests.harness.launching import launching
from tests.harness.service import Service, serving, typical


@pytest.mark.parametrize(
    ("answer", "heading"), [("Yes", "Risk of a further event"), ("No", "Risk of heart disease")]
)
def test_a_question_is_answered_beside_its_entry_and_undone(page, demo, answer, heading):
    page.goto(demo.launch("irene"))
    question, recorded = page.locator("#question-prior_cvd"), page.inner_text("#figure")
    expect(question).to_contain_text("was not counted")
    expect(question.get_by_role("button")).to_have_text(["Yes", "No"])
    expect(page.locator("#prior_cvd option:checked")).to_have_text("To confirm")
    question.get_by_role("button", name=answer).press("Enter")
    expect(question).to_contain_text(f"You answered {answer}.")
    expect(page.locator("#prior_cvd option:checked")).to_have_text(answer)
    expect(page.locator("#results")).to_contain_text(heading)
    expect(question.get_by_role("button", name="Undo")).to_be_focused()
    check_accessible(page)
    page.keyboard.press("Enter")
    expect(question.get_by_role("button", name="Yes")).to_be_focused()
    expect(page.locator("#prior_cvd option:checked")).to_have_text("To confirm")
    expect(page.locator("#figure")).to_have_text(recorded)


def test_a_question_of_which_type_is_answered_with_a_type():
    chart = typical()
    chart.condition("snomed 46635009")
    chart.condition("snomed 44054006")
    with launching(chart) as app:
        assert re.findall(r'data-sets="\w+" value="true">(.*?)<', app.open().text) == [
            "Type 1",
            "Type 2",
        ]
        assert "You answered Type 2." in app.post(type2_diabetes="true").text


def test_a_reload_after_a_change_of_units_revives_no_correction(page, demo):
    page.goto(demo.launch("arjun"))
    recorded = page.inner_text("#figure")
    correct(page, "Systolic pressure", "110")
    page.select_option("#units", "us")
    expect(page.locator("#weight-unit")).to_have_text("lb")
    page.get_by_role("button", name="Undo Systolic pressure").click()
    expect(page.locator("#figure")).to_have_text(recorded)
    page.reload()
    expect(page.locator("#systolic_bp")).to_have_value("")
    expect(page.locator("#figure")).to_have_text(recorded)


def test_a_converted_weight_is_pointed_out_and_can_be_taken_back(page, demo):
    page.goto(demo.launch("arjun"))
    correct(page, "Weight", "170")
    page.focus("#units")
    page.select_option("#units", "us")
    notes = page.locator("#unit-changes")
    expect(notes).to_contain_text("Weight: 170 kg was converted to 374.79 lb.")
    expect(page.locator("#units")).to_be_focused()
    correct(page, "Height", "70")
    expect(page.locator("#weight")).to_have_value("374.79")
    check_accessible(page)
    notes.get_by_role("button", name="I meant 170 lb").click()
    expect(page.locator("#bmi")).to_have_attribute("placeholder", "24.4")  # 703 * 170 / 70**2
    expect(notes).to_be_empty()


def test_a_warning_and_the_plan_follow_the_units(page, demo):
    page.goto(demo.launch("arjun"))
    correct(page, "Total cholesterol", "10")
    expect(page.locator("#warning")).to_contain_text("10.0 mmol/L")
    page.select_option("#units", "us")
    for part in ("#warning", "#plan", "#handout"):
        expect(page.locator(part)).to_contain_text("387 mg/dL")
        expect(page.locator(part)).not_to_contain_text("mmol/L")


def test_a_bmi_that_contradicts_its_parts_is_refused(page, demo):
    page.goto(demo.launch("arjun"))
    correct(page, "Weight", "120")
    correct(page, "Height", "170")
    page.fill("#bmi", "22")
    expect(page.locator("#bmi-about")).to_contain_text("BMI does not agree with weight and height.")
    expect(page.locator("#figure")).to_have_text("No score")
    correct(page, "BMI", "41.5")
    expect(page.locator("#figure")).to_contain_text("%")


def test_an_entry_that_was_typed_over_is_not_called_counted(page, demo):
    page.goto(demo.launch("arjun"))
    expect(page.locator("#weight-evidence")).to_contain_text("Counted")
    correct(page, "Weight", "70")
    expect(page.locator("#weight-evidence i")).to_have_text(["Replaced by your entry."])
    expect(page.locator("#bmi-evidence li", has_text="84 kg")).to_contain_text("Replaced")
    expect(page.locator("#height-evidence")).to_contain_text("Counted")


def test_the_calculator_names_what_it_lacks(page):
    app = Service(guideline="acc_aha").app
    with serving(app):
        page.goto(f"{app.origin}/app/calculator")
        typed = {"age": "60", "systolic_bp": "130", "total_cholesterol": "200", "egfr": "90"}
        expect(page.locator("#needed")).to_contain_text("creatinine or eGFR")
        for name, text in typed.items():
            page.fill(f"#{name}", text)
        expect(page.locator("#needed")).to_have_text("Still needed: sex, HDL cholesterol.")
        page.select_option("#sex", "male")
        expect(page.locator("#needed")).to_have_text("Still needed: HDL cholesterol.")
        page.click("#needed a")
        expect(page.locator("#hdl_cholesterol")).to_be_focused()


def test_an_update_keeps_the_focus_on_what_it_replaces(page, demo):
    page.goto(demo.launch("arjun"))
    for weight, place in (("70", "#weight-evidence summary"), ("90", "#print")):
        with held_back(page):
            page.fill("#weight", weight)
            page.focus(place)
        expect(page.locator("#progress")).to_be_empty()
        expect(page.locator(place)).to_be_focused()
