"""Race the installed leanforest against other libraries on the same jobs.

Times are the best of a few runs after a warm-up, errors their mean on held-out rows (MSE or
misclassification rate), and memory the peak that the first fit adds to its process. The ratio
is the fastest peer's fit time over the row's, so more is faster.
"""

import argparse
import sys
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import boost_suites
import explain_suite
import forest_suites
import select_suite
from measure import Options, isolated, pickled
from suite import OURS, Race, add_library_arguments, chosen_libraries
from table import Table
from workloads import MissingData

RACES = [*forest_suites.RACES, *explain_suite.RACES, *select_suite.RACES, *boost_suites.RACES]


def parse_arguments() -> argparse.Namespace:
    names = list(dict.fromkeys(name for race in RACES for name in (race.suite, race.name)))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="FOLDER", help="holds mice.bed, madelon.npz and so on")
    add("--threads", type=int, default=1, help="for every library (default: 1)")
    add("--only", nargs="+", choices=names, default=names, metavar="NAME", help="%(choices)s")
    add_library_arguments(parser)
    add("--markdown", action="store_true", help="print Markdown tables")
    args = parser.parse_args()
    if args.threads < 1:
        parser.error("--threads must be at least 1")
    if args.data and not args.data.is_dir():
        parser.error(f"--data: {args.data} is not a folder")
    return args


def run(race: Race, libraries: list[str], data: Path | None, options: Options, out: Table) -> bool:
    """Print the race's rows, and return whether every contestant finished."""
    try:
        workload = race.load(data)
    except MissingData as missing:
        out.add_note(race.name, "", f"skipped: {missing}")
        return True
    results, finished = {}, True
    with pickled(workload) as workload_file:
        for library, contestant in race.contestants.items():
            if library not in libraries:
                continue
            if OURS in results:
                options = replace(options, our_error=results[OURS].error)
            try:
                results[library] = isolated(contestant, workload_file, options)
            except Exception as error:  # One failure should not cost the rest of a long run.
                out.add_note(race.name, library, f"failed: {error!r}")
                finished = False
    out.add(race, results)
    return finished


def main() -> int:
    args = parse_arguments()
    options = Options(args.threads, args.rscript, args.all_trees)
    libraries = chosen_libraries(args)
    print(f"Threads: {options.threads}")
    races = [
        race
        for race in RACES
        if {race.suite, race.name} & set(args.only) and race.contestants.keys() & set(libraries)
    ]
    finished = True
    for suite, members in groupby(races, lambda race: race.suite):
        out = Table(suite, args.markdown)
        for race in members:
            finished &= run(race, libraries, args.data, options, out)
        out.summarize()
    return 0 if finished else 1


if __name__ == "__main__":
    sys.exit(main())
