"""A full disk or a lost database gives a clear state, and loses nothing that was acknowledged."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import psycopg
import pytest
import requests

from cds_service import BadInput, Settings
from cds_service.cli.audit import audit
from cds_service.store import postgresql, sqlite
from cds_service.store.store import Store
from scripts.processes import HEARTCARDS, free_port, running
from tests.harness.launching import launching
from tests.harness.service import HOOK, Service, hook_request, typical
from tests.store.test_store import FEEDBACK, reaction
from tests.support import TODAY, need

WORKING = {"hook": 200, "feedback": 200, "ready": 200, "health": 200}
REFUSING = {"hook": 503, "feedback": 503, "ready": 503, "health": 200}
only_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@cache
def prefetch():
    return Service().prefetch(typical().resources)


class Caller:
    """Calls the service, and remembers what it acknowledged."""

    def __init__(self, http, url=""):
        self.http, self.url = http, url
        self.calls, self.cards = set(), set()

    def hook(self):
        body = hook_request(prefetch=prefetch())
        status = self.http.post(self.url + HOOK, json=body).status_code
        if status == 200:
            self.calls.add(body["hookInstance"])
        return status

    def feedback(self):
        card = str(uuid.uuid4())
        status = self.http.post(self.url + FEEDBACK, json=reaction(card)).status_code
        if status == 200:
            self.cards.add(card)
        return status

    def state(self):
        probes = {name: self.http.get(f"{self.url}/{name}") for name in ("ready", "health")}
        statuses = {name: response.status_code for name, response in probes.items()}
        return statuses | {"hook": self.hook(), "feedback": self.feedback()}

    def assert_nothing_lost(self, database):
        store = Store(Settings(database=str(database)), serving=False)
        assert self.calls and self.calls <= {each["hook_instance"] for each in store.trail()}
        assert self.cards and self.cards <= {each["card"] for each in store.all_feedback()}


def working(database):
    caller = Caller(Service(database=str(database)).http)
    assert caller.state() == WORKING
    return caller


@contextmanager
def served(database, workers=1):
    """A real service, which is killed at the end."""
    port = free_port()
    command = [HEARTCARDS, "serve", "--port", port, "--workers", workers, "--as-of", TODAY]
    with running([*command, "--setting", f"database={database}"], port) as process:
        yield Caller(requests, f"http://127.0.0.1:{port}"), psutil.Process(process.pid)


def elsewhere(path, statement):
    """In a process of its own, as an operator would."""
    program = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2]).close()"
    subprocess.run([sys.executable, "-S", "-c", program, path, statement], check=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state/store.db"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE", 0.05)
    monkeypatch.setattr(postgresql, "PATIENCE", 1)


def test_nothing_acknowledged_is_lost_to_kill_9(database):
    enough = threading.Event()

    def send():
        with suppress(requests.RequestException):
            for _ in range(500):
                caller.hook()
                caller.feedback()
                if len(caller.cards) > 100:
                    enough.set()

    with ThreadPoolExecutor(8) as threads, served(database, workers=2) as (caller, process):
        for _ in range(8):
            threads.submit(send)
        assert enough.wait(60)
        os.killpg(process.pid, signal.SIGKILL)
    caller.assert_nothing_lost(database)


def test_a_full_disk_refuses_calls_until_there_is_room(path):
    need(sys.platform == "linux", "Linux, to limit a running process")

    def limit_files(size):
        for each in process.children():
            each.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with served(path) as (caller, process):
        assert caller.state() == WORKING
        # Room for a small write, but not for an audit entry.
        limit_files(Path(f"{path}-wal").stat().st_size + 10_000)
        assert caller.state() == REFUSING
        limit_files(resource.RLIM_INFINITY)
        assert caller.state() == WORKING
    caller.assert_nothing_lost(path)


def replace_with_a_backup(path):
    elsewhere(path, f"VACUUM INTO '{path}.backup'")
    Path(f"{path}.backup").replace(path)


def garble(path):
    path.write_bytes(b"?" * path.stat().st_size)


LOSSES = {
    "deleted": Path.unlink,
    "folder deleted": lambda path: shutil.rmtree(path.parent),
    "log deleted": lambda path: Path(f"{path}-wal").unlink(),
    "replaced": replace_with_a_backup,
    "emptied": lambda path: os.truncate(path, 0),
    "cut short": lambda path: os.truncate(path, 3 * 4096),
    "garbled": garble,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_nothing_is_acknowledged_once_the_file_is_lost(path, loss, caplog):
    caller = working(path)
    LOSSES[loss](path)
    assert [caller.state(), caller.state()] == [REFUSING, REFUSING]
    assert all(record.cause for record in caplog.records)
    if loss in ("log deleted", "replaced"):
        caller.assert_nothing_lost(shutil.copy(path, path.with_name("copy.db")))


def test_the_app_says_that_its_database_is_gone(path):
    with launching(database=str(path)) as app:
        assert app.open().status_code == 200
        path.unlink()
        for page in (app.http.get(app.url), app.http.get(f"/app/launch?iss={app.base}")):
            assert (page.status_code, "database is not available" in page.text) == (503, True)


def test_a_file_that_was_moved_is_whole_and_serves_again_when_put_back(path, tmp_path):
    caller = working(path)
    moved = path.rename(tmp_path / "moved.db")
    assert caller.state() == REFUSING
    caller.assert_nothing_lost(shutil.copy(moved, tmp_path / "copy.db"))
    moved.rename(path)
    assert caller.state() == WORKING
    caller.assert_nothing_lost(path)


def test_a_vacuum_is_not_taken_for_damage(path):
    caller = working(path)
    shrink = "; PRAGMA wal_checkpoint(TRUNCATE)"
    elsewhere(path, "INSERT INTO launches VALUES ('', 0, zeroblob(999999))" + shrink)
    assert caller.state() == WORKING
    elsewhere(path, "DELETE FROM launches; VACUUM" + shrink)
    assert path.stat().st_size < 999_999
    assert caller.state() == WORKING


def test_a_long_queue_of_writers_is_no_fault(path, monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE", 1)
    store, writers = Store(Settings(database=str(path))), range(50)

    def write_slowly(number):
        with store.connection():
            time.sleep(0.03)
        return number

    with ThreadPoolExecutor(len(writers)) as threads:
        assert [*threads.map(write_slowly, writers)] == [*writers]


def test_a_locked_file_refuses_calls_until_it_is_free(path, impatient):
    caller = working(path)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert caller.state() == REFUSING
        caller.assert_nothing_lost(path)
    assert caller.state() == WORKING


@pytest.mark.parametrize(
    ("loss", "problem"),
    [
        ("deleted", "missing or empty, but was in use"),
        ("emptied", "missing or empty, but was in use"),
        ("cut short", "malformed"),
        ("garbled", "not a database"),
    ],
)
def test_a_lost_file_stops_start_up_and_the_audit_command(path, tmp_path, loss, problem):
    Store(Settings(database=str(path)))
    copy = Path(shutil.copy(path, tmp_path / "copy.db"))
    Path(f"{copy}-wal").touch()
    LOSSES[loss](copy)
    with pytest.raises(BadInput, match=problem):
        Service(database=str(copy))
    with pytest.raises(BadInput, match=problem):
        audit(setting=[f"database={copy}"])


def test_a_restart_does_not_hide_that_the_file_was_cut_short(path, tmp_path):
    Store(Settings(database=str(path)))
    elsewhere(path, "INSERT INTO launches VALUES ('', 0, zeroblob(999999))")
    caller = working(path)
    os.truncate(path, 20 * 4096)
    assert caller.state() == REFUSING
    left = shutil.copytree(path.parent, tmp_path / "left") / path.name
    with pytest.raises(BadInput, match="malformed"):
        Service(database=str(left))


@pytest.mark.parametrize("statement", ["", "CREATE TABLE theirs (x)"])
def test_the_audit_command_leaves_alone_a_file_that_is_no_store(tmp_path, statement):
    elsewhere(path := tmp_path / "other.db", statement)
    before = path.read_bytes()
    with pytest.raises(BadInput, match="holds no store"):
        audit(setting=[f"database={path}"])
    assert path.read_bytes() == before


def test_the_audit_command_names_a_damaged_entry(path, capsys):
    caller = working(path)
    audit(as_json=True, setting=[f"database={path}"])
    assert {json.loads(capsys.readouterr().out)["hook_instance"]} == caller.calls
    elsewhere(path, "UPDATE audit SET entry = substr(entry, 1, 100)")
    with pytest.raises(BadInput, match="entry 1 is damaged"):
        audit(setting=[f"database={path}"])


@contextmanager
def operator(database):
    with psycopg.connect(database.rpartition("/")[0] + "/postgres", autocommit=True) as connection:
        yield connection, database.rpartition("/")[2]


@only_postgresql
def test_a_server_that_drops_and_refuses_connections_is_used_again_afterwards(database):
    caller = working(database)
    with operator(database) as (server, name):
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.execute(
            "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = %s",
            [name],
        )
        assert caller.state() == REFUSING
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert caller.state() == WORKING
    caller.assert_nothing_lost(database)


@only_postgresql
def test_a_frozen_connection_is_given_up_for_a_new_one(database, impatient):
    caller = working(database)
    with operator(database) as (server, name), ExitStack() as thaw:
        for [pid] in server.execute("SELECT pid FROM pg_stat_activity WHERE datname = %s", [name]):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
                thaw.callback(os.kill, pid, signal.SIGCONT)
        assert caller.state() == WORKING


@only_postgresql
def test_a_server_that_does_not_answer_refuses_calls_until_it_does(database, impatient):
    caller = working(database)
    with psycopg.connect(database) as other:
        other.execute("LOCK audit, feedback, launches")
        assert caller.state() == REFUSING
    assert caller.state() == WORKING
    caller.assert_nothing_lost(database)
