"""The statuses and modifiers that decide whether an entry counts."""

from functools import lru_cache

from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_concept
from fhir_mapping.fhir.mending import as_code

VOID = frozenset(
    {"entered-in-error", "cancelled", "refuted", "draft", "registered", "not-done", "preparation"}
)
NEVER_BEGAN = VOID | {"planned", "revoked", "on-hold"}
UNCONFIRMED = ("provisional", "differential", "unconfirmed")
ACTIVE = ("active", "recurrence", "relapse", "remission")
VERIFICATIONS = VOID | {*UNCONFIRMED, "confirmed", "unknown"}
_KNOWN_CODES = VERIFICATIONS | {*ACTIVE, "resolved", "inactive"}
_KNOWN_CODES |= {"problem-list-item", "encounter-diagnosis"}
MODIFIED = "it has a modifier extension that we do not know"


@lru_cache(maxsize=256)
def status_in(deferred: bytes) -> str:
    return status_code(decode_concept(deferred, or_code=True))


def status_code(status: fhir.Concept | str) -> str:
    """The first of its codes or words that we know, else its first code."""
    if isinstance(status, str):
        return as_code(status)
    codings = status.coding
    words = [*(each.code for each in codings), status.text, *(each.display for each in codings)]
    codes = [as_code(word) for word in words if word]
    return next((code for code in codes if code in _KNOWN_CODES), codes[0] if codes else "")
