"""The suites that race boosting: trees against LightGBM and XGBoost, risk curves against mboost."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import measure
import numpy as np
import r_peers
import workloads
from measure import Options, Result
from suite import OURS, Race
from workloads import Workload

MIN_ROWS_LEAF = 20
LINEAR_STEPS = 1000
LINEAR_RATE = 0.05
FOLDS = 25


@dataclass(frozen=True)
class Trees:
    steps: int
    rate: float
    leaves: int


def _estimator(library: str, work: Workload, trees: Trees, threads: int, seed: int) -> Any:
    """No library gets a penalty on leaf values or a subsample."""
    kind = "Classifier" if work.classification else "Regressor"
    shared = {"n_estimators": trees.steps, "learning_rate": trees.rate}
    shared |= {"n_jobs": threads, "random_state": seed}
    if library == "lightgbm":
        import lightgbm

        return getattr(lightgbm, f"LGBM{kind}")(
            num_leaves=trees.leaves, min_child_samples=MIN_ROWS_LEAF, verbose=-1, **shared
        )
    if library == "xgboost":
        import xgboost

        # It limits a leaf's curvature, which is at most a quarter for each row of two classes.
        return getattr(xgboost, f"XGB{kind}")(
            max_leaves=trees.leaves,
            max_depth=0,
            grow_policy="lossguide",
            min_child_weight=MIN_ROWS_LEAF / (4 if work.classification else 1),
            reg_lambda=0,
            **shared,
        )
    import leanforest

    return getattr(leanforest, f"TreeBoosting{kind}")(
        max_leaf_nodes=trees.leaves, min_samples_leaf=MIN_ROWS_LEAF, **shared
    )


def fit_trees(library: str, trees: Trees, work: Workload, options: Options) -> tuple[Result, Any]:
    small = work.miniature()
    warm_up = _estimator(library, work, replace(trees, steps=1), options.threads, 0)
    warm_up.fit(small.X_train, small.y_train)

    def fit(seed: int) -> Any:
        model = _estimator(library, work, trees, options.threads, seed)
        return model.fit(work.X_train, work.y_train)

    return measure.repeat(fit, lambda model: model.predict(work.X_test), work.error, options)


def boost_trees(library: str, trees: Trees, work: Workload, options: Options) -> Result:
    return fit_trees(library, trees, work, options)[0]


def _our_linear(options: Options) -> Any:
    from leanforest import ComponentwiseBoostingRegressor

    return ComponentwiseBoostingRegressor(LINEAR_STEPS, LINEAR_RATE, n_jobs=options.threads)


def fit_our_linear(work: Workload, options: Options) -> tuple[Result, Any]:
    _our_linear(options).set_params(n_estimators=1).fit(work.X_train, work.y_train)
    return measure.repeat(
        lambda seed: _our_linear(options).fit(work.X_train, work.y_train),
        lambda model: model.predict(work.X_test),
        work.error,
        options,
    )


def fit_mboost(work: Workload, options: Options) -> Result:
    settings = {"columns": work.X_train.shape[1], "steps": LINEAR_STEPS, "rate": LINEAR_RATE}
    matrices = {"X": work.X_train, "y": work.y_train, "X_test": work.X_test}
    run, predicted = r_peers.mboost(settings, matrices, options)
    return Result(run["seconds"], run["predict"], work.error(predicted))


def _bootstrap_counts(rows: int) -> np.ndarray:
    return np.random.default_rng(0).multinomial(rows, [1 / rows] * rows, FOLDS).T


def _on_all_rows(name: str, folder: Any) -> Workload:
    work = workloads.load(name, folder)
    X, y = np.vstack([work.X_train, work.X_test]), np.hstack([work.y_train, work.y_test])
    return replace(work, X_train=X, y_train=y)


def our_curve(work: Workload, options: Options) -> Result:
    from leanforest import risk_curve

    warnings.filterwarnings("ignore", "The risk is lowest at the last step")
    counts = _bootstrap_counts(len(work.y_train))
    job = partial(risk_curve, _our_linear(options), work.X_train, work.y_train, weights=counts)
    return measure.best(job, options, lambda curve: float(curve.best_risk))


def mboost_curve(estimated: bool, work: Workload, options: Options) -> Result:
    """If `estimated`, time a fold for each thread and a tenth of the steps, and scale that up."""
    estimated &= not options.all_trees
    folds, steps = (options.threads, LINEAR_STEPS // 10) if estimated else (FOLDS, LINEAR_STEPS)
    settings = {"columns": work.X_train.shape[1], "steps": steps, "rate": LINEAR_RATE}
    counts = _bootstrap_counts(len(work.y_train))[:, :folds]
    matrices = {"X": work.X_train, "y": work.y_train, "folds": counts}
    run, _ = r_peers.mboost(settings, matrices, options)
    if not estimated:
        return Result(run["seconds"], error=run["risk"])
    # Noise can make the set-up seem to take as long as the whole.
    seconds = max(run["seconds"] - run["set_up"], run["seconds"] / 10)
    part = Result(seconds, notes=["set-up left out"])
    return part.scaled(folds * steps, FOLDS * LINEAR_STEPS, "steps")


_TREES = {
    "boston": Trees(1000, 0.05, 6),
    "diamonds": Trees(300, 0.1, 31),
    "mice": Trees(100, 0.1, 6),
    "friedman": Trees(100, 0.1, 31),
}


def _tree_race(suite: str, name: str, trees: Trees) -> Race:
    libraries = (OURS, "lightgbm", "xgboost")
    contestants: Any = {library: partial(boost_trees, library, trees) for library in libraries}
    return Race(suite, name, partial(workloads.load, name), contestants)


RACES = [
    *(_tree_race("boost", name, trees) for name, trees in _TREES.items()),
    _tree_race("boost_classes", "friedman_classes", _TREES["friedman"]),
    *(
        Race(
            "boost_linear",
            name,
            partial(_on_all_rows, name),
            {OURS: our_curve, "mboost": partial(mboost_curve, name == "mice")},
        )
        for name in ("boston", "mice")
    ),
]
