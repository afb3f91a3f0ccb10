"""An Observation that states a finding, or answers a question."""

import re
from datetime import date

from msgspec.structs import replace

from fhir_mapping.concepts import NOTHING, PALLIATIVE, Meaning, Vocabulary
from fhir_mapping.dates import day_if_valid, parse_day, parse_last_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_concept, decode_part
from fhir_mapping.readers.observations.values import count_in
from fhir_mapping.record import Entry, Match, Record
from valuesets.result_names import names_something_else

_NO = re.compile(r"\b(no|not|none|never|absent|negative|false|denie[sd]|ruled out|excluded)\b")
_PLAIN_NO = re.compile(
    rf"(?:{_NO.pattern}|\b(?:known|present|found|detected|history|qualifier|value)\b|\W)+"
)
_YES = re.compile(r"\b(yes|present|positive|true|confirmed)\b")
_IN_A_FORM = "it is only a yes in a form"
_NOT_UNDERSTOOD = "its answer is not understood"
# HL7's ObservationInterpretation: negative, not detected, non-reactive.
_NEGATIVE = {"neg", "nd", "nr"}
# Indeterminate, equivocal, and normal, which a disease is not.
_UNCLEAR = {"ind", "e", "n"}
# Yes and no in SNOMED CT and in LOINC, which often come without their words.
_CODED_ANSWERS = {"373066001": "yes", "LA33-6": "yes", "373067005": "no", "LA32-8": "no"}
_CODED_ANSWERS["10828004"] = "positive"
_SHORTEST_HABIT = 180  # days: a shorter period may be the visit or stay at which it was noted


def read_findings(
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
    quantity = observation.valueQuantity or count_in(observation)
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


def read_smoking_part(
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
        read_findings(part, meaning, day, time, record, vocabulary)


def read_ticked_part(
    observation: fhir.Observation,
    component: fhir.Component,
    meaning: Meaning,
    day: date,
    record: Record,
) -> None:
    if _says_yes(component) and not _asks_about_another(observation):
        record.suggestions += [
            Entry("Observation", observation.id, match, day, doubt=_IN_A_FORM)
            for match in meaning.findings
            if match.valueset != "smoking" and match.category not in ("resolved", "ended")
        ]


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
    count = observation.valueQuantity or count_in(observation)
    return "its value is zero" if count and count.value == 0 else ""
