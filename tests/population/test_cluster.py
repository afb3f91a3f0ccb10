"""What the user is told when a Dask cluster fails. Each test has its own, on loopback."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest

from cds_service.population.pipeline.cluster import cluster
from scripts.processes import free_port, running
from tests.population.folders import command, invented, write_ndjson

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def scheduler():
    port = free_port()
    impatient = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    with running([*DASK, "scheduler", "--port", port, *LOOPBACK], port, env=impatient) as process:
        yield process, f"tcp://127.0.0.1:{port}"


@contextmanager
def started(arguments, **options):
    with subprocess.Popen(arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_no_workers_and_then_no_scheduler_are_told(scheduler, tmp_path):
    process, address = scheduler
    source = write_ndjson(tmp_path / "in/all.ndjson", invented())
    arguments = command(source, tmp_path / "out.csv", "--scheduler", address)
    with started(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert "has no workers" in run.stdout.readline()
        process.kill()
        _, said = run.communicate(timeout=120)
    assert run.returncode == 1
    assert "the Dask scheduler was lost. Run the same command to resume" in said
    assert "Traceback" not in said


def test_a_task_that_kills_its_workers_is_told(scheduler, tmp_path):
    _, address = scheduler
    options = [*LOOPBACK, "--no-nanny", "--local-directory", tmp_path]
    with (
        started([*DASK, "worker", address, *options]),
        cluster(address, print) as run,
        pytest.raises(ChildProcessError, match="ended every Dask worker"),
    ):
        list(run([partial(os._exit, 1)]))
