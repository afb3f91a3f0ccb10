"""What Chromium shows, prints and files while an answer is awaited."""

import threading

from flask import request
from playwright.sync_api import expect

from tests.harness.browsing import FILE, check_accessible, demo_server, framed, held_back


def test_a_score_that_awaits_an_update_is_struck_out_and_neither_printed_nor_filed(page, demo):
    page.goto(demo.launch("arjun"))
    page.evaluate("() => { window.prints = 0; window.print = () => window.prints++ }")
    old = page.inner_text("#figure b")
    with held_back(page):
        page.fill("#systolic_bp", "175")
        expect(page.locator("#progress")).to_have_text("Updating…")
        for score in ("#figure b", "#results .percent"):
            expect(page.locator(score).first).to_have_css("text-decoration-line", "line-through")
        for button in ("#print", "#file"):
            expect(page.locator(button)).to_be_disabled()
            page.locator(button).dispatch_event("click")
        check_accessible(page)
        page.emulate_media(media="print")  # as the browser's own Print does
        assert "There is nothing to print" in page.inner_text("body")
        assert "%" not in page.inner_text("body")
    expect(page.locator("#handout")).to_be_visible()
    assert old not in page.inner_text("body")
    assert (page.evaluate("prints"), demo.filed()) == (0, [])
    page.emulate_media(media="screen")
    expect(page.locator("#figure b")).to_have_css("text-decoration-line", "none")
    page.click("#print")
    assert page.evaluate("prints") == 1


def test_filing_shows_progress(page, demo):
    page.goto(demo.launch("arjun"))
    with held_back(page):
        page.get_by_role("button", name=FILE).click()
        expect(page.locator("#progress")).to_have_text("Filing…")
        expect(page.locator("#progress")).to_be_in_viewport()
        expect(page.locator("#file")).to_be_disabled()
    expect(page.locator("#filed")).to_be_in_viewport()
    expect(page.locator("#progress")).to_be_empty()


def test_filing_that_gets_no_answer_does_not_say_that_it_failed(page, demo):
    page.goto(demo.launch("arjun"))
    page.route(page.url, lambda route: route.abort(), times=1)
    page.get_by_role("button", name=FILE).click()
    expect(page.locator("#trouble")).to_contain_text("may or may not have been filed")


def test_opening_shows_progress_while_the_record_is_read(page, tmp_path):
    painted = threading.Event()

    def slow_records(app):
        @app.before_request
        def wait():
            if request.path.startswith("/fhir/Observation"):
                painted.wait(5)

    # Chromium takes no questions about a frame that is loading, so the frame reports for itself.
    page.add_init_script("""new PerformanceObserver(() => {
        if (document.querySelector("progress")) console.log(document.querySelector("h1").innerText);
    }).observe({ type: "paint" })""")
    said = []
    page.on("console", lambda message: (said.append(message.text), painted.set()))
    with (
        demo_server(tmp_path, slow_records) as demo,
        framed(page, demo.launch("arjun"), 800) as app,
    ):
        expect(app.locator("h1")).to_have_text("Arjun Mehta")
    assert said[:1] == ["Opening the record…"]
