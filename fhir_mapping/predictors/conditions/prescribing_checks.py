"""What a prescriber checks before naming a drug for blood pressure or lipids."""

import re

from msgspec.structs import replace

from fhir_mapping.dates import months_before
from fhir_mapping.findings import NO, Finding, SetAside, last_day, recency
from fhir_mapping.predictors.base import (
    LIPID_GUIDELINE,
    PRESSURE_GUIDELINE,
    SOCIAL,
    Predictor,
    RecordView,
    Rule,
    Section,
    rule,
)
from fhir_mapping.predictors.conditions.ever_diagnosed import (
    diagnosed,
    diagnosis,
    ever_diagnosed,
    worded,
)
from fhir_mapping.predictors.latest_reading import measurement
from fhir_mapping.predictors.medicines.medications import being_supplied
from fhir_mapping.record import Entry
from fhir_mapping.units import Scale

_CURRENT_MONTHS = 12
_ANSWERS = {"yes": "yes", "no": "ended"}
_FIRST_WORD = re.compile(r"(yes|no)\b(?! (information|answer|response))")
_INTOLERANCE = "pressure_drug_intolerance"

_UNITS = ("u", "iu", "i.u.", "ui", "ie", "unit", "intunit", "int.unit", "internationalunit")
# A microkatal is a micromole a second, and a unit is one a minute.
_ACTIVITY: dict[str, float] = {
    **{f"{unit}{per}": 1 for unit in _UNITS for per in ("/l", "s/l", "/litre", "s/litre")},
    "ukat/l": 60,
}
# Its two units are equal, so a bare number can mean only one thing.
_POTASSIUM_UNITS = ("mmol/l", "mmol/litre", "mmol/liter", "meq/l", "", "1")
# The enzymes' cut-offs are ours. They only decide whether a result such as "<7" can be used.
ALT_SCALE = Scale("U/L", (0, 30_000), _ACTIVITY, cut_off=120, decimals=0)
CREATINE_KINASE_SCALE = Scale("U/L", (0, 2_000_000), _ACTIVITY, cut_off=1000, decimals=0)
POTASSIUM_SCALE = Scale("mmol/L", (1, 12), dict.fromkeys(_POTASSIUM_UNITS, 1), cut_off=4.5)

ALT = measurement(
    "alt",
    "ALT",
    ALT_SCALE,
    source=LIPID_GUIDELINE,
    reason="Three times the upper limit of normal counts against a statin.",
)
CREATINE_KINASE = measurement(
    "creatine_kinase",
    "Creatine kinase",
    CREATINE_KINASE_SCALE,
    source=LIPID_GUIDELINE,
    reason="Over five times the upper limit of normal counts against a statin.",
)
POTASSIUM = measurement(
    "potassium",
    "Potassium",
    POTASSIUM_SCALE,
    source=PRESSURE_GUIDELINE,
    reason="It decides the fourth drug for resistant hypertension.",
)
POSTURAL_HYPOTENSION = diagnosis(
    "postural_hypotension",
    "Postural hypotension",
    PRESSURE_GUIDELINE,
    "The target then applies to the standing pressure.",
)
ADVANCED_CANCER = Predictor(
    "advanced_cancer",
    "Advanced cancer",
    ever_diagnosed("advanced_cancer", can_resolve=True),
    section=Section.CONDITIONS,
    source=LIPID_GUIDELINE,
    reason="Prevention may bring no benefit in the time that is left.",
)


def _current_in_women(valueset: str) -> Rule[Finding]:
    def find(record: RecordView) -> Finding:
        if record.finding("sex").value == "male":
            return NO
        entries = [_answered(entry) for entry in record.entries(valueset)]
        if not entries and not record.suggestions(valueset):
            return NO
        since = months_before(record.as_of, _CURRENT_MONTHS)
        endings = (e.day for e in entries if e.match.category == "ended" and not e.doubt)
        ended = max(endings, default=None)
        current = [
            entry
            for entry in entries
            if entry.match.category != "ended"
            and (entry.day >= since or (entry.active and not entry.dated))
            and not (entry.resolved_on and entry.resolved_on <= record.as_of)
            and not (ended and entry.dated and entry.day <= ended)
        ]
        if sure := [entry for entry in current if not entry.doubt]:
            return Finding(True, "recorded", sure, max(sure, key=recency).dated)
        doubtful = [SetAside(entry, entry.doubt) for entry in current]
        suggested = worded(record, valueset, max(since, ended or since))
        return replace(NO, to_confirm=doubtful + suggested)

    description = "An entry in the last twelve months, and none since that ends it; women only."
    return Rule(find, description, reads=(valueset,), uses=("sex",), if_nothing=NO)


def _answered(entry: Entry) -> Entry:
    """A plain yes or no to the set's question, which no code of the set can stand for."""
    said = entry.match.category == "question" and _FIRST_WORD.match(entry.match.term)
    if not said:
        return entry
    return replace(entry, match=replace(entry.match, category=_ANSWERS[said[1]]), doubt="")


BREASTFEEDING = Predictor(
    "breastfeeding",
    "Breastfeeding",
    _current_in_women("breastfeeding"),
    section=Section.CONDITIONS,
    observed_as=SOCIAL,
    source=PRESSURE_GUIDELINE,
    reason="While this holds, statins, ACE inhibitors and ARBs are avoided.",
)
PLANNING_PREGNANCY = Predictor(
    "planning_pregnancy",
    "Planning a pregnancy",
    _current_in_women("planning_pregnancy"),
    section=Section.CONDITIONS,
    observed_as=SOCIAL,
    source=PRESSURE_GUIDELINE,
    reason="While this holds, statins, ACE inhibitors and ARBs are avoided.",
)


def ever_reacted(valueset: str) -> Rule[Finding]:
    def find(record: RecordView) -> Finding:
        entries = record.entries(valueset)
        finding = diagnosed(record, entries, valueset, can_resolve=False)
        doubtful = [SetAside(entry, entry.doubt) for entry in entries if entry.doubt]
        return replace(finding, to_confirm=doubtful + worded(record, valueset))

    description = (
        "Ever recorded. Doubtful entries are listed to confirm even then, as they may be of "
        "another kind."
    )
    return Rule(find, description, reads=(valueset,), if_nothing=NO)


PRESSURE_DRUG_INTOLERANCE = Predictor(
    _INTOLERANCE,
    "Blood pressure medicine not tolerated",
    ever_reacted(_INTOLERANCE),
    section=Section.CONDITIONS,
    kind_matters=True,
    source=PRESSURE_GUIDELINE,
    reason="The plan then names another class of drug.",
)
STATIN_DOSE_LIMIT = Predictor(
    "statin_dose_limit",
    "Medicine that limits a statin's dose",
    being_supplied("statin_dose_limit"),
    section=Section.MEDICINES,
    source="Atorvastatin's product information",
    reason="It raises the level of atorvastatin.",
)
PRESSURE_DRUG_INTERACTION = Predictor(
    "pressure_drug_interaction",
    "Lithium or sotalol",
    being_supplied("pressure_drug_interaction"),
    section=Section.MEDICINES,
    source="Ours",
    reason="Each rules out some drugs for blood pressure.",
)


@rule(reads=("rhabdomyolysis",), if_nothing=NO)
def rhabdomyolysis(record: RecordView) -> Finding:
    """An entry in the last twelve months, or with no date."""
    since = months_before(record.as_of, _CURRENT_MONTHS)
    recent = [e for e in record.entries("rhabdomyolysis") if e.day >= since or not e.dated]
    if sure := [entry for entry in recent if not entry.doubt]:
        return Finding(True, "recorded", sure, last_day(sure))
    doubtful = [SetAside(entry, entry.doubt) for entry in recent]
    return replace(NO, to_confirm=doubtful + worded(record, "rhabdomyolysis", since))


RHABDOMYOLYSIS = Predictor(
    "rhabdomyolysis",
    "Recent rhabdomyolysis",
    rhabdomyolysis,
    section=Section.CONDITIONS,
    source="Ours",
    reason="While this holds, no statin is suggested.",
)
