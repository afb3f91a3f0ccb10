"""What a CodeableConcept means. Records repeat a few concepts, so each is worked out once."""

import re
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from fhir_mapping.fhir.json import decode_concept, decode_concepts
from fhir_mapping.fhir.resources import Coding, Concept
from fhir_mapping.record import Gap, Match
from valuesets.code_systems import SYSTEMS
from valuesets.drug_names import rules_out
from valuesets.index import Index
from valuesets.language import may_be_respelt_drug
from valuesets.valueset import EXCLUDED, SUGGESTED, Rule

PRESSURES = ("systolic_bp", "diastolic_bp", "bp_panel")
UNIDENTIFIED = "unidentified_medicine"
NAMELESS = "nameless_medicine"  # a standard code outside our sets, with no name to check it by
UNNAMED_PRESSURE_DRUG = "unspecified_antihypertensive"  # all that a table's yes tells
UNREAD_DIAGNOSIS = "unread_diagnosis"  # with no code that we read; its category is its wording
PALLIATIVE = "palliative_care"

_FAMILY_HISTORY = "family_history"
_CACHED_CONCEPTS = 20_000
_DOTTED = ("icd10", "icd10cm", "read2")
_CIRCUMSTANCES = {
    "target": re.compile(r"\b(target|goal)\b"),
    "standing": re.compile(r"\b(?<!long.)standing\b"),
    "lying": re.compile(r"\b(lying|supine)\b"),
    "home": re.compile(r"\b(?<!nursing )(?<!care )home\b(?! visit)"),
}
_OF_A_RELATIVE = re.compile(
    r"family (history|h/o|hx)|f/?hx? ?(:|of\b)|(father|mother|brother|sister)\b", re.IGNORECASE
)
_NOT_A_DRUG_NAME = re.compile(
    r"\b(transfer|degraded|unknown|unspecified|unidentified|unavailable|unmapped|local|other|not"
    r"|no|non|formulary|medication|medicine|drug|product|item|entry|code|record|see|notes?|free"
    r"|text|information|available|specified|oral|tablets?|capsules?|mg|n/a|pills?|for|the|a"
    r"|blood|pressure|bp|water|heart|cholesterol|(antihypertensive|diuretic|statin|steroid)s?"
    r"|corticosteroids?|antipsychotics?|medications|medicines|drugs|name|uncoded|unnamed)\b|[^a-z]"
)
# GP Connect's "transfer-degraded medication entry", and the IPS's "no information".
_NO_DRUG_CODES = {"196421000000109", "no-medication-info"}
_DEGRADED_ENTRY = "196411000000103"  # GP Connect's code for an entry that kept only its text
_NO_PROBLEMS = "no-known-problems"  # the IPS's
# HL7's two systems for saying that there is no code.
_NO_CODE_SYSTEM = re.compile(r"null-?flavor|data-absent-reason", re.IGNORECASE)
_TOBACCO = re.compile(r"smoking|tobacco", re.IGNORECASE)
_ESTIMATED = re.compile(r"\bestimated\b", re.IGNORECASE)


class Meaning(msgspec.Struct, frozen=True, gc=False):
    measures: tuple[Match, ...] = ()
    findings: tuple[Match, ...] = ()
    suggestions: tuple[Match, ...] = ()
    question: str = ""  # the value set in which the answer is to be looked up
    circumstance: str = ""  # of a blood pressure, if it is not a plain clinic reading
    doubt: str = ""  # why the findings may not be the patient's own
    says_more: bool = False  # whether it has findings, suggestions or a question
    problem: str = ""  # why a resource with this code cannot be read


NOTHING = Meaning()
NO_CODE = Meaning(problem="it has no code")


class Vocabulary:
    def __init__(self, index: Index, townsend_extension: str | None = None) -> None:
        self.index = index
        self.townsend_extension = townsend_extension
        self.meaning = lru_cache(_CACHED_CONCEPTS)(self._meaning)
        self.meaning_of = lru_cache(_CACHED_CONCEPTS)(
            lambda sent: self.meaning(decode_concept(sent))
        )
        self.medicine = lru_cache(_CACHED_CONCEPTS)(self._medicine)
        self.unread_diagnosis = lru_cache(_CACHED_CONCEPTS)(
            lambda sent: self.unread(decode_concept(sent))
        )
        self.said_by = lru_cache(_CACHED_CONCEPTS)(self._said_by)
        self.palliative_care = lru_cache(_CACHED_CONCEPTS)(self._palliative_care)
        self.measured = index.named("measurements")
        self.medicines = index.named("medicines")
        self.coded = index.named("diagnoses", "person", "context")
        self.drug_classes = {
            ingredient: key.removeprefix("class ")
            for key, ingredients in index.valuesets["antihypertensive"].about.items()
            if key.startswith("class ")
            for ingredient in ingredients.split()
        }
        self.everything = self.measured | self.medicines | self.coded

    def could_hold(self, resource_type: str) -> frozenset[str]:
        """The value sets that resources of a type can speak of."""
        match resource_type:
            case "Condition" | "Procedure":
                return self.coded
            case "Observation":
                return self.coded | self.measured
            case "FamilyMemberHistory":
                return frozenset({"family_history"})
            case "AllergyIntolerance":
                return frozenset({"statin_refusal", "pressure_drug_intolerance"})
            case "Encounter" | "ServiceRequest" | "RiskAssessment" | "List" | "Composition":
                return frozenset()
        return self.medicines if resource_type.startswith("Medication") else self.everything

    def failure(self, resource_type: str, reason: str) -> Gap:
        return Gap(reason, self.could_hold(resource_type), "fatal")

    def described(self, concept: Concept) -> str:
        """The wording of a route, form or reaction, which may have been sent as a bare code."""
        return "; ".join(
            (concept.wording, *(match.term for match in self.meaning(concept).findings))
        )

    def _matches(self, concept: Concept) -> list[Match]:
        return [
            Match(
                rule.valueset,
                rule.category,
                coding.system,
                coding.code,
                coding.display or concept.text or rule.term,
                assumed=self._assumption(coding, rule),
            )
            for coding in sorted(concept.coding, key=lambda coding: (coding.system, coding.code))
            for rule in self.index.explain(coding.system, coding.code)
        ]

    def _assumption(self, coding: Coding, rule: Rule) -> str:
        if self.index.reading_of(coding.system, coding.code) == "assumed":
            title = SYSTEMS[rule.system].title if rule.system in SYSTEMS else rule.system
            return f"its local code system is taken to be {title}"
        if rule.valueset in ("height", "weight") and _ESTIMATED.search(rule.term):
            return f"the {rule.valueset} is an estimate"
        return ""

    def is_settled_by(self, coding: Coding) -> bool:
        """Whether the code alone tells what the entry is, or that it is none of ours."""
        says_nothing = coding.code in _NO_DRUG_CODES or coding.code == _DEGRADED_ENTRY
        return not says_nothing and self.index.settles(coding.system, coding.code)

    def is_in_unread_system(self, match: Match) -> bool:
        is_coded = _is_a_code(Coding(match.system, match.code))
        return is_coded and not self.index.settles(match.system, match.code)

    def _by_name(self, concept: Concept) -> list[Match]:
        """The measurement, or the question on smoking or pregnancy, that the wording names."""
        is_settled = any(map(self.is_settled_by, concept.coding))
        # Smoking is asked about under more codes than we list, and its answer is a second check.
        if is_settled and not _TOBACCO.search(concept.wording):
            return []
        name = self.index.result_names.identify(concept.wording)
        coding = concept.coding[0] if concept.coding else Coding()
        match = Match(name, "question", coding.system, coding.code, concept.text or coding.display)
        if name == "smoking" or (name == "pregnancy" and not is_settled):
            return [match]
        if not name or is_settled:
            return []
        category = "clinic" if name in PRESSURES else "yes"
        return [replace(match, category=category, assumed="the result is named only in words")]

    def unread(self, concept: Concept) -> Match | None:
        """For a concept with no code that we can read: what its wording is worth."""
        meaning = self.meaning(concept)
        if meaning.findings or meaning.problem:
            return None
        codings = [
            each for each in concept.coding if _is_a_code(each) and each.code != _DEGRADED_ENTRY
        ]
        if any(
            each.code == _NO_PROBLEMS or self.index.reading_of(each.system, each.code) != "unknown"
            for each in codings
        ):
            return None
        # The display of "no code" is no name for the entry.
        named = (each for each in concept.coding if not _NO_CODE_SYSTEM.search(each.system))
        wording = self.index.english.judge(concept.text, *(each.display for each in named))
        coding = min(codings, key=lambda each: (each.system, each.code), default=Coding())
        return Match(UNREAD_DIAGNOSIS, wording, coding.system, coding.code, concept.wording)

    def unread_procedure(self, sent: bytes) -> Match | None:
        """Only one with words: most procedures bear on nothing, and FHIR lets them go unnamed."""
        unread = self.unread_diagnosis(sent)
        return unread if unread and unread.term else None

    def _said_by(self, sent: bytes) -> tuple[Match, ...]:
        """What a concept, or a list of them, says or suggests."""
        meanings = [self.meaning(concept) for concept in decode_concepts(sent)]
        return tuple(match for each in meanings for match in (*each.findings, *each.suggestions))

    def _palliative_care(self, sent: bytes) -> tuple[Match, ...]:
        return tuple(match for match in self.said_by(sent) if match.valueset == PALLIATIVE)

    def _without_system(self, concept: Concept) -> tuple[Match, ...]:
        """What a bare code might mean. Check digits, or a dot, make chance matches rare."""
        return tuple(
            Match(rule.valueset, SUGGESTED, "", coding.code, coding.display or concept.text)
            for coding in concept.coding
            if not coding.system
            for system in (_DOTTED if "." in coding.code else ("snomed", "loinc"))
            for rule in self.index.match(system, coding.code)
        )

    def _meaning(self, concept: Concept) -> Meaning:
        matches = self._matches(concept)
        if not matches and (possible := self._without_system(concept)):
            return Meaning(suggestions=possible, problem="its code has no system")
        if not concept.wording and not any(map(_is_a_code, concept.coding)):
            return NO_CODE
        excluded = {match.valueset for match in matches if match.category == EXCLUDED}
        # Of two codings that mean the same, one that needs no assumption is kept.
        ranked = sorted(matches or self._by_name(concept), key=lambda match: not match.assumed)
        distinct = {
            (m.valueset, m.category): m for m in ranked if m.category not in (EXCLUDED, SUGGESTED)
        }
        question = next((name for name, category in distinct if category == "question"), "")
        taken = [category for name, category in distinct if name in PRESSURES]
        if not taken and "bp_panel" in excluded:
            taken = ["other"]  # a venous or mean pressure, whose components may look ordinary
        circumstance = min({*taken} - {"clinic"}, default=circumstance_in(concept.wording))
        # One coding that names another measurement outweighs a looser one beside it.
        measures = {
            m.valueset: m for m in distinct.values() if m.valueset in self.measured - excluded
        }
        findings = [
            m for m in distinct.values() if m.valueset in self.coded and m.category != "question"
        ]
        suggestions = self._suggestions(concept, matches)
        relative = _OF_A_RELATIVE.match(concept.text) and any(
            match.valueset != _FAMILY_HISTORY for match in findings
        )
        meaning = Meaning(
            tuple(measures.values()),
            tuple(findings),
            tuple(suggestions),
            question,
            circumstance,
            doubt="its wording is about a relative" if relative else "",
            says_more=bool(findings or suggestions or question),
        )
        return NOTHING if meaning == NOTHING else meaning

    def _suggestions(self, concept: Concept, matches: list[Match]) -> list[Match]:
        """What the wording, or a code that only points to a disease, adds to the other codes."""
        settled = {match.valueset for match in matches if match.category != SUGGESTED}
        found = {match.valueset: match for match in matches if match.valueset not in settled}
        for name in self.index.suggested_by(concept.wording):
            if name not in settled or self._text_says_more(concept, name):
                found.setdefault(name, _suggestion(name, concept))
        return list(found.values())

    def _text_says_more(self, concept: Concept, valueset: str) -> bool:
        """Whether the concept's own text is graver than its codes, and no mere name for them."""
        rules = [
            rule
            for coding in concept.coding
            for rule in self.index.explain(coding.system, coding.code)
            if rule.valueset == valueset and rule.category != SUGGESTED
        ]
        about, text = self.index.valuesets[valueset].about, concept.text.lower()
        for rule in rules:
            is_excluded = rule.category == EXCLUDED
            graver = about.get(f"despite {rule.note if is_excluded else rule.category}")
            if not (re.search(graver, text) if graver else is_excluded):
                return False
            # A set's term may be that of a whole branch, so only the display names the code.
            names = [rule.term, *(() if graver else (each.display for each in concept.coding))]
            if _words(text) <= _words(" ".join(names)):
                return False
        return valueset in self.index.suggested_by(text)

    def as_family_history(self, concept: Concept) -> list[Match]:
        """Wording such as "heart disease", which is too loose to ask about in the patient."""
        if any(match.valueset == _FAMILY_HISTORY for match in self._matches(concept)):
            return []
        wording = "; ".join(f"Relative: {name}" for name in concept.wording.split(";"))
        is_suggested = _FAMILY_HISTORY in self.index.suggested_by(wording)
        return [_suggestion(_FAMILY_HISTORY, concept)] if is_suggested else []

    def _medicine(self, concept: Concept, form: str) -> tuple[Match, ...]:
        """By code where a set knows it, else by name. `form` is wording about form and route."""
        found: dict[str, Match] = {}
        for match in self._matches(concept):
            if match.valueset in self.medicines:
                known = found.get(match.valueset)
                # Of two codings the fuller one wins, and an exclusion wins over both.
                if not known or _fullness(match) > _fullness(known):
                    found[match.valueset] = match
        coding = concept.coding[0] if concept.coding else Coding()
        name = concept.text or coding.display
        named: dict[
            tuple[str, bool], list[str]
        ] = {}  # by value set, and whether its route is known
        for drug in self.index.drug_names.identify(concept.wording, form):
            if drug.valueset not in found:
                named.setdefault((drug.valueset, drug.certain), []).append(drug.ingredient)
        if not found and not named and not self._is_identified(concept):
            named[UNIDENTIFIED, True] = [coding.code or name or "unnamed"]
        elif not found and not concept.wording:
            named[NAMELESS, True] = [coding.code]
        return (
            *(
                m
                for m in found.values()
                if m.category != EXCLUDED
                and not rules_out(m.valueset, f"{concept.wording}; {form}")
            ),
            *(
                Match(valueset, "+".join(sorted(drugs)), coding.system, coding.code, name, known)
                for (valueset, known), drugs in named.items()
            ),
        )

    def _is_identified(self, concept: Concept) -> bool:
        """Whether a medicine in none of our sets is at least known to be some other medicine."""
        if any(map(self.is_settled_by, concept.coding)):
            return True
        name = concept.wording
        if may_be_respelt_drug(name) and not self.index.drug_names.rules_for(name):
            return False
        return bool(_NOT_A_DRUG_NAME.sub("", name.lower()))


def is_about_a_relative(concept: Concept) -> bool:
    names = (concept.text, *(each.display for each in concept.coding))
    return any(map(_OF_A_RELATIVE.match, names))


def circumstance_in(wording: str) -> str:
    wording = wording.lower()
    return next((name for name, words in _CIRCUMSTANCES.items() if words.search(wording)), "")


def _suggestion(valueset: str, concept: Concept) -> Match:
    coding = concept.coding[0] if concept.coding else Coding()
    return Match(valueset, SUGGESTED, coding.system, coding.code, concept.text or coding.display)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _fullness(match: Match) -> tuple[bool, int]:
    return match.category == EXCLUDED, match.category.count("+")


def _is_a_code(coding: Coding) -> bool:
    return bool(coding.code and coding.system) and not _NO_CODE_SYSTEM.search(coding.system)
