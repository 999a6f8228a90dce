"""Estimators to and from one file. docs/storage.md specifies it."""

import json
import os
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from sklearn.base import BaseEstimator

from leanforest import _core
from leanforest._compat import SKLEARN_SETTINGS, transform_output
from leanforest._io.state import CACHE, commit, fitted_state
from leanforest._io.values import NotStored, Reader, UnstorableError, Writer
from leanforest._public import MODULE_OF, import_name, set_module

_DAMAGED = "The model is damaged: "
# What Python, numpy and pandas raise on values of the wrong type, shape or size.
_FAULTS = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError


def _public_class(name: str) -> type[BaseEstimator] | None:
    found = import_name(name) if name in MODULE_OF else None
    return found if isinstance(found, type) and issubclass(found, BaseEstimator) else None


class _ModelWriter(Writer):
    def write(self, value: Any) -> Any:
        name = type(value).__name__
        if not (isinstance(value, BaseEstimator) and _public_class(name) is type(value)):
            return super().write(value)
        parameters = value.get_params(deep=False)
        stored = {key: self._parameter(value, key, given) for key, given in parameters.items()}
        fitted = {key: self.write(each) for key, each in fitted_state(value).items()}
        return ["estimator", name, stored, fitted, transform_output(value)]

    def _parameter(self, model: BaseEstimator, name: str, value: Any) -> Any:
        n_parts = len(self.parts)
        try:
            return self.write(value)
        except UnstorableError:
            if hasattr(value, "fit") and name != "guide":
                raise
        del self.parts[n_parts:]
        if name == "guide" and "guide_scores_" in vars(model):
            return self.write(vars(model)["guide_scores_"])
        if isinstance(value, np.random.RandomState):
            return None
        return self.write(NotStored(type(value).__name__))


class _ModelReader(Reader):
    def _tagged(self, data: Any) -> Any:
        match data:
            case ["estimator", str(name), dict(parameters), dict(fitted), str() | None as output]:
                if (cls := _public_class(name)) is None:
                    raise ValueError(f"this leanforest has no estimator {name!r:.60}")
                model = cls(**{key: self.read(value) for key, value in parameters.items()})
                # A parameter that is newer than the file takes the class's value, as in a pickle.
                for key in [key for key in vars(model) if key not in parameters]:
                    setattr(model, key, getattr(cls, key, vars(model)[key]))
                if fitted:
                    _install(model, {key: self.read(value) for key, value in fitted.items()})
                return model if output is None else model.set_output(transform=output)
        return super()._tagged(data)


def _install(model: BaseEstimator, fitted: dict[str, Any]) -> None:
    for name in fitted:
        # A name must not hide a method, a parameter or scikit-learn's own settings.
        is_marked = name.startswith("_") != name.endswith("_") and name.isidentifier()
        is_taken = name in vars(model) or getattr(type(model), name, None) is not None
        if not is_marked or is_taken or name.startswith((*SKLEARN_SETTINGS, CACHE)):
            raise ValueError(f"{name!r:.60} cannot be a fitted attribute")
    commit(model, fitted)._check_state()  # noqa: SLF001


def to_pieces(model: BaseEstimator) -> list[bytes]:
    """Return the content of the model's file, in pieces that are never joined in memory."""
    writer = _ModelWriter()
    try:
        document = {"written_by": _core.VERSION, "model": writer.write(model)}
    except UnstorableError as error:
        raise ValueError(
            f"This {type(model).__name__} cannot be saved, since a model file holds only "
            f"leanforest's own estimators and plain data, and no {error}. Use pickle or joblib."
        ) from None
    parts = [json.dumps(document, separators=(",", ":")).encode(), *writer.parts]
    header, checksum = _core.envelope(parts)
    return [header, *parts, checksum]


def model_writer(model: BaseEstimator) -> Callable[[BinaryIO], None]:
    """Encode the model now, and return what writes it to an open file."""
    pieces = to_pieces(model)
    return lambda file: file.writelines(pieces)


def from_bytes(content: bytes) -> BaseEstimator:
    view = np.frombuffer(content, np.uint8)
    parts = [view[start:end] for start, end in _core.open_envelope(content)]
    try:
        reader = _ModelReader(parts[1:])
        model = reader.read(json.loads(parts[0].tobytes())["model"])
        if reader.parts or not (isinstance(model, BaseEstimator) and model.__sklearn_is_fitted__()):
            raise ValueError("it does not hold exactly one fitted estimator")
    except _FAULTS as error:
        fault = str(error) if isinstance(error, ValueError) else repr(error)
        raise ValueError(f"{_DAMAGED}{fault.removeprefix(_DAMAGED).rstrip('.')}.") from error
    return model


@set_module("leanforest")
def load(path: str | os.PathLike[str]) -> BaseEstimator:
    """Return the estimator that `save` wrote. No code in the file is run.

    A file that is truncated, damaged, of a newer format or no model at all raises ValueError.
    """
    with open(os.fspath(path), "rb") as file:
        content = file.read(len(_core.MAGIC))
        if content == _core.MAGIC:  # any other file, however large, is refused unread
            content += file.read()
    try:
        return from_bytes(content)
    except ValueError as error:
        raise ValueError(f"Cannot load {os.fspath(path)!r}. {error}") from error.__cause__
