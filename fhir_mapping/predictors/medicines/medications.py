"""The medicines that are taken, and the inputs that join a medicine to a diagnosis."""

from collections.abc import Iterator

from msgspec.structs import replace

from fhir_mapping.concepts import NAMELESS, UNIDENTIFIED, Vocabulary
from fhir_mapping.findings import NO, Finding, SetAside, assumed_if_all_are, each_once, last_day
from fhir_mapping.index_date import DatedRecord
from fhir_mapping.predictors.base import (
    BENEFIT_PAPER,
    LIPID_GUIDELINE,
    QRISK3_PAPER,
    Predictor,
    RecordView,
    Rule,
    Section,
    rule,
)
from fhir_mapping.predictors.courses import are_occasional
from fhir_mapping.predictors.medicines.current_use import Group, current_use, use_by_the_paper
from fhir_mapping.predictors.medicines.prescription_history import RECENT_DAYS
from fhir_mapping.record import Gap, Prescription
from fhir_mapping.unread_codes import in_unread_system

_CLASS_NAMES = {"ace_inhibitor": "ACE inhibitor", "arb": "ARB", "ccb": "calcium channel blocker"}
_LONG_SUPPLIES = (
    "The paper wants two prescriptions, the latest within 28 days, which misses people on long "
    'supplies. `medication_rule = "paper"` applies it exactly.'
)


def currently_taken(valueset: str, long_term: bool = False) -> Rule[Finding]:
    order = ", or an active order" if long_term else ""
    return Rule(
        lambda record: _taken(record, valueset, long_term),
        f"Currently taken: two recent prescriptions, or a supply that is still running{order}.",
        reads=(valueset,),
        if_nothing=NO,
    )


def being_supplied(valueset: str) -> Rule[Finding]:
    """For a drug that stands in another's way, which it does from its first dose."""
    return Rule(
        lambda record: _taken(record, valueset, long_term=True, one_is_enough=True),
        "Currently taken, whichever rule the site has: one supply that is still running is enough.",
        reads=(valueset,),
        if_nothing=NO,
    )


def _taken(
    record: RecordView, valueset: str, long_term: bool, one_is_enough: bool = False
) -> Finding:
    prescriptions = record.prescriptions(valueset)
    if not prescriptions:
        return NO
    later = record.ordered_later(valueset)
    group = Group(prescriptions, record.as_of, later, record.lists_issues, long_term)
    current = current_use(group)
    by_the_paper = record.options.medication_rule == "paper"
    if one_is_enough:
        taken = current.taken | current.just_begun
        set_aside = [each for each in current.set_aside if each.event.match.category not in taken]
    else:
        taken, set_aside, _ = use_by_the_paper(group) if by_the_paper else current
    # A first supply of a statin is told of by `past_statin`.
    begun = current.just_begun if one_is_enough or valueset == "antihypertensive" else {}
    prescribed = sorted(current.taken | begun)
    is_steroid = valueset == "corticosteroid"
    if taken and is_steroid and not by_the_paper and are_occasional(prescriptions, record.as_of):
        reason = "short courses are not regular use"
        set_aside = [*set_aside, *(SetAside(each.evidence[-1], reason) for each in taken.values())]
        taken = {}
    if not taken:
        return Finding(False, "absent", set_aside=set_aside, prescribed=prescribed)
    evidence = each_once(each for drug in taken.values() for each in drug.evidence)
    counted = sorted(taken)
    note = "; ".join(f"{ingredient}: {taken[ingredient].reason}" for ingredient in counted)
    finding = Finding(
        True,
        "recorded",
        evidence,
        last_day(evidence),
        set_aside,
        note,
        counted=counted,
        prescribed=prescribed,
    )
    return assumed_if_all_are(finding)


ANTIHYPERTENSIVE = Predictor(
    "antihypertensive",
    "Blood pressure medicine",
    currently_taken("antihypertensive", long_term=True),
    section=Section.MEDICINES,
    source=QRISK3_PAPER,
    reason="Treated hypertension needs both the diagnosis and a drug.",
    departure=_LONG_SUPPLIES,
)


@rule(reads=("antihypertensive",), uses=("antihypertensive",))
def antihypertensive_classes(record: RecordView) -> Finding:
    """How many drug classes are currently taken. A combination counts once for each class."""
    treated = record.finding("antihypertensive")
    if not treated.counted:
        return replace(treated, value=int(treated.value), set_aside=(), prescribed=())
    classes = {record.drug_classes.get(name, name) for name in treated.counted}
    names = sorted(_CLASS_NAMES.get(each, each.replace("_", " ")) for each in classes)
    return Finding(len(classes), "recorded", treated.evidence, treated.day, note=", ".join(names))


ANTIHYPERTENSIVE_CLASSES = Predictor(
    "antihypertensive_classes",
    "Blood pressure drug classes",
    antihypertensive_classes,
    section=Section.MEDICINES,
    values=range(12),
    source=BENEFIT_PAPER,
    reason="It is an input of the model of intensive blood pressure treatment. The trials also "
    "limited the number of drugs at entry.",
)


@rule(uses=("hypertension", "antihypertensive"))
def treated_hypertension(record: RecordView) -> Finding:
    """Both `hypertension` and `antihypertensive`."""
    diagnosis, drug = record.finding("hypertension"), record.finding("antihypertensive")
    if diagnosis.value and drug.value:
        return _joined(diagnosis, drug, True)
    if any(not part.value and part.status != "unavailable" for part in (diagnosis, drug)):
        return replace(NO, to_confirm=diagnosis.to_confirm) if drug.value else NO
    return _joined(diagnosis, drug, False)


TREATED_HYPERTENSION = Predictor(
    "treated_hypertension",
    "Treated hypertension",
    treated_hypertension,
    section=Section.CONDITIONS,
    asked_elsewhere=True,
    plain_label="Treated high blood pressure",
    source=QRISK3_PAPER,
    reason="A drug alone is not enough, because these drugs have other uses.",
)
CORTICOSTEROIDS = Predictor(
    "corticosteroids",
    "Corticosteroids",
    currently_taken("corticosteroid"),
    section=Section.MEDICINES,
    plain_label="Steroid medicine",
    source=QRISK3_PAPER,
    reason="QRISK3 counts regular use of oral or injected steroids. One course whose order was "
    "left active does not count.",
    departure="We add prednisone, the usual US oral steroid. " + _LONG_SUPPLIES,
)
ATYPICAL_ANTIPSYCHOTIC = Predictor(
    "atypical_antipsychotic",
    "Atypical antipsychotic",
    currently_taken("atypical_antipsychotic", long_term=True),
    section=Section.MEDICINES,
    source=QRISK3_PAPER,
    reason="It is an input of QRISK3, whose paper names ten drugs.",
    departure=_LONG_SUPPLIES,
)


@rule(reads=("erectile_dysfunction_drug",), uses=("pulmonary_hypertension",), if_nothing=NO)
def erectile_dysfunction_drug(record: RecordView) -> Finding:
    """Currently taken, and neither given for pulmonary hypertension nor to someone who has it."""
    finding = _taken(record, "erectile_dysfunction_drug", long_term=False)
    prescriptions = record.prescriptions("erectile_dysfunction_drug")
    given_for_it = any(each.for_pulmonary_hypertension for each in prescriptions)
    if given_for_it or record.finding("pulmonary_hypertension").value:
        reason = "it may be for pulmonary hypertension"
        return replace(NO, set_aside=[SetAside(each, reason) for each in finding.evidence])
    return finding


ERECTILE_DYSFUNCTION_DRUG = Predictor(
    "erectile_dysfunction_drug",
    "Erectile dysfunction treatment",
    erectile_dysfunction_drug,
    section=Section.MEDICINES,
    source=QRISK3_PAPER,
    reason="Either the diagnosis or a drug for it counts as erectile dysfunction.",
    departure="The official engine counts treatment at any time.",
)


@rule(uses=("sex", "erectile_dysfunction_diagnosis", "erectile_dysfunction_drug"))
def erectile_dysfunction(record: RecordView) -> Finding:
    """Either `erectile_dysfunction_diagnosis` or `erectile_dysfunction_drug`; men only."""
    diagnosis = record.finding("erectile_dysfunction_diagnosis")
    drug = record.finding("erectile_dysfunction_drug")
    if record.finding("sex").value == "female" or diagnosis is drug is NO:
        return NO
    return _joined(diagnosis, drug, diagnosis.value or drug.value)


ERECTILE_DYSFUNCTION = Predictor(
    "erectile_dysfunction",
    "Erectile dysfunction",
    erectile_dysfunction,
    section=Section.CONDITIONS,
    source=QRISK3_PAPER,
    reason="The equation for women has no such term.",
)
STATIN = Predictor(
    "statin",
    "Statin",
    currently_taken("statin", long_term=True),
    section=Section.MEDICINES,
    source=QRISK3_PAPER,
    reason="The model was not derived on people who take one.",
)
ASPIRIN = Predictor(
    "aspirin",
    "Aspirin",
    currently_taken("aspirin", long_term=True),
    section=Section.MEDICINES,
    source=BENEFIT_PAPER,
    reason="It is an input of the model of intensive blood pressure treatment.",
)
STATIN_INTERACTION = Predictor(
    "statin_interaction",
    "Medicine that interacts with a statin",
    being_supplied("statin_interaction"),
    section=Section.MEDICINES,
    source=LIPID_GUIDELINE,
    reason="While this holds, no statin is suggested.",
)


def _joined(diagnosis: Finding, drug: Finding, value: bool) -> Finding:
    set_aside = [*diagnosis.set_aside, *drug.set_aside]
    if not value:
        doubts = [*diagnosis.doubts, *drug.doubts]
        open_ = Finding(False, "absent", set_aside=set_aside, to_confirm=diagnosis.to_confirm)
        return replace(open_, status="unavailable", doubts=doubts) if doubts else open_
    present = [part for part in (diagnosis, drug) if part.value]
    last = present[-1]
    evidence = [event for part in present for event in part.evidence]
    entered = any(part.status == "entered" for part in present)
    assumed = next((part for part in present if part.status == "assumed"), None)
    return Finding(
        True,
        "entered" if entered else "assumed" if assumed else "recorded",
        evidence,
        last.day,
        set_aside,
        (assumed or last).note,
        counted=last.counted,
    )


def medicine_gaps(record: DatedRecord, vocabulary: Vocabulary) -> Iterator[Gap]:
    """Current medicines that could not be identified, or whose route would decide."""

    def any_taken(name: str, prescriptions: list[Prescription], long_term: bool) -> bool:
        later = record.later_orders.get(name, ())
        group = Group(prescriptions, record.as_of, later, record.lists_issues, long_term)
        return bool(current_use(group).taken)

    if UNIDENTIFIED in record.prescriptions:
        yield from _unidentified_gaps(record, vocabulary)
    nameless = record.prescriptions.get(NAMELESS)
    if nameless and any_taken(NAMELESS, nameless, long_term=True):
        reason = "A current medicine came as a code with no name; it is in none of our lists."
        yield Gap(reason, severity="minor")
    for name, unsure in record.without_route.items():
        if any_taken(name, unsure + record.prescriptions.get(name, []), long_term=False):
            drugs = ", ".join(sorted({each.match.category for each in unsure}))
            yield Gap(f"The route of {drugs} is not given.", frozenset({name}))


def _unidentified_gaps(record: DatedRecord, vocabulary: Vocabulary) -> Iterator[Gap]:
    unidentified = record.prescriptions[UNIDENTIFIED]
    later = record.later_orders.get(UNIDENTIFIED, ())
    use = current_use(Group(unidentified, record.as_of, later, record.lists_issues, long_term=True))
    current = [drug.evidence[-1] for drug in use.taken.values()]
    current += [
        each
        for each in unidentified
        if (record.as_of - each.day).days <= RECENT_DAYS and each.state != "stopped"
    ]
    coded = [each for each in current if vocabulary.is_in_unread_system(each.match)]
    if count := len({(each.match.system, each.match.code) for each in coded}):
        subject = "1 current medicine is" if count == 1 else f"{count} current medicines are"
        yield Gap(f"{subject} {in_unread_system(coded)}.", vocabulary.medicines, "unread")
    if len(coded) < len(current):
        yield Gap("A current medicine could not be identified.", vocabulary.medicines)
