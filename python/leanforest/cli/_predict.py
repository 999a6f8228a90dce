"""`leanforest predict`."""

import logging
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import leanforest
from leanforest._base.estimator import Model
from leanforest._data.messages import count, list_names
from leanforest._data.tasks import fitted_task
from leanforest._io.atomic import write_atomically
from leanforest._io.samples import IdColumn
from leanforest.cli._outputs import check_outputs, write_csv
from leanforest.cli._sources import Table, join_tables, look_up, open_both, read_genotypes
from leanforest.genotypes._container import with_phenotypes
from leanforest.genotypes._formats import holds_genotypes

log = logging.getLogger(__name__)


def _read_genotypes(options: Namespace, model: Model) -> tuple[Any, pd.DataFrame]:
    X = read_genotypes(options)
    ids = X.pedigree[["IID"] if X.pedigree["IID"].is_unique else ["FID", "IID"]]
    if options.phenotypes is not None:
        other = Table(options.phenotypes, options, samples=X.samples, model=model)
        table = other.read(model=model, partial=True)
        found = look_up(X, table, other.sample_ids(table), None, table.columns.tolist())
        log.info("%s", found.join.note)
        X = with_phenotypes(X, found).X
    return X, ids


def _read_table(options: Namespace, model: Model) -> tuple[Any, pd.DataFrame]:
    if options.phenotypes is None:
        X = Table(options.data, options, model=model).read(model=model)
    else:
        table, other = open_both(options, model=model)
        X, added = (each.read(model=model, partial=True) for each in (table, other))
        X, join = join_tables(X, table.sample_ids(X), added, other.sample_ids(added))
        log.info("%s", join.note)
        if join.n_own_unmatched:
            log.warning("--phenotypes lacks %s.", count(join.n_own_unmatched, "sample"))
    if X.index.names == [None]:
        return X, pd.DataFrame({"row": np.arange(1, len(X) + 1)})
    ids = X.index.to_frame(index=False)
    real = [name for name in ids if not IdColumn(name, ids[name]).is_row_number]
    return X, ids[real] if real and not options.ids else ids


def run(options: Namespace) -> None:
    out = options.out
    check_outputs(out.parent, [out.name], [options.model, options.data, options.phenotypes])
    model = leanforest.load(options.model)
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{str(options.model)!r} holds a {type(model).__name__}, which cannot predict."
        )
    model.set_params(n_jobs=options.jobs)
    X, ids = (_read_genotypes if holds_genotypes(options.data) else _read_table)(options, model)
    log.info("Predicting %s, named by %s.", count(len(ids), "row"), list_names(list(ids.columns)))
    columns = fitted_task(model).prediction_columns(model, X)
    ids = ids.rename(columns=lambda name: f"id_{name}" if name in columns else name)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically({out: partial(write_csv, pd.concat([ids, pd.DataFrame(columns)], axis=1))})
    log.info("Wrote %s.", out)
