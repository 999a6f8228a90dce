"""How leanforest's fit grows with threads, rows and columns, and its memory on a million rows."""

import argparse
from dataclasses import replace
from functools import cache, partial

import peers
import workloads
from measure import Options, Result, isolated, pickled
from suite import OURS
from sweep_data import survey
from table import markdown_row

MANY_CORES = 64
KINDS = {"plain": None, "regularized": 0.8}
# Rows, columns and trees.
NARROW, WIDE, MILLION = (20_000, 24, 48), (500, 2_000, 48), (1_000_000, 24, 4)


@cache
def fit(rows: int, columns: int, trees: int, kind: str, threads: int) -> Result:
    recipe = workloads.Recipe(partial(survey, rows + 500, columns), trees, train_size=rows)
    with pickled(workloads.build(replace(recipe, gain_factor=KINDS[kind]))) as file:
        return isolated(partial(peers.race, OURS), file, Options(threads, None, repeat_seconds=2))


def _print(*cells: object) -> None:
    print(markdown_row(*(f"{c:.2f}" if isinstance(c, float) else c for c in cells)), flush=True)


def _heading(*cells: str) -> None:
    print()
    _print(*cells)
    _print("---", *["--:"] * (len(cells) - 1))


def _title(kind: str, rows: int, columns: int, trees: int) -> str:
    return f"{kind}, {rows:,} × {columns:,}, {trees} trees"


def threads() -> None:
    """Amdahl's law takes all lost time for serial work, memory and shared cores included."""
    _heading("Forest", "One thread, s", "Two, s", "Speed-up", "Serial", f"On {MANY_CORES} cores")
    for kind in KINDS:
        for shape in NARROW, WIDE, (200_000, 24, 12):
            one, two = (fit(*shape, kind, count).seconds for count in (1, 2))
            serial = min(max(2 * two / one - 1, 0), 1)
            allowed = 1 / (serial + (1 - serial) / MANY_CORES)
            _print(_title(kind, *shape), one, two, one / two, f"{serial:.1%}", f"{allowed:.1f}")


def sizes() -> None:
    _heading("Forest", "Ten times the", "Before, s", "After, s", "Cost")
    for kind in KINDS:
        for axis, before, after in [
            ("rows", (20_000, 24, 12), (200_000, 24, 12)),
            ("columns", WIDE, (500, 20_000, 48)),
        ]:
            small, large = (fit(*shape, kind, 1).seconds for shape in (before, after))
            _print(_title(kind, *before), axis, small, large, large / small)


def memory() -> None:
    _heading("Forest", "Threads", "Seconds", "X, MB", "Peak added, MB", "Notes")
    input_megabytes = 8 * MILLION[0] * MILLION[1] // 10**6
    for kind, count in ("plain", 1), ("plain", 2), ("regularized", 2):
        result = fit(*MILLION, kind, count)
        peak, notes = result.peak_bytes and result.peak_bytes // 10**6, "; ".join(result.notes)
        _print(_title(kind, *MILLION), count, result.seconds, input_megabytes, peak, notes)


def main() -> None:
    parts = {part.__name__: part for part in (threads, sizes, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        parts[name]()


if __name__ == "__main__":
    main()
