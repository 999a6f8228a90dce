"""What `select` and `fit` found."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from leanforest._base.estimator import Model
from leanforest.cli._data import Dataset
from leanforest.cli._evaluation import Evaluation
from leanforest.cli._steps import Steps


@dataclass(frozen=True)
class Results:
    """`features` has the columns feature and importance and, from `select`, substitutes."""

    title: str
    data: Dataset
    model: Model
    features: pd.DataFrame
    evaluation: Evaluation | None
    # A selector's `cv_results_`.
    curve: dict[str, Any] | None = None
    steps: Steps | None = None

    @property
    def is_selection(self) -> bool:
        return "substitutes" in self.features

    def located_features(self) -> pd.DataFrame:
        """Add each variant's place and alleles; a covariate's are empty."""
        if (variants := self.data.variants) is None:
            return self.features
        places = variants.drop(columns="id").astype({"position": "Int64"})
        return self.features.join(places, on="feature")
