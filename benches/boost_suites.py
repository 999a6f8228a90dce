"""The suites that race boosting: trees against LightGBM and XGBoost, risk curves against mboost."""

import subprocess
import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import measure
import numpy as np
import pandas as pd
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


def boost_trees(library: str, trees: Trees, work: Workload, options: Options) -> Result:
    small = work.miniature()
    warm_up = _estimator(library, work, replace(trees, steps=1), options.threads, 0)
    warm_up.fit(small.X_train, small.y_train)

    def fit(seed: int) -> Any:
        model = _estimator(library, work, trees, options.threads, seed)
        return model.fit(work.X_train, work.y_train)

    return measure.repeat(fit, lambda model: model.predict(work.X_test), work.error)[0]


def _all_rows(work: Workload) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X, y and the counts of the bootstrap samples."""
    X, y = np.vstack([work.X_train, work.X_test]), np.hstack([work.y_train, work.y_test])
    return X, y, np.random.default_rng(0).multinomial(len(y), [1 / len(y)] * len(y), FOLDS).T


def our_curve(work: Workload, options: Options) -> Result:
    from leanforest import ComponentwiseBoostingRegressor, risk_curve

    X, y, counts = _all_rows(work)
    model = ComponentwiseBoostingRegressor(LINEAR_STEPS, LINEAR_RATE, n_jobs=options.threads)
    warnings.filterwarnings("ignore", "The risk is lowest at the last step")
    result, _ = measure.repeat(
        lambda seed: risk_curve(model, X, y, weights=counts), lambda curve: curve.best_risk, float
    )
    return replace(result, predict_seconds=None)


def mboost_curve(estimated: bool, work: Workload, options: Options) -> Result:
    """If `estimated`, time a fold for each thread and a tenth of the steps, and scale that up."""
    X, y, counts = _all_rows(work)
    estimated &= not options.all_trees
    folds, steps = (options.threads, LINEAR_STEPS // 10) if estimated else (FOLDS, LINEAR_STEPS)
    settings = {"rows": len(y), "steps": steps, "rate": LINEAR_RATE, "threads": options.threads}
    with TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame([settings]).to_csv(folder / "settings.csv", index=False)
        for file, values in {"X": X, "y": y, "folds": counts[:, :folds]}.items():
            np.ascontiguousarray(values.T, dtype=float).tofile(folder / file)
        script = Path(__file__).with_name("boost.R")
        subprocess.run([str(options.rscript), script, folder], check=True)
        run = pd.read_csv(folder / "run.csv").iloc[0]
    if not estimated:
        return Result(run["seconds"], error=run["risk"])
    seconds = (run["seconds"] - run["set_up"]) * (LINEAR_STEPS / steps) * (FOLDS / folds)
    return Result(seconds, notes=[f"{folds} folds of {steps} steps: time scaled, set-up left out"])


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
            partial(workloads.load, name),
            {OURS: our_curve, "mboost": partial(mboost_curve, name == "mice")},
        )
        for name in ("boston", "mice")
    ),
]
