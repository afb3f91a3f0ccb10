"""What every study reports: figures with intervals, and its progress."""

from collections.abc import Callable, Iterable
from math import nan
from typing import Any

import msgspec

DAYS_IN_YEAR = 365.25

Progress = Callable[[Iterable[Any], str], Iterable[Any]]  # passes on the steps of a named stage


def silently(steps: Iterable[Any], stage: str) -> Iterable[Any]:
    return steps


class Estimate(msgspec.Struct, frozen=True):
    """With its 95% interval. Where the data give no figure, it is NaN."""

    value: float
    low: float = nan
    high: float = nan

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def map(self, rising: Callable[[float], Any]) -> "Estimate":
        return Estimate(*(float(rising(each)) for each in (self.value, self.low, self.high)))
