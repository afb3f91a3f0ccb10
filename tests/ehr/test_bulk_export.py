import contextlib
import csv
import gzip
import itertools
import os
import random
import signal
import socket
import subprocess
import threading
import time
from email.utils import formatdate
from functools import partial

import pytest

from cds_service import assess
from cds_service.ehr.addresses import resolve_on_origin
from cds_service.ehr.bulk import transfers
from cds_service.ehr.bulk.export import base_of, download_export
from cds_service.settings import FhirServer, load_settings
from fhir_mapping.queries import OPTIONAL, REQUIRED
from scripts.processes import HEARTCARDS
from tests.harness.credentials import KEYS
from tests.harness.export_server import ExportServer, cut_short, ndjson, outcome
from tests.harness.memory import traced_memory
from tests.harness.peers import upload_synthea
from tests.harness.service import serving
from tests.support import shared
from user_input.errors import BadInput

WHOLE = sorted(map(ndjson, REQUIRED))
DOWN = [("", 503)] * 6


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(transfers, "sleep", taken.append)
    monkeypatch.setattr(transfers, "monotonic", lambda: time.monotonic() + sum(taken))
    return taken


@pytest.fixture
def ehr(pauses):
    with serving(ExportServer()) as app:
        yield app


@pytest.fixture
def storage():
    with serving(ExportServer()) as app:
        yield app


@pytest.fixture
def export(ehr, tmp_path):
    def run(level="", token="mine", **server):
        base = f"{ehr.origin}/fhir"
        settings = load_settings(fhir_servers=[{"url": base} | server])
        [listed] = settings.fhir_servers
        return download_export(base + level, listed, settings, tmp_path, token, run.said.append)

    run.said = []
    return run


@pytest.fixture
def backend(ehr, tmp_path):
    key = tmp_path / "key.pem"
    key.write_bytes(KEYS["ES384"].as_pem(private=True))
    return {"client_id": "us", "token_url": f"{ehr.origin}/token", "private_key_file": str(key)}


def contents(downloaded):
    return sorted(path.read_bytes() for path in downloaded.files)


@pytest.mark.parametrize(
    "level", ["", "/", "/$export", "/Patient/$export", "/Group/a.1", "/Group/a.1/$export"]
)
def test_a_source_is_exported_once_and_released(ehr, export, level):
    assert base_of("https://ehr.example/r4" + level) == "https://ehr.example/r4"
    assert contents(export(level)) == WHOLE
    path, headers = ehr.seen[0]
    whose = "Group/a.1" if "Group" in level else "Patient"
    assert path == f"/fhir/{whose}/$export?_type={','.join(REQUIRED + OPTIONAL)}"
    assert headers["Prefer"] == "respond-async"
    assert contents(export(level)) == WHOLE
    assert ehr.calls == [
        (name, "Bearer mine") for name in ("$export", "status", *REQUIRED, "delete")
    ]


@pytest.mark.parametrize(
    ("refuses", "said", "unread"),
    [
        ("MedicationDispense", "MedicationDispense is not supported", {"MedicationDispense"}),
        ("Patient", "_type is not supported", set(OPTIONAL) - {"Procedure"}),
    ],
)
def test_refused_types_are_left_out_and_named(ehr, export, refuses, said, unread):
    ehr.refuse = lambda types: refuses in types and (outcome(said), 400)
    ehr.manifest = {"output": ehr.items([*REQUIRED, "Procedure", "Claim"])}
    for _ in range(2):  # the second time from the disk
        assert contents(downloaded := export()) == sorted([*WHOLE, ndjson("Procedure")])
        assert set(downloaded.unread) == unread
    assert "MedicationDispense" in export.said[-1]


def test_polling_waits_as_asked(ehr, export, pauses):
    ehr.first["status"] = [
        ("", 202, {"Retry-After": "7", "X-Progress": "40%, at Ada Byron"}),
        ("", 429, {"Retry-After": formatdate(time.time() + 300, usegmt=True)}),
        (outcome("wait", code="transient"), 500),
        ("", 202, {"Retry-After": "soon"}),
    ]
    assert contents(export()) == WHOLE
    assert pauses == [7, pytest.approx(300, abs=20), 1, 1]
    assert "The server has done 40%." in export.said


def test_polling_has_a_limit(ehr, export):
    ehr.first["status"] = [("", 202, {"Retry-After": "18000"})] * 5
    with pytest.raises(ConnectionError, match="24 hours"):
        export()
    assert not ehr.bearers("delete")


def test_a_paged_manifest_with_warnings(ehr, export):
    warning = outcome("some are withheld", "warning").encode()
    link = [{"relation": "next", "url": f"{ehr.origin}/fhir/more"}]
    ehr.manifest = {"output": ehr.items(REQUIRED[:2]), "link": link}
    ehr.first["more"] = [{"output": ehr.items(REQUIRED[2:]), "outcome": [{"url": "files/notes"}]}]
    ehr.first["notes"] = [warning]
    assert contents(export()) == sorted([*WHOLE, warning])


@pytest.mark.parametrize(
    ("manifest", "first", "cause"),
    [
        ({}, {"status": [(outcome("disk full"), 500)]}, "500 .disk full"),
        ({"output": [{"type": "Patient", "url": "files/Patient"}]}, {}, "no Condition or"),
        ({"error": [{"url": "bad"}]}, {"bad": [outcome("lost rows", "fatal")]}, "lost rows"),
        ({"error": [{"url": "bad"}]}, {"bad": ["oops\n"]}, "error file"),
    ],
)
def test_a_failed_export_stops_before_any_record(ehr, export, manifest, first, cause):
    ehr.manifest = manifest
    ehr.first.update({name: list(answers) for name, answers in first.items()})
    with pytest.raises(BadInput, match=cause):
        export()
    assert ehr.bearers("delete") and not ehr.bearers("Patient")


@pytest.mark.parametrize(
    ("manifest", "first", "cause"),
    [
        ({}, {"status": ["<html>"]}, "malformed"),
        ({}, {"status": [("", 401)]}, "renew it"),
        ({}, {"status": [("", 403)]}, "may not be read"),
        ({}, {"status": [("", 202, {"Retry-After": "18000"})] * 5}, "24 hours"),
        ({"link": [{"relation": "next", "url": "status"}]}, {}, "circle"),
        ({}, {"Condition": [("", 403)] * 2}, "cannot be read"),
        ({}, {"Condition": [ndjson("Condition")[:-5]] * 6}, "truncated"),
        ({}, {"Condition": [("", 307, {"Location": "http://127.0.0.1:1/x"})]}, "export_origins"),
    ],
)
def test_a_job_that_we_give_up_on_is_saved_and_resumed(ehr, export, manifest, first, cause):
    ehr.manifest = manifest
    ehr.first.update({name: list(answers) for name, answers in first.items()})
    with pytest.raises(ConnectionError, match=f"{cause}.*is saved; --cancel-export"):
        export()
    assert not ehr.bearers("delete")
    ehr.manifest = {}
    assert contents(export()) == WHOLE
    assert [len(ehr.bearers(name)) for name in ("$export", "Patient", "delete")] == [1, 1, 1]


def test_a_wrong_setting_or_source_does_not_cost_the_saved_job(ehr, export, backend):
    ehr.first["status"] = list(DOWN)
    ehr.first["token"] = [({"error": "invalid_client"}, 400)]
    for options, cause in [
        ({}, "503"),
        ({"token": None, "backend": backend}, "invalid_client"),
        ({"backend": backend | {"private_key_file": __file__}}, "not an unencrypted"),
        ({"level": "/Group/other"}, "unfinished"),
    ]:
        with pytest.raises(ConnectionError, match=f"{cause}.*is saved"):
            export(**options)
    assert contents(export()) == WHOLE
    assert len(ehr.bearers("$export")) == 1


def test_a_protected_job_beside_the_base_needs_no_setting(ehr, export):
    ehr.job_path, ehr.token = "/api/bulk", "mine"
    ehr.first["Patient"] = [("", 307, {"Location": "/storage/Patient"})]
    assert contents(export()) == WHOLE
    paths = [path.rstrip("?") for path, _ in ehr.seen]
    assert paths[1] == paths[-1] == "/api/bulk/status" and "/storage/Patient" in paths
    assert {token for _, token in ehr.calls} == {"Bearer mine"}


@pytest.mark.parametrize(
    ("link", "url"),
    [
        ("/bulk/1", "https://ehr.example/bulk/1"),
        ("https://EHR.example:443/bulk/1", "https://EHR.example:443/bulk/1"),
        ("http://inside/r4/bulk/1", "https://ehr.example/fhir/bulk/1"),
        ("http://ehr.example/bulk/1", None),
        ("https://ehr.example:8443/bulk/1", None),
        ("//files.ehr.example/1", None),
        ("https://ehr.example@other.example/1", None),
        ("https://other.example\\@ehr.example/1", None),
        ("https://[/1", None),
    ],
)
def test_only_the_same_scheme_host_and_port_count_as_the_server(link, url):
    server = FhirServer("https://ehr.example/fhir", aliases=("http://inside/r4",))
    assert resolve_on_origin(server, link) == url


@pytest.fixture
def command(ehr, tmp_path):
    def start(*words, name=("population",)):
        arguments = [*name, f"{ehr.origin}/fhir", "--out", tmp_path / "out.csv", "--workers", "1"]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        variables = os.environ | {"FHIR_TOKEN": "mine"}
        # A suite that runs in the background inherits an ignored SIGINT.
        heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(
            [HEARTCARDS, *arguments, *words], env=variables, preexec_fn=heeding, **output
        )

    return start


def test_ctrl_c_saves_the_job_and_the_same_command_resumes_it(ehr, command, tmp_path):
    ehr.job_path, ehr.token = "/api/bulk", "mine"
    ehr.first["status"] = [("", 202, {"Retry-After": "60", "X-Progress": "5%"})]
    with command() as process:
        next(line for line in process.stdout if "5%" in line)
        process.send_signal(signal.SIGINT)
        assert "The export is saved" in process.stdout.read()
    assert "Continuing the earlier export" in command().communicate()[0]
    assert [len(ehr.bearers(name)) for name in ("$export", "Patient", "delete")] == [1, 1, 1]
    assert (tmp_path / "out.csv").exists() and not list(tmp_path.glob(".*scratch"))


@pytest.mark.parametrize("name", [("population",), ("cohort", "build")])
def test_a_saved_job_can_be_cancelled(ehr, command, tmp_path, name):
    def said(*words):
        return command(*words, name=name).communicate()[0]

    ehr.first.update(Condition=[("", 403)] * 2, delete=[("", 403)])
    assert "--cancel-export" in said()
    assert "was not deleted: the server answered 403" in said("--cancel-export")
    assert "The export is deleted" in said("--cancel-export")
    assert "no export is saved" in said("--cancel-export")
    assert ehr.bearers("delete") == ["Bearer mine"] * 2 and len(ehr.bearers("$export")) == 1
    assert list(tmp_path.iterdir()) == []


def test_no_token_goes_with_files_that_need_none(ehr, export):
    ehr.manifest = {"requiresAccessToken": False}
    export()
    assert ehr.bearers("Patient") == [None]


@pytest.mark.parametrize("redirected", [False, True])
def test_another_origin_must_be_listed_and_gets_no_token(ehr, storage, export, redirected):
    signed = ehr.items(origin=storage.origin, query="?signature=secret")
    if redirected:
        ehr.first["Patient"] = [("", 307, {"Location": signed[0]["url"]})] * 2
    else:
        ehr.manifest = {"output": signed}
    with pytest.raises(ConnectionError, match=f"{storage.origin},.*export_origins") as refusal:
        export()
    assert "secret" not in str(refusal.value) and not storage.calls
    assert contents(export(export_origins=[storage.origin])) == WHOLE
    assert {token for _, token in storage.calls} == {None}


def test_a_redirect_back_from_another_origin_gets_no_token(ehr, storage, export):
    ehr.first["Patient"] = [("", 307, {"Location": f"{storage.origin}/files/Patient"})]
    storage.first["Patient"] = [("", 307, {"Location": f"{ehr.origin}/fhir/files/Patient"})]
    export(export_origins=[storage.origin])
    first, returning = ehr.bearers("Patient")
    assert first and not returning


def test_five_redirects_are_followed_and_no_more(ehr, export):
    ehr.first["Patient"] = [("", 307, {"Location": "Patient"})] * 5
    ehr.first["Condition"] = [("", 307, {"Location": "Condition"})] * 6
    with pytest.raises(ConnectionError, match="redirects too many times"):
        export()
    assert len(ehr.bearers("Patient")) == len(ehr.bearers("Condition")) == 6


def test_a_token_is_renewed_only_once_for_a_request(ehr, export, backend):
    ehr.first["$export"] = [("", 401)] * 3
    with pytest.raises(BadInput, match="401; set FHIR_TOKEN"):
        export(token=None, backend=backend)
    assert ehr.bearers("$export") == ["Bearer t1", "Bearer t2"]


def test_the_status_url_must_be_on_the_server(ehr, storage, export):
    ehr.first["$export"] = [("", 202, {"Content-Location": f"{storage.origin}/fhir/status"})]
    with pytest.raises(ConnectionError, match="aliases"):
        export(export_origins=[storage.origin])
    assert contents(export(aliases=[f"{storage.origin}/fhir"])) == WHOLE
    assert not storage.calls and len(ehr.bearers("$export")) == 1


def test_a_refused_token_is_renewed(ehr, export, backend):
    ehr.first["Condition"] = [("", 401)]
    export(token=None, backend=backend)
    assert ehr.bearers("Condition") == ["Bearer t1", "Bearer t2"]


def test_an_expired_token_is_not_sent(ehr, export, backend):
    ehr.grant = {"expires_in": 0}
    export(token=None, backend=backend)
    assert ehr.bearers("Patient") != ehr.bearers("Condition")


def test_unusable_credentials_start_nothing(ehr, export, backend):
    ehr.first["token"] = [({"error": "invalid_client"}, 400)]
    ehr.grant = {"scope": "system/Patient.read system/Observation.read"}
    for cause in ("invalid_client", "scope does not cover all of Condition"):
        with pytest.raises(BadInput, match=cause):
            export(token=None, backend=backend)
    assert not ehr.bearers("$export")


@pytest.mark.parametrize(
    ("damage", "count"),
    [
        (cut_short, None),
        (lambda body: (gzip.compress(body)[:-6], {"Content-Encoding": "gzip"}), 3),
        (lambda body: body.partition(b"\n")[2], 3),
        (lambda body: body[:-5], None),
    ],
)
def test_a_truncated_file_is_never_kept(ehr, export, damage, count):
    ehr.manifest = {"output": [item | {"count": count} for item in ehr.items()]}
    ehr.first["Condition"] = [damage(ndjson("Condition")) for _ in range(7)]
    with pytest.raises(ConnectionError, match=r"cut short|truncated"):
        export()
    assert contents(export()) == WHOLE


def test_a_large_gzipped_file_is_streamed(ehr, export):
    line = b'{"resourceType":"Patient","id":"%s"}\n'
    body = b"".join(
        line % (random.Random(n).randbytes(50).hex().encode() * 40) for n in range(16000)
    )
    ehr.manifest = {"output": [item | {"count": None} for item in ehr.items()]}
    ehr.first["Patient"] = [(gzip.compress(body, 1), {"Content-Encoding": "gzip"})]
    with traced_memory() as memory:
        downloaded = export()
    assert max(path.stat().st_size for path in downloaded.files) == len(body)
    assert memory.peak < len(body) / 2  # the mock's own buffers take 10 MB a connection


def repeating(chunk, pause=0):
    """A body that ends only far beyond the point at which it should be refused."""
    return (time.sleep(pause) or chunk for _ in range(500))


@pytest.mark.parametrize(
    ("name", "chunk", "cause"),
    [
        ("status", b" \n" * 2**15, "too large"),
        ("Patient", b"x" * 2**16, "a line over the limit of 1 MiB"),
        ("Patient", ndjson("Patient") * 500, "far beyond its 3 resources"),
        ("Patient", gzip.compress((b" " * 999 + b"\n") * 1000), "100 times its size"),
    ],
    ids=["manifest", "line", "file", "bomb"],
)
def test_an_endless_answer_is_refused(ehr, export, tmp_path, monkeypatch, name, chunk, cause):
    monkeypatch.setenv("HEARTCARDS_MAX_BODY_MB", "1")
    ehr.first[name] = [repeating(chunk)]
    with pytest.raises(ConnectionError, match=cause):
        export()
    assert not any((tmp_path / "export-arriving").iterdir())


def test_a_file_with_no_count_and_no_end_stops_at_the_deadline(ehr, export, monkeypatch):
    monkeypatch.setattr(transfers, "monotonic", itertools.count(step=3600).__next__)
    ehr.manifest = {"output": [item | {"count": None} for item in ehr.items()]}
    ehr.first["Patient"] = [repeating(ndjson("Patient") * 500)]
    with pytest.raises(ConnectionError, match="24 hours"):
        export()


def test_an_endless_manifest_is_refused(ehr, export, monkeypatch):
    monkeypatch.setenv("HEARTCARDS_MAX_BODY_MB", "1")
    page = {"output": ehr.items(query="?" + "x" * 2**16)}
    ehr.first["status"] = [
        page | {"link": [{"relation": "next", "url": f"?{n}"}]} for n in range(9)
    ]
    with pytest.raises(ConnectionError, match="manifest is too large"):
        export()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(transfers, "_LEAST_TIMEOUT", 0)
    monkeypatch.setenv("HEARTCARDS_DEADLINE_SECONDS", "1")


def test_a_dripping_file_is_given_up_and_fetched_on_the_next_call(
    ehr, export, impatient, monkeypatch
):
    monkeypatch.delattr("signal.setitimer")  # as on Windows
    ehr.first["Condition"] = [repeating(b"\n", pause=0.05)]
    with pytest.raises(ConnectionError, match="next to nothing for over 1 s"):
        export()
    assert contents(export()) == WHOLE


def test_dripping_headers_are_given_up(tmp_path, impatient):
    def drip():
        with listener.accept()[0] as client, contextlib.suppress(OSError):
            for part in itertools.chain([b"HTTP/1.1 202 Accepted\r\nX: "], repeating(b"x", 0.05)):
                client.sendall(part)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        base = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings = load_settings(fhir_servers=[{"url": base}])
        with pytest.raises(ConnectionError, match="next to nothing"):
            download_export(base, settings.fhir_servers[0], settings, tmp_path, None, print)


def test_a_lapsed_link_is_read_again_from_the_manifest(ehr, export):
    ehr.first["Condition"] = [("", 403)]
    ehr.first["Observation"] = [("", 403)] * 2
    with pytest.raises(ConnectionError, match="403"):
        export()
    assert [len(ehr.bearers(name)) for name in ("status", "Patient", "Condition")] == [3, 1, 2]


@pytest.mark.parametrize(("status", "times"), [([], 1), ([("", 404)], 2)])
def test_resuming_keeps_whole_files_unless_the_job_expired(ehr, export, status, times):
    ehr.first["Observation"] = list(DOWN)
    with pytest.raises(ConnectionError, match="503"):
        export()
    ehr.manifest = {"output": ehr.items(REQUIRED[::-1], query="?signature=new")}
    ehr.first.update(status=list(status), delete=[("", 500)])
    assert contents(export()) == WHOLE
    assert len(ehr.bearers("$export")) == len(ehr.bearers("Patient")) == times


def test_an_export_from_sekmet_is_scored_as_its_bundles_are(sekmet, tmp_path):
    for path in shared("records/synthea-2021/_load-first").iterdir():
        upload_synthea(sekmet, path)
    expected = {}
    for path in sorted(shared("records/synthea-2021").glob("*.json.gz"))[:8]:
        [result] = assess(path, as_of="2021-06-01")
        expected[upload_synthea(sekmet, path)] = result.risk.percent
    out = tmp_path / "ranked.csv"
    options = ["--out", out, "--as-of", "2021-06-01", "--setting", f"fhir_servers={sekmet}"]
    subprocess.run([HEARTCARDS, "population", sekmet, *options], check=True, timeout=200)
    rows = csv.DictReader(out.read_text(encoding="utf-8-sig").splitlines())
    found = {row["patient"]: float(text) if (text := row["risk_percent"]) else None for row in rows}
    assert found == expected
    assert len(set(found.values())) > 3
