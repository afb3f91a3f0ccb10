"""The store's tables, as queries name them. The migrations give their types and indexes."""

from sqlalchemy import column, table

HEAD = "1"  # the latest migration

# Times are seconds since 1970, which every database stores and compares alike.
seen_tokens = table("seen_tokens", *map(column, ("digest", "expires")))
launches = table("launches", *map(column, ("digest", "expires", "sealed")))
audit = table("audit", *map(column, ("id", "time", "client", "patient", "entry")))
feedback = table("feedback", *map(column, ("id", "time", "client", "card", "dismisses", "entry")))
