"""Signs that a covariate was not known at randomisation."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from cvd_models.errors import Unusable
from cvd_models.hazards import Floats
from cvd_studies.survival import Flags
from cvd_studies.trials.data import OUTCOME, Trial

_SAME = 0.9999  # a correlation
_BEYOND_CHANCE = 5  # standard errors


def refuse_giveaways(people: Floats, outcomes: Floats, names: Sequence[str]) -> None:
    treated, days, event = outcomes.T
    telling = (
        _separates(people, treated == 1),
        _correlations(people, days) > _SAME,
        _separates(people, event == 1),
    )
    for outcome, columns in zip(OUTCOME, telling, strict=True):
        for name in compress(names, columns):
            raise Unusable(
                f"column {name} gives away column {outcome}, so it is no baseline covariate: "
                "leave it out with --ignore"
            )


def unbalanced(trial: Trial, names: Sequence[str]) -> list[str]:
    errors = _correlations(trial.people, trial.treated.astype(float)) * np.sqrt(trial.size)
    return list(compress(names, errors > _BEYOND_CHANCE))


def _separates(people: Floats, group: Flags) -> Flags:
    inside, outside = people[group], people[~group]
    if not (len(inside) and len(outside)):
        return np.zeros(people.shape[1], bool)
    above = inside.min(axis=0) > outside.max(axis=0)
    apart: Flags = above | (inside.max(axis=0) < outside.min(axis=0))
    return apart


def _correlations(people: Floats, other: Floats) -> Floats:
    """Without their signs; 0 for a constant."""
    covariances = (other - other.mean()) @ (people - people.mean(axis=0)) / len(other)
    sizes: Floats = np.abs(covariances) / (people.std(axis=0) * other.std()).clip(1e-12)
    return sizes
