"""Damaged and hostile exports, and a full disk."""

import errno
import gzip
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cds_service.population.pipeline import partitions, spills
from tests.fhir_mapping.fhir.test_bundles import VERSIONS, bundle_with
from tests.population.folders import command, invented, rows_of, scored, write_ndjson
from tests.support import TODAY
from user_input.errors import BadInput


def owner(each):
    return each.get("subject", each.get("patient", {})).get("reference", "")[8:] or each["id"]


RESOURCES = [each for each in invented() if owner(each) in ("arjun", "linda")]
LINES = [json.dumps(each).encode() for each in RESOURCES]
OF_EACH_TYPE = [7, True, "text", [7], {"text": 7}]


def places(node, path=()):
    items = node.items() if isinstance(node, dict) else enumerate(node)
    for key, value in items:
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


@st.composite
def of_another_type(draw, line):
    """Unlike another value of the same type, this is damage that a reader can see."""
    whole = parent = json.loads(line)
    *path, key = draw(st.sampled_from([*places(whole)]))
    for step in path:
        parent = parent[step]
    usual = int if type(parent[key]) is float else type(parent[key])
    parent[key] = draw(st.sampled_from([x for x in OF_EACH_TYPE if type(x) is not usual]))
    return json.dumps(whole).encode()


def damaged(line):
    at = st.integers(1, len(line) - 1)
    junk = st.sampled_from([b"\0" * 9, b"\xff", b"\n", b"[" * 5000, line])
    spliced = st.builds(lambda at, junk: line[:at] + junk + line[at:], at, junk)
    return st.one_of(
        at.map(lambda at: line[:at]),
        spliced.filter(_is_not_json),
        *[of_another_type(line) for _ in range(4)],
    )


def _is_not_json(line):
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return True
    return False


def rows_from(lines, folder):
    (folder / "all.ndjson").write_bytes(b"\n".join(lines))
    (out := folder / "out.csv").unlink(missing_ok=True)
    scored(folder / "all.ndjson", out, partitions=2)
    return {row["patient"]: row for row in rows_of(out)}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    rows = rows_from(LINES, folder)
    assert [row["risk_estimated"] for row in rows.values()] == ["false", "false"]
    return folder, rows


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_damaged_line_never_changes_a_number_in_silence(sound, data):
    folder, expected = sound
    at = data.draw(st.integers(0, len(LINES) - 1))
    try:
        rows = rows_from([*LINES[:at], data.draw(damaged(LINES[at])), *LINES[at + 1 :]], folder)
    except BadInput:
        assert [path.name for path in folder.iterdir()] == ["all.ndjson"]
        return
    assert rows.keys() == expected.keys()
    for patient, row in rows.items():
        for number, flag in (("risk_percent", "risk"), ("arr_percent", "benefit")):
            if row[number] not in ("", expected[patient][number]):
                assert patient == owner(RESOURCES[at])
                assert row[f"{flag}_estimated"] == "true" and row["notes"]


def bomb(text, megabytes=2000):
    return gzip.compress(text * (2**20 // len(text))) * megabytes


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not cap memory")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: bomb(b"\0"), "larger than the limit of 256 MiB"),
        (lambda: bomb(b'{"resourceType":"Claim"}\n'), "over the limit of 100 times its size"),
        (lambda: gzip.compress(b'{"id":"') + bomb(b"x"), "a line over the limit of 256 MiB"),
        (lambda: b'{"resourceType":"Patient","a":' + b"[" * 10**6, "line 1: the JSON is nested"),
        (lambda: b'{"transactionTime":"","a":' + b"[" * 10**6, "manifest is malformed"),
    ],
)
def test_hostile_input_is_refused_within_a_gigabyte(content, message, tmp_path):
    (tmp_path / "in.json").write_bytes(content())
    ended = subprocess.run(
        command(tmp_path / "in.json", tmp_path / "out.csv", "--workers", 1),
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves address space
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
    )
    assert (ended.returncode, "Traceback" in ended.stderr) == (1, False)
    assert message in ended.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.json"]


def test_nesting_near_the_limit_is_read_or_refused(tmp_path):
    """Some depths can be decoded, and not encoded again inside a Bundle."""
    start = b'{"resourceType":"Bundle","entry":[{"resource":{"resourceType":"Condition",'
    start += b'"subject":{"reference":"Patient/linda"},"modifierExtension":[{'
    with pytest.raises(BadInput, match="nested too deeply"):
        for depth in range(440, 510):
            nested = start + b'"extension":[{' * depth + b"}]" * depth + b"}]}}]}"
            rows_from([*LINES, nested], tmp_path)


def test_one_patients_entries_have_a_limit(tmp_path, monkeypatch, small_pieces):
    monkeypatch.setattr(partitions, "MAX_BYTES", 2 * spills.LARGEST)
    assert rows_from(LINES, tmp_path)
    with pytest.raises(BadInput, match="entries of patient arjun are over the limit"):
        rows_from(LINES + LINES[1:3] * 100, tmp_path)


def test_a_pipe_is_neither_read_nor_replaced(tmp_path):
    path = write_ndjson(tmp_path / "in/all.ndjson", RESOURCES)
    os.mkfifo(pipe := path.with_name("pipe"))
    with pytest.raises(BadInput, match="pipe or a device"):
        scored(path.parent, tmp_path / "out.csv")
    with pytest.raises(BadInput, match="must be a file"):
        scored(path, tmp_path / "out.csv", report=pipe)


def test_the_report_does_not_replace_an_input(tmp_path):
    path = write_ndjson(tmp_path / "in/all.ndjson", RESOURCES)
    with pytest.raises(BadInput, match="one of the inputs"):
        scored(path.parent, tmp_path / "out.csv", report=path)


@pytest.mark.parametrize("name", ["plan", "read2.0", "common", "score1.rows", "out.html"])
def test_a_full_disk_is_named_loses_nothing_and_can_be_resumed(
    name, tmp_path, monkeypatch, small_pieces
):
    path = write_ndjson(tmp_path / "in/all.ndjson", invented())
    scored(path, tmp_path / "expected.csv")
    outputs = out, report = tmp_path / "out.csv", tmp_path / "out.html"
    for each in outputs:
        each.write_text("earlier")
    usual = Path.replace

    def filling(draft, target):
        if target.name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return usual(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", filling)
        with pytest.raises(OSError, match=f"{name}: No space left.*same command") as failure:
            scored(path, out, report=report)
    assert ".heartcards-" not in str(failure.value)
    assert not list(tmp_path.rglob(".heartcards-*"))
    assert [each.read_text() for each in outputs] == ["earlier", "earlier"]
    assert ("Resuming" in scored(path, out, report=report)) == (name != "plan")
    assert out.read_bytes() == (tmp_path / "expected.csv").read_bytes()


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.ndjson"])
def test_a_table_that_outgrows_the_disk_leaves_the_earlier_one(name, tmp_path):
    path, out = write_ndjson(tmp_path / "in/all.ndjson", invented()), tmp_path / name
    scored(path, out)
    expected, usual = out.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    out.write_text("earlier")

    def then_full(steps, stage, count):
        yield from steps
        if stage == "Assessing":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))

    try:
        with pytest.raises(OSError, match=f"{name}: .*too large.*same command"):
            scored(path, out, progress=then_full)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert out.read_text() == "earlier"
    assert not list(tmp_path.rglob(".heartcards-*"))
    assert "Resuming" in scored(path, out)
    assert out.read_bytes() == expected


@pytest.mark.parametrize(("kind", "entries", "counted"), VERSIONS)
def test_the_version_that_counts_is_the_one_that_assess_takes(tmp_path, kind, entries, counted):
    source = write_ndjson(tmp_path / "in/bundle.json", [bundle_with(*entries, kind=kind)])
    scored(source.parent, tmp_path / "out.csv", as_of=TODAY)
    assert rows_of(tmp_path / "out.csv")[0]["prior_cvd"] == json.dumps(counted)


def test_a_searchset_short_of_its_total_is_not_scored(tmp_path):
    bundle = bundle_with(kind="searchset") | {"total": 99}
    scored(write_ndjson(tmp_path / "in/bundle.json", [bundle]).parent, tmp_path / "out.csv")
    assert rows_of(tmp_path / "out.csv")[0]["risk_status"] == "incomplete"
