"""How one call into the core runs: on how many threads, and with what progress bar."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Self

import numpy as np
from joblib import cpu_count

from leanforest._data.schema import Schema

# Shorter work shows no bar.
_PATIENCE_SECONDS = 1.0

_default_threads: ContextVar[int | None] = ContextVar("default_threads", default=None)
_is_one_of_many: ContextVar[bool] = ContextVar("is_one_of_many", default=False)


def mark_as_one_of_many() -> None:
    """Keep the calling thread, which belongs to a pool, from starting more threads."""
    _is_one_of_many.set(True)


@contextmanager
def default_threads(count: int) -> Iterator[None]:
    """Let `n_jobs=None` and -1 mean this many threads, as on a cluster's worker."""
    token = _default_threads.set(count)
    try:
        yield
    finally:
        _default_threads.reset(token)


@lru_cache
def _available_cores(process: int) -> int:
    """Reading container quotas is slow, so each process asks once."""
    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as scikit-learn does, except that None means every available core."""
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use None for all cores or 1 for a single one.")
    if _is_one_of_many.get():
        return 1
    cores = _available_cores(os.getpid())
    n_jobs = n_jobs or _default_threads.get()
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores
    if n_jobs > 0:  # far more threads than cores would only cost memory
        return min(int(n_jobs), 4 * cores + 8)
    return max(1, (_default_threads.get() or cores) + 1 + int(n_jobs))


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """A bar that counts up to `total`, in `unit`s. `verbose` shows it at once and in a pipe."""

    _started = 0.0
    _bar: Any = None

    def __init__(self, total: int, unit: str, verbose: bool = False) -> None:
        self._total, self._unit, self._verbose = total, unit, verbose

    def __enter__(self) -> Self:
        self._started = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def report(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
            return
        is_long = time.monotonic() - self._started > _PATIENCE_SECONDS
        if self._total and (self._verbose or (is_long and _is_watched())):
            from tqdm import tqdm

            self._bar = tqdm(total=self._total, initial=done, unit=self._unit, leave=False)

    def finish(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


class Runner(Progress):
    """The core calls these methods, and those of the bar, on the caller's thread."""

    # Where each column of the matrix is in the schema; None if in the same place.
    _positions: np.ndarray | None = None

    def __init__(
        self,
        n_jobs: int | None,
        schema: Schema,
        total: int = 0,
        unit: str = "",
        verbose: bool = False,
    ) -> None:
        # Every prediction builds one, so it skips `super().__init__`; `threads` starts the clock.
        self._total, self._unit, self._verbose = total, unit, verbose
        self._n_jobs, self._schema = n_jobs, schema

    def on_columns(self, positions: np.ndarray) -> Runner:
        """Return one without a bar, for a matrix of these columns alone."""
        narrow = Runner(self._n_jobs, self._schema)
        narrow._positions = positions if self._positions is None else self._positions[positions]
        return narrow

    def _label(self, column: int) -> str | int:
        return self._schema.label(column if self._positions is None else self._positions[column])

    def threads(self) -> int:
        """Called once as the work starts."""
        self._started = time.monotonic()
        return thread_count(self._n_jobs)

    def infinity_error(self, column: int) -> ValueError:
        return ValueError(
            f"Column {self._label(column)!r} of X contains infinity. "
            "Replace it with a finite number, or with NaN if the value is missing."
        )

    def missing_error(self, column: int) -> ValueError:
        return ValueError(
            f"Column {self._label(column)!r} of X contains a missing value (NaN), which a "
            "linear model cannot use. Impute it, or use a model made of trees."
        )
