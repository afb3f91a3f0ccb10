"""Need and gain, for everyone and by practice, deprivation and ethnicity."""

from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from cds_service.assessment.recommendations import TREATING
from cds_service.population.recall import CAN_WAIT, Reason
from cds_service.population.table import GAINS, SEPARATOR, Row, cells
from cds_service.presentation.inputs import level_name

NOT_RECORDED = "Not recorded"
_OTHERS = "All others"
_MOST_GROUPS = 10_000  # in one table, in case each patient seems to have a practice of their own
# The UK Data Service's fifths of the 2011 Townsend scores of the UK's small areas.
_FIFTHS_FROM = (-3.31, -1.69, 0.49, 3.28)
_FIFTHS = ("1, least deprived", "2", "3", "4", "5, most deprived")

_groups_of = cells("practice", "townsend", "ethnicity", "assumed")
_needs_of = cells("risk_percent", "recall", "blood_pressure_action", "lipids_action")
_gains_of = cells(*GAINS)


@dataclass
class Tally:
    patients: int = 0
    scored: int = 0
    summed_risk: float = 0
    to_recall: int = 0
    to_treat: int = 0
    to_test: int = 0
    unpriced: int = 0  # of those to treat, with no risk from which to work out a gain
    avoidable: Counter[str] = field(default_factory=Counter)  # hundredths of an event, by treatment

    @property
    def mean_risk(self) -> float | None:
        return self.summed_risk / self.scored if self.scored else None

    def events(self, treatment: str = "combined") -> float:
        return self.avoidable[treatment] / 100

    def add(self, row: Row) -> None:
        percent, recall, *actions = _needs_of(row)
        self.patients += 1
        if percent is not None:
            self.scored += 1
            self.summed_risk += percent
        if not recall:
            return
        reasons, gains = recall.split(SEPARATOR), _gains_of(row)
        to_treat = any(action in TREATING for action in actions)
        self.to_recall += reasons[0] not in CAN_WAIT
        self.to_treat += to_treat
        self.to_test += Reason.MEASURE in reasons
        self.unpriced += to_treat and gains[-1] is None
        for treatment, points in zip(GAINS.values(), gains, strict=True):
            self.avoidable[treatment] += points or 0


class Breakdowns:
    def __init__(self) -> None:
        self.everyone = Tally()
        self._by: dict[str, defaultdict[str, Tally]] = {
            title: defaultdict(Tally) for title in ("Practice", "Fifth of deprivation", "Ethnicity")
        }

    def add(self, row: Row) -> None:
        self.everyone.add(row)
        for tallies, group in zip(self._by.values(), _groups(row), strict=True):
            has_room = group in tallies or group == NOT_RECORDED or len(tallies) < _MOST_GROUPS
            tallies[group if has_room else _OTHERS].add(row)

    def tables(self) -> dict[str, list[tuple[str, Tally]]]:
        """Those that tell anyone apart."""
        last = _OTHERS, NOT_RECORDED
        return {
            title: sorted(tallies.items(), key=lambda each: (each[0] in last, each[0]))
            for title, tallies in self._by.items()
            if tallies.keys() - {NOT_RECORDED}
        }


def _groups(row: Row) -> tuple[str, str, str]:
    """A stand-in puts nobody in a group."""
    practice, townsend, ethnicity, assumed = _groups_of(row)
    stand_ins = assumed.split(SEPARATOR)
    fifth = origin = NOT_RECORDED
    if townsend is not None and "townsend" not in stand_ins:
        fifth = _FIFTHS[bisect(_FIFTHS_FROM, townsend)]
    if ethnicity and "ethnicity" not in stand_ins:
        origin = level_name(ethnicity)
    return practice or NOT_RECORDED, fifth, origin[0].upper() + origin[1:]
