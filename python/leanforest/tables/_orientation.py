"""Tables that have a row for each feature and a column for each sample."""

import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from leanforest.tables._cells import Cells, matches
from leanforest.tables._lookup import Lookup

log = logging.getLogger(__name__)


class Known(NamedTuple):
    """What is known of a table before it is read."""

    samples: Collection[str]
    features: Sequence[str]


def _key(id_: str) -> str:
    return id_.lstrip("0") if id_.isdecimal() else id_


def has_features_in_rows(cells: Cells, known: Known) -> bool:
    if samples := {_key(id_) for id_ in known.samples}:
        across = len(samples.intersection(map(_key, cells.names)))
        if across and across > len(samples.intersection(map(_key, cells.as_written(0)))):
            return True
    header = Lookup(cells.names)
    if not known.features or any(header.find(name) is not None for name in known.features):
        return False
    first = Lookup(cells.as_written(0).tolist())
    return any(first.find(name) is not None for name in known.features)


def transpose(cells: Cells, ids: Sequence[str] | None) -> Cells:
    columns = np.arange(1, len(cells.names))
    words, codes = cells.words(columns, 100)
    has_numbers = matches(words, r"[-+<>]?[\d.,]+(?:[eE][-+]?\d+)?")[codes].any(axis=1)
    if has_numbers.mean() >= 0.5:
        columns = columns[has_numbers]
    log.info("The features are in rows, named by %r.", cells.names[0])
    return TransposedCells(cells, 0, columns, ids[0] if ids else "sample_id")


class TransposedCells(Cells):
    """The first column holds the sample ids, which are the stored table's header."""

    def __init__(self, stored: Cells, naming: int, samples: np.ndarray, id_name: str) -> None:
        super().__init__([id_name, *stored.as_written(naming)], samples + 1)
        self.delimiter = stored.delimiter
        ids = pa.array([stored.names[column] for column in samples], pa.large_string())
        self._cells = pa.concat_arrays([ids, stored.text(samples)])
        self._starts = len(ids) - 1 + np.arange(len(ids)) * stored.n_rows

    def text(self, columns: Sequence[int] | np.ndarray, n_rows: int | None = None) -> pa.Array:
        at, starts = np.asarray(columns)[:, None], self._starts[:n_rows]
        return self._cells.take(np.where(at, at + starts, np.arange(len(starts))).ravel())
