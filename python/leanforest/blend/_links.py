"""From a blend's scores, which add up, to predictions.

Arrays have a column for each *free* output, so two classes have one: that of the second.
"""

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from leanforest._data.tasks import Task

# That of a class without rows.
_LEAST_SHARE = 1e-9


class Link:
    """For numbers, the scores are the predictions."""

    is_identity = True

    def means(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def scores(self, means: np.ndarray) -> np.ndarray:
        return means

    def all_outputs(self, means: np.ndarray) -> np.ndarray:
        """Add the outputs that follow from the free ones."""
        return means


class Softmax(Link):
    """Each class has a score, which is its log-probability up to a constant."""

    is_identity = False

    def means(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)

    def scores(self, means: np.ndarray) -> np.ndarray:
        return np.log(means.clip(_LEAST_SHARE))

    def losses(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return each row's cross-entropy."""
        return logsumexp(scores, axis=1) - (targets * scores).sum(axis=1)


class Sigmoid(Softmax):
    """The one score is the log-odds of the second class."""

    def means(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def all_outputs(self, means: np.ndarray) -> np.ndarray:
        return np.hstack([1 - means, means])

    def scores(self, means: np.ndarray) -> np.ndarray:
        return logit(means.clip(_LEAST_SHARE, 1 - _LEAST_SHARE))

    def losses(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, scores) - targets * scores)[:, 0]


def link_for(task: Task) -> Link:
    if task.classes is None:
        return Link()
    return Sigmoid() if len(task.classes) == 2 else Softmax()
