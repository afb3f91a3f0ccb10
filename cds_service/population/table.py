"""An Assessment as one row of a table, and rows as CSV or Parquet."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from cds_service.assessment.recommendations import Topic
from cds_service.assessment.results import Assessment, Treatment
from cds_service.population.recall import recall_of
from cds_service.reports.files import replacing, write_csv
from fhir_mapping.findings import Inputs
from fhir_mapping.predictors import PREDICTORS

Row = tuple[Any, ...]  # a value for each of COLUMNS, or None

SEPARATOR = "; "  # between the items of a cell


def _type_of(values: object) -> type:
    if isinstance(values, range):
        return int
    return bool if values is bool else str if type(values) is tuple else float


INPUTS = {each.name: _type_of(each.values) for each in PREDICTORS}
ACTIONS = {f"{topic}_action": topic for topic in Topic if topic is not Topic.RECORD}
GAINS = {f"{each}_gain_percent": each for each in Treatment if each is not Treatment.LOWER_TARGET}
VERSIONS = ("software", "valuesets", "rules", "benefit_model", "risk_model", "risk_region")
COLUMNS: dict[str, type] = {
    "patient": str,
    "risk_status": str,
    **dict.fromkeys(("risk_percent", "risk_low_percent", "risk_high_percent"), float),
    "risk_estimated": bool,
    **dict.fromkeys(("verdict", "advice", "warnings", "blanks", "benefit_status"), str),
    **dict.fromkeys(("arr_percent", "benefit_years"), float),
    **dict.fromkeys(("harm_percent", "harm_recentred_percent", "harm_years"), float),
    "benefit_estimated": bool,
    **dict.fromkeys(("risk_reasons", "benefit_reasons", "assumed", "unavailable"), str),
    **dict.fromkeys(("to_confirm", "notes"), str),
    **INPUTS,
    **dict.fromkeys(("as_of", "risk_model", "benefit_model"), str),
    **{f"{name}_version": str for name in VERSIONS},
    "disclaimer": str,
    **dict.fromkeys(ACTIONS, str),
    **dict.fromkeys(("recurrence_percent", "recurrence_years"), float),
    **dict.fromkeys(("lifetime_percent", "lifetime_years"), float),
    **dict.fromkeys(GAINS, float),
    "years_gained": float,
    **dict.fromkeys(("recall", "to_do", "tests"), str),
    "treatment_chance_percent": float,
    **dict.fromkeys(("latest_reading", "practice"), str),
}


def cells(*names: str) -> Callable[[Row], Row]:
    """Gives a function that picks two or more columns from a row."""
    return itemgetter(*map(list(COLUMNS).index, names))


def _input_cells(inputs: Inputs) -> tuple[list[Any], list[str], list[str]]:
    """Each input's value, then the names of those that are assumed, and that are unavailable."""
    values: list[Any] = []
    assumed, unavailable = [], []
    for name in INPUTS:
        finding = inputs[name]
        if finding.status == "unavailable":
            values.append(None)
            unavailable.append(name)
        else:
            values.append(finding.value)
            if finding.status == "assumed":
                assumed.append(name)
    return values, assumed, unavailable


def row_of(assessment: Assessment, practice: str = "", latest_reading: date | None = None) -> Row:
    risk, benefit, advice = assessment.risk, assessment.benefit, assessment.advice
    values, assumed, unavailable = _input_cells(assessment.inputs)
    actions = {each.topic: each.action.value for each in reversed(advice.recommendations)}
    gains = {
        each.treatment: each.without_percent - each.with_percent
        for each in assessment.options
        if each.without_percent is not None and each.with_percent is not None
    }
    recall = recall_of(assessment)
    listed = SEPARATOR.join
    return (
        assessment.patient,
        risk.status,
        risk.percent,
        *(risk.range or (None, None)),
        risk.estimated,
        advice.verdict,
        " ".join(advice.lines),
        listed(each.finding for each in advice.warnings),
        listed(risk.blanks),
        benefit.status,
        benefit.arr_percent,
        benefit.years,
        benefit.harm_percent,
        benefit.harm_recentred_percent,
        benefit.harm_years,
        benefit.estimated,
        " ".join(risk.reasons),
        " ".join(benefit.reasons),
        listed(assumed),
        listed(unavailable),
        listed(dict.fromkeys(each.input for each in assessment.to_confirm)),
        " ".join(dict.fromkeys(gap.reason for gap in assessment.gaps)),
        *values,
        str(assessment.as_of),
        risk.model,
        benefit.model,
        *(assessment.versions.get(name, "") for name in VERSIONS),
        risk.disclaimer,
        *(actions.get(topic, "") for topic in ACTIONS.values()),
        assessment.recurrence.percent,
        assessment.recurrence.years,
        assessment.lifetime.percent,
        assessment.lifetime.years,
        *map(gains.get, GAINS.values()),
        assessment.options[-1].years_gained if assessment.options else None,
        listed(recall.reasons),
        recall.to_do,
        listed(map(assessment.guideline.region.name_of, recall.tests)),
        None if recall.chance is None else 100 * recall.chance,
        str(latest_reading or ""),
        practice,
    )


_ROW_GROUP = 10_000
_FLAGS = [at for at, kind in enumerate(COLUMNS.values()) if kind is bool]
_WORDS = {True: "true", False: "false", None: ""}


def write_rows(out: Path, rows: Iterable[Row]) -> None:
    if out.suffix.lower() == ".parquet":
        _write_parquet(out, iter(rows))
    else:
        write_csv(out, COLUMNS, map(_in_words, rows))


def _in_words(row: Row) -> list[object]:
    cells = list(row)
    for at in _FLAGS:
        cells[at] = _WORDS[cells[at]]
    return cells


def _write_parquet(out: Path, rows: Iterator[Row]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
    schema = pa.schema({name: types[kind] for name, kind in COLUMNS.items()})
    with replacing(out) as draft, pq.ParquetWriter(draft, schema) as writer:
        while group := list(islice(rows, _ROW_GROUP)):
            writer.write_table(pa.table(list(zip(*group, strict=True)), schema=schema))
