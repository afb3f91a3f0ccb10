"""The cards for when a statin or a drug for pressure is chosen, and when it is signed."""

from typing import Any

import msgspec

from cds_service.assessment.orders import is_judged, judge
from cds_service.assessment.results import Assessment
from cds_service.hooks.cards import SUMMARY_ROOM, TOPICS, card_from
from cds_service.hooks.protocol import Card, Coding, Context
from cds_service.hooks.services.base import CdsService
from cds_service.presentation.orders import of_an_order
from cds_service.settings import Settings
from fhir_mapping.concepts import Vocabulary
from fhir_mapping.fhir import resources as fhir
from fhir_mapping.fhir.json import decode
from fhir_mapping.fhir.references import References
from fhir_mapping.readers.medicines.draft_orders import DraftOrder, leave_out, read_draft_orders
from user_input.errors import BadInput

ORDER = Coding(TOPICS, "medicationOrder", "The drug being ordered")
_MOST_ORDERS = 200


class SignContext(Context, kw_only=True):
    draft_orders: msgspec.Raw  # decoded apart, so that one odd order does not sink the others


class SelectContext(SignContext, kw_only=True):
    selections: list[str]


def basket(context: SignContext, vocabulary: Vocabulary) -> list[DraftOrder] | None:
    drafts = decode(context.draft_orders)
    if not isinstance(drafts, fhir.Bundle):
        raise BadInput("draftOrders is not a Bundle")
    if len(drafts.entry) > _MOST_ORDERS:
        raise BadInput(f"draftOrders holds more than {_MOST_ORDERS} entries")
    selections = context.selections if isinstance(context, SelectContext) else None
    orders = read_draft_orders(drafts, selections, vocabulary)
    for each in orders:
        patient = References().id_of(each.subject, "Patient")
        if "Patient/" in each.subject and patient != context.patient_id:
            raise BadInput("a draft order is not for context.patientId")
        if each.is_malformed and is_judged(each):
            raise BadInput("an order in draftOrders is malformed, or is neither R4 nor STU3")
    return orders if any(map(is_judged, orders)) else None


def cards(assessment: Assessment, orders: list[DraftOrder], settings: Settings) -> list[Card]:
    """One for each drug of which there is something to say, a warning first."""
    shown = {}
    for order in filter(is_judged, orders):
        judged = judge(assessment.case, order, orders)
        if words := of_an_order(assessment, judged, SUMMARY_ROOM, with_risk=settings.risk_card):
            shows_the_risk = settings.risk_card and judged.effect and not judged.bars
            card = card_from(ORDER, words, disclaimer_of=assessment if shows_the_risk else None)
            shown[card.summary] = card
    return sorted(shown.values(), key=lambda card: card.indicator != "warning")


def _service(hook: str, context: type[SignContext], when: str) -> CdsService[Any, list[DraftOrder]]:
    return CdsService(
        id=f"cardiovascular-{hook}",
        hook=hook,
        context=context,
        title=f"Statins and blood pressure drugs, {when}",
        description="This patient's gain from the drug that is being ordered ({models}), and "
        "anything in the record that stands in its way. It is silent for other orders.",
        subject=basket,
        before_assessing=leave_out,
        cards=cards,
        decision=lambda _, card: card.summary,  # which names the drug and its dose
    )


SELECT = _service("order-select", SelectContext, "when chosen")
SIGN = _service("order-sign", SignContext, "before signing")
