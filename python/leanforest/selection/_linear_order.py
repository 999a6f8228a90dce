"""Forward selection for ridge regression. Classes are fitted by least squares too, which is
discriminant analysis and chose better than a logistic model did.
"""

import numpy as np

from leanforest.blend._data import BlendData
from leanforest.blend._design import design_of
from leanforest.blend._screen import descending, linear_gains
from leanforest.blend._terms import learn_terms
from leanforest.selection._constraints import SelectionConstraints

_POOL, _MOST_CELLS = 1000, 1 << 24
# The squared correlation from which a term is a copy.
_COPY = 1 - 1e-9
_PASSES, _MOST_EXCHANGED = 3, 50


def _pool(data: BlendData, constraints: SelectionConstraints) -> np.ndarray:
    """Return the features that correlate best with the targets, with those always selected."""
    size = max(min(_POOL, _MOST_CELLS // data.n_rows), 2 * constraints.count)
    pool = np.flatnonzero(constraints.affordable(constraints.always))
    if len(pool) > size:
        design = design_of(data.matrix, learn_terms(data), data.runner)
        gains = linear_gains(data, design, [data.weights])[0]
        rankings = (descending((gains * each)[pool]) for each in constraints.cost_weights())
        pool = np.concatenate([pool[ranking[:size]] for ranking in rankings])
    return np.union1d(pool, constraints.always).astype(np.int64)


class LinearSearch:
    """`shrinkage` is the ridge penalty, as a share of a column's variance."""

    def __init__(self, data: BlendData, constraints: SelectionConstraints) -> None:
        pool = _pool(data, constraints)
        narrow = data.columns(pool)
        terms = learn_terms(narrow)
        self._constraints, self._owners = constraints, pool[terms.features]
        self._Z, self._shares = terms.read(narrow.matrix, data.runner), data.weights / data.n_rows
        self._products = self._Z.T @ (self._shares[:, None] * (data.targets - data.mean))
        self._variances = np.einsum("i,ij,ij->j", self._shares, self._Z, self._Z)
        self._covariances: dict[int, np.ndarray] = {}

    def _gains(self, chosen: list[int], shrinkage: float) -> np.ndarray:
        """Return what each term would add to those of the chosen features."""
        terms = np.flatnonzero(np.isin(self._owners, chosen)).tolist()
        if new := [term for term in terms if term not in self._covariances]:
            rows = (self._Z[:, new].T * self._shares) @ self._Z
            self._covariances.update(zip(new, rows, strict=True))
        crossed = np.array([self._covariances[term] for term in terms]).reshape(
            -1, len(self._owners)
        )
        # A copy of a chosen term would gain too, by undoing some of that term's shrinkage.
        squares = np.outer(self._variances[terms], self._variances)
        is_copy = (np.square(crossed) > _COPY * squares).any(axis=0)
        root = np.linalg.cholesky(crossed[:, terms] + shrinkage * np.eye(len(terms)))
        inverse = np.linalg.inv(root)
        crossed, explained = inverse @ crossed, inverse @ self._products[terms]
        left = np.maximum(self._variances - np.square(crossed).sum(axis=0), 0) + shrinkage
        return np.square(self._products - crossed.T @ explained).sum(axis=1) / left * ~is_copy

    def _best(self, chosen: list[int], shrinkage: float, cost_weights: np.ndarray) -> int | None:
        """Return the feature that adds most. A category counts with its best level."""
        if not (is_open := self._constraints.affordable(chosen)[self._owners]).any():
            return None
        gains = np.where(is_open, self._gains(chosen, shrinkage) * cost_weights[self._owners], -1)
        # Of gains that differ by rounding alone, as those of copies do, the first wins.
        return int(self._owners[np.argmax(gains >= gains.max() * (1 - 1e-9))])

    def order(self, shrinkage: float, cost_weights: np.ndarray) -> list[int]:
        """Return features in their order of entry."""
        chosen = list(self._constraints.always)
        while (best := self._best(chosen, shrinkage, cost_weights)) is not None:
            chosen.append(best)
        return chosen

    def exchanged(self, features: list[int], shrinkage: float) -> list[int]:
        """Replace each feature in turn by the best one beside the rest, until none changes."""
        chosen, ones = list(features), np.ones(len(self._constraints.costs))
        for _ in range(_PASSES if len(chosen) <= _MOST_EXCHANGED else 0):
            before = list(chosen)
            for at in range(len(self._constraints.always), len(chosen)):
                if (
                    best := self._best(chosen[:at] + chosen[at + 1 :], shrinkage, ones)
                ) is not None:
                    chosen[at] = best
            if chosen == before:
                break
        return chosen if chosen == features else self._by_entry(chosen, shrinkage)

    def _by_entry(self, features: list[int], shrinkage: float) -> list[int]:
        """Order these features as forward selection among them alone would."""
        ordered = list(self._constraints.always)
        while left := [feature for feature in features if feature not in ordered]:
            gains = np.zeros(len(self._constraints.costs))
            np.maximum.at(gains, self._owners, self._gains(ordered, shrinkage))
            ordered.append(left[gains[left].argmax()])
        return ordered
