"""Elapsed time of commands that start cold, beside starting Python with our main libraries."""

import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.documents import bundle, by_size, compact
from benchmarks.table import Row
from benchmarks.timing import Peer, Timer, compared, elapsed, flask_peers, our_service
from scripts.processes import HEARTCARDS, ROOT
from tests.fhir_mapping.dialects import as_xml


def _command(*words: object) -> Timer:
    return partial(elapsed, partial(subprocess.check_output, [*map(str, words)]))


def _until_it_answers(server: Callable[[], AbstractContextManager[object]]) -> float:
    with ExitStack() as stack:
        return elapsed(partial(stack.enter_context, server()))


def rows(records: Path, full: bool) -> Iterator[Row]:
    for package in (
        "valuesets",
        "fhir_mapping",
        "cvd_models",
        "cvd_studies",
        "cds_service",
        "user_input",
    ):
        compileall.compile_dir(ROOT / package, quiet=1)  # as installing a wheel does
    imports = _command(sys.executable, "-c", "import numpy, msgspec, typer")
    floor = Peer("importing NumPy, msgspec and Typer", imports, 2.5)
    synthea = by_size(records / "synthea-2019")
    usual = synthea[len(synthea) // 2]
    with TemporaryDirectory() as folder:
        Path(folder, "xml").write_bytes(as_xml(bundle(usual)))
        Path(folder, "tenfold").write_bytes(compact(bundle(usual, 10)))
        files = {
            "median record": usual,
            "largest record": by_size(records / "synthea-2021")[-1],
            "ten times the median": Path(folder, "tenfold"),
            "median record as XML": Path(folder, "xml"),
            "largest GP Connect record": by_size(records / "gp-connect-stu3")[-1],
        }
        for name, path in files.items():
            ours = _command(HEARTCARDS, "assess", path)
            yield from compared(f"`assess`, cold, {name}", ours, floor, rounds=11)
    yield from compared(
        "`serve`, until it answers",
        partial(_until_it_answers, our_service),
        Peer("Flask with fhir.resources", partial(_until_it_answers, flask_peers)),
        rounds=3,
    )
