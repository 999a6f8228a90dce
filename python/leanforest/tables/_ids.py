"""Which columns name the rows instead of describing them."""

import re
from collections.abc import Collection

import numpy as np

from leanforest._levels import Kind
from leanforest.tables._cells import Cells
from leanforest.tables._numbers import PADDED, matches
from leanforest.tables._text import TextBatch

_ALWAYS = re.compile(
    r"[#_]?[fi]?id|sample[ ._-]?(id|name)|row[ ._]?names|__index_level_\d+__", re.I
)
_IF_DISTINCT = re.compile(
    r"(?i:.*[ ._-]id|id[ ._-].*|sample|subject|patient|index|row|unnamed: 0|\.\.\.1)|.*[a-z]I[Dd]"
)
# In fewer rows, a category may have a different level in each by chance.
_ENOUGH_ROWS = 10


def find_ids(cells: Cells, features: Collection[int], first_is_likely: bool) -> list[int]:
    """Return the id columns, none of which is among `features`."""
    n_rows = len(cells.starts)
    candidates = np.setdiff1d(np.arange(len(cells.names)), list(features))
    worded = _starts_with_distinct_words(cells, candidates)
    ids = []
    for column, is_worded in zip(candidates.tolist(), worded.tolist(), strict=True):
        name = cells.names[column]
        is_hinted = bool(_IF_DISTINCT.fullmatch(name)) or (column == 0 and first_is_likely)
        if _ALWAYS.fullmatch(name):
            ids.append(column)
        elif is_hinted or column == 0 or (is_worded and n_rows >= _ENOUGH_ROWS):
            batch = TextBatch(cells, np.array([column]))
            if batch.is_distinct(0) and (
                batch.kind(0) is Kind.CATEGORY or _are_serial_numbers(cells, column, is_hinted)
            ):
                ids.append(column)
    return ids


def _starts_with_distinct_words(cells: Cells, columns: np.ndarray) -> np.ndarray:
    """A quick look at the first rows, which spares nearly every column a full one."""
    places = cells.starts[:_ENOUGH_ROWS, None] + cells.offsets[columns]
    encoded = cells.text.take(places.ravel()).dictionary_encode()
    codes = np.sort(encoded.indices.to_numpy().reshape(places.shape), axis=0)
    is_word = ~matches(encoded.dictionary, r"\s*[-+]?[\d.,]*(?:[eE][-+]?\d+)?\s*")
    return (np.diff(codes, axis=0) > 0).all(axis=0) & is_word[codes].any(axis=0)


def _are_serial_numbers(cells: Cells, column: int, is_hinted: bool) -> bool:
    words, codes = cells.words([column])
    if not matches(words, r"\d+").all():
        return is_hinted and bool(matches(words, r"[^\d.,+-]+\d+").all())  # such as #12
    if is_hinted or matches(words, PADDED).any():
        return True
    numbers = words.cast("float64").to_numpy()[codes[:, 0]]
    return len(numbers) >= _ENOUGH_ROWS and numbers[0] <= 1 and bool((np.diff(numbers) == 1).all())
