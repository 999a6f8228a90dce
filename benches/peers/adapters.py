"""Forests with other interfaces, behind scikit-learn's `fit` and `predict`."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OrdinalEncoder

from ..datasets.table import Dataset


def encoder(impute: bool) -> Any:
    """Turns a pandas frame into numbers."""
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    return make_column_transformer(
        (codes, make_column_selector(dtype_exclude="number")),
        remainder=SimpleImputer() if impute else "passthrough",
    )


class Ydf:
    """YDF without its depth cap or out-of-bag evaluation, predicting with its fast engine."""

    def __init__(self, data: Dataset, threads: int, seed: int) -> None:
        import ydf

        ydf.verbose(0)
        self.is_too_large = False
        self.threads, self.classification = threads, data.classification
        self.learner = ydf.RandomForestLearner(
            label="target",
            task=ydf.Task.CLASSIFICATION if data.classification else ydf.Task.REGRESSION,
            num_trees=data.trees,
            num_candidate_attributes=data.candidates,
            max_depth=-1,
            # This makes `min_examples` a limit on the node to split, not on its children.
            in_split_min_examples_check=False,
            min_examples=data.node_size + 1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=threads,
            random_seed=seed,
        )

    @staticmethod
    def _columns(X: Any) -> dict[str, np.ndarray]:
        if not isinstance(X, pd.DataFrame):
            return {"x": X}
        # The empty string is its missing category.
        return {
            name: column.to_numpy() if column.dtype.kind in "biuf" else column.fillna("").to_numpy()
            for name, column in X.items()
        }

    def fit(self, X: Any, y: np.ndarray) -> Ydf:
        self.model = self.learner.train(self._columns(X) | {"target": y})
        if self.classification:
            self.classes_ = np.array(self.model.label_classes()).astype(y.dtype)
        return self

    def _raw(self, X: Any) -> np.ndarray:
        predict = partial(self.model.predict, self._columns(X), num_threads=self.threads)
        if not self.is_too_large:
            try:
                return predict(use_slow_engine=False)
            except ValueError:  # Its fast engine refuses trees of very many nodes.
                self.is_too_large = True
        return predict(use_slow_engine=True)

    def predict_proba(self, X: Any) -> np.ndarray:
        raw = self._raw(X)
        shares = np.column_stack([1 - raw, raw]) if raw.ndim == 1 else raw
        return shares[:, np.argsort(self.classes_)]

    def predict(self, X: Any) -> np.ndarray:
        raw = self._raw(X)
        if not self.classification:
            return raw
        return self.classes_[(raw > 0.5).astype(int) if raw.ndim == 1 else raw.argmax(axis=1)]

    def shap_values(self, X: Any) -> Any:
        return self.model.predict_shap(self._columns(X), num_threads=self.threads)

    def save(self, path: Path) -> None:
        path.write_bytes(self.model.serialize())


class Pyfru:
    """pyfru, whose node size is fixed: 1 for classes and 4 for regression. It reads only Arrow."""

    def __init__(self, data: Dataset, threads: int, seed: int, importance: bool = False) -> None:
        import pyfru

        self.classification = data.classification
        kind = pyfru.RandomForestClassifier if data.classification else pyfru.RandomForestRegressor
        self.model = kind(
            data.trees, data.candidates, calculate_importance=importance, seed=seed, threads=threads
        )
        self.encoder = encoder(impute=True) if isinstance(data.X_train, pd.DataFrame) else None

    def _table(self, X: Any) -> pa.Table:
        values = self.encoder.transform(X) if self.encoder else X
        columns = np.ascontiguousarray(values.T, dtype=float)
        return pa.table(list(columns), names=list(map(str, range(len(columns)))))

    def fit(self, X: Any, y: np.ndarray) -> Pyfru:
        if self.encoder:
            self.encoder.fit(X)
        target = pa.array(y.astype(str)).dictionary_encode() if self.classification else pa.array(y)
        self.model.fit(self._table(X), pa.chunked_array([target]))
        return self

    def predict(self, X: Any) -> np.ndarray:
        predicted = self.model.predict(self._table(X), validate_input=False)
        return predicted.astype(int) if self.classification else predicted


def fastforest_settings(data: Dataset) -> dict[str, dict[str, Any]]:
    """Settings for fastforest, from the nearest to ours to slower and more exact ones."""
    nearest = {
        "n_trees": data.trees,
        "max_features": data.candidates / data.X_train.shape[1],
        "min_node_size": data.node_size + 1,
    }
    return {
        "our trees, candidates and node size": nearest,
        "twice the trees, 1,280 rows searched a node": nearest
        | {"n_trees": 2 * data.trees, "max_node_samples": 1280},
        "our trees, its own candidates and node size": {"n_trees": data.trees},
    }


def fastforest(settings: dict[str, Any], data: Dataset, threads: int, seed: int) -> Any:
    # It has no parameter for threads, and Rayon reads this when it first runs.
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    import fastforest

    kind = fastforest.FastForestClassifier if data.classification else fastforest.FastForest
    gaps = None
    if isinstance(data.X_train, pd.DataFrame):
        gaps = dict.fromkeys(data.X_train.select_dtypes("number"), np.nan)
    return kind(**settings, seed=seed, missing_values=gaps, allow_new_missing=True)
