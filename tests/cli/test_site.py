"""The commands that set up a site."""

import json
import subprocess

import pytest

from cds_service import BadInput
from cds_service.ehr.patients import name_of
from fhir_mapping.fhir.json import decode
from scripts.processes import HEARTCARDS, free_port, running
from tests.harness.commands import heartcards
from tests.harness.service import Service, typical


def test_a_template_can_be_replaced_and_printed(monkeypatch):
    template = "Condition?subject=Patient/{{context.patientId}}"
    assert Service(templates={"conditions": template}).templates["conditions"] == template
    expected = Service().templates | {"conditions": template}
    monkeypatch.setenv("HEARTCARDS_TEMPLATES", json.dumps({"conditions": template}))
    assert json.loads(heartcards("templates", "--json").stdout) == expected


@pytest.mark.parametrize(
    "templates",
    [
        {"other": "x"},
        {"conditions": "Condition?"},
        {"conditions": "Observation?patient={{context.patientId}}"},
    ],
)
def test_a_bad_template_stops_start_up(templates):
    with pytest.raises(BadInput, match="templates"):
        Service(fhir_servers=[{"url": "https://ehr.example", "templates": templates}])


def test_check_reports_what_works_on_an_imitated_server(tmp_path):
    chart, port = typical(), free_port()
    chart.finding("snomed 49436004")
    (tmp_path / "record.json").write_text(json.dumps(chart.bundle()))
    with running(
        [HEARTCARDS, "imitate", tmp_path / "record.json", "--port", port],
        port,
        stdout=subprocess.DEVNULL,
    ):
        epic, plain, broken = (
            heartcards(
                "check",
                "--fhir-server",
                f"http://127.0.0.1:{port}/imitate/{mode}/fhir",
                "--patient",
                "p1",
            )
            for mode in ("epic", "plain", "forbidden.Condition.1")
        )
    assert (epic.returncode, plain.returncode, broken.returncode) == (0, 1, 1)
    assert "warn medicationStatements (optional): the server answered 404" in epic.stdout
    assert 'changes atrial_fibrillation: set observations = "all"' in plain.stdout
    assert "FAIL conditions (required): the server answered 403" in broken.stdout


def test_a_null_beside_a_name_does_not_hide_it():
    name = {"use": None, "given": ["Ada"], "family": "Lovelace"}
    patient = decode(json.dumps({"resourceType": "Patient", "id": "p1", "name": [name]}))
    assert name_of(patient) == "Ada Lovelace"
