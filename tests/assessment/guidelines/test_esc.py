"""SCORE2 and the ESC's guidelines, at the boundaries of their tables."""

import json
import re

import pytest

from cds_service import BadInput
from cds_service.api import assessor_for, assessors_by_issuer
from cds_service.assessment.guidelines.esc import categories
from cds_service.demo.patients import every_story
from cds_service.settings import load_settings
from cvd_models.risk import score2
from tests.assessment.charts import (
    ANEURYSM,
    CAROTID,
    DIALYSIS,
    FRAIL,
    HYPERTENSION,
    INFARCT,
    POSTURAL,
    STAGE_3,
    STAGE_4,
    STAGE_5,
    TYPE1,
    TYPE2,
    adult,
    measure,
    step,
)
from tests.assessment.test_options import chart_of, vectors
from tests.harness.credentials import trusting
from tests.harness.service import Service
from tests.hooks.test_orders import ordering
from tests.population.folders import rows_of, run, write_ndjson
from tests.smart.test_plan import opened
from tests.support import TODAY, assessed, person

ESC = {"guideline": "esc", "esc_region": "moderate"}
OTHERS = re.compile(r"\bNICE\b|(?i:qrisk|clinrisk|acc.aha)|\bPREVENT\b|\bNG\d")


def under_esc(chart, entered=None, region="moderate"):
    return assessed(chart, entered, guideline="esc", esc_region=region)


def with_diabetes(chart, years, hba1c=50):
    chart.condition(TYPE2, round(365.25 * years))
    chart.reading("loinc 59261-8", hba1c, "mmol/mol")
    return chart


def test_every_reference_vector_matches_from_fhir():
    rows = vectors("score2")
    assert len(rows) == 39
    for row in rows:
        chart = measure(chart_of(row), hdl=float(row["hdl_mmol_l"]))
        if row["diabetes"] == "1":
            years = int(row["age"]) - int(row["age_at_diagnosis"])
            with_diabetes(
                measure(chart, egfr=float(row["egfr"])), years, float(row["hba1c_mmol_mol"])
            )
        risk = under_esc(chart, region=row["region"]).risk
        assert risk.model == row["model"]
        assert risk.percent == pytest.approx(
            float(row["risk_percent"]), abs=float(row["tolerance"])
        )
        assert not risk.estimated


def test_the_papers_example_on_arrays_by_region():
    """A man of 50 who smokes (Eur Heart J 2021;42:2439)."""
    man = {"age": [50], "sex": ["male"], "smoking": ["moderate"], "systolic_bp": [140]}
    man |= {"total_cholesterol": [6.3], "hdl_cholesterol": [1.4], "type2_diabetes": [False]}
    risks = [score2.family(region).predict(man)[0] for region in ("low", "moderate")]
    assert risks == pytest.approx([6.3, 8.1], abs=0.05)


@pytest.mark.parametrize(
    ("age", "diabetes", "model", "status"),
    [
        (39, False, "score2", "not_applicable"),
        (40, False, "score2", "scored"),
        (69, False, "score2", "scored"),
        (69, True, "score2_diabetes", "scored"),
        (70, True, "score2_op", "scored"),
        (89, False, "score2_op", "scored"),
        (90, False, "score2_op", "not_applicable"),
    ],
)
def test_the_equation_is_chosen_by_age_and_diabetes(age, diabetes, model, status):
    risk = under_esc(with_diabetes(adult(age), 3) if diabetes else adult(age)).risk
    assert (risk.model, risk.status) == (model, status)


def test_diabetes_with_no_hba1c_asks_for_it_and_with_no_date_is_an_estimate():
    assert "hba1c" in step(under_esc(adult(60, TYPE2)), "lipids").tests
    chart = adult(60)
    chart.condition(TYPE2, onsetDateTime=None)
    chart.reading("loinc 59261-8", 50, "mmol/mol")
    risk = under_esc(chart).risk
    newly = under_esc(chart, {"age_at_diabetes": 60}).risk
    assert (risk.estimated, risk.blanks) == (True, ["age_at_diabetes"])
    assert risk.range[0] == pytest.approx(newly.percent)
    assert newly.percent < risk.percent < risk.range[1]


@pytest.mark.parametrize(
    ("place", "region"),
    [("Very High", "very_high"), ("germany", "moderate"), ("UK", "low"), ("Poland", "high")],
)
def test_a_region_is_given_by_name_or_by_country(place, region):
    assert under_esc(adult(), region=place).versions["risk_region"] == region


@pytest.mark.parametrize(("region", "cause"), [(None, "no default"), ("Narnia", "not known")])
def test_there_is_no_default_region(region, cause):
    with pytest.raises(BadInput, match=f"esc_region must be .*{cause}"):
        load_settings(guideline="esc", esc_region=region)


def test_each_client_may_have_its_own_region(tmp_path):
    given = trusting(tmp_path)
    given["clients"][0] |= {"esc_region": "Romania"}
    settings = load_settings(**given | ESC)
    assessors = assessors_by_issuer(settings, assessor_for(settings))
    assert [each.versions["risk_region"] for each in assessors.values()] == [
        "moderate",
        "very_high",
    ]


def scoring(percent, **results):
    """A man whose score shows as this, by way of his age and pressure."""
    for age in range(40, 70):
        chart = adult(age, gender="male", **results)
        low, high = (under_esc(chart, {"systolic_bp": x}, "high").risk.percent for x in (100, 179))
        if low < percent < high:
            for tenth in range(1000, 1790, 2):
                result = under_esc(chart, {"systolic_bp": tenth / 10}, "high")
                if round(result.risk.percent, 1) == percent:
                    return result
    raise AssertionError(f"nobody scores {percent}")


@pytest.mark.parametrize(
    ("percent", "ldl", "category", "action"),
    [
        (1.9, 2.9, "low", "lifestyle"),
        (1.9, 3.0, "low", "consider"),
        (2.0, 2.5, "moderate", "lifestyle"),
        (2.0, 2.6, "moderate", "consider"),
        (9.9, 4.9, "moderate", "consider"),
        (10.0, 1.7, "high", "lifestyle"),
        (10.0, 1.8, "high", "consider"),
        (10.0, 2.5, "high", "consider"),
        (19.9, 2.6, "high", "start"),
        (20.0, 1.3, "very high", "lifestyle"),
        (20.0, 1.4, "very high", "consider"),
        (20.0, 1.7, "very high", "consider"),
        (20.0, 1.8, "very high", "start"),
    ],
)
def test_the_lipid_table_by_score(percent, ldl, category, action):
    result = scoring(percent, ldl=ldl, total=6.5, hdl=1.1)
    advice = step(result, "lipids")
    assert (advice.summary.lower(), advice.action) == (f"{category} risk (esc 2025)", action)
    assert (result.advice.verdict == "below_threshold") == (action == "lifestyle" and percent < 10)


def diabetic(age, years, *entries, kind=TYPE2, **results):
    chart = adult(age, *entries, **{"ldl": 2} | results)
    chart.condition(kind, round(365.25 * years))
    return chart


@pytest.mark.parametrize(
    ("chart", "category"),
    [
        (adult(45, INFARCT, ldl=1.2), "very high"),
        (adult(45, STAGE_3, ldl=2, egfr=30), "high"),
        (adult(45, STAGE_3, ldl=2, egfr=29), "very high"),
        (adult(45, STAGE_4, ldl=2, egfr=None), "very high"),
        (adult(45, ldl=4.9), "low"),
        (adult(45, ldl=5.0), "high"),
        (adult(30, ldl=4, total=8.1), "high"),
        (adult(45, ldl=2, clinic=(150, 110)), "high"),
        (diabetic(49, 9), "moderate"),
        (diabetic(49, 10), "high"),
        (diabetic(50, 2), "high"),
        (diabetic(49, 2, HYPERTENSION), "high"),
        (diabetic(49, 2, acr=3), "very high"),
        (diabetic(34, 5, kind=TYPE1), "moderate"),
        (diabetic(35, 5, kind=TYPE1), "high"),
        (diabetic(34, 20, kind=TYPE1), "high"),
        (diabetic(34, 21, kind=TYPE1), "very high"),
    ],
)
def test_the_lipid_table_by_diagnosis(chart, category):
    summary = step(under_esc(chart), "lipids").summary.lower()
    assert re.search(r"(very high|high|moderate|low) risk \(esc 2025\)", summary)[1] == category


@pytest.mark.parametrize(
    ("entries", "results", "action"),
    [
        ([INFARCT], {"ldl": 1.2}, "start"),
        ([INFARCT, "Atorvastatin 40mg"], {"ldl": 1.3}, "none"),
        ([INFARCT, "Atorvastatin 40mg"], {"ldl": 1.4}, "intensify"),
        ([STAGE_3, "Atorvastatin 20mg"], {"ldl": 1.7, "egfr": 50}, "none"),
        ([STAGE_3, "Atorvastatin 20mg"], {"ldl": 1.8, "egfr": 50}, "intensify"),
        ([INFARCT, "Atorvastatin 40mg"], {"total": 3.6, "hdl": 1.5}, "none"),
        ([INFARCT, "Atorvastatin 40mg"], {"total": 3.7, "hdl": 1.5}, "intensify"),
    ],
)
def test_the_goals_on_treatment(entries, results, action):
    assert step(under_esc(adult(55, *entries, **results)), "lipids").action == action


def test_a_cholesterol_that_may_be_familial_is_never_passed_over():
    assert step(under_esc(adult(28, total=7.8, hdl=2)), "lipids").action == "confirm"
    assert "familial" in " ".join(step(under_esc(adult(50, ldl=5.5)), "lipids").lines)


@pytest.mark.parametrize(
    ("age", "entries", "clinic", "average", "action"),
    [
        (45, [], (119, 69), None, "none"),
        (45, [], (120, 69), None, "lifestyle"),
        (45, [], (119, 70), None, "lifestyle"),
        (45, [], (139, 89), None, "lifestyle"),
        (45, [], (140, 80), None, "confirm"),
        (45, [], (150, 90), (134, 84), "lifestyle"),
        (45, [], (150, 90), (135, 80), "start"),
        (45, [], (150, 90), (130, 85), "start"),
        (45, [], (179, 109), None, "confirm"),
        (45, [], (150, 110), None, "refer"),
        (45, [TYPE2], (129, 79), None, "lifestyle"),
        (45, [TYPE2], (130, 79), None, "confirm"),
        (45, [TYPE2], (136, 82), (130, 78), "start"),
        (84, [INFARCT], (136, 82), (132, 78), "start"),
        (85, [INFARCT], (136, 82), (132, 78), "lifestyle"),
        (70, [INFARCT, FRAIL], (136, 82), (132, 78), "lifestyle"),
        (60, [HYPERTENSION, "Ramipril 5mg"], (129, 79), None, "none"),
        (60, [HYPERTENSION, "Ramipril 5mg"], (130, 79), None, "intensify"),
        (85, [HYPERTENSION, "Ramipril 5mg"], (139, 79), None, "none"),
        (85, [HYPERTENSION, "Ramipril 5mg"], (140, 79), None, "intensify"),
    ],
)
def test_the_pressure_table(age, entries, clinic, average, action):
    chart = adult(age, *entries, clinic=clinic, average=average)
    assert step(under_esc(chart), "blood_pressure").action == action


@pytest.mark.parametrize(
    ("percent", "modifier", "action"),
    [
        (4.9, True, "lifestyle"),
        (5.0, True, "consider"),
        (9.9, False, "lifestyle"),
        (10.0, False, "start"),
    ],
)
def test_an_elevated_pressure_is_treated_by_risk(percent, modifier, action):
    def judged(age, cholesterol):
        entered = {"total_cholesterol": cholesterol, "rheumatoid_arthritis": modifier}
        chart = adult(age, gender="male", clinic=(136, 82), average=(132, 81))
        return under_esc(chart, entered)

    age = next(x for x in range(40, 70) if judged(x, 7.4).risk.percent > percent + 0.1)
    results = (judged(age, tenth / 10) for tenth in range(74, 30, -1))
    result = next(each for each in results if round(each.risk.percent, 1) == percent)
    assert step(result, "blood_pressure").action == action


def test_each_card_names_its_guideline_and_orders_are_in_loinc_and_atc():
    chart = adult(66, HYPERTENSION, "Ramipril 5mg", gender="male", clinic=(160, 90), ldl=4, total=6)
    risk, pressure, *_ = Service(**ESC).cards(chart)
    assert "ESC 2025" in risk["summary"]
    assert "ESC 2024" in pressure["detail"]
    systems = re.findall(r'"system": "([^"]+)"', json.dumps([
        action["resource"]
        for card in (risk, pressure)
        for each in card["suggestions"]
        for action in each["actions"]
        if action["resource"]["resourceType"].endswith("Request")
    ]))  # fmt: skip
    assert set(systems) == {"http://loinc.org", "http://www.whocc.no/atc"}


def test_no_output_names_another_guideline_or_its_score(tmp_path):
    charts = [story.chart for story in every_story(TODAY)]
    charts += [
        adult(70, HYPERTENSION, POSTURAL, "Ramipril 5mg", "Losartan 50mg", clinic=(160, 90)),
        adult(30, "snomed 77386006", "Ramipril 5mg", "Atorvastatin 20mg", clinic=(165, 112)),
        adult(30, "snomed 169449001", "Ramipril 5mg", triglycerides=14),
    ]
    service, outputs = Service(**ESC), []
    for chart in charts:
        patient = {"patient": chart.id}
        cards = service.call(prefetch=service.prefetch(chart.resources), **patient).json
        outputs += [under_esc(chart).to_json().decode(), json.dumps(cards), opened(chart, **ESC)]
    outputs.append(json.dumps(ordering(service, adult(60), "text Atorvastatin 20mg tablets")))
    outputs += [service.http.get(path).text for path in ("/cds-services", "/app/calculator")]
    source = write_ndjson(tmp_path / "in/all.ndjson", [each.bundle() for each in charts[:15]])
    settings = ("--setting", "guideline=esc", "--setting", "esc_region=Italy")
    outputs.append(run(source, tmp_path / "out.csv", "--as-of", TODAY, *settings))
    outputs += [path.read_text("utf-8") for path in tmp_path.glob("out.*")]
    assert [
        text[max(found.start() - 40, 0) : found.end()]
        for text in outputs
        for found in OTHERS.finditer(text)
    ] == []
    models = {row["risk_model"] for row in rows_of(tmp_path / "out.csv")}
    assert models == {"score2", "score2_op", "score2_diabetes"}


HIV, FAMILIAL = "snomed 86406008", "snomed 398036000"


def test_carotid_disease_is_very_high_risk_whatever_the_score():
    chart = adult(55, CAROTID, ldl=1.8, clinic=(136, 84), average=(132, 82))
    result = under_esc(chart)
    assert "very high risk" in step(result, "lipids").summary
    assert [step(result, x).action for x in ("lipids", "blood_pressure")] == ["start", "start"]
    assert "this figure alone does not decide" in opened(chart, **ESC)
    assert "this figure alone does not decide" not in opened(adult(55), **ESC)


@pytest.mark.parametrize(("age", "action"), [(40, "start"), (75, "start"), (76, "consider")])
def test_with_hiv_a_statin_is_recommended_whatever_the_ldl(age, action):
    result = under_esc(adult(age, HIV, ldl=1.3))
    assert (step(result, "lipids").action, result.advice.statin_mg) == (action, None)


@pytest.mark.parametrize(("age", "dose"), [(75, 80), (76, 40)])
def test_the_top_dose_is_not_drafted_in_old_age(age, dose):
    assert under_esc(adult(age, INFARCT, ldl=3)).advice.statin_mg == dose


@pytest.mark.parametrize(("clinic", "action"), [((104, 82), "lifestyle"), ((128, 90), "intensify")])
def test_no_drug_is_added_for_a_diastolic_in_the_eighties_alone(clinic, action):
    chart = adult(50, HYPERTENSION, "Amlodipine 5mg", clinic=clinic)
    assert step(under_esc(chart), "blood_pressure").action == action


@pytest.mark.parametrize(("clinic", "is_prompt"), [((159, 99), False), ((160, 90), True)])
def test_a_high_reading_is_confirmed_promptly(clinic, is_prompt):
    lines = step(under_esc(adult(50, clinic=clinic)), "blood_pressure").lines
    assert ("promptly" in lines[0]) == is_prompt


def test_a_statin_does_not_loosen_the_goal_that_it_was_started_for():
    def treated():
        return adult(68, "Atorvastatin 20mg", gender="male", ldl=2.4, total=4.4)

    unknown = step(under_esc(treated()), "lipids")
    assert (unknown.action, "the goal may be lower" in str(unknown.lines)) == ("none", True)
    known = step(under_esc(measure(treated(), ago=400, total=7, hdl=1.5)), "lipids")
    assert (known.action, "below 1.8" in str(known.lines)) == ("intensify", True)


@pytest.mark.parametrize(("ldl", "action"), [(1.3, "none"), (1.7, "confirm")])
def test_nobody_is_at_goal_while_a_doubt_could_lower_it(ldl, action):
    chart = adult(60, "Atorvastatin 20mg", ldl=ldl)
    chart.condition("text Myocardial infarction")
    assert step(under_esc(chart), "lipids").action == action


SMOKER = {"smoking": "light"}


@pytest.mark.parametrize(
    ("chart", "entered", "category"),
    [
        (adult(45, FAMILIAL, ldl=3), {}, "high"),
        (adult(45, FAMILIAL, ldl=3), SMOKER, "very high"),
        (adult(45, FAMILIAL, TYPE2, ldl=3), {}, "very high"),
        (adult(45, ANEURYSM, ldl=3), {}, "very high"),
        (adult(45, ldl=4, total=8.0, hdl=2.5), {}, "low"),
        (adult(45, ldl=4.94), {}, "low"),
        (adult(45, ldl=2, clinic=(180, 80)), {}, "high"),
        (adult(40, ldl=2, clinic=(179, 109)), {}, "low"),
        (adult(40, ldl=2, clinic=(150, 110), ago=350), {}, "high"),
        (adult(40, ldl=2, clinic=(150, 110), ago=380), {}, "low"),
        (diabetic(30, 2, HYPERTENSION, bmi=30), SMOKER, "very high"),
        (diabetic(30, 2, HYPERTENSION, bmi=29.9), SMOKER, "high"),
        (diabetic(30, 2, HYPERTENSION, bmi=30), {"dyslipidaemia": True}, "very high"),
        (diabetic(30, 2, bmi=None), {}, "moderate"),
        (diabetic(38, 2, kind=TYPE1), {"age_at_diabetes": 17}, "very high"),
        (diabetic(39, 2, kind=TYPE1), {"age_at_diabetes": 18}, "high"),
        (diabetic(38, 2), {"age_at_diabetes": 17}, "high"),
    ],
)
def test_the_factors_that_move_a_category(chart, entered, category):
    summary = step(under_esc(chart, entered), "lipids").summary.lower()
    assert re.search(r"(very high|high|moderate|low) risk \(esc 2025\)", summary)[1] == category


def test_a_range_across_the_threshold_is_unsettled_though_the_advice_holds():
    chart = person("male", 66)
    chart.pressure(125, 70)
    result = under_esc(measure(chart, total=3.4, hdl=1.2, ldl=1.5))
    assert result.risk.range[0] < 10 < result.risk.range[1]
    assert (result.advice.verdict, step(result, "lipids").action) == ("unsettled", "lifestyle")


def test_a_pressure_that_sets_the_category_is_named_among_the_inputs():
    assert step(under_esc(adult(45, ldl=2, clinic=(180, 80))), "lipids").inputs[0] == "systolic_bp"


@pytest.mark.parametrize(("kind", "verdict"), [(TYPE1, "type1_diabetes"), (TYPE2, "diabetes")])
def test_each_type_of_diabetes_has_its_own_verdict(kind, verdict):
    assert under_esc(diabetic(45, 5, kind=kind)).advice.verdict == verdict


def test_the_floors_of_the_categories_apply_to_the_score_as_shown():
    percents = (1.94, 1.96, 9.94, 9.96, 19.94, 19.96)
    assert [categories.by_score(each).name for each in percents] == [
        *("LOW", "MODERATE", "MODERATE", "HIGH", "HIGH", "VERY_HIGH")
    ]


def test_a_missing_pressure_is_no_ground_for_a_category():
    assert categories.strongest_ground(under_esc(adult(clinic=None)).case) is None


def with_undated_diabetes():
    chart = adult(40)
    chart.condition(TYPE2, onsetDateTime=None)
    return chart


@pytest.mark.parametrize(
    ("chart", "category"),
    [
        (adult(45, STAGE_5, egfr=None), "VERY_HIGH"),
        (adult(45, DIALYSIS, egfr=None), "VERY_HIGH"),
        (adult(30, FAMILIAL, TYPE1), "VERY_HIGH"),
        (with_undated_diabetes(), "HIGH"),
    ],
)
def test_rarer_grounds_for_a_category(chart, category):
    assert categories.strongest_ground(under_esc(chart).case).category.name == category
