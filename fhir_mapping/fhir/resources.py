"""The parts of FHIR R4 and STU3 resources that we read; the decoder skips the rest.

Fields keep FHIR's names (https://hl7.org/fhir/R4/resourcelist.html).
"""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Union

import msgspec

Integer = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]
Text = Annotated[str, msgspec.Meta(max_length=10_000)]  # it is searched, and cached
# Any other word might mean "stopped" or "in error", so it makes the resource unreadable.
# fmt: off
Status = Literal[
    "", "unknown", "entered-in-error", "cancelled", "draft", "registered", "preparation",
    "preliminary", "final", "amended", "corrected", "partial", "health-unknown",
    "active", "in-progress", "completed", "on-hold", "suspended", "stopped", "aborted",
    "not-done", "not-taken", "intended", "declined",
    "recorded", "ended",  # R5
]
Intent = Literal[
    "", "proposal", "option", "plan", "order",
    "original-order", "reflex-order", "filler-order", "instance-order",
]
# fmt: on


class Element(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """Frozen so that a concept can key a cache; JSON has no cycles for the collector to find."""


class Coding(Element, frozen=True):
    system: str = ""
    code: str = ""
    display: Text = ""


class Concept(Element, frozen=True):
    coding: Annotated[tuple[Coding, ...], msgspec.Meta(max_length=100)] = ()
    text: Text = ""

    @property
    def wording(self) -> str:
        return "; ".join(filter(None, (self.text, *(coding.display for coding in self.coding))))


NO_CONCEPT = Concept()

# A concept left as the bytes that were sent. Records repeat a few concepts thousands of times, so
# each is decoded once, when its bytes are first looked up.
Deferred = msgspec.Raw
NOT_SENT = Deferred(b"null")


class Identifier(Element, frozen=True):
    system: str = ""
    value: str = ""


class Reference(Element, frozen=True):
    reference: str = ""
    display: Text = ""
    identifier: Identifier | None = None


NO_REFERENCE = Reference()


class Quantity(Element, frozen=True):
    value: float | None = None
    code: str = ""
    unit: str = ""
    comparator: str = ""


class Range(Element, frozen=True):
    low: Quantity | None = None
    high: Quantity | None = None


class Ratio(Element, frozen=True):
    numerator: Quantity = Quantity()
    denominator: Quantity = Quantity()


class Period(Element, frozen=True):
    start: str = ""
    end: str = ""


NO_PERIOD = Period()


class Repeat(Element, frozen=True):
    boundsPeriod: Period = NO_PERIOD
    boundsDuration: Quantity | None = None
    frequency: Integer = 0
    period: float = 0
    periodUnit: str = ""


class Timing(Element, frozen=True):
    event: tuple[str, ...] = ()
    repeat: Repeat | None = None


class Extension(Element, frozen=True):
    url: str = ""
    extension: tuple["Extension", ...] = ()
    valueCode: str = ""
    valueCoding: Coding | None = None
    valueCodeableConcept: Concept | None = None
    valueDateTime: str = ""
    valueDecimal: float | None = None
    valueInteger: Integer | None = None
    valueUnsignedInt: Integer | None = None
    valueQuantity: Quantity | None = None


class Meta(Element, frozen=True):
    versionId: str = ""
    lastUpdated: str = ""


class Resource(msgspec.Struct, tag_field="resourceType", tag=True, gc=False, omit_defaults=True):
    id: str = ""
    meta: Meta | None = None


class Address(Element, frozen=True):
    use: str = ""
    postalCode: str = ""
    period: Period = NO_PERIOD


class PatientLink(Element, frozen=True):
    other: Reference = NO_REFERENCE
    type: str = ""


class Patient(Resource):
    name: Deferred = NOT_SENT  # only the app shows it
    identifier: tuple[Identifier, ...] = ()
    gender: str = ""
    birthDate: str = ""
    deceasedBoolean: bool = False
    deceasedDateTime: str = ""
    # Extensions on the date of death, which stand alone if the date is unknown or masked.
    deceasedDateTimeElement: Element | None = msgspec.field(name="_deceasedDateTime", default=None)
    address: tuple[Address, ...] = ()
    extension: tuple[Extension, ...] = ()
    modifierExtension: tuple[Extension, ...] = ()
    link: tuple[PatientLink, ...] = ()
    managingOrganization: Deferred = NOT_SENT  # only populations and cohorts need these
    generalPractitioner: Deferred = NOT_SENT


class Clinical(Resource):
    """A resource about one patient."""

    subject: Reference = NO_REFERENCE
    status: str = ""
    extension: tuple[Extension, ...] = ()
    modifierExtension: tuple[Extension, ...] = ()
    contained: tuple[Deferred, ...] = ()


class Condition(Clinical):
    code: Deferred = NOT_SENT
    clinicalStatus: Deferred = NOT_SENT  # a bare code in STU3
    verificationStatus: Deferred = NOT_SENT
    category: tuple[Deferred, ...] = ()
    onsetDateTime: str = ""
    onsetPeriod: Period = NO_PERIOD
    recordedDate: str = ""
    assertedDate: str = ""  # STU3
    abatementDateTime: str = ""
    abatementPeriod: Period = NO_PERIOD
    note: Deferred = NOT_SENT  # a list


class Backbone(Element, frozen=True):
    """A part of a resource whose meaning a modifier extension can change."""

    modifierExtension: tuple[Extension, ...] = ()


class Component(Backbone, frozen=True):
    code: Deferred = NOT_SENT
    valueBoolean: bool | None = None
    valueString: str = ""
    valueQuantity: Quantity | None = None
    valueInteger: Integer | None = None
    valueRatio: Ratio | None = None
    valueRange: Element | None = None
    valueCodeableConcept: Concept | None = None


class Observation(Clinical):
    status: Status = ""
    code: Deferred = NOT_SENT
    effectiveDateTime: str = ""
    effectiveInstant: str = ""
    effectivePeriod: Period = NO_PERIOD
    effectiveTiming: Timing | None = None
    issued: str = ""
    valueQuantity: Quantity | None = None
    valueInteger: Integer | None = None
    valueRatio: Ratio | None = None
    valueRange: Element | None = None
    valueCodeableConcept: Concept | None = None
    valueBoolean: bool | None = None
    # Extensions on the boolean, which stand alone if the answer is unknown.
    valueBooleanElement: Element | None = msgspec.field(name="_valueBoolean", default=None)
    valueString: str = ""
    dataAbsentReason: Element | None = None
    interpretation: Deferred = NOT_SENT  # a list, but a single concept in STU3
    component: tuple[Component, ...] = ()
    encounter: Reference = NO_REFERENCE
    context: Reference = NO_REFERENCE  # STU3
    bodySite: Deferred = NOT_SENT
    comment: str = ""  # STU3
    focus: tuple[Reference, ...] = ()
    category: Deferred = NOT_SENT  # only to see whether a server obeyed a search


class DiagnosticReport(Clinical):
    effectiveDateTime: str = ""
    effectivePeriod: Period = NO_PERIOD
    issued: str = ""
    conclusionCode: Deferred = NOT_SENT  # a list


class Flag(Clinical):
    code: Deferred = NOT_SENT
    period: Deferred = NOT_SENT


class CarePlan(Clinical):
    """It is read only for what it contains."""


class Procedure(Clinical):
    status: Status = ""
    code: Deferred = NOT_SENT
    performedDateTime: str = ""
    performedPeriod: Period = NO_PERIOD
    notDone: bool = False  # STU3
    reasonCode: Deferred = NOT_SENT  # a list
    complication: Deferred = NOT_SENT  # a list


class Hospitalization(Element, frozen=True):
    dischargeDisposition: Deferred = NOT_SENT


class Diagnosis(Element, frozen=True):
    condition: Reference = NO_REFERENCE


class Encounter(Clinical):
    type: Deferred = NOT_SENT  # a list
    hospitalization: Hospitalization | None = None
    setting: Coding | None = msgspec.field(name="class", default=None)
    period: Deferred = NOT_SENT
    reasonCode: Deferred = NOT_SENT  # a list
    reason: Deferred = NOT_SENT  # STU3
    diagnosis: Deferred = NOT_SENT  # a list


class ServiceRequest(Clinical):
    intent: str = ""
    doNotPerform: bool = False
    code: Deferred = NOT_SENT
    authoredOn: str = ""
    occurrenceDateTime: str = ""


class Prediction(Element, frozen=True):
    probabilityDecimal: float | None = None


class RiskAssessment(Clinical):
    identifier: Deferred = NOT_SENT  # a list, but a single one in STU3
    performer: Reference = NO_REFERENCE
    method: Concept = NO_CONCEPT
    occurrenceDateTime: str = ""
    basis: tuple[Reference, ...] = ()
    prediction: tuple[Prediction, ...] = ()


class RelativeCondition(Backbone, frozen=True):
    code: Concept = NO_CONCEPT
    onsetAge: Quantity | None = None
    onsetRange: Range | None = None


class FamilyMemberHistory(Clinical):
    status: Status = ""
    subject: Reference = msgspec.field(name="patient", default=NO_REFERENCE)
    date: str = ""
    relationship: Concept = NO_CONCEPT
    ageAge: Quantity | None = None
    deceasedAge: Quantity | None = None
    condition: tuple[RelativeCondition, ...] = ()
    notDone: bool = False  # STU3


class Annotation(Element, frozen=True):
    text: str = ""


class Reaction(Element, frozen=True):
    substance: Concept = NO_CONCEPT
    manifestation: tuple[Concept, ...] = ()
    description: str = ""
    note: tuple[Annotation, ...] = ()


class AllergyIntolerance(Clinical):
    reaction: tuple[Reaction, ...] = ()
    note: tuple[Annotation, ...] = ()
    subject: Reference = msgspec.field(name="patient", default=NO_REFERENCE)
    code: Concept = NO_CONCEPT
    verificationStatus: Concept | str = ""
    onsetDateTime: str = ""
    recordedDate: str = ""
    assertedDate: str = ""  # STU3


class Ingredient(Element, frozen=True):
    itemCodeableConcept: Concept = NO_CONCEPT
    itemReference: Reference = NO_REFERENCE


class Medication(Resource):
    identifier: tuple[Identifier, ...] = ()
    code: Concept = NO_CONCEPT
    form: Concept = NO_CONCEPT
    ingredient: tuple[Ingredient, ...] = ()


class DoseAndRate(Element, frozen=True):
    doseQuantity: Quantity | None = None


class Dosage(Backbone, frozen=True):
    sequence: Integer = 0
    route: Concept = NO_CONCEPT
    timing: Timing | None = None
    text: Text = ""
    asNeededBoolean: bool = False
    asNeededCodeableConcept: Element | None = None
    doseAndRate: tuple[DoseAndRate, ...] = ()
    doseQuantity: Quantity | None = None  # STU3


class DispenseRequest(Backbone, frozen=True):
    validityPeriod: Period = NO_PERIOD
    numberOfRepeatsAllowed: Integer = 0
    expectedSupplyDuration: Quantity | None = None
    quantity: Quantity | None = None


class CodeableReference(Element, frozen=True):
    concept: Concept | None = None
    reference: Reference = NO_REFERENCE


class Adherence(Element, frozen=True):
    code: Concept = NO_CONCEPT


class MedicationUse(Clinical):
    status: Status = ""
    medicationCodeableConcept: Concept | None = None
    medicationReference: Reference = NO_REFERENCE
    medication: CodeableReference | None = None  # R5, which we read only in a statement
    dosageInstruction: tuple[Dosage, ...] = ()
    reasonCode: Deferred = NOT_SENT  # a list
    reasonReference: Deferred = NOT_SENT  # a list
    basedOn: tuple[Reference, ...] = ()


class MedicationRequest(MedicationUse):
    intent: Intent = ""
    doNotPerform: bool = False
    statusReason: Concept | None = None
    authoredOn: str = ""
    dispenseRequest: DispenseRequest = DispenseRequest()


class MedicationStatement(MedicationUse):
    dosageInstruction: tuple[Dosage, ...] = msgspec.field(name="dosage", default=())
    effectiveDateTime: str = ""
    effectivePeriod: Period = NO_PERIOD
    dateAsserted: str = ""
    statusReason: tuple[Concept, ...] = ()
    taken: str = ""  # STU3
    reasonNotTaken: tuple[Concept, ...] = ()  # STU3
    adherence: Adherence | None = None  # R5

    def __post_init__(self) -> None:
        """Puts R5's medicine where R4 has it."""
        if self.medication:
            self.medicationCodeableConcept = self.medication.concept
            self.medicationReference = self.medication.reference
            self.medication = None


class MedicationDispense(MedicationUse):
    basedOn: tuple[Reference, ...] = msgspec.field(name="authorizingPrescription", default=())
    whenHandedOver: str = ""
    whenPrepared: str = ""
    daysSupply: Quantity | None = None
    quantity: Quantity | None = None
    notDone: bool = False  # STU3


class List(Clinical):
    code: Concept = NO_CONCEPT


class Section(Element, frozen=True):
    code: Concept = NO_CONCEPT
    emptyReason: Concept = NO_CONCEPT


class Composition(Clinical):
    section: tuple[Section, ...] = ()


class Issue(Element, frozen=True):
    severity: str = ""
    code: str = ""
    details: Concept = NO_CONCEPT
    diagnostics: str = ""


class OperationOutcome(Resource):
    issue: tuple[Issue, ...] = ()


class Unreadable(Clinical, tag="(unreadable)"):
    """Stands in for a malformed resource, with whatever could be saved from it."""

    type: str = ""
    problem: str = ""
    code: Concept | None = None
    parts: tuple[Concept, ...] | None = ()  # its answer and components' codes; None if malformed
    time: str = ""


class Link(Element, frozen=True):
    relation: str = ""
    url: str = ""


class Exchange(Element, frozen=True):
    """An entry's request or response."""

    method: str = ""
    url: str = ""
    status: str = ""


class Search(Element, frozen=True):
    mode: str = ""


class BundleEntry(msgspec.Struct, gc=False, omit_defaults=True):
    fullUrl: str = ""
    resource: "AnyResource | None" = None
    request: Exchange | None = None
    response: Exchange | None = None
    search: Search | None = None
    resourceType: None = None  # so that a resource without its envelope is noticed

    @property
    def deletes(self) -> bool:
        return bool(self.request and self.request.method == "DELETE")

    @property
    def failed(self) -> bool:
        """Whether it stands where a resource should have been."""
        if self.response:
            return self.response.status.startswith(("4", "5"))
        return self.resource is None and not self.deletes

    @property
    def counts_towards_total(self) -> bool:
        included = self.search is not None and self.search.mode in ("include", "outcome")
        return not included and not isinstance(self.resource, OperationOutcome)


class Bundle(Resource):
    type: str = ""
    total: int | None = None
    link: tuple[Link, ...] = ()
    entry: list[BundleEntry] = []

    @property
    def next_link(self) -> str | None:
        return next((link.url for link in self.link if link.relation == "next"), None)

    @property
    def short_of_total(self) -> bool:
        if not self.total or self.type not in ("searchset", "history"):
            return False
        return self.total > sum(entry.counts_towards_total for entry in self.entry)


READ: dict[str, type[Resource]] = {
    kind.__name__: kind
    for kind in (
        *(Patient, Condition, Observation, Procedure, Encounter, FamilyMemberHistory),
        *(MedicationRequest, MedicationStatement, MedicationDispense, Medication),
        *(AllergyIntolerance, ServiceRequest, List, Composition, OperationOutcome, Bundle),
        RiskAssessment,
    )
}
# Common types that say nothing to us. Naming them keeps their bundles on the one-pass decode.
_SKIPPED = """Appointment Binary CareTeam Claim Communication Consent Coverage Device
    DocumentReference ExplanationOfBenefit Goal HealthcareService
    ImagingStudy Immunization Location Media MedicationAdministration Organization Practitioner
    PractitionerRole ProcedureRequest Provenance QuestionnaireResponse ReferralRequest
    RelatedPerson Specimen SupplyDelivery Task"""
SKIPPED: dict[str, Any] = {
    name: msgspec.defstruct(name, [], bases=(Resource,)) for name in _SKIPPED.split()
}

# We never ask for these, and need none. But one that is sent may hold a result or a diagnosis.
INCIDENTAL: dict[str, type[Resource]] = {
    kind.__name__: kind for kind in (DiagnosticReport, Flag, CarePlan)
}

if TYPE_CHECKING:
    AnyResource = Resource
else:
    AnyResource = Union[*READ.values(), *INCIDENTAL.values(), *SKIPPED.values(), Unreadable]
