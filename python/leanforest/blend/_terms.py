"""Columns as the standardized numbers that linear and kernel members read."""

from typing import NamedTuple

import numpy as np

from leanforest import _core
from leanforest._base.runner import Runner
from leanforest._data.matrix import Matrix, Sparse, column_values
from leanforest.blend._data import BlendData
from leanforest.blend._threads import in_threads

TILE_CELLS = 1 << 18
# The core copies the list of columns, without a guard on its memory.
_COLUMNS_PER_CALL = 4096
# Rarer levels have no term, and so share one effect.
_MOST_LEVELS = 256
# Two levels are then as far apart as two values of a flag that is set in half the rows.
_LEVEL_SCALE = 0.5**0.5
# A number counts as at most this share of its training range outside that range, so that one wild
# value does not give a wild prediction.
_REACH = 0.5


class Terms(NamedTuple):
    """A numeric feature is one term, and a category has an indicator for each level.

    The terms of a feature are adjacent, in the order of the features. A missing number takes the
    mean, and constant terms are left out.
    """

    features: np.ndarray
    # The code of the level, or -1 for a number.
    levels: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    # Values beyond these are taken as these.
    lows: np.ndarray
    highs: np.ndarray

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.features)

    def take(self, terms: slice | np.ndarray) -> Terms:
        return Terms(*(values[terms] for values in self))

    def feature_starts(self) -> np.ndarray:
        """Return the first term of each feature that has any."""
        return np.flatnonzero(np.diff(self.features, prepend=-1))

    def standardize(self, values: np.ndarray) -> np.ndarray:
        """In place. The last axis has, for each term, the value or the code of its feature."""
        if (is_level := self.levels >= 0).any():
            values[..., is_level] = values[..., is_level] == self.levels[is_level]
        np.minimum(values, self.highs, out=values)
        np.maximum(values, self.lows, out=values)
        values -= self.means
        values /= self.scales
        if np.isnan(values.sum()):
            values[np.isnan(values)] = 0
        return values

    def read(self, matrix: Matrix, runner: Runner) -> np.ndarray:
        return self.standardize(_read(matrix, self.features, runner))


def _read(matrix: Matrix, features: np.ndarray, runner: Runner) -> np.ndarray:
    values = np.empty((matrix.n_rows, len(features)), order="F")
    for start in range(0, len(features), _COLUMNS_PER_CALL):
        span = slice(start, start + _COLUMNS_PER_CALL)
        _core.read_columns(matrix, values[:, span], features[span].tolist())
    if np.isinf(values).any():
        raise runner.infinity_error(features[np.isinf(values).any(axis=0).argmax()])
    return values


def spans(total: int, other_side: int, cells: int = TILE_CELLS) -> list[slice]:
    """Divide one side of a table into tiles. Each costs a call, so their number is bounded."""
    step = max(1, cells // max(other_side, 1), total // 512)
    return [slice(start, start + step) for start in range(0, total, step)]


def learn_terms(data: BlendData, most_levels: int = _MOST_LEVELS) -> Terms:
    """Return the terms of all columns, standardized by the weighted rows."""
    numeric = np.flatnonzero(data.schema.is_number[:-1] | (data.schema.level_counts() == 0))
    if isinstance(data.matrix, Sparse):
        parts = [_sparse_numbers(data.matrix, data.weights).take(numeric)]
    else:
        tiles = [numeric[span] for span in spans(len(numeric), data.n_rows)]
        parts = list(in_threads(lambda tile: _numbers(data, tile), tiles, data.n_jobs))
    parts += [_levels(data, feature, most_levels) for feature in data.schema.levels]
    terms = Terms(*map(np.concatenate, zip(*parts, strict=True)))
    with np.errstate(over="ignore"):
        varying = np.flatnonzero((terms.scales > 0) & np.isfinite(terms.highs - terms.lows))
    return terms.take(varying[np.argsort(terms.features[varying], kind="stable")])


@np.errstate(all="ignore")
def _numbers(data: BlendData, features: np.ndarray) -> Terms:
    values = _read(data.matrix, features, data.runner)
    lows, highs = np.fmin.reduce(values), np.fmax.reduce(values)
    # Within [0, 1] the squares can neither overflow nor vanish.
    values -= lows
    values /= highs - lows
    is_missing, total = np.isnan(values), data.weights.sum()
    present = total
    if is_missing.any():
        values[is_missing], present = 0, data.weights @ ~is_missing
    sums = data.weights @ values
    squares = data.weights @ np.square(values, out=values) - sums**2 / present
    return _from_moments(features, lows, highs, lows, sums / present, squares / total)


@np.errstate(all="ignore")
def _sparse_numbers(matrix: Sparse, weights: np.ndarray) -> Terms:
    """The same from the stored cells alone, of a matrix by column."""
    n_stored, count, total = np.diff(matrix.indptr), matrix.n_columns, weights.sum()
    owners = np.repeat(np.arange(count), n_stored)
    lows, highs = (np.where(n_stored < matrix.n_rows, 0, np.nan) for _ in range(2))
    np.fmin.at(lows, owners, matrix.data)
    np.fmax.at(highs, owners, matrix.data)
    origins = np.where(n_stored < matrix.n_rows, 0, lows)
    values = (matrix.data - origins[owners]) / (highs - lows)[owners]
    cell_weights, is_missing = weights[matrix.indices], np.isnan(values)
    values[is_missing] = 0
    present = total - np.bincount(owners, cell_weights * is_missing, count)
    sums, squares = (np.bincount(owners, cell_weights * values**power, count) for power in (1, 2))
    variances = (squares - sums**2 / present) / total
    return _from_moments(np.arange(count), lows, highs, origins, sums / present, variances)


def _from_moments(
    features: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    origins: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> Terms:
    """The moments are of the values less `origins`, over their range."""
    ranges, levels = highs - lows, np.full(len(features), -1)
    bounds = lows - _REACH * ranges, highs + _REACH * ranges
    return Terms(features, levels, origins + means * ranges, np.sqrt(variances) * ranges, *bounds)


def _levels(data: BlendData, feature: int, most: int) -> Terms:
    codes = np.nan_to_num(column_values(data.matrix, feature), nan=-1).astype(np.int64)
    n_levels = len(data.schema.levels[feature])
    shares = np.bincount(codes + 1, data.weights, n_levels + 2)[1:-1] / data.weights.sum()
    levels = np.sort(np.argsort(-shares, kind="stable")[:most])
    levels = levels[(shares[levels] > 0) & (shares[levels] < 1 - 1e-12)]
    ones = np.ones(len(levels))
    features = np.full(len(levels), feature)
    return Terms(features, levels, shares[levels], _LEVEL_SCALE * ones, 0 * ones, ones)
