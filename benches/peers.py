"""The forest contestants: leanforest and its peers, with the nearest settings each offers."""

import logging.handlers
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import measure
import numpy as np
import pandas as pd
from measure import Contestant, Options, Result
from scipy import sparse
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from workloads import Workload


def _measure(work: Workload, build: Callable[[Workload, int], Any]) -> tuple[Result, Any]:
    """Warm up, then measure the estimators that `build(workload, seed)` makes."""
    small = work.miniature()
    build(small, 0).fit(small.X_train, small.y_train).predict(small.X_train)
    return measure.repeat(
        lambda seed: build(work, seed).fit(work.X_train, work.y_train),
        lambda model: model.predict(work.X_test),
        work.error,
    )


def forest_class(module: Any, work: Workload) -> Any:
    kind = "Random" if work.gain_factor is None else "Regularized"
    return getattr(module, f"{kind}Forest{'Classifier' if work.classification else 'Regressor'}")


def leanforest(work: Workload, options: Options) -> Result:
    import leanforest as module

    def build(work: Workload, seed: int) -> Any:
        forest = forest_class(module, work)
        return forest(**work.forest_params(), n_jobs=options.threads, random_state=seed)

    result, model = _measure(work, build)
    if result.peak_bytes is not None:
        X = work.X_train
        # A sparse copy holds a 32-bit index beside each value.
        copy_bytes = 8 * X.nnz if sparse.issparse(X) else 4 * X.shape[0] * X.shape[1]
        working = max(result.peak_bytes - model.nbytes_, 0)
        result.notes.append(f"peak less model = {working / copy_bytes:.2f} x float32 X")
    if work.gain_factor is not None:
        result.notes.append(f"{len(model.selected_features_)} selected")
    return result


def leanforest_on_array(work: Workload, options: Options) -> Result:
    """leanforest on a numeric frame's values, converted before the clock starts."""
    X_train, X_test = np.ascontiguousarray(work.X_train), np.ascontiguousarray(work.X_test)
    return leanforest(replace(work, X_train=X_train, X_test=X_test), options)


def _encoder(impute: bool) -> Any:
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    return make_column_transformer(
        (codes, make_column_selector(dtype_exclude="number")),
        remainder=SimpleImputer() if impute else "passthrough",
    )


def sklearn_forest(module: Any, work: Workload, options: Options, seed: int) -> Any:
    return forest_class(module, work)(
        n_estimators=work.trees,
        max_features=work.candidates,
        min_samples_split=work.node_size + 1,
        n_jobs=options.threads,
        random_state=seed,
    )


def _sklearn_like(
    module: Any, work: Workload, options: Options, impute: bool
) -> tuple[Result, Any]:
    def build(work: Workload, seed: int) -> Any:
        forest = sklearn_forest(module, work, options, seed)
        if isinstance(work.X_train, pd.DataFrame):
            return make_pipeline(_encoder(impute), forest)
        return forest

    return _measure(work, build)


def sklearn(work: Workload, options: Options) -> Result:
    return _sklearn_like(ensemble, work, options, impute=False)[0]


def intelex(work: Workload, options: Options) -> Result:
    from sklearnex import ensemble as accelerated

    # intelex hands what it cannot do to scikit-learn, and says so only in its log.
    log = logging.handlers.BufferingHandler(capacity=10**6)
    logger = logging.getLogger("sklearnex")
    logger.handlers = [log]
    logger.setLevel(logging.INFO)
    result, _ = _sklearn_like(accelerated, work, options, impute=True)
    for method in ("fit", "predict"):
        calls = [r.getMessage() for r in log.buffer if f".{method}:" in r.getMessage()]
        if not calls or not all("running accelerated" in call for call in calls):
            result.notes.append(f"{method} fell back on scikit-learn")
    return result


def _write_matrix(X: Any, path: Path) -> None:
    """Write doubles as forests.R reads them: column by column, or as sparse triplets."""
    if sparse.issparse(X):
        entries = X.tocoo()
        np.concatenate([entries.row, entries.col, entries.data], dtype=float).tofile(path)
    else:
        np.ascontiguousarray(X.T, dtype=float).tofile(path)


def _in_r(package: str, work: Workload, options: Options, importance: str = "none") -> Result:
    X_train, X_test = work.X_train, work.X_test
    encode_train = encode_test = 0.0
    if isinstance(X_train, pd.DataFrame):
        encoder = _encoder(impute=True)
        X_train, encode_train = measure.timed(encoder.fit_transform, X_train)
        X_test, encode_test = measure.timed(encoder.transform, X_test)
    settings = {
        "package": package,
        "train_rows": X_train.shape[0],
        "test_rows": X_test.shape[0],
        "columns": X_train.shape[1],
        "sparse": sparse.issparse(X_train),
        "classification": work.classification,
        "trees": work.trees,
        "candidates": work.candidates,
        "node_size": work.node_size,
        "gain_factor": 1 if work.gain_factor is None else work.gain_factor,
        "importance": importance,
        "threads": options.threads,
        "max_repeats": measure.MAX_REPEATS,
        "repeat_seconds": measure.REPEAT_SECONDS,
    }
    with TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame([settings]).to_csv(folder / "settings.csv", index=False)
        _write_matrix(X_train, folder / "X_train")
        _write_matrix(X_test, folder / "X_test")
        _write_matrix(work.y_train, folder / "y_train")
        script = Path(__file__).with_name("forests.R")
        subprocess.run([str(options.rscript), script, folder], check=True)
        runs = pd.read_csv(folder / "runs.csv")
        predictions = np.fromfile(folder / "predictions").reshape(len(runs), -1)
    first = runs.iloc[0]
    result = Result(
        runs["fit"].min() + encode_train,
        runs["predict"].min() + encode_test,
        float(np.mean([work.error(predicted) for predicted in predictions])),
        None if pd.isna(first["peak_bytes"]) else int(first["peak_bytes"]),
        len(runs),
    )
    if work.gain_factor is not None:
        result.notes.append(f"{first['selected']:.0f} selected")
    if options.threads > 1 and (package == "RRF" or work.gain_factor is not None):
        result.notes.append("can use only one thread")
    return result


def ranger(work: Workload, options: Options, importance: str = "none") -> Result:
    return _in_r("ranger", work, options, importance)


def rrf(work: Workload, options: Options) -> Result:
    return _in_r("RRF", work, options)


def on_fewer_trees(contestant: Contestant, trees: int, work: Workload, options: Options) -> Result:
    """Estimate a slow peer's times from a smaller forest.

    Its set-up time is scaled along with its trees, so the estimate errs on the slow side.
    """
    if options.all_trees:
        return contestant(work, options)
    result = contestant(replace(work, trees=trees), options)
    scale = work.trees / trees
    result.seconds *= scale
    if result.predict_seconds is not None:
        result.predict_seconds *= scale
    result.notes.append(
        f"grew {trees} of {work.trees} trees: times scaled (set-up too), the rest not"
    )
    return result
