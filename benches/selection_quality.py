"""Compare ForestSelector with the usual ways to choose k features, and print Markdown tables.

Every selection is made on 75% of the rows, and judged by one and the same plain forest on the
rest. An error is the MSE, or the Brier score for classes, over that of the training mean.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from selection_peers import PEERS, forest
from selection_sets import PROBLEMS, split
from table import markdown_row
from workloads import MissingData

from leanforest import ForestSelector

OURS, EVERYTHING = "ForestSelector", "all features"
JUDGE_TREES = 500


def select(method: str, name: str, seed: int, data: Path | None) -> list[int]:
    problem = PROBLEMS[name]
    X, _, y, _ = split(name, seed, data)
    if method == EVERYTHING:
        return list(range(X.shape[1]))
    if method == OURS:
        chosen = ForestSelector(None, problem.k, random_state=seed).fit(X, y).selected_features_
    else:
        chosen = PEERS[method](X, y, problem.k, problem.classification, seed)
    assert len(set(chosen)) == problem.k, f"{method} chose {len(set(chosen))} features on {name}"
    return sorted(map(int, chosen))


def judge(name: str, seed: int, data: Path | None, chosen: list[int]) -> float:
    classification = PROBLEMS[name].classification
    X, X_test, y, y_test = split(name, seed, data)
    model = forest(classification, seed + 1000, n_estimators=JUDGE_TREES).fit(X[:, chosen], y)
    predicted = (model.predict_proba if classification else model.predict)(X_test[:, chosen])
    if classification:
        y, y_test = (labels[:, None] == model.classes_ for labels in (y, y_test))
    return float(np.mean((predicted - y_test) ** 2) / np.mean((y.mean(axis=0) - y_test) ** 2))


def mean_errors(name: str, data: Path | None, cached: Callable[..., Any]) -> dict[str, float]:
    """Our own selections are never cached, since they change with the code."""

    def error(method: str, seed: int) -> float:
        chosen = (select if method == OURS else cached(select))(method, name, seed, data)
        return cached(judge)(name, seed, data, chosen)

    return {
        method: np.mean([error(method, seed) for seed in range(PROBLEMS[name].splits)])
        for method in [OURS, *PEERS, EVERYTHING]
    }


def print_row(*cells: Any) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(markdown_row(*texts), flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row("---", *["--:"] * (len(cells) - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="FOLDER", help="holds mice.bed, madelon.npz and so on")
    add("--cache", type=Path, metavar="FOLDER", help="keeps peers' selections and all errors")
    add("--only", nargs="+", choices=PROBLEMS, default=PROBLEMS, metavar="SET", help="%(choices)s")
    args = parser.parse_args()
    cached, rows = Memory(args.cache, verbose=0).cache, {}
    print_heading("Set", "k", "Splits", OURS, *PEERS, EVERYTHING, "Ours / best peer")
    for name in args.only:
        problem = PROBLEMS[name]
        try:
            row = rows[name] = mean_errors(name, args.data, cached)
        except MissingData as missing:
            print_row(name, f"skipped: {missing}")
            continue
        over_best = row[OURS] / min(row[peer] for peer in PEERS)
        label = name if problem.held_out else f"{name} (tuning)"
        print_row(label, problem.k, problem.splits, *row.values(), f"{over_best:.2f}")
    if not rows:
        return
    errors = pd.DataFrame(rows).T
    log_ratios = np.log(errors[list(PEERS)].rdiv(errors[OURS], axis=0))
    held_out = np.array([PROBLEMS[name].held_out for name in errors.index])
    print_heading("Our error over theirs, geometric mean", *PEERS)
    for label, members in {"tuning": ~held_out, "held out": held_out, "all": slice(None)}.items():
        if len(part := log_ratios[members]):
            print_row(f"{label} ({len(part)} sets)", *np.exp(part.mean()))


if __name__ == "__main__":
    main()
