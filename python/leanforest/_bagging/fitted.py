"""A fitted forest as a value, and as the attributes that an estimator and its file hold."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from leanforest import _core
from leanforest._base.support import selection_attributes
from leanforest._data.schema import Schema
from leanforest._data.tasks import Task


class Regularization(NamedTuple):
    # In order of entry.
    selected: list[int]
    gain_factors: np.ndarray
    guide_scores: np.ndarray | None


class OutOfBag(NamedTuple):
    # NaN for a row that every tree drew.
    outputs: np.ndarray
    score: float
    error_curve: np.ndarray


@dataclass(frozen=True)
class FittedForest:
    schema: Schema
    task: Task
    n_outputs: int
    ensemble: _core.Ensemble
    seed: int
    # The first tree of each fit with its sampling; a warm start on other rows adds one.
    samplings: tuple[tuple[int, _core.Sampling], ...]
    # Hashes of the training X and y, where they were taken.
    fingerprint: int | None
    target_checksum: int | None
    regularization: Regularization | None = None
    quantiles: _core.Quantiles | None = None
    # For evenly spaced levels from 0 to 1, those of the leaves' distribution that cover as much.
    quantile_levels: np.ndarray | None = None
    out_of_bag: OutOfBag | None = None

    def attributes(self) -> dict[str, Any]:
        """Model files store these names."""
        fitted: dict[str, Any] = {"_ensemble": self.ensemble}
        if (regularization := self.regularization) is not None:
            fitted["gain_factors_"] = regularization.gain_factors
            if regularization.guide_scores is not None:
                fitted["guide_scores_"] = regularization.guide_scores
            fitted |= selection_attributes(regularization.selected)
        fitted |= {"_schema": self.schema, "_seed": self.seed, "_samplings": self.samplings}
        fitted |= {"_fingerprint": self.fingerprint, "_target_checksum": self.target_checksum}
        fitted |= {"n_outputs_": self.n_outputs} | self.task.forest_attributes()
        if self.quantiles is not None:
            fitted["_quantiles"] = self.quantiles
        if self.quantile_levels is not None:
            fitted["_quantile_levels"] = self.quantile_levels
        if (oob := self.out_of_bag) is not None:
            fitted |= self.task.oob_attributes(oob.outputs)
            fitted |= {"oob_score_": oob.score, "oob_error_curve_": oob.error_curve}
        return fitted

    @staticmethod
    def from_attributes(fitted: dict[str, Any], task: Task) -> FittedForest:
        """Invert `attributes`, except for the out-of-bag results, on which nothing builds."""
        regularization = None
        if "gain_factors_" in fitted:
            selected, scores = fitted["_selected"].tolist(), fitted.get("guide_scores_")
            regularization = Regularization(selected, fitted["gain_factors_"], scores)
        return FittedForest(
            schema=fitted["_schema"],
            task=task,
            n_outputs=fitted["n_outputs_"],
            ensemble=fitted["_ensemble"],
            seed=fitted["_seed"],
            samplings=fitted["_samplings"],
            fingerprint=fitted.get("_fingerprint"),
            target_checksum=fitted.get("_target_checksum"),
            regularization=regularization,
            quantiles=fitted.get("_quantiles"),
        )
