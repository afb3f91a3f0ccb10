"""Verifies a CDS client's JWT (https://cds-hooks.hl7.org/2.0/#trusting-cds-clients)."""

import time
from dataclasses import dataclass
from typing import Annotated

import msgspec
from joserfc import jws
from joserfc.errors import JoseError

from cds_service.hooks.keys import Keys
from cds_service.settings import Client, Settings
from cds_service.store.store import Store

SKEW_SECONDS = 5
EARLY_SECONDS = 60
LONGEST_LIFE_SECONDS = 3600


@dataclass
class Untrusted(Exception):
    """The cause goes to the log and the metrics, never to the caller."""

    cause: str
    issuer: str | None = None


class Header(msgspec.Struct):
    alg: str
    kid: str
    typ: str
    jku: str | None = None


class Claims(msgspec.Struct):
    iss: str
    aud: str | list[str]
    exp: float
    iat: float
    jti: Annotated[str, msgspec.Meta(min_length=1)]
    nbf: float = 0
    tenant: str | None = None


class Trust:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._base = (settings.public_url or "").rstrip("/")
        self._store = store
        self._clients = {client.issuer: (client, Keys(client)) for client in settings.clients}

    def caller(self, authorization: str, path: str) -> Client:
        """Raises Untrusted. Nothing is fetched or stored for a token that fails a cheaper check."""
        scheme, _, text = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise Untrusted("no_token")
        registry = jws.JWSRegistry(strict_check_header=False)
        registry.max_header_length = 4096
        try:
            token = jws.extract_compact(text.strip().encode(), registry=registry)
            header = msgspec.convert(token.protected, Header)
            claims = msgspec.json.decode(token.payload, type=Claims)
        except (JoseError, ValueError, TypeError, RecursionError):
            raise Untrusted("malformed") from None
        if claims.iss not in self._clients:
            raise Untrusted("issuer")
        client, keys = self._clients[claims.iss]
        if cause := self._fault(client, header, claims, path):
            raise Untrusted(cause, client.issuer)
        if not (key := keys.get(header.kid)):
            raise Untrusted("unknown_key", client.issuer)
        registry.allowed = client.algorithms
        try:
            signed = jws.validate_compact(token, key, registry=registry)
        except (JoseError, ValueError, TypeError):
            signed = False
        if not signed:
            raise Untrusted("signature", client.issuer)
        # Kept a while longer, for an instance whose clock is behind ours.
        if not self._store.is_first_use(claims.iss, claims.jti, claims.exp + LONGEST_LIFE_SECONDS):
            raise Untrusted("replay", client.issuer)
        return client

    def _fault(self, client: Client, header: Header, claims: Claims, path: str) -> str | None:
        now = time.time()
        audiences = [claims.aud] if isinstance(claims.aud, str) else claims.aud
        checks = {
            "algorithm": header.alg in client.algorithms and header.typ.upper() == "JWT",
            "jku": header.jku in (None, client.jwks_url),
            "audience": self._base + path in audiences,
            "expired": now < claims.exp + SKEW_SECONDS,
            "not_yet_valid": max(claims.iat, claims.nbf) < now + EARLY_SECONDS,
            "lifetime": claims.exp - claims.iat <= LONGEST_LIFE_SECONDS + EARLY_SECONDS,
            "tenant": not client.tenants or claims.tenant in client.tenants,
        }
        return next((cause for cause, passed in checks.items() if not passed), None)
