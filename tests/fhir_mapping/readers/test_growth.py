"""An odd entry, repeated for every patient or throughout one record, costs no more each time."""

import cProfile
import json

import pytest

from cds_service import Settings, assess
from cds_service.api import assessor_for, read_sources
from cds_service.demo.resources import Invented, concept
from tests.harness.memory import traced_memory
from tests.harness.service import typical
from tests.support import TODAY, assessed

DIABETES = "snomed 44054006"


def emergency_with_no_subject(chart):
    fields = {"subject": None, "status": "finished", "class": {"code": "EMER"}}
    visit = chart.add("Encounter", fields)
    chart.pressure(170, 95, 1, encounter={"reference": f"Encounter/{visit['id']}"})


def replacing(chart, old):
    other = {"reference": f"Patient/{old}"}
    chart.patient["link"] = [{"type": "replaces", "other": other}]
    chart.condition(DIABETES, subject=other)


def shared_medication(chart):
    chart.add("Medication", {"id": "m", "code": concept("text Ramipril 5mg capsules")})
    named = {"reference": "Medication/m"}
    chart.order("text x", medicationCodeableConcept=None, medicationReference=named)


ODD = {
    "an emergency with no subject": emergency_with_no_subject,
    "no subject": lambda chart: chart.condition(DIABETES, subject=None),
    "malformed": lambda chart: chart.condition(DIABETES, onsetDateTime=7),
    "malformed with no subject": lambda c: c.condition(DIABETES, subject=None, onsetDateTime=7),
    "another's": lambda c: c.condition(DIABETES, subject={"reference": f"Patient/not-{c.id}"}),
    "an unreadable code": lambda chart: chart.condition(f"urn:local {chart.id}"),
    "merged": lambda chart: replacing(chart, f"old-{chart.id}"),
    "all merged from one": lambda chart: replacing(chart, "old"),
    "a shared Medication": shared_medication,
    "a draft": lambda chart: chart.order("text Atorvastatin 20mg tablets", status="draft"),
}


def practice(size, add):
    entries = []
    for number in range(size):
        chart = Invented(f"p{number}", "male", 60, TODAY)
        chart.pressure(130, 80)
        add(chart)
        entries += chart.bundle()["entry"]
    return json.dumps({"resourceType": "Bundle", "type": "collection", "entry": entries}).encode()


def bytes_for_each_patient(size, add):
    body, assessor = practice(size, add), assessor_for(Settings())
    read_sources([body], assessor)  # fills the caches
    with traced_memory() as memory:
        read_sources([body], assessor)
    return memory.peak / size


@pytest.mark.parametrize("kind", ODD)
def test_memory_for_each_patient_does_not_grow_with_their_number(kind):
    assert bytes_for_each_patient(1000, ODD[kind]) < 1.3 * bytes_for_each_patient(100, ODD[kind])


def test_an_emergency_with_no_subject_still_sets_its_pressure_aside():
    results = assess(practice(3, emergency_with_no_subject), as_of=TODAY)
    assert [each.inputs["systolic_bp"].value for each in results] == [130] * 3


def test_a_record_that_too_many_replace_counts_for_none_and_leaves_each_in_doubt():
    few, many = (assess(practice(n, ODD["all merged from one"]), as_of=TODAY) for n in (10, 11))
    assert {each.inputs["type2_diabetes"].status for each in few} == {"recorded"}
    assert {each.inputs["type2_diabetes"].status for each in many} == {"unavailable"}
    assert all("claim to replace" in " ".join(each.to_dict()["notes"]) for each in many)


def test_a_malformed_resource_that_goes_unnamed_still_casts_its_doubt():
    chart = typical()
    oldest = chart.condition(DIABETES, 5000, clinicalStatus=7)
    for day in range(200):
        chart.reading("loinc 2093-3", 5, "mmol/L", day, valueQuantity=3)
    result = assessed(chart).to_dict()
    *named, unnamed = result["notes"]
    assert (len(named), unnamed) == (20, "Other entries could not be read, too many to name.")
    assert not any(f"Condition/{oldest['id']}" in note for note in named)
    assert result["inputs"]["type2_diabetes"]["status"] == "unavailable"


def calls_to_assess(missing_medications):
    chart = typical()
    for number in range(missing_medications):
        named = {"reference": f"Medication/m{number}"}
        chart.order("text x", medicationCodeableConcept=None, medicationReference=named)
    assessed(chart)  # fills the caches
    with cProfile.Profile() as profile:
        assessed(chart)
    return sum(each.callcount for each in profile.getstats())


def test_work_grows_in_step_with_the_medications_that_are_missing():
    assert calls_to_assess(1000) < 12 * calls_to_assess(100)
