"""The app in Chromium, signed in by oauth2-mock-server.

That server takes any refresh token, and sekmet cannot check another server's access tokens. So the
tests compare what it issued with what came back to it, and with what the FHIR server was sent.
"""

from contextlib import contextmanager

from flask import Flask
from playwright.sync_api import expect

from scripts.processes import free_port
from tests.harness.browsing import FILE, correct
from tests.harness.launching import mock_ehr
from tests.harness.peers import oauth_server, stored, upload
from tests.harness.service import Service, serving, typical
from tests.support import assessed

ABOUT_TO_EXPIRE = 1  # seconds


@contextmanager
def launch_url(folder, fhir, smart):
    port = free_port()
    servers = [{"url": fhir, "smart": smart}]
    service = Service(port=port, fhir_servers=servers, database=f"{folder}/store.db")
    with serving(service.app, port) as app:
        yield f"{app.origin}/app/launch?iss={fhir}&launch=1"


def test_each_refresh_uses_the_latest_refresh_token_and_filing_the_latest_access_token(
    page, tmp_path
):
    with (
        oauth_server(tmp_path, expiresIn=ABOUT_TO_EXPIRE) as oauth,
        mock_ehr() as ehr,
        launch_url(tmp_path, f"{ehr.origin}/fhir", oauth.smart) as url,
    ):
        page.goto(url)
        page.get_by_role("button", name=FILE).click()
        expect(page.locator("#filed .done")).to_have_count(2)
    signed_in, *refreshes = grants = oauth.grants()
    assert signed_in["asked"]["grant_type"] == "authorization_code"
    assert len(refreshes) >= 2  # to read, and to file
    assert [each["asked"]["refresh_token"] for each in refreshes] == [
        each["given"]["refresh_token"] for each in grants[:-1]
    ]
    *_, (_, last_write) = (each for each in ehr.seen if "Content-Length" in each[1])
    assert last_write["Authorization"] == f"Bearer {refreshes[-1]['given']['access_token']}"


def test_a_refused_refresh_ends_the_session_with_nothing_read(page, tmp_path):
    with (
        oauth_server(tmp_path, expiresIn=ABOUT_TO_EXPIRE, refusesRefresh=True) as oauth,
        mock_ehr() as ehr,
        launch_url(tmp_path, f"{ehr.origin}/fhir", oauth.smart) as url,
    ):
        page.goto(url)
        expect(page.locator("h1")).to_have_text("This session has expired")
    assert oauth.grants()[-1]["given"] == {"error": "invalid_grant"}
    assert [path for path, headers in ehr.seen if "Authorization" in headers] == []


def test_from_another_sites_frame_it_files_one_score_in_sekmet(page, sekmet, tmp_path):
    chart, portal = typical(), Flask("portal")
    upload(sekmet, chart)
    portal.get("/")(lambda: f'<iframe width="1200" height="700" src="{portal.app_url}"></iframe>')
    with serving(portal), oauth_server(tmp_path, expiresIn=ABOUT_TO_EXPIRE) as oauth:
        site = portal.origin.replace("127.0.0.1", "localhost")  # not the same site as the app
        with launch_url(tmp_path, sekmet, oauth.smart | {"frame_ancestors": [site]}) as url:
            portal.app_url = url
            page.goto(site)
            app = page.frame_locator("iframe")
            correct(app, "BMI", "35")
            app.get_by_role("button", name=FILE).click()
            expect(app.locator("#filed .done")).to_have_count(2)

            with page.expect_console_message(lambda said: "frame-ancestors" in said.text):
                page.goto(portal.origin)  # an origin that is not listed
    expected = round(assessed(chart, {"bmi": 35}).risk.percent, 1)
    assert expected != round(assessed(chart).risk.percent, 1)
    [score] = stored(sekmet, "RiskAssessment")
    [coded] = [each for each in stored(sekmet, "Observation") if "identifier" in each]
    assert score["subject"] == {"reference": "Patient/p1"}
    assert score["prediction"][0]["probabilityDecimal"] == expected
    assert coded["valueQuantity"]["value"] == expected
