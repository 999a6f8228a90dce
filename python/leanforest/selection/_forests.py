"""The forests behind a selector: the regularized one that it is given, and the plain refit."""

from collections.abc import Sized
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from leanforest._bagging import BaseForest, Training
from leanforest._growth import draw_seed, per_feature
from leanforest._schema import Schema
from leanforest._subsets import matrix_columns
from leanforest._support import feature_positions
from leanforest.forest import RandomForestClassifier, RandomForestRegressor
from leanforest.regularized import (
    DEFAULT_GAIN_FACTOR,
    RegularizedForest,
    RegularizedForestClassifier,
    RegularizedForestRegressor,
)
from leanforest.selection._task import holds_classes


def default_forest(y: Any) -> RegularizedForest:
    """Return the estimator that stands for None."""
    remedy = "Set estimator to a RegularizedForestRegressor or a RegularizedForestClassifier."
    if holds_classes(y, remedy):
        return RegularizedForestClassifier()
    return RegularizedForestRegressor(node_size=5)


def resolved_forest(estimator: Any, y: Any, n_jobs: Any = None, random_state: Any = None) -> Any:
    """Return a checked copy of `estimator`, or a default for y, with an integer seed."""
    forest = default_forest(y) if estimator is None else clone(estimator)
    if not isinstance(forest, RegularizedForest):
        raise TypeError(
            "estimator must be a RegularizedForestRegressor or RegularizedForestClassifier; "
            f"got {type(estimator).__name__}."
        )
    if n_jobs is not None:
        forest.n_jobs = n_jobs
    forest._check_parameters()
    seed = draw_seed(forest.random_state if random_state is None else random_state)
    forest.random_state = seed % 2**32
    return forest


def narrowed(data: Training, positions: np.ndarray) -> Training:
    """Return the training data of these columns alone."""
    schema, matrix = data.schema.select(positions.tolist()), matrix_columns(data.matrix, positions)
    return Training(None, schema, matrix, data.targets, data.sample_weight, data.seed)


def for_columns(forest: Any, schema: Schema, positions: np.ndarray) -> Any:
    """Return a copy whose parameters that name features suit these sorted columns alone."""
    params: dict[str, Any] = {}
    for name, default in ("monotonic_cst", 0), ("gain_factor", DEFAULT_GAIN_FACTOR), ("guide", 0):
        given = getattr(forest, name, None)
        if isinstance(given, Sized) and not (isinstance(given, str) or hasattr(given, "fit")):
            params[name] = per_feature(given, schema, name, default)[positions]
    if getattr(forest, "always_selected", None) is not None:
        always = feature_positions(forest.always_selected, schema, "always_selected")
        params["always_selected"] = np.searchsorted(positions, always).tolist()
    if not isinstance(forest.categorical_features, str):
        categorical = np.flatnonzero(schema.level_counts()[positions]).tolist()
        params["categorical_features"] = categorical or None
    return clone(forest).set_params(**params)


def plain_like(forest: Any) -> BaseForest:
    """Return an unfitted forest with the same settings and no penalty."""
    plain = RandomForestClassifier() if is_classifier(forest) else RandomForestRegressor()
    return plain.set_params(**{name: getattr(forest, name) for name in plain.get_params()})


def refit(forest: Any, data: Training, selected: np.ndarray) -> BaseForest:
    """Fit a plain forest on the selected columns, in their training order."""
    positions = np.sort(selected)
    return for_columns(plain_like(forest), data.schema, positions)._fit(narrowed(data, positions))


def mean_outputs(forest: Any, data: Training) -> np.ndarray:
    """Return what a forest on no features predicts: the mean of y, or the classes' shares."""
    weights, y = forest._weights(data)[0], data.targets.y
    weights = weights if weights.size else np.ones(len(y))
    if data.targets.classes is not None:
        return np.bincount(y, weights, len(data.targets.classes)) / weights.sum()
    return np.average(y.reshape(len(y), -1), axis=0, weights=weights)
