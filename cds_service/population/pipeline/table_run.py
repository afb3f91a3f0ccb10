"""A run whose source is a table. Its rows need no sorting, so they go straight to the tasks."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cds_service.assessment.assessor import Assessor
from cds_service.assessment.scenarios import DECISIVE
from cds_service.population.pipeline import partitions, scratch
from cds_service.population.pipeline.census import Census
from cds_service.population.pipeline.common import Common
from cds_service.population.pipeline.job import Job, Request
from cds_service.population.pipeline.partitions import Ranked, SecondStage, Subject
from cds_service.population.pipeline.sources import Piece
from cds_service.population.pipeline.stages import Progress, Run
from cds_service.population.pipeline.tasks import Runner
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.table.extract import Extract, PatientTable
from fhir_mapping.table.not_collected import fields_for, gaps_left, valuesets_behind
from fhir_mapping.table.records import records_of
from user_input.mapping import load_mapping

_ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls")  # a workbook is told what to do
_ROWS_IN_A_TASK = 5000
_REMEDY = (
    "Check this before you contact or treat anyone. Nobody is said to be at low risk, even if they "
    "are not recalled. Add the columns, or map a constant where the search left such people out: "
)
_NO_RESOURCE = fhir.Patient()


def is_table(request: Request) -> bool:
    name = request.source.lower().removesuffix(".gz")
    return not request.server and name.endswith(_ENDINGS) and not Path(request.source).is_dir()


class TableRun(Run):
    def __init__(
        self,
        request: Request,
        folder: Path,
        runner: Runner,
        progress: Progress,
        say: Callable[[str], None],
    ) -> None:
        source = Path(request.source).absolute()
        table = PatientTable(source, load_mapping(request.mapping))
        parts = request.partitions or math.ceil(len(table) / _ROWS_IN_A_TASK)
        # Earlier work is resumed only if neither file has changed.
        files = [Piece(path, 0, False, False) for path in (source, request.mapping) if path]
        super().__init__(request._replace(partitions=parts), files, [], folder, runner, progress)
        self.census.reading = table.account()
        for line in self.census.reading:
            say(line)
        assessor = self.job.assessor()
        gaps = gaps_left(table.collected, set(), "", _decisive(assessor), assessor.vocabulary)
        self.census.warnings = [
            f"{gap.reason} {_REMEDY}{', '.join(fields_for(gap.valuesets))}."
            for gap in gaps
            if gap.of_everyone
        ]
        # Once it is on the disk in parts, the table's memory is free for the workers.
        size = math.ceil(len(table) / parts)
        self._extracts = {}
        for at, start in enumerate(range(0, len(table), size)):
            self._extracts[f"score{at}"] = name = f"extract{at}"
            scratch.save(self.job.path(name), table.extract(slice(start, start + size)))

    def rows(self, label: str, stage: SecondStage) -> Iterator[Ranked]:
        tasks = self._extracts
        for census in self._stage(label, partial(_table_task, stage=stage), tasks, Census):
            self.census.add(census)
        return self._merged(tasks)


def _decisive(assessor: Assessor) -> set[str]:
    """The value sets that could change the score, or whether there should be one."""
    valuesets = valuesets_behind((*assessor.guideline.risk_model.equation.inputs, *DECISIVE))
    if not assessor.mapper.options.severe_mental_illness_includes_depression:
        valuesets.discard("depression_moderate_severe")
    return valuesets


def _table_task(job: Job, name: str, extract: str, stage: SecondStage) -> None:
    patients = _Patients(job, scratch.load(job.path(extract), Extract))
    partitions.save_rows(job.path(f"{name}.rows"), stage(job, patients))
    scratch.save(job.path(name), patients.census)


class _Patients:
    def __init__(self, job: Job, extract: Extract) -> None:
        self._job, self._extract = job, extract
        self.census, self.common = Census(), Common()

    def __iter__(self) -> Iterator[Subject]:
        assessor = self._job.assessor()
        decisive = _decisive(assessor)
        records = records_of(self._extract, self._job.as_of, decisive, assessor.vocabulary)
        practices = self._extract.values.get("practice") or [None] * len(records)
        for record, practice in zip(records, practices, strict=True):
            yield Subject(record, _NO_RESOURCE, [], practice or "")
