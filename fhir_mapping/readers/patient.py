"""Reads a Patient: sex, birth, death, ethnicity and postcodes."""

from contextlib import suppress
from datetime import timedelta

from fhir_mapping.concepts import Vocabulary
from fhir_mapping.dates import UNDATED, parse_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_part
from fhir_mapping.fhir.references import References
from fhir_mapping.record import Entry, Gap, Match, Record

# Extensions by the end of their URL, in lower case; for sex, the most trusted first.
_SEX = ("birthsex", "us-core-individual-sex", "us-core-sex")
_ETHNICITY = ("us-core-race", "us-core-ethnicity", "ethniccategory", "ethniccategory-1")
_SEXES = {"f": "female", "m": "male", "248152002": "female", "248153007": "male"}
_SEXES |= {"female": "female", "male": "male"}
_GENDER = "http://hl7.org/fhir/administrative-gender"
_UK_HOSTS = ("nhs.uk", "hl7.org.uk")
_OTHER_RECORDS = {
    "replaced-by": "This record was merged into another, which may hold more.",
    "refer": "This is not the patient's main record, which may hold more.",
}


def read_patient(patient: fhir.Patient, record: Record, vocabulary: Vocabulary) -> None:
    person = record.person
    person.sex = _sex(patient)
    with suppress(ValueError):  # the assessment asks for a missing or unreadable date
        read_birth(patient.birthDate, record)
    if patient.deceasedBoolean or patient.deceasedDateTime or patient.deceasedDateTimeElement:
        person.died = UNDATED
        with suppress(ValueError):
            person.died = parse_day(patient.deceasedDateTime)
    for address in patient.address:
        if address.postalCode and address.use in ("", "home", "old" if address.period.end else ""):
            with suppress(ValueError):
                match = Match("townsend", "", "", address.postalCode, "postcode")
                home = Entry("Patient", patient.id, match, parse_day(address.period.start))
                home.resolved_on = parse_day(address.period.end) if address.period.end else None
                person.homes.append(home)
    for link in patient.link:
        if link.type in _OTHER_RECORDS:
            record.gaps.append(Gap(_OTHER_RECORDS[link.type], vocabulary.everything, "unread"))
        elif link.type == "seealso" and "RelatedPerson/" not in link.other.reference:
            record.gaps.append(Gap("The patient also has another record.", severity="minor"))
    if patient.modifierExtension:
        reason = "The Patient has a modifier extension that we do not know."
        record.gaps.append(Gap(reason, vocabulary.everything))
    for extension in patient.extension:
        if extension.url.lower().endswith(_ETHNICITY):
            for coding in _codings(extension):
                for match in vocabulary.meaning(fhir.Concept((coding,))).findings:
                    record.entries[match.valueset].append(
                        Entry("Patient", patient.id, match, UNDATED)
                    )
        elif extension.url == vocabulary.townsend_extension:
            match = Match("townsend", "yes", extension.url, "", "Townsend score")
            value = (
                extension.valueInteger if extension.valueDecimal is None else extension.valueDecimal
            )
            quantity = extension.valueQuantity or fhir.Quantity(value)
            record.entries["townsend"].append(
                Entry("Patient", patient.id, match, UNDATED, "", quantity)
            )


def is_uk(patient: fhir.Patient) -> bool:
    """Whether it has an NHS identifier or a UK extension."""
    return any(host in url for url in _urls(patient) for host in _UK_HOSTS)


def is_from_synthea(patient: fhir.Patient) -> bool:
    return any("synthetichealth" in url for url in _urls(patient))


def _urls(patient: fhir.Patient) -> list[str]:
    return [each.system for each in patient.identifier] + [each.url for each in patient.extension]


def practice_of(patient: fhir.Patient) -> str:
    """The managing organization, or else the general practitioner if that is an organization."""
    practice = decode_part(patient.managingOrganization, fhir.Reference)
    if not practice or practice == fhir.NO_REFERENCE:
        carers = decode_part(patient.generalPractitioner, list[fhir.Reference]) or []
        practice = next(filter(_is_an_organization, carers), fhir.NO_REFERENCE)
    return (
        References().id_of(practice.reference, "Organization")
        or (practice.identifier and practice.identifier.value)
        or practice.reference
        or practice.display
    )


def _is_an_organization(carer: fhir.Reference) -> bool:
    system = carer.identifier.system if carer.identifier else ""
    return "Organization/" in carer.reference or "organization" in system.lower()


def read_birth(text: str, record: Record) -> None:
    """A bare year or month is taken at its middle."""
    person = record.person
    person.born = parse_day(text) if text else None
    if person.born and len(text) == len("1960"):
        person.born, person.birth_precision = person.born.replace(month=7), "year"
    elif person.born and len(text) == len("1960-01"):
        person.born, person.birth_precision = person.born + timedelta(14), "month"


def _sex(patient: fhir.Patient) -> Entry | None:
    about_sex = [each for each in patient.extension if each.url.lower().endswith(_SEX)]
    stated = [
        coding
        for ending in _SEX
        for extension in about_sex
        if extension.url.lower().endswith(ending)
        for coding in _codings(extension)
    ]
    for coding in (*stated, fhir.Coding(_GENDER, patient.gender)):
        if sex := _SEXES.get(coding.code.lower()):
            return Entry(
                "Patient", patient.id, Match("sex", sex, coding.system, coding.code, sex), UNDATED
            )
    return None


def _codings(extension: fhir.Extension) -> list[fhir.Coding]:
    found = [coding for part in extension.extension for coding in _codings(part)]
    if extension.valueCode:
        found.append(fhir.Coding(extension.url, extension.valueCode))
    if extension.valueCoding:
        found.append(extension.valueCoding)
    if extension.valueCodeableConcept:
        found += extension.valueCodeableConcept.coding
    return found
