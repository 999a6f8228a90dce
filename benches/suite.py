"""What a suite module declares: a list of races, and how to tell that a library is installed."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from measure import Contestant

OURS = "leanforest"

# Contestants whose names start with OURS are variants of ours, and never count as peers.
PYTHON_MODULES = {
    OURS: "leanforest",
    "leanforest-array": "leanforest",
    "sklearn": "sklearn",
    "intelex": "sklearnex",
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


def is_installed(library: str, rscript: str | None) -> bool:
    if library in PYTHON_MODULES:
        return find_spec(PYTHON_MODULES[library]) is not None
    if rscript is None:
        return False
    command = [rscript, "-e", f"library({library})"]
    return subprocess.run(command, capture_output=True).returncode == 0
