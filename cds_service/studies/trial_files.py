"""Trial files, and files of people to predict for."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cds_service.studies.numbers import Cells, sha256_of
from cvd_models.basu2017 import INPUTS
from cvd_models.hazards import Floats
from cvd_models.trial_model import Input
from cvd_studies.survival import Flags
from cvd_studies.trials.data import OUTCOME, TRUTH
from valuesets.errors import BadInput
from valuesets.tables import Table

SIMULATED, TRIAL = "simulated", "trial"

_IDS = {"id": ("id", "maskid", "patient", "patient id", "participant", "subject")}
_AN_ID = re.compile(
    r"unnamed: \d+|index|row|patient|participant|subject"
    r"|(mask|patient|participant|subject|u?subj|record|study)?[ _.-]?id",
    re.I,
)
_A_TRUTH = re.compile(r"true[ _-]?(arr|effect|benefit).*", re.I)
_MOST_COVARIATES = 200
_MOST_TRIALS = 20
_ENOUGH_TO_TELL_IDS = 200  # among so many people, a measurement in whole numbers repeats


class TrialFile(NamedTuple):
    names: list[str]
    ids: list[str]  # the columns left out as such
    people: Floats
    outcomes: Floats
    parts: dict[str, Flags]  # who was in each trial, if several were pooled
    truth: Floats | None
    simulated: bool
    sha256: str
    dropped: int


def read_trial(
    path: Path, ignore: Collection[str] = (), drop_incomplete: bool = False
) -> TrialFile:
    named = {name: [name] for name in (*INPUTS, SIMULATED, TRUTH, TRIAL)}
    table = Table(path, {name: [name] for name in OUTCOME}, named)
    others = table.read_other_columns()
    wanted = _without(table, ignore)
    cells = Cells(table)
    ids = [name for name in others if name in wanted and _is_id(name, cells.text[name])]
    names = [
        name
        for name in (*INPUTS, *others)
        if name in wanted and name not in ids and not _A_TRUTH.fullmatch(name)
    ]
    if not 0 < len(names) <= _MOST_COVARIATES:
        raise BadInput(f"{path} has {len(names)} covariates, and needs 1 to {_MOST_COVARIATES}")
    columns = [*OUTCOME, *names]
    matrix = cells.numbers(
        columns, ("treated", "event"), "; code it in numbers, or --ignore the column"
    )
    if not drop_incomplete:
        cells.refuse_blanks(matrix, columns, "; --drop-incomplete leaves such rows out")
    for row in np.flatnonzero(matrix[:, 1] < 0)[:1]:
        raise cells.error(row, "column days is negative")
    whole = ~np.isnan(matrix).any(axis=1)
    if not whole.any():
        raise BadInput(f"{path} has no complete row")
    parts = {name: rows[whole] for name, rows in _trials(cells, wanted) if rows[whole].any()}
    marked = SIMULATED in cells.text and bool(cells.numbers([SIMULATED]).any())
    return TrialFile(
        names=names,
        ids=ids,
        people=matrix[whole, len(OUTCOME) :],
        outcomes=matrix[whole, : len(OUTCOME)],
        parts=parts if len(parts) > 1 else {},
        truth=cells.numbers([TRUTH])[whole, 0] / 100 if TRUTH in cells.text else None,
        simulated=marked or any(map(_A_TRUTH.fullmatch, cells.text)),
        sha256=sha256_of(path),
        dropped=int(np.count_nonzero(~whole)),
    )


def _without(table: Table, ignore: Collection[str]) -> set[str]:
    unwanted = {name.lower() for name in ignore}
    for name in unwanted - {name.lower() for name in table.positions}:
        raise BadInput(f"{table.path} has no column {name} to ignore")
    for name in unwanted.intersection(OUTCOME):
        raise BadInput(f"column {name} is needed, and cannot be ignored")
    return {name for name in table.positions if name.lower() not in unwanted}


def _is_id(name: str, cells: Sequence[str]) -> bool:
    return bool(_AN_ID.fullmatch(name)) or (
        len(set(cells)) == len(cells) >= _ENOUGH_TO_TELL_IDS and all(map(str.isdigit, cells))
    )


def _trials(cells: Cells, wanted: set[str]) -> Iterator[tuple[str, Flags]]:
    """In the pooled blood pressure trials, diabetes tells one from the other."""
    if TRIAL in wanted:
        if len(names := sorted(set(cells.text[TRIAL]))) > _MOST_TRIALS:
            raise BadInput(f"{cells.table.path}: column {TRIAL} names over {_MOST_TRIALS} trials")
        yield from ((name, np.array(cells.text[TRIAL], object) == name) for name in names)
    elif wanted >= set(INPUTS):
        diabetes = cells.numbers(["diabetes"])[:, 0] == 1
        yield "Diabetes (as in ACCORD-BP)", diabetes
        yield "No diabetes (as in SPRINT)", ~diabetes


def read_people(path: Path, inputs: Sequence[Input]) -> tuple[Floats, Sequence[str] | None]:
    """The model's inputs for each row, and the rows' ids if they have any."""
    names = [each.name for each in inputs]
    table = Table(path, {name: [name] for name in names}, _IDS)
    table.read_other_columns()  # so that a row with only those is not taken for an empty one
    cells = Cells(table)
    if len(table.headings) == 1:  # there, an empty row is a person: skipping it shifts the rest
        for line, found in enumerate(cells.lines, table.heading_line + 1):
            if line != found:
                raise table.error(line, f"column {names[0]} is blank")
    people = cells.numbers(names, flags=[each.name for each in inputs if each.flag])
    cells.refuse_blanks(people, names)
    return people, cells.text.get("id")
