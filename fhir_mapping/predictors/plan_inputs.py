"""What a treatment plan weighs beyond the score: lipid results, risk enhancers, organ damage."""

import re
from operator import attrgetter

from msgspec.structs import replace

from fhir_mapping import units
from fhir_mapping.dates import UNDATED
from fhir_mapping.findings import BLANK, Finding
from fhir_mapping.predictors.base import (
    LABS,
    LIPID_GUIDELINE,
    PRESSURE_GUIDELINE,
    Predictor,
    RecordView,
    Section,
    rule,
)
from fhir_mapping.predictors.conditions.ever_diagnosed import diagnosed, diagnosis
from fhir_mapping.predictors.latest_reading import latest_reading, measurement
from fhir_mapping.predictors.medicines.medications import currently_taken
from fhir_mapping.record import Entry, Event
from fhir_mapping.units import Scale

_US_LIPID_GUIDELINE = "ACC/AHA 2018"

# The particles vary in size, so no factor turns mass into moles. ACC/AHA 2018 and the National
# Lipid Association (2024) pair 50 mg/dL with 125 nmol/L, and the latter 30 with 75. At this factor
# a result falls on the same side of those thresholds as it does in its own unit.
_NMOL_L_PER_MG_DL = 2.5
_BY_MASS = {
    "mg/dl": _NMOL_L_PER_MG_DL,
    "mg/l": _NMOL_L_PER_MG_DL / 10,
    "g/l": _NMOL_L_PER_MG_DL * 100,
}
LIPOPROTEIN_A_SCALE = Scale("nmol/L", (0, 2500), {"nmol/l": 1, **_BY_MASS}, cut_off=125, decimals=0)
AGATSTON_SCALE = Scale(
    "",
    (0, 20_000),
    dict.fromkeys(("", "1", "score", "au", "agatston", "agatstonunit", "agatstonunits"), 1),
    cut_off=100,
    decimals=0,
)

_DAY = attrgetter("day")
_SUBCLINICAL = "subclinical_atherosclerosis"
# The first that fits. An aneurysm of the "infrarenal aorta" is not of the renal artery.
_SITES = {
    "carotid": re.compile(r"[ck]arotid|carotis|\bcea\b", re.IGNORECASE),
    "aortic_aneurysm": re.compile(r"aneurysm|\baaa\b|\bevar\b", re.IGNORECASE),
    "aortic": re.compile(r"aort", re.IGNORECASE),
    "retinal": re.compile(r"retina", re.IGNORECASE),
    "renal": re.compile(r"\brenal", re.IGNORECASE),
}

LDL_CHOLESTEROL = measurement(
    "ldl_cholesterol",
    "LDL cholesterol",
    units.CHOLESTEROL,
    source=LIPID_GUIDELINE,
    reason="Lipid targets are given as LDL. It is never worked out from other results.",
)


@rule(reads=("lipoprotein_a",), if_nothing=BLANK)
def lipoprotein_a(record: RecordView) -> Finding:
    """The latest usable result. It never expires. One given by mass is held at 2.5 nmol/L for each
    mg/dL, which is only approximate, and its note has the result as it was reported."""
    finding = latest_reading(record, "lipoprotein_a", LIPOPROTEIN_A_SCALE, since=UNDATED)
    for entry in finding.evidence:
        sent = entry.quantity if isinstance(entry, Entry) else None
        if sent and LIPOPROTEIN_A_SCALE.unit_in(sent) in _BY_MASS:
            reported = f"{sent.comparator}{sent.value:g} {sent.unit or sent.code}"
            return replace(finding, note=f"approximate: reported as {reported}")
    return finding


LIPOPROTEIN_A = Predictor(
    "lipoprotein_a",
    "Lipoprotein(a)",
    lipoprotein_a,
    section=Section.MEASUREMENTS,
    values=LIPOPROTEIN_A_SCALE,
    observed_as=LABS,
    source=_US_LIPID_GUIDELINE,
    reason="From 125 nmol/L or 50 mg/dL it adds to the risk. It is measured once in a life.",
)


@rule(reads=("calcium_score",), if_nothing=BLANK)
def calcium_score(record: RecordView) -> Finding:
    """The latest usable Agatston score. It never expires."""
    return latest_reading(record, "calcium_score", AGATSTON_SCALE, since=UNDATED)


CALCIUM_SCORE = Predictor(
    "calcium_score",
    "Coronary calcium score",
    calcium_score,
    section=Section.MEASUREMENTS,
    values=AGATSTON_SCALE,
    observed_as=LABS,
    source=_US_LIPID_GUIDELINE,
    reason="It shows atherosclerosis that the score does not count.",
)


@rule(reads=("other_atherosclerosis", _SUBCLINICAL), uses=(_SUBCLINICAL,))
def other_atherosclerosis(record: RecordView) -> Finding:
    """Ever diagnosed, or `subclinical_atherosclerosis`, whose entries get their site from their
    wording."""
    entries = record.entries("other_atherosclerosis")
    own = diagnosed(record, entries, "other_atherosclerosis", can_resolve=False)
    subclinical = record.finding(_SUBCLINICAL)
    if not subclinical.value:
        asked = {entry.reference for entry in record.entries(_SUBCLINICAL)}
        return replace(
            own, to_confirm=[e for e in own.to_confirm if e.event.reference not in asked]
        )
    evidence = sorted((*own.evidence, *map(_with_site, subclinical.evidence)), key=_DAY)
    status = "recorded" if own.value else subclinical.status
    return Finding(True, status, evidence, evidence[0].dated if evidence else None, own.set_aside)


def _with_site(event: Event) -> Event:
    sites = (site for site, words in _SITES.items() if words.search(event.match.term))
    return replace(event, match=replace(event.match, category=next(sites, "unspecified")))


OTHER_ATHEROSCLEROSIS = Predictor(
    "other_atherosclerosis",
    "Carotid, aortic, retinal or renal artery disease",
    other_atherosclerosis,
    section=Section.CONDITIONS,
    source=LIPID_GUIDELINE,
    reason="The score does not count it, and may underestimate risk.",
)
HYPERTENSIVE_ORGAN_DAMAGE = diagnosis(
    "hypertensive_organ_damage",
    "Organ damage from hypertension",
    PRESSURE_GUIDELINE,
    "With it, stage 1 hypertension may be treated at any risk.",
)
PRE_ECLAMPSIA = diagnosis(
    "pre_eclampsia", "Pre-eclampsia", _US_LIPID_GUIDELINE, "It adds to the risk for life."
)
OTHER_LIPID_DRUG = Predictor(
    "other_lipid_drug",
    "Lipid medicine other than a statin",
    currently_taken("other_lipid_drug", long_term=True),
    section=Section.MEDICINES,
    source=LIPID_GUIDELINE,
    reason="The next step depends on what is already taken.",
)
