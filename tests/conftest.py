import gc
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
from flask import Flask
from hypothesis import settings
from jinja2 import FileSystemBytecodeCache
from playwright.sync_api import sync_playwright

from scripts.processes import free_port
from tests.harness.browsing import demo_server
from tests.harness.peers import sekmet_server
from tests.harness.service import Service
from tests.support import need

# FUZZ_EXAMPLES=5000 makes every property test search further.
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 40))
settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=EXAMPLES, database=None
)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import stays to the end, so the garbage collector need not walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(150_000)  # as `heartcards` does
        gc.enable()


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the workers end together."""
    longest = ("tests/test_examples", "tests/test_packaging", "tests/studies", "tests/store")
    items.sort(key=lambda item: not item.nodeid.startswith(longest))


@pytest.fixture(autouse=True, scope="session")
def _clean_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("HEARTCARDS_")]:
            patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True, scope="session")
def _compile_each_template_once(tmp_path_factory):
    cache = FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(Flask.jinja_options, "bytecode_cache", cache)
        yield


@pytest.fixture(scope="session")
def postgresql_server():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    programs, port = Path(need(found, "PostgreSQL")).resolve().parent, free_port()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [programs / program, "-D", f"{folder}/data", *arguments],
                user=user,
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        run("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "-o", f"-p {port} -h 127.0.0.1 -k {folder}")
        yield f"postgresql://tests@127.0.0.1:{port}"
        run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "state/store.db")
    server, name = request.getfixturevalue("postgresql_server"), f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@pytest.fixture(scope="module")
def sekmet(tmp_path_factory):
    with sekmet_server(tmp_path_factory.mktemp("sekmet")) as base:
        yield base


@pytest.fixture
def demo(tmp_path):
    with demo_server(tmp_path) as app:
        yield app


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other event loop can."""
    # The headless shell is the same engine without the browser's own windows, which cost CPU.
    installed = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    chromium = need(os.environ.get("CHROMIUM") or installed, "Chromium")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    flags += ["--test-third-party-cookie-phaseout", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    """It blocks third-party cookies. The headless shell ignores Chromium's flag for that."""
    with browser.new_context() as context:
        page = context.new_page()
        session = context.new_cdp_session(page)
        session.send("Network.enable")
        session.send("Network.setCookieControls", {"enableThirdPartyCookieRestriction": True})
        yield page


@pytest.fixture(scope="module")
def nice():
    return Service()


@pytest.fixture(scope="module")
def acc_aha():
    return Service(guideline="acc_aha")
