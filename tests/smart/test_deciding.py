"""Ticking options in Chromium, and the handout that follows."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness.browsing import check_accessible
from tests.smart.test_plan import CHARTS, calculated, handout, opened
from tests.support import assessed

EVERYTHING = ("lipids", "blood_pressure", "lower_target", "smoking")
TICKED = {f"choose_{each}": "on" for each in EVERYTHING}


def marked(page, kind):
    return page.locator(f"#results .hundred .{kind}")


@pytest.mark.parametrize("width", [1280, 360])
def test_a_tick_moves_the_picture_and_the_years_and_can_be_undone(page, demo, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(demo.launch("frank"))
    lipids = assessed(CHARTS["frank"]).options[0]
    before = round(lipids.without_percent)
    fewer = before - round(lipids.with_percent)
    expect(page.locator("#results .hundred")).to_have_count(1)
    expect(marked(page, "affected")).to_have_count(before)
    tick = page.get_by_role("checkbox", name="Changing to atorvastatin 80 mg")
    tick.press("Space")
    expect(marked(page, "saved")).to_have_count(fewer)
    expect(marked(page, "affected")).to_have_count(before - fewer)
    expect(page.locator("#with-plan")).to_contain_text(f"{lipids.years_gained:.1f} years longer")
    expect(page.locator("#filing")).to_contain_text("With the plan: Changing to atorvastatin")
    expect(tick).to_be_focused()
    check_accessible(page)
    tick.press("Space")
    expect(marked(page, "saved")).to_have_count(0)


def test_a_tick_outlasts_a_typing_error_and_is_filed(page, demo):
    page.goto(demo.launch("arjun"))
    page.check("#choose_lower_target")
    expect(page.locator("#choose_blood_pressure")).to_be_checked()
    page.fill("#weight", "x")
    expect(page.locator("#results")).to_contain_text("Check what was entered")
    page.fill("#weight", "")
    expect(page.locator("#choose_lower_target")).to_be_checked()
    page.click("#file")
    expect(page.locator("#filed")).to_contain_text("Filed RiskAssessment")
    [filed] = demo.filed()
    assert "Blood pressure below 140/90, a lower blood pressure target" in filed["mitigation"]


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_fullest_handout_is_one_page(page, demo, paper):
    page.goto(demo.launch("arjun"))
    page.select_option("#type2_diabetes", "true")
    page.select_option("#smoking", "heavy")
    page.evaluate("document.querySelector('#others').open = true")
    typed = {"age": "58", "potassium": "6.4", "urine_albumin_ratio": "40", "weight": "90"}
    for name, text in (typed | {"height": "160", "creatinine": "95"}).items():
        page.fill(f"#{name}", text)
    expect(page.locator("#creatinine-about")).to_contain_text("Entered")
    for name in ("lower_target", "smoking"):
        page.check(f"#choose_{name}")
        expect(page.locator("body")).not_to_have_class(re.compile("stale"))
    page.emulate_media(media="print")
    printed = page.locator("body").inner_text()
    for words in (
        "prompt attention",
        "Your plan",
        "Not chosen today",
        "the trials disagree",
        "3 more",
    ):
        assert words in printed
    assert not re.search(r"value sets|NICE", printed)
    assert re.findall(rb"/Count (\d+)", page.pdf(format=paper)) == [b"1"]


@pytest.mark.parametrize("guideline", ["nice", "acc_aha"])
@pytest.mark.parametrize("name", CHARTS)
def test_every_handout_is_for_a_lay_reader_and_speaks_of_smoking(name, guideline):
    page = opened(CHARTS[name], guideline=guideline)
    printed = handout(page)
    assert not re.search(r"\.\d%|\babout 0\b|\b0 (fewer|more)|1,000|NICE|ACC|hazard|None", printed)
    assert "smok" in printed.lower()
    assert "Print for the patient" in page
    assert "per 1,000" not in page


def test_an_advised_statin_is_on_the_handout_though_it_was_not_chosen():
    printed = handout(opened(CHARTS["peter"]))
    assert "What could lower your risk Atorvastatin 20 mg. This is a statin" in printed
    assert "Your plan" not in printed


def test_a_tiny_risk_and_gain_are_not_shown_as_nothing():
    typed = {"age": "25", "sex": "female", "smoking": "light", "systolic_bp": "105"}
    printed = handout(calculated(**typed, **TICKED))
    assert "fewer than 1 would have" in printed
    assert "a change of less than 1 in 100" in printed


def test_with_no_score_the_handout_has_the_plan_and_its_relative_gain():
    typed = {"age": "30", "sex": "male", "smoking": "heavy", "prior_cvd": "true"}
    printed = handout(calculated(**typed, **TICKED))
    assert "A risk score is not the right guide" in printed
    assert "about 40% fewer heart attacks and strokes" in printed


def test_a_young_smokers_lifetime_risk_is_shown():
    typed = {"age": "42", "sex": "male", "smoking": "heavy", "systolic_bp": "170"}
    page = calculated(**typed, total_cholesterol="7.7", hdl_cholesterol="1.2")
    assert "By age 80 it would be about 40" in handout(page)  # a cell of the authors' chart
