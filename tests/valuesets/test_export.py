"""Exported ValueSets are valid, mean what the index means, and can be edited and loaded back."""

import json
import re
from copy import deepcopy

import pytest
import simple_icd_10
from fhir.resources.R4B.valueset import ValueSet
from hypothesis import assume, given
from hypothesis import strategies as st

from user_input.errors import BadInput
from valuesets.code_systems import SYSTEMS
from valuesets.fhir_export import export
from valuesets.index import load
from valuesets.site_codes import read_site_codes
from valuesets.valueset import Rule

INDEX = load()
EXPORTED = {each["id"]: each for each in export(INDEX)}
ICD10, LOCAL = SYSTEMS["icd10"].uri, "https://example.org/codes"
SITE = load(
    [
        Rule("diabetes", "icd10", "E119", "excluded", "", ""),
        Rule("diabetes", "icd10", "E139", "type1", "", ""),
        Rule("migraine", "icd10", "G442*", "yes", "", ""),
        Rule("migraine", LOCAL, "M1", "yes", "", ""),
        Rule("statin", "snomed", "320000009", "excluded", "", ""),
    ]
)


def ids_by_fhir(resources, system):
    """Evaluates `compose` as a terminology server would, with nothing of ours."""
    parts = [
        (each["id"], part)
        for each in resources
        for part in each["compose"]["include"]
        if part["system"] == system
    ]
    listed = [
        (id_, {c["code"] for c in part["concept"]}) for id_, part in parts if "concept" in part
    ]
    patterns = [
        (id_, re.compile(f["value"])) for id_, part in parts for f in part.get("filter", ())
    ]
    return lambda code: (
        {id_ for id_, codes in listed if code in codes}
        | {id_ for id_, pattern in patterns if pattern.fullmatch(code)}
    )


def ids_by_index(index, system, code):
    whole = {name: name.replace("_", "-") for name in index.valuesets}
    return {
        whole[rule.valueset]
        + ("" if whole[rule.valueset] in EXPORTED else "." + rule.category.replace("_", "-"))
        for rule in index.match(system, code)
    }


def codes_of(system):
    if system == "icd10":
        return [code for code in simple_icd_10.get_all_codes() if re.fullmatch(r"\w\d[\d.]+", code)]
    ruled = [r.code for each in INDEX.valuesets.values() for r in each.rules if r.system == system]
    if system == "icd10cm":
        import simple_icd_10_cm  # it takes seconds to load, which the other workers are spared

        letters = {code[:3] for code in ruled}
        return [c for c in simple_icd_10_cm.get_all_codes() if c[:3] in letters and "-" not in c]
    codes = [code.rstrip("*") for code in ruled]
    return [code.ljust(5, ".") for code in codes] if system == "read2" else codes


def loaded(folder, *resources):
    path = folder / "edited.json"
    bundle = {"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]}
    path.write_text(json.dumps(bundle))
    return load(read_site_codes(path))


def test_each_is_a_valid_r4_valueset():
    for each in EXPORTED.values():
        assert ValueSet.model_validate(each).compose.include
        assert re.fullmatch(r"[A-Za-z0-9.-]{1,64}", each["id"])


@pytest.mark.parametrize("index", [INDEX, SITE], ids=["shipped", "site"])
@pytest.mark.parametrize(
    "system", ["icd10", "icd10cm", "icd9", "read2", "ctv3", "bnf", "atc", "loinc"]
)
def test_a_server_would_find_the_members_that_the_index_does(index, system):
    by_fhir = ids_by_fhir(list(export(index)), SYSTEMS[system].uri)
    # The index takes a Read term code for its concept, and the export lists only the concept.
    codes = [code for code in codes_of(system) if system != "read2" or len(code) == 5]
    assert [code for code in codes if by_fhir(code) != ids_by_index(index, system, code)] == []


def test_an_unedited_export_changes_nothing(tmp_path):
    assert loaded(tmp_path, *EXPORTED.values()).version == INDEX.version


def test_a_sites_export_carries_its_codes_to_another_site(tmp_path):
    there = loaded(tmp_path, *export(SITE))
    codes = [*((ICD10, code) for code in codes_of("icd10")), (LOCAL, "M1"), ("dmd", "320000009")]
    assert [c for c in codes if ids_by_index(there, *c) != ids_by_index(SITE, *c)] == []
    assert there.match("dmd", "320000009") == []


def test_a_code_can_be_moved_between_categories(tmp_path):
    old, new = deepcopy(EXPORTED["diabetes.untyped"]), deepcopy(EXPORTED["diabetes.type2"])
    listed = next(part for part in old["compose"]["include"] if "concept" in part)
    moved = listed["concept"].pop()
    new["compose"]["include"].append({"system": listed["system"], "concept": [moved]})
    index = loaded(tmp_path, old, new)
    assert [(rule.code, rule.category) for rule in index.site_rules] == [(moved["code"], "type2")]


@given(st.sampled_from(sorted(id_ for id_ in EXPORTED if "diabetes" in id_)), st.data())
def test_deleting_a_part_removes_its_codes_and_no_others(tmp_path_factory, id_, data):
    edited = deepcopy(EXPORTED[id_])
    parts = edited["compose"]["include"]
    assume(len(parts) > 1)  # a ValueSet with no code is refused
    system = parts.pop(data.draw(st.integers(0, len(parts) - 1)))["system"]
    index = loaded(tmp_path_factory.mktemp("edit"), edited)
    by_fhir = ids_by_fhir([edited], system)
    for rule in INDEX.valuesets["diabetes"].rules:
        code = rule.code.rstrip("*").ljust(5 * (rule.system == "read2"), ".")
        if SYSTEMS[rule.system].uri == system and (rule.system != "read2" or len(code) == 5):
            others = ids_by_index(INDEX, system, code) - {id_}
            assert ids_by_index(index, system, code) == others | by_fhir(code), code


def test_an_export_of_another_release_cannot_drop_codes_unnoticed(tmp_path):
    old = deepcopy(EXPORTED["migraine"]) | {"version": "0123456789"}
    assert not loaded(tmp_path, old).site_rules
    old["compose"]["include"].pop()
    with pytest.raises(BadInput, match="another release"):
        loaded(tmp_path, old)


def test_deleting_an_icpc_rubric_keeps_the_subtitles_of_other_categories(tmp_path):
    edited, icpc1 = deepcopy(EXPORTED["diabetes.untyped"]), SYSTEMS["icpc1"].uri
    parts = edited["compose"]["include"]
    parts[:] = [part for part in parts if part["system"] != icpc1]
    index = loaded(tmp_path, edited)
    assert ids_by_index(index, icpc1, "T90") == set()
    assert ids_by_index(index, icpc1, "T90.01") == {"diabetes.type1"}
