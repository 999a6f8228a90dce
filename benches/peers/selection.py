"""Whole pipelines: each chooses k features, fits the model that it comes with, and predicts."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model
from sklearn.feature_selection import f_classif, f_regression
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import leanforest

from ..harness.results import OURS
from .forests import estimator_class

RANKING_TREES, FINAL_TREES = 200, 500


class Study(NamedTuple):
    """Training rows. Classes are numbered from 0."""

    X: np.ndarray
    y: np.ndarray
    classification: bool
    seed: int

    def on(self, columns: Any) -> Study:
        return self._replace(X=self.X[:, columns])

    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        kind = StratifiedKFold if self.classification else KFold
        return list(kind(5, shuffle=True, random_state=self.seed).split(self.X, self.y))

    def predictor(self, model: Any) -> Predictor:
        model.fit(self.X, self.y)
        return model.predict_proba if self.classification else model.predict


# From rows to predictions or class probabilities.
Predictor = Callable[[np.ndarray], np.ndarray]


def _forest(study: Study, trees: int, kind: str = "Random", **params: Any) -> Any:
    """With R's defaults for candidates and node size."""
    params |= {"n_estimators": trees, "random_state": study.seed}
    if study.classification:
        return getattr(leanforest, f"{kind}ForestClassifier")(**params)
    return getattr(leanforest, f"{kind}ForestRegressor")(max_features=1 / 3, node_size=5, **params)


def forest(study: Study) -> Predictor:
    return study.predictor(_forest(study, FINAL_TREES))


def _logistic(study: Study, penalties: np.ndarray, **params: Any) -> Any:
    return linear_model.LogisticRegressionCV(
        alphas=penalties, cv=study.folds(), scoring="neg_log_loss", **params
    )


def ridge(study: Study) -> Predictor:
    """Ridge or logistic regression with a cross-validated penalty. On genotypes this is GBLUP."""
    model = linear_model.RidgeCV(np.logspace(-6, 6, 49))
    if study.classification:
        model = _logistic(study, np.logspace(4, -4, 17), max_iter=1000)
    return study.predictor(make_pipeline(StandardScaler(), model))


def lasso(study: Study) -> Predictor:
    model = linear_model.LassoCV(alphas=15, eps=0.05, cv=study.folds(), tol=1e-2)
    if study.X.shape[1] < len(study.y):
        model.set_params(alphas=60, eps=1e-4, tol=1e-3)
    if study.classification:
        # With many classes, the usual solver's Gram matrix is far too large.
        solver = "auto" if study.y.max() == 1 else "newton-cd"
        model = _logistic(study, np.logspace(2.5, -1.5, 9), l1_ratios=[1], tol=1e-3, solver=solver)
    return study.predictor(make_pipeline(StandardScaler(), model))


def _booster(study: Study, steps: int, rate: float) -> Any:
    kind = estimator_class(leanforest, "TreeBoosting", study.classification)
    return kind(steps, rate, min_samples_leaf=min(20, len(study.y) // 10), random_state=study.seed)


def boosted(study: Study) -> Predictor:
    """Small trees, with the number of steps that five folds choose."""
    model = _booster(study, 500, 0.05)
    with warnings.catch_warnings(action="ignore"):  # that the last step was the best
        curve = leanforest.risk_curve(model, study.X, study.y, cv=study.folds())
    return study.predictor(model.set_params(n_estimators=curve.best_n_estimators))


def _top(scores: np.ndarray, k: int) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:k]


def by_boosted_gain(study: Study, k: int) -> np.ndarray:
    return _top(_booster(study, 100, 0.1).fit(study.X, study.y).feature_importances_, k)


def by_elimination(study: Study, k: int) -> np.ndarray:
    """Each round refits the forest and drops the least important fifth of what is left."""
    kept = np.arange(study.X.shape[1])
    while len(kept) > k:
        model = _forest(study, RANKING_TREES).fit(study.X[:, kept], study.y)
        kept = kept[_top(model.feature_importances_, max(k, len(kept) * 4 // 5))]
    return kept


def by_lasso(study: Study, k: int) -> np.ndarray:
    """The first k on the path at once. With many classes, each class adds one in turn."""
    X, y = scale(study.X.astype(float)), study.y
    targets = [y == label for label in np.unique(y)] if study.classification else [y]
    rankings = []
    for target in targets[:1] if len(targets) == 2 else targets:
        path = linear_model.lars_path(X, scale(1.0 * target), method="lasso", max_iter=20 * k)[2]
        sizes = np.count_nonzero(path, axis=0)
        rankings.append(_top(np.abs(path[:, np.minimum(sizes, k).argmax()]), k))
    return np.array(list(dict.fromkeys(chain.from_iterable(zip_longest(*rankings))))[:k])


def by_abess(study: Study, k: int) -> np.ndarray:
    from abess import linear

    kind = linear.LinearRegression
    if study.classification:
        kind = linear.LogisticRegression if study.y.max() == 1 else linear.MultinomialRegression
    varying = np.flatnonzero(np.ptp(study.X, axis=0))
    X = scale(study.X[:, varying].astype(float))
    coefficients = kind(support_size=[k]).fit(X, study.y).coef_
    return varying[_top(np.abs(coefficients).reshape(len(varying), -1).sum(axis=1), k)]


def by_guided_forest(study: Study, k: int) -> np.ndarray:
    """The most important in a guided regularized forest; its guide fills any places left."""
    penalty = {"gain_factor": 1.0, "guide": "importance", "guide_strength": 0.9}
    model = _forest(study, RANKING_TREES, "Regularized", **penalty).fit(study.X, study.y)
    return np.lexsort((-model.guide_scores_, -model.feature_importances_))[:k]


def by_mrmr(study: Study, k: int) -> np.ndarray:
    """Greedy on the F statistic over the mean absolute correlation with those chosen."""
    varying = np.flatnonzero(np.ptp(study.X, axis=0))
    X = scale(study.X[:, varying].astype(float))
    relevance = (f_classif if study.classification else f_regression)(X, study.y)[0]
    chosen, redundancy = [], np.full(X.shape[1], 1e-9)
    for _ in range(k):
        quotient = relevance / redundancy
        quotient[chosen] = -np.inf
        chosen.append(quotient.argmax())
        redundancy += np.abs(X[:, chosen[-1]] @ X) / len(X)
    return varying[chosen]


def _panel(
    choose: Callable[[Study, int], np.ndarray],
    fit: Callable[[Study], Predictor],
    study: Study,
    k: int,
) -> Predictor:
    chosen = np.unique(choose(study, k))
    if len(chosen) != k:
        raise ValueError(f"{len(chosen)} features were chosen, not {k}")
    predict = fit(study.on(chosen))
    return lambda X: predict(X[:, chosen])


def our_panel(study: Study, k: int) -> Predictor:
    task = "classification" if study.classification else "regression"
    return study.predictor(leanforest.ForestSelector(None, k, task=task, random_state=study.seed))


def our_blend(study: Study) -> Predictor:
    kind = leanforest.BlendClassifier if study.classification else leanforest.BlendRegressor
    return study.predictor(kind(random_state=study.seed))


PANELS: dict[str, Callable[[Study, int], Predictor]] = {
    OURS: our_panel,
    "lasso": partial(_panel, by_lasso, ridge),
    "abess": partial(_panel, by_abess, ridge),
    "elimination": partial(_panel, by_elimination, forest),
    "mRMR": partial(_panel, by_mrmr, forest),
    "boosted": partial(_panel, by_boosted_gain, boosted),
    "guided": partial(_panel, by_guided_forest, forest),
}
ON_ALL_FEATURES = {OURS: our_blend, "ridge": ridge, "lasso": lasso, "forest": forest}
