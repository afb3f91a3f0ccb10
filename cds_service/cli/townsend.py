"""`heartcards townsend`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def townsend(
    scores: Annotated[
        Path, Argument(help="The UK Data Service's 2011 scores, by output area or LSOA.")
    ],
    postcodes: Annotated[Path, Argument(help="An ONS postcode lookup that has 2011 areas.")],
    out: Annotated[Path, Option(help="The index to write.")] = Path("townsend.db"),
) -> None:
    """Build the index from postcode to Townsend deprivation score."""
    from cds_service.reports.files import check_destination, replacing
    from cds_service.store.postcodes import build

    check_destination(out, scores, postcodes)
    with replacing(out) as draft:
        draft.unlink()  # made anew, so not private: the service's own user must read it
        built = build(scores, postcodes, draft)
    print(f"{built.postcodes:,} postcodes have a score; {built.without_score:,} have none.")
    print(f"To use it, set townsend_index to {out}")
