"""Fits, paths and risk curves on a cluster."""

from typing import Any

from distributed import Client

from leanforest import boosting, selection
from leanforest._bagging.estimator import fit_estimator
from leanforest._base.estimator import Model
from leanforest._base.executor import run_each
from leanforest._io.state import commit, fitted_state
from leanforest._public import set_module
from leanforest.dask._cluster import running_on
from leanforest.dask._tree_ranges import grow_in_ranges
from leanforest.forest._families import RANDOM_FORESTS


def _fit_whole(shared: tuple[Model, Any, Any, dict[str, Any]], _: None) -> dict[str, Any]:
    estimator, X, y, fit_params = shared
    return fitted_state(estimator.fit(X, y, **fit_params))


@set_module("leanforest.dask")
def fit[Estimator: Model](
    estimator: Estimator, X: Any, y: Any, client: Client | None = None, **fit_params: Any
) -> Estimator:
    """Do what `estimator.fit(X, y, **fit_params)` does, bit for bit, and return the estimator.

    A plain forest is spread by tree range, `ForestSelectorCV` by fold and `StabilitySelector` by
    resample. Any other estimator is one chain of steps, and is fitted on one worker.
    """
    if not isinstance(estimator, Model):
        raise TypeError(
            f"estimator must be one of leanforest's, but is a {type(estimator).__name__}. "
            "Fit the steps of a pipeline one by one."
        )
    if hasattr(X, "__dask_graph__") or hasattr(y, "__dask_graph__"):
        raise TypeError(
            "X and y must be in memory, since each worker holds all rows; call compute() first. "
            "For a PLINK file that is too large, see screen_plink."
        )
    with running_on(client):
        if isinstance(estimator, RANDOM_FORESTS):
            fit_estimator(estimator, X, y, **fit_params, grow_plain=grow_in_ranges)
        elif isinstance(estimator, selection.ForestSelectorCV | selection.StabilitySelector):
            estimator.fit(X, y, **fit_params)
        else:
            commit(estimator, run_each(_fit_whole, (estimator, X, y, fit_params), [None])[0])
    return estimator


@set_module("leanforest.dask")
def selection_path(
    *args: Any, client: Client | None = None, **kwargs: Any
) -> selection.SelectionPath:
    """`leanforest.selection_path`, with a task for each value on each fold."""
    with running_on(client):
        return selection.selection_path(*args, **kwargs)


@set_module("leanforest.dask")
def risk_curve(*args: Any, client: Client | None = None, **kwargs: Any) -> boosting.RiskCurve:
    """`leanforest.risk_curve`, with the resamples shared among the workers."""
    with running_on(client):
        return boosting.risk_curve(*args, **kwargs)
