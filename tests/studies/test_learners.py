from functools import cache

import numpy as np
import pytest
from econml.metalearners import XLearner
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvd_models.benefit.trial_model import FILE_NAME, Data, TrialModel
from cvd_studies.trees import flatten
from cvd_studies.trials import study
from cvd_studies.trials.data import Trial
from cvd_studies.trials.evaluation import cross_fit, logistic_optimism
from cvd_studies.trials.leak import out_of_bag
from cvd_studies.trials.learners import LEARNERS, LinearXLearner, PaperXLearner, StackedXLearner
from cvd_studies.trials.metrics import c_for_benefit
from cvd_studies.trials.simulation import SCENARIOS
from tests.studies.trials import as_trial, simulated, stroke_trial


def error(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


@pytest.mark.parametrize(
    ("ours", "first", "second"),
    [
        (
            PaperXLearner(trees=20),
            RandomForestRegressor(40, max_features=4, random_state=0),
            RandomForestRegressor(20, max_features=4, random_state=0),
        ),
        (LinearXLearner(), LinearRegression(), LinearRegression()),
    ],
    ids=["paper", "linear"],
)
def test_the_x_learners_agree_with_econml(ours, first, second):
    people, outcomes, _ = simulated("hte", 2000)
    outcomes = outcomes.assign(days=1095)  # econml knows no censoring
    people = people.clip(people.quantile(0.03), people.quantile(0.97), axis=1).round(1)
    rows = as_trial(people, outcomes).order()  # a forest's samples depend on it
    people, outcomes = people.iloc[rows], outcomes.iloc[rows]
    theirs = XLearner(models=first, cate_models=second, propensity_model=DummyClassifier())
    theirs.fit(outcomes.event, outcomes.treated, X=people)
    fresh = (people[:500] + people[500:1000].to_numpy()) / 2
    assert ours.fit(people, outcomes).predict(fresh) == pytest.approx(
        -theirs.effect(fresh), abs=1e-7
    )


@pytest.mark.parametrize("seed", range(3))
def test_flat_trees_predict_as_scikit_learn_does_even_on_a_threshold(seed):
    chance = np.random.default_rng(seed)
    people = chance.normal(size=(300, 3)) * (1, 1e-3, 1e6)
    forest = RandomForestRegressor(7, random_state=seed).fit(people, chance.random(300))
    edges = np.concatenate([tree.tree_.threshold for tree in forest])
    fresh = np.r_[people, np.tile(edges[:, None], 3)]
    flat = flatten((1 / 7, tree) for tree in forest)
    assert flat.predict(fresh) == pytest.approx(forest.predict(fresh), abs=1e-7)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_simulated_events_follow_the_stated_benefit(scenario):
    people, outcomes, truth = simulated(scenario, 200_000)
    trial = as_trial(people, outcomes)
    for rows in (truth >= np.quantile(truth, 0.7), truth <= np.quantile(truth, 0.3)):
        rows &= (people.diabetes == 1) & (people.age < 70)  # few of them are censored
        seen = [
            trial.event[rows & trial.known & arm].mean() for arm in (~trial.treated, trial.treated)
        ]
        assert seen[0] - seen[1] == pytest.approx(truth[rows].mean(), abs=0.012)


@pytest.mark.parametrize(("scenario", "share"), [("const", 0.4), ("hte", 0.8)])
def test_the_default_has_less_error_than_the_papers_and_covers_the_truth(scenario, share):
    people, outcomes, _ = simulated(scenario, 14_000, seed=7)
    fresh, _, truth = simulated(scenario, 2000, seed=8)
    ours, papers = (
        each.fit(people, outcomes) for each in (StackedXLearner(), PaperXLearner(trees=60))
    )
    assert error(ours.predict(fresh), truth) < share * error(papers.predict(fresh), truth)
    low, high = ours.predict_interval(fresh)
    assert np.mean((low <= truth) & (truth <= high)) > 0.85
    assert np.mean(high - low) < 0.1


def test_shuffled_arms_give_chance_when_cross_fitted_and_more_out_of_bag():
    learner = PaperXLearner(trees=10)
    trials = [stroke_trial(shuffle) for shuffle in range(4)]
    honest = [c_for_benefit(trial, cross_fit(learner, trial).benefit) for trial in trials]
    assert np.mean(honest) == pytest.approx(0.5, abs=0.02)
    forests = PaperXLearner(trees=50).forests(trials[0], oob_score=True)
    assert c_for_benefit(trials[0], out_of_bag(forests, trials[0])) > 0.55


def test_nobodys_outcome_reaches_their_own_prediction(monkeypatch):
    trial = as_trial(*simulated("hte", 2500)[:2])
    folds = list(trial.folds(0))
    real = Trial.folds  # they are stratified by outcome, which this test changes
    monkeypatch.setattr(
        Trial, "folds", lambda self, seed: folds if self.size == trial.size else real(self, seed)
    )
    held_out = folds[0][1]
    changed = trial._replace(event=trial.event ^ held_out, days=np.where(held_out, 400, trial.days))
    before, after = (cross_fit(StackedXLearner(trees=3), each).benefit for each in (trial, changed))
    assert (before[held_out] == after[held_out]).all()
    assert (before[~held_out] != after[~held_out]).any()


def test_the_optimism_correction_takes_away_most_of_an_apparent_skill():
    trials = [as_trial(*simulated("no_effect", 3000, seed)[:2]) for seed in range(4)]
    found = [logistic_optimism(trial, 20, 0)["c_for_benefit"] for trial in trials]
    assert np.mean([each.apparent for each in found]) > 0.56
    assert np.mean([each.corrected for each in found]) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_common_outcome_with_unequal_arms_and_useless_covariates(name):
    chance = np.random.default_rng(3)
    treated = chance.random(4000) < 0.75
    event = chance.random(4000) < np.where(treated, 0.45, 0.6)
    noise = chance.normal(size=4000)
    people = np.c_[noise, noise, np.ones(4000), np.arange(4000) < 2]
    learner = LEARNERS[name](**({"trees": 30} if name == "paper" else {}))
    benefit = learner.fit(people, np.c_[treated, np.full(4000, 1095), event]).predict(people)
    assert benefit.mean() == pytest.approx(event[~treated].mean() - event[treated].mean(), abs=0.01)


def test_the_estimators_work_with_scikit_learns_tools():
    people, outcomes, _ = simulated("hte", 3000)
    with pytest.raises(NotFittedError):
        StackedXLearner().predict(people)
    assert clone(StackedXLearner(years=2, trees=5)).get_params() == {
        "years": 2,
        "random_state": 0,
        "trees": 5,
    }
    search = GridSearchCV(
        make_pipeline(StandardScaler(), LinearXLearner()), {"linearxlearner__years": [2, 3]}, cv=2
    )
    assert 0.5 < search.fit(people, outcomes.to_numpy()).best_score_ < 0.7
    with pytest.raises(ValueError, match="feature names"):
        LinearXLearner().fit(people, outcomes).predict(people.iloc[:, ::-1])


@cache
def fitted(learner):
    people, outcomes, _ = simulated("thresholds", 400 if learner == "paper" else 3000)
    people["bmi"] += np.random.default_rng(0).random(len(people))  # now each is somebody's own
    data = Data(origin=None, simulated=True, sha256="", participants=0, treated=0, events=0)
    trial = as_trial(people, outcomes, 3.5 if learner == "paper" else 3)
    return study.fit(study.Study(trial, list(people), data, learner, 3)), people.to_numpy()


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_saved_model_predicts_what_the_fitted_one_did_in_any_batch(learner, tmp_path):
    model, people = fitted(learner)
    model.save(tmp_path)
    loaded = TrialModel.load(tmp_path)
    together = model.effect.predict(people)
    np.testing.assert_equal(loaded.effect.predict(people), together)
    assert [loaded.effect.benefit(people[[row]])[0] for row in range(20)] == together.benefit[
        :20
    ].tolist()
    assert loaded.description == model.description
    assert loaded.description.restricted == (learner == "paper")
    assert bool((tmp_path / FILE_NAME).stat().st_mode & 0o044) == (learner != "paper")


def test_the_default_model_holds_no_participants_value():
    model, people = fitted("stack")
    design = model.effect.scaling.design(people)[:, 1:]
    bmi = model.description.inputs[-2]
    assert not np.isin([bmi.low, bmi.typical, bmi.high], people[:, -2]).any()
    for forest in (member.forest for member in model.effect.members if member.forest):
        splits = forest.children[::2] != np.arange(len(forest.values))
        assert (forest.thresholds[splits] * 16 % 1 == 0).all()
        leaves = forest.values[~splits]
        assert len(leaves) <= len(forest.roots) * len(design) / 50
