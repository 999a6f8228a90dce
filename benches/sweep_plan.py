"""Which operations the sweep runs on which table. The whole cross product would take hours."""

from dataclasses import dataclass

import sweep_commands
import sweep_models
import sweep_selection

OPERATIONS = sweep_models.OPERATIONS | sweep_selection.OPERATIONS | sweep_commands.OPERATIONS


@dataclass(frozen=True)
class Case:
    data: str
    threads: int
    operations: list[str]
    # Peers that cannot read the table, or that take long and are far from the fastest on it.
    without: tuple[str, ...] = ()


_FOREST = ["fit", "predict", "predict_row"]
_CLASSES = [*_FOREST, "predict_proba"]
_STORE = ["save", "load"]
_EXPLAIN = ["permutation", "partial_dependence", "shap"]
_TREES = ["boost_trees", "boost_trees_predict"]
_LINEAR = ["boost_linear", "boost_linear_predict", "risk_curve"]
_REFITS = ["StabilitySelector", "selection_path"]
_CLI = ["cli_fit", "cli_predict"]
_PENALTY, _QUANTILES, _CORRECTED = "fit_regularized", "predict_quantiles", "corrected_importance"
_SELECT, _SELECT_CV, _SCREEN = "ForestSelector", "ForestSelectorCV", "CorrelationScreen"

# intelex hands sparse matrices to scikit-learn.
_DENSE_ONLY = ("intelex", "ydf", "pyfru", "fastforest", "RRF")
_SLOW = ("RRF", "shapiq")

CASES = [
    Case("none", 1, ["import"]),
    Case("concrete", 1, [*_FOREST, *_STORE, *_EXPLAIN, *_TREES, *_LINEAR, _QUANTILES, _PENALTY]),
    Case("concrete", 1, [_CORRECTED, "OOBSearch", _SELECT, _SELECT_CV, *_REFITS]),
    Case("cells", 1, [*_CLASSES, _PENALTY, _SELECT, *_TREES]),
    Case("survey_2k", 2, [*_FOREST, _SELECT_CV, "OOBSearch", *_REFITS]),
    Case("wide_200", 1, [*_FOREST, _SELECT, _SCREEN, _CORRECTED]),
    Case("credit", 1, [*_CLASSES, *_STORE, "shap", *_CLI, "cli_select"], _SLOW),
    Case("baskets_1k", 1, [*_FOREST, _PENALTY, _SELECT], _DENSE_ONLY),
    Case("cohort_1k", 2, [*_FOREST, _PENALTY, _SELECT_CV, *_CLI, "cli_select"]),
    Case("chicago", 1, [*_FOREST, _SELECT, "OOBSearch", *_REFITS], _SLOW),
    Case("survey_20k", 1, [*_FOREST, *_STORE, *_EXPLAIN, *_TREES, *_LINEAR, _QUANTILES]),
    Case("survey_20k", 1, [_PENALTY, _CORRECTED, _SCREEN], _SLOW),
    Case("survey_20k", 2, [*_FOREST, *_EXPLAIN, *_TREES, _PENALTY, _QUANTILES, _SELECT], _SLOW),
    Case("grades_20k", 1, [*_CLASSES, *_STORE, *_TREES]),
    Case("wide_2k", 1, [*_FOREST, *_EXPLAIN, *_TREES, *_LINEAR, _PENALTY], ("shapiq",)),
    Case("hotels", 2, [*_FOREST, *_TREES, "permutation", _QUANTILES, _CORRECTED, *_CLI]),
    Case("loans", 1, [*_FOREST, *_TREES, "partial_dependence", _PENALTY], _SLOW),
    Case("baskets_6k", 1, [*_CLASSES, *_TREES, *_STORE], _DENSE_ONLY),
    Case("cohort_8k", 1, [*_FOREST, _PENALTY, *_TREES, "permutation", _SCREEN, "read_plink"]),
    Case("cohort_8k", 2, [_SELECT, *_LINEAR, *_REFITS], (*_SLOW, "intelex")),
    Case("survey_200k", 2, [*_FOREST, *_STORE, *_EXPLAIN, *_TREES, _QUANTILES], (*_SLOW, "shap")),
    Case("survey_200k", 2, [_PENALTY, "boost_linear", "boost_linear_predict", _SCREEN], _SLOW),
    Case("grades_200k", 1, _CLASSES),
    Case("fertility", 2, [*_CLASSES, *_TREES]),
    Case("wide_20k", 2, [*_CLASSES, _PENALTY, _SCREEN, _SELECT, _CORRECTED], _SLOW),
    Case("register_150k", 1, _FOREST),
    Case("baskets_60k", 2, _CLASSES, _DENSE_ONLY),
    Case("cohort_80k", 2, [*_CLASSES, _SCREEN, "read_plink"], ("ydf", "pyfru", "fastforest")),
]
