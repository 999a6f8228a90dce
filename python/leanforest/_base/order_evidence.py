"""Whether a target's whole numbers have an order, judged by the features and the frequencies."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainccinv

from leanforest._base.training import TrainingData
from leanforest._data.frequencies import (
    CLEAR,
    FEW_VALUES,
    N_ORDERS,
    chance_of_smoothness,
    is_minor,
    is_range,
)
from leanforest._data.matrix import column_values
from leanforest._data.tasks import Classification, Regression, Task

# An order that is not clear is still open if arbitrary labels would show it this seldom.
_DOUBTFUL = 0.05
# The chance that noise in any column passes for a difference between the values.
_FALSE_ALARM = 0.01
# Variance between the values beside a trend, in columns. Related rows or a bent trend can cause as
# much as the second, but hardly the third.
_APART, _FAR_APART, _CLUSTERED = 0.02, 0.2, 1.0
# Shares of the variance between the values that lie along their order.
_ALL, _MOST, _LITTLE = 0.85, 0.5, 0.15
# A value's mean is about as telling with this many rows as with any more.
_ENOUGH_ROWS = 15
_COLUMNS, _BEST_COLUMNS = 200, 10


class Trend(NamedTuple):
    """How the columns that differ most between y's values follow their order."""

    # The share of random scorings of the values that they follow as well.
    chance: float
    # The variance between the values beyond noise, in columns: along their order, and beside it.
    along: float
    beside: float


def measure_trend(data: TrainingData, n_jobs: int | None) -> Trend:
    y, n_rows = data.target.y, data.n_rows
    # They are chosen without regard to the order, so no order is favoured.
    columns = np.argsort(-data.correlations(n_jobs), kind="stable")[:_COLUMNS]
    ranks = pd.DataFrame(np.array([column_values(data.matrix, at) for at in columns]).T).rank()
    means = ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0).groupby(y).mean().to_numpy()
    shares, n_values = np.bincount(y) / n_rows, len(means)

    weights = shares / (shares + _ENOUGH_ROWS / n_rows)
    scores = np.random.default_rng(0).normal(size=(N_ORDERS, n_values)) / np.sqrt(weights)
    scores[0] = weights.cumsum() - weights / 2  # y's own order
    # Squared again, so that a few good columns outweigh many poor ones.
    fits = (_explained(means, scores, weights * is_minor(shares)) ** 2).sum(axis=1)

    best = means[:, np.argsort(-(shares @ means**2), kind="stable")[:_BEST_COLUMNS]]
    between, trend = shares @ best**2, _explained(best, scores[:1], shares)[0]
    within, false_alarm = max(n_rows - n_values, 1) / 2, _FALSE_ALARM / data.schema.n_features
    along = trend - betainccinv(1 / 2, within, false_alarm)
    beside = between - trend - betainccinv((n_values - 2) / 2, within, false_alarm) * (1 - trend)
    return Trend(np.mean(fits >= fits[0]), along.clip(0).sum(), beside.clip(0).sum())


def _explained(means: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the variance of each column's means that a line in each row of scores explains."""
    weights = weights / weights.sum()
    centred = scores - (scores @ weights)[:, None]
    return ((centred * weights) @ means) ** 2 / (centred**2 @ weights)[:, None]


def weigh_order(
    trend: Trend, counts: np.ndarray, distinct: np.ndarray
) -> tuple[type[Task] | None, str]:
    """Return the task, or None if it is open, and a reason with a place for the values."""
    by_counts = chance_of_smoothness(counts[is_minor(counts)])
    chance, share = trend.chance * by_counts, trend.along / (trend.along + trend.beside or 1)
    apart = Classification, "the features tell {} apart in no order"
    # Clusters are often numbered by size, so such frequencies prove little.
    is_by_size, are_smooth = (np.diff(counts) <= 0).all(), by_counts < CLEAR
    is_along = share > (_LITTLE if trend.chance < CLEAR else _MOST)
    if trend.beside > (_FAR_APART if are_smooth and not is_by_size else _APART) and not is_along:
        are_clusters = is_by_size and trend.beside > _CLUSTERED
        if is_range(distinct) or (are_smooth and not are_clusters):
            return None, "{} show an order, but the features also tell them apart like labels"
        return apart
    if trend.along and chance < (_DOUBTFUL if share > _ALL else CLEAR):
        return Regression, "the features follow the order of {}"
    if is_range(distinct) or (chance < CLEAR and by_counts < _DOUBTFUL):
        return Regression, "{} are distributed like a score"
    if trend.beside > _APART and chance > _FALSE_ALARM:
        return apart
    if chance < _DOUBTFUL or share > _ALL:
        return None, "{} show some order, but arbitrary labels could too"
    if len(distinct) > FEW_VALUES:
        return None, "the features neither follow the order of {} nor tell them apart"
    return Classification, "no order is evident in {}"
