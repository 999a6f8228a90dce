"""Race every public operation against the fastest peer for that job, on tables of its own.

Results are appended to a file as they arrive, and the tables show each library's latest. So after
one whole run, `--libraries leanforest` measures ours again and reuses the peers' results. A ratio
is the peer's time over ours. Memory is the peak that a job adds, or a command's whole peak.
"""

import argparse
import sys
import warnings
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import sweep_report
import workloads
from measure import Options, Result, isolated, pickled
from suite import OURS, add_library_arguments, chosen_libraries
from sweep_data import DATA, INTERFACES, SIZES
from sweep_entrant import Entrant
from sweep_plan import CASES, OPERATIONS, Case
from sweep_report import Key
from threadpoolctl import threadpool_limits


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("results", type=Path, help="the JSON-lines file to append to")
    filters = {"operations": OPERATIONS, "interfaces": INTERFACES, "sizes": SIZES, "tables": DATA}
    for name, known in filters.items():
        add(
            f"--{name}", nargs="+", choices=known, default=known, metavar="NAME", help="%(choices)s"
        )
    add("--threads", nargs="+", type=int, choices=(1, 2), default=(1, 2))
    add_library_arguments(parser)
    add("--seconds", type=float, default=0.3, help="repeat a job this long (default: %(default)s)")
    add("--missing", action="store_true", help="run only what the file has no result for")
    add("--report", action="store_true", help="run nothing, and print the file's tables")
    args = parser.parse_args()
    if args.report and not args.results.is_file():
        parser.error(f"{args.results} is not a file")
    return args


def chosen_cases(args: argparse.Namespace) -> list[Case]:
    return [
        replace(case, operations=operations)
        for case in CASES
        if case.data in args.tables
        and case.threads in args.threads
        and DATA[case.data].interface in args.interfaces
        and DATA[case.data].size in args.sizes
        and (operations := [name for name in case.operations if name in args.operations])
    ]


def _enter(
    library: str, keys: list[Key], results: Path, work: workloads.Workload, options: Options
) -> None:
    """Run one library's operations on one table, in one process so that they share its models."""
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as folder, threadpool_limits(options.threads):
        entrant = Entrant(library, DATA[keys[0].data].interface, work, options, Path(folder))
        for key in keys:
            outcome: Result | str
            try:
                outcome = OPERATIONS[key.operation][library](entrant)
            except Exception as error:  # One failure should not cost the rest of a long run.
                outcome = repr(error)
            sweep_report.append(results, key, library, outcome)


def _keys(case: Case) -> list[Key]:
    return [Key(operation, case.data, case.threads) for operation in case.operations]


def _result(path: Path, key: Key, library: str) -> Result | None:
    row = sweep_report.read(path).get(key)
    return row.results.get(library) if row else None


def run(case: Case, libraries: list[str], args: argparse.Namespace) -> None:
    options = Options(case.threads, args.rscript, args.all_trees, args.seconds)
    with pickled(workloads.build(DATA[case.data].recipe)) as workload_file:
        for library in libraries:
            keys = [key for key in _keys(case) if library in OPERATIONS[key.operation]]
            if args.missing:
                keys = [key for key in keys if not _result(args.results, key, library)]
            if not keys or library in case.without:
                continue
            if ours := _result(args.results, Key("fit", case.data, case.threads), OURS):
                options = replace(options, our_error=ours.error)
            start = perf_counter()
            try:
                isolated(partial(_enter, library, keys, args.results), workload_file, options)
            except BrokenProcessPool:
                for key in keys:
                    sweep_report.append(args.results, key, library, "its process died")
            took = f"{perf_counter() - start:.1f} s"
            print(f"{case.data}, threads {case.threads}, {library}: {took}", file=sys.stderr)


def main() -> int:
    args = parse_arguments()
    if not (cases := chosen_cases(args)):
        sys.exit("No row of the sweep passes all of those filters.")
    if not args.report:
        args.results.touch()
        libraries = chosen_libraries(args)
        for case in cases:
            run(case, libraries, args)
    found = sweep_report.read(args.results)
    rows = [found[key] for case in cases for key in _keys(case) if key in found]
    sweep_report.show(rows)
    return int(any(row.failures for row in rows))


if __name__ == "__main__":
    sys.exit(main())
