import gzip
import json
import pickle
import random
import re
import subprocess
import sys

import pyarrow.parquet
import pytest
from fhir.resources.R4B.riskassessment import RiskAssessment

from benchmarks.exports import exported
from cds_service import Settings, assess
from cds_service.population.job import Request
from cds_service.population.run import Run
from tests.population.folders import (
    AS_OF,
    assert_same,
    invented,
    rows_of,
    run,
    scored,
    write_ndjson,
)
from tests.support import shared
from valuesets.errors import BadInput

pytestmark = pytest.mark.xdist_group("population")


def first(resources, kind):
    return next(each for each in resources if each["resourceType"] == kind)


@pytest.fixture(scope="module")
def synthea():
    bundles = sorted(shared("records").glob("synthea*/*.json*"))
    return bundles, [each for path in bundles for each in assess(path, as_of=AS_OF)]


def test_every_synthea_bundle_gives_what_assess_gives(synthea, tmp_path):
    bundles, expected = synthea
    (tmp_path / "in").mkdir()
    for number, path in enumerate(bundles):
        (tmp_path / "in" / str(number)).symlink_to(path)
    run(tmp_path / "in", tmp_path / "out.csv", "--workers", 2)
    rows = rows_of(tmp_path / "out.csv")
    assert len(rows) == 99
    assert_same(rows, expected)
    risks = [float(row["risk_percent"] or -1) for row in rows]
    assert risks == sorted(risks, reverse=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out.csv", "out.html"]


def test_order_partitions_and_workers_change_nothing(synthea, tmp_path):
    bundles, expected = synthea
    lines = [line for path in bundles for own in exported(path).values() for line in own]
    outputs = set()
    for seed, options in enumerate(
        (("--workers", 1, "--partitions", 1), ("--workers", 3, "--partitions", 17))
    ):
        random.Random(seed).shuffle(lines)
        (folder := tmp_path / str(seed)).mkdir()
        (folder / "a.txt").write_bytes(b"".join(lines[9000:]))
        (folder / "b").write_bytes(gzip.compress(b"".join(lines[:9000]), 1))
        run(folder, tmp_path / "out.csv", *options)
        outputs.add((tmp_path / "out.csv").read_bytes())
    assert len(outputs) == 1
    assert_same(rows_of(tmp_path / "out.csv"), expected)


@pytest.mark.parametrize("name", ["bulk/export-12-patients", "ips"])
def test_published_records(name, tmp_path):
    files = sorted(shared(f"records/{name}").iterdir())
    scored(files[0].parent, tmp_path / "out.csv")
    assert_same(rows_of(tmp_path / "out.csv"), assess(*files, as_of=AS_OF))


def test_each_gp_connect_record(tmp_path):
    for path in shared("records/gp-connect-stu3").iterdir():
        scored(path, tmp_path / "out.csv")
        assert_same(rows_of(tmp_path / "out.csv"), assess(path, as_of=AS_OF))


def test_the_export_without_observations_is_refused(tmp_path):
    with pytest.raises(BadInput, match="no Observation resources"):
        scored(shared("records/bulk/smart-13-patients-no-observations"), tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def by_identifier(resources):
    for each in resources:
        if each["resourceType"] == "Patient":
            each["identifier"] = [{"system": "urn:test", "value": each["id"].upper()}]
        elif "subject" in each:
            each["subject"] = {
                "identifier": {
                    "system": "urn:test",
                    "value": each["subject"]["reference"][8:].upper(),
                }
            }


def merged(resources, keep_old=False):
    for patient in [each for each in resources if each["resourceType"] == "Patient"]:
        old = f"old-{patient['id']}"
        if keep_old:
            resources.append(patient | {"id": old})
        patient["link"] = [{"type": "replaces", "other": {"reference": f"Patient/{old}"}}]
    for each in resources[::2]:
        if "subject" in each:
            each["subject"] = {"reference": each["subject"]["reference"].replace("/", "/old-")}


def absolute(resources):
    for each in resources[::2]:
        if "subject" in each:
            each["subject"] = {
                "reference": f"https://ehr.example/r4/{each['subject']['reference']}/_history/2"
            }


def shared_medications(resources):
    for number, each in enumerate(list(resources)):
        if code := each.pop("medicationCodeableConcept", None):
            each["medicationReference"] = {"reference": f"Medication/m{number}"}
            resources.append({"resourceType": "Medication", "id": f"m{number}", "code": code})


def corrected(resources):
    """A later version, whose code says nothing, supersedes a wrong diagnosis."""
    condition = first(resources, "Condition")
    diabetes = {"coding": [{"system": "http://hl7.org/fhir/sid/icd-10", "code": "E11"}]}
    resources.append(condition | {"id": "x", "meta": {"versionId": "1"}, "code": diabetes})
    resources.append(
        condition | {"id": "x", "meta": {"versionId": "2"}, "code": {"text": "Sprained ankle"}}
    )


def with_urns(resources):
    """Patients in one Bundle, and their entries in another that knows them only by fullUrl."""
    entries = [{"fullUrl": f"urn:uuid:u-{each['id']}", "resource": each} for each in resources]
    for each in resources:
        if "subject" in each:
            each["subject"] = {
                "reference": each["subject"]["reference"].replace("Patient/", "urn:uuid:u-")
            }
    resources[:] = [
        {
            "resourceType": "Bundle",
            "entry": [
                each
                for each in entries
                if (each["resource"]["resourceType"] == "Patient") == wanted
            ],
        }
        for wanted in (True, False)
    ]


@pytest.mark.parametrize(
    "change",
    [
        by_identifier,
        merged,
        lambda each: merged(each, True),
        absolute,
        shared_medications,
        corrected,
        with_urns,
    ],
)
def test_entries_find_their_patient_across_partitions(change, tmp_path, small_pieces):
    resources = invented()
    expected = assess(write_ndjson(tmp_path / "plain.ndjson", resources), as_of=AS_OF)
    change(resources)
    random.Random(0).shuffle(resources)
    scored(write_ndjson(tmp_path / "in/all.ndjson", resources), tmp_path / "out.csv", partitions=7)
    assert_same(
        [row for row in rows_of(tmp_path / "out.csv") if not row["patient"].startswith("old-")],
        expected,
    )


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


def test_a_worker_in_another_folder_finds_the_files_of_the_settings(tmp_path, monkeypatch):
    path = write_ndjson(tmp_path / "in/all.ndjson", invented())
    (tmp_path / "own.csv").write_text("valueset,system,code\nmigraine,http://x.example,M1\n")
    monkeypatch.chdir(tmp_path)
    request = Request(str(path), tmp_path / "out.csv", Settings(site_codes=("own.csv",)))
    job = Run(request, [], [], tmp_path / "work", None, None).job
    worker = "import pickle, sys; pickle.load(sys.stdin.buffer).assessor()"
    subprocess.run([sys.executable, "-c", worker], input=pickle.dumps(job), cwd="in", check=True)


def test_the_three_formats_agree_and_an_id_stays_text(tmp_path):
    path = write_ndjson(tmp_path / "in/all.ndjson", invented())
    for suffix in ("csv", "parquet", "ndjson"):
        scored(path, tmp_path / f"out.{suffix}")
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    rows = rows_of(tmp_path / "out.csv")
    assert [
        (row["patient"], str(row["risk_percent"] or ""), str(row["statin"]).lower())
        for row in table
    ] == [(row["patient"], row["risk_percent"], row["statin"]) for row in rows]
    filed = map(
        RiskAssessment.model_validate_json, (tmp_path / "out.ndjson").read_text().splitlines()
    )
    assert [
        (each.subject.reference, float(each.prediction[0].probabilityDecimal)) for each in filed
    ] == [
        (f"Patient/{row['patient']}", round(row["risk_percent"], 1))
        for row in table
        if row["risk_percent"]
    ]
    path.write_text(path.read_text().replace("linda", "=1+1"))
    scored(path, tmp_path / "out.csv")
    assert "'=1+1" in {row["patient"] for row in rows_of(tmp_path / "out.csv")}
    with pytest.raises(BadInput, match="one of the inputs"):
        scored(path.parent, path)
