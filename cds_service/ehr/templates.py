"""The queries in force: ours, with a site's replacements."""

from collections.abc import Mapping

from fhir_mapping.queries import PATIENT, ObservationSearch, Query, queries
from valuesets.errors import BadInput
from valuesets.index import Index


def templates(
    index: Index, search: ObservationSearch, replacements: Mapping[str, str]
) -> list[Query]:
    known = {query.key: query for mode in ("all", "codes") for query in queries(index, mode)}
    for key, template in replacements.items():
        if key not in known:
            raise BadInput(f"templates: {key!r} is not one of {', '.join(known)}")
        start = known[key].type + ("/" if key == "patient" else "?")
        other_token = "{{" in template.replace(PATIENT, "")
        if not template.startswith(start) or PATIENT not in template or other_token:
            raise BadInput(
                f"templates: {key} must start with {start} and hold only the token {PATIENT}"
            )
    return [
        query._replace(template=replacements[query.key], fallback="")
        if query.key in replacements
        else query
        for query in queries(index, search)
    ]
