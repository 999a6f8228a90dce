"""Values beyond what an assay can measure, such as <0.1 and <LOD."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from leanforest._data.messages import list_names
from leanforest.tables._cells import matches

log = logging.getLogger(__name__)

BOUND = r"(?:[<>]=?|=[<>]|[≤≥⩽⩾])\s*"
_LIMIT = (
    r"(?:[lu]?lo[dq]|lld|[mi]?dl|[rq]l|oor|min|max|range|limit"
    r"|(?:detection|quanti(?:fica|ta)tion)(?: limit)?|limit of \w+)"
)
_BELOW = rf"(?i:(?:<=?|≤|below )\s*{_LIMIT}|bl?lo[dq]|b(?:dl|ld|lq|ql)|oor ?<)"
_ABOVE = rf"(?i:(?:>=?|≥|above )\s*{_LIMIT}|au?loq|a(?:lq|ql)|oor ?>)"
WORDED_LIMIT = f"{_BELOW}|{_ABOVE}"
# A bound moves by this share of itself: past a measured value that equals it, even in float32.
_STEP = 1e-6
# A word stands this share of the column's range beyond its end.
_MARGIN = 0.01
# Trees only compare, so for them this lies beyond whatever they were trained on.
_BEYOND_ANY_SPLIT = 1e30


def beyond(bounds: np.ndarray, words: pa.Array) -> np.ndarray:
    """Return numbers just past the `bounds`, on the sides that the `words` name."""
    sides = np.where(matches(words, r"=?[<≤⩽].*"), -1, 1)
    return bounds + sides * _STEP * np.where(bounds, np.abs(bounds), _STEP)


def worded_limits(words: pa.Array) -> np.ndarray:
    """Return an infinity, which `place_limits` replaces, for each word that names a limit."""
    return np.select([matches(words, _BELOW), matches(words, _ABOVE)], [-np.inf, np.inf], np.nan)


def place_limits(
    frame: pd.DataFrame, names: list[str], trained: Sequence[str] | None, is_linear: bool
) -> tuple[str, ...]:
    """Replace the infinities in these columns, and return the record of what replaced them.

    With the record of the `trained` table, a batch's own values have no say.
    """
    if not names:
        return tuple(trained or ())
    entries = (entry.split(" ", 1) for entry in trained or ())
    record = {(number[0], name): float(number[1:]) for number, name in entries}
    values = frame[names].to_numpy(np.float64, copy=True)
    for name, column in zip(names, values.T, strict=True):
        measured = column[np.isfinite(column)]
        for side, sign in (("<", -1), (">", 1)):
            if not (is_beyond := column == sign * np.inf).any():
                continue
            if trained is None:
                record[side, name] = _end_of_scale(measured, sign)
            elif is_linear and (side, name) not in record:
                raise ValueError(
                    f"column {name!r} names a limit without its number, and the model learned no "
                    f"value for one; write the number, as in {side}0.1"
                )
            column[is_beyond] = record.get((side, name), sign * _BEYOND_ANY_SPLIT)
    frame.loc[:, names] = values
    log.info("Words such as <LOD are numbers at the end of the scale in %s.", list_names(names))
    return tuple(f"{side}{number!r} {name}" for (side, name), number in record.items())


def _end_of_scale(measured: np.ndarray, sign: int) -> float:
    low, high = (measured.min(), measured.max()) if len(measured) else (1.0, 1.0)
    if sign < 0 < low:
        return 0.0
    margin = _MARGIN * ((high - low) or abs(high) or 1)
    return float(high + margin if sign > 0 else low - margin)
