"""Regularized forests: a feature that no split has used yet competes with a reduced gain."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import HasMethods, StrOptions

from leanforest import _core
from leanforest._bagging import BaseForest, ForestClassifier, ForestRegressor, Growth
from leanforest._growth import SHARE, UNLIMITED, Penalty, count_from, gain_factors
from leanforest._guides import GUIDES, guide_scores
from leanforest._schema import Schema
from leanforest._support import SupportMixin, feature_positions

DEFAULT_GAIN_FACTOR = 1.0

_PENALTY_CONSTRAINTS: dict[str, list[Any]] = {
    "gain_factor": [SHARE, "array-like", Mapping],
    "guide": [StrOptions(set(GUIDES)), "array-like", Mapping, callable, HasMethods("fit"), None],
    "guide_strength": [SHARE],
    "scale_by_depth": ["boolean"],
    "gain_factor_by_depth": ["array-like", None],
    "max_selected": [count_from(1), None],
    "always_selected": ["array-like", None],
    "correlation_threshold": [SHARE],
    "correlation_fallback": [SHARE],
}


class RegularizedForest(SupportMixin, BaseForest):
    gain_factor: Any
    guide: Any
    guide_strength: float
    scale_by_depth: bool
    gain_factor_by_depth: Any
    max_selected: int | None
    always_selected: Any

    def _grow(self, growth: Growth, earlier: _core.Ensemble | None) -> dict[str, Any]:
        schema = growth.data.schema
        always = feature_positions(self.always_selected, schema, "always_selected")
        max_selected = self.max_selected or UNLIMITED
        if len(always) > max_selected:
            raise ValueError(
                f"always_selected lists {len(always)} features, but max_selected is {max_selected}."
            )
        factors, by_depth = self._unguided_factors(schema)
        if self.guide is not None:
            # A warm start keeps its guide, and so continues the very same forest.
            kept = getattr(self, "guide_scores_", None) if earlier else None
            scores = guide_scores(self, growth) if kept is None else kept
            factors = (1 - self.guide_strength) * factors + self.guide_strength * scores
            by_depth = (1 - self.guide_strength) * by_depth
        penalty = Penalty(factors, tuple(by_depth), bool(self.scale_by_depth), max_selected)
        start = list(dict.fromkeys([*(self._selected.tolist() if earlier else []), *always]))
        ensemble, selected = growth.grow(penalty=penalty, selected=start, earlier=earlier)
        fitted = {"_ensemble": ensemble, "gain_factors_": factors + by_depth[0]}
        if self.guide is not None:
            fitted["guide_scores_"] = scores
        return fitted | self._selection(selected)

    def _unguided_factors(self, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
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


class RegularizedForestRegressor(RegularizedForest, ForestRegressor):
    """A regression forest that selects features by penalizing the gain of new ones.

    A feature that no split has used yet competes with its gain times the factor
    `(1 - guide_strength) * gain_factor + guide_strength * guide`, or `gain_factor` without a
    guide. Prediction needs the selected columns only. The selection has seen every row, so the
    out-of-bag error is optimistic. The parameters of `RandomForestRegressor` apply too, with
    `max_features` counting the candidates outside the selection.

    Parameters
    ----------
    gain_factor : float, one per feature, or a dict by feature
        In [0, 1]. Features that a dict leaves out get 1. A final factor of 0 bars a feature.
    guide : str, scores, callable, estimator or None
        "importance", "correlation", "importance_correlation" or "mutual_information"; scores in
        [0, 1], one per feature or as a dict; a function of (X, y) that returns such scores; or an
        estimator with `feature_importances_` or `coef_`, which is cloned and fitted.
    guide_strength : float
        The guide's share of the factor.
    scale_by_depth : bool
        Raise the factor to the power of the node's depth, the root having depth 1.
    gain_factor_by_depth : sequence of float or None
        Replaces `gain_factor` at depth 1, 2, ...; the last value holds below.
    max_selected : int or None
        No feature enters once this many have.
    always_selected : names or positions, or None
        Features that are selected from the start.
    correlation_threshold, correlation_fallback : float
        "importance_correlation" multiplies importance by the correlation where that exceeds the
        threshold, and by the fallback elsewhere.

    Attributes
    ----------
    selected_features_ : ndarray
        Names, or positions for an array, in order of entry.
    support_ : ndarray of bool
        True for each selected feature.
    gain_factors_ : ndarray
        Each feature's factor at the root.
    guide_scores_ : ndarray
        Each feature's score, if there is a guide.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = (
        ForestRegressor._parameter_constraints | _PENALTY_CONSTRAINTS
    )

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        gain_factor: Any = DEFAULT_GAIN_FACTOR,
        guide: Any = "importance",
        guide_strength: float = 0.9,
        scale_by_depth: bool = False,
        gain_factor_by_depth: Any = None,
        max_selected: int | None = None,
        always_selected: Any = None,
        correlation_threshold: float = 0.5,
        correlation_fallback: float = 0.2,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1 / 3,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        node_size: int | None = None,
        categorical_features: Any = "from_dtype",
        quantiles: bool = False,
    ) -> None:
        self._set_parameters(locals())


class RegularizedForestClassifier(RegularizedForest, ForestClassifier):
    """A classification forest that selects features by penalizing the gain of new ones.

    It takes the parameters of `RandomForestClassifier`, and those that
    `RegularizedForestRegressor` describes for the penalty, and has the same attributes.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = (
        ForestClassifier._parameter_constraints | _PENALTY_CONSTRAINTS
    )

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        gain_factor: Any = DEFAULT_GAIN_FACTOR,
        guide: Any = "importance",
        guide_strength: float = 0.9,
        scale_by_depth: bool = False,
        gain_factor_by_depth: Any = None,
        max_selected: int | None = None,
        always_selected: Any = None,
        correlation_threshold: float = 0.5,
        correlation_fallback: float = 0.2,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        node_size: int | None = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._set_parameters(locals())
