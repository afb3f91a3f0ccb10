"""Calls compute one at a time, in the order of their arrival.

Python runs one thread at a time anyway, but chooses it at random, and so would a single lock.
Among dozens, an unlucky call or a thread that reads a socket would wait for seconds.
"""

import threading
import time
from typing import Self

# Calls go ahead once the line has stood still so long, so that one huge record holds up nobody.
_PATIENCE_SECONDS = 1


class Turn:
    """One call's place in the line. It holds a lock of its own, for which the next call waits."""

    _joining = threading.Lock()
    _last_in_line = threading.Lock()
    _last_moved = 0.0

    def __init__(self) -> None:
        self._is_in_line = False

    def __enter__(self) -> Self:
        self.take()
        return self

    def take(self) -> None:
        """Joins the line at its end and waits, unless this call still has its turn."""
        if self._is_in_line:
            return
        self._lock, self._is_in_line = threading.Lock(), True
        self._lock.acquire()
        with Turn._joining:
            ahead, Turn._last_in_line = Turn._last_in_line, self._lock
        patience: float = _PATIENCE_SECONDS
        while patience > 0 and not ahead.acquire(timeout=patience):
            patience = Turn._last_moved + _PATIENCE_SECONDS - time.monotonic()

    def end(self) -> None:
        """Lets the next call compute, as when this one is about to wait for a server."""
        if self._is_in_line:
            self._is_in_line, Turn._last_moved = False, time.monotonic()
            self._lock.release()

    def __exit__(self, *_: object) -> None:
        self.end()
