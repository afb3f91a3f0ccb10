"""Kidney disease as it is coded, and as the series of results shows it."""

from collections.abc import Iterator

from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics.dangers import gets_adult_warnings
from cds_service.assessment.recommendations import Action, Guidance, Recommendation, Topic, Urgency
from fhir_mapping.findings import Finding
from fhir_mapping.investigations import KIDNEY_FUNCTION, URINE_ALBUMIN
from fhir_mapping.units import ALBUMIN_RATIO, UnitSystem

LOW_EGFR = 60

_KIDNEY_FAILURE_EGFR = 15
_STAGED = ("stage3", "stage4", "stage5", "dialysis", "transplant")
_ROUNDING = 1e-9  # of a value that was converted from another unit
_INPUTS = ("kidney_results", "egfr", "urine_albumin_ratio")

FALLING_FAST = Guidance(
    Topic.KIDNEY,
    "An eGFR from the last three months is under 60 and two fifths below the result before it, or "
    "is under 15 with no diagnosis of stage 4 or 5",
    Action.REFER,
    "Assess today for acute kidney injury, and review the medicines.",
    urgency=Urgency.TODAY,
)
FELL_FAST = Guidance(
    Topic.KIDNEY,
    "The latest eGFR shows such a fall or is that low, but is over three months old",
    Action.MEASURE,
    "Repeat it within the week.",
    urgency=Urgency.WEEK,
)
PROGRESSING = Guidance(
    Topic.KIDNEY,
    "Within a year, the eGFR has had a sustained fall of 15, or of a quarter and into a lower "
    "category",
    Action.REFER,
    "Review the medicines, and consider specialist assessment.",
    "NICE NG203",
    borrowed_from="NICE",
)
PERSISTENT = Guidance(
    Topic.KIDNEY,
    "Results have been abnormal for three months or more, and there is no diagnosis",
    Action.CONFIRM,
    "This has lasted three months or more: confirm and record chronic kidney disease.",
)
SINGLE = Guidance(
    Topic.KIDNEY,
    "A result is abnormal but not shown to persist, and there is no diagnosis",
    Action.MEASURE,
    "Repeat it: if it persists, a score alone does not decide treatment.",
)
CONTRADICTED = Guidance(
    Topic.KIDNEY,
    "Kidney disease is coded, but results since then are normal",
    Action.CONFIRM,
    "Check whether the diagnosis still holds.",
)


def is_coded(case: Case) -> bool:
    """Stage 3 to 5. A score may also count major renal disease, which the guidelines do not."""
    kidneys = case.inputs["chronic_kidney_disease"]
    return kidneys.has(*_STAGED) or bool(kidneys.value and kidneys.status == "entered")


def is_contradicted(case: Case) -> bool:
    return is_coded(case) and bool(case.inputs["chronic_kidney_disease"].to_confirm)


def has_kidney_disease(case: Case) -> bool:
    """By a diagnosis that stands, or by results that persist and that no user has ruled out."""
    if is_coded(case):
        return not is_contradicted(case)
    ruled_out = case.inputs["chronic_kidney_disease"].status == "entered"
    persists = case.inputs["kidney_results"].value in ("persistent", "progressing")
    return persists and not ruled_out and bool(abnormal_results(case))


def may_have_kidney_disease(case: Case) -> bool:
    return is_contradicted(case) or bool(abnormal_results(case))


def has_albuminuria(ratio: Finding, start: float) -> bool:
    """A result such as "<30" is a normal one, and ">3" an abnormal one, in either country."""
    if not ratio.known or ratio.comparator.startswith("<"):
        return False
    return ratio.comparator.startswith(">") or ratio.value >= start - _ROUNDING


def abnormal_results(case: Case) -> list[str]:
    """Each in words, with its date."""
    egfr, albumin, signs = case.inputs["egfr"], case.inputs["urine_albumin_ratio"], []
    if egfr.known and egfr.value < LOW_EGFR:
        # Cut, not rounded, so that 59.6 is not shown as a normal 60.
        rate = f"{egfr.comparator}{egfr.value:.0f}" if egfr.comparator else int(egfr.value)
        signs.append(f"eGFR {rate} ({egfr.day or 'entered'})")
    region = case.guideline.region
    if has_albuminuria(albumin, region.albuminuria):
        unit = ALBUMIN_RATIO.display_unit(region.units)
        if region.units is UnitSystem.CONVENTIONAL:
            unit = unit._replace(decimals=0)
        value = albumin.comparator + unit.format(albumin.value)
        signs.append(f"ACR {value} ({albumin.day or 'entered'})")
    return signs


def kidneys(case: Case) -> Iterator[Recommendation]:
    if not gets_adult_warnings(case.inputs):
        return
    if is_failing(case):
        guidance = FALLING_FAST if case.is_within(case.inputs["egfr"].day, 3) else FELL_FAST
        finding = f"Kidney function has fallen to {abnormal_results(case)[0]}"
        yield guidance.given(finding, tests=[KIDNEY_FUNCTION], inputs=_INPUTS)
    elif not case.gets_a_plan:
        return
    elif case.inputs["kidney_results"].value == "progressing" and abnormal_results(case):
        finding = f"Kidney function is falling steadily: {abnormal_results(case)[0]}"
        yield PROGRESSING.given(finding, inputs=_INPUTS)
    elif is_contradicted(case):
        finding = "Kidney disease is coded, but later results are normal"
        yield CONTRADICTED.given(
            finding,
            questions=["chronic_kidney_disease"],
            inputs=("chronic_kidney_disease", *_INPUTS),
        )
    elif not is_coded(case) and (signs := " and ".join(abnormal_results(case))):
        finding = f"{signs}, with no stage 3-5 diagnosis"
        if has_kidney_disease(case):
            yield PERSISTENT.given(finding, inputs=_INPUTS)
        else:
            yield SINGLE.given(finding, tests=[KIDNEY_FUNCTION, URINE_ALBUMIN], inputs=_INPUTS)


def is_failing(case: Case) -> bool:
    egfr = case.value("egfr")
    if (
        not egfr
        or egfr >= LOW_EGFR
        or case.inputs["chronic_kidney_disease"].has("stage5", "dialysis")
    ):
        return False
    is_new_failure = egfr < _KIDNEY_FAILURE_EGFR and not case.inputs["chronic_kidney_disease"].has(
        "stage4"
    )
    return is_new_failure or case.inputs["kidney_results"].value == "falling"
