"""What estimators made of trees have."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from leanforest import _core
from leanforest._base.estimator import Model, check_fitted
from leanforest._data.tasks import fitted_task
from leanforest._io.state import require
from leanforest._trees import export


class TreeModel(Model):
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

    def _argmax(self, X: Any) -> np.ndarray:
        """Return the position of each row's first largest score, without holding all scores."""
        matrix, runner = self._convert(X)
        return self._ensemble.predict_argmax(matrix, runner)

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
        check_fitted(self)
        n_outputs = self._ensemble.n_outputs
        labels = fitted_task(self).output_labels(n_outputs)
        names = ["value"] if n_outputs == 1 else [f"value_{label}" for label in labels]
        return export.to_frame(self._ensemble, self._schema, names)

    def _link(self) -> str:
        """Return Treelite's name for the function from the ensemble's output to a prediction.

        It knows "identity", "sigmoid", "softmax" and "exponential", among others.
        """
        return "identity"

    def to_treelite(self) -> Any:
        """Return the trees as a `treelite.Model`, which reads the arrays that `encode` gives."""
        check_fitted(self)
        return export.to_treelite(self._ensemble, self._schema, fitted_task(self), self._link())

    def encode(self, X: Any) -> np.ndarray:
        """Return X as exported trees read it, with levels as codes and times in seconds."""
        return export.to_numbers(self._convert(X)[0], self._schema)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of a tree's fall in impurity, averaged over the trees."""
        check_fitted(self)
        shares = self._ensemble.purity("share_of_tree")
        return shares / shares.sum() if shares.any() else shares

    @property
    def node_purity_(self) -> np.ndarray:
        """The unpenalized fall in weighted impurity at each feature's splits, per tree."""
        check_fitted(self)
        return self._ensemble.purity("risk")

    @property
    def nbytes_(self) -> int:
        """The memory that the trees take."""
        check_fitted(self)
        return self._ensemble.n_bytes


def fitted_ensemble(model: TreeModel) -> _core.Ensemble:
    check_fitted(model)
    return model._ensemble
