"""Columns that are not plain numbers: flags, times, categories, and numbers with a fault."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leanforest._data.levels import Kind, Level
from leanforest._data.numerals import (
    LIKE_DATE,
    MISSING,
    MISSING_NUMBER,
    PADDED,
    SHORT_YEAR,
    YEAR_LAST,
)
from leanforest.tables._cells import Cells, is_among, matches, tidy_all
from leanforest.tables._limits import WORDED_LIMIT
from leanforest.tables._numbers import missing_numbers, parse

_DIGITS = r"[.,]?\p{Nd}[\p{Nd}\p{Zs}.,'\x{2019}]*(?:[eE][-+]?\d+)?"
# A number with a sign, a currency, a bound, brackets or a unit. "19F" is a code, "19 kg" is not.
_LIKE_NUMBER = rf"[^\pL\pN]*{_DIGITS}[^\pL\pN]*(?: \pL\S{{0,7}})?|-?\d+[.,]\d+\pL\S{{0,7}}"
# A time of day or a duration: 9:30, 9:30:15 PM, 26:00:00, and "1 day, 2:00:00" or "3 days".
_SPAN = (
    r"(?i)(?:(?P<days>[-+]?\d{1,6}) days?(?:,? |$))?(?:(?P<sign>[-+])?(?P<hours>\d{1,6}):"
    r"(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?(?: ?(?P<half>[ap])\.?m\.?)?)?"
)
# As OpenDocument stores a duration.
_ISO_SPAN = r"^(-?)PT(\d+)H(\d\d)M([\d.]+)S$"
# Ratios and loci, some of which look like times.
_PAIR = r"\d+:\d+"


class TextBatch:
    """Some columns, by their place `at` in the batch. Each distinct word is examined once."""

    def __init__(self, cells: Cells, columns: np.ndarray) -> None:
        self._cells, self._columns = cells, columns
        self._words, self._codes = cells.words(columns)
        if len(numbers := missing_numbers(cells)):
            self._words = pc.if_else(np.isin(parse(self._words, "."), numbers), "", self._words)
        self._present = ~is_among(self._words, MISSING_NUMBER + cells.codes.implied)

    @cached_property
    def _texts(self) -> np.ndarray:
        return tidy_all(self._words)

    @cached_property
    def _is_gap(self) -> np.ndarray:
        return is_among(self._words, MISSING)

    @cached_property
    def _levels(self) -> np.ndarray:
        levels = self._texts.copy()
        levels[self._is_gap] = None
        return levels

    @cached_property
    def _flags(self) -> np.ndarray:
        is_true, is_false = is_among(self._words, ["true"]), is_among(self._words, ["false"])
        return np.select([is_true, is_false], [1.0, 0.0], np.nan)

    @cached_property
    def _like_number(self) -> np.ndarray:
        return self._has_number & ~matches(self._words, PADDED)

    @cached_property
    def _has_number(self) -> np.ndarray:
        return matches(self._words, f"{_LIKE_NUMBER}|{WORDED_LIMIT}")

    @cached_property
    def _spans(self) -> pa.Array:
        if not pc.match_substring(self._words, "PT").true_count:
            return self._words
        return pc.replace_substring_regex(self._words, _ISO_SPAN, r"\1\2:\3:\4")

    @cached_property
    def _like_span(self) -> np.ndarray:
        return matches(self._spans, _SPAN) & self._present

    @cached_property
    def _like_date(self) -> np.ndarray:
        return matches(self._words, LIKE_DATE)

    @cached_property
    def _spell_value(self) -> np.ndarray:
        return self._has_number | self._like_date

    def _held(self, at: int) -> np.ndarray:
        return self._codes[at][self._present[self._codes[at]]]

    def levels(self, at: int, known: Collection[Level] | None) -> np.ndarray:
        """A word such as NA is a level if it is `known`. None knows every word."""
        codes = self._codes[at]
        levels = self._levels[codes]
        if known is None or known:
            for code in np.unique(codes[self._is_gap[codes]]).tolist():
                if (word := self._texts[code]) and (known is None or word in known):
                    levels[codes == code] = word
        return levels

    def spells_values(self, at: int) -> bool:
        """Whether at least half of the distinct words are dates, numbers or codes such as 007."""
        if not self._spell_value[self._codes[at]].any():
            return False
        distinct = pd.unique(self._held(at))
        return bool(2 * self._spell_value[distinct].sum() >= len(distinct))

    def kind(self, at: int) -> Kind:
        """Return what most of the column's cells, or of its distinct values, look like."""
        held = self._held(at)
        if not np.isnan(self._flags[held]).any():
            return Kind.NUMBER

        def are_most(like: np.ndarray) -> bool:
            return like[held].any() and max(like[held].mean(), like[pd.unique(held)].mean()) >= 0.5

        if are_most(self._like_date):
            return Kind.DATETIME
        if are_most(self._like_span):
            others = self._words.take(held[~self._like_span[held]])
            return Kind.CATEGORY if matches(others, _PAIR).any() else Kind.DURATION
        return Kind.NUMBER if are_most(self._like_number) else Kind.CATEGORY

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
        year_last = matches(self._words.take(held), YEAR_LAST)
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
        # The parser takes the nearest year, and so a birth in 55 for one in 2055.
        is_ahead = stamps > np.datetime64("today") + np.timedelta64(366, "D")
        if is_ahead.any() and (unclear := is_ahead & matches(self._words, SHORT_YEAR)).any():
            self._refuse(at, unclear[codes], "leaves open the century; use YYYY-MM-DD")
        return stamps[codes]

    def durations(self, at: int, advice: str) -> np.ndarray:
        """A time of day is the time since midnight."""
        codes, held = self._codes[at], np.unique(self._held(at))
        if (faulty := self._present[codes] & ~self._like_span[codes]).any():
            self._refuse(at, faulty, f"is not a time like the rest; {advice}")
        found = pc.extract_regex(self._spans.take(held), f"^{_SPAN}$")
        sign, half = (found.field(name).to_numpy(False).astype("U1") for name in ("sign", "half"))
        days, hours, minutes, seconds = (
            parse(pc.replace_substring(found.field(name), ",", "."), ".")
            for name in ("days", "hours", "minutes", "seconds")
        )
        is_short = ~np.isnan(hours) & np.isnan(seconds) & (half == "")
        if is_short.any() and not np.isnan(seconds).all():
            unclear = np.isin(codes, held[is_short])
            self._refuse(at, unclear, "may count hours or minutes first; use H:MM:SS")
        hours = np.where(half == "", hours, hours % 12 + 12 * np.isin(half, ["p", "P"]))
        clock = np.nan_to_num(3600 * hours + 60 * minutes) + np.nan_to_num(seconds)
        micros = np.round(np.where(sign == "-", -clock, clock) * 1e6).astype(np.int64)
        spans = np.full(len(self._present), np.timedelta64("NaT", "us"))
        spans[held] = np.nan_to_num(days).astype(np.int64) * 86_400_000_000 + micros
        return spans[codes]

    def _refuse(self, at: int, faulty: np.ndarray, reason: str) -> NoReturn:
        row = int(faulty.argmax())
        word, place = self._texts[self._codes[at, row]], self._cells.place(self._columns[at], row)
        raise ValueError(f"{word!r:.40} in {place}, {reason}")


def _moments(texts: pd.Series, day_first: bool) -> np.ndarray:
    parsed = pd.to_datetime(texts, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    return parsed.dt.tz_localize(None).to_numpy("M8[us]")
