"""Simulated data whose relevant features are known."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import Bunch, check_random_state, check_scalar

__all__ = ["make_correlated_friedman"]

_N_TRUE = 5


def make_correlated_friedman(
    n_samples: int = 1000,
    *,
    n_derived: int = 25,
    n_noise: int = 30,
    noise: float = 1.0,
    copy_noise: float = 0.0,
    as_frame: bool = False,
    return_X_y: bool = False,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch | tuple[Any, Any]:
    """Simulate Friedman's regression problem, with redundant and irrelevant columns.

    The true columns ``x1`` to ``x5`` are uniform between 0 and 1, and::

        y = 10 sin(π x1 x2) + 20 (x3 − 0.5)² + 10 x4 + 5 x5 + noise · N(0, 1)

    Each derived column (``c01``, ...) is a random power or a random positive multiple of one
    true column; a negative power reverses its order. Each noise column (``z01``, ...) is normal,
    with a random mean and standard deviation.

    Parameters
    ----------
    n_samples : int, default=1000
        The number of rows.
    n_derived : int, default=25
        The number of derived columns.
    n_noise : int, default=30
        The number of noise columns.
    noise : float, default=1.0
        The standard deviation of the noise in y.
    copy_noise : float, default=0.0
        The standard deviation of the normal error with which each derived column reads its true
        column (whose own is 0.29). Readings are reflected at 0 and 1, so they stay uniform. At
        0, a derived column offers a tree exactly the same splits as its true column.
    as_frame : bool, default=False
        Give ``data`` as a pandas DataFrame and ``target`` as a Series.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.
    random_state : int, RandomState or None, default=None
        For a given seed and ``n_samples``, the true columns and y do not depend on
        ``n_derived``, ``n_noise`` or ``copy_noise``.

    Returns
    -------
    Bunch, or ``(data, target)``
        data : of shape (n_samples, 5 + n_derived + n_noise)
            The true, derived and noise columns, in that order.
        target : of shape (n_samples,)
        feature_names : list of str
        parent : ndarray of int
            For each column, the position of the true column that it is or derives from, and -1
            for noise.
        kind : ndarray of str
            For each column, ``"true"``, ``"derived"`` or ``"noise"``.
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    for name, count in {"n_derived": n_derived, "n_noise": n_noise}.items():
        check_scalar(count, name, Integral, min_val=0)
    for name, spread in {"noise": noise, "copy_noise": copy_noise}.items():
        check_scalar(spread, name, Real, min_val=0)
        if not np.isfinite(spread):
            raise ValueError(f"{name} must be finite, got {spread}.")
    for name, flag in {"as_frame": as_frame, "return_X_y": return_X_y}.items():
        check_scalar(flag, name, (bool, np.bool_))
    rng = check_random_state(random_state)

    # Zero is left out, as it has no negative power.
    true = 1 - rng.random_sample((n_samples, _N_TRUE))
    x1, x2, x3, x4, x5 = true.T
    target = 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5
    target += noise * rng.standard_normal(n_samples)

    sources = rng.randint(_N_TRUE, size=n_derived)
    derived = _derive(true[:, sources], copy_noise, rng)
    means, spreads = rng.standard_normal((2, n_noise))
    data = np.hstack([true, derived, rng.normal(means, np.abs(spreads), (n_samples, n_noise))])

    feature_names = [
        *(f"x{i + 1}" for i in range(_N_TRUE)),
        *(f"c{i + 1:02}" for i in range(n_derived)),
        *(f"z{i + 1:02}" for i in range(n_noise)),
    ]
    if as_frame:
        data, target = pd.DataFrame(data, columns=feature_names), pd.Series(target, name="y")
    if return_X_y:
        return data, target
    return Bunch(
        data=data,
        target=target,
        feature_names=feature_names,
        parent=np.concatenate([np.arange(_N_TRUE), sources, np.full(n_noise, -1)]),
        kind=np.repeat(["true", "derived", "noise"], [_N_TRUE, n_derived, n_noise]),
    )


def _derive(
    parents: NDArray[np.float64], copy_noise: float, rng: np.random.RandomState
) -> NDArray[np.float64]:
    """Turn each column into a power or a multiple of itself, with equal chance."""
    # The error goes in before the power, whose heavy tail would leave it no common scale.
    readings = parents + copy_noise * rng.standard_normal(parents.shape)
    readings = np.abs(readings - 2 * np.round(readings / 2))
    n_columns = parents.shape[1]
    is_power = rng.random_sample(n_columns) < 0.5
    constants = rng.normal(1.0, 1.4, n_columns)
    return np.where(is_power, readings**constants, readings * np.abs(constants))
