"""Clusters that are empty, paused or changing, with workers in this process on the loopback."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Event

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, Status, get_worker
from numpy.testing import assert_equal
from sklearn.base import clone
from support.envelopes import to_bytes
from support.plink_files import random_counts, trait, write_plink

import leanforest as lf
from leanforest._base.runner import default_threads, thread_count
from leanforest.dask._cluster import Cluster

pytestmark = [
    pytest.mark.timeout(120),
    pytest.mark.filterwarnings("ignore:The risk is lowest at the last step"),
]

X = np.nan_to_num(random_counts(60, 600))
Y = trait(X)
REGULARIZED = lf.RegularizedForestRegressor(3, random_state=0)
MODELS = {
    "forest": lf.RandomForestRegressor(12, oob_score=True, random_state=0),
    "whole": REGULARIZED,
    "folds": lf.ForestSelectorCV(REGULARIZED, 2, cv=3, method="guided"),
    "resamples": lf.StabilitySelector(lf.ForestSelector(REGULARIZED, 2, method="guided"), 4),
}


@pytest.fixture(params=[*MODELS, "selection_path", "risk_curve", "screen_plink"])
def check(request, tmp_path):
    """A function that runs one entry point on a client, and compares it with the local result."""

    def fit(client):
        model = MODELS[request.param]
        spread = lf.dask.fit(clone(model), X, Y, client)
        assert to_bytes(spread) == to_bytes(clone(model).fit(X, Y))

    def selection_path(client):
        arguments = REGULARIZED, X, Y, "guide_strength", [0.5, 0.9], 2
        spread = lf.dask.selection_path(*arguments, client=client)
        assert_equal(vars(spread), vars(lf.selection_path(*arguments)))

    def risk_curve(client):
        booster = lf.TreeBoostingRegressor(2, subsample=0.7, random_state=0)
        spread = lf.dask.risk_curve(booster, X, Y, client=client)
        assert_equal(spread.per_fold, lf.risk_curve(booster, X, Y).per_fold)

    def screen_plink(client):
        genotypes = lf.read_plink(prefix := write_plink(tmp_path / "set", X))
        table, screen = pd.DataFrame({"IID": genotypes.samples, "y": Y}), lf.CorrelationScreen(0.3)
        kept = lf.dask.screen_plink(screen, prefix, table, target="y", client=client)
        assert_equal(np.asarray(kept.X), X[:, screen.fit(genotypes, Y).support_])

    return locals().get(request.param, fit)


@contextmanager
def local_client(n_workers, n_threads=1):
    address = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"processes": False, "threads_per_worker": n_threads, "silence_logs": 50}
    with (
        # The memory monitor would resume a worker that a test has paused.
        dask.config.set({"distributed.worker.memory.pause": False}),
        LocalCluster(n_workers=n_workers, **address, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def wait_until(condition):
    while not condition():
        time.sleep(0.005)


def set_status(client, worker, status):
    worker.loop.add_callback(setattr, worker, "status", status)
    wait_until(lambda: client.cluster.scheduler.workers[worker.address].status == status)


@pytest.fixture
def midway(monkeypatch):
    """Start a call, and hold its tasks during the block, which gets a queue of their workers."""
    workers, go_on = SimpleQueue(), Event()

    def held(n_threads):
        workers.put(get_worker())
        go_on.wait()
        return default_threads(n_threads)

    @contextmanager
    def midway(call, *arguments):
        with ThreadPoolExecutor(1) as caller:
            running = caller.submit(call, *arguments)
            try:
                yield workers
            finally:
                go_on.set()
            running.result()

    monkeypatch.setattr("leanforest.dask._cluster.default_threads", held)
    monkeypatch.setattr("leanforest.dask._cluster._POLL_SECONDS", 0.02)
    return midway


def test_an_adaptive_cluster_starts_from_no_worker(check):
    with local_client(0) as client:
        client.cluster.adapt(minimum=0, maximum=2, interval="20ms", wait_count=50)
        check(client)


def test_a_paused_worker_is_passed_over(check):
    with local_client(2) as client:
        set_status(client, client.cluster.workers[0], Status.paused)
        check(client)


def test_a_worker_pauses_midway_for_good(check, midway):
    with local_client(2) as client, midway(check, client) as workers:
        set_status(client, workers.get(timeout=60), Status.paused)


def test_the_only_worker_pauses_midway_and_resumes(check, midway):
    with local_client(1) as client:
        with midway(check, client) as workers:
            worker = workers.get(timeout=60)
            set_status(client, worker, Status.paused)
            worker.loop.add_callback(
                worker.loop.call_later, 0.05, setattr, worker, "status", Status.running
            )
        # A call of one task ends first, and a worker must not resume while it closes.
        wait_until(lambda: worker.status == Status.running)


def test_the_only_worker_leaves_with_the_data_and_another_joins(check, midway):
    with local_client(1) as client, midway(check, client) as workers:
        first = workers.get(timeout=60)
        client.sync(first.close, executor_wait=False)
        client.cluster.scale(2)
        assert workers.get(timeout=60) is not first


def test_a_worker_that_joins_takes_over_tasks(midway):
    model = clone(MODELS["forest"])
    with local_client(1) as client, midway(lf.dask.fit, model, X, Y, client) as workers:
        first = workers.get(timeout=60)
        client.cluster.scale(2)
        assert workers.get(timeout=60) is not first
    assert to_bytes(model) == to_bytes(clone(model).fit(X, Y))


def test_workers_share_few_tasks_and_never_exceed_their_threads():
    def occupy(*_):
        start = time.monotonic()
        time.sleep(0.02)
        return get_worker().name, thread_count(None), start, time.monotonic()

    with local_client(2, n_threads=4) as client:
        found = sorted(Cluster(client)(occupy, None, range(4)))
    assert [each[:2] for each in found] == [(0, 4), (0, 4), (1, 4), (1, 4)]
    assert found[0][3] <= found[1][2] and found[2][3] <= found[3][2]


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_call_leaves_nothing_on_the_cluster():
    with local_client(1) as client:
        assert list(Cluster(client)(np.take, np.arange(2e6), [])) == []
        assert list(Cluster(client)(np.take, np.arange(2e6), [3, 5])) == [3, 5]
        with pytest.raises(IndexError) as held:
            list(Cluster(client)(np.take, np.arange(4), [0, 9, 1]))
        wait_until(lambda: not client.cluster.scheduler.tasks)
        assert held.match("out of bounds")
