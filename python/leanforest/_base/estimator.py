"""What every estimator has."""

import os
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from leanforest._base.runner import Runner, thread_count
from leanforest._compat import validate_parameters
from leanforest._data.conversion import convert
from leanforest._data.matrix import Matrix
from leanforest._data.schema import Schema
from leanforest._data.tasks import Regression
from leanforest._io.atomic import write_atomically
from leanforest._io.model_file import model_writer
from leanforest._io.state import CACHE, is_array, require


class Converted(NamedTuple):
    """An X that an outer model has read already, with that model's threads."""

    matrix: Matrix
    n_jobs: int | None


class Model(BaseEstimator):
    """An estimator that reads tables through a schema, and changes only when a fit succeeds."""

    n_jobs: int | None
    _schema: Schema
    # The sorted positions of the only columns that prediction needs; None if it needs all.
    _needed: np.ndarray | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != CACHE}

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        """Store an `__init__`'s `locals()`."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _check_state(self) -> None:
        """Raise unless the attributes that `load` has just installed agree with each other.

        A file can hold anything, so a subclass extends this to what its methods rely on. An
        attribute that is absent or of the wrong type may simply raise; `load` reports it.
        """
        require(isinstance(self._schema, Schema), "_schema")
        require(self.n_jobs is None or isinstance(self.n_jobs, Integral), "n_jobs")
        if (needed := self._needed) is not None:
            require(is_array(needed, "i", None), "_needed")
            in_range = (needed >= 0) & (needed < self._schema.n_features)
            require(in_range.all() and (np.diff(needed) > 0).all(), "_needed")
        if "classes_" in vars(self):
            require(is_array(vars(self)["classes_"], "biufSUOmM", None), "classes_")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `leanforest.load` reads back.

        The file holds no pickle and no code. If writing fails, an earlier file stays whole.
        """
        check_fitted(self)
        write_atomically({path: model_writer(self)})

    @property
    def n_features_in_(self) -> int:
        check_fitted(self)
        return self._schema.n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        check_fitted(self)
        if self._schema.names is None:
            raise AttributeError(f"{type(self).__name__} was fitted without feature names.")
        return self._schema.labels()

    def _convert(self, X: Any) -> tuple[Matrix, Runner]:
        """Return X as the core reads it, and a runner that counts its rows."""
        check_fitted(self)
        if isinstance(X, Converted):
            matrix, n_jobs = X.matrix, self.n_jobs if X.n_jobs is None else X.n_jobs
        else:
            matrix = convert(self._schema, X, self._needed, owner=type(self).__name__)
            n_jobs = self.n_jobs
        return matrix, Runner(n_jobs, self._schema, matrix.n_rows, "rows")


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², at any scale of y."""
        return Regression().score(y, self.predict(X), sample_weight)


def check_parameters(model: Model) -> None:
    validate_parameters(model)
    thread_count(model.n_jobs)


def check_fitted(model: Model) -> None:
    if not model.__sklearn_is_fitted__():
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")


class Inputs(NamedTuple):
    """How a fitted model reads new tables. `needed` and `owner` are as in `convert`."""

    schema: Schema
    needed: np.ndarray | None
    owner: str
    n_jobs: int | None

    def convert(self, X: Any) -> Matrix:
        return convert(self.schema, X, self.needed, owner=self.owner)

    def runner(self, total: int, unit: str) -> Runner:
        return Runner(self.n_jobs, self.schema, total, unit)


def model_inputs(model: Model) -> Inputs:
    check_fitted(model)
    return Inputs(model._schema, model._needed, type(model).__name__, model.n_jobs)
