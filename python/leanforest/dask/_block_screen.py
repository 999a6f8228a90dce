"""Screening a genotype file as tasks, each of which reads its own block of variants."""

import os
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from distributed import Client
from sklearn.base import clone

from leanforest import _core
from leanforest._base.executor import n_workers, run_each
from leanforest._base.task_guess import LazyTable, resolve_task
from leanforest._compat import validate_parameters
from leanforest._data.calls import Calls
from leanforest._public import set_module
from leanforest.dask._cluster import running_on
from leanforest.genotypes._container import (
    Joined,
    check_covariate_names,
    from_calls,
    source_rows,
    with_variants,
)
from leanforest.genotypes._formats import open_source
from leanforest.genotypes._source import GenotypeSource
from leanforest.selection import CorrelationScreen

# 64 MB when packed.
_BLOCK_CALLS = 1 << 28


@set_module("leanforest.dask")
@dataclass(frozen=True, eq=False)
class Screened(Joined):
    """`X` holds the variants that passed, in the file's order, and `scores` their scores."""

    scores: pd.Series


class _BlockInputs(NamedTuple):
    source: GenotypeSource
    samples: np.ndarray
    y: np.ndarray
    screen: CorrelationScreen


def _screen_block(
    shared: _BlockInputs, variants: range
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the survivors' places in the file, their scores and their packed calls."""
    calls = shared.source.read(np.asarray(variants), shared.samples)
    screen = clone(shared.screen).fit(calls, shared.y)
    kept = screen.get_support(indices=True)
    return variants.start + kept, screen.scores_[kept], calls.packed[kept]


@set_module("leanforest.dask")
def screen_plink(
    screen: CorrelationScreen,
    path: str | os.PathLike[str],
    table: pd.DataFrame,
    *,
    target: Hashable,
    covariates: Iterable[str] = (),
    id_column: Hashable | None = None,
    missing: Iterable[str | float] = (),
    numeric: Iterable[str] = (),
    block_size: int | None = None,
    client: Client | None = None,
) -> Screened:
    """Join and screen a PLINK set that no machine could hold, and return the survivors.

    Workers read blocks of variants from `path`, which must name the same file on all of them.

    Parameters
    ----------
    screen : CorrelationScreen
        Cloned for each block.
    table, target, covariates, id_column, missing, numeric
        As in `Genotypes.join`. Covariates are kept without being screened.
    block_size : int or None
        Variants in a block; by default at most 64 MB of packed calls.
    """
    if not isinstance(screen, CorrelationScreen):
        raise TypeError(f"screen must be a CorrelationScreen, but is {screen!r}.")
    validate_parameters(screen)
    if not (screen.categorical_features is None or isinstance(screen.categorical_features, str)):
        raise ValueError("categorical_features cannot list variants that are screened in blocks.")
    if block_size is not None and not (isinstance(block_size, int | np.integer) and block_size > 0):
        raise ValueError(f"block_size must be a positive integer or None; got {block_size!r}.")
    if target is None:
        raise ValueError("target must name a column of the table.")
    with running_on(client):
        source, header = open_source(path)
        names, records, n_samples = header.names, header.records, len(header.pedigree)
        no_calls = Calls.whole(_core.empty_calls(0, n_samples), n_samples)
        no_variants = from_calls(no_calls, header._replace(names=names[:0], records=records[:0]))
        joined = no_variants.join(
            table,
            target=target,
            covariates=covariates,
            id_column=id_column,
            missing=missing,
            numeric=numeric,
        )
        check_covariate_names(joined.X.feature_names.tolist(), names, target)
        samples = source_rows(joined.X)

        size = block_size or max(1, min(_BLOCK_CALLS // len(samples), len(names) // n_workers()))
        blocks = [range(len(names))[at : at + size] for at in range(0, len(names), size)]
        # No block holds all features, so none may decide the task.
        whole = LazyTable(len(names), lambda rows, columns: source.read(columns, samples[rows]))
        decision = resolve_task(screen.task, whole, joined.y, n_jobs=screen.n_jobs)
        screen = clone(screen).set_params(task=decision.task.name)
        shared = _BlockInputs(source, samples, joined.y, screen)
        found = run_each(_screen_block, shared, blocks, "blocks")
    kept, scores, packed = map(np.concatenate, zip(*found, strict=True))
    X = with_variants(joined.X, Calls.whole(packed, len(samples)), names[kept], records[kept])
    return Screened(**vars(replace(joined, X=X)), scores=pd.Series(scores, names[kept]))
