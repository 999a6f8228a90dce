"""The explain suite: partial dependence, permutation importance and SHAP values.

Each library explains a forest of its own with the same settings, and the clock covers only the
explanation. shap and shapiq explain scikit-learn's forest, and are not charged for reading it.
They can use only one thread.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import measure
import numpy as np
import peers
import r_peers
import workloads
from measure import Options, Result
from sklearn import ensemble, inspection
from suite import OURS, Race
from workloads import Workload

GRID_POINTS = 100
SHAP_ROWS, PEER_SHAP_ROWS = 128, 16
# scikit-learn predicts once for each grid point or column, so a few tell the time of all.
SKLEARN_GRID_POINTS = 10
SKLEARN_COLUMNS = 30

# Narrow and short, narrow with deep trees, and wide for classes and for regression.
TREES = {"boston": 400, "diamonds": 20, "madelon": 100, "wide": 30}


def _load(name: str, folder: Path | None) -> Workload:
    work = workloads.load(name, folder)
    X_train, X_test = (np.asarray(X, float) for X in (work.X_train, work.X_test))
    return replace(work, X_train=X_train, X_test=X_test[:SHAP_ROWS], trees=TREES[name])


def _our_forest(work: Workload, options: Options) -> Any:
    import leanforest

    forest = peers.forest_class(leanforest, work)
    # scikit-learn's node size, so that the trees are as large as its own.
    sizes = {"max_features": work.candidates, "min_samples_split": work.node_size + 1}
    forest = forest(work.trees, **sizes, n_jobs=options.threads, random_state=0)
    return forest.fit(work.X_train, work.y_train)


def _sklearn_forest(work: Workload, options: Options) -> Any:
    forest = peers.sklearn_forest(ensemble, work, options.threads, seed=0)
    return forest.fit(work.X_train, work.y_train)


def _grid(forest: Any, work: Workload) -> tuple[int, np.ndarray]:
    """The feature that the trees gain most from, which is the hardest for a single pass."""
    feature = int(forest.feature_importances_.argmax())
    return feature, np.linspace(*np.quantile(work.X_train[:, feature], [0.05, 0.95]), GRID_POINTS)


def our_dependence(forest: Any, work: Workload, options: Options) -> Result:
    feature, grid = _grid(forest, work)
    job = partial(forest.partial_dependence, work.X_train, [feature], custom_values={feature: grid})
    return measure.best(job, options)


def sklearn_dependence(forest: Any, work: Workload, options: Options) -> Result:
    feature, grid = _grid(forest, work)
    grid = grid if options.all_trees else grid[:: GRID_POINTS // SKLEARN_GRID_POINTS]
    job = partial(inspection.partial_dependence, forest, work.X_train, [feature], method="brute")
    result = measure.best(partial(job, custom_values={feature: grid}), options)
    return result.scaled(len(grid), GRID_POINTS, "points")


def our_permutation(forest: Any, work: Workload, options: Options) -> Result:
    job = partial(forest.oob_permutation_importance, work.X_train, work.y_train)
    return measure.best(job, options)


def sklearn_permutation(forest: Any, work: Workload, options: Options) -> Result:
    X = work.X_train
    count = X.shape[1] if options.all_trees else min(X.shape[1], SKLEARN_COLUMNS)
    whole = X.copy()

    def score_with(forest: Any, first_columns: np.ndarray, y: np.ndarray) -> float:
        whole[:, :count] = first_columns
        return forest.score(whole, y)

    scoring = score_with if count < X.shape[1] else None
    job = partial(inspection.permutation_importance, forest, X[:, :count], work.y_train)
    result = measure.best(partial(job, scoring=scoring, n_repeats=1), options)
    return result.scaled(count + 1, X.shape[1] + 1, "predictions")


def ranger_permutation(work: Workload, options: Options) -> Result:
    work = replace(work, y_test=work.y_test[:SHAP_ROWS], X_test=work.X_test[:SHAP_ROWS])
    kinds = ("none", "permutation")
    return measure.added(*(r_peers.forest("ranger", work, options, kind) for kind in kinds))


def our_shap(forest: Any, work: Workload, options: Options) -> Result:
    return measure.best(partial(forest.shap_values, work.X_test[:SHAP_ROWS]), options)


def on_some_rows(explain: Callable[[Any], Any], work: Workload, options: Options) -> Result:
    all_rows = work.X_test[:SHAP_ROWS]
    rows = all_rows if options.all_trees else all_rows[:PEER_SHAP_ROWS]
    explain(rows[:1])
    return measure.best(partial(explain, rows), options).scaled(len(rows), len(all_rows), "rows")


def shap_shap(forest: Any, work: Workload, options: Options) -> Result:
    import shap

    explainer = shap.TreeExplainer(forest)
    return on_some_rows(partial(explainer.shap_values, check_additivity=False), work, options)


def shapiq_shap(forest: Any, work: Workload, options: Options) -> Result:
    import shapiq

    explainer = shapiq.TreeExplainer(forest, index="SV", max_order=1)
    return on_some_rows(explainer.explain_X, work, options)


def _after_fit(
    fit: Callable[..., Any], job: Callable[..., Result], work: Workload, options: Options
) -> Result:
    return job(fit(work, options), work, options)


_ours = partial(partial, _after_fit, _our_forest)
_theirs = partial(partial, _after_fit, _sklearn_forest)

_JOBS = {
    "pd": ({OURS: _ours(our_dependence), "sklearn": _theirs(sklearn_dependence)}, None),
    "perm": (
        {
            OURS: _ours(our_permutation),
            "sklearn": _theirs(sklearn_permutation),
            "ranger": ranger_permutation,
        },
        "sklearn",
    ),
    "shap": (
        {OURS: _ours(our_shap), "shap": _theirs(shap_shap), "shapiq": _theirs(shapiq_shap)},
        "shap",
    ),
}

RACES = [
    Race("explain", f"{job}_{name}", partial(_load, name), contestants, reference)
    for job, (contestants, reference) in _JOBS.items()
    for name in TREES
]
