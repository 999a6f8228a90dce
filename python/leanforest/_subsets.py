"""Rows and columns of a table, as the user gave it or as a `Matrix`. Dtypes are kept."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array, issparse

from leanforest._matrix import Matrix, Sparse, dense_matrix, sparse_matrix
from leanforest.genotypes import Genotypes

Positions = Sequence[int] | np.ndarray


def _indexable(X: Any) -> Any:
    if isinstance(X, Genotypes):
        return X
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame
    return X.tocsr() if issparse(X) else np.asanyarray(X)


def table_rows(X: Any, rows: np.ndarray) -> Any:
    """Return these rows of an array, sparse matrix or frame."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[rows]
    table = _indexable(X)
    return table[rows].to_native() if isinstance(table, nw.DataFrame) else table[rows]


def table_columns(X: Any, positions: Positions) -> Any:
    """Return these columns of an array, sparse matrix or frame."""
    positions = np.asarray(positions, np.int64)
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, positions]  # which keeps the index even without columns
    table = _indexable(X)
    if isinstance(table, nw.DataFrame):
        return table[:, positions.tolist()].to_native()
    return table[:, positions]


def matrix_columns(matrix: Matrix, positions: Positions) -> Matrix:
    """Return the matrix of these distinct columns, in the order given."""
    positions = np.asarray(positions, np.int64)
    if isinstance(matrix, Sparse):
        layout = csc_array if matrix.by_column else csr_array
        whole = layout((matrix.data, matrix.indices, matrix.indptr), shape=matrix[:2])
        return sparse_matrix(whole[:, positions], matrix.by_column)
    new_position = np.full(matrix.n_columns, -1, np.int64)
    new_position[positions] = np.arange(len(positions))
    parts = []
    for values, old in matrix.blocks:
        new = new_position if old is None else new_position[old]
        if (kept := np.flatnonzero(new >= 0)).size:
            parts.append((values if len(kept) == len(new) else values[:, kept], new[kept]))
    return dense_matrix(matrix.n_rows, len(positions), parts)
