"""The stand-ins for blanks, against NHANES cycles that they were not fitted to."""

from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import blanks
from cvd_models.risk.qrisk3 import AGES, LIMITS
from cvd_models.typical_values import MEASUREMENTS, typical
from scripts import fit_typical_values
from tests.support import shared

PRESSURE, RATIO, BMI = MEASUREMENTS
SEXES = ("female", "male")
CONDITIONS = ("treated_hypertension", "hypertension", "type1_diabetes", "type2_diabetes", "statin")


def someone(sex="female", age=60, **known):
    return dict.fromkeys(MEASUREMENTS) | {"sex": sex, "age": age} | known


# Plain means, worked out with awk from NHANES 2005-2006 and 2011-2012 (CDC/NCHS), of people with
# no diabetes, cardiovascular disease, statin or pressure medicine. The age is the band's mean.
@pytest.mark.parametrize(
    ("sex", "age", "pressure", "ratio", "bmi"),
    [
        ("female", 32, 109.6, 3.37, 27.8),
        ("female", 46, 118.2, 3.50, 28.5),
        ("female", 61, 123.3, 3.77, 27.9),
        ("male", 32, 119.5, 4.20, 27.9),
        ("male", 46, 122.3, 4.48, 28.1),
        ("male", 61, 127.0, 4.19, 28.0),
    ],
)
def test_the_values_are_near_the_means_of_other_cycles(sex, age, pressure, ratio, bmi):
    blank = someone(sex, age)
    assert typical(PRESSURE, blank).value == pytest.approx(pressure, abs=5)
    assert typical(RATIO, blank).value == pytest.approx(ratio, abs=0.4)
    assert typical(BMI, blank).value == pytest.approx(bmi, abs=1.5)


@pytest.mark.parametrize("sex", SEXES)
def test_pressure_rises_with_every_year(sex):
    pressures = [typical(PRESSURE, someone(sex, age)).value for age in AGES]
    assert pressures == sorted(set(pressures))


@pytest.mark.parametrize("sex", SEXES)
@pytest.mark.parametrize(
    ("name", "lower", "higher"),
    [
        (PRESSURE, {}, {"treated_hypertension": True}),
        (PRESSURE, {}, {"hypertension": True}),
        (RATIO, {"statin": True}, {}),
        (RATIO, {"bmi": 21}, {"bmi": 33}),
        (RATIO, {}, {"type2_diabetes": True}),
        (BMI, {}, {"type2_diabetes": True}),
    ],
)
def test_what_is_known_moves_the_value_the_right_way(sex, name, lower, higher):
    assert typical(name, someone(sex, **lower)).value < typical(name, someone(sex, **higher)).value


def test_limits_narrow_only_when_pressure_and_lipids_are_both_blank():
    alone = typical(PRESSURE, someone(cholesterol_hdl_ratio=4))
    together = typical(PRESSURE, someone())
    assert alone.value == together.value
    assert alone.low < together.low < together.high < alone.high
    assert typical(BMI, someone(systolic_bp=120)) == typical(
        BMI, someone(systolic_bp=120, cholesterol_hdl_ratio=4)
    )


def test_an_age_beyond_the_survey_is_taken_as_the_nearest():
    assert typical(PRESSURE, someone(age=18)) == typical(PRESSURE, someone(age=25))
    assert typical(PRESSURE, someone(age=101)) == typical(PRESSURE, someone(age=84))


def test_an_unknown_name_or_sex_is_refused():
    with pytest.raises(ValueError, match="name must be one of: systolic_bp"):
        typical("townsend", someone())
    with pytest.raises(ValueError, match="sex must be one of: female, male"):
        typical(BMI, someone(sex=None))


ANYONE = st.fixed_dictionaries(
    {
        "sex": st.sampled_from(SEXES),
        "age": st.integers(0, 125),
        PRESSURE: st.none() | st.floats(40, 300),
        RATIO: st.none() | st.floats(1, 50),
        BMI: st.none() | st.floats(9, 110),
    },
    optional=dict.fromkeys(CONDITIONS, st.none() | st.booleans()),
)


@given(ANYONE)
def test_anyone_gets_ordered_limits_that_the_score_accepts(anyone):
    for name in MEASUREMENTS:
        value, low, high = typical(name, anyone)
        least, most = LIMITS[name]
        assert least <= low < value < high <= most


def test_the_table_is_what_the_script_fits():
    fitted = fit_typical_values.table(shared("records/nhanes"))
    assert fitted == fit_typical_values.TABLE.read_text(encoding="utf-8")


def test_the_evaluation_counts_what_it_says():
    def assessor(people):
        """The truth is the pressure over ten. The guess is 9%, from 8 to 9.9."""
        guess = blanks.Answer(9, 8, 9.9, reassured=True, sent_for_test=False)
        return [
            guess._replace(percent=each[PRESSURE] / 10) if PRESSURE in each else guess
            for each in people
        ]

    pressures = {30: 90, 45: 79.5, 55: 99.4, 65: 99.6, 75: 120}
    people = [{"age": age, PRESSURE: pressure} for age, pressure in pressures.items()]
    figures = blanks.evaluate(assessor, people, [PRESSURE])
    assert figures.bias == pytest.approx([0, 1.05, -0.94, -0.96, -3])
    assert figures.older_bias == pytest.approx(-1.98)
    assert figures.held == [100, 0, 0, 0, 0]
    assert figures.nearly_held == [100, 100, 100, 100, 0]
    assert (figures.reassured, figures.wrongly_reassured) == (5, 2)  # 9.96 shows as 10.0


@cache
def held_out():
    people = blanks.held_out(shared("records/nhanes"))
    return people, blanks.by_the_service(people)


@cache
def figures_without(names):
    people, truths = held_out()
    return blanks.evaluate(
        lambda some: truths if some is people else blanks.by_the_service(some), people, names
    )


def test_blank_pressure_and_lipids_leave_little_bias_from_60():
    # Over all of them. From 70 alone, the risk is overstated by more than this.
    assert abs(figures_without((PRESSURE, RATIO)).older_bias) < 0.75


@pytest.mark.parametrize("case", ["Pressure and lipids", "BMI", "All three and smoking"])
def test_the_range_holds_and_seldom_reassures_wrongly(case):
    figures = figures_without(blanks.CASES[case])
    # Risk is least between BMI's limits, so with no other blank there are many tiny misses.
    assert min(figures.nearly_held if case == "BMI" else figures.held) > 87
    assert figures.wrongly_reassured < figures.reassured / 200
    assert figures.needlessly_tested == 0
