"""Turns a column of text into a field's values, and notes everything that is wrong with it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from user_input import cells
from user_input.fields import Extra, Field, Kind, Unit
from user_input.headings import plain, unit_called, unit_in
from user_input.mapping import DateOrder, FieldMapping, TableMapping
from user_input.sheets import Column, Rows, Sheet

_BLANK_OF = {Kind.CATEGORY: "", Kind.TEXT: "", Kind.DATE: np.datetime64("NaT")}
_TYPE_OF = {Kind.CATEGORY: "object", Kind.TEXT: "object", Kind.DATE: "datetime64[D]"}
_NOT_AN_ANSWER = "must be yes or no, or the mapping must list its values under yes and no"
_NOT_A_NAME = (
    "has a symbol or a code that is neither a name nor yes or no: "
    "in the mapping, list it under no if it means none, or under blank if it means not known"
)
_LEEWAY = 2
_LIMIT = re.compile(r"[<>]=?")
_A_WORD = re.compile(r"[^\W\d_]{3}")
_WRITTEN_AS_A_DATE = re.compile(r"\d+[-/. ]\w+[-/. ]\d{2}|\d{8}$|\d+[A-Za-z]{3}\d+$")


def blanks_of(kind: Kind, length: int) -> np.ndarray:
    return np.full(length, _BLANK_OF.get(kind, np.nan), _TYPE_OF.get(kind, "float"))


def is_blank(values: np.ndarray) -> Rows:
    blank: Rows = values == "" if values.dtype == object else np.isnan(values)
    return blank


class ValueReader:
    """Reads the columns of one sheet, which share a decimal mark and an order of day and month."""

    def __init__(self, sheet: Sheet, mapping: TableMapping) -> None:
        self.sheet, self.mapping = sheet, mapping
        self.problems: list[str] = []
        self.units: dict[str, str] = {}  # in which each field was written
        self.dates: dict[str, np.ndarray] = {}  # of the columns that have any; see `Extra`
        self.words: dict[str, np.ndarray] = {}

    @cached_property
    def _mark(self) -> str:
        if not self.sheet.may_have_decimal_commas:
            return "."
        return cells.decimal_mark(chain.from_iterable(each.distinct for each in self.sheet.columns))

    @cached_property
    def _order(self) -> DateOrder | None:
        every = chain.from_iterable(each.distinct for each in self.sheet.columns)
        return self.mapping.dates or cells.date_order(every)

    def read(self, field: Field, said: FieldMapping, column: Column) -> np.ndarray:
        column = self.tidied(column, said)
        if Extra.LIMIT in field.extras:
            column = self._without_limits(field, column)
        elif _takes_names(field, said) or (field.extras and not (said.yes or said.no)):
            column = self._without_dates_and_words(field, said, column)
        values = self._parsed(field, column, self._parser(field, said, column))
        if field.kind in (Kind.NUMBER, Kind.WHOLE_NUMBER):
            values = self._in_held_unit(field, said, column, values)
        if field.unique:
            places = {cell: at for at, cell in enumerate(column.distinct)}
            codes = np.array([*map(places.get, column.distinct)])[column.codes]
            repeated = (np.bincount(codes) > 1)[codes] & column.where(bool)
            self.complain(field, column, "has the same value in several rows", repeated)
        return values

    def _without_limits(self, field: Field, column: Column) -> Column:
        signs = [sign[0] if (sign := _LIMIT.match(cell)) else "" for cell in column.distinct]
        if any(signs):
            self.words[field.name] = column._replace(distinct=signs).text()
        pairs = zip(column.distinct, signs, strict=True)
        return column._replace(distinct=[cell[len(sign) :].strip() or cell for cell, sign in pairs])

    def _without_dates_and_words(self, field: Field, said: FieldMapping, column: Column) -> Column:
        """Each of them means yes."""
        answers = _answers(field, said, ())
        dates, words, flags = ([""] * len(column.distinct) for _ in range(3))
        for at, cell in enumerate(column.distinct):
            if Extra.WORDS in field.extras and cells.key(cell) in answers:
                pass
            elif Extra.DATE in field.extras and _WRITTEN_AS_A_DATE.match(cell):
                dates[at] = cell
            elif Extra.WORDS in field.extras and _A_WORD.search(cell):
                words[at] = cell
            flags[at] = "yes" if dates[at] or words[at] else cell
        if any(dates):
            as_dates, written = Field(field.name, Kind.DATE), column._replace(distinct=dates)
            self.dates[field.name] = self.read(as_dates, FieldMapping(), written)
        if any(words):
            self.words[field.name] = column._replace(distinct=words).text()
        return column._replace(distinct=flags)

    def read_other(self, column: Column) -> np.ndarray:
        """As a flag or a number if every cell is one, or else as text."""
        column = self.tidied(column, FieldMapping())
        filled = list(filter(None, column.distinct))
        kind = Kind.TEXT
        if all(cells.key(cell) in cells.ANSWERS for cell in filled):
            kind = Kind.FLAG
        elif sum(map(cells.is_number, filled)) > max(len(filled) / 2, 10) or all(
            map(cells.is_number, filled)
        ):  # a stray word among measurements is a problem, and does not make them categories
            kind = Kind.NUMBER
        return self.read(Field(column.heading, kind), FieldMapping(), column)

    def tidied(self, column: Column, said: FieldMapping) -> Column:
        """With every spelling of a blank as "", or as what the mapping says that it means."""
        meant = {*map(cells.key, (*said.values, *said.yes, *said.no))}
        usual = cells.BLANKS - meant
        own = {*map(cells.key, (*self.mapping.blank, *said.blank))} - meant
        instead = "" if said.blank_means is None else str(said.blank_means)

        def is_own(cell_key: str) -> bool:
            return cell_key in own or (cell_key not in meant and cells.unpadded(cell_key) in own)

        distinct = [
            instead if cell.lower() in usual or (own and is_own(cells.key(cell))) else cell
            for cell in column.distinct
        ]
        return column._replace(distinct=distinct)

    def complain(self, field: Field, column: Column, problem: str, rows: Rows | None) -> None:
        name = f"column {column.heading}"
        if plain(column.heading) != plain(field.name):
            name += f" ({field.name})"
        if rows is None:
            self.problems.append(f"{name} {problem}")
        elif rows.any():
            self.problems.append(f"{name} {problem} ({self.sheet.examples(rows, column)})")

    def _parsed(self, field: Field, column: Column, parse: Callable[[str], Any]) -> np.ndarray:
        values = blanks_of(field.kind, len(column.distinct))
        faults = defaultdict(list)
        for at, cell in enumerate(column.distinct):
            try:
                if cell:
                    values[at] = parse(cell)
            except ValueError as fault:
                faults[str(fault)].append(at)
        for problem, places in faults.items():
            self.complain(field, column, problem, np.isin(column.codes, places))
        by_row: np.ndarray = values[column.codes]
        return by_row

    def _parser(self, field: Field, said: FieldMapping, column: Column) -> Callable[[str], Any]:
        match field.kind:
            case Kind.NUMBER | Kind.WHOLE_NUMBER:
                mark = self._mark
                return lambda cell: cells.number(cell, mark)
            case Kind.DATE:
                return lambda cell: cells.day(cell, self._order)
            case Kind.FLAG:
                problem = _NOT_A_NAME if _takes_names(field, said) else _NOT_AN_ANSWER
                return _looked_up(_answers(field, said, column.distinct), problem)
            case Kind.CATEGORY:
                levels = {level: level for level in field.levels}
                meanings = {**levels, **field.spellings, **said.values}
                problem = f"must be one of {', '.join(levels)}, or the mapping must give its values"
                return _looked_up({cells.key(cell): to for cell, to in meanings.items()}, problem)
            case Kind.TEXT if field.shape:
                return _shaped(*field.shape)
            case Kind.TEXT:
                renamed = {cells.key(cell): to for cell, to in said.values.items()}
                return (lambda cell: renamed.get(cells.key(cell), cell)) if renamed else str

    def _in_held_unit(
        self, field: Field, said: FieldMapping, column: Column, values: np.ndarray
    ) -> np.ndarray:
        factor, offset = 1.0, 0.0
        if field.units and not np.isnan(values).all():
            if (unit := self._unit(field, said, column, values)) is None:
                return values
            self.units[field.name] = unit
            factor, offset = field.units[unit]
        if field.kind is Kind.WHOLE_NUMBER and factor == 1:
            self.complain(field, column, "must be a whole number", values % 1 > 0)
        values = np.asarray((values + offset) * factor)
        if field.kind is Kind.WHOLE_NUMBER:
            values.round(out=values)
        if field.range:
            low, high = field.range
            limits = f"must be from {low:g} to {high:g} {next(iter(field.units), '')}".rstrip()
            self.complain(field, column, limits, (values < low) | (values > high))
        return values

    def _unit(
        self, field: Field, said: FieldMapping, column: Column, values: np.ndarray
    ) -> str | None:
        if said.unit is not None:
            return unit_called(said.unit, field)
        if named := unit_in(column.heading, field):
            return named
        held = next(iter(field.units))
        if not field.has_choice_of_unit:
            return held
        median = float(np.nanmedian(values))
        fitting = {
            unit: label
            for label, unit in reversed([*field.units.items()])
            if _is_typical(median, unit, field)
        }
        is_own_name = field.name_implies_unit and plain(column.heading) == plain(field.name)
        if is_own_name and held in fitting.values():
            return held
        if len(fitting) == 1:
            unit, label = fitting.popitem()
            problem = f"is mostly in {label}, but seems to mix units; if not, map its unit"
            self.complain(field, column, problem, _in_another_unit(values, unit, field))
            return label
        choices = " or ".join([*reversed(fitting.values())] or field.units)
        self.complain(field, column, f"needs its unit in the heading or mapping: {choices}", None)
        return None


def _is_typical(written: Any, unit: Unit, field: Field, leeway: float = 1) -> Any:
    low, high = field.typical or field.range or (-np.inf, np.inf)
    held = (written + unit.offset) * unit.factor
    return (low / leeway <= held) & (held <= high * leeway)


def _in_another_unit(values: np.ndarray, unit: Unit, field: Field) -> Rows:
    """Far from typical in this unit, and typical in another: an HbA1c of 6.5 among 40s and 50s."""
    in_any = np.any([_is_typical(values, each, field) for each in field.units.values()], axis=0)
    odd: Rows = in_any & ~_is_typical(values, unit, field, leeway=_LEEWAY)
    return odd


def _shaped(pattern: str, problem: str) -> Callable[[str], str]:
    matches = re.compile(pattern, re.DOTALL).fullmatch

    def checked(cell: str) -> str:
        if not matches(cell):
            raise ValueError(problem)
        return cell

    return checked


def _looked_up(meanings: dict[str, Any], problem: str) -> Callable[[str], Any]:
    def meaning(cell: str) -> Any:
        if (found := meanings.get(cells.key(cell))) is None:
            raise ValueError(problem)
        return found

    return meaning


def _takes_names(field: Field, said: FieldMapping) -> bool:
    """Any name is a yes, unless the mapping lists what is."""
    return Extra.WORDS in field.extras and not said.yes


def _answers(field: Field, said: FieldMapping, distinct: Collection[str]) -> dict[str, float]:
    """Where only `yes` is listed, one other value is no. Of several, one might mean unknown."""
    written = {*map(cells.key, filter(None, distinct))}
    answers = {cells.key(cell): 0.0 for cell in said.no}
    if _takes_names(field, said) or not (said.yes or said.no):
        words = {cells.key(word): cells.ANSWERS[to] for word, to in field.spellings.items()}
        return cells.ANSWERS | words | answers
    answers |= {cells.key(cell): 1.0 for cell in said.yes}
    if said.blank_means is not None and (word := cells.key(said.blank_means)) in cells.ANSWERS:
        answers.setdefault(word, cells.ANSWERS[word])
    rest = written - answers.keys()
    if len(rest) == 1 and not said.no and written & answers.keys():
        answers[rest.pop()] = 0.0
    return answers
