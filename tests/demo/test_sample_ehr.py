"""The sample EHR's cards and chart in Chromium, when all is well and when something fails."""

import re

import pytest
from flask import request
from playwright.sync_api import expect

from cds_service.demo.patients import every_story
from cds_service.settings import Settings
from tests.demo.using import dismiss, feedback, hold, refuse, settled, until, visit
from tests.harness.browsing import FILE, check_accessible, demo_server
from tests.support import TODAY

HOOK = "**/cds-services/cardiovascular-risk"
DRAFT = "Draft atorvastatin"


def test_dismiss_asks_why_and_records_the_answer(page, demo):
    visit(page, demo, "grace")
    card = page.locator("article").first
    card.get_by_role("button", name="Dismiss").click()
    card.get_by_role("button", name="Dismiss the card").click()  # no reason is chosen for you
    card.get_by_role("button", name="Cancel").click()
    expect(card.get_by_role("button", name="Dismiss")).to_be_focused()
    assert feedback(demo) == []
    dismiss(card, "An input is wrong", "Weighed in boots")
    expect(page.locator("#notice")).to_contain_text("Reason recorded: An input is wrong")
    [sent] = feedback(demo)
    assert sent["overrideReason"]["reason"]["code"] == "input-wrong"
    assert sent["overrideReason"]["userComment"] == "Weighed in boots"


def test_a_dismissal_that_was_not_stored_leaves_the_card_and_the_answer(page, demo):
    visit(page, demo, "grace")
    page.route("**/feedback", lambda route: refuse(route), times=1)
    dismiss(page.locator("article").first, "Contraindicated")
    expect(page.get_by_role("alert")).to_contain_text("Not dismissed. <b>Out of order.")
    page.get_by_role("button", name="Dismiss the card").click()
    expect(page.locator(".dismissed")).to_be_visible()
    assert len(feedback(demo)) == 1


def test_a_dismissed_warning_stays_and_the_page_says_why(page, demo):
    visit(page, demo, "daniel")
    dismiss(page.locator("article.warning"))
    expect(page.locator("#notice")).to_contain_text("A warning stays")
    expect(page.locator("article.warning h2")).to_contain_text("186/112")


def test_dismissed_cards_are_named_and_come_back_for_that_patient_alone(page, demo):
    for patient in ("arjun", "grace"):
        visit(page, demo, patient)
        summaries = page.locator("article h2").all_inner_texts()
        for gone in range(1, len(summaries) + 1):
            dismiss(page.locator("article").first)
            expect(page.locator(".dismissed li")).to_have_count(gone)
    page.reload()
    expect(page.locator(".dismissed li")).to_have_text(summaries)
    expect(page.locator("article")).to_have_count(0)
    recorded = feedback(demo)
    page.get_by_role("button", name="Bring back dismissed cards").click()
    expect(page.locator("article h2")).to_have_text(summaries)
    visit(page, demo, "arjun")
    expect(page.locator("#cards")).to_contain_text("3 cards were dismissed")
    assert feedback(demo) == recorded


def test_no_cards_names_the_setting_behind_it(page, tmp_path):
    with demo_server(tmp_path, chosen=Settings(actions_only=True)) as demo:
        visit(page, demo, "grace")
        expect(page.locator("#cards")).to_have_text(
            "No cards. These settings hold cards back: actions_only. Restart the demo without them."
        )


@pytest.mark.parametrize("fail", [refuse, lambda route: route.abort()], ids=["500", "no answer"])
def test_a_failed_write_is_not_shown_as_done_or_reported_as_accepted(page, demo, fail):
    visit(page, demo, "arjun")
    page.route("**/demo/accept", lambda route: fail(route), times=1)
    page.get_by_role("button", name=DRAFT).click()
    expect(page.get_by_role("alert")).to_contain_text(f"Not saved: {DRAFT}")
    expect(page.locator("#filed, button.done")).to_have_count(0)
    assert feedback(demo) == []
    page.get_by_role("button", name=DRAFT).click()
    expect(page.locator("#notice .success")).to_contain_text(f"Saved: {DRAFT}")
    assert [each["outcome"] for each in feedback(demo)] == ["accepted"]


def test_a_write_whose_feedback_fails_cannot_be_repeated(page, demo):
    visit(page, demo, "arjun")
    page.route("**/feedback", lambda route: refuse(route))
    page.get_by_role("button", name=DRAFT).dblclick()
    expect(page.get_by_role("alert")).to_contain_text("But the service got no feedback")
    expect(page.get_by_role("button", name=DRAFT)).to_be_disabled()
    expect(page.locator("#filed li")).to_have_count(1)


def test_a_write_that_fails_after_leaving_is_told_on_its_own_patients_page(page, demo):
    visit(page, demo, "arjun")
    held = hold(page, "**/demo/accept")
    page.get_by_role("button", name=DRAFT).click()
    visit(page, demo, "grace")
    with page.expect_request_finished():
        refuse(held[0])
    expect(page.get_by_role("alert")).to_have_count(0)
    visit(page, demo, "arjun")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")


@pytest.mark.parametrize(
    "fail",
    [
        refuse,
        lambda route: route.abort(),
        lambda route: route.fulfill(body="<html>"),
        lambda route: refuse(route, 200),
    ],
    ids=["500", "no answer", "not JSON", "not a Bundle"],
)
def test_a_failed_read_is_not_an_empty_chart(page, demo, fail):
    problems = re.compile(r"/fhir/Condition\?")
    page.route(problems, lambda route: fail(route))
    visit(page, demo, "walter")
    expect(page.locator("#chart [role=alert]")).to_contain_text("Problems could not be read")
    expect(page.get_by_role("table", name="Medicines")).to_contain_text("Aspirin")
    # The service reads for itself what the prefetch lacks.
    expect(page.locator("#cards")).to_contain_text("Established cardiovascular disease")
    page.unroute(problems)
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("table", name="Problems")).to_contain_text("Old myocardial infarction")


def test_a_record_that_nobody_can_read_gets_a_card_that_says_so(page, tmp_path):
    def break_conditions(app):
        app.before_request(lambda: ("", 500) if request.path == "/fhir/Condition" else None)

    with demo_server(tmp_path, break_conditions) as demo:
        visit(page, demo, "grace")
        expect(page.locator("article h2")).to_contain_text(["not assessed"])
        expect(page.locator("#chart [role=alert]")).to_contain_text("Problems could not be read")


@pytest.mark.parametrize("url", [HOOK, "**/cds-services"], ids=["the call", "discovery"])
def test_a_failed_hook_says_that_risk_was_not_assessed(page, demo, url):
    page.route(url, lambda route: refuse(route, 412), times=1)
    visit(page, demo, "arjun")
    expect(page.get_by_role("alert")).to_contain_text("Risk was not assessed. <b>Out of order.")
    expect(page.locator("#chart")).to_contain_text("Ramipril")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("article")).to_have_count(3)


def test_a_failed_list_of_patients_is_not_a_blank_page(page, demo):
    page.route("**/demo/patients", lambda route: refuse(route), times=1)
    page.goto(demo.origin)
    expect(page.get_by_role("alert")).to_contain_text("The patients could not be listed")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("h1")).to_have_text("Arjun Mehta")


@pytest.mark.parametrize("ending", ["abort", "continue_"])
def test_what_ends_late_stays_off_the_next_patients_page(page, demo, ending):
    held = hold(page, re.compile(r"/fhir/.*arjun"))
    page.goto(f"{demo.origin}/#arjun")
    until(page, lambda: any("Patient/" in each.request.url for each in held))
    visit(page, demo, "grace")
    before = page.locator("main").text_content()
    with page.expect_response(re.compile("/patients/arjun/dismissed")):
        for route in held:
            getattr(route, ending)()
    page.wait_for_timeout(300)  # for it to be drawn, if it wrongly were
    assert page.locator("main").text_content() == before


def test_the_app_opens_and_files_at_localhost(page, demo):
    page.goto(f"{demo.origin.replace('127.0.0.1', 'localhost')}/#arjun")
    page.get_by_role("button", name="Check the inputs").first.click()
    app = page.frame_locator("iframe")
    app.get_by_role("button", name=FILE).click()
    expect(app.locator("#filed")).to_contain_text("Filed RiskAssessment/")
    page.get_by_role("button", name="Back to the chart").click()
    expect(page.locator("#filed li")).to_contain_text(["QRISK3 30.0%"])


def test_every_entry_of_every_chart_has_a_row_with_a_name(page, demo):
    for story in every_story(TODAY):
        visit(page, demo, story.chart.id)
        names = page.locator("#chart th").all_inner_texts()
        assert len(names) == len(story.chart.resources) - 1
        assert [name for name in names if not re.search("[A-Za-z]{4}", name)] == []
    visit(page, demo, "linda")
    expect(page.get_by_role("row", name="HDL cholesterol")).to_contain_text("46 mg/dL")
    expect(page.get_by_role("row", name="Myocardial infarction")).to_contain_text("father, at 54")
    expect(page.locator("#born")).to_contain_text("63, female")


def test_markup_in_the_record_stays_text(page, demo):
    markup = "<img src=x>"
    for condition in demo.filed("Condition"):
        condition["code"]["text"] = f"Stroke {markup}"
    visit(page, demo, "irene")
    expect(page.locator("#chart")).to_contain_text(markup)
    expect(page.locator("#cards")).to_contain_text(markup)
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("width", [360, 1280])
def test_every_state_passes_axe_and_fits_the_width(page, demo, width):
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, demo, "arjun")
    page.get_by_role("button", name=DRAFT).click()
    expect(page.locator("#filed")).to_be_visible()
    dismiss(page.locator("article").last)
    expect(page.locator(".dismissed")).to_be_visible()
    page.get_by_role("button", name="Dismiss", exact=True).first.click()
    settled(page)
    check_accessible(page)
    page.route(re.compile(r"/fhir/Condition\?"), lambda route: refuse(route))
    visit(page, demo, "daniel")
    check_accessible(page)
