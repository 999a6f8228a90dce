"""The model that predicts from a panel, and the one on all features that it is compared with."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from leanforest._bagging.spec import ForestSpec
from leanforest._base.parameters import seeded_copy
from leanforest._base.training import FitArguments, TrainingData
from leanforest._data.conversion import take_features
from leanforest._data.tasks import declared_task
from leanforest.blend._data import MOST_HELD_OUT, BlendData
from leanforest.blend._estimators import fitted_blend
from leanforest.blend._fit import MEMBERS
from leanforest.blend._threads import in_threads
from leanforest.forest._families import fitted_estimator
from leanforest.selection._forests import refit
from leanforest.selection._judge import Judge

# For each kind: the blend's members on a panel, and the quick ones that stand for it in a search.
_MEMBERS = {"blend": ("ridge", "forest", "boosting", "kernel"), "linear": ("ridge",)}
_JUDGES = {"linear": ("ridge",), "forest": ("forest",), "blend": ("ridge", "forest")}
KINDS = tuple(_JUDGES)


@dataclass(frozen=True)
class FinalModel:
    """`kind` is one of `KINDS`, or the user's estimator."""

    kind: Any

    @staticmethod
    def checked(kind: Any, spec: ForestSpec) -> FinalModel:
        if not isinstance(kind, str) and declared_task(kind) is not spec.task:
            raise ValueError(f"final_model must be a {spec.task.estimator_type}, but is {kind!r}.")
        if isinstance(kind, str) and spec.monotonic_cst is not None:
            if kind == "linear":
                raise ValueError("final_model='linear' cannot keep the estimator's monotonic_cst.")
            kind = "forest"  # the blend's other members would break the constraints
        return FinalModel(kind)

    @property
    def is_forest(self) -> bool:
        return isinstance(self.kind, str) and self.kind == "forest"

    @property
    def is_blend(self) -> bool:
        return isinstance(self.kind, str) and self.kind in _MEMBERS

    @property
    def judges(self) -> tuple[str, ...]:
        return _JUDGES[self.kind if isinstance(self.kind, str) else "blend"]

    def on_panels(
        self, spec: ForestSpec, data: TrainingData, judge: Judge, panels: list[list[int]]
    ) -> Iterator[BaseEstimator]:
        """Yield each panel's model, which reads its columns in their training order."""
        if not self.is_blend:
            fit = refit if self.is_forest else self._fitted_copy
            return (fit(spec, data, np.sort(panel)) for panel in panels)
        blend = partial(fitted_blend, task=data.target.task, names=_MEMBERS[self.kind])
        rows = map(judge.for_final_model, panels)
        # One small blend cannot keep all threads busy, but several can.
        return (
            in_threads(blend, list(rows), spec.n_jobs)
            if data.n_rows <= MOST_HELD_OUT
            else map(blend, rows)
        )

    def on_all_features(
        self, spec: ForestSpec, data: TrainingData, rows: BlendData
    ) -> BaseEstimator:
        if self.is_forest:
            return fitted_estimator(spec.plain(), data)
        return fitted_blend(rows, data.target.task, MEMBERS)

    def _fitted_copy(
        self, spec: ForestSpec, data: TrainingData, positions: np.ndarray
    ) -> BaseEstimator:
        model, weights = seeded_copy(self.kind, spec.seed), data.weights(spec.class_weight)
        if weights.size and not has_fit_parameter(model, "sample_weight"):
            raise ValueError(
                f"The rows are weighted, but the final_model {self.kind!r} takes no weights."
            )
        listed = spec.for_columns(data.schema, positions).categorical_features
        if isinstance(listed, list) and "categorical_features" in model.get_params():
            model.set_params(categorical_features=listed)
        X = take_features(data.schema, data.X, positions, "final_model")
        rows = FitArguments(X, data.target.labels, weights if weights.size else None)
        return model.fit(rows.X, rows.y, **rows.weighting)
