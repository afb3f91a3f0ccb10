"""Calls compute one at a time, in the order of their arrival.

Python runs one thread at a time anyway, but chooses it at random, and so would a single lock.
Among dozens, an unlucky call or a thread that reads a socket would wait for seconds.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS = 1  # then a call goes ahead, so that one huge record holds up nobody for long

_joining = threading.Lock()
_last_in_line = threading.Lock()
_this_thread = threading.local()


@contextmanager
def in_turn() -> Iterator[None]:
    """Each call holds a lock of its own, for which the next in line waits."""
    global _last_in_line
    _this_thread.turn = turn = threading.Lock()
    turn.acquire()
    with _joining:
        ahead, _last_in_line = _last_in_line, turn
    ahead.acquire(timeout=_PATIENCE_SECONDS)
    try:
        yield
    finally:
        end_turn()


def end_turn() -> None:
    """For a call that is about to wait for a server."""
    if turn := vars(_this_thread).pop("turn", None):
        turn.release()
