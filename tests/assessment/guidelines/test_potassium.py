"""A dangerous potassium warns, whatever is prescribed."""

import pytest

from tests.assessment.charts import DIALYSIS, PALLIATIVE, adult, measure
from tests.support import assessed

ACE, THIAZIDE, CCB = "Lisinopril 10mg", "Indapamide 2.5mg", "Amlodipine 5mg"
STOP, REPEAT = ("medicine_safety", "stop", "today"), ("kidney", "measure", "today")


def warnings(level, *entries, ago=10, age=50, guideline="nice"):
    chart = measure(adult(age, *entries), ago, potassium=level)
    found = assessed(chart, guideline=guideline).advice.recommendations
    return [each for each in found if each.summary.startswith("Potassium")]


@pytest.mark.parametrize("guideline", ["nice", "acc_aha", "esc"])
def test_every_guideline_warns(guideline):
    [warning] = warnings(6.2, ACE, CCB, guideline=guideline)
    assert warning.summary == "Potassium 6.2 mmol/L (2024-06-05) on lisinopril"


@pytest.mark.parametrize(
    ("level", "entries", "expected"),
    [
        (5.9, [ACE], None),
        (6.0, [ACE], STOP),
        (6.0, ["Spironolactone 25mg"], STOP),
        (6.0, [THIAZIDE], REPEAT),
        (6.0, [], REPEAT),
        (6.0, [DIALYSIS], None),
        (6.4, [DIALYSIS], None),
        (6.4, [DIALYSIS, ACE], STOP),
        (6.5, [DIALYSIS], REPEAT),
        (2.9, [DIALYSIS], REPEAT),
        (3.0, [THIAZIDE], None),
        (2.9, [THIAZIDE], STOP),
        (2.9, [ACE], REPEAT),
        (7.0, [PALLIATIVE], None),
    ],
)
def test_the_level_and_the_drugs_decide(level, entries, expected):
    found = [(each.topic, each.action, each.urgency) for each in warnings(level, *entries)]
    assert found == ([expected] if expected else [])


@pytest.mark.parametrize("entries", [[], [ACE, THIAZIDE]])
@pytest.mark.parametrize(
    ("level", "severe"), [(2.4, True), (2.5, False), (6.4, False), (6.5, True)]
)
def test_a_severe_level_is_for_hospital(entries, level, severe):
    [warning] = warnings(level, *entries)
    assert ("hospital" in " ".join(warning.lines)) == severe


@pytest.mark.parametrize(("ago", "urgency"), [(92, "today"), (93, "week")])
def test_one_that_was_never_repeated_is_repeated_within_the_week(ago, urgency):
    assert [each.urgency for each in warnings(6.8, ACE, ago=ago)] == [urgency]


def test_a_child_gets_no_adults_limits():
    assert not warnings(6.2, age=1)
