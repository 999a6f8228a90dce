"""Ratios, and the printing of results as plain text or Markdown."""

from collections import defaultdict
from statistics import geometric_mean

from measure import Result
from suite import OURS, Race

FASTEST_PEER = "fastest peer"

# Each heading with its alignment and width. Rows appear as races end, so widths are fixed.
_COLUMNS = {
    "workload": "<17",
    "library": "<16",
    "fit s": ">8",
    "predict s": ">9",
    "error": ">9",
    "peak MB": ">8",
    "runs": ">4",
    "ratio": ">7",
    "notes": "<5",
}


def _baselines(race: Race, results: dict[str, Result]) -> dict[str, float]:
    """The times that ratios are taken against, by name."""
    peers = [result.seconds for name, result in results.items() if not name.startswith(OURS)]
    baselines = {FASTEST_PEER: min(peers)} if peers else {}
    if race.reference in results:
        baselines[race.reference] = results[race.reference].seconds
    return baselines


def _number(value: float | None, spec: str) -> str:
    return "" if value is None else format(value, spec)


class Table:
    """One suite's rows, then our ratios over the suite. A ratio above 1 means faster."""

    def __init__(self, suite: str, markdown: bool) -> None:
        self._markdown = markdown
        self._ratios: dict[str, dict[str, float]] = defaultdict(dict)
        print(f"\n## {suite}\n")
        self._print_row(list(_COLUMNS))
        if markdown:
            self._print_row(["---" if spec[0] == "<" else "--:" for spec in _COLUMNS.values()])

    def _print_row(self, cells: list[str]) -> None:
        padded = [format(cell, spec) for cell, spec in zip(cells, _COLUMNS.values(), strict=True)]
        line = f"| {' | '.join(padded)} |" if self._markdown else "  ".join(padded).rstrip()
        print(line, flush=True)

    def add_note(self, workload: str, library: str, note: str) -> None:
        self._print_row([workload, library, *[""] * (len(_COLUMNS) - 3), note])

    def add(self, race: Race, results: dict[str, Result]) -> None:
        baselines = _baselines(race, results)
        for library, result in results.items():
            ratios = {name: seconds / result.seconds for name, seconds in baselines.items()}
            notes = result.notes
            if library == OURS:
                for name, ratio in ratios.items():
                    self._ratios[name][race.name] = ratio
                if race.reference in ratios:
                    notes = [f"{ratios[race.reference]:.2f}x {race.reference}", *notes]
            self._print_row(
                [
                    race.name,
                    library,
                    _number(result.seconds, ".3f"),
                    _number(result.predict_seconds, ".4f"),
                    _number(result.error, ".4g"),
                    _number(None if result.peak_bytes is None else result.peak_bytes / 1e6, ".1f"),
                    str(result.repeats),
                    _number(ratios.get(FASTEST_PEER), ".2f"),
                    "; ".join(notes),
                ]
            )

    def summarize(self) -> None:
        for baseline, ratios in self._ratios.items():
            worst = min(ratios, key=ratios.__getitem__)
            print(
                f"\nSpeed of {OURS} over {baseline}: geometric mean "
                f"{geometric_mean(ratios.values()):.2f}x, minimum {ratios[worst]:.2f}x ({worst})"
            )
