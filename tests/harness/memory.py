"""The memory that a piece of work takes, apart from what earlier tests left running."""

import threading
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace


def _wait_for_late_answers():
    """Every thread is traced, and a mock server takes 10 MB to end a request that was given up."""
    for thread in threading.enumerate():
        if "process_request_thread" in thread.name and thread.is_alive():
            thread.join(15)


@contextmanager
def traced_memory():
    """What this yields has the `peak` in bytes once the block has ended."""
    _wait_for_late_answers()
    memory = SimpleNamespace()
    tracemalloc.start()
    try:
        yield memory
        _, memory.peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
