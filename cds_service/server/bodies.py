"""Request bodies, bounded in size and in the memory that they take together."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flask import request
from werkzeug.exceptions import RequestEntityTooLarge, ServiceUnavailable

from cds_service.ehr.client import LARGEST_AT_ONCE
from cds_service.settings import Settings

_MIB = 2**20
_SMALL = _MIB  # such a body never waits for room


class Bodies:
    def __init__(self, settings: Settings) -> None:
        self.largest = settings.max_body_mb * _MIB
        self._longest_wait = settings.deadline_seconds / 2  # the body needs the other half
        self._room = LARGEST_AT_ONCE * self.largest
        self._room_made = threading.Condition()

    def small(self) -> bytes:
        if (request.content_length or 0) > _SMALL or len(body := _read(_SMALL + 1)) > _SMALL:
            raise RequestEntityTooLarge(f"The body is over the limit of {_SMALL // _MIB} MiB.")
        return body

    @contextmanager
    def held(self) -> Iterator[bytes]:
        """Its room is taken until the block ends, since what is decoded from it is as large."""
        length, start = request.content_length, b""
        if (length or 0) <= _SMALL and len(start := _read(_SMALL + 1)) <= _SMALL:
            yield start
            return
        self._check(length or len(start))
        with self._taking(length or self.largest):
            body = start + _read(self.largest - _SMALL)
            self._check(len(body))
            yield body

    def _check(self, size: int) -> None:
        if size > self.largest:
            limit = f"{self.largest // _MIB} MiB (setting max_body_mb)"
            raise RequestEntityTooLarge(f"The body is over the limit of {limit}.")

    @contextmanager
    def _taking(self, size: int) -> Iterator[None]:
        with self._room_made:
            if not self._room_made.wait_for(lambda: size <= self._room, self._longest_wait):
                raise ServiceUnavailable("Too many large requests are in progress.", retry_after=1)
            self._room -= size
        try:
            yield
        finally:
            with self._room_made:
                self._room += size
                self._room_made.notify_all()


def _read(most_if_chunked: int) -> bytes:
    """In one piece: with Flask's own limit, the body would be copied bit by bit."""
    return request.stream.read(request.content_length or most_if_chunked)
