"""Reading the files on the command line, and joining them by sample."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import leanforest
from leanforest.cli._words import count, quoted

log = logging.getLogger(__name__)

_PLINK = (".bed", ".bim", ".fam")


def is_plink(path: Path) -> bool:
    return path.suffix in _PLINK or (not path.is_file() and Path(f"{path}.bed").is_file())


def read_table(path: Path, options: Namespace, **roles: Any) -> pd.DataFrame:
    """Options for reading describe DATA, or the phenotypes if DATA is a PLINK set."""
    if path == options.data or is_plink(options.data):
        delimiter = "\t" if options.delimiter in ("tab", r"\t") else options.delimiter
        roles |= {"delimiter": delimiter, "encoding": options.encoding, "sheet": options.sheet}
    log.info("Reading %s.", path)
    return leanforest.read_table(path, ids=options.ids, decimal=options.decimal, **roles)


def read_genotypes(options: Namespace) -> Any:
    if options.phenotypes is None:
        flags = "decimal", "delimiter", "encoding", "sheet", "categorical", "numeric"
        given = [flag for flag in flags if getattr(options, flag, None)]
        if given := given + ["id"] * (options.ids is not None):
            raise ValueError(f"--{given[0]} describes a table; with PLINK, that is --phenotypes.")
    log.info("Reading %s.", options.data)
    return leanforest.read_plink(options.data)


def id_names(table: pd.DataFrame) -> list[str]:
    return [name for name in table.index.names if name is not None]


def _sample_id(table: pd.DataFrame, path: Path) -> str:
    """Return the id column to join by: IID, or else the first that is not a row or family id."""
    if not (names := id_names(table)):
        raise ValueError(
            f"{str(path)!r} has no column of sample ids to join by; name it with --id."
        )
    ranks = {"iid": -1, "rownames": 1, "fid": 2}
    return min(names, key=lambda name: ranks.get(name.lower().lstrip("#"), 0))


def join_genotypes(genotypes: Any, table: pd.DataFrame, path: Path, **roles: Any) -> Any:
    return genotypes.join(table.reset_index(), id_column=_sample_id(table, path), **roles)


def join_tables(table: pd.DataFrame, other: pd.DataFrame, options: Namespace) -> pd.DataFrame:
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


def read_new_rows(options: Namespace, model: Any) -> tuple[Any, pd.DataFrame]:
    """Return the features that the model needs, and each row's ids."""
    path, is_joined = options.phenotypes, options.phenotypes is not None
    if is_plink(options.data):
        X = read_genotypes(options)
        ids = X.pedigree[["IID"] if X.pedigree["IID"].is_unique else ["FID", "IID"]]
        if is_joined:
            table = read_table(path, options, model=model, partial=True)
            X = join_genotypes(X, table, path, covariates=table.columns).X
        return X, ids
    X = read_table(options.data, options, model=model, partial=is_joined)
    if is_joined:
        X = join_tables(X, read_table(path, options, model=model, partial=True), options)
    if id_names(X):
        return X, X.index.to_frame(index=False)
    return X, pd.DataFrame({"row": np.arange(1, len(X) + 1)})
