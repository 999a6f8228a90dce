"""The forests that run in Python, each with the settings nearest to ours."""

import logging.handlers
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline

import leanforest

from ..datasets.table import Dataset
from ..harness.results import OURS
from . import adapters

# Makes an estimator from the data, a number of threads and a seed.
Build = Callable[[Dataset, int, int], Any]

# A forest that approximates counts only if its error is at most this many times ours.
EQUAL_ERROR = 1.02
SKLEARN_MODULES = {"sklearn": "sklearn.ensemble", "intelex": "sklearnex.ensemble"}


@dataclass(frozen=True)
class Forest:
    build: Build
    import_statement: str
    # Reads what the model's `save` wrote, or its pickle if it has no such method.
    load: Callable[[Path], Any] = lambda path: pickle.loads(path.read_bytes())
    # Returns this entry with the settings or the notes that a given table calls for.
    adapt: Callable[[Forest, Dataset, int], Forest] = lambda forest, data, threads: forest
    notes: tuple[str, ...] = ()
    inexact: bool = False


def estimator_class(module: Any, family: str, classification: bool) -> Any:
    return getattr(module, family + ("Classifier" if classification else "Regressor"))


def sklearn_params(data: Dataset, threads: int, seed: int) -> dict[str, Any]:
    return {
        "n_estimators": data.trees,
        "max_features": data.candidates,
        "min_samples_split": data.node_size + 1,
        "n_jobs": threads,
        "random_state": seed,
    }


def our_forest(data: Dataset, threads: int, seed: int = 0) -> Any:
    family, params = "RandomForest", sklearn_params(data, threads, seed)
    if data.node_size > 1 and not data.sklearn_node_size:
        params |= {"min_samples_split": 2, "node_size": data.node_size}
    if data.gain_factor is not None:
        family = "RegularizedForest"
        params |= {"gain_factor": data.gain_factor, "guide": None}
    return estimator_class(leanforest, family, data.classification)(**params)


def sklearn_forest(library: str, data: Dataset, threads: int, seed: int = 0) -> Any:
    module = import_module(SKLEARN_MODULES[library])
    kind = estimator_class(module, "RandomForest", data.classification)
    forest = kind(**sklearn_params(data, threads, seed))
    if isinstance(data.X_train, pd.DataFrame):
        # Only scikit-learn's own trees take gaps.
        return make_pipeline(adapters.encoder(impute=library != "sklearn"), forest)
    return forest


def errors_by_seed(build: Build, data: Dataset, threads: int, seeds: int) -> list[float]:
    return [data.error_of(data.fit(build(data, threads, seed))) for seed in range(seeds)]


def _note_fallbacks(forest: Forest, data: Dataset, threads: int) -> Forest:
    """intelex hands what it cannot do to scikit-learn, and says so only in its log."""
    model = forest.build(data, threads, 0)
    log, logger = logging.handlers.BufferingHandler(10**6), logging.getLogger("sklearnex")
    logger.handlers = [log]
    logger.setLevel(logging.INFO)
    data.error_of(data.fit(model))
    logger.setLevel(logging.WARNING)
    notes = []
    for method in ("fit", "predict"):
        calls = [r.getMessage() for r in log.buffer if f".{method}:" in r.getMessage()]
        if not calls or not all("running accelerated" in call for call in calls):
            notes.append(f"{method} fell back on scikit-learn")
    return replace(forest, notes=tuple(notes))


def _reach_our_error(forest: Forest, data: Dataset, threads: int) -> Forest:
    """fastforest with the first settings that reach our error, or else the most accurate."""
    goal, missed = EQUAL_ERROR * fmean(errors_by_seed(our_forest, data, threads, 3)), {}
    for title, settings in adapters.fastforest_settings(data).items():
        tried = replace(forest, build=partial(adapters.fastforest, settings), notes=(title,))
        if (error := fmean(errors_by_seed(tried.build, data, threads, 3))) <= goal:
            return tried
        missed[error] = replace(tried, inexact=True)
    return missed[min(missed)]


FORESTS = {
    OURS: Forest(our_forest, "from leanforest import RandomForestRegressor", leanforest.load),
    "sklearn": Forest(
        partial(sklearn_forest, "sklearn"), "from sklearn.ensemble import RandomForestRegressor"
    ),
    "intelex": Forest(
        partial(sklearn_forest, "intelex"),
        "from sklearnex.ensemble import RandomForestRegressor",
        adapt=_note_fallbacks,
    ),
    "ydf": Forest(
        adapters.Ydf,
        "from ydf import RandomForestLearner",
        lambda path: import_module("ydf").deserialize_model(path.read_bytes()),
    ),
    "pyfru": Forest(adapters.Pyfru, "from pyfru import RandomForestRegressor"),
    "fastforest": Forest(
        partial(adapters.fastforest, {}),
        "from fastforest import FastForest",
        lambda path: import_module("fastforest").load(path),
        _reach_our_error,
    ),
}
