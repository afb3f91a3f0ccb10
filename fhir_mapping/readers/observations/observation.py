"""Reads an Observation into a Record: a measurement, a pressure, or a finding."""

from datetime import date

from fhir_mapping.concepts import NOTHING, PRESSURES, Meaning, Vocabulary
from fhir_mapping.dates import parse_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.references import References
from fhir_mapping.readers.observations.findings import (
    read_findings,
    read_smoking_part,
    read_ticked_part,
)
from fhir_mapping.readers.observations.pressures import as_part_of, posture, read_pressure
from fhir_mapping.readers.observations.values import other_value, reading
from fhir_mapping.readers.statuses import MODIFIED, VOID
from fhir_mapping.record import Record


def read_observation(observation: fhir.Observation, record: Record, vocabulary: Vocabulary) -> None:
    meaning = vocabulary.meaning_of(bytes(observation.code))
    if meaning is NOTHING and not observation.component and not observation.valueCodeableConcept:
        return
    if observation.status in VOID and not _is_registered_with_result(observation):
        return
    if observation.focus and _about_another(observation):
        return
    if meaning.problem and not observation.component:
        raise ValueError(meaning.problem)
    time = time_of(observation)
    day = parse_day(time)
    if observation.component:
        _read_components(observation, meaning, day, time, record, vocabulary)
    for match in meaning.measures:
        if match.valueset not in PRESSURES:
            record.entries[match.valueset].append(
                reading(observation, observation, match, day, time)
            )
        elif not observation.component or (
            observation.valueQuantity and match.valueset != "bp_panel"
        ):
            circumstance = meaning.circumstance or posture(observation)
            read_pressure(observation, observation, match, circumstance, day, time, record)
    if meaning.says_more or observation.valueCodeableConcept:
        read_findings(observation, meaning, day, time, record, vocabulary)


def time_of(observation: fhir.Observation) -> str:
    return (
        observation.effectiveDateTime
        or observation.effectiveInstant
        or observation.effectivePeriod.start
        or observation.effectivePeriod.end
        or _last_timed(observation.effectiveTiming)
        or observation.issued
    )


def _last_timed(timing: fhir.Timing | None) -> str:
    if timing is None:
        return ""
    bounds = timing.repeat.boundsPeriod if timing.repeat else fhir.NO_PERIOD
    return max(timing.event, default=bounds.start or bounds.end)


def _is_registered_with_result(observation: fhir.Observation) -> bool:
    """That status means "no result yet", but some sources never move on from it."""
    parts: list[fhir.Observation | fhir.Component] = [observation, *observation.component]
    return observation.status == "registered" and any(
        part.valueQuantity or part.valueCodeableConcept or other_value(part) for part in parts
    )


def _about_another(observation: fhir.Observation) -> bool:
    """Whether its focus is a fetus, a relative, a device or the like."""

    def whom(reference: fhir.Reference) -> str:
        return References().id_of(reference.reference, "Patient") or reference.reference

    return any(
        whom(each) != whom(observation.subject) and "Condition/" not in each.reference
        for each in observation.focus
    )


def _read_components(
    observation: fhir.Observation,
    panel: Meaning,
    day: date,
    time: str,
    record: Record,
    vocabulary: Vocabulary,
) -> None:
    circumstance = panel.circumstance or posture(observation)
    for component in observation.component:
        meaning = vocabulary.meaning_of(bytes(component.code))
        if meaning.problem:
            raise ValueError(f"in a component, {meaning.problem}")
        if component.modifierExtension:
            raise ValueError(f"in a component, {MODIFIED}")
        if meaning is NOTHING and panel.measures:
            meaning = as_part_of(panel, component, vocabulary)
        if meaning.says_more or component.valueCodeableConcept:
            read_smoking_part(observation, panel, component, day, time, record, vocabulary)
        if meaning.findings:
            read_ticked_part(observation, component, meaning, day, record)
        for match in meaning.measures:
            if match.valueset in PRESSURES:
                taken = meaning.circumstance or circumstance
                read_pressure(observation, component, match, taken, day, time, record)
            else:
                record.entries[match.valueset].append(
                    reading(observation, component, match, day, time)
                )
