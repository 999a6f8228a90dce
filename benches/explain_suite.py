"""The explain suite: partial dependence, permutation importance and SHAP values.

Each library explains a forest of its own with the same settings, and the clock covers only the
explanation. shap and shapiq explain scikit-learn's forest, and are not charged for reading it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import measure
import numpy as np
import peers
import workloads
from measure import Options, Result
from sklearn import ensemble, inspection
from suite import OURS, Race
from workloads import Workload

GRID_POINTS = 100
SHAP_ROWS = 128
# scikit-learn predicts once for each grid point or column, so a few tell the time of all.
SKLEARN_GRID_POINTS = 20
SKLEARN_COLUMNS = 100

# Narrow and short, narrow with deep trees, and wide for classes and for regression.
TREES = {"boston": 400, "diamonds": 20, "madelon": 100, "wide": 30}


def _load(name: str, folder: Path | None) -> Workload:
    work = workloads.load(name, folder)
    X_train, X_test = (np.asarray(X, float) for X in (work.X_train, work.X_test))
    return replace(work, X_train=X_train, X_test=X_test[:SHAP_ROWS], trees=TREES[name])


def _best(job: Callable[[], Any]) -> Result:
    (_, seconds), peak_bytes = measure.with_peak_memory(measure.timed, job)
    times = [seconds]
    while len(times) < measure.MAX_REPEATS and sum(times) < measure.REPEAT_SECONDS:
        times.append(measure.timed(job)[1])
    return Result(min(times), peak_bytes=peak_bytes, repeats=len(times))


def _scaled(result: Result, done: int, total: int, unit: str) -> Result:
    if done < total:
        result.seconds *= total / done
        result.notes.append(f"timed on {done} of {total} {unit}, and scaled")
    return result


def _our_forest(work: Workload, options: Options) -> Any:
    import leanforest

    forest = peers.forest_class(leanforest, work)
    # scikit-learn's node size, so that the trees are as large as its own.
    sizes = {"max_features": work.candidates, "min_samples_split": work.node_size + 1}
    forest = forest(work.trees, **sizes, n_jobs=options.threads, random_state=0)
    return forest.fit(work.X_train, work.y_train)


def _sklearn_forest(work: Workload, options: Options) -> Any:
    forest = peers.sklearn_forest(ensemble, work, options, seed=0)
    return forest.fit(work.X_train, work.y_train)


def _grid(work: Workload, forest: Any) -> tuple[int, np.ndarray]:
    """The feature that the trees gain most from, which is the hardest for a single pass."""
    feature = int(forest.feature_importances_.argmax())
    return feature, np.linspace(*np.quantile(work.X_train[:, feature], [0.05, 0.95]), GRID_POINTS)


def our_dependence(work: Workload, options: Options) -> Result:
    forest = _our_forest(work, options)
    feature, grid = _grid(work, forest)
    return _best(
        partial(forest.partial_dependence, work.X_train, [feature], custom_values={feature: grid})
    )


def sklearn_dependence(work: Workload, options: Options) -> Result:
    forest = _sklearn_forest(work, options)
    feature, grid = _grid(work, forest)
    grid = grid if options.all_trees else grid[:: GRID_POINTS // SKLEARN_GRID_POINTS]
    job = partial(inspection.partial_dependence, forest, work.X_train, [feature], method="brute")
    result = _best(partial(job, custom_values={feature: grid}))
    return _scaled(result, len(grid), GRID_POINTS, "points")


def our_permutation(work: Workload, options: Options) -> Result:
    forest = _our_forest(work, options)
    return _best(partial(forest.oob_permutation_importance, work.X_train, work.y_train))


def sklearn_permutation(work: Workload, options: Options) -> Result:
    forest, X = _sklearn_forest(work, options), work.X_train
    count = X.shape[1] if options.all_trees else min(X.shape[1], SKLEARN_COLUMNS)
    whole = X.copy()

    def score_with(forest: Any, first_columns: np.ndarray, y: np.ndarray) -> float:
        whole[:, :count] = first_columns
        return forest.score(whole, y)

    scoring = score_with if count < X.shape[1] else None
    job = partial(inspection.permutation_importance, forest, X[:, :count], work.y_train)
    result = _best(partial(job, scoring=scoring, n_repeats=1))
    return _scaled(result, count + 1, X.shape[1] + 1, "predictions")


def ranger_permutation(work: Workload, options: Options) -> Result:
    """What the importance adds to a fit."""
    work = replace(work, y_test=work.y_test[:SHAP_ROWS])
    plain, measuring = (peers.ranger(work, options, kind) for kind in ("none", "permutation"))
    note = f"a fit of {measuring.seconds:.3f} s less one of {plain.seconds:.3f} s"
    return Result(measuring.seconds - plain.seconds, repeats=measuring.repeats, notes=[note])


def our_shap(work: Workload, options: Options) -> Result:
    return _best(partial(_our_forest(work, options).shap_values, work.X_test))


def _on_some_rows(explain: Callable[[Any], Any], work: Workload, options: Options) -> Result:
    rows = work.X_test if options.all_trees else work.X_test[: SHAP_ROWS // 4]
    explain(rows[:1])
    result = _scaled(_best(partial(explain, rows)), len(rows), len(work.X_test), "rows")
    if options.threads > 1:
        result.notes.append("can use only one thread")
    return result


def shap_shap(work: Workload, options: Options) -> Result:
    import shap

    explainer = shap.TreeExplainer(_sklearn_forest(work, options))
    return _on_some_rows(partial(explainer.shap_values, check_additivity=False), work, options)


def shapiq_shap(work: Workload, options: Options) -> Result:
    import shapiq

    explainer = shapiq.TreeExplainer(_sklearn_forest(work, options), index="SV", max_order=1)
    return _on_some_rows(explainer.explain_X, work, options)


_JOBS = {
    "pd": ({OURS: our_dependence, "sklearn": sklearn_dependence}, None),
    "perm": (
        {OURS: our_permutation, "sklearn": sklearn_permutation, "ranger": ranger_permutation},
        "sklearn",
    ),
    "shap": ({OURS: our_shap, "shap": shap_shap, "shapiq": shapiq_shap}, "shap"),
}

RACES = [
    Race("explain", f"{job}_{name}", partial(_load, name), contestants, reference)
    for job, (contestants, reference) in _JOBS.items()
    for name in TREES
]
