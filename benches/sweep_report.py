"""The sweep's file of results, one JSON object a line, and the tables made from it."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from measure import Result
from suite import AVX2, OURS
from sweep_data import DATA
from table import BATCH_PEERS, ONE_ROW_PEERS, fastest_peer, markdown_row, number


class Key(NamedTuple):
    operation: str
    data: str
    threads: int


@dataclass
class Row:
    key: Key
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def ratio(self, ours: str = OURS, peers: Iterable[str] | None = None) -> float | None:
        """The time of the fastest peer, or of the fastest of those given, over ours."""
        kept = self.results.keys() & {OURS, *(peers or self.results)}
        peer = fastest_peer({name: self.results[name] for name in kept})
        if peer is None or ours not in self.results:
            return None
        return self.results[peer].seconds / self.results[ours].seconds


def append(path: Path, key: Key, library: str, outcome: Result | str) -> None:
    """Record a result, or the text of a failure."""
    record = key._asdict() | {"library": library}
    record |= {"failure": outcome} if isinstance(outcome, str) else {"result": asdict(outcome)}
    with path.open("a") as file:
        print(json.dumps(record), file=file)


def read(path: Path) -> dict[Key, Row]:
    """A library's latest record for a row replaces its earlier ones."""
    rows: dict[Key, Row] = {}
    for record in map(json.loads, path.read_text().splitlines()):
        key, library = Key(*(record[name] for name in Key._fields)), record["library"]
        row = rows.setdefault(key, Row(key))
        row.results.pop(library, None)
        row.failures.pop(library, None)
        if "failure" in record:
            row.failures[library] = record["failure"]
        else:
            row.results[library] = Result(**record["result"])
    return rows


def duration(result: Result) -> str:
    seconds = result.seconds
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}" + "\\*" * result.estimated


def _megabytes(result: Result) -> str:
    return "-" if result.peak_bytes is None else f"{result.peak_bytes / 1e6:.1f}"


def _print_heading(title: str, *cells: str) -> None:
    print(f"\n## {title}\n", markdown_row(*cells), markdown_row(*["---"] * len(cells)), sep="\n")


def _print_rows(rows: list[Row]) -> None:
    headings = ["Operation", "Data", "Threads", "Ours", "Fastest peer", "Its time", "Ratio"]
    pairs = ["Error: ours / its", "Peak MB: ours / its", "Not at equal error"]
    _print_heading("Rows, worst first", *headings, *pairs)
    for row in sorted(rows, key=lambda row: row.ratio() or float("inf")):
        name, ours = fastest_peer(row.results), row.results[OURS]
        both = [ours, row.results[name]] if name else [ours]
        data = DATA[row.key.data]
        cells = [
            row.key.operation,
            f"{row.key.data} ({data.interface}, {data.size})",
            row.key.threads,
            duration(ours),
            name or "",
            duration(both[1]) if name else "",
            number(row.ratio(), ".2f"),
            " / ".join(number(result.error, ".4g") or "-" for result in both),
            " / ".join(map(_megabytes, both)),
            ", ".join(
                f"{library} ({result.error:.4g} in {duration(result)})"
                for library, result in row.results.items()
                if not result.counts_against(ours.error)
            ),
        ]
        print(markdown_row(*cells))


def _print_summary(rows: list[Row]) -> None:
    groups: dict[str, dict[Key, float]] = defaultdict(dict)
    chosen_peers = {"predict": BATCH_PEERS, "predict_row": ONE_ROW_PEERS}
    for row in rows:
        operation = row.key.operation
        ratios = {operation: row.ratio(), f"{operation}, without AVX-512": row.ratio(AVX2)}
        if peers := chosen_peers.get(operation):
            ratios[f"{operation}, against {', '.join(peers)}"] = row.ratio(peers=peers)
        for title, ratio in ratios.items():
            if ratio is not None:
                groups[title][row.key] = ratio
    _print_heading("Ratios by operation", "Operation", "Rows", "Geometric mean", "Minimum", "On")
    for title, group in groups.items():
        worst = min(group, key=group.__getitem__)
        figures = f"{geometric_mean(group.values()):.2f}", f"{group[worst]:.2f}"
        print(markdown_row(title, len(group), *figures, worst.data))


def show(rows: list[Row]) -> None:
    measured = [row for row in rows if OURS in row.results]
    _print_rows(measured)
    print("\n\\* Worked out from a part of the job; the error and the memory are that part's.")
    _print_summary(measured)
    for row in rows:
        for library, failure in row.failures.items():
            print(f"\nFailed: {library} in {row.key.operation} on {row.key.data}: {failure}")
