"""Record -> Findings: applies each predictor's rule, then what was entered or could not be read."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from graphlib import TopologicalSorter
from typing import Any

import msgspec
from msgspec.structs import replace

from fhir_mapping.concepts import Vocabulary
from fhir_mapping.findings import Finding, Findings, Options, Postcodes
from fhir_mapping.index_date import cut_at
from fhir_mapping.predictors import BY_NAME, PREDICTORS
from fhir_mapping.predictors.base import Evaluation, Predictor, RecordView, Result, Rule
from fhir_mapping.predictors.medicines.medications import medicine_gaps
from fhir_mapping.predictors.overrides import confirmed, implied_by, refuse_impossible_pairs
from fhir_mapping.record import Gap, Record


def _in_order_of_need() -> list[tuple[Rule[Any], Predictor | None]]:
    """Each rule after all that it uses. A shared step has no predictor."""
    order: TopologicalSorter[Predictor | Rule[Any]] = TopologicalSorter()
    waiting: list[Predictor | Rule[Any]] = [*PREDICTORS]
    while waiting:
        node = waiting.pop()
        rule = node.rule if isinstance(node, Predictor) else node
        order.add(node, *rule.steps, *(BY_NAME[name] for name in rule.uses))
        waiting += rule.steps
    return [
        (node.rule, node) if isinstance(node, Predictor) else (node, None)
        for node in order.static_order()
    ]


_ORDER = _in_order_of_need()
_UNEVALUATED: dict[str, Any] = dict.fromkeys(BY_NAME)  # holds the order in which they are shown


class _Patient(msgspec.Struct):
    evaluation: Evaluation
    gaps: list[Gap]
    present: set[str]  # the value sets in which the record has anything
    hidden: frozenset[str]  # those in which a gap might hide something


class Mapper:
    def __init__(
        self, vocabulary: Vocabulary, options: Options, postcodes: Postcodes | None = None
    ) -> None:
        self.vocabulary = vocabulary
        self.options = options
        self.postcodes = postcodes

    def find(
        self,
        record: Record,
        as_of: date,
        entered: Mapping[str, Finding],
        now: datetime | None = None,
    ) -> Findings:
        """`now` is given if the assessment date is today."""
        [findings] = self.find_each([record], as_of, entered, now)
        return findings

    def find_each(
        self,
        records: Sequence[Record],
        as_of: date,
        entered: Mapping[str, Finding],
        now: datetime | None = None,
    ) -> list[Findings]:
        patients = [self._patient(self._begin(each, as_of, entered, now)) for each in records]
        _apply_rules(patients, entered)
        found = [
            Findings(record.patient, as_of, patient.evaluation.findings, patient.gaps)
            for record, patient in zip(records, patients, strict=True)
        ]
        for findings in found if entered else ():
            refuse_impossible_pairs(findings.inputs)
        return found

    def work_out(
        self,
        step: Rule[Result],
        record: Record,
        as_of: date,
        entered: Mapping[str, Finding],
        now: datetime | None = None,
    ) -> Result:
        """The result of a step that needs no other rule, for showing the working."""
        evaluation = self._begin(record, as_of, entered, now)
        return step.find(RecordView(step, evaluation, evaluation.record.as_of))

    def _begin(
        self, record: Record, as_of: date, entered: Mapping[str, Finding], now: datetime | None
    ) -> Evaluation:
        dated = cut_at(record, as_of, now, self.vocabulary)
        classes = self.vocabulary.drug_classes
        return Evaluation(
            dated, self.options, classes, self.postcodes, entered, _UNEVALUATED.copy()
        )

    def _patient(self, evaluation: Evaluation) -> _Patient:
        record = evaluation.record
        distinct = {*map(self._as_set_up, record.gaps), *medicine_gaps(record, self.vocabulary)}
        gaps = sorted(distinct, key=lambda gap: (gap.reason, sorted(gap.valuesets)))
        present = {name for name, entries in record.entries.items() if entries}
        present.update(record.suggestions, record.prescriptions)
        hidden = frozenset().union(*(gap.valuesets for gap in gaps))
        return _Patient(evaluation, gaps, present, hidden)

    def _as_set_up(self, gap: Gap) -> Gap:
        """Depression bears on the score only where the site counts it."""
        unused = "depression_moderate_severe"
        if self.options.severe_mental_illness_includes_depression or unused not in gap.valuesets:
            return gap
        others = gap.valuesets - {unused}
        return replace(gap, valuesets=others, severity=gap.severity if others else "minor")


def _apply_rules(patients: Sequence[_Patient], entered: Mapping[str, Finding]) -> None:
    """One rule at a time for everyone, which keeps its code in the processor's cache."""
    implied = implied_by(entered)
    for rule, predictor in _ORDER:
        for patient in patients:
            evaluation = patient.evaluation
            if rule.if_nothing is not None and patient.present.isdisjoint(rule.reads):
                found = rule.if_nothing
            else:
                found = rule.find(RecordView(rule, evaluation, evaluation.record.as_of))
            if predictor is None:
                evaluation.steps[rule] = found
                continue
            name = predictor.name
            if entered and name in entered:
                found = confirmed(entered[name], found)
            elif implied and name in implied and not found.value:
                found = confirmed(Finding(True, "entered"), found)
            elif patient.hidden and not patient.hidden.isdisjoint(rule.reads):
                own = [gap for gap in patient.gaps if _could_change(gap, predictor, found)]
                found = _doubted(predictor, found, own) if own else found
            evaluation.findings[name] = found


def _could_change(gap: Gap, predictor: Predictor, finding: Finding) -> bool:
    if gap.valuesets.isdisjoint(predictor.rule.reads):
        return False
    return not (gap.read_since and predictor.is_settled(finding, gap.read_since))


def _doubted(predictor: Predictor, finding: Finding, gaps: list[Gap]) -> Finding:
    """What was not found may lie in what was not read. What was found may not be the latest."""
    if finding.status == "entered":
        return finding
    if finding.value is True:
        return replace(finding, doubts=gaps) if predictor.kind_matters else finding
    is_a_count = type(finding.value) is int
    is_a_reading = type(finding.value) is float  # it may be dangerous, whatever else was not read
    has_failed = any(gap.severity == "fatal" for gap in gaps)
    if not finding.known or is_a_count or (has_failed and not is_a_reading):
        return replace(finding, status="unavailable", doubts=gaps)
    return replace(finding, doubts=gaps)
