"""What whole numbers show by themselves of being measurements and not arbitrary labels."""

import numpy as np

# Up to this many values lose little as labels.
FEW_VALUES = 10
# An order of up to so many values is compared with so many random ones. It is clear if fewer than
# this share of them do as well.
MOST_COMPARED, N_ORDERS, CLEAR = 200, 2000, 0.002


def is_numbering(distinct: np.ndarray) -> bool:
    """Whether sorted values count up from 0 or 1, as labels do."""
    return distinct[0] in (0, 1) and _is_dense(distinct)


def is_range(distinct: np.ndarray) -> bool:
    """Whether many sorted values fill a range that starts elsewhere, as adults' ages do."""
    return len(distinct) > FEW_VALUES and _is_dense(distinct) and not is_numbering(distinct)


def _is_dense(distinct: np.ndarray) -> bool:
    return int(distinct[-1]) - int(distinct[0]) < 2 * len(distinct)


def is_minor(counts: np.ndarray) -> np.ndarray:
    """Mark all values but a dominant one. At an end, as controls are, that passes for an order."""
    return counts <= 3 * np.sort(counts)[-2]


def chance_of_smoothness(counts: np.ndarray) -> float:
    """Return the share of orders in which the frequencies vary as smoothly and end as low."""
    # Such counts differ by chance, or by the remainder of a balanced design.
    if np.ptp(np.sqrt(counts)) <= 1:
        return 1.0
    orders = np.tile(np.log(counts), (N_ORDERS, 1))
    orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
    roughness = (np.diff(orders, append=orders.min()) ** 2).sum(axis=1)
    return float(np.mean(roughness <= roughness[0] + 1e-9))
