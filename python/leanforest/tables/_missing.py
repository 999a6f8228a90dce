"""The words and numbers that stand for a missing value."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from numbers import Real

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "na", "n/a", "nan", "null", "<na>", "#n/a", "#na")
# Among text these may well be levels, such as a strand or a treatment.
MISSING_NUMBER = (
    *MISSING,
    *("none", "missing", "n.a.", "nat", ".", "-", "--", "\u2013", "\u2014", "?"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)


def is_among(words: pa.Array, spellings: Sequence[str]) -> np.ndarray:
    known = pa.array(spellings, words.type)
    return pc.is_in(pc.utf8_lower(words), known).to_numpy(zero_copy_only=False)


class MissingCodes:
    """A user's own codes. Those that are numbers match by value, and the others in any case."""

    def __init__(self, codes: Iterable[str | float] = ()) -> None:
        self.words: list[str] = []
        self.numbers: list[float] = []
        for code in codes:
            if isinstance(code, bool) or not isinstance(code, str | Real):
                raise TypeError(f"missing must list text or numbers; got {code!r}.")
            self.words.append(str(code).strip().lower())
            with suppress(ValueError):
                self.numbers.append(float(code))
