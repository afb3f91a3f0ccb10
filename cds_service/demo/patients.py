"""The demonstration's invented patients."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from cds_service.demo.resources import Invented, Json, concept, uk_ethnicity, us_race

_BLOODS = {
    "loinc": ("2093-3", "2085-9", "2571-8", "2160-0"),
    "snomed": ("1005671000000105", "1005681000000107", "1005691000000109", "1000731000000107"),
    "read2": ("44P..00", "44P5.00", "44Q..00", "44J3.00"),
}
_BLOOD_NAMES = ("Total cholesterol", "HDL cholesterol", "Triglycerides", "Creatinine")
_BODY = {
    "loinc": ("29463-7", "8302-2"),
    "snomed": ("27113001", "248333004"),
    "read2": ("22A..00", "229..00"),
}
_NEVER_SMOKED = "snomed 266919005 Never smoked tobacco"
_EX_SMOKER = "snomed 8517006 Ex-smoker"
_HYPERTENSION = "snomed 59621000 Essential hypertension"
_LDL = "snomed 1022191000000100 Serum low density lipoprotein cholesterol level"
_SIMVASTATIN = "dmd 10295911000001109 Simvastatin 10mg tablets"


class Story(NamedTuple):
    about: str
    chart: Invented


def _named(name: str, gender: str, age: int, today: date, *extension: Json) -> Invented:
    given, family = name.split()
    names = [{"given": [given], "family": family}]
    extended = {"extension": list(extension)} if extension else {}
    return Invented(given.lower(), gender, age, today, name=names, **extended)


def _pressures(chart: Invented, system: str, *readings: tuple[int, int]) -> None:
    """Newest first, about seven months apart."""
    for visit, (systolic, diastolic) in enumerate(readings):
        chart.pressure(systolic, diastolic, 21 + 205 * visit, system)


def _check_up(chart: Invented, system: str, *bloods: float, kg: float, cm: float) -> None:
    """The bloods are total cholesterol, HDL, triglycerides and creatinine."""
    units = ["mg/dL"] * 4 if system == "loinc" else ["mmol/L", "mmol/L", "mmol/L", "umol/L"]
    for code, name, value, unit in zip(_BLOODS[system], _BLOOD_NAMES, bloods, units, strict=True):
        chart.reading(f"{system} {code} {name}", value, unit, 48)
    weight, height = _BODY[system]
    chart.reading(f"{system} {weight} Weight", kg, "kg", 21)
    chart.reading(f"{system} {height} Height", cm, "cm", 2400)


def _repeat(chart: Invented, drug: str) -> None:
    for ago in (12, 40, 68):
        chart.order(drug, ago, status="active" if ago == 12 else "completed")


def _us_smoking(chart: Invented, answer: str) -> None:
    chart.finding("loinc 72166-2 Tobacco smoking status", 21, valueCodeableConcept=concept(answer))


def every_story(today: date) -> list[Story]:
    return [*stories(today), *plan_stories(today)]


def stories(today: date) -> Iterator[Story]:
    """The range of scores and of records."""
    chart = _named("Arjun Mehta", "male", 66, today, uk_ethnicity("H"))
    _pressures(chart, "snomed", (148, 86), (154, 90), (142, 84), (160, 94))
    _check_up(chart, "snomed", 5.6, 1.1, 1.9, 88, kg=84, cm=172)
    chart.finding(_EX_SMOKER, 230)
    chart.condition(_HYPERTENSION, 2100)
    _repeat(chart, "dmd 10441611000001108 Ramipril 5mg tablets")
    yield Story("High risk, and like those in SPRINT. UK Core.", chart)

    chart = _named("Grace Okafor", "female", 44, today, uk_ethnicity("N"))
    _pressures(chart, "snomed", (118, 76), (122, 78))
    _check_up(chart, "snomed", 4.6, 1.6, 0.9, 66, kg=66, cm=167)
    chart.finding(_NEVER_SMOKED, 21)
    yield Story("Low risk, with a full record. UK Core.", chart)

    chart = _named("Colin Price", "male", 53, today)
    _pressures(chart, "read2", (136, 84))
    chart.finding("read2 12C..00 FH: Cardiovascular disease", 1500)
    chart.finding("read2 137R.00 Current smoker", 400)
    yield Story("Blanks: no lipids or weight, and smokes an unknown amount. Read v2.", chart)

    chart = _named(
        "Walter Brooks", "male", 71, today, us_race("2054-5", "Black or African American")
    )
    _pressures(chart, "loinc", (144, 78), (138, 80), (150, 82))
    _check_up(chart, "loinc", 162, 44, 130, 1.1, kg=91, cm=180)
    _us_smoking(chart, _EX_SMOKER)
    chart.condition("icd10cm I25.2 Old myocardial infarction", 2900)
    chart.condition("icd10cm I10 Essential (primary) hypertension", 4000)
    chart.order("rxnorm 197885 hydrochlorothiazide 12.5 MG / lisinopril 10 MG Oral Tablet", 150)
    chart.order("text Atorvastatin 80 mg oral tablet", 150)
    chart.order("text Aspirin 81 mg oral tablet", 150)
    yield Story("A past infarct: the risk of another event, and SPRINT applies. US Core.", chart)

    chart = _named("Linda Novak", "female", 63, today, us_race("2106-3", "White"))
    _pressures(chart, "loinc", (146, 82), (140, 80), (152, 88))
    _check_up(chart, "loinc", 214, 46, 190, 0.8, kg=88, cm=163)
    _us_smoking(chart, _NEVER_SMOKED)
    chart.reading("loinc 4548-4 Hemoglobin A1c", 7.1, "%", 48)
    chart.condition("icd10cm E11.9 Type 2 diabetes mellitus without complications", 2600)
    chart.condition("icd10cm I10 Essential (primary) hypertension", 1800)
    chart.order("rxnorm 197361 amlodipine 5 MG Oral Tablet", 200)
    chart.relative("FTH father", "snomed 22298006 Myocardial infarction", 54)
    yield Story("Type 2 diabetes, and like those in ACCORD-BP. US Core.", chart)

    chart = _named("Megan Lloyd", "female", 42, today)
    _pressures(chart, "read2", (124, 78), (120, 74))
    _check_up(chart, "read2", 4.8, 1.7, 1.0, 70, kg=63, cm=165)
    chart.finding("read2 1371.00 Never smoked tobacco", 400)
    chart.condition("read2 C10E.00 Type 1 diabetes mellitus", 9000)
    yield Story("Type 1 diabetes: the guideline comes before the score. Read v2.", chart)

    chart = _named("Daniel Reyes", "male", 38, today)
    _pressures(chart, "loinc", (186, 112), (162, 100))
    _check_up(chart, "loinc", 180, 52, 110, 0.9, kg=80, cm=178)
    _us_smoking(chart, _NEVER_SMOKED)
    yield Story("A low score beside a dangerous pressure. US Core.", chart)

    chart = _named("Irene Shaw", "female", 69, today, uk_ethnicity("A"))
    _pressures(chart, "snomed", (128, 74), (134, 78), (126, 72))
    _check_up(chart, "snomed", 5.9, 1.5, 1.4, 72, kg=70, cm=160)
    chart.finding(_NEVER_SMOKED, 230)
    chart.condition("snomed 69896004 Rheumatoid arthritis", 5000)
    chart.condition("text Mini stroke on holiday, treated abroad", 700)
    _repeat(chart, "text Prednisolone 5mg tablets")
    yield Story("A possible stroke that is recorded only as text. UK Core.", chart)

    yield Story("An X-learner's card, from a SIMULATED trial. UK Core.", simulated_patient(today))


def plan_stories(today: date) -> Iterator[Story]:
    """The range of the plan."""
    chart = _named("Helen Marsh", "female", 46, today, uk_ethnicity("A"))
    _pressures(chart, "snomed", (172, 106), (168, 102))
    chart.reading("snomed 413606001 Average home systolic blood pressure", 158, "mm[Hg]", 7)
    chart.reading("snomed 413605002 Average home diastolic blood pressure", 99, "mm[Hg]", 7)
    _check_up(chart, "snomed", 4.7, 1.6, 1.0, 68, kg=68, cm=166)
    chart.finding(_NEVER_SMOKED, 21)
    yield Story("A low score, but stage 2 hypertension, confirmed at home. UK Core.", chart)

    chart = _named("Tomasz Wolski", "male", 58, today, uk_ethnicity("C"))
    _pressures(chart, "snomed", (162, 98), (158, 96), (164, 100))
    _check_up(chart, "snomed", 3.8, 1.3, 1.4, 82, kg=92, cm=179)
    chart.finding(_EX_SMOKER, 230)
    chart.condition(_HYPERTENSION, 1900)
    _repeat(chart, "dmd 10441611000001108 Ramipril 5mg tablets")
    _repeat(chart, "text Amlodipine 10mg tablets")
    yield Story("On two drugs for pressure, and still above target. UK Core.", chart)

    chart = _named("Frank Doyle", "male", 64, today, uk_ethnicity("B"))
    _pressures(chart, "snomed", (128, 76), (126, 78))
    _check_up(chart, "snomed", 6.3, 1.1, 1.8, 86, kg=83, cm=175)
    chart.reading(_LDL, 4.4, "mmol/L", 48)
    chart.finding(_EX_SMOKER, 230)
    chart.condition("snomed 22298006 Myocardial infarction", 1100)
    for ago in (400, 200):
        chart.order(_SIMVASTATIN, ago, status="completed")
    _repeat(chart, _SIMVASTATIN)
    yield Story("A past infarct, with LDL far off target on a weak statin. UK Core.", chart)

    chart = _named("Peter Quinn", "male", 68, today, uk_ethnicity("A"))
    _pressures(chart, "snomed", (126, 78), (128, 76))
    _check_up(chart, "snomed", 6.1, 1.2, 1.7, 84, kg=82, cm=176)
    chart.finding(_NEVER_SMOKED, 230)
    for ago in (420, 448, 476):
        chart.order("dmd 13831511000001104 Atorvastatin 20mg tablets", ago, status="completed")
    yield Story("A statin that lapsed over a year ago. UK Core.", chart)

    chart = _named("Owen Hughes", "male", 67, today, uk_ethnicity("A"))
    _pressures(chart, "snomed", (128, 80), (126, 78))
    _check_up(chart, "snomed", 6.2, 1.1, 2.1, 80, kg=94, cm=174)
    chart.reading("snomed 1018251000000107 Serum alanine aminotransferase level", 240, "U/L", 14)
    chart.finding(_EX_SMOKER, 230)
    yield Story("A statin is indicated, but a raised ALT bars it. UK Core.", chart)

    chart = _named("Nadia Karim", "female", 58, today, uk_ethnicity("A"))
    _pressures(chart, "snomed", (128, 78), (126, 76))
    _check_up(chart, "snomed", 5.8, 1.2, 1.9, 70, kg=82, cm=162)
    for ago in (48, 230):
        chart.reading("snomed 1003671000000109 Haemoglobin A1c level", 7.6, "%", ago)
    chart.finding(_EX_SMOKER, 230)
    _repeat(chart, "text Metformin 500mg tablets")
    yield Story("Diabetes that is implied by drugs and results, but not coded. UK Core.", chart)


def simulated_patient(today: date) -> Invented:
    chart = _named("Simon Lated", "male", 76, today, uk_ethnicity("A"))
    _pressures(chart, "snomed", (156, 84), (150, 82), (158, 88))
    _check_up(chart, "snomed", 5.2, 1.3, 1.5, 84, kg=86, cm=176)
    chart.finding(_NEVER_SMOKED, 230)
    chart.condition(_HYPERTENSION, 3000)
    _repeat(chart, "dmd 10441611000001108 Ramipril 5mg tablets")
    return chart
