"""`leanforest select`."""

import logging
from argparse import Namespace

import leanforest
from leanforest._data.messages import count
from leanforest.cli._arguments import DEFAULT_MAX_K, FINAL_MODELS
from leanforest.cli._data import read_training
from leanforest.cli._delivery import deliver
from leanforest.cli._evaluation import Evaluation
from leanforest.cli._folder import check_folder
from leanforest.cli._results import Results
from leanforest.selection._base import BaseForestSelector
from leanforest.selection._forests import default_forest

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
    forest = default_forest(data.task)
    shared = {"screen": options.screen, "n_jobs": options.jobs, "random_state": options.seed}
    shared["final_model"] = options.model

    model: BaseForestSelector
    if evaluation is None:
        log.info("Selecting %s.", count(options.k, "feature"))
        model = leanforest.ForestSelector(forest, options.k, **shared).fit(data.X, data.y)
    else:
        most = min(options.k or options.max_k or DEFAULT_MAX_K, n_features)
        wanted = f"{'' if options.k else 'up to '}{count(most, 'feature')}"
        log.info("Selecting %s in each of %d folds, then on all rows.", wanted, options.folds)
        model = leanforest.ForestSelectorCV(
            forest,
            most,
            options.folds,  # with the same seed, these are the evaluation's folds
            evaluation.metric.scoring,
            min_features_to_select=options.k or 1,
            **shared,
        ).fit(data.X, data.y, groups=data.groups)
        label = f"{FINAL_MODELS[options.model]} on {count(model.n_features_, 'selected feature')}"
        evaluation.add_scores(label, model.cv_scores_)
        on_all = evaluation.on_all_features("Forest" if options.model == "forest" else "Blend")
        evaluation.add_scores(on_all, model.all_features_scores_)
        evaluation.add_baseline()

    features = model.to_frame()[["feature", "importance"]]
    features["substitutes"] = [model.substitutes_[name] for name in features["feature"]]
    title = f"{count(len(features), 'feature')} selected for {data.target_name}"
    deliver(Results(title, data, model, features, evaluation), options)
