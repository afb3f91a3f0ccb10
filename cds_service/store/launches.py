"""Each SMART launch's state, shared by all workers.

It is encrypted with a key made from the launch's id, which only the browser holds, so a copy of the
database gives away no token.
"""

import hashlib
import time

from joserfc import jwe
from joserfc.jwk import OctKey
from sqlalchemy import ColumnElement, select

from cds_service.store.store import Store
from cds_service.store.tables import launches

_SEALING = {"alg": "dir", "enc": "A256GCM"}


def _digest(launch_id: str) -> str:
    return hashlib.sha256(b"row:" + launch_id.encode()).hexdigest()


def _key(launch_id: str) -> OctKey:
    return OctKey.import_key(hashlib.sha256(b"key:" + launch_id.encode()).digest())


def _row(launch_id: str) -> ColumnElement[bool]:
    return launches.c.digest == _digest(launch_id)


class Launches:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, launch_id: str, state: bytes, seconds: float) -> None:
        row = {"digest": _digest(launch_id), "expires": time.time() + seconds}
        sealed = jwe.encrypt_compact(_SEALING, state, _key(launch_id))
        self._store.change(launches.insert().values(sealed=sealed, **row))

    def replace(self, launch_id: str, state: bytes) -> None:
        sealed = jwe.encrypt_compact(_SEALING, state, _key(launch_id))
        self._store.change(launches.update().where(_row(launch_id)).values(sealed=sealed))

    def get(self, launch_id: str) -> bytes | None:
        current = select(launches.c.sealed).where(_row(launch_id), launches.c.expires > time.time())
        with self._store.connection() as connection:
            sealed = connection.scalar(current)
        return jwe.decrypt_compact(sealed, _key(launch_id)).plaintext if sealed else None

    def remove(self, launch_id: str) -> bool:
        """True for only one of several who try."""
        return bool(self._store.change(launches.delete().where(_row(launch_id))))
