"""Server CPU for the app's pages, beside the hook on the same record or Flask alone.

The patient's handout has no row: it is part of every page and update.
"""

import json
import logging
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlencode

import psutil
import requests
from flask import Flask, Response, redirect, request

from benchmarks.bodies import AS_OF, charts, hook_body, hook_request
from benchmarks.table import Row
from cds_service.hooks.protocol import SERVICE
from fhir_mapping.queries import queries
from scripts.processes import HEARTCARDS, ROOT, free_port, running
from tests.service.harness import serving
from valuesets.index import load

SIZES = (50, 500, 5000)
ROUNDS = 3
CPU_SECONDS_A_ROUND = 0.4  # well above the clock's tick
_SCORE = re.compile(r'role="status"><b>([\d.]+%)')
_TYPED = {"age": "60", "sex": "male", "smoking": "heavy", "total_cholesterol": "5.6"}


class Server:
    def __init__(self, port: int, pid: int) -> None:
        self.origin = f"http://127.0.0.1:{port}"
        self.http = requests.Session()
        self._process = psutil.Process(pid)

    def page(self, path: str, fields: dict[str, str] | None = None) -> requests.Response:
        """It must hold a score."""
        response = self.http.request("POST" if fields else "GET", self.origin + path, data=fields)
        assert _SCORE.search(response.text), response.text[:2000]
        return response

    def hook(self, body: bytes) -> str:
        cards = self.http.post(f"{self.origin}/cds-services/{SERVICE}", body).json()["cards"]
        return str(cards[0]["summary"])

    def cpu_seconds_a_call(self, call: Callable[[], object]) -> float:
        family = [self._process, *self._process.children(recursive=True)]

        def used() -> float:
            return sum(sum(each.cpu_times()[:2]) for each in family)

        call()
        calls, start = 0, used()
        while used() - start < CPU_SECONDS_A_ROUND:
            call()
            calls += 1
        return (used() - start) / calls


Work = tuple[Server, Callable[[], object]]


@contextmanager
def _started(*command: object) -> Iterator[Server]:
    port = free_port()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running([*command, "--port", port], port, cwd=ROOT, **quiet) as process:
        yield Server(port, process.pid)


def _row(work: str, ours: Work, peer: str, theirs: Work) -> Row:
    rounds = [
        [server.cpu_seconds_a_call(call) for server, call in (ours, theirs)] for _ in range(ROUNDS)
    ]
    seconds = statistics.median(own for own, _ in rounds)
    return Row(work, seconds, peer, statistics.median(own / other for own, other in rounds))


def fixed_page() -> Flask:
    """Answers every form with the page that was last PUT."""
    app, pages = Flask("fixed"), []

    @app.route("/app/calculator", methods=["PUT", "POST"])
    def page() -> bytes:
        if request.method == "PUT":
            pages.append(request.get_data())
        return pages[-1] if request.form else b""

    return app


def _ehr(patient: str, answers: dict[str, bytes]) -> Flask:
    """Lets anyone in, and answers each query with what the hook is sent as prefetch."""
    ehr = Flask("ehr")
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    keys = {unquote(query.path(patient)): query.key for query in queries(load(), "auto")}

    @ehr.get("/authorize")
    def authorize() -> object:
        answer = urlencode({"state": request.args["state"], "code": "any"})
        return redirect(f"{request.args['redirect_uri']}?{answer}")

    @ehr.post("/token")
    def token() -> dict[str, str]:
        return {"access_token": "any", "token_type": "bearer", "patient": patient}

    @ehr.get("/fhir/<path:path>")
    def read(path: str) -> Response:
        asked = unquote(f"{path}?{request.query_string.decode()}").removesuffix("?")
        return Response(answers[keys[asked]], content_type="application/fhir+json")

    return ehr


def rows(records: Path, full: bool) -> Iterator[Row]:
    chart = next(charts(records / "synthea-2019"))
    patient, answers = chart[0]["id"], dict[str, bytes]()
    with TemporaryDirectory() as folder, serving(_ehr(patient, answers)) as ehr:
        base = f"{ehr.origin}/fhir"
        smart = {"authorize_url": f"{ehr.origin}/authorize", "token_url": f"{ehr.origin}/token"}
        servers = json.dumps([{"url": base, "smart": {"client_id": "app", **smart}}])
        settings = (f"--setting=database={folder}/store.db", f"--setting=fhir_servers={servers}")
        with _started(HEARTCARDS, "serve", "--as-of", AS_OF, *settings) as ours:
            for size in SIZES:
                body = hook_body(chart, size)
                for key, answer in json.loads(body)["prefetch"].items():
                    answers[key] = json.dumps(answer).encode()
                yield from _with_record(ours, size, base, patient, body)
            yield _calculator(ours)


def _with_record(ours: Server, size: int, base: str, patient: str, body: bytes) -> Iterator[Row]:
    launch = partial(ours.page, f"/app/launch?{urlencode({'iss': base, 'launch': 'any'})}")
    opened = launch()
    assert _SCORE.findall(opened.text)[0] in ours.hook(body), "the app read another record"
    unfetched = json.dumps(hook_request(patient) | {"fhirServer": base}).encode()
    yield _row(
        f"App: sign-in and first page, {size:,} resources, CPU",
        (ours, launch),
        "Our hook, reading the same record from the server",
        (ours, partial(ours.hook, unfetched)),
    )
    path = opened.url.removeprefix(ours.origin)
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', opened.text))
    pressures = cycle(map(str, range(131, 170)))
    yield _row(
        f"App: an update, {size:,} resources, CPU",
        (ours, lambda: ours.page(path, hidden | {"systolic_bp": next(pressures)})),
        "Our hook, with the same record prefetched",
        (ours, partial(ours.hook, body)),
    )


def _calculator(ours: Server) -> Row:
    path, granian = "/app/calculator", Path(sys.executable).with_name("granian")
    options = ("--interface=wsgi", "--blocking-threads=1", "--factory")
    with _started(granian, *options, "benchmarks.app:fixed_page") as floor:
        floor.http.put(floor.origin + path, ours.page(path, _TYPED).content)
        return _row(
            "App: an update of the calculator, CPU",
            (ours, partial(ours.page, path, _TYPED)),
            "Flask returning the same HTML",
            (floor, partial(floor.page, path, _TYPED)),
        )
