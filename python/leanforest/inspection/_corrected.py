"""Node purity less that of shadow features (Nembrini, König and Wright 2018), with p-values."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from leanforest import _core
from leanforest._bagging.estimator import BaseForest, forest_spec
from leanforest._bagging.spec import RegularizedSpec
from leanforest._base import plotting
from leanforest._base.runner import Runner
from leanforest._data.scale import require_squarable
from leanforest._public import set_module
from leanforest.inspection._common import require_forest

_FEWEST_REPEATS = 4
# By default there are 10 to 40 repeats, and about this many shadows where that allows it.
_NULL_SIZE = 200
# The share of the mean variance that keeps a seldom used feature's own from being zero.
_VARIANCE_FLOOR = 0.01


@set_module("leanforest.inspection")
@dataclass(frozen=True, eq=False)
class CorrectedImportance:
    """Node purity, without its bias toward features that have many values.

    Attributes
    ----------
    feature_names : ndarray
        The features' names or positions.
    importances, importances_std : ndarray
        A feature's node purity less its shadow's: the mean and the deviation over the repeats.
    p_values : ndarray
        One-sided, for the hypothesis that the feature is independent of y and the other features.
        They are not adjusted for the number of features.
    """

    feature_names: np.ndarray
    importances: np.ndarray
    importances_std: np.ndarray
    p_values: np.ndarray

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each feature, the most important first."""
        frame = pd.DataFrame(
            {"importance": self.importances, "std": self.importances_std, "p_value": self.p_values},
            pd.Index(self.feature_names, name="feature"),
        )
        return frame.sort_values("importance", ascending=False, kind="stable")

    def plot(self, ax: Any = None, *, top_n: int | None = 20, alpha: float = 0.05) -> Any:
        """Draw the largest importances, grey where p is `alpha` or more, and return the axes."""
        title, spread = "Corrected node purity (± s.d.)", self.importances_std
        ax = plotting.ranking(ax, self.feature_names, self.importances, title, spread, top_n)
        shown = self.p_values[plotting.largest(self.importances, top_n)]
        doubtful = [bar for bar, p in zip(ax.containers[-1], shown, strict=True) if p >= alpha]
        for bar in doubtful:
            bar.set_facecolor(plotting.MUTED)
        if doubtful:
            ax.legend(doubtful[:1], [f"p ≥ {alpha:g}"], loc="lower right", frameon=False)
        return ax


@set_module("leanforest")
def corrected_importance(
    forest: BaseForest,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    n_repeats: int | None = None,
    random_state: Any = None,
) -> CorrectedImportance:
    """Compare each feature's node purity with that of a copy whose rows are shuffled.

    Each repeat grows a new forest on the features and fresh shadows, with the parameters of
    `forest` and twice its candidates.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        It need not be fitted, and is never changed.
    X, y, sample_weight : as for `fit`
    n_repeats : int or None
        The forests to grow, at least 4. By default 10, and up to 40 for under 20 features. The
        smallest p-value is 1 / (1 + n_repeats * n_features).
    random_state : int, RandomState or None
        By default, the forest's.
    """
    require_forest(forest, "corrected_importance")
    forest = clone(forest)
    if random_state is not None:
        forest.set_params(random_state=random_state)
    spec = forest_spec(forest)
    if isinstance(spec, RegularizedSpec):
        raise TypeError(
            "corrected_importance needs a plain forest: under a penalty, a feature's purity "
            "depends on when it entered, and cannot be compared with its shadow's."
        )
    if n_repeats is not None and not (
        isinstance(n_repeats, Integral) and n_repeats >= _FEWEST_REPEATS
    ):
        raise ValueError(
            f"n_repeats must be None or an integer of at least {_FEWEST_REPEATS}; got "
            f"{n_repeats!r}."
        )
    data = spec.read(X, y, sample_weight)
    require_squarable(data.target.y, "corrected importance")
    n_repeats = n_repeats or min(max(math.ceil(_NULL_SIZE / data.schema.n_features), 10), 40)
    bagging = spec.bagging(data)
    seeds = np.random.SeedSequence(spec.seed).generate_state(n_repeats, np.uint64).tolist()
    purities = _core.shadow_purities(
        data.matrix,
        data.schema.level_counts(),
        data.target.to_core(spec.criterion),
        [bagging.sampling(seed) for seed in seeds],
        spec.limits(data),
        spec.n_estimators,
        Runner(spec.n_jobs, data.schema, n_repeats * spec.n_estimators, "trees"),
    )
    own, shadows = np.hsplit(purities, 2)
    excess, p_values = own - shadows, _p_values(own[0], shadows)
    return CorrectedImportance(data.schema.labels(), excess.mean(0), excess.std(0), p_values)


def _p_values(own: np.ndarray, shadows: np.ndarray) -> np.ndarray:
    """Rank each feature's purity in the first forest among the shadows' in all of them.

    Every purity is first standardized by the same feature's shadows in the other forests, which
    puts features with few and with many values on one scale. A null feature and its shadows are
    then treated exactly alike. A mean over the forests would vary less than a shadow does, and
    give p-values that are too large.
    """
    own, shadows = np.sqrt(own), np.sqrt(shadows)
    floor = _VARIANCE_FLOOR * shadows.var(0).mean() or 1.0

    def standardized(purity: np.ndarray, repeat: int) -> np.ndarray:
        others = np.delete(shadows, repeat, 0)
        return (purity - others.mean(0)) / np.sqrt(others.var(0) + floor)

    null = np.sort([standardized(purity, repeat) for repeat, purity in enumerate(shadows)], None)
    as_large = len(null) - np.searchsorted(null, standardized(own, 0))
    return (1 + as_large) / (1 + len(null))
