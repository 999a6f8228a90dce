"""An estimator's fitted state. What `commit` installs is what a model file stores."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

# The attribute with a dict of what is built on demand from the fitted state. It is never stored.
CACHE = "_cached"


def commit[Estimator: BaseEstimator](model: Estimator, fitted: dict[str, Any]) -> Estimator:
    """Replace all that an earlier fit left by these attributes.

    A fit gathers its results first and commits them last, so that a failed one changes nothing.
    """
    attributes = vars(model)
    for name in (*attributes.pop("_fitted_names", ()), CACHE):
        attributes.pop(name, None)
    attributes.update(fitted, _fitted_names=tuple(fitted))
    return model


def fitted_state(model: BaseEstimator) -> dict[str, Any]:
    """Return what was last committed; nothing if the model is not fitted."""
    attributes = vars(model)
    return {name: attributes[name] for name in attributes.get("_fitted_names", ())}


def require(condition: Any, name: str) -> None:
    """For `_check_state`: refuse a loaded model over the attribute with this name."""
    if not condition:
        raise ValueError(f"{name} does not fit the rest of the model")


def is_array(value: Any, kinds: str, *shape: int | None) -> bool:
    """Whether this is an array of one of numpy's kinds and of the shape; None is any length."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype.kind in kinds
        and value.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, value.shape, strict=True))
    )
