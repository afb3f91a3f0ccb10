"""What release 0.2.0 stored opens whole.

That release wrote each file in `release_0_2_0`, so none is ever to be made again. `store.sql` is a
dump of its database, `audit.ndjson` is what its `audit --json` printed, and `risks.json` is what it
computed from `model.toml`. Its benefit model is tested in `assessment/benefit/test_fitted.py`.
"""

import json
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from cds_service.store.postcodes import PostcodeIndex
from cvd_models.risk.site_model import SiteModel
from tests.harness.commands import printed
from tests.harness.service import Service, typical

RELEASED = Path(__file__).with_name("release_0_2_0")
PRINTED = [*map(json.loads, (RELEASED / "audit.ndjson").read_bytes().splitlines())]


@pytest.fixture
def old_store(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "store.db")) as database:
        database.executescript((RELEASED / "store.sql").read_text("utf-8"))
    return path


def audit(store, *options):
    return printed("audit", "--setting", f"database={store}", *options)


def test_its_audit_trail_and_feedback_are_printed_as_it_printed_them(old_store):
    Service(database=str(old_store)).cards(typical())
    *old, _ = map(json.loads, audit(old_store, "--json").splitlines())
    assert old == PRINTED
    assert len(old[0]["inputs"]["type2_diabetes"]["evidence"]) == 35
    assert json.loads(audit(old_store, "--feedback")) == PRINTED[0]["cards"][0]["feedback"][0]
    assert f"Kept quiet: {PRINTED[0]['cards'][0]['summary']}" in audit(old_store)
    assert "3 calls for 1 patients" in audit(old_store, "--summary")


def test_its_dismissal_is_still_on_file(old_store, monkeypatch):
    """Under that release's key for the card. Today's key differs, so the card returns once."""
    with closing(sqlite3.connect(old_store)) as database:
        [[key]] = database.execute("SELECT dismisses FROM feedback")
    next_day = datetime.fromisoformat(PRINTED[0]["time"]).timestamp() + 86_400
    monkeypatch.setattr(time, "time", lambda: next_day)
    store = Service(database=str(old_store)).app.extensions["store"]
    assert store.dismissed("", [key, "another"]) == {key}


def test_its_postcode_index_gives_its_scores():
    index = PostcodeIndex(RELEASED / "townsend.db")
    assert [*map(index.score, ("E1 6AB", "AB1 2CD", "ZZ9 9ZZ"))] == [6.25, -2.5, None]


def test_its_risk_model_gives_the_same_risks():
    then = json.loads((RELEASED / "risks.json").read_bytes())
    assert SiteModel.load(RELEASED).risk_percent(then["people"]) == pytest.approx(then["percent"])
