"""Tuning a forest by its out-of-bag score."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from leanforest._bagging.comparison import Candidate, best_in_folds, best_out_of_bag
from leanforest._bagging.estimator import BaseForest, check_forest
from leanforest._base.estimator import Model, check_fitted, model_inputs
from leanforest._base.parameters import Constraints, draw_seed, shared_constraints
from leanforest._base.training import FitArguments
from leanforest._compat import validate_parameters
from leanforest._io.state import commit, require
from leanforest._public import set_module


def _forest_has(method: str) -> Callable[[OOBSearch], bool]:
    return lambda search: hasattr(getattr(search, "best_estimator_", search.estimator), method)


@set_module("leanforest")
class OOBSearch(MetaEstimatorMixin, Model):
    """Fit a forest for each point of a grid, and keep the one with the best out-of-bag score.

    The table is encoded once, and all candidates share a seed, so they are compared on the same
    bootstrap samples. The score is R², accuracy, or the forest's own callable `oob_score`.

    A regularized forest's selection has seen its out-of-bag rows. Its candidates are therefore
    scored on the held-out rows of five folds, which they share, and the winner is then refitted.

    Parameters
    ----------
    estimator : a plain or regularized forest
    param_grid : dict of lists, or a list of such dicts
        As in scikit-learn's `GridSearchCV`.
    n_jobs : int or None
        Threads for each forest; None keeps the forest's own setting.

    Attributes
    ----------
    best_estimator_ : forest
        The winner, fitted on all rows; the first of them if several tie.
    best_params_, best_score_, best_index_
        Its parameters from the grid, its score and its row in `results_`.
    results_ : DataFrame
        A row for each candidate: its parameters, `oob_score`, `oob_error` and `rank`.
    """

    _parameter_constraints: ClassVar[Constraints] = shared_constraints("n_jobs") | {
        "estimator": [BaseForest],
        "param_grid": [Mapping, list],
    }

    best_estimator_: BaseForest
    best_index_: int
    results_: pd.DataFrame
    _best_names: list[str]

    def __init__(
        self, estimator: BaseForest, param_grid: Any, *, n_jobs: int | None = None
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(self.estimator)
        tags.transformer_tags = None
        return tags

    def _forest(self, parameters: dict[str, Any]) -> BaseForest:
        if "oob_score" in parameters:
            raise ValueError("param_grid cannot vary oob_score, by which candidates are compared.")
        forest = clone(self.estimator).set_params(**clone(parameters, safe=False))
        forest.oob_score = forest.oob_score or True
        if self.n_jobs is not None:
            forest.n_jobs = self.n_jobs
        check_forest(forest)
        if not forest.bootstrap:
            raise ValueError("OOBSearch needs bootstrap=True, or no row is ever out of bag.")
        return forest

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit every candidate, holding at most two forests at a time."""
        from sklearn.model_selection import ParameterGrid  # slow to import, and seldom needed

        validate_parameters(self)
        grid = list(ParameterGrid(self.param_grid))
        if not grid:
            raise ValueError("param_grid holds no candidates.")
        names = sorted({name for parameters in grid for name in parameters})
        # A bad candidate is refused before any work.
        candidates = [Candidate(self._forest(each), set(each)) for each in grid]
        seed = draw_seed(clone(self.estimator).random_state)
        search = best_in_folds if hasattr(self.estimator, "get_support") else best_out_of_bag
        best, best_index, scores = search(candidates, FitArguments(X, y, sample_weight), seed)
        rows = [
            [*(_cell(each.forest.get_params().get(name)) for name in names), *score]
            for each, score in zip(candidates, scores, strict=True)
        ]
        # Objects keep 1 and 1.0 apart, which mean different things to max_features.
        results = pd.DataFrame(rows, columns=[*names, "oob_score", "oob_error"], dtype=object)
        results = results.astype({"oob_score": float, "oob_error": float})
        results["rank"] = rankdata(-results["oob_score"].fillna(-np.inf), "min").astype(np.int64)
        fitted = {"best_estimator_": best, "best_index_": best_index, "results_": results}
        fitted |= {"_schema": model_inputs(best).schema, "_best_names": [*grid[best_index]]}
        return commit(self, fitted)

    def _check_state(self) -> None:
        super()._check_state()
        best = self.best_estimator_
        require(isinstance(best, BaseForest), "best_estimator_")
        require(model_inputs(best).schema == self._schema, "best_estimator_")
        require(isinstance(self.estimator, BaseForest), "estimator")
        require(isinstance(self.results_, pd.DataFrame), "results_")
        require("oob_score" in self.results_, "results_")
        require(self.best_index_ in range(len(self.results_)), "best_index_")
        require(all(isinstance(name, str) for name in self._best_names), "_best_names")

    @property
    def _best(self) -> BaseForest:
        check_fitted(self)
        return self.best_estimator_

    @property
    def best_params_(self) -> dict[str, Any]:
        settings = self._best.get_params()
        return {name: settings[name] for name in self._best_names if name in settings}

    @property
    def best_score_(self) -> float:
        check_fitted(self)
        return float(self.results_["oob_score"].iloc[self.best_index_])

    @property
    def feature_importances_(self) -> np.ndarray:
        return self._best.feature_importances_

    @property
    def classes_(self) -> np.ndarray:
        return self._best.classes_

    def predict(self, X: Any) -> np.ndarray:
        """Predict with the best forest."""
        return self._best.predict(X)

    @available_if(_forest_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the best forest's class shares."""
        return self._best.predict_proba(X)

    @available_if(_forest_has("predict_quantiles"))
    def predict_quantiles(self, X: Any, q: Any, *, calibrated: bool = True) -> np.ndarray:
        """Return the best forest's quantiles."""
        return self._best.predict_quantiles(X, q, calibrated=calibrated)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the best forest's R² or accuracy on these rows."""
        return self._best.score(X, y, sample_weight)


def _cell(value: Any) -> Any:
    """Return a parameter as `results_` shows it, in a form that a model file can hold."""
    if value is None or isinstance(value, str | Real | np.bool_):
        return value
    return getattr(value, "__name__", None) or repr(value)
