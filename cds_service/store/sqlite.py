"""The store in a SQLite file, private to its owner.

SQLite goes on writing to a file that has been deleted, replaced or cut short, and reports success.
So the files are looked at before each write.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL, Connection, StaticPool
from sqlalchemy.exc import OperationalError

from cds_service.store.database import PATIENCE, Database, StoreUnavailable
from user_input.errors import BadInput

_LOG_BYTES = 8 * 2**20  # twice what the log holds between checkpoints


class _Seen(NamedTuple):
    inodes: list[int]
    size: int
    modified: int


class Sqlite(Database):
    """One connection, taken in turn: there is one writer anyway, and its cache stays warm."""

    def __init__(self, url: URL, serving: bool) -> None:
        path = Path(os.path.realpath(url.database or ""))
        log = Path(f"{path}-wal")
        files = [path, log, Path(f"{path}-shm")]
        # SQLite would delete the log, and begin an empty audit trail without a word.
        if log.exists() and not (path.exists() and path.stat().st_size):
            raise BadInput(
                f"{path} is missing or empty, but was in use: put it back, "
                f"or delete {log.name} to begin an empty store"
            )
        if serving:
            _create_privately(files)
        elif not path.exists():
            raise BadInput(f"there is no store at {path} (setting database, or --sandbox)")
        super().__init__(url, poolclass=StaticPool, connect_args={"timeout": PATIENCE})
        self._turn, self._writes = threading.Lock(), 0
        self._connection = self.engine.connect()
        self._pragma("secure_delete = ON")
        self._pragma("synchronous = NORMAL")
        self._pragma(f"journal_size_limit = {_LOG_BYTES}")
        if serving:
            self._use_log()
        self.migrate(self._connection, create=serving)
        if serving:
            with suppress(OperationalError):  # a full disk, which calls will report
                self._pragma("wal_checkpoint")  # so that what `_examine` reads is in the file
        self._files = [str(file) for file in files if file.exists()]
        self._seen = self._look()

    @contextmanager
    def connection(self, writing: bool) -> Iterator[Connection]:
        self._wait_for_turn()
        try:
            if writing:
                now = self._look()
                if now != self._seen:
                    self._examine(now)
            yield self._connection
            self._writes += writing
        finally:
            self._turn.release()

    def _wait_for_turn(self) -> None:
        """A long queue is no fault of the store, as long as those ahead succeed in writing."""
        writes = self._writes
        while not self._turn.acquire(timeout=PATIENCE):
            if self._writes == writes:
                raise StoreUnavailable("SQLITE_BUSY")
            writes = self._writes

    @contextmanager
    def durable(self, connection: Connection) -> Iterator[None]:
        self._pragma("synchronous = FULL")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield
            connection.exec_driver_sql("COMMIT")
        finally:
            connection.rollback()
            self._pragma("synchronous = NORMAL")

    def tidy(self, connection: Connection) -> None:
        """Empties the log. It waits for no reader, such as a backup, since calls would wait too."""
        self._pragma("busy_timeout = 0")
        try:
            self._pragma("wal_checkpoint(TRUNCATE)")
        finally:
            self._pragma(f"busy_timeout = {1000 * PATIENCE}")

    def _use_log(self) -> None:
        """For this one statement SQLite does not wait, and instances may start together."""
        give_up = time.monotonic() + PATIENCE
        while True:
            try:
                self._pragma("journal_mode = WAL")
                return
            except OperationalError as error:
                if "locked" not in str(error.orig) or time.monotonic() > give_up:
                    raise
            time.sleep(0.01)

    def _look(self) -> _Seen | None:
        try:
            found = [*map(os.stat, self._files)]
        except OSError:
            return None
        return _Seen([each.st_ino for each in found], found[0].st_size, found[0].st_mtime_ns)

    def _examine(self, now: _Seen | None) -> None:
        """Passes what a checkpoint or a VACUUM leaves, and raises for anything else."""
        if not (now and self._seen) or now.inodes != self._seen.inodes:
            # The log goes into our file, wherever that is now, and cannot spoil its successor.
            self._pragma("wal_checkpoint(TRUNCATE)")
            raise StoreUnavailable("the database's files were deleted, moved or replaced")
        self._pragma("shrink_memory")  # so that what follows is read from the disk
        self._connection.exec_driver_sql("SELECT * FROM alembic_version").all()
        if now.size < self._seen.size and self._pragma("quick_check(1)") != "ok":
            raise StoreUnavailable("SQLITE_CORRUPT")
        self._seen = now

    def _pragma(self, text: str) -> object:
        result = self._connection.exec_driver_sql(f"PRAGMA {text}")
        return result.scalar() if result.returns_rows else None


def _create_privately(files: list[Path]) -> None:
    files[0].parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not files[0].exists():
        files[0].touch(mode=0o600)
    for file in filter(Path.is_file, files):
        file.chmod(0o600)
