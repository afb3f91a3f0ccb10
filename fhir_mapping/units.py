"""Each measurement's units and possible values. Conversion goes by the unit that was sent."""

import re
from enum import Enum, StrEnum
from functools import lru_cache
from typing import NamedTuple

import msgspec

from fhir_mapping.fhir.resources import Quantity

CHOLESTEROL_MG_DL = 38.67  # in 1 mmol/L
TRIGLYCERIDES_MG_DL = 88.57  # in 1 mmol/L
GLUCOSE_MG_DL = 18  # in 1 mmol/L, as in the diagnostic criteria: 126 is 7.0
CREATININE_UMOL_L = 88.4  # in 1 mg/dL
ALBUMIN_RATIO_MG_G = 8.84  # in 1 mg/mmol

# NICE NG203 and the US guidelines each round the start of albuminuria in their own unit.
ALBUMINURIA_UK = 3
ALBUMINURIA_US = 30 * (1 / ALBUMIN_RATIO_MG_G)


_JUST_BEYOND = 1e-6
_DECORATION = re.compile(r"[\s\[\]{}()^*_]|creat(inine)?|calc")
_ANNOTATION = re.compile(r"\{[^}]*\}")
_LOOKALIKES = str.maketrans("µμ²", "uu2")


@lru_cache(maxsize=1024)
def plain(unit: str) -> str:
    """UCUM codes and typed labels in one spelling: `mm[Hg]` and `mm Hg` are `mmhg`."""
    return _DECORATION.sub("", unit.lower().translate(_LOOKALIKES))


def body_mass(kilograms: float, centimetres: float) -> float:
    return kilograms / (centimetres / 100) ** 2


class Fault(StrEnum):
    """Why a value cannot be used."""

    NO_NUMBER = "it has no number"
    NO_UNIT = "it has no unit"
    UNKNOWN_UNIT = "its unit is unknown"
    IMPOSSIBLE = "its value is impossible"
    ONLY_A_LIMIT = "it is given only as a limit"
    NOT_ABOVE_DIASTOLIC = "it is not above the diastolic pressure"
    NOT_BELOW_SYSTOLIC = "it is not below the systolic pressure"
    SYSTOLIC_SET_ASIDE = "its systolic pressure was set aside"
    BELOW_HDL = "it is below the HDL cholesterol"
    ABOVE_TOTAL = "it is above the total cholesterol"
    IMPOSSIBLE_WITH_PARTNER = "together with its partner it gives an impossible value"


class Unusable(ValueError):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.value)
        self.fault = fault


class UnitSystem(Enum):
    SI = "si"
    CONVENTIONAL = "conventional"  # mg/dL, pounds and inches


class DisplayUnit(NamedTuple):
    label: str
    decimals: int = 0
    factor: float = 1  # to the unit in which values are held
    offset: float = 0

    def held(self, typed: float) -> float:
        return (typed + self.offset) * self.factor

    def shown(self, value: float) -> float:
        return value / self.factor - self.offset

    def format(self, value: float) -> str:
        return f"{self.shown(value):.{self.decimals}f} {self.label}".rstrip()


class Scale(msgspec.Struct, frozen=True):
    unit: str
    possible: tuple[float, float]
    factors: dict[str, float]  # by plain unit; "" if a bare number can mean only one thing
    offsets: dict[str, float] = {}
    cut_off: float | None = None  # a result such as ">90" serves if it lies to one side of this
    normal_below: float = 0  # a limit such as "<30" that laboratories use for a normal result
    counts: bool = False  # then an annotation says what is counted, as in {pack}/d
    low_is_worse: bool = False
    decimals: int = 1
    conventional: tuple[str, int] | None = None  # the unit and decimals where SI is not used

    def display_unit(self, system: UnitSystem) -> DisplayUnit:
        if system is UnitSystem.SI or self.conventional is None:
            return DisplayUnit(self.unit, self.decimals)
        label, decimals = self.conventional
        key = plain(label)
        return DisplayUnit(label, decimals, self.factors[key], self.offsets.get(key, 0))

    def allows(self, value: float) -> bool:
        return self.possible[0] <= value <= self.possible[1]

    def unit_in(self, quantity: Quantity) -> str:
        sent = quantity.code or quantity.unit
        if (unit := plain(sent)) in self.factors:
            return unit
        if unit.isdigit():  # a SNOMED CT concept, not UCUM
            sent = quantity.unit or sent
            unit = plain(sent)
        if unit in self.factors or self.counts:
            return unit
        # In UCUM an annotation is a comment: %{Hb} is %. Alone it may be anything, a centile say.
        return plain(_ANNOTATION.sub("", sent)) or unit

    def convert(self, quantity: Quantity | None) -> float:
        if quantity is None or quantity.value is None:
            raise Unusable(Fault.NO_NUMBER)
        unit = plain(quantity.code or quantity.unit)
        if unit not in self.factors:
            unit = self.unit_in(quantity)
        factor = self.factors.get(unit)
        if factor is None:
            raise Unusable(Fault.UNKNOWN_UNIT if unit else Fault.NO_UNIT)
        value = (quantity.value + self.offsets.get(unit, 0)) * factor
        if not self.possible[0] <= value <= self.possible[1]:
            raise Unusable(Fault.IMPOSSIBLE)
        return self._limit(value, quantity.comparator) if quantity.comparator else value

    def _limit(self, value: float, comparator: str) -> float:
        """An eGFR of ">59" is not 59, and an albumin ratio of "<3" is not "3 or more"."""
        if self.cut_off is not None:
            if comparator.startswith("<") and value <= max(self.cut_off, self.normal_below):
                return value - _JUST_BEYOND if comparator == "<" else value
            if comparator.startswith(">") and value >= self.cut_off:
                return value + _JUST_BEYOND if comparator == ">" else value
        raise Unusable(Fault.ONLY_A_LIMIT)

    def lower_bound(self, quantity: Quantity | None) -> float:
        """What a result such as ">15" is known to exceed, or else 0."""
        if not (quantity and quantity.value and quantity.comparator.startswith(">")):
            return 0
        return quantity.value * self.factors.get(self.unit_in(quantity), 0)


def _same(factor: float, *units: str) -> dict[str, float]:
    return dict.fromkeys(units, factor)


def _lipid(possible: tuple[float, float], mg_dl: float = CHOLESTEROL_MG_DL) -> Scale:
    factors = {"mmol/l": 1, "mg/dl": 1 / mg_dl, "g/l": 100 / mg_dl}
    return Scale("mmol/L", possible, factors, conventional=("mg/dL", 0))


_PRESSURE = _same(1, "mmhg", "mm/hg", "", "1")
_PER_DAY = ("", "1", "/d", "/day", "/24h", "1/d", "perday", "#/d")

SYSTOLIC = Scale("mmHg", (40, 300), _PRESSURE, decimals=0)
DIASTOLIC = Scale("mmHg", (20, 200), _PRESSURE, decimals=0)
VARIABILITY = Scale("mmHg", (0, 150), _PRESSURE)
TOTAL_CHOLESTEROL = _lipid((0.5, 40))
HDL = msgspec.structs.replace(_lipid((0.1, 6)), low_is_worse=True)
CHOLESTEROL = _lipid((0, 40))  # any other fraction
TRIGLYCERIDES = _lipid((0.05, 150), TRIGLYCERIDES_MG_DL)
RATIO = Scale(
    "",
    (1, 50),
    _same(1, "", "1", "ratio", "1/1", ":1", "mmol/mmol", "mol/mol", "mg/mg", "massratio")
    | _same(1, "mmol/l", "mg/dl"),  # laboratories carry over the unit of its two parts
)
CREATININE = Scale(
    "µmol/L",
    (8, 3000),
    _same(1, "umol/l", "micromol/l") | {"mmol/l": 1000, "mg/dl": CREATININE_UMOL_L},
    decimals=0,
    conventional=("mg/dL", 2),
)
EGFR = Scale(
    "mL/min/1.73 m²",
    (1, 250),
    _same(1, "", "1", "ml/min", "ml/min/1.73m2", "ml/min/1.73", "ml/min/1.73sqm", "ml/min/1.73.m2"),
    cut_off=60,
    low_is_worse=True,
    decimals=0,
)
ALBUMIN_RATIO = Scale(
    "mg/mmol",
    (0, 5000),
    _same(1, "mg/mmol", "g/mol") | _same(1 / ALBUMIN_RATIO_MG_G, "mg/g", "ug/mg", "mcg/mg"),
    cut_off=ALBUMINURIA_UK,
    normal_below=ALBUMINURIA_US,
    conventional=("mg/g", 1),
)
HBA1C = Scale(
    "mmol/mol",
    (5, 250),
    {"mmol/mol": 1, "%": 10.929},
    {"%": -2.15},
    cut_off=58,
    decimals=0,
    conventional=("%", 1),
)
GLUCOSE = Scale(
    "mmol/L",
    (0.5, 150),
    {"mmol/l": 1, "mg/dl": 1 / GLUCOSE_MG_DL, "g/l": 100 / GLUCOSE_MG_DL},
    cut_off=11.1,
)
EJECTION_FRACTION = Scale("%", (3, 95), {"%": 1}, cut_off=35, low_is_worse=True, decimals=0)
BMI = Scale("kg/m²", (9, 110), _same(1, "kg/m2", "", "1"))
WEIGHT = Scale(
    "kg",
    (20, 500),
    {"kg": 1, "g": 0.001}
    | _same(0.45359237, "lbav", "lb", "lbs")
    | _same(0.45359237 / 16, "ozav", "oz")
    | _same(0.45359237 * 14, "stoneav", "st"),
    conventional=("lb", 0),
)
HEIGHT = Scale(
    "cm",
    (100, 250),
    {"cm": 1, "m": 100, "mm": 0.1}
    | _same(2.54, "ini", "inus", "in", "inches")
    | _same(30.48, "fti", "ft"),
    low_is_worse=True,  # it raises the BMI
    decimals=0,
    conventional=("in", 0),
)
TOWNSEND = Scale("", (-20, 30), _same(1, "", "1", "score"))
CIGARETTES = Scale(
    "a day",
    (0, 200),
    _same(1, *_PER_DAY, "cigarettes/day", "cigarettes/d", "cigarette/d", "cigs/day", "cigarettes")
    | _same(1 / 7, "/wk", "/week", "cigarettes/week", "cigarettes/wk")
    | _same(20, "pack/d", "packs/d", "pack/day", "packs/day", "packsperday"),
    counts=True,
)
PACKS = Scale("a day", (0, 200), CIGARETTES.factors | _same(20, *_PER_DAY), counts=True)
