"""Turns the many spellings of a reference into the id that it points at."""

from fhir_mapping.fhir.resources import Identifier, Reference


def identifier_key(identifier: Identifier) -> str:
    """An identifier as a conditional reference spells it."""
    return f"?identifier={identifier.system}|{identifier.value}"


def reference_key(reference: Reference) -> str:
    if reference.reference or not reference.identifier:
        return reference.reference
    return identifier_key(reference.identifier)


class References:
    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}  # a fullUrl or an identifier, and the id behind it

    def id_of(self, reference: str, resource_type: str) -> str:
        """The id, or "" if the reference is to another type or cannot be followed."""
        if known := self.aliases.get(
            reference.removeprefix(resource_type) if "?" in reference else reference
        ):
            return known
        if reference.startswith("urn:"):
            return reference.rpartition(":")[2]
        path, slash, last = reference.partition("/_history/")[0].rpartition("/")
        is_of_the_type = not slash or path.rpartition("/")[2] == resource_type
        return last if is_of_the_type and "?" not in reference else ""
