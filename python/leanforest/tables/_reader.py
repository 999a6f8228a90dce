"""Opens a table, and gives each column its role."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leanforest._base.estimator import Model
from leanforest._data.levels import Kind
from leanforest._data.messages import list_names
from leanforest._data.missing_codes import MissingCodes
from leanforest._io.plink_codes import Style
from leanforest._public import set_module
from leanforest.tables._cells import Cells
from leanforest.tables._files import read_cells
from leanforest.tables._frame import read_frame
from leanforest.tables._ids import find_ids
from leanforest.tables._lookup import Lookup
from leanforest.tables._orientation import TransposedCells, has_features_in_rows
from leanforest.tables._rows import Hints
from leanforest.tables._trained import Trained


@set_module("leanforest")
def read_table(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    ids: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    model: Model | None = None,
    partial: bool = False,
    missing: Sequence[str | float] = (),
    features_in_rows: bool | None = None,
    samples: Iterable[str] | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV or TSV file (also gzipped), a Parquet file or a workbook.

    Columns become floats, booleans, dates, durations or text, and ids become the index, as text.
    What is ambiguous raises ValueError with the row, the column and the value. Names that you give
    match as in `find_column`.

    Parameters
    ----------
    target : str or None
        A column that must exist, and is never taken for an id.
    ids : list of str or None
        The columns that name the rows. None finds them; an empty list says that there are none.
        With features in rows, the file's column that names the features.
    columns, drop : list of str
        Read only `columns`, the target and the ids; leave out `drop`.
    categorical, numeric : list of str
        Columns to read as text, and as numbers, whatever they look like.
    model : a fitted estimator or None
        Read the columns that it needs, each by the name and as the kind that it had in training.
    partial : bool
        With `model`, allow absent columns, as when another file holds the rest.
    missing : list of str or float
        Further codes for a missing value, in all columns but the ids. -9 also matches -9.0.
    features_in_rows : bool or None
        Whether the file has a row for each feature and a column for each sample. None sees it
        from where the `samples`, the target or the model's features stand.
    samples : list of str or None
        Sample ids that are known from another file. They select no rows.
    decimal : ".", "," or None
        The decimal mark in columns such as 1,234 that can be read with either.
    delimiter, encoding : str or None
        Those of a text file, which are detected by default.
    sheet : str or None
        The sheet of a workbook. By default it is the visible one that is by far the largest.
    """
    _check_lists(ids=ids, columns=columns, drop=drop, categorical=categorical, numeric=numeric)
    table = open_table(
        path,
        sheet=sheet,
        delimiter=delimiter,
        encoding=encoding,
        features_in_rows=features_in_rows,
        samples=samples,
        names=[*([] if target is None else [target]), *(() if columns is None else columns)],
        ids=ids,
        drop=drop,
        model=model,
        decimal=decimal,
    )
    return table.read(
        target=target,
        ids=ids,
        columns=columns,
        drop=drop,
        categorical=categorical,
        numeric=numeric,
        model=model,
        partial=partial,
        missing=missing,
        decimal=decimal,
    )


def open_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    features_in_rows: bool | None = None,
    samples: Iterable[Any] | None = None,
    names: Sequence[str] = (),
    ids: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    model: Model | None = None,
    decimal: str | None = None,
) -> TableFile:
    """Split a file into cells with a row for each sample. The names given need not be in it."""
    _check_lists(samples=samples)
    if not isinstance(features_in_rows, bool | np.bool_ | None):
        raise TypeError(f"features_in_rows must be True, False or None; got {features_in_rows!r}.")
    known = [] if samples is None else [str(id_).strip() for id_ in samples]
    hints = Hints(known, [*names, *(() if model is None else Trained(model).kinds)], decimal)
    with _naming(path):
        cells = read_cells(Path(path), sheet, delimiter, encoding, hints)
        if has_features_in_rows(cells, hints) if features_in_rows is None else features_in_rows:
            cells = TransposedCells(cells, hints, () if ids is None else ids, drop)
    return TableFile(path, cells, known)


def _check_lists(**lists: Any) -> None:
    for parameter, value in lists.items():
        if isinstance(value, str):
            raise TypeError(f"{parameter} must be a list of names, such as [{value!r}].")


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {os.fspath(path)!r}: {error}.") from None


class TableFile:
    """A file whose `names` are known, and whose columns can be read in several ways."""

    def __init__(self, path: str | os.PathLike[str], cells: Cells, samples: list[str]) -> None:
        self._path, self._cells, self._samples = path, cells, samples
        self.names = cells.names
        # With features in rows, the file's own columns that are no samples.
        self.annotations = cells.annotations if isinstance(cells, TransposedCells) else []

    def read(
        self,
        *,
        target: str | None = None,
        ids: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        drop: Sequence[str] = (),
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        model: Model | None = None,
        partial: bool = False,
        missing: Sequence[str | float] = (),
        decimal: str | None = None,
        are_covariates: bool = False,
    ) -> pd.DataFrame:
        """The parameters are those of `read_table`. `are_covariates` speaks of `columns`."""
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.', ',' or None; got {decimal!r}.")
        if model is not None and (len(categorical) or len(numeric)):
            raise ValueError("A model decides the kinds; leave out categorical and numeric.")
        if partial and model is None:
            raise ValueError("partial applies only with a model.")
        trained = None if model is None else Trained(model)
        cells = copy(self._cells)
        cells.names = list(cells.names)
        targets, listed = [] if target is None else [target], () if columns is None else columns
        spelled = [*targets, *listed, *(() if ids is None else ids), *drop, *categorical, *numeric]
        with _naming(self._path):
            names = Lookup(cells.names, [*spelled, *(() if trained is None else trained.names)])
            kinds = _chosen_kinds(cells, names, categorical, numeric)
            asked = traits = names.positions([*targets, *listed])
            dropped = names.positions(self._among_features(drop, names), repeats=True)
            not_ids = {*asked, *kinds, *dropped}
            if trained is not None:
                kinds = trained.match(cells, names, partial)
                asked = [*asked, *kinds]
                not_ids |= {at for name in trained.names for at in names.find_all(name)}
            id_columns = self._id_columns(cells, names, ids, not_ids, trained is not None)
            if clash := set(asked) & {*id_columns, *dropped}:
                raise ValueError(f"{cells.names[min(clash)]!r} is needed, and cannot be set aside")
            if columns is None and trained is None:
                asked = [*asked, *kinds, *set(range(len(cells.names))) - set(cells.optional)]
            wanted = np.setdiff1d(asked, id_columns + dropped).astype(np.int64)
            _refuse_repeats(cells, [*id_columns, *wanted.tolist()], bool(self.annotations))
            exempt = names.positions(numeric) if Style.of(cells.names) is not Style.PLAIN else []
            cells.codes = MissingCodes.from_arguments(missing, [cells.names[at] for at in exempt])
            if trained is not None:
                cells.codes = trained.codes.adding(cells.codes.given)
            named = [cells.names[at] for at in traits]
            outcome, covariates = named[0] if targets else None, named if are_covariates else []
            frame = read_frame(cells, wanted, kinds, decimal, outcome, covariates, trained)
            written = {cells.names[column]: cells.as_written(column) for column in id_columns}
        # No model learns from a target of durations, but any does from their seconds.
        if outcome is not None and frame[outcome].dtype.kind == "m":
            frame[outcome] = frame[outcome].dt.total_seconds()
        if trained is not None:
            trained.match_levels(frame)
        if written:
            frame.index = pd.DataFrame(written).set_index(list(written)).index
        return frame

    def _among_features(self, given: Iterable[str], names: Lookup) -> list[str]:
        """Leave out the names that referred to annotations."""
        annotations = Lookup(self.annotations)
        return [name for name in given if names.find_all(name) or not annotations.find_all(name)]

    def _id_columns(
        self,
        cells: Cells,
        names: Lookup,
        ids: Sequence[str] | None,
        not_ids: set[int],
        is_batch: bool,
    ) -> list[int]:
        if ids is not None:
            own = self._among_features(ids, names)
            return list(dict.fromkeys(names.positions(own))) or cells.index[: len(ids)]
        stored = [at for at in cells.index if at not in not_ids]
        if self.annotations:
            return stored
        times = [at for at, kind in cells.kinds.items() if kind is not Kind.CATEGORY]
        found = find_ids(cells, {*not_ids, *stored, *times}, is_batch, self._samples)
        return sorted([*stored, *found])


def _chosen_kinds(
    cells: Cells, names: Lookup, categorical: Sequence[str], numeric: Sequence[str]
) -> dict[int, Kind]:
    kinds = dict.fromkeys(names.positions(numeric), Kind.NUMBER)
    for position in names.positions(categorical):
        if kinds.setdefault(position, Kind.CATEGORY) is Kind.NUMBER:
            raise ValueError(f"{cells.names[position]!r} is both categorical and numeric")
    # As plain numbers, stored durations would depend on their unit.
    durations = [at for at, kind in cells.kinds.items() if kind is Kind.DURATION]
    return kinds | {at: Kind.DURATION for at in durations if kinds.get(at) is Kind.NUMBER}


def _refuse_repeats(cells: Cells, columns: list[int], is_transposed: bool) -> None:
    counts = Counter(cells.names[column] for column in columns)
    if repeated := [name for name, count in counts.items() if count > 1 or not name]:
        if is_transposed:
            raise ValueError(
                f"rows have an empty or repeated name, {list_names(repeated)}; drop these names, "
                "or give as ids a column that names each feature"
            )
        raise ValueError(f"several columns are named {list_names(repeated)}; rename or drop them")
