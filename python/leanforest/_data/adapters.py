"""One view of every dense table: arrays, pandas frames and the frames that narwhals reads.

Another kind of table, such as genotypes, subclasses `TableAdapter` and calls `register_adapter`.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import scipy.sparse

from leanforest._compat import pandas_blocks, pandas_column
from leanforest._data.calls import Calls
from leanforest._data.columns import Column, is_plain_number
from leanforest._data.matrix import Part, Positions, Values, wanted_parts
from leanforest._data.messages import list_names
from leanforest._data.missing_codes import NO_CODES, MissingCodes
from leanforest._data.schema import Schema
from leanforest._data.size_limits import check_size

# Numeric 2-D arrays with the training position of each column, and all other columns by position.
Parts = tuple[list[Part], dict[int, Column]]

# Up to this many columns of a dtype are viewed one by one; more are converted in a single call.
_FEW_COLUMNS = 64
# In a frame this short, copying a column costs less than the calls that view it.
_SHORT_FRAME = 4096


class TableAdapter(ABC):
    """A dense X."""

    shape: tuple[int, int]

    @cached_property
    def labels(self) -> tuple[Any, ...] | None:
        """The raw column names."""
        return None

    @cached_property
    def variants(self) -> tuple[str, ...] | None:
        """For genotypes, each column's `Variant` as a record; empty for a covariate."""
        return None

    @cached_property
    def missing_codes(self) -> MissingCodes:
        """The codes that were read as missing values."""
        return NO_CODES

    @abstractmethod
    def column(self, index: int) -> Column: ...

    @abstractmethod
    def split(self, positions: np.ndarray) -> Parts:
        """Sort out the columns, given the training position of each; -1 skips a column."""

    @abstractmethod
    def take_rows(self, rows: np.ndarray) -> Any:
        """Return a table of the user's own kind, with its dtypes."""

    @abstractmethod
    def take_columns(self, positions: np.ndarray) -> Any:
        """Return a table of the user's own kind, with its dtypes."""

    def aligned(self, schema: Schema, needed: np.ndarray | None, owner: str) -> TableAdapter:
        """Return a table whose needed columns are named and coded as they were in training."""
        return self

    def training_block(self, schema: Schema) -> Values | None:
        """Return all columns as one block, if they are known at once to be the schema's."""
        return None

    def to_pandas(self) -> pd.DataFrame:
        labels = self.labels or range(self.shape[1])
        return pd.DataFrame({label: self.column(at) for at, label in enumerate(labels)})


class _ArrayAdapter(TableAdapter):
    def __init__(self, array: Values, given: Any = None) -> None:
        self.array = array
        self.shape = array.shape[0], array.shape[1]
        self._given = given if isinstance(given, np.ndarray) else array  # a mask is kept

    def column(self, index: int) -> Column:
        return self.array[:, index]

    def split(self, positions: np.ndarray) -> Parts:
        if self.array.dtype.kind in "biuf":
            return wanted_parts(self.array, positions), {}
        return [], {p: self.column(i) for i, p in enumerate(positions.tolist()) if p >= 0}

    def take_rows(self, rows: np.ndarray) -> Values:
        return self._given[rows]

    def take_columns(self, positions: np.ndarray) -> Values:
        return self._given[:, positions]


class PandasAdapter(TableAdapter):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.shape = frame.shape
        check_size(*self.shape)
        self.labels = tuple(np.asarray(frame.columns).tolist())

    @cached_property
    def missing_codes(self) -> MissingCodes:
        return MissingCodes.of(self.frame)

    def column(self, index: int) -> Column:
        return _unwrap(pandas_column(self.frame, index))

    def split(self, positions: np.ndarray) -> Parts:
        numeric, others = [], {}
        for values, indices in pandas_blocks(self.frame):
            targets = positions[indices]
            if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
                numeric += wanted_parts(values.T, targets)
                continue
            for row, position in enumerate(targets.tolist()):
                if position >= 0:
                    others[position] = _unwrap(values[row] if values.ndim == 2 else values)
        return numeric, others

    def take_rows(self, rows: np.ndarray) -> pd.DataFrame:
        return self.frame.iloc[rows]

    def take_columns(self, positions: np.ndarray) -> pd.DataFrame:
        return self.frame.iloc[:, positions]  # which keeps the index even without columns

    def to_pandas(self) -> pd.DataFrame:
        return self.frame


def _unwrap(values: Any) -> Column:
    if isinstance(values.dtype, pd.ArrowDtype):
        return nw.from_native(values.__arrow_array__(), series_only=True)
    return np.asarray(values) if isinstance(values.dtype, pd.SparseDtype) else values


class _NarwhalsAdapter(TableAdapter):
    def __init__(self, frame: nw.DataFrame) -> None:
        self.frame = frame
        self.shape = frame.shape
        self.labels: tuple[Any, ...] = tuple(frame.columns)

    def column(self, index: int) -> Column:
        return self.frame.get_column(self.labels[index])

    def split(self, positions: np.ndarray) -> Parts:
        wanted = np.flatnonzero(positions >= 0).tolist()
        few = 2 if self.shape[0] <= _SHORT_FRAME else _FEW_COLUMNS
        if len(wanted) <= few:
            return [], {int(positions[index]): self.column(index) for index in wanted}
        dtypes = self.frame.schema.dtypes()
        groups: dict[type, list[int]] = {}
        for index in wanted:
            groups.setdefault(type(dtypes[index]), []).append(index)
        numeric: list[Part] = []
        others = {}
        for group in groups.values():
            dtype = dtypes[group[0]]
            if len(group) > few and is_plain_number(dtype):
                whole = len(group) == self.shape[1]
                values = (self.frame if whole else self.frame[:, group]).to_numpy()
                # Nulls turn integers into floats, which would hide that large ones have merged.
                if values.dtype.kind != "f" or not isinstance(dtype, nw.Int64 | nw.UInt64):
                    numeric.append((values, positions[group]))
                    continue
            others.update({int(positions[index]): self.column(index) for index in group})
        return numeric, others

    def take_rows(self, rows: np.ndarray) -> Any:
        return self.frame[rows].to_native()

    def take_columns(self, positions: np.ndarray) -> Any:
        return self.frame[:, positions.tolist()].to_native()


_ADAPTERS: dict[type, Callable[[Any], TableAdapter]] = {
    pd.DataFrame: PandasAdapter,
    Calls: _ArrayAdapter,
}


def register_adapter(container: type, adapter: Callable[[Any], TableAdapter]) -> None:
    _ADAPTERS[container] = adapter


def adapt(X: Any, min_columns: int = 1) -> TableAdapter:
    """Wrap any dense X, refusing a wrong shape."""
    table = _adapter(X, min_columns)
    check_shape(table.shape, min_columns)
    return table


def _adapter(X: Any, min_columns: int) -> TableAdapter:
    for container, adapter in _ADAPTERS.items():
        if isinstance(X, container):
            return adapter(X)
    if not isinstance(X, np.ndarray | list | tuple):
        pyarrow = nw.dependencies.get_pyarrow()  # None unless the user has imported it
        if pyarrow is not None and isinstance(X, pyarrow.RecordBatch):
            X = pyarrow.Table.from_batches([X])
        if nw.dependencies.is_pyarrow_table(X):
            feature_names(tuple(X.column_names))  # one error for duplicates in every library
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError("X is a lazy frame; collect it first.")
        if isinstance(frame, nw.DataFrame):
            return _NarwhalsAdapter(frame)
    return _ArrayAdapter(_as_array(X, min_columns), X)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Return these rows of any X, sparse too, as a table of the same kind."""
    return X.tocsr()[rows] if scipy.sparse.issparse(X) else adapt(X, 0).take_rows(rows)


def take_columns(X: Any, positions: Positions) -> Any:
    """Return these columns of any X, sparse too, as a table of the same kind."""
    at = np.asarray(positions, np.int64)
    return X.tocsr()[:, at] if scipy.sparse.issparse(X) else adapt(X, 0).take_columns(at)


def check_shape(shape: Sequence[int], min_columns: int = 1) -> None:
    """Refuse a shape that is too large, empty or not 2-D, in words that scikit-learn expects."""
    if len(shape) != 2:
        raise ValueError(
            f"X must be a 2D table of rows and columns, but has shape {tuple(shape)}. Reshape your "
            "data, with reshape(-1, 1) for one feature or reshape(1, -1) for one row."
        )
    if shape[0] == 0 or shape[1] < min_columns:
        from sklearn.utils import check_array  # slow to import, and reading files needs none of it

        check_array(np.broadcast_to(0.0, shape), ensure_all_finite=False, input_name="X")
    check_size(*shape)


def check_sparse(X: scipy.sparse.sparray, min_columns: int = 1) -> None:
    check_shape(X.shape, min_columns)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")


def _as_array(X: Any, min_columns: int) -> np.ndarray:
    array = np.asarray(X)
    if array.dtype.kind in "SU" and isinstance(X, list | tuple):
        array = np.array(X, dtype=object)  # keep the numbers that numpy turned into text
    check_shape(array.shape, min_columns)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if array.dtype.kind == "V":
        raise TypeError("X is a structured array; pass a data frame or a plain array.")
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        if array.dtype.kind in "biuf":
            array = array.astype(np.result_type(array.dtype, np.float32))
        else:
            array = array.astype(array.dtype if array.dtype.kind in "Mm" else object)
        array[X.mask] = None  # stored as NaN or NaT where the dtype has one
    return array


def feature_names(labels: tuple[Any, ...] | None) -> tuple[str, ...] | None:
    """Return the labels if all are strings, and None if none is."""
    if not labels:
        return None
    types = set(map(type, labels))
    if types != {str}:
        are_text = [issubclass(each, str) for each in types]
        if not any(are_text):
            return None
        if not all(are_text):
            raise TypeError(
                "Feature names are only supported if all input features have string names, but X "
                f"has names of types {sorted(each.__name__ for each in types)}. Convert them, for "
                "example with X.columns = X.columns.astype(str)."
            )
        labels = tuple(map(str.__str__, labels))
    if len(set(labels)) < len(labels):
        repeated = [name for name, count in Counter(labels).items() if count > 1]
        raise ValueError(f"X has duplicate column names: {list_names(repeated)}.")
    return labels
