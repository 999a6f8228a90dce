"""The suites that race forests: fit, genotypes, regularized and tables."""

from functools import partial

import peers
import r_peers
import workloads
from measure import Contestant
from suite import AVX2, OURS, Race

CONTESTANTS: dict[str, Contestant] = {
    **{library: partial(peers.race, library) for library in peers.FORESTS},
    "leanforest-array": peers.leanforest_on_array,
    **{package: partial(r_peers.forest, package) for package in ("ranger", "RRF")},
}

# The trees grown by peers that would otherwise take up most of the run.
FEWER_TREES = {
    ("friedman", "ranger"): 2,
    ("friedman_classes", "ranger"): 3,
    ("snps", "intelex"): 2,
    ("snps", "ranger"): 1,
    ("snps", "RRF"): 1,
    ("snps_regularized", "ranger"): 2,
    ("snps_regularized", "RRF"): 2,
    ("mice", "ranger"): 4,
    ("mice", "RRF"): 4,
    ("sparse", "ranger"): 1,
}


def _races(
    suite: str, names: list[str], rivals: list[str], reference: str | None = None
) -> list[Race]:
    def contestant(name: str, library: str) -> Contestant:
        if trees := FEWER_TREES.get((name, library)):
            return partial(peers.on_fewer_trees, CONTESTANTS[library], trees)
        return CONTESTANTS[library]

    return [
        Race(
            suite,
            name,
            partial(workloads.load, name),
            {library: contestant(name, library) for library in [OURS, *rivals]},
            reference,
        )
        for name in names
    ]


_PLAIN = ["sklearn", "intelex", "ranger"]
_FIT = [
    "boston",
    "prostate",
    "madelon",
    "isolet",
    "diamonds",
    "friedman",
    "friedman_classes",
    "counts",
    "wide",
    "mixed",
    "diamonds_full",
    "friedman_full",
]

RACES = [
    *_races("fit", _FIT, [AVX2, *_PLAIN, "ydf", "pyfru", "fastforest"]),
    *_races("genotypes", ["mice", "snps"], [*_PLAIN, "RRF"], reference="sklearn"),
    *_races("regularized", ["mice_regularized", "snps_regularized"], ["ranger", "RRF"]),
    *_races("tables", ["flights", "sparse"], _PLAIN),
    *_races("tables", ["frame_narrow", "frame_wide"], ["leanforest-array"], "leanforest-array"),
]
