"""What plain and regularized forests have for regression."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from leanforest import _core
from leanforest._base.estimator import Regressor, check_fitted
from leanforest._base.parameters import Constraints
from leanforest._compat import StrOptions
from leanforest._data.tasks import Regression
from leanforest._io.state import is_array, require
from leanforest.forest._base import FOREST_CONSTRAINTS, Forest

REGRESSOR_CONSTRAINTS: Constraints = FOREST_CONSTRAINTS | {
    "criterion": [StrOptions({"squared_error", "friedman_mse", "poisson"})],
    "quantiles": ["boolean"],
}


class ForestRegressor(Regressor, Forest):
    _quantiles: _core.Quantiles | None = None
    _quantile_levels: np.ndarray | None = None
    _parameter_constraints: ClassVar[Constraints] = REGRESSOR_CONSTRAINTS

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        require(self.n_outputs_ == self._ensemble.n_outputs, "n_outputs_")
        require("classes_" not in vars(self), "classes_")
        if self._quantiles is not None:
            require(isinstance(self._quantiles, _core.Quantiles), "_quantiles")
            self._quantiles.check(self._ensemble)
        if (levels := self._quantile_levels) is not None:
            require(is_array(levels, "f", None) and len(levels) > 1, "_quantile_levels")
            require(bool((np.diff(np.r_[0, levels, 1]) >= 0).all()), "_quantile_levels")

    @property
    def nbytes_(self) -> int:
        """The memory that the trees take, with the rows kept for quantiles."""
        return super().nbytes_ + (0 if self._quantiles is None else self._quantiles.n_bytes)

    def predict(self, X: Any) -> np.ndarray:
        """Return the mean of the trees' predictions."""
        return Regression.predict(self._scores(X))

    def predict_quantiles(self, X: Any, q: Any, *, calibrated: bool = True) -> np.ndarray:
        """Return quantiles of y given X, from a forest fitted with `quantiles=True`.

        `q` is a number in [0, 1], which gives shape (rows,), or a sequence of them, which gives
        (rows, len(q)). Each result is one of the training targets. `calibrated` shifts the levels
        so that they cover as much of the out-of-bag rows as they should.
        """
        check_fitted(self)
        if self._quantiles is None:
            raise ValueError("predict_quantiles needs a forest fitted with quantiles=True.")
        levels = np.asarray(q)
        is_numeric = levels.dtype.kind in "iuf" and levels.ndim <= 1 and levels.size
        if not (is_numeric and ((levels >= 0) & (levels <= 1)).all()):
            raise ValueError(f"q must be one or more numbers in [0, 1]; got {q!r}.")
        if calibrated and (known := self._quantile_levels) is not None:
            levels = np.asarray(np.interp(levels, np.linspace(0, 1, len(known)), known))
        matrix, runner = self._convert(X)
        found = self._quantiles.predict(self._ensemble, matrix, levels.ravel().tolist(), runner)
        return found if levels.ndim else found[:, 0]
