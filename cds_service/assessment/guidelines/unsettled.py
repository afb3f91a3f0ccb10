"""The verdicts, alike under any guideline, for when a score cannot be relied on."""

from collections.abc import Iterable

from msgspec.structs import replace

from cds_service.assessment.doubt import (
    WOULD_END_THE_SCORE,
    asked,
    has_a_doubt_of_its_own,
    lacking_for_everyone,
    parts_not_read,
    tests_to_narrow,
)
from cds_service.assessment.guidelines.base import Case
from cds_service.assessment.recommendations import TREATING, Action, Recommendation, Topic, Verdict
from fhir_mapping.investigations import Investigation
from fhir_mapping.predictors import BY_NAME, tests_for

NEEDING_A_CHECK = Recommendation(
    Topic.LIPIDS,
    Action.CONFIRM,
    "the record needs checking",
    ["Check what could not be read or confirmed before relying on this score."],
    verdict=Verdict.UNSETTLED,
)
UNCHECKED = Recommendation(
    Topic.LIPIDS, Action.CONFIRM, "not settled by the table", only_for_what_everyone_lacks=True
)
_CHIEF_BLANKS = ("systolic_bp", "cholesterol_hdl_ratio")


def unsettled(case: Case, crosses: bool, outweighing: Iterable[str]) -> Recommendation | None:
    """What must be settled before anyone is reassured, if anything.

    `crosses` is whether the range crosses a threshold. `outweighing` are the guideline's diagnoses
    that decide treatment whatever the score.
    """
    risk = case.risk
    questions = asked(case.inputs, (*WOULD_END_THE_SCORE, *outweighing))
    tests: list[Investigation] = []
    if crosses:
        questions += asked(case.inputs, risk.doubts)
        chief = [name for name in risk.blanks if name in _CHIEF_BLANKS]
        # An answer costs less than a test, so a lesser blank waits for it.
        tests = tests_to_narrow(chief if questions else [*risk.blanks[:1], *chief], case.inputs)
    if questions:
        return _needing_an_answer(questions, tests)
    if tests:
        return _needing_tests(case, tests)
    if has_a_doubt_of_its_own(case.findings):
        return NEEDING_A_CHECK
    # What everyone lacks must not hide a treatment to consider, so it is allowed for afterwards.
    return NEEDING_A_CHECK if crosses and not lacking_for_everyone(case.findings) else None


def _needing_an_answer(questions: list[str], tests: list[Investigation]) -> Recommendation:
    if questions[0] == "prior_cvd":  # which leads the card by itself
        return replace(NEEDING_A_CHECK, questions=questions, tests=tests)
    subject = BY_NAME[questions[0]].subject
    subject = subject if subject.isupper() else subject[0].lower() + subject[1:]
    return Recommendation(
        Topic.LIPIDS,
        Action.CONFIRM,
        f"confirm {subject}",
        [f"Confirm or rule out {subject} before deciding on treatment."],
        verdict=Verdict.UNSETTLED,
        tests=tests,
        questions=questions,
    )


def _needing_tests(case: Case, tests: list[Investigation]) -> Recommendation:
    needed = case.guideline.region.names_of(tests)
    return Recommendation(
        Topic.LIPIDS,
        Action.MEASURE,
        f"needs {needed}",
        [f"Record {needed} before deciding on treatment."],
        verdict=Verdict.UNSETTLED,
        tests=tests,
    )


KIDNEYS_DECIDE = Recommendation(
    Topic.LIPIDS,
    Action.CONFIRM,
    "Confirm kidney disease",
    verdict=Verdict.CONFIRM_KIDNEY_DISEASE,
    inputs=["kidney_results"],
)


def without_a_score(case: Case) -> Recommendation:
    """For someone whose record, or whose situation, leaves nothing to advise on lipids."""
    exclusion = case.exclusion
    assert exclusion
    topic = Topic.LIPIDS if case.gets_a_plan else Topic.RECORD
    if exclusion.verdict is not Verdict.INCOMPLETE:
        too_young = f"No risk score is given under {case.guideline.risk_model.equation.ages[0]}"
        return Recommendation(
            topic, Action.NONE, too_young if case.gets_a_plan else "", verdict=Verdict.NONE
        )
    if tests := tests_for(exclusion.blanks):
        summary = f"Cardiovascular risk needs {case.guideline.region.names_of(tests)}"
        action = Action.MEASURE
    else:
        summary, action = "Cardiovascular risk could not be scored", Action.CONFIRM
    return Recommendation(
        topic, action, summary, exclusion.reasons, verdict=Verdict.INCOMPLETE, tests=tests
    )


def allowing_for_doubt(case: Case, advice: Recommendation) -> Recommendation:
    """No lipids are asked for in pregnancy, and no threshold applies to a record read in part."""
    if lacking := lacking_for_everyone(case.findings):
        advice = _subject_to(lacking, advice)
    after_pregnancy = {
        Verdict.UNSETTLED: "reassess after the pregnancy",
        Verdict.INCOMPLETE: "Assess cardiovascular risk after the pregnancy",
    }
    verdict = advice.verdict
    if case.has("pregnancy") and case.risk.blanks and verdict in after_pregnancy:
        line = "Pregnancy is recorded, so no drug advice is given and no lipid test is proposed."
        summary = after_pregnancy[verdict]
        return Recommendation(Topic.LIPIDS, Action.NONE, summary, [line], verdict=verdict)
    rests_on_the_score = verdict in (Verdict.ABOVE_THRESHOLD, Verdict.BORDERLINE, Verdict.UNSETTLED)
    return NEEDING_A_CHECK if rests_on_the_score and parts_not_read(case.findings.gaps) else advice


def _subject_to(lacking: list[str], advice: Recommendation) -> Recommendation:
    """Treatment is still advised, after a check and with no draft. Nobody is reassured."""
    if advice.verdict is Verdict.BELOW_THRESHOLD:
        advice = replace(advice, summary=UNCHECKED.summary)
    if advice.verdict in (Verdict.BELOW_THRESHOLD, Verdict.BORDERLINE):
        advice = replace(advice, verdict=Verdict.UNSETTLED)
    if advice.action in TREATING:
        lines = [*lacking, "Check this before prescribing.", *advice.lines]
        return replace(advice, lines=lines, statin_mg=None)
    if advice.action is Action.LIFESTYLE:
        advice = replace(advice, action=Action.CONFIRM, only_for_what_everyone_lacks=True)
    if advice.only_for_what_everyone_lacks:
        return replace(advice, lines=[*lacking, "Check this before reassuring.", *advice.lines])
    return replace(advice, lines=[*advice.lines, *lacking])
