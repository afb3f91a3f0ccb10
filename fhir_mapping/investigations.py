"""The tests and questions that fill a blank input."""

from typing import NamedTuple

from valuesets.code_systems import SYSTEMS

_LOINC, _SNOMED = SYSTEMS["loinc"].uri, SYSTEMS["snomed"].uri


class Orderable(NamedTuple):
    """A test or a product, with its code in each system."""

    text: str
    codes: tuple[tuple[str, str], ...]


class Investigation(NamedTuple):
    id: str  # the input that it gives, where it gives one
    name: str  # as in "needs a lipid profile"
    results: str  # as in "needs total and HDL cholesterol"
    order: Orderable | None = None


BLOOD_PRESSURE = Investigation(
    "systolic_bp",
    "blood pressure",
    "blood pressure",
    Orderable("Blood pressure", ((_LOINC, "85354-9"), (_SNOMED, "75367002"))),
)
LIPID_PROFILE = Investigation(
    "total_cholesterol",
    "a lipid profile",
    "total and HDL cholesterol",
    Orderable("Lipid profile", ((_LOINC, "24331-1"), (_SNOMED, "1005661000000103"))),
)
KIDNEY_FUNCTION = Investigation(
    "creatinine",
    "creatinine or eGFR",
    "creatinine",
    Orderable("Serum creatinine", ((_LOINC, "2160-0"), (_SNOMED, "1000731000000107"))),
)
WEIGHING = Investigation("bmi", "weight and height", "weight and height")
SMOKING_HISTORY = Investigation("smoking", "a smoking history", "smoking")
SMOKING_AMOUNT = Investigation("smoking", "the daily amount smoked", "the daily amount smoked")
DIABETES_HISTORY = Investigation(
    "age_at_diabetes", "the year in which diabetes began", "the year in which diabetes began"
)

OUT_OF_OFFICE = Investigation(
    "average_systolic_bp", "home or ambulatory pressures", "a home average"
)
STANDING_PRESSURE = Investigation(
    "standing_systolic_bp", "a standing pressure", "a standing pressure"
)
URINE_ALBUMIN = Investigation(
    "urine_albumin_ratio",
    "urine albumin",
    "urine albumin",
    Orderable(
        "Urine albumin:creatinine ratio", ((_LOINC, "32294-1"), (_SNOMED, "1023491000000104"))
    ),
)
HBA1C = Investigation(
    "hba1c",
    "HbA1c",
    "HbA1c",
    Orderable("HbA1c", ((_LOINC, "4548-4"), (_SNOMED, "1003671000000109"))),
)
POTASSIUM = Investigation(
    "potassium",
    "potassium",
    "potassium",
    Orderable("Serum potassium", ((_LOINC, "2823-3"), (_SNOMED, "1000651000000109"))),
)
TRANSAMINASE = Investigation(
    "alt",
    "ALT",
    "ALT",
    Orderable("ALT", ((_LOINC, "1742-6"), (_SNOMED, "1018251000000107"))),
)
LDL = Investigation(
    "ldl_cholesterol",
    "LDL cholesterol",
    "LDL cholesterol",
    Orderable("LDL cholesterol", ((_LOINC, "2089-1"), (_SNOMED, "1022191000000100"))),
)

# In the order in which they are offered.
INVESTIGATIONS = (
    *(BLOOD_PRESSURE, LIPID_PROFILE, KIDNEY_FUNCTION, WEIGHING, SMOKING_HISTORY),
    *(OUT_OF_OFFICE, STANDING_PRESSURE, URINE_ALBUMIN, HBA1C, POTASSIUM, TRANSAMINASE, LDL),
)
