"""The sample EHR's Prescribe box in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from cds_service.demo.formulary import FORMULARY
from tests.demo.using import hold, pick, refuse, settled, until, visit
from tests.harness.browsing import check_accessible
from tests.support import node
from valuesets.code_systems import system_name
from valuesets.index import load

STATIN, CREAM = "Atorvastatin 20mg tablets", "Hydrocortisone 1% cream"
SELECT, SIGN = (f"**/cds-services/cardiovascular-order-{step}" for step in ("select", "sign"))


def written(demo):
    return [each for each in demo.filed("MedicationRequest") if "meta" in each]


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def test_each_code_is_listed_for_the_drug_and_strength_that_it_is_offered_as():
    for medicine in FORMULARY:
        ingredient, strength, _ = medicine["drug"]["text"].lower().split()
        for coding in medicine["drug"]["coding"]:
            [listed, *_] = load().explain(system_name(coding["system"]), coding["code"])
            assert listed.term.lower().replace(" ", "").startswith(ingredient + strength)


def test_picking_and_signing_call_the_hooks_and_only_signing_writes(page, demo):
    visit(page, demo, "arjun")
    expect(page.locator("#sign")).to_be_disabled()
    with page.expect_request(SELECT) as selecting:
        pick(page, STATIN)
    expect(page.locator("#prescribe article h2")).to_contain_text("atorvastatin", ignore_case=True)
    with page.expect_request(SIGN) as signing:
        press(page, "Sign")
    expect(page.locator("#prescribe")).to_contain_text("Not signed yet")
    assert written(demo) == []
    press(page, "Confirm and sign")
    expect(page.get_by_role("row", name=STATIN)).to_contain_text("active")
    expect(page.locator("#cards article").first).not_to_contain_text("Draft atorvastatin")

    selected, signed = (each.value.post_data_json for each in (selecting, signing))
    assert (selected["hook"], signed["hook"]) == ("order-select", "order-sign")
    drafts = selected["context"]["draftOrders"]
    [draft] = [each["resource"] for each in drafts["entry"]]
    assert selected["context"].pop("selections") == [f"MedicationRequest/{draft['id']}"]
    assert signed["context"] == selected["context"]
    [order] = written(demo)
    assert (draft["status"], order["status"]) == ("draft", "active")
    assert order["subject"] == {"reference": "Patient/arjun"}
    objections = node("validate.mjs", input=json.dumps([drafts, order]))
    assert objections == [{"medplum": [], "lantana": []}] * 2


@pytest.mark.parametrize("width", [360, 1280])
def test_a_bar_is_shown_before_signing_and_backing_out_writes_nothing(page, demo, width):
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, demo, "owen")
    pick(page, STATIN)
    press(page, "Sign")
    expect(page.locator("#sign")).to_have_text("Sign anyway")
    expect(page.locator("#prescribe article.warning")).to_contain_text("ALT")
    check_accessible(page)
    pick(page, "Choose a medicine…")
    expect(page.locator("#prescribe article")).to_have_count(0)
    expect(page.locator("#sign")).to_be_disabled()
    assert written(demo) == []


def test_an_unrelated_drug_gets_no_card_and_is_signed_once(page, demo):
    visit(page, demo, "arjun")
    pick(page, CREAM)
    expect(page.locator("#prescribe")).to_contain_text("No cards for this order")
    page.locator("#sign").dblclick()
    expect(page.get_by_role("row", name=CREAM)).to_be_visible()
    assert len(written(demo)) == 1


def test_a_double_click_does_not_sign_past_a_warning(page, demo):
    visit(page, demo, "owen")
    pick(page, STATIN)
    press(page, "Sign")
    expect(page.locator("#sign")).to_have_text("Sign anyway")
    page.locator("#sign").evaluate(
        "sign => sign.dispatchEvent(new MouseEvent('click', {detail: 2}))"
    )
    expect(page.locator("#sign")).to_be_enabled()
    settled(page)
    assert written(demo) == []


def test_an_order_that_was_not_checked_or_not_saved_says_so(page, demo):
    visit(page, demo, "arjun")
    page.route(SIGN, lambda route: refuse(route))
    page.route("**/demo/accept", lambda route: refuse(route), times=1)
    pick(page, CREAM)
    press(page, "Sign")
    expect(page.locator("#prescribe")).to_contain_text("This order was not checked")
    press(page, "Sign anyway")
    expect(page.locator("#notice")).to_contain_text(f"Not signed: {CREAM}")
    assert written(demo) == []
    press(page, "Sign anyway")
    expect(page.locator("#notice")).to_contain_text(f"Signed: {CREAM}")


def test_a_late_card_does_not_stand_beside_the_next_choice(page, demo):
    visit(page, demo, "arjun")
    held = hold(page, SELECT)
    for count, medicine in enumerate((STATIN, CREAM), 1):
        pick(page, medicine)
        until(page, lambda count=count: len(held) == count)
    held[1].continue_()
    settled(page)
    with page.expect_request_finished(lambda request: "/demo/markdown" in request.url):
        held[0].continue_()
    page.wait_for_timeout(200)  # for a card to be drawn, if it wrongly were
    expect(page.locator("#prescribe")).to_contain_text("No cards for this order")


def test_it_calls_every_service_that_discovery_lists_for_the_hook(page, demo):
    def with_another(route):
        listed = route.fetch().json()["services"]
        another = {"hook": "order-select", "id": "pharmacy", "description": "Stock"}
        route.fulfill(json={"services": [another, *reversed(listed)]})

    card = {"summary": "Out of stock", "indicator": "info", "source": {"label": "Pharmacy"}}
    page.route("**/cds-services", with_another)
    page.route("**/cds-services/pharmacy", lambda route: route.fulfill(json={"cards": [card]}))
    visit(page, demo, "arjun")
    expect(page.locator("#cards article")).to_have_count(3)
    pick(page, STATIN)
    expect(page.locator("#prescribe article h2")).to_contain_text(["Out of stock", "torvastatin"])
