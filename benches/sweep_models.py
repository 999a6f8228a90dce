"""The sweep's operations on models: fitting, predicting, explaining and storing."""

import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import adapters
import boost_suites
import explain_suite
import measure
import numpy as np
import peers
import r_peers
from measure import Result
from sklearn.metrics import mean_pinball_loss
from suite import AVX2, OURS
from sweep_entrant import Entrant
from workloads import Workload

Job = Callable[[Entrant], Result]

GAIN_FACTOR = 0.8
QUANTILES = [0.1, 0.5, 0.9]
SHADOW_FORESTS = 4
# R's forests grow one tree in this many.
R_SHARE = 5


def fit(entrant: Entrant) -> Result:
    return entrant.forest[0]


def regularized(work: Workload) -> Workload:
    return replace(work, gain_factor=GAIN_FACTOR)


def in_r(entrant: Entrant, work: Workload, importance: str = "none") -> Result:
    contestant = partial(r_peers.forest, entrant.library, importance=importance)
    return peers.on_fewer_trees(contestant, max(work.trees // R_SHARE, 1), work, entrant.options)


def fit_regularized(entrant: Entrant) -> Result:
    work = regularized(entrant.ready)
    if entrant.is_ours:
        return peers.FORESTS[OURS](work, entrant.options)[0]
    return in_r(entrant, work)


def _with_model(entrant: Entrant, result: Result) -> Result:
    """A result that reads the forest has that forest's error, and counts only if it does."""
    fitted = entrant.forest[0]
    notes = fitted.notes if fitted.approximate else result.notes
    return replace(result, error=fitted.error, approximate=fitted.approximate, notes=notes)


def predict(entrant: Entrant) -> Result:
    job = partial(entrant.forest[1].predict, entrant.work.X_test)
    return _with_model(entrant, measure.best(job, entrant.options))


def predict_row(entrant: Entrant) -> Result:
    job = partial(peers.one_row_seconds, entrant.forest[1], entrant.work)
    seconds, peak_bytes = measure.with_peak_memory(job)
    return _with_model(entrant, Result(seconds, peak_bytes=peak_bytes))


def predict_proba(entrant: Entrant) -> Result:
    """The error is the Brier score."""
    (fitted, model), work = entrant.forest, entrant.work
    truth = work.y_test[:, None] == np.unique(work.y_train)
    result = measure.best(
        partial(model.predict_proba, work.X_test),
        entrant.options,
        lambda shares: float(((shares - truth) ** 2).sum(axis=1).mean()),
    )
    return replace(result, approximate=fitted.approximate)


def predict_quantiles(entrant: Entrant) -> Result:
    """The error is the mean pinball loss."""
    work, threads = entrant.ready, entrant.options.threads
    if entrant.is_ours:
        model = peers.our_forest(work, threads, 0).set_params(quantiles=True)
        method = model.predict_quantiles
    else:
        from quantile_forest import RandomForestQuantileRegressor

        model = RandomForestQuantileRegressor(**peers.sklearn_params(work, threads, 0))
        method = model.predict
    model.fit(work.X_train, work.y_train)

    def loss(predicted: np.ndarray) -> float:
        pairs = zip(predicted.T, QUANTILES, strict=True)
        return float(np.mean([mean_pinball_loss(work.y_test, at, alpha=q) for at, q in pairs]))

    return measure.best(partial(method, work.X_test, QUANTILES), entrant.options, loss)


def _explain(job: Callable[..., Result], entrant: Entrant) -> Result:
    return job(entrant.bare_forest, entrant.ready, entrant.options)


def our_dependence(entrant: Entrant) -> Result:
    forest, work = entrant.bare_forest, entrant.work
    if entrant.interface == "array":
        return _explain(explain_suite.our_dependence, entrant)
    feature = int(forest.feature_importances_.argmax())
    job = partial(forest.partial_dependence, work.X_train, [feature])
    return measure.best(job, entrant.options)


def pyfru_permutation(entrant: Entrant) -> Result:
    # A difference of two times needs more repeats than either.
    options = replace(entrant.options, repeat_seconds=4 * entrant.options.repeat_seconds)
    builds = (partial(adapters.Pyfru, importance=wanted) for wanted in (False, True))
    return measure.added(*(peers.fit_with(build, entrant.work, options)[0] for build in builds))


def ydf_shap(entrant: Entrant) -> Result:
    return explain_suite.on_some_rows(entrant.forest[1].shap_values, entrant.work, entrant.options)


def our_corrected(entrant: Entrant) -> Result:
    work = entrant.work
    forest = peers.our_forest(work, entrant.options.threads, 0)
    job = partial(forest.corrected_importance, work.X_train, work.y_train, n_repeats=SHADOW_FORESTS)
    return measure.best(job, entrant.options)


def ranger_corrected(entrant: Entrant) -> Result:
    result = in_r(entrant, entrant.ready, "impurity_corrected")
    return replace(result, error=None).scaled(1, SHADOW_FORESTS, "forests")


def _predict_boosted(kind: str, entrant: Entrant) -> Result:
    (fitted, model), work = getattr(entrant, kind), entrant.ready
    if model is None:
        return Result(fitted.predict_seconds, error=fitted.error)
    return measure.best(partial(model.predict, work.X_test), entrant.options, work.error)


def _saver(entrant: Entrant) -> Callable[[], Any]:
    """A library's own format where it has one. Otherwise pickle, which is faster than joblib."""
    model, path = entrant.forest[1], entrant.folder / "model"
    if hasattr(model, "save"):
        return partial(model.save, path)
    return lambda: path.write_bytes(pickle.dumps(model, protocol=5))


def save(entrant: Entrant) -> Result:
    result = _with_model(entrant, measure.best(_saver(entrant), entrant.options))
    megabytes = (entrant.folder / "model").stat().st_size / 1e6
    return replace(result, notes=[*result.notes, f"file of {megabytes:.1f} MB"])


def load(entrant: Entrant) -> Result:
    _saver(entrant)()
    path = entrant.folder / "model"
    if entrant.library in (OURS, "fastforest"):
        job = partial(__import__(entrant.library).load, path)
        return _with_model(entrant, measure.best(job, entrant.options))
    parse = __import__("ydf").deserialize_model if entrant.library == "ydf" else pickle.loads
    return _with_model(entrant, measure.best(lambda: parse(path.read_bytes()), entrant.options))


_FORESTS = [library for library in peers.FORESTS if library != AVX2]
_BOOSTERS = (OURS, "lightgbm", "xgboost")

OPERATIONS: dict[str, dict[str, Job]] = {
    "fit": dict.fromkeys(peers.FORESTS, fit),
    "fit_regularized": dict.fromkeys((OURS, "ranger", "RRF"), fit_regularized),
    "predict": dict.fromkeys(_FORESTS, predict),
    "predict_row": dict.fromkeys(_FORESTS, predict_row),
    # pyfru gives only votes.
    "predict_proba": {library: predict_proba for library in _FORESTS if library != "pyfru"},
    "predict_quantiles": dict.fromkeys((OURS, "quantile-forest"), predict_quantiles),
    "permutation": {
        OURS: partial(_explain, explain_suite.our_permutation),
        "sklearn": partial(_explain, explain_suite.sklearn_permutation),
        "pyfru": pyfru_permutation,
    },
    "corrected_importance": {OURS: our_corrected, "ranger": ranger_corrected},
    "partial_dependence": {
        OURS: our_dependence,
        **dict.fromkeys(
            ("sklearn", "intelex"), partial(_explain, explain_suite.sklearn_dependence)
        ),
    },
    "shap": {
        OURS: partial(_explain, explain_suite.our_shap),
        "ydf": ydf_shap,
        "shap": partial(_explain, explain_suite.shap_shap),
        "shapiq": partial(_explain, explain_suite.shapiq_shap),
    },
    "boost_trees": dict.fromkeys(_BOOSTERS, lambda entrant: entrant.boosted_trees[0]),
    "boost_trees_predict": dict.fromkeys(_BOOSTERS, partial(_predict_boosted, "boosted_trees")),
    "boost_linear": dict.fromkeys((OURS, "mboost"), lambda entrant: entrant.boosted_linear[0]),
    "boost_linear_predict": dict.fromkeys(
        (OURS, "mboost"), partial(_predict_boosted, "boosted_linear")
    ),
    "risk_curve": {
        OURS: lambda entrant: boost_suites.our_curve(entrant.ready, entrant.options),
        "mboost": lambda entrant: boost_suites.mboost_curve(True, entrant.ready, entrant.options),
    },
    "save": dict.fromkeys(_FORESTS, save),
    "load": dict.fromkeys(_FORESTS, load),
}
