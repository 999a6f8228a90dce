"""Seeded synthetic tables, each with a signal so that test errors mean something."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import make_friedman1

Table = tuple[Any, np.ndarray]


def friedman(rows: int, columns: int) -> Table:
    """Uniform columns, of which five matter."""
    return make_friedman1(rows, columns, noise=1.0, random_state=0)


def halved(source: Callable[[], Table]) -> Table:
    """A regression table as two classes of equal size."""
    X, y = source()
    return X, (y > np.median(y)).astype(np.int64)


def counts(rows: int = 6_000, columns: int = 300) -> Table:
    """Overdispersed counts in a dense array, about nine in ten of them zero."""
    rng = np.random.default_rng(0)
    present = rng.random((rows, columns)) < rng.uniform(0.01, 0.2, columns)
    X = (present * rng.geometric(0.2, (rows, columns))).astype(float)
    return X, np.log1p(X[:, :20]) @ rng.normal(size=20) + rng.normal(size=rows)


def mixed_cardinalities(rows: int = 30_000) -> Table:
    """Five columns each of 2, 3, 5, 12, 50, 300, 5,000 and all-distinct values."""
    rng = np.random.default_rng(0)
    levels = np.tile([2, 3, 5, 12, 50, 300, 5_000, 2**40], 5)
    X = rng.integers(levels, size=(rows, len(levels))).astype(float)
    unit = X / (levels - 1)
    y = 2 * unit[:, :8].sum(axis=1) + 4 * unit[:, 0] * np.sin(6 * unit[:, 7])
    return X, y + rng.normal(size=rows)


def genotypes(rows: int, snps: int) -> Table:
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


def documents(rows: int = 12_500, words: int = 20_000, length: int = 66) -> Table:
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
