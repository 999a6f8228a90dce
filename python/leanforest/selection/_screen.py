"""A quick first cut of very wide tables."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from leanforest._base import plotting
from leanforest._base.estimator import check_fitted, check_parameters
from leanforest._base.parameters import SHARE, Constraints, shared_constraints
from leanforest._base.support import Selector, selection_attributes
from leanforest._base.task_guess import resolve_task
from leanforest._base.training import TrainingData
from leanforest._io.state import commit, is_array, require
from leanforest._public import set_module


@set_module("leanforest")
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
        Whether y is ordered. "auto" guesses, as `ForestSelector` does.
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
    task_, task_reason_ : str
        "regression" or "classification", and why y was taken for it.
    """

    scores_: np.ndarray

    _parameter_constraints: ClassVar[Constraints] = {"threshold": [SHARE]} | shared_constraints(
        "task", "categorical_features", "n_jobs"
    )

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score every column."""
        check_parameters(self)
        listed = self.categorical_features
        decision = resolve_task(self.task, X, y, listed, self.n_jobs)
        data = TrainingData.read(X, y, sample_weight, decision.task, listed, type(self).__name__)
        scores = data.correlations(self.n_jobs)
        kept = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > self.threshold)]
        fitted = selection_attributes(kept) | decision.attributes()
        return commit(self, fitted | {"_schema": data.schema, "scores_": scores})

    def _check_state(self) -> None:
        super()._check_state()
        require(is_array(self.scores_, "f", self.n_features_in_), "scores_")

    def to_frame(self) -> pd.DataFrame:
        """Return every column's score, from the highest down."""
        check_fitted(self)
        return self._ranked_frame("score", self.scores_)

    def plot(self, ax: Any = None) -> Any:
        """Draw each column's score against its position, and return the axes."""
        kept, ax = self.support_, plotting.axes(ax)
        dots = {"markersize": 6 if len(kept) < 200 else 2, "rasterized": len(kept) > 5000}
        for mask, color in (~kept, plotting.MUTED), (kept, plotting.MAIN):
            ax.plot(np.flatnonzero(mask), self.scores_[mask], ".", color=color, **dots)
        ax.axhline(self.threshold, color=plotting.ACCENT, linestyle="--", linewidth=1)
        ax.set_title(f"{kept.sum():,} of {len(kept):,} kept", loc="right", fontsize="small")
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="Column", ylabel="Absolute rank correlation with y", ylim=(0, None))
        return ax
