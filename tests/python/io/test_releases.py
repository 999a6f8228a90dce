"""Model files and pickles that past releases wrote still open, give the same outputs, and work."""

import gzip
import inspect
import json
import pickle
from pathlib import Path
from typing import NamedTuple

import joblib
import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from support.envelopes import open_envelope
from support.paths import FIXTURES
from support.releases import PREDICTIONS, datasets, outputs, plain

import leanforest as lf

pytestmark = [
    # For the Pipeline, which is scikit-learn's own class.
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:.*(out-of-bag|OOB)"),
]

RELEASES = ["0.1.0", "0.2.0"]
# Public classes that 0.2.0 did not have, and so could not write.
NEWER_THAN_0_2_0 = {"BlendClassifier", "BlendRegressor"}


class Stored(NamedTuple):
    path: Path
    class_name: str
    dataset: str | None
    target: str | None
    outputs: dict

    @property
    def release(self):
        return self.path.parent.name

    def open(self):
        if self.path.suffix == ".pickle":
            return pickle.loads(self.path.read_bytes())
        return {".lf": lf.load, ".joblib": joblib.load}[self.path.suffix](self.path)


def stored_by(release):
    index = json.loads(gzip.decompress((FIXTURES / release / "index.json.gz").read_bytes()))
    return [
        Stored(FIXTURES / release / name, *map(entry.get, ["class", *Stored._fields[2:]]))
        for entry in index["entries"]
        for name in entry["files"]
    ]


STORED = [stored for release in RELEASES for stored in stored_by(release)]


def each(condition=lambda stored: True):
    chosen = [stored for stored in STORED if condition(stored)]
    ids = [f"{stored.release}/{stored.path.name}" for stored in chosen]
    return pytest.mark.parametrize("stored", chosen, ids=ids)


def is_fitted_estimator(stored):
    return stored.dataset is not None and stored.path.stem != "unfitted"


def find(name):
    return next(stored for stored in STORED if stored.path == FIXTURES / name)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return datasets(tmp_path_factory.mktemp("plink"))


def training_data(stored, data):
    return data[stored.dataset].X, data[stored.dataset].targets[stored.target]


def through_exp(stored):
    """The outputs that a booster passes through numpy's exp, whose last bit depends on the CPU."""
    if "decision_function" in stored.outputs:
        return {"predict_proba"}
    return {"predict", "staged_predict"} if stored.outputs.get("loss") == "poisson" else set()


def assert_recorded_outputs(value, stored, data, only=None):
    dataset = data.get(stored.dataset)
    readers = outputs(dataset, dataset and dataset.targets[stored.target])
    expected = {name: x for name, x in stored.outputs.items() if only is None or name in only}
    assert expected
    found = {name: plain(readers[name](value)) for name in expected}
    for name in through_exp(stored) & expected.keys():
        assert_allclose(found.pop(name), expected.pop(name), rtol=1e-14)
    assert found == expected


@each(lambda stored: stored.path.stem != "unfitted")
def test_it_gives_the_recorded_outputs_also_when_pickled_again(stored, data):
    value = stored.open()
    assert type(value).__name__ == stored.class_name
    assert_recorded_outputs(value, stored, data)
    assert_recorded_outputs(pickle.loads(pickle.dumps(value)), stored, data)


@each(lambda stored: is_fitted_estimator(stored) and stored.class_name != "Pipeline")
def test_an_estimator_can_be_saved_and_loaded_again(stored, data, tmp_path):
    model = stored.open()
    assert type(model) is getattr(lf, stored.class_name)
    model.save(tmp_path / "model.lf")
    loaded = lf.load(tmp_path / "model.lf")
    assert repr(loaded) == repr(model)
    assert_recorded_outputs(loaded, stored, data)


@each(lambda stored: is_fitted_estimator(stored) and stored.path.stem != "not_stored")
def test_an_estimator_can_be_cloned_and_fitted_again(stored, data):
    model, (X, y) = stored.open(), training_data(stored, data)
    # Boosted trees draw their orders of levels, and 3% of seeds give another fit here.
    if getattr(model, "random_state", 0) is None:
        model.set_params(random_state=0)
    fresh = clone(model).fit(X, y)
    # A seed gave another fit in 0.1.0, and Huber's default threshold was fixed in 0.2.0.
    if stored.release != "0.1.0" and getattr(model, "loss", None) != "huber":
        assert_recorded_outputs(fresh, stored, data, only=PREDICTIONS)
    if "warm_start" in model.get_params():
        model.set_params(warm_start=False)
    method = "predict" if hasattr(model, "predict") else "transform"
    assert plain(getattr(model.fit(X, y), method)(X)) == plain(getattr(fresh, method)(X))


@each(lambda stored: stored.path.stem == "not_stored")
def test_a_parameter_that_was_not_stored_must_be_set_again(stored, data):
    model, (X, y) = stored.open(), training_data(stored, data)
    with pytest.raises(ValueError, match=r"oob_score.*does not store"):
        model.fit(X, y)
    assert model.set_params(oob_score=lambda y, predicted: 0.5).fit(X, y).oob_score_ == 0.5


def test_an_unfitted_estimator_fits_as_its_parameters_say(data):
    selector, same = find("0.2.0/unfitted.pickle").open(), find("0.2.0/selector.pickle")
    X, y = training_data(same, data)
    with pytest.raises(NotFittedError):
        selector.predict(X)
    assert_recorded_outputs(selector.fit(X, y), same, data, only=PREDICTIONS)


def test_pickled_genotypes_serve_for_a_fit(data):
    stored = find("0.2.0/regularized_genotypes.pickle")
    X, y = find("0.2.0/genotypes.pickle").open(), training_data(stored, data)[1]
    assert_recorded_outputs(clone(stored.open()).fit(X, y), stored, data, only=PREDICTIONS)


@each(lambda stored: stored.class_name == "ShapValues")
def test_shap_values_still_hold_the_rows_that_they_explain(stored):
    explanation = stored.open().to_shap()
    assert explanation.data.shape == explanation.values.shape


def public_classes():
    modules = lf, lf.inspection, lf.dask
    values = [getattr(module, name) for module in modules for name in module.__all__]
    return {value.__name__: value for value in values if inspect.isclass(value)}


def drawing(stored):
    """The function that draws an object of this class, if there is one."""
    kind = public_classes().get(stored.class_name)
    if "oob_error_curve_" in stored.outputs:
        return lf.plot_oob_error
    return getattr(kind, "plot", None) or getattr(kind, "plot_coef_path", None)


@each(lambda stored: stored.release != "0.1.0" and stored.outputs and drawing(stored))
def test_it_can_be_drawn(stored):
    _, ax = plt.subplots()
    draws_one_class = stored.path.stem in ("componentwise_classes", "dependence_pair")
    drawing(stored)(stored.open(), ax=ax, **{"target": "low"} if draws_one_class else {})
    assert ax.has_data()


@pytest.mark.parametrize(
    ("release", "suffix"), [("0.1.0", ".lf"), ("0.2.0", ".lf"), ("0.2.0", ".pickle")]
)
def test_every_public_class_has_a_fixture(release, suffix):
    classes = public_classes()
    assert classes.keys() >= NEWER_THAN_0_2_0
    needed = {
        name
        for name, kind in classes.items()
        if suffix == ".pickle" or issubclass(kind, BaseEstimator)
    }
    present = {stored.class_name for stored in stored_by(release) if stored.path.suffix == suffix}
    assert needed - present - NEWER_THAN_0_2_0 == set()


@pytest.mark.parametrize("release", RELEASES)
def test_a_folder_holds_what_its_release_wrote(release):
    folder = FIXTURES / release
    listed = {stored.path for stored in stored_by(release)}
    assert set(folder.iterdir()) == listed | {folder / "index.json.gz"}
    for path in folder.glob("*.lf"):
        assert json.loads(open_envelope(path.read_bytes())[0])["written_by"] == release
