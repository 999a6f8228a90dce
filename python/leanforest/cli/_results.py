"""What `select` and `fit` found."""

from dataclasses import dataclass

import numpy as np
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

    def coefficients(self) -> pd.DataFrame | None:
        """Return a linear panel's terms, intercept first, with a column for each output."""
        if not (self.is_selection and hasattr(self.model, "coef_")):
            return None
        linear = self.model.model_
        values = np.column_stack([linear.intercept_, np.atleast_2d(linear.coef_)])
        names = ["coefficient"]
        if hasattr(linear, "classes_"):
            names = [f"coefficient_{each}" for each in linear.classes_[-len(values) :]]
        terms = {"term": ["(intercept)", *linear.term_names_]}
        return pd.DataFrame(terms | dict(zip(names, values, strict=True)))
