import os
import signal
import stat
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from benchmarks.exports import write_export
from cds_service import assess
from scripts.processes import HEARTCARDS, free_port
from scripts.processes import running as process
from tests.harness.commands import printed
from tests.population.folders import (
    AS_OF,
    assert_same,
    command,
    invented,
    rows_of,
    run,
    scored,
    write_ndjson,
)
from tests.support import shared


@pytest.mark.parametrize("changed", [False, True])
def test_an_interrupted_run_resumes_unless_its_files_changed(changed, tmp_path, small_pieces):
    path, out = write_ndjson(tmp_path / "in/all.ndjson", invented()), tmp_path / "out.csv"
    counts = []

    def interrupting(steps, stage, count):
        counts.append(count)
        for done, step in enumerate(steps, 1):
            if len(counts) == 1 and done == 3:
                raise KeyboardInterrupt
            yield step

    with pytest.raises(KeyboardInterrupt):
        scored(path, out, progress=interrupting)
    assert not out.exists()
    assert stat.S_IMODE((tmp_path / ".out.csv.scratch").stat().st_mode) == 0o700
    if changed:
        path.write_text(path.read_text().replace("linda", "lydia"))
    assert ("Resuming" in scored(path, out, progress=interrupting)) != changed
    assert counts[1] == counts[0] - (0 if changed else 3)
    assert_same(rows_of(out), assess(path, as_of=AS_OF))
    assert not (tmp_path / ".out.csv.scratch").exists()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    write_export(sorted(shared("records/synthea-2021").glob("*.gz")), folder / "in", 400)
    run(folder / "in", folder / "expected.csv")
    return folder / "in", (folder / "expected.csv").read_bytes()


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_killed_run_leaves_no_workers_and_resumes(large, tmp_path):
    source, expected = large
    with subprocess.Popen(command(source, tmp_path / "out.csv", "--workers", 2)) as started:
        wait_for(lambda: any(tmp_path.glob(".*/work/read?")))
        children = psutil.Process(started.pid).children()
        started.kill()
    wait_for(lambda: all(not each.is_running() or each.status() == "zombie" for each in children))
    assert not (tmp_path / "out.csv").exists()
    assert "Resuming" in run(source, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == expected


def test_a_dask_cluster_gives_the_same_file_though_a_worker_is_killed(large, tmp_path):
    source, expected = large
    port = free_port()
    address, loopback = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    dask = [sys.executable, "-m", "dask"]
    worker = [
        *dask,
        "worker",
        address,
        *loopback,
        "--nthreads",
        "1",
        "--no-nanny",
        "--local-directory",
        tmp_path,
    ]
    with (
        process([*dask, "scheduler", "--port", port, *loopback], port),
        subprocess.Popen(worker) as doomed,
    ):
        started = subprocess.Popen(command(source, tmp_path / "out.csv", "--scheduler", address))
        try:
            wait_for(lambda: any(tmp_path.glob(".*/work/read?")))
        finally:
            os.kill(doomed.pid, signal.SIGKILL)
        assert not any(tmp_path.glob(".*/work/score*"))
        survivors = [subprocess.Popen(worker) for _ in range(2)]
        try:
            assert started.wait(120) == 0
        finally:
            for each in (started, *survivors):
                each.kill()
                each.wait()
    assert (tmp_path / "out.csv").read_bytes() == expected


# The command, but it waits for its standard input just before its result takes its place.
PAUSING = """
import os, sys
from cds_service.cli import main

def pause(event, arguments, result=sys.argv.pop(1)):
    if event == "os.rename" and os.path.basename(arguments[1]) == result:
        print("paused", flush=True)
        sys.stdin.read()

sys.addaudithook(pause)
main()
"""
WRITERS = {
    "population": ("out.csv", "population {0}/in --out out.csv --no-report --workers 2"),
    "cohort": ("out.csv", "cohort build {0}/in --start 2015-01-01 --end 2020-01-01 --out out.csv"),
    "compare": ("out.csv", "compare {0}/people.csv {0}/people.csv --out out.csv"),
    "trial": ("model.npz", "trial fit {0}/trial.csv --learner cox --no-report --out ."),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    scored(write_ndjson(folder / "in/all.ndjson", invented()), folder / "people.csv")
    printed("trial", "simulate", "--scenario=const", "--size=1000", "--out", folder / "trial.csv")
    return folder


@contextmanager
def paused(writer, inputs, folder, hangup=signal.SIG_DFL):
    result, arguments = WRITERS[writer]
    with subprocess.Popen(
        [sys.executable, "-c", PAUSING, result, *arguments.format(inputs).split()],
        cwd=folder,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, hangup),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as started:
        assert "paused\n" in started.stdout
        assert drafts(folder)
        yield started


def finish(writer, inputs, folder):
    arguments = WRITERS[writer][1].format(inputs).split()
    subprocess.run([HEARTCARDS, *arguments], cwd=folder, check=True)


def drafts(folder):
    return set(folder.rglob(".heartcards-*"))


@pytest.mark.parametrize(
    ("writer", "stop"),
    [*((writer, signal.SIGTERM) for writer in WRITERS), ("population", signal.SIGHUP)],
)
def test_a_stopped_command_leaves_no_draft(writer, stop, inputs, tmp_path):
    with paused(writer, inputs, tmp_path) as started:
        started.send_signal(stop)
        assert started.wait(60) == 128 + stop
        said = started.stdout.read()
    left = [each.name for each in tmp_path.iterdir()]
    if writer in ("population", "cohort"):
        assert left == [".out.csv.scratch"]
        assert ".out.csv.scratch: it holds patient data" in said
        finish(writer, inputs, tmp_path)
        assert [each.name for each in tmp_path.iterdir()] == ["out.csv"]
    else:
        assert left == []


def test_a_run_under_nohup_outlives_its_terminal(inputs, tmp_path):
    with paused("compare", inputs, tmp_path, hangup=signal.SIG_IGN) as started:
        started.send_signal(signal.SIGHUP)
        started.communicate()
    assert started.returncode == 0


@pytest.mark.parametrize("writer", ["population", "trial"])
def test_a_later_run_removes_a_killed_runs_draft(writer, inputs, tmp_path):
    with paused(writer, inputs, tmp_path) as started:
        started.kill()
        started.wait()
    assert drafts(tmp_path)
    finish(writer, inputs, tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == [WRITERS[writer][0]]


def test_a_draft_in_use_is_left_alone_and_one_without_a_lock_is_not(inputs, tmp_path):
    with paused("population", inputs, tmp_path) as started:
        in_use = drafts(tmp_path)
        (tmp_path / ".heartcards-earlier").mkdir()
        (tmp_path / ".heartcards-earlier/out.csv").write_text("patient")
        finish("compare", inputs, tmp_path)
        assert drafts(tmp_path) == in_use
        started.communicate()
    assert started.returncode == 0
    assert "risk_status" in rows_of(tmp_path / "out.csv")[0]
