"""`leanforest select`."""

import logging
from argparse import Namespace
from typing import Any

import leanforest
from leanforest.cli._arguments import DEFAULT_MAX_K
from leanforest.cli._data import read_training
from leanforest.cli._delivery import check_folder, deliver
from leanforest.cli._evaluation import Evaluation
from leanforest.cli._results import Results
from leanforest.cli._words import count

log = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    if not options.folds and options.k is None:
        raise ValueError("--folds 0 needs -k, since the folds choose the number of features.")
    check_folder(options)
    data = read_training(options)
    n_features = data.X.shape[1]
    if options.k is not None and options.k > n_features:
        raise ValueError(f"-k is {options.k}, but there are only {count(n_features, 'feature')}.")
    evaluation = Evaluation(data, options.folds, options.seed) if options.folds else None
    forest = (
        leanforest.RegularizedForestClassifier()
        if data.has_classes
        else leanforest.RegularizedForestRegressor(max_features=1 / 3, node_size=5)
    )
    shared = {"n_jobs": options.jobs, "random_state": options.seed}

    model: Any = None
    study = None
    if options.k is not None:
        log.info("Selecting %s.", count(options.k, "feature"))
        model = leanforest.ForestSelector(forest, options.k, **shared).fit(data.X, data.y)
    if evaluation is not None:
        most = min(options.k or options.max_k or DEFAULT_MAX_K, n_features)
        log.info(
            "Selecting up to %d in each of %d folds, for held-out errors.", most, options.folds
        )
        study = leanforest.ForestSelectorCV(
            forest, most, evaluation.splitter, evaluation.scoring, **shared
        ).fit(data.X, data.y)
        if model is None:
            model, scores = study, study.cv_scores_
        else:
            folds = range(options.folds)
            scores = [study.cv_results_[f"split{fold}_test_score"][-1] for fold in folds]
        evaluation.add_scores(f"Forest on {count(model.n_features_, 'selected feature')}", scores)
        evaluation.add_scores(evaluation.on_all_features, study.all_features_scores_)
        evaluation.add_baseline()

    features = model.to_frame()[["feature", "importance"]]
    features["substitutes"] = [model.substitutes_[name] for name in features["feature"]]
    title = f"{count(len(features), 'feature')} selected for {data.target}"
    curve = None if study is None else study.cv_results_
    deliver(Results(title, data, model, features, evaluation, curve), options)
