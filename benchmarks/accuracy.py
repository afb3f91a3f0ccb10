"""The default learner's error beside the paper's, on simulated trials of 14,000.

`python -m benchmarks.accuracy [FIRST_SEED]` takes about half an hour of one core.
"""

import sys
from collections.abc import Iterator

import numpy as np
from joblib import Parallel, delayed

from cvd_studies.trials.learners import PaperXLearner, StackedXLearner
from cvd_studies.trials.simulation import SCENARIOS, drawn

SEEDS = 10


def errors(learner: PaperXLearner | StackedXLearner, scenario: str, seed: int) -> list[float]:
    """Root mean squared error on 5,000 fresh people; then any interval's coverage and width."""
    people, outcomes, _ = drawn(scenario, 14_000, seed)
    fresh, _, truth = drawn(scenario, 5_000, seed + 10**6)
    benefit, interval = learner.fit(people, outcomes).blend_.predict(fresh)
    figures = [np.sqrt(np.mean((benefit - truth) ** 2))]
    if interval:
        low, high = interval
        figures += [np.mean((low <= truth) & (truth <= high)), np.mean(high - low)]
    return [100 * float(each) for each in figures]


def report(first_seed: int) -> Iterator[str]:
    yield "| Scenario | Default | Paper's | Ratio | Coverage | Interval's width |"
    yield "|---|---|---|---|---|---|"
    seeds = range(first_seed, first_seed + SEEDS)
    for scenario in SCENARIOS:
        (ours, coverage, width), [papers] = (
            np.mean(
                Parallel(-1)(delayed(errors)(learner, scenario, seed) for seed in seeds), axis=0
            )
            for learner in (StackedXLearner(), PaperXLearner(n_jobs=1))
        )
        yield (
            f"| `{scenario}` | {ours:.2f} | {papers:.2f} | {ours / papers:.2f} | "
            f"{coverage:.0f}% | {width:.1f} |"
        )


if __name__ == "__main__":
    for line in report(int(sys.argv[1]) if sys.argv[1:] else 1000):
        print(line, flush=True)
