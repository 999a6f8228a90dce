"""Whether the frequencies of sorted values have the shape of a measurement's.

Those of arbitrary codes are flat or jagged. Counts are compared by their square roots, which all
have a standard deviation of about a half.
"""

import math

import numpy as np


def is_peaked(counts: np.ndarray) -> bool:
    """Whether they fall away from the commonest value, to a third of the next or less at one end.

    One common label among equally rare ones is no peak.
    """
    roots, peak = np.sqrt(counts), counts.argmax()
    rises = (side - np.minimum.accumulate(side) for side in (roots[peak:], roots[peak::-1]))
    thins_out = 3 * min(counts[0], counts[-1]) <= np.sort(counts)[-2]
    return bool(thins_out) and all(rise.max() <= 2 for rise in rises)


def is_smooth(counts: np.ndarray) -> bool:
    """Whether they vary, but little between neighbours. That takes more than ten values."""
    roots = np.sqrt(counts)
    roots -= roots.mean()
    # In no order, k values have an autocorrelation of 0 with a standard deviation of 1 / √k.
    least = max(0.5, 3 / math.sqrt(len(counts)))
    varies = len(counts) > 10 and np.ptp(roots) > 1
    return bool(varies and (roots[1:] * roots[:-1]).sum() > least * (roots**2).sum())
