"""A latest potassium that is dangerous, and the drugs for pressure that may be to blame."""

from collections.abc import Iterator

from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics.dangers import gets_adult_warnings
from cds_service.assessment.guidelines.topics.pressure_drugs import RAISING_POTASSIUM, taken_of
from cds_service.assessment.recommendations import Action, Guidance, Recommendation, Topic, Urgency
from fhir_mapping.investigations import POTASSIUM

# In mmol/L: where hyperkalaemia and hypokalaemia are usually graded as moderate, and as severe.
_HIGH, _SEVERELY_HIGH = 6.0, 6.5
_LOW, _SEVERELY_LOW = 3.0, 2.5
_RECENT_MONTHS = 3
_IF_SEVERE = "At this level, assess in hospital today."

FROM_A_DRUG = Guidance(
    Topic.MEDICINE_SAFETY,
    "The latest potassium is from the last three months, and is 6.0 mmol/L or more on a drug for "
    "pressure that raises it, or under 3.0 on a thiazide",
    Action.STOP,
    "Repeat it today, and stop the drug if it is confirmed.",
    urgency=Urgency.TODAY,
)
UNEXPLAINED = Guidance(
    Topic.KIDNEY,
    "The same with no such drug. On dialysis the upper limit is 6.5",
    Action.MEASURE,
    "Repeat it today, and review the medicines.",
    urgency=Urgency.TODAY,
)
NEVER_REPEATED = Guidance(
    Topic.KIDNEY,
    "The latest potassium is beyond those limits, but is over three months old",
    Action.MEASURE,
    "Repeat it within the week.",
    urgency=Urgency.WEEK,
)


def potassium(case: Case) -> Iterator[Recommendation]:
    level = case.value("potassium")
    if not level or _LOW <= level < _HIGH or not gets_adult_warnings(case.inputs):
        return
    drugs = taken_of(case, RAISING_POTASSIUM if level >= _HIGH else ["thiazide"])
    is_on_dialysis = case.inputs["chronic_kidney_disease"].has("dialysis")
    if is_on_dialysis and not drugs and _HIGH <= level < _SEVERELY_HIGH:
        return
    finding = f"Potassium {case.dated('potassium')}"
    finding += f" on {' and '.join(drugs)}" if drugs else ""
    remark = "" if _SEVERELY_LOW <= level < _SEVERELY_HIGH else _IF_SEVERE
    if not case.is_within(case.inputs["potassium"].day, _RECENT_MONTHS):
        yield NEVER_REPEATED.given(finding, tests=[POTASSIUM], inputs=["potassium"])
    elif drugs:
        yield FROM_A_DRUG.given(finding, remark, inputs=["potassium"], about_pressure_drugs=True)
    else:
        yield UNEXPLAINED.given(finding, remark, tests=[POTASSIUM], inputs=["potassium"])
