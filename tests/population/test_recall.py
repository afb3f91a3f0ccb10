"""The recall list, as a practice would work it."""

import csv
import re
from statistics import mean

import pytest
from playwright.sync_api import expect

from cds_service.api import Settings, assessor_for
from cds_service.demo.patients import every_story
from cds_service.demo.resources import Invented
from cds_service.population.recall import recall_of
from fhir_mapping.predictors.overrides import parse_entered
from fhir_mapping.record import Record
from scripts.nhanes import HELD_OUT, read_people
from scripts.processes import ROOT
from tests.harness.browsing import check_accessible
from tests.population.folders import rows_of, run, write_ndjson
from tests.support import TODAY, assessed, shared

HOSTILE = "=</script><img src=x onerror=alert(1)>"


def charts():
    everyone = [story.chart for story in every_story(TODAY)]
    everyone += [Invented(f"blank-{age}", "male", age, TODAY) for age in (26, 50, 58, 54)]
    for number, chart in enumerate(everyone):
        chart.patient["managingOrganization"] = {"reference": f"Organization/{'AB'[number % 2]}"}
    return everyone


def exported(folder, everyone, as_of=TODAY):
    source = write_ndjson(folder / "in/all.ndjson", [each.bundle() for each in everyone])
    return run(source, folder / "out.csv", "--as-of", as_of)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recall")
    exported(folder, charts())
    return folder


def calls(folder):
    with (folder / "out.recall.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_everyone_with_an_action_is_listed_once(folder):
    expected = [
        chart.id
        for chart in charts()
        if any(
            step.action not in ("none", "lifestyle") or step.topic == "smoking"
            for step in assessed(chart).advice.recommendations
        )
    ]
    assert sorted(each["Patient"] for each in calls(folder)) == sorted(expected)
    assert "grace" not in expected


def test_the_urgent_come_first_and_then_those_with_most_to_gain(folder):
    listed = calls(folder)
    assert (listed[0]["Patient"], listed[0]["Action"]) == ("daniel", "Review within a week")
    assert listed[0]["Advice"].startswith("Look for organ damage")
    assert not any("Give lifestyle advice." in each["Advice"] for each in listed)
    assert "Mini stroke" in next(each["Advice"] for each in listed if each["Patient"] == "irene")
    gains = [float(x["Gain, points of risk"]) for x in listed if x["Action"] == "Start treatment"]
    assert len(gains) > 3
    assert gains == sorted(gains, reverse=True)


def test_those_who_lack_both_pressure_and_lipids_are_ranked_by_what_a_test_may_show(folder):
    blank = [each for each in calls(folder) if each["Patient"].startswith("blank")]
    assert [each["Patient"] for each in blank] == ["blank-58", "blank-54", "blank-50", "blank-26"]
    assert {*blank[0]["Tests"].split("; ")} == {"blood pressure", "a lipid profile"}
    assert [each["Action"].partition(" ")[0] for each in blank] == [
        "Test:",
        "Test:",
        "Routine",
        "Routine",
    ]


def test_the_report_sums_the_events_avoidable_and_breaks_them_down(folder):
    options = [each.options[-1] for each in map(assessed, charts()) if each.options]
    events = sum(each.without_percent - each.with_percent for each in options) / 100
    report = (folder / "out.html").read_text("utf-8")
    assert f'<b>{events:.1f}</b> <a href="#avoidable">' in report
    by_practice = report.partition("By practice")[2].partition("</table>")[0]
    assert re.findall(r"<th>(\w)</th><td>(\d+)", by_practice) == [("A", "10"), ("B", "9")]
    assert "<th>Indian</th><td>1</td>" in report
    assert "By fifth of deprivation" not in report  # a stand-in puts nobody in a group
    assert "readings stop" not in report


def test_a_tables_list_names_only_checks_and_dates_that_apply(tmp_path):
    search = ROOT / "docs/mappings/search"
    options = ("--mapping", f"{search}.toml", "--as-of", "2026-01-01")
    run(f"{search}.csv", tmp_path / "people.csv", *options)
    rows = (tmp_path / "people.recall.csv").read_text(encoding="utf-8-sig").splitlines()
    [aged_45], [aged_76] = ([row for row in rows if id in row] for id in ("1005", "1003"))
    assert "breastfeeding" in aged_45
    assert "breastfeeding" not in aged_76
    assert "Smokes. Offer" in aged_76


def test_an_old_export_is_called_that(tmp_path):
    said = exported(tmp_path, charts(), as_of=TODAY.replace(year=TODAY.year + 6))
    warning = f"The readings stop at about {TODAY.year}"
    assert warning in said
    for name in ("out.html", "out.recall.html"):
        assert warning in (tmp_path / name).read_text("utf-8")


def test_the_page_sorts_and_filters(page, folder):
    page.goto((folder / "out.recall.html").as_uri())
    listed, patients = calls(folder), page.locator("tbody td:nth-child(2)")
    expect(patients).to_have_text([each["Patient"] for each in listed])
    page.select_option("#practice", "A")
    page.select_option("#reason", "start")
    chosen = [x for x in listed if x["Practice"] == "A" and "Start" in x["Action"] + x["Also"]]
    expect(patients).to_have_text([each["Patient"] for each in chosen])
    page.get_by_role("button", name="Age").click()
    oldest_first = sorted(chosen, key=lambda each: -int(each["Age"]))
    expect(patients).to_have_text([each["Patient"] for each in oldest_first])
    page.fill("#search", chosen[0]["Patient"].upper())
    expect(patients).to_have_count(1)
    check_accessible(page)


def test_record_text_stays_text(page, tmp_path):
    exported(
        tmp_path, [Invented("p", "male", 60, TODAY, managingOrganization={"display": HOSTILE})]
    )
    assert calls(tmp_path)[0]["Practice"] == f"'{HOSTILE}"
    page.goto((tmp_path / "out.recall.html").as_uri())
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(HOSTILE)
    assert rows_of(tmp_path / "out.csv")[0]["recall"] == "measure"


def test_the_chance_that_a_test_leads_to_a_statin_is_borne_out_in_nhanes():
    assessor = assessor_for(Settings())

    def judged(people):
        return assessor.judge(
            [assessor.mapper.find(Record(), TODAY, parse_entered(x)) for x in people]
        )

    people = [x for x in read_people(shared("records/nhanes"), HELD_OUT) if not x["statin"]]
    people = [each for each in people if each["systolic_bp"] >= 90]
    blanked = [{k: v for k, v in each.items() if k != "cholesterol_hdl_ratio"} for each in people]
    pairs = sorted(
        (chance, whole.risk.percent >= 9.95)
        for whole, blank in zip(judged(people), judged(blanked), strict=True)
        if (chance := recall_of(blank).chance) is not None
    )
    assert len(pairs) > 300
    size = len(pairs) // 3
    for third in range(3):
        chances, outcomes = zip(*pairs[third * size : (third + 1) * size], strict=True)
        assert mean(chances) == pytest.approx(mean(outcomes), abs=0.1)
