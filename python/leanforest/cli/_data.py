"""From the files on the command line to features, a target and ids."""

import logging
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import leanforest
from leanforest.cli._words import count, quoted

log = logging.getLogger(__name__)

_PLINK = (".bed", ".bim", ".fam")
# Whole numbers are classes if there are so few of them, with so many rows for each on average.
_MOST_NUMBERED_CLASSES, _ROWS_PER_CLASS = 10, 5
_FEWEST_ROWS = 5


@dataclass(frozen=True)
class Dataset:
    """`X` is a frame or genotypes. `notes` tell the user how the files were understood."""

    X: Any
    y: np.ndarray
    target: str
    has_classes: bool
    notes: list[str]

    @property
    def variants(self) -> pd.DataFrame | None:
        return None if isinstance(self.X, pd.DataFrame) else self.X.variants


def take_rows(X: Any, rows: np.ndarray) -> Any:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def _is_plink(path: Path) -> bool:
    return path.suffix in _PLINK or (not path.is_file() and Path(f"{path}.bed").is_file())


def _read_table(path: Path, options: Namespace, **roles: Any) -> pd.DataFrame:
    """Options for reading describe DATA, or the phenotypes if DATA is a PLINK set."""
    if path == options.data or _is_plink(options.data):
        delimiter = "\t" if options.delimiter in ("tab", r"\t") else options.delimiter
        roles |= {"delimiter": delimiter, "encoding": options.encoding, "sheet": options.sheet}
    log.info("Reading %s.", path)
    return leanforest.read_table(path, ids=options.ids, decimal=options.decimal, **roles)


def _read_genotypes(options: Namespace) -> Any:
    if options.phenotypes is None:
        flags = "decimal", "delimiter", "encoding", "sheet", "categorical", "numeric"
        given = [flag for flag in flags if getattr(options, flag, None)]
        if given := given + ["id"] * (options.ids is not None):
            raise ValueError(f"--{given[0]} describes a table; with PLINK, that is --phenotypes.")
    log.info("Reading %s.", options.data)
    return leanforest.read_plink(options.data)


def _id_names(table: pd.DataFrame) -> list[str]:
    return [name for name in table.index.names if name is not None]


def _sample_id(table: pd.DataFrame, path: Path) -> str:
    """Return the id column to join by: IID, or else the first that is not a row or family id."""
    if not (names := _id_names(table)):
        raise ValueError(
            f"{str(path)!r} has no column of sample ids to join by; name it with --id."
        )
    ranks = {"iid": -1, "rownames": 1, "fid": 2}
    return min(names, key=lambda name: ranks.get(name.lower().lstrip("#"), 0))


def _join_genotypes(genotypes: Any, table: pd.DataFrame, path: Path, **roles: Any) -> Any:
    return genotypes.join(table.reset_index(), id_column=_sample_id(table, path), **roles)


def _join_tables(table: pd.DataFrame, other: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    own = table.index.get_level_values(_sample_id(table, options.data))
    theirs = other.index.get_level_values(_sample_id(other, options.phenotypes))
    if repeated := theirs[theirs.duplicated() & theirs.isin(own)].unique().tolist():
        raise ValueError(f"--phenotypes has several rows for the samples {quoted(repeated)}.")
    if not (known := theirs.isin(own)).any():
        raise ValueError(
            f"No sample is in both files: DATA has ids such as {own[0]!r}, and --phenotypes "
            f"{theirs[0]!r}."
        )
    if shared := table.columns.intersection(other.columns).tolist():
        raise ValueError(f"DATA and --phenotypes both have the columns {quoted(shared)}.")
    if n_absent := int((~own.isin(theirs)).sum()):
        log.warning("--phenotypes lacks %s.", count(n_absent, "sample"))
    added = other[known].set_axis(theirs[known]).reindex(own).set_axis(table.index)
    return pd.concat([table, added], axis=1)


def read_training(options: Namespace) -> Dataset:
    if options.covariates and options.phenotypes is None:
        raise ValueError("--covariates names columns of --phenotypes, which is not given.")
    read = _genotypes_and_target if _is_plink(options.data) else _table_and_target
    X, column, ids, n_dropped = read(options)
    target = str(column.name)
    if not X.shape[1]:
        raise ValueError(f"No feature is left beside the target and the ids ({quoted(ids)}).")
    if len(column) < _FEWEST_ROWS:
        raise ValueError(
            f"{target!r} has {count(len(column), 'value')}; {_FEWEST_ROWS} is the least."
        )
    y, has_classes, reason = _decide_task(column, options.task)
    notes = [
        f"Data: {count(X.shape[0], 'row')}, {count(X.shape[1], 'feature')}.",
        f"Task: {'classification' if has_classes else 'regression'} of {target!r}, {reason}.",
        f"Set aside as ids: {quoted(ids)} (--id and --no-id override this).",
    ]
    frame = X if isinstance(X, pd.DataFrame) else X.covariates
    if texts := [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]:
        notes.append(f"Categories: {quoted(texts)}.")
    if n_dropped:
        notes.append(f"Dropped {count(n_dropped, 'row')} without a target.")
    for note in notes:
        log.info("%s", note)
    return Dataset(X, y, target, has_classes, notes)


def _target_roles(options: Namespace) -> dict[str, Any]:
    numeric = options.numeric + [options.target] * (options.task == "regression")
    return {"target": options.target, "categorical": options.categorical, "numeric": numeric}


def _genotypes_and_target(options: Namespace) -> tuple[Any, pd.Series, list[str], int]:
    if options.phenotypes is None and options.target.strip().lower() != "phenotype":
        raise ValueError(
            "A PLINK set needs --phenotypes FILE, or --target phenotype for the one in its .fam."
        )
    genotypes = _read_genotypes(options)
    if options.drop:
        dropped = [leanforest.find_column(genotypes.feature_names, name) for name in options.drop]
        genotypes = genotypes[:, ~np.isin(genotypes.feature_names, dropped)]
    if options.phenotypes is None:
        target, ids = "phenotype", ["IID"]
        joined = genotypes.join(genotypes.pedigree, target=target)
    else:
        path = options.phenotypes
        table = _read_table(path, options, columns=options.covariates, **_target_roles(options))
        target, ids = leanforest.find_column(table.columns, options.target), _id_names(table)
        covariates = [leanforest.find_column(table.columns, name) for name in options.covariates]
        joined = _join_genotypes(genotypes, table, path, target=target, covariates=covariates)
    return joined.X, pd.Series(joined.y, name=target), ids, joined.n_dropped


def _table_and_target(options: Namespace) -> tuple[Any, pd.Series, list[str], int]:
    roles = _target_roles(options)
    if options.phenotypes is None:
        table = _read_table(options.data, options, drop=options.drop, **roles)
    else:
        # Each file is told the kinds of its own columns.
        theirs = {name.strip().casefold() for name in (options.target, *options.covariates)}
        own: dict[str, list[str]] = {}
        for kind in ("categorical", "numeric"):
            own[kind] = [name for name in roles[kind] if name.strip().casefold() not in theirs]
            roles[kind] = [name for name in roles[kind] if name not in own[kind]]
        table = _join_tables(
            _read_table(options.data, options, drop=options.drop, **own),
            _read_table(options.phenotypes, options, columns=options.covariates, **roles),
            options,
        )
    column = table.pop(leanforest.find_column(table.columns, options.target))
    kept = column.notna().to_numpy()
    X = table if kept.all() else table[kept]
    return X, column[kept], _id_names(table), len(table) - len(X)


def _decide_task(column: pd.Series, task: str | None) -> tuple[np.ndarray, bool, str]:
    """Return the target as a model takes it, whether it holds classes, and why."""
    y, name = column.infer_objects().to_numpy(), column.name
    if y.dtype.kind == "M":
        raise ValueError(f"The target {name!r} holds dates; it must be numbers or classes.")
    if (n_values := column.nunique()) == 1:
        raise ValueError(f"The target {name!r} has the same value in every row.")
    is_number = y.dtype.kind == "f"
    is_whole = is_number and bool(((y == y.round()) & (np.abs(y) < 2**53)).all())
    are_few = n_values <= max(2, min(_MOST_NUMBERED_CLASSES, len(y) // _ROWS_PER_CLASS))
    has_classes = (
        (not is_number or (is_whole and are_few)) if task is None else task != "regression"
    )
    what = "whole number" if is_whole else "number" if is_number else "label"
    inferred = f"since it holds {count(n_values, f'distinct {what}')} (--task overrides this)"
    if not has_classes:
        y = y.astype(np.float64)
    elif is_number:
        y = y.astype(np.int64) if is_whole else y.astype(str).astype(object)
    return y, has_classes, inferred if task is None else "as --task says"


def read_new_rows(options: Namespace, model: Any) -> tuple[Any, pd.DataFrame]:
    """Return the features that the model needs, and each row's ids."""
    path, is_joined = options.phenotypes, options.phenotypes is not None
    if _is_plink(options.data):
        X = _read_genotypes(options)
        ids = X.pedigree[["IID"] if X.pedigree["IID"].is_unique else ["FID", "IID"]]
        if is_joined:
            table = _read_table(path, options, model=model, partial=True)
            X = _join_genotypes(X, table, path, covariates=table.columns).X
        return X, ids
    X = _read_table(options.data, options, model=model, partial=is_joined)
    if is_joined:
        X = _join_tables(X, _read_table(path, options, model=model, partial=True), options)
    if _id_names(X):
        return X, X.index.to_frame(index=False)
    return X, pd.DataFrame({"row": np.arange(1, len(X) + 1)})
