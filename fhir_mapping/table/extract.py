"""Reads a table of patients, and settles what its blanks and its missing dates mean."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fhir_mapping.table.facts import DIAGNOSES, MEASUREMENTS, MEDICINES
from fhir_mapping.table.fields import FIELDS, PRESSURE_PAIR, date_of
from user_input.cells import BLANKS
from user_input.mapping import TableMapping
from user_input.reading import read_table
from user_input.sheets import Rows
from user_input.values import is_blank

_PRESSURES = ("systolic_bp", "diastolic_bp")
_DATED_WITH = {name: each.dated_with for name, each in MEASUREMENTS.items()}
_DATED_WITH["cigarettes_per_day"] = "smoking"


class Extract(msgspec.Struct):
    """Some patients, by field. A blank is None, and a date is written as in FHIR."""

    values: dict[str, list[Any]]  # a yes or no is 1 or 0
    dates: dict[str, list[str | None]]  # of the values that have them
    words: dict[str, list[str | None]]  # the names of medicines, and signs such as ">"
    collected: set[str]  # the fields that anyone in the whole table has


class PatientTable:
    def __init__(self, path: Path, mapping: TableMapping) -> None:
        self._table = table = read_table(path, FIELDS, mapping)
        self._values, self._words = dict(table.values), table.words
        self._dates = {
            field.name: self._values.pop(date_of(field.name))
            for field in FIELDS
            if date_of(field.name) in table
        }
        self._split_pressures()
        for name, partner in _DATED_WITH.items():
            if partner in self._dates:
                self._dates.setdefault(name, self._dates[partner])
        self._blank_is_no: list[str] = []
        for name in (*DIAGNOSES, *MEDICINES):
            if name in table or name in self._dates:
                self._settle_flag(name)

    def __len__(self) -> int:
        return len(self._table)

    @cached_property
    def collected(self) -> set[str]:
        return {name for name, column in self._values.items() if not is_blank(column).all()}

    def account(self) -> list[str]:
        lines = self._table.account()
        if self._blank_is_no:
            names = ", ".join(self._blank_is_no)
            lines.append(f"These have no cell that says no, so a blank is taken as no: {names}.")
        return lines

    def extract(self, rows: slice) -> Extract:
        values, dates, words = (
            {name: _listed(column[rows]) for name, column in columns.items()}
            for columns in (self._values, self._dates, self._words)
        )
        return Extract(values, dates, words, self.collected)

    def _split_pressures(self) -> None:
        """A pair such as 140/90 fills what the separate columns leave blank."""
        if (pairs := self._values.pop("blood_pressure", None)) is None:
            return
        matches = {cell: re.fullmatch(PRESSURE_PAIR, cell) for cell in {*pairs}}
        for part, name in enumerate(_PRESSURES, 1):
            numbers = {
                cell: float(each[part]) if each else np.nan for cell, each in matches.items()
            }
            own = self._table[name]
            self._values[name] = np.where(np.isnan(own), [numbers[cell] for cell in pairs], own)

    def _settle_flag(self, name: str) -> None:
        """A search lists who has a thing, and leaves the rest blank. But in a column that also
        says no, or that says yes of nobody, a blank is not known to be a no."""
        table = self._table
        flags, dates = table[name], table[date_of(name)]
        if name in table.dates:
            dates = np.where(np.isnat(dates), table.dates[name], dates)
        if not np.isnat(dates).all():
            self._dates[name] = dates
        flags[np.isnan(flags) & ~np.isnat(dates)] = 1
        if (flags == 1).any() and not (flags == 0).any():
            empty = np.isnan(flags) & self._is_empty(name) & self._is_empty(date_of(name))
            flags[empty] = 0
            self._blank_is_no += [name] * bool(empty.any())
        self._values[name] = flags

    def _is_empty(self, name: str) -> Rows:
        """Not a blank of the mapping's own, such as 9 for unknown."""
        if name not in self._table.headings:
            return np.ones(len(self), bool)
        column = self._table.column(self._table.headings[name])
        return column.where(lambda cell: cell.lower() in BLANKS)


def _listed(column: np.ndarray) -> list[Any]:
    filled = ~is_blank(column)
    cells = np.full(len(column), None)
    cells[filled] = column[filled].astype(str) if column.dtype.kind == "M" else column[filled]
    listed: list[Any] = cells.tolist()
    return listed
