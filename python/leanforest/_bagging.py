"""The fit that plain and regularized forests share, for regression and for classes."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from leanforest import _core
from leanforest._estimators import TreeSequence
from leanforest._explained import ForestExplanations
from leanforest._growth import FOREST_CONSTRAINTS, Limits, draw_count, draw_seed, forest_limits
from leanforest._learning import learn
from leanforest._limits import check_cells
from leanforest._matrix import Matrix
from leanforest._model import is_array, require
from leanforest._runner import Runner, thread_count
from leanforest._schema import Schema
from leanforest._targets import Targets, class_targets, regression_targets, row_weights


@dataclass(frozen=True)
class Training:
    """Validated training data, which several fits can share so that it is encoded once."""

    X: Any
    schema: Schema
    matrix: Matrix
    targets: Targets
    sample_weight: Any
    seed: int
    _tables: dict[bool, _core.Table] = field(default_factory=dict)

    def table(self, max_features: int, n_jobs: int | None) -> _core.Table:
        packs = _core.Table.packs(max_features)
        if packs not in self._tables:
            levels, runner = self.schema.level_counts(), Runner(n_jobs, self.schema)
            self._tables[packs] = _core.Table(self.matrix, levels, max_features, self.seed, runner)
        return self._tables[packs]


@dataclass(frozen=True)
class Growth:
    """One forest's parameters, resolved for its training data."""

    data: Training
    table: _core.Table
    target: _core.Target
    weights: np.ndarray
    sampling: _core.Sampling
    limits: Limits
    n_trees: int
    runner: Runner

    def grow(self, **options: Any) -> tuple[_core.Ensemble, list[int]]:
        arguments = self.table, self.target, self.sampling, self.limits, self.n_trees, self.runner
        return _core.grow_forest(*arguments, **options)


class BaseForest(ForestExplanations, TreeSequence):
    n_estimators: int
    criterion: str
    bootstrap: bool
    oob_score: Any
    random_state: Any
    verbose: int
    warm_start: bool
    categorical_features: Any
    n_outputs_: int

    _seed: int
    # Hashes of the training y and X, where they were taken.
    _target_checksum: int | None = None
    _fingerprint: int | None = None
    # The first tree of each fit with its sampling; a warm start on other rows adds one.
    _samplings: tuple[tuple[int, _core.Sampling], ...]

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _targets(self, y: Any, n_rows: int) -> Targets:
        raise NotImplementedError

    def _weights(self, data: Training) -> tuple[np.ndarray, bool]:
        """Return the rows' weights, and whether each tree balances its classes as well."""
        return row_weights(data.sample_weight, data.targets), False

    def _oob_attributes(self, predictions: np.ndarray) -> tuple[dict[str, Any], np.ndarray, Any]:
        """Return the attributes, each row's prediction as `predict` gives it, and the metric."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest. If this fails or is interrupted, the earlier fit stays as it was."""
        self._check_parameters()
        return self._fit(self._read(X, y, sample_weight))

    def _check_parameters(self) -> None:
        if isinstance(self.criterion, str) and self.criterion == "absolute_error":
            raise ValueError(
                "criterion='absolute_error' is not supported. For the median, fit with "
                "quantiles=True and call predict_quantiles(X, 0.5)."
            )
        self._validate_params()
        thread_count(self.n_jobs)

    @property
    def _continues(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        if self._continues:
            schema, seed = self._schema, self._seed
            matrix = schema.convert(X, owner=type(self).__name__, for_fit=True)
        else:
            schema, matrix = learn(X, self.categorical_features)
            seed = draw_seed(self.random_state)
        return Training(X, schema, matrix, self._targets(y, matrix.n_rows), sample_weight, seed)

    def _growth(self, data: Training) -> Growth:
        n_rows, n_earlier = data.matrix.n_rows, self._ensemble.n_trees if self._continues else 0
        weights, balanced = self._weights(data)
        draws = draw_count(self, int(np.count_nonzero(weights)) or n_rows)
        sampling = _core.Sampling(data.seed, n_rows, draws, weights, balanced)
        limits = forest_limits(self, data.schema, n_rows)
        target = data.targets.to_core(self.criterion)
        table = data.table(limits.max_features, self.n_jobs)
        n_new = self.n_estimators - n_earlier
        runner = Runner(self.n_jobs, data.schema, n_new, "trees", self.verbose > 0)
        return Growth(data, table, target, weights, sampling, limits, self.n_estimators, runner)

    def _fit(self, data: Training, grow: Callable[..., dict[str, Any]] | None = None) -> Self:
        """`grow` takes the place of `_grow`."""
        if self._continues:
            self._check_continuation(data)
        growth = self._growth(data)
        samplings = self._samplings if self._continues else ()
        if not samplings or samplings[-1][1] != growth.sampling:
            samplings += ((self._ensemble.n_trees if samplings else 0, growth.sampling),)
        if self.oob_score and len(samplings) > 1:
            raise ValueError(
                "oob_score with warm_start needs the same rows, weights and max_samples in every "
                "fit, since the earlier trees' out-of-bag rows are otherwise unknown."
            )
        fitted = (grow or self._grow)(growth, self._ensemble if self._continues else None)
        fitted |= {"_schema": data.schema, "_seed": data.seed, "_samplings": samplings}
        fitted |= self._identify(data, fitted["_ensemble"])
        fitted["n_outputs_"] = data.targets.n_outputs
        if (classes := data.targets.classes) is not None:
            fitted |= {"classes_": classes, "n_classes_": len(classes)}
        fitted |= self._leaf_attributes(fitted["_ensemble"], growth)
        if self.oob_score:
            fitted |= self._out_of_bag(fitted["_ensemble"], growth)
        return self._commit(fitted)

    def _grow(self, growth: Growth, earlier: _core.Ensemble | None) -> dict[str, Any]:
        return {"_ensemble": growth.grow(earlier=earlier)[0]}

    def _leaf_attributes(self, ensemble: _core.Ensemble, growth: Growth) -> dict[str, Any]:
        """Return the fitted attributes that record the training rows in the leaves."""
        return {}

    def _identify(self, data: Training, ensemble: _core.Ensemble) -> dict[str, Any]:
        """Return what tells the training data from any other."""
        fingerprint = None
        # After a warm start, a hash of this X would vouch for trees that may not have seen it.
        if self.bootstrap and not self._continues:
            fingerprint = _core.fingerprint(ensemble, data.matrix, Runner(self.n_jobs, data.schema))
        return {"_fingerprint": fingerprint, "_target_checksum": data.targets.checksum()}

    def _check_continuation(self, data: Training) -> None:
        n_earlier, classes = self._ensemble.n_trees, getattr(self, "classes_", None)
        if self.n_estimators < n_earlier:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be at least the {n_earlier} trees already "
                "grown when warm_start=True."
            )
        same_classes = classes is None or np.array_equal(classes, np.asarray(data.targets.classes))
        if data.targets.n_outputs != self.n_outputs_ or not same_classes:
            raise ValueError("With warm_start=True, y must keep its classes and its outputs.")
        if self.n_estimators == n_earlier:
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
                stacklevel=4,
            )

    def _out_of_bag(self, ensemble: _core.Ensemble, growth: Growth) -> dict[str, Any]:
        data, runner = growth.data, Runner(self.n_jobs, growth.data.schema)
        predictions, curve = _core.out_of_bag(
            ensemble, growth.sampling, data.matrix, growth.target, runner
        )
        attributes, predicted, metric = self._oob_attributes(predictions)
        scored = ~np.isnan(predictions[:, 0])
        options = {}
        if data.sample_weight is not None:
            weights = row_weights(data.sample_weight, data.targets)
            scored &= weights > 0
            options["sample_weight"] = weights[scored]
        if not scored.any():
            warnings.warn("No row was ever out of bag, so oob_score_ is NaN.", stacklevel=4)
            score = np.nan
        elif callable(self.oob_score):
            score = self.oob_score(data.targets.y[scored], predicted[scored])
        else:
            score = metric(data.targets.y[scored], predicted[scored], **options)
        return attributes | {"oob_score_": score, "oob_error_curve_": curve}

    def _check_state(self) -> None:
        super()._check_state()
        ensemble, fitted = self._ensemble, vars(self)
        require(ensemble.is_averaged and not any(ensemble.base), "_ensemble")
        require(type(self._seed) is int and 0 <= self._seed < 2**64, "_seed")
        for name in ("_target_checksum", "_fingerprint"):
            value = getattr(self, name)
            require(value is None or (type(value) is int and 0 <= value < 2**64), name)
        require(type(self.n_outputs_) is int, "n_outputs_")
        require(type(self._samplings) is tuple, "_samplings")
        firsts = [first for first, _ in self._samplings]
        require(all(type(first) is int for first in firsts), "_samplings")
        in_order = firsts == sorted(firsts) and firsts[0] == 0 and firsts[-1] <= ensemble.n_trees
        require(in_order, "_samplings")
        require(all(isinstance(s, _core.Sampling) for _, s in self._samplings), "_samplings")
        for name, length in [
            ("oob_error_curve_", ensemble.n_trees),
            ("gain_factors_", ensemble.n_features),
            ("guide_scores_", ensemble.n_features),
        ]:
            require(name not in fitted or is_array(fitted[name], "f", length), name)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, with repeats."""
        self._check_fitted()
        most = max(sampling.max_draws for _, sampling in self._samplings)
        check_cells(most * self._ensemble.n_trees, "estimators_samples_")
        ends = [first for first, _ in self._samplings[1:]] + [self._ensemble.n_trees]
        return [
            sampling.drawn_rows(tree)
            for (first, sampling), end in zip(self._samplings, ends, strict=True)
            for tree in range(first, end)
        ]


class ForestRegressor(RegressorMixin, BaseForest):
    quantiles: bool
    _quantiles: _core.Quantiles | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = FOREST_CONSTRAINTS | {
        "criterion": [StrOptions({"squared_error", "poisson"})],
        "quantiles": ["boolean"],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: Any, n_rows: int) -> Targets:
        return regression_targets(y, n_rows, type(self).__name__)

    def _check_state(self) -> None:
        super()._check_state()
        require(self.n_outputs_ == self._ensemble.n_outputs, "n_outputs_")
        require("classes_" not in vars(self), "classes_")
        if self._quantiles is not None:
            require(isinstance(self._quantiles, _core.Quantiles), "_quantiles")
            self._quantiles.check(self._ensemble)

    def _growth(self, data: Training) -> Growth:
        if self.quantiles and data.targets.n_outputs > 1:
            raise ValueError(
                f"quantiles=True needs a single output, but y has {data.targets.n_outputs}."
            )
        if self.quantiles and self._continues and self._quantiles is None:
            raise ValueError(
                "quantiles=True cannot be turned on in a warm start, since the earlier trees did "
                "not keep their rows. Fit with warm_start=False."
            )
        return super()._growth(data)

    def _leaf_attributes(self, ensemble: _core.Ensemble, growth: Growth) -> dict[str, Any]:
        if not self.quantiles:
            return {}
        data, earlier = growth.data, self._quantiles if self._continues else None
        y, runner = np.ascontiguousarray(data.targets.y), Runner(self.n_jobs, data.schema)
        kept = _core.Quantiles(ensemble, growth.sampling, data.matrix, y, earlier, runner)
        return {"_quantiles": kept}

    @property
    def nbytes_(self) -> int:
        """The memory that the trees take, with the rows kept for quantiles."""
        return super().nbytes_ + (0 if self._quantiles is None else self._quantiles.n_bytes)

    def _oob_attributes(self, predictions: np.ndarray) -> tuple[dict[str, Any], np.ndarray, Any]:
        from sklearn.metrics import r2_score  # which would double the time to import a forest

        predicted = _without_single_output(predictions)
        return {"oob_prediction_": predicted}, predicted, r2_score

    def predict(self, X: Any) -> np.ndarray:
        """Return the mean of the trees' predictions."""
        return _without_single_output(self._scores(X))

    def predict_quantiles(self, X: Any, q: Any) -> np.ndarray:
        """Return quantiles of y given X, from a forest fitted with `quantiles=True`.

        `q` is a number in [0, 1], which gives shape (rows,), or a sequence of them, which gives
        (rows, len(q)). Each result is one of the training targets.
        """
        self._check_fitted()
        if self._quantiles is None:
            raise ValueError("predict_quantiles needs a forest fitted with quantiles=True.")
        levels = np.asarray(q)
        is_numeric = levels.dtype.kind in "iuf" and levels.ndim <= 1 and levels.size
        if not (is_numeric and ((levels >= 0) & (levels <= 1)).all()):
            raise ValueError(f"q must be one or more numbers in [0, 1]; got {q!r}.")
        matrix, runner = self._convert(X)
        found = self._quantiles.predict(self._ensemble, matrix, levels.ravel().tolist(), runner)
        return found if levels.ndim else found[:, 0]


def _without_single_output(predictions: np.ndarray) -> np.ndarray:
    return predictions[:, 0] if predictions.shape[1] == 1 else predictions


class ForestClassifier(ClassifierMixin, BaseForest):
    class_weight: Any
    classes_: np.ndarray
    n_classes_: int

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = FOREST_CONSTRAINTS | {
        "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
        "class_weight": [StrOptions({"balanced", "balanced_subsample"}), dict, list, None],
    }

    def _targets(self, y: Any, n_rows: int) -> Targets:
        return class_targets(y, n_rows, type(self).__name__)

    def _check_state(self) -> None:
        super()._check_state()
        require(self.n_outputs_ == 1, "n_outputs_")
        require(len(self.classes_) == self.n_classes_ == self._ensemble.n_outputs, "classes_")

    def _weights(self, data: Training) -> tuple[np.ndarray, bool]:
        by_tree = self.class_weight == "balanced_subsample" and bool(self.bootstrap)
        class_weight = None if by_tree else self.class_weight
        return row_weights(data.sample_weight, data.targets, class_weight), by_tree

    def _oob_attributes(self, predictions: np.ndarray) -> tuple[dict[str, Any], np.ndarray, Any]:
        from sklearn.metrics import accuracy_score

        return {"oob_decision_function_": predictions}, predictions.argmax(axis=1), accuracy_score

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the mean over trees of the leaves' class shares, in the order of `classes_`."""
        return self._scores(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self._scores(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        likeliest = self._scores(X).argmax(axis=1)
        return self.classes_[likeliest]
