import json
from functools import cache, partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter, NelsonAalenFitter
from lifelines.datasets import load_gbsg2
from lifelines.utils import concordance_index
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

from cds_service.studies.cohort.files import read_cohort
from cvd_models.errors import Unusable
from cvd_models.risk import qrisk2, qrisk3
from cvd_models.risk.site_model import SiteModel
from cvd_studies.cohorts import statistics, study
from cvd_studies.cohorts.data import recorded, take
from cvd_studies.cohorts.equations import EQUATIONS
from cvd_studies.cohorts.imputation import impute
from cvd_studies.cohorts.simulation import simulate
from cvd_studies.cohorts.statistics import Figure
from cvd_studies.cohorts.validation import Judge
from cvd_studies.survival import cumulative_hazard, kaplan_meier
from tests.harness import commands
from tests.support import shared
from user_input.errors import BadInput


def test_qrisk2_matches_every_reference_vector():
    frame = pd.read_csv(shared("equations/qrisk2_2017_oracle.csv"))
    for years, rows in frame.groupby("years"):
        assert qrisk2.risk_percent(rows, years) == pytest.approx(
            rows.risk_percent.to_numpy(), abs=1e-9
        )


def breast_cancer():
    frame = load_gbsg2()
    return frame.time.to_numpy(float), frame.cens.to_numpy(bool), frame.pnodes.to_numpy(float)


def test_c_and_the_curves_agree_with_lifelines():
    days, event, nodes = breast_cancer()
    assert statistics.harrells_c(days, event, nodes).value == pytest.approx(
        concordance_index(days, -nodes, event), abs=1e-12
    )
    theirs, ours = KaplanMeierFitter().fit(days, event), kaplan_meier(days, event, 1500)
    survival = theirs.predict(1500)
    low = theirs.confidence_interval_.loc[:1500].iloc[-1, 0]  # Greenwood's, on the log-log scale
    error = (
        np.log(np.log(low) / np.log(survival))
        / stats.norm.ppf(0.975)
        * -survival
        * np.log(survival)
    )
    assert (ours.risk, ours.variance) == pytest.approx((1 - survival, error**2))
    hazard = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(days, event).predict(1500)
    assert cumulative_hazard(days, event, np.ones(len(days)), np.array([1500])) == pytest.approx(
        [hazard]
    )


def test_d_is_lifelines_cox_coefficient_of_the_rankits():
    days, event, nodes = breast_cancer()
    rankits = stats.norm.ppf((stats.rankdata(nodes) - 0.375) / (len(nodes) + 0.25))
    theirs = CoxPHFitter().fit(pd.DataFrame({"t": days, "e": event, "z": rankits}), "t", "e")
    ours = statistics.roystons_d(days, event, nodes)
    assert ours.value == pytest.approx(theirs.params_.z * np.sqrt(8 / np.pi), rel=3e-3)
    assert ours.variance == pytest.approx(theirs.variance_matrix_.z.z * 8 / np.pi, rel=0.08)


def test_r_squared_follows_from_d_as_in_the_paper():
    text = " ".join(shared("papers/qrisk3-bmj-2017.txt").read_text().split())
    assert all(figure in text for figure in ("59.6%", "2.48", "54.8%", "2.26"))
    assert [*map(statistics.explained_variation, (2.48, 2.26))] == pytest.approx(
        [0.596, 0.548], abs=0.002
    )


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(1, 5), st.booleans(), st.integers(0, 9)), min_size=1, max_size=25
    )
)
def test_c_is_the_count_over_all_pairs(people):
    scores = [
        (risk > other) + (risk == other) / 2
        for (day, event, risk), (later, also, other) in permutations(people, 2)
        if event and (later > day or (later == day and not also))
    ]
    days, event, risk = map(np.array, zip(*people, strict=True))
    expected = np.mean(scores) if scores else np.nan
    assert statistics.harrells_c(days, event, risk).value == pytest.approx(expected, nan_ok=True)


def test_the_variance_of_c_is_the_bootstraps():
    columns, chance = breast_cancer(), np.random.default_rng(0)
    draws = [
        statistics.harrells_c(*(each[rows] for each in columns)).value
        for rows in chance.integers(686, size=(600, 686))
    ]
    assert statistics.harrells_c(*columns).variance == pytest.approx(np.var(draws), rel=0.15)


def test_the_random_effects_summary_agrees_with_statsmodels():
    values, variances = (
        np.array([1.1, 1.9, 1.4, 2.4, 0.8]),
        np.array([0.04, 0.09, 0.02, 0.15, 0.06]),
    )
    theirs, ours = (
        combine_effects(values, variances, method_re="dl"),
        statistics.random_effects([*map(Figure, values, variances)]),
    )
    assert (ours.summary.value, ours.i_squared) == pytest.approx((theirs.mean_effect_re, theirs.i2))
    assert (ours.summary.low, ours.summary.high) == pytest.approx(tuple(theirs.conf_int()[1]))


def test_rubins_rules_by_hand():
    # Within 0.5, between 1, so the total is 0.5 + 4/3, with 2 x (11/8) squared degrees of freedom.
    figure, freedom = statistics.rubin([Figure(1, 0.4), Figure(2, 0.5), Figure(3, 0.6)])
    assert (*figure, freedom) == pytest.approx((2, 11 / 6, 2 * (11 / 8) ** 2))


cohort = cache(simulate)


def test_imputation_fills_only_the_blanks_and_keeps_the_spread():
    people = cohort(20_000)
    first, second, *_ = impute(people, 0)
    for name in ("bmi", "cholesterol_hdl_ratio", "smoking"):
        known = recorded(people[name])
        assert (first[name][known] == people[name][known]).all()
        assert recorded(first[name]).all()
        assert (first[name] != second[name]).any()
    women = people["sex"] == "female"
    assert np.mean(~recorded(people["cholesterol_hdl_ratio"][women])) == pytest.approx(
        0.602, abs=0.02
    )
    ratio = first["cholesterol_hdl_ratio"][women]
    assert (ratio.mean(), ratio.std()) == pytest.approx((3.7, 1.2), abs=0.06)
    imputed = first["smoking"][women & ~recorded(people["smoking"])]
    shares = [np.mean(imputed == level) for level in qrisk3.LEVELS["smoking"]]
    assert shares == pytest.approx(np.array([51.0, 14.7, 10.8, 5.6, 2.9]) / 85, abs=0.04)


@pytest.mark.parametrize(("slope", "hazard_ratio"), [(1, 1), (0.7, 1), (1, 1.5)])
def test_validation_finds_what_was_planted(slope, hazard_ratio):
    found = (
        study.validate(cohort(30_000, 1, slope, hazard_ratio), [EQUATIONS["qrisk3"]])
        .performance["Everyone"]
        .figures
    )
    assert found["slope"].low < slope < found["slope"].high
    ratio = found["observed_over_predicted"]
    assert (ratio.low < 1 < ratio.high) == (slope == hazard_ratio == 1)


def test_a_tenth_without_events_still_has_an_interval():
    days, event = np.repeat([4000.0, 100], [900, 100]), np.arange(1000) >= 900
    judge = Judge.of({"days": days, "event": event}, [np.linspace(1, 50, 1000)])
    lowest = judge.tenths(np.ones(1000, bool))[0].observed_percent
    assert (lowest.low, lowest.high) == pytest.approx(
        (0, 100 * stats.binomtest(0, 100).proportion_ci().high)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda people: take(people, np.arange(300)), "too few events"),
        (lambda people: people | {"days": people["days"].clip(max=3000)}, "too little follow-up"),
        (lambda people: people | {"days": people["days"] / 365}, "the longest is 15 days"),
        (lambda people: people | {"bmi": people["bmi"] * np.nan}, "Women: bmi is recorded for 0"),
    ],
)
def test_too_little_gets_a_message(change, message):
    with pytest.raises(Unusable, match=message):
        study.validate(change(cohort(20_000)), [EQUATIONS["qrisk3"]])


def test_what_a_site_never_records_is_assumed_as_on_a_card():
    people = cohort(10_000, 1, 1, 4)
    blanks = {
        "systolic_bp_sd": people["age"] * np.nan,
        "townsend": np.where(people["sex"] == "male", np.nan, people["townsend"]),
    }
    found = study.validate(people | blanks, [EQUATIONS["qrisk3"]])
    assert len(found.notes) == 3
    assert "Men: systolic_bp_sd is hardly recorded, so it is 9.9" in found.notes[-1]
    assert (found.baseline["systolic_bp_sd"], [*found.baseline["townsend"]]) == ({}, ["female"])


def test_events_after_everyone_else_was_censored_do_not_count():
    people = next(impute(cohort(10_000, 1, 1, 4), 0))
    late = people["days"] > 3650
    cut = people | {"days": np.where(late, 3650 + 2 * people["event"], people["days"])}
    before, after = (
        study.validate(each, [EQUATIONS["qrisk3"]]).performance["Everyone"].figures
        for each in (people, cut)
    )
    assert after["observed_percent"].value == pytest.approx(before["observed_percent"].value, 0.01)


command = partial(commands.said, "cohort")


def test_deriving_then_validating_from_files(tmp_path):
    file, model = tmp_path / "cohort.csv", tmp_path / "model"
    command("simulate", "--size", 15_000, "--hazard-ratio", 3, "--out", file)
    assert "name of its own" in command(
        "derive", file, "--out", model, "--name", "Our QRisk", fails=True
    )
    assert "will refuse" in command(
        "derive", file, "--out", model, "--name", "Ours", "--origin", "Real"
    )
    assert SiteModel.load(model).about.simulated
    assert "Baseline survival" in (model / "report.html").read_text()
    assert "choose another" in command("validate", file, "--out", model, fails=True)
    command("validate", file, "--out", tmp_path / "v", "--model", model, "--against", "qrisk3")
    found = json.loads((tmp_path / "v/metrics.json").read_text())["validation"]
    assert found["performance"]["Everyone"]["figures"]["observed_over_predicted"][
        "value"
    ] == pytest.approx(1, abs=0.08)
    assert sum(each["people"] for each in found["reclassification"]["QRISK3"].values()) == 15_000
    frame = pd.read_csv(file).query("sex == 'male'")
    rate = found["incidence"]["All"]["male"]["per_1000"]["value"]
    assert rate == pytest.approx(365_250 * frame.event.sum() / frame.days.sum())
    assert found["baseline"]["bmi"]["male"]["value"] == pytest.approx(frame.bmi.mean())
    assert "too few events" in found["subgroups"]["Women, chinese"]["message"]
    page = (tmp_path / "v/report.html").read_text()
    assert "These data are simulated" in page
    assert qrisk3.DISCLAIMER_URL in page


@pytest.mark.parametrize(
    ("name", "vectors", "rows", "column"),
    [
        ("pooled_cohort", "pce_2013", "constants == 'guideline'", "risk_percent"),
        ("framingham", "framingham_2008", "model == 'lipids'", "risk_percent"),
        (
            "prevent",
            "prevent_2023",
            "model == 'base' and years == 10 and statin == 0",
            "ascvd_percent",
        ),
    ],
)
def test_the_us_equations_get_their_own_units(name, vectors, rows, column):
    frame = (
        pd.read_csv(shared(f"equations/{vectors}_vectors.csv"))
        .query(f"{rows} and systolic_bp <= 180")
        .dropna(subset=column)
    )
    frame = frame.assign(
        total_cholesterol=frame.total_cholesterol_mg_dl / 38.67,
        hdl_cholesterol=frame.hdl_mg_dl / 38.67,
        smoking=np.where(frame.smoker, "light", "former"),
        type1_diabetes=0,
        type2_diabetes=frame.diabetes,
        antihypertensive=frame.bp_treated,
        black=frame.get("race", "") == "black",
    )
    people = {each: np.array(frame[each].tolist()) for each in EQUATIONS[name].inputs}
    assert len(frame) > 10
    assert EQUATIONS[name].risk_percent(people) == pytest.approx(frame[column].to_numpy(), abs=0.1)


CLEAN = "patient,days,event,sex,age,smoking,bmi\na,30,1,female,61,non,24.5\nb,4000,0,male,70,,\n"


def read(tmp_path, text):
    (tmp_path / "cohort.csv").write_text(text, newline="")
    return read_cohort(tmp_path / "cohort.csv", ("sex", "age", "smoking", "bmi")).cohort


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ",").upper(),
        "Our cohort\n\n" + CLEAN.replace("female", "F").replace(",,", ",NA,NA"),
    ],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, text):
    expected = {
        "days": [30, 4000],
        "event": [True, False],
        "sex": ["female", "male"],
        "age": [61, 70],
    }
    np.testing.assert_equal(
        read(tmp_path, text),
        expected | {"smoking": ["non", ""], "bmi": [24.5, np.nan], "practice": ["", ""]},
    )


@pytest.mark.parametrize(("days", "bmi"), [("4.000", "24,5"), ("4,000", "24.5")])
def test_one_column_tells_another_its_decimal_mark(tmp_path, days, bmi):
    with pytest.raises(BadInput, match=f"column days .*line 3 '{days}'"):
        read(tmp_path, CLEAN.replace(",", ";").replace("4000", days).replace("24.5", bmi))


def test_the_optional_columns(tmp_path):
    path, url = tmp_path / "cohort.csv", "https://records.example.org/fhir/Organization/"
    path.write_text(f"days,event,practice,simulated,migraine\n5,1,{url}1,,1\n6,0,{url}2,0,0\n")
    file = read_cohort(path, ())
    assert len(set(file.cohort["practice"])) == 2
    assert file.cohort["migraine"].tolist() == [1, 0]
    assert not file.simulated


def test_na_is_a_blank_in_the_optional_columns_too(tmp_path):
    (tmp_path / "cohort.csv").write_text(
        "patient,days,event,practice,migraine\nNA,5,1,NA,NA\nNA,6,0,NA,NA\n"
    )
    found = read_cohort(tmp_path / "cohort.csv", ()).cohort
    assert (found["practice"].tolist(), "migraine" in found) == (["", ""], False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("bmi", "weight", "lacks bmi"),
        ("non", "yes", "column smoking must be one of .*line 2"),
        ("24.5", "-9", "column bmi must be from .*line 2"),
        ("70", "", "column age is blank .*line 3"),
        ("30", "-30", "column days must be from 0 .*line 2"),
        ("\nb", "\na", "repeats a patient.*line 2, line 3"),
    ],
)
def test_a_bad_file_is_named(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, CLEAN.replace(old, new))


@pytest.mark.parametrize("heading", ["ID", "patient_id", "patid"])
def test_a_repeated_patient_is_refused_under_any_usual_heading(tmp_path, heading):
    with pytest.raises(BadInput, match=f"column {heading} repeats a patient.*line 2, line 3"):
        read(tmp_path, CLEAN.replace("patient", heading).replace("\nb", "\na"))
