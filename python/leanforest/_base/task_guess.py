"""The one rule that tells the task, where neither an estimator nor an option says it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leanforest._base.folds import checked_groups
from leanforest._base.order_evidence import measure_trend, weigh_order
from leanforest._base.training import TrainingData
from leanforest._data.columns import coded_to_numeric, read_coded
from leanforest._data.frequencies import FEW_VALUES, MOST_COMPARED, is_numbering
from leanforest._data.inference import infer_schema
from leanforest._data.levels import ColumnError
from leanforest._data.matrix import matrix_columns, matrix_rows
from leanforest._data.messages import count
from leanforest._data.size_limits import MAX_CLASSES
from leanforest._data.tasks import TASKS, Classification, Regression, Target, Task
from leanforest._data.tasks.base import target_array
from leanforest._data.text import are_measured, numbers_in_text

# Three labels are in the features' order a third of the time, and lose nothing as classes.
_ALWAYS_CLASSES = 3
# More labels than this are numbered from 0 or 1, and are not assumed without evidence.
_MANY_CLASSES = 30
_ROWS_PER_CLASS = 3
# The table is sampled, so the work is bounded.
_ROWS, _CELLS = 4000, 1 << 25


class Decision(NamedTuple):
    """A task, and a clause about the target that says why, such as "since it holds text"."""

    task: type[Task]
    reason: str

    def attributes(self) -> dict[str, str]:
        return {"task_": self.task.name, "task_reason_": self.reason}


class LazyTable(NamedTuple):
    """An X too large to hold. `read` takes sorted rows and columns, and returns a table."""

    n_columns: int
    read: Callable[[np.ndarray, np.ndarray], Any]


def resolve_task(
    task: str,
    X: Any,
    y: Any,
    categorical_features: Any = "from_dtype",
    n_jobs: int | None = None,
    groups: Any = None,
) -> Decision:
    """Resolve an estimator's `task` parameter."""
    if task != "auto":
        return Decision(TASKS[task], "as task says")
    remedy = "Set task to 'regression' or 'classification'."
    return decide_task(X, y, remedy, categorical_features, n_jobs, groups)


def decide_task(
    X: Any,
    y: Any,
    remedy: str,
    categorical_features: Any = "from_dtype",
    n_jobs: int | None = None,
    groups: Any = None,
) -> Decision:
    """Tell classes from numbers, as docs/input.md describes. A refusal ends in `remedy`.

    A y that no task can read is passed on as regression, whose reader names the fault.
    """

    def decide(column: Any) -> Decision:
        found = _by_type(column, remedy)
        if isinstance(found, Decision):
            return found
        return _by_numbers(X, found, remedy, categorical_features, n_jobs, groups)

    if (values := np.asarray(y)).ndim != 2:
        return decide(y) if values.ndim == 1 else Decision(Regression, "since it is no column")
    columns = [each for _, each in y.items()] if isinstance(y, pd.DataFrame) else list(values.T)
    if len(columns) == 1:
        return decide(columns[0])
    are_flags = all(pd.Series(each).nunique() <= 2 for each in columns)
    if not are_flags and all(decide(each).task is Classification for each in columns):
        raise ValueError(
            f"y's {len(columns)} columns look like labels, but only regression takes several "
            f"outputs. Fit each column alone, unless they are ordered numbers. {remedy}"
        )
    return Decision(Regression, f"since it has {len(columns)} columns")


def _by_type(y: Any, remedy: str) -> Decision | np.ndarray:
    """Return y as numbers, unless its type or its text settles the task."""
    if isinstance(dtype := getattr(y, "dtype", None), pd.CategoricalDtype):
        if dtype.ordered and dtype.categories.dtype.kind in "iuf" and len(pd.unique(y)) > 2:
            return Decision(Regression, "since it is an ordered category of numbers")
        return Decision(Classification, "since it is categorical")
    values = pd.Series(np.asarray(y)).infer_objects()
    if values.dtype.kind in "iuf":
        return values.to_numpy()
    if values.dtype.kind in "cmM" or values.isna().any():
        return Decision(Regression, "since it holds neither labels nor numbers")
    labels = Decision(Classification, f"since it holds {count(values.nunique(), 'distinct label')}")
    if values.dtype.kind == "b":
        return labels
    try:
        written = read_coded(values.to_numpy(object))
        found = numbers_in_text(written)
    except ColumnError as error:
        raise ValueError(f"y {error}.") from None
    if found is None:
        return labels
    numbers = coded_to_numeric(found[0])
    if (gaps := np.flatnonzero(np.isnan(numbers))).size:
        raise ValueError(
            f"y holds numbers, but {values[gaps[0]]!r} in row {gaps[0]}. Drop rows without a "
            f"target, unless that is a label. {remedy}"
        )
    is_text = isinstance(values[0], str)
    are_codes = found[1] and not are_measured(found[0])
    return labels if is_text and (are_codes or values.nunique() <= FEW_VALUES) else numbers


def _by_numbers(
    X: Any, y: np.ndarray, remedy: str, categorical_features: Any, n_jobs: int | None, groups: Any
) -> Decision:
    if not (np.isfinite(y) & (y == y.round())).all():
        return Decision(Regression, "since it holds fractions")
    distinct = np.unique(y)
    its_values = f"its {count(n_values := len(distinct), 'whole number')}"
    if n_values > max(2, len(y) // _ROWS_PER_CLASS):
        return Decision(Regression, f"since {its_values} seldom repeat")
    if n_values <= _ALWAYS_CLASSES:
        return Decision(Classification, f"since it holds only {count(n_values, 'whole number')}")
    if n_values > (MAX_CLASSES if is_numbering(distinct) else _MANY_CLASSES):
        return Decision(Regression, f"since {its_values} are too many for labels")

    codes, step = np.searchsorted(distinct, y), 1 + n_values // MOST_COMPARED
    rows = _independent_rows(codes, groups)
    rows, codes = rows[codes[rows] % step == 0], (codes // step).astype(np.uint32)
    target = Target(Classification(distinct[::step]), codes)
    trend = measure_trend(_sample(X, target, rows, categorical_features), n_jobs)
    task, reason = weigh_order(trend, np.bincount(codes[rows]), distinct)
    if task is None:
        raise ValueError(
            f"The target may hold classes or quantities: {reason.format(its_values)}. {remedy}"
        )
    return Decision(task, f"since {reason.format(its_values)}")


def _independent_rows(y: np.ndarray, groups: Any) -> np.ndarray:
    """Keep one row of each group if y belongs to whole groups.

    Features that only recognize a subject would otherwise seem to tell y's values apart.
    """
    if (labels := checked_groups(groups, len(y))) is not None:
        _, first, group = np.unique(pd.factorize(labels)[0], return_index=True, return_inverse=True)
        if (y == y[first][group]).all():
            return first
    return np.arange(len(y))


def _sample(X: Any, target: Target, rows: np.ndarray, categorical_features: Any) -> TrainingData:
    """Return some rows of each value, and as many columns as is cheap."""
    rng, y = np.random.default_rng(0), target.y
    rows, each = rng.permutation(rows), _ROWS // (int(y.max()) + 1)
    rows = np.sort(rows[pd.Series(rows).groupby(y[rows]).cumcount() < each])

    def some_of(columns: np.ndarray) -> np.ndarray:
        return np.sort(rng.permutation(columns)[: _CELLS // len(rows)])

    if isinstance(X, LazyTable):
        schema, matrix = infer_schema(X.read(rows, some_of(np.arange(X.n_columns))))
    else:
        schema, matrix = infer_schema(X, categorical_features)
        target_array(y, matrix.n_rows, "y")
        # A category with many levels can single out the values of an ordered y too.
        is_number = schema.level_counts() == 0
        columns = some_of(np.flatnonzero(is_number | ~is_number.any()))
        schema = schema.select(columns.tolist())
        matrix = matrix_columns(matrix_rows(matrix, rows), columns)
    return TrainingData(None, schema, matrix, Target(target.task, y[rows]), None)
