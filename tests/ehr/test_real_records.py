"""Records that nobody here wrote, read from a server that nobody here wrote."""

import gzip
import json
import re

import pytest
import requests

from cds_service import BadInput, assess
from cds_service.api import assessor_for
from cds_service.ehr.reading.prefetch import Access, Ehr
from cds_service.hooks.protocol import Context
from cds_service.hooks.services import patient_view
from cds_service.settings import Settings, load_settings
from tests.harness.peers import upload_synthea
from tests.harness.service import HOOK, Service, texts
from tests.support import person, shared

AS_OF = "2021-06-01"


def read(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def synthea():
    # The newer ones first: the older bring copies of the organisations that the newer refer to.
    paths = sorted(shared("records").glob("synthea-20*/*.json.gz"), reverse=True)
    assert len(paths) == 99
    return paths


def essentials(result):
    """All but the resource ids, which a server assigns anew."""
    data = result.to_dict()
    inputs = {
        name: (each["value"], each["status"], len(each["evidence"]))
        for name, each in data["inputs"].items()
    }
    return data["risk"], data["benefit"], data["advice"], inputs


@pytest.fixture(scope="module", name="sekmet")
def sekmet_with_organisations(sekmet):
    for path in shared("records/synthea-2021/_load-first").iterdir():
        upload_synthea(sekmet, path)
    return sekmet


def test_every_synthea_patient_gets_the_same_cards_by_file_and_by_prefetch():
    service = Service(as_of=AS_OF)
    for path in synthea():
        resources = [entry["resource"] for entry in read(path)["entry"]]
        [result] = assess(path, as_of=AS_OF)
        cards = patient_view.cards(result, Context(result.patient), Settings())
        expected = [(card.summary, card.detail) for card in cards]
        assert texts(service.call(result.patient, prefetch=service.prefetch(resources))) == expected
        unrecognised = [each for each in result.to_confirm if not each.implied]
        assert (result.gaps, unrecognised) == ([], [])


def test_synthea_patients_get_the_same_answer_pulled_from_sekmet(sekmet):
    settings = load_settings(as_of=AS_OF, fhir_servers=[sekmet], deadline_seconds=120)
    assessor = assessor_for(settings)
    ehr = Ehr(settings, assessor.vocabulary, settings.fhir_servers)
    for path in synthea()[::5]:  # the server takes seconds to store each
        record = ehr.gather(upload_synthea(sekmet, path), {}, Access(sekmet)).record
        [pulled] = assessor.assess([record], settings.as_of)
        assert essentials(pulled) == essentials(assess(path, as_of=AS_OF)[0]), path.name


def test_a_request_like_the_sandboxs_with_a_paged_prefetch(sekmet):
    path = shared("records/synthea-2019/7a0bdf4b-d27a-4f1a-ae7a-f17ad2d8a0a1.json.gz")
    patient = upload_synthea(sekmet, path)
    text = shared("records/cds-hooks/sandbox-patient-view-request.json").read_text()
    request = json.loads(text.replace(json.loads(text)["context"]["patientId"], patient)) | {
        "fhirServer": sekmet
    }
    service = Service(as_of=AS_OF, sandbox=True, fhir_servers=[sekmet], deadline_seconds=120)
    with_its_own_keys = texts(service.http.post(HOOK, json=request))
    request["prefetch"] = {
        key: requests.get(
            f"{sekmet}/{template}".replace("{{context.patientId}}", patient).replace("=1000", "=5")
        ).json()
        for key, template in service.templates.items()
    }
    assert "next" in str(request["prefetch"]["labs"]["link"])
    assert texts(service.http.post(HOOK, json=request)) == with_its_own_keys
    assert "10-year cardiovascular risk" in with_its_own_keys[0][0]


def test_bulk_exports():
    whole = assess(*shared("records/bulk/export-12-patients").iterdir(), as_of=AS_OF)
    partial = assess(
        *shared("records/bulk/smart-13-patients-no-observations").iterdir(), as_of=AS_OF
    )
    assert (len(whole), len(partial)) == (12, 13)
    assert not any(each.gaps for each in whole)
    assert {each.risk.status for each in partial} == {"incomplete"}


@pytest.mark.parametrize(
    ("name", "as_of", "expected"),
    [
        (
            "Daniels",
            "2010-07-01",
            {"antihypertensive": True, "hypertension": None, "corticosteroids": None},
        ),
        (
            "Gainsford",
            AS_OF,
            {"ethnicity": "white_or_not_stated", "statin_refusal": True, "type2_diabetes": None},
        ),
        ("Mold", "2011-01-01", {"sex": None, "total_cholesterol": 6.1, "creatinine": 102}),
        ("Birdi", AS_OF, {"age": 20, "sex": None}),
        (
            "Yamura",
            "2007-01-01",
            {"systolic_bp": 180, "hypertension": True, "prior_cvd": True, "smoking": "moderate"},
        ),
        (
            "Livermore",
            AS_OF,
            {
                "systolic_bp": 120,
                "diastolic_bp": 90,
                "standing_systolic_bp": 100,
                "palliative_care": True,
                "diabetes": None,
            },
        ),
        (
            "Nel",
            "2011-01-01",
            {"systolic_bp": 120, "diastolic_bp": 75, "prior_cvd": True, "family_history_chd": None},
        ),
        (
            "Dougill",
            "2012-01-01",
            {"systolic_bp": 120, "diastolic_bp": 50, "type2_diabetes": True, "prior_cvd": True},
        ),
    ],
)
def test_gp_connect_inputs_are_what_the_record_says(name, as_of, expected):
    [path] = shared("records/gp-connect-stu3").glob(f"*{name}*")
    inputs = assess(path, as_of=as_of)[0].to_dict()["inputs"]
    assert {name: inputs[name]["value"] for name in expected} == expected


def test_patient_summaries():
    results = {path.name: assess(path, as_of=AS_OF)[0] for path in shared("records/ips").iterdir()}
    assert results["IPS-bundle-01.xml"].inputs["hba1c"].value == pytest.approx(58.5, abs=0.1)
    assert results["bundle-minimal.json"].inputs["type2_diabetes"].status == "absent"
    assert (
        results["bundle-no-info-required-sections.json"].inputs["type2_diabetes"].status
        == "unavailable"
    )


@pytest.mark.parametrize(
    ("example", "name", "value"),
    [
        ("us-core/blood-pressure.json", "diastolic_bp", 44),
        ("us-core/bp-data-absent.json", "systolic_bp", 109),
        ("us-core/Observation-average-blood-pressure.json", "systolic_bp", 109),
        ("us-core/some-day-smoker.json", "smoking", "moderate"),
        ("us-core/medicationrequest-contained-oral-axid.json", "statin", False),
        ("us-core/medicationrequest-referenced-oral-axid.json", "statin", False),
        ("uk-core-r4/*VitalSigns-BloodPressure*", "systolic_bp", 142),
        ("uk-core-r4/*24Hour*", "home_systolic_bp", 102),
        ("uk-core-r4/*BMI*", "bmi", 46),
        ("uk-core-r4/*Weight*", "weight", 90),
        ("uk-core-r4/*Height*", "height", 164),
        ("uk-core-r4/*Pipe*", "smoking", "moderate"),
        ("uk-core-r4/*Father*", "diabetes", False),
        ("uk-core-r4/*Bleeding*", "prior_cvd", False),
        ("uk-core-r4/*MedicationRequest*", "statin", False),
        ("uk-core-r4/*MedicationStatement*", "statin", False),
    ],
)
def test_a_single_resource_is_refused_alone_and_understood_in_a_record(example, name, value):
    [path] = shared("records").glob(example)
    with pytest.raises(BadInput, match="no Patient"):
        assess(path)
    text = path.read_text()
    patient = person(birthDate="1950-01-01").patient | {
        "id": re.search(r'"Patient/([\w-]+)', text)[1]
    }
    year = int(max(re.findall(r'"(\d{4})-\d\d-\d\d', text), default=2020))
    [result] = assess(
        {"resourceType": "Bundle", "entry": [{"resource": patient}]},
        path,
        as_of=f"{year + 1}-01-01",
    )
    assert (result.inputs[name].value, result.gaps) == (value, [])
