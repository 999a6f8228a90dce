"""The forest contestants in Python: leanforest and its peers, with the nearest settings."""

import logging.handlers
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import adapters
import measure
import numpy as np
import pandas as pd
from measure import Contestant, Options, Result
from scipy import sparse
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from suite import AVX2, OURS
from workloads import Workload

Fitted = tuple[Result, Any]

SINGLE_ROWS, SINGLE_ROW_SECONDS = 200, 0.2


def fit_with(
    build: Callable[[Workload, int, int], Any], work: Workload, options: Options
) -> Fitted:
    """Warm up, then measure the estimators that `build(workload, threads, seed)` makes."""
    small = work.miniature()
    build(small, options.threads, 0).fit(small.X_train, small.y_train).predict(small.X_train)
    return measure.repeat(
        lambda seed: build(work, options.threads, seed).fit(work.X_train, work.y_train),
        lambda model: model.predict(work.X_test),
        work.error,
        options,
    )


def one_row_seconds(model: Any, work: Workload) -> float:
    """The median time of a call. Each has another row, so that its path is not in the cache."""
    times: list[float] = []
    for at in range(min(SINGLE_ROWS, len(work.y_test))):
        times.append(measure.timed(model.predict, work.X_test[at : at + 1])[1])
        if len(times) >= 3 and sum(times) > SINGLE_ROW_SECONDS:
            break
    return median(times)


def forest_class(module: Any, work: Workload) -> Any:
    kind = "Random" if work.gain_factor is None else "Regularized"
    return getattr(module, f"{kind}Forest{'Classifier' if work.classification else 'Regressor'}")


def our_forest(work: Workload, threads: int, seed: int) -> Any:
    import leanforest

    return forest_class(leanforest, work)(**work.forest_params(), n_jobs=threads, random_state=seed)


def _leanforest(work: Workload, options: Options) -> Fitted:
    result, model = fit_with(our_forest, work, options)
    if result.peak_bytes is not None:
        X = work.X_train
        # A sparse copy holds a 32-bit index beside each value.
        copy_bytes = 8 * X.nnz if sparse.issparse(X) else 4 * X.shape[0] * X.shape[1]
        working = max(result.peak_bytes - model.nbytes_, 0)
        result.notes.append(f"peak less model = {working / copy_bytes:.2f} x float32 X")
    if work.gain_factor is not None:
        result.notes.append(f"{len(model.selected_features_)} selected")
    return result, model


def _leanforest_avx2(work: Workload, options: Options) -> Fitted:
    # The core reads this once, on its first call, and each contestant has a fresh process.
    os.environ["LEANFOREST_SIMD"] = "avx2"
    return _leanforest(work, options)


def sklearn_params(work: Workload, threads: int, seed: int) -> dict[str, Any]:
    return {
        "n_estimators": work.trees,
        "max_features": work.candidates,
        "min_samples_split": work.node_size + 1,
        "n_jobs": threads,
        "random_state": seed,
    }


def sklearn_forest(module: Any, work: Workload, threads: int, seed: int) -> Any:
    forest = forest_class(module, work)(**sklearn_params(work, threads, seed))
    if isinstance(work.X_train, pd.DataFrame):
        # Only scikit-learn's own trees take gaps.
        return make_pipeline(adapters.encoder(impute=module is not ensemble), forest)
    return forest


def _intelex(work: Workload, options: Options) -> Fitted:
    from sklearnex import ensemble as accelerated

    # intelex hands what it cannot do to scikit-learn, and says so only in its log.
    log = logging.handlers.BufferingHandler(capacity=10**6)
    logger = logging.getLogger("sklearnex")
    logger.handlers = [log]
    logger.setLevel(logging.INFO)
    result, model = fit_with(partial(sklearn_forest, accelerated), work, options)
    # Logging would slow down single rows.
    logger.setLevel(logging.WARNING)
    for method in ("fit", "predict"):
        calls = [r.getMessage() for r in log.buffer if f".{method}:" in r.getMessage()]
        if not calls or not all("running accelerated" in call for call in calls):
            result.notes.append(f"{method} fell back on scikit-learn")
    return result, model


def _fastforest(work: Workload, options: Options) -> Fitted:
    """The first settings that reach our error, or else the most accurate. Only they are timed."""
    tried = []
    for title, settings in adapters.fastforest_ladder(work).items():
        result, model = fit_with(partial(adapters.fastforest, settings), work, options)
        result = replace(result, approximate=True, notes=[title])
        if result.counts_against(options.our_error):
            return result, model
        result.notes.append("does not reach equal error")
        tried.append((result, model))
    return min(tried, key=lambda fitted: fitted[0].error)


FORESTS: dict[str, Callable[[Workload, Options], Fitted]] = {
    OURS: _leanforest,
    AVX2: _leanforest_avx2,
    "sklearn": partial(fit_with, partial(sklearn_forest, ensemble)),
    "intelex": _intelex,
    "ydf": partial(fit_with, adapters.Ydf),
    "pyfru": partial(fit_with, adapters.Pyfru),
    "fastforest": _fastforest,
}


def race(library: str, work: Workload, options: Options) -> Result:
    result, model = FORESTS[library](work, options)
    return replace(result, one_row_seconds=one_row_seconds(model, work))


def leanforest_on_array(work: Workload, options: Options) -> Result:
    """leanforest on a numeric frame's values, converted before the clock starts."""
    X_train, X_test = np.ascontiguousarray(work.X_train), np.ascontiguousarray(work.X_test)
    return race(OURS, replace(work, X_train=X_train, X_test=X_test), options)


def on_fewer_trees(contestant: Contestant, trees: int, work: Workload, options: Options) -> Result:
    """Estimate a slow peer's times from a smaller forest, whose error and memory are reported.

    Its set-up time is scaled along with its trees, so the estimate errs on the slow side.
    """
    trees = work.trees if options.all_trees else min(trees, work.trees)
    result = contestant(replace(work, trees=trees), options).scaled(trees, work.trees, "trees")
    return result if trees == work.trees else replace(result, one_row_seconds=None)
