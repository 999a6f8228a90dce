"""Estimators to and from one file. docs/storage.md specifies it."""

import json
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

import numpy as np

import leanforest
from leanforest import _core
from leanforest._model import Model
from leanforest._values import NotStored, Reader, UnstorableError, Writer

_DAMAGED = "The model is damaged: "
# What Python, numpy and pandas raise on values of the wrong type, shape or size.
_FAULTS = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError


def _public_class(name: str) -> type[Model] | None:
    found = getattr(leanforest, name) if name in leanforest.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Model) else None


class _ModelWriter(Writer):
    def write(self, value: Any) -> Any:
        name = type(value).__name__
        if not (isinstance(value, Model) and _public_class(name) is type(value)):
            return super().write(value)
        parameters = value.get_params(deep=False)
        stored = {key: self._parameter(value, key, given) for key, given in parameters.items()}
        fitted = {key: self.write(vars(value)[key]) for key in vars(value).get("_fitted_names", ())}
        output = getattr(value, "_sklearn_output_config", {}).get("transform")
        return ["estimator", name, stored, fitted, output]

    def _parameter(self, model: Model, name: str, value: Any) -> Any:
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
                model: Any = cls(**{key: self.read(value) for key, value in parameters.items()})
                if fitted:
                    _install(model, {key: self.read(value) for key, value in fitted.items()})
                return model if output is None else model.set_output(transform=output)
        return super()._tagged(data)


def _install(model: Model, fitted: dict[str, Any]) -> None:
    for name in fitted:
        # A name must not hide a method, a parameter or scikit-learn's own settings.
        is_marked = name.startswith("_") != name.endswith("_") and name.isidentifier()
        is_taken = name in vars(model) or getattr(type(model), name, None) is not None
        if not is_marked or is_taken or name.startswith(("_sklearn", "_metadata", "_cached")):
            raise ValueError(f"{name!r:.60} cannot be a fitted attribute")
    model._commit(fitted)._check_state()


def to_pieces(model: Model) -> list[bytes]:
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


def from_bytes(content: bytes) -> Model:
    view = np.frombuffer(content, np.uint8)
    parts = [view[start:end] for start, end in _core.unseal(content)]
    try:
        reader = _ModelReader(parts[1:])
        model = reader.read(json.loads(parts[0].tobytes())["model"])
        if reader.parts or not (isinstance(model, Model) and model.__sklearn_is_fitted__()):
            raise ValueError("it does not hold exactly one fitted estimator")
    except _FAULTS as error:
        fault = str(error) if isinstance(error, ValueError) else repr(error)
        raise ValueError(f"{_DAMAGED}{fault.removeprefix(_DAMAGED).rstrip('.')}.") from error
    return model


def write_atomically(path: str | os.PathLike[str], pieces: list[bytes]) -> None:
    """Replace the file, or a link's target, in one step; a failure leaves it as it was."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write to {os.fspath(path)!r}, which is not a regular file.")
    # Not `tempfile`, whose files only their owner can read.
    partial = target.with_name(f".leanforest-{secrets.token_hex(8)}.partial")
    try:
        if target.exists():
            # Windows could neither replace a read-only file nor delete a copy with its mode.
            target.open("rb+").close()
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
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
