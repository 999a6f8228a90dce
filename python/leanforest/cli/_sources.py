"""Opening the files on the command line, and joining them by sample."""

import logging
from argparse import Namespace
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from leanforest._base.estimator import Model
from leanforest._data.messages import list_names
from leanforest._data.missing_codes import MissingCodes
from leanforest._io.join import Join, join_samples
from leanforest._io.samples import (
    IdColumn,
    SampleIds,
    family_column,
    index_names,
    sample_ids,
    suggests_counter,
)
from leanforest.genotypes import Genotypes
from leanforest.genotypes._formats import holds_genotypes, open_source, read_source
from leanforest.genotypes._phenotypes import Phenotypes, find_phenotypes, pedigree_ids
from leanforest.tables._lookup import Lookup
from leanforest.tables._reader import open_table

log = logging.getLogger(__name__)

_MOST_SHARED_COLUMNS = 30


class Table:
    """DATA or --phenotypes. `wanted` are columns that it must have, and that are no ids."""

    def __init__(
        self,
        path: Path,
        options: Namespace,
        *,
        wanted: Sequence[str] = (),
        samples: Iterable[str] | None = None,
        model: Model | None = None,
    ) -> None:
        is_data = path is options.data
        self.source = "DATA" if is_data else "--phenotypes"
        self._options, self._wanted = options, wanted
        hints: dict[str, Any] = {"drop": getattr(options, "drop", ()) if is_data else ()}
        # Options for reading describe DATA, or the phenotypes if DATA is a PLINK set.
        if is_data or holds_genotypes(options.data):
            hints |= {
                "delimiter": "\t" if options.delimiter in ("tab", r"\t") else options.delimiter,
                "encoding": options.encoding,
                "sheet": options.sheet,
                "features_in_rows": options.features_in_rows,
            }
        log.info("Reading %s.", path)
        self._file = open_table(
            path,
            samples=samples,
            names=wanted,
            ids=options.ids,
            model=model,
            decimal=options.decimal,
            **hints,
        )
        self.names: list[str] = self._file.names
        self._lookup = Lookup([*self.names, *self._file.annotations])
        # The columns that name its rows. None has them detected.
        self.ids: list[str] | None = options.ids

    def has(self, name: str) -> bool:
        return bool(self._lookup.find_all(name))

    def read(self, **roles: Any) -> pd.DataFrame:
        roles.setdefault("ids", self.ids)
        return self._file.read(
            missing=self._options.missing, decimal=self._options.decimal, **roles
        )

    def read_ids(self, ids: Sequence[str] | None) -> pd.DataFrame:
        """Return a frame that has only its index."""
        return self.read(
            ids=ids, columns=[], drop=[] if ids else list(filter(self.has, self._wanted))
        )

    @cached_property
    def own_ids(self) -> pd.DataFrame:
        return self.read_ids(self.ids)

    def row_numbers(self) -> list[str]:
        """Return the counters that --id has left among the features."""
        if not (self.ids and any(map(suggests_counter, self.names))):
            return []
        found = self.read_ids(None).index.to_frame(index=False)
        others = set(found).intersection(self.names).difference(index_names(self.own_ids))
        return sorted(name for name in others if IdColumn(name, found[name]).is_row_number)

    def sample_ids(self, frame: pd.DataFrame) -> SampleIds:
        """The keys are in the frame's index. The file's families count whatever their role."""
        chosen = index_names(frame) if self.ids else []
        found = sample_ids(frame[[]], self.source, chosen)
        if (family := family_column(self.names)) is None or family in index_names(frame):
            return found
        return found._replace(families=IdColumn(family, self.read_ids([family]).index.to_series()))

    def samples(self) -> list[str]:
        """Return every id that is no counter."""
        found = self.sample_ids(self.own_ids)
        return [id_ for key in found.keys for id_ in key.texts] if found.has_real_id else []

    def keep_own_ids(self) -> Table:
        """Of two files, each takes the names in --id that it has, or else detects its ids."""
        if self.ids:
            self.ids = list(filter(self.has, self.ids)) or None
        return self


def open_both(
    options: Namespace, wanted: Sequence[str] = (), model: Model | None = None
) -> tuple[Table, Table]:
    """Open DATA and the phenotypes, each with what the other tells of its samples."""

    def open_phenotypes(samples: list[str] | None) -> Table:
        table = Table(options.phenotypes, options, wanted=wanted, samples=samples, model=model)
        return table.keep_own_ids()

    other = open_phenotypes(None)
    samples = other.samples()
    table = Table(options.data, options, samples=samples or None, model=model).keep_own_ids()
    if not (samples and all(map(other.has, wanted))):
        if own_samples := table.samples():
            other = open_phenotypes(own_samples)
        elif options.ids is None:
            _use_shared_ids(table, other)
    if absent := [name for name in options.ids or () if not (table.has(name) or other.has(name))]:
        raise ValueError(f"Neither DATA nor --phenotypes has {list_names(absent)}, for --id.")
    return table, other


def _use_shared_ids(table: Table, other: Table) -> None:
    """A column of distinct whole numbers in both files is an id, under whichever name."""
    unused = set(table.names).difference(index_names(table.own_ids))

    def is_id(name: str) -> bool:
        columns = (each.read_ids([name]).index for each in (table, other))
        return all(ids.is_unique and ids.str.fullmatch(r"\d+(\.0)?").all() for ids in columns)

    shared = [name for name in other.names if name in unused][:_MOST_SHARED_COLUMNS]
    if found := list(filter(is_id, shared)):
        for each in table, other:
            each.ids = list(dict.fromkeys([*index_names(each.own_ids), *found]))
            each.own_ids = each.read_ids(each.ids)


def join_tables(
    table: pd.DataFrame, own: SampleIds, other: pd.DataFrame, theirs: SampleIds
) -> tuple[pd.DataFrame, Join]:
    join = join_samples(own, theirs, "--id")
    if shared := table.columns.intersection(other.columns).tolist():
        raise ValueError(f"DATA and --phenotypes both have the columns {list_names(shared)}.")
    added = other.reset_index(drop=True).reindex(join.rows).set_axis(table.index)
    both = pd.concat([table, added], axis=1)
    codes = MissingCodes.of(table).beside(table.columns, MissingCodes.of(other), other.columns)
    codes.attach(both)
    return both, join


def read_genotypes(options: Namespace, numeric: Sequence[str] = ()) -> Genotypes:
    """`numeric` names columns of the pedigree."""
    if options.phenotypes is None:
        flags = "decimal", "delimiter", "encoding", "sheet", "categorical", "features_in_rows"
        given = [flag.replace("_", "-") for flag in flags if getattr(options, flag, None)]
        if given := given + ["id"] * (options.ids is not None):
            raise ValueError(f"--{given[0]} describes a table; with PLINK, that is --phenotypes.")
    log.info("Reading %s.", options.data)
    codes = MissingCodes.from_arguments(options.missing, numeric)
    return read_source(*open_source(options.data), codes=codes)


def look_up(
    genotypes: Genotypes,
    table: pd.DataFrame,
    theirs: SampleIds,
    target: str | None,
    covariates: Sequence[str],
    numeric: Sequence[str] = (),
) -> Phenotypes:
    own, codes = pedigree_ids(genotypes.pedigree), MissingCodes(numeric=tuple(numeric))
    return find_phenotypes(own, theirs, table, target, covariates, codes, "--id")
