"""The search: a few methods each put the features in order, and a judge picks among their tops."""

import math
from dataclasses import dataclass, replace

import numpy as np

from leanforest._bagging.spec import ForestSpec
from leanforest._base.runner import Progress
from leanforest._base.training import TrainingData
from leanforest._data.tasks import Regression, Target
from leanforest.blend._data import BlendData
from leanforest.blend._threads import serial_blas
from leanforest.selection._constraints import SelectionConstraints
from leanforest.selection._judge import Judge
from leanforest.selection._linear_order import LinearSearch
from leanforest.selection._tree_orders import tree_orders
from leanforest.selection._trials import Trials

# Ridge penalties, as shares of a column's variance. The first steadies the search, and the second
# lets it use the small differences between collinear columns.
_STEADY, _FREE = 0.3, 1e-9
# The share of the luck that a set is charged, in comparison with a steadier or a smaller one.
_CHARGE = 0.25


@dataclass(frozen=True)
class Rankings:
    """Orders of the features, from which panels of any size are taken."""

    orders: list[list[int]]
    # These also bar the features that were ruled out.
    constraints: SelectionConstraints
    judge: Judge
    # The search behind the first order, which is the steadiest. None if there is only one.
    linear: LinearSearch | None = None

    @serial_blas
    def panel(self, size: int | None = None) -> list[int]:
        """Return the best top of any order. With a budget, it ends where more would not help."""
        judge, size = self.judge, self.constraints.count if size is None else size
        tops = [order[:size] for order in self.orders]
        size = max(map(len, tops))
        if self.linear is None:
            return tops[0]
        tops[0] = self.linear.exchanged(tops[0], _STEADY)
        data, errors = judge.denoised(judge.share_of_y(size)), {}

        def error(top: list[int], is_charged: bool = True) -> float:
            if (key := frozenset(top)) not in errors:
                errors[key] = judge.error(data, top, size)
            return errors[key] * math.exp(min(is_charged * _CHARGE * judge.luck(len(top)), 50))

        best = tops[0]
        if len(set(map(frozenset, tops))) > 1:
            best = min(tops, key=lambda top: error(top, top is not tops[0]))
        if self.constraints.budget is None:
            return best
        fewest, sizes = max(1, len(self.constraints.always)), [len(best)]
        while sizes[-1] > fewest:
            sizes.append(max(fewest, sizes[-1] - max(1, sizes[-1] // 10)))
        # As in Akaike's criterion, each feature must also earn more than chance gives any one.
        tops = [best[:each] for each in reversed(sizes)]
        return min(tops, key=lambda top: error(top) * math.exp(2 * len(top) / data.n_rows))


@serial_blas
def search(
    spec: ForestSpec, data: TrainingData, by_forest: Rankings, importance: np.ndarray | None
) -> Rankings:
    """Add to the order that the user's forest gives.

    `importance` is that of a plain forest on all features, if one has grown already.
    """
    judge, constraints = by_forest.judge, by_forest.constraints
    weightings = constraints.cost_weights()
    with Progress(3, "stages", spec.verbose > 0) as progress:
        denoised = judge.denoised(judge.share_of_y(constraints.count))
        progress.report(1)
        linear = LinearSearch(denoised.sampled(), constraints)
        orders = [
            linear.order(each, weights) for weights in weightings for each in (_STEADY, _FREE)
        ]
        # A linear search ends early if the columns that are left are constant.
        orders = [constraints.filled(order, by_forest.orders[0]) for order in orders]
        progress.report(2)
        if "forest" in judge.members:
            trials = Trials(spec, data) if denoised is judge.data else _trials_on(spec, denoised)
            for weights in weightings:
                orders += tree_orders(trials, constraints, weights, importance)
    return Rankings(orders + by_forest.orders, constraints, judge, linear)


def _trials_on(spec: ForestSpec, data: BlendData) -> Trials:
    """Denoised targets are numbers, also where they stand for classes."""
    spec = replace(spec, task=Regression, criterion=Regression.criterion, class_weight=None)
    target = Target(Regression(), Regression.predict(data.targets))
    return Trials(spec, TrainingData(None, data.schema, data.matrix, target, data.weights))
