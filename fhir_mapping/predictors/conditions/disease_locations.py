"""Where cardiovascular disease lies: the heart, the brain or the limbs."""

import re

from fhir_mapping.findings import NO, Finding, Status, assumed_if_all_are
from fhir_mapping.predictors.base import (
    RECURRENCE_PAPER,
    Predictor,
    RecordView,
    Rule,
    Section,
)
from fhir_mapping.record import Entry, Event

_VALUESET = "cardiovascular_disease"
_CODED_AS = {
    "coronary": "coronary_disease",
    "revascularisation": "coronary_disease",  # a limb's is in the category `peripheral`
    "stroke": "cerebrovascular_disease",
    "tia": "cerebrovascular_disease",
    "stroke_or_tia": "cerebrovascular_disease",
    "peripheral": "peripheral_disease",
}
# These sort entries that the value set's `suggests` has already picked out.
_WORDED_AS = {
    "coronary_disease": re.compile(
        r"myocard|coronary|\bheart|cardiomyop|angina|dressler|ecg|electrocardiogra|cardiac"
        r"|(double|triple|quadruple|quintuple|vessel) bypass|(?<!small )vessel disease"
        r"|left main|anterior descending"
        r"|\b(n?stemi|a?mi|acs|ihd|chd|cad|ashd|minoca|cabg|pci|ptca|lad|rca|lcx|circumflex)s?\b",
        re.IGNORECASE,
    ),
    "cerebrovascular_disease": re.compile(
        r"stroke|cereb|lacunar|brain|amaurosis|transient ischa?emi|(carotid|basilar) artery syn"
        r"|(cortical|hemispher\w+|watershed|multi).?infarct|medullary|wallenberg"
        r"|\b(cvas?|tias?|[amp]ca|pica|thalamic|pontine|[ltp]aci|poci)\b",
        re.IGNORECASE,
    ),
    "peripheral_disease": re.compile(
        r"peripheral|claudication|limb ischa?emi|sclerosis .{0,80}(extremit|limb|\bleg)"
        r"|iliac|femor|popliteal|tibial|leg ischa?emi|ischa?emic (lower )?(leg|limb|foot)"
        r"|fem\w{0,6}-? ?pop|\b(pad|paod|pvd|sfa)\b",
        re.IGNORECASE,
    ),
}
_GIVE_A_LOCATION = (*_WORDED_AS, "stroke")


def _locations_of(event: Event) -> list[str]:
    if not isinstance(event, Entry):  # a drug that implies the disease does not place it
        return []
    if event.match.category in _CODED_AS:
        return [_CODED_AS[event.match.category]]
    return [name for name, words in _WORDED_AS.items() if words.search(event.match.term)]


def _placed(record: RecordView, disease: Finding) -> bool:
    entered = (record.entered(name) for name in _GIVE_A_LOCATION)
    return any(map(_locations_of, disease.evidence)) or any(each and each.value for each in entered)


def _disease_at(location: str, which: str) -> Rule[Finding]:
    def find(record: RecordView) -> Finding:
        disease = record.finding("prior_cvd")
        if not disease.value:
            return NO
        if here := [event for event in disease.evidence if location in _locations_of(event)]:
            status: Status = "entered" if disease.status == "entered" else "recorded"
            return assumed_if_all_are(Finding(True, status, here, here[0].dated))
        uncounted = (*record.entries(_VALUESET), *record.suggestions(_VALUESET))
        if any(location in _locations_of(entry) for entry in uncounted):
            return Finding(False, "assumed", note="an unconfirmed entry suggests it")
        if not _placed(record, disease):
            return Finding(False, "assumed", note="the kind of disease is not given")
        return NO

    description = (
        f"Cardiovascular disease that is {which}. If a user confirms an uncoded entry, its words "
        "decide. It is only assumed absent if an unconfirmed entry suggests it, or if nothing "
        "gives the kind of disease."
    )
    return Rule(
        find, description, reads=(_VALUESET,), uses=("prior_cvd",), corrected_by=_GIVE_A_LOCATION
    )


def _location(name: str, label: str, which: str, departure: str = "") -> Predictor:
    return Predictor(
        name,
        label,
        _disease_at(name, which),
        section=Section.CONDITIONS,
        source=RECURRENCE_PAPER,
        reason="Disease in a second location raises the risk of another event.",
        departure=departure,
    )


CORONARY_DISEASE = _location(
    "coronary_disease",
    "Coronary disease",
    "angina, an infarction, other coronary disease or a coronary revascularisation",
)
CEREBROVASCULAR_DISEASE = _location(
    "cerebrovascular_disease",
    "Stroke or TIA",
    "a TIA, or a stroke other than a bleed",
)
PERIPHERAL_DISEASE = _location(
    "peripheral_disease",
    "Peripheral arterial disease",
    "in the arteries of a limb, which leaves out aortic aneurysm and carotid stenosis",
    departure="No ankle-brachial index is required, as it was for claudication in REACH.",
)
