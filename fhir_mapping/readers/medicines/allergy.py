"""Reads an AllergyIntolerance into a Record."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from fhir_mapping.concepts import UNIDENTIFIED, Vocabulary
from fhir_mapping.dates import parse_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.reactions import ANGIOEDEMA, classes_named, tells_of_angioedema, with_angioedema
from fhir_mapping.readers.statuses import VOID, status_code
from fhir_mapping.record import Entry, Gap, Match, Record
from valuesets.valueset import EXCLUDED

_STATIN = re.compile(r"\bstatin|vastatin|hmg.?co.?a|lipid.lowering", re.IGNORECASE)
_NO_CAUSE = re.compile(
    r"\b(allerg(y|ies|ic)|adverse|reaction|intolerance|(hyper)?sensitivity|angio.?o?edema|to"
    r"|propensity|substance|finding|disorder)\b",
    re.IGNORECASE,
)
_NOT_A_DRUG = re.compile(r"^no |non.drug", re.IGNORECASE)
_STATIN_SETS = ("statin", "statin_refusal")
_PRESSURE_DRUGS = "pressure_drug_intolerance"
_NO_KNOWN_ALLERGY = ("716186003", "409137002", "no-known-allergies")
_LONGEST_REMARK = 2000


def read_allergy(allergy: fhir.AllergyIntolerance, record: Record, vocabulary: Vocabulary) -> None:
    """Statins and drugs for pressure matter. An allergy that is not named might be to one."""
    if status_code(allergy.verificationStatus) in VOID:
        return
    concepts = [allergy.code, *(reaction.substance for reaction in allergy.reaction)]
    day = parse_day(allergy.onsetDateTime or allergy.recordedDate or allergy.assertedDate)
    remarks = _remarks(allergy)
    is_named = any(_names_its_cause(concept, vocabulary) for concept in concepts)
    if not is_named:  # the remarks on a named allergy may tell of drugs that are tolerated
        concepts += remarks
    signs = [sign for reaction in allergy.reaction for sign in reaction.manifestation]
    reaction = "; ".join(map(vocabulary.described, (allergy.code, *signs, *remarks)))
    found = [each for concept in concepts for each in _intolerances(concept, reaction, vocabulary)]
    if not (found or is_named):
        hidden = vocabulary.could_hold("AllergyIntolerance")
        record.gaps.append(Gap("An allergy is not named.", hidden, "minor", day))
        if tells_of_angioedema(reaction):
            found.append(Match(_PRESSURE_DRUGS, ANGIOEDEMA, "", "", "Angioedema"))
    for match in {(each.valueset, each.category): each for each in reversed(found)}.values():
        record.entries[match.valueset].append(Entry("AllergyIntolerance", allergy.id, match, day))


def _remarks(allergy: fhir.AllergyIntolerance) -> list[fhir.Concept]:
    texts = [note.text for note in allergy.note]
    for reaction in allergy.reaction:
        texts += [reaction.description, *(note.text for note in reaction.note)]
    return [fhir.Concept(text=text[:_LONGEST_REMARK]) for text in texts if text]


def _names_its_cause(concept: fhir.Concept, vocabulary: Vocabulary) -> bool:
    """Or says that there is none. "Transfer-degraded drug allergy" does neither."""
    if _NOT_A_DRUG.search(concept.wording) or _says_none(concept):
        return True
    name = fhir.Concept(text=_NO_CAUSE.sub("", concept.wording))
    return all(match.valueset != UNIDENTIFIED for match in vocabulary.medicine(name, ""))


def _intolerances(concept: fhir.Concept, reaction: str, vocabulary: Vocabulary) -> Iterator[Match]:
    # Codes and names are looked up apart, since "allergy to" or "skin rash" would tell the drug
    # matcher that this is no medicine, or is a cream.
    codes = fhir.Concept(tuple(replace(each, display="") for each in concept.coding))
    coded = (*vocabulary.meaning(concept).findings, *vocabulary.medicine(codes, ""))
    named = vocabulary.index.drug_names.rules_for(concept.wording)
    meant = {(each.valueset, each.category) for each in coded}
    meant |= {(each.valueset, each.category) for each in named if each.category != EXCLUDED}
    coding = concept.coding[0] if concept.coding else fhir.Coding()
    as_sent = coding.system, coding.code, concept.wording
    if _STATIN.search(concept.wording) or any(valueset in _STATIN_SETS for valueset, _ in meant):
        yield Match("statin_refusal", "intolerant", *as_sent)
    classes = classes_named(concept.wording, vocabulary.drug_classes)
    for valueset, category in meant:
        if valueset in (_PRESSURE_DRUGS, "antihypertensive"):
            classes |= {vocabulary.drug_classes.get(name, name) for name in category.split("+")}
    for name in sorted(with_angioedema(classes, reaction)):
        yield Match(_PRESSURE_DRUGS, name, *as_sent)


def _says_none(concept: fhir.Concept) -> bool:
    return any(coding.code in _NO_KNOWN_ALLERGY for coding in concept.coding)
