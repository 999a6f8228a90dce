"""The suite that races selection: against one scikit-learn forest, and scipy's Spearman."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import measure
import numpy as np
import peers
import workloads
from measure import Options, Result
from scipy.stats import rankdata
from suite import OURS, Race
from workloads import Workload

K = 15
SKLEARN_TREES, TIMED_SKLEARN_TREES = 100, 20


def _once(work: Workload, build: Callable[[], Any]) -> Result:
    """A selection takes seconds, so it needs neither a warm-up nor repeats."""
    (model, seconds), peak_bytes = measure.with_peak_memory(
        measure.timed, build().fit, work.X_train, work.y_train
    )
    predicted, predict_seconds = measure.timed(model.predict, work.X_test)
    notes = [f"{model.n_features_} selected"]
    return Result(seconds, predict_seconds, work.error(predicted), peak_bytes, notes=notes)


def best_k(work: Workload, options: Options) -> Result:
    from leanforest import ForestSelector

    return _once(work, partial(ForestSelector, None, K, n_jobs=options.threads, random_state=0))


def cross_validated(work: Workload, options: Options) -> Result:
    from leanforest import ForestSelectorCV

    return _once(work, partial(ForestSelectorCV, n_jobs=options.threads, random_state=0))


def one_forest(work: Workload, options: Options) -> Result:
    """scikit-learn's forest with a third of the columns as candidates, selecting nothing."""
    work = replace(work, trees=SKLEARN_TREES)
    return peers.on_fewer_trees(partial(peers.race, "sklearn"), TIMED_SKLEARN_TREES, work, options)


def _screen_result(job: Callable[[], np.ndarray], options: Options) -> Result:
    result = measure.best(job, options, lambda scores: int((scores > 0.15).sum()))
    return replace(result, error=None, notes=[f"{result.error} kept"])


def screen(work: Workload, options: Options) -> Result:
    from leanforest import CorrelationScreen

    model = CorrelationScreen(n_jobs=options.threads)
    return _screen_result(lambda: model.fit(work.X_train, work.y_train).scores_, options)


def sklearn_screen(work: Workload, options: Options) -> Result:
    """Pearson's correlation of scipy's ranks."""
    from sklearn.feature_selection import r_regression

    return _screen_result(
        lambda: np.abs(r_regression(rankdata(work.X_train, axis=0), rankdata(work.y_train))),
        options,
    )


_mice, _snps = (partial(workloads.load, name) for name in ("mice", "snps"))

RACES = [
    Race("select", "mice_best_15", _mice, {OURS: best_k, "sklearn": one_forest}),
    Race("select", "mice_choose_k", _mice, {OURS: cross_validated, "sklearn": one_forest}),
    Race("select", "snps_screen", _snps, {OURS: screen, "sklearn": sklearn_screen}),
]
