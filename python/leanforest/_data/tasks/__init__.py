"""The kinds of target. A new kind is a subclass of `Task`, listed in `TASKS`."""

from collections.abc import Iterable

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from leanforest._data.tasks.base import Target, Task
from leanforest._data.tasks.classification import Classification
from leanforest._data.tasks.regression import Regression

__all__ = [
    "TASKS",
    "Classification",
    "Regression",
    "Target",
    "Task",
    "declared_task",
    "estimator_for",
    "fitted_task",
]


# By the name that users give.
TASKS: dict[str, type[Task]] = {task.name: task for task in (Regression, Classification)}


def declared_task(estimator: BaseEstimator) -> type[Task] | None:
    """Return the task that any library's estimator is made for, or None if it takes several."""
    kind = get_tags(estimator).estimator_type
    return next((task for task in TASKS.values() if task.estimator_type == kind), None)


def fitted_task(model: BaseEstimator) -> Task:
    """Return the task that a model was fitted for. Regression is the one that leaves no mark."""
    return next(filter(None, (task.of_model(model) for task in TASKS.values())), Regression())


def estimator_for[Estimator: BaseEstimator](
    task: type[Task], family: Iterable[type[Estimator]]
) -> Estimator:
    """Return the member of a family of estimators that is made for the task, with defaults."""
    return next(each for member in family if declared_task(each := member()) is task)
