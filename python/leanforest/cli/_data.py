"""The features, the target and the groups that `select` and `fit` learn from."""

import logging
from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leanforest._base.task_guess import decide_task
from leanforest._data.messages import count, list_names
from leanforest._data.tasks import TASKS, Classification, Task
from leanforest._io.samples import family_column
from leanforest.cli._labelled import is_among, read_labelled
from leanforest.genotypes import Genotypes

log = logging.getLogger(__name__)

_FEWEST_ROWS = 5


@dataclass(frozen=True)
class Dataset:
    """`notes` tell the user how the files were understood."""

    X: pd.DataFrame | Genotypes
    y: np.ndarray
    target_name: str
    task: type[Task]
    # Each row's group as a number, with --groups.
    groups: np.ndarray | None
    # As `Genotypes.variants`; None for a table.
    variants: pd.DataFrame | None
    notes: list[str]


def read_training(options: Namespace) -> Dataset:
    if options.covariates and options.phenotypes is None:
        raise ValueError("--covariates names columns of --phenotypes, which is not given.")
    if options.groups is not None and not options.folds:
        raise ValueError("--groups decides the folds, so it cannot be used with --folds 0.")
    X, frame, variants, column, labels, ids, n_dropped, remarks, logged = read_labelled(options)
    target = str(column.name)
    if not X.shape[1]:
        raise ValueError(f"No feature is left beside the target and the ids ({list_names(ids)}).")
    if len(column) < _FEWEST_ROWS:
        raise ValueError(
            f"{target!r} has {count(len(column), 'value')}; {_FEWEST_ROWS} is the least."
        )
    groups = None if labels is None else _number_groups(labels)
    y, task, reason = _decide_task(X, frame.columns.tolist(), column, groups, options)
    notes = [
        f"Data: {count(X.shape[0], 'row')}, {count(X.shape[1], 'feature')}.",
        f"Task: {task.name} of {target!r}, {reason}.",
        f"Set aside as ids: {list_names(ids)} (--id and --no-id override this).",
    ]
    if texts := [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]:
        notes.append(f"Categories: {list_names(texts)}.")
    if n_dropped:
        notes.append(f"Dropped {count(n_dropped, 'row')} without a target.")
    notes += remarks
    if groups is not None and labels is not None:
        n_groups = int(groups.max()) + 1
        notes.append(f"Folds keep whole each of {count(n_groups, 'group')} in {labels.name!r}.")
    for note in notes:
        log.info("%s", note)
    return Dataset(X, y, target, task, groups, variants, notes + logged)


def _number_groups(labels: pd.Series) -> np.ndarray:
    if n_missing := int(labels.isna().sum()):
        raise ValueError(f"--groups {labels.name!r} is missing in {count(n_missing, 'row')}.")
    values = labels.to_numpy(object)
    # FID 0 says that a sample has no family, so each such sample is a group of its own.
    if family_column([labels.name]) is not None:
        values = np.where(labels.isin(["0", 0]), -1 - np.arange(len(values)), values)
    return pd.factorize(values)[0]


def _decide_task(
    X: pd.DataFrame | Genotypes,
    features: list[str],
    column: pd.Series,
    groups: np.ndarray | None,
    options: Namespace,
) -> tuple[np.ndarray, type[Task], str]:
    """Return the target as a model takes it, its task, and why."""
    y, name = column.infer_objects().to_numpy(), column.name
    if y.dtype.kind == "M":
        raise ValueError(f"The target {name!r} holds dates; it must be numbers or classes.")
    if column.nunique() == 1:
        raise ValueError(f"The target {name!r} has the same value in every row.")
    # A file does not tell integers from floats.
    if y.dtype.kind == "f" and ((y == y.round()) & (np.abs(y) < 2**53)).all():
        y = y.astype(np.int64)
    if options.task is not None:
        task, reason = TASKS[options.task], "as --task says"
    elif y.dtype.kind == "O" and any(
        is_among(each, [name], features) for each in options.categorical
    ):
        task, reason = Classification, "as --categorical says"
    else:
        task, reason = decide_task(
            X, y, "Say which with --task.", n_jobs=options.jobs, groups=groups
        )
        reason += " (--task overrides this)"
    if task is Classification and y.dtype.kind == "f":
        y = y.astype(str).astype(object)
    return y, task, reason
