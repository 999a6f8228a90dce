"""Reading the files on the command line, and joining them by sample."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import leanforest
from leanforest._base.estimator import Model
from leanforest._data.messages import count, list_names
from leanforest._io.join import join_samples
from leanforest._io.samples import index_names, sample_ids
from leanforest.genotypes import Genotypes, Joined
from leanforest.genotypes._formats import holds_genotypes, open_source, read_source

log = logging.getLogger(__name__)


def read_table(path: Path, options: Namespace, **roles: Any) -> pd.DataFrame:
    """Options for reading describe DATA, or the phenotypes if DATA is a PLINK set."""
    if path == options.data or holds_genotypes(options.data):
        delimiter = "\t" if options.delimiter in ("tab", r"\t") else options.delimiter
        roles |= {"delimiter": delimiter, "encoding": options.encoding, "sheet": options.sheet}
    log.info("Reading %s.", path)
    return leanforest.read_table(path, ids=options.ids, decimal=options.decimal, **roles)


def read_genotypes(options: Namespace) -> Genotypes:
    if options.phenotypes is None:
        flags = "decimal", "delimiter", "encoding", "sheet", "categorical", "numeric"
        given = [flag for flag in flags if getattr(options, flag, None)]
        if given := given + ["id"] * (options.ids is not None):
            raise ValueError(f"--{given[0]} describes a table; with PLINK, that is --phenotypes.")
    log.info("Reading %s.", options.data)
    return read_source(*open_source(options.data))


def join_genotypes(genotypes: Genotypes, table: pd.DataFrame, path: Path, **roles: Any) -> Joined:
    return genotypes.join(table, **roles)


def join_tables(table: pd.DataFrame, other: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    rows = join_samples(
        sample_ids(table[[]], "DATA"), sample_ids(other[[]], "--phenotypes"), "--id"
    ).rows
    if shared := table.columns.intersection(other.columns).tolist():
        raise ValueError(f"DATA and --phenotypes both have the columns {list_names(shared)}.")
    if n_absent := int((rows < 0).sum()):
        log.warning("--phenotypes lacks %s.", count(n_absent, "sample"))
    added = other.reset_index(drop=True).reindex(rows).set_axis(table.index)
    return pd.concat([table, added], axis=1)


def read_new_rows(options: Namespace, model: Model) -> tuple[Any, pd.DataFrame]:
    """Return the features that the model needs, and each row's ids."""
    path, is_joined = options.phenotypes, options.phenotypes is not None
    if holds_genotypes(options.data):
        X = read_genotypes(options)
        ids = X.pedigree[["IID"] if X.pedigree["IID"].is_unique else ["FID", "IID"]]
        if is_joined:
            table = read_table(path, options, model=model, partial=True)
            X = join_genotypes(X, table, path, covariates=table.columns).X
        return X, ids
    X = read_table(options.data, options, model=model, partial=is_joined)
    if is_joined:
        X = join_tables(X, read_table(path, options, model=model, partial=True), options)
    if index_names(X):
        return X, X.index.to_frame(index=False)
    return X, pd.DataFrame({"row": np.arange(1, len(X) + 1)})
