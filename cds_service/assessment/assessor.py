"""The one path from Records to Assessments, for one patient or thousands."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from itertools import compress
from types import MappingProxyType
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cds_service.assessment import scenarios
from cds_service.assessment.advice import in_brief, recommend
from cds_service.assessment.benefit.estimate import BenefitEstimate, estimate_benefits
from cds_service.assessment.doubt import parts_not_read, tests_to_narrow
from cds_service.assessment.guidelines import DEFAULT_GUIDELINE, exclusions
from cds_service.assessment.guidelines.base import Case, Exclusion, Guideline
from cds_service.assessment.older_readings import disclose_older_readings
from cds_service.assessment.options.prospects import prospects_of
from cds_service.assessment.recommendations import Verdict
from cds_service.assessment.results import Advice, Assessment, Benefit, Risk, ToConfirm, distinct
from cds_service.assessment.risk import life_tables
from cds_service.assessment.risk.life_tables import Followed
from cds_service.assessment.risk.model import RiskModel
from cds_service.version import __version__
from fhir_mapping.findings import Clue, Finding, Findings, Inputs
from fhir_mapping.investigations import Investigation
from fhir_mapping.predictors import BY_NAME, RULES_VERSION
from fhir_mapping.predictors.evaluate import Mapper
from fhir_mapping.record import Record

if TYPE_CHECKING:
    from cds_service.assessment.benefit.fitted import FittedModel


def now_if_today(as_of: date) -> datetime | None:
    """The only look at the clock: elsewhere on Earth, today may already be tomorrow."""
    return datetime.now(UTC) if as_of == date.today() else None


class Assessor:
    def __init__(
        self, mapper: Mapper, guideline: Guideline, fitted: "FittedModel | None" = None
    ) -> None:
        self.mapper = mapper
        self.guideline = guideline
        self.fitted = fitted
        self.vocabulary = mapper.vocabulary
        self.versions = self._versions()
        self._members = {
            model: Assessor(mapper, replace(guideline, risk_model=model), fitted)
            for model in guideline.risk_model.members
        }

    def _versions(self) -> dict[str, str]:
        options = self.mapper.options
        rules = f"{RULES_VERSION}+{options.medication_rule}"
        if options.severe_mental_illness_includes_depression:
            rules += ".depression"
        versions = {
            "software": __version__,
            "valuesets": self.vocabulary.index.version,
            "rules": rules,
        }
        if self.guideline.id != DEFAULT_GUIDELINE:
            versions["guideline"] = self.guideline.id
        if digest := self.guideline.risk_model.digest:
            versions["risk_model"] = digest
        if region := self.guideline.risk_model.calibration:
            versions["risk_region"] = region
        if self.fitted:
            versions["benefit_model"] = self.fitted.digest
        return versions

    def assess(
        self,
        records: Sequence[Record],
        as_of: date,
        entered: Mapping[str, Finding] = MappingProxyType({}),
    ) -> list[Assessment]:
        now = now_if_today(as_of)
        judged = self.judge(self.mapper.find_each(records, as_of, entered, now))
        for assessment, record in zip(judged, records, strict=True):
            assessment.paperwork = record.paperwork
        return judged

    def judge(self, found: Sequence[Findings]) -> list[Assessment]:
        """Each model takes all of its patients at once."""
        model = self.guideline.risk_model
        if model.member_for:
            return self._each_by_their_own([model.member_for(each.inputs) for each in found], found)
        patients = [
            disclose_older_readings(each.updated(model.assume(each.inputs)), model.measured)
            for each in found
        ]
        from_all = [exclusions.from_every_model(each) for each in patients]
        from_score = [
            exclusion or self._exclusion_from_score(each.inputs)
            for each, exclusion in zip(patients, from_all, strict=True)
        ]
        risks = iter(scenarios.score(model, _included(patients, from_score)))
        on_target = self.guideline.phrases.on_120_target
        estimates = iter(estimate_benefits(_included(patients, from_all), self.fitted, on_target))
        assessments = []
        for findings, general, exclusion in zip(patients, from_all, from_score, strict=True):
            risk = self._no_risk(exclusion) if exclusion else next(risks)
            estimate = _no_benefit(general) if general else next(estimates)
            for result in (risk, estimate.benefit):
                _allow_for_parts_not_read(findings, result)
            classes = self.vocabulary.drug_classes
            case = Case(findings, findings.inputs, risk, exclusion, self.guideline, classes)
            assessments.append(self._assessment(case, estimate, general))
        return assessments

    def _each_by_their_own(
        self, models: list[RiskModel], found: Sequence[Findings]
    ) -> list[Assessment]:
        """In a family, each patient is judged as if the guideline had only their equation."""
        judged = {
            member: iter(assessor.judge(list(compress(found, (x is member for x in models)))))
            for member, assessor in self._members.items()
            if member in models
        }
        return [next(judged[model]) for model in models]

    def _exclusion_from_score(self, inputs: Inputs) -> Exclusion | None:
        model = self.guideline.risk_model
        for excluded in self.guideline.exclusions:
            if exclusion := excluded(inputs, model):
                return exclusion
        return exclusions.lacking_measurements(inputs, model, self.guideline.region)

    def _no_risk(self, exclusion: Exclusion) -> Risk:
        model = self.guideline.risk_model
        return Risk(
            model=model.id,
            status=exclusion.status,
            reasons=exclusion.reasons,
            blanks=list(exclusion.blanks),
            disclaimer=model.equation.disclaimer,
        )

    def _assessment(
        self, case: Case, estimate: BenefitEstimate, from_all: Exclusion | None
    ) -> Assessment:
        findings, recommendations = case.findings, recommend(case)
        advice = in_brief(recommendations, self.guideline)
        if self.fitted:
            self.fitted.sign(estimate.benefit)
        recurrence, lifetime = _beside_the_score(case, from_all)
        prospects = prospects_of(case, recommendations, estimate.benefit, recurrence, lifetime)
        return Assessment(
            patient=findings.patient,
            as_of=findings.as_of,
            risk=case.risk,
            recurrence=recurrence.projection,
            lifetime=lifetime.projection,
            benefit=estimate.benefit,
            advice=advice,
            options=prospects.options(),
            prospects=prospects,
            inputs={**findings.inputs, **estimate.assumed},
            to_confirm=_to_confirm(findings.inputs, self.guideline.risk_model.unused),
            gaps=findings.gaps,
            versions=self.versions,
            guideline=self.guideline,
            case=case,
            recommendations=recommendations,
            tests_missing=_worth_asking_for(case, advice, estimate),
        )


def _included(patients: Sequence[Findings], excluded: list[Exclusion | None]) -> list[Findings]:
    return [each for each, exclusion in zip(patients, excluded, strict=True) if exclusion is None]


def _beside_the_score(case: Case, from_all: Exclusion | None) -> tuple[Followed, Followed]:
    """The risk of another event, and that over a lifetime."""
    if from_all:
        recurrence, lifetime = (
            life_tables.without_a_number(model, from_all.status, *from_all.reasons)
            for model in (life_tables.RECURRENCE, life_tables.LIFETIME)
        )
        return recurrence, lifetime
    own = case.risk.long_term()
    return life_tables.recurrence(case), Followed(own) if own else life_tables.lifetime(case)


def _worth_asking_for(case: Case, advice: Advice, estimate: BenefitEstimate) -> list[Investigation]:
    """Nothing, for someone who is below the threshold whatever their blanks hold."""
    if advice.verdict == Verdict.BELOW_THRESHOLD and case.risk.blanks:
        return []
    return [*tests_to_narrow(case.risk.blanks, case.inputs), *estimate.tests]


def _no_benefit(exclusion: Exclusion) -> BenefitEstimate:
    return BenefitEstimate(Benefit(status=exclusion.status, reasons=exclusion.reasons))


def _allow_for_parts_not_read(findings: Findings, result: Risk | Benefit) -> None:
    if result.status == "scored" and (unread := parts_not_read(findings.gaps)):
        result.reasons = list(dict.fromkeys((*result.reasons, *unread)))
        result.estimated = True


def _to_confirm(inputs: Inputs, unused: tuple[str, ...]) -> list[ToConfirm]:
    """Possible cardiovascular disease comes first: it would rule the score out."""
    if inputs["prior_cvd"].value:
        unused = tuple(name for name in unused if name not in life_tables.RECURRENCE_FLAGS)
    names = [
        name
        for name, finding in inputs.items()
        if finding.to_confirm and name not in unused and not BY_NAME[name].asked_elsewhere
    ]
    listed = []
    for name in sorted(names, key=lambda name: name != "prior_cvd"):
        by_event = {id(each.event): each for each in inputs[name].to_confirm}
        for event in distinct(each.event for each in inputs[name].to_confirm):
            entry = by_event[id(event)]
            listed.append(ToConfirm(name, event, entry.reason, isinstance(entry, Clue)))
    return listed
