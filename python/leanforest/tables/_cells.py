"""The cells below a header, held compactly and handed out by column."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanforest._data.levels import Kind
from leanforest._data.missing_codes import NO_CODES

# Cells are handled in batches of about this many, which bounds the temporary copies.
BATCH_CELLS = 1 << 20
# What the column of row names is called when its header is empty.
ROW_NAMES = "rownames"

Columns = Sequence[int] | np.ndarray


def tidy(text: str) -> str:
    """macOS stores accents as separate characters, which must not make another name or level."""
    return unicodedata.normalize("NFC", text.strip().lstrip("\ufeff"))


def tidy_all(trimmed: pa.Array) -> np.ndarray:
    texts = trimmed.to_numpy(zero_copy_only=False)
    accented = ~pc.string_is_ascii(trimmed).to_numpy(zero_copy_only=False)
    texts[accented] = [tidy(text) for text in texts[accented]]
    return texts


def matches(words: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(words, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def is_among(words: pa.Array, spellings: Sequence[str]) -> np.ndarray:
    """Compare in any letter case."""
    lower = (
        pc.ascii_lower if all(map(str.isascii, filter(str.isalpha, spellings))) else pc.utf8_lower
    )
    known = lower(pa.array(spellings, words.type))
    return pc.is_in(lower(words), known).to_numpy(zero_copy_only=False)


class Cells(ABC):
    delimiter: str | None = None
    codes = NO_CODES
    # Whether the format itself has features in rows.
    has_features_in_rows = False

    def __init__(self, names: list[str], row_numbers: np.ndarray) -> None:
        self.names = [tidy(name) for name in names]
        # Where each row stands in the file, for messages.
        self.row_numbers, self.n_rows = row_numbers, len(row_numbers)
        if not self.n_rows:
            raise ValueError("it has no rows below its header")
        # The columns that the file itself declares to be ids, categories and numbers.
        self.index: list[int] = []
        self.categorical: list[int] = []
        self.numeric: list[int] = []
        # The kinds that it declares for other columns.
        self.kinds: dict[int, Kind] = {}
        # What it says of each column, apart from the table; and the columns read only by name.
        self.descriptions: dict[str, np.ndarray] = {}
        self.optional: list[int] = []

    @abstractmethod
    def text(self, columns: Columns, n_rows: int | None = None) -> pa.Array:
        """Return these columns' cells, one column after another, from the first `n_rows` rows."""

    def floats(self, column: int) -> np.ndarray:
        """Return the values of a column that is among `numeric`."""
        raise NotImplementedError

    def times(self, column: int) -> np.ndarray:
        """Return the values of a column that is of dates or durations by `kinds`."""
        raise NotImplementedError

    def place(self, column: int, row: int) -> str:
        """Say where a cell stands in the file."""
        return f"row {self.row_numbers[row]}, column {self.names[column]!r}"

    def words(self, columns: Columns, n_rows: int | None = None) -> tuple[pa.Array, np.ndarray]:
        """Return the distinct texts, trimmed, and an index into them for each column and row.

        The user's codes for a missing value come out empty.
        """
        encoded = self.text(columns, n_rows).dictionary_encode()
        words = pc.utf8_trim_whitespace(encoded.dictionary)
        if self.codes.given:
            words = pc.if_else(is_among(words, self.codes.given), "", words)
        return words, encoded.indices.to_numpy().reshape(len(columns), -1)

    def as_written(self, column: int) -> np.ndarray:
        return tidy_all(pc.utf8_trim_whitespace(self.text([column])))

    def batches(self, positions: np.ndarray) -> Iterator[np.ndarray]:
        """Split an array that has an entry for each of some columns."""
        step = max(1, BATCH_CELLS // self.n_rows)
        return (positions[start : start + step] for start in range(0, len(positions), step))


class TextCells(Cells):
    """The cell of row r and column c is `cells[starts[r] + offsets[c]]`."""

    # If some rows end early, as in a sheet, each one's number of cells.
    lengths: np.ndarray | None = None

    def __init__(
        self,
        names: list[str],
        row_numbers: np.ndarray,
        cells: pa.Array,
        starts: np.ndarray,
        offsets: np.ndarray,
    ) -> None:
        super().__init__(names, row_numbers)
        self._cells, self._starts, self._offsets = cells, starts, offsets

    def text(self, columns: Columns, n_rows: int | None = None) -> pa.Array:
        offsets = self._offsets[columns, None]
        indices = (offsets + self._starts[:n_rows]).ravel()
        if self.lengths is None:
            return self._cells.take(indices)
        is_absent = (offsets >= self.lengths[:n_rows]).ravel()
        return self._cells.take(pa.array(indices, mask=is_absent)).fill_null("")
