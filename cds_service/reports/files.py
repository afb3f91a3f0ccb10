"""Output that appears whole or not at all, and that a spreadsheet reads as written."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from valuesets.errors import BadInput

_FORMULA_STARTS = frozenset("=+-@\t\r\n'")
_DRAFTS = ".heartcards-"


def check_destination(out: Path, *sources: Path) -> None:
    if (out.exists() and not out.is_file()) or not out.parent.is_dir():
        raise BadInput(f"cannot write {out}: it must be a file in a folder that exists")
    if out.resolve() in {source.resolve() for source in sources}:
        raise BadInput(f"{out} is also the input: choose another name")


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A draft that only its owner can read, which becomes `out` if all goes well."""
    check_destination(out)
    try:
        with TemporaryDirectory(dir=out.parent, prefix=_DRAFTS) as folder:
            draft = Path(folder, out.name)
            draft.touch(0o600)
            yield draft
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(out)
    except OSError as error:
        # A full disk names no file, and a draft's name means nothing to the user.
        if error.errno and (not error.filename or _DRAFTS in str(error.filename)):
            error.filename = str(out)
        raise


def as_text(cells: Iterable[object]) -> list[object]:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return [
        "'" + cell if isinstance(cell, str) and cell[:1] in _FORMULA_STARTS else cell
        for cell in cells
    ]


def write_csv(out: Path, headings: Iterable[str], rows: Iterable[Sequence[object]]) -> None:
    with replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(as_text(headings))
        writer.writerows(map(as_text, rows))
