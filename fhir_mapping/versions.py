"""Keeps the newest version of a resource that a file holds more than once."""

from fhir_mapping import wire


def current_entries(entries: list[wire.BundleEntry]) -> list[wire.BundleEntry]:
    """Drops superseded and deleted versions, as a history Bundle or a repeated export has them."""
    ids = [each.resource.id for each in entries if each.resource]
    if len(ids) == len(entries) and len(set(ids) - {""}) == len(ids) - ids.count(""):
        return entries  # the usual case: each entry is a resource of its own
    newest: dict[str, tuple[int, str]] = {}
    deleted = set()
    for entry in entries:
        if entry.resource and entry.resource.meta:
            name = _name(entry.resource)
            newest[name] = max(_version(entry.resource.meta), newest.get(name, (0, "")))
        elif entry.request and entry.deletes:
            name = "/".join(entry.request.url.partition("/_history")[0].split("/")[-2:])
            # A history lists the newest first, so a version seen already outlived this deletion.
            if name not in newest:
                deleted.add(name)
    if not newest and not deleted:
        return entries
    return [
        entry
        for entry in entries
        if not (resource := entry.resource)
        or not resource.id
        or (
            (name := _name(resource)) not in deleted
            and (not resource.meta or _version(resource.meta) == newest[name])
        )
    ]


def _name(resource: wire.Resource) -> str:
    return f"{type(resource).__name__}/{resource.id}"


def _version(meta: wire.Meta) -> tuple[int, str]:
    number = meta.versionId
    return int(number) if number.isdecimal() and len(number) < 20 else 0, meta.lastUpdated
