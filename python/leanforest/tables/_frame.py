"""Builds the frame from the cells, giving each column its kind."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leanforest._data.levels import Kind, Level
from leanforest._data.messages import list_names
from leanforest._io.plink_codes import (
    PLINK_CODES,
    Style,
    describe_plink_codes,
    holds_minus_nine,
    with_named_zeros,
    with_plink_codes,
)
from leanforest.tables._cells import Cells
from leanforest.tables._csv import WHITESPACE
from leanforest.tables._limits import place_limits
from leanforest.tables._numbers import read_numbers
from leanforest.tables._text import TextBatch
from leanforest.tables._trained import Trained

log = logging.getLogger(__name__)

_TIMES = Kind.DATETIME, Kind.DURATION
_PROBED_SUMS, _FEWEST_TERMS = 10, 10


def read_frame(
    cells: Cells,
    columns: np.ndarray,
    chosen: dict[int, Kind],
    decimal: str | None,
    target: str | None,
    covariates: list[str],
    trained: Trained | None,
) -> pd.DataFrame:
    """The frame remembers its codes for a model, which reads later batches by the same.

    `chosen` holds the kinds that the user or a model asks for.
    """
    codes = with_named_zeros(cells.codes, cells.names)
    style = Style.of(cells.names, cells.delimiter in (WHITESPACE, "\t"))
    if has_codes := trained is None and style is not Style.PLAIN:
        cells.codes = replace(codes, implied=PLINK_CODES)
    levels = None if trained is None else trained.levels(cells, columns)
    frame, censored = _typed_frame(cells, columns, chosen, decimal, levels)
    if has_codes:
        codes = with_plink_codes(codes, frame, style, target, covariates)
    elif style is not Style.PLAIN and not codes.implied and holds_minus_nine(frame):
        log.warning("The model has no missing codes, so -9 is a number unless missing lists it.")
    note = describe_plink_codes(codes, frame) if codes.implied or codes.binary else None
    if note:
        log.info("%s", note)
        frame = replace(codes, given=()).mask(frame)
        frame.attrs["leanforest.notes"] = note
    is_linear = trained is not None and trained.is_linear
    record = place_limits(frame, censored, None if trained is None else codes.censored, is_linear)
    replace(codes, censored=record).attach(frame)
    return frame


def _typed_frame(
    cells: Cells,
    columns: np.ndarray,
    chosen: dict[int, Kind],
    decimal: str | None,
    trained: Mapping[int, Collection[Level]] | None,
) -> tuple[pd.DataFrame, list[str]]:
    """Also return the columns in which infinities stand for words such as <LOD."""

    def names_of(positions: Iterable[int]) -> list[str]:
        return [cells.names[position] for position in positions]

    kinds = cells.kinds | chosen
    tried = columns[[kinds.get(column, Kind.NUMBER) is Kind.NUMBER for column in columns.tolist()]]
    numbers = read_numbers(cells, tried, decimal)
    are_codes = numbers.is_number & numbers.is_label & ~np.isin(tried, list(kinds))
    if are_codes.any():
        log.info("Codes such as 007 make categories of %s.", list_names(names_of(tried[are_codes])))
        kinds = kinds | dict.fromkeys(tried[are_codes].tolist(), Kind.CATEGORY)
    plain = numbers.is_number & ~are_codes
    values = numbers.values if plain.all() else numbers.values[plain]
    _refuse_sums(cells, tried[plain], values)
    frame = pd.DataFrame(values.T, columns=names_of(tried[plain]), copy=False)
    if len(rest := np.setdiff1d(columns, tried[plain])):
        parts = _other_columns(cells, rest, kinds, trained)
        frame = pd.concat([frame, *parts], axis=1)[names_of(columns)]
    censored = names_of(tried[plain & numbers.is_censored])
    # Parquet's categories of numbers or dates keep their values as levels.
    typed = [at for at in cells.categorical if at not in chosen and kinds.get(at) != Kind.CATEGORY]
    if names := names_of(np.intersect1d(typed, columns).astype(int)):
        frame = frame.astype(dict.fromkeys(names, "category"))
    return frame, censored


def _refuse_sums(cells: Cells, columns: np.ndarray, values: np.ndarray) -> None:
    """A row of totals may have no label, or one in any language. Signed values sum by chance."""
    filled = np.flatnonzero(np.isfinite(values[:, -1]))[:_PROBED_SUMS]
    for at in filled.tolist():
        above = values[at, :-1]
        with np.errstate(over="ignore", invalid="ignore"):
            if not np.isclose(np.nansum(above), values[at, -1], 1e-9, 0):
                return
        if np.count_nonzero(above > 0) >= _FEWEST_TERMS and not (above < 0).any():
            raise ValueError(
                f"{cells.place(columns[at], cells.n_rows - 1)}, holds the sum of the other "
                "samples' values; delete these totals"
            )


def _other_columns(
    cells: Cells,
    columns: np.ndarray,
    kinds: dict[int, Kind],
    trained: Mapping[int, Collection[Level]] | None,
) -> list[pd.DataFrame]:
    advice = "correct it, list it in missing, or make the column categorical"
    advice = advice if trained is None else "it was one in training"
    texts: dict[str, np.ndarray] = {}
    others: dict[str, Any] = {}
    stored = [at for at, kind in cells.kinds.items() if kind in _TIMES and kinds[at] is kind]
    for column in np.intersect1d(columns, stored).astype(int).tolist():
        others[cells.names[column]] = cells.times(column)
    for part in cells.batches(np.setdiff1d(columns, stored)):
        batch = TextBatch(cells, part)
        for at, column in enumerate(part.tolist()):
            name, kind = cells.names[column], kinds.get(column) or batch.kind(at)
            if kind is Kind.CATEGORY:
                # NA can be a level, if the model knows it or the file declares it.
                is_declared = trained is None and column in cells.kinds
                levels = batch.levels(at, None if is_declared else (trained or {}).get(column, ()))
                # Estimators would read the numbers or dates in a plain column of text.
                if batch.spells_values(at):
                    others[name] = pd.Categorical(levels)
                else:
                    texts[name] = levels
            elif kind is Kind.DATETIME:
                others[name] = batch.dates(at, advice)
            elif kind is Kind.DURATION:
                others[name] = batch.durations(at, advice)
            else:
                others[name] = batch.flags(at, advice)
    # One block of objects: a pandas array for each of many thousand columns would be slow.
    block = np.array(list(texts.values()), object).reshape(len(texts), cells.n_rows).T
    text = pd.DataFrame(block, columns=list(texts), dtype=object, copy=False)
    return [text, pd.DataFrame(others, text.index)]
