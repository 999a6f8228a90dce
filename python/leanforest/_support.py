"""What every estimator that selects features offers."""

import warnings
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from leanforest._model import Model
from leanforest._schema import Schema
from leanforest._subsets import table_columns
from leanforest.genotypes import Genotypes


def feature_positions(features: Any, schema: Schema, name: str) -> list[int]:
    """Resolve a parameter that lists features by name or position, or as a mask."""
    if features is None:
        return []
    if np.asarray(features).dtype == bool and len(features) == schema.n_features:
        return np.flatnonzero(features).tolist()
    try:
        return list(dict.fromkeys(schema.position(feature) for feature in features))
    except ValueError as error:
        raise ValueError(f"Invalid {name}. {error}") from None


class SupportMixin(TransformerMixin, Model):
    """A transformer that keeps the columns recorded by `_selection`."""

    # Positions in the order of their selection.
    _selected: np.ndarray

    @staticmethod
    def _selection(positions: Sequence[int] | np.ndarray) -> dict[str, Any]:
        """Return the fitted attributes that record a selection."""
        selected = np.array(positions, np.int64)
        return {"_selected": selected, "_needed": np.sort(selected)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def selected_features_(self) -> np.ndarray:
        self._check_fitted()
        named = self._schema.names is not None
        return self.feature_names_in_[self._selected] if named else self._selected.copy()

    @property
    def support_(self) -> np.ndarray:
        support = np.zeros(self.n_features_in_, bool)
        support[self._selected] = True
        return support

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Return a mask of the selected features, or their positions in increasing order."""
        return np.flatnonzero(self.support_) if indices else self.support_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` keeps."""
        positions, names = self.get_support(indices=True), self._schema.names
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    "input_features should have length equal to number of features "
                    f"({self.n_features_in_}), got {len(input_features)}."
                )
            if names is not None and tuple(input_features) != names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            names = tuple(input_features)
        return np.array([names[p] if names else f"x{p}" for p in positions], dtype=object)

    def transform(self, X: Any) -> Any:
        """Return the selected columns in their training order; a frame stays a frame."""
        self._convert(X)  # refuses what `predict` would
        needed = self.get_support(indices=True)
        if not len(needed):
            warnings.warn(f"{type(self).__name__} selected no features.", stacklevel=3)
        if isinstance(X, Genotypes) and self._schema.names is not None:
            aligned = self._schema.align(X, needed, type(self).__name__)
            return aligned[:, self.get_feature_names_out()]
        if (labels := self._matched_labels(X)) is not None:
            position = {label: at for at, label in enumerate(labels)}
            return table_columns(X, [position[name] for name in self.get_feature_names_out()])
        return table_columns(X, needed)

    def inverse_transform(self, X: Any) -> Any:
        """Return an array or sparse matrix of the training width, zero in the dropped columns."""
        kept = self.get_support(indices=True)
        if np.ndim(X) != 2 or np.shape(X)[1] != len(kept):
            raise ValueError(
                f"X must hold the {len(kept)} selected columns, but has shape {np.shape(X)}."
            )
        if len(kept) and self._matched_labels(X) is not None:
            X = self.transform(X)  # which matches the names and restores the training order
        shape = np.shape(X)[0], self.n_features_in_
        if issparse(X):
            rows = X.tocsr()
            spread = type(rows)((rows.data, kept[rows.indices], rows.indptr), shape, copy=True)
            return spread.asformat(X.format)
        values = np.asarray(X)
        spread = np.zeros(shape, values.dtype)
        spread[:, kept] = values
        return spread

    def _matched_labels(self, X: Any) -> list[str] | None:
        """Return the names of X's columns, if they are matched by name and not by position."""
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if self._schema.names is None or not isinstance(frame, nw.DataFrame):
            return None
        return frame.columns if all(isinstance(label, str) for label in frame.columns) else None


class Selector(SupportMixin):
    """Learns from y which columns to keep, and ranks them."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _ranked_frame(self, name: str, scores: np.ndarray) -> pd.DataFrame:
        """Return a row for every feature, from the highest score down."""
        order = np.argsort(-scores, kind="stable")
        labels = order if self._schema.names is None else self.feature_names_in_[order]
        columns = {"feature": labels, name: scores[order], "selected": self.support_[order]}
        return pd.DataFrame(columns)
