"""The app in Chromium."""

import json
import re

import pytest
import requests
from playwright.sync_api import expect

from scripts.processes import HEARTCARDS, free_port, running
from tests.harness.browsing import FILE, check_accessible, correct, demo_server, framed
from tests.harness.service import typical
from tests.support import assessed, peer_script


def test_a_card_launches_the_app_and_the_filed_score_appears_in_the_ehr(page):
    port = free_port()
    with running([HEARTCARDS, "demo", "--port", port], port):
        page.goto(f"http://127.0.0.1:{port}/#arjun")
        page.get_by_role("button", name="Check the inputs").first.click()
        app = page.frame_locator("iframe")
        expect(app.locator("h1")).to_have_text("Arjun Mehta")
        before = app.locator("#figure b").inner_text()
        correct(app, "Systolic pressure", "135")
        after = app.locator("#figure b").inner_text()
        app.get_by_role("button", name=FILE).dblclick()
        expect(app.locator("#filed li")).to_contain_text(
            ["Filed RiskAssessment/", "Filed Observation/"]
        )
        page.get_by_role("button", name="Back to the chart").click()
        expect(page.locator("#filed li")).to_have_text([re.compile(rf"QRISK3 {after} \(final\)")])
    assert float(after[:-1]) < float(before[:-1])


def test_a_standalone_launch_a_correction_and_its_undoing(page, demo):
    page.goto(f"{demo.origin}/app/launch")
    page.get_by_role("link", name=f"{demo.origin}/fhir", exact=True).click()
    page.get_by_role("link", name="Irene").click()
    recorded = page.locator("#figure").inner_text()
    page.select_option("#prior_cvd", "true")
    expect(page.locator("#results")).to_contain_text("Established cardiovascular disease")
    page.get_by_role("button", name="Undo Cardiovascular disease").click()
    expect(page.locator("#figure")).to_have_text(recorded)
    page.locator("#corticosteroids-evidence summary").click()
    expect(page.locator("#corticosteroids-evidence li")).to_have_count(3)
    correct(page, "Total cholesterol", "7")
    corrected = page.locator("#figure").inner_text()
    page.select_option("#units", "us")
    expect(page.locator("#total_cholesterol")).to_have_value("270.69")
    expect(page.locator("#figure")).to_have_text(corrected)


def test_two_patients_in_two_tabs(page, demo):
    tabs = {"arjun": page, "linda": page.context.new_page()}
    for name, tab in tabs.items():
        tab.goto(demo.launch(name))
    shown = {}
    for name, tab in tabs.items():
        correct(tab, "BMI", "33")
        shown[f"Patient/{name}"] = float(tab.locator("#figure b").inner_text()[:-1])
        tab.get_by_role("button", name=FILE).click()
        expect(tab.locator("#filed")).to_contain_text("Filed")
        expect(tab.locator("h1")).to_contain_text(name.title())
    assert {
        each["subject"]["reference"]: each["prediction"][0]["probabilityDecimal"]
        for each in demo.filed()
    } == shown


def test_an_expired_token(page, demo):
    page.goto(demo.launch("arjun"))
    demo.oauth.tokens.clear()
    page.get_by_role("button", name=FILE).click()
    expect(page.locator("#filed")).to_contain_text("not filed. This session has expired")
    page.reload()
    expect(page.locator("h1")).to_have_text("This session has expired")
    assert demo.filed() == []


def test_an_update_that_fails_hides_the_figures_until_one_succeeds(page, demo):
    page.goto(demo.launch("arjun"))
    page.route(page.url, lambda route: route.abort(), times=1)
    page.fill("#bmi", "40")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    expect(page.locator("#figure")).to_be_hidden()
    page.get_by_role("button", name="Update").click()
    expect(page.locator("#bmi-about")).to_contain_text("Entered")
    expect(page.locator("#figure")).to_be_visible()
    page.context.clear_cookies()
    page.fill("#bmi", "41")
    expect(page.get_by_role("alert")).to_contain_text("This page belongs to another browser")


def test_a_denied_scope_is_unknown_not_absent(page, demo):
    demo.oauth.registration.denied.add("patient/FamilyMemberHistory.rs")
    page.goto(demo.launch("linda"))
    expect(page.locator("#family_history_chd-usual")).to_have_text("Unknown")
    expect(page.locator("#figure")).to_contain_text("%")
    demo.oauth.registration.denied.add("patient/Condition.rs")
    page.goto(demo.launch("linda"))
    expect(page.locator("#type2_diabetes-usual")).to_have_text("Unknown")
    expect(page.locator("#figure")).to_have_text("No score")


def test_markup_in_a_name_or_an_entry_stays_text(page, demo):
    markup = '<img src=x onerror="document.title=1">{{7*7}}'
    demo.oauth.store.by_type["Patient"]["irene"]["name"] = [{"given": [markup], "family": "</h1>"}]
    for condition in demo.filed("Condition"):
        condition["code"]["text"] = f"Stroke {markup}"
    page.goto(demo.launch("irene"))
    correct(page, "BMI", "30")
    expect(page.locator("h1")).to_have_text(f"{markup} </h1>")
    expect(page.locator("#results")).to_contain_text(markup)
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("cookies", ["third-party blocked", "none at all"])
def test_inside_another_sites_frame(page, tmp_path, cookies):
    def drop_cookies(app):
        app.after_request(lambda response: response.headers.remove("Set-Cookie") or response)

    def try_a_third_party_cookie(app):
        """If it comes back, this browser does not block them, and the test proves nothing."""
        cookie = "unpartitioned=1; Path=/; Secure; SameSite=None"
        app.after_request(lambda response: response.headers.add("Set-Cookie", cookie) or response)

    prepare = drop_cookies if cookies == "none at all" else try_a_third_party_cookie
    with (
        demo_server(tmp_path, prepare) as demo,
        framed(page, demo.launch("arjun"), 1200) as app,
    ):
        correct(app, "BMI", "30")
        app.get_by_role("button", name=FILE).click()
        expect(app.locator("#filed")).to_contain_text("Filed")
    assert "unpartitioned" not in str(demo.seen)
    sent = {headers.get("Cookie", "").partition("=")[0] for _, headers in demo.seen}
    assert sent == ({""} if cookies == "none at all" else {"", "heartcards_framed"})


def test_against_third_party_servers(page, sekmet):
    chart = typical()
    for resource in chart.resources:
        requests.put(
            f"{sekmet}/{resource['resourceType']}/{resource['id']}", json=resource
        ).raise_for_status()
    port, oauth = free_port(), free_port()
    smart = {
        "client_id": "app",
        "authorize_url": f"http://127.0.0.1:{oauth}/authorize",
        "token_url": f"http://127.0.0.1:{oauth}/token",
    }
    servers = json.dumps([{"url": sekmet, "smart": smart}])
    command = [
        HEARTCARDS,
        "serve",
        "--port",
        port,
        "--workers",
        2,
        "--as-of",
        chart.today,
        "--setting",
        f"fhir_servers={servers}",
    ]
    with running(peer_script("oauth_server.mjs", oauth, "p1"), oauth), running(command, port):
        page.goto(f"http://127.0.0.1:{port}/app/launch?iss={sekmet}&launch=1")
        correct(page, "BMI", "31")
        page.get_by_role("button", name=FILE).click()
        expect(page.locator("#filed .done")).to_have_count(2)
    found = requests.get(f"{sekmet}/RiskAssessment").json()["entry"]
    [filed] = [each for each in found if each["resource"]["resourceType"] == "RiskAssessment"]
    assert filed["resource"]["prediction"][0]["probabilityDecimal"] == round(
        assessed(chart, {"bmi": 31}).risk.percent, 1
    )


def test_by_keyboard_alone(page, demo):
    page.goto(demo.launch("grace"))

    def tab_to(name):
        for _ in range(150):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.id") == name:
                return
        pytest.fail(f"Tab never reaches {name}")

    tab_to("age")
    page.keyboard.type("60\n")
    expect(page.locator("#age-about")).to_contain_text("Entered")
    expect(page.locator("#age")).to_be_focused()
    assert demo.filed() == []  # Enter in a field must not file
    tab_to("file")
    page.keyboard.press("Enter")
    expect(page.locator("#filed")).to_be_focused()


@pytest.mark.parametrize("width", [360, 1280])
def test_every_state_passes_axe_and_fits_the_width(page, demo, width):
    page.set_viewport_size({"width": width, "height": 800})
    others = [f"{demo.origin}/app/{path}" for path in ("calculator", "launch", "gone")]
    for url in (*others, *map(demo.launch, ("walter", "daniel", "irene", "colin"))):
        page.goto(url)
        check_accessible(page)
    correct(page, "BMI", "30")
    page.get_by_role("button", name=FILE).click()
    expect(page.locator("#filed")).to_be_visible()
    check_accessible(page)
    page.fill("#bmi", "300")
    expect(page.locator(".error")).to_be_visible()
    check_accessible(page)


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_summary_prints_on_one_page(page, demo, paper):
    page.goto(demo.launch("arjun"))
    page.select_option("#smoking", "heavy")
    correct(page, "Systolic pressure", "180")
    page.emulate_media(media="print")
    for words in (
        "Arjun Mehta",
        "Severe blood pressure",
        "This is a statin",
        "Stopping smoking",
        "not taken from your record: Smoking; Systolic pressure.",
        "qrisk.org/src.php",
    ):
        assert words in page.locator("body").inner_text()
    expect(page.locator("#inputs")).to_be_hidden()
    assert re.findall(rb"/Count (\d+)", page.pdf(format=paper)) == [b"1"]
