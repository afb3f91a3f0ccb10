"""A record that was read only in part: by a failure, or by the server's own word."""

import json
import logging
from html import unescape

import pytest
from flask import request

from cds_service.demo import fhir_server
from cds_service.demo.app import create_imitation
from cds_service.demo.resources import hl7, uk_ethnicity
from cds_service.server.monitoring import JsonLines
from fhir_mapping.queries import OPTIONAL
from tests.ehr.test_pulling import pull
from tests.harness.commands import heartcards
from tests.harness.launching import launching
from tests.harness.service import Service, searchset, serving, texts, typical
from tests.support import assessed

LOW, HIGH = 45, 66  # ages at which the typical patient is below and above the threshold
FAILED = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "exception"}]}


def written(card):
    return [each["actions"][0]["resource"] for each in card.get("suggestions", ())]


def assert_is_a_cautious_estimate(card):
    assert card["summary"].startswith("Record not read in full. ")
    assert "estimated" in card["summary"]
    assert "threshold" not in card["summary"]
    assert [(each["resourceType"], each["status"]) for each in written(card)] == [
        ("RiskAssessment", "preliminary")
    ]


@pytest.mark.parametrize("age", [LOW, HIGH])
@pytest.mark.parametrize("fault", ["error", "forbidden", "garbled", "outcome", "truncated"])
@pytest.mark.parametrize("kind", [each for each in OPTIONAL if each != "Medication"])
def test_a_failed_optional_read_makes_a_cautious_estimate(kind, fault, age):
    with serving(create_imitation(typical(age).resources)) as ehr:
        card = pull(f"{ehr.origin}/imitate/{fault}.{kind}.1/fhir").json["cards"][0]
    assert_is_a_cautious_estimate(card)
    assert f"{kind} could not be read in full" in card["detail"]


@pytest.mark.parametrize("fault", ["slow", "gone"])
def test_a_bypass_graft_on_a_page_that_never_came(fault, monkeypatch):
    monkeypatch.setattr(fhir_server, "_SLOW_SECONDS", 3)
    chart = typical(LOW)
    for _ in range(2):
        chart.add("Procedure", {"status": "completed", "code": {"text": "Dressing"}})
    graft = {"coding": [{"system": "http://snomed.info/sct", "code": "232717009"}]}
    chart.add("Procedure", {"status": "completed", "code": graft})
    assert assessed(chart).advice.verdict == "prior_cvd"
    with serving(create_imitation(chart.resources)) as ehr:
        response = pull(f"{ehr.origin}/imitate/{fault}.Procedure.2/fhir", deadline_seconds=4)
    assert_is_a_cautious_estimate(response.json["cards"][0])


@pytest.mark.parametrize(
    "reply",
    [
        ("", 404),
        ("", 501),
        ({"resourceType": "OperationOutcome", "issue": [{"code": "not-supported"}]}, 400),
    ],
)
def test_a_type_that_the_server_does_not_offer_is_only_a_note(reply):
    app = create_imitation(typical(LOW).resources)
    app.before_request(lambda: reply if "MedicationDispense" in request.path else None)
    with serving(app):
        summary, detail = texts(pull(f"{app.origin}/fhir"))[0]
    assert "(QRISK3): below NICE's 10% threshold" in summary
    assert "MedicationDispense could not be read" in detail


@pytest.mark.parametrize("age", range(44, 58, 2))
def test_family_history_that_is_not_offered_is_asked_for_only_if_it_would_cross(age):
    service, chart = Service(), typical(age)
    prefetch = service.prefetch(chart.resources)
    del prefetch["familyHistory"]
    without, with_it = (assessed(chart, {"family_history_chd": x}).risk.percent for x in (0, 1))
    summary = texts(service.call(prefetch=prefetch))[0][0]
    assert ("ask about family history" in summary) == (without < 10 <= with_it)


def not_read(service):
    lines = service.http.get("/metrics").text.splitlines()
    counted = [each for each in lines if each.startswith("heartcards_record_not_read_total")]
    return sum(float(each.split()[-1]) for each in counted)


def test_it_shows_in_the_log_and_the_metric(caplog):
    service = Service()
    prefetch, before = service.prefetch(typical().resources), not_read(service)
    with caplog.at_level(logging.WARNING, "heartcards"):
        service.call(prefetch=prefetch)
        assert (not_read(service), caplog.records) == (before, [])
        service.call(prefetch=prefetch | {"procedures": FAILED})
    [line] = [json.loads(JsonLines().format(each)) for each in caplog.records]
    assert (line["status"], line["cause"], line["unread"]) == (200, "outcome", "Procedure")
    assert not_read(service) == before + 1


def test_the_app_says_so_and_files_it_as_preliminary():
    with launching() as app:
        app.ehr.replies["/fhir/FamilyMemberHistory"] = ("", 500)
        before = not_read(app.service)
        assert "The record was not read in full" in unescape(app.open().text)
        app.file()
        assert not_read(app.service) == before + 1
    [filed] = app.ehr.written
    assert filed["status"] == "preliminary"
    assert "FamilyMemberHistory could not be read" in filed["prediction"][0]["rationale"]


def test_a_dangerous_value_that_was_read_is_shown_although_a_required_read_failed():
    service = Service()
    prefetch = service.prefetch(typical(systolic=220).resources) | {"conditions": FAILED}
    card, risk = service.call(prefetch=prefetch).json["cards"]
    assert ("%" in risk["summary"], written(risk)) == (False, [])
    assert card["summary"].startswith("Severe blood pressure 220/86 mmHg on 2024-05-26. Record not")
    assert (card["indicator"], "%" in card["summary"], written(card)) == ("warning", False, [])


def epic(code, diagnostics=""):
    issue = {
        "severity": "warning",
        "code": "suppressed" if code == "59204" else "processing",
        "details": {"coding": [{"system": "urn:oid:1.2.840.114350.1.13.0", "code": code}]},
        "diagnostics": diagnostics,
    }
    return {"resourceType": "OperationOutcome", "issue": [issue]}


def withheld(part):
    words = f"Client not authorized for {part}. Search results of this type have not been included."
    return epic("59204", words)


WARNINGS = [
    (withheld("Condition - Problems"), "no number"),
    (withheld("Condition"), "no number"),
    (withheld("Observation - Labs"), "no number"),
    (withheld("Observation - Vital Signs"), "no number"),
    (withheld("MedicationRequest - Signed Medication Order"), "no number"),
    (withheld("Condition - Encounter Diagnosis"), "estimate"),
    (withheld("Observation - Social History"), "estimate"),
    (withheld("Procedure - Patient-Reported Surgical History"), "estimate"),
    (withheld("Condition - Something New"), "estimate"),
    (epic("59204"), "estimate"),
    (withheld("Condition - Genomics"), "firm"),
    (withheld("Condition - Outside Record Problems"), "firm"),
    (withheld("Observation - Outside Record Vital Signs"), "firm"),
    (withheld("Observation - SmartData Elements"), "firm"),
    (withheld("DocumentReference - Document Information"), "firm"),
    (epic("4119", "It may not contain the entire record available in the system."), "firm"),
    (epic("4101"), "firm"),
]


@pytest.mark.parametrize(("warning", "expected"), WARNINGS)
def test_a_servers_warning_is_judged_by_what_it_names(warning, expected):
    service, chart = Service(), typical(LOW)
    prefetch = service.prefetch(chart.resources) | {"conditions": searchset(warning)}
    response = service.call(prefetch=prefetch)
    if expected == "no number":
        assert response.status_code == 412
    elif expected == "estimate":
        assert_is_a_cautious_estimate(response.json["cards"][0])
    else:
        assert texts(response)[0][0] == service.cards(chart)[0]["summary"]
    chart.resources.append(warning)
    risk = assessed(chart).risk
    assert (risk.percent is None, risk.estimated) == (
        expected == "no number",
        expected == "estimate",
    )


def test_the_general_notice_hides_no_warning_beside_it():
    chart = typical()
    issues = epic("4119")["issue"] + withheld("Condition - Problems")["issue"]
    chart.resources.append({"resourceType": "OperationOutcome", "issue": issues})
    assert assessed(chart).risk.status == "incomplete"


@pytest.mark.parametrize(("part", "status"), [("Problems", 1), ("Genomics", 0)])
def test_the_site_check_fails_on_a_withheld_problem_list(part, status):
    app = create_imitation(typical().resources)
    answer = searchset(withheld(f"Condition - {part}"))
    app.before_request(lambda: answer if "Condition" in request.path else None)
    with serving(app):
        done = heartcards("check", "--fhir-server", f"{app.origin}/fhir", "--patient", "p1")
    assert done.returncode == status


def uk_patient_with_an_infarct():
    chart = typical(LOW)
    chart.patient["extension"] = [uk_ethnicity("A")]
    chart.finding("read2 G30..00", category=[hl7("observation-category", "exam")])
    return chart


def test_a_uk_record_by_prefetch_alone_gets_the_answer_of_a_pull():
    chart = uk_patient_with_an_infarct()
    app = create_imitation(chart.resources)
    with serving(app):
        base = f"{app.origin}/fhir"
        pulled, service = texts(pull(base)), Service(fhir_servers=[base])
        app.seen.clear()
        prefetch = service.prefetch(chart.resources)
        assert texts(service.call(prefetch=prefetch)) == pulled
        assert texts(service.call(prefetch=prefetch, fhirServer=base)) == pulled
        assert app.seen == []
    assert pulled[0][0].startswith("Established")


@pytest.mark.parametrize("status", [None, 400, 401, 403])
def test_a_uk_record_whose_observations_cannot_be_searched_is_an_estimate(status):
    app = create_imitation([])
    app.before_request(lambda: ("", status))
    with serving(app):
        base = f"{app.origin}/fhir"
        service = Service(fhir_servers=[base])
        prefetch = service.prefetch(uk_patient_with_an_infarct().resources)
        del prefetch["observations"]
        response = service.call(prefetch=prefetch, fhirServer=base if status else None)
    assert_is_a_cautious_estimate(response.json["cards"][0])


def test_a_uk_patients_observations_that_were_cut_short_give_no_number():
    service = Service()
    first_page = searchset(link=[{"relation": "next", "url": "urn:more"}])
    prefetch = service.prefetch(uk_patient_with_an_infarct().resources)
    assert service.call(prefetch=prefetch | {"observations": first_page}).status_code == 412


@pytest.mark.parametrize("sent", [FAILED, searchset(total=9), None])
def test_other_patients_need_no_unfiltered_observations(sent):
    service = Service()
    prefetch = service.prefetch(typical().resources)
    whole = texts(service.call(prefetch=prefetch))
    assert texts(service.call(prefetch=prefetch | {"observations": sent})) == whole


@pytest.mark.parametrize(
    ("user", "named"),
    [
        ("Practitioner/7", True),
        ("PractitionerRole/7", True),
        ("RelatedPerson/7", False),
        ("7", False),
        (None, False),
    ],
)
def test_only_an_identified_practitioner_gets_suggestions(user, named):
    service = Service()
    context = {"patientId": "p1", "userId": user}
    response = service.call(prefetch=service.prefetch(typical().resources), context=context)
    performers = [each.get("performer") for each in written(response.json["cards"][0])[:1]]
    assert performers == ([{"reference": user}] if named else [])
