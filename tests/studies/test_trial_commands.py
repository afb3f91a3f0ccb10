import json
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from cds_service.studies.trial.files import read_trial
from cds_service.studies.trial.fit import fit_into, study_of
from cds_service.studies.trial.people import read_people
from cvd_models.benefit.trial_model import Input, TrialModel
from cvd_models.errors import Unusable
from cvd_studies.estimates import silently
from cvd_studies.trials import leak
from tests.harness import commands
from tests.studies.trials import actg175, as_trial, simulated
from user_input.errors import BadInput

trial = partial(commands.said, "trial")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    trial("simulate", "--scenario", "hte", "--size", 3000, "--out", folder / "trial.csv")
    trial(
        "fit",
        folder / "trial.csv",
        "--out",
        folder / "model",
        "--origin",
        "<b>Real</b>",
        "--resamples",
        20,
    )
    return folder


def test_the_report_is_whole_and_says_that_it_is_simulated(folder):
    page = (folder / "model/report.html").read_text()
    metrics = json.loads((folder / "model/metrics.json").read_text())
    assert f"{metrics['c_for_benefit']:.3f}" in page
    assert "These data are simulated" in page
    assert "&lt;b&gt;Real" in page
    assert [source[:5] for source in re.findall(r'(?:src|href)="(.*?)"', page)] == ["data:"] * 8
    assert sum(metrics["model"]["weights"].values()) == pytest.approx(1)
    assert [len(each["stack"]) for each in metrics["by_baseline_risk"].values()] == [10, 10]
    assert sum(each["participants"] for each in metrics["by_trial"].values()) == 3000
    assert metrics["influences"][0]["name"] in ("sbp", "creatinine", "age", "statin")
    described = json.loads(trial("describe", folder / "model"))
    assert described["data"]["simulated"]
    assert described["metrics"]["c_for_benefit"] == metrics["c_for_benefit"]
    assert len(described["inputs"]) == 17


def test_predictions_keep_the_order_of_the_rows_and_need_only_numpy(folder, tmp_path):
    people = simulated("hte", 200, seed=5)[0]
    people.iloc[:, ::-1].assign(ID="=1+1").to_csv(tmp_path / "people.csv", index=False)
    without = (
        "import sys; sys.modules.update(sklearn=None, scipy=None); import "
        "cds_service.cli as c; c.main()"
    )
    command = [sys.executable, "-c", without, "trial"]
    subprocess.check_call(
        [
            *command,
            "predict",
            folder / "model",
            tmp_path / "people.csv",
            "--out",
            tmp_path / "arr.csv",
        ]
    )
    found = pd.read_csv(tmp_path / "arr.csv")
    expected = TrialModel.load(folder / "model").effect.benefit(people.to_numpy())
    assert found.arr_percent.to_numpy() == pytest.approx(100 * expected)
    assert (found.arr_low_percent < found.arr_percent).all()
    assert set(found.id) == {"'=1+1"}
    refused = subprocess.run(
        [*command, "fit", folder / "trial.csv", "--out", tmp_path], capture_output=True, text=True
    )
    assert "heartcards[studies]" in refused.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda people: people.drop(columns="hdl"), "lacks hdl"),
        (lambda people: people.assign(creatinine=people.creatinine * 88.4), "creatinine.*units"),
        (lambda people: people.assign(female=2), "column female must be yes or no.*line 2 '2'"),
        (lambda people: people.assign(bmi=None), "column bmi is blank.*line 2"),
    ],
)
def test_people_who_cannot_be_predicted_are_refused(folder, tmp_path, change, message):
    change(simulated("hte", 100)[0][:3]).to_csv(tmp_path / "people.csv", index=False)
    said = trial(
        "predict",
        folder / "model",
        tmp_path / "people.csv",
        "--out",
        tmp_path / "arr.csv",
        fails=True,
    )
    assert re.search(message, said)
    assert not (tmp_path / "arr.csv").exists()


def test_actg_175_and_a_refit_that_leaves_no_stale_report(tmp_path):
    actg175().to_csv(tmp_path / "actg.csv")
    fit = ("fit", tmp_path / "actg.csv", "--out", tmp_path / "model", "--years", 2)
    assert "with --origin" in trial(*fit, "--resamples", 20)
    metrics = json.loads((tmp_path / "model/metrics.json").read_text())
    assert metrics["model"]["data"]["treated"] == 1607
    trial("predict", tmp_path / "model", tmp_path / "actg.csv", "--out", tmp_path / "arr.csv")
    observed = metrics["performance"]["figures"]["arr_percent"]
    assert (
        5
        < observed["low"]
        < pd.read_csv(tmp_path / "arr.csv").arr_percent.mean()
        < observed["high"]
    )
    assert "too little follow-up" in trial(*fit, "--years", 9, fails=True)
    assert (tmp_path / "model/report.html").exists()
    trial(*fit, "--learner", "cox", "--no-report")
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["model.npz"]


def test_the_leak_is_reproduced():
    lines = trial("leak", "--size", 6000, "--trees", 50, "--runs", 1).splitlines()
    out_of_bag, fresh, cross_fitted = (
        float(line.split()[-3]) for line in lines if line[-1:].isdigit()
    )
    assert out_of_bag > 0.54 > max(fresh, cross_fitted)


CLEAN = "treated,days,event,age,bmi\n1,30,1,61,24.5\n0,1200,0,70,31.25\n"


def read(tmp_path, text, **options):
    (tmp_path / "trial.csv").write_text(text, newline="")
    return read_trial(tmp_path / "trial.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace(",", "\t").replace(".", ","),
        "My trial,,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
        '"",MaskID,BMI,Event,Days,Treated,Age\n1,S1,24.5,TRUE,30,yes,61\n2,S2,31.25,FALSE,1.2e3,no,70',
    ],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, text):
    found = read(tmp_path, text)
    assert found.names == ["age", "bmi"]
    assert found.people.tolist() == [[61, 24.5], [70, 31.25]]
    assert found.outcomes.tolist() == [[1, 30, 1], [0, 1200, 0]]
    assert not found.simulated


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("days", "time", "lacks days.*for a binary outcome"),
        ("1200", "long", "column days is not a number .line 3 'long'"),
        ("1200", "inf", "column days"),
        ("1200", '"1,200"', "column days is not a number.*'1,200'"),
        ("1200", "", "column days is blank .line 3.; --drop-unknown"),
        ("30,1", "30,", "column event is blank .line 2.; --drop-unknown"),
        ("\n0,", "\n2,", "column treated must be yes or no"),
        ("30", "-30", "column days must be from 0.*line 2"),
        ("bmi", "Age", "two columns are headed age"),
    ],
)
def test_a_bad_file_is_named(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, CLEAN.replace(old, new))


@pytest.mark.parametrize("days", ["1.200", "1,200"])
def test_what_may_be_thousands_is_not_guessed(tmp_path, days):
    with pytest.raises(BadInput, match=r"column days may be a decimal or thousands.*line 2"):
        read(tmp_path, f"treated;days;event;age\n1;{days};1;61\n")


@pytest.mark.parametrize("marker", ["simulated", "true_arr_percent", "True ARR"])
def test_any_marker_keeps_a_file_simulated_and_is_no_covariate(tmp_path, marker):
    found = read(tmp_path, f"treated,days,event,age,{marker}\n1,3,1,50,1\n", ignore=[marker])
    assert (found.simulated, found.names) == (True, ["age"])


def test_incomplete_rows_are_dropped_only_on_request(tmp_path):
    found = read(tmp_path, CLEAN.replace("70", "NA"), drop_incomplete=True)
    assert found.dropped == {"controls with a blank covariate": 1}
    assert found.people.tolist() == [[61, 24.5]]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("treated", 1, "only one arm"),
        ("event", 0, "no events"),
        ("days", 5, "the longest is 5 days.*is in days"),
    ],
)
def test_a_trial_that_cannot_be_analysed_says_why(column, value, message):
    people, outcomes, _ = simulated("prop", 1000)
    with pytest.raises(Unusable, match=message):
        as_trial(people, np.array(outcomes.assign(**{column: value}))).check()


def test_the_leak_is_averaged_over_trials(monkeypatch):
    monkeypatch.setattr(leak, "_run", lambda size, trees, seed: {"method": {"figure": seed}})
    assert leak.demonstrate(2000, 50, seed=4, runs=3) == {"method": {"figure": 5}}


def study(tmp_path, years=3, **columns):
    people, outcomes, truth = simulated("prop", 1000)
    frame = outcomes.join(people).assign(true_arr_percent=100 * truth, **columns)
    return study_of(read(tmp_path, frame.to_csv(index=False)), "cox", years, None, 0)


@pytest.mark.parametrize(
    ("copy", "outcome"),
    [
        (lambda frame: frame.treated * (1 + frame.female), "treated"),
        (lambda frame: 1 - frame.event, "event"),
        (lambda frame: (frame.days / 365).round(2), "days"),
    ],
)
def test_a_covariate_that_gives_away_the_arm_or_outcome_is_refused(tmp_path, copy, outcome):
    with pytest.raises(Unusable, match=f"column copy gives away column {outcome}"):
        study(tmp_path, copy=copy)


def test_constant_and_rare_covariates_are_kept_and_ids_are_not(tmp_path):
    found = study(tmp_path, same=0.1, rare=[1] + [0] * 999, USUBJID="A-1", number=range(1000))
    assert found.names[17:] == ["same", "rare"]


def test_ids_and_covariates_that_differ_between_the_arms_are_named(tmp_path):
    frame = actg175()
    frame = frame.assign(pidnum=frame.index + 10056, later=frame.cd40 + 80 * frame.treated)
    frame.to_csv(tmp_path / "actg.csv", index=False)
    options = ("--years", 2, "--learner", "cox", "--no-report")
    said = trial("fit", tmp_path / "actg.csv", "--out", tmp_path, *options)
    assert "Left out as ids: Unnamed: 0, pidnum" in said
    assert "beyond chance in later:" in said


def test_the_true_benefit_judges_only_its_own_period(tmp_path):
    assert study(tmp_path).truth is not None
    assert study(tmp_path, years=2.5).truth is None


def test_an_absurd_period_or_folder_is_refused(tmp_path):
    with pytest.raises(Unusable, match="at most 100"):
        study(tmp_path, years=1e308)
    with pytest.raises(BadInput, match=r"trial\.csv is a file"):
        fit_into(tmp_path / "trial.csv/model", study(tmp_path), None, silently)


def test_the_trial_column_can_be_ignored_and_an_outcome_cannot(tmp_path):
    assert len(read(tmp_path, CLEAN.replace("bmi", "trial")).parts) == 2
    assert read(tmp_path, CLEAN.replace("bmi", "trial"), ignore=["Trial"]).parts == {}
    with pytest.raises(BadInput, match="days is needed"):
        read(tmp_path, CLEAN, ignore=["days"])


def test_a_blank_in_a_file_of_one_column_does_not_shift_the_rows(folder, tmp_path):
    (tmp_path / "people.csv").write_text("age\n50\n\n70\n")
    model = TrialModel.load(folder / "model").description
    model.inputs, model.covariates = [Input("age", False, 60, 40, 90)], []
    with pytest.raises(BadInput, match=r"column age is blank \(line 3"):
        read_people(tmp_path / "people.csv", model)


def test_predictions_do_not_replace_the_model(folder):
    model = folder / "model"
    said = trial("predict", model, folder / "trial.csv", "--out", model / "model.npz", fails=True)
    assert "also the input" in said


def invented_trial(size=2000, seed=0):
    """With nothing to mark it as simulated."""
    people, outcomes, _ = simulated("no_effect", size, seed)
    return outcomes.join(people)


def fitted(frame, tmp_path, *options, fails=False):
    frame.to_csv(tmp_path / "trial.csv", index=False)
    quick = ("--learner", "cox", "--no-report", "--origin", "Ours")
    out = tmp_path / "model"
    said = trial("fit", tmp_path / "trial.csv", "--out", out, *quick, *options, fails=fails)
    assert out.exists() != fails
    return said


def test_a_model_records_what_its_trial_studied(tmp_path):
    said = fitted(invented_trial(), tmp_path, "--treatment", "digoxin", "--outcome", "death")
    assert "will refuse it: its treatment is 'digoxin'" in said
    described = json.loads(trial("describe", tmp_path / "model"))
    assert (described["treatment"], described["outcome"]) == ("digoxin", "death")
    assert "heartcards trial declare" in fitted(invented_trial(), tmp_path)


def test_a_file_may_declare_what_it_studied_and_an_option_prevails(tmp_path):
    frame = invented_trial().assign(
        declared_treatment="systolic_120_vs_140", declared_outcome="mi_acs_stroke_hf_cv_death"
    )
    assert "refuse" not in fitted(frame, tmp_path)
    assert "its outcome is 'death'" in fitted(frame, tmp_path, "--outcome", "death")
    frame.loc[5, "declared_treatment"] = "digoxin"
    with pytest.raises(BadInput, match=r"column declared_treatment must be the same.*line 7"):
        read(tmp_path, frame.to_csv(index=False))


@pytest.mark.parametrize(
    ("column", "options"), [("id", ()), ("MaskID", ("--ignore", "maskid")), ("study_id", ())]
)
def test_a_repeated_id_is_refused(tmp_path, column, options):
    frame = invented_trial().assign(**{column: [f"P{n % 1999}" for n in range(2000)]})
    said = fitted(frame, tmp_path, *options, fails=True)
    assert f"column {column} has 'P0' on lines 2 and 2001" in said


@pytest.mark.parametrize("column", ["trial", "STUDYID"])
def test_pooled_trials_may_number_their_people_alike(tmp_path, column):
    parts = [invented_trial(1000, seed).assign(**{column: seed}) for seed in (1, 2)]
    frame = pd.concat(parts).rename_axis("id").reset_index()
    assert "2,000 participants" in fitted(frame, tmp_path)


def test_copied_rows_are_refused_and_look_alikes_are_not(tmp_path):
    frame = invented_trial()
    said = fitted(pd.concat([frame, frame[:100]]), tmp_path, fails=True)
    assert "line 2002 is a copy of line 2, and 100 rows" in said
    coarse = frame[["treated", "event", "female", "age"]].round().assign(days=1095)
    assert coarse.duplicated().sum() > 1000
    assert "2,000 participants" in fitted(coarse, tmp_path)


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("trial", ()),
        ("trial", ("--ignore", "trial")),
        ("diabetes", ()),
        ("diabetes", ("--ignore", "diabetes")),
        ("Study", ()),
    ],
)
def test_pooled_trials_with_unequal_allocation_are_refused(tmp_path, column, options):
    frame = invented_trial(4000)
    frame[column] = frame.diabetes
    share_treated = np.where(frame.diabetes == 1, 0.25, 0.75)
    frame["treated"] = (np.random.default_rng(77).random(4000) < share_treated).astype(int)
    if column != "diabetes":
        frame = frame.drop(columns="diabetes")
    said = fitted(frame, tmp_path, *options, fails=True)
    assert re.search(f"unequal by column {column}: .* 2\\d% where it is '1.* 7\\d% where", said)


def test_pooled_trials_with_the_same_uneven_allocation_are_fitted(tmp_path):
    treated = (np.random.default_rng(77).random(4000) < 2 / 3).astype(int)
    frame = invented_trial(4000).assign(treated=treated, trial=["A", "B"] * 2000)
    assert "Saved the model" in fitted(frame, tmp_path)
