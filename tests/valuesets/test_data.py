"""The shipped files, checked against the format and against the classifications themselves."""

import csv
import re
from collections import Counter
from itertools import combinations

import pytest
import simple_icd_10

from valuesets.branches import official
from valuesets.code_systems import SYSTEMS, is_concept_id, problem_with
from valuesets.index import load, place, shipped
from valuesets.valueset import DATA

each_set = pytest.mark.parametrize("valueset", shipped(), ids=lambda each: each.name)
INDEX = load()


@pytest.mark.parametrize("path", sorted(DATA.glob("*/*.csv")), ids=lambda path: path.stem)
def test_a_file_is_a_description_and_then_five_columns(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    described = [line for line in lines if line.startswith("#")]
    assert all(re.fullmatch(r"# [a-z0-9_ ]+: \S.*", line) for line in described)
    headings, *rows = csv.reader(lines[len(described) :], strict=True)
    assert headings == ["system", "code", "category", "term", "note"]
    assert [row for row in rows if len(row) != 5 or row[1] != row[1].strip()] == []


@each_set
def test_a_set_says_what_it_is_and_where_it_came_from(valueset):
    assert valueset.about.keys() >= {"title", "definition", "sources", "categories"}
    assert not valueset.rules or "no clinical review" in valueset.about["sources"]


@each_set
def test_categories_are_declared(valueset):
    used = {part for rule in valueset.rules for part in rule.category.split("+")}
    assert used <= {*valueset.categories, "excluded"}


@each_set
def test_an_exclusion_gives_its_reason(valueset):
    assert [rule for rule in valueset.rules if rule.category == "excluded" and not rule.note] == []


@pytest.mark.parametrize("name", sorted(INDEX.named("diagnoses")))
def test_a_diagnosis_has_roots_and_each_has_a_row_that_shows_its_term(name):
    valueset = INDEX.valuesets[name]
    roots = [
        (concept, key.removeprefix("root "))
        for key, concepts in valueset.about.items()
        if key.startswith("root ")
        for concept in concepts.split()
    ]
    rows = {(r.code, r.category) for r in valueset.rules if r.system == "snomed" and r.term}
    assert {category for _, category in roots} - {"excluded"}
    assert [root for root in roots if root not in rows] == []
    assert len(set(roots)) == len(roots)


@each_set
def test_a_bare_icd10_category_is_one_that_who_does_not_divide(valueset):
    """The index lets such a rule cover a national edition's subdivisions."""
    bare = [r.code for r in valueset.rules if r.system == "icd10" and len(r.code) == len("I10")]
    assert [code for code in bare if simple_icd_10.get_children(code)] == []


@each_set
def test_no_code_has_two_rules(valueset):
    assert [key for key, count in Counter(map(place, valueset.rules)).items() if count > 1] == []


@each_set
def test_codes_have_the_shape_and_check_digit_of_their_system(valueset):
    assert {rule.system for rule in valueset.rules} <= {*SYSTEMS, "name"}
    assert list(filter(None, (problem_with(r.system, r.code) for r in valueset.rules))) == []


@each_set
def test_every_rule_is_found_by_its_code(valueset):
    """The index searches the files' text, so a code must be written there as it is compared."""
    listed = [rule for rule in valueset.rules if rule.system != "name" and "*" not in rule.code]
    assert [rule for rule in listed if rule not in INDEX.explain(rule.system, rule.code)] == []


@pytest.mark.parametrize("code", ["49436004,yes", "49436004,", "4943600", "494360041", '"'])
def test_only_the_whole_code_matches(code):
    assert INDEX.explain("snomed", "49436004")
    assert INDEX.explain("snomed", code) == []


@each_set
def test_icd_codes_are_in_the_classification(valueset):
    import simple_icd_10_cm  # it takes seconds to load, which the other workers are spared

    classifications = {"icd10": simple_icd_10, "icd10cm": simple_icd_10_cm}
    unknown = [
        (rule.system, rule.code)
        for rule in valueset.rules
        if rule.system in classifications
        and not classifications[rule.system].is_valid_item(official(rule))
        and not re.search("retired|UK extension", rule.note)
    ]
    assert unknown == []


@pytest.mark.parametrize("code", ["49436004", "320000009", "42382311000001100"])
def test_the_check_digit_catches_any_wrong_digit_or_swap(code):
    slips = {
        code[:at] + digit + code[at + 1 :] for at in range(len(code)) for digit in "0123456789"
    }
    slips |= {code[:at] + code[at + 1] + code[at] + code[at + 2 :] for at in range(len(code) - 1)}
    assert [slip for slip in slips if is_concept_id(slip)] == [code]


def test_every_antihypertensive_has_one_class():
    valueset = load().valuesets["antihypertensive"]
    classes = [drugs for key, drugs in valueset.about.items() if key.startswith("class ")]
    assert sorted(" ".join(classes).split()) == sorted(valueset.categories)


ONE_QUANTITY = sorted(load().named("measurements") - {"bp_panel"})


@pytest.mark.parametrize(
    "names",
    [
        ONE_QUANTITY,
        ["hypertension", "pulmonary_hypertension"],
        ["family_history", "cardiovascular_disease"],
        ["family_history", "diabetes"],
        ["statin", "corticosteroid", "atypical_antipsychotic", "erectile_dysfunction_drug"],
    ],
    ids=" ".join,
)
def test_sets_that_exclude_each_other_share_no_code(names):
    index = load()
    shared_codes = {
        (rule.system, rule.code, rule.term, pair)
        for name in names
        for rule in index.valuesets[name].rules
        for found in [{each.valueset for each in index.match(rule.system, rule.code.rstrip("*"))}]
        for pair in combinations(sorted(found & set(names)), 2)
    }
    assert shared_codes == set()
