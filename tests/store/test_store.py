"""Feedback, quiet and the audit trail, on SQLite and PostgreSQL."""

import json
import os
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Timer

import pytest
import requests
from sqlalchemy import inspect

from cds_service import BadInput, Settings
from cds_service.settings import load_settings
from cds_service.store import tables
from cds_service.store.store import Reaction, Store
from scripts.processes import HEARTCARDS, free_port, running
from tests.harness.commands import heartcards, printed
from tests.harness.credentials import ISSUER, bearer, trusting
from tests.harness.service import HOOK, Service, hook_request, topics, typical
from tests.support import TODAY, assessed

FEEDBACK = HOOK + "/feedback"
TABLES = (tables.seen_tokens, tables.launches, tables.audit, tables.feedback)


def reaction(card, outcome="overridden", **fields):
    return {
        "feedback": [
            {
                "card": card,
                "outcome": outcome,
                "outcomeTimestamp": "2024-06-15T09:00:00.52Z",
                **fields,
            }
        ]
    }


def dismiss_first(service, chart, **fields):
    card = service.cards(chart)[0]
    assert service.http.post(FEEDBACK, json=reaction(card["uuid"], **fields)).status_code == 200
    return card


def later(monkeypatch, days):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + days * 86_400)


def test_a_dismissed_card_stays_away_until_its_decision_changes_or_time_passes(
    database, monkeypatch
):
    service, chart = Service(database=database, quiet_days=30), typical()
    card = dismiss_first(service, chart)
    chart.reading("loinc 39156-5", 28.0000001, "kg/m2", 1)
    chart.pressure(149, 86, 1)
    assert topics(service.cards(chart)) == ["bloodPressure", "intensiveBloodPressure"]
    changed = typical()
    changed.condition("snomed 22298006")
    assert "cardiovascularRisk" in topics(service.cards(changed))
    twin = json.loads(json.dumps(chart.resources).replace("p1", "p2"))
    assert len(service.call("p2", prefetch=service.prefetch(twin)).json["cards"]) == 3
    later(monkeypatch, 31)
    assert service.cards(typical())[0]["summary"] == card["summary"]
    assert service.cards(typical())[0]["uuid"] != card["uuid"]


def test_accepting_a_card_or_dismissing_a_warning_quiets_nothing(tmp_path):
    service = Service(database=str(tmp_path / "store.db"))
    dismiss_first(service, typical(), outcome="accepted", acceptedSuggestions=[{"id": "1"}])
    assert len(service.cards(typical())) == 3
    dismiss_first(service, typical(systolic=190))
    assert service.cards(typical(systolic=190))[0]["indicator"] == "warning"


@pytest.mark.parametrize(
    "body",
    [
        {},
        reaction("c", "ignored"),
        reaction("c", "accepted"),
        reaction(""),
        reaction("c", outcomeTimestamp="today"),
    ],
)
def test_bad_feedback_is_refused_whole(tmp_path, body):
    service = Service(database=str(tmp_path / "store.db"))
    assert service.http.post(FEEDBACK, json=body).status_code == 400
    assert service.app.extensions["store"].all_feedback() == []


def test_the_audit_trail_holds_what_was_shown_and_what_came_of_it(database):
    service, chart = Service(database=database), typical()
    reason = {
        "reason": {"system": "urn:heartcards:override-reason", "code": "input-wrong"},
        "userComment": "'\0; é",
    }
    card = dismiss_first(service, chart, overrideReason=reason)
    service.cards(chart)
    service.call(
        "p2", fhirServer="https://ehr.example", fhirAuthorization={"access_token": "token-4711"}
    )

    def audit(*options):
        return printed("audit", "--setting", f"database={database}", *options)

    shown, quiet = map(json.loads, audit("--json", "--patient", "p1").splitlines())
    expected = assessed(chart).to_dict()
    assert (shown["cards"][0]["detail"], shown["versions"]) == (
        card["detail"],
        expected["versions"],
    )
    assert shown["cards"][0]["feedback"][0]["overrideReason"]["userComment"] == "'\0; é"
    assert (
        shown["inputs"]["bmi"]["evidence"][0].items()
        <= expected["inputs"]["bmi"]["evidence"][0].items()
    )
    assert quiet["quiet"] == [card["summary"]]
    assert "412: Condition could not be read" in audit("--patient", "Patient/p2")
    assert audit("--until", "2020-01-01") == audit("--since", "9999-12-31") == ""
    day = shown["time"][:10]
    assert shown["time"] in audit("--since", day, "--until", day)
    assert "token-4711" not in audit("--json", "--until", "9999-12-31")


def test_retention(database, monkeypatch):
    service = Service(database=database, retention_days=10)
    store = service.app.extensions["store"]
    dismiss_first(service, typical())
    later(monkeypatch, 6)
    service.cards(typical())
    later(monkeypatch, 6)
    store.purge()
    assert (len(list(store.trail())), store.all_feedback()) == (1, [])


def test_the_default_store_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    service = Service()
    service.cards(typical())
    modes = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")}
    assert modes.keys() >= {"heartcards", "heartcards.db", "heartcards.db-wal"}
    assert set(modes.values()) == {0}


def test_the_migrations_build_the_tables_and_a_later_release_is_refused(database):
    with Store(Settings(database=database)).connection() as connection:
        for table in TABLES:
            built = inspect(connection).get_columns(table.name)
            assert [each["name"] for each in built] == table.c.keys()
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(BadInput, match="later release"):
        Store(Settings(database=database))


def test_without_its_database_the_service_says_so_and_acknowledges_nothing(database):
    service = Service(database=database)
    assert service.http.get("/ready").status_code == 200
    with service.app.extensions["store"].connection() as connection:
        for table in TABLES:
            connection.exec_driver_sql(f"DROP TABLE {table.name}")
    responses = (
        service.http.get("/ready"),
        service.call(),
        service.http.post(FEEDBACK, json=reaction("c")),
    )
    assert {each.status_code for each in responses} == {503}
    assert service.http.get("/health").status_code == 200


def instance(stack, settings):
    port = free_port()
    environment = os.environ | {
        f"HEARTCARDS_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
        for name, value in settings.items()
    }
    command = [HEARTCARDS, "serve", "--port", port, "--workers", 2, "--as-of", TODAY]
    return f"http://127.0.0.1:{port}", stack.enter_context(running(command, port, env=environment))


def test_two_instances_share_dismissals_and_replay_protection(database, tmp_path):
    settings = trusting(tmp_path) | {"database": database}
    settings["clients"].append(settings["clients"][0] | {"issuer": "urn:other"})
    body = hook_request(prefetch=Service().prefetch(typical().resources))
    with ExitStack() as stack, ThreadPoolExecutor(8) as threads:
        urls = [url for url, _ in threads.map(lambda _: instance(stack, settings), range(2))]

        def cards(url, issuer=ISSUER):
            return requests.post(url + HOOK, json=body, headers=bearer(HOOK, iss=issuer)).json()[
                "cards"
            ]

        token = bearer(HOOK)
        racing = threads.map(
            lambda url: requests.post(url + HOOK, json=body, headers=token).status_code, urls * 4
        )
        assert sorted(racing) == [200] + [401] * 7
        requests.post(
            urls[0] + FEEDBACK, json=reaction(cards(urls[0])[0]["uuid"]), headers=bearer(FEEDBACK)
        )
        assert (len(cards(urls[1])), len(cards(urls[1], "urn:other"))) == (2, 3)


def test_a_new_store_waits_for_an_instance_that_is_creating_it(tmp_path):
    path = tmp_path / "store.db"
    with closing(sqlite3.connect(path, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        (finishing := Timer(0.3, other.rollback)).start()
        try:
            assert Store(Settings(database=str(path))).is_first_use("issuer", "token", 0)
        finally:
            finishing.join()


YEARS_AHEAD = 20 * 365
SKEWED = """
import sys, time
from cds_service.cli import main

true_time, days = time.time, float(sys.argv.pop(1))
time.time = lambda: true_time() + days * 86_400
main()
"""


def log_of_a_start(database, days_ahead, log, *options):
    """Serves until the first purge has said something."""
    port = free_port()
    command = [sys.executable, "-c", SKEWED, days_ahead, "serve", "--port", port, *options]
    with (
        log.open("w") as errors,
        running([*command, "--setting", f"database={database}"], port, stderr=errors),
    ):
        give_up = time.monotonic() + 30
        while "purged" not in log.read_text() and time.monotonic() < give_up:
            time.sleep(0.05)
    lines = map(json.loads, log.read_text().splitlines())
    return [(each["event"], each["cause"]) for each in lines if "purged" in each["event"]]


def kept(store):
    return len(list(store.trail())), len(store.all_feedback())


def test_a_start_with_the_clock_years_ahead_deletes_nothing(database, tmp_path, monkeypatch):
    service = Service(database=database)
    store = service.app.extensions["store"]
    dismiss_first(service, typical())
    [(event, cause)] = log_of_a_start(database, YEARS_AHEAD, tmp_path / "log")
    assert (event, kept(store)) == ("not purged", (1, 1))
    assert "the clock" in cause
    later(monkeypatch, YEARS_AHEAD)
    for days in range(1, 4):
        dismiss_first(service, typical(), outcome="accepted", acceptedSuggestions=[{"id": "1"}])
        later(monkeypatch, 9)
        store.purge()
        assert kept(store) == (1 + days, 1 + days)


def test_a_purge_is_logged_with_its_count(database, tmp_path):
    service = Service(database=database)
    service.cards(typical())
    service.cards(typical())
    logged = log_of_a_start(database, 12, tmp_path / "log", "--setting", "retention_days=10")
    assert logged == [("purged", "audit entries beyond retention_days: 2")]
    assert kept(service.app.extensions["store"]) == (0, 0)


@pytest.mark.parametrize("in_use", [True, False])
def test_retention_resumes_a_month_after_a_long_silence(database, monkeypatch, in_use):
    service = Service(database=database, retention_days=100)
    store = service.app.extensions["store"]
    dismiss_first(service, typical())
    later(monkeypatch, 200)
    store.purge()
    assert kept(store) == (1, 1)
    if in_use:
        for _ in range(2):
            service.cards(typical())
            later(monkeypatch, 16)
        store = Store(store.settings)  # a restart does not begin the wait again
    else:
        later(monkeypatch, 32)
        uptime = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: uptime() + 32 * 86_400)
    store.purge()
    assert kept(store) == (2 if in_use else 0, 0)


def test_entries_from_the_future_block_neither_retention_nor_cards(database, monkeypatch):
    service = Service(database=database, retention_days=50)
    store = service.app.extensions["store"]
    with monkeypatch.context() as wrong_clock:
        later(wrong_clock, YEARS_AHEAD)
        dismiss_first(service, typical())
        for _ in range(600):
            store.add_audit("client", "p2", b'{"cards": []}')
    for _ in range(8):
        assert len(service.cards(typical())) == 3
        later(monkeypatch, 11)
        store.purge()
    assert kept(store) == (601 + 4, 1)


@pytest.fixture
def refusal_of(tmp_path, monkeypatch, capfd, caplog):
    """All that is said, also what a driver logs or prints by itself."""
    monkeypatch.chdir(tmp_path)

    def refusal(setting):
        done = heartcards("audit", "--setting", setting)
        assert done.returncode == 1
        return "".join((done.stdout, done.stderr, *capfd.readouterr(), caplog.text))

    return refusal


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("database=postgresql://me@{host}/db?password=Sesame", "connection refused"),
        ("database=postgresql://me@{host}/db?sslpassword=Sesame", "connection refused"),
        ("database=postgresql://me:Sesame@{host}/db", "connection refused"),
        ("database=postgresql://me@{host}/db?password=open&Sesame=1", "unknown option"),
        ("database=postgresql://me@{host}/db?port=Sesame", "cannot open"),
        ("database=postgresql://me:Sesame/db", "not a path or a URL"),
        ("database=postgresql:/me:Sesame@{host}/db", "must name"),
        ("database=me:Sesame@{host}/db", "must name"),
        ("database=host=127.0.0.1 password=Sesame", "must name"),
        ("database=sqlite://me:Sesame@{host}/db", "no host or password"),
        ("database=sqlite:///store.db?password=Sesame", "no host or password"),
        ("postgresql://me:Sesame@{host}/db", "NAME=VALUE"),
    ],
)
def test_a_database_password_is_never_printed(setting, cause, refusal_of):
    said = refusal_of(setting.format(host=f"127.0.0.1:{free_port()}"))
    assert cause in said
    assert "Sesame" not in said


def test_a_server_that_quotes_the_password_is_not_quoted(postgresql_server, refusal_of):
    said = refusal_of(f"database={postgresql_server}/db;pwd=Sesame")
    assert "the database or the role does not exist" in said
    assert "Sesame" not in said


def test_any_number_of_cards_can_be_dismissed(database):
    store = Store(load_settings(database=database))
    store.add_feedback("", [Reaction(key, key, b"{}") for key in "abcde"])
    assert store.dismissed("", list("xbcdy")) == set("bcd")
