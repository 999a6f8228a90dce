"""Genotype calls at two bits each, as a block of a `Matrix`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leanforest import _core
from leanforest._public import set_module


def is_everything(key: Any) -> bool:
    return key is Ellipsis or (isinstance(key, slice) and key == slice(None))


@set_module("leanforest.pickles")
@dataclass(frozen=True, eq=False)
class Calls:
    """Indexed like a 2-D array of samples by variants, but the result is a view of `packed`.

    The core reads the fields by name, and alone knows how `packed` is coded.
    """

    packed: np.ndarray  # uint8, a line for each stored variant
    n_rows: int
    samples: np.ndarray | None  # uint32: each row's place in a line; None if that is the row
    lines: np.ndarray  # uint32: each column's line
    swapped: np.ndarray  # bool: whether the column counts the other allele

    dtype = np.dtype(np.float32)

    @staticmethod
    def whole(packed: np.ndarray, n_rows: int) -> Calls:
        lines = np.arange(len(packed), dtype=np.uint32)
        return Calls(packed, n_rows, None, lines, np.zeros(len(packed), bool))

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.lines)

    def __getitem__(self, key: Any) -> Any:
        """Rows and columns are chosen independently. A single column comes as an array."""
        rows, columns = key if isinstance(key, tuple) else (key, ...)
        if isinstance(columns, int | np.integer):
            return np.asarray(self[rows, [columns]])[:, 0]
        view = self
        if not is_everything(rows):
            stored = np.arange(self.n_rows) if self.samples is None else self.samples
            samples = stored[rows].astype(np.uint32)
            view = replace(view, n_rows=len(samples), samples=samples)
        if not is_everything(columns):
            lines, swapped = self.lines[columns].copy(), self.swapped[columns].copy()
            view = replace(view, lines=lines, swapped=swapped)
        return view

    def swap(self, columns: np.ndarray) -> Calls:
        """Count the other allele in the columns that the mask marks."""
        return replace(self, swapped=self.swapped ^ columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("Packed calls cannot be viewed as an array without a copy.")
        wanted = np.dtype(self.dtype if dtype is None else dtype)
        values = np.empty(self.shape, wanted if wanted == np.float64 else self.dtype, order="F")
        _core.read_columns(self, values)
        return values.astype(wanted, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the lines in view are pickled."""
        packed, lines = self.packed, self.lines
        if len(lines) < len(packed):
            packed, lines = packed[lines], np.arange(len(lines), dtype=np.uint32)
        return Calls, (packed, self.n_rows, self.samples, lines, self.swapped)
