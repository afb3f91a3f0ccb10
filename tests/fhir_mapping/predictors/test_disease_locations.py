"""Where cardiovascular disease lies, from codes, confirmed words and entered values."""

import pytest

from tests.support import assessed, person
from valuesets.valueset import DATA, EXCLUDED, SUGGESTED, ValueSet

HEART, BRAIN, LIMBS = LOCATIONS = (
    "coronary_disease",
    "cerebrovascular_disease",
    "peripheral_disease",
)
INFARCT = "snomed 22298006"


def having(*conditions, entered=None):
    chart = person()
    for coded in conditions:
        chart.condition(coded)
    return assessed(chart, entered)


def located(result):
    return [name for name in LOCATIONS if result.inputs[name].value]


def statuses(result):
    return [result.inputs[name].status for name in LOCATIONS]


@pytest.mark.parametrize(
    ("location", "codes"),
    [
        (HEART, (INFARCT, "snomed 232717009", "read2 G3...", "read2 79294")),
        (HEART, ("icd10 I20.9", "icd10 Z95.1", "icd10cm I25.10")),
        (BRAIN, ("snomed 422504002", "snomed 266257000", "read2 G66..", "read2 G65..")),
        (BRAIN, ("icd10 I63.9", "icd10 G45.9", "icd10cm Z86.73")),
        (LIMBS, ("snomed 399957001", "snomed 63491006", "read2 G73z0", "icd10 I73.9")),
    ],
)
def test_a_code_gives_its_location_and_no_other(location, codes):
    for coded in codes:
        result = having(coded)
        assert located(result) == [location], coded
        assert sorted(statuses(result)) == ["absent", "absent", "recorded"]


def test_every_category_of_the_value_set_has_one_location():
    valueset = ValueSet(DATA / "diagnoses/cardiovascular_disease.csv")
    examples = {rule.category: rule.code for rule in valueset.rules if rule.system == "snomed"}
    del examples[EXCLUDED], examples[SUGGESTED]
    assert {*examples, SUGGESTED} == set(valueset.categories)
    for code in examples.values():
        assert len(located(having(f"snomed {code}"))) == 1


def test_each_location_keeps_its_own_evidence():
    result = having(INFARCT, "icd10 Z95.1", "read2 G65..", "icd10 I73.9")
    assert [len(result.inputs[name].evidence) for name in LOCATIONS] == [2, 1, 1]


@pytest.mark.parametrize("coded", ["snomed 233985008", "icd10 I71.4", "icd10 I61.9", "icd10 I65.2"])
def test_an_aneurysm_a_bleed_and_a_narrow_carotid_are_no_location(coded):
    assert located(having(INFARCT, coded)) == [HEART]


@pytest.mark.parametrize(
    ("words", "location"),
    [
        ("Heart attack", HEART),
        ("NSTEMI", HEART),
        ("CABG x3", HEART),
        ("TIA", BRAIN),
        ("Weak leg after a stroke", BRAIN),
        ("Atherosclerosis of arteries of the leg", LIMBS),
        ("Lacunar infarct", BRAIN),
        ("Transient ischaemic attack", BRAIN),
        ("Intermittent claudication", LIMBS),
        ("Fem-pop bypass", LIMBS),
    ],
)
def test_words_ask_one_question_and_give_a_location_once_confirmed(words, location):
    asked = having(f"text {words}")
    assert located(asked) == []
    assert [question.input for question in asked.to_confirm] == ["prior_cvd"]
    assert located(having(f"text {words}", entered={"prior_cvd": True})) == [location]


def test_an_unconfirmed_second_location_is_no_firm_no():
    result = having(INFARCT, "text Stroke")
    assert located(result) == [HEART]
    assert statuses(result) == ["recorded", "assumed", "absent"]
    assert not result.to_confirm


def test_disease_of_no_stated_kind_has_no_location_and_says_so():
    result = having(entered={"prior_cvd": True})
    assert located(result) == []
    assert statuses(result) == ["assumed"] * 3


@pytest.mark.parametrize(
    ("name", "location"), [*zip(LOCATIONS, LOCATIONS, strict=True), ("stroke", BRAIN)]
)
def test_an_entered_location_implies_the_disease(name, location):
    result = having(entered={name: True})
    assert result.inputs["prior_cvd"].value
    assert result.risk.status == "not_applicable"
    assert located(result) == [location]
    assert "assumed" not in statuses(result)


def test_corrections_add_and_remove_locations():
    assert located(having(INFARCT, entered={LIMBS: True})) == [HEART, LIMBS]
    assert located(having(INFARCT, "icd10 I63.9", entered={HEART: False})) == [BRAIN]
    assert located(having(INFARCT, entered={"prior_cvd": False})) == []
