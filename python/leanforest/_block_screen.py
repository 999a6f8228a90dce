"""Screening a PLINK file as tasks, each of which reads its own block of variants."""

import os
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from leanforest._calls import Calls
from leanforest._plink import Bed, open_files
from leanforest._tasks import n_workers, run_tasks
from leanforest.genotypes import Genotypes, Joined
from leanforest.selection import CorrelationScreen

# 64 MB when packed.
_BLOCK_CALLS = 1 << 28


@dataclass(frozen=True, eq=False)
class Screened(Joined):
    """`X` holds the variants that passed, in the file's order, and `scores` their scores."""

    scores: pd.Series


class _Study(NamedTuple):
    bed: Bed
    samples: np.ndarray
    y: np.ndarray
    screen: CorrelationScreen


def _screen_block(study: _Study, variants: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the survivors' places in the file, their scores and their packed calls."""
    study.bed.check()  # this machine may see another file under the path, or none
    calls = study.bed.read(np.asarray(variants), study.samples)
    screen = clone(study.screen).fit(calls, study.y)
    kept = screen.get_support(indices=True)
    return variants.start + kept, screen.scores_[kept], calls.packed[kept]


def screen_blocks(
    screen: Any,
    path: str | os.PathLike[str],
    table: pd.DataFrame,
    target: Hashable,
    covariates: Iterable[str],
    id_column: Hashable | None,
    block_size: int | None,
) -> Screened:
    if not isinstance(screen, CorrelationScreen):
        raise TypeError(f"screen must be a CorrelationScreen, but is {screen!r}.")
    screen._validate_params()
    if not (screen.categorical_features is None or isinstance(screen.categorical_features, str)):
        raise ValueError("categorical_features cannot list variants that are screened in blocks.")
    if block_size is not None and not (isinstance(block_size, int | np.integer) and block_size > 0):
        raise ValueError(f"block_size must be a positive integer or None; got {block_size!r}.")
    if target is None:
        raise ValueError("target must name a column of the table.")
    files = open_files(path)
    bed = files.bed
    no_calls = Calls.whole(np.empty((0, 1), np.uint8), bed.n_samples)
    no_variants = Genotypes._of(no_calls, files.pedigree, files.names[:0], files.records[:0])
    joined = no_variants.join(table, target=target, covariates=covariates, id_column=id_column)
    Genotypes._check_covariates(joined.X._names.tolist(), files.names, target)
    samples = joined.X._pedigree.index.to_numpy()

    size = block_size or max(1, min(_BLOCK_CALLS // len(samples), bed.n_variants // n_workers()))
    blocks = [range(bed.n_variants)[at : at + size] for at in range(0, bed.n_variants, size)]
    found = run_tasks(_screen_block, _Study(bed, samples, joined.y, screen), blocks, "blocks")
    kept, scores, packed = map(np.concatenate, zip(*found, strict=True))
    X = replace(
        joined.X,
        _calls=Calls.whole(packed, len(samples)),
        _names=np.concatenate([files.names[kept], joined.X._names]),
        _records=np.concatenate([files.records[kept], joined.X._records]),
    )
    return Screened(X, joined.y, joined.n_dropped, pd.Series(scores, files.names[kept]))
