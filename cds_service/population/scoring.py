"""Scores a population: the run, with assessment as its second stage."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from importlib import import_module
from itertools import islice
from pathlib import Path

import msgspec

from cds_service.assessment.fhir_resources import risk_assessment
from cds_service.assessment.results import Assessment
from cds_service.population.freshness import Freshness, latest_reading
from cds_service.population.pipeline.job import Job, Request
from cds_service.population.pipeline.partitions import Ranked, Subjects
from cds_service.population.pipeline.stages import Progress
from cds_service.population.recall_list import beside
from cds_service.population.report import Summary, write_report
from cds_service.population.run import check, running
from cds_service.population.table import Row, row_of, write_rows
from cds_service.reports.files import check_destination, replacing
from fhir_mapping.fhir.resources import NOT_SENT
from fhir_mapping.record import Entry
from fhir_mapping.units import Fault

_ASSESSED_AT_ONCE, _SUMMED_AT_ONCE = 128, 2000
_ODD = (Fault.NO_UNIT, Fault.UNKNOWN_UNIT, Fault.IMPOSSIBLE, Fault.IMPOSSIBLE_WITH_PARTNER)


def score_population(request: Request, progress: Progress, say: Callable[[str], None]) -> None:
    check(request, ".csv", ".parquet", ".ndjson")
    if request.out.suffix.lower() == ".parquet":
        import_module("pyarrow")
    reports = (request.report, *beside(request.report)) if request.report else ()
    for path in reports:
        check_destination(path, request.out, Path(request.source))
    with running(request, progress, say) as run:
        summary, freshness = Summary(run.job.assessor().guideline), Freshness()
        tallies = [freshness.add, summary.add] if request.report else [freshness.add]
        ranked = run.rows("Assessing", _scored)
        # The table takes its place only once its report is written too.
        with closing(summary.calls), replacing(request.out.resolve()) as draft:
            _write(draft, _tallied(ranked, tallies), run.job.as_fhir)
            if stale := freshness.warning():
                run.census.warnings.insert(0, stale)
            if request.report:
                write_report(summary, run.census, request.report)
    statuses, malformed = run.census.counts, run.census.malformed
    if malformed:
        say(f"{malformed:,} resources could not be read; the rows' notes say whose.")
    counts = (f"{count:,} {status.replace('_', ' ')}" for status, count in statuses.most_common())
    written = ", ".join(map(str, (request.out, *reports)))
    say(f"{statuses.total():,} patients: {', '.join(counts)}. Wrote {written}")


def _tallied(
    patients: Iterator[Ranked], tallies: Sequence[Callable[[Sequence[Row]], None]]
) -> Iterator[Ranked]:
    while batch := list(islice(patients, _SUMMED_AT_ONCE)):
        for tally in tallies:
            tally([each.row for each in batch])
        yield from batch


def _write(out: Path, patients: Iterator[Ranked], as_fhir: bool) -> None:
    if as_fhir:
        resources = (each.resource for each in patients)
        with out.open("wb") as file:
            file.writelines(bytes(each) + b"\n" for each in resources if each != NOT_SENT)
    else:
        write_rows(out, (each.row for each in patients))


def _scored(job: Job, partition: Subjects) -> Iterator[Ranked]:
    assessor, subjects = job.assessor(), iter(partition)
    while batch := list(islice(subjects, _ASSESSED_AT_ONCE)):
        assessed = assessor.assess([each.record for each in batch], job.as_of)
        for each, subject in zip(assessed, batch, strict=True):
            partition.census.counts[each.risk.status] += 1
            partition.census.odd_units.update(_odd_units(each))
            percent = each.risk.percent
            last_read = latest_reading(subject.record, job.as_of)
            row = row_of(each, subject.practice, last_read)
            ranked = Ranked((1.0 if percent is None else -percent, each.patient), row)
            if job.as_fhir and percent is not None:
                ranked.resource = msgspec.Raw(msgspec.json.encode(risk_assessment(each, False)))
            yield ranked


def _odd_units(assessment: Assessment) -> set[tuple[str, str, str]]:
    """Each input, unit and reason for which one of the patient's readings was set aside."""
    return {
        (name, event.quantity.code or event.quantity.unit, reason)
        for name, finding in assessment.inputs.items()
        if finding.set_aside
        for event, reason, fault in finding.set_aside
        if fault in _ODD and isinstance(event, Entry) and event.quantity
    }
