"""The demo's server, and the app in Chromium."""

from contextlib import contextmanager

from flask import Flask
from playwright.sync_api import expect

from cds_service.demo.app import create_demo, demo_settings
from scripts.processes import ROOT, free_port
from tests.harness.service import serving
from tests.support import need

FILE = "Confirm the inputs and file"


@contextmanager
def demo_server(folder, prepare=None, chosen=None):
    port = free_port()
    app = create_demo(demo_settings(port, folder, chosen))
    app.oauth = app.extensions["authorization"]
    app.launch = (
        f"http://127.0.0.1:{port}/app/launch?iss=http://127.0.0.1:{port}/fhir&launch={{}}".format
    )
    app.filed = lambda kind="RiskAssessment": list(app.oauth.store.by_type[kind].values())
    if prepare:
        prepare(app)
    with serving(app, port):
        yield app


def correct(page, label, value):
    """Types a value, and waits until the page has marked it."""
    field = page.get_by_role("textbox", name=label).first
    field.fill(value)
    expect(page.locator(f"#{field.get_attribute('id')}-about")).to_contain_text("Entered")


@contextmanager
def framed(page, url, width):
    """The app, in a frame of another site's page."""
    ehr = Flask("ehr")
    ehr.get("/")(
        lambda: f'<h1>Chart</h1><iframe width="{width}" height="700" src="{url}"></iframe>'
    )
    with serving(ehr):
        page.goto(ehr.origin.replace("127.0.0.1", "localhost"))
        yield page.frame_locator("iframe")


@contextmanager
def held_back(page):
    """The page's requests get no answer until the block ends."""
    page.evaluate("""() => {
        const usual = fetch, gate = Promise.withResolvers();
        window.fetch = (...request) => gate.promise.then(() => usual(...request));
        window.release = gate.resolve;
    }""")
    yield
    page.evaluate("release()")


def check_accessible(page):
    """With everything unfolded, axe-core finds nothing and the page fits its width."""
    axe = ROOT / "tests/peers/node_modules/axe-core/axe.min.js"
    need(axe.exists(), "axe-core (make peers)")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.evaluate(axe.read_text())
    # Describing each element that passed would take longer than the checks do.
    violations = page.evaluate("axe.run({resultTypes: ['violations']}).then(all => all.violations)")
    assert [(each["id"], each["nodes"][0]["html"][:120]) for each in violations] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
