"""A blood pressure, with how and where it was taken."""

import re
from datetime import date
from functools import lru_cache

from msgspec.structs import replace

from fhir_mapping.concepts import NOTHING, Meaning, Vocabulary, circumstance_in
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_concept, decode_part
from fhir_mapping.readers.observations.values import IN_WORDS, reading
from fhir_mapping.record import Match, Record

_HOME = "264362003"  # SNOMED CT
# In a comment, "above target" and "advised home monitoring" do not say how it was taken.
_REMARK = re.compile(
    r"\b(above|below|over|under|on|off|at|to|within|of) (\w+ )?(target|goal)\b"
    r"|\b(advis|arrang|request|recheck|repeat|consider)[^.;]*",
    re.IGNORECASE,
)
_ARMS = {"368208006": "left", "368209003": "right"}  # SNOMED CT's upper arms
_SIDE = re.compile(r"\b(left|right)\b")
_LEG = re.compile(r"\b(leg|thigh|calf|ankle|toe|lower (limb|extremity))\b")


def posture(observation: fhir.Observation) -> str:
    """Position as an extension, a further component or (GP Connect) a comment gives it."""
    wording = observation.comment and _REMARK.sub("", observation.comment)
    part: fhir.Extension | fhir.Component
    for part in observation.extension + observation.component:
        if part.valueCodeableConcept:
            wording += f"; {part.valueCodeableConcept.wording}"
    if observation.extension and any(map(_says_at_home, observation.extension)):
        wording += "; home"
    return wording and circumstance_in(wording)


def _says_at_home(extension: fhir.Extension) -> bool:
    """As the measurement setting of HL7's vital signs guide does, with a bare code."""
    concept = extension.valueCodeableConcept
    codings = (extension.valueCoding, *(concept.coding if concept else ()))
    return any(coding and coding.code == _HOME for coding in codings)


def read_pressure(
    observation: fhir.Observation,
    part: fhir.Observation | fhir.Component,
    match: Match,
    circumstance: str,
    day: date,
    time: str,
    record: Record,
) -> None:
    limb = "" if observation.bodySite is fhir.NOT_SENT else _limb(bytes(observation.bodySite))
    if circumstance or limb == "leg":
        match = replace(match, category="other" if limb == "leg" else circumstance)
    entry = reading(observation, part, match, day, time)
    if match.valueset == "bp_panel":
        # A panel with no components is a mere heading, unless it holds "140/90" in some form.
        if not entry.quantity or observation.valueCodeableConcept:
            return
        entry.match, entry.quantity = replace(match, valueset="systolic_bp"), IN_WORDS
    entry.encounter = observation.encounter.reference or observation.context.reference
    entry.arm = limb
    record.entries[entry.match.valueset].append(entry)


@lru_cache(maxsize=256)
def _limb(site: bytes) -> str:
    """The side of an arm, or "leg", or else nothing."""
    concept = decode_part(site, fhir.Concept) or fhir.NO_CONCEPT
    if _LEG.search(wording := concept.wording.lower()):
        return "leg"
    sides = {_ARMS[each.code] for each in concept.coding if each.code in _ARMS}
    sides.update(_SIDE.findall(wording))
    return sides.pop() if len(sides) == 1 else ""


def as_part_of(panel: Meaning, component: fhir.Component, vocabulary: Vocabulary) -> Meaning:
    """Within a blood pressure, the bare word "systolic" is name enough."""
    if panel.measures[0].valueset != "bp_panel" or not component.valueQuantity:
        return NOTHING
    code = decode_concept(bytes(component.code))
    name = code.wording.partition(";")[0]
    meaning = vocabulary.meaning(replace(code, text=f"{name} blood pressure"))
    return NOTHING if meaning.measures and meaning.measures[0].valueset == "bp_panel" else meaning
