"""Against worker processes on the loopback interface."""

import multiprocessing
import os
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import cloudpickle
import numpy as np
import pandas as pd
import psutil
import pytest
from dask.utils import key_split
from distributed import Client, KilledWorker, LocalCluster
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.linear_model import Ridge
from support.envelopes import to_bytes
from support.plink_files import random_counts, trait, write_plink

import leanforest as lf
from leanforest._base.runner import thread_count
from leanforest.dask import _tree_ranges
from leanforest.dask._cluster import Cluster

pytestmark = pytest.mark.timeout(120)

COUNTS = random_counts(90, 600)
Y = trait(COUNTS)
REGULARIZED = lf.RegularizedForestRegressor(5, random_state=0)


@pytest.fixture(scope="module")
def cluster():
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    # Starting workers changes the environment.
    with (
        patch.dict(os.environ),
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2, timeout=60)
    return cluster


@pytest.fixture
def traffic(client):
    """A function that counts the test's tasks so far, and the copies of the data on the workers."""

    def received(dask_worker):
        keys = [key for transfer in dask_worker.transfer_incoming_log for key in transfer["keys"]]
        dask_worker.transfer_incoming_log.clear()
        return keys

    def count():
        keys = [each.key for each in log if each.finish == "memory"]
        keys += [key for each in client.run(received).values() for key in each]
        kinds = Counter(map(key_split, keys))
        return {"tasks": kinds["run_task"], "copies": kinds["SharedData"]}

    log = client.cluster.scheduler.transition_log
    log.clear()
    client.run(received)
    return count


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return write_plink(tmp_path_factory.mktemp("plink") / "set", COUNTS)


@pytest.fixture(scope="module")
def genotypes(prefix):
    return lf.read_plink(prefix)


def assert_spread(traffic, n_tasks):
    assert traffic() == {"tasks": n_tasks, "copies": min(2, n_tasks)}


@pytest.mark.parametrize(
    ("model", "n_tasks"),
    [
        (lf.RandomForestRegressor(21, oob_score=True, quantiles=True, random_state=0), 8),
        (lf.RandomForestRegressor(3, max_features=4, random_state=0), 3),
        (lf.RandomForestClassifier(9, class_weight="balanced_subsample", random_state=0), 8),
        (lf.ForestSelectorCV(REGULARIZED, 3, cv=3, method="guided"), 3),
        (lf.StabilitySelector(lf.ForestSelector(REGULARIZED, 2), 4), 4),
        (lf.ForestSelector(REGULARIZED, 2), 1),
        (REGULARIZED, 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_model_is_the_local_one(model, n_tasks, genotypes, client, traffic):
    y, weights = Y > 3 if "Class" in type(model).__name__ else Y, 1 + np.arange(90) % 3
    spread = clone(model)
    assert lf.dask.fit(spread, genotypes, y, client, sample_weight=weights) is spread
    assert to_bytes(spread) == to_bytes(clone(model).fit(genotypes, y, weights))
    assert_spread(traffic, n_tasks)


@pytest.mark.parametrize(
    "X",
    [
        COUNTS[::-1, ::7],
        csr_array(np.nan_to_num(COUNTS[:, :20])),
        pd.DataFrame({"flag": Y > 3, "site": list("abc") * 30, "count": COUNTS[:, 0]}),
    ],
    ids=["strided", "sparse", "frame"],
)
def test_a_warm_start_on_any_table(X, client):
    model = lf.RandomForestRegressor(3, warm_start=True, random_state=0).fit(X, Y)
    with client.as_current():
        lf.dask.fit(model.set_params(n_estimators=8), X, Y)
    assert model._ensemble.to_bytes() == clone(model).fit(X, Y)._ensemble.to_bytes()


def test_selection_path(genotypes, client, traffic):
    arguments = REGULARIZED, genotypes, Y, "guide_strength", [0.5, 0.9], 2
    spread, local = lf.dask.selection_path(*arguments, client=client), lf.selection_path(*arguments)
    assert_array_equal(spread.test_scores, local.test_scores)
    assert_array_equal(spread.supports, local.supports)
    assert_spread(traffic, 6)


@pytest.mark.parametrize("y", [np.arange(90) % 9, np.nan_to_num(COUNTS[:, :2]) @ [3, 1]])
def test_blocks_take_the_task_of_the_whole_file(y, prefix, genotypes, client):
    table, screen = pd.DataFrame({"IID": genotypes.samples, "y": y}), lf.CorrelationScreen(0.2)
    kept = lf.dask.screen_plink(screen, prefix, table, target="y", block_size=70, client=client)
    screen.fit(genotypes, y)
    assert len(kept.scores) > 0
    assert_array_equal(kept.scores, screen.scores_[screen.support_])


def test_a_screen_joins_with_the_codes_that_it_is_given(prefix, genotypes, client):
    table = pd.DataFrame({"IID": genotypes.samples, "y": [-9, 999, *Y[2:]]})[:-1]
    options = {"target": "y", "missing": [999], "numeric": ["y"]}
    kept = lf.dask.screen_plink(lf.CorrelationScreen(), prefix, table, **options, client=client)
    assert_array_equal(kept.y, [-9, *Y[2:-1]])
    assert (kept.key, kept.n_not_in_table) == (("IID",), 1)


def test_blocks_are_screened_where_they_are_read(prefix, genotypes, client, traffic):
    table = pd.DataFrame({"IID": genotypes.samples, "y": Y, "sex": list("FM") * 45})[:6:-1]
    screen, options = lf.CorrelationScreen(0.2), {"target": "y", "covariates": ["sex"]}
    with patch(
        "leanforest.genotypes._plink.PlinkSource.read",
        side_effect=AssertionError("read by the caller"),
    ):
        kept = lf.dask.screen_plink(screen, prefix, table, **options, block_size=70, client=client)
    assert_spread(traffic, 9)

    joined = genotypes.join(table, **options)
    screen.fit(joined.X[:, :600], joined.y)
    expected = joined.X[:, [*screen.get_support(indices=True), 600]]
    assert 3 < len(kept.scores) < 100
    pd.testing.assert_frame_equal(kept.X.to_frame(), expected.to_frame())
    pd.testing.assert_frame_equal(kept.X.variants, expected.variants)
    assert_array_equal(kept.scores, screen.scores_[screen.support_])
    assert_array_equal(kept.y, joined.y)
    assert (kept.n_dropped, kept.X.nbytes) == (7, len(kept.scores) * 21)

    nothing = lf.dask.screen_plink(
        lf.CorrelationScreen(1), prefix, table, target="y", client=client
    )
    assert nothing.X.shape == (83, 0)


def test_a_tasks_error_is_raised_and_leaves_the_model(client):
    model = clone(REGULARIZED).fit(COUNTS, Y).set_params(guide=lambda X, y: {}["no guide"])
    before = model._ensemble
    with pytest.raises(KeyError, match="no guide"):
        lf.dask.fit(model, COUNTS, Y, client)
    assert model._ensemble is before


def test_what_cannot_be_spread_is_refused(client):
    import dask.array

    with pytest.raises(TypeError, match="one of leanforest's"):
        lf.dask.fit(Ridge(), COUNTS, Y, client)
    with pytest.raises(TypeError, match="in memory"):
        lf.dask.fit(clone(REGULARIZED), dask.array.from_array(COUNTS), Y, client)
    with pytest.raises(ValueError, match="no Dask client"):
        lf.dask.fit(clone(REGULARIZED), COUNTS, Y)


def test_a_task_has_its_workers_threads(client):
    assert list(Cluster(client)(lambda *_: thread_count(None), None, [0])) == [2]


@pytest.mark.filterwarnings("ignore:The risk is lowest at the last step")
@pytest.mark.parametrize(
    "booster",
    [
        lf.ComponentwiseBoostingRegressor(9),
        lf.TreeBoostingRegressor(4, subsample=0.7, random_state=0),
    ],
    ids=repr,
)
def test_risk_curve(booster, client, traffic):
    X = np.nan_to_num(COUNTS)
    spread = lf.dask.risk_curve(booster, X, Y, random_state=0, client=client)
    assert_array_equal(spread.per_fold, lf.risk_curve(booster, X, Y, random_state=0).per_fold)
    assert_spread(traffic, 2)


# These tests come last, since on a busy machine killed workers do not always come back in time.
def _kill_this_worker():
    assert multiprocessing.parent_process() is not None
    psutil.Process().kill()


def test_a_worker_killed_midway_changes_nothing(client, tmp_path, monkeypatch):
    marker = str(tmp_path / "killed")

    def grow_or_die(forest, trees):
        from leanforest.dask._tree_ranges import _grow_range

        if trees[0] == 8 and not Path(marker).exists():
            Path(marker).touch()
            _kill_this_worker()
        return _grow_range(forest, trees)

    monkeypatch.setattr(_tree_ranges, "_grow_range", grow_or_die)
    model = lf.dask.fit(lf.RandomForestRegressor(16, random_state=0), COUNTS, Y, client)
    assert Path(marker).exists()
    assert to_bytes(model) == to_bytes(clone(model).fit(COUNTS, Y))


def test_a_task_that_kills_its_workers_is_given_up(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 1)
    with pytest.raises(KilledWorker):
        list(Cluster(client)(lambda *_: _kill_this_worker(), None, [0]))
