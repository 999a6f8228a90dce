"""Out-of-bag permutation importance."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from leanforest import _core
from leanforest._bagging.estimator import BaseForest, fitted_forest
from leanforest._base import plotting
from leanforest._base.estimator import model_inputs
from leanforest._base.parameters import draw_seed
from leanforest._data.scale import require_squarable
from leanforest._data.schema import Schema
from leanforest._data.size_limits import check_cells
from leanforest._public import set_module
from leanforest.inspection._common import as_list, require_forest


@set_module("leanforest.inspection")
@dataclass(frozen=True, eq=False)
class PermutationImportance:
    """The rise in a tree's out-of-bag error when a feature, or a group, is permuted.

    Attributes
    ----------
    feature_names : ndarray
        The features' names or positions, or the groups' names.
    importances_mean, importances_std : ndarray
        The mean and the standard deviation over the trees.
    z_scores : ndarray
        The mean over its standard error, which R prints as %IncMSE; 0 where no tree differs.
    classes, class_importances, class_z_scores : ndarray or None
        For a classifier, the mean and z-score on each class's rows, as (features, classes).
    """

    feature_names: np.ndarray
    importances_mean: np.ndarray
    importances_std: np.ndarray
    z_scores: np.ndarray
    classes: np.ndarray | None
    class_importances: np.ndarray | None
    class_z_scores: np.ndarray | None
    _rises: coo_array = field(repr=False)
    _class_std: np.ndarray = field(repr=False)

    @cached_property
    def importances(self) -> np.ndarray:
        """Each tree's rise, as (features, trees)."""
        check_cells(math.prod(self._rises.shape), "importances")
        return self._rises.toarray()

    @property
    def standard_errors(self) -> np.ndarray:
        return self.importances_std / np.sqrt(self._rises.shape[1])

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each feature or group, the most important first."""
        columns = {"importance": self.importances_mean, "standard_error": self.standard_errors}
        columns["z_score"] = self.z_scores
        if self.classes is not None and self.class_importances is not None:
            names = (f"importance_{label}" for label in self.classes)
            columns |= dict(zip(names, self.class_importances.T, strict=True))
        frame = pd.DataFrame(columns, pd.Index(self.feature_names, name="feature"))
        return frame.sort_values("importance", ascending=False, kind="stable")

    def plot(
        self, ax: Any = None, *, top_n: int | None = 20, scaled: bool = False, target: Any = None
    ) -> Any:
        """Draw the largest means with their standard errors, and return the axes.

        `scaled` draws z-scores instead, and `target` the importances for one class.
        """
        means, errors, rows = self.importances_mean, self.standard_errors, ""
        if target is not None:
            at = plotting.target_position(self.classes, target)
            means = np.asarray(self.class_importances)[:, at]
            errors = self._class_std[:, at] / np.sqrt(self._rises.shape[1])
            rows = f", class {plotting.text(target)}"
        title = f"Rise in OOB {'MSE' if self.classes is None else 'error rate'}{rows}"
        if scaled:
            scores, title = _ratio(means, errors), f"{title} (z-score)"
            return plotting.ranking(ax, self.feature_names, scores, title, None, top_n)
        return plotting.ranking(ax, self.feature_names, means, f"{title} (± s.e.)", errors, top_n)


@set_module("leanforest")
def oob_permutation_importance(
    forest: BaseForest, X: Any, y: Any, groups: Any = None, random_state: Any = None
) -> PermutationImportance:
    """Measure how much each tree's out-of-bag error rises when a feature is permuted.

    The error is the mean squared error or the misclassification rate, with the fit's weights.

    Parameters
    ----------
    forest : a fitted forest with bootstrap=True
    X, y : the training data, in the same order
    groups : dict of lists, list of lists, or None
        Features, by name or position, to permute together. The result then has a row for each
        group. Groups may overlap, and need not cover all features.
    random_state : int, RandomState or None
        Decides the permutations.
    """
    require_forest(forest, "oob_permutation_importance")
    fitted, inputs = fitted_forest(forest), model_inputs(forest)
    matrix = inputs.convert(X)
    (_, sampling), *later = fitted.samplings
    if later:
        raise ValueError(
            "The trees were grown by warm starts on different rows or weights, so they have no "
            "common training data."
        )
    target, classes = fitted.task.read(y, matrix.n_rows, inputs.owner), fitted.task.classes
    is_same_task = fitted.task.matches(target.task)
    if not is_same_task or fitted.target_checksum not in (None, target.checksum()):
        raise ValueError("y is not the training target. Pass the same rows in the same order.")
    require_squarable(target.y, "permutation importance")
    names, members = _members(groups, fitted.schema)
    n_trees = fitted.ensemble.n_trees
    places, rises = _core.permutation_losses(
        fitted.ensemble,
        sampling,
        matrix,
        target.to_core(),
        members,
        draw_seed(random_state),
        fitted.fingerprint,
        inputs.runner(n_trees, "trees"),
    )
    subset, group, tree = places.T
    shape = len(names), 1 if classes is None else 1 + len(classes)
    cells = np.ravel_multi_index((group, subset), shape)
    means, stds = (part.reshape(shape) for part in _moments(cells, rises, np.prod(shape), n_trees))
    z_scores, whole = _ratio(means, stds / np.sqrt(n_trees)), subset == 0
    return PermutationImportance(
        names,
        means[:, 0],
        stds[:, 0],
        z_scores[:, 0],
        None if classes is None else classes.copy(),
        None if classes is None else means[:, 1:],
        None if classes is None else z_scores[:, 1:],
        coo_array((rises[whole], (group[whole], tree[whole])), (len(names), n_trees)),
        stds[:, 1:],
    )


def _ratio(means: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return np.divide(means, errors, out=np.zeros(means.shape), where=errors > 0)


def _moments(
    cells: Any, rises: np.ndarray, n_cells: Any, n_trees: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's mean and standard deviation over trees; those not listed have zero."""
    # Rises are squares of y already, so squaring them again could overflow or vanish.
    unit = np.abs(rises).max(initial=0) or 1.0
    means = np.bincount(cells, rises / unit, n_cells) / n_trees
    zeros = n_trees - np.bincount(cells, minlength=n_cells)
    squares = np.bincount(cells, (rises / unit - means[cells]) ** 2, n_cells) + zeros * means**2
    return unit * means, unit * np.sqrt(squares / n_trees)


def _members(groups: Any, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """Return the groups' names, and the sorted pairs of a feature and a group that it is in."""
    if groups is None:
        alone = np.arange(schema.n_features, dtype=np.uint32)
        return schema.labels(), np.column_stack([alone, alone])
    named = isinstance(groups, Mapping)
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise ValueError(f"groups must be a dict or a list of lists of features; got {groups!r}.")
    names: list[Any] = []
    pairs = []
    for name, features in groups.items() if named else enumerate(groups):  # type: ignore[attr-defined]
        positions = schema.listed_positions(as_list(features), "groups")
        if not positions:
            raise ValueError(f"Group {name!r} in groups is empty.")
        pairs += [(position, len(names)) for position in positions]
        names.append(name if named else " + ".join(str(schema.label(at)) for at in positions))
    if not names:
        raise ValueError("groups is empty; use None to permute each feature alone.")
    return np.fromiter(names, object), np.array(sorted(pairs), np.uint32)
