"""A quick first cut of very wide tables."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils._param_validation import StrOptions

from leanforest import _core, _plotting
from leanforest._growth import FOREST_CONSTRAINTS, SHARE
from leanforest._learning import learn
from leanforest._matrix import Matrix
from leanforest._model import is_array, require
from leanforest._runner import Runner, thread_count
from leanforest._schema import Schema
from leanforest._support import Selector
from leanforest._targets import Targets, class_targets, regression_targets, row_weights
from leanforest.selection._task import holds_classes


def correlations(
    schema: Schema, matrix: Matrix, targets: Targets, sample_weight: Any, n_jobs: int | None
) -> np.ndarray:
    """Return each column's score, as `CorrelationScreen` defines it."""
    runner = Runner(n_jobs, schema)
    target = targets.to_core("squared_error" if targets.classes is None else "gini")
    table = _core.survey_table(matrix, schema.level_counts(), runner)
    return table.association("correlation", target, row_weights(sample_weight, targets), runner)


class CorrelationScreen(Selector):
    """Keep the columns whose absolute Spearman correlation with y exceeds a threshold.

    Ties share their mean rank, and each column is scored on the rows where it is present. Where
    a column or y has unordered levels, the score is the correlation ratio of the other's ranks,
    and Cramér's V where both have. The screen sees y, so put it inside any cross-validation.

    Parameters
    ----------
    threshold : float
        In [0, 1].
    task : "auto", "regression" or "classification"
        Whether y is ordered. "auto" takes text, booleans, two whole values or up to 30 repeating
        integers for classes.
    categorical_features, n_jobs
        As in the forests.

    Attributes
    ----------
    scores_ : ndarray
        Each column's score in [0, 1]; with several outputs, its largest. A constant scores 0.
    support_ : ndarray of bool
        True for each column that is kept.
    selected_features_ : ndarray
        Their names, or positions for an array, from the highest score down.
    """

    scores_: np.ndarray

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "threshold": [SHARE],
        "task": [StrOptions({"auto", "regression", "classification"})],
        "categorical_features": FOREST_CONSTRAINTS["categorical_features"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        threshold: float = 0.15,
        *,
        task: str = "auto",
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.task = task
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def _takes_classes(self, y: Any) -> bool:
        if self.task == "auto":
            return holds_classes(y, "Set the screen's task to 'regression' or 'classification'.")
        return self.task == "classification"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score every column."""
        self._validate_params()
        thread_count(self.n_jobs)
        schema, matrix = learn(X, self.categorical_features)
        read = class_targets if self._takes_classes(y) else regression_targets
        targets = read(y, matrix.n_rows, type(self).__name__)
        scores = correlations(schema, matrix, targets, sample_weight, self.n_jobs)
        kept = _plotting.largest(scores, None)[: np.count_nonzero(scores > self.threshold)]
        return self._commit(self._selection(kept) | {"_schema": schema, "scores_": scores})

    def _check_state(self) -> None:
        super()._check_state()
        require(is_array(self.scores_, "f", self.n_features_in_), "scores_")

    def to_frame(self) -> pd.DataFrame:
        """Return every column's score, from the highest down."""
        self._check_fitted()
        return self._ranked_frame("score", self.scores_)

    def plot(self, ax: Any = None) -> Any:
        """Draw each column's score against its position, and return the axes."""
        kept, ax = self.support_, _plotting.axes(ax)
        dots = {"markersize": 6 if len(kept) < 200 else 2, "rasterized": len(kept) > 5000}
        for mask, color in (~kept, _plotting.MUTED), (kept, _plotting.MAIN):
            ax.plot(np.flatnonzero(mask), self.scores_[mask], ".", color=color, **dots)
        ax.axhline(self.threshold, color=_plotting.ACCENT, linestyle="--", linewidth=1)
        ax.set_title(f"{kept.sum():,} of {len(kept):,} kept", loc="right", fontsize="small")
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="Column", ylabel="Absolute rank correlation with y", ylim=(0, None))
        return ax
