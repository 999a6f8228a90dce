"""One view of arrays, genotypes, pandas frames and the frames that narwhals reads."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.utils import check_array

from leanforest._calls import Calls
from leanforest._columns import Column, is_plain_number
from leanforest._limits import check_size
from leanforest._matrix import Part, Values, take_columns
from leanforest._names import list_names
from leanforest.genotypes import Genotypes

# Numeric 2-D arrays with the training position of each column, and all other columns by position.
Parts = tuple[list[Part], dict[int, Column]]

# Up to this many columns of a dtype are viewed one by one; more are converted in a single call.
_FEW_COLUMNS = 64
# In a frame this short, copying a column costs less than the calls that view it.
_SHORT_FRAME = 4096


class Table:
    """A dense input. `labels` are its raw column names, or None if it has none."""

    shape: tuple[int, int]
    labels: tuple[Any, ...] | None = None
    # For genotypes, each column's record as `_variants` describes it; empty for a covariate.
    variants: tuple[str, ...] | None = None

    def column(self, index: int) -> Column:
        raise NotImplementedError

    def split(self, positions: np.ndarray) -> Parts:
        """Sort out the columns, given the training position of each; -1 skips a column."""
        raise NotImplementedError


class _ArrayTable(Table):
    def __init__(self, array: Values) -> None:
        self.array = array
        self.shape = array.shape[0], array.shape[1]

    def column(self, index: int) -> Column:
        return self.array[:, index]

    def split(self, positions: np.ndarray) -> Parts:
        if self.array.dtype.kind in "biuf":
            return take_columns(self.array, positions), {}
        return [], {p: self.column(i) for i, p in enumerate(positions.tolist()) if p >= 0}


class _PandasTable(Table):
    """Reads the frame's own blocks: no public call gives them without a copy or a step per
    column."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.shape = frame.shape
        check_size(*self.shape)
        self.labels = tuple(np.asarray(frame.columns).tolist())

    def column(self, index: int) -> Column:
        return _unwrap(self.frame._mgr.iget_values(index))

    def split(self, positions: np.ndarray) -> Parts:
        numeric, others = [], {}
        for block in self.frame._mgr.blocks:
            values, targets = block.values, positions[block.mgr_locs.as_array]
            if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
                numeric += take_columns(values.T, targets)
                continue
            for row, position in enumerate(targets.tolist()):
                if position >= 0:
                    others[position] = _unwrap(values[row] if values.ndim == 2 else values)
        return numeric, others


def _unwrap(values: Any) -> Column:
    if isinstance(values.dtype, pd.ArrowDtype):
        return nw.from_native(values.__arrow_array__(), series_only=True)
    return np.asarray(values) if isinstance(values.dtype, pd.SparseDtype) else values


class _GenotypeTable(Table):
    def __init__(self, genotypes: Genotypes) -> None:
        self.calls, self.is_variant = genotypes._calls, genotypes._is_variant
        self.variants_before = np.cumsum(self.is_variant) - self.is_variant
        self.covariates = _PandasTable(genotypes._covariates)
        self.shape = genotypes.shape
        self.labels = tuple(genotypes._names.tolist())
        self.variants = tuple(genotypes._records.tolist())

    def column(self, index: int) -> Column:
        variants_before = int(self.variants_before[index])
        if self.is_variant[index]:
            return self.calls[:, variants_before]
        return self.covariates.column(index - variants_before)

    def split(self, positions: np.ndarray) -> Parts:
        numeric, others = self.covariates.split(positions[~self.is_variant])
        if self.is_variant.any():
            numeric += take_columns(self.calls, positions[self.is_variant])
        return numeric, others


class _NarwhalsTable(Table):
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


def open_table(X: Any, min_columns: int = 1) -> Table:
    """Wrap any dense input, refusing a wrong shape."""
    table: Table
    if isinstance(X, pd.DataFrame):
        table = _PandasTable(X)
    elif isinstance(X, Calls):
        table = _ArrayTable(X)
    elif isinstance(X, Genotypes):
        table = _GenotypeTable(X)
    elif isinstance(X, np.ndarray | list | tuple):
        table = _ArrayTable(_as_array(X, min_columns))
    else:
        pyarrow = nw.dependencies.get_pyarrow()  # None unless the user has imported it
        if pyarrow is not None and isinstance(X, pyarrow.RecordBatch):
            X = pyarrow.Table.from_batches([X])
        if nw.dependencies.is_pyarrow_table(X):
            feature_names(tuple(X.column_names))  # one error for duplicates in every library
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError("X is a lazy frame; collect it first.")
        if isinstance(frame, nw.DataFrame):
            table = _NarwhalsTable(frame)
        else:
            table = _ArrayTable(_as_array(X, min_columns))
    check_shape(table.shape, min_columns)
    return table


def check_shape(shape: Sequence[int], min_columns: int = 1) -> None:
    """Refuse a shape that is too large, empty or not 2-D, in words that scikit-learn expects."""
    if len(shape) != 2:
        raise ValueError(
            f"X must be a 2D table of rows and columns, but has shape {tuple(shape)}. Reshape your "
            "data, with reshape(-1, 1) for one feature or reshape(1, -1) for one row."
        )
    if shape[0] == 0 or shape[1] < min_columns:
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
