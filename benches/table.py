"""Ratios, and the printing of results as plain text or Markdown."""

from collections import defaultdict
from statistics import geometric_mean

from measure import Result
from suite import AVX2, OURS, Race

FASTEST_PEER = "fastest peer"
# The peers that prediction is summarized against, for a batch and for one row.
BATCH_PEERS, ONE_ROW_PEERS = ("sklearn", "intelex", "ydf"), ("intelex",)

# Each heading with its alignment and width. Rows appear as races end, so widths are fixed.
_COLUMNS = {
    "workload": "<17",
    "library": "<16",
    "fit s": ">8",
    "predict s": ">9",
    "one row µs": ">10",
    "error": ">9",
    "peak MB": ">8",
    "runs": ">4",
    "ratio": ">7",
    "notes": "<5",
}


def fastest_peer(results: dict[str, Result]) -> str | None:
    """Among the peers that count: one that approximates must have reached our error."""
    our_error = results[OURS].error if OURS in results else None
    peers = [
        name
        for name, result in results.items()
        if not name.startswith(OURS) and result.counts_against(our_error)
    ]
    return min(peers, key=lambda name: results[name].seconds, default=None)


def _prediction_ratios(results: dict[str, Result]) -> dict[str, float]:
    ratios = {}
    for job, figure, peers in [
        ("batch prediction", "predict_seconds", BATCH_PEERS),
        ("one row", "one_row_seconds", ONE_ROW_PEERS),
    ]:
        times = {name: t for name, result in results.items() if (t := getattr(result, figure))}
        if OURS in times and (present := [peer for peer in peers if peer in times]):
            title = f"{OURS} over the fastest of {', '.join(present)} in {job}"
            ratios[title] = min(times[peer] for peer in present) / times[OURS]
    return ratios


def markdown_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _baselines(race: Race, results: dict[str, Result]) -> dict[str, float]:
    """The times that ratios are taken against, by name."""
    peer = fastest_peer(results)
    baselines = {FASTEST_PEER: results[peer].seconds} if peer else {}
    if race.reference in results:
        baselines[race.reference] = results[race.reference].seconds
    return baselines


def number(value: float | None, spec: str) -> str:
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
        line = markdown_row(*padded) if self._markdown else "  ".join(padded).rstrip()
        print(line, flush=True)

    def add_note(self, workload: str, library: str, note: str) -> None:
        self._print_row([workload, library, *[""] * (len(_COLUMNS) - 3), note])

    def add(self, race: Race, results: dict[str, Result]) -> None:
        baselines = _baselines(race, results)
        for title, ratio in _prediction_ratios(results).items():
            self._ratios[title][race.name] = ratio
        for library, result in results.items():
            ratios = {name: seconds / result.seconds for name, seconds in baselines.items()}
            notes = result.notes
            if library in (OURS, AVX2):
                for name, ratio in ratios.items():
                    self._ratios[f"{library} over {name}"][race.name] = ratio
                if race.reference in ratios:
                    notes = [f"{ratios[race.reference]:.2f}x {race.reference}", *notes]
            self._print_row(
                [
                    race.name,
                    library,
                    number(result.seconds, ".3f"),
                    number(result.predict_seconds, ".4f"),
                    number(result.one_row_seconds and result.one_row_seconds * 1e6, ".0f"),
                    number(result.error, ".4g"),
                    number(None if result.peak_bytes is None else result.peak_bytes / 1e6, ".1f"),
                    str(result.repeats),
                    number(ratios.get(FASTEST_PEER), ".2f"),
                    "; ".join(notes),
                ]
            )

    def summarize(self) -> None:
        for title, ratios in self._ratios.items():
            worst = min(ratios, key=ratios.__getitem__)
            print(
                f"\nSpeed of {title}: geometric mean "
                f"{geometric_mean(ratios.values()):.2f}x, minimum {ratios[worst]:.2f}x ({worst})"
            )
