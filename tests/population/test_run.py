import gzip
import pickle
import random
import subprocess
import sys

import pyarrow.parquet
import pytest
from fhir.resources.R4B.riskassessment import RiskAssessment

from benchmarks.exports import exported
from cds_service import Settings, assess
from cds_service.population.pipeline.job import Request
from cds_service.population.pipeline.stages import Run
from tests.population.folders import (
    AS_OF,
    assert_same,
    first,
    invented,
    rows_of,
    run,
    scored,
    write_ndjson,
)
from tests.support import shared
from user_input.errors import BadInput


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
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "in",
        "out.csv",
        "out.html",
        "out.recall.csv",
        "out.recall.html",
    ]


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
