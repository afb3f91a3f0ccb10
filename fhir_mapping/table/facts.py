"""What a table can say of a patient, and the entry in a Record that each column stands for."""

from typing import NamedTuple

from fhir_mapping.concepts import UNNAMED_PRESSURE_DRUG
from fhir_mapping.predictors import BY_NAME


class Measured(NamedTuple):
    headings: tuple[str, ...] = ()
    typical: tuple[float, float] | None = None  # generous bounds for a median, to tell its unit
    dated_with: str = ""  # whose date it takes if it has no date column


class Stated(NamedTuple):
    """A yes or no."""

    valueset: str
    category: str = "yes"
    headings: tuple[str, ...] = ()
    is_whole: bool = True  # whether a no rules out everything in the value set


_TOTAL = "total_cholesterol"

# Each is a predictor with a value set of the same name.
MEASUREMENTS = {
    "systolic_bp": Measured(("sbp", "systolic", "systolic blood pressure", "bp systolic")),
    "diastolic_bp": Measured(
        ("dbp", "diastolic", "diastolic blood pressure", "bp diastolic"), dated_with="systolic_bp"
    ),
    "weight": Measured(("body weight",), (40, 200), "bmi"),
    "height": Measured(("body height",), (130, 210), "weight"),
    "bmi": Measured(("body mass index",), dated_with="weight"),
    _TOTAL: Measured(("total chol", "cholesterol", "chol", "serum cholesterol", "tc"), (2.5, 10)),
    "hdl_cholesterol": Measured(("hdl", "hdl chol", "hdl c"), (0.6, 2.5), _TOTAL),
    "cholesterol_hdl_ratio": Measured(
        ("chol hdl ratio", "tc hdl ratio", "tc hdl", "cholesterol ratio"), dated_with=_TOTAL
    ),
    "non_hdl_cholesterol": Measured(("non hdl", "non hdl c"), (1.5, 8), _TOTAL),
    "ldl_cholesterol": Measured(("ldl", "ldl chol", "ldl c"), (1, 6), _TOTAL),
    "triglycerides": Measured(("triglyceride", "trig", "tg"), (0.5, 5), _TOTAL),
    "lipoprotein_a": Measured(("lpa",)),
    "creatinine": Measured(("serum creatinine", "creat"), (35, 400), "egfr"),
    "egfr": Measured(dated_with="creatinine"),
    "urine_albumin_ratio": Measured(("acr", "uacr", "urine acr", "albumin creatinine ratio")),
    "hba1c": Measured(("a1c",), (25, 120)),
    "alt": Measured(typical=(8, 150)),
    "creatine_kinase": Measured(("ck",), (20, 1000)),
    "potassium": Measured(("serum potassium",)),
    "ejection_fraction": Measured(("lvef",)),
    "calcium_score": Measured(("cac", "cac score")),
    "townsend": Measured(("townsend score",)),
}

_CVD = "cardiovascular_disease"
# Each is a predictor with a value set of the same name.
_PLAIN_DIAGNOSES = {
    "atrial_fibrillation": ("af",),
    "rheumatoid_arthritis": ("ra",),
    "systemic_lupus": ("sle", "lupus"),
    "severe_mental_illness": ("smi",),
    "hypertension": ("htn",),
    "erectile_dysfunction": ("impotence",),
    "familial_hypercholesterolaemia": ("familial hypercholesterolemia",),
    "palliative_care": ("palliative",),
    "left_ventricular_hypertrophy": ("lvh",),
    **dict.fromkeys(("migraine", "hiv", "liver_disease", "heart_failure", "dementia"), ()),
    **dict.fromkeys(("frailty", "care_home", "advanced_cancer", "brain_haemorrhage"), ()),
    **dict.fromkeys(("polycystic_kidney", "organ_transplant", "secondary_hypertension"), ()),
    **dict.fromkeys(("pulmonary_hypertension", "postural_hypotension", "dyslipidaemia"), ()),
    **dict.fromkeys(("subclinical_atherosclerosis", "other_atherosclerosis"), ()),
    **dict.fromkeys(("hypertensive_organ_damage", "depression_moderate_severe"), ()),
    **dict.fromkeys(("pre_eclampsia", "breastfeeding", "planning_pregnancy", "rhabdomyolysis"), ()),
}
DIAGNOSES = {
    # The rules take the category `suggested` as disease of no known kind.
    "prior_cvd": Stated(_CVD, "suggested", ("cvd", "ascvd", "prior ascvd", _CVD)),
    "coronary_disease": Stated(_CVD, "coronary", ("chd", "ihd", "coronary heart disease"), False),
    "cerebrovascular_disease": Stated(
        _CVD, "stroke_or_tia", ("stroke tia", "stroke or tia"), False
    ),
    "stroke": Stated(_CVD, "stroke", is_whole=False),
    "tia": Stated(_CVD, "tia", is_whole=False),
    "peripheral_disease": Stated(_CVD, "peripheral", ("pad", "peripheral arterial disease"), False),
    "diabetes": Stated("diabetes", "untyped", ("diabetes mellitus", "dm", "diabetic")),
    "type1_diabetes": Stated("diabetes", "type1", ("t1dm", "diabetes type 1"), False),
    "type2_diabetes": Stated("diabetes", "type2", ("t2dm", "diabetes type 2"), False),
    "chronic_kidney_disease": Stated("chronic_kidney_disease", "stage3", ("ckd", "ckd 3 5")),
    "dialysis": Stated("chronic_kidney_disease", "dialysis", is_whole=False),
    "treated_hypertension": Stated("hypertension", is_whole=False),
    "family_history_chd": Stated("family_history", "early"),
    "pregnancy": Stated("pregnancy", "pregnant", ("pregnant",)),
    "statin_intolerance": Stated("statin_refusal", "intolerant", ("statin allergy",)),
    "statin_declined": Stated("statin_refusal", "declined", is_whole=False),
    "pressure_drug_intolerance": Stated("pressure_drug_intolerance"),
    "black": Stated("trial_ethnicity", "black", is_whole=False),
    "hispanic": Stated("trial_ethnicity", "hispanic"),
    "deceased": Stated("death", headings=("death",)),
    **{name: Stated(name, "yes", headings) for name, headings in _PLAIN_DIAGNOSES.items()},
}
# Columns that, all together, rule out everything in a value set.
PARTS = (
    ("type1_diabetes", "type2_diabetes"),
    ("coronary_disease", "cerebrovascular_disease", "peripheral_disease"),
    ("coronary_disease", "stroke", "tia", "peripheral_disease"),
)

ALL_MEDICINES = "medicines"
# The category is the ingredient that a bare yes stands for.
MEDICINES = {
    ALL_MEDICINES: Stated("", "", ("medication", "medications", "current medication", "drugs")),
    "statin": Stated("statin", "unspecified_statin", ("statins", "on statin")),
    "antihypertensive": Stated(
        "antihypertensive",
        UNNAMED_PRESSURE_DRUG,
        ("antihypertensives", "bp medicine", "bp medication", "bp meds", "bp treatment"),
    ),
    "corticosteroids": Stated("corticosteroid", "corticosteroid", ("steroids", "oral steroids")),
    "atypical_antipsychotic": Stated("atypical_antipsychotic", "atypical_antipsychotic"),
    "erectile_dysfunction_drug": Stated("erectile_dysfunction_drug", "unspecified"),
    "aspirin": Stated("aspirin", "aspirin"),
    "other_lipid_drug": Stated("other_lipid_drug", "unspecified"),
    "statin_interaction": Stated("statin_interaction", "a current medicine"),
    "statin_dose_limit": Stated("statin_dose_limit", "a current medicine"),
}
# These columns have the meaning that the score gives them, so they answer for a drug too.
ANSWER_FOR = {
    "treated_hypertension": ("hypertension", "antihypertensive"),
    "erectile_dysfunction": ("erectile_dysfunction_drug",),
}


def label_of(name: str) -> str:
    return BY_NAME[name].label if name in BY_NAME else name.replace("_", " ").capitalize()
