"""Test error of leanforest's screened search over that of scikit-learn's exact one.

Both get identical parameters and at most 15,000 training rows. The races' few small forests cannot
show a difference of a percent, so this averages many seeds.
"""

import argparse
from pathlib import Path
from types import ModuleType

import numpy as np
import peers
import workloads
from sklearn import ensemble

import leanforest

NAMES = ["boston", "diamonds", "mixed", "friedman", "friedman_classes", "friedman_full", "madelon"]
MAX_ROWS = 15_000


def error(module: ModuleType, work: workloads.Workload, seed: int) -> float:
    sizes = {"max_features": work.candidates, "min_samples_split": work.node_size + 1}
    forest = peers.forest_class(module, work)(work.trees, **sizes, n_jobs=-1, random_state=seed)
    forest.fit(work.X_train[:MAX_ROWS], work.y_train[:MAX_ROWS])
    return work.error(forest.predict(work.X_test))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="holds madelon.npz")
    parser.add_argument("--seeds", type=int, default=24, help="default: %(default)s")
    args = parser.parse_args()
    print("| Workload | Our error over scikit-learn's | Standard error |\n|---|--:|--:|")
    for name in NAMES:
        try:
            work = workloads.load(name, args.data)
        except workloads.MissingData:
            continue
        ours, theirs = (
            np.array([error(module, work, seed) for seed in range(args.seeds)])
            for module in (leanforest, ensemble)
        )
        spread = np.sqrt((ours.var(ddof=1) + theirs.var(ddof=1)) / args.seeds) / theirs.mean()
        print(f"| {name} | {ours.mean() / theirs.mean():.3f} | {spread:.3f} |", flush=True)


if __name__ == "__main__":
    main()
