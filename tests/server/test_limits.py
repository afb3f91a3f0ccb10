"""Hostile input meets a real service: a clear refusal, bounded memory, and the next call works."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice, repeat

import pytest

from cds_service.demo.app import create_imitation
from cds_service.ehr.client import MOST_SESSIONS
from cds_service.hooks import auth
from tests.harness.credentials import ISSUER, KEYS, PUBLIC_URL, bearer
from tests.harness.hostile import (
    HABITS,
    MIB,
    PATIENCE,
    answer_on,
    bomb,
    dripping,
    misbehaving,
    real_service,
    reply,
)
from tests.harness.service import (
    HOOK,
    Service,
    hook_request,
    searchset,
    serving,
    typical,
    why_not_assessed,
)

LARGEST = 8
GROWTH = 20 * LARGEST
FEEDBACK = f"{HOOK}/feedback"
CHUNKED = {"Transfer-Encoding": "chunked"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
BUNDLE = b'<Bundle xmlns="http://hl7.org/fhir">'
NESTED = b'{"a":' * 100_000
LAUGHS = b"".join(b'<!ENTITY e%d "%s">' % (n + 1, b"&e%d;" % n * 10) for n in range(12))


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def sized(path, body):
    return path, {"Content-Length": len(body)}, [body]


def bad_requests():
    """Path, headers and pieces; the status, and what the answer names."""
    huge, short = {"Content-Length": 2**40}, {"Content-Length": 1000}
    entities = b'<!DOCTYPE a [<!ENTITY e0 "ha">%s]>%s&e12;</Bundle>' % (LAUGHS, BUNDLE)
    external = b'<!DOCTYPE a [<!ENTITY e SYSTEM "absent.txt">]>%s&e;</Bundle>' % BUNDLE
    deep = (
        BUNDLE
        + b"<entry><resource><Bundle>" * 20_000
        + b"</Bundle></resource></entry>" * 20_000
        + b"</Bundle>"
    )
    return {
        "oversized": ((HOOK, huge, repeat(b" " * MIB)), 413, "max_body_mb"),
        "endless chunks": ((HOOK, CHUNKED, repeat(chunk(b" " * MIB))), 413, "max_body_mb"),
        "endless feedback": ((FEEDBACK, CHUNKED, repeat(chunk(b" " * MIB))), 413, "1 MiB"),
        "nested call": (sized(HOOK, NESTED), 400, "nested"),
        "nested feedback": (sized(FEEDBACK, NESTED), 400, "recursion"),
        "nested JSON": (sized("/assess", NESTED), 400, "nested"),
        "nested XML": (sized("/assess", deep), 400, "nested"),
        "XML entities": (sized("/assess", entities), 400, "DTD"),
        "external entity": (sized("/assess", external), 400, "DTD"),
        "gzip bomb": (sized("/assess", bomb(900)), 400, "limit"),
        "gzipped call": (sized(HOOK, bomb(900)), 400, "JSON"),
        "dripping call": ((HOOK, short, dripping(b"{")), 408, "deadline_seconds"),
        "dripping form": (("/app/calculator", short | FORM, dripping(b"a")), 408, "in time"),
    }


BAD_SERVERS = {
    "silent": "deadline_seconds",
    "dripping-headers": "deadline_seconds",
    "dripping-body": "deadline_seconds",
    "endless-body": "max_body_mb",
    "gzip-bomb": "max_body_mb",
    "nested": "not FHIR JSON",
    "endless-pages": "max_pages",
    "endless-redirects": "302",
}


@pytest.fixture(scope="module")
def origin():
    with misbehaving() as origin:
        yield origin


@pytest.fixture(scope="module")
def running_service(origin, tmp_path_factory):
    servers = [f"{origin}/{habit}" for habit in HABITS]
    limits = {"max_body_mb": LARGEST, "deadline_seconds": 2, "max_pages": 20}
    with real_service(tmp_path_factory.mktemp("limits"), fhir_servers=servers, **limits) as service:
        yield service


@pytest.fixture
def service(running_service):
    with running_service.capped(GROWTH):
        yield running_service
    assert running_service.works()


@pytest.mark.parametrize("name", bad_requests())
def test_a_hostile_request_is_refused(service, name):
    request, expected, named = bad_requests()[name]
    status, text = service.send(*request)
    assert (status, named in text) == (expected, True), text


@pytest.mark.parametrize("habit", BAD_SERVERS)
def test_a_hostile_fhir_server_is_a_failed_read(service, origin, habit):
    status, text = service.call(fhirServer=f"{origin}/{habit}")
    assert (status, "was not assessed" in text) == (200, True), text
    assert BAD_SERVERS[habit] in text.replace("\\", "")


def test_a_client_that_stalls_is_hung_up_on(service):
    with service.begin(HOOK, {"Content-Length": 4 * MIB}) as connection:
        assert answer_on(connection)[0] == 408
        assert connection.recv(1) == b""


@pytest.mark.parametrize("padding", [0, 2 * MIB])
def test_a_chunked_call_is_read_whole(service, padding):
    body = b" " * padding + json.dumps(hook_request(prefetch=service.prefetch)).encode()
    assert service.send(HOOK, CHUNKED, map(chunk, (body[:9], body[9:], b"")))[0] == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_record_that_is_cut_off_between_lines_is_not_scored(service, chunked):
    chart = typical()
    chart.condition("snomed 15777000")
    chart.order("text Amoxicillin", 100, status="completed")
    lines = b"".join(json.dumps(each).encode() + b"\n" for each in chart.resources)
    assert '"scored"' in service.post("/assess", lines)[1]
    headers = CHUNKED if chunked else {"Content-Length": len(lines) + 100}
    with service.begin("/assess", headers) as connection:
        connection.sendall(chunk(lines) if chunked else lines)
        connection.shutdown(socket.SHUT_WR)
        assert b'"scored"' not in connection.makefile("rb").read()


@pytest.mark.parametrize("kind", ["plain", "zipped", "pulled"])
def test_many_large_calls_at_once_do_not_fill_the_memory(service, origin, kind):
    large, zipped = b" " * (LARGEST * MIB), bomb(LARGEST)
    calls = {
        "plain": lambda _: service.post(HOOK, large),
        "zipped": lambda _: service.post("/assess", zipped),
        "pulled": lambda _: service.call(fhirServer=f"{origin}/endless-body"),
    }
    with ThreadPoolExecutor(40) as threads:
        answers = list(threads.map(calls[kind], range(40)))
    assert all(status in (400, 408, 503) or "was not assessed" in text for status, text in answers)


@pytest.mark.parametrize("habit", ["dripping-headers", "dripping-body", "gzip-bomb", "nested"])
def test_a_hostile_source_of_keys_or_tokens_is_given_up_on(
    origin, habit, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(auth, "_TIMEOUT", 0.5)
    url = f"{origin}/{habit}"
    trusting = Service(public_url=PUBLIC_URL, clients=[{"issuer": ISSUER, "jwks_url": url}])
    assert trusting.call(headers=bearer(HOOK)).status_code == 401
    causes = {"gzip-bomb": "too_large", "nested": "RecursionError"}
    assert caplog.records[0].cause == causes.get(habit, "deadline")

    (tmp_path / "key.pem").write_bytes(KEYS["ES384"].as_pem(private=True))
    backend = {"client_id": "us", "token_url": url, "private_key_file": str(tmp_path / "key.pem")}
    pulling = Service(fhir_servers=[{"url": url, "backend": backend}], deadline_seconds=2)
    assert "no access token" in why_not_assessed(pulling.call(fhirServer=url))


def test_slow_servers_starve_no_other_call(tmp_path):
    """Each of five servers holds all the calls that it may, and one more is turned away."""
    released = threading.Event()
    names = [f"slow{number}" for number in range(5)]
    habits = dict.fromkeys(names, lambda _: released.wait(PATIENCE) and reply(searchset()))
    with (
        misbehaving(habits) as origin,
        serving(create_imitation(typical().resources)) as healthy,
        ThreadPoolExecutor(1000) as threads,
    ):
        slow, prompt = [f"{origin}/{name}" for name in names], f"{healthy.origin}/fhir"
        with real_service(tmp_path, fhir_servers=[*slow, prompt], deadline_seconds=600) as service:
            most = {key: each for key, each in service.prefetch.items() if key != "conditions"}
            calls = [
                threads.submit(service.call, fhirServer=url, prefetch=most)
                for url in slow * (MOST_SESSIONS + 1)
            ]
            for turned_away in islice(as_completed(calls), len(slow)):
                assert "too many calls" in turned_away.result()[1]
            assert service.works()
            assert service.send("/health", {}, method="GET")[0] == 200
            assert service.call(fhirServer=prompt)[0] == 200
            assert sum(call.done() for call in calls) == len(slow)
            released.set()
            scored = sum("10-year" in call.result()[1] for call in calls)
            assert scored == len(slow) * MOST_SESSIONS
