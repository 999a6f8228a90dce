"""The models that SHAP values and partial dependence are computed for directly."""

from typing import NamedTuple, Protocol

import numpy as np
from sklearn.base import BaseEstimator

from leanforest import _core
from leanforest._base.estimator import Model, check_fitted
from leanforest._base.runner import Runner
from leanforest._data.matrix import Matrix
from leanforest._data.tasks import Task, fitted_task
from leanforest._trees.model import TreeModel, fitted_ensemble


class Axis(NamedTuple):
    """One feature of a grid. The points are sorted, with NaN last."""

    feature: int
    points: list[float]
    is_categorical: bool


class Explainer(Protocol):
    @property
    def n_outputs(self) -> int:
        """Those that have SHAP values."""

    @property
    def response(self) -> str:
        """What partial dependence is of."""

    def shap_values(self, matrix: Matrix, out: np.ndarray, runner: Runner) -> np.ndarray:
        """Fill `out`, of zeros with shape (rows, features, outputs), and return the base values."""

    def dependence(
        self,
        matrix: Matrix,
        axes: list[Axis],
        out: np.ndarray,
        runner: Runner,
        weights: np.ndarray | None = None,
    ) -> None:
        """Fill `out` with each row's curves of the free outputs, or their mean given `weights`."""


class ExplainedModel(Model):
    """A model that is more than one ensemble of trees, and brings its own explainer."""

    def _explainer(self) -> Explainer:
        raise NotImplementedError


class _TreeExplainer(NamedTuple):
    ensemble: _core.Ensemble
    task: Task

    @property
    def n_outputs(self) -> int:
        return self.ensemble.n_outputs

    @property
    def response(self) -> str:
        return self.task.output_name if self.ensemble.is_averaged else "raw score"

    def shap_values(self, matrix: Matrix, out: np.ndarray, runner: Runner) -> np.ndarray:
        return _core.shap_values(self.ensemble, matrix, out, runner)

    def dependence(
        self,
        matrix: Matrix,
        axes: list[Axis],
        out: np.ndarray,
        runner: Runner,
        weights: np.ndarray | None = None,
    ) -> None:
        first = self.n_outputs - self.task.n_free_outputs(self.n_outputs)
        _core.partial_dependence(self.ensemble, matrix, axes, first, out, runner, weights=weights)


def has_explainer(model: BaseEstimator) -> bool:
    return isinstance(model, TreeModel | ExplainedModel)


def explainer_of(model: Model) -> Explainer:
    check_fitted(model)
    if isinstance(model, TreeModel):
        return _TreeExplainer(fitted_ensemble(model), fitted_task(model))
    assert isinstance(model, ExplainedModel)
    return model._explainer()  # noqa: SLF001
