"""A table of patients, against the same facts in FHIR."""

import csv
import random
import re
import tomllib
from collections import Counter
from datetime import date, timedelta
from functools import cache

import pytest
from typer.testing import CliRunner

from cds_service import Settings
from cds_service.cli import application
from cds_service.demo.resources import Invented, quantity, uk_ethnicity
from cds_service.population.pipeline.job import Request
from cds_service.population.scoring import score_population
from fhir_mapping.table.fields import FIELDS
from scripts.processes import ROOT
from tests.population.folders import AS_OF, quietly, rows_of, scored, write_ndjson
from tests.support import shared
from user_input.errors import BadInput
from user_input.fields import Kind
from user_input.headings import Headings
from user_input.mapping import load_mapping

MAPPINGS = ROOT / "docs/mappings"
# Each column's value set, unit, and least and greatest value. Some of the values are impossible.
READINGS = {
    "Total chol (mg/dL)": ("total_cholesterol", "mg/dL", 120, 380),
    "HDL (mmol/L)": ("hdl_cholesterol", "mmol/L", 0.5, 6.5),
    "BMI": ("bmi", "kg/m2", 5, 45),
    "eGFR": ("egfr", "mL/min/{1.73_m2}", 20, 110),
    "HbA1c (%)": ("hba1c", "%", 4.5, 9),
    "Potassium": ("potassium", "mmol/L", 3.2, 6.2),
}
DIAGNOSES = {
    "coronary_disease": ("cardiovascular_disease", "coronary"),
    "stroke": ("cardiovascular_disease", "stroke"),
    "type1_diabetes": ("diabetes", "type1"),
    "type2_diabetes": ("diabetes", "type2"),
    "chronic_kidney_disease": ("chronic_kidney_disease", "stage3"),
    **{
        name: (name, "yes")
        for name in (
            *("hypertension", "atrial_fibrillation", "migraine", "rheumatoid_arthritis"),
            *("systemic_lupus", "severe_mental_illness", "erectile_dysfunction", "heart_failure"),
            *("familial_hypercholesterolaemia", "palliative_care", "liver_disease", "frailty"),
            "rhabdomyolysis",
        )
    },
}
DRUGS = (
    *("Atorvastatin 20mg tablets", "Ramipril 5mg capsules", "Amlodipine 10mg tablets"),
    *("Prednisolone 5mg tablets", "Hydrocortisone 1% cream", "Olanzapine 10mg tablets"),
    *("Metformin 500mg tablets", "Aspirin 75mg tablets", "Paracetamol 500mg tablets"),
)
ETHNIC_GROUPS = {"White British": "A", "Indian": "H", "Black African": "N"}
SMOKING = {"Never smoked": "non", "Ex-smoker": "former", "Smoker": "current", "Heavy": "heavy"}
FLAGS = [field.name for field in FIELDS if field.kind is Kind.FLAG]


@cache
def code_in(valueset, category="yes"):
    """The shipped code with the shortest term, among those in fewest value sets."""
    rows = [(name, row) for name, row in code_rows() if row["category"] != "excluded"]
    sets = Counter(code for code, _ in {(row["code"], name) for name, row in rows})
    own = [row for name, row in rows if (name, row["category"]) == (valueset, category)]
    best = min(own, key=lambda row: (sets[row["code"]], len(row["term"])))
    return f"snomed {best['code']} {best['term']}"


@cache
def code_rows():
    return [
        (path.stem, row)
        for path in sorted((ROOT / "valuesets/data").glob("*/*.csv"))
        for row in csv.DictReader(line for line in path.read_text().splitlines() if line[:1] != "#")
        if row["system"] == "snomed"
    ]


def invent(number, chance):
    """One person, as a row and as FHIR. Some dates are stale, and some are yet to come."""
    sex, group = chance.choice(["male", "female"]), chance.choice([*ETHNIC_GROUPS])
    practice = chance.choice(["North", "South"])
    at = {"reference": f"Organization/{practice}"}
    carer = chance.choice([{"managingOrganization": at}, {"generalPractitioner": [at]}])
    extension = [uk_ethnicity(ETHNIC_GROUPS[group])]
    chart = Invented(f"p{number}", sex, chance.randint(20, 90), AS_OF, extension=extension, **carer)
    row = {"ID": chart.id, "Practice": practice, "DOB": chart.patient["birthDate"]}
    row |= {"Sex": sex[0].upper(), "Ethnicity": group, **dict.fromkeys(FLAGS, "N")}

    def dated(heading):
        ago = chance.choice([chance.randint(0, 700)] * 8 + [2500, -30])
        row[heading] = f"{AS_OF - timedelta(ago):%d/%m/%Y}"
        return ago

    for heading, (valueset, unit, least, greatest) in READINGS.items():
        if chance.random() < 0.85:
            row[heading] = round(chance.uniform(least, greatest), 1)
            ago = dated(f"{valueset} date") if valueset != "hdl_cholesterol" else None
            if ago is None:  # from the sample that gave the total, if there was one
                day = row.get("total_cholesterol date")
                when = day and "-".join(reversed(day.split("/")))
                value = quantity(row[heading], unit)
                chart.finding(code_in(valueset), valueQuantity=value, effectiveDateTime=when)
            else:
                chart.reading(code_in(valueset), row[heading], unit, ago)
    if chance.random() < 0.85:
        systolic, diastolic = chance.randint(95, 195), chance.randint(55, 115)
        row["BP"] = f"{systolic}/{diastolic}"
        chart.pressure(systolic, diastolic, dated("BP date"))
    if chance.random() < 0.85:
        row["Smoking"] = chance.choice([*SMOKING])
        chart.finding(code_in("smoking", SMOKING[row["Smoking"]]), dated("Smoking date"))
    for name, meaning in DIAGNOSES.items():
        if chance.random() < (0.3 if name == "hypertension" else 0.03):
            if chance.random() < 0.5:
                chart.condition(code_in(*meaning), dated(name))
            else:
                row[name] = "Y"
                chart.condition(code_in(*meaning), onsetDateTime=None)
    row["dyslipidaemia"] = row["familial_hypercholesterolaemia"]  # its codes are in both sets
    if drugs := [name for name in DRUGS if chance.random() < 0.15]:
        row["medicines"] = chance.choice(["; ", ", "]).join(drugs)
        issues = [
            {"url": "LastIssueDate", "valueDateTime": chart.day(dated("Medicines last issued"))},
            {"url": "numberOfPrescriptionsIssued", "valueInteger": 2},
        ]
        for name in drugs:
            chart.order(f"text {name}", intent="plan", authoredOn=None, extension=issues)
    return row, chart.resources


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*{name: None for row in rows for name in row}])
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.mark.parametrize(("seed", "guideline"), [(1, "nice"), (2, "nice"), (3, "acc_aha")])
def test_a_table_gives_the_rows_that_its_facts_give_in_fhir(tmp_path, seed, guideline):
    chance = random.Random(seed)
    rows, charts = zip(*(invent(number, chance) for number in range(300)), strict=True)
    write_ndjson(tmp_path / "export/all.ndjson", [each for chart in charts for each in chart])
    # The table's other measurements were searched for too, and nobody has one.
    headings = Headings(FIELDS)
    used = {headings.named_by(heading).field.name for row in rows for heading in row}
    empty = {each.name: "" for each in FIELDS if each.kind is Kind.NUMBER and each.name not in used}
    write_table(tmp_path / "search.csv", [row | empty for row in rows])
    results = []
    for source, parts in (("export", 1), ("search.csv", 3)):
        settings = Settings(as_of=AS_OF, guideline=guideline)
        out = tmp_path / f"{parts}.csv"
        request = Request(str(tmp_path / source), out, settings, workers=1, partitions=parts)
        score_population(request, quietly, print)
        results.append(rows_of(out))
    for from_fhir, from_table in zip(*results, strict=True):
        assert from_table == from_fhir
    assert len({row["verdict"] for row in results[0]}) >= 7
    assert {row["practice"] for row in results[0]} == {"North", "South"}


WELL = {"id": "well", "age": 45, "sex": "F", "smoking": "never", "bp": "120/75", "bmi": 23}
WELL |= {"chol": 4.5, "hdl": 1.5, **dict.fromkeys(FLAGS, "no")}


@pytest.fixture
def row_for(tmp_path):
    def row_for(*others, without=(), mapping="", **cells):
        rows = [WELL | cells, *(WELL | {"id": at} | each for at, each in enumerate(others))]
        rows = [{name: row[name] for name in row if name not in without} for row in rows]
        (tmp_path / "m.toml").write_text(mapping)
        table = write_table(tmp_path / "t.csv", rows)
        scored(table, tmp_path / "out.csv", mapping=tmp_path / "m.toml")
        return next(row for row in rows_of(tmp_path / "out.csv") if row["patient"] == "well")

    return row_for


def test_a_full_table_reassures(row_for):
    row = row_for()
    assert (row["verdict"], row["risk_estimated"], row["age"]) == ("below_threshold", "false", "45")


@pytest.mark.parametrize(
    ("predictor", "without"),
    [
        ("atrial_fibrillation", ["atrial_fibrillation"]),
        ("prior_cvd", ["prior_cvd", "coronary_disease"]),
        ("diabetes", ["diabetes", "type1_diabetes"]),
        ("statin", ["statin", "medicines"]),
        ("corticosteroids", ["corticosteroids", "medicines"]),
        ("deceased", ["deceased"]),
    ],
)
def test_what_was_not_collected_is_never_a_no(row_for, predictor, without):
    blank = dict.fromkeys(without, "")
    not_collected = "".join(f"fields.{name}.collected = false\n" for name in without)
    unknown = "".join(f"fields.{name}.blank = [9]\n" for name in without)
    for row in (
        row_for(without=without),
        row_for(mapping=not_collected),
        row_for(**blank),  # nobody has a value
        row_for({}, **blank),  # others have a no
        row_for(dict.fromkeys(without, "yes"), mapping=unknown, **dict.fromkeys(without, 9)),
    ):
        assert (row[predictor], row["verdict"], row["risk_estimated"]) == ("", "unsettled", "true")
        assert predictor in row["unavailable"].split("; ")


def test_a_blank_is_a_no_where_a_search_lists_only_those_who_have_it(row_for):
    row = row_for({"migraine": "2001-02-03"}, migraine="")
    assert (row["migraine"], row["verdict"]) == ("false", "below_threshold")


def test_what_cannot_change_the_score_is_unavailable_and_no_doubt(row_for):
    row = row_for(without=["dementia", "erectile_dysfunction"])
    assert (row["dementia"], row["verdict"]) == ("", "below_threshold")


@pytest.mark.parametrize("cell", ["declined", "Atrovastatni 20mg", "unknown"])
def test_other_words_in_a_drugs_column_are_a_doubt(row_for, cell):
    assert row_for(statin=cell)["verdict"] == "unsettled"


@pytest.mark.parametrize("name", ["statin", "corticosteroids", "treated_hypertension", "deceased"])
def test_a_bare_yes_counts(row_for, name):
    assert row_for(**{name: "yes"})[name] == "true"


def test_no_next_drug_is_named_beside_unnamed_ones(row_for):
    cells = {"hypertension": "yes", "bp": "165/98"}
    assert "once the current ones are known" in row_for(antihypertensive="yes", **cells)["advice"]
    named = row_for(antihypertensive="yes", medicines="Ramipril 5mg capsules", **cells)
    assert "calcium channel blocker" in named["advice"]
    assert named["antihypertensive_classes"] == "1"


def test_an_old_search_is_stale(row_for):
    row = row_for(search_date="2015-05-01")
    assert (row["age"], row["total_cholesterol"]) == ("51", "")
    assert "systolic_bp" in row["blanks"]


def test_a_table_with_problems_leaves_no_output(row_for, tmp_path):
    with pytest.raises(BadInput, match=r"(?s)3 problems.*rounded.*sex.*140/90"):
        row_for(id="1.23E+09", sex=1, bp=120)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.toml", "t.csv"]


def test_no_usual_heading_has_two_meanings():
    headings = Headings(FIELDS)
    for field in FIELDS:
        assert {headings.named_by(each).field.name for each in field.headings} <= {field.name}


@pytest.mark.parametrize("use", ["population", "cohort", "trial"])
def test_the_command_drafts_for_each_use(use):
    arguments = ["mapping", str(MAPPINGS / "search.csv"), "--for", use]
    draft = CliRunner().invoke(application(["mapping"]), arguments).output
    assert "Patient ID" in draft
    assert tomllib.loads(draft).keys() == {"fields"}
    assert ("days is needed" in draft) == (use != "population")


def test_the_manuals_mappings_load(tmp_path):
    page = (ROOT / "docs/reference/tables.md").read_text()
    [example] = re.findall(r"```toml mapping\n(.*?)```", page, re.DOTALL)
    (tmp_path / "m.toml").write_text(example)
    assert load_mapping(tmp_path / "m.toml").fields
    assert all(f"`{each.name}`" in page for each in FIELDS if not each.name.endswith("_date"))


def test_the_manual_shows_a_practices_real_output(tmp_path):
    source, out = MAPPINGS / "search.csv", tmp_path / "people.csv"
    page, day = (ROOT / "docs/analysts.md").read_text(), date(2026, 1, 1)
    [warning] = re.findall(r"^For every patient: .*", page, re.MULTILINE)
    assert warning in scored(source, out, day)
    assert all("death or palliative care" in row["advice"] for row in rows_of(out))
    assert "For every patient" not in scored(source, out, day, mapping=MAPPINGS / "search.toml")
    assert [row["patient"] for row in rows_of(out) if not row["recall"]] == ["1002"]


def test_nhanes_runs_with_a_mapping(tmp_path):
    source = shared("records/nhanes/nhanes_2003_2012.csv")
    said = scored(source, tmp_path / "out.csv", mapping=MAPPINGS / "nhanes.toml")
    assert "Columns not used: cycle, mec_weight, psu, stratum, months, died, cause." in said
    rows = {row["patient"]: row for row in rows_of(tmp_path / "out.csv")}
    people = rows_of(source)
    assert len(rows) == len(people)
    for person in people:
        row = rows[person["seqn"]]
        assert row["age"] == person["age"]
        assert (row["verdict"] == "prior_cvd") == (person["prior_ascvd"] == "1")
        assert row["verdict"] != "below_threshold"
        if total := row["total_cholesterol"]:
            assert float(total) * 38.67 == pytest.approx(float(person["total_chol_mg_dl"]))


@pytest.mark.parametrize("field", ["medicines", "statin"])
@pytest.mark.parametrize("cell", ["-", "?", "+", "--", "2"])
def test_a_symbol_among_medicines_is_refused_with_its_remedies(row_for, field, cell):
    with pytest.raises(BadInput, match=r"neither a name nor yes or no.*under no.*under blank"):
        row_for(**{field: cell})


def test_symbols_can_be_mapped_and_the_names_beside_them_are_still_read(row_for):
    mapping = 'fields.medicines = { no = ["-"], blank = ["?"] }'
    cells = ["-", "?", "Atorvastatin 20mg tablets", "none"]
    others = [{"medicines": cell} for cell in cells]
    rows = [row_for(*others, mapping=mapping, without=["statin"], medicines=x) for x in cells]
    assert [row["statin"] for row in rows] == ["false", "", "true", "false"]


def varied_patients(count=150):
    chance = random.Random(1)
    for number in range(count):
        yield WELL | {
            "id": f"p{number}",
            "age": chance.randrange(30, 90),
            "sex": chance.choice("MF"),
            "smoking": chance.choice(["never", "never", "ex", "current", ""]),
            "bp": chance.choice(["115/70", "115/70", "134/78", "152/94", "190/125"]),
            "chol": chance.choice([3.2, 4.5, 6.4, ""]),
            "egfr": 90,
            **{name: "yes" for name in ("prior_cvd", "statin", "hiv") if chance.random() < 0.1},
        }


def run_without(tmp_path, without, guideline="nice"):
    """The rows by patient, and the recall list."""
    rows = [{name: row[name] for name in row if name not in without} for row in varied_patients()]
    table, out, report = (
        write_table(tmp_path / "t.csv", rows),
        tmp_path / "o.csv",
        tmp_path / "r.html",
    )
    settings = Settings(as_of=AS_OF, guideline=guideline, esc_region="moderate")
    request = Request(str(table), out, settings, workers=1, partitions=2, report=report)
    score_population(request, quietly, lambda _: None)
    with report.with_suffix(".recall.csv").open(encoding="utf-8-sig") as file:
        return {row["patient"]: row for row in rows_of(out)}, list(csv.DictReader(file))


def assert_says_so_and_reassures_nobody(rows, listed, words):
    assert all(words in row["Advice"] for row in listed)
    for row in rows.values():
        assert row["verdict"] not in ("below_threshold", "borderline")
        assert row["lipids_action"] != "lifestyle"
        assert words in row["advice"]
        if row["lipids_action"] in ("start", "consider"):
            assert row["advice"].startswith(f"{words} Check this before prescribing.")


@pytest.mark.parametrize("guideline", ["nice", "acc_aha", "esc"])
def test_a_table_that_lacks_death_gives_the_same_list_and_says_what_to_check(tmp_path, guideline):
    _, whole = run_without(tmp_path, (), guideline)
    rows, listed = run_without(tmp_path, ("deceased", "palliative_care"), guideline)
    assert [(x["Patient"], x["Action"]) for x in listed] == [
        (x["Patient"], x["Action"]) for x in whole
    ]
    assert len(listed) < len(rows)
    assert sum(row["Action"] == "Start treatment" for row in listed) > 10
    words = "The table says nothing of death or palliative care."
    assert_says_so_and_reassures_nobody(rows, listed, words)


def test_those_whom_a_missing_column_could_put_at_risk_come_last_and_bury_nobody(tmp_path):
    whole, _ = run_without(tmp_path, ())
    rows, listed = run_without(tmp_path, ("atrial_fibrillation", "systemic_lupus"))
    for patient, row in rows.items():
        pressing = whole[patient]["recall"].split("; ")[0]
        if whole[patient]["verdict"] == "below_threshold" and not pressing:
            assert row["recall"] in ("unchecked", "routine")
        elif pressing == "consider":  # the wider range may call for a test first
            assert row["recall"].startswith(("consider", "measure"))
        else:
            assert row["recall"].split("; ")[0] == pressing
    assert listed[-1]["Action"] == "No action found, but the table is incomplete"
    to_recall = sum(row["recall"] not in ("", "routine") for row in whole.values())
    assert f"<b>{to_recall}</b> patients to recall" in (tmp_path / "r.html").read_text()
    words = "The table says nothing of atrial fibrillation or systemic lupus."
    assert_says_so_and_reassures_nobody(rows, listed, words)


def test_one_patients_blank_is_theirs_to_confirm_and_is_named(row_for):
    row = row_for({}, age=80, palliative_care="", without=["deceased"])
    assert (row["recall"], row["lipids_action"]) == ("confirm", "confirm")
    assert "atorvastatin" not in row["advice"]
    assert "The patient's row says nothing of palliative care." in row["to_do"]
    assert row["to_do"].count("The table says nothing of death.") == 1
