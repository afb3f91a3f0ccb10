"""The value set files: `# key: text` lines that describe the set, then its rules as CSV."""

import csv
import zlib
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

DATA = Path(__file__).parent / "data"
EXCLUDED = "excluded"
SUGGESTED = "suggested"  # listed to confirm, and never counted
_HEADING = "\nsystem,code,category,term,note\n"


class Rule(msgspec.Struct, frozen=True, gc=False):
    """One row: a code, or with a final `*` a whole branch, and what it means in its set."""

    valueset: str
    system: str
    code: str
    category: str
    term: str
    note: str


class ValueSet:
    def __init__(self, path: Path) -> None:
        self.name = path.stem
        self.kind = path.parent.name
        text = path.read_text(encoding="utf-8")
        self.digest = str(zlib.crc32(text.encode()))
        description, _, self.rows = text.partition(_HEADING)
        self.about: dict[str, str] = {}
        for line in description.splitlines():
            key, _, said = line.removeprefix("# ").partition(": ")
            self.about[key] = f"{self.about[key]} {said}" if key in self.about else said

    @property
    def categories(self) -> list[str]:
        return self.about.get("categories", "").split()

    @cached_property
    def rules(self) -> list[Rule]:
        return [Rule(self.name, *row) for row in csv.reader(self.rows.split("\n")) if row]


class SortedRows:
    """The rows of all sets, as text. A command starts cold, and parses only those that it needs."""

    def __init__(self, valuesets: Iterable[ValueSet]) -> None:
        self._names: list[str] = []
        self._lines: list[str] = []
        for number, each in enumerate(valuesets):
            self._names.append(each.name)
            self._lines += f"{each.rows}\n".replace("\n", f",{number}\n").split("\n")
        self._lines.sort()

    def starting(self, *cells: str) -> list[Rule]:
        """The rules of a system, or of a system and a code, in the order of the sets."""
        start = ",".join(cells)
        first = bisect_left(self._lines, f"{start},")
        after = bisect_left(self._lines, f"{start}-", first)  # the character after the comma
        if first == after:
            return []
        rows = [
            row for row in csv.reader(self._lines[first:after]) if row[: len(cells)] == [*cells]
        ]
        rows.sort(key=lambda row: int(row[-1]))
        return [Rule(self._names[int(number)], *row) for *row, number in rows]
