"""Products with the matrix Z of all terms, which is read tile by tile and never held whole."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import iadd

import numpy as np
from scipy.sparse import csc_array

from leanforest._base.runner import Runner
from leanforest._data.matrix import Matrix, Sparse, matrix_rows, to_scipy
from leanforest.blend._terms import TILE_CELLS, Terms, spans
from leanforest.blend._threads import in_threads

# A tile's product costs as much to add as to compute, unless the tile is wide.
_GRAM_CELLS, _WIDE_CELLS = 1 << 21, 1 << 19


class Design:
    def __init__(self, matrix: Matrix, terms: Terms, runner: Runner) -> None:
        self.matrix, self.terms, self._runner = matrix, terms, runner
        self.n_rows, self.n_terms = matrix.n_rows, terms.count

    def by_rows[Result](
        self, function: Callable[[slice, np.ndarray], Result], cells: int = TILE_CELLS
    ) -> Iterator[Result]:
        """Call `function` with each span of rows and its part of Z."""
        tiles, matrix = spans(self.n_rows, self.n_terms, cells), self.matrix
        if isinstance(matrix, Sparse) and len(tiles) > 1:
            matrix = matrix.by_rows()

        def call(rows: slice) -> Result:
            part = matrix if len(tiles) == 1 else matrix_rows(matrix, rows)
            return function(rows, self.terms.read(part, self._runner))

        return in_threads(call, tiles, self._runner.threads())

    def _by_terms[Result](
        self, function: Callable[[slice, np.ndarray], Result], cells: int = TILE_CELLS
    ) -> Iterator[Result]:
        def call(terms: slice) -> Result:
            return function(terms, self.terms.take(terms).read(self.matrix, self._runner))

        return in_threads(call, spans(self.n_terms, self.n_rows, cells), self._runner.threads())

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        if self.n_rows >= self.n_terms:
            return np.vstack(list(self.by_rows(lambda _, Z: Z @ coefficients)))
        return reduce(iadd, self._by_terms(lambda terms, Z: Z @ coefficients[terms]))

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        if self.n_rows >= self.n_terms:
            return reduce(iadd, self.by_rows(lambda rows, Z: Z.T @ values[rows]))
        return np.vstack(list(self._by_terms(lambda _, Z: Z.T @ values)))

    def term_gram(self, weights: np.ndarray) -> np.ndarray:
        """Return Z'WZ."""

        def gram(rows: slice, Z: np.ndarray) -> np.ndarray:
            Z = Z * np.sqrt(weights[rows, None])
            return Z.T @ Z

        return reduce(iadd, self.by_rows(gram, _GRAM_CELLS))

    def row_gram(self) -> np.ndarray:
        """Return ZZ'."""
        cells = max(_GRAM_CELLS, self.n_rows**2 // 2)
        return reduce(iadd, self._by_terms(lambda _, Z: Z @ Z.T, cells))

    def row_gram_times(self, values: np.ndarray) -> np.ndarray:
        """Return ZZ' times the values, in one pass."""
        return reduce(iadd, self._by_terms(lambda _, Z: Z @ (Z.T @ values), _WIDE_CELLS))


class _SparseDesign(Design):
    """Z is a sparse matrix plus the same row, that of zeros standardized, in every row."""

    def __init__(self, matrix: Sparse, terms: Terms, runner: Runner) -> None:
        super().__init__(matrix, terms, runner)
        cells = to_scipy(matrix).tocsc()[:, terms.features]
        owners = np.repeat(np.arange(terms.count), np.diff(cells.indptr))
        if (is_infinite := np.isinf(cells.data)).any():
            raise runner.infinity_error(terms.features[owners[is_infinite.argmax()]])
        self._zeros = terms.standardize(np.zeros(terms.count))
        values = terms.take(owners).standardize(cells.data.copy()) - self._zeros[owners]
        self._cells = csc_array((values, cells.indices, cells.indptr), cells.shape)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return self._cells @ coefficients + self._zeros @ coefficients

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return self._cells.T @ values + np.outer(self._zeros, values.sum(axis=0))

    def row_gram_times(self, values: np.ndarray) -> np.ndarray:
        return self.times(self.transposed_times(values))

    def row_gram(self) -> np.ndarray:
        crossed = self._cells @ self._zeros + self._zeros @ self._zeros / 2
        return (self._cells @ self._cells.T).toarray() + crossed + crossed[:, None]


class ArrayDesign(Design):
    """A centred Z that is in memory already."""

    def __init__(self, Z: np.ndarray, terms: Terms | None = None) -> None:
        self._Z, (self.n_rows, self.n_terms) = Z, Z.shape
        if terms is not None:
            self.terms = terms

    def by_rows[Result](
        self, function: Callable[[slice, np.ndarray], Result], cells: int = TILE_CELLS
    ) -> Iterator[Result]:
        yield function(slice(0, self.n_rows), self._Z)

    def _by_terms[Result](
        self, function: Callable[[slice, np.ndarray], Result], cells: int = TILE_CELLS
    ) -> Iterator[Result]:
        yield function(slice(0, self.n_terms), self._Z)


def design_of(matrix: Matrix, terms: Terms, runner: Runner) -> Design:
    if matrix.n_rows * terms.count <= TILE_CELLS:
        return ArrayDesign(terms.read(matrix, runner), terms)
    if isinstance(matrix, Sparse):
        return _SparseDesign(matrix, terms, runner)
    return Design(matrix, terms, runner)
