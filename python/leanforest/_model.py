"""What every fitted estimator has, and what those made of trees add to it."""

import os
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from leanforest import _core, _export
from leanforest._explained import TreeExplanations
from leanforest._matrix import Matrix
from leanforest._runner import Runner
from leanforest._schema import Schema


def require(condition: Any, name: str) -> None:
    """For `_check_state`: refuse a loaded model over the attribute with this name."""
    if not condition:
        raise ValueError(f"{name} does not fit the rest of the model")


def is_array(value: Any, kinds: str, *shape: int | None) -> bool:
    """Whether this is an array of one of numpy's kinds and of the shape; None is any length."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype.kind in kinds
        and value.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, value.shape, strict=True))
    )


class Model(BaseEstimator):
    """An estimator that reads tables through a schema, and changes only when a fit succeeds."""

    n_jobs: int | None
    _schema: Schema
    # The sorted positions of the only columns that prediction needs; None if it needs all.
    _needed: np.ndarray | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in vars(self)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _commit(self, fitted: dict[str, Any]) -> Self:
        """Replace all that an earlier fit left by the attributes in `fitted`."""
        for name in (*self.__dict__.pop("_fitted_names", ()), "_cached"):
            self.__dict__.pop(name, None)
        self.__dict__.update(fitted, _fitted_names=tuple(fitted))
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Leave out `_cached`, the dict of what is built on demand from the fitted state."""
        return {name: value for name, value in super().__getstate__().items() if name != "_cached"}

    def _check_state(self) -> None:
        """Raise unless the attributes that `load` has just installed agree with each other.

        A file can hold anything, so a subclass extends this to what its methods rely on. An
        attribute that is absent or of the wrong type may simply raise; `load` reports it.
        """
        require(isinstance(self._schema, Schema), "_schema")
        require(self.n_jobs is None or isinstance(self.n_jobs, Integral), "n_jobs")
        if (needed := self._needed) is not None:
            require(is_array(needed, "i", None), "_needed")
            in_range = (needed >= 0) & (needed < self._schema.n_features)
            require(in_range.all() and (np.diff(needed) > 0).all(), "_needed")
        if hasattr(self, "get_support"):
            selected = vars(self)["_selected"]
            require(is_array(selected, "i", None), "_selected")
            require(((selected >= 0) & (selected < self._schema.n_features)).all(), "_selected")
            require(needed is None or np.isin(selected, needed).all(), "_selected")
            require(len(np.unique(selected)) == len(selected), "_selected")
        if "classes_" in vars(self):
            require(is_array(vars(self)["classes_"], "biufSUOmM", None), "classes_")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `leanforest.load` reads back.

        The file holds no pickle and no code. If writing fails, an earlier file stays whole.
        """
        from leanforest import _storage  # which imports this module

        self._check_fitted()
        _storage.write_atomically(path, _storage.to_pieces(self))

    @property
    def n_features_in_(self) -> int:
        self._check_fitted()
        return self._schema.n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        self._check_fitted()
        if self._schema.names is None:
            raise AttributeError(f"{type(self).__name__} was fitted without feature names.")
        return np.array(self._schema.names, dtype=object)

    def _convert(self, X: Any) -> tuple[Matrix, Runner]:
        """Return X as the core reads it, and a runner that counts its rows."""
        self._check_fitted()
        matrix = self._schema.convert(X, self._needed, owner=type(self).__name__)
        return matrix, Runner(self.n_jobs, self._schema, matrix.n_rows, "rows")


class TreeModel(TreeExplanations, Model):
    _ensemble: _core.Ensemble

    def _check_state(self) -> None:
        super()._check_state()
        require(isinstance(self._ensemble, _core.Ensemble), "_ensemble")
        require(self._ensemble.n_features == self._schema.n_features, "_ensemble")
        if self._needed is not None:
            require(np.isin(self._ensemble.used_features, self._needed).all(), "_needed")

    def _scores(self, X: Any) -> np.ndarray:
        """Return the ensemble's output, with a column for each of its outputs."""
        matrix, runner = self._convert(X)
        return self._ensemble.predict(matrix, runner)

    def apply(self, X: Any) -> np.ndarray:
        """Return the number of each row's leaf in each tree, with shape (rows, trees)."""
        matrix, runner = self._convert(X)
        return self._ensemble.apply(matrix, runner)

    def decision_path(self, X: Any) -> tuple[csr_matrix, np.ndarray]:
        """Return which nodes each row passes through, and the first column of each tree."""
        matrix, runner = self._convert(X)
        starts, nodes = _core.decision_path(self._ensemble, matrix, runner)
        firsts = np.cumsum([0, *self._ensemble.node_counts])
        shape = matrix.n_rows, firsts[-1]
        return csr_matrix((np.ones(len(nodes), np.int64), nodes, starts), shape), firsts

    def trees_to_frame(self) -> pd.DataFrame:
        """Return a row for each node of each tree."""
        self._check_fitted()
        n_outputs = self._ensemble.n_outputs
        labels = vars(self)["classes_"] if is_classifier(self) else range(n_outputs)
        names = ["value"] if n_outputs == 1 else [f"value_{label}" for label in labels]
        return _export.to_frame(self._ensemble, self._schema, names)

    def _link(self) -> str:
        """Return Treelite's name for the function from the ensemble's output to a prediction.

        It knows "identity", "sigmoid", "softmax" and "exponential", among others.
        """
        return "identity"

    def to_treelite(self) -> Any:
        """Return the trees as a `treelite.Model`, which reads the arrays that `encode` gives."""
        self._check_fitted()
        return _export.to_treelite(self._ensemble, self._schema, is_classifier(self), self._link())

    def encode(self, X: Any) -> np.ndarray:
        """Return X as exported trees read it, with levels as codes and times in seconds."""
        return _export.to_numbers(self._convert(X)[0], self._schema)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of a tree's fall in impurity, averaged over the trees."""
        self._check_fitted()
        shares = self._ensemble.purity("share_of_tree")
        return shares / shares.sum() if shares.any() else shares

    @property
    def node_purity_(self) -> np.ndarray:
        """The unpenalized fall in weighted impurity at each feature's splits, per tree."""
        self._check_fitted()
        return self._ensemble.purity("risk")

    @property
    def nbytes_(self) -> int:
        """The memory that the trees take."""
        self._check_fitted()
        return self._ensemble.n_bytes
