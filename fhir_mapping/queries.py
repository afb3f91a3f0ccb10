"""The FHIR queries that the predictors need. They serve as prefetch templates and for pulling."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import parse_qs, quote, unquote

from fhir_mapping.predictors import PREDICTORS
from fhir_mapping.predictors.base import LABS, SOCIAL, VITALS
from fhir_mapping.readers.encounter import ACUTE_SEARCH
from valuesets.index import Index
from valuesets.valueset import EXCLUDED

PATIENT = "{{context.patientId}}"
REQUIRED = ("Patient", "Condition", "Observation", "MedicationRequest")
OPTIONAL: tuple[str, ...] = (
    "Medication",
    "MedicationStatement",
    "MedicationDispense",
    "FamilyMemberHistory",
)
OPTIONAL += ("Procedure", "Encounter", "AllergyIntolerance")
PAPERWORK = ("RiskAssessment", "ServiceRequest")  # what has been filed or requested already
ObservationSearch = Literal["auto", "codes", "category", "all"]

NEWEST_FIRST = "_sort=-date"
_PAGE = "_count=1000"
_LONGEST_CODE_LIST = 1700  # leaves room for the base URL and the id within 2,000 characters
_KEYS = {VITALS: "vitals", LABS: "labs", SOCIAL: "lifestyle"}
_LEAVE_NOTHING_OUT = {"patient", "subject", "_count", "_sort", "_format"}


class Checks(NamedTuple):
    """Observations that the plan needs and the score does not."""

    category: str
    name: str
    valuesets: frozenset[str]


# Sites paste templates into their EHRs, where a code that we add to a key would never be asked for
# and so would read as "no such result". A new input needs a new key, whose absence shows.
CHECKS = {
    "safetyLabs": Checks(
        LABS,
        "ALT, potassium, LDL and related results",
        frozenset(
            {"alt", "creatine_kinase", "potassium"}
            | {"ldl_cholesterol", "lipoprotein_a", "calcium_score", "glucose"}
        ),
    ),
    "safetyHistory": Checks(
        SOCIAL,
        "Breastfeeding and plans for pregnancy",
        frozenset({"breastfeeding", "planning_pregnancy"}),
    ),
}


class LookBack(NamedTuple):
    """How far back the rules read what a search finds."""

    months: int
    valuesets: frozenset[str]  # all that the search is for
    lasting_codes: str  # of those that count at any age


class Query(NamedTuple):
    key: str
    type: str
    template: str
    category: str = ""  # of the Observations that it is after
    fallbacks: tuple[str, ...] = ()  # the same request, for a server that refuses the template
    uk_only: bool = False  # needed only for a UK patient, though any answer that is sent is read
    dated_by: str = ""  # the search parameter by which a long answer can be divided
    look_back: LookBack | None = None  # None if entries of any age count

    @property
    def required(self) -> bool:
        return self.type in REQUIRED and self.key not in CHECKS

    @property
    def parameters(self) -> dict[str, list[str]]:
        return parse_qs(self.template.partition("?")[2])

    def finds_all(self, category: str) -> bool:
        """Whether it asks for every Observation of a category, whatever its code or date."""
        if self.type != "Observation":
            return False
        parameters = self.parameters
        for listed in parameters.pop("category", ()):
            if category not in (token.rpartition("|")[2] for token in listed.split(",")):
                return False
        return parameters.keys() <= _LEAVE_NOTHING_OUT

    def path(self, patient: str) -> str:
        return self.template.replace(PATIENT, patient)


def _search(key: str, resource_type: str, *parameters: str, category: str = "") -> Query:
    search = "&".join((f"patient={PATIENT}", *parameters, _PAGE))
    return Query(key, resource_type, f"{resource_type}?{search}", category)


def _medicines(key: str, resource_type: str, dated_by: str = "") -> Query:
    query = _search(key, resource_type, f"_include={resource_type}:medication")
    return query._replace(fallbacks=(_search(key, resource_type).template,), dated_by=dated_by)


ALL_OBSERVATIONS = _search("observations", "Observation")._replace(dated_by="date")


@lru_cache(maxsize=16)  # start-up asks for them several times for each server
def queries(index: Index, observations: ObservationSearch) -> tuple[Query, ...]:
    return (
        Query("patient", "Patient", f"Patient/{PATIENT}"),
        _search("conditions", "Condition"),
        *([ALL_OBSERVATIONS] if observations == "all" else _by_code(index, observations)),
        # UK records file diagnoses as Observations, under more codes than a query can hold.
        *([ALL_OBSERVATIONS._replace(uk_only=True)] if observations == "auto" else []),
        _medicines("medicationRequests", "MedicationRequest", "authoredon"),
        _medicines("medicationStatements", "MedicationStatement"),
        _medicines("medicationDispenses", "MedicationDispense", "whenhandedover"),
        _search("familyHistory", "FamilyMemberHistory"),
        _search("procedures", "Procedure"),
        _search("acuteEncounters", "Encounter", ACUTE_SEARCH),
        _search("allergies", "AllergyIntolerance"),
        _search("riskAssessments", "RiskAssessment"),
        _search("serviceRequests", "ServiceRequest"),
    )


def _by_code(index: Index, observations: ObservationSearch) -> Iterator[Query]:
    apart = {name for checks in CHECKS.values() for name in checks.valuesets}
    for category, key in _KEYS.items():
        valuesets = {
            name for each in PREDICTORS if each.observed_as == category for name in each.rule.reads
        }
        lists = [""]
        for code in _codes(index, valuesets - apart):
            if len(lists[-1]) + len(code) > _LONGEST_CODE_LIST:
                lists.append("")
            lists[-1] += f",{code}"
        look_back = _look_back(index, category, valuesets - apart)
        for number, listed in enumerate(lists, 1):
            name = key + (str(number) if number > 1 else "")
            query = _with_codes(name, category, listed[1:], observations)
            yield _newest_first(query)._replace(look_back=look_back) if look_back else query
    for key, checks in CHECKS.items():
        listed = ",".join(_codes(index, checks.valuesets))
        yield _with_codes(key, checks.category, listed, observations)


def _look_back(index: Index, category: str, valuesets: set[str]) -> LookBack | None:
    predictors = [each for each in PREDICTORS if each.observed_as == category]
    months = max(each.looks_back_months or 0 for each in predictors)
    if not months:
        return None
    at_any_age = [each for each in predictors if not each.looks_back_months]
    lasting = {name for each in at_any_age for name in each.rule.reads}
    # A code such as "BMI 30+" is a finding too, and findings do not expire.
    findings = {
        rule.code
        for name in valuesets
        for rule in (*index.valuesets[name].rules, *index.site_rules)
        if any(
            each.valueset not in valuesets and each.category != EXCLUDED
            for each in index.explain(rule.system, rule.code)
        )
    }
    codes = set(_codes(index, lasting))
    codes.update(code for code in _codes(index, valuesets) if _is_among(code, findings))
    return LookBack(months, frozenset(valuesets), ",".join(sorted(codes)))


def _is_among(searched: str, codes: set[str]) -> bool:
    """A Read code is also searched for with its term's "00"."""
    return not codes.isdisjoint((unquote(searched), searched.removesuffix("00")))


def _newest_first(query: Query) -> Query:
    """So that the first page, which is all that an EHR prefetches, holds the latest readings."""
    unordered = (query.template, *query.fallbacks)
    first, *others = (each.replace(_PAGE, f"{NEWEST_FIRST}&{_PAGE}") for each in unordered)
    return query._replace(template=first, fallbacks=(*others, *unordered))


def _codes(index: Index, valuesets: Iterable[str]) -> list[str]:
    """Servers spell systems in many ways, so codes go without them and are checked on arrival."""
    return sorted({quote(code, safe="") for name in valuesets for code in index.search_codes(name)})


def _with_codes(key: str, category: str, codes: str, observations: ObservationSearch) -> Query:
    by_code = f"code={codes}"
    within = _search(key, "Observation", f"category={category}", by_code, category=category)
    if observations == "category":
        return within._replace(dated_by="date")
    query = _search(key, "Observation", by_code, category=category)
    return query._replace(fallbacks=(within.template,), dated_by="date")
