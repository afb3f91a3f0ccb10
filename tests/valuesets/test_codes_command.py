"""`heartcards codes`, run as a site's analyst runs it."""

import csv
import json
import subprocess

import pytest

from scripts.processes import HEARTCARDS, free_port
from tests.harness.commands import heartcards

HEADINGS = "valueset,system,code,category\n"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("snomed 49436004", "SNOMED CT: in atrial_fibrillation"),
        ("http://snomed.info/sct|49436004", "Read by: atrial_fibrillation"),
        ("Read v2 G573", "under the branch G573*"),
        ("I48.0", "ICD-10-CM: in atrial_fibrillation"),
        ("--system ICD-10 I49.0", "excluded from atrial_fibrillation"),
        ("icd10 G20", "G20 is in no value set."),
        ("snomed 49436005", "not a SNOMED CT concept identifier"),
        ("CoAprovel", "hydrochlorothiazide (thiazide) + irbesartan (arb)"),
        ("Revatio", "for pulmonary hypertension"),
        ("hydrocortisone cream", "excluded from corticosteroid by its form"),
        ("prednisólone eye drops", "excluded from corticosteroid by its form"),
        ("omeprazole", "omeprazole is in no value set."),
        ("heart attack", "listed to confirm, not counted"),
    ],
)
def test_lookup(words, said):
    assert said in heartcards("codes", "lookup", *words.split()).stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("lookup snowmed 49436004", "'snowmed' is not a code system"),
        ("list migrane", "'migrane' is not a value set"),
        ("check nowhere.csv", "nowhere.csv: No such file"),
    ],
)
def test_a_mistake_gets_one_line(words, said):
    result = heartcards("codes", *words.split())
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert said in result.stderr


def test_a_sites_codes_show_in_every_command(tmp_path):
    (tmp_path / "site.csv").write_text(HEADINGS + "migraine,urn:local,M1,\n")
    (config := tmp_path / "site.toml").write_text('site_codes = ["site.csv"]')
    assert "from site.csv" in heartcards("codes", "lookup", "M1", "--config", config).stdout
    assert "+site." in heartcards("codes", "list", "--config", config).stdout
    rules = heartcards("codes", "list", "migraine", "--config", config).stdout.splitlines()
    assert next(csv.DictReader(rules))["code"] == "M1"
    entries = json.loads(heartcards("codes", "export", "--config", config).stdout)["entry"]
    [migraine] = [each["resource"] for each in entries if each["resource"]["id"] == "migraine"]
    assert {"system": "urn:local", "concept": [{"code": "M1"}]} in migraine["compose"]["include"]


def test_check_shows_what_a_branch_overrides(tmp_path):
    (path := tmp_path / "site.csv").write_text(HEADINGS + "diabetes,icd10,E1*,type2\n")
    first, *rest = heartcards("codes", "check", path).stdout.splitlines()
    assert first == "diabetes: icd10 E1*: not matched -> type2"
    assert any("overrides E10*" in line and "was type1" in line for line in rest)


def test_exported_files_load_back(tmp_path):
    heartcards("codes", "export", "--out", tmp_path)
    assert (
        heartcards("codes", "check", *tmp_path.glob("*.json")).stdout == "Nothing would change.\n"
    )


def test_a_bad_file_stops_the_service_with_its_name_and_line(tmp_path):
    (path := tmp_path / "site.csv").write_text(HEADINGS + "\nmigraine,snomed,49436005,\n")
    command = [HEARTCARDS, "serve", "--port", str(free_port()), "--setting", f"site_codes={path}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"heartcards: {path}, line 3: ")
