"""Medicines in pregnancy (NG133 and NG238)."""

from collections.abc import Iterator

from msgspec.structs import replace

from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.guidelines.topics import dangers
from cds_service.assessment.recommendations import Action, Guidance, Recommendation, Topic, Urgency
from fhir_mapping.reactions import RENIN_ANGIOTENSIN


def _stop(when: str, advice: str, source: str) -> Guidance:
    return Guidance(Topic.MEDICINE_SAFETY, when, Action.STOP, advice, source, Urgency.TODAY)


STATIN = _stop(
    "A pregnant patient takes a statin", "Stop the statin (NICE).", "NICE NG238 1.5.9-10"
)
BLOCKER = _stop(
    "A pregnant patient takes an ACE inhibitor, an ARB or a renin inhibitor",
    "Stop the renin-angiotensin blocker within 2 working days, and offer an alternative (NICE).",
    "NICE NG133 1.3",
)
THIAZIDE = _stop(
    "A pregnant patient takes a thiazide",
    "Discuss an alternative to the thiazide (NICE).",
    "NICE NG133 1.3",
)
_BY_CLASS = dict.fromkeys(RENIN_ANGIOTENSIN, BLOCKER) | {"thiazide": THIAZIDE}


def medicines_in_pregnancy(case: Case) -> Iterator[Recommendation]:
    avoided = {
        name: guidance
        for name in case.inputs["antihypertensive"].prescribed
        if (guidance := _BY_CLASS.get(case.drug_classes.get(name, "")))
    }
    if finding := dangers.prescribed_in_pregnancy(case.inputs, list(avoided)):
        statins = dangers.statins_taken(case.inputs)
        applying = [STATIN] if statins else []
        applying += [each for each in (BLOCKER, THIAZIDE) if each in avoided.values()]
        advice = applying[0].given(
            finding,
            *(each.advice for each in applying[1:]),
            drugs=[*statins, *avoided],
            inputs=["pregnancy"],
            about_pressure_drugs=not statins,
        )
        yield replace(advice, source="; ".join(dict.fromkeys(each.source for each in applying)))
