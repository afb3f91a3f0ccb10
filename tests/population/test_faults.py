"""What a run makes of exports that are damaged, partial or oddly saved."""

import gzip
import json
import random
import re

import pytest

from cds_service import assess
from tests.harness.service import typical
from tests.population.folders import (
    AS_OF,
    assert_same,
    first,
    invented,
    rows_of,
    scored,
    write_ndjson,
)
from user_input.errors import BadInput


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_resource_has_the_effect_that_it_has_on_assess(seed, tmp_path, small_pieces):
    resources, chance = invented(), random.Random(seed)
    for each in chance.sample([each for each in resources if "subject" in each], 12):
        field = chance.choice([name for name in each if name not in ("resourceType", "id")])
        each[field] = chance.choice([None, 7, "?", {}, [], {"text": 3}])
    path = write_ndjson(tmp_path / "in/all.ndjson", resources)
    scored(path, tmp_path / "out.csv", partitions=3)
    assert_same(rows_of(tmp_path / "out.csv"), assess(path, as_of=AS_OF))


def test_a_malformed_resource_is_named_with_its_line(tmp_path, small_pieces):
    resources = invented()
    at = max(at for at, each in enumerate(resources) if each["resourceType"] == "Condition")
    resources[at]["onsetDateTime"] = 2001
    said = scored(write_ndjson(tmp_path / "in/all.ndjson", resources), tmp_path / "out.csv")
    assert f"all.ndjson, line {at + 1}: Condition could not be read" in said
    owner = resources[at]["subject"]["reference"][8:]
    assert [
        row["patient"]
        for row in rows_of(tmp_path / "out.csv")
        if "could not be read" in row["notes"]
    ] == [owner]


def test_each_malformed_resource_of_several_files_has_its_own_line(tmp_path, small_pieces):
    resources = invented()
    broken = [at for at, each in enumerate(resources) if "onsetDateTime" in each][:5]
    for at in broken:
        resources[at]["onsetDateTime"] = 2001
    path = write_ndjson(tmp_path / "in/a", resources)
    path.with_name("b").write_bytes(gzip.compress(b"\n" + path.read_bytes()))
    named = re.findall(r"in/(.), line (\d+)", scored(path.parent, tmp_path / "out.csv"))
    assert named == [(name, str(at + by)) for name, by in (("a", 1), ("b", 2)) for at in broken]


ERROR = {
    "resourceType": "OperationOutcome",
    "issue": [{"severity": "error", "diagnostics": "Disk on fire"}],
}
PAGE = {"resourceType": "Bundle", "link": [{"relation": "next", "url": "x"}]}
DELETED = {
    "resourceType": "Bundle",
    "entry": [{"request": {"method": "DELETE", "url": "Condition/1"}}],
}


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("all.ndjson", lambda data: data[:-9], r"all.ndjson, line {last}: not valid JSON"),
        ("all.ndjson", lambda data: data.replace(b"\n", b"\n\n}\n", 1), r"all.ndjson, line 3"),
        ("all.ndjson", lambda data: gzip.compress(data)[:-20], "truncated or damaged"),
        (
            "all.ndjson",
            lambda data: gzip.compress(data + b"[]"),
            "line {next}: not a FHIR resource",
        ),
        ("all.ndjson", lambda data: data.replace(b'"code', b'"\xffcode', 1), r"line \d.*utf-8"),
        ("errors", lambda _: json.dumps(ERROR).encode(), "not whole: Disk on fire"),
        ("page", lambda _: json.dumps(PAGE).encode(), "one page of several"),
        ("deleted", lambda _: json.dumps(DELETED).encode(), "lists deletions"),
        ("Condition.001.ndjson", lambda _: b"", "is empty, so Condition"),
        ("observation.2.ndjson.gz", lambda _: gzip.compress(b""), "is empty, so Observation"),
        ("more.ndjson", lambda _: b"Access denied", "more.ndjson"),
        (
            "manifest.json",
            lambda _: b'{"transactionTime": "", "request": "x?_since=2020"}',
            "incremental",
        ),
        (
            "manifest.json",
            lambda _: b'{"transactionTime": "", "output": [{"url": "a"}, {"url": "b"}]}',
            "lists 2 files, but the folder has 1",
        ),
        (
            "manifest.json",
            lambda _: b'\xef\xbb\xbf{"transactionTime": "", "request": "x?a\\u0026_since=2020"}',
            "incremental",
        ),
        (
            "manifest.json.gz",
            lambda _: gzip.compress(b'{"transactionTime": "", "request": "x?_since=2020"}'),
            "incremental",
        ),
        (
            "manifest.json",
            lambda _: b'{"transactionTime": "", "output": [{"url": "a"}], "error": [{"url": "b"}]}',
            "lists 2 files",
        ),
        ("manifest.json", lambda _: b'{"transactionTime": "", "output": [', "is malformed"),
        (
            "twin",
            lambda data: data.split(b"\n")[0].replace(b'"19', b'"18'),
            "two different Patients",
        ),
    ],
)
def test_what_might_hide_anyones_entries_stops_the_run(
    name, damage, message, tmp_path, small_pieces
):
    resources = invented()
    path = write_ndjson(tmp_path / "in/all.ndjson", resources)
    path.with_name(name).write_bytes(damage(path.read_bytes()))
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(
        BadInput, match=message.format(last=len(resources), next=len(resources) + 1)
    ):
        scored(path.parent, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out.csv"]


@pytest.mark.parametrize(
    "resource",
    [
        None,
        {"resourceType": "Condition", "id": "x", "subject": {"reference": "Patient/linda"}},
        {"resourceType": "Medication", "id": "x"},
        {"resourceType": "Bundle"},
        {"resourceType": "Basic"},
    ],
)
def test_a_failed_entry_gives_nobody_in_its_bundle_a_number(resource, tmp_path):
    failed = {"resource": resource, "response": {"status": "500"}} if resource else {"fullUrl": "x"}
    path, out = tmp_path / "bundle.json", tmp_path / "out.csv"

    def save(resources):
        entries = [*({"resource": each} for each in resources), failed]
        write_ndjson(path, [{"resourceType": "Bundle", "entry": entries}])
        assert {each.risk.status for each in assess(path, as_of=AS_OF)} == {"incomplete"}

    save(invented())
    with pytest.raises(BadInput, match="not whole: The Bundle has an entry that failed"):
        scored(path, out)
    save(each for each in invented() if "linda" in json.dumps(each))
    scored(path, out)
    assert [row["risk_status"] for row in rows_of(out)] == ["incomplete"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: ("\n" + text.replace("\n", "\n \n").rstrip()).encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_files_as_people_save_them(save, tmp_path, small_pieces):
    path = write_ndjson(tmp_path / "in/ALL.NDJSON", invented())
    expected = assess(path, as_of=AS_OF)
    path.write_bytes(save(path.read_text()))
    for name, text in {
        "README.md": "Notes",
        "empty.ndjson": "",
        "log.ndjson": '{"eventId": "kickoff"}',
        ".DS_Store": "?",
    }.items():
        path.with_name(name).write_text(text)
    for _ in range(2):  # the second time, the first's output is among the files
        said = scored(path.parent, path.with_name("out.csv"))
        assert "README.md" in said
        assert "empty.ndjson is empty" in said
        assert_same(rows_of(path.with_name("out.csv")), expected)


def test_a_type_in_capitals_is_not_dropped_in_silence(tmp_path):
    resources = invented()
    first(resources, "Condition")["resourceType"] = "CONDITION"
    said = scored(write_ndjson(tmp_path / "in/all.ndjson", resources), tmp_path / "out.csv")
    assert "Condition could not be read: its type is written CONDITION" in said
    [arjun] = [row for row in rows_of(tmp_path / "out.csv") if row["patient"] == "arjun"]
    assert "treated_hypertension" in arjun["unavailable"]


def test_a_mistyped_source_leaves_no_scratch_folder(tmp_path):
    with pytest.raises(FileNotFoundError):
        scored(tmp_path / "exprot", tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "warning",
    [
        {"link": [{"relation": "next", "url": "urn:more"}]},
        {"entry": [{"response": {"status": "500"}}]},
        {
            "entry": [
                {"resource": {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}}
            ]
        },
    ],
)
def test_a_bundles_warning_covers_the_bundles_inside_it(warning, tmp_path):
    inner = json.loads(json.dumps(typical().bundle()).replace("p1", "p2"))
    entries = [*typical().bundle()["entry"], {"resource": inner}, *warning.get("entry", ())]
    write_ndjson(
        tmp_path / "export/b.json", [{"resourceType": "Bundle", **warning, "entry": entries}]
    )
    with pytest.raises(BadInput, match=r"whole|failed|error"):
        scored(tmp_path / "export", tmp_path / "out.csv")
