"""Whether a target is taken for classes or for numbers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs, make_classification
from support.cli_data import run

from leanforest import (
    CorrelationScreen,
    ForestSelector,
    ForestSelectorCV,
    RegularizedForestClassifier,
    StabilitySelector,
    load,
)
from leanforest._base import task_guess
from leanforest._base.task_guess import LazyTable, resolve_task


def task_of(X, y, **options):
    return CorrelationScreen(**options).fit(X, y).task_


def score(rng, X, n_values):
    latent = (X[:, :5].sum(axis=1) + rng.normal(size=len(X))) / 6**0.5
    return np.round((n_values - 1) / 2 + latent * n_values / 5).clip(0, n_values - 1).astype(int)


@pytest.mark.parametrize(
    ("y", "has_classes"),
    [
        (["a", "b", "c"] * 10, True),
        ([0.0, 1.0] * 15, True),
        ([1, 2, 3] * 10, True),
        ([1.0, 2.0, 3.0] * 10, True),
        ([0.5, 1.0, 3.0] * 10, False),
        (list(range(30)), False),
        (["0.5", "1.5", "2.5"] * 10, True),
        ([str(code % 12) for code in range(30)], True),
        ([f"{code % 15:02}" for code in range(30)], True),
        ([str(number / 4) for number in range(30)], False),
        ([str(number) for number in range(30)], False),
        (pd.Categorical(np.arange(30) % 15), True),
        (pd.Categorical([1, 2, 3] * 10, ordered=True), False),
        (pd.Categorical([1, 2] * 15, ordered=True), True),
        (pd.Categorical(["low", "mid", "high"] * 10, ordered=True), True),
        (np.arange(60).reshape(30, 2) % 3 // 2, False),
    ],
)
def test_what_the_values_alone_settle(rng, y, has_classes):
    selector = ForestSelector(method="guided").fit(rng.random((30, 2)), y)
    assert is_classifier(selector.estimator_) == hasattr(selector, "predict_proba") == has_classes
    assert selector.task_ == ("classification" if has_classes else "regression")


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_frame_of_one_column_keeps_its_dtype(rng):
    y = pd.DataFrame({"y": np.arange(30) % 15}, dtype="category")
    assert task_of(rng.random((30, 2)), y) == "classification"


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["0.0", "1.0", "nan"] * 10, "'nan' in row 2"),
        ([*map(str, np.arange(29) / 4), "<LOD"], "y holds mostly numbers, but also '<LOD'"),
        (np.arange(60).reshape(30, 2) % 3, "2 columns look like labels.*Set task"),
        ([np.nan] + [1.0] * 29, "contains NaN"),
        ([None] + ["a"] * 29, "contains NaN"),
        (np.arange(40) % 5, "inconsistent numbers of samples"),
    ],
)
def test_targets_that_are_refused(rng, y, message):
    with pytest.raises(ValueError, match=message):
        task_of(rng.random((30, 2)), y)


@pytest.mark.parametrize("loader", [load_iris, load_wine, load_digits])
def test_real_labels_are_classes_however_they_are_numbered(rng, loader):
    X, y = loader(return_X_y=True)
    for labels in y, y.astype(float), 10 * rng.permutation(y.max() + 1)[y] - 5:
        assert task_of(X, labels) == "classification"


@pytest.mark.parametrize("shape", [(200, 60), (150, 3000), (4000, 8)])
@pytest.mark.parametrize("n_values", [4, 5, 10, 25, 40])
def test_scores_keep_their_order_and_labels_have_none(rng, shape, n_values):
    X = rng.normal(size=shape)
    y = score(rng, X, n_values)
    assert task_of(X, y) == task_of(X, y.astype(float)) == "regression"
    labels = np.arange(len(X)) % n_values
    X[:, :30] += 2 * rng.normal(size=(n_values, X[:, :30].shape[1]))[labels]
    assert task_of(X, labels) == task_of(csr_array(X), labels) == "classification"


def test_without_signal_the_frequencies_decide(rng):
    X = rng.normal(size=(400, 5))
    screen = CorrelationScreen().fit(X, rng.poisson(2, 400))
    assert screen.task_ == "regression"
    assert "distributed like a score" in screen.task_reason_
    assert task_of(X, np.arange(400) % 6) == "classification"
    assert task_of(X, 20 + np.arange(400) % 40) == "regression"


def test_an_open_task_is_refused(rng, in_scratch_folder, capsys):
    X, y = rng.normal(size=(400, 5)), np.arange(400) % 20
    with pytest.raises(ValueError, match=r"neither follow the order of its 20 whole.*Set task"):
        task_of(X, y)
    assert task_of(X, y, task="classification") == "classification"
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("data.csv", index=False)
    with pytest.raises(SystemExit):
        run("fit data.csv --target y --out out")
    assert "--task" in capsys.readouterr().err


@pytest.mark.parametrize("n_values", [4, 7, 15])
def test_common_controls_beside_rare_labels_are_no_order(n_values):
    shares = [0.7] + [0.3 / (n_values - 1)] * (n_values - 1)
    for seed in range(10):
        options = {"n_informative": 8, "n_classes": n_values, "random_state": seed}
        assert task_of(*make_classification(900, 12, weights=shares, **options)) == "classification"


@pytest.mark.parametrize("n_values", [5, 30])
def test_counts_that_are_mostly_zero_keep_their_order(rng, n_values):
    X = rng.normal(size=(1000, 40))
    counts = rng.poisson(np.exp(0.6 * X[:, :3].sum(axis=1) - 1)).clip(0, n_values - 1)
    assert task_of(X, counts) == "regression"


def test_clusters_that_are_numbered_by_size_are_classes():
    X, y = make_blobs([300, 200, 140, 100, 70, 50, 30, 20], 20, random_state=0)
    assert task_of(X, y) == "classification"


def test_replicates_do_not_turn_a_score_into_classes(rng):
    subjects, who = rng.normal(size=(120, 100)), np.repeat(np.arange(120), 4)
    X, y = subjects[who] + rng.normal(size=(480, 100)) / 5, score(rng, subjects, 10)[who]
    selector = ForestSelectorCV(None, 1, 2, method="guided")
    assert selector.fit(X, y, groups=who).task_ == "regression"
    stable = StabilitySelector(CorrelationScreen(), 1)
    assert stable.fit(X, y, groups=who).task_ == "regression"


def test_families_do_not_turn_a_count_into_classes(rng):
    family = np.repeat(np.arange(300), 6)
    X = rng.normal(size=(300, 500))[family] + rng.normal(size=(1800, 500)) / 2
    counts = np.repeat(np.arange(8), [100, 80, 50, 30, 18, 10, 7, 5])[family]
    with pytest.raises(ValueError, match="show an order, but the features also tell them apart"):
        task_of(X, counts)
    assert resolve_task("auto", X, counts, groups=family).task.name == "regression"


def test_a_score_keeps_all_its_predictors(rng):
    X = rng.normal(size=(300, 40))
    selector = ForestSelector(None, 5, random_state=0).fit(X, score(rng, X, 10))
    assert set(selector.selected_features_) == set(range(5))
    assert "follow the order of its 10 whole numbers" in selector.task_reason_


def test_a_large_table_is_sampled_alike_in_memory_and_from_a_file(rng, monkeypatch):
    monkeypatch.setattr(task_guess, "_CELLS", 30_000)
    X, y = make_classification(3000, 40, n_informative=30, n_classes=6, random_state=0)
    sizes = []

    def read(rows, columns):
        sizes.append((len(rows), len(columns)))
        return X[np.ix_(rows, columns)]

    decision = resolve_task("auto", LazyTable(40, read), y)
    assert decision == resolve_task("auto", X, y, n_jobs=1) == resolve_task("auto", X, y, n_jobs=3)
    assert decision.task.name == "classification"
    assert sizes == [(3000, 10)]


@pytest.mark.parametrize("selector", [ForestSelector, ForestSelectorCV])
def test_the_task_can_be_set(rng, selector, tmp_path):
    X, y = rng.random((45, 2)), np.arange(45) % 3
    model = selector(None, 1, task="regression", method="guided")
    assert is_regressor(model)
    assert not hasattr(model, "predict_proba")
    model.fit(X, y).save(tmp_path / "model.lf")
    loaded = load(tmp_path / "model.lf")
    assert is_regressor(loaded.estimator_)
    assert (loaded.task, loaded.task_reason_) == ("regression", "as task says")
    with pytest.raises(ValueError, match="but estimator is a RegularizedForestClassifier"):
        model.set_params(estimator=RegularizedForestClassifier()).fit(X, y)


def test_resamples_share_the_task_of_all_rows(rng):
    # Half of these rows would be too few for 8 classes.
    X, y = rng.normal(size=(32, 6)), np.arange(32) % 8
    X[:, 0] += 4 * np.array([0, 5, 2, 7, 4, 1, 6, 3])[y]

    def fitted(task):
        selector = ForestSelector(None, 2, method="guided", task=task)
        return StabilitySelector(selector, 4, random_state=0).fit(X, y)

    guessed = fitted("auto")
    assert guessed.task_ == "classification"
    assert_array_equal(guessed.frequencies_, fitted("classification").frequencies_)
    assert fitted("regression").task_ == "regression"


@pytest.mark.parametrize("kind", ["labels", "unbalanced labels", "score", "counts"])
@pytest.mark.parametrize("n_values", [7, 15])
def test_the_command_decides_as_python_does(rng, kind, n_values, in_scratch_folder, monkeypatch):
    monkeypatch.setattr("leanforest.cli._delivery.render", lambda *_: "report")
    if has_classes := kind.endswith("labels"):
        shares = [0.7] + [0.3 / (n_values - 1)] * (n_values - 1) if kind != "labels" else None
        X, y = make_classification(
            900, 12, n_informative=8, n_classes=n_values, weights=shares, random_state=0
        )
    else:
        X = rng.normal(size=(900, 12))
        counts = rng.poisson(np.exp(0.5 + 0.9 * X[:, 0])).clip(0, n_values - 1)
        y = score(rng, X, n_values) if kind == "score" else counts
    assert is_classifier(ForestSelector(method="guided").fit(X, y).estimator_) == has_classes
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("data.csv", index=False)
    run("fit data.csv --target y --folds 0 --out out")
    assert is_classifier(load("out/model.lf")) == has_classes
