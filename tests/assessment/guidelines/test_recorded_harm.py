"""No drug is advised, passed on an order or left unquestioned against what the record says."""

import pytest

from cds_service.demo.resources import concept, hl7, quantity
from tests.assessment.charts import (
    HYPERTENSION,
    INFARCT,
    PLANNING,
    adult,
    for_lipids,
    measure,
    step,
    steps,
)
from tests.harness.service import Service
from tests.hooks.test_orders import ordering
from tests.support import assessed

GUIDELINES = ["nice", "acc_aha", "esc"]
ANGIOEDEMA, RHABDOMYOLYSIS = "snomed 41291007", "snomed 240131006"
DEGRADED = "snomed 196461000000101 Transfer-degraded drug allergy"
POTASSIUM, ALT, CREATINE_KINASE = "loinc 2823-3", "loinc 1742-6", "loinc 2157-6"
ATORVASTATIN = "Atorvastatin 40mg"
BOTH = ["ace_inhibitor", "arb"]


@pytest.fixture(scope="module")
def service():
    return Service()


def hypertensive(*drugs):
    return adult(58, HYPERTENSION, *drugs, clinic=(156, 96), gender="male", potassium=4.2)


def needs_a_blocker():
    return hypertensive("Amlodipine", "Indapamide")


def needs_a_statin():
    return adult(62, INFARCT, gender="male", ldl=3.6, alt=25)


def allergy(coded, sign=None, note=None, ago=200):
    def add(chart):
        fields = {"code": concept(coded), "recordedDate": chart.day(ago)}
        fields |= {"reaction": [{"manifestation": [concept(sign)]}]} if sign else {}
        chart.add("AllergyIntolerance", fields | ({"note": [{"text": note}]} if note else {}))

    return add


def order(drug, reason=None, status="stopped", ago=500, **fields):
    if reason:
        fields["statusReason"] = {"text": reason} if isinstance(reason, str) else reason
    return lambda chart: chart.order(f"text {drug} tablets", ago, status=status, **fields)


def taking(drug, ago=700):
    return order(drug, status="active", ago=ago)


def condition(coded, ago=200):
    return lambda chart: chart.condition(coded, ago)


def result(coded, **value):
    return lambda chart: chart.finding(coded, 2, **value)


def dispensed(drug, ago, days=None):
    def add(chart):
        fields = {"status": "completed", "whenHandedOver": chart.day(ago)}
        fields |= {"medicationCodeableConcept": concept(f"text {drug} tablets")}
        chart.add(
            "MedicationDispense", fields | ({"daysSupply": quantity(days, "d")} if days else {})
        )

    return add


def with_(chart, *changes):
    for change in changes:
        change(chart)
    return chart


def warns(service, chart, drug):
    cards = ordering(service, chart, f"text {drug} tablets")
    return any(card["indicator"] == "warning" for card in cards)


def named(chart, guideline="nice", entered=None):
    return step(assessed(chart, entered, guideline=guideline), "blood_pressure").drugs


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (order("Ramipril", "Angioedema"), []),
        (order("Ramipril", concept(ANGIOEDEMA)), []),
        (order("Ramipril", "Swollen tongue", "completed"), []),
        (order("Losartan", "Angio-oedema", "cancelled"), []),
        (order("Ramipril", "Cough, no angioedema"), ["arb"]),
        (order("Ramipril", status="active", doNotPerform=True), ["arb"]),
        (order("Ramipril", "Target not reached"), BOTH),
        (allergy("text Entresto", ANGIOEDEMA), []),
        (allergy("text Lisinopril", "text Lip swelling"), []),
        (allergy("text Lisinopril", note="Had angioedema"), []),
        (allergy(DEGRADED, ANGIOEDEMA), []),
        (allergy("text Tritace (skin rash)"), ["arb"]),
        (allergy("text Penicillin", ANGIOEDEMA, note="Tolerates ramipril"), BOTH),
        (condition("text Hereditary angioedema"), []),
        (condition("text ACE inhibitor-induced angioedema"), []),
        (condition("text Aspirin-induced angioedema"), BOTH),
        (condition("text Allergy to ramipril"), ["arb"]),
        (condition("text Allergy to bisoprolol"), BOTH),
        (result(POTASSIUM, valueString="6.2 H"), []),
        (result(POTASSIUM, valueString="see report"), []),
        (result(POTASSIUM, valueQuantity={"value": 4.4}), BOTH),
        (result("loinc 2160-0", valueQuantity={"value": 350}), []),
        (lambda chart: measure(chart, 2, egfr=35), []),
        (taking("Priadel 400mg"), []),
        (dispensed("Losartan", 5, 28), None),
    ],
)
def test_a_blocker_is_neither_named_nor_passed_against_the_record(service, change, left):
    chart = with_(needs_a_blocker(), change)
    for guideline in GUIDELINES:
        assert named(chart, guideline) == (left or [])
    assert warns(service, chart, "Ramipril") is (left != BOTH)
    assert left is None or warns(service, chart, "Entresto") is (not left)


def test_confirming_a_worded_intolerance_keeps_its_bar():
    chart = with_(needs_a_blocker(), condition("text Allergy to ramipril"))
    assert named(chart, entered={"pressure_drug_intolerance": True}) == ["arb"]
    assert named(chart, entered={"pressure_drug_intolerance": False}) == BOTH
    chart = with_(needs_a_statin(), condition("text Allergy to simvastatin", 900))
    assert for_lipids(chart, {"statin_refusal": True}) == ("hold", None)


def test_a_stop_does_not_bar_the_dose_that_took_its_place(service):
    chart = with_(hypertensive(), order("Amlodipine 10mg", "Ankle swelling"))
    assert warns(service, chart, "Amlodipine 5mg")
    assert not warns(service, with_(chart, taking("Amlodipine 5mg", 400)), "Amlodipine 5mg")


@pytest.mark.parametrize("guideline", GUIDELINES)
@pytest.mark.parametrize(
    "change",
    [lambda chart: measure(chart, 2, potassium=2.6), taking("Lithium carbonate 400mg")],
)
def test_no_thiazide_with_low_potassium_or_lithium(service, guideline, change):
    chart = hypertensive("Ramipril", "Amlodipine")
    assert named(chart, guideline) == ["thiazide"]
    assert named(with_(chart, change), guideline) == []
    assert warns(service, chart, "Indapamide")


def test_no_beta_blocker_is_named_beside_verapamil():
    drugs = "Ramipril", "Verapamil", "Indapamide"
    chart = adult(58, HYPERTENSION, *drugs, clinic=(156, 96), average=(150, 92), potassium=4.8)
    assert named(chart) == ["alpha_blocker"]


def stated_stop(began, ended):
    def add(chart):
        fields = {"status": "stopped", "statusReason": [{"text": "Myalgia"}]}
        fields |= {"medicationCodeableConcept": concept(f"text {ATORVASTATIN}")}
        period = {"start": chart.day(began), "end": chart.day(ended)}
        chart.add("MedicationStatement", fields | {"effectivePeriod": period})

    return add


@pytest.mark.parametrize(
    "changes",
    [
        [allergy(DEGRADED, note="Atorvastatin - rhabdomyolysis")],
        [allergy("text Drug reaction", note="Lipitor gave joint pain")],
        [order(ATORVASTATIN, status="active", doNotPerform=True)],
        [order(ATORVASTATIN, hl7("medicationrequest-status-reason", "salg"))],
        [order(ATORVASTATIN, hl7("v3-ActReason", "SINTOL"))],
        [order(ATORVASTATIN, "Rhabdomyolysis", "completed")],
        [order(ATORVASTATIN, "Allergy", "cancelled")],
        [order("Simvastatin", "Myalgia", ago=900), order(ATORVASTATIN, "Moved abroad")],
        [condition("snomed 134396000", 900), condition("text Statin allergy")],
        [condition(RHABDOMYOLYSIS, 14)],
        [condition("text Rhabdomyolysis", 14)],
        [dispensed("Clarithromycin", 1, 14)],
        [dispensed("Clarithromycin", 3)],
        [dispensed("Ciclosporin", 60, 90)],
        [result(ALT, valueQuantity={"value": 600, "unit": "Int Unit/L"})],
        [result(ALT, valueQuantity={"value": 600})],
        [result(CREATINE_KINASE, valueString="12,400 U/L")],
        [taking(ATORVASTATIN), stated_stop(800, 30)],
    ],
)
def test_a_statin_is_neither_advised_nor_passed_against_the_record(service, changes):
    chart = with_(needs_a_statin(), *changes)
    for guideline in GUIDELINES:
        assert for_lipids(chart, guideline=guideline) == ("hold", None)
    assert for_lipids(chart, medication_rule="paper") == ("hold", None)
    assert warns(service, chart, ATORVASTATIN)


@pytest.mark.parametrize(
    "change",
    [
        allergy("text Penicillin", note="Takes atorvastatin with no trouble"),
        allergy("text No known drug allergies"),
        order(ATORVASTATIN, "Entered twice", "cancelled"),
        order(ATORVASTATIN, status="cancelled", doNotPerform=True),
        order(
            ATORVASTATIN,
            status="active",
            doNotPerform=True,
            dispenseRequest={"validityPeriod": {"end": "2023-06-01"}},
        ),
        condition(RHABDOMYOLYSIS, 400),
        dispensed("Clarithromycin", 14, 14),
    ],
)
def test_what_is_over_or_harmless_does_not_withhold_a_statin(change):
    assert for_lipids(with_(needs_a_statin(), change)) == ("start", 80)


@pytest.mark.parametrize(
    "change",
    [allergy(DEGRADED), order(ATORVASTATIN, hl7("medicationrequest-status-reason", "surg"))],
)
def test_nothing_is_drafted_past_an_unnamed_allergy_or_an_unknown_reason(change):
    assert for_lipids(with_(needs_a_statin(), change))[1] is None


def test_a_stated_stop_is_dated_by_its_end():
    chart = with_(needs_a_statin(), taking(ATORVASTATIN), stated_stop(800, 30))
    [bar] = step(assessed(chart), "lipids").blocked_by
    assert str(bar.date) == chart.day(30)


@pytest.mark.parametrize("later", [taking("Atorvastatin 10mg", 35), dispensed(ATORVASTATIN, 5, 28)])
def test_a_stated_stop_does_not_end_what_replaced_or_followed_it(later):
    chart = with_(needs_a_statin(), taking(ATORVASTATIN, 300), stated_stop(800, 30), later)
    assert assessed(chart).inputs["statin"].value


@pytest.mark.parametrize(
    ("coded", "name", "typed", "value"),
    [
        (POTASSIUM, "potassium", "6.2H", 6.2),
        (POTASSIUM, "potassium", "2.9 L", 2.9),
        (POTASSIUM, "potassium", "6.2 mmol/L (HH)", 6.2),
        (ALT, "alt", "600 Int Unit/L High", 600),
        (ALT, "alt", "600 IU/L", 600),
        (CREATINE_KINASE, "creatine_kinase", "12,400 U/L", None),  # the comma may be a point
    ],
)
def test_a_typed_result_is_read_past_its_flag(coded, name, typed, value):
    chart = with_(adult(), result(coded, valueString=typed))
    assert assessed(chart).inputs[name].value == value


@pytest.mark.parametrize(
    ("changes", "urgency"),
    [
        ([taking("Ramipril"), condition(ANGIOEDEMA, 3)], "today"),
        ([taking("Ramipril"), condition("text Angioedema", 3)], "today"),
        ([taking("Ramipril"), condition(ANGIOEDEMA, 900)], "week"),
        ([taking("Losartan"), condition(ANGIOEDEMA, 3)], "today"),
        ([taking("Losartan", 3), condition(ANGIOEDEMA, 3)], None),
        ([taking("Amlodipine"), condition(ANGIOEDEMA, 3)], None),
        ([taking("Amlodipine"), allergy("text Amlodipine", ago=3)], "week"),
        ([taking(ATORVASTATIN), allergy("text Atorvastatin", ago=3)], "week"),
        ([taking(ATORVASTATIN), allergy("text Atorvastatin", ago=300)], "routine"),
        ([taking(ATORVASTATIN), allergy("text Atorvastatin", ago=900)], None),
        ([taking(ATORVASTATIN), allergy("text Simvastatin", ago=3)], None),
        ([taking(ATORVASTATIN), condition("snomed 134396000", 3)], None),
        ([taking(ATORVASTATIN), condition(RHABDOMYOLYSIS, 3)], "week"),
        ([taking(ATORVASTATIN, 1), condition(RHABDOMYOLYSIS, 3)], "week"),
        ([taking(ATORVASTATIN), condition(RHABDOMYOLYSIS, 200)], "week"),
        ([taking(ATORVASTATIN, 100), condition(RHABDOMYOLYSIS, 200)], None),
        ([taking(ATORVASTATIN), condition("icd10cm K72.00", 3)], "week"),
        (
            [taking(ATORVASTATIN), allergy("text Atorvastatin", ago=3), taking("Simvastatin", 1)],
            "week",
        ),
        ([taking("Ramipril"), condition("text Antihypertensive intolerance", 3)], "week"),
        ([taking("Ramipril", 92), taking("Losartan", 5)], "routine"),
        ([taking("Ramipril", 93), taking("Losartan", 5)], None),
        ([taking("Simvastatin 60mg"), taking("Verapamil")], "week"),
        ([taking(ATORVASTATIN), condition("snomed 19943007", 3)], None),
        ([taking(ATORVASTATIN), dispensed("Clarithromycin", 1, 7)], "week"),
        ([taking("Simvastatin 80mg"), taking("Verapamil")], "week"),
        ([taking("Simvastatin 40mg"), taking("Amlodipine")], "routine"),
        ([taking("Simvastatin 20mg"), taking("Amlodipine")], None),
    ],
)
def test_a_current_drug_is_questioned_as_urgently_as_the_record_warrants(changes, urgency):
    chart = with_(adult(62, gender="male"), *changes)
    for guideline in GUIDELINES:
        found = steps(assessed(chart, guideline=guideline), "medicine_safety")
        assert [each.urgency for each in found] == ([urgency] if urgency else [])


@pytest.mark.parametrize(
    ("change", "drug", "is_barred"),
    [
        (taking("Verapamil"), "Lovastatin 40mg", True),
        (taking("Verapamil"), "Lovastatin 20mg", False),
        (taking("Amiodarone"), "Lovastatin 40mg", False),
        (taking("Lovastatin 40mg"), "Diltiazem", True),
        (taking("Sotalol"), "Verapamil", True),
        (taking("Sotalol"), "Bisoprolol", True),
        (taking("Sotalol"), "Amlodipine", False),
        (condition("text Heart failure with reduced ejection fraction"), "Verapamil", True),
        (taking("Lithium carbonate"), "Amlodipine", False),
    ],
)
def test_an_order_is_checked_against_the_labels(service, change, drug, is_barred):
    assert warns(service, with_(hypertensive(), change), drug) is is_barred


def test_lithium_in_the_same_basket_bars_a_thiazide(service):
    [card] = ordering(service, hypertensive(), "text Indapamide tablets", "text Lithium tablets")
    assert card["indicator"] == "warning"
    assert "lithium" in card["summary"]


@pytest.mark.parametrize(("ends", "action"), [("2024-06-15", "hold"), ("2024-06-14", "start")])
def test_an_order_not_to_give_holds_to_its_last_day(ends, action):
    valid = {"validityPeriod": {"end": ends}}
    forbidden = order(ATORVASTATIN, status="active", doNotPerform=True, dispenseRequest=valid)
    assert for_lipids(with_(needs_a_statin(), forbidden))[0] == action


@pytest.mark.parametrize(
    ("change", "reason", "ago"),
    [
        (allergy("text Atorvastatin"), "statin allergy or intolerance is recorded", 200),
        (
            lambda chart: with_(
                chart, condition("snomed 134396000", 900), condition("text Statin allergy")
            ),
            'an entry is to be confirmed, "Statin allergy"',
            200,
        ),
        (
            order(ATORVASTATIN, status="active", doNotPerform=True),
            "atorvastatin was ruled out",
            500,
        ),
        (
            order(
                ATORVASTATIN, None, "active", doNotPerform=True, reasonCode=[{"text": "Myalgia"}]
            ),
            'atorvastatin was ruled out for "Myalgia"',
            500,
        ),
        (result(ALT, valueString="see report"), "the latest ALT is unreadable", 2),
        (result(CREATINE_KINASE, valueString="?"), "the latest creatine kinase is unreadable", 2),
    ],
)
def test_a_bar_says_what_was_recorded_and_when(change, reason, ago):
    chart = with_(needs_a_statin(), change)
    bar = step(assessed(chart), "lipids").blocked_by[0]
    assert (bar.reason, str(bar.date)) == (reason, chart.day(ago))


@pytest.mark.parametrize("value", ["5000 U/L", "see report"])
@pytest.mark.parametrize(("ago", "action"), [(366, "hold"), (367, "start")])
def test_creatine_kinase_bars_for_a_year(value, ago, action):
    chart = needs_a_statin()
    chart.finding(CREATINE_KINASE, ago, valueString=value)
    assert for_lipids(chart)[0] == action


@pytest.mark.parametrize(
    ("changes", "told", "topic"),
    [
        ([taking("Ramipril"), condition(ANGIOEDEMA, 3)], "angioedema", "bloodPressure"),
        ([taking("Ramipril", 5), taking("Losartan", 5)], "On both", "bloodPressure"),
        ([taking("Ramipril"), result(POTASSIUM, valueString="6.2")], "Potassium", "bloodPressure"),
        ([taking("Ramipril"), condition(PLANNING)], "is planned", "bloodPressure"),
        ([taking(ATORVASTATIN), condition(PLANNING)], "is planned", "cardiovascularRisk"),
    ],
)
def test_a_drugs_warning_is_on_its_own_topics_card(service, changes, told, topic):
    cards = service.cards(with_(adult(38), *changes))
    telling = [card for card in cards if told in card["summary"] + card["detail"]]
    assert [card["source"]["topic"]["code"] for card in telling] == [topic]


def urgencies_of_medicine_safety(*changes):
    advice = assessed(with_(hypertensive(), *changes)).to_dict()["advice"]["recommendations"]
    return [each["urgency"] for each in advice if each["topic"] == "medicine_safety"]


@pytest.mark.parametrize(
    "product", ["text Entresto 49mg/51mg", "text Sacubitril/valsartan", "snomed 31136411000001107"]
)
@pytest.mark.parametrize(
    ("change", "urgencies"),
    [
        (taking("Ramipril", 10), ["today"]),
        (taking("Ramipril", 120), ["week"]),
        (order("Ramipril", ago=60), []),
        (condition("text Hereditary angioedema", 700), ["week"]),
    ],
)
def test_sacubitril_is_not_left_beside_what_its_label_forbids(product, change, urgencies):
    assert urgencies_of_medicine_safety(lambda c: c.order(product, 20), change) == urgencies


def test_plain_valsartan_is_not_taken_for_the_sacubitril_that_it_replaced():
    switch = order("Entresto", ago=80), taking("Valsartan", 20)
    assert urgencies_of_medicine_safety(*switch, taking("Ramipril", 10)) == ["routine"]
