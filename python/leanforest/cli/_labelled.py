"""The rows that have a target, from one table, two tables or a PLINK set."""

import logging
from argparse import Namespace
from typing import NamedTuple

import numpy as np
import pandas as pd

from leanforest._data.messages import list_names
from leanforest._data.missing_codes import MissingCodes
from leanforest._io.plink_codes import doubt_about_zero
from leanforest._io.samples import index_names, sample_ids
from leanforest.cli._sources import Table, join_tables, look_up, open_both, read_genotypes
from leanforest.genotypes import Genotypes
from leanforest.genotypes._container import check_covariate_names, with_phenotypes
from leanforest.genotypes._formats import holds_genotypes
from leanforest.tables._lookup import Lookup, find_column

log = logging.getLogger(__name__)


class LabelledRows(NamedTuple):
    """The rows that have a target. `columns` holds the features that are not variants."""

    X: pd.DataFrame | Genotypes
    columns: pd.DataFrame
    variants: pd.DataFrame | None
    target: pd.Series
    groups: pd.Series | None
    ids: list[str]
    n_dropped: int
    notes: list[str]
    # What reading the tables has put in the log already.
    logged: list[str]


def read_labelled(options: Namespace) -> LabelledRows:
    if holds_genotypes(options.data):
        return _genotypes_and_target(options)
    return _one_table(options) if options.phenotypes is None else _two_tables(options)


def is_among(name: str, own: list[str], others: list[str]) -> bool:
    """Whether a typed name means one of `own`. An exact name among `others` beats another case."""
    return any(at < len(own) for at in Lookup(own + others).find_all(name))


def _read_groups(table: Table, options: Namespace) -> pd.Series:
    """The column is read by itself, since it may be an id or a feature as well."""
    column = table.read(ids=[], columns=[options.groups], categorical=[options.groups]).iloc[:, 0]
    name = str(column.name)
    if any(is_among(each, [name], table.names) for each in (options.target, *options.drop)):
        raise ValueError("--groups cannot be the target, or be in --drop.")
    if any(is_among(each, [name], table.names) for each in options.numeric):
        return table.read(ids=[], columns=[name], numeric=[name])[name]
    return column


def _read_with_target(
    table: Table, options: Namespace, **roles: object
) -> tuple[pd.DataFrame, str]:
    frame = table.read(target=options.target, are_covariates=True, **roles)
    target = find_column(frame.columns, options.target)
    is_binary = target in MissingCodes.of(frame).binary and f"{target}=0" not in options.missing
    if options.task == "regression" and (is_binary or frame[target].dtype.kind == "O"):
        # Only now as numbers, which would have made numbers of the missing codes too.
        numbers = table.read(ids=[], columns=[target], numeric=[target])[target]
        if is_binary and (numbers == 0).any():
            raise ValueError(f"With --task regression, {doubt_about_zero(target)}.")
        frame[target] = np.where(frame[target].isna(), np.nan, numbers)
    return frame, target


def _logged(*frames: pd.DataFrame) -> list[str]:
    return list(filter(None, (frame.attrs.get("leanforest.notes") for frame in frames)))


def _genotypes_and_target(options: Namespace) -> LabelledRows:
    path, name = options.phenotypes, options.groups
    if path is None and not is_among(options.target, ["phenotype"], []):
        raise ValueError(
            "A PLINK set needs --phenotypes FILE, or --target phenotype for the one in its .fam."
        )
    if path is None and name is not None and not is_among(name, ["FID"], []):
        raise ValueError("--groups must be FID, or a column of --phenotypes.")
    numeric = [find_column(["phenotype"], each) for each in options.numeric if path is None]
    genotypes, groups = _without_variants(read_genotypes(options, numeric), options.drop), None
    if path is None:
        target, ids, table = "phenotype", ["IID"], genotypes.pedigree
        found = look_up(genotypes, table, sample_ids(table, "the .fam"), target, [])
        notes = [] if numeric else [_describe_fam(table[target])]
    else:
        wanted = [options.target, *options.covariates]
        other = Table(path, options, wanted=wanted, samples=genotypes.samples)
        kinds = {"categorical": options.categorical, "numeric": options.numeric}
        table, target = _read_with_target(
            other, options, ids=[], columns=options.covariates, **kinds
        )
        table.index, ids = other.own_ids.index, index_names(other.own_ids)
        covariates = [find_column(table.columns, each) for each in options.covariates]
        check_covariate_names(covariates, genotypes.feature_names, target)
        numeric = [find_column(other.names, each) for each in options.numeric]
        theirs = other.sample_ids(other.own_ids)
        found = look_up(genotypes, table, theirs, target, covariates, numeric)
        notes = [found.join.note, *filter(None, [found.codes_note])]
        if name is not None and not is_among(name, ["FID"], other.names):
            groups = _read_groups(other, options).iloc[found.join.rows[found.kept]]
    joined = with_phenotypes(genotypes, found)
    X, y = joined.X, pd.Series(joined.y, name=target)
    if name is not None and groups is None:
        groups = X.pedigree["FID"]
    return LabelledRows(
        X, X.covariates, X.variants, y, groups, ids, joined.n_dropped, notes, _logged(table)
    )


def _describe_fam(phenotype: pd.Series) -> str:
    if set(phenotype.dropna()) == {0, 1}:
        return "The .fam holds 0 and 1, read as controls and cases as with PLINK's --1."
    return "In the .fam, -9 is missing, and so is 0 among 1 and 2 (--numeric phenotype keeps them)."


def _without_variants(genotypes: Genotypes, names: list[str]) -> Genotypes:
    """A repeated id stands for all its variants, whose names add their loci to it."""
    if not names:
        return genotypes
    features = genotypes.feature_names.tolist()
    known = Lookup(features + genotypes.variants["id"].tolist())
    try:
        dropped = np.array(known.positions(names, repeats=True)) % len(features)
    except ValueError as error:
        raise ValueError(f"Invalid --drop: {error}.") from None
    return genotypes[:, np.delete(np.arange(len(features)), dropped)]


def _without(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """`pop` and `drop` would leave a block for each column, which wide tables cannot afford."""
    return table.take(np.flatnonzero(table.columns != name), axis="columns")


def _unused(table: Table, options: Namespace) -> list[str]:
    """A counter is a feature only if it is given a kind."""
    typed = options.categorical + options.numeric
    counters = [
        name
        for name in table.row_numbers()
        if not any(is_among(each, [name], table.names) for each in typed)
    ]
    if counters:
        log.info("Left out %s, for numbering the rows.", list_names(counters))
    return options.drop + counters


def _one_table(options: Namespace) -> LabelledRows:
    table = Table(options.data, options, wanted=[options.target])
    drop, groups = _unused(table, options), None
    if options.groups is not None:
        groups = _read_groups(table, options)
        drop = [*drop, groups.name]
    kinds = {"categorical": options.categorical, "numeric": options.numeric}
    frame, target = _read_with_target(table, options, drop=drop, **kinds)
    return _with_target(frame, target, groups, [], _logged(frame))


def _two_tables(options: Namespace) -> LabelledRows:
    wanted = [options.target, *options.covariates]
    table, other = open_both(options, wanted)
    # Each file is told the kinds of its own columns.
    named = wanted + [options.groups] * (options.groups is not None)
    theirs = [find_column(other.names, name) for name in named if other.has(name)]
    own_kinds, their_kinds = {}, {}
    for kind in "categorical", "numeric":
        names = getattr(options, kind)
        their_kinds[kind] = [name for name in names if is_among(name, theirs, table.names)]
        own_kinds[kind] = [name for name in names if name not in their_kinds[kind]]
    added, target = _read_with_target(
        other, options, ids=[], columns=options.covariates, **their_kinds
    )
    groups = None if options.groups is None else _read_groups(other, options)
    frame = table.read(drop=_unused(table, options), **own_kinds)
    both, join = join_tables(frame, table.sample_ids(frame), added, other.sample_ids(other.own_ids))
    if groups is not None:
        groups = groups.reindex(join.rows)
        # DATA's own copy of the groups is no feature either.
        if groups.name in frame:
            both = _without(both, groups.name)
    return _with_target(both, target, groups, [join.note], _logged(frame, added))


def _with_target(
    table: pd.DataFrame, target: str, groups: pd.Series | None, notes: list[str], logged: list[str]
) -> LabelledRows:
    kept, ids = table[target].notna().to_numpy(), index_names(table)
    X = _without(table if kept.all() else table[kept], target)
    groups = None if groups is None else groups[kept]
    return LabelledRows(
        X, X, None, table[target][kept], groups, ids, len(table) - len(X), notes, logged
    )
