"""The cost of a run, as counts, when it grows and when every patient brings an odd entry."""

import cProfile
import gc
import random
from collections import Counter
from pathlib import Path

import pytest

from cds_service import assess
from cds_service.demo.resources import concept
from cds_service.population import breakdowns
from cds_service.population.pipeline import spills, stages
from fhir_mapping.table.extract import PatientTable
from fhir_mapping.table.facts import DIAGNOSES
from tests.harness.memory import traced_memory
from tests.population.folders import AS_OF, assert_same, invented, rows_of, scored, write_ndjson
from user_input.mapping import TableMapping

DAY = "2021-03-01"
DIABETES, SYSTOLIC = concept("snomed 44054006"), concept("loinc 8480-6")


def entry(kind, n, subject=None, **fields):
    subject = {"reference": f"Patient/p{n}"} if subject is None else subject
    named = {"subject": subject} if subject else {}
    return {"resourceType": kind, "id": f"{kind}{n}", **named, **fields}


def patient(n, **fields):
    return entry("Patient", n, {}, id=f"p{n}", gender="male", birthDate="1960-01-01", **fields)


def pressure(n, subject=None, unit="mm[Hg]", **fields):
    value = {"value": 150, "unit": unit, "code": unit}
    fields |= {"status": "final", "effectiveDateTime": DAY, "valueQuantity": value}
    return entry("Observation", n, subject, code=SYSTOLIC, **fields)


def diabetes(n, subject=None, **fields):
    return entry("Condition", n, subject, **{"code": DIABETES, "onsetDateTime": "2015"} | fields)


def order(n, medication):
    fields = {"status": "active", "intent": "order", "authoredOn": DAY}
    reference = {"reference": f"Medication/{medication}"}
    return entry("MedicationRequest", n, medicationReference=reference, **fields)


def statin(id_, **fields):
    return {"resourceType": "Medication", "id": id_, "code": concept("text Simvastatin"), **fields}


def replacing(other):
    return [{"type": "replaces", "other": {"reference": f"Patient/{other}"}}]


def number(value):
    return {"system": "urn:clinic", "value": str(value)}


def version(n):
    return {"versionId": str(n + 1)}


ODD = {
    "malformed, no subject": lambda n: [patient(n), diabetes(n, {}, onsetDateTime=2001)],
    "no subject": lambda n: [patient(n), diabetes(n, {})],
    "acute, no subject": lambda n: [
        patient(n),
        entry("Encounter", n, {}, status="finished", **{"class": {"code": "IMP"}}),
        pressure(n, encounter={"reference": f"Encounter/Encounter{2 * n}"}),
    ],
    "orphans": lambda n: [patient(n), diabetes(n, {"reference": f"Patient/gone{n}"})],
    "merged": lambda n: [
        patient(n, link=replacing(f"old{n}")),
        diabetes(n, {"reference": f"Patient/old{n}"}),
    ],
    "all merged with one": lambda n: [
        patient(n, link=replacing("old")),
        diabetes(n, {"reference": "Patient/old"}),
    ],
    "identifiers": lambda n: [
        patient(n, identifier=[number(n)]),
        diabetes(n, {"identifier": number(n)}),
    ],
    "one identifier for all": lambda n: [
        patient(n, identifier=[number("unknown")]),
        diabetes(n, {"identifier": number("unknown")}),
    ],
    "malformed, unknown identifier": lambda n: [
        patient(n),
        diabetes(n, {"identifier": number(n)}, onsetDateTime=2001),
    ],
    "own Medications": lambda n: [patient(n), statin(f"m{n}"), order(n, f"m{n}")],
    "versions of one Medication": lambda n: [
        patient(n),
        statin("m", meta=version(n)),
        order(n, "m"),
    ],
    "unreadable codes": lambda n: [patient(n), diabetes(n, code=concept(f"urn:clinic {n} Zq{n}"))],
    "unknown units": lambda n: [patient(n), pressure(n, unit=f"u{n}")],
    "versions": lambda n: [patient(n), diabetes(n, meta=version(0)), diabetes(n, meta=version(1))],
}


def export(kind, patients, folder):
    resources = [each for n in range(patients) for each in ODD[kind](n)]
    resources += [diabetes(0, id="c"), pressure(0, id="o"), order(0, "none") | {"id": "r"}]
    return write_ndjson(folder / "in/all.ndjson", resources)


def cost(kind, patients, folder, monkeypatch):
    """The calls that were made, the bytes that were read back whole, and the longest notes."""
    source, counts = export(kind, patients, folder), Counter()
    read_bytes = Path.read_bytes

    def counted(path):
        data = read_bytes(path)
        counts["bytes"] += len(data) * (folder in path.parents)
        return data

    with monkeypatch.context() as patch, cProfile.Profile() as profile:
        patch.setattr(Path, "read_bytes", counted)
        scored(source, folder / "out.csv", partitions=patients // 10)
    notes = max(len(row["notes"]) for row in rows_of(folder / "out.csv"))
    return sum(each.callcount for each in profile.getstats()), counts["bytes"], notes


@pytest.mark.parametrize("kind", ODD)
def test_an_odd_entry_for_every_patient_costs_each_the_same(kind, tmp_path, monkeypatch):
    scored(export(kind, 2, tmp_path), tmp_path / "out.csv")  # loads what is loaded once
    gc.collect()  # or the finalisers of earlier tests' objects would be counted
    calls, read, notes = cost(kind, 110, tmp_path, monkeypatch)
    more_calls, more_read, longer_notes = cost(kind, 440, tmp_path, monkeypatch)
    assert more_calls < 4.2 * calls
    assert more_read < 4.4 * read
    assert longer_notes < notes + 5 < 500


@pytest.mark.parametrize("patients", [5, 110])
@pytest.mark.parametrize("kind", ODD)
def test_odd_entries_have_the_effect_that_they_have_on_assess(
    kind, patients, tmp_path, small_pieces
):
    source = export(kind, patients, tmp_path)
    scored(source, tmp_path / "out.csv")
    assert_same(rows_of(tmp_path / "out.csv"), assess(source, as_of=AS_OF))


def test_reads_grow_with_the_run_and_not_with_its_square(tmp_path, monkeypatch):
    monkeypatch.setattr(spills, "FAN_OUT", 8)
    monkeypatch.setattr(stages, "_TASKS_WANTED", 10**6)
    monkeypatch.setattr(stages, "_SMALLEST_TASK", 2000)
    reads, read_section = [], spills.read_section

    def counted(path, number):
        reads[-1] += 1
        return read_section(path, number)

    monkeypatch.setattr(spills, "read_section", counted)
    for patients in (100, 400):  # about 16 and 64 files, and as many partitions
        reads.append(0)
        scored(export("orphans", patients, tmp_path), tmp_path / "out.csv")
    assert 3 * reads[0] < reads[1] < 5 * reads[0]


@pytest.mark.parametrize("partitions", [1, 4, 5, 17, 70])
def test_dividing_loses_nothing(partitions, tmp_path, small_pieces):
    resources = invented()
    random.Random(partitions).shuffle(resources)
    source = write_ndjson(tmp_path / "in/all.ndjson", resources)
    scored(source, tmp_path / "out.csv", partitions=partitions)
    assert_same(rows_of(tmp_path / "out.csv"), assess(source, as_of=AS_OF))


@pytest.mark.parametrize("stages_done", range(1, 6))
def test_a_run_resumes_though_it_has_discarded_files(stages_done, tmp_path, small_pieces):
    source, begun = export("merged", 40, tmp_path), []

    def interrupting(steps, stage, count):
        begun.append(stage)
        yield from steps
        if len(begun) == stages_done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scored(source, tmp_path / "out.csv", progress=interrupting, partitions=20)
    assert "Resuming" in scored(source, tmp_path / "out.csv", progress=interrupting, partitions=20)
    assert begun[2:] == ["Sorting", "Sorting", "Assessing"]
    assert_same(rows_of(tmp_path / "out.csv"), assess(source, as_of=AS_OF))


def test_a_practice_for_every_patient_does_not_fill_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr(breakdowns, "_MOST_GROUPS", 5)
    practices = ({"reference": f"Organization/surgery-{n}"} for n in range(20))
    resources = [patient(n, managingOrganization=each) for n, each in enumerate(practices)]
    resources += [diabetes(0), pressure(0), order(0, "none")]
    source, report = write_ndjson(tmp_path / "in/all.ndjson", resources), tmp_path / "out.html"
    scored(source, tmp_path / "out.csv", report=report)
    groups = report.read_text().partition("Practice</th>")[2].partition("</table>")[0]
    assert (groups.count("surgery-"), groups.count("All others")) == (5, 1)


def test_a_table_takes_few_bytes_for_each_cell(tmp_path):
    names, rows = [*DIAGNOSES][:40], 10_000
    lines = [f"p{n},60,male{',no' * len(names)}" for n in range(rows)]
    (path := tmp_path / "search.csv").write_text(
        "\n".join([",".join(["patient", "age", "sex", *names]), *lines, ""])
    )
    with traced_memory() as memory:
        assert len(PatientTable(path, TableMapping())) == rows
    assert memory.peak < 25 * rows * len(names)
