"""Cuts FHIR files into pieces, and streams each piece's resources."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from gzip import GzipFile
from io import BufferedIOBase
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from cds_service.ehr.bulk import ndjson
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.files import MAX_BYTES, read_file
from fhir_mapping.fhir.json import decode, decode_lines
from user_input.errors import BadInput

_BLOCK = 2**17  # small enough to stay in the processor's cache, with all that is decoded from it
_HEAD = 2**16
_GZIP_RATIO = 12
_A_WHOLE_LINE = re.compile(rb"\{.*\}\s*$")


class Piece(NamedTuple):
    """A whole file, or the lines of one that start within a range of bytes."""

    path: Path
    weight: int  # roughly how many bytes of JSON it holds
    has_lines: bool
    is_gzip: bool
    start: int = 0
    end: int = 2**63


class Fault(NamedTuple):
    """A line's number costs a pass over its file, so it is found only for the faults shown."""

    path: bytes  # not every file's name is Unicode
    offset: int
    line: int  # counted from that offset; 0 in a file that is not NDJSON
    problem: str


class Block(NamedTuple):
    resources: list[fhir.Resource]
    fault: Callable[[int, str], Fault]  # of the resource at a position


def glance(path: Path) -> tuple[Piece, bytes]:
    """The whole file as a piece, and how it starts."""
    with _opened(path) as file:
        head, is_gzip = file.read(_HEAD).removeprefix(BOM_UTF8), isinstance(file, GzipFile)
    lines = head.lstrip().split(b"\n", 2)
    has_lines = (
        lines[0].startswith(b"{")
        and b"\0" not in head
        and (len(lines) == 1 or any(map(_A_WHOLE_LINE.match, lines[:2])))
    )
    weight = path.stat().st_size * (_GZIP_RATIO if is_gzip else 1)
    return Piece(path, weight, has_lines, is_gzip), head


def cut(files: list[Piece], size: int) -> list[list[Piece]]:
    """Tasks of about that many bytes: several small files, or part of a large one."""
    tasks: list[list[Piece]] = []
    room = 0
    for file in files:
        pieces = [file]
        if file.has_lines and not file.is_gzip:
            pieces = [
                file._replace(weight=min(size, file.weight - start), start=start, end=start + size)
                for start in range(0, file.weight, size)
            ]
        for piece in pieces:
            if piece.weight > room or not tasks:
                tasks.append([])
                room = size
            tasks[-1].append(piece)
            room -= piece.weight
    return sorted(tasks, key=lambda task: -sum(piece.weight for piece in task))


def blocks(piece: Piece) -> Iterator[Block]:
    name, path = str(piece.path), os.fsencode(piece.path)
    if not piece.has_lines:
        yield Block(read_file(piece.path), lambda _, problem: Fault(path, 0, 0, problem))
        return
    with _opened(piece.path) as file:
        if piece.start:
            file.seek(piece.start - 1)
            file.readline(MAX_BYTES)  # that line is the previous piece's
        while (start := file.tell()) < piece.end and (
            data := ndjson.read_lines(file, min(_BLOCK, piece.end - start), MAX_BYTES, name)
        ):
            ndjson.check_expansion(os.lseek(file.fileno(), 0, os.SEEK_CUR), file.tell(), name)
            yield _decoded(path, start, data)


def described(*faults: Fault) -> Iterator[str]:
    for name, own in groupby(sorted(faults), lambda fault: os.fsdecode(fault.path)):
        with _opened(Path(name)) as file:
            before = 0
            for path, offset, line, problem in own:
                while data := file.read(min(_BLOCK, offset - file.tell())):
                    before += data.count(b"\n")
                place = f", line {before + line}" if line else ""
                yield f"{path.decode(errors='replace')}{place}: {problem}"


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with path.open("rb") as file:
            yield ndjson.unpacked(file)
    except ndjson.DAMAGED_GZIP as error:
        raise BadInput(f"{path} is truncated or damaged: {error}") from None


def _decoded(path: bytes, start: int, data: bytes) -> Block:
    @cache
    def lines() -> list[tuple[int, bytes]]:
        bare = (line.removeprefix(BOM_UTF8) for line in data.split(b"\n"))
        return [(number, line) for number, line in enumerate(bare, 1) if line.strip()]

    def fault(position: int, problem: str) -> Fault:
        return Fault(path, start, lines()[min(position, len(lines()) - 1)][0], problem)

    with suppress(UnicodeError):
        if not data.isascii():
            data.decode()  # the decoder would skip a field whose name holds a stray byte
        if (together := decode_lines(data)) is not None:
            return Block(together, fault)
    resources: list[fhir.Resource] = []
    try:
        for _, line in lines():
            resources.append(decode(line.decode()))
    except (BadInput, UnicodeError) as error:
        problem = f"{error}. Nobody can tell whose entry it held, so nobody is scored."
        raise BadInput(*described(fault(len(resources), problem))) from None
    return Block(resources, fault)
