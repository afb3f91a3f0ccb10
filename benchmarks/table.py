"""One measurement beside its peer, and the table that they make."""

from typing import NamedTuple

HEADING = "| Work | heartcards | Peer | Time ÷ peer's | Aim | Met |\n|---|---|---|---|---|---|"


class Row(NamedTuple):
    work: str
    seconds: float
    peer: str
    ratio: float  # our time over the peer's, from the same run
    aim: float | None = None  # the most that the ratio should be
    note: str = ""  # shown beside the time, such as peak memory

    def __str__(self) -> str:
        cells = (
            self.work,
            ", ".join(filter(None, (_duration(self.seconds), self.note))),
            self.peer,
            _ratio(self.ratio),
            _ratio(self.aim) if self.aim else "",
            "" if not self.aim else "yes" if self.ratio <= self.aim else "**no**",
        )
        return f"| {' | '.join(cells)} |"


def _duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _ratio(ratio: float) -> str:
    return f"1/{1 / ratio:.3g}" if ratio <= 0.25 else f"{ratio:.3g}"
