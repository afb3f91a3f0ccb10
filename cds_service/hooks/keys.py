"""A client's public keys: from a file, or from its URL with caching and rotation."""

import json
import logging
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import requests
from joserfc.errors import JoseError
from joserfc.jwk import ECKey, Key, RSAKey

from cds_service.ehr.failures import ReadFailed
from cds_service.ehr.transport import SmallAnswers
from cds_service.settings import Client
from valuesets.errors import BadInput

log = logging.getLogger("heartcards")

FRESH_SECONDS = 300
USABLE_SECONDS = 3600  # while the source cannot be read
RETRY_SECONDS = 5  # so that a stream of unknown key ids cannot make us flood the source
_TIMEOUT = 3
_SHORTEST_RSA = 2048
_UNREADABLE = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    RecursionError,
    JoseError,
    ReadFailed,
)


class Keys:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._keys: dict[str, Key] = {}
        self._lock = threading.Lock()
        self._read_at = self._retry_at = -float("inf")
        if client.jwks_file:
            try:
                self._keys, self._read_at = self._read(), time.monotonic()
            except _UNREADABLE as error:
                raise BadInput(
                    f"{client.jwks_file} is not a usable JSON Web Key Set: {error}"
                ) from None

    def get(self, key_id: str) -> Key | None:
        age = time.monotonic() - self._read_at
        held = key_id in self._keys and age < USABLE_SECONDS
        # Whoever has a usable key does not wait for another thread's refresh.
        if not (held and age < FRESH_SECONDS) and self._lock.acquire(blocking=not held):
            try:
                self._refresh(key_id)
            finally:
                self._lock.release()
        return self._keys.get(key_id) if time.monotonic() - self._read_at < USABLE_SECONDS else None

    def _refresh(self, key_id: str) -> None:
        now = time.monotonic()
        if now < self._retry_at or (key_id in self._keys and now - self._read_at < FRESH_SECONDS):
            return
        try:
            self._keys, self._read_at = self._read(), now
        except _UNREADABLE as error:
            cause = error.cause if isinstance(error, ReadFailed) else type(error).__name__
            log.error("keys not read", extra={"client": self._client.issuer, "cause": cause})
        if self._read_at != now or key_id not in self._keys:
            self._retry_at = time.monotonic() + RETRY_SECONDS

    def _read(self) -> dict[str, Key]:
        client = self._client
        data = Path(client.jwks_file).read_bytes() if client.jwks_file else self._download()
        strong = {}
        for each in json.loads(data)["keys"]:
            try:
                if each.get("use", "sig") == "sig":
                    strong[each["kid"]] = _strong_key(each)
            except _UNREADABLE as error:  # one key of a kind that we lack must not hide the rest
                details = {"client": client.issuer, "cause": type(error).__name__}
                log.warning("a key is not usable", extra=details)
        if not strong and client.jwks_file and not self._keys:
            raise ValueError("it has no EC or RSA signing key of 2,048 bits or more with a kid")
        return strong

    def _download(self) -> bytes:
        request = requests.Request("GET", self._client.jwks_url).prepare()
        with closing(SmallAnswers()) as http:
            response = http.send(request, timeout=_TIMEOUT, verify=self._client.ca_file or True)
        response.raise_for_status()
        return response.content


def _strong_key(jwk: dict[str, Any]) -> Key:
    if jwk["kty"] == "EC":
        return ECKey.import_key(jwk)
    key = RSAKey.import_key(jwk)
    if jwk["kty"] != "RSA" or key.raw_value.key_size < _SHORTEST_RSA:
        raise ValueError
    return key
