"""Race the installed leanforest against other libraries on the same jobs.

Times are the best of a few runs after a warm-up, errors their mean on held-out rows (MSE or
misclassification rate), and memory the peak that the first fit adds to its process. The ratio
is the fastest peer's fit time over the row's, so more is faster.
"""

import argparse
import pickle
import shutil
import sys
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import boost_suites
import explain_suite
import forest_suites
import select_suite
from measure import Options, isolated
from suite import LIBRARIES, Race, is_installed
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
    add("--libraries", nargs="+", choices=LIBRARIES, metavar="NAME", help="%(choices)s")
    add("--rscript", metavar="PATH", help="R's Rscript (default: the one on PATH)")
    add("--all-trees", action="store_true", help="never estimate a slow peer from fewer trees")
    add("--markdown", action="store_true", help="print Markdown tables")
    args = parser.parse_args()
    if args.threads < 1:
        parser.error("--threads must be at least 1")
    if args.data and not args.data.is_dir():
        parser.error(f"--data: {args.data} is not a folder")
    if args.rscript and not shutil.which(args.rscript):
        parser.error(f"--rscript: {args.rscript} is not a program")
    return args


def run(race: Race, libraries: list[str], data: Path | None, options: Options, out: Table) -> bool:
    """Print the race's rows, and return whether every contestant finished."""
    try:
        workload = race.load(data)
    except MissingData as missing:
        out.add_note(race.name, "", f"skipped: {missing}")
        return True
    results, finished = {}, True
    with TemporaryDirectory() as folder:
        workload_file = Path(folder, "workload.pickle")
        workload_file.write_bytes(pickle.dumps(workload, protocol=5))
        for library, contestant in race.contestants.items():
            if library not in libraries:
                continue
            try:
                results[library] = isolated(contestant, workload_file, options)
            except Exception as error:  # One failure should not cost the rest of a long run.
                out.add_note(race.name, library, f"failed: {error!r}")
                finished = False
    out.add(race, results)
    return finished


def main() -> int:
    args = parse_arguments()
    options = Options(args.threads, args.rscript or shutil.which("Rscript"), args.all_trees)
    wanted = args.libraries or LIBRARIES
    libraries = [library for library in wanted if is_installed(library, options.rscript)]
    if absent := ", ".join(library for library in wanted if library not in libraries):
        if args.libraries:
            sys.exit(f"Not installed: {absent}")
        print(f"Not installed, so left out: {absent}")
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
