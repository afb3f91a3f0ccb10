"""The rule for a measurement: the latest reading that can be used."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from itertools import groupby
from operator import attrgetter

from fhir_mapping import units
from fhir_mapping.dates import UNDATED, months_before
from fhir_mapping.findings import BLANK, Finding, SetAside, assumed_if_read_so, recency, unusable
from fhir_mapping.investigations import Investigation
from fhir_mapping.predictors.base import LABS, VITALS, Predictor, RecordView, Rule, Section
from fhir_mapping.record import Entry
from fhir_mapping.units import Scale

WINDOW_MONTHS = 60
UNDATED_READING = "it has no date"
VAGUELY_DATED = "its date is too vague to tell which is newer"

Reading = tuple[Entry, float]  # with its value in the scale's own unit
_DAY = attrgetter("day")


def measurement(
    name: str,
    label: str,
    scale: Scale,
    *,
    observed_as: str = LABS,
    measured_by: Investigation | None = None,
    source: str,
    reason: str,
) -> Predictor:
    """The latest reading from the value set of the same name."""

    def find(record: RecordView) -> Finding:
        return latest_reading(record, name, scale)

    return Predictor(
        name,
        label,
        Rule(find, "The latest usable reading within five years.", reads=(name,), if_nothing=BLANK),
        section=Section.MEASUREMENTS,
        values=scale,
        observed_as=observed_as,
        # Other rules follow laboratory results further back, as a series.
        looks_back_months=WINDOW_MONTHS if observed_as == VITALS else None,
        is_settled=found_since,
        measured_by=measured_by,
        source=source,
        reason=reason,
    )


def found_since(finding: Finding, day: date) -> bool:
    """Nothing older can displace a latest reading."""
    return finding.known and all(event.day >= day for event in finding.evidence)


def latest_reading(
    record: RecordView, valueset: str, scale: Scale, since: date | None = None
) -> Finding:
    if not record.entries(valueset):
        return BLANK
    set_aside: list[SetAside] = []
    return as_finding(next(usable(record, valueset, scale, set_aside, since), None), set_aside)


def as_finding(reading: Reading | None, set_aside: Sequence[SetAside] = ()) -> Finding:
    if reading is None:
        return Finding(None, "absent", set_aside=set_aside)
    entry, value = reading
    finding = Finding(value, "recorded", (entry,), entry.dated, set_aside)
    return assumed_if_read_so(finding) if entry.match.assumed else finding


def perhaps_newer(entries: Sequence[Entry], day: date) -> list[SetAside]:
    """A reading of "2024" counts from January, but may have come after one of that June."""
    return [SetAside(e, VAGUELY_DATED) for e in entries if e.until and e.day < day <= e.until]


def _preference(scale: Scale, entry: Entry) -> tuple[object, ...]:
    """Of one day's readings, one that needs no assumption comes before a later one that does.

    Of one moment's, a correction comes first, and then the less reassuring.
    """
    _, instant, value, *others = recency(entry)
    worse = -value if scale.low_is_worse else value
    return not entry.match.assumed, instant, entry.revision, worse, *others


def usable(
    record: RecordView,
    valueset: str,
    scale: Scale,
    set_aside: list[SetAside],
    since: date | None = None,
    needs_a_date: bool = True,
) -> Iterator[Reading]:
    """Newest first, within five years by default. Those that are passed over go to `set_aside`.

    One with no date is passed over before any other, since it may be the newest of all.
    """
    if not (entries := record.entries(valueset)):
        return
    since = since or months_before(record.as_of, WINDOW_MONTHS)
    newest_first = sorted(entries, key=_DAY, reverse=True)
    while needs_a_date and newest_first and newest_first[-1].day == UNDATED:
        set_aside.append(SetAside(newest_first.pop(), UNDATED_READING))
    if newest_first:
        set_aside += perhaps_newer(newest_first, newest_first[0].day)
    for day, group in groupby(newest_first, _DAY):
        if day < since:
            return
        of_day = list(group)
        if len(of_day) > 1:  # sorting even one would parse its time
            of_day.sort(key=partial(_preference, scale), reverse=True)
        for entry in of_day:
            try:
                yield entry, scale.convert(entry.quantity)
            except units.Unusable as error:
                set_aside.append(unusable(entry, error.fault))
