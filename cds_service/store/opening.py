"""From the setting `database` to an open database."""

import os
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from cds_service.settings import Settings
from cds_service.store.database import Database, StoreUnavailable
from cds_service.store.sqlite import Sqlite
from valuesets.errors import BadInput


def open_database(settings: Settings, serving: bool) -> Database:
    url = _location(settings)
    try:
        return Sqlite(url, serving) if url.get_backend_name() == "sqlite" else _server(url, serving)
    except (SQLAlchemyError, OSError, StoreUnavailable) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise BadInput(f"cannot open {url} (setting database): {cause}") from None


def _server(url: URL, serving: bool) -> Database:
    try:
        from cds_service.store.postgresql import Postgresql
    except ImportError:
        raise BadInput("PostgreSQL needs the extra: pip install '.[postgresql]'") from None
    return Postgresql(url, serving)


def _location(settings: Settings) -> URL:
    if not settings.database:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        name = "sandbox.db" if settings.sandbox else "heartcards.db"
        return URL.create("sqlite", database=str(state / "heartcards" / name))
    if "://" not in settings.database:
        return URL.create("sqlite", database=settings.database)
    try:
        url = make_url(settings.database)
    except (ArgumentError, ValueError):
        raise BadInput("the setting database is not a path or a URL") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise BadInput("the setting database must name a SQLite file or a postgresql:// URL")
    return url
