"""The demonstration in a real browser, and its servers under bad input."""

import gzip

import pytest
import requests
from playwright.sync_api import expect

from cds_service.demo.app import create_demo, demo_settings, run_imitation
from cds_service.demo.patients import plan_stories
from cds_service.settings import Client, FhirServer, Settings
from scripts.processes import HEARTCARDS, free_port, running
from tests.demo.using import dismiss
from tests.support import TODAY, assessed
from user_input.errors import BadInput


@pytest.fixture
def url():
    port = free_port()
    with running([HEARTCARDS, "demo", "--port", port], port):
        yield f"http://127.0.0.1:{port}/"


def test_each_patient_gets_cards_with_no_outside_request(page, url):
    problems, requested = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    expect(page.locator("article h2")).to_contain_text(
        ["10-year cardiovascular risk", "Above the target", "Intensive"]
    )
    expect(page.locator("nav li a")).to_have_count(15)
    for link in page.locator("nav li a").all():
        link.click()
        expect(page.locator("h1")).to_have_text(link.inner_text().partition("\n")[0])
        expect(page.locator("#cards")).to_contain_text("Based on")
    page.get_by_text("Daniel Reyes").click()
    expect(page.locator("article.warning h2")).to_contain_text("186/112")
    assert problems == []
    assert all(each.startswith(url) for each in requested)


def test_accepting_a_suggestion_and_dismissing_a_card(page, demo):
    page.goto(f"{demo.origin}/#arjun")
    page.get_by_role("button", name="Draft atorvastatin").click()
    expect(page.locator("#filed")).to_have_text("Draft: Atorvastatin 20 mg tablets")
    expect(page.locator("article")).to_have_count(3)
    dismiss(page.locator("article").last)
    expect(page.locator("article")).to_have_count(2)


def test_dismissing_the_pressure_card_leaves_the_others(page, demo):
    page.goto(f"{demo.origin}/#arjun")
    dismiss(page.locator("article", has_text="Above the target"))
    expect(page.locator("article h2")).to_have_count(2)
    expect(page.locator("article h2")).to_contain_text(["10-year", "Intensive"])


def test_the_simulated_model_is_labelled_on_the_card_and_in_the_app(page, demo):
    page.goto(f"{demo.origin}/#simon")
    expect(page.locator("article h2").last).to_contain_text("SIMULATED. Intensive")
    expect(page.locator("article").last).to_contain_text("X-learner, fitted to simulated data")
    page.get_by_role("button", name="Check the inputs").first.click()
    app = page.frame_locator("iframe")
    expect(app.locator("#results .alert")).to_contain_text("SIMULATED")
    expect(app.locator("#handout .alert")).to_contain_text("SIMULATED")
    app.get_by_role("textbox", name="Systolic pressure").first.fill("150")
    expect(app.locator("#results")).to_contain_text("Source: SPRINT (Basu 2017)")
    expect(app.locator("#results")).not_to_contain_text("SIMULATED")


def test_the_patients_show_the_range_of_the_plan():
    plans = {}
    for story in plan_stories(TODAY):
        actions = {each.topic: each.action for each in assessed(story.chart).recommendations}
        plans[story.chart.id] = (actions["blood_pressure"], actions["lipids"])
    assert plans == {
        "helen": ("start", "lifestyle"),
        "tomasz": ("intensify", "start"),
        "frank": ("none", "intensify"),
        "peter": ("none", "restart"),
        "owen": ("none", "hold"),
        "nadia": ("none", "confirm"),
    }


def test_it_takes_settings_from_a_file_and_from_flags(tmp_path):
    config, port = tmp_path / "site.toml", free_port()
    config.write_text('guideline = "acc_aha"\ndatabase = "site.db"\nport = 1\n')
    flags = ["--port", port, "--config", config, "--setting", "as_of=2025-03-04"]
    with running([HEARTCARDS, "demo", *flags], port):
        calculator = requests.get(f"http://127.0.0.1:{port}/app/calculator").text
    assert "PREVENT" in calculator
    assert "4 Mar 2025" in calculator
    assert not (tmp_path / "site.db").exists()


@pytest.mark.parametrize(
    "site",
    [
        {"fhir_servers": (FhirServer("https://ehr.example/fhir"),), "workers": 4},
        {"host": "0.0.0.0", "port": 443, "database": "site.db"},
        {
            "public_url": "https://cds.example",
            "clients": (Client(issuer="https://ehr.example", jwks_url="https://ehr.example/keys"),),
        },
    ],
)
def test_a_sites_settings_do_not_move_it_off_its_own_ground(site):
    assert demo_settings(8123, "folder", Settings(**site)) == demo_settings(8123, "folder")


def test_the_sample_ehr_refuses_what_it_cannot_use(tmp_path):
    http = create_demo(demo_settings(free_port(), tmp_path)).test_client()
    for sent in ([], {}, {"resourceType": "Condition", "subject": "arjun"}):
        assert http.post("/demo/accept", json=sent).status_code == 400
    for count in ("0", "-1", "x", "9" * 5000):
        assert http.get(f"/fhir/Condition?_count={count}").status_code == 400
    assert http.get("/fhir/Condition?patient=arjun").json["total"] == 1


@pytest.mark.parametrize(
    "data",
    [
        b"{}",
        gzip.compress(b"{}")[:10] + b"\xff" * 20,
        gzip.compress(b"[" * 100_000),
        gzip.compress(b'{"entry": [{"resource": {"resourceType": "Patient", "id": 1}}]}'),
    ],
    ids=["not gzip", "damaged", "deep", "a number for an id"],
)
def test_the_imitation_names_a_file_that_it_cannot_serve(tmp_path, data):
    (tmp_path / "bundle.gz").write_bytes(data)
    with pytest.raises(BadInput, match=r"bundle\.gz is not a JSON Bundle"):
        run_imitation([tmp_path / "bundle.gz"], free_port())
