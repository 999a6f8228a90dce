"""The core's scores of all columns, against scipy and a naive survey."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from leanforest import CorrelationScreen, RegularizedForestRegressor, _core
from leanforest.selection._trials import Trials


@pytest.mark.parametrize("seed", range(4))
def test_the_screen_is_spearman_with_ties_and_gaps(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, np.tile([2, 3, 3, 5, 1000], 20), (150, 100)).astype(float)
    y = (X[:, :3].sum(axis=1) + rng.normal(size=150)).round(seed % 2)
    X[:, 20:][rng.random((150, 80)) < 0.1] = np.nan
    expected = [abs(stats.spearmanr(column, y, nan_policy="omit")[0]) for column in X.T]
    for table in X, sparse.csr_array(X):
        screen = CorrelationScreen().fit(table, y)
        assert screen.scores_ == pytest.approx(expected, abs=1e-12)
        assert np.array_equal(screen.support_, screen.scores_ > 0.15)
    assert screen.to_frame()["score"].is_monotonic_decreasing
    assert len(screen.plot().lines[1].get_xdata()) == screen.support_.sum()


def test_the_screen_on_unordered_classes_and_constants(rng):
    y = rng.integers(3, size=200)
    X = pd.DataFrame({"middle": (y == 1) + rng.normal(0, 0.1, 200), "same": 1.0, "none": np.nan})
    assert CorrelationScreen(0.3, task="regression").fit(X, y).transform(X).shape == (200, 0)
    for screen, labels in (
        (CorrelationScreen(task="classification"), y),
        (CorrelationScreen(), y.astype(str)),
    ):
        assert screen.fit(X, labels).scores_[0] > 0.7 and not screen.scores_[1:].any()


def naive_gain(x, y):
    def risk(part):
        return len(part) * part.var() if len(part) else 0

    sides = [(x <= cut) | (np.isnan(x) & left) for cut in np.unique(x) for left in (False, True)]
    return max(risk(y) - risk(y[side]) - risk(y[~side]) for side in sides)


@pytest.mark.parametrize("seed", range(3))
def test_surplus_and_cover_match_a_naive_survey(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [3, 40, 2, 3, 9, 100], (90, 6)).astype(float)
    y = X[:, 0] + X[:, 1] / 20 + X[:, 3] + rng.normal(size=90)
    X[:, 3:5][rng.random((90, 2)) < 0.1] = np.nan
    forest, chosen = RegularizedForestRegressor(random_state=seed), [1, 0]
    trials = Trials(forest, forest._read(X, y, None))
    trial = trials.grow([0, 1, 2], 2, 0)
    starts, nodes = _core.decision_path(trial.model, trial.matrix, trials.runner)
    visits = sparse.csr_array((np.ones(len(nodes), bool), nodes, starts)).toarray()
    surplus, cover = np.zeros(6), np.zeros((2, 6))
    for tree, in_nodes in enumerate(np.split(visits.T, trial.model.node_counts[:1])):
        drawn = trial.sampling.drawn_rows(tree)
        for rows in (drawn[inside[drawn]] for inside in in_nodes):
            if len(set(rows)) >= 20:
                gains = np.array([naive_gain(x, y[rows]) for x in X[rows].T])
                gains /= 2 * len(drawn) * y[drawn].var()
                rivals = [max(gains[c] for c in chosen if c != feature) for feature in range(6)]
                surplus += np.maximum(gains - rivals, 0)
                second, best = np.sort(gains[chosen])
                cover[gains[chosen].argmax()] += gains.clip(second, best) - second
    assert trial.surplus(trials.table(), chosen, 20) == pytest.approx(surplus, abs=1e-5)
    assert trial.cover(trials.table(), chosen, 20, range(2)) == pytest.approx(cover, abs=1e-5)
