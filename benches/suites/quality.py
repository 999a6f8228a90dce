"""Operations that measure errors alone, over many seeds or splits."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.model_selection import train_test_split

import leanforest

from ..datasets.table import XY
from ..harness.results import OURS
from ..harness.timing import Call
from ..peers.forests import FORESTS, errors_by_seed
from ..peers.selection import ON_ALL_FEATURES, PANELS, Predictor, Study
from .job import Job, Operations

SEEDS, MAX_ROWS = 24, 15_000
K_SEEDS = 5


def accuracy(job: Job) -> Call:
    """Our test error over that of scikit-learn's exact search, with identical parameters."""
    data, seeds = job.data.head(MAX_ROWS), 2 if job.quick else SEEDS

    def run() -> tuple[float, float]:
        ours, theirs = (
            np.array(errors_by_seed(FORESTS[name].build, data, job.threads, seeds))
            for name in (OURS, "sklearn")
        )
        spread = np.sqrt((ours.var(ddof=1) + theirs.var(ddof=1)) / seeds)
        return ours.mean() / theirs.mean(), spread / theirs.mean()

    return Call(run, lambda out: out[0], lambda out: f"standard error {out[1]:.3f}", timed=False)


def _test_error(job: Job, fit: Callable[[Study], Predictor], rows: XY, seed: int) -> float:
    """The test MSE, or Brier score, over that of the training mean."""
    (X, y), classification = rows, job.table.classification
    y = np.unique(y, return_inverse=True)[1] if classification else y
    truth = np.eye(y.max() + 1)[y] if classification else y
    train, test = train_test_split(
        np.arange(len(y)), test_size=0.25, random_state=seed, stratify=y if classification else None
    )
    predicted = fit(Study(X[train], y[train], classification, seed))(X[test])
    baseline = truth[train].mean(axis=0)
    return np.mean((predicted - truth[test]) ** 2) / np.mean((baseline - truth[test]) ** 2)


def _over_splits(job: Job, fit: Callable[[Study], Predictor]) -> Call:
    error = partial(_test_error, job, fit, job.load())
    return Call(lambda: list(map(error, range(job.table.splits))), np.mean, timed=False)


def panel(job: Job) -> Call:
    """Each method chooses k features, and predicts with the model that it comes with."""
    return _over_splits(job, partial(PANELS[job.implementation], k=job.table.k))


def all_features(job: Job) -> Call:
    return _over_splits(job, ON_ALL_FEATURES[job.implementation])


def chosen_k(job: Job) -> Call:
    """The "error" is the largest k that a seed gives, less the smallest."""
    rows, task = job.load(), "classification" if job.table.classification else "regression"
    options = {"max_features_to_select": 2, "cv": 2} if job.quick else {}

    def choose(seed: int) -> int:
        selector = leanforest.ForestSelectorCV(task=task, random_state=seed, **options)
        return selector.fit(*rows).n_features_

    return Call(lambda: list(map(choose, range(K_SEEDS))), np.ptp, str, timed=False)


OPERATIONS: Operations = {
    "accuracy": {OURS: accuracy},
    "panel": dict.fromkeys(PANELS, panel),
    "all_features": dict.fromkeys(ON_ALL_FEATURES, all_features),
    "chosen_k": {OURS: chosen_k},
}
