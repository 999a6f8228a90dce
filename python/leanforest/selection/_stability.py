"""How often each feature is chosen when the rows change."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter

from leanforest._base import plotting
from leanforest._base.estimator import Model, check_fitted, check_parameters
from leanforest._base.executor import run_each
from leanforest._base.folds import Resampler, checked_groups
from leanforest._base.parameters import Constraints, count_from, shared_constraints
from leanforest._base.support import Selector, selection_attributes
from leanforest._base.task_guess import Decision, decide_task
from leanforest._base.training import FitArguments, TrainingData
from leanforest._compat import HasMethods, Interval, validate_parameters
from leanforest._data.tasks import TASKS, declared_task
from leanforest._data.weights import or_ones
from leanforest._io.state import commit, is_array, require
from leanforest._public import set_module
from leanforest.selection._base import BaseForestSelector
from leanforest.selection._forests import default_forest
from leanforest.selection._screen import CorrelationScreen
from leanforest.selection._selector import ForestSelector, choose_features


class _ResampleInputs(NamedTuple):
    selector: BaseEstimator
    rows: FitArguments
    groups: np.ndarray | None
    resampler: Resampler
    fraction: float
    is_category: np.ndarray


def _steps(selector: BaseEstimator) -> Iterator[BaseEstimator]:
    if not isinstance(selector, Pipeline):
        yield selector
        return
    for _, step in selector.steps:
        if step not in (None, "passthrough"):
            yield from _steps(step)


def _paths(selector: BaseEstimator, parameter: str) -> list[str]:
    """Return the names under which the selector and its parts have it, shortest first."""
    names = (name for name in selector.get_params() if name.split("__")[-1] == parameter)
    return sorted(names, key=len)


def _set_everywhere(selector: BaseEstimator, parameter: str, value: Any) -> None:
    selector.set_params(**dict.fromkeys(_paths(selector, parameter), value))


def _first_set(selector: BaseEstimator, parameter: str, default: Any = None) -> Any:
    """Return the first value other than None that the selector or a part of it has."""
    values = map(selector.get_params().get, _paths(selector, parameter))
    return next((value for value in values if value is not None), default)


def _task(selector: BaseEstimator, X: Any, y: Any, groups: Any) -> Decision:
    """The last step that knows its task decides, and y where none does."""
    for step in reversed(list(_steps(selector))):
        if task := declared_task(step):
            return Decision(task, "as the selector says")
        if isinstance(step, CorrelationScreen) and step.task != "auto":
            validate_parameters(step)
            return Decision(TASKS[step.task], "as the selector says")
    remedy = "Set the selector's task."
    listed = _first_set(selector, "categorical_features", "from_dtype")
    return decide_task(X, y, remedy, listed, _first_set(selector, "n_jobs"), groups)


def _fix_categories(step: Model, is_category: np.ndarray) -> None:
    """Whether text holds codes or measurements is settled on all rows."""
    if isinstance(_first_set(step, "categorical_features"), str):
        _set_everywhere(step, "categorical_features", np.flatnonzero(is_category).tolist())


def _select(shared: _ResampleInputs, seed: int) -> np.ndarray:
    """Return the positions of the features that one resample selects."""
    drawn = shared.resampler.subsample(shared.fraction, np.random.RandomState(seed))
    rows, selector = shared.rows.take(drawn), clone(shared.selector)
    _set_everywhere(selector, "random_state", seed)
    X, kept, steps = rows.X, None, list(_steps(selector))
    for step in steps:
        if isinstance(step, Model):
            _fix_categories(step, shared.is_category if kept is None else shared.is_category[kept])
        options: dict[str, Any] = dict(rows.weighting)
        if shared.groups is not None and has_fit_parameter(step, "groups"):
            options["groups"] = shared.groups[drawn]
        if step is steps[-1] and type(step) is ForestSelector:
            # Nobody would see its substitutes and its refitted forest.
            selected = choose_features(step, X, rows.y, rows.sample_weight)[3]
            support = np.array(selected, np.int64)
        else:
            support = step.fit(X, rows.y, **options).get_support(indices=True)
        kept = support if kept is None else kept[support]
        if step is steps[-1] or not len(kept):
            break
        X = step.transform(X)
    return np.asarray(kept, np.int64)


@set_module("leanforest")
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
    task_, task_reason_ : str
        "regression" or "classification", and why y was taken for it.
    """

    frequencies_: np.ndarray

    _parameter_constraints: ClassVar[Constraints] = {
        "selector": [HasMethods("fit")],
        "n_resamples": [count_from(1, 1_000_000)],
        "threshold": [Interval(Real, 0, 1, closed="both")],
        "sample_fraction": [Interval(Real, 0, 1, closed="right")],
    } | shared_constraints("n_jobs", "random_state")

    def __init__(
        self,
        selector: BaseEstimator,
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

    def _template(
        self, X: Any, y: Any, groups: Any, is_weighted: bool
    ) -> tuple[BaseEstimator, Decision]:
        """Return the selector to clone, and the task.

        The task is settled on the whole of y, since a resample could suggest another.
        """
        selector = clone(self.selector)
        for step in _steps(selector):
            if not hasattr(type(step), "get_support"):
                raise TypeError(f"selector must select features, but {step!r} has no get_support.")
            if is_weighted and not has_fit_parameter(step, "sample_weight"):
                raise ValueError(f"The rows are weighted, but {step!r} takes no weights.")
        if self.n_jobs is not None:
            _set_everywhere(selector, "n_jobs", self.n_jobs)
        decision = _task(selector, X, y, groups)
        for step in _steps(selector):
            if isinstance(step, CorrelationScreen) and step.task == "auto":
                step.task = decision.task.name
            elif isinstance(step, BaseForestSelector) and step.estimator is None:
                validate_parameters(step)
                step.estimator = default_forest(TASKS.get(step.task, decision.task))
        return selector, decision

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Run the selector on each resample. Rows that share a label in `groups` stay together."""
        check_parameters(self)
        selector, decision = self._template(X, y, groups, sample_weight is not None)
        listed = _first_set(selector, "categorical_features", "from_dtype")
        data = TrainingData.read(X, y, sample_weight, decision.task, listed, type(self).__name__)
        schema, groups = data.schema, checked_groups(groups, data.n_rows)
        resampler = Resampler.of(data.target, or_ones(data.weights(), data.n_rows), groups)
        state = self.random_state
        rng = check_random_state(_first_set(selector, "random_state") if state is None else state)
        seeds = rng.randint(2**31 - 1, size=self.n_resamples).tolist()
        shared = _ResampleInputs(
            selector,
            data.arguments(),
            groups,
            resampler,
            self.sample_fraction,
            schema.level_counts() > 0,
        )
        chosen = np.concatenate(run_each(_select, shared, seeds, "resamples"))

        frequencies = np.bincount(chosen, minlength=schema.n_features) / self.n_resamples
        count = np.count_nonzero(frequencies >= self.threshold)
        fitted = selection_attributes(np.argsort(-frequencies, kind="stable")[:count])
        fitted |= decision.attributes()
        return commit(self, fitted | {"_schema": schema, "frequencies_": frequencies})

    def _check_state(self) -> None:
        super()._check_state()
        require(is_array(self.frequencies_, "f", self.n_features_in_), "frequencies_")

    def to_frame(self) -> pd.DataFrame:
        """Return every feature's frequency, from the highest down."""
        check_fitted(self)
        return self._ranked_frame("frequency", self.frequencies_)

    def plot(self, ax: Any = None, top_n: int | None = 20) -> Any:
        """Draw the highest frequencies and the threshold, and return the axes."""
        check_fitted(self)
        labels = map(self._schema.label, range(self.n_features_in_))
        title = "Share of resamples that chose it"
        ax = plotting.ranking(ax, labels, self.frequencies_, title, top_n=top_n)
        ax.axvline(self.threshold, color=plotting.ACCENT, linestyle="--", linewidth=1)
        ax.set_xlim(0, 1.02)
        return ax
