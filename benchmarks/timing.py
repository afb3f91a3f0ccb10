"""Times our work and its peers' in turns, so that a change in the machine's pace hits all alike."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import requests

from benchmarks.bodies import AS_OF
from benchmarks.table import Row
from scripts.processes import HEARTCARDS, ROOT, free_port, running

Timer = Callable[[], float]  # does the work, and returns the seconds that it took

_CPU_SECONDS_A_ROUND = 0.4  # well above the clock's tick


class Peer(NamedTuple):
    name: str
    timer: Timer
    aim: float | None = None


def compared(work: str, ours: Timer, *peers: Peer, rounds: int = 5) -> Iterator[Row]:
    """Medians, after one round to warm up."""
    timers = [ours, *(peer.timer for peer in peers)]
    times = [[timer() for timer in timers] for _ in range(1 + rounds)][1:]
    seconds = statistics.median(each[0] for each in times)
    for at, peer in enumerate(peers, 1):
        ratio = statistics.median(each[0] / each[at] for each in times)
        yield Row(work, seconds, peer.name, ratio, peer.aim)


def elapsed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Server:
    def __init__(self, port: int, pid: int) -> None:
        self.origin = f"http://127.0.0.1:{port}"
        self.http = requests.Session()
        process = psutil.Process(pid)
        self._family = [process, *process.children(recursive=True)]

    def post(self, path: str, body: bytes, wanted: bytes, **headers: str) -> bytes:
        headers["Content-Type"] = "application/json"
        answer = self.http.post(self.origin + path, body, headers=headers).content
        assert wanted in answer, answer[:2000]
        return answer

    def cpu(self, *calls: Callable[[], object]) -> Timer:
        """The server's CPU for one of the calls, on average."""

        def timer() -> float:
            count, start = 0, self._cpu_seconds()
            while (used := self._cpu_seconds() - start) < _CPU_SECONDS_A_ROUND:
                count += len([call() for call in calls])
            return used / count

        return timer

    def cpu_to_post(self, path: str, bodies: list[bytes], wanted: bytes = b'"summary"') -> Timer:
        return self.cpu(*(partial(self.post, path, body, wanted) for body in bodies))

    def _cpu_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self._family)


@contextmanager
def started(*command: object) -> Iterator[Server]:
    port = free_port()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running([*command, "--port", port], port, cwd=ROOT, **quiet) as process:
        yield Server(port, process.pid)


@contextmanager
def our_service(*settings: str) -> Iterator[Server]:
    with TemporaryDirectory() as folder:
        flags = [f"--setting={each}" for each in (f"database={folder}/store.db", *settings)]
        with started(HEARTCARDS, "serve", "--as-of", AS_OF, *flags) as server:
            yield server


granian = partial(
    started, Path(sys.executable).with_name("granian"), "--interface=wsgi", "--blocking-threads=1"
)
flask_peers = partial(granian, "benchmarks.peers.receivers:app")
