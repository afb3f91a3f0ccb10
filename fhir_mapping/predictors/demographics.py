"""Who the patient is: age, sex, ethnicity and the area where they live."""

from operator import attrgetter

from msgspec.structs import replace

from fhir_mapping import units
from fhir_mapping.dates import UNDATED, years_between
from fhir_mapping.findings import BLANK, NO, Finding, SetAside
from fhir_mapping.predictors.base import (
    BENEFIT_PAPER,
    LIPID_GUIDELINE,
    QRISK3_PAPER,
    SOCIAL,
    Predictor,
    RecordView,
    Section,
    rule,
)
from fhir_mapping.predictors.latest_reading import as_finding, usable
from fhir_mapping.record import Entry, Event, Match

WHITE = "white_or_not_stated"
GROUPS = (
    *(WHITE, "indian", "pakistani", "bangladeshi", "other_asian"),
    *("black_caribbean", "black_african", "chinese", "other"),
)
_OLDEST = 125


@rule()
def age(record: RecordView) -> Finding:
    """Completed years on the assessment date. A bare year or month of birth is taken at its
    middle, and the age is then assumed if that matters."""
    person, as_of = record.person, record.as_of
    if person.born is None or person.born > as_of:
        return BLANK
    if (years := years_between(person.born, as_of)) > _OLDEST:
        return BLANK
    evidence = (
        Event("Patient", record.patient, Match("age", "", "", "", "birth date"), person.born),
    )
    if person.birth_precision == "year" or (
        person.birth_precision == "month" and person.born.month == as_of.month
    ):
        return Finding(
            years, "assumed", evidence, note=f"only the {person.birth_precision} of birth is given"
        )
    return Finding(years, "recorded", evidence)


AGE = Predictor(
    "age",
    "Age",
    age,
    section=Section.PERSON,
    values=range(_OLDEST + 1),
    counted_in="years",
    source=QRISK3_PAPER,
    reason="Age is the strongest predictor of risk.",
)


@rule()
def sex(record: RecordView) -> Finding:
    """Birth sex where recorded, else gender. Anything but male or female is blank."""
    entry = record.person.sex
    return Finding(entry.match.category, "recorded", (entry,)) if entry else BLANK


SEX = Predictor(
    "sex",
    "Sex",
    sex,
    section=Section.PERSON,
    values=("female", "male"),
    source=QRISK3_PAPER,
    reason="Each sex has its own equation, so there is no safe default.",
)


@rule(reads=("death",))
def deceased(record: RecordView) -> Finding:
    """Recorded as deceased on or before the date, or at an unknown time."""
    died = record.person.died
    if died is None or died > record.as_of:
        worded = record.suggestions("death")
        to_confirm = [SetAside(entry, "the Patient is not marked as deceased") for entry in worded]
        return Finding(False, "absent", to_confirm=to_confirm) if worded else NO
    event = Event("Patient", record.patient, Match("deceased", "", "", "", "deceased"), died)
    return Finding(True, "recorded", (event,), event.dated)


DECEASED = Predictor(
    "deceased",
    "Deceased",
    deceased,
    section=Section.PERSON,
    source=LIPID_GUIDELINE,
    reason="Prevention does not apply, so no card is shown.",
)


@rule(reads=("ethnicity",))
def ethnicity(record: RecordView) -> Finding:
    """The Patient's extension, else the latest coded entry. A US race counts only if it names one
    of the model's groups."""
    entries = _stated(record, "ethnicity")
    groups = {entry.match.category for entry in entries}
    if "white" not in groups:
        groups.discard("not_stated")  # "Asian" beside "Chinese" is no conflict
    if len(groups) > 1 and "white" not in groups:
        groups.discard("other")  # nor is a catch-all beside a named group
    if len(groups) == 1:
        group = groups.pop()
        return Finding(WHITE if group == "white" else group, "recorded", entries, entries[0].dated)
    reason = "it names no one group of the model"
    return Finding(None, "absent", set_aside=[SetAside(entry, reason) for entry in entries])


def _stated(record: RecordView, valueset: str) -> list[Entry]:
    """The Patient's own entries if they tell anything, else the coded ones of the latest day."""
    entries = [entry for entry in record.entries(valueset) if not entry.doubt]
    telling = [entry for entry in entries if entry.match.category != "not_stated"]
    if any(entry.type == "Patient" for entry in telling):
        return [entry for entry in entries if entry.type == "Patient"]
    day = max((entry.day for entry in telling), default=None)
    return [entry for entry in telling if entry.day == day] or entries


ETHNICITY = Predictor(
    "ethnicity",
    "Ethnicity",
    ethnicity,
    section=Section.PERSON,
    values=GROUPS,
    observed_as=SOCIAL,
    source=QRISK3_PAPER,
    reason="QRISK3 has nine ethnic groups, and counts an unstated one with White.",
    departure='Plain "Black" or "Asian" fits no group, so it is taken as not stated.',
)


@rule(reads=("trial_ethnicity",), uses=("ethnicity",))
def black(record: RecordView) -> Finding:
    """Black race or ethnicity, as the blood pressure trials recorded it."""
    group = record.finding("ethnicity")
    named = group.known and group.value.startswith("black")
    entries = [
        entry for entry in record.entries("trial_ethnicity") if entry.match.category == "black"
    ]
    if entries and group.status != "entered":
        return Finding(True, "recorded", entries)
    return Finding(named, group.status, group.evidence) if group.known else NO


BLACK = Predictor(
    "black",
    "Black",
    black,
    section=Section.PERSON,
    source=BENEFIT_PAPER,
    reason="It is an input of the model of intensive blood pressure treatment.",
)


@rule(reads=("trial_ethnicity",), if_nothing=NO)
def hispanic(record: RecordView) -> Finding:
    """Hispanic ethnicity, as the blood pressure trials recorded it."""
    entries = [
        entry for entry in record.entries("trial_ethnicity") if "hispanic" in entry.match.category
    ]
    is_hispanic = any(entry.match.category == "hispanic" for entry in entries)
    return Finding(is_hispanic, "recorded", entries) if entries else NO


HISPANIC = Predictor(
    "hispanic",
    "Hispanic",
    hispanic,
    section=Section.PERSON,
    source=BENEFIT_PAPER,
    reason="It is an input of the model of intensive blood pressure treatment.",
)


@rule(reads=("townsend",))
def townsend(record: RecordView) -> Finding:
    """A score in the configured Observation or extension, else that of the home postcode."""
    set_aside: list[SetAside] = []
    scores = usable(record, "townsend", units.TOWNSEND, set_aside, UNDATED, needs_a_date=False)
    given = as_finding(next(scores, None), set_aside)
    if given.known or record.postcodes is None:
        return given
    homes = [home for home in record.person.homes if home.day <= record.as_of]
    homes = [home for home in homes if not home.resolved_on or home.resolved_on >= record.as_of]
    if not homes:
        return given
    home = max(homes, key=attrgetter("day"))
    score = record.postcodes(home.match.code)
    if score is None:
        reason = "the postcode is not in the index"
        return replace(given, set_aside=[*given.set_aside, SetAside(home, reason)])
    return Finding(score, "recorded", (home,), None, given.set_aside, "from the postcode")


TOWNSEND = Predictor(
    "townsend",
    "Townsend score",
    townsend,
    section=Section.PERSON,
    values=units.TOWNSEND,
    observed_as=SOCIAL,
    plain_label="Where you live",
    source=QRISK3_PAPER,
    reason="QRISK3 allows for the deprivation of the area where the patient lives.",
)
