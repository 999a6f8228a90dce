"""Requests that reach every operation of the core, on tables that are large in one way each."""

import pickle
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.sparse import random_array
from sklearn.base import clone

import leanforest as lf
from support.plink_files import write_plink

N_LONG = 70_000
SHARED = {"n_jobs": 2, "random_state": 0}
# Each prepares a request, and returns the model that it concerns and the work as a function.
REQUESTS = {}


@cache
def table(shape):
    """Return X and a y that depends on it."""
    rng = np.random.default_rng(0)
    if shape == "sparse":
        X = random_array((N_LONG, N_LONG), density=3e-5, rng=rng, format="csr")
        return X, X[:, :9999].sum(axis=1) + rng.normal(size=N_LONG)
    size = {"tall": (N_LONG, 3), "small": (40, 2), "packed": (9000, 512)}.get(shape, (20, N_LONG))
    if shape in ("packed", "genotypes"):
        X = rng.integers(3, size=size, dtype=np.int8)
    else:
        X = rng.normal(size=size).astype(np.float32)
    y = X[:, 0] * 2.0 + rng.normal(size=len(X))
    if shape == "tall":
        X = pd.DataFrame(X).assign(level=pd.Categorical(rng.integers(9, size=N_LONG)))
        X = X.rename(columns=str)
    return X, y


def classes(y, count):
    return y.argsort().argsort() * count // len(y)


@cache
def forest(shape, n_trees=2):
    return lf.RandomForestRegressor(n_trees, quantiles=True, **SHARED).fit(*table(shape))


def fitting(model, shape, target=lambda y: y, weighted=False):
    (X, y), (small_X, small_y) = table(shape), table("small")
    model = clone(model).set_params(**{k: v for k, v in SHARED.items() if hasattr(model, k)})
    weights, y = np.arange(len(y)) % 3 / 2 if weighted else None, target(y)
    n_estimators = getattr(model, "n_estimators", None)
    if n_estimators:
        model.set_params(n_estimators=2)
    model.fit(small_X, classes(small_y, 2))
    if n_estimators:
        model.set_params(n_estimators=n_estimators)
    return model, lambda: model.fit(X, y, weights)


def using(use, shape):
    model = forest("small", 20_000) if shape == "trees" else forest(shape)
    X, y = table("small" if shape == "trees" else shape)
    return model, lambda: use(model, X, y)


def predicting(model, method):
    X, y = table("tall")
    model = clone(model).set_params(n_jobs=2).fit(X[:2000], classes(y[:2000], 50))
    return model, lambda: getattr(model, method)(X)


def register_fits(**fits):
    REQUESTS.update({name: partial(fitting, *arguments) for name, arguments in fits.items()})


def register_uses(**uses):
    """Each takes a forest, and the table that it was fitted on."""
    for name, (use, *shapes) in uses.items():
        REQUESTS.update({f"{name}_{shape}": partial(using, use, shape) for shape in shapes})


def reloaded(model):
    with TemporaryDirectory() as folder:
        model.save(f"{folder}/model")
        return lf.load(f"{folder}/model")


def plink_files():
    folder = TemporaryDirectory()
    write_plink(Path(folder.name, "set"), table("genotypes")[0])
    return None, lambda: lf.read_plink(f"{folder.name}/set.bed").to_numpy()


def outputs(y):
    return np.column_stack([y, y**2, -y])


register_fits(
    tall_forest=(lf.RandomForestRegressor(2, quantiles=True), "tall", np.abs, True),
    wide_forest=(lf.RandomForestRegressor(2, max_features=0.9), "wide"),
    genotype_forest=(lf.RandomForestRegressor(2), "genotypes"),
    sparse_forest=(lf.RandomForestRegressor(2, max_depth=4), "sparse"),
    many_trees=(lf.RandomForestRegressor(20_000, oob_score=True), "small"),
    many_outputs=(lf.RandomForestRegressor(2, ccp_alpha=1e-5), "tall", outputs),
    many_classes=(
        lf.RandomForestClassifier(
            2, max_depth=9, oob_score=True, class_weight="balanced_subsample"
        ),
        "tall",
        lambda y: classes(y, 30),
    ),
    best_first=(lf.RandomForestRegressor(1, criterion="poisson", max_leaf_nodes=9000), "tall", abs),
    tall_regularized=(lf.RegularizedForestRegressor(2, guide="correlation"), "tall"),
    wide_regularized=(lf.RegularizedForestRegressor(2, guide="mutual_information"), "wide"),
    packed_regularized=(lf.RegularizedForestRegressor(3, max_depth=5), "packed"),
    tall_booster=(lf.TreeBoostingRegressor(2, loss="huber", subsample=0.5), "tall", np.abs, True),
    wide_booster=(lf.TreeBoostingRegressor(2, gain_factor=0.5), "wide"),
    packed_booster=(lf.TreeBoostingRegressor(2), "packed"),
    sparse_booster=(lf.TreeBoostingRegressor(2), "sparse"),
    many_leaves=(lf.TreeBoostingRegressor(1, max_leaf_nodes=4000), "tall"),
    many_steps=(lf.TreeBoostingRegressor(10_000, 0.001), "small"),
    multiclass_booster=(lf.TreeBoostingClassifier(1), "tall", lambda y: classes(y, 9)),
    tall_linear=(lf.ComponentwiseBoostingRegressor(3, loss="absolute_error"), "tall"),
    wide_linear=(lf.ComponentwiseBoostingRegressor(3), "wide"),
    genotype_linear=(lf.ComponentwiseBoostingRegressor(3), "genotypes"),
    sparse_linear=(lf.ComponentwiseBoostingRegressor(3), "sparse"),
    many_linear_steps=(lf.ComponentwiseBoostingRegressor(20_000), "small"),
    multiclass_linear=(lf.ComponentwiseBoostingClassifier(2), "tall", lambda y: classes(y, 9)),
    stagewise=(lf.StagewiseBoostingRegressor(lf.TreeBoostingRegressor(1), 2), "tall"),
    tall_blend=(lf.BlendRegressor(["ridge", "lasso", "kernel"]), "tall"),
    wide_blend=(lf.BlendClassifier(), "wide", lambda y: classes(y, 2)),
    tall_selector=(lf.ForestSelector(lf.RegularizedForestRegressor(2), 1), "tall"),
    wide_selector=(lf.ForestSelector(lf.RegularizedForestRegressor(2), 1), "wide"),
)

register_uses(
    apply=(lambda model, X, y: model.apply(X), "tall", "trees"),
    paths=(lambda model, X, y: model.decision_path(X)[0].indices, "tall", "trees"),
    quantiles=(lambda model, X, y: model.predict_quantiles(X, [0.1, 0.9]), "tall", "trees"),
    encode=(lambda model, X, y: model.encode(X), "tall", "wide"),
    purity=(lambda model, X, y: model.feature_importances_, "wide"),
    samples=(lambda model, X, y: model.estimators_samples_[1], "tall"),
    frame=(lambda model, X, y: model.trees_to_frame()["rows"].to_numpy(), "tall"),
    pickle=(lambda model, X, y: pickle.loads(pickle.dumps(model)).predict(X), "tall", "trees"),
    file=(lambda model, X, y: reloaded(model).predict(X), "tall", "wide"),
    shap=(lambda model, X, y: model.shap_values(X[:20]).values, "tall", "wide", "trees"),
    dependence=(lambda model, X, y: model.partial_dependence(X, [0, 1])["average"], "tall"),
    permutation=(
        lambda model, X, y: model.oob_permutation_importance(X, y, random_state=0).importances_mean,
        *("tall", "wide", "trees"),
    ),
    corrected=(
        lambda model, X, y: (
            model.corrected_importance(X, y, n_repeats=4, random_state=0).importances
        ),
        *("tall", "wide"),
    ),
)

CLASSIFIERS = {
    "forest": lf.RandomForestClassifier(2, random_state=0),
    "booster": lf.TreeBoostingClassifier(1, random_state=0),
    "linear": lf.ComponentwiseBoostingClassifier(2),
    "selector": lf.ForestSelector(lf.RegularizedForestClassifier(2), 1, random_state=0),
}
for kind, classifier in CLASSIFIERS.items():
    for method in ("predict", "predict_proba"):
        REQUESTS[f"{method}_{kind}"] = partial(predicting, classifier, method)
REQUESTS["plink_files"] = plink_files
