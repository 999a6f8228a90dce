"""The cells below a header, held compactly and handed out by column."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanforest._data.messages import list_names
from leanforest.tables._missing import MissingCodes, is_among

# Cells are handled in batches of about this many, which bounds the temporary copies.
BATCH_CELLS = 1 << 20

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


class Cells(ABC):
    delimiter: str | None = None
    # The columns that the file itself declares to be categories, and to be numbers.
    categorical: Sequence[int] = ()
    numeric: Sequence[int] = ()
    missing = MissingCodes()

    def __init__(self, names: list[str], row_numbers: np.ndarray) -> None:
        self.names = [tidy(name) for name in names]
        # Where each row stands in the file, for messages.
        self.row_numbers, self.n_rows = row_numbers, len(row_numbers)
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"several columns are named {list_names(repeated)}")
        if not self.n_rows:
            raise ValueError("it has no rows below its header")

    @abstractmethod
    def text(self, columns: Columns, n_rows: int | None = None) -> pa.Array:
        """Return these columns' cells, one column after another, from the first `n_rows` rows."""

    def floats(self, column: int) -> np.ndarray:
        """Return the values of a column that is among `numeric`."""
        raise NotImplementedError

    def words(self, columns: Columns, n_rows: int | None = None) -> tuple[pa.Array, np.ndarray]:
        """Return the distinct texts, trimmed, and an index into them for each column and row."""
        encoded = self.text(columns, n_rows).dictionary_encode()
        codes = encoded.indices.to_numpy().reshape(len(columns), -1)
        words = pc.utf8_trim_whitespace(encoded.dictionary)
        if self.missing.words:
            words = pc.if_else(is_among(words, self.missing.words), "", words)
        return words, codes

    def as_written(self, column: int) -> np.ndarray:
        return tidy_all(pc.utf8_trim_whitespace(self.text([column])))

    def batches(self, positions: np.ndarray) -> Iterator[np.ndarray]:
        """Split an array that has an entry for each of some columns."""
        step = max(1, BATCH_CELLS // self.n_rows)
        return (positions[start : start + step] for start in range(0, len(positions), step))


class TextCells(Cells):
    """The cell of row r and column c is `cells[starts[r] + offsets[c]]`."""

    def __init__(
        self,
        names: list[str],
        row_numbers: np.ndarray,
        cells: pa.Array,
        starts: np.ndarray,
        offsets: np.ndarray,
        delimiter: str | None,
    ) -> None:
        super().__init__(names, row_numbers)
        self._cells, self._starts, self._offsets = cells, starts, offsets
        self.delimiter = delimiter

    def text(self, columns: Columns, n_rows: int | None = None) -> pa.Array:
        return self._cells.take((self._offsets[columns, None] + self._starts[:n_rows]).ravel())


class TypedCells(Cells):
    """An Arrow table. All but its numbers go through their text, and so follow the same rules."""

    def __init__(self, table: pa.Table) -> None:
        super().__init__(table.column_names, np.arange(1, table.num_rows + 1))
        self._columns, types = table.columns, list(enumerate(table.schema.types))
        self.categorical = [at for at, kind in types if pa.types.is_dictionary(kind)]
        tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        self.numeric = [at for at, kind in types if any(test(kind) for test in tests)]

    def text(self, columns: Columns, n_rows: int | None = None) -> pa.Array:
        chunks = []
        for column in columns:
            values = self._columns[column][:n_rows]
            try:
                chunks += values.cast(pa.large_string()).chunks
            except pa.ArrowException:
                raise ValueError(
                    f"column {self.names[column]!r} holds {values.type}, which no model reads; "
                    "drop it"
                ) from None
        return pa.concat_arrays(chunks).fill_null("")

    def floats(self, column: int) -> np.ndarray:
        return np.asarray(self._columns[column], np.float64)
