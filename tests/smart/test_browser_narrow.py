"""The app in Chromium, 360 pixels wide."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness.browsing import check_accessible, correct, framed


@pytest.fixture(autouse=True)
def phone(page):
    page.set_viewport_size({"width": 360, "height": 640})


@pytest.mark.parametrize("with_a_record", [True, False])
def test_a_warning_is_on_the_first_screen_and_stays_beside_the_score(page, demo, with_a_record):
    page.goto(demo.launch("grace") if with_a_record else f"{demo.origin}/app/calculator")
    page.select_option("#sex", "female")
    for name, text in {"age": "45", "systolic_bp": "205", "diastolic_bp": "125"}.items():
        page.fill(f"#{name}", text)
    expect(page.locator("#warning")).to_contain_text("205/125")
    for part in ("#diastolic_bp", "#figure b", "#warning a"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    page.evaluate("scrollTo(0, 0)")
    in_full = page.locator("main .danger:visible").first
    expect(in_full).to_contain_text("205/125")
    expect(in_full).to_be_in_viewport(ratio=0.5)
    check_accessible(page)


def test_the_inputs_are_a_tap_away_and_come_before_the_file_button(page, demo):
    page.goto(demo.launch("arjun"))
    link = page.get_by_role("link", name="Go to the inputs")
    expect(link).to_be_in_viewport()
    link.click()
    expect(page.locator("#age")).to_be_in_viewport()
    inputs = page.locator("#inputs").bounding_box()
    assert page.locator("#file").bounding_box()["y"] >= inputs["y"] + inputs["height"]


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_a_frame_in_another_site_prints_the_handout_alone_on_one_page(page, demo, paper):
    with framed(page, demo.launch("arjun"), 360) as app:
        correct(app, "Systolic pressure", "185")
        _, frame = page.frames
        for each in page.frames:
            each.evaluate("addEventListener('beforeprint', () => window.printed = true)")
        app.locator("#print").click()
        assert [each.evaluate("window.printed") for each in page.frames] == [None, True]
        document, address = frame.content(), frame.url
    # Only a whole tab can be saved as a PDF, so the frame's document is moved to one.
    page.route(address, lambda route: route.fulfill(body=document, content_type="text/html"))
    page.goto(address)
    page.emulate_media(media="print")
    expect(page.locator("main > :visible")).to_have_id("handout")
    expect(page.locator("#handout")).to_contain_text("185/")
    assert re.findall(rb"/Count (\d+)", page.pdf(format=paper)) == [b"1"]
