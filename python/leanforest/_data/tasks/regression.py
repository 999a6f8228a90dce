"""Numbers as the target, in one column or several."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from leanforest import _core
from leanforest._data.scale import squared_metric
from leanforest._data.tasks.base import Metric, Target, Task, target_array


class Regression(Task):
    """Encoded y holds floats, with a column for each output if there are several."""

    name = "regression"
    estimator_type = "regressor"
    criterion = "squared_error"
    node_size = 5
    scoring = "r2"
    reported_error = Metric("RMSE", "neg_root_mean_squared_error", is_percentage=False)
    oob_error_name = "mean squared error"
    output_name = "prediction"
    baseline_name = "mean"

    @classmethod
    def read(cls, y: Any, n_rows: int, owner: str) -> Target:
        y = target_array(y, n_rows, owner)
        if y.dtype.kind in "cmM":
            raise ValueError(f"y must hold real numbers, but has dtype {y.dtype}.")
        try:
            values = y.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"y must hold numbers for {owner}: {error}.") from None
        if not np.isfinite(values).all():
            raise ValueError("Input y contains infinity or NaN.")
        return Target(cls(), values)

    def to_core(self, y: np.ndarray, criterion: str) -> _core.Target:
        return _core.Target.values(self.ideal_outputs(y), criterion)

    def ideal_outputs(self, y: np.ndarray) -> np.ndarray:
        return y.reshape(len(y), -1)

    @staticmethod
    def predict(outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def prediction_columns(self, model: BaseEstimator, X: Any) -> dict[str, np.ndarray]:
        if (predicted := model.predict(X)).ndim == 1:
            return {"prediction": predicted}
        return {f"prediction_{at}": values for at, values in enumerate(predicted.T, 1)}

    def oob_attributes(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {"oob_prediction_": self.predict(outputs)}

    def score(self, y: Any, predicted: np.ndarray, sample_weight: Any = None) -> float:
        return squared_metric("r2_score", 0, y, predicted, sample_weight)

    @staticmethod
    def baseline() -> BaseEstimator:
        from sklearn.dummy import DummyRegressor

        return DummyRegressor()
