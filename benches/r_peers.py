"""The contestants that run in R: ranger, RRF and mboost."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import measure
import numpy as np
import pandas as pd
from adapters import encoder
from measure import Options, Result
from scipy import sparse
from workloads import Workload


def _write_matrix(X: Any, path: Path) -> None:
    """Write doubles as the scripts read them: column by column, or as sparse triplets."""
    if sparse.issparse(X):
        entries = X.tocoo()
        np.concatenate([entries.row, entries.col, entries.data], dtype=float).tofile(path)
    else:
        np.ascontiguousarray(X.T, dtype=float).tofile(path)


@contextmanager
def _run(
    script: str, settings: dict[str, Any], matrices: dict[str, Any], options: Options
) -> Iterator[Path]:
    """Run a script in a temporary folder that holds its input, and yield that folder."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame([settings]).to_csv(folder / "settings.csv", index=False)
        for file, values in matrices.items():
            _write_matrix(values, folder / file)
        subprocess.run([str(options.rscript), Path(__file__).with_name(script), folder], check=True)
        yield folder


def forest(package: str, work: Workload, options: Options, importance: str = "none") -> Result:
    X_train, X_test = work.X_train, work.X_test
    encode_train = encode_test = 0.0
    if isinstance(X_train, pd.DataFrame):
        codes = encoder(impute=True)
        X_train, encode_train = measure.timed(codes.fit_transform, X_train)
        X_test, encode_test = measure.timed(codes.transform, X_test)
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
        "repeat_seconds": options.repeat_seconds,
    }
    matrices = {"X_train": X_train, "X_test": X_test, "y_train": work.y_train}
    with _run("forests.R", settings, matrices, options) as folder:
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


def mboost(
    settings: dict[str, Any], matrices: dict[str, np.ndarray], options: Options
) -> tuple[pd.Series, np.ndarray]:
    """The figures and the predictions that boost.R writes."""
    with _run("boost.R", settings | {"threads": options.threads}, matrices, options) as folder:
        return pd.read_csv(folder / "run.csv").iloc[0], np.fromfile(folder / "predictions")
