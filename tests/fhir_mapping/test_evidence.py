"""No finding cites an event twice."""

from datetime import date

import pytest
from hypothesis import given

from cds_service import Settings, assess
from cds_service.demo.patients import every_story
from tests.fhir_mapping.test_properties import charts
from tests.support import TODAY, assessed, person, shared
from valuesets.index import load

RULES = ["current", "paper"]


def repeating(*results):
    """The inputs whose evidence a reader would see something twice in."""
    cited = {
        (result.patient, name): [(x.reference, x.match.code, x.day) for x in finding.evidence]
        for result in results
        for name, finding in result.inputs.items()
    }
    return [key for key, events in cited.items() if len(events) != len({*events})]


@pytest.mark.parametrize("rule", RULES)
def test_the_demos_patients(rule):
    results = [assessed(story.chart, medication_rule=rule) for story in every_story(TODAY)]
    assert any(len(each.inputs["treated_hypertension"].evidence) > 2 for each in results)
    assert repeating(*results) == []


def test_the_synthea_patients():
    paths = sorted(shared("records").glob("synthea-20*/*.json.gz"))
    results = assess(*paths, as_of=date(2019, 1, 1), settings=Settings())
    assert any(each.inputs["antihypertensive"].evidence for each in results)
    assert repeating(*results) == []


@given(charts())
def test_any_chart(chart):
    assert repeating(*(assessed(chart, medication_rule=rule) for rule in RULES)) == []


def test_one_prescription_is_both_the_first_and_the_last():
    chart = person()
    chart.order("text Atorvastatin 20mg tablets", 900, status="completed")
    assert len(assessed(chart).inputs["past_statin"].evidence) == 1


def test_an_entry_that_two_rules_read():
    chart = person()
    for rule in load().valuesets["subclinical_atherosclerosis"].rules:
        if rule.system == "snomed":
            chart.condition(f"snomed {rule.code}")
    result = assessed(chart)
    assert result.inputs["other_atherosclerosis"].evidence
    assert repeating(result) == []


def test_entries_that_a_clinician_confirms():
    for story in every_story(TODAY):
        asked = {each.input for each in assessed(story.chart).to_confirm}
        for name in asked - {"smoking"}:
            assert repeating(assessed(story.chart, {name: True})) == []
