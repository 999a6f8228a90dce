"""`leanforest predict`."""

import logging
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import leanforest
from leanforest.cli._outputs import check_outputs, staged, write_csv
from leanforest.cli._sources import read_new_rows
from leanforest.cli._words import count, quoted

log = logging.getLogger(__name__)


def _predictions(model: Any, X: Any) -> dict[str, np.ndarray]:
    if hasattr(model, "predict_proba"):
        shares, labels = model.predict_proba(X), (f"probability_{c}" for c in model.classes_)
        likeliest = model.classes_[shares.argmax(axis=1)]
        return {"prediction": likeliest} | dict(zip(labels, shares.T, strict=True))
    if (predicted := model.predict(X)).ndim == 1:
        return {"prediction": predicted}
    return {f"prediction_{at}": values for at, values in enumerate(predicted.T, 1)}


def run(options: Namespace) -> None:
    out = options.out
    check_outputs(out.parent, [out.name], [options.model, options.data, options.phenotypes])
    model = leanforest.load(options.model)
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{str(options.model)!r} holds a {type(model).__name__}, which cannot predict."
        )
    model.set_params(n_jobs=options.jobs)
    X, ids = read_new_rows(options, model)
    log.info("Predicting %s, named by %s.", count(len(ids), "row"), quoted(list(ids.columns)))
    columns = _predictions(model, X)
    ids = ids.rename(columns=lambda name: f"id_{name}" if name in columns else name)
    with staged(out.parent) as scratch:
        write_csv(pd.concat([ids, pd.DataFrame(columns)], axis=1), scratch / out.name)
    log.info("Wrote %s.", out)
