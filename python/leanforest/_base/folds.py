"""The one place where rows are divided into folds and resamples.

Each way of dividing balances the target's strata, such as classes, and keeps `groups` whole.
"""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leanforest._base.parameters import row_count
from leanforest._data.messages import count
from leanforest._data.tasks import Target


class OptionNames(NamedTuple):
    """What the user calls the folds, the target and the groups, for messages."""

    cv: str = "cv"
    target: str = "y"
    groups: str = "groups"


_PYTHON_NAMES = OptionNames()


class Fold(NamedTuple):
    """Positions of rows."""

    train: np.ndarray
    test: np.ndarray


def checked_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    if np.shape(groups) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {np.shape(groups)}, but X has {n_rows} rows.")
    if n_missing := int(pd.isna(labels := np.asarray(groups).ravel()).sum()):
        raise ValueError(f"groups is missing in {count(n_missing, 'row')}; each needs a label.")
    return labels


def make_folds(
    cv: Any,
    target: Target,
    groups: Any,
    seed: int,
    *,
    X: Any = None,
    names: OptionNames = _PYTHON_NAMES,
) -> Iterator[Fold]:
    """Yield the folds of a splitter or of (train, test) pairs. A number of folds shuffles the rows.

    `X` is for a splitter that looks at it.
    """
    # Importing it takes 50 ms, and a plain forest never needs it.
    from sklearn.model_selection import check_cv

    positions, y = np.arange(len(target.y)), target.labels
    groups = checked_groups(groups, len(positions))
    if isinstance(cv, Integral):
        cv, strata = _splitter(int(cv), target.strata, len(y), groups, seed, names), target.strata
        y = y if strata is None else strata
    for train, test in check_cv(cv).split(positions[:, None] if X is None else X, y, groups):
        fold = Fold(positions[train], positions[test])
        _check_fold(fold, groups)
        yield fold


def several_folds(
    cv: Any, target: Target, groups: Any, seed: int, names: OptionNames = _PYTHON_NAMES
) -> list[Fold]:
    """`make_folds`, for a score with a standard error."""
    folds = list(make_folds(cv, target, groups, seed, names=names))
    if len(folds) < 2:
        raise ValueError(f"{names.cv} must give at least 2 folds, but gives {len(folds)}.")
    return folds


def _splitter(
    n_folds: int,
    strata: np.ndarray | None,
    n_rows: int,
    groups: np.ndarray | None,
    seed: int,
    names: OptionNames,
) -> Any:
    from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

    if n_folds > n_rows:
        too_small = f"The data has {count(n_rows, 'sample')}"
    elif strata is not None and n_folds > (largest := int(np.bincount(strata).max())):
        too_small = f"The largest class of {names.target} has {count(largest, 'row')}"
    elif groups is not None and n_folds > (n_groups := len(pd.unique(groups))):
        too_small = f"{names.groups} gives {count(n_groups, 'group')}"
    else:
        plain, grouped = (
            (KFold, GroupKFold) if strata is None else (StratifiedKFold, StratifiedGroupKFold)
        )
        kind = plain if groups is None else grouped
        return kind(n_folds, shuffle=True, random_state=seed % 2**32)
    raise ValueError(f"{too_small}, too few for {names.cv} {n_folds}.")


def _check_fold(fold: Fold, groups: np.ndarray | None) -> None:
    if not (len(fold.train) and len(fold.test)) or np.isin(fold.test, fold.train).any():
        raise ValueError("Each fold of cv needs training rows, and other rows to test on.")
    if groups is not None and np.isin(groups[fold.test], groups[fold.train]).any():
        raise ValueError(
            "cv puts rows of one group on both sides of a split. With groups, use a number "
            "of folds or a grouped splitter such as GroupKFold."
        )


def dealt_parts(order_by: np.ndarray, n_parts: int, seed: int) -> np.ndarray:
    """Return a part for each row. Rows are dealt in the order of a value, to balance it."""
    rng, n_rows = np.random.default_rng(seed), len(order_by)
    rounds = np.tile(np.arange(n_parts), (-(-n_rows // n_parts), 1))
    parts = np.empty(n_rows, np.int64)
    parts[np.lexsort((rng.random(n_rows), order_by))] = rng.permuted(rounds, axis=1).ravel()[
        :n_rows
    ]
    return parts


class Resampler(NamedTuple):
    """Draws *units*, which are rows or whole groups, from each stratum apart.

    Rows of weight zero are in no stratum, and groups form a single one.
    """

    unit_of_row: np.ndarray
    strata: list[np.ndarray]

    @staticmethod
    def of(target: Target, weights: np.ndarray, groups: Any = None) -> Resampler:
        """`weights` has a value for each row."""
        rows = np.flatnonzero(weights)
        if (labels := checked_groups(groups, len(weights))) is not None:
            units = pd.factorize(labels)[0]
            return Resampler(units, [np.unique(units[rows])])
        strata = [rows]
        if (stratum_of := target.strata) is not None:
            strata = [rows[stratum_of[rows] == each] for each in np.unique(stratum_of[rows])]
        return Resampler(np.arange(len(weights)), strata)

    def _counts(self, drawn: list[np.ndarray]) -> np.ndarray:
        return np.bincount(np.concatenate(drawn), minlength=len(self.unit_of_row))

    def bootstrap(self, rng: np.random.Generator) -> np.ndarray:
        """Return how often each row is drawn, in a sample that leaves at least one unit out."""
        if all(len(stratum) < 2 for stratum in self.strata):
            raise ValueError(
                "There are too few rows or groups for a bootstrap sample to leave any out."
            )
        while True:
            counts = self._counts([rng.choice(units, len(units)) for units in self.strata])
            if not counts[np.concatenate(self.strata)].all():
                return counts[self.unit_of_row]

    def subsample(self, fraction: float, rng: np.random.RandomState) -> np.ndarray:
        """Return the rows of this share of each stratum, and of at least one unit."""
        drawn = [
            rng.choice(units, max(1, round(fraction * len(units))), replace=False)
            for units in self.strata
        ]
        return np.flatnonzero(self._counts(drawn)[self.unit_of_row])

    def hold_out(self, fraction: float, rng: np.random.Generator) -> np.ndarray:
        """Return a mask of this share of each stratum, which keeps at least one unit."""
        drawn = [
            rng.permutation(units)[: min(row_count(float(fraction), len(units)), len(units) - 1)]
            for units in self.strata
        ]
        return self._counts(drawn)[self.unit_of_row] > 0
