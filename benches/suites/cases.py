"""The suites: which operations run on which table. The whole cross product would take hours."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..datasets import SELECTION_TABLES
from ..harness.results import OURS
from ..peers import AVX2, ON_ARRAY
from . import OPERATIONS


@dataclass(frozen=True)
class Case:
    table: str
    threads: int
    operations: Sequence[str]
    # Who takes part beside us. None stands for all that offer the operation.
    peers: Sequence[str] | None = None
    # Who does not, as "peer" or "operation/peer": it cannot read the table, or is far too slow.
    without: Sequence[str] = ()
    # The share of the trees or steps that a slow peer is timed on.
    shares: dict[str, float] = field(default_factory=dict)
    # Fields of the table's entry to replace.
    settings: dict[str, Any] = field(default_factory=dict)

    def implementations(self, operation: str) -> list[str]:
        return [
            name
            for name in OPERATIONS[operation]
            if (name == OURS or self.peers is None or name in self.peers)
            and not {name, f"{operation}/{name}"} & set(self.without)
        ]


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
_PLAIN_IN_R = ("fit/ranger", "fit/RRF", "predict/ranger", "predict/RRF", "permutation/ranger")


def _untuned(table: str, threads: int, *operations: str, without: Sequence[str] = ()) -> Case:
    """R's forests take part only where Python has no peer."""
    shares = {"ranger": 0.2, "RRF": 0.2, "mboost": 0.1}
    return Case(table, threads, operations, None, (*without, *_PLAIN_IN_R, ON_ARRAY), shares)


UNTUNED = [
    _untuned("none", 1, "import"),
    _untuned("concrete", 1, *_FOREST, *_STORE, *_EXPLAIN, *_TREES, *_LINEAR, _QUANTILES, _PENALTY),
    _untuned("concrete", 1, _CORRECTED, "OOBSearch", _SELECT, _SELECT_CV, *_REFITS),
    _untuned("cells", 1, *_CLASSES, _PENALTY, _SELECT, *_TREES),
    _untuned("survey_2k", 2, *_FOREST, _SELECT_CV, "OOBSearch", *_REFITS, "boost_stagewise"),
    _untuned("wide_200", 1, *_FOREST, _SELECT, _SCREEN, _CORRECTED, "read_table"),
    _untuned("credit", 1, *_CLASSES, *_STORE, "shap", *_CLI, "cli_select", without=_SLOW),
    _untuned("baskets_1k", 1, *_FOREST, _PENALTY, _SELECT, without=_DENSE_ONLY),
    _untuned("cohort_1k", 2, *_FOREST, _PENALTY, _SELECT_CV, *_CLI, "cli_select"),
    _untuned("chicago", 1, *_FOREST, _SELECT, "OOBSearch", *_REFITS, without=_SLOW),
    _untuned("survey_20k", 1, *_FOREST, *_STORE, *_EXPLAIN, *_TREES, *_LINEAR, _QUANTILES),
    _untuned("survey_20k", 1, _PENALTY, _CORRECTED, _SCREEN, "read_table", without=_SLOW),
    _untuned("survey_20k", 2, *_FOREST, *_EXPLAIN, *_TREES, without=_SLOW),
    _untuned("survey_20k", 2, _PENALTY, _QUANTILES, _SELECT, without=_SLOW),
    _untuned("grades_20k", 1, *_CLASSES, *_STORE, *_TREES),
    _untuned("wide_2k", 1, *_FOREST, *_EXPLAIN, *_TREES, *_LINEAR, _PENALTY, without=["shapiq"]),
    _untuned("hotels", 2, *_FOREST, *_TREES, "permutation", _QUANTILES, _CORRECTED),
    _untuned("hotels", 2, *_CLI, "read_table"),
    _untuned("loans", 1, *_FOREST, *_TREES, "partial_dependence", _PENALTY, without=_SLOW),
    _untuned("baskets_6k", 1, *_CLASSES, *_TREES, *_STORE, without=_DENSE_ONLY),
    _untuned("cohort_8k", 1, *_FOREST, _PENALTY, *_TREES, "permutation", _SCREEN, "read_plink"),
    _untuned("cohort_8k", 2, _SELECT, *_LINEAR, *_REFITS, without=[*_SLOW, "intelex"]),
    _untuned("survey_200k", 2, *_FOREST, *_STORE, *_EXPLAIN, *_TREES, without=[*_SLOW, "shap"]),
    _untuned("survey_200k", 2, _QUANTILES, _PENALTY, *_LINEAR[:2], _SCREEN, without=_SLOW),
    _untuned("grades_200k", 1, *_CLASSES),
    _untuned("fertility", 2, *_CLASSES, *_TREES),
    _untuned("wide_20k", 2, *_CLASSES, _PENALTY, _SCREEN, _SELECT, _CORRECTED, without=_SLOW),
    _untuned("register_150k", 1, *_FOREST),
    _untuned("baskets_60k", 2, *_CLASSES, without=_DENSE_ONLY),
    _untuned(
        "cohort_80k", 2, *_CLASSES, _SCREEN, "read_plink", without=["ydf", "pyfru", "fastforest"]
    ),
]

_USUAL = ["sklearn", "intelex", "ranger"]
_DENSE = [*_USUAL, "ydf", "pyfru", "fastforest", AVX2]
_EXPLAINERS = ["sklearn", "ranger", "shap", "shapiq"]
_LIKE_SKLEARN = {"sklearn_node_size": True}
_BOOSTED = ["boston", "diamonds", "mice", "friedman"]

TUNED = [
    *(
        Case(table, 1, _FOREST, _DENSE)
        for table in ["boston", "prostate", "madelon", "isolet", "diamonds", "diamonds_full"]
    ),
    *(Case(table, 1, _FOREST, _DENSE) for table in ["counts", "wide", "mixed", "friedman_full"]),
    Case("friedman", 1, _FOREST, _DENSE, shares={"ranger": 0.2}),
    Case("friedman_classes", 1, _FOREST, _DENSE, shares={"ranger": 0.3}),
    Case("flights", 1, _FOREST, _USUAL),
    Case("sparse", 1, _FOREST, _USUAL, shares={"ranger": 0.05}),
    *(Case(table, 1, _FOREST, [ON_ARRAY]) for table in ["frame_narrow", "frame_wide"]),
    Case("mice", 1, _FOREST, [*_USUAL, "RRF"], shares={"ranger": 0.4, "RRF": 0.4}),
    Case("snps", 1, _FOREST, [*_USUAL, "RRF"], shares={"intelex": 0.2, "ranger": 0.1, "RRF": 0.1}),
    Case("mice", 1, [_PENALTY]),
    Case("snps", 1, [_PENALTY], shares={"ranger": 0.2, "RRF": 0.2}),
    *(
        Case(table, 1, _EXPLAIN, _EXPLAINERS, settings={"trees": trees, **_LIKE_SKLEARN})
        for table, trees in {"boston": 400, "diamonds": 20, "madelon": 100, "wide": 30}.items()
    ),
    *(Case(table, threads, _TREES) for table in _BOOSTED for threads in (1, 2)),
    Case("friedman_classes", 1, _TREES),
    Case("boston", 1, ["risk_curve"], settings={"train_size": 505}),
    Case("mice", 1, ["risk_curve"], shares={"mboost": 0.1}, settings={"train_size": 1593}),
    Case("mice", 2, [_SELECT], [], settings={"k": 15}),
    Case("mice", 2, [_SELECT_CV], [], settings={"k": 10, "folds": 5}),
    # One ordinary forest, to set those two beside.
    Case("mice", 2, ["fit"], ["sklearn"], shares={"sklearn": 0.2}, settings={"trees": 100}),
    Case("snps", 2, [_SCREEN]),
]

# Two threads against one, and ten times the rows or the columns.
SCALING = [
    Case(table, threads, ["fit", _PENALTY], [])
    for table, counts in {
        "narrow_20k": (1, 2),
        "rows_20k": (1,),
        "rows_200k": (1, 2),
        "columns_2k": (1, 2),
        "columns_20k": (1,),
        "rows_1m": (1, 2),
    }.items()
    for threads in counts
]

_ACCURACY = "boston diamonds mixed friedman friedman_classes friedman_full madelon"

_CHOOSING_K = "maize_k10 colon_k6 breast_k6 parkinson_k8 permeability_k10 yield_k6 attrition_k8"

# Rows of seconds each, whose operation and interface other rows have too.
_LONG = {
    "chicago": [_SELECT, *_REFITS],
    "survey_2k": [_SELECT_CV],
    "baskets_1k": [_SELECT],
    "credit": ["cli_select"],
    "cohort_1k": _CLI,
    "hotels": _CLI,
}

SUITES = {
    "untuned": UNTUNED,
    "tuned": TUNED,
    "scaling": SCALING,
    "accuracy": [Case(t, 2, ["accuracy"], settings=_LIKE_SKLEARN) for t in _ACCURACY.split()],
    "selection": [
        Case(table, 1, ["panel", "all_features", *["chosen_k"] * (table in _CHOOSING_K.split())])
        for table in SELECTION_TABLES
    ],
    "genotypes": [Case("study_49k", 2, ["study_select"]), Case("study_500k", 2, ["study_screen"])],
    # Every operation and interface, short enough to run against another build.
    "changes": [
        replace(case, operations=[o for o in case.operations if o not in _LONG.get(case.table, ())])
        for case in UNTUNED
    ],
}
