"""How often each feature is chosen when the rows change."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.validation import has_fit_parameter

from leanforest import _plotting
from leanforest._growth import count_from
from leanforest._learning import learn
from leanforest._model import is_array, require
from leanforest._runner import thread_count
from leanforest._support import Selector
from leanforest._targets import class_targets, regression_targets, row_weights
from leanforest._tasks import run_tasks
from leanforest.selection._folds import Rows
from leanforest.selection._forests import default_forest
from leanforest.selection._screen import CorrelationScreen
from leanforest.selection._selector import BaseForestSelector, ForestSelector
from leanforest.selection._task import holds_classes


class _Study(NamedTuple):
    selector: Any
    rows: Rows
    groups: np.ndarray | None
    # The rows are drawn in units (rows or groups), so many from each stratum.
    unit_of_row: np.ndarray
    strata: list[np.ndarray]
    fraction: float


def _steps(selector: Any) -> Iterator[Any]:
    if not isinstance(selector, Pipeline):
        yield selector
        return
    for _, step in selector.steps:
        if step not in (None, "passthrough"):
            yield from _steps(step)


def _paths(selector: Any, parameter: str) -> list[str]:
    """Return the names under which the selector and its parts have it, shortest first."""
    names = (name for name in selector.get_params() if name.split("__")[-1] == parameter)
    return sorted(names, key=len)


def _set_everywhere(selector: Any, parameter: str, value: Any) -> None:
    selector.set_params(**dict.fromkeys(_paths(selector, parameter), value))


def _first_set(selector: Any, parameter: str, default: Any = None) -> Any:
    """Return the first value other than None that the selector or a part of it has."""
    values = map(selector.get_params().get, _paths(selector, parameter))
    return next((value for value in values if value is not None), default)


def _takes_classes(selector: Any, y: Any) -> bool:
    """The last step that knows its task decides, and y where none does."""
    for step in reversed(list(_steps(selector))):
        if is_classifier(step) or is_regressor(step):
            return is_classifier(step)
        if isinstance(step, CorrelationScreen) and step.task != "auto":
            return step.task == "classification"
    return holds_classes(y, "Give y as floats if it is ordered, and as text if it is not.")


def _drawn_rows(study: _Study, seed: int) -> np.ndarray:
    rng = np.random.RandomState(seed)
    units = [
        rng.choice(stratum, max(1, round(study.fraction * len(stratum))), replace=False)
        for stratum in study.strata
    ]
    return np.flatnonzero(np.isin(study.unit_of_row, np.concatenate(units)))


def _select(study: _Study, seed: int) -> np.ndarray:
    """Return the positions of the features that one resample selects."""
    drawn = _drawn_rows(study, seed)
    rows, selector = study.rows.take(drawn), clone(study.selector)
    _set_everywhere(selector, "random_state", seed)
    X, kept, steps = rows.X, None, list(_steps(selector))
    for step in steps:
        options: dict[str, Any] = dict(rows.weighting)
        if study.groups is not None and has_fit_parameter(step, "groups"):
            options["groups"] = study.groups[drawn]
        if step is steps[-1] and type(step) is ForestSelector:
            # Nobody would see its substitutes and its refitted forest.
            _, _, selected, _ = step._choose(X, rows.y, rows.sample_weight)
            support = np.array(selected, np.int64)
        else:
            support = step.fit(X, rows.y, **options).get_support(indices=True)
        kept = support if kept is None else kept[support]
        if step is steps[-1] or not len(kept):
            break
        X = step.transform(X)
    return np.asarray(kept, np.int64)


class StabilitySelector(Selector):
    """Keep the features that a selector chooses on most random halves of the rows.

    Near copies share their votes, so that none of them may pass; `ForestSelector.substitutes_`
    names them.

    Parameters
    ----------
    selector : estimator with `get_support`, or a Pipeline of such
        Cloned for each resample, with a seed of its own.
    n_resamples : int
    threshold : float
        The least share of resamples that must choose a feature.
    sample_fraction : float
        The share of rows in a resample, drawn without replacement and class by class.
    n_jobs : int or None
        If set, it replaces the selector's.
    random_state : int, RandomState or None
        If None, the selector's applies.

    Attributes
    ----------
    frequencies_ : ndarray
        The share of resamples that chose each feature.
    support_ : ndarray of bool
        True for each feature that is kept.
    selected_features_ : ndarray
        Their names, or positions for an array, from the most frequent down.
    """

    frequencies_: np.ndarray

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "selector": [HasMethods("fit")],
        "n_resamples": [count_from(1, 1_000_000)],
        "threshold": [Interval(Real, 0, 1, closed="both")],
        "sample_fraction": [Interval(Real, 0, 1, closed="right")],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        selector: Any,
        n_resamples: int = 50,
        threshold: float = 0.6,
        *,
        sample_fraction: float = 0.5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.selector = selector
        self.n_resamples = n_resamples
        self.threshold = threshold
        self.sample_fraction = sample_fraction
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _template(self, y: Any, is_weighted: bool) -> tuple[Any, bool]:
        """Return the selector to clone, and whether y holds classes.

        The task is settled on the whole of y, since a resample could suggest another.
        """
        selector = clone(self.selector)
        for step in _steps(selector):
            if not hasattr(type(step), "get_support"):
                raise TypeError(f"selector must select features, but {step!r} has no get_support.")
            if is_weighted and not has_fit_parameter(step, "sample_weight"):
                raise ValueError(f"The rows are weighted, but {step!r} takes no weights.")
            if isinstance(step, BaseForestSelector) and step.estimator is None:
                step.estimator = default_forest(y)
        if self.n_jobs is not None:
            _set_everywhere(selector, "n_jobs", self.n_jobs)
        has_classes = _takes_classes(selector, y)
        for step in _steps(selector):
            if isinstance(step, CorrelationScreen) and step.task == "auto":
                step.task = "classification" if has_classes else "regression"
        return selector, has_classes

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Run the selector on each resample. Rows that share a label in `groups` stay together."""
        self._validate_params()
        thread_count(self.n_jobs)
        selector, has_classes = self._template(y, sample_weight is not None)
        schema, matrix = learn(X, _first_set(selector, "categorical_features", "from_dtype"))
        read = class_targets if has_classes else regression_targets
        targets = read(y, matrix.n_rows, type(self).__name__)
        weights = row_weights(sample_weight, targets)
        rows = Rows(X, targets.labels, weights if weights.size else None)

        units = np.arange(matrix.n_rows)
        strata = [np.flatnonzero(weights) if weights.size else units]
        if groups is not None:
            if np.shape(groups) != units.shape or pd.isna(groups := np.asarray(groups)).any():
                raise ValueError(f"groups must hold a label for each of the {len(units)} rows.")
            units = pd.factorize(groups)[0]
            strata = [np.unique(units[strata[0]])]
        elif has_classes:
            labels = targets.y[strata[0]]
            strata = [strata[0][labels == label] for label in np.unique(labels)]
        state = self.random_state
        rng = check_random_state(_first_set(selector, "random_state") if state is None else state)
        seeds = rng.randint(2**31 - 1, size=self.n_resamples).tolist()
        study = _Study(selector, rows, groups, units, strata, self.sample_fraction)
        chosen = np.concatenate(run_tasks(_select, study, seeds, "resamples"))

        frequencies = np.bincount(chosen, minlength=schema.n_features) / self.n_resamples
        count = np.count_nonzero(frequencies >= self.threshold)
        fitted = self._selection(_plotting.largest(frequencies, None)[:count])
        return self._commit(fitted | {"_schema": schema, "frequencies_": frequencies})

    def _check_state(self) -> None:
        super()._check_state()
        require(is_array(self.frequencies_, "f", self.n_features_in_), "frequencies_")

    def to_frame(self) -> pd.DataFrame:
        """Return every feature's frequency, from the highest down."""
        self._check_fitted()
        return self._ranked_frame("frequency", self.frequencies_)

    def plot(self, ax: Any = None, top_n: int | None = 20) -> Any:
        """Draw the highest frequencies and the threshold, and return the axes."""
        self._check_fitted()
        labels = map(self._schema.label, range(self.n_features_in_))
        title = "Share of resamples that chose it"
        ax = _plotting.ranking(ax, labels, self.frequencies_, title, top_n=top_n)
        ax.axvline(self.threshold, color=_plotting.ACCENT, linestyle="--", linewidth=1)
        ax.set_xlim(0, 1.02)
        return ax
