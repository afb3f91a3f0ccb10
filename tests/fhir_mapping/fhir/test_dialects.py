"""From FHIR to the score that ClinRisk's own code gives for the same inputs."""

import csv

import pytest

from cds_service import Settings, assess
from cds_service.api import assessor_for, read_sources
from fhir_mapping.predictors.overrides import parse_entered
from tests.fhir_mapping.dialects import DIALECTS, as_xml, written_in
from tests.support import TODAY, assessed, shared


@pytest.fixture(scope="module")
def oracle():
    with shared("equations/qrisk3_oracle.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_oracle_row_gets_its_score(dialect, oracle):
    assessor = assessor_for(Settings())

    def findings(row):
        chart, entered = written_in(dialect, row)
        [record] = read_sources([chart.bundle()], assessor)
        return assessor.mapper.find(record, TODAY, parse_entered(entered))

    # Judged together, as a population is, which is quicker than one `assess` for each.
    results = assessor.judge([*map(findings, oracle)])
    for row, risk in zip(oracle, (each.risk for each in results), strict=True):
        assert risk.percent == pytest.approx(float(row["risk_percent"]), abs=1e-9), row["id"]
        assert not risk.estimated


@pytest.mark.parametrize("dialect", DIALECTS)
def test_xml_gives_the_same_assessment_as_json(dialect, oracle):
    for row in oracle[:40]:
        chart, entered = written_in(dialect, row)
        [from_xml] = assess(as_xml(chart.bundle()), as_of=TODAY, entered=entered)
        assert from_xml.to_dict() == assessed(chart, entered).to_dict()
