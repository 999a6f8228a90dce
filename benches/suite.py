"""What a suite module declares: a list of races, and which libraries can take part."""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from measure import Contestant

OURS = "leanforest"
# Ours with AVX-512 switched off.
AVX2 = "leanforest-avx2"

# Contestants whose names start with OURS are variants of ours, and never count as peers.
PYTHON_MODULES = {
    OURS: "leanforest",
    AVX2: "leanforest",
    "leanforest-array": "leanforest",
    "sklearn": "sklearn",
    "intelex": "sklearnex",
    "ydf": "ydf",
    "pyfru": "pyfru",
    "fastforest": "fastforest",
    "quantile-forest": "quantile_forest",
    "bed-reader": "bed_reader",
    "shap": "shap",
    "shapiq": "shapiq",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
}
R_PACKAGES = ("ranger", "RRF", "mboost")
LIBRARIES = (*PYTHON_MODULES, *R_PACKAGES)


@dataclass(frozen=True)
class Race:
    suite: str
    name: str
    # Builds the workload from the data folder.
    load: Callable[[Path | None], Any]
    contestants: dict[str, Contestant]
    # A contestant to compare with, besides the fastest peer.
    reference: str | None = None


def _is_installed(library: str, rscript: str | None) -> bool:
    if library in PYTHON_MODULES:
        return find_spec(PYTHON_MODULES[library]) is not None
    if rscript is None:
        return False
    command = [rscript, "-e", f"library({library})"]
    return subprocess.run(command, capture_output=True).returncode == 0


def _program(name: str) -> str:
    if not shutil.which(name):
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return name


def add_library_arguments(parser: argparse.ArgumentParser) -> None:
    add, rscript = parser.add_argument, shutil.which("Rscript")
    add("--libraries", nargs="+", choices=LIBRARIES, metavar="NAME", help="%(choices)s")
    add("--rscript", type=_program, default=rscript, metavar="PATH", help="default: from PATH")
    add("--all-trees", action="store_true", help="never estimate a slow peer from fewer trees")


def chosen_libraries(args: argparse.Namespace) -> list[str]:
    """Those asked for, which must be installed, or else all that are. Ours comes first."""
    wanted = [library for library in LIBRARIES if library in (args.libraries or LIBRARIES)]
    libraries = [library for library in wanted if _is_installed(library, args.rscript)]
    if absent := ", ".join(library for library in wanted if library not in libraries):
        if args.libraries:
            sys.exit(f"Not installed: {absent}")
        print(f"Not installed, so left out: {absent}")
    return libraries
