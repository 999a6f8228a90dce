"""The sweep's operations that start a process or read a file: imports and the command line."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import measure
import pandas as pd
from measure import Result
from suite import OURS
from sweep_entrant import Entrant
from sweep_models import Job
from sweep_selection import K

_IMPORTS = {
    OURS: "from leanforest import RandomForestRegressor",
    "sklearn": "from sklearn.ensemble import RandomForestRegressor",
    "intelex": "from sklearnex.ensemble import RandomForestRegressor",
    "ydf": "from ydf import RandomForestLearner",
    "pyfru": "from pyfru import RandomForestRegressor",
    "fastforest": "from fastforest import FastForest",
}


def import_forest(entrant: Entrant) -> Result:
    return measure.python_command(["-c", _IMPORTS[entrant.library]], entrant.options)


def read_plink(entrant: Entrant) -> Result:
    from bed_reader import open_bed

    from leanforest import read_plink

    path = entrant.files[0]

    def with_bed_reader() -> Any:
        with open_bed(path, num_threads=entrant.options.threads) as bed:
            return bed.read(dtype="int8"), bed.sid, bed.iid

    job = partial(read_plink, path) if entrant.is_ours else with_bed_reader
    return measure.best(job, entrant.options)


def _run(entrant: Entrant, *arguments: Any) -> Result:
    script = Path(__file__).with_name("sklearn_script.py")
    program = ["-m", "leanforest"] if entrant.is_ours else [script]
    command = [*program, *arguments, "--jobs", entrant.options.threads]
    return measure.python_command(command, replace(entrant.options, repeat_seconds=0))


def _predict(trained_by: str, entrant: Entrant) -> Result:
    model, out = entrant.folder / trained_by / "model.lf", entrant.folder / "predictions.csv"
    if not model.exists():
        _train(trained_by, entrant)
    result = _run(entrant, "predict", model, entrant.files[1], "--out", out)
    return replace(result, error=entrant.table.error(pd.read_csv(out)["prediction"].to_numpy()))


def _train(command: str, entrant: Entrant) -> Result:
    data = entrant.files[0]
    task = "classification" if entrant.table.classification else "regression"
    arguments = [data, "--target", "trait", "--task", task, "--out", entrant.folder / command]
    if command == "select":
        arguments += ["-k", K]
    if entrant.is_ours:
        # The script measures no held-out error either.
        arguments += ["--folds", 0]
        if data.suffix == ".bed":
            arguments += ["--phenotypes", data.with_suffix(".csv")]
    return _run(entrant, command, *arguments)


def train(command: str, entrant: Entrant) -> Result:
    result = _train(command, entrant)
    return replace(result, error=_predict(command, entrant).error)


_BOTH = (OURS, "sklearn")

OPERATIONS: dict[str, dict[str, Job]] = {
    "import": dict.fromkeys(_IMPORTS, import_forest),
    "read_plink": dict.fromkeys((OURS, "bed-reader"), read_plink),
    "cli_select": dict.fromkeys(_BOTH, partial(train, "select")),
    "cli_fit": dict.fromkeys(_BOTH, partial(train, "fit")),
    "cli_predict": dict.fromkeys(_BOTH, partial(_predict, "fit")),
}
