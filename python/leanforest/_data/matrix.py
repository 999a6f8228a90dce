"""The two numeric layouts that the Rust core reads, by attribute."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from leanforest import _core
from leanforest._data.calls import Calls
from leanforest._public import set_module

# A 2-D array, or calls that are indexed like one.
Values = np.ndarray | Calls
# Values, and the training position of each of their columns (None: all, in order).
Block = tuple[Values, np.ndarray | None]
Part = tuple[Values, np.ndarray]
Positions = Sequence[int] | np.ndarray

_CORE_DTYPES = frozenset(map(np.dtype, ["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8"]))

# Up to this many blocks, views of the user's memory are cheaper than one gathered copy.
_MAX_VIEWS = 512


@set_module("leanforest.pickles")
class Dense(NamedTuple):
    """Columns spread over aligned, native-endian blocks with any strides.

    NaN is missing, and so is -1 in a categorical column. At prediction, columns that the
    model does not need may be in no block.
    """

    n_rows: int
    n_columns: int
    blocks: list[Block]


@set_module("leanforest.pickles")
class Sparse(NamedTuple):
    """A CSC (`by_column`) or CSR matrix whose lines have sorted, distinct indices."""

    n_rows: int
    n_columns: int
    by_column: bool
    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32
    data: np.ndarray  # float64

    def by_rows(self) -> Sparse:
        return sparse_matrix(to_scipy(self), by_column=False) if self.by_column else self


Matrix = Dense | Sparse


def core_array(values: Values) -> Values:
    """Return a 2-D numeric array as the core can read it, copying only if it must."""
    if isinstance(values, Calls):
        return values
    dtype = values.dtype
    if dtype in _CORE_DTYPES:
        row_step, column_step = values.strides
        if values.flags.aligned and not (row_step % dtype.itemsize or column_step % dtype.itemsize):
            return values
        return values.copy()
    if dtype.kind == "b":
        return values.view(np.uint8)
    native = dtype.newbyteorder("=")
    if native in _CORE_DTYPES:
        return values.astype(native)
    return values.astype(np.float32 if native == np.float16 else np.float64)


def as_part(column: np.ndarray, position: int) -> Part:
    return column[:, None], np.array([position], np.int64)


def wanted_parts(values: Values, positions: np.ndarray) -> list[Part]:
    """Return the columns whose position is not negative, as views unless they are scattered."""
    kept = positions >= 0
    if np.count_nonzero(kept) == len(kept):
        return [(values, positions)]
    runs = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
    if len(runs) > (1 if isinstance(values, Calls) else _MAX_VIEWS):
        return [(values[:, kept], positions[kept])]
    return [(values[:, start:end], positions[start:end]) for start, end in runs.tolist()]


def dense_matrix(n_rows: int, n_columns: int, parts: Sequence[Part]) -> Dense:
    """Assemble numeric arrays and their positions; very many of mixed dtype are grouped."""
    parts = [(core_array(values), positions) for values, positions in parts]
    if len(parts) > _MAX_VIEWS:
        groups: dict[np.dtype, list[tuple[np.ndarray, np.ndarray]]] = {}
        for values, positions in parts:
            if not isinstance(values, Calls):
                groups.setdefault(values.dtype, []).append((values, positions))
        if len(groups) > 1:
            parts = [part for part in parts if isinstance(part[0], Calls)] + [
                (np.vstack([values.T for values, _ in group]).T, np.hstack([p for _, p in group]))
                for group in groups.values()
            ]
    return Dense(n_rows, n_columns, list(parts))


def sparse_matrix(X: Any, by_column: bool) -> Sparse:
    """Convert any 2-D scipy sparse container, leaving it unchanged."""
    compressed = X.tocsc() if by_column else X.tocsr()
    if not compressed.has_canonical_format:
        compressed = compressed.copy()
        compressed.sum_duplicates()
    stored = compressed.indptr[-1]
    return Sparse(
        int(X.shape[0]),
        int(X.shape[1]),
        by_column,
        np.require(compressed.indptr, np.int64, ["C", "A"]),
        np.require(compressed.indices[:stored], np.int32, ["C", "A"]),
        np.require(compressed.data[:stored], np.float64, ["C", "A"]),
    )


def matrix_columns(matrix: Matrix, positions: Positions) -> Matrix:
    """Return the matrix of these distinct columns, in the order given."""
    positions = np.asarray(positions, np.int64)
    if isinstance(matrix, Sparse):
        return sparse_matrix(to_scipy(matrix)[:, positions], matrix.by_column)
    new_position = np.full(matrix.n_columns, -1, np.int64)
    new_position[positions] = np.arange(len(positions))
    parts = []
    for values, old in matrix.blocks:
        new = new_position if old is None else new_position[old]
        if (kept := np.flatnonzero(new >= 0)).size:
            parts.append((values if len(kept) == len(new) else values[:, kept], new[kept]))
    return dense_matrix(matrix.n_rows, len(positions), parts)


def matrix_rows(matrix: Matrix, rows: np.ndarray | slice) -> Matrix:
    if isinstance(matrix, Sparse):
        return sparse_matrix(to_scipy(matrix)[rows], matrix.by_column)
    n_rows = len(range(matrix.n_rows)[rows] if isinstance(rows, slice) else rows)
    return Dense(n_rows, matrix.n_columns, [(values[rows], at) for values, at in matrix.blocks])


def to_scipy(matrix: Sparse) -> csc_array | csr_array:
    layout = csc_array if matrix.by_column else csr_array
    return layout((matrix.data, matrix.indices, matrix.indptr), shape=matrix[:2])


def column_values(matrix: Matrix, position: int) -> np.ndarray:
    """Return a float64 copy of one column. A categorical column gives its codes, -1 included."""
    column = np.empty((matrix.n_rows, 1))
    _core.read_columns(matrix, column, [position])
    return column[:, 0]
