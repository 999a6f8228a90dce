"""The sweep's operations that search: for parameters, and for features.

A selection's error is that of one and the same plain forest on the features that it chose.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import measure
import numpy as np
import peers
import select_suite
from measure import Options, Result
from sklearn.feature_selection import RFE, RFECV
from suite import OURS
from sweep_entrant import Entrant
from sweep_models import Job, in_r, regularized
from workloads import Workload

import leanforest

K, FOLDS, RESAMPLES = 5, 3, 10
GAIN_FACTORS = [0.5, 0.7, 0.9]
# Elimination stands for forests of the default size, and drops a fifth of the columns a round.
ELIMINATION_TREES, TIMED_TREES, STEP = 100, 10, 0.2


def _judged(entrant: Entrant, selector: Any) -> Result:
    work, table = entrant.ready, entrant.table

    def error(fitted: Any) -> float:
        X_train, X_test = map(fitted.transform, (work.X_train, work.X_test))
        judge = peers.forest_class(leanforest, table)(50, max_features=0.5, random_state=0)
        return table.error(judge.fit(X_train, work.y_train).predict(X_test))

    result = measure.best(partial(selector.fit, work.X_train, work.y_train), entrant.options, error)
    return replace(result, notes=[f"{selector.get_support().sum()} selected"])


def _ours(name: str, entrant: Entrant, **params: Any) -> Result:
    kind = getattr(leanforest, name)
    return _judged(entrant, kind(**params, n_jobs=entrant.options.threads, random_state=0))


def _elimination(kind: Callable[..., Any], entrant: Entrant) -> Result:
    def select(work: Workload, options: Options) -> Result:
        forest = peers.sklearn_forest(entrant.sklearn_module, work, options.threads, 0)
        forest.set_params(max_features="sqrt" if work.classification else 1 / 3)
        return _judged(entrant, kind(forest, step=ceil(STEP * work.X_train.shape[1])))

    work = replace(entrant.ready, trees=ELIMINATION_TREES)
    return peers.on_fewer_trees(select, TIMED_TREES, work, entrant.options)


def _candidate_grid(work: Workload) -> list[int]:
    return [max(work.candidates // 2, 1), work.candidates, 2 * work.candidates]


def our_search(entrant: Entrant) -> Result:
    work, threads = entrant.work, entrant.options.threads
    grid = {"max_features": _candidate_grid(work)}
    search = leanforest.OOBSearch(peers.our_forest(work, threads, 0), grid, n_jobs=threads)
    job = partial(search.fit, work.X_train, work.y_train)
    return measure.best(job, entrant.options, lambda best: work.error(best.predict(work.X_test)))


def looped_search(entrant: Entrant) -> Result:
    work, threads = entrant.ready, entrant.options.threads

    def fit(candidates: int) -> Any:
        forest = peers.sklearn_forest(entrant.sklearn_module, work, threads, 0)
        forest.set_params(max_features=candidates, oob_score=True)
        return forest.fit(work.X_train, work.y_train)

    return measure.best(
        lambda: max(map(fit, _candidate_grid(work)), key=lambda forest: forest.oob_score_),
        entrant.options,
        lambda best: work.error(best.predict(work.X_test)),
    )


def our_stability(entrant: Entrant) -> Result:
    work, threads = entrant.work, entrant.options.threads
    forest = peers.our_forest(regularized(work), threads, 0)
    selector = leanforest.StabilitySelector(forest, RESAMPLES, n_jobs=threads, random_state=0)
    return measure.best(partial(selector.fit, work.X_train, work.y_train), entrant.options)


def our_path(entrant: Entrant) -> Result:
    work = entrant.work
    forest = peers.our_forest(regularized(work), entrant.options.threads, 0)
    job = partial(leanforest.selection_path, forest, work.X_train, work.y_train)
    return measure.best(partial(job, "gain_factor", GAIN_FACTORS, FOLDS), entrant.options)


def _refits_in_r(share: float, fits: int, entrant: Entrant) -> Result:
    """A loop of regularized forests on a share of the rows, spread perfectly over the threads."""
    work = regularized(entrant.ready)
    rows = int(share * len(work.y_train))
    result = in_r(entrant, replace(work, X_train=work.X_train[:rows], y_train=work.y_train[:rows]))
    rounds = ceil(fits / entrant.options.threads)
    return replace(result, error=None).scaled(1, rounds, "rounds of fits")


def screen(entrant: Entrant) -> Result:
    job = select_suite.screen if entrant.is_ours else select_suite.sklearn_screen
    with np.errstate(invalid="ignore", divide="ignore"):
        return job(entrant.ready, entrant.options)


_SKLEARN = ("sklearn", "intelex")
_PATH_FITS = len(GAIN_FACTORS) * (FOLDS + 1)

OPERATIONS: dict[str, dict[str, Job]] = {
    "OOBSearch": {OURS: our_search, **dict.fromkeys(_SKLEARN, looped_search)},
    "ForestSelector": {
        OURS: partial(_ours, "ForestSelector", n_features_to_select=K),
        **dict.fromkeys(_SKLEARN, partial(_elimination, partial(RFE, n_features_to_select=K))),
    },
    "ForestSelectorCV": {
        OURS: partial(_ours, "ForestSelectorCV", max_features_to_select=2 * K, cv=FOLDS),
        **dict.fromkeys(_SKLEARN, partial(_elimination, partial(RFECV, cv=FOLDS))),
    },
    "StabilitySelector": {
        OURS: our_stability,
        **dict.fromkeys(("ranger", "RRF"), partial(_refits_in_r, 0.5, RESAMPLES)),
    },
    "selection_path": {
        OURS: our_path,
        **dict.fromkeys(("ranger", "RRF"), partial(_refits_in_r, 1 - 1 / FOLDS, _PATH_FITS)),
    },
    "CorrelationScreen": dict.fromkeys((OURS, "sklearn"), screen),
}
