"""Time and peak memory from a simulated PLINK file to a model.

Each job runs in a fresh process, and its figures include starting Python and reading the file.
The large file takes 625 MB in the temporary folder.
"""

import argparse
import multiprocessing
import resource
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
import simulated

import leanforest as lf

# The .bed's codes for 0, 1 and 2 copies of the first allele, and for a missing call.
BED_CODES = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)
SHIFTS = np.arange(0, 8, 2, dtype=np.uint8)
N_CAUSAL = 10


def bed_lines(counts: np.ndarray) -> np.ndarray:
    """Counts with a variant to a row, and 3 for a missing call, as the .bed's bytes."""
    codes = np.pad(BED_CODES[counts], [(0, 0), (0, -counts.shape[1] % 4)])
    return np.bitwise_or.reduce(codes.reshape(len(codes), -1, 4) << SHIFTS, axis=2)


def write_study(prefix: Path, blocks: Iterable[np.ndarray], y: np.ndarray) -> None:
    n_variants = 0
    with prefix.with_suffix(".bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for lines in blocks:
            bed.write(lines.tobytes())
            n_variants += len(lines)
    ids = [f"s{row}" for row in range(len(y))]
    bim = (f"1\trs{at}\t0\t{at + 1}\tA\tG\n" for at in range(n_variants))
    prefix.with_suffix(".bim").write_text("".join(bim))
    prefix.with_suffix(".fam").write_text("".join(f"0 {id_} 0 0 0 -9\n" for id_ in ids))
    table = pd.DataFrame({"IID": ids, "trait": y}).sample(frac=1, random_state=0)
    table.to_csv(prefix.with_suffix(".csv"), index=False)


def write_small(prefix: Path) -> None:
    counts, y = simulated.genotypes(835, 48_910)
    write_study(prefix, [bed_lines(counts.T)], y)


def write_large(prefix: Path, n_samples: int = 5_000, n_variants: int = 500_000) -> None:
    """Independent variants with 1% of calls missing; the first `N_CAUSAL` make the trait."""
    rng = np.random.default_rng(0)
    causal = rng.binomial(2, 0.3, (N_CAUSAL, n_samples))
    genetic = causal.sum(axis=0)

    def blocks() -> Iterator[np.ndarray]:
        yield bed_lines(causal)
        for first in range(N_CAUSAL, n_variants, 5_000):
            # Drawing whole bytes from a pool is much faster than drawing calls.
            pool = rng.binomial(2, rng.uniform(0.05, 0.5), (1, 1 << 18))
            pool[rng.random(pool.shape) < 0.01] = 3
            shape = min(5_000, n_variants - first), n_samples // 4
            yield bed_lines(pool)[0][rng.integers(1 << 16, size=shape, dtype=np.uint16)]

    write_study(prefix, blocks(), genetic / genetic.std() + rng.normal(size=n_samples))


def read_study(prefix: Path) -> tuple[lf.Genotypes, np.ndarray]:
    study = lf.read_plink(prefix).join(pd.read_csv(prefix.with_suffix(".csv")), target="trait")
    return study.X, study.y


def select_fifteen(prefix: Path, threads: int) -> str:
    selector = lf.ForestSelector(n_features_to_select=15, n_jobs=threads, random_state=0)
    return f"{len(selector.fit(*read_study(prefix)).selected_features_)} variants"


def screen_and_fit(prefix: Path, threads: int) -> str:
    X, y = read_study(prefix)
    screened = lf.CorrelationScreen(threshold=0.035, n_jobs=threads).fit_transform(X, y)
    forest = lf.RegularizedForestRegressor(node_size=5, n_jobs=threads, random_state=0)
    selected = forest.fit(screened, y).selected_features_
    n_true = np.isin(X.feature_names[:N_CAUSAL], selected).sum()
    return (
        f"{screened.shape[1]:,} pass, {len(selected):,} selected, with {n_true} of the "
        f"{N_CAUSAL} causal"
    )


JOBS = {
    "select": ("835 x 48,910 to 15 variants", write_small, select_fifteen),
    "screen": ("5,000 x 500,000, screen and regularized forest", write_large, screen_and_fit),
}


def measured(job: Callable[[Path, int], str], prefix: Path, threads: int) -> tuple[str, float, int]:
    """The job's outcome, and its process's CPU seconds and peak resident bytes."""
    outcome, usage = job(prefix, threads), resource.getrusage(resource.RUSAGE_SELF)
    unit = 1 if sys.platform == "darwin" else 1024
    return outcome, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1, help="default: 1")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    args = parser.parse_args()
    for title, write, job in (JOBS[name] for name in args.only):
        context = multiprocessing.get_context("spawn")
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as pool:
            prefix = Path(folder, "study")
            write(prefix)
            start = perf_counter()
            outcome, cpu_seconds, peak = pool.submit(measured, job, prefix, args.threads).result()
            seconds = perf_counter() - start
        print(
            f"{title}: {seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {peak / 1e9:.2f} GB; {outcome}"
        )


if __name__ == "__main__":
    main()
