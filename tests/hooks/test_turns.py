"""Calls compute one at a time, however they came to be ready together."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from flask import request

from cds_service.assessment.assessor import Assessor
from cds_service.demo.app import create_imitation
from cds_service.hooks import turns
from cds_service.hooks.turns import Turn
from tests.harness.service import HOOK, Service, hook_request, serving, typical


class Crowd:
    """Notes how many were at work as each began."""

    def __init__(self):
        self.at_work, self.sizes = [], []

    def work(self):
        self.at_work.append(None)
        self.sizes.append(len(self.at_work))
        time.sleep(0.03)
        self.at_work.pop()


def test_calls_that_a_server_answers_together_are_assessed_in_turn(monkeypatch):
    calls, crowd, assess = 6, Crowd(), Assessor.assess
    monkeypatch.setattr(turns, "_PATIENCE_SECONDS", 60)
    server, all_have_asked = (
        create_imitation(typical().resources),
        threading.Barrier(calls, None, 60),
    )

    @server.before_request
    def answer_together():
        if request.path.endswith("Condition"):
            all_have_asked.wait()

    with serving(server), ThreadPoolExecutor(calls) as threads:
        base = f"{server.origin}/fhir"
        service = Service(fhir_servers=[base], deadline_seconds=120)
        prefetch = service.prefetch(typical().resources)
        del prefetch["conditions"]
        monkeypatch.setattr(Assessor, "assess", lambda *given: crowd.work() or assess(*given))

        def call(_):
            body = hook_request("p1", fhirServer=base, prefetch=prefetch)
            return service.app.test_client().post(HOOK, json=body).text

        assert all("10-year" in text for text in threads.map(call, range(calls)))
    assert crowd.sizes == [1] * calls


def test_nobody_leaves_a_long_line_that_is_moving():
    calls, crowd = 50, Crowd()

    def call(_):
        with Turn():
            crowd.work()

    with ThreadPoolExecutor(calls) as threads:
        list(threads.map(call, range(calls)))
    assert crowd.sizes == [1] * calls


def test_a_call_that_never_ends_holds_up_nobody_for_ever(monkeypatch):
    monkeypatch.setattr(turns, "_PATIENCE_SECONDS", 0.01)

    def call():
        with Turn():
            return "answered"

    with ThreadPoolExecutor(1) as threads, Turn():
        assert threads.submit(call).result(60) == "answered"
