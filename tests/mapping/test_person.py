"""Birth, sex, ethnicity, address, smoking, relatives and pregnancy."""

import pytest

from cds_service import Settings, assess
from cds_service.demo.resources import concept, hl7, quantity, uk_ethnicity, us_race
from cds_service.store.postcodes import build
from tests.support import assessed, person

US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-"
FINN, EWE, CHINESE = "snomed 10117001", "snomed 10008004", "snomed 154181004"
NEVER, EX, SMOKER = "snomed 266919005", "snomed 8517006", "snomed 77176002"
LIGHT, HEAVY, CIGARETTES = "snomed 160603005", "snomed 160605003", "loinc 64218-1"
INFARCT, STROKE = "snomed 22298006", "snomed 230690007"
PREGNANT, LIVE_BIRTH = "snomed 77386006", "snomed 281050002"


def found(chart, name, entered=None, **settings):
    finding = assessed(chart, entered, **settings).inputs[name]
    return finding.value, finding.status


@pytest.mark.parametrize(
    ("born", "day", "age", "status"),
    [
        ("1964", "2024-06-30", 59, "assumed"),
        ("1964", "2024-07-01", 60, "assumed"),
        ("1964-06", "2024-06-14", 59, "assumed"),
        ("1964-06", "2024-06-15", 60, "assumed"),
        ("1964-06", "2024-07-01", 60, "recorded"),
        ("1964-06-01", "2024-06-14", 60, "recorded"),
        ("1899-01-01", "2024-06-15", 125, "recorded"),
        ("1898-01-01", "2024-06-15", None, "absent"),
        ("", "2024-06-15", None, "absent"),
    ],
)
def test_part_of_a_birth_date_is_taken_at_its_middle(born, day, age, status):
    [result] = assess(person(birthDate=born).bundle(), as_of=day, settings=Settings())
    assert (result.inputs["age"].value, result.inputs["age"].status) == (age, status)
    assert ("date of birth is not given" in str(result.risk.reasons)) is (status == "assumed")


@pytest.mark.parametrize(
    ("extension", "sex"),
    [
        ({"url": US_CORE + "sex", "valueCode": "248152002"}, "female"),
        (
            {
                "url": US_CORE + "individual-sex",
                "valueCoding": concept("snomed 248152002")["coding"][0],
            },
            "female",
        ),
        ({"url": US_CORE + "birthsex", "valueCode": "UNK"}, "male"),
        ({"url": US_CORE + "genderIdentity", "valueCode": "female"}, "male"),
    ],
)
def test_which_extensions_give_the_sex(extension, sex):
    assert found(person("male", extension=[extension]), "sex") == (sex, "recorded")


def test_a_death_in_words_is_only_listed_to_confirm():
    chart = person()
    chart.condition("text Patient has died")
    result = assessed(chart)
    assert (result.risk.status, [each.input for each in result.to_confirm]) == (
        "scored",
        ["deceased"],
    )


@pytest.mark.parametrize(
    ("letters", "entries", "group"),
    [
        ("H", [(CHINESE, 1)], "indian"),
        ("Z", [(CHINESE, 1)], "chinese"),
        ("", [(FINN, 9), (CHINESE, 8)], "chinese"),
        ("", [(CHINESE, 9), ("snomed 154212009", 8)], "chinese"),  # the later one tells nothing
        ("", [(FINN, 9), (CHINESE, 9)], None),
        ("D", [], "other"),
        ("DR", [], "chinese"),
        ("DA", [], None),
        ("HR", [], None),
    ],
)
def test_ethnicity_is_the_extension_or_else_the_latest_entry(letters, entries, group):
    chart = person(extension=[*map(uk_ethnicity, letters)])
    for coded, ago in entries:
        chart.finding(coded, ago)
    expected = (group, "recorded") if group else ("white_or_not_stated", "assumed")
    assert found(chart, "ethnicity") == expected


@pytest.mark.parametrize(
    "group",
    [
        "indian",
        "pakistani",
        "bangladeshi",
        "other_asian",
        "black_caribbean",
        "black_african",
        "chinese",
        "other",
    ],
)
def test_an_entered_group_also_says_whether_the_patient_is_black(group):
    chart = person()
    chart.finding(EWE)
    assert found(chart, "black", {"ethnicity": group}) == ("black" in group, "entered")


@pytest.mark.parametrize(
    ("code", "black", "hispanic"),
    [
        ("2054-5", (True, "recorded"), (False, "assumed")),
        ("2106-3", (False, "recorded"), (False, "assumed")),
        ("2135-2", (False, "assumed"), (True, "recorded")),
        ("2186-5", (False, "assumed"), (False, "recorded")),
    ],
)
def test_race_and_ethnicity_as_the_trials_recorded_them(code, black, hispanic):
    chart = person(extension=[us_race(code, "")])
    assert (found(chart, "black"), found(chart, "hispanic")) == (black, hispanic)


def home(postcode, use="", **period):
    return {"postalCode": postcode, "use": use, "period": period}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("townsend")
    (folder / "scores.csv").write_text("GEO_CODE,TDS\nE01000001,1\nE01000002,2\n")
    (folder / "lookup.csv").write_text("pcds,lsoa11cd\nA1 1AA,E01000001\nB2 2BB,E01000002\n")
    build(folder / "scores.csv", folder / "lookup.csv", folder / "index.db")
    return str(folder / "index.db")


@pytest.mark.parametrize(
    ("addresses", "score"),
    [
        ([home("A1 1AA", start="2010"), home("B2 2BB", "home", start="2024-06-15")], 2),
        ([home("A1 1AA", start="2010"), home("", start="2020")], 1),
        ([home("A1 1AA", "old", end="2024-06-15")], 1),
        ([home("A1 1AA", "old", end="2024-06-14")], 0),
        ([home("A1 1AA", "old")], 0),
        ([home("A1 1AA", "temp")], 0),
    ],
)
def test_the_newest_home_on_the_date_gives_the_score(index, addresses, score):
    assert found(person(address=addresses), "townsend", townsend_index=index)[0] == score


@pytest.mark.parametrize("value", [{"valueInteger": 3}, {"valueQuantity": quantity(3, "{score}")}])
def test_a_townsend_extension_of_another_type(value):
    chart = person(extension=[{"url": "urn:townsend", **value}])
    assert found(chart, "townsend", townsend_extension="urn:townsend") == (3, "recorded")


@pytest.mark.parametrize(
    ("coded", "units", "ten_a_day"),
    [
        (CIGARETTES, ["", "1", "/day", "/(24 h)", "1/d", "per day", "{#}/d", "cigs/day"], 10),
        (CIGARETTES, ["cigarettes", "cigarettes/day", "{cigarettes}/d", "{cigarette}/d"], 10),
        (CIGARETTES, ["/wk", "/week", "cigarettes/week", "{cigarettes}/wk"], 70),
        (CIGARETTES, ["{pack}/d", "{packs}/d", "pack/day", "packs/day", "packs per day"], 0.5),
        ("loinc 8663-7", ["/d"], 0.5),
        (SMOKER, ["/d"], 10),
    ],
)
def test_moderate_smoking_starts_at_ten_a_day_in_any_unit(coded, units, ten_a_day):
    for unit in units:
        for amount, level in ((0.99 * ten_a_day, "light"), (ten_a_day, "moderate")):
            chart = person()
            chart.reading(coded, amount, unit)
            assert found(chart, "smoking") == (level, "recorded"), unit


@pytest.mark.parametrize(
    ("history", "level", "status"),
    [
        ([(LIGHT, 1827), (SMOKER, 9)], "light", "recorded"),  # five years
        ([(LIGHT, 1828), (SMOKER, 9)], "moderate", "assumed"),
        ([(HEAVY, 30), (LIGHT, 20), (SMOKER, 10), (SMOKER, 9)], "light", "recorded"),
        ([(EX, 9), (CIGARETTES, 9, 30)], "former", "recorded"),
        ([(EX, 9), (CIGARETTES, 8, 30)], "heavy", "recorded"),
        ([(EX, 9, 30)], "former", "recorded"),
        ([(NEVER, 9), (CIGARETTES, 9, 30)], "heavy", "recorded"),
        ([(HEAVY, 9), (LIGHT, 9), (EX, 9)], "heavy", "recorded"),
        ([(CIGARETTES, 9, 0)], "non", "recorded"),
        ([(CIGARETTES, 9, 200)], "heavy", "recorded"),
        ([(CIGARETTES, 9, 201)], "non", "assumed"),
        ([(f"{SMOKER} Cigar smoker", 9, 2)], "moderate", "assumed"),
        ([(f"{SMOKER} Cigarette smoker", 9, 2)], "light", "recorded"),
    ],
)
def test_an_amount_smoked_beside_a_status(history, level, status):
    chart = person()
    for coded, ago, *amount in history:
        chart.finding(coded, ago, valueQuantity=quantity(*amount, "/d") if amount else None)
    assert found(chart, "smoking") == (level, status)


@pytest.mark.parametrize(
    ("other", "ago", "disputed"),
    [(EX, 9, True), (NEVER, 9, True), (EX, 10, False), (LIGHT, 9, False)],
)
def test_a_days_entries_that_disagree_on_smoking_are_noted(other, ago, disputed):
    chart = person()
    chart.finding(HEAVY, 9)
    chart.finding(other, ago)
    assert ("disagree" in assessed(chart).inputs["smoking"].note) is disputed


@pytest.mark.parametrize(
    ("coded", "ended", "level"),
    [(HEAVY, "2024-06-15", "former"), (HEAVY, "2024-06-16", "heavy"), (NEVER, "2024-01-01", "non")],
)
def test_a_smoking_problem_that_ended_makes_a_former_smoker(coded, ended, level):
    chart = person()
    chart.condition(coded, abatementDateTime=ended)
    assert found(chart, "smoking") == (level, "recorded")


def years(age, comparator=""):
    return quantity(age, "a") | {"comparator": comparator}


def family_history(conditions, **fields):
    chart = person()
    chart.relative("FTH", INFARCT, None).update(fields, condition=conditions)
    result = assessed(chart)
    unsure = "confirm" if result.to_confirm else "no"
    return "yes" if result.inputs["family_history_chd"].value else unsure


@pytest.mark.parametrize(
    ("onset", "relative", "answer"),
    [
        ({"onsetAge": years(60, "<")}, {}, "yes"),
        ({"onsetAge": years(61, "<")}, {}, "confirm"),
        ({"onsetAge": years(60, "<=")}, {}, "confirm"),
        ({"onsetAge": years(50, ">")}, {}, "confirm"),
        ({"onsetAge": years(60, ">")}, {}, "no"),
        ({"onsetAge": {"unit": "a"}}, {}, "confirm"),
        ({"onsetRange": {"low": years(50), "high": years(59)}}, {}, "yes"),
        ({"onsetRange": {"low": years(59), "high": years(60)}}, {}, "confirm"),
        ({"onsetRange": {"low": years(60), "high": years(69)}}, {}, "no"),
        ({}, {"deceasedAge": years(59)}, "yes"),
        ({}, {"deceasedAge": years(80)}, "confirm"),
        ({}, {"ageAge": years(59)}, "yes"),
        ({"onsetAge": years(50)}, {"status": "entered-in-error"}, "no"),
        ({"onsetAge": years(50)}, {"notDone": True}, "no"),
        ({"onsetAge": years(50)}, {"date": "2024-06-16"}, "no"),
    ],
)
def test_whether_a_relatives_disease_began_before_sixty(onset, relative, answer):
    assert family_history([{"code": concept(INFARCT), **onset}], **relative) == answer


@pytest.mark.parametrize(
    ("diseases", "answer"),
    [
        ([("snomed 232717009", 50)], "yes"),  # a bypass
        ([(STROKE, 50)], "no"),
        ([("snomed 49436004", 50)], "no"),  # atrial fibrillation
        ([("text Heart attack", 50)], "confirm"),
        ([("snomed 266895004", None)], "yes"),  # the code says "under 60"
        ([(INFARCT, 70), ("snomed 194828000", 50)], "yes"),  # angina came first
    ],
)
def test_which_of_a_relatives_diseases_count(diseases, answer):
    conditions = [
        {"code": concept(coded)} | ({"onsetAge": years(age)} if age else {})
        for coded, age in diseases
    ]
    assert family_history(conditions) == answer


UNDATED = {"onsetDateTime": None}


@pytest.mark.parametrize(
    ("gender", "entry", "births", "pregnant"),
    [
        ("female", {"onsetDateTime": "2023-08-15"}, [], True),
        ("female", {"onsetDateTime": "2023-08-14"}, [], False),
        ("male", {"ago": 100}, [], False),
        ("unknown", {"ago": 100}, [], True),
        ("female", {"ago": 100}, [100], False),
        ("female", {"ago": 100}, [900, 10], False),
        ("female", {"ago": 100, "abatementDateTime": "2024-06-15"}, [], False),
        ("female", {"ago": 100, "abatementDateTime": "2024-06-16"}, [], True),
        ("female", UNDATED, [900], True),
        ("female", UNDATED | {"clinicalStatus": None}, [], False),
        (
            "female",
            {"ago": 100, "clinicalStatus": hl7("condition-clinical", "resolved")},
            [],
            False,
        ),
    ],
)
def test_a_pregnancy_lasts_ten_months_unless_it_ends(gender, entry, births, pregnant):
    chart = person(gender, 40)
    chart.condition(PREGNANT, **entry)
    for ago in births:
        chart.finding(LIVE_BIRTH, ago)
    assert found(chart, "pregnancy")[0] is pregnant


@pytest.mark.parametrize(
    ("question", "name", "value"),
    [
        ("82810-3", "pregnancy", False),
        ("72166-2", "smoking", "heavy"),
        ("32624-9", "ethnicity", "chinese"),
    ],
)
def test_an_answer_that_is_not_understood_changes_nothing(question, name, value):
    chart = person("female", 40)
    chart.finding(f"loinc {question}", 1, valueCodeableConcept=concept("urn:local 7"))
    chart.finding(HEAVY)
    chart.finding(CHINESE)
    assert found(chart, name)[0] == value


@pytest.mark.parametrize(
    ("url", "coded", "name", "value"),
    [
        (US_CORE + "ethnicity", "cdc_race 2135-2", "hispanic", True),
        (
            "https://fhir.nhs.uk/STU3/StructureDefinition/Extension-CareConnect-GPC-EthnicCategory-1",
            "nhs_ethnic R",
            "ethnicity",
            "chinese",
        ),
    ],
)
def test_the_other_extensions_for_ethnicity(url, coded, name, value):
    chart = person(extension=[{"url": url, "valueCodeableConcept": concept(coded)}])
    assert found(chart, name) == (value, "recorded")


@pytest.mark.parametrize("amount", ["snomed 230056004", "read2 137X.", "loinc 64218-1"])
def test_an_amount_beside_ex_smoker_is_what_they_used_to_smoke_in_any_system(amount):
    chart = person()
    chart.finding("snomed 8517006", 30)
    chart.reading(amount, 30, "/d", 30)
    assert assessed(chart).inputs["smoking"].value == "former"
