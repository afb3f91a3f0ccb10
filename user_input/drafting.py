"""Drafts a mapping file from a table. What the table cannot tell is left for the user to say.

A guess is written as a comment, so an unedited draft reads the table exactly as no mapping does.
"""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from user_input import cells
from user_input.fields import Extra, Field, Kind
from user_input.headings import plain
from user_input.layout import Layout
from user_input.mapping import FieldMapping, Others, TableMapping
from user_input.sheets import Column
from user_input.values import ValueReader

_MOST_LEVELS = 12
_ALIKE = 0.85  # of two headings' letters
_SHORTEST_PART = 3
_NAMES_ON_A_LINE = 4


def draft_mapping(path: Path, fields: Sequence[Field], others: Others = Others.IGNORE) -> str:
    return "\n".join(_Draft(path, fields).lines(others)) + "\n"


class _Draft:
    def __init__(self, path: Path, fields: Sequence[Field]) -> None:
        self._path, self._fields = path, fields
        self._layout = Layout(path, fields, TableMapping())
        self._sheet = self._layout.sheet
        self._reader = ValueReader(self._sheet, TableMapping())
        self._spare = [self._sheet.columns[at] for at in self._layout.spare()]

    def lines(self, others: Others) -> Iterator[str]:
        layout = self._layout
        yield _comment(
            f"A draft mapping for {self._path.name}, of {len(self._sheet.lines):,} rows."
        )
        yield "# Settle each TO DO. A GUESS takes effect only if you remove its #."
        yield from (_comment(f"TO DO: {problem}") for problem in self._sheet.problems)
        yield ""
        yield '# blank = ["unknown", -9]    # other ways in which a blank is written'
        yield '# dates = "day first"        # or "month first"'
        yield "# only = { COLUMN = [1] }    # keeps only the rows with these values"
        yield ""
        yield f'# other_columns = "{others.value}" is the default for these:'
        yield from (_comment(f"  {each.heading}: {self._summary(each)}") for each in self._spare)
        yield "# keep = []"
        yield "# ignore = []"
        yield ""
        yield "[fields]"
        absent = []
        for field in self._fields:
            if field.name in layout.places:
                yield from self._found(field, self._sheet.columns[layout.places[field.name]])
            elif field.name in layout.rivals:
                yield _comment(f"TO DO: which column is {field.name}?")
                for heading in layout.rivals[field.name]:
                    yield f"# {field.name} = {_quoted(heading)}"
            elif (column := self._likeliest(field)) or field in layout.lacking:
                yield from self._guessed(field, column)
            else:
                absent.append(field.name)
        if absent:
            yield ""
            yield "# No column was found for these. Say `collected = false` of any that is needed."
            yield '# Give one a column, or a value for everyone: NAME = { constant = "no" }'
            dated = {f"{field.name}_date" for field in self._fields}
            absent = [name for name in absent if name not in dated]
            for start in range(0, len(absent), _NAMES_ON_A_LINE):
                yield "#   " + ", ".join(absent[start : start + _NAMES_ON_A_LINE])

    def _found(self, field: Field, column: Column) -> Iterator[str]:
        reader = self._reader
        reader.problems.clear()
        reader.read(field, FieldMapping(), column)
        if not field.may_be_blank:
            blank = ~reader.tidied(column, FieldMapping()).where(bool)
            reader.complain(field, column, "is blank", blank)
        yield from (_comment(f"TO DO: {problem}") for problem in reader.problems)
        if reader.problems and (terms := self._terms(field, column)):
            yield f"# {field.name} = {{ column = {_quoted(column.heading)}, {terms} }}"
            return
        said = "by its heading"
        if field.has_choice_of_unit and (unit := reader.units.get(field.name)):
            said += f", in {unit}"
        yield f"{field.name} = {_quoted(column.heading)}  # {said}"

    def _guessed(self, field: Field, column: Column | None) -> Iterator[str]:
        if field in self._layout.lacking:
            yield f"# TO DO: {field.name} is needed, and no column has one of its usual headings."
        if column:
            yield _comment(f"GUESS, from a like heading ({self._summary(column)}):")
        terms = [
            f"column = {_quoted(column.heading if column else '?')}",
            self._terms(field, column),
        ]
        yield f"# {field.name} = {{ {', '.join(filter(None, terms))} }}"

    def _terms(self, field: Field, column: Column | None) -> str:
        """The rest of a field's line, with a question mark for each answer."""
        levels = self._levels(column) if column else []
        if field.has_choice_of_unit:
            return f"unit = {_quoted(' or '.join(field.units) + '?')}"
        if field.kind is Kind.CATEGORY:
            known = {cells.key(level): level for level in field.levels}
            known |= {cells.key(word): level for word, level in field.spellings.items()}
            pairs = (
                f"{_quoted(cell)} = {_quoted(known.get(cells.key(cell), '?'))}" for cell in levels
            )
            return f"values = {{ {', '.join(pairs)} }}"
        if Extra.WORDS in field.extras:  # a list under yes would shut out the names
            return "no = [], blank = []"
        is_plain = levels and all(cells.key(cell) in cells.ANSWERS for cell in levels)
        return 'yes = ["?"], no = ["?"]' if field.kind is Kind.FLAG and not is_plain else ""

    def _levels(self, column: Column) -> list[str]:
        """Its values, if they are few and repeat. Others may be names, which a draft leaves out."""
        filled = {*self._reader.tidied(column, FieldMapping()).distinct} - {""}
        return sorted(filled) if len(filled) <= min(_MOST_LEVELS, len(column.codes) / 2) else []

    def _summary(self, column: Column) -> str:
        tidied = self._reader.tidied(column, FieldMapping())
        filled = {*tidied.distinct} - {""}
        blanks = np.count_nonzero(~tidied.where(bool))
        kind = "numbers" if all(map(cells.is_number, filled)) else "values"
        held = ", ".join(self._levels(column)) or f"{len(filled):,} different {kind}"
        return f"{held}; {blanks:,} blank" if blanks else held

    def _likeliest(self, field: Field) -> Column | None:
        likeness = [(_likeness(field, column.heading), column) for column in self._spare]
        best, column = max(likeness, key=lambda pair: pair[0], default=(0, None))
        return column if best >= _ALIKE else None


def _likeness(field: Field, heading: str) -> float:
    written = plain(heading)
    if (field.kind is Kind.DATE) != ("date" in written):
        return 0
    words = {*map(plain, re.split(r"[\W_]", heading))}
    usual = [
        each for each in map(plain, (field.name, *field.headings)) if len(each) >= _SHORTEST_PART
    ]
    ratios = (SequenceMatcher(None, written, each).ratio() for each in usual)
    return max(*ratios, _ALIKE * any(each in words for each in usual), 0)


def _quoted(text: str) -> str:
    """JSON's strings are TOML's too, but for one control character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return "# " + "".join(each if each.isprintable() else " " for each in text)
