"""Reads an Observation into a Record: a measurement, a pressure, or a finding."""

import re
from datetime import date
from functools import lru_cache

from msgspec.structs import replace

from fhir_mapping.concepts import (
    NOTHING,
    PALLIATIVE,
    PRESSURES,
    Meaning,
    Vocabulary,
    circumstance_in,
)
from fhir_mapping.dates import day_if_valid, parse_day, parse_last_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_concept, decode_part
from fhir_mapping.fhir.mending import NUMBER, as_number
from fhir_mapping.fhir.references import References
from fhir_mapping.readers.statuses import MODIFIED, VOID
from fhir_mapping.record import Entry, Match, Record
from valuesets.result_names import names_something_else

_NO = re.compile(r"\b(no|not|none|never|absent|negative|false|denie[sd]|ruled out|excluded)\b")
_PLAIN_NO = re.compile(
    rf"(?:{_NO.pattern}|\b(?:known|present|found|detected|history|qualifier|value)\b|\W)+"
)
# In a comment, "above target" and "advised home monitoring" do not say how it was taken.
_HOME = "264362003"  # SNOMED CT
_REMARK = re.compile(
    r"\b(above|below|over|under|on|off|at|to|within|of) (\w+ )?(target|goal)\b"
    r"|\b(advis|arrang|request|recheck|repeat|consider)[^.;]*",
    re.IGNORECASE,
)
_YES = re.compile(r"\b(yes|present|positive|true|confirmed)\b")
_IN_A_FORM = "it is only a yes in a form"
_NOT_UNDERSTOOD = "its answer is not understood"
# HL7's ObservationInterpretation: negative, not detected, non-reactive.
_NEGATIVE = {"neg", "nd", "nr"}
# Indeterminate, equivocal, and normal, which a disease is not.
_UNCLEAR = {"ind", "e", "n"}
_IN_WORDS = fhir.Quantity()  # a result that was given, but not as a number
_FLAG = r"[(\[]?(?:hh?|ll?|high|low|\*)[)\]]?"  # a laboratory's, as in "6.2 H"
_TYPED_RESULT = re.compile(
    rf"([<>]=?)? ?({NUMBER})"
    rf"(?: ?(?!{_FLAG}$)((?:int[a-z.]{{0,10}} )?[%a-zµμ][^ ]{{0,20}}))?(?: ?{_FLAG})?",
    re.IGNORECASE,
)
# Yes and no in SNOMED CT and in LOINC, which often come without their words.
_CODED_ANSWERS = {"373066001": "yes", "LA33-6": "yes", "373067005": "no", "LA32-8": "no"}
_CODED_ANSWERS["10828004"] = "positive"
_REVISIONS = {"registered": -1, "preliminary": -1, "amended": 1, "corrected": 1}
_ARMS = {"368208006": "left", "368209003": "right"}  # SNOMED CT's upper arms
_SIDE = re.compile(r"\b(left|right)\b")
_LEG = re.compile(r"\b(leg|thigh|calf|ankle|toe|lower (limb|extremity))\b")
_SHORTEST_HABIT = 180  # days: a shorter period may be the visit or stay at which it was noted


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
    time = (
        observation.effectiveDateTime
        or observation.effectiveInstant
        or observation.effectivePeriod.start
        or observation.effectivePeriod.end
        or _last_timed(observation.effectiveTiming)
        or observation.issued
    )
    day = parse_day(time)
    if observation.component:
        _read_components(observation, meaning, day, time, record, vocabulary)
    for match in meaning.measures:
        if match.valueset not in PRESSURES:
            quantity = observation.valueQuantity or _other_value(observation)
            revision = _REVISIONS.get(observation.status, 0)
            entry = Entry("Observation", observation.id, match, day, time, quantity, revision)
            record.entries[match.valueset].append(entry)
        elif not observation.component or (
            observation.valueQuantity and match.valueset != "bp_panel"
        ):
            circumstance = meaning.circumstance or _posture(observation)
            _read_pressure(observation, observation, match, circumstance, day, time, record)
    if meaning.says_more or observation.valueCodeableConcept:
        _read_findings(observation, meaning, day, time, record, vocabulary)


def _last_timed(timing: fhir.Timing | None) -> str:
    if timing is None:
        return ""
    bounds = timing.repeat.boundsPeriod if timing.repeat else fhir.NO_PERIOD
    return max(timing.event, default=bounds.start or bounds.end)


def _is_registered_with_result(observation: fhir.Observation) -> bool:
    """That status means "no result yet", but some sources never move on from it."""
    parts: list[fhir.Observation | fhir.Component] = [observation, *observation.component]
    return observation.status == "registered" and any(
        part.valueQuantity or part.valueCodeableConcept or _other_value(part) for part in parts
    )


def _about_another(observation: fhir.Observation) -> bool:
    """Whether its focus is a fetus, a relative, a device or the like."""

    def whom(reference: fhir.Reference) -> str:
        return References().id_of(reference.reference, "Patient") or reference.reference

    return any(
        whom(each) != whom(observation.subject) and "Condition/" not in each.reference
        for each in observation.focus
    )


def _count(part: fhir.Observation | fhir.Component) -> fhir.Quantity | None:
    return None if part.valueInteger is None else fhir.Quantity(float(part.valueInteger))


def _other_value(part: fhir.Observation | fhir.Component) -> fhir.Quantity | None:
    """A result in a form that gives no number must not pass for a test that gave no result."""
    if part.valueRatio:
        return _divided(part.valueRatio)
    if not part.valueString:
        return _IN_WORDS if part.valueRange or part.valueCodeableConcept else _count(part)
    if typed := _TYPED_RESULT.fullmatch(part.valueString.strip()):
        comparator, number, unit = typed.groups("")
        return fhir.Quantity(as_number(number), unit=unit, comparator=comparator)
    return _IN_WORDS


def _divided(ratio: fhir.Ratio) -> fhir.Quantity:
    over, under = ratio.numerator, ratio.denominator
    if over.value is None or not under.value or under.comparator:
        return _IN_WORDS
    units = [each.code or each.unit for each in (over, under)]
    unit = "1" if units[0] == units[1] else "/".join(units)
    return fhir.Quantity(over.value / under.value, unit=unit, comparator=over.comparator)


def _read_components(
    observation: fhir.Observation,
    panel: Meaning,
    day: date,
    time: str,
    record: Record,
    vocabulary: Vocabulary,
) -> None:
    circumstance = panel.circumstance or _posture(observation)
    for component in observation.component:
        meaning = vocabulary.meaning_of(bytes(component.code))
        if meaning.problem:
            raise ValueError(f"in a component, {meaning.problem}")
        if component.modifierExtension:
            raise ValueError(f"in a component, {MODIFIED}")
        if meaning is NOTHING and panel.measures:
            meaning = _as_part_of(panel, component, vocabulary)
        if meaning.says_more or component.valueCodeableConcept:
            _read_smoking_part(observation, panel, component, day, time, record, vocabulary)
        if meaning.findings and _says_yes(component) and not _asks_about_another(observation):
            record.suggestions += [
                Entry("Observation", observation.id, match, day, doubt=_IN_A_FORM)
                for match in meaning.findings
                if match.valueset != "smoking" and match.category not in ("resolved", "ended")
            ]
        for match in meaning.measures:
            if match.valueset in PRESSURES:
                taken = meaning.circumstance or circumstance
                _read_pressure(observation, component, match, taken, day, time, record)
            else:
                quantity = component.valueQuantity or _other_value(component)
                revision = _REVISIONS.get(observation.status, 0)
                entry = Entry("Observation", observation.id, match, day, time, quantity, revision)
                record.entries[match.valueset].append(entry)


def _as_part_of(panel: Meaning, component: fhir.Component, vocabulary: Vocabulary) -> Meaning:
    """Within a blood pressure, the bare word "systolic" is name enough."""
    if panel.measures[0].valueset != "bp_panel" or not component.valueQuantity:
        return NOTHING
    code = decode_concept(bytes(component.code))
    name = code.wording.partition(";")[0]
    meaning = vocabulary.meaning(replace(code, text=f"{name} blood pressure"))
    return NOTHING if meaning.measures and meaning.measures[0].valueset == "bp_panel" else meaning


def _read_smoking_part(
    observation: fhir.Observation,
    panel: Meaning,
    component: fhir.Component,
    day: date,
    time: str,
    record: Record,
    vocabulary: Vocabulary,
) -> None:
    """Reads a component about smoking as if it were an Observation of its own."""
    if _is_smoking(panel.findings) or _is_smoking(_answered(observation, vocabulary)):
        return  # beside a status it is a detail, such as what an ex-smoker used to smoke
    meaning = vocabulary.meaning_of(bytes(component.code))
    has_status = _is_smoking(_answered(component, vocabulary))
    if has_status and panel.question == "smoking" and not meaning.says_more:
        wording = decode_concept(bytes(component.code)).wording
        meaning = meaning if names_something_else(wording) else panel
    has_answer = component.valueCodeableConcept or component.valueString
    is_asked = meaning.question == "smoking" and has_answer
    is_stated = _is_smoking(meaning.findings) and (has_answer or component.valueQuantity)
    if has_status or is_asked or is_stated:
        part = replace(
            observation,
            code=component.code,
            component=(),
            valueCodeableConcept=component.valueCodeableConcept,
            valueString=component.valueString,
            valueQuantity=component.valueQuantity,
        )
        _read_findings(part, meaning, day, time, record, vocabulary)


def _answered(part: fhir.Observation | fhir.Component, vocabulary: Vocabulary) -> tuple[Match, ...]:
    answer = part.valueCodeableConcept
    return vocabulary.meaning(answer).findings if answer else ()


def _is_smoking(matches: tuple[Match, ...]) -> bool:
    return any(match.valueset == "smoking" for match in matches)


def _read_period(observation: fhir.Observation, entry: Entry) -> None:
    """A period of smoking ends when they stopped. One with no end held when it was issued."""
    period = observation.effectivePeriod
    if period is fhir.NO_PERIOD or entry.match.valueset != "smoking":
        return
    if not period.end:
        entry.active, entry.recorded = True, day_if_valid(observation.issued)
    elif ((end := parse_last_day(period.end)) - parse_day(period.start)).days >= _SHORTEST_HABIT:
        entry.resolved_on = end


def _said(part: fhir.Observation | fhir.Component) -> str:
    answer = part.valueCodeableConcept
    if not answer:
        return part.valueString.lower()
    coded = (_CODED_ANSWERS[each.code] for each in answer.coding if each.code in _CODED_ANSWERS)
    return answer.wording.lower() or next(coded, "")


def _posture(observation: fhir.Observation) -> str:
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


def _read_pressure(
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
    quantity = part.valueQuantity or _other_value(part)
    if match.valueset == "bp_panel":
        # A panel with no components is a mere heading, unless it holds "140/90" in some form.
        if not quantity or observation.valueCodeableConcept:
            return
        match, quantity = replace(match, valueset="systolic_bp"), _IN_WORDS
    encounter = observation.encounter.reference or observation.context.reference
    revision = _REVISIONS.get(observation.status, 0)
    record.entries[match.valueset].append(
        Entry("Observation", observation.id, match, day, time, quantity, revision, encounter, limb)
    )


@lru_cache(maxsize=256)
def _limb(site: bytes) -> str:
    """The side of an arm, or "leg", or else nothing."""
    concept = decode_part(site, fhir.Concept) or fhir.NO_CONCEPT
    if _LEG.search(wording := concept.wording.lower()):
        return "leg"
    sides = {_ARMS[each.code] for each in concept.coding if each.code in _ARMS}
    sides.update(_SIDE.findall(wording))
    return sides.pop() if len(sides) == 1 else ""


def _read_findings(
    observation: fhir.Observation,
    meaning: Meaning,
    day: date,
    time: str,
    record: Record,
    vocabulary: Vocabulary,
) -> None:
    """The finding is the code itself (UK records), or the answer to the code's question."""
    answer = observation.valueCodeableConcept
    reply = vocabulary.meaning(answer) if answer else NOTHING
    answered = reply.findings
    if answered and answered[0].valueset == meaning.question and len(answered) == 1:
        entry = Entry("Observation", observation.id, answered[0], day, time)
        _read_period(observation, entry)
        record.entries[meaning.question].append(entry)  # by far the commonest case
        return
    said = _said(observation)
    if meaning.question == PALLIATIVE:
        if _says_yes(observation):
            care = _as_asked(observation, PALLIATIVE, "yes")
            record.entries[PALLIATIVE].append(Entry("Observation", observation.id, care, day, time))
        return
    if meaning.question not in ("", "smoking") and observation.valueBoolean:
        said = "yes"
    if meaning.question == "smoking" and not answer and said:
        reply = vocabulary.meaning(fhir.Concept(text=said))
    # Some codes are used both as a finding and as a question, and then the answer prevails.
    asked = {meaning.question, "pregnancy", *(match.valueset for match in meaning.findings)}
    if meaning.question == "ethnicity":
        asked.add("trial_ethnicity")
    if answered and _says_they_smoke(observation, answered):
        asked.add("smoking")
    accepted = [match for match in answered if match.valueset in asked]
    doubt = meaning.doubt
    if not accepted:
        if meaning.question and not meaning.findings and (answer or said):
            coding = answer.coding[0] if answer and answer.coding else fhir.Coding()
            unread = Match(meaning.question, "question", coding.system, coding.code, said)
            entry = Entry("Observation", observation.id, unread, day, doubt=_NOT_UNDERSTOOD)
            record.entries[meaning.question].append(entry)
        if observation.valueBoolean is False or (_NO.search(said) and _PLAIN_NO.fullmatch(said)):
            return
        if _NO.search(said) or (answer and not _YES.search(said)):
            doubt = _NOT_UNDERSTOOD
        interpretations = _interpretations(observation)
        if interpretations & _NEGATIVE:
            return
        if reason := _leaves_it_open(observation, interpretations, meaning):
            record.suggestions += [
                Entry("Observation", observation.id, match, day, time, doubt=reason)
                for match in (*meaning.findings, *meaning.suggestions)
                if match.category not in ("resolved", "ended")
            ]
            return
    quantity = observation.valueQuantity or _count(observation)
    for match in accepted or meaning.findings:
        entry = Entry("Observation", observation.id, match, day, time, quantity, doubt=doubt)
        _read_period(observation, entry)
        record.entries[match.valueset].append(entry)
    # A disease as the answer to a question that we do not know may be anyone's, or a mere worry.
    hinted = [match for match in reply.suggestions if match.valueset == meaning.question]
    if reply.suggestions and not meaning.question and not _asks_about_another(observation):
        hinted = [*reply.suggestions]
    unsure = () if accepted else (*answered, *hinted)
    if meaning.question == "smoking" and not accepted and _says_yes(observation):
        unsure = (_as_asked(observation, "smoking", "suggested"),)
    elif not (quantity or observation.component or (meaning.question and (answer or said))):
        unsure = unsure if accepted else (*unsure, *meaning.suggestions)
    record.suggestions += [Entry("Observation", observation.id, match, day) for match in unsure]


def _says_they_smoke(observation: fhir.Observation, answered: tuple[Match, ...]) -> bool:
    """Such an answer counts under any question that is not about someone else."""
    levels = {match.category for match in answered if match.valueset == "smoking"}
    if not levels - {"non", "former"}:
        return False
    return not _asks_about_another(observation)


def _asks_about_another(observation: fhir.Observation) -> bool:
    return names_something_else(decode_concept(bytes(observation.code)).wording)


def _says_yes(part: fhir.Observation | fhir.Component) -> bool:
    said = _said(part)
    return bool(part.valueBoolean or (_YES.search(said) and not _NO.search(said)))


def _as_asked(observation: fhir.Observation, valueset: str, category: str) -> Match:
    """A yes has no code of its own worth citing, so the question stands for it."""
    code = decode_concept(bytes(observation.code))
    coding = code.coding[0] if code.coding else fhir.Coding()
    return Match(valueset, category, coding.system, coding.code, code.text or coding.display)


def _interpretations(observation: fhir.Observation) -> set[str]:
    """Their codes in lower case. Words that plainly say no count as the code for negative."""
    if observation.interpretation == fhir.NOT_SENT:
        return set()
    concepts = decode_part(observation.interpretation, list[fhir.Concept])
    if concepts is None:
        concepts = [decode_concept(bytes(observation.interpretation))]
    codes = {coding.code.lower() for concept in concepts for coding in concept.coding}
    words = " ".join(concept.wording.lower() for concept in concepts)
    return codes | {"neg"} if _NO.search(words) and _PLAIN_NO.fullmatch(words) else codes


def _leaves_it_open(
    observation: fhir.Observation, interpretations: set[str], meaning: Meaning
) -> str:
    """Why an Observation that is coded as a finding does not assert it, if it does not."""
    if observation.valueBoolean or observation.valueCodeableConcept:
        return ""
    if observation.dataAbsentReason or observation.valueBooleanElement:
        return "its answer is missing"
    if any(match.valueset == "smoking" for match in meaning.findings):
        return ""  # not smoking is normal, and a number is an amount
    if interpretations & _UNCLEAR:
        return "its result is marked as normal or unclear"
    count = observation.valueQuantity or _count(observation)
    return "its value is zero" if count and count.value == 0 else ""
