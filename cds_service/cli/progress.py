"""What a command tells the terminal while it works."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from typer import progressbar

Step = TypeVar("Step")


def shown(steps: Iterable[Step], stage: str, count: int | None = None) -> Iterator[Step]:
    """A progress bar on standard error. A log gets one line for the stage."""
    with progressbar(steps, length=count, label=stage, file=sys.stderr) as bar:
        yield from bar


def printable(text: str) -> str:
    """Text from a record must not steer the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def say(line: str) -> None:
    print(printable(line), flush=True)
