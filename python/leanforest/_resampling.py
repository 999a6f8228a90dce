"""What keeps a fold's held-out rows honest."""

from typing import Any

import numpy as np


def check_fold(train: np.ndarray, test: np.ndarray, groups: Any) -> None:
    """Refuse positions of training and test rows that overlap, or that share a group."""
    if not (len(train) and len(test)) or np.isin(test, train).any():
        raise ValueError("Each fold of cv needs training rows, and other rows to test on.")
    if groups is not None and np.isin(*(np.asarray(groups)[part] for part in (test, train))).any():
        raise ValueError(
            "cv puts rows of one group on both sides of a split. With groups, use a number "
            "of folds or a grouped splitter such as GroupKFold."
        )
