"""Which columns name the rows instead of describing them."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from leanforest._data.levels import Kind
from leanforest._io.samples import IdColumn, is_id_name, suggests_counter, suggests_id
from leanforest._io.spellings import count_shared
from leanforest.tables._cells import Cells, matches
from leanforest.tables._numbers import PADDED
from leanforest.tables._text import TextBatch

# In fewer rows, a category may have a different level in each by chance.
_ENOUGH_ROWS = 10
# Ids stand near the front, and among thousands of counts some would look like them by chance.
_LEADING_COLUMNS = 30


def find_ids(
    cells: Cells, features: Collection[int], first_is_likely: bool, samples: Collection[str] = ()
) -> list[int]:
    """Return the id columns, none of which is among `features`. `samples` are known ids."""
    candidates = np.setdiff1d(np.arange(len(cells.names)), list(features))
    worded = _starting_with_distinct_words(cells, np.setdiff1d(candidates, cells.numeric))
    ids, counters = [], []
    for column in candidates.tolist():
        name = cells.names[column]
        is_hinted = suggests_id(name) or (column == 0 and first_is_likely)
        if suggests_counter(name):
            counters.append(column)
        if is_id_name(name):
            ids.append(column)
        elif is_hinted or column == 0 or (column in worded and cells.n_rows >= _ENOUGH_ROWS):
            if _starts_with_fractions(cells, column):
                continue
            batch = TextBatch(cells, np.array([column]))
            if batch.is_distinct(0) and (
                batch.kind(0) is Kind.CATEGORY or _are_serial_numbers(cells, column, is_hinted)
            ):
                ids.append(column)
    ids += [at for at in counters if at not in ids and _are_row_numbers(cells, at, ids)]
    if samples and all(_numbers_the_rows(cells, column) for column in ids):
        others = np.setdiff1d(candidates[:_LEADING_COLUMNS], ids).tolist()
        ids += [column for column in others if _holds_samples(cells, column, samples)]
    return sorted(ids)


def _are_row_numbers(cells: Cells, column: int, ids: list[int]) -> bool:
    """No and X may be features too. A counter stands in front, or has few gaps; X needs an id."""
    words = cells.words([column])[0]
    if len(words) < max(cells.n_rows, _ENOUGH_ROWS) or not matches(words, r"\d+").all():
        return False
    is_leading = all(before in ids for before in range(column))
    if cells.names[column].startswith("X"):
        return is_leading and bool(ids)
    return is_leading or words.cast("float64").to_numpy().max() <= 2 * cells.n_rows


def _numbers_the_rows(cells: Cells, column: int) -> bool:
    return IdColumn(cells.names[column], pd.Series(cells.as_written(column))).is_counter


def _holds_samples(cells: Cells, column: int, samples: Collection[str]) -> bool:
    """Numbers under a name such as "animal" are ids if nearly all are known as such."""
    if cells.n_rows < _ENOUGH_ROWS or _starts_with_fractions(cells, column):
        return False
    written = set(cells.as_written(column).tolist())
    is_distinct = len(written) == cells.n_rows
    return is_distinct and count_shared(samples, written) >= 0.9 * min(len(samples), cells.n_rows)


def _starting_with_distinct_words(cells: Cells, columns: np.ndarray) -> set[int]:
    """A quick look at the first rows, which spares nearly every column a full one."""
    if not len(columns):
        return set()
    words, codes = cells.words(columns, _ENOUGH_ROWS)
    is_word = ~matches(words, r"[-+]?[\d.,]*(?:[eE][-+]?\d+)?")
    are_distinct = np.diff(np.sort(codes)).all(axis=1)
    return set(columns[are_distinct & is_word[codes].any(axis=1)].tolist())


def _starts_with_fractions(cells: Cells, column: int) -> bool:
    return bool(matches(cells.text([column], _ENOUGH_ROWS), r"-?\d+[.,]\d+").all())


def _are_serial_numbers(cells: Cells, column: int, is_hinted: bool) -> bool:
    words, codes = cells.words([column])
    if not matches(words, r"\d+").all():
        return is_hinted and bool(matches(words, r"[^\d.,+-]+\d+").all())  # such as #12
    if is_hinted or matches(words, PADDED).any():
        return True
    numbers = words.cast("float64").to_numpy()[codes[0]]
    return len(numbers) >= _ENOUGH_ROWS and numbers[0] <= 1 and bool((np.diff(numbers) == 1).all())
