"""An exception takes back only the diagnosis that it is about."""

import pytest

from valuesets.index import load

INDEX = load()
CVD, CKD = "cardiovascular_disease", "chronic_kidney_disease"
STATED = {
    "diabetes": [
        "Type 2 diabetes - no complications",
        "Type 2 diabetes, previous gestational diabetes",
        "Type 2 diabetes (progressed from prediabetes)",
        "Gestational diabetes, now type 2 diabetes",
        "Type 1 diabetes, DKA resolved",
        "Type 1 diabetes (see clinic letter)",
        "Type 1 diabetes, self-administers insulin",
        "Diabetes, statin declined",
        "Lives with mother, type 1 diabetes",
        "No retinopathy, type 2 diabetes",
        "Not well controlled diabetes",
        "Diabetes - advice given",
        "Diabetes, wife gives the insulin",
        *("Brittle type 1", "Type 2 on metformin"),
        *("DMII", "Type-2 DM", "Uncontrolled DM", "LADA", "Recurrent DKA", "Insulin pump in place"),
    ],
    CVD: [
        "STEMI - declined rehab",
        "STEMI declined rehab",
        "NSTEMI, planned PCI",
        "Angina, CABG planned",
        "TIA - referred to stroke clinic",
        "Stroke - mother is carer",
        "Stroke risk high, previous TIA",
        "CAD, non-ischemic cardiomyopathy",
        "Denies chest pain, known CAD",
        "No chest pain since MI",
        "No allergies, tired since MI or so",
        "No allergies, CAD",
        "Stress test showed CAD",
        *("Bypass x4", "3-vessel bypass", "Angina: leaflet", "Angioplasty 2018", "Stents x2"),
        *("Post-infarct", "Cardiac arrest, stent", "Leg bypass", "Blocked arteries"),
        *("Multiple strokes", "Recurrent TIAs", "Two previous MIs", "Cardiac stent", "Severe PAD"),
        *("s/p DES to LAD", "Triple vessel disease", "Quadruple bypass", "Cardiovascular disease"),
        *("Cortical infarct", "LACI", "SFA angioplasty", "Aortobifemoral bypass", "Ischaemic leg"),
    ],
    CKD: [
        "CKD 4 (CKD-EPI eGFR 22)",
        "AKI on CKD 4, AKI resolved",
        "CKD stage 3 (was stage 2)",
        *("Stage 3 kidney disease", "CKDIII", "CRF", "Renal allograft", "FSGS"),
    ],
    "familial_hypercholesterolaemia": [
        "Familial hypercholesterolaemia - father also affected",
        "Familial hypercholesterolaemia (Simon Broome criteria)",
        "Familial hypercholesterolaemia, Dutch score 9",
        "Familial hypercholesterolaemia (FH)",
        "FH confirmed on genetic testing",
        *("Heterozygous FH", "Hypercholesterolaemia, familial", "LDL receptor mutation"),
    ],
    "family_history": [
        "Family history of premature CAD (father and uncle)",
        "Father MI age 45, no other family history",
        "No diabetes, father had MI at 50",
        "Father MI at 45, mother MI over 65",
    ],
    "atrial_fibrillation": ["AF found on screening", "A. fib", "NVAF", "Fibrillation, atrial"],
    "hypertension": ["Hypertension, cataract left eye"],
    "rheumatoid_arthritis": ["RA on methotrexate"],
    "severe_mental_illness": ["Bipolar disorder, had electroconvulsive therapy", "BPAD"],
    "smoking": ["Smoker, cessation advice given"],
    "systemic_lupus": ["Lupus with antiphospholipid antibodies"],
}
HARMLESS = [
    "No history of stroke, MI or diabetes",
    "No h/o diabetes, previous MI or stroke",
    "No DM, HTN, CAD",
    "No coronary artery disease (CAD)",
    "Gestational diabetes mellitus (DM)",
    "Posterior vitreous detachment (PVD)",
    "PVD (posterior vitreous detachment)",
    "Diabetes - excluded",
    "Diabetes: no",
    "Advice about diabetes, stroke",
    "Stroke leaflet given",
    "Husband has dementia",
    "Biliary stent x2",
    "Renal artery angioplasty 2018",
    "Respiratory failure, type 2",
    "MI - ruled out by troponin",
    "Stroke (father)",
    "Stroke - father aged 60",
    "Family history: stroke, diabetes",
    "Mother, diabetes, hypertension",
    "Screening for diabetes, hypertension",
    "Diabetes, gestational",
    "Diabetes mellitus, type 2, resolved",
    "Chronic kidney disease, stage 2 (mild)",
    "Acute nephritic syndrome - diffuse membranous glomerulonephritis",
    "Nicotine dependence, cigarettes, in remission",
    "Smoker (stopped 5 years ago)",
    "Hepatitis B: second vaccination",
    "Familial hypercholesterolaemia - possible",
    "No family history of CAD",
    "FH IHD (uncle)",
    "Father MI over 65",
    *("Heel pad", "Ureteric stent", "Gastric bypass", "Small vessel disease", "CVD risk"),
    *("Robitussin DM", "Pre-DM", "eGFR (CKD-EPI)", "Renal cortical infarct", "Heart disease"),
]


@pytest.mark.parametrize(
    ("valueset", "wording"), [(name, each) for name in STATED for each in STATED[name]]
)
def test_a_stated_diagnosis_is_suggested_and_nothing_else_is(valueset, wording):
    assert INDEX.suggested_by(wording) == [valueset]


@pytest.mark.parametrize("wording", HARMLESS)
def test_harmless_wording_suggests_nothing(wording):
    assert INDEX.suggested_by(wording) == []
