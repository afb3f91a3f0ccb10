"""Drops the resources that no rule would read, so that a large export shrinks as it streams by."""

from collections import Counter
from typing import Any

from fhir_mapping.concepts import NAMELESS, NOTHING, UNIDENTIFIED, Vocabulary
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_concept
from fhir_mapping.readers import hospice
from fhir_mapping.readers.contained import entries_in
from fhir_mapping.readers.encounter import is_acute
from fhir_mapping.readers.medicines import medication as prescriptions
from fhir_mapping.readers.reasons import WithReasons, reasons_for

_COMMONEST = 2000  # of each kind are remembered, so that free text cannot fill the memory


class RelevanceFilter:
    """Also counts the codes and medicines that are in none of the value sets."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._codes: dict[type, Counter[bytes]] = {
            kind: Counter() for kind in (fhir.Observation, fhir.Condition, fhir.Procedure)
        }
        self._medicines: Counter[fhir.Concept] = Counter()

    def keep(self, kind: type, resources: list[Any]) -> list[Any]:
        """Those that may matter, of resources that are all of one kind."""
        if kind in self._codes:
            verdicts = self._by_code(kind, resources)
        elif issubclass(kind, fhir.MedicationUse):
            verdicts = [*map(self._is_ours, resources)]
        elif kind is fhir.Encounter:
            verdicts = [is_acute(each) or self._shows_hospice(each) for each in resources]
        elif kind is fhir.ServiceRequest:
            verdicts = [*map(self._shows_hospice, resources)]
        elif kind in fhir.INCIDENTAL.values():
            verdicts = [False] * len(resources)
        elif kind is fhir.RiskAssessment:
            return []  # only the cards ask what was filed
        else:
            return resources if kind is fhir.Unreadable or kind in fhir.READ.values() else []
        answers = kind is fhir.Observation  # its meaning may lie in a component or in its value
        has_reasons = issubclass(kind, WithReasons)
        # A later version that says nothing may take the place of one that did.
        return [
            each
            for each, matters in zip(resources, verdicts, strict=True)
            if matters
            or (answers and (each.component or each.valueCodeableConcept))
            or (has_reasons and reasons_for(each, self.vocabulary))
            or (each.contained and any(entries_in(each)))
            or each.modifierExtension
            or (each.meta and each.meta.versionId != "1" and _is_revised(each.meta))
        ]

    def _by_code(self, kind: type, resources: list[Any]) -> list[bool]:
        codes = [bytes(each.code) for each in resources]
        known, counted = {}, self._codes[kind]
        for code, count in Counter(codes).items():
            known[code] = self._means_something(code)
            if not known[code]:
                counted[code] += count
                if kind is fhir.Condition:
                    known[code] = self.vocabulary.unread_diagnosis(code) is not None
                elif kind is fhir.Procedure:
                    known[code] = self.vocabulary.unread_procedure(code) is not None
        trim(counted)
        return [*map(known.__getitem__, codes)]

    def _shows_hospice(self, resource: fhir.Encounter | fhir.ServiceRequest) -> bool:
        return bool(hospice.care_in(resource, self.vocabulary))

    def _means_something(self, code: bytes) -> bool:
        try:
            return self.vocabulary.meaning_of(code) is not NOTHING
        except ValueError:
            return True  # the reader will report it

    def _is_ours(self, use: fhir.MedicationUse) -> bool:
        if use.medicationCodeableConcept is None or use.medication is not None:
            return True
        return self.recognises(use, None) or bool(use.basedOn)

    def recognises(self, use: fhir.MedicationUse, medication: fhir.Medication | None) -> bool:
        """Whether a rule would read the medicine, if only to say that it has no name."""
        matches = prescriptions.identify(use, medication, self.vocabulary)
        if not matches or matches[0].valueset in (UNIDENTIFIED, NAMELESS):
            display = fhir.Concept(text=use.medicationReference.display)
            self._medicines[
                use.medicationCodeableConcept or (medication.code if medication else display)
            ] += 1
            trim(self._medicines)
        return bool(matches)

    def unrecognised(self) -> Counter[tuple[str, str, str, str]]:
        """By resource type, system, code and wording."""
        counts = [("Medication", concept, count) for concept, count in self._medicines.items()]
        for kind, codes in self._codes.items():
            counts += [
                (kind.__name__, decode_concept(code), count) for code, count in codes.items()
            ]
        found: Counter[tuple[str, str, str, str]] = Counter()
        for name, concept, count in counts:
            coding = concept.coding[0] if concept.coding else fhir.Coding()
            found[name, coding.system, coding.code, coding.display or concept.text] += count
        return found


def _is_revised(meta: fhir.Meta) -> bool:
    return bool(meta.versionId or meta.lastUpdated)


def trim(counts: Counter[Any]) -> None:
    if len(counts) > 10 * _COMMONEST:
        commonest = dict(counts.most_common(_COMMONEST))
        counts.clear()
        counts.update(commonest)
