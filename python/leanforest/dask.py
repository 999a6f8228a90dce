"""The same fits and results, from a Dask cluster.

Each function takes a `distributed.Client`, and by default the current one.
"""

import os
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import pandas as pd

try:
    from distributed import Client, get_client
except ImportError as error:
    raise ImportError("leanforest.dask needs Dask: pip install 'dask[distributed]'.") from error

import leanforest
from leanforest._block_screen import Screened, screen_blocks
from leanforest._cluster import Cluster
from leanforest._model import Model
from leanforest._tasks import run_tasks, using_executor
from leanforest._tree_ranges import fit_by_ranges
from leanforest.forest import RandomForestClassifier, RandomForestRegressor
from leanforest.selection import ForestSelectorCV, SelectionPath, StabilitySelector

__all__ = ["Screened", "fit", "risk_curve", "screen_plink", "selection_path"]

Estimator = TypeVar("Estimator", bound=Model)


@contextmanager
def _tasks_on(client: Client | None) -> Iterator[None]:
    if client is None:
        try:
            client = get_client()
        except ValueError:
            raise ValueError(
                "There is no Dask client. Start one, as with distributed.Client(), or pass client."
            ) from None
    if not isinstance(client, Client):
        raise TypeError(f"client must be a distributed.Client, but is a {type(client).__name__}.")
    if client.asynchronous or client.status != "running":
        raise ValueError("client must be running, and must not be asynchronous.")
    with closing(Cluster(client)) as cluster, using_executor(cluster):
        yield


def _fit_whole(shared: tuple[Any, Any, Any, dict[str, Any]], _: None) -> dict[str, Any]:
    estimator, X, y, fit_params = shared
    state = vars(estimator.fit(X, y, **fit_params))
    return {name: state[name] for name in state["_fitted_names"]}


def fit(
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
    with _tasks_on(client):
        if isinstance(estimator, RandomForestRegressor | RandomForestClassifier):
            fit_by_ranges(estimator, X, y, **fit_params)
        elif isinstance(estimator, ForestSelectorCV | StabilitySelector):
            estimator.fit(X, y, **fit_params)
        else:
            estimator._commit(run_tasks(_fit_whole, (estimator, X, y, fit_params), [None])[0])
    return estimator


def selection_path(*args: Any, client: Client | None = None, **kwargs: Any) -> SelectionPath:
    """`leanforest.selection_path`, with a task for each value on each fold."""
    with _tasks_on(client):
        return leanforest.selection_path(*args, **kwargs)


def risk_curve(*args: Any, client: Client | None = None, **kwargs: Any) -> Any:
    """`leanforest.risk_curve`, with the resamples shared among the workers."""
    with _tasks_on(client):
        return leanforest.risk_curve(*args, **kwargs)


def screen_plink(
    screen: Any,
    path: str | os.PathLike[str],
    table: pd.DataFrame,
    *,
    target: Hashable,
    covariates: Iterable[str] = (),
    id_column: Hashable | None = None,
    block_size: int | None = None,
    client: Client | None = None,
) -> Screened:
    """Join and screen a PLINK set that no machine could hold, and return the survivors.

    Workers read blocks of variants from `path`, which must name the same file on all of them.

    Parameters
    ----------
    screen : CorrelationScreen
        Cloned for each block.
    table, target, covariates, id_column
        As in `Genotypes.join`. Covariates are kept without being screened.
    block_size : int or None
        Variants in a block; by default at most 64 MB of packed calls.
    """
    with _tasks_on(client):
        return screen_blocks(screen, path, table, target, covariates, id_column, block_size)
