"""Code systems: their URIs and aliases, and the one spelling in which their codes are compared."""

from collections.abc import Callable
from typing import NamedTuple

_HL7_OID = "2.16.840.1.113883."
_HL7 = "http://terminology.hl7.org/CodeSystem/"
_UK = "https://fhir.hl7.org.uk/"


def _spell_read(code: str) -> str:
    """Five characters, case kept, then the term code unless it is the preferred term (00)."""
    # EMIS drops the padding and writes synonym 13 of 12C2. as 12C2-3.
    stem, _, synonym = code.partition("-")
    if synonym:
        return stem.ljust(5, ".") + synonym.rjust(2, "1")
    return code[:5] if code[5:] == "00" else code.ljust(5, ".")


def _spell_ctv3(code: str) -> str:
    return code[:5].ljust(5, ".")


def _spell_undotted(code: str) -> str:
    return code.upper().replace(".", "")


def _spell_who_icd10(code: str) -> str:
    """Hospital feeds add an X filler and dagger or asterisk marks; WHO codes end in a digit."""
    return _spell_undotted(code).rstrip("XDA†*+- ")


def _spell_icd9(code: str) -> str:
    # Procedures share the URI. Only the dot tells 41.0 (marrow transplant) from 410 (infarction).
    return code if code[2:3] == "." else _spell_undotted(code)


class System(NamedTuple):
    title: str
    uri: str
    aliases: tuple[str, ...] = ()
    oids: tuple[str, ...] = ()
    spell: Callable[[str], str] = str
    local: bool = False  # one supplier's codes, which our sets do not cover


SYSTEMS = {
    "snomed": System("SNOMED CT", "http://snomed.info/sct", oids=("6.96", "2.1.3.2.4.15")),
    "dmd": System("dm+d", "https://dmd.nhs.uk"),
    "read2": System(
        "Read v2", "http://read.info/readv2", (_HL7 + "rcV2",), ("2.1.6.2", "6.29"), _spell_read
    ),
    "ctv3": System(
        "CTV3",
        "http://read.info/ctv3",
        (_HL7 + "read-Codes",),
        ("2.1.3.2.4.14", "6.6"),
        _spell_ctv3,
    ),
    "icd10": System(
        "ICD-10",
        "http://hl7.org/fhir/sid/icd-10",
        (_HL7 + "icd10", "http://hl7.org/fhir/sid/icd-10-uk"),
        ("6.3",),
        _spell_who_icd10,
    ),
    "icd10cm": System(
        "ICD-10-CM",
        "http://hl7.org/fhir/sid/icd-10-cm",
        (_HL7 + "icd10CM",),
        ("6.90",),
        _spell_undotted,
    ),
    "icd9": System(
        "ICD-9(-CM)",
        "http://hl7.org/fhir/sid/icd-9-cm",
        (_HL7 + "icd9cm", _HL7 + "icd9"),
        ("6.103", "6.2", "6.42"),
        _spell_icd9,
    ),
    "cpt": System("CPT", "http://www.ama-assn.org/go/cpt"),
    "loinc": System("LOINC", "http://loinc.org", oids=("6.1",)),
    "rxnorm": System("RxNorm", "http://www.nlm.nih.gov/research/umls/rxnorm", oids=("6.88",)),
    "bnf": System("BNF", _UK + "Id/bnf-drug-codes", spell=str.upper),
    "atc": System("ATC", "http://www.whocc.no/atc", oids=("6.73",), spell=str.upper),
    "emis": System("EMIS clinical", _UK + "Id/egton-codes", oids=("2.1.6.3",), local=True),
    "emis_drug": System("EMIS drug", _UK + "Id/emis-drug-codes", oids=("2.1.6.9",), local=True),
    "nhs_ethnic": System(
        "NHS ethnic category",
        _UK + "CodeSystem/UKCore-EthnicCategory",
        (
            _UK + "CodeSystem/UKCore-EthnicCategoryEngland",
            _UK + "CodeSystem/UKCore-EthnicCategoryWales",
            _UK + "STU3/CodeSystem/CareConnect-EthnicCategory-1",
            "https://fhir.nhs.uk/STU3/CodeSystem/CareConnect-EthnicCategory-1",
        ),
    ),
    "cdc_race": System(
        "CDC race and ethnicity",
        "urn:oid:" + _HL7_OID + "6.238",
        (_HL7 + "PHRaceAndEthnicityCDC",),
        ("6.238",),
    ),
    "role": System("HL7 role code", _HL7 + "v3-RoleCode", ("http://hl7.org/fhir/v3/RoleCode",)),
}
BRANCHED = ("read2", "icd10", "icd10cm", "icd9", "bnf", "atc")  # a stem names a branch

_NAMES = {
    spelling.lower(): name
    for name, system in SYSTEMS.items()
    for spelling in (
        name,
        system.uri,
        *system.aliases,
        *(scheme + _HL7_OID + oid for oid in system.oids for scheme in ("", "urn:oid:")),
    )
}


def system_name(uri: str) -> str:
    """The short name of a system given by URI, OID or name. A site's own system keeps its URI."""
    return _NAMES.get(uri.strip().rstrip("/").lower(), uri)


def code_space(name: str) -> str:
    """dm+d identifiers are SNOMED CT identifiers, and records send them under either URI."""
    return "snomed" if name == "dmd" else name


def spell(name: str, code: str) -> str:
    """The spelling in which a code of the named system is compared."""
    system = SYSTEMS.get(name)
    return system.spell(code.strip()) if system else code.strip()
