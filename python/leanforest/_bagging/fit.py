"""`fit_forest`: the one fit of every forest, plain or regularized, for any task."""

from collections.abc import Callable

import numpy as np

from leanforest import _core
from leanforest._bagging.fitted import FittedForest, OutOfBag
from leanforest._bagging.growth import Growth
from leanforest._bagging.regularization import grow_regularized
from leanforest._bagging.spec import ForestSpec, RegularizedSpec
from leanforest._base.runner import Runner
from leanforest._base.training import TrainingData
from leanforest._data.messages import warn

# Grows the trees of a plain forest, after those of an earlier fit if there is one.
PlainGrower = Callable[[Growth, _core.Ensemble | None], _core.Ensemble]

# Quantiles are calibrated at this many levels, unless fewer rows than the second are out of bag.
_N_LEVELS, _MIN_RANKS = 201, 30


def fit_forest(
    spec: ForestSpec,
    data: TrainingData,
    earlier: FittedForest | None = None,
    grow_plain: PlainGrower = Growth.plain_trees,
) -> FittedForest:
    """With `earlier`, this is a warm start, whose `spec` and `data` have its seed and schema."""
    if spec.quantiles and data.target.n_outputs > 1:
        raise ValueError(
            f"quantiles=True needs a single output, but y has {data.target.n_outputs}."
        )
    if earlier:
        _check_warm_start(spec, data, earlier)
    n_earlier, samplings = (earlier.ensemble.n_trees, earlier.samplings) if earlier else (0, ())
    growth = Growth.of(spec, data, n_earlier)
    if not samplings or samplings[-1][1] != growth.sampling:
        samplings += ((n_earlier, growth.sampling),)
    if spec.oob_score and len(samplings) > 1:
        raise ValueError(
            "oob_score with warm_start needs the same rows, weights and max_samples in every "
            "fit, since the earlier trees' out-of-bag rows are otherwise unknown."
        )

    regularization = fingerprint = quantiles = levels = None
    if isinstance(spec, RegularizedSpec):
        ensemble, regularization = grow_regularized(spec, growth, earlier)
    else:
        ensemble = grow_plain(growth, earlier.ensemble if earlier else None)
    runner = Runner(spec.n_jobs, data.schema)
    # The hash recognizes the training X later. After a warm start there may have been several.
    if spec.bootstrap and not earlier:
        fingerprint = _core.fingerprint(ensemble, data.matrix, runner)
    if spec.quantiles:
        y, kept = np.ascontiguousarray(data.target.y), earlier.quantiles if earlier else None
        quantiles = _core.Quantiles(ensemble, growth.sampling, data.matrix, y, kept, runner)
        levels = _calibrated_levels(quantiles, *samplings[-1], runner)
    return FittedForest(
        schema=data.schema,
        task=data.target.task,
        n_outputs=data.target.n_outputs,
        ensemble=ensemble,
        seed=spec.seed,
        samplings=samplings,
        fingerprint=fingerprint,
        target_checksum=data.target.checksum(),
        regularization=regularization,
        quantiles=quantiles,
        quantile_levels=levels,
        out_of_bag=_out_of_bag(ensemble, growth, runner) if spec.oob_score else None,
    )


def _check_warm_start(spec: ForestSpec, data: TrainingData, earlier: FittedForest) -> None:
    n_earlier = earlier.ensemble.n_trees
    if spec.n_estimators < n_earlier:
        raise ValueError(
            f"n_estimators={spec.n_estimators} must be at least the {n_earlier} trees already "
            "grown when warm_start=True."
        )
    if data.target.n_outputs != earlier.n_outputs or not earlier.task.matches(data.target.task):
        raise ValueError("With warm_start=True, y must keep its classes and its outputs.")
    if spec.quantiles and earlier.quantiles is None:
        raise ValueError(
            "quantiles=True cannot be turned on in a warm start, since the earlier trees did "
            "not keep their rows. Fit with warm_start=False."
        )
    if spec.n_estimators == n_earlier:
        warn("Warm-start fitting without increasing n_estimators does not fit new trees.")


def _calibrated_levels(
    quantiles: _core.Quantiles, first_tree: int, sampling: _core.Sampling, runner: Runner
) -> np.ndarray | None:
    """Return the levels below which 0, ..., 100% of the targets lie, out of bag."""
    ranks, weights = quantiles.out_of_bag_ranks(sampling, first_tree, runner)
    if len(ranks) < _MIN_RANKS:
        return None
    shares = np.linspace(0, 1, _N_LEVELS)[1:-1]
    return np.r_[0, np.quantile(ranks, shares, weights=weights, method="inverted_cdf"), 1]


def _out_of_bag(ensemble: _core.Ensemble, growth: Growth, runner: Runner) -> OutOfBag:
    data = growth.data
    outputs, curve = _core.out_of_bag(ensemble, growth.sampling, data.matrix, growth.target, runner)
    predicted, is_known = data.target.task.predict(outputs), ~np.isnan(outputs[:, 0])
    return OutOfBag(outputs, oob_score(growth.spec, data, predicted, is_known), curve)


def oob_score(
    spec: ForestSpec, data: TrainingData, predicted: np.ndarray, is_known: np.ndarray
) -> float:
    """Score the known predictions, which are encoded, as the forest's `oob_score` asks."""
    weights = data.weights()
    scored = is_known & (weights > 0) if weights.size else is_known
    if not scored.any():
        warn("No row was ever out of bag, so oob_score_ is NaN.")
        return np.nan
    y, predicted = data.target.y[scored], predicted[scored]
    if callable(spec.oob_score):
        return spec.oob_score(y, predicted)
    return data.target.task.score(y, predicted, weights[scored] if weights.size else None)
