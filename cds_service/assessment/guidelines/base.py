"""What a guideline consists of. None has a default, so none speaks with another's voice."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cds_service.assessment.recommendations import Recommendation, Verdict
from cds_service.assessment.results import Risk, Status
from cds_service.assessment.risk.model import RiskModel
from cds_service.assessment.risk.stand_ins import ADULT
from fhir_mapping.dates import months_before
from fhir_mapping.findings import Findings, Inputs, any_holds
from fhir_mapping.investigations import Investigation
from fhir_mapping.predictors import BY_NAME
from fhir_mapping.units import UnitSystem


class Exclusion(NamedTuple):
    """Why there is no score."""

    status: Status
    verdict: Verdict
    reasons: list[str]
    blanks: Sequence[str] = ()  # the measurements that would lift it


class Region(NamedTuple):
    units: UnitSystem
    order_systems: tuple[str, ...]  # the URIs of the code systems in which an order is written
    albuminuria: float  # in mg/mmol: each rounds its start in its own unit
    test_names: Mapping[Investigation, str]  # where its clinicians call a test by another name
    recurrence_calibration: str  # as that equation names the region
    lifetime_calibration: str | None  # None where that equation was not calibrated

    def name_of(self, test: Investigation) -> str:
        return self.test_names.get(test, test.name)

    def names_of(self, tests: Iterable[Investigation]) -> str:
        return " and ".join(map(self.name_of, tests))


class Case(msgspec.Struct, frozen=True):
    """What a topic judges."""

    findings: Findings
    inputs: Inputs  # those of the findings
    risk: Risk
    exclusion: Exclusion | None
    guideline: "Guideline"
    drug_classes: Mapping[str, str]

    @property
    def age(self) -> int:
        age: int = self.inputs["age"].value
        return age

    @property
    def gets_a_plan(self) -> bool:
        """A living adult whose record was read, outside palliative care."""
        return (
            not self.has("deceased", "palliative_care")
            and (self.inputs["age"].value or 0) >= ADULT
            and not any(gap.severity == "fatal" for gap in self.findings.gaps)
        )

    def has(self, *names: str) -> bool:
        return any_holds(self.inputs, names)

    def value(self, name: str, months: int | None = None) -> float | None:
        """A measurement, if it is known and is from the last so many months."""
        finding = self.inputs[name]
        if not finding.known or (months and not self.is_within(finding.day, months)):
            return None
        value: float = finding.value
        return value

    def is_within(self, day: date | None, months: int) -> bool:
        """A value with no day was entered, and so is today's."""
        return day is None or day >= months_before(self.findings.as_of, months)

    def shown(self, name: str) -> str:
        """A measurement in the region's unit."""
        finding = self.inputs[name]
        unit = BY_NAME[name].display_unit(self.guideline.region.units)
        return finding.comparator + unit.format(finding.value)

    def limit(self, name: str, value: float) -> tuple[str, str]:
        """A target or a threshold in the region's unit: the number, and the unit's label."""
        unit = BY_NAME[name].display_unit(self.guideline.region.units)
        return f"{unit.shown(value):.{unit.decimals}f}", unit.label

    def dated(self, name: str) -> str:
        return f"{self.shown(name)} ({self.inputs[name].day or 'entered'})"

    def due(self, months: int, *tests: Investigation) -> list[Investigation]:
        """Those of these tests that have no result from the last so many months."""
        return [test for test in tests if self.value(test.id, months) is None]


class Phrases(NamedTuple):
    """What a page or a report says of the guideline outside any recommendation."""

    on_120_target: str
    on_120_target_for_patients: str


class Guideline(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    id: str
    authority: str
    risk_model: RiskModel
    region: Region
    threshold: int | None  # the ten-year risk, in percent, from which it advises a statin
    exclusions: Sequence[Callable[[Inputs, RiskModel], Exclusion | None]]  # the first that fits
    topics: Sequence[Callable[[Case], Iterable[Recommendation]]]  # in the order of their lines
    phrases: Phrases
    takes_site_model: bool  # whether a site's own equation may take the place of its model

    def code_for(self, verdict: Verdict) -> str:
        """As the JSON and the table have it."""
        too_old = f"over_{self.risk_model.equation.ages[-1]}"
        return too_old if verdict is Verdict.TOO_OLD else verdict.value

    def with_model(self, model: RiskModel) -> "Guideline":
        """The threshold was set for the guideline's own model, so it does not carry over."""
        return replace(self, risk_model=model, threshold=None)
