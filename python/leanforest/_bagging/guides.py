"""Guides: a score in [0, 1] for each feature, which eases its penalty."""

from collections.abc import Mapping

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from leanforest._bagging.growth import Growth
from leanforest._bagging.spec import RegularizedSpec
from leanforest._base.parameters import per_feature, seeded_copy
from leanforest._data.schema import Schema

GUIDES = ("importance", "correlation", "importance_correlation", "mutual_information")


def guide_scores(spec: RegularizedSpec, growth: Growth) -> np.ndarray:
    guide, data = spec.guide, growth.data
    if isinstance(guide, str):
        return _built_in(spec, growth)
    if hasattr(guide, "fit"):
        guide = _over_maximum(_fitted_importance(guide, growth))
    elif callable(guide):
        guide = guide(data.X, data.target.labels)
        if not (isinstance(guide, Mapping) or np.ndim(guide)):
            raise ValueError(f"guide must return a score for each feature, but returned {guide!r}.")
    scores = per_feature(guide, data.schema, "guide", 0)
    if (wrong := np.flatnonzero(~((scores >= 0) & (scores <= 1)))).size:
        raise ValueError(
            f"guide scores must lie in [0, 1], but feature {data.schema.label(wrong[0])!r} has "
            f"{scores[wrong[0]]}. Divide them by their maximum."
        )
    return scores


def _built_in(spec: RegularizedSpec, growth: Growth) -> np.ndarray:
    def association(measure: str) -> np.ndarray:
        return growth.table.association(measure, growth.target, growth.weights, growth.runner)

    if spec.guide == "correlation":
        return association("correlation")
    if spec.guide == "mutual_information":
        return _over_maximum(association("mutual_information"))
    importance = _over_maximum(growth.plain_trees().purity("relative"))
    if spec.guide == "importance":
        return importance
    correlation = association("correlation")
    is_strong = correlation > spec.correlation_threshold
    return importance * np.where(is_strong, correlation, spec.correlation_fallback)


def _fitted_importance(guide: BaseEstimator, growth: Growth) -> np.ndarray:
    guide, data = seeded_copy(guide, growth.spec.seed), growth.data
    options = {}
    if growth.weights.size:
        if not has_fit_parameter(guide, "sample_weight"):
            raise ValueError(f"The rows are weighted, but the guide {guide!r} takes no weights.")
        options["sample_weight"] = growth.weights
    guide.fit(data.X, data.target.labels, **options)
    if not hasattr(guide, "steps"):
        return _importance(guide)
    scores = _importance(guide[-1])
    try:
        outputs = guide[:-1].get_feature_names_out()
    except AttributeError:  # steps that name no columns are taken to keep their order
        return scores
    return scores if outputs is None else _by_feature(scores, outputs, data.schema)


def _importance(model: BaseEstimator) -> np.ndarray:
    if hasattr(model, "feature_importances_"):
        return np.maximum(model.feature_importances_, 0)
    if hasattr(model, "coef_"):
        return np.abs(np.atleast_2d(model.coef_)).sum(axis=0)
    raise ValueError(f"The guide {model!r} has neither feature_importances_ nor coef_.")


def _by_feature(scores: np.ndarray, outputs: np.ndarray, schema: Schema) -> np.ndarray:
    """A pipeline may drop or reorder columns, and put a step's name and "__" before theirs."""
    names = schema.names or (f"x{at}" for at in range(schema.n_features))
    positions = {name: at for at, name in enumerate(names)}
    found = []
    for output in outputs:
        name = output
        while name and name not in positions:
            name = name.partition("__")[2]
        if not name:
            raise ValueError(
                f"The guide's pipeline scores {output!r}, which is no column of X. Give a "
                "callable guide that returns a score for each column."
            )
        found.append(positions[name])
    return np.bincount(found, scores, schema.n_features)


def _over_maximum(scores: np.ndarray) -> np.ndarray:
    return scores / scores.max() if scores.any() else scores
