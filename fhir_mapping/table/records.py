"""Turns rows of a table into Records, with the entries that the same facts would have in FHIR."""

import re
from collections.abc import Collection, Iterator
from datetime import date
from functools import cache
from typing import Any

from fhir_mapping.concepts import PRESSURES, UNIDENTIFIED, UNNAMED_PRESSURE_DRUG, Vocabulary
from fhir_mapping.dates import UNDATED, months_before, parse_day
from fhir_mapping.fhir.resources import Concept, Quantity
from fhir_mapping.readers.medicines.medication import link
from fhir_mapping.readers.patient import read_birth
from fhir_mapping.record import Entry, Gap, Match, Prescription, Record, State
from fhir_mapping.table.extract import Extract
from fhir_mapping.table.facts import ALL_MEDICINES, DIAGNOSES, MEASUREMENTS, MEDICINES, label_of
from fhir_mapping.table.fields import scale_of
from fhir_mapping.table.not_collected import gaps_left

_SOURCE = "Column"  # an entry is cited as Column/ and its field
# A comma parts two medicines only after a strength, since a form may follow a bare name.
_A_MEDICINE = re.compile(r"[^;|\n\d]*(?:\d(?:[^;|\n,]|,\d)*)?")
_ISSUES_OF_A_REPEAT = 2
_OLDEST = 200
_UNNAMED = {
    name: Match(each.valueset, each.category, "", "", f"{label_of(name)}, not named")
    for name, each in MEDICINES.items()
}
_UNDATED_VALUES = Gap("Values with no date column are taken as current.", severity="minor")
_UNNAMED_INTOLERANCE = Gap(
    "The table does not say which blood pressure medicine was not tolerated.",
    frozenset({"pressure_drug_intolerance"}),
    "minor",
)
_UNNAMED_DRUGS = Gap(
    "The table does not name the blood pressure medicines.",
    frozenset({"antihypertensive"}),
    "minor",
)


def records_of(
    extract: Extract, as_of: date, decisive: Collection[str], vocabulary: Vocabulary
) -> list[Record]:
    """A Record for each row. `decisive` are the value sets that could change the verdict."""
    reader = _Reader(extract, as_of, vocabulary)
    reader.read_people()
    for name in extract.values:
        if name in MEASUREMENTS or name in ("smoking", "cigarettes_per_day"):
            reader.read_observations(name)
        elif name in DIAGNOSES:
            reader.read_diagnoses(name)
        elif name in MEDICINES:
            reader.read_medicines(name)
    reader.finish(decisive)
    return reader.records


class _Reader:
    """Works down one column at a time."""

    def __init__(self, extract: Extract, as_of: date, vocabulary: Vocabulary) -> None:
        self._extract, self._vocabulary = extract, vocabulary
        self.records = [Record(patient) for patient in extract.values["patient"]]
        self._blank: list[Any] = [None] * len(self.records)
        searched = extract.values.get("search_date", self._blank)
        self._searched = [parse_day(day) if day else as_of for day in searched]
        self._medicines_named = cache(self._identify)

    def _filled(self, name: str) -> Iterator[tuple[int, Record, Any]]:
        for row, value in enumerate(self._extract.values.get(name, ())):
            if value is not None:
                yield row, self.records[row], value

    def read_people(self) -> None:
        """A date of birth comes before an age, and an age before a year of birth."""
        for row, record, age in self._filled("age"):
            if 0 <= age < _OLDEST:
                record.person.born = months_before(self._searched[row], 12 * int(age) + 6)
        for _, record, year in self._filled("birth_year"):
            if record.person.born is None:
                read_birth(str(int(year)), record)
        for _, record, born in self._filled("birth_date"):
            record.person.born, record.person.birth_precision = parse_day(born), "day"
        for _, record, sex in self._filled("sex"):
            record.person.sex = _entry("sex", _match("sex", sex, sex))
        for _, record, group in self._filled("ethnicity"):
            match = _match("ethnicity", group, group.replace("_", " "))
            record.entries["ethnicity"].append(_entry("ethnicity", match))
        for _, record, postcode in self._filled("postcode"):
            home = Match("townsend", "", "", postcode, "postcode")
            record.person.homes.append(_entry("postcode", home))

    def read_observations(self, name: str) -> None:
        dates, signs = self._extract.dates.get(name), self._extract.words.get(name, self._blank)
        unit = scale_of(name).unit if name in MEASUREMENTS else ""
        measure = _match(name, "clinic" if name in PRESSURES else "yes", label_of(name))
        for row, record, value in self._filled(name):
            day = self._searched[row] if dates is None else parse_day(dates[row] or "")
            if isinstance(value, str):
                entry = _entry(name, _match(name, value, value), day)
            else:
                # The two pressures are one reading, as the parts of a panel are.
                entry = _entry("blood_pressure" if name in PRESSURES else name, measure, day)
                entry.quantity = Quantity(value, unit=unit, comparator=signs[row] or "")
            record.entries[name].append(entry)
            if dates is None and name != "townsend":
                record.gaps.append(_UNDATED_VALUES)

    def read_diagnoses(self, name: str) -> None:
        stated, dates = DIAGNOSES[name], self._extract.dates.get(name, self._blank)
        match = _match(stated.valueset, stated.category, label_of(name))
        for row, record, yes in self._filled(name):
            if not (yes or dates[row]):
                continue
            entry = _entry(name, match, parse_day(dates[row] or ""))
            entry.active = True
            if not yes:
                entry.doubt = "the table says no, but gives a date"
                record.suggestions.append(entry)
            elif name == "deceased":
                record.person.died = entry.day
            else:
                record.entries[stated.valueset].append(entry)
                if stated.valueset in _UNNAMED_INTOLERANCE.valuesets:
                    record.gaps.append(_UNNAMED_INTOLERANCE)

    def read_medicines(self, name: str) -> None:
        dates = self._extract.dates.get(name, self._blank)
        words = self._extract.words.get(name, self._blank)
        for row, record, yes in self._filled(name):
            if yes or dates[row]:
                issued = parse_day(day) if (day := dates[row]) else self._searched[row]
                for match in self._medicines_named(name, words[row] or ""):
                    _add_repeat(record, name, match, issued, "active" if yes else "stopped")

    def _identify(self, name: str, written: str) -> list[Match]:
        vocabulary = self._vocabulary
        if not written and name != ALL_MEDICINES:
            return [_UNNAMED[name]]
        matches: list[Match] = []
        for product in [*filter(None, map(str.strip, _A_MEDICINE.findall(written)))] or [""]:
            found = vocabulary.medicine(Concept(text=product), "")
            is_known = found or vocabulary.index.drug_names.rules_for(product)
            if not is_known and name != ALL_MEDICINES:  # such as "declined", or a misspelling
                found = (_match(UNIDENTIFIED, product, product),)
            matches += found
        return matches

    def finish(self, decisive: Collection[str]) -> None:
        for row, record, treated in self._filled("treated_hypertension"):
            if treated and not record.prescriptions.get("antihypertensive"):
                match = _UNNAMED["antihypertensive"]
                _add_repeat(record, "treated_hypertension", match, self._searched[row], "active")
        values = self._extract.values
        flags = [name for name in values if name in DIAGNOSES or name in MEDICINES]
        unanswered: list[tuple[str, ...]] = [()] * len(self.records)
        for name in flags:
            for row in (row for row, value in enumerate(values[name]) if value is None):
                unanswered[row] += (name,)

        @cache
        def gaps(blanks: tuple[str, ...], sex: str) -> list[Gap]:
            # A measurement that nobody has is blank, and not unavailable.
            collected = self._extract.collected | (values.keys() - flags)
            return [*gaps_left(collected, {*blanks}, sex, decisive, self._vocabulary)]

        for record, blanks in zip(self.records, unanswered, strict=True):
            record.gaps += gaps(
                blanks, record.person.sex.match.category if record.person.sex else ""
            )
            for group in record.prescriptions.values():
                _drop_unnamed_beside_named(group)
                if any(each.match.category == UNNAMED_PRESSURE_DRUG for each in group):
                    record.gaps.append(_UNNAMED_DRUGS)
                link(group, lambda *_: "")


@cache
def _match(valueset: str, category: str, term: str) -> Match:
    return Match(valueset, category, "", "", term)


def _entry(field: str, match: Match, day: date = UNDATED) -> Entry:
    return Entry(_SOURCE, field, match, day)


def _add_repeat(record: Record, field: str, match: Match, issued: date, state: State) -> None:
    """A repeat medicine with its last issue. When it began is not known."""
    plan = Prescription(_SOURCE, field, match, UNDATED, "plan", state)
    plan.last_issued, plan.times_issued = issued, _ISSUES_OF_A_REPEAT
    record.prescriptions[match.valueset].append(plan)


def _drop_unnamed_beside_named(group: list[Prescription]) -> None:
    """A yes in one column and a name in another are one medicine."""
    named = [each for each in group if each.match not in _UNNAMED.values()]
    if any(each.match.route_known and each.state == "active" for each in named):
        group[:] = named
