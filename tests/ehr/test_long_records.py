"""Long records, from servers that obey, ignore, refuse or mistake what they are asked."""

import random
from contextlib import contextmanager

import pytest
from flask import request

from benchmarks.long_records import long_chart
from benchmarks.paged_server import Manner, PagedServer
from cds_service.api import assessor_for
from cds_service.demo.resources import hl7, uk_ethnicity
from cds_service.ehr.reading import long_searches
from cds_service.ehr.reading.prefetch import Access, Ehr
from cds_service.ehr.reading.search import template_warnings
from cds_service.presentation.risk import risk_summary
from cds_service.settings import load_settings
from fhir_mapping.queries import queries
from tests.harness.service import Service, serving, texts, typical
from tests.support import TODAY, assessed, person
from valuesets.index import load

VITAL, EXAM = ([hl7("observation-category", each)] for each in ("vital-signs", "exam"))
ASKED = ("date", "date:missing", "_sort", "category:not")
MISTAKEN = ("date", "date:missing", "category:not")
MANNERS = {
    "obeys": Manner(),
    "sorts backwards": Manner(sorts_backwards=True),
    "drops :not": Manner(drops_not=True),
    "ignores all": Manner(ignores=ASKED),
    "refuses all": Manner(refuses=ASKED),
    **{f"ignores {name}": Manner(ignores=(name,)) for name in ASKED},
    **{f"refuses {name}": Manner(refuses=(name,)) for name in ASKED},
    **{f"finds nothing by {name}": Manner(finds_nothing_by=(name,)) for name in MISTAKEN},
}


@contextmanager
def pulling(chart, manner, **settings):
    """The server, and a function that assesses the patient from it."""
    with serving(PagedServer(chart.resources, manner)) as server:
        base = f"{server.origin}/fhir"
        settings = load_settings(
            **{"as_of": TODAY, "fhir_servers": [base], "deadline_seconds": 120} | settings
        )
        assessor = assessor_for(settings)
        ehr = Ehr(settings, assessor.vocabulary, settings.fhir_servers)

        def assess(patient="p1", prefetch=None, **access):
            record = ehr.gather(patient, prefetch or {}, Access(base, **access)).record
            return assessor.assess([record], TODAY)[0]

        yield server, assess


def answer(result):
    data = result.to_dict()
    inputs = {name: (each["value"], each["status"]) for name, each in data["inputs"].items()}
    return data["risk"], data["benefit"], data["advice"], data["options"], inputs


def undated(resource, field="effectiveDateTime", issued=False):
    time = resource.pop(field)
    if issued:
        resource["issued"] = f"{time}T10:00:00Z"


def with_a_long_past():
    """Each input that is older than five years, or has no date, lies beyond the first page."""
    chart = person(age=58, extension=[uk_ethnicity("A")])
    for number in range(30):
        chart.pressure(130 + number % 17, 80, 30 + 55 * number)
        chart.pressure(190, 100, 1900 + 20 * number)
        chart.reading("loinc 8867-4", 70, "/min", number, category=VITAL)
        chart.reading("loinc 2160-0", 120 - number, "umol/L", 20 + 150 * number)
        chart.reading("loinc 2823-3", 4.2, "mmol/L", 20 + 150 * number)
        chart.order("text Amoxicillin", 100 * number, status="completed")
    chart.reading("loinc 29463-7", 95, "kg", 900)
    chart.reading("loinc 8302-2", 170, "cm", 7000)
    chart.finding("snomed 77176002", 5000)
    for ago, total in ((4000, 8.2), (60, 5.0)):
        chart.reading("loinc 2093-3", total, "mmol/L", ago)
        chart.reading("loinc 2085-9", 1.1, "mmol/L", ago)
        chart.reading("loinc 13457-7", total - 2, "mmol/L", ago)
    chart.order("text Atorvastatin 20mg tablets", 3900)
    chart.reading("loinc 43583-4", 260, "nmol/L", 3000)
    chart.finding("snomed 49436004 Atrial fibrillation", 6000, category=EXAM)
    chart.finding("snomed 69896004 Rheumatoid arthritis", 6000, category=None)
    return chart


@pytest.mark.parametrize("gives_totals", [True, False])
@pytest.mark.parametrize("has_undated", [False, True])
@pytest.mark.parametrize("manner", MANNERS)
def test_the_answer_is_that_of_the_whole_record(manner, has_undated, gives_totals):
    chart = with_a_long_past()
    if has_undated:
        undated(chart.pressure(215, 110, 2), issued=True)
        undated(chart.order("text Ramipril 5mg capsules"), "authoredOn")
    whole = assessed(chart)
    for name in ("height", "smoking", "lipoprotein_a", "atrial_fibrillation", "statin"):
        assert whole.inputs[name].evidence
    assert (whole.inputs["systolic_bp"].value == 215) == has_undated
    with pulling(chart, MANNERS[manner]._replace(page=8, gives_totals=gives_totals)) as (_, assess):
        assert answer(assess()) == answer(whole)


def random_chart(chance):
    chart = person(chance.choice(["male", "female"]), chance.randrange(45, 80))
    if chance.random() < 0.5:
        chart.patient["extension"] = [uk_ethnicity("A")]
        for code in chance.sample(["49436004", "69896004", "44054006", "37796009"], 2):
            chart.finding(f"snomed {code}", chance.randrange(9000), category=EXAM)

    def days(most):
        """Some of them lie where two windows meet."""
        span, edges = chance.choice([150, 1800, 6000]), (183, 731, 1278, 1827, 1829)
        for _ in range(chance.randrange(most)):
            near_an_edge = chance.choice(edges) + chance.randrange(-2, 3)
            yield near_an_edge if chance.random() < 0.15 else chance.randrange(span)

    for ago in [*days(50), *days(50)]:
        at_home = {"comment": "at home"} if chance.random() < 0.2 else {}
        chart.pressure(chance.randrange(110, 200), chance.randrange(60, 105), ago, **at_home)
    for code, low, high, unit, most in (
        ("8302-2", 150, 190, "cm", 4),
        ("29463-7", 60, 110, "kg", 20),
        ("2093-3", 4, 9, "mmol/L", 10),
        ("2085-9", 0.8, 2, "mmol/L", 10),
        ("9830-1", 3, 7, "1", 4),
        ("2160-0", 60, 150, "umol/L", 25),
        ("43583-4", 20, 300, "nmol/L", 2),
    ):
        for ago in days(most):
            chart.reading(f"loinc {code}", round(chance.uniform(low, high), 1), unit, ago)
    for ago in days(40):
        chart.reading("loinc 8867-4", 70, "/min", ago, category=VITAL)
    for ago in days(3):
        chart.finding(chance.choice(["snomed 77176002", "snomed 8517006"]), ago)
    for ago in days(60):
        drug = chance.choice([*["Amoxicillin"] * 9, "Ramipril", "Atorvastatin 20mg tablets"])
        chart.order(f"text {drug}", ago, status=chance.choice(["active", "completed", "stopped"]))
    for each in chart.resources[1:] if chance.random() < 0.3 else ():
        if chance.random() < 0.05:
            is_order = "authoredOn" in each
            undated(each, "authoredOn" if is_order else "effectiveDateTime", not is_order)
    chart.resources[1:] = chance.sample(chart.resources[1:], len(chart.resources) - 1)
    return chart


def random_manner(chance):
    habits = {name: chance.choice(["", "", "", "", "ignores", "refuses"]) for name in ASKED}
    return Manner(
        page=chance.choice([4, 10]),
        ignores=tuple(name for name in ASKED if habits[name] == "ignores"),
        refuses=tuple(name for name in ASKED if habits[name] == "refuses"),
        finds_nothing_by=tuple(name for name in MISTAKEN if chance.random() < 0.1),
        drops_not=chance.random() < 0.2,
        sorts_backwards=chance.random() < 0.3,
        gives_totals=chance.random() < 0.6,
    )


@pytest.mark.parametrize("seed", range(30))
def test_with_time_enough_any_server_gives_the_answer_of_the_whole_record(seed):
    chance = random.Random(seed)
    chart = random_chart(chance)
    with pulling(chart, random_manner(chance)) as (_, assess):
        assert answer(assess()) == answer(assessed(chart))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(long_searches, "_PATIENCE", 0)
    monkeypatch.setattr(long_searches, "_PATIENT_PAGES", 3)


@pytest.mark.parametrize("seed", range(100, 140))
def test_with_too_little_time_each_input_is_right_or_is_marked(impatient, seed):
    chance = random.Random(seed)
    chart = random_chart(chance)
    whole = assessed(chart)
    with pulling(chart, random_manner(chance)._replace(page=4)) as (_, assess):
        pulled = assess()
    if answer(pulled) != answer(whole):
        assert any(gap.casts_doubt for gap in pulled.gaps)
        assert pulled.risk.estimated or pulled.risk.percent is None
        assert pulled.advice.verdict != "below_threshold"
    for name in ("systolic_bp", "diastolic_bp", "systolic_bp_sd", "height", "weight", "bmi"):
        found = pulled.inputs[name]
        assert found.doubts or not found.known or found.value == whole.inputs[name].value


def with_a_severe_pressure_dated_by_issue(ago):
    """It comes last, after normal ones from so many days ago."""
    chart = typical(systolic=118)
    for number, day in enumerate(ago):
        chart.pressure(116 + number % 5, 72, day)
    undated(chart.pressure(220, 120, 1), issued=True)
    return chart


SPREAD, IN_ONE_WINDOW = range(30, 1800, 60), range(300, 330)


@pytest.mark.parametrize("ago", [SPREAD, IN_ONE_WINDOW])
@pytest.mark.parametrize("habit", ["ignores", "refuses", "finds_nothing_by"])
def test_no_pressure_is_firm_while_one_with_no_date_may_be_unread(impatient, habit, ago):
    chart = with_a_severe_pressure_dated_by_issue(ago)
    manner = Manner(page=5, gives_totals=False, **{habit: ("date:missing",)})
    with pulling(chart, manner) as (_, assess):
        result = assess()
    assert result.on("blood_pressure").action == "confirm"
    assert result.advice.verdict == "unsettled"
    assert risk_summary(result, 140).startswith("Record not read in full")


@pytest.mark.parametrize("gives_totals", [True, False])
def test_a_pressure_with_no_date_is_found_without_following_the_pages(impatient, gives_totals):
    chart = with_a_severe_pressure_dated_by_issue(SPREAD)
    with pulling(chart, Manner(page=5, gives_totals=gives_totals)) as (_, assess):
        result = assess()
    assert result.advice.warnings[0].finding.startswith("Severe blood pressure 220/120")
    assert result.gaps == []


def test_no_template_of_ours_leaves_out_what_has_no_date_and_a_sites_own_is_warned_of():
    for mode in ("auto", "codes", "category", "all"):
        assert not any(each.dated_by in each.parameters for each in queries(load(), mode))
    search = "Observation?patient={{context.patientId}}&category=vital-signs"
    for filter_, is_warned in (("&date=ge2020-01-01", True), ("&_sort=-date", False)):
        warnings = " ".join(template_warnings(load(), "codes", {"vitals": search + filter_}))
        assert ("vitals filters by date" in warnings) == is_warned


@pytest.mark.parametrize("gives_totals", [True, False])
@pytest.mark.parametrize("is_uk", [False, True])
def test_a_long_record_takes_few_requests(is_uk, gives_totals):
    chart = long_chart(TODAY, is_uk, 300, 20)
    with pulling(chart, Manner(gives_totals=gives_totals)) as (server, assess):
        assert answer(assess()) == answer(assessed(chart))
    assert len(server.exchanges) <= 30


def test_an_unfinished_series_leaves_the_latest_pressure_firm(impatient):
    chart = typical()
    for number in range(60):
        chart.pressure(120 + number, 80, 300 + number)
    with pulling(chart, Manner(page=5)) as (_, assess):
        result = assess()
    latest, variability = result.inputs["systolic_bp"], result.inputs["systolic_bp_sd"]
    assert (latest.value, list(latest.doubts)) == (148, [])
    assert variability.doubts
    assert result.risk.estimated
    assert result.risk.percent


def test_an_unfinished_list_of_prescriptions_has_the_active_ones(impatient):
    chart = typical()
    for number in range(60):
        chart.order("text Amoxicillin", 4000 + number, status="completed")
    chart.order("text Ramipril 5mg capsules", 4100)
    with pulling(chart, Manner(page=5)) as (_, assess):
        result = assess()
    assert result.inputs["antihypertensive"].value
    assert any(
        "MedicationRequest could not be read in full" in each for each in result.risk.reasons
    )


@pytest.mark.parametrize("manner", ["obeys", "ignores date", "refuses date"])
@pytest.mark.parametrize("status", [429, 500])
def test_a_severe_pressure_on_the_first_page_warns_although_no_other_page_comes(manner, status):
    chart = typical()
    for number in range(40):
        chart.pressure(130, 80, 30 + number)
    chart.pressure(220, 100, 1)
    server = PagedServer(chart.resources, MANNERS[manner]._replace(page=10))
    failure = "", status, {"Retry-After": "600"}
    server.before_request(lambda: failure if "_offset" in request.args else None)
    with serving(server):
        base = f"{server.origin}/fhir"
        response = Service(fhir_servers=[base]).call(fhirServer=base)
    summaries = [summary for summary, _ in texts(response)]
    assert summaries[0].startswith("Severe blood pressure 220/100")
    assert "not read in full" in " ".join(summaries)


def test_a_severe_pressure_on_a_prefetched_first_page_warns_with_no_server_to_ask():
    service = Service()
    prefetch = service.prefetch(typical(systolic=220).resources)
    prefetch["vitals"]["link"] = [{"relation": "next", "url": "urn:more"}]
    assert texts(service.call(prefetch=prefetch))[0][0].startswith("Severe blood pressure 220")


def test_failed_observations_give_no_word_of_a_normal_pressure():
    service, chart = Service(), typical(systolic=118)
    chart.reading("loinc 2571-8", 25, "mmol/L", 1)
    prefetch = service.prefetch(chart.resources)
    prefetch["vitals"]["link"] = [{"relation": "next", "url": "urn:more"}]
    shown = str(texts(service.call(prefetch=prefetch)))
    assert "Triglycerides 25" in shown
    assert "118" not in shown


def test_a_narrowed_uk_search_does_not_stand_in_for_the_safety_results():
    server = PagedServer(with_a_long_past().resources, Manner(page=8))
    server.before_request(lambda: ("", 500) if "1742-6" in request.full_path else None)
    with serving(server):
        base = f"{server.origin}/fhir"
        response = Service(fhir_servers=[base]).call(fhirServer=base)
    assert "related results could not be read" in str(texts(response))


def test_heights_and_findings_of_obesity_are_asked_for_at_any_age_and_pressures_are_not():
    [vitals] = [each for each in queries(load(), "codes") if each.look_back]
    lasting = set(vitals.look_back.lasting_codes.split(","))
    assert {"8302-2", "162864005"} <= lasting
    assert lasting.isdisjoint({"85354-9", "8480-6", "29463-7", "39156-5"})


def test_pressures_that_are_all_old_are_left_unread():
    with pulling(long_chart(TODAY, False, 0, 0), Manner(gives_totals=False)) as (server, assess):
        result = assess()
    assert (result.inputs["systolic_bp"].known, result.gaps) == (False, [])
    assert len(server.exchanges) <= 30
