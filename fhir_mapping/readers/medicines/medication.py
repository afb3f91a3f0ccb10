"""Reads orders, plans, statements and dispenses into a Record."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, timedelta

from msgspec.structs import replace

from fhir_mapping.concepts import UNIDENTIFIED, Vocabulary
from fhir_mapping.dates import UNDATED, parse_day, parse_last_day
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode_contained
from fhir_mapping.readers.medicines.stop_reasons import is_withheld, read_stop, read_withheld
from fhir_mapping.readers.medicines.supply import days_supplied
from fhir_mapping.readers.statuses import MODIFIED, VOID, status_code
from fhir_mapping.record import Entry, Kind, Match, Prescription, Record, State

NEVER_TAKEN = VOID | {"intended", "declined"}
_STATES: dict[str, State] = {
    "active": "active",
    "completed": "completed",
    "stopped": "stopped",
    "on-hold": "stopped",
    "not-taken": "stopped",
    "suspended": "stopped",
    "aborted": "stopped",
    "in-progress": "active",
    "ended": "completed",
}
_NOT_ADHERING = ("not-taking", "on-hold", "stopped")  # how the codes of R5's adherence begin
_DAYS = {"d": 1, "day": 1, "wk": 7, "week": 7, "mo": 30.4375, "month": 30.4375}
_DAYS |= {"a": 365.25, "year": 365.25, "": 1}
_SAME_ISSUE_DAYS = 6  # an issue is often printed a few days before its supply starts


def medication_of(
    use: fhir.MedicationUse, find: Callable[[str], fhir.Medication | None]
) -> fhir.Medication | None:
    reference = use.medicationReference.reference
    if not reference.startswith("#"):
        return find(reference)
    inside = (each for each in decode_contained(use) if isinstance(each, fhir.Medication))
    return next((each for each in inside if each.id.lstrip("#") == reference[1:]), None)


def identify(
    use: fhir.MedicationUse, medication: fhir.Medication | None, vocabulary: Vocabulary
) -> tuple[Match, ...]:
    """What the medicine is: from an inline code, a Medication, or what the reference says."""
    route = ""
    for dosage in use.dosageInstruction:
        if dosage.route is not fhir.NO_CONCEPT:
            route += f"{vocabulary.described(dosage.route)}; "
    if use.medicationCodeableConcept:
        return vocabulary.medicine(use.medicationCodeableConcept, route)
    reference = use.medicationReference
    identifiers = [reference.identifier] if reference.identifier else []
    identifiers += medication.identifier if medication else ()
    names = [each.value for each in identifiers if _is_a_name(each, vocabulary)]
    display = "; ".join(filter(None, (reference.display, *names)))
    if medication is None:
        return vocabulary.medicine(fhir.Concept(text=display), route)
    return _identify_product(
        medication, display, route + vocabulary.described(medication.form), vocabulary
    )


def _is_a_name(identifier: fhir.Identifier, vocabulary: Vocabulary) -> bool:
    """Most identifiers are serial numbers, whose letters must not pass for some other drug."""
    if identifier.system.lower().endswith("name"):
        return True
    return bool(vocabulary.index.drug_names.rules_for(identifier.value))


def _identify_product(
    medication: fhir.Medication, display: str, route: str, vocabulary: Vocabulary
) -> tuple[Match, ...]:
    matches = vocabulary.medicine(medication.code, route)
    if medication.code.wording and matches and matches[0].valueset != UNIDENTIFIED:
        return matches
    # The product's name stays beside its ingredients, since a brand or a form may rule them out.
    parts = [medication.code, *(each.itemCodeableConcept for each in medication.ingredient)]
    names = [part.text for part in parts]
    names += [display, *(each.itemReference.display for each in medication.ingredient)]
    codings = tuple(coding for part in parts for coding in part.coding)
    text = "; ".join(dict.fromkeys(filter(None, names)))
    return vocabulary.medicine(fhir.Concept(codings, text), route)


def read_use(
    use: fhir.MedicationUse, matches: Iterable[Match], record: Record, vocabulary: Vocabulary
) -> None:
    if is_draft(use):
        _read_draft(use, matches, record)
        return
    for match in matches:
        if any(dosage.modifierExtension for dosage in use.dosageInstruction):
            raise ValueError(f"in its dosage, {MODIFIED}")
        if match.valueset == UNIDENTIFIED and use.medicationReference.reference:
            match = replace(match, category=use.medicationReference.reference)
        if isinstance(use, fhir.MedicationRequest):
            if is_withheld(use):
                read_withheld(use, match, record, vocabulary)
                continue
            prescription = _from_request(use, match)
        elif isinstance(use, fhir.MedicationStatement):
            prescription = _from_statement(use, match)
        else:
            assert isinstance(use, fhir.MedicationDispense)
            prescription = _from_dispense(use, match)
        if prescription:
            if use.extension:
                _read_repeat_details(use.extension, prescription)
            if use.status != "active" or prescription.state == "stopped":
                read_stop(use, prescription, record, vocabulary)
            if use.basedOn:
                prescription.based_on = use.basedOn[0].reference
            if match.valueset == "erectile_dysfunction_drug":
                prescription.for_pulmonary_hypertension = any(
                    reason.valueset == "pulmonary_hypertension"
                    for reason in vocabulary.said_by(bytes(use.reasonCode))
                )
            record.prescriptions[match.valueset].append(prescription)


def currency(use: fhir.MedicationUse) -> tuple[bool, str]:
    """Greater for what is likelier to be taken today."""
    time = ""
    if isinstance(use, fhir.MedicationRequest):
        time = use.authoredOn or use.dispenseRequest.validityPeriod.start
    elif isinstance(use, fhir.MedicationStatement):
        time = use.effectiveDateTime or use.effectivePeriod.start or use.dateAsserted
    elif isinstance(use, fhir.MedicationDispense):
        time = use.whenHandedOver or use.whenPrepared
    return _STATES.get(use.status) == "active", time


def is_draft(use: fhir.MedicationUse) -> bool:
    """An order that waits for a prescriber. Nobody takes it, but it should not be drafted twice."""
    if not isinstance(use, fhir.MedicationRequest) or use.doNotPerform:
        return False
    return use.status == "draft" or (use.intent == "proposal" and use.status == "active")


def _read_draft(draft: fhir.MedicationUse, matches: Iterable[Match], record: Record) -> None:
    assert isinstance(draft, fhir.MedicationRequest)
    day = UNDATED
    with suppress(ValueError):  # a flaw in a draft is no gap in the record
        day = parse_day(draft.authoredOn)
    for match in matches:
        if match.valueset == "statin":
            record.entries["statin"].append(Entry("MedicationRequest", draft.id, match, day))


def is_issue(request: fhir.MedicationRequest) -> bool:
    """One supply under a repeat plan, as UK records list them."""
    return request.intent != "plan" and any(
        _names_request(plan.reference) for plan in request.basedOn
    )


def _names_request(reference: str) -> bool:
    return "MedicationRequest/" in reference or reference.startswith("urn:")


def _from_request(request: fhir.MedicationRequest, match: Match) -> Prescription | None:
    if request.doNotPerform or request.intent in ("proposal", "option"):
        return None
    supply = request.dispenseRequest
    if supply.modifierExtension:
        raise ValueError(f"in its supply, {MODIFIED}")
    valid = supply.validityPeriod
    kind: Kind = "order"
    time = request.authoredOn or valid.start
    if request.intent == "plan" or (request.basedOn and is_issue(request)):
        kind = "plan" if request.intent == "plan" else "issue"
        # It may be typed in long before or after the supply that it stands for.
        time = valid.start or request.authoredOn
    state = _STATES.get(request.status, "unknown")
    order = Prescription("MedicationRequest", request.id, match, parse_day(time), kind, state)
    order.refills = max(supply.numberOfRepeatsAllowed, 0)
    if valid.end or request.dosageInstruction:
        order.ends = _end(valid, request.dosageInstruction)
        # A plan's duration is that of each issue, and a refill may repeat the course.
        if kind != "plan" and (days := _course_days(request.dosageInstruction)):
            order.ends = _end_of_course(order.day, days * (1 + order.refills), order.ends)
    if supply.expectedSupplyDuration:
        order.supply_days = _days(supply.expectedSupplyDuration) * (1 + order.refills)
    elif order.ends and order.dated and (order.refills or kind == "issue"):
        order.supply_days = (order.ends - order.day).days
    elif supply.quantity:
        each_supply = days_supplied(supply.quantity, request.dosageInstruction)
        order.supply_days = each_supply * (1 + order.refills)
    return order


def _from_statement(statement: fhir.MedicationStatement, match: Match) -> Prescription:
    period = statement.effectivePeriod
    start = period.start or _first_step(statement.dosageInstruction)
    day = parse_day(statement.effectiveDateTime or period.start or statement.dateAsserted or start)
    state = _state_of(statement)
    ends = _end(period, statement.dosageInstruction)
    if days := _course_days(statement.dosageInstruction):
        ends = _end_of_course(day, days, ends)
    # Summaries mark a current medicine "completed", meaning the entry, or give it no status.
    # A statement under a plan is left to follow that plan.
    is_open = not ends and not statement.basedOn and statement.status != "ended"
    is_undated = state == "unknown" and day == UNDATED
    if is_open and state in ("unknown", "completed") and (start or is_undated):
        state = "active"
        match = replace(match, assumed="the medicine is listed with no end")
    return Prescription(
        "MedicationStatement", statement.id, match, day, "statement", state, ends, ends
    )


def _state_of(statement: fhir.MedicationStatement) -> State:
    adherence = status_code(statement.adherence.code) if statement.adherence else ""
    if statement.taken == "n" or adherence.startswith(_NOT_ADHERING):
        return "stopped"
    return _STATES.get(statement.status, "active" if adherence.startswith("taking") else "unknown")


def _first_step(dosages: tuple[fhir.Dosage, ...]) -> str:
    repeats = (dosage.timing.repeat for dosage in dosages if dosage.timing)
    starts = (repeat.boundsPeriod.start for repeat in repeats if repeat)
    return min(filter(None, starts), default="")


def _from_dispense(dispense: fhir.MedicationDispense, match: Match) -> Prescription | None:
    if dispense.notDone or dispense.status not in ("completed", "unknown", ""):
        return None
    day = parse_day(dispense.whenHandedOver or dispense.whenPrepared)
    supply = _days(dispense.daysSupply) if dispense.daysSupply else 0
    supply = supply or days_supplied(dispense.quantity, dispense.dosageInstruction)
    return Prescription(
        "MedicationDispense", dispense.id, match, day, "dispense", "completed", supply_days=supply
    )


def _end(period: fhir.Period, dosages: tuple[fhir.Dosage, ...]) -> date | None:
    """The earlier of the period's end and the end of the last step of the dosage."""
    last_step = ""
    for dosage in dosages:
        repeat = dosage.timing and dosage.timing.repeat
        if not (repeat and repeat.boundsPeriod.end):
            last_step = ""
            break
        last_step = max(last_step, repeat.boundsPeriod.end)
    end = min(period.end or last_step, last_step or period.end)
    return parse_last_day(end) if end else None


def _course_days(dosages: tuple[fhir.Dosage, ...]) -> float:
    """0 unless every step has a duration. Steps with one sequence number run side by side."""
    steps: dict[int, float] = {}
    for position, dosage in enumerate(dosages):
        repeat = dosage.timing and dosage.timing.repeat
        if not (repeat and repeat.boundsDuration and (days := _days(repeat.boundsDuration))):
            return 0
        step = dosage.sequence or -position
        steps[step] = max(days, steps.get(step, 0))
    return sum(steps.values())


def _end_of_course(start: date, days: float, stated_end: date | None) -> date | None:
    if start == UNDATED or days >= ((stated_end or date.max) - start).days:
        return stated_end
    return start + timedelta(days)


def _days(duration: fhir.Quantity) -> float:
    unit = (duration.code or duration.unit).lower().removesuffix("s")
    return max(duration.value or 0, 0) * _DAYS.get(unit, 0)


def _read_repeat_details(extensions: tuple[fhir.Extension, ...], into: Prescription) -> None:
    """The extensions of GP Connect and UK Core."""
    for extension in extensions:
        _read_repeat_details(extension.extension, into)
        url, time = extension.url, extension.valueDateTime
        if "LastIssueDate" in url and time:
            into.last_issued = parse_day(time)
        elif url == "statusReason" and extension.valueCodeableConcept:
            into.stop_reason = extension.valueCodeableConcept.wording
        elif url == "statusChangeDate" and time:
            into.stopped_on = parse_day(time)
        elif url == "authorisationExpiryDate" and time:
            into.ends = min(parse_last_day(time), into.ends or date.max)
        elif url in ("numberOfRepeatPrescriptionsIssued", "numberOfPrescriptionsIssued"):
            into.times_issued = extension.valueUnsignedInt or extension.valueInteger or 0


def link(prescriptions: list[Prescription], id_of: Callable[[str, str], str]) -> None:
    """Ties issues, dispenses and statements to their plan or order, and adds each last issue."""
    followers = [each for each in prescriptions if each.based_on or each.last_issued]
    if not followers:
        return
    requests = {
        each.id: each for each in prescriptions if each.id and each.kind in ("plan", "order")
    }
    for each in followers:
        each.parent = requests.get(id_of(each.based_on, "MedicationRequest"))
        if each.kind == "issue" and each.state == "active" and _stands_alone(each):
            each.kind, each.parent = "order", None
    listed = {(id(each.parent), each.day.toordinal()) for each in followers if each.kind == "issue"}
    prescriptions += [
        _last_issue(each, each.last_issued, listed) for each in followers if each.last_issued
    ]


def _stands_alone(request: Prescription) -> bool:
    """Whether it is based on an order that it renews, or on something else, such as a care plan."""
    if request.parent:
        return request.parent.kind == "order" and request.parent.state != "active"
    return request.based_on.startswith("urn:")


def _last_issue(source: Prescription, day: date, listed: set[tuple[int, int]]) -> Prescription:
    """The issue that a "last issued" date stands for. If it is also listed, it takes that date."""
    plan = source.parent or source
    near = range(day.toordinal() - _SAME_ISSUE_DAYS, day.toordinal() + _SAME_ISSUE_DAYS + 1)
    day = max((date.fromordinal(each) for each in near if (id(plan), each) in listed), default=day)
    issue = Prescription(source.type, source.id, source.match, day, "issue", "completed")
    issue.parent, issue.supply_days, issue.times_issued = plan, plan.supply_days, plan.times_issued
    return issue
