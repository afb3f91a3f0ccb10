"""What is done for every CDS service: prefetch, assessment, dismissals, audit and feedback."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec

from cds_service.assessment.assessor import Assessor
from cds_service.assessment.results import NOTICE, Assessment
from cds_service.ehr.failures import TokenRefused
from cds_service.ehr.reading.prefetch import Access, Ehr, Gathered, Shortfall
from cds_service.ehr.scopes import Scope
from cds_service.hooks.cards import mark_as_test
from cds_service.hooks.dismissals import card_uuid, key_of
from cds_service.hooks.protocol import Card, Feedback, Link, Request, read_request
from cds_service.hooks.services.base import CdsService
from cds_service.hooks.turns import Turn
from cds_service.hooks.vendors import adapt
from cds_service.settings import Profile, Settings
from cds_service.store.audit import audit_entry
from cds_service.store.store import Reaction, Store

_log = logging.getLogger("heartcards")

_APP_LABEL = "Check the inputs and explore the options"
_NOT_LET_IN = ("unauthorized", "forbidden", "scope", "configuration")
_REQUIREMENTS = (
    "Patient, Condition, Observation and MedicationRequest must be prefetched in full, "
    "or be readable from a listed fhirServer."
)


@dataclass
class RecordNotRead(Exception):
    """Required data could not be had, which CDS Hooks answers with 412."""

    shortfall: Shortfall | None
    reasons: list[str]


class Answered(NamedTuple):
    cards: list[Card]
    shortfall: Shortfall | None


class Responder:
    """`issuer` is the verified client's, or "" where the service asks for no JWT."""

    def __init__(self, settings: Settings, assessors: dict[str, Assessor], store: Store) -> None:
        self.settings = settings
        self.assessors = assessors
        self.store = store
        vocabulary = assessors[""].vocabulary
        self.ehrs = {"": Ehr(settings, vocabulary, settings.fhir_servers)}
        for client in settings.clients:
            self.ehrs[client.issuer] = Ehr(settings, vocabulary, client.fhir_servers)
        for warning in dict.fromkeys(each for ehr in self.ehrs.values() for each in ehr.warnings()):
            _log.warning(warning)

    def discovery(self, services: Iterable[CdsService[Any, Any]]) -> dict[str, Any]:
        models = {each.guideline.risk_model.name for each in self.assessors.values()}
        names = " or ".join(sorted(models))
        described = [
            {
                "hook": service.hook,
                "id": service.id,
                "title": service.title,
                "description": f"{service.description.format(models=names)} {NOTICE}",
                "usageRequirements": _REQUIREMENTS,
                "prefetch": self.settings.profile_for().prefetch(self.ehrs[""].queries),
            }
            for service in services
        ]
        return {"services": described}

    def answer(
        self, service: CdsService[Any, Any], body: bytes, issuer: str, base_url: str, turn: Turn
    ) -> Answered:
        request = read_request(body, service.hook, service.context)
        assessor = self.assessors[issuer]
        subject = service.subject(request.context, assessor.vocabulary)
        if subject is None:
            return Answered([], None)
        patient, prefetch = request.context.patient_id, request.prefetch or {}
        gathered = self.ehrs[issuer].gather(patient, prefetch, _access(request), turn.end)
        turn.take()  # many that waited for one server may have been answered at once
        as_of = self.settings.assessment_date()
        if service.before_assessing:
            service.before_assessing(gathered.record, subject, as_of)
        [assessment] = assessor.assess([gathered.record], as_of)
        cards = service.cards(assessment, subject, self.settings)
        is_silent = self._own_setting(issuer, "silent")
        # A dangerous value that was read is shown, whatever else was not.
        refused = (
            assessment.read_failed
            and not (is_silent or any(card.indicator == "warning" for card in cards))
            and self._answers_412(issuer, request, gathered)
        )
        cards = [] if refused else cards
        adapt(cards, self._profile(issuer, request.fhir_server))
        self._finish(service, cards, request, assessment)
        if self._has_app(issuer, request.fhir_server):
            for card in cards:
                card.links.insert(0, Link(_APP_LABEL, f"{base_url}/app/launch", "smart"))
        if self.store.is_remote:
            turn.end()  # with SQLite, handing over costs more than the wait
        # Silence would pass for low risk, so word of an unread record cannot be dismissed.
        quiet = [] if assessment.read_failed else self._dismissed(issuer, cards)
        shown = [card for card in cards if card not in quiet]
        entry = audit_entry(
            assessment,
            request.context.user_id,
            request.fhir_server,
            status=412 if refused else 200,
            hook=service.hook,
            hook_instance=request.hook_instance,
            silent=is_silent,
            cards=[*map(_as_audited, shown)],
            quiet=[card.summary for card in quiet],
            quiet_topics=[card.source.topic.code for card in quiet],
        )
        self.store.add_audit(issuer, patient, entry)
        if refused:
            raise RecordNotRead(gathered.shortfall, assessment.risk.reasons)
        return Answered([] if is_silent else shown, gathered.shortfall)

    def _own_setting(self, issuer: str, name: Literal["silent", "unread_record"]) -> Any:
        """The client's, or else the service's."""
        client = next((each for each in self.settings.clients if each.issuer == issuer), None)
        own = getattr(client, name, None)
        return getattr(self.settings, name) if own is None else own

    def _answers_412(self, issuer: str, request: Request[Any], gathered: Gathered) -> bool:
        """Only if we had no way to ask, since EHRs draw a 412 as "all clear"."""
        if (form := self._own_setting(issuer, "unread_record")) != "auto":
            return bool(form == "412")
        has_a_server = self.ehrs[issuer].client_for(request.fhir_server) is not None
        return not has_a_server or any(
            each.cause in _NOT_LET_IN or isinstance(each, TokenRefused)
            for each in gathered.failures
        )

    def _finish(
        self,
        service: CdsService[Any, Any],
        cards: list[Card],
        request: Request[Any],
        assessment: Assessment,
    ) -> None:
        for card in cards:
            if self.settings.sandbox:
                mark_as_test(card)
            card.uuid = card_uuid(request, card, service.decision(assessment, card))

    def _profile(self, issuer: str, server: str | None) -> Profile:
        listed = self.ehrs[issuer].client_for(server)
        caller = next((each for each in self.settings.clients if each.issuer == issuer), None)
        return self.settings.profile_for(listed.server if listed else caller)

    def _has_app(self, issuer: str, server: str | None) -> bool:
        ehr = self.ehrs[issuer]
        clients = [ehr.client_for(server)] if server else ehr.clients
        return self.settings.sandbox or any(each and each.server.smart for each in clients)

    def _dismissed(self, issuer: str, cards: list[Card]) -> list[Card]:
        """One user's dismissal must not hide a dangerous value from the next."""
        calm = {key_of(card.uuid): card for card in cards if card.indicator == "info"}
        return [calm[key] for key in self.store.dismissed(issuer, list(calm))] if calm else []

    def take_feedback(self, items: list[Feedback], issuer: str) -> None:
        reactions = [
            Reaction(
                each.card,
                key_of(each.card) if each.outcome == "overridden" else None,
                msgspec.json.encode(each),
            )
            for each in items
        ]
        if reactions:
            self.store.add_feedback(issuer, reactions)


def _access(request: Request[Any]) -> Access:
    if granted := request.fhir_authorization:
        return Access(request.fhir_server, granted.access_token, Scope(granted.scope or ""))
    return Access(request.fhir_server)


def _as_audited(card: Card) -> dict[str, Any]:
    return {
        "uuid": card.uuid,
        "topic": card.source.topic.code,
        "indicator": card.indicator,
        "summary": card.summary,
        "detail": card.detail,
        "suggestions": {each.uuid: each.label for each in card.suggestions},
    }
