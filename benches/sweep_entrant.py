"""One library on one table, with the models that several operations share."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import adapters
import boost_suites
import genotypes
import numpy as np
import pandas as pd
import peers
from measure import Options
from sklearn import ensemble
from sklearn.pipeline import Pipeline
from suite import OURS
from workloads import Workload

BOOSTED_TREES = boost_suites.Trees(steps=100, rate=0.1, leaves=16)


@dataclass
class Entrant:
    library: str
    interface: str
    # The table as an array, a sparse matrix or a pandas frame.
    table: Workload
    options: Options
    # For the files that it writes.
    folder: Path

    @property
    def is_ours(self) -> bool:
        return self.library.startswith(OURS)

    @cached_property
    def work(self) -> Workload:
        """Ours takes polars and PLINK as they are. Peers get them converted, free of charge."""
        if self.is_ours and self.interface == "polars":
            import polars

            parts = map(polars.from_pandas, (self.table.X_train, self.table.X_test))
        elif self.is_ours and self.interface == "plink":
            from leanforest import read_plink

            parts = map(read_plink, self.files)
        else:
            return self.table
        X_train, X_test = parts
        return replace(self.table, X_train=X_train, X_test=X_test)

    @cached_property
    def encoded(self) -> Workload:
        """The table with no text, gaps or integers."""
        X_train, X_test = self.table.X_train, self.table.X_test
        if isinstance(X_train, pd.DataFrame):
            codes = adapters.encoder(impute=True).fit(X_train)
            X_train, X_test = codes.transform(X_train), codes.transform(X_test)
        return replace(self.table, X_train=X_train.astype(float), X_test=X_test.astype(float))

    @property
    def ready(self) -> Workload:
        """For jobs other than plain forests, in which peers are not charged for encoding."""
        return self.work if self.is_ours else self.encoded

    @cached_property
    def files(self) -> tuple[Path, Path]:
        """The training and the test rows on disk: PLINK sets with a CSV beside them, or CSVs."""
        table, suffix = self.table, ".bed" if self.interface == "plink" else ".csv"
        train, test = (self.folder / f"{name}{suffix}" for name in ("train", "test"))
        for path, X, y in (train, table.X_train, table.y_train), (test, table.X_test, table.y_test):
            if self.interface == "plink":
                genotypes.write_study(path, [genotypes.bed_lines(np.ascontiguousarray(X.T))], y)
            else:
                pd.DataFrame(X).add_prefix("c").assign(trait=y).to_csv(path, index=False)
        return train, test

    @cached_property
    def forest(self) -> peers.Fitted:
        return peers.FORESTS.get(self.library, peers.FORESTS["sklearn"])(self.work, self.options)

    @property
    def bare_forest(self) -> Any:
        """The forest that reads `ready`. Libraries without one explain scikit-learn's."""
        model = self.forest[1]
        return model[-1] if isinstance(model, Pipeline) else model

    @property
    def sklearn_module(self) -> Any:
        if self.library == "intelex":
            from sklearnex import ensemble as accelerated

            return accelerated
        return ensemble

    @cached_property
    def boosted_trees(self) -> peers.Fitted:
        return boost_suites.fit_trees(self.library, BOOSTED_TREES, self.ready, self.options)

    @cached_property
    def boosted_linear(self) -> peers.Fitted:
        if self.is_ours:
            return boost_suites.fit_our_linear(self.ready, self.options)
        return boost_suites.fit_mboost(self.ready, self.options), None
