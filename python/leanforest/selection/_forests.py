"""The forests behind a selector: the regularized one that it is given, and the plain refit."""

from typing import Any

import numpy as np
from sklearn.base import clone

from leanforest._bagging.estimator import BaseForest, check_forest, forest_spec
from leanforest._bagging.spec import ForestSpec, RegularizedSpec
from leanforest._base.parameters import draw_seed
from leanforest._base.training import TrainingData
from leanforest._data.tasks import Task, estimator_for
from leanforest.forest._families import REGULARIZED_FORESTS, fitted_estimator
from leanforest.forest._regularized import RegularizedForest


def default_forest(task: type[Task]) -> BaseForest:
    """Return the estimator that stands for None."""
    return estimator_for(task, REGULARIZED_FORESTS).set_params(node_size=task.node_size)


def seeded_forest(
    estimator: BaseForest, n_jobs: int | None = None, random_state: Any = None
) -> RegularizedForest:
    """Return a checked copy of `estimator` with an integer seed."""
    forest = clone(estimator)
    if not isinstance(forest, RegularizedForest):
        raise TypeError(
            "estimator must be a RegularizedForestRegressor or RegularizedForestClassifier; "
            f"got {type(estimator).__name__}."
        )
    if n_jobs is not None:
        forest.n_jobs = n_jobs
    check_forest(forest)
    seed = draw_seed(forest.random_state if random_state is None else random_state)
    forest.random_state = seed % 2**32
    return forest


def regularized_spec(forest: RegularizedForest) -> RegularizedSpec:
    spec = forest_spec(forest)
    assert isinstance(spec, RegularizedSpec)
    return spec


def refit(spec: ForestSpec, data: TrainingData, selected: np.ndarray) -> BaseForest:
    """Fit a plain forest on the selected columns, in their training order."""
    positions = np.sort(selected)
    narrow = spec.plain().for_columns(data.schema, positions)
    return fitted_estimator(narrow, data.take_columns(positions))
