"""The codes that stood for missing values in a table, which its later batches must share."""

import json
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from leanforest._public import set_module

# The key in `DataFrame.attrs`. Its value is JSON, which pandas copies quickly and can save.
_ATTRIBUTE = "leanforest.missing_codes"


@set_module("leanforest.pickles")
@dataclass(frozen=True)
class MissingCodes:
    """It names only the columns that are exceptions, so that it stays small for a wide table."""

    # The user's own codes, which hold in every column.
    given: tuple[str, ...] = ()
    # The format's codes, which hold in every column but the `numeric` ones.
    implied: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    # The columns of 1 and 2, in which 0 is missing too.
    binary: tuple[str, ...] = ()
    # What stood for words such as <LOD, each as the side, the number and the column: "<0.0 IL6".
    censored: tuple[str, ...] = ()

    @staticmethod
    def from_arguments(missing: Iterable[str | float], numeric: Iterable[str]) -> MissingCodes:
        codes = [missing] if isinstance(missing, str | Real) else list(missing)
        names = [numeric] if isinstance(numeric, str) else numeric
        return MissingCodes(tuple(map(str, codes)), numeric=tuple(map(str, names)))

    def adding(
        self,
        given: Iterable[str] = (),
        numeric: Iterable[Hashable] = (),
        binary: Iterable[Hashable] = (),
    ) -> MissingCodes:
        return replace(
            self,
            given=_union(self.given, given),
            numeric=_union(self.numeric, numeric),
            binary=_union(self.binary, binary),
        )

    def beside(
        self, columns: Iterable[str], other: MissingCodes, other_columns: Iterable[str]
    ) -> MissingCodes:
        """Return the codes of these columns and another table's together."""
        implied, given = self.implied or other.implied, _union(self.given, other.given)
        numeric: list[str] = []
        binary: list[str] = []
        for codes, names in (self, list(columns)), (other, list(other_columns)):
            if implied:
                numeric += sorted(set(names) & set(codes.numeric)) if codes.implied else names
            binary += sorted(set(names) & set(codes.binary))
        censored = _union(self.censored, other.censored)
        return MissingCodes(given, implied, tuple(numeric), tuple(binary), censored)

    def find(self, frame: pd.DataFrame) -> np.ndarray:
        """Return whether each cell holds a code."""
        found, names = _holds(frame, self.given), frame.columns.astype(str)
        for codes, columns in (
            (self.implied, ~names.isin(self.numeric)),
            (("0",), names.isin(self.binary) & ~names.isin(self.numeric)),
        ):
            if codes and columns.any():
                found[:, columns] |= _holds(frame.loc[:, columns], codes)
        return found

    def mask(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the frame with missing values in place of the codes."""
        if self == NO_CODES or not (found := self.find(frame)).any():
            return frame
        return frame.mask(found)

    def attach(self, frame: pd.DataFrame) -> None:
        """Let a model that is fitted on the frame remember the codes."""
        if self != NO_CODES:
            frame.attrs[_ATTRIBUTE] = json.dumps(self.to_json())

    @staticmethod
    def of(frame: pd.DataFrame) -> MissingCodes:
        """Return what `attach` left on the frame, or on the one that it was taken from."""
        text = frame.attrs.get(_ATTRIBUTE)
        return NO_CODES if text is None else MissingCodes.from_json(json.loads(text))

    def to_json(self) -> dict[str, list[str]]:
        return {name: list(texts) for name, texts in asdict(self).items()}

    @staticmethod
    def from_json(data: Any) -> MissingCodes:
        if not (
            isinstance(data, dict)
            and data.keys() == asdict(NO_CODES).keys()
            and all(isinstance(texts, list) for texts in data.values())
            and all(isinstance(text, str) for texts in data.values() for text in texts)
        ):
            raise ValueError("missing codes must be lists of text")
        return MissingCodes(**{name: tuple(texts) for name, texts in data.items()})


NO_CODES = MissingCodes()


def _union(first: tuple[str, ...], second: Iterable[Hashable]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*first, *map(str, second)]))


def _holds(frame: pd.DataFrame, codes: tuple[str, ...]) -> np.ndarray:
    """A code that is a number matches by value, and any code by its spelling."""
    found = np.zeros(frame.shape, bool)
    if not codes:
        return found
    numbers = []
    for code in codes:
        with suppress(ValueError):
            numbers.append(float(code))
    kinds = np.array([dtype.kind for dtype in frame.dtypes], "U1")
    for columns, values in (
        (np.isin(kinds, list("iuf")), numbers),
        (np.isin(kinds, list("OU")), [*codes, *numbers, *map(str, numbers)]),
    ):
        if columns.any():
            found[:, columns] = frame.loc[:, columns].isin(values).to_numpy(bool)
    return found
