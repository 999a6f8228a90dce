"""Markdown tables of results. A ratio is another's time over ours, so more is faster."""

from collections import defaultdict
from collections.abc import Container, Iterable
from statistics import geometric_mean

from ..datasets import SIMULATED_PANEL_TABLES
from .results import BASELINE, OURS, Key, Result, Row

# A build is called slower only if it loses by more than this over the ratio's whole interval.
TOLERANCE = 1.03
BEST = "the best of each"


def _table(headings: list[str], lines: Iterable[Iterable[object]]) -> str:
    if not (lines := list(lines)):
        return ""
    lines = [headings, ["---"] * len(headings), *lines]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def _number(value: float | None, spec: str = ".4g") -> str:
    return "" if value is None else format(value, spec)


def _ratio_text(ratio: float | None) -> str:
    return _number(ratio, ".2f" if (ratio or 0) < 10 else ",.0f")


def _duration(result: Result) -> str:
    if (seconds := result.seconds) is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}" + "\\*" * (result.status == "estimated")


def _ratio(row: Row, theirs: str, ours: str = OURS) -> float | None:
    if ours == OURS and row[theirs].ratio:
        return row[theirs].ratio
    if ours in row and row[ours].seconds and row[theirs].seconds:
        return row[theirs].seconds / row[ours].seconds
    return None


def fastest_peer(row: Row, ours: str = OURS) -> tuple[str, float] | None:
    """The name and the ratio of the fastest peer that counts."""
    ratios = {
        name: ratio
        for name, result in row.items()
        if not name.startswith((OURS, BASELINE))
        and result.status != "inexact"
        and (ratio := _ratio(row, name, ours))
    }
    return min(ratios.items(), key=lambda item: item[1], default=None)


def ratios_by_operation(rows: dict[Key, Row]) -> dict[str, dict[Key, float]]:
    """Variants of ours, such as leanforest-avx2, are listed as operations of their own."""
    ratios: dict[str, dict[Key, float]] = defaultdict(dict)
    for key, row in rows.items():
        for ours in [OURS, *(name for name in row if name.startswith(f"{OURS}-"))]:
            if peer := fastest_peer(row, ours):
                ratios[key.operation + ours.removeprefix(OURS)][key] = peer[1]
    return ratios


def mean_and_worst(ratios: dict[Key, float]) -> list[str]:
    """The geometric mean with the number of rows, and the least ratio with its table."""
    if not ratios:
        return ["", ""]
    worst = min(ratios, key=ratios.__getitem__)
    mean = _ratio_text(geometric_mean(ratios.values()))
    return [f"{mean} ({len(ratios)})", f"{_ratio_text(ratios[worst])} {worst.table}"]


def summary(rows: dict[Key, Row], tuned: Container[str]) -> str:
    lines = []
    for operation, ratios in sorted(ratios_by_operation(rows).items(), key=lambda i: i[0].lower()):
        on_tuned = {key: ratio for key, ratio in ratios.items() if key.table in tuned}
        on_others = {key: ratio for key, ratio in ratios.items() if key not in on_tuned}
        lines.append([operation, *mean_and_worst(on_others), *mean_and_worst(on_tuned)])
    return _table(["Operation", "Untuned: mean (rows)", "Worst", "Tuned: mean", "Worst"], lines)


def _details(rows: dict[Key, Row]) -> str:
    """Every result, with the row that we lead by least first."""
    lines = []
    for key in sorted(rows, key=lambda key: (fastest_peer(rows[key]) or ("", float("inf")))[1]):
        row = rows[key]
        for name, result in row.items():
            notes = [result.status if result.status != "estimated" else "", result.notes]
            alone = rows.get(key._replace(threads=1), {}).get(name)
            if key.threads > 1 and result.seconds and alone and alone.seconds:
                notes.append(f"{alone.seconds / result.seconds:.2f} times as fast as one thread")
            ratio = "" if name == OURS else _ratio_text(_ratio(row, name))
            figures = _number(result.error), _number(result.peak_mb, ".1f")
            notes_text = "; ".join(filter(None, notes))
            lines.append([key, name, _duration(result), ratio, *figures, notes_text])
    return _table(["Row", "Implementation", "Time", "Ratio", "Error", "Peak MB", "Notes"], lines)


def error_ratios(rows: dict[Key, Row]) -> dict[Key, dict[str, float]]:
    """Our error over each other method's, and over the best one's, in rows that are not timed."""
    ratios = {}
    for key, row in rows.items():
        others = {name: each.error for name, each in row.items() if name != OURS and each.error}
        if others and OURS in row and row[OURS].error and row[OURS].seconds is None:
            others[BEST] = min(others.values())
            ratios[key] = {name: row[OURS].error / error for name, error in others.items()}
    return ratios


def _errors(rows: dict[Key, Row], tuned: Container[str]) -> str:
    groups = defaultdict(dict)
    for key, ratios in error_ratios(rows).items():
        tables = (
            "simulated"
            if key.table in SIMULATED_PANEL_TABLES
            else "tuned"
            if key.table in tuned
            else "untuned"
        )
        for name, ratio in ratios.items():
            groups[key.operation, tables, name][key.table] = ratio
    lines = [
        [
            *of,
            len(r),
            f"{geometric_mean(r.values()):.3f}",
            f"{max(r.values()):.3f} {max(r, key=r.get)}",
        ]
        for of, r in sorted(groups.items())
    ]
    return _table(["Operation", "Tables", "Method", "Rows", "Our error over its", "Worst"], lines)


def _against_baseline(rows: dict[Key, Row]) -> list[str]:
    pairs = [(row[OURS], row[BASELINE]) for row in rows.values() if row.keys() >= {OURS, BASELINE}]
    pairs = sorted((pair for pair in pairs if pair[1].ratio), key=lambda pair: pair[1].ratio)
    lines, slower, ratios = [], [], defaultdict(dict)
    for ours, theirs in pairs:
        remarks = []
        if theirs.ratio_high < 1 / TOLERANCE:
            remarks.append("SLOWER")
            slower.append(str(ours.key))
        if _number(ours.error, ".6g") != _number(theirs.error, ".6g"):
            remarks.append(f"error {ours.error:.6g} against {theirs.error:.6g}")
        ratios["all"][ours.key] = ratios[ours.operation][ours.key] = theirs.ratio
        ratio = f"{theirs.ratio:.2f} ({theirs.ratio_low:.2f} to {theirs.ratio_high:.2f})"
        memory = " / ".join(_number(result.peak_mb, ".1f") for result in (ours, theirs))
        times = _duration(ours), _duration(theirs)
        lines.append([ours.key, *times, ratio, ours.samples, memory, "; ".join(remarks)])
    headings = ["Row", "Ours", "Baseline", "Ratio (interval)", "Pairs", "Peak MB", "Remarks"]
    means = [[operation, *mean_and_worst(group)] for operation, group in ratios.items()]
    return [
        _table(headings, lines),
        _table(["Against the baseline", "Mean (rows)", "Worst"], means),
        f"To repeat the slower rows: --only {' '.join(slower)}" * bool(slower),
    ]


def render(rows: dict[Key, Row], tuned: Container[str]) -> str:
    unpaired = {k: row for k, row in rows.items() if not (BASELINE in row and row[BASELINE].ratio)}
    parts = [_details(unpaired), *_against_baseline(rows), _errors(rows, tuned)]
    return "\n\n".join(filter(None, [*parts, summary(rows, tuned)]))
