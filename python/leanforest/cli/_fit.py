"""`leanforest fit`."""

import logging
from argparse import Namespace
from functools import partial

import pandas as pd

from leanforest._base.estimator import Model
from leanforest._base.training import FitArguments
from leanforest._data.tasks import Task, estimator_for
from leanforest.boosting import COMPONENTWISE_BOOSTERS, TREE_BOOSTERS
from leanforest.boosting._base import Booster
from leanforest.cli._arguments import MODELS
from leanforest.cli._data import read_training
from leanforest.cli._delivery import deliver
from leanforest.cli._evaluation import Evaluation
from leanforest.cli._folder import check_folder
from leanforest.cli._results import Results
from leanforest.cli._steps import Steps, fit_booster
from leanforest.forest._families import RANDOM_FORESTS, REGULARIZED_FORESTS

log = logging.getLogger(__name__)

_FAMILIES: dict[str, tuple[type[Model], ...]] = {
    "forest": RANDOM_FORESTS,
    "regularized": REGULARIZED_FORESTS,
    "boosting": TREE_BOOSTERS,
    "componentwise": COMPONENTWISE_BOOSTERS,
}


def _fit(
    kind: str, task: type[Task], options: Namespace, rows: FitArguments
) -> tuple[Model, Steps | None]:
    model = estimator_for(task, _FAMILIES[kind]).set_params(n_jobs=options.jobs)
    if isinstance(model, Booster):
        return model, fit_booster(model, rows, options.seed)
    return model.set_params(random_state=options.seed).fit(rows.X, rows.y), None


def _train(kind: str, task: type[Task], options: Namespace, rows: FitArguments) -> Model:
    return _fit(kind, task, options, rows)[0]


def run(options: Namespace) -> None:
    check_folder(options)
    data, kind = read_training(options), options.model
    evaluation = Evaluation(data, options.folds, options.seed) if options.folds else None
    log.info("Fitting on all rows: %s.", MODELS[kind].lower())
    model, steps = _fit(kind, data.task, options, FitArguments(data.X, data.y))
    if steps is not None:
        log.info("%s", steps)
    if evaluation is not None:
        labels = {kind: MODELS[kind]} | {"forest": evaluation.on_all_features("Forest")}
        for each, label in labels.items():
            evaluation.add_model(label, partial(_train, each, data.task, options))
        evaluation.add_baseline()
    features = pd.DataFrame(
        {"feature": model.feature_names_in_, "importance": model.feature_importances_}
    )
    features = features[features["importance"] > 0]
    features = features.sort_values("importance", ascending=False, kind="stable")
    title = f"{MODELS[kind]} for {data.target_name}"
    deliver(Results(title, data, model, features, evaluation, steps=steps), options)
