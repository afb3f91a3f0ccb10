"""Damaged tables and model files, and a disk that fills."""

import io
import json
import resource
from contextlib import contextmanager, suppress
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cds_service.studies.cohort.derive import derive_file
from cds_service.studies.cohort.files import read_cohort
from cds_service.studies.cohort.validate import validate_file
from cds_service.studies.numbers import write_numbers
from cds_service.studies.trial.files import read_trial
from cds_service.studies.trial.fit import fit_into, study_of
from cds_service.studies.trial.predict import predict_file
from cvd_models.benefit.forests import Forest
from cvd_models.benefit.trial_model import TrialModel
from cvd_models.errors import Unusable
from cvd_models.risk.site_model import SiteModel
from cvd_studies.cohorts import simulation as cohorts
from cvd_studies.cohorts.equations import EQUATIONS
from cvd_studies.cohorts.study import validate
from cvd_studies.estimates import silently
from cvd_studies.trials import simulation as trials
from cvd_studies.trials.study import fit
from user_input.errors import BadInput

PEOPLE = trials.drawn("hte", 200, 9)[0]
ODD_CELLS = ["", "NaN", "-inf", "1e400", "1e15", "1e-320", "-1", "0", "yes", '"', "\0", "1,5", "٣"]
ODD_CELLS += ["9" * 100_000 + "x"]


def seeded(examples):
    return settings(derandomize=True, deadline=None, database=None, max_examples=examples)


def fit_trial(folder, out, learner="stack", resamples=None):
    study = study_of(read_trial(folder / "trial.csv"), learner, 3, None, 0)
    fit_into(out, study, resamples, silently)


def derive(folder, out):
    derive_file(folder / "cohort.csv", out, "Ours", "", True, 0, silently)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    write_numbers(folder / "trial.csv", trials.simulate("hte", 800))
    write_numbers(folder / "cohort.csv", cohorts.simulate(2200, hazard_ratio=10))
    fit_trial(folder, folder / "benefit")
    derive(folder, folder / "risk")
    return folder


@st.composite
def garbled(draw, data):
    """Cut short, or with a few bytes flipped, lost or replaced."""
    at = draw(st.integers(0, len(data) - 1))
    flipped = bytes([data[at] ^ 1 << draw(st.integers(0, 7))])
    replaced = draw(st.binary(max_size=4)) + data[at + draw(st.integers(1, 40)) :]
    return data[:at] + draw(st.sampled_from([b"", flipped + data[at + 1 :], replaced]))


@st.composite
def with_odd_cells(draw, data):
    """In one row, or all down a column."""
    heading, *rows = (line.split(",") for line in data.decode().splitlines())
    column, cell = draw(st.integers(0, len(heading) - 1)), draw(st.sampled_from(ODD_CELLS))
    for row in rows[:: draw(st.sampled_from([1, len(rows)])) if len(cell) < 9 else len(rows)]:
        row[column] = cell
    return "\n".join(map(",".join, (heading, *rows))).encode()


def damaged(path, choices, *ways):
    data, copy = path.read_bytes(), path.with_stem("damaged")
    copy.write_bytes(choices.draw(st.one_of(way(data) for way in ways)))
    return copy


@seeded(60)
@given(choices=st.data())
def test_a_damaged_trial_is_refused_or_gives_a_model_that_loads(folder, choices):
    path = damaged(folder / "trial.csv", choices, garbled, with_odd_cells)
    try:
        model = fit(study_of(read_trial(path), "cox", 3, None, 0))
    except (BadInput, Unusable):
        return
    model.save(folder)
    assert TrialModel.load(folder).description == model.description


@seeded(60)
@given(choices=st.data())
def test_damaged_people_are_refused_or_get_possible_benefits(folder, choices):
    path = damaged(folder / "trial.csv", choices, garbled, with_odd_cells)
    with suppress(BadInput):
        predict_file(TrialModel.load(folder / "benefit"), path, folder / "arr.csv")
        assert pd.read_csv(folder / "arr.csv").arr_percent.between(-100, 100).all()


@seeded(30)
@given(choices=st.data())
def test_a_damaged_cohort_is_refused_or_gives_a_possible_figure(folder, choices):
    path, equation = (
        damaged(folder / "cohort.csv", choices, garbled, with_odd_cells),
        EQUATIONS["qrisk3"],
    )
    with suppress(BadInput, Unusable):
        found = validate(read_cohort(path, equation.inputs).cohort, [equation])
        assert 0 <= found.performance["Everyone"].figures["c"].value <= 1


@seeded(200)
@given(choices=st.data())
def test_a_garbled_benefit_model_is_refused_or_unchanged(folder, choices):
    with suppress(Unusable):
        model = TrialModel.load(damaged(folder / "benefit/model.npz", choices, garbled))
        whole = TrialModel.load(folder / "benefit")
        np.testing.assert_equal(model.effect.predict(PEOPLE), whole.effect.predict(PEOPLE))
        assert model.description == whole.description


@seeded(200)
@given(choices=st.data())
def test_a_garbled_risk_model_is_refused_or_unchanged(folder, choices):
    with suppress(Unusable):
        model = SiteModel.load(damaged(folder / "risk/model.toml", choices, garbled))
        whole = SiteModel.load(folder / "risk")
        assert model.about == whole.about
        for sex, equation in whole.model.strata.items():
            assert model.model.strata[sex].constants == equation.constants


def test_a_risk_model_may_be_saved_again_or_edited_on_purpose(folder, tmp_path):
    checksum, *lines = (folder / "risk/model.toml").read_text().splitlines()
    path = tmp_path / "model.toml"
    path.write_text("\r\n".join(["\ufeff# Ours", checksum, *lines]))
    assert SiteModel.load(path).about.name == "Ours"
    path.write_text("\n".join([checksum, *lines]).replace("Ours", "Theirs"))
    with pytest.raises(Unusable, match="was changed"):
        SiteModel.load(path)
    path.write_text("\n".join(lines).replace("Ours", "Theirs"))
    assert SiteModel.load(path).about.name == "Theirs"


@pytest.mark.parametrize("text", ["a = " + "[" * 5000, "#" * 100_001], ids=["deep", "large"])
def test_what_is_no_risk_model_is_refused(tmp_path, text):
    (tmp_path / "model.toml").write_text(text)
    with pytest.raises(Unusable, match="not a risk model"):
        SiteModel.load(tmp_path)


def with_last(array, value):
    array = array.astype(np.result_type(array, value))
    array.flat[-1] = value
    return array


@pytest.mark.parametrize(
    "change",
    [
        lambda array: array[:1],
        lambda array: array[None],
        lambda array: array.astype(str),
        lambda array: np.array([print], dtype=object),
        lambda array: with_last(array, np.nan),
    ],
    ids=["short", "nested", "text", "pickle", "NaN"],
)
def test_any_malformed_array_is_refused(folder, tmp_path, change):
    arrays = dict(np.load(folder / "benefit/model.npz"))
    for name in arrays.keys() - {"model"}:
        np.savez(tmp_path / "model.npz", **arrays | {name: change(arrays[name])})
        with pytest.raises(Unusable, match="damaged"):
            TrialModel.load(tmp_path)


@pytest.mark.parametrize(
    ("part", "index"),
    [("children", 0), ("children", -1), ("children", 10**6), ("roots", -1), ("features", 17)],
)
def test_a_tree_that_could_loop_or_stray_is_refused(folder, tmp_path, part, index):
    arrays = dict(np.load(folder / "benefit/model.npz"))
    name = json.loads(arrays["model"].tobytes())["effect"]["members"][-1]["forest"][part]
    np.savez(tmp_path / "model.npz", **arrays | {name: with_last(arrays[name], index)})
    with pytest.raises(Unusable, match="malformed"):
        TrialModel.load(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format":1', b'"format":2', "format 2: upgrade"),
        (b'"years":3', b'"years":-3', "years"),
        (b'"weights":[1.0]', b'"weights":[2.0]', "malformed"),
    ],
)
def test_an_impossible_description_is_refused(folder, tmp_path, old, new, message):
    arrays = dict(np.load(folder / "benefit/model.npz"))
    text = arrays["model"].tobytes().replace(old, new)
    np.savez(tmp_path / "model.npz", **arrays | {"model": np.frombuffer(text, np.uint8)})
    with pytest.raises(Unusable, match=message):
        TrialModel.load(tmp_path)


def test_a_header_that_halves_an_array_is_refused(folder, tmp_path):
    model = TrialModel.load(folder / "benefit")
    leaves = np.arange(9000, dtype=np.int32)  # too many for zipfile to read ahead to the end
    zeros = np.zeros(9000, np.float32)
    model.effect.members[-1].forest = Forest(
        leaves, zeros.astype(np.int16), zeros, leaves.repeat(2), zeros
    )
    model.save(tmp_path)
    TrialModel.load(tmp_path)
    path = tmp_path / "model.npz"
    path.write_bytes(b"'<f2'".join(path.read_bytes().rsplit(b"'<f4'", 1)))
    with pytest.raises(Unusable, match="damaged"):
        TrialModel.load(tmp_path)


def test_a_zip_bomb_is_not_unpacked(tmp_path):
    np.save(zeros := io.BytesIO(), np.zeros(10**7, np.uint8))
    with ZipFile(tmp_path / "model.npz", "w", ZIP_DEFLATED) as archive:
        archive.writestr("model.npy", zeros.getvalue())
    with pytest.raises(Unusable, match="compressed"):
        TrialModel.load(tmp_path)


@contextmanager
def files_limited_to(size):
    """A write beyond it fails, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def validate_into(folder, out):
    validate_file(folder / "cohort.csv", out, ["qrisk3"], 10, 0, silently)


@pytest.mark.parametrize(
    ("study", "models"),
    [
        (lambda folder, out: fit_trial(folder, out, "cox", 20), ["model.npz"]),
        (derive, ["model.toml", "model_a.toml"]),
        (validate_into, []),
    ],
    ids=["fit", "derive", "validate"],
)
def test_a_full_disk_leaves_the_earlier_results(folder, tmp_path, study, models):
    earlier = dict.fromkeys([*models, "report.html", "metrics.json"], b"earlier")
    for name, data in earlier.items():
        (tmp_path / name).write_bytes(data)
    # There is room for a model, which is written first, and not for a report.
    with files_limited_to(30_000), pytest.raises(BadInput, match=r"cannot write .* too large"):
        study(folder, tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == earlier


@pytest.mark.parametrize(
    ("study", "other"), [(fit_trial, "risk"), (derive, "benefit"), (validate_into, "benefit")]
)
def test_another_models_report_is_not_replaced(folder, study, other):
    with pytest.raises(BadInput, match="choose another folder"):
        study(folder, folder / other)
