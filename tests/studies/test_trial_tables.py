"""Trials as people hold them: mapped columns, binary outcomes, categories, blanks and strata."""

import json
from functools import partial
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from cds_service.assessment.model_files import load_benefit_model
from cds_service.studies.trial import report
from cds_service.studies.trial.files import read_trial
from cds_service.studies.trial.fit import fit_into, study_of
from cds_service.studies.trial.predict import predict_file
from cvd_models.benefit.trial_model import CARDIOVASCULAR_EVENTS, INTENSIVE_PRESSURE, TrialModel
from cvd_models.errors import Unusable
from cvd_studies.estimates import silently
from cvd_studies.trials import library_forests
from cvd_studies.trials.learners import LEARNERS
from cvd_studies.trials.subgroups import effect
from scripts.processes import ROOT
from tests.support import shared
from user_input.errors import BadInput
from user_input.mapping import load_mapping

MAPPING = """
[fields]
treated = { column = "arm", yes = ["drug"], no = ["placebo"] }
event = "died"
days = { collected = false }
stratum = "hospital"
"""


def invented(size=1200):
    """The drug helps only the severe. Covariates are coarse, so that many rows tie."""
    chance = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "arm": chance.choice(["drug", "placebo"], size, p=(0.6, 0.4)),
            "grade": chance.choice(["mild", "Mild", "moderate", "severe", ""], size),
            "age": chance.choice([50, 60, 70, np.nan], size, p=(0.3, 0.3, 0.3, 0.1)),
            "hospital": chance.choice(30, size),
            "trial": chance.choice(["A", "<B>"], size),
        }
    )
    helped = (frame.arm == "drug") & (frame.grade == "severe")
    frame["died"] = np.where(chance.random(size) < 0.55 - 0.45 * helped, "Y", "N")
    frame.loc[:6, "died"] = ""
    return frame


def read(frame, folder, mapping=MAPPING, **options):
    folder.mkdir(exist_ok=True)
    frame.to_csv(folder / "trial.csv", index=False)
    (folder / "mapping.toml").write_text(mapping)
    options = {"drop_unknown": True, "mapping": load_mapping(folder / "mapping.toml"), **options}
    return read_trial(folder / "trial.csv", **options)


def analysed(file, folder, learner, years, **options):
    fit_into(folder, study_of(file, learner, years, "Ours", 0, **options), 20, silently)
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binary")
    declared = {"treatment": INTENSIVE_PRESSURE, "outcome": CARDIOVASCULAR_EVENTS}
    return folder, analysed(read(invented(), folder), folder, "cox", 0.5, **declared)


def test_a_binary_trial_with_categories_and_blanks(binary):
    folder, metrics = binary
    known = invented()[7:]
    severe = (known.died == "Y")[known.grade == "severe"].groupby(known.arm).mean()
    grades = metrics["subgroups"]["grade"]
    assert list(grades["groups"]) == ["Mild", "moderate", "severe", "(blank)"]
    assert grades["groups"]["severe"]["arr_percent"]["value"] == pytest.approx(
        100 * (severe.placebo - severe.drug)
    )
    assert metrics["heterogeneity"]["p"] < 0.001
    assert metrics["performance"]["figures"]["decision_rmst"]["value"] is None
    page = (folder / "report.html").read_text()
    controls = (invented().arm[:7] == "placebo").sum()
    assert f"7 of 1,200 rows were left out: {controls} controls with no known outcome" in page
    assert f"blanks in age ({known.age.isna().sum()})" in page
    assert "differs between people" in page
    assert "By trial: &lt;B&gt;" in page
    assert "RMST" not in page
    assert ">nan" not in page


def test_predictions_take_the_trials_mapping_categories_and_blanks(binary, tmp_path):
    model, mapping = TrialModel.load(binary[0]), load_mapping(binary[0] / "mapping.toml")
    people, out = tmp_path / "people.csv", tmp_path / "arr.csv"
    people.write_text("age,grade\n60,SEVERE\n,mild\n60,\n")
    predict_file(model, people, out, mapping)
    assert pd.read_csv(out).arr_percent.tolist() == pytest.approx([45, 0, 0], abs=15)
    people.write_text("age,grade\n60,grave\n")
    with pytest.raises(BadInput, match=r"grade must be one of the trial's Mild, .*line 2"):
        predict_file(model, people, out, mapping)


def test_a_model_with_categories_is_not_served_whatever_it_declares(binary):
    with pytest.raises(BadInput, match="a record does not give age is blank, grade: "):
        load_benefit_model(binary[0])


def test_the_order_of_tied_rows_changes_nothing(binary, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "write_report", lambda *_: None)
    shuffled = read(invented().sample(frac=1, random_state=1), tmp_path)
    same_file = shuffled._replace(sha256=binary[1]["model"]["data"]["sha256"])
    declared = {"treatment": INTENSIVE_PRESSURE, "outcome": CARDIOVASCULAR_EVENTS}
    assert analysed(same_file, tmp_path, "cox", 0.5, **declared) == binary[1]


def test_actg_175_gives_the_same_results_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(library_forests, "_TREES", 4)
    monkeypatch.setitem(LEARNERS, "stack", partial(LEARNERS["stack"], trees=3))
    monkeypatch.setattr(report, "write_report", lambda *_: None)
    mapping = (ROOT / "docs/mappings/actg175.toml").read_text()
    frame = pd.read_csv(files("lifelines") / "datasets/ACTG175.csv")
    found = []
    for name, rows in (("first", frame), ("second", frame.sort_values(["cens", "cd420"]))):
        file = read(rows, tmp_path / name, mapping)._replace(sha256="")
        found.append(analysed(file, tmp_path / name, "stack", 2, forests=True))
    assert found[0] == found[1]
    assert {"causal_forest", "survival_forest"} <= {*found[0]["comparators"]}
    assert list(found[0]["subgroups"]["stratum"]["groups"]) == ["1", "2", "3"]
    first, second = ((tmp_path / name / "model.npz").read_bytes() for name in ("first", "second"))
    assert first == second


def test_the_headline_does_not_hide_a_difference_between_quarters(tmp_path):
    mapping = (ROOT / "docs/mappings/actg175.toml").read_text()
    file = read(pd.read_csv(files("lifelines") / "datasets/ACTG175.csv"), tmp_path, mapping)
    found = analysed(file, tmp_path, "cox", 2)
    assert found["heterogeneity"]["p"] > 0.05 > 0.01 > found["by_own_risk"]["p_ratios_differ"]
    assert "does differ by quarter" in (tmp_path / "report.html").read_text()


def test_the_stroke_trial_has_its_published_counts():
    mapping = load_mapping(ROOT / "docs/mappings/stroke_trial.toml")
    file = read_trial(shared("benefit/ist_extract.csv.gz"), mapping=mapping, drop_unknown=True)
    study = study_of(file, "cox", 0.5, None, 0)
    found = effect(study.trial, study.strata)
    assert (found.treated_percent, found.control_percent) == pytest.approx(
        (100 * 6000 / 9639, 100 * 6125 / 9646)
    )
    assert sum(file.dropped.values()) == 150


def test_what_would_be_a_guess_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"died \(event\) is blank.*--drop-unknown"):
        read(invented(), tmp_path, drop_unknown=False)
    with pytest.raises(BadInput, match="--years"):
        study_of(read(invented(), tmp_path), "cox", None, None, 0)
    with pytest.raises(BadInput, match="column note has 1,193 different texts"):
        read(invented().assign(note=[f"seen {n}" for n in range(1200)]), tmp_path)
    with pytest.raises(BadInput, match="column weight is not a number"):
        read(invented().assign(weight=["heavy", *range(1199)]), tmp_path)


def test_strata_are_categories_if_few_and_must_share_an_allocation_ratio(tmp_path):
    frame = invented().assign(region=[1, 2, 3] * 400)
    file = read(frame, tmp_path, strata=["Region"])
    assert file.covariates[-1].levels == ("2", "3", "1")
    assert [*file.strata] == ["stratum", "region", "trial"]
    assert "stratum" not in [each.name for each in file.covariates]
    frame.loc[(frame.region == 1) & (frame.index < 900), "arm"] = "drug"
    with pytest.raises(Unusable, match="unequal by column region"):
        study_of(read(frame, tmp_path, strata=["region"]), "cox", 1, None, 0)
