"""What the record leaves open. A verdict is firm only if it holds however that turns out."""

from collections.abc import Iterable

from fhir_mapping.findings import Finding, Findings, Inputs
from fhir_mapping.investigations import SMOKING_AMOUNT, SMOKING_HISTORY, Investigation
from fhir_mapping.predictors import tests_for
from fhir_mapping.predictors.smoking import CURRENT_SMOKER
from fhir_mapping.record import Gap

# Were one of these true, there would be no score to act on.
WOULD_END_THE_SCORE = ("prior_cvd", "familial_hypercholesterolaemia", "palliative_care", "deceased")
_END_THE_PLAN = {"death", "palliative_care"}  # value sets


def is_open(finding: Finding) -> bool:
    """Whether an entry to confirm, or one that could not be read, might change its value."""
    if not finding.doubts:
        return bool(finding.to_confirm)
    return bool(finding.to_confirm) or any(gap.casts_doubt for gap in finding.doubts)


def was_not_read(finding: Finding) -> bool:
    """Also where that is too slight a gap to cast doubt on a score."""
    return finding.status == "unavailable" or bool(finding.doubts)


def asked(inputs: Inputs, names: Iterable[str]) -> list[str]:
    """Those of these inputs that have an entry to confirm."""
    return [name for name in names if inputs[name].to_confirm]


def tests_to_narrow(blanks: Iterable[str], inputs: Inputs) -> list[Investigation]:
    """Of someone who is known to smoke, only the amount is missing."""
    tests, smoking = tests_for(blanks), inputs["smoking"]
    if smoking.value in CURRENT_SMOKER and not is_open(smoking):
        return [SMOKING_AMOUNT if test is SMOKING_HISTORY else test for test in tests]
    return tests


def partly_unreadable(findings: Findings) -> bool:
    """Anything could lie in what was not read, a dangerous value too."""
    return any(gap.casts_doubt for gap in findings.gaps)


def in_doubt(findings: Findings) -> bool:
    """Whether the score itself may not be the right guide."""
    return partly_unreadable(findings) or bool(asked(findings.inputs, WOULD_END_THE_SCORE))


def lacking_for_everyone(findings: Findings) -> list[str]:
    """What a whole table does not say. It is no reason to recall one patient before another."""
    return [gap.reason for gap in findings.gaps if gap.of_everyone]


def has_a_doubt_of_its_own(findings: Findings) -> bool:
    """As `in_doubt`, but for what everyone lacks."""
    is_unreadable = any(gap.casts_doubt and not gap.of_everyone for gap in findings.gaps)
    return is_unreadable or bool(asked(findings.inputs, WOULD_END_THE_SCORE))


def may_hide_a_need(findings: Findings) -> bool:
    """Whether what everyone lacks could call for more treatment, and not only for none."""
    return any(gap.of_everyone and gap.valuesets - _END_THE_PLAN for gap in findings.gaps)


def parts_not_read(gaps: Iterable[Gap]) -> list[str]:
    """Why the record was not read in full, if it was not."""
    return [gap.reason for gap in gaps if gap.severity == "unread"]


def doubts_about(inputs: Inputs, names: Iterable[str]) -> list[str]:
    """What could not be read and might have changed one of these inputs."""
    gaps = (gap for name in names for gap in inputs[name].doubts)
    return sorted({gap.reason for gap in gaps if gap.casts_doubt})
