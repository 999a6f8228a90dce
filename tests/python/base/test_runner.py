"""Threads, forks, signals and progress."""

import _thread
import io
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leanforest import RandomForestRegressor, RegularizedForestRegressor
from leanforest._base import runner


def problem(rows=2000):
    X = np.random.default_rng(0).random((rows, 8))
    return X, X[:, 0] + X[:, 1] ** 2


def predictions(n_jobs=2):
    X, y = problem()
    return RandomForestRegressor(12, n_jobs=n_jobs, random_state=0).fit(X, y).predict(X)


@pytest.mark.parametrize("n_jobs", [2, 7, -1, None])
def test_any_number_of_threads_gives_the_same_bits(n_jobs):
    assert_array_equal(predictions(n_jobs), predictions(1))


def test_the_default_thread_count_obeys_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (runner.thread_count(None), runner.thread_count(3)) == (1, 3)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit():
    expected = predictions()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(predictions).get(60), expected)


def test_prediction_from_several_threads():
    X, y = problem(8000)
    forest = RandomForestRegressor(12).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(forest.predict, np.split(X, 8)))
    assert_array_equal(np.concatenate(parts), forest.predict(X))


@pytest.fixture
def ctrl_c():
    """A shell's background jobs ignore the signal, and the fit would then never end."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("kind", [RandomForestRegressor, RegularizedForestRegressor])
def test_ctrl_c_ends_a_fit_and_keeps_the_earlier_model(kind):
    X, y = problem(20_000)
    forest = kind(2).fit(X[:100], y[:100])
    expected = forest.predict(X)
    # The timer's thread can only run if the fit releases the GIL.
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        forest.set_params(n_estimators=1_000_000, max_depth=3).fit(X, y)
    assert_array_equal(forest.predict(X), expected)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(is_terminal, monkeypatch):
    stderr = io.StringIO()
    stderr.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(runner, "_PATIENCE_SECONDS", 0)
    RandomForestRegressor(60, n_jobs=1).fit(*problem(20_000))
    assert ("/60" in stderr.getvalue()) == is_terminal


def test_negative_n_jobs_count_from_a_workers_own_threads():
    with runner.default_threads(5):
        assert [runner.thread_count(n_jobs) for n_jobs in (None, -1, -2)] == [5, 5, 4]
