"""`heartcards compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cds_service.cli.progress import say


def compare(
    before: Annotated[Path, Argument(help="A table from `population`: CSV or Parquet.")],
    after: Annotated[Path, Argument(help="A later one.")],
    out: Annotated[Path | None, Option(help="Write every change to this CSV file.")] = None,
) -> None:
    """List whose risk or advice changed between two runs, and which inputs moved it."""
    from cds_service.population.compare import compare_tables

    for line in compare_tables(before, after, out):
        say(line)
