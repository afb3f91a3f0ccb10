"""How resources are kept between the stages: files with a section for each group of patients.

If each file had a section for each partition, the reads would grow with the square of a run's size.
So a file has at most `FAN_OUT`, and a large run divides each group again until it is one partition.
"""

import os
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from cds_service.population.pipeline import scratch
from cds_service.population.pipeline.job import Job

MEDICATIONS, OTHER_NAMES, UNOWNED, _FIRST_GROUP = range(4)  # the sections
NOBODY = ""  # owns the entries that do not say whose they are
FAN_OUT = 128
LARGEST = 2**26  # bytes that are held before they are written

_OVERHEAD = 100  # roughly the bytes that Python needs to hold a key
_SPAN = struct.Struct("<QQ")
_SECTION = msgspec.msgpack.Decoder(list[tuple[str, memoryview]])


class Group(msgspec.Struct, frozen=True):
    """The partitions `first`, `first + step` and so on, and the files that hold their entries."""

    spills: list[str]
    first: int = 0
    step: int = 1
    section: int = 0

    def divided(self, spills: list[str], partitions: int) -> list["Group"]:
        """Its parts, once a `Spill` with its step has written it to those files."""
        firsts = range(self.first, partitions, self.step)[:FAN_OUT]
        return [
            Group(spills, first, self.step * FAN_OUT, section)
            for section, first in enumerate(firsts, _FIRST_GROUP)
        ]

    def entries(self, job: Job) -> Iterator[tuple[str, Any]]:
        return read_sections(job, self.spills, self.section)


class Spill:
    """Each section is a list of keys with their bytes."""

    def __init__(
        self, job: Job, name: str, owners_of: Callable[[str], set[str]], step: int = 1
    ) -> None:
        self._job, self._name, self._owners_of, self._step = job, name, owners_of, step
        self._written: list[str] = []
        self._empty()

    def _empty(self) -> None:
        self._by_subject: defaultdict[str, list[bytes]] = defaultdict(list)
        self._sections: list[list[Any]] = [[] for _ in range(_FIRST_GROUP + FAN_OUT)]
        self._size = 0

    def hold(self, subject: str, encoded: bytes) -> None:
        self._by_subject[subject].append(encoded)
        self._size += len(encoded) + _OVERHEAD

    def add(self, section: int, keys: Iterable[str], value: bytes) -> None:
        for key in keys:
            self._sections[section].append((key, value))
            self._size += len(value) + 2 * _OVERHEAD

    def write_if_full(self) -> None:
        if self._size > LARGEST:
            self._write()

    def finish(self) -> list[str]:
        """The names of its files."""
        self._write()
        return self._written

    def _write(self) -> None:
        self._written.append(name := f"{self._name}.{len(self._written)}")
        scratch.write(self._job.path(name), self._encoded())
        self._empty()

    def _encoded(self) -> Iterator[bytes]:
        """One section at a time, so that little is in memory twice. Then where each one lies."""
        held = defaultdict(list)
        for subject, parts in self._by_subject.items():
            for owner in self._owners_of(subject):
                held[self._section_of(owner)].append((owner, parts))
        spans, start = [], 0
        for number, added in enumerate(self._sections):
            joined = [(owner, b"".join(parts)) for owner, parts in held[number]]
            section = msgspec.msgpack.encode(added + joined)
            yield section
            spans.append(_SPAN.pack(start, len(section)))
            start += len(section)
        yield from reversed(spans)

    def _section_of(self, owner: str) -> int:
        if owner == NOBODY:
            return UNOWNED
        return _FIRST_GROUP + self._job.partition(owner) // self._step % FAN_OUT


def dividing_task(job: Job, name: str, group: Group) -> None:
    spill = Spill(job, name, lambda patient: {patient}, group.step)
    for patient, encoded in group.entries(job):
        spill.hold(patient, bytes(encoded))
        spill.write_if_full()
    scratch.save(job.path(name), spill.finish())


def discard(job: Job, spills: Iterable[str]) -> None:
    for name in spills:
        job.path(name).unlink(missing_ok=True)


def read_sections(job: Job, spills: Iterable[str], number: int) -> Iterator[tuple[str, Any]]:
    for name in spills:
        yield from read_section(job.path(name), number)


def read_section(path: Path, number: int) -> list[tuple[str, Any]]:
    with path.open("rb") as file:
        file.seek(-_SPAN.size * (number + 1), os.SEEK_END)
        start, length = _SPAN.unpack(file.read(_SPAN.size))
        file.seek(start)
        return _SECTION.decode(file.read(length))
