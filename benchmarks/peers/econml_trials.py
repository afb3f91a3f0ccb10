"""A trial in pandas and econml: `fit|cross_fit FILE FIRST SECOND LEAF`, or `predict FILE`."""

import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from econml.metalearners import XLearner
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold

_MODEL = Path("econml.pickle")
_NO_COVARIATES = ["treated", "days", "event", "true_arr_percent", "simulated"]


def x_learner(first: int, second: int, leaf: int) -> XLearner:
    """With so many trees an arm in each stage, and no propensity to fit."""
    forest = partial(RandomForestRegressor, max_features=4, min_samples_leaf=leaf, random_state=0)
    return XLearner(
        models=forest(first), cate_models=forest(second), propensity_model=DummyClassifier()
    )


def main(job: str, file: str, *sizes: str) -> None:
    frame = pd.read_csv(file)
    people = frame.drop(columns=_NO_COVARIATES).to_numpy()
    if job == "predict":
        pd.Series(pickle.loads(_MODEL.read_bytes()).effect(people)).to_csv("econml.csv")
        return
    event = (frame.event * (frame.days <= 1095)).to_numpy(float)
    known = np.flatnonzero(event + (frame.days >= 1095))  # it knows no censoring

    def fitted(rows: np.ndarray) -> XLearner:
        return x_learner(*map(int, sizes)).fit(event[rows], frame.treated[rows], X=people[rows])

    model = fitted(known)
    if job == "fit":
        _MODEL.write_bytes(pickle.dumps(model))
    else:
        for train, test in KFold(5).split(known):
            fitted(known[train]).effect(people[known[test]])


if __name__ == "__main__":
    main(*sys.argv[1:])
