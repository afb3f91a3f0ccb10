"""The statin's dose, one that has lapsed, and the lipids from before treatment."""

from collections import defaultdict
from datetime import date
from operator import attrgetter

from fhir_mapping import units
from fhir_mapping.dates import UNDATED, months_before
from fhir_mapping.findings import BLANK, NO, Finding, each_once, last_day
from fhir_mapping.predictors.base import LIPID_GUIDELINE, Predictor, RecordView, Section, rule
from fhir_mapping.predictors.latest_reading import Reading, usable
from fhir_mapping.reactions import tells_of_harm
from fhir_mapping.record import Prescription
from fhir_mapping.units import Scale
from valuesets.statin_strength import statin_milligrams

_DOSE = Scale("mg", (0.5, 80), {"mg": 1}, decimals=0)
_DRAFT_MONTHS = 3


def _history(record: RecordView) -> list[Prescription]:
    return sorted(record.prescriptions("statin"), key=attrgetter("day", "id"))


@rule(reads=("statin",), uses=("statin",), if_nothing=BLANK)
def statin_dose(record: RecordView) -> Finding:
    """The strength of the current statin's latest prescription, taken as one a day. Its date is
    that from which this strength has been prescribed."""
    current = record.finding("statin").prescribed
    own = [each for each in _history(record) if each.match.category in current] if current else []
    if not own or not (strength := statin_milligrams(own[-1].match.term)):
        return BLANK
    first = own[-1]
    for each in reversed(own):
        if (each.match.category, statin_milligrams(each.match.term)) != (
            first.match.category,
            strength,
        ):
            break
        first = each
    return Finding(float(strength), "recorded", (first,), first.dated, note=first.match.category)


STATIN_DOSE = Predictor(
    "statin_dose",
    "Statin dose",
    statin_dose,
    section=Section.MEDICINES,
    values=_DOSE,
    source=LIPID_GUIDELINE,
    reason="It decides the next step when lipids are above target.",
)


@rule(checks=("statin",), uses=("statin",))
def past_statin(record: RecordView) -> Finding:
    """A statin was prescribed, and is not current. Its date is that of the last prescription."""
    statin = record.finding("statin")
    history = [] if statin.value or statin.prescribed else _history(record)
    if not history:
        return NO
    stops = [each for each in history if each.stop_reason]
    # A later stop for some other reason does not undo a harm.
    stops.sort(key=lambda each: (tells_of_harm(each.stop_reason), each.stop_day))
    note = stops[-1].stop_reason if stops else ""
    evidence = each_once((history[0], *stops[-1:], history[-1]))
    return Finding(True, "recorded", evidence, history[-1].dated, note=note)


PAST_STATIN = Predictor(
    "past_statin",
    "Statin in the past",
    past_statin,
    section=Section.MEDICINES,
    source=LIPID_GUIDELINE,
    reason="Once a statin has lapsed, lipids that were measured on it understate the risk.",
)


@rule(checks=("statin", "total_cholesterol", "hdl_cholesterol"))
def lipids_before_treatment(record: RecordView) -> tuple[Reading, Reading] | None:
    """The last total and HDL cholesterol of one day, up to the first statin prescription."""
    began = min((each.day for each in record.prescriptions("statin")), default=None)
    if began is None:
        return None
    hdls_on: defaultdict[date, list[Reading]] = defaultdict(list)
    for hdl in usable(record, "hdl_cholesterol", units.HDL, [], UNDATED):
        hdls_on[hdl[0].day].append(hdl)
    for entry, total in usable(record, "total_cholesterol", units.TOTAL_CHOLESTEROL, [], UNDATED):
        if UNDATED < entry.day <= began:
            for partner, value in hdls_on[entry.day]:
                if total > value:
                    return (entry, total), (partner, value)
    return None


@rule(steps=(lipids_before_treatment,))
def untreated_non_hdl(record: RecordView) -> Finding:
    """From the last sample before the first statin prescription, however old."""
    if not (pair := record.step(lipids_before_treatment)):
        return BLANK
    (entry, total), (partner, hdl) = pair
    return Finding(total - hdl, "recorded", (entry, partner), entry.day)


UNTREATED_NON_HDL = Predictor(
    "untreated_non_hdl",
    "Non-HDL cholesterol before a statin",
    untreated_non_hdl,
    section=Section.MEASUREMENTS,
    values=units.CHOLESTEROL,
    source=LIPID_GUIDELINE,
    reason="The target in primary prevention is a fall from it.",
    departure="If the record begins during treatment, the sample that we find may already be a "
    "treated one.",
)


@rule(steps=(lipids_before_treatment,))
def untreated_ratio(record: RecordView) -> Finding:
    """From the same sample as `untreated_non_hdl`."""
    if not (pair := record.step(lipids_before_treatment)):
        return BLANK
    (entry, total), (partner, hdl) = pair
    return Finding(total / hdl, "recorded", (entry, partner), entry.day)


UNTREATED_RATIO = Predictor(
    "untreated_cholesterol_hdl_ratio",
    "Cholesterol/HDL ratio before a statin",
    untreated_ratio,
    section=Section.MEASUREMENTS,
    values=units.RATIO,
    source=LIPID_GUIDELINE,
    reason="Someone whose statin has lapsed is judged on it.",
)


@rule(checks=("statin",))
def statin_drafted(record: RecordView) -> Finding:
    """A draft or proposed order for a statin from the last three months, or with no date."""
    since = months_before(record.as_of, _DRAFT_MONTHS)
    drafts = [each for each in record.entries("statin") if each.day >= since or not each.dated]
    return Finding(True, "recorded", drafts, last_day(drafts)) if drafts else NO


STATIN_DRAFTED = Predictor(
    "statin_drafted",
    "Statin order waiting as a draft",
    statin_drafted,
    section=Section.MEDICINES,
    source="Ours",
    reason="While a draft is waiting, no second one is offered.",
)
