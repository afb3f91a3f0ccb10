"""Calendar arithmetic. A date is the day as it was written, whatever the time zone."""

from calendar import monthrange
from datetime import UTC, date, datetime, timedelta, timezone
from functools import lru_cache

UNDATED = date.min  # sorts first, and is never after the assessment date
_EARLIEST_ZONE = timezone(timedelta(hours=14))
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def parse_day(time: str) -> date:
    """A FHIR date or time as a day. A bare year or month means its first day."""
    try:
        return date.fromisoformat(time[:10])
    except ValueError:
        if not time:
            return UNDATED
        try:
            return date.fromisoformat(time + {4: "-01-01", 7: "-01"}[len(time)])
        except (KeyError, ValueError):
            raise ValueError("it has a date that is not valid") from None


def day_if_valid(time: str) -> date:
    """For a date that is not worth refusing an entry over."""
    try:
        return parse_day(time)
    except ValueError:
        return UNDATED


def earliest_instant(time: str) -> datetime:
    """With no time zone given, the first moment at which any clock on Earth showed it."""
    try:
        instant = datetime.fromisoformat(time)
    except ValueError:
        return _LONG_AGO
    return instant if instant.tzinfo else instant.replace(tzinfo=_EARLIEST_ZONE)


def parse_last_day(time: str) -> date:
    """The end of a period, which takes in the whole of a bare year or month."""
    day = parse_day(time)
    if len(time) == len("1960"):
        return day.replace(month=12, day=31)
    if len(time) == len("1960-01"):
        return day.replace(day=monthrange(day.year, day.month)[1])
    return day


@lru_cache(maxsize=256)
def months_before(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 - months, 12)
    year = max(year, date.min.year)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def years_between(born: date, day: date) -> int:
    return day.year - born.year - ((day.month, day.day) < (born.month, born.day))
