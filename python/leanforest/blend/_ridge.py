"""The ridge member: the solver that suits the table's shape."""

import numpy as np

from leanforest._base.folds import dealt_parts
from leanforest._data.matrix import Sparse
from leanforest.blend._data import BlendData
from leanforest.blend._design import Design, design_of
from leanforest.blend._least_squares import (
    Solution,
    Spectrum,
    by_conjugate_gradients,
    by_leave_one_out,
)
from leanforest.blend._links import Softmax
from leanforest.blend._logistic import logistic_in_folds, logistic_regression

# The solution is exact up to this many rows, or this many terms.
_EXACT_ROWS, _EXACT_TERMS = 800, 2000
# Up to this many rows, iterating on their Gram matrix is quicker than on the table.
_GRAM_ROWS = 6000
# Folds are then cheap, and many compare fairly with the forest's out-of-bag rows.
_GRAM_FOLDS = 20
# As a share of a row's sum of squares. It bounds the iterations.
_LEAST_PENALTY = 0.02
# Past these, classes are fitted by least squares, which is discriminant analysis.
_LOGISTIC_COEFFICIENTS, _LOGISTIC_CELLS = 256, 1 << 27
# Many classes need the logistic model all the same, unless the kernel can take every feature.
_FEW_COMPONENTS = 64


def solve_ridge(data: BlendData, design: Design) -> tuple[Solution, bool]:
    """Also return whether the scores are on the link's scale."""
    if data.n_rows > _EXACT_ROWS and design.n_terms > min(data.n_rows, _EXACT_TERMS):
        return _iterated(data, design), data.link.is_identity
    spectrum = Spectrum(design, data.weights)
    n_components, n_outputs = len(spectrum.squares), data.targets.shape[1]
    count = (n_components + 1) * n_outputs
    if isinstance(data.link, Softmax) and count * data.n_rows <= _LOGISTIC_CELLS:
        if count <= _LOGISTIC_COEFFICIENTS:
            return spectrum.of_terms(logistic_regression(spectrum, data.targets, data.link)), True
        if n_outputs > 2 and n_components > _FEW_COMPONENTS:
            solution = logistic_in_folds(spectrum, data.targets, data.link, data.fold_masks())
            return spectrum.of_terms(solution), True
    return spectrum.of_terms(by_leave_one_out(spectrum, data.targets)), data.link.is_identity


def _iterated(data: BlendData, design: Design) -> Solution:
    """The penalty comes from a few rows: it is a ratio of two variances, whatever their number."""
    rows = np.sort(np.random.default_rng(data.seed).permutation(data.n_rows)[:_EXACT_ROWS])
    few, gram, folds = data.rows(rows), None, data.fold_masks()
    if data.n_rows <= _GRAM_ROWS and not isinstance(data.matrix, Sparse):
        gram = design.row_gram()
        n_folds = max(len(folds), _GRAM_FOLDS // data.targets.shape[1])
        parts = dealt_parts(data.targets[:, 0], n_folds, data.seed)
        folds = [parts == part for part in range(n_folds)]
        among_few = gram[np.ix_(rows, rows)]
    else:
        among_few = design_of(few.matrix, design.terms, few.runner).row_gram()
    spectrum = Spectrum(design, few.weights, among_few)
    penalty = max(by_leave_one_out(spectrum, few.targets).penalty, _LEAST_PENALTY * design.n_terms)
    return by_conjugate_gradients(design, data.targets, data.weights, folds, penalty, gram)
