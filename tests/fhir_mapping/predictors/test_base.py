"""A rule sees only what it declares, and nothing after the date."""

import pytest
from msgspec.structs import replace

from cds_service import assess
from cds_service.api import assessor_for, read_sources
from cds_service.demo.patients import stories
from cds_service.settings import Settings
from fhir_mapping.predictors import evaluate
from fhir_mapping.predictors.base import Rule, Undeclared
from fhir_mapping.predictors.pressure.pressure_series import pressure_series
from tests.support import TODAY, person


def applied(find, **declared):
    chart, assessor = person(), assessor_for(Settings())
    chart.condition("snomed 44054006", 10)
    chart.condition("snomed 46635009", -10)
    [record] = read_sources([chart.bundle()], assessor)
    return assessor.mapper.work_out(Rule(find, "", **declared), record, TODAY, {})


def test_a_rule_sees_what_it_declares_up_to_the_date():
    entries = applied(lambda record: record.entries("diabetes"), reads=("diabetes",))
    assert [entry.match.code for entry in entries] == ["44054006"]


@pytest.mark.parametrize(
    "find",
    [
        lambda record: record.entries("diabetes"),
        lambda record: record.suggestions("diabetes"),
        lambda record: record.prescriptions("statin"),
        lambda record: record.finding("age"),
        lambda record: record.entered("age"),
        lambda record: record.step(pressure_series),
    ],
)
def test_a_rule_cannot_look_at_anything_else(find):
    with pytest.raises(Undeclared):
        applied(find, reads=("migraine",))


def everyone():
    return [person("female"), *(each.chart for each in stories(TODAY))]


def as_json(charts, entered):
    entries = [entry for chart in charts for entry in chart.bundle()["entry"]]
    bundle = {"resourceType": "Bundle", "type": "collection", "entry": entries}
    return [each.to_dict() for each in assess(bundle, as_of=TODAY, entered=entered)]


@pytest.mark.parametrize("entered", [{}, {"statin": "true", "pulmonary_hypertension": "true"}])
def test_a_rule_that_is_skipped_for_lack_of_entries_would_have_given_the_same(monkeypatch, entered):
    charts = everyone()
    skipping = as_json(charts, entered)
    never_skipped = [
        (rule if rule.if_nothing is None else replace(rule, if_nothing=None), predictor)
        for rule, predictor in evaluate._ORDER
    ]
    monkeypatch.setattr(evaluate, "_ORDER", never_skipped)
    assert as_json(charts, entered) == skipping


def test_nobody_is_affected_by_who_shares_their_batch():
    charts = everyone()
    assert as_json(charts, {}) == [as_json([chart], {})[0] for chart in charts]
