"""Seeded synthetic tables, each with a signal so that test errors mean something."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.datasets import make_friedman1

from .table import XY


def friedman(rows: int, columns: int) -> XY:
    """Uniform columns, of which five matter."""
    return make_friedman1(rows, columns, noise=1.0, random_state=0)


def halved(source: Callable[..., XY], *shape: int) -> XY:
    """A regression table as two classes of equal size."""
    X, y = source(*shape)
    return X, (y > np.median(y)).astype(np.int64)


def counts(rows: int = 6_000, columns: int = 300) -> XY:
    """Overdispersed counts in a dense array, about nine in ten of them zero."""
    rng = np.random.default_rng(0)
    present = rng.random((rows, columns)) < rng.uniform(0.01, 0.2, columns)
    X = (present * rng.geometric(0.2, (rows, columns))).astype(float)
    return X, np.log1p(X[:, :20]) @ rng.normal(size=20) + rng.normal(size=rows)


def mixed_cardinalities(rows: int = 30_000) -> XY:
    """Five columns each of 2, 3, 5, 12, 50, 300, 5,000 and all-distinct values."""
    rng = np.random.default_rng(0)
    levels = np.tile([2, 3, 5, 12, 50, 300, 5_000, 2**40], 5)
    X = rng.integers(levels, size=(rows, len(levels))).astype(float)
    unit = X / (levels - 1)
    y = 2 * unit[:, :8].sum(axis=1) + 4 * unit[:, 0] * np.sin(6 * unit[:, 7])
    return X, y + rng.normal(size=rows)


def genotypes(rows: int, snps: int) -> XY:
    """Allele counts with linkage between neighbours, and a trait from 20 of them."""
    rng = np.random.default_rng(0)
    block_frequency = rng.uniform(0.05, 0.5, snps // 20 + 1)
    X = np.empty((snps, rows), dtype=np.int8)
    # Each haplotype keeps its uniform draw from one SNP to the next unless it recombines.
    draws = rng.random((2, rows))
    for snp in range(snps):
        recombined = rng.random(draws.shape) < 0.1
        draws[recombined] = rng.random(recombined.sum())
        X[snp] = (draws < block_frequency[snp // 20]).sum(axis=0)
    genetic = (rng.normal(size=20) * 0.8 ** np.arange(20)) @ X[rng.choice(snps, 20, replace=False)]
    return X.T, genetic / genetic.std() + 0.7 * rng.normal(size=rows)


def documents(rows: int = 12_500, words: int = 20_000, length: int = 66) -> XY:
    """Word counts at about 0.3% density; each of two classes favours some words."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    frequency = 1 / (np.arange(words) + 3)
    leaning = rng.normal(size=words) * (rng.random(words) < 0.2)
    tokens = np.empty((rows, length), dtype=np.int32)
    for label in (0, 1):
        weights = frequency * np.exp((label - 0.5) * leaning)
        members = y == label
        tokens[members] = rng.choice(words, (members.sum(), length), p=weights / weights.sum())
    owners = np.arange(rows, dtype=np.int32).repeat(length)
    X = sparse.csr_array((np.ones(tokens.size), (owners, tokens.ravel())), shape=(rows, words))
    return X, y


def survey(rows: int, columns: int) -> XY:
    """Columns that share hidden factors: in turn normal, log-normal, rounded, counts and flags."""
    rng = np.random.default_rng(1)
    factors = rng.normal(size=(rows, 2 + columns // 8))
    X = 0.6 * factors[:, rng.integers(factors.shape[1], size=columns)]
    X += 0.8 * rng.normal(size=X.shape)
    signal = X[:, :10] @ np.linspace(1, 0.2, 10) + X[:, 0] * X[:, 1] + 2 * np.cos(2 * X[:, 5])
    X[:, 1::5] = np.exp(1.5 * X[:, 1::5])
    X[:, 2::5] = np.round(40 + 12 * X[:, 2::5])
    X[:, 3::5] = np.floor(np.exp(X[:, 3::5]))
    X[:, 4::5] = X[:, 4::5] > 0.8
    return X, signal + 0.8 * rng.standard_t(6, rows)


def grades(rows: int, columns: int) -> XY:
    """The survey with four classes of unequal size."""
    X, y = survey(rows, columns)
    return X, np.digitize(y, np.quantile(y, [0.45, 0.75, 0.92]))


def register(rows: int) -> XY:
    """The survey as a frame, with text of 4 to 300 levels and a tenth of some columns missing."""
    rng = np.random.default_rng(2)
    X, y = survey(rows, 20)
    frame = pd.DataFrame(X).add_prefix("x")
    for name, levels in {"x0": 4, "x5": 30, "x10": 300}.items():
        codes = (special.ndtr(frame[name].to_numpy()) ** 2 * levels).astype(int)
        frame[name] = np.char.add("kind ", rng.permutation(levels + 1).astype(str))[codes]
    for name in ("x1", "x2", "x5", "x11"):
        frame[name] = frame[name].mask(rng.random(rows) < 0.1)
    return frame, y


def baskets(rows: int, products: int) -> XY:
    """Skewed amounts spent on about 30 products, some far more popular than others."""
    rng = np.random.default_rng(3)
    owners = np.arange(rows, dtype=np.int32).repeat(1 + rng.negative_binomial(3, 0.09, rows))
    bought = (products * rng.random(len(owners)) ** 4).astype(np.int32)
    amounts = rng.lognormal(1, 1, len(owners)).round(1) + 0.1
    X = sparse.csr_array((amounts, (owners, bought)), shape=(rows, products))
    return X, X[:, :30].log1p() @ rng.normal(size=30) + 0.5 * rng.normal(size=rows)


def cohort(rows: int, snps: int) -> XY:
    """Allele counts of mosaics of twelve founders, and a trait from eight of them."""
    rng = np.random.default_rng(4)
    founders = (rng.random((snps, 12)) < 0.1 + 0.4 * rng.random((snps, 1))).astype(np.int8)
    blocks = np.array_split(founders, snps // 40)
    X = np.vstack(
        [block[:, rng.integers(12, size=(2, rows))].sum(axis=1, dtype=np.int8) for block in blocks]
    )
    genetic = 0.75 ** np.arange(8) @ X[rng.choice(snps, 8, replace=False)]
    return X.T, genetic / genetic.std() + 0.5 * rng.normal(size=rows)


def interactions(rows: int, columns: int) -> XY:
    """Two products of normal columns, none of which has an effect of its own."""
    rng = np.random.default_rng(5)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3] + 0.5 * rng.normal(size=rows)


def linked_snps(rows: int, snps: int) -> XY:
    """Linked SNPs, with two additive, two dominant and two interacting causes of equal variance."""
    rng = np.random.default_rng(6)
    X = genotypes(rows, snps)[0]
    common = np.flatnonzero(X.mean(axis=0) > 0.6)
    a, b, c, d, e, f = X[:, rng.choice(common, 6, replace=False)].T
    effects = np.column_stack([a, b, c > 0, d > 0, (e > 0) & (f > 0)])
    genetic = (effects / effects.std(axis=0)).sum(axis=1)
    return X, genetic / genetic.std() + 0.5 * rng.normal(size=rows)


def as_frame(source: Callable[..., XY], *shape: int) -> XY:
    X, y = source(*shape)
    return pd.DataFrame(X).add_prefix("x"), y
