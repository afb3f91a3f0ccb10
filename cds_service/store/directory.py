"""A population run's look-ups that are too large for memory: a key, and any values under it."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from cds_service.store.lookup_files import read_only_uri, writing


def build(path: Path, pairs: Iterable[tuple[str, bytes]]) -> None:
    draft = path.with_suffix(".partial")
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    with writing(draft) as database:
        database.execute("CREATE TABLE pairs (key, value, PRIMARY KEY (key, value)) WITHOUT ROWID")
        database.executemany("INSERT OR IGNORE INTO pairs VALUES (?, ?)", pairs)
    draft.replace(path)


class Directory:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(read_only_uri(path), uri=True)

    def get(self, key: str) -> list[bytes]:
        rows = self._database.execute("SELECT value FROM pairs WHERE key = ?", (key,))
        return [value for [value] in rows]

    def close(self) -> None:
        self._database.close()
