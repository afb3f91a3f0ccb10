"""A FHIR server of bare sockets, which answers late and leaves the CPU to the service."""

import asyncio
import json
from contextlib import closing, suppress
from functools import partial
from urllib.parse import unquote

from fhir_mapping.queries import ALL_OBSERVATIONS, queries
from valuesets.index import load

HOST = "127.0.0.1"


def message(first_line: str, body: bytes = b"") -> bytes:
    headers = f"Host: {HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{first_line}\r\n{headers}\r\n\r\n".encode() + body


def fhir_answers(calls: list[dict]) -> dict[str, bytes]:
    """By URL, what the calls have prefetched."""
    return {
        unquote(f"/{query.path(call['context']['patientId'])}"): message(
            "HTTP/1.1 200 OK", json.dumps(call["prefetch"][query.key]).encode()
        )
        for call in calls
        for query in (*queries(load(), "auto"), ALL_OBSERVATIONS)
        if query.key in call["prefetch"]
    }


async def _serve(
    answers: dict[str, bytes],
    delay: float,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    with closing(writer), suppress(EOFError, OSError, asyncio.CancelledError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            await asyncio.sleep(delay)
            url = unquote(head.split()[1].decode())
            writer.write(answers.get(url) or message("HTTP/1.1 404 Not Found"))


async def start(answers: dict[str, bytes], delay: float) -> str:
    """Serves until the loop ends, and gives its base URL."""
    server = await asyncio.start_server(partial(_serve, answers, delay), HOST, 0, backlog=1024)
    return f"http://{HOST}:{server.sockets[0].getsockname()[1]}"
