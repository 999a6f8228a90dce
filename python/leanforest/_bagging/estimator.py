"""What every forest estimator has, and the way from one to a `ForestSpec` and back."""

from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np

from leanforest import _core
from leanforest._bagging.fit import PlainGrower, fit_forest
from leanforest._bagging.fitted import FittedForest
from leanforest._bagging.growth import Growth
from leanforest._bagging.spec import ForestSpec
from leanforest._base.estimator import check_fitted, check_parameters
from leanforest._base.parameters import draw_seed
from leanforest._base.training import TrainingData
from leanforest._data.conversion import convert
from leanforest._data.size_limits import check_cells
from leanforest._data.tasks import declared_task, fitted_task
from leanforest._io.state import commit, fitted_state, is_array, require
from leanforest._trees.model import TreeModel


class BaseForest(TreeModel):
    """Its parameters are those of `_spec_type`, and its attributes those of `FittedForest`."""

    _spec_type: ClassVar[type[ForestSpec]] = ForestSpec

    criterion: str
    bootstrap: bool
    oob_score: Any
    random_state: Any
    warm_start: bool
    n_outputs_: int
    oob_score_: float
    oob_error_curve_: np.ndarray
    _seed: int
    _samplings: tuple[tuple[int, _core.Sampling], ...]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest. If this fails or is interrupted, the earlier fit stays as it was."""
        return fit_estimator(self, X, y, sample_weight)

    def _check_state(self) -> None:
        super()._check_state()
        ensemble, fitted = self._ensemble, vars(self)
        require(ensemble.is_averaged and not any(ensemble.base), "_ensemble")
        require(type(self._seed) is int and 0 <= self._seed < 2**64, "_seed")
        for name in ("_target_checksum", "_fingerprint"):
            value = fitted.get(name)
            require(value is None or (type(value) is int and 0 <= value < 2**64), name)
        require(type(self.n_outputs_) is int, "n_outputs_")
        require(type(self._samplings) is tuple, "_samplings")
        firsts = [first for first, _ in self._samplings]
        require(all(type(first) is int for first in firsts), "_samplings")
        in_order = firsts == sorted(firsts) and firsts[0] == 0 and firsts[-1] <= ensemble.n_trees
        require(in_order, "_samplings")
        require(all(isinstance(s, _core.Sampling) for _, s in self._samplings), "_samplings")
        for name, length in [
            ("oob_error_curve_", ensemble.n_trees),
            ("gain_factors_", ensemble.n_features),
            ("guide_scores_", ensemble.n_features),
        ]:
            require(name not in fitted or is_array(fitted[name], "f", length), name)
        require(("gain_factors_" in fitted) == hasattr(self, "get_support"), "gain_factors_")

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, with repeats."""
        check_fitted(self)
        most = max(sampling.max_draws for _, sampling in self._samplings)
        check_cells(most * self._ensemble.n_trees, "estimators_samples_")
        ends = [first for first, _ in self._samplings[1:]] + [self._ensemble.n_trees]
        return [
            sampling.drawn_rows(tree)
            for (first, sampling), end in zip(self._samplings, ends, strict=True)
            for tree in range(first, end)
        ]


def check_forest(forest: BaseForest) -> None:
    if isinstance(forest.criterion, str) and forest.criterion == "absolute_error":
        raise ValueError(
            "criterion='absolute_error' is not supported. For the median, fit with "
            "quantiles=True and call predict_quantiles(X, 0.5)."
        )
    check_parameters(forest)


def forest_spec(forest: BaseForest, seed: int | None = None) -> ForestSpec:
    """Validate the parameters. Without `seed`, one is drawn from the forest's `random_state`."""
    check_forest(forest)
    kind = forest._spec_type
    names = [field.name for field in fields(kind) if hasattr(forest, field.name)]
    values = {name: getattr(forest, name) for name in names}
    values["seed"] = draw_seed(forest.random_state) if seed is None else seed
    values["task"], values["owner"] = declared_task(forest), type(forest).__name__
    if forest.criterion == "friedman_mse":  # scikit-learn's other name for the same gain
        values["criterion"] = "squared_error"
    return kind(**values)


def fitted_forest(forest: BaseForest) -> FittedForest:
    check_fitted(forest)
    return FittedForest.from_attributes(fitted_state(forest), fitted_task(forest))


def fit_estimator[AnyForest: BaseForest](
    forest: AnyForest,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    grow_plain: PlainGrower = Growth.plain_trees,
) -> AnyForest:
    if forest.warm_start and forest.__sklearn_is_fitted__():
        earlier = fitted_forest(forest)
        spec = forest_spec(forest, earlier.seed)
        matrix = convert(earlier.schema, X, owner=spec.owner, for_fit=True)
        target = spec.task.read(y, matrix.n_rows, spec.owner)
        data = TrainingData(X, earlier.schema, matrix, target, sample_weight)
    else:
        earlier, spec = None, forest_spec(forest)
        data = spec.read(X, y, sample_weight)
    return commit(forest, fit_forest(spec, data, earlier, grow_plain).attributes())
