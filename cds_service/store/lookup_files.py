"""SQLite files that are written once and then only read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def writing(draft: Path) -> Iterator[sqlite3.Connection]:
    """There is no journal, so a draft that fails is fit only to be deleted."""
    try:
        with closing(sqlite3.connect(draft)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            yield database
    except sqlite3.OperationalError as error:
        raise OSError(f"{draft} could not be written: {error}") from None


def read_only_uri(path: Path) -> str:
    """Immutable, so that it takes no lock, which shared storage may not offer."""
    return f"{path.resolve().as_uri()}?mode=ro&immutable=1"
