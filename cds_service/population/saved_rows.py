"""Reads back a population's table, also after a spreadsheet has saved it."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cds_service.assessment.results import PREVENT, QRISK3, Score, site_score
from cds_service.reports.files import as_text
from cds_service.reports.rows import COLUMNS, INPUTS, VERSIONS
from cvd_models import qrisk3
from valuesets.errors import BadInput
from valuesets.tables import Table

Saved = dict[str, Any]  # by column; an empty cell is None

OUTCOMES = ("risk_status", "benefit_status", "verdict", "advice", "warnings")
PROVENANCE = ("as_of", "risk_model", "benefit_model", *(f"{name}_version" for name in VERSIONS))
_REQUIRED = ("patient", "risk_percent", *OUTCOMES, "assumed", "unavailable", *qrisk3.INPUTS)
# Another release may have other inputs.
_OPTIONAL = tuple(name for name in (*INPUTS, *PROVENANCE, "disclaimer") if name not in _REQUIRED)
_CHOICES = {
    "risk_status": ("scored", "not_applicable", "incomplete"),
    "sex": ("female", "male"),
    **qrisk3.LEVELS,
}
_FLAGS = {"true": True, "false": False, "1": True, "0": False}
_EXPECTED = "a CSV or Parquet table from `heartcards population`"


def read_rows(path: Path) -> Iterator[Saved]:
    with path.open("rb") as file:
        start = file.read(4)
    if start.startswith(b"{") or path.suffix.lower() == ".ndjson":
        raise BadInput(f"{path} is JSON, which cannot be compared: give {_EXPECTED}")
    for row in _parquet(path) if start == b"PAR1" else _csv(path):
        if not (row["patient"] and row["risk_status"] and row["verdict"]):
            raise BadInput(f"{path}: a row lacks its patient, risk_status or verdict")
        if row["risk_status"] == "scored" and None in (row["risk_percent"], row["age"], row["sex"]):
            raise BadInput(f"{path}: {row['patient']} is scored, but lacks a risk, age or sex")
        yield row


def score_of(row: Saved) -> Score:
    model = row.get("risk_model") or QRISK3.model
    published = {QRISK3.model: QRISK3, PREVENT.model: PREVENT}
    return published.get(model) or site_score(model, bool(row.get("disclaimer")))


def _parquet(path: Path) -> Iterator[Saved]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            present = file.schema_arrow.names
            if absent := [name for name in _REQUIRED if name not in present]:
                raise BadInput(f"{path} is not {_EXPECTED}: it lacks {', '.join(absent[:3])}")
            names = [name for name in (*_REQUIRED, *_OPTIONAL) if name in present]
            for batch in file.iter_batches(2000, columns=names):
                for row in batch.to_pylist():
                    yield {name: None if cell == "" else cell for name, cell in row.items()}
    except pa.ArrowException as error:
        raise BadInput(f"{path} is not valid Parquet: {error}") from None


def _csv(path: Path) -> Iterator[Saved]:
    required, optional = ({name: [name] for name in names} for names in (_REQUIRED, _OPTIONAL))
    try:
        table = Table(path, required, optional)
    except BadInput as error:
        raise BadInput(f"this is not {_EXPECTED}: {error}") from None
    parsers = {name: _parser(name, table.delimiter) for name in table.positions}
    for line, cells in table:
        row: Saved = dict.fromkeys(cells)
        for name, cell in cells.items():
            try:
                if cell:
                    row[name] = parsers[name](cell)
            except (ValueError, KeyError):
                raise table.error(line, f"{name} cannot be {cell[:40]!r}") from None
        yield row


def _parser(name: str, delimiter: str) -> Callable[[str], object]:
    if name in _CHOICES:
        choices = {choice: choice for choice in _CHOICES[name]}
        return lambda cell: choices[cell.lower()]
    if COLUMNS[name] is bool:
        return lambda cell: _FLAGS[cell.lower()]
    return _text if COLUMNS[name] is str else partial(_number, "." if delimiter == "," else ",")


def _text(cell: str) -> str:
    return cell[1:] if cell[0] == "'" and as_text([cell[1:]]) == [cell] else cell


def _number(decimal_mark: str, cell: str) -> float:
    number = float(cell.replace(decimal_mark, "."))
    if not math.isfinite(number):
        raise ValueError(cell)
    return number
