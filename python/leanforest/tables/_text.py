"""Columns that are not plain numbers: flags, dates, categories, and numbers with a fault."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from leanforest._data.levels import Kind
from leanforest.tables._cells import Cells, matches, tidy_all
from leanforest.tables._missing import MISSING, MISSING_NUMBER, is_among
from leanforest.tables._numbers import PADDED, parse

_DIGITS = r"[.,]?\p{Nd}[\p{Nd}\p{Zs}.,'\x{2019}]*(?:[eE][-+]?\d+)?"
# A number with a sign, a currency, a bound, brackets or a unit. "19F" is a code, "19 kg" is not.
_LIKE_NUMBER = rf"[^\pL\pN]*{_DIGITS}[^\pL\pN]*(?: \pL\S{{0,7}})?|-?\d+[.,]\d+\pL\S{{0,7}}"
_CLOCK = r"(?:[T ]\d\d?:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/]\d\d?[-/]\d\d?{_CLOCK}"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.](?:\d{{4}}){_CLOCK}|\d\d?/\d\d?/\d\d{_CLOCK}"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NAMED_MONTH = rf"(?:\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?, )\d{{4}}{_CLOCK}"


class TextBatch:
    """Some columns, by their place `at` in the batch. Each distinct word is examined once."""

    def __init__(self, cells: Cells, columns: np.ndarray) -> None:
        self._cells, self._columns = cells, columns
        self._words, self._codes = cells.words(columns)
        if numbers := cells.missing.numbers:
            self._words = pc.if_else(np.isin(parse(self._words, "."), numbers), "", self._words)
        self._present = ~is_among(self._words, MISSING_NUMBER)

    @cached_property
    def _texts(self) -> np.ndarray:
        return tidy_all(self._words)

    @cached_property
    def _levels(self) -> np.ndarray:
        levels = self._texts.copy()
        levels[is_among(self._words, MISSING)] = None
        return levels

    @cached_property
    def _flags(self) -> np.ndarray:
        is_true, is_false = is_among(self._words, ["true"]), is_among(self._words, ["false"])
        return np.select([is_true, is_false], [1.0, 0.0], np.nan)

    @cached_property
    def _like_number(self) -> np.ndarray:
        return matches(self._words, _LIKE_NUMBER) & ~matches(self._words, PADDED)

    @cached_property
    def _like_date(self) -> np.ndarray:
        return matches(self._words, f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH}")

    def _held(self, at: int) -> np.ndarray:
        return self._codes[at][self._present[self._codes[at]]]

    def levels(self, at: int) -> np.ndarray:
        return self._levels[self._codes[at]]

    def kind(self, at: int) -> Kind:
        """Return what most of the column's cells, or of its distinct values, look like."""
        held = self._held(at)
        if not np.isnan(self._flags[held]).any():
            return Kind.NUMBER
        for kind, like in ((Kind.DATETIME, self._like_date), (Kind.NUMBER, self._like_number)):
            if like[held].any() and max(like[held].mean(), like[pd.unique(held)].mean()) >= 0.5:
                return kind
        return Kind.CATEGORY

    def is_distinct(self, at: int) -> bool:
        """Whether every row has a value of its own."""
        return len(pd.unique(self._held(at))) == self._codes.shape[1]

    def flags(self, at: int, advice: str) -> Any:
        """Return true and false as booleans; any other column here is a faulty one of numbers."""
        codes = self._codes[at]
        if not np.isnan(self._flags[self._held(at)]).any():
            return pd.array(self._flags[codes], "boolean")
        # Blame the cells that disagree with the decimal mark of the majority.
        faults = (self._present & np.isnan(parse(self._words, mark)) for mark in ".,")
        fewest = min((fault[codes] for fault in faults), key=np.count_nonzero)
        self._refuse(at, fewest, f"is not a number like the rest; {advice}")

    def dates(self, at: int, advice: str) -> np.ndarray:
        codes = self._codes[at]
        held = np.unique(self._held(at))
        texts = pd.Series(self._texts[held], dtype=object).where(self._like_date[held])
        year_last = matches(self._words.take(held), _YEAR_LAST)
        stamps = np.full(len(self._present), np.datetime64("NaT", "us"))
        stamps[held] = _moments(texts, day_first=False)
        if year_last.any():
            parts = texts[year_last].str.extract(r"(\d+)\D(\d+)").astype(int)
            day_first, month_first = (parts > 12).any()
            if day_first == month_first and (parts[0] != parts[1]).any():
                unclear = np.isin(codes, held[year_last][parts[0] != parts[1]])
                self._refuse(at, unclear, "leaves open the order of day and month; use YYYY-MM-DD")
            stamps[held[year_last]] = _moments(texts[year_last], bool(day_first))
        if (faulty := self._present[codes] & np.isnat(stamps[codes])).any():
            self._refuse(at, faulty, f"is not a date like the rest; {advice}")
        return stamps[codes]

    def _refuse(self, at: int, faulty: np.ndarray, reason: str) -> NoReturn:
        row = faulty.argmax()
        word, name = self._texts[self._codes[at, row]], self._cells.names[self._columns[at]]
        place = f"row {self._cells.row_numbers[row]}, column {name!r}"
        raise ValueError(f"{word!r:.40} in {place}, {reason}")


def _moments(texts: pd.Series, day_first: bool) -> np.ndarray:
    parsed = pd.to_datetime(texts, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    return parsed.dt.tz_localize(None).to_numpy("M8[us]")
