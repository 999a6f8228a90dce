"""Levels that a batch spells otherwise than the training rows did: Male as male, 1 as 1.0."""

import re
from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa

from leanforest.tables._numbers import parse

# What only some programs write: the T of a moment, its midnight, and zeros after the seconds.
_IDLE_IN_TIME = re.compile(r"(?<=\d{4}-\d\d-\d\d)t?(?:00:00:00(?:\.0+)?$)?|(?<=:\d\d)\.0+$")
# A float tells apart the numbers of up to this many digits.
_EXACT_DIGITS = 15


def known_spellings(new: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Map each of the `new` words that can stand for only one of the `known` to that one.

    Where known levels differ by spelling alone, as AA and Aa do, every spelling is a level.
    """
    owners: dict[str | float, str] = {}
    for level, meanings in zip(known, _meanings(list(known)), strict=True):
        if any(owners.setdefault(meaning, level) != level for meaning in meanings):
            return {}
    words = list(new)
    fits = ({owners[each] for each in meanings if each in owners} for meanings in _meanings(words))
    return {word: found.pop() for word, found in zip(words, fits, strict=True) if len(found) == 1}


def _meanings(words: Sequence[str]) -> list[list[str | float]]:
    """Return each word without its case and spaces, and its value with either decimal mark."""
    texts = pa.array(words, pa.large_string())
    values = zip(parse(texts, ".").tolist(), parse(texts, ",").tolist(), strict=True)
    return [
        [
            _IDLE_IN_TIME.sub("", "".join(word.casefold().split())),
            *(value for value in readings if abs(value) < 10**_EXACT_DIGITS),
        ]
        for word, readings in zip(words, values, strict=True)
    ]
