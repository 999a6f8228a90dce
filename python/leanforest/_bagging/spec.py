"""A forest's parameters as a value, and what they come to on given data."""

from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from leanforest import _core
from leanforest._base.parameters import (
    UNLIMITED,
    Features,
    PerFeature,
    per_feature,
    row_count,
)
from leanforest._base.training import TrainingData
from leanforest._data.schema import Schema
from leanforest._data.size_limits import MAX_ROWS
from leanforest._data.tasks import Task
from leanforest._trees.limits import Limits, candidate_count, directions, gain_factors

DEFAULT_GAIN_FACTOR = 1.0

type Guide = str | PerFeature | Callable[[Any, np.ndarray], PerFeature] | BaseEstimator


class Bagging(NamedTuple):
    """How each tree draws its rows."""

    n_rows: int
    # None takes each row once.
    draws: int | None
    # Sample weights times class weights, or `NO_WEIGHTS`.
    weights: np.ndarray
    # Whether each tree also balances the classes among its own rows.
    is_balanced: bool

    def sampling(self, seed: int) -> _core.Sampling:
        return _core.Sampling(seed, self.n_rows, self.draws, self.weights, self.is_balanced)


@dataclass(frozen=True, kw_only=True)
class ForestSpec:
    """A plain forest. All but the first three fields are the estimator's validated parameters."""

    task: type[Task]
    seed: int
    # The estimator's name, for messages.
    owner: str

    n_estimators: int
    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    bootstrap: bool
    oob_score: bool | Callable[..., float]
    n_jobs: int | None
    verbose: int
    warm_start: bool
    ccp_alpha: float
    max_samples: float | None
    monotonic_cst: PerFeature | None
    node_size: int | None
    categorical_features: Features | None
    class_weight: str | Mapping[Any, float] | list[Mapping[Any, float]] | None = None
    quantiles: bool = False

    def read(self, X: Any, y: Any, sample_weight: Any = None) -> TrainingData:
        listed = self.categorical_features
        return TrainingData.read(X, y, sample_weight, self.task, listed, self.owner)

    def bagging(self, data: TrainingData) -> Bagging:
        is_balanced = self.class_weight == "balanced_subsample" and bool(self.bootstrap)
        weights = data.weights(None if is_balanced else self.class_weight)
        draws = self._draws(int(np.count_nonzero(weights)) or data.n_rows)
        return Bagging(data.n_rows, draws, weights, is_balanced)

    def _draws(self, n_eligible: int) -> int | None:
        if not self.bootstrap:
            for name in ("max_samples", "oob_score"):
                if getattr(self, name):
                    raise ValueError(f"{name} is only available with bootstrap=True.")
            return None
        if isinstance(self.max_samples, Integral):
            return int(self.max_samples)
        return max(1, int(min((self.max_samples or 1) * n_eligible, MAX_ROWS + 1)))

    def limits(self, data: TrainingData) -> Limits:
        return Limits(
            max_features=candidate_count(self.max_features, data.schema.n_features),
            max_depth=self.max_depth or UNLIMITED,
            min_rows_split=row_count(self.min_samples_split, data.n_rows),
            min_rows_leaf=row_count(self.min_samples_leaf, data.n_rows),
            node_size=self.node_size or 0,
            min_weight_fraction_leaf=self.min_weight_fraction_leaf,
            max_leaves=self.max_leaf_nodes,
            min_decrease=self.min_impurity_decrease,
            ccp_alpha=self.ccp_alpha,
            directions=directions(self.monotonic_cst, data.schema),
        )

    def plain(self) -> ForestSpec:
        """Return the same forest without a penalty."""
        return ForestSpec(**{field.name: getattr(self, field.name) for field in fields(ForestSpec)})

    def for_columns(self, schema: Schema, positions: np.ndarray) -> Self:
        """Return the same forest for these sorted columns alone."""
        listed = self.categorical_features
        if not isinstance(listed, str):
            listed = np.flatnonzero(schema.level_counts()[positions]).tolist() or None
        signs = _of_columns(self.monotonic_cst, schema, positions, "monotonic_cst", 0)
        return replace(self, categorical_features=listed, monotonic_cst=signs)


@dataclass(frozen=True, kw_only=True)
class RegularizedSpec(ForestSpec):
    """A forest that penalizes the gain of features that it has not used yet."""

    gain_factor: PerFeature
    guide: Guide | None
    guide_strength: float
    scale_by_depth: bool
    gain_factor_by_depth: Sequence[float] | None
    max_selected: int | None
    always_selected: Features | None
    correlation_threshold: float
    correlation_fallback: float

    def always(self, schema: Schema) -> list[int]:
        return schema.listed_positions(self.always_selected, "always_selected")

    def unguided_factors(self, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
        """Return λ₀ as a part for each feature and a part for each depth, one of them zero."""
        factors = gain_factors(self.gain_factor, schema)
        if self.gain_factor_by_depth is None:
            return factors, np.zeros(1)
        if (factors != DEFAULT_GAIN_FACTOR).any():
            raise ValueError("gain_factor_by_depth replaces gain_factor; set only one of them.")
        by_depth = np.asarray(self.gain_factor_by_depth)
        is_list = by_depth.ndim == 1 and by_depth.size and by_depth.dtype.kind in "iuf"
        if not (is_list and ((by_depth >= 0) & (by_depth <= 1)).all()):
            raise ValueError(
                "gain_factor_by_depth must list one or more numbers in [0, 1]; got "
                f"{self.gain_factor_by_depth!r}."
            )
        return np.zeros(schema.n_features), by_depth.astype(np.float64)

    def for_columns(self, schema: Schema, positions: np.ndarray) -> Self:
        """The columns must include `always_selected`."""
        factors = _of_columns(
            self.gain_factor, schema, positions, "gain_factor", DEFAULT_GAIN_FACTOR
        )
        return replace(
            super().for_columns(schema, positions),
            gain_factor=factors,
            guide=_of_columns(self.guide, schema, positions, "guide", 0),
            always_selected=np.searchsorted(positions, self.always(schema)).tolist(),
        )


def _of_columns(
    given: Any, schema: Schema, positions: np.ndarray, name: str, default: float
) -> Any:
    """Narrow a parameter that has a value for each feature, and pass any other through."""
    if isinstance(given, Sized) and not (isinstance(given, str) or hasattr(given, "fit")):
        return per_feature(given, schema, name, default)[positions]
    return given
