import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
import tomli_w
from lifelines import CoxPHFitter
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from benchmarks.local_models import ABOUT, hazard_ratios, single_conditions, worst_error
from cds_service.assessment.model_files import load_risk_model
from cds_service.studies.cohort.derive import derive_file
from cds_service.studies.cohort.headline import headline, reason
from cds_service.studies.numbers import write_numbers
from cvd_models.errors import Unusable
from cvd_models.risk import qrisk3
from cvd_models.risk.site_model import SiteModel, checksum_of
from cvd_studies.cohorts.data import recorded, take
from cvd_studies.cohorts.imputation import impute
from cvd_studies.cohorts.local_models.derivation import derive
from cvd_studies.cohorts.local_models.polynomials import best_polynomial
from cvd_studies.cohorts.local_models.updating import Step
from cvd_studies.cohorts.simulation import simulate
from cvd_studies.estimates import silently
from tests.support import shared
from user_input.errors import BadInput

cohort = cache(simulate)


@pytest.fixture(autouse=True)
def one_thread():
    """As in the command: on a busy machine, more threads are many times slower."""
    with threadpool_limits(1, "blas"):
        yield


def updated(people, **options):
    return derive(people, ABOUT, replicate=False, **options)


def served_percent(derived, people):
    return SiteModel(derived.tables[derived.served]).risk_percent(people)


@pytest.mark.parametrize(("size", "seed"), [(40_000, 1), (40_000, 2), (12_000, 3), (12_000, 4)])
def test_where_qrisk3_is_true_it_is_served(size, seed):
    derived = updated(cohort(size, seed), seed=seed)
    assert worst_error(derived, {}) < 0.25
    assert headline(derived.update) == "The model to serve is QRISK3, unchanged."


def test_unchanged_is_qrisk3_to_the_last_digit():
    vectors = pd.read_csv(shared("equations/qrisk3_oracle.csv")).assign(hiv=1)
    found = served_percent(updated(cohort(12_000, 3), seed=3), vectors)
    assert found == pytest.approx(vectors.risk_percent.to_numpy(), abs=1e-6)


@pytest.mark.parametrize(
    ("planted", "step", "words"),
    [
        ({"hazard_ratio": 1.5}, Step.BASELINE, r"hazard was 1\.[456]\d .* times QRISK3's"),
        ({"slope": 0.7}, Step.SLOPE, r"multiplied by 0\.[67]"),
        ({"factor": ("type2_diabetes", 2.5)}, Step.FACTORS, r": type2 diabetes \(its [^;]*\)\."),
    ],
)
def test_what_was_planted_is_corrected_and_no_more(planted, step, words):
    derived = updated(cohort(40_000, 5, **planted))
    assert derived.update.step is step
    assert worst_error(derived, planted) < 0.25
    assert re.search(words, reason(derived.update))


def test_a_weaker_factor_does_not_become_protective():
    derived = updated(cohort(20_000, 6, 1, 3, ("treated_hypertension", 0.3)))
    assert derived.update.factors["treated_hypertension"].share_kept == pytest.approx(0, abs=0.1)
    people = single_conditions()
    treated, untreated = (
        served_percent(derived, people | {"treated_hypertension": np.full(len(people["age"]), has)})
        for has in (True, False)
    )
    assert (treated >= untreated - 1e-9).all()


def test_each_sex_gets_its_own_slope_if_they_differ():
    right, flat = cohort(12_000, 1, 1, 4), cohort(12_000, 1, 0.6, 4)
    mixed = {name: np.where(right["sex"] == "male", flat[name], right[name]) for name in right}
    assert updated(mixed).update.slopes_used == pytest.approx({"female": 1, "male": 0.6}, abs=0.08)


def test_the_slope_is_lifelines():
    derived = updated(next(impute(cohort(8_000, 7, 0.7, 3), 0)), recalibrate=True)
    people = pd.DataFrame(derived.training)
    frame = pd.DataFrame(
        {
            "days": people.days.clip(upper=3652.5),
            "event": people.event & (people.days <= 3652.5),
            "male": people.sex == "male",
            "score": np.log(-np.log1p(-qrisk3.risk_percent(people) / 100)),
        }
    )
    theirs = CoxPHFitter().fit(frame, "days", "event")
    ours = derived.update.slope
    assert ours.value == pytest.approx(theirs.params_.score, abs=0.002)
    assert (ours.low, ours.high) == pytest.approx(
        tuple(theirs.confidence_intervals_.loc["score"]), abs=0.005
    )


def test_recalibrating_changes_only_the_slope_and_baseline():
    people = cohort(12_000, 1, 0.7, 3, ("treated_hypertension", 3))
    assert updated(people).update.step is Step.FACTORS
    derived = derive(people, ABOUT, recalibrate=True)
    assert [*derived.models] == ["recalibrated"]
    assert len(set(derived.held_out["practice"])) == 10
    assert not set(derived.held_out["practice"]) & set(derived.training["practice"])
    for sex, fitted in derived.models["recalibrated"].items():
        published = qrisk3.MODEL.strata[sex].constants.coefficients
        ratios = [fitted.constants.coefficients[name] / published[name] for name in published]
        assert ratios == pytest.approx([ratios[0]] * len(ratios))
        assert ratios[0] == pytest.approx(0.7, abs=0.06)


def test_those_held_out_can_refuse_a_model_but_not_shape_it():
    people = cohort(12_000, 1, 1, 4)
    first = updated(people)
    is_held_out = np.isin(people["practice"], first.held_out["practice"])

    def with_held_out_from(others):
        return updated({name: np.where(is_held_out, others[name], people[name]) for name in people})

    assert first.update.step is Step.BASELINE
    assert with_held_out_from(cohort(12_000, 1, 0.8, 5)).tables == first.tables
    refused = with_held_out_from(cohort(12_000, 1))
    assert (refused.update.justified, refused.update.step) == (Step.BASELINE, Step.UNCHANGED)
    assert worst_error(refused, {}) < 1e-9
    assert "predicted those held out worse" in reason(refused.update)


def test_outcomes_that_owe_nothing_to_risk_are_refused():
    with pytest.raises(Unusable, match="no commoner where QRISK3 is higher"):
        updated(cohort(8_000, 1, 0, 5))


def test_a_small_cohort_gets_a_model_to_serve_and_no_replication():
    derived = derive(cohort(12_000, 3), ABOUT)
    assert [*derived.tables] == ["updated"]
    assert "Models A, B and C were not fitted" in " ".join(derived.notes)


@pytest.mark.parametrize(
    ("curve", "powers"),
    [(lambda z: 0.3 * z, []), (lambda z: -12 / z, [-1]), (lambda z: 16 / z + z, None)],
)
def test_the_polynomial_that_made_the_data_is_found(curve, powers):
    chance = np.random.default_rng(0)
    values = chance.uniform(25, 85, 300_000)
    hazard = np.exp(curve(values / 10))
    chosen = best_polynomial(
        "age", values, chance.random(len(values)) < hazard / hazard.max() / 2, np.ones(len(values))
    )
    assert len(chosen) == 2 if powers is None else [each.power for each in chosen] == powers


def test_the_replication_recovers_the_hazard_ratios():
    derived = derive(cohort(60_000, 2), ABOUT)
    found = list(hazard_ratios(derived))
    assert len(found) > 35
    assert np.mean([each.low <= truth <= each.high for _, each, truth in found]) > 0.9
    assert all(each.low <= truth <= each.high for lacks, each, truth in found if lacks)
    assert np.median([each.high / each.low for _, each, _ in found]) < 3.5
    for sex, complete in derived.complete_case["C"].items():
        ratio = complete.hazard_ratios["cholesterol_hdl_ratio, per 1"]
        truth = np.exp(qrisk3.MODEL.strata[sex].constants.coefficients["cholesterol_hdl_ratio"])
        assert ratio.low < truth < ratio.high
        imputed = derived.models["C"][sex].hazard_ratios["townsend, per 5"]
        own = complete.hazard_ratios["townsend, per 5"]
        assert own.high / own.low > imputed.high / imputed.low


@pytest.mark.parametrize("name", ["bmi", "smoking"])
def test_what_was_not_collected_keeps_qrisk3s_weight(tmp_path, name):
    people = dict(cohort(7_000, 1, 1, 6))
    del people[name]
    write_numbers(tmp_path / "cohort.csv", people)
    (tmp_path / "m.toml").write_text(f"fields.{name}.collected = false")
    found = derive_file(
        *(tmp_path / "cohort.csv", tmp_path / "out", "Ours", "Our practices"),
        *(False, 0, silently, tmp_path / "m.toml"),
    )
    assert found.update.step is Step.BASELINE
    warnings = " ".join(found.validation.warnings)
    assert f"a blank: {name}." in warnings
    assert "counts that risk twice" in warnings
    assert (tmp_path / "out/model_a.toml").exists() == (name == "smoking")


def test_derivation_says_what_it_lacked_and_its_file_must_be_whole(tmp_path):
    people = cohort(12_000, 1, 1, 4)
    people = people | {"practice": np.where(people["age"] % 2, "", people["practice"])}
    derived = updated(take(people, people["age"] >= 40))
    assert recorded(derived.held_out["practice"]).all()
    for note in ("with no practice", "ages 40 to 84"):
        assert note in " ".join(derived.notes)
    lines = tomli_w.dumps(derived.tables["updated"]).splitlines()
    for kept in range(len(lines) - 40, len(lines)):
        (tmp_path / "model.toml").write_text("\n".join(lines[:kept]))
        with pytest.raises(Unusable, match="not a risk model"):
            SiteModel.load(tmp_path)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Of one cohort with no practices, in two orders of rows."""
    people = cohort(7_000, 1, 1, 6)
    people = people | {"age": np.where(np.arange(7_000) < 12, 90, people["age"])}
    del people["practice"]
    made = []
    for rows in (np.arange(7_000), np.random.default_rng(0).permutation(7_000)):
        folder = tmp_path_factory.mktemp("derived")
        write_numbers(folder / "cohort.csv", take(people, rows))
        derive_file(folder / "cohort.csv", folder, "Ours", "Our practices", False, 0, silently)
        made.append(folder)
    return made


@pytest.mark.parametrize("name", ["metrics.json", "report.html"])
def test_no_result_depends_on_the_order_of_rows(folders, name):
    first, second = ((folder / name).read_bytes() for folder in folders)
    assert first == second


def test_only_the_update_is_served_and_with_the_disclaimer(folders):
    assert load_risk_model(folders[0]).equation.disclaimer == qrisk3.DISCLAIMER_URL
    assert qrisk3.DISCLAIMER_URL in (folders[0] / "model.toml").read_text()
    for letter in "abc":
        with pytest.raises(BadInput, match="not for patients"):
            load_risk_model(folders[0] / f"model_{letter}.toml")


def test_a_file_from_before_replications_were_marked_still_loads(tmp_path):
    table = derive(cohort(12_000, 3), replace(ABOUT, simulated=False, origin="Ours")).tables[
        "updated"
    ]
    del table["about"]["replication"]
    table["about"]["method"] = "C"
    (tmp_path / "model.toml").write_text(tomli_w.dumps(table | {"checksum": checksum_of(table)}))
    assert load_risk_model(tmp_path).id == "Simulated"


def test_the_report_and_figures_have_every_part(folders):
    page = (folders[0] / "report.html").read_text()
    for words in (
        "with a new baseline.",
        "and 12 were left out",
        "12 people outside ages 25 to 84",
        "split at random",
        "not for serving",
        "These get no weight, for too few events",
        "Men: hazard ratios by age",
        "C, complete cases",
    ):
        assert words in page
    found = json.loads((folders[0] / "metrics.json").read_text())
    assert [*found["models"]] == ["A", "B", "C", "updated"]
    assert [*found["validation"]["others"]] == ["QRISK3", "Ours (A)", "Ours (B)", "Ours (C)"]
    assert (
        found["validation"]["derivation_baseline"].keys() == found["validation"]["baseline"].keys()
    )
    assert len(found["examples"]) == 6
    for each in found["examples"]:
        published, served = (each["risk_percent"][name] for name in ("QRISK3", "Ours (updated)"))
        assert published == pytest.approx(10, abs=0.6)
        assert served == pytest.approx(100 * (1 - (1 - published / 100) ** 6), rel=0.15)
