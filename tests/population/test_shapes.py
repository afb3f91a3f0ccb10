"""The sieve keeps the unusual shapes that the readers use."""

from cds_service import assess
from cds_service.demo.resources import Invented, concept
from tests.fhir_mapping.dialects import as_xml
from tests.population.folders import assert_same, rows_of, scored, write_ndjson
from tests.support import TODAY

HOSPICE = concept("snomed 385763009")
STATIN = concept("text Atorwastatyna")
ANTACID, INFARCTION = concept("text Omeprazole"), [concept("snomed 22298006")]
INSIDE = {"contained": [{"resourceType": "Condition", "id": "a", "code": INFARCTION[0]}]}
ENTRIES = [
    ("Condition", {"code": concept("urn:clinic 1 Vorhofflimmern")}),
    ("Condition", {"code": concept("text Herzinfarkt")}),
    ("Condition", {"code": {"coding": [{"display": "Инфаркт миокарда"}]}}),
    ("Procedure", {"code": concept("text Pontage coronarien")}),
    ("MedicationStatement", {"status": "active", "medicationCodeableConcept": STATIN}),
    ("Encounter", {"type": [HOSPICE]}),
    ("Encounter", {"hospitalization": {"dischargeDisposition": HOSPICE}}),
    ("ServiceRequest", {"code": HOSPICE}),
    ("Claim", {}),
    ("DiagnosticReport", {}),
    ("Flag", {"code": INFARCTION[0]}),
    ("Encounter", {"diagnosis": [{"condition": {"display": "Stroke"}}]}),
    ("DiagnosticReport", {"conclusionCode": INFARCTION}),
    *((kind, INSIDE) for kind in ("DiagnosticReport", "CarePlan", "Encounter", "Procedure")),
    ("Encounter", {"reasonCode": INFARCTION}),
    ("Procedure", {"code": concept("text Exercise therapy"), "reasonCode": INFARCTION}),
    ("MedicationRequest", {"medicationCodeableConcept": ANTACID, "reasonCode": INFARCTION}),
    ("MedicationStatement", {"medication": {"concept": concept("text Simvastatin")}}),
    ("Observation", {"code": concept("text BMI"), "valueString": "40", "issued": "2024-01-01"}),
]


def test_each_shape_gives_what_assess_gives(tmp_path):
    charts = [Invented(f"p{number}", "male", 60, TODAY) for number in range(len(ENTRIES))]
    for chart, (kind, fields) in zip(charts, ENTRIES, strict=True):
        chart.add(kind, fields)
    bundles = [chart.bundle() for chart in charts]
    source = write_ndjson(tmp_path / "in/bundles.ndjson", bundles)
    scored(source.parent, tmp_path / "out.csv", as_of=TODAY)
    expected = [result for bundle in bundles for result in assess(bundle, as_of=TODAY)]
    assert_same(rows_of(tmp_path / "out.csv"), expected)


def test_english_entries_are_kept_to_outweigh_a_rare_word(tmp_path):
    chart = Invented("p1", "male", 40, TODAY)
    for name in ("Asthma", "Gout", "Hay fever", "Happy puppet syndrome"):
        chart.condition(f"text {name}")
        chart.add("Procedure", {"code": concept(f"text Review of {name}")})
    chart.add("Procedure", {"code": concept("text Shiatsu")})
    source = write_ndjson(tmp_path / "in/bundles.ndjson", [chart.bundle()])
    scored(source.parent, tmp_path / "out.csv", as_of=TODAY)
    [expected] = assess(chart.bundle(), as_of=TODAY)
    assert not expected.gaps
    assert_same(rows_of(tmp_path / "out.csv"), [expected])


def test_a_practice_is_read_from_xml_too(tmp_path):
    practice = {"reference": "Organization/riverside"}
    (source := tmp_path / "in").mkdir()
    for name, value in (("managingOrganization", practice), ("generalPractitioner", [practice])):
        chart = Invented(name, "male", 60, TODAY, **{name: value})
        (source / f"{name}.xml").write_bytes(as_xml(chart.bundle()))
    scored(source, tmp_path / "out.csv", as_of=TODAY)
    assert [row["practice"] for row in rows_of(tmp_path / "out.csv")] == ["riverside"] * 2
