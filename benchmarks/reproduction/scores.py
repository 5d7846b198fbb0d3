"""A cell as a fit for `viewfuse benchmark`'s engine, and its scores under the papers' protocol."""

from functools import cache, partial
from typing import Any

import numpy as np
import sklearn
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import viewfuse as vf
from reproduction.plan import Cell
from viewfuse import metrics
from viewfuse.workflow.compare.worker import Fit

METRICS = {
    "ACC": metrics.accuracy,
    "NMI": metrics.nmi,
    "Purity": metrics.purity,
    "F-score": metrics.f_score,
}


def as_fit(cell: Cell, truth: np.ndarray, n_classes: int) -> Fit:
    """The labels go to the scoring alone, which follows the fit."""
    model = partial(_model, getattr(vf, cell.method), cell.column, n_classes, cell.settings)
    return Fit(model, cell.seed, measure=partial(measure, cell, truth, n_classes))


def _model(cls: Any, column: str, n_classes: int, settings: dict[str, Any]) -> Any:
    _warm_up(cls)
    return (cls if column == "defaults" else cls.as_published)(n_classes, **settings)


def measure(cell: Cell, truth: np.ndarray, n_classes: int, model: Any) -> dict[str, float]:
    found = own = scores(truth, model.labels_)
    if seeds := range(cell.kmeans_runs):
        found = best_of_kmeans(model.embedding_, truth, n_classes, seeds)
    record = {**found, "own ACC": own["ACC"]}
    if cell.column == "convergence":
        record["objective"] = float(model.objective_history_[-1])
    return record


def scores(truth: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    return {name: 100 * metric(truth, clusters) for name, metric in METRICS.items()}


def best_of_kmeans(points: np.ndarray, truth: np.ndarray, k: int, seeds: range) -> dict[str, float]:
    """Each metric's maximum over k-means runs from random samples, as the authors' programs do."""
    points = np.ascontiguousarray(points, dtype=np.float32)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        runs = (
            KMeans(k, init="random", n_init=1, max_iter=100, random_state=seed).fit_predict(points)
            for seed in seeds
        )
        # Many runs end in one partition, and scoring takes longer than they do.
        distinct = {_by_first_member(labels).tobytes(): labels for labels in runs}
        found = [scores(truth, labels) for labels in distinct.values()]
    return {name: max(run[name] for run in found) for name in METRICS}


def _by_first_member(labels: np.ndarray) -> np.ndarray:
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return first[codes]


@cache
def _warm_up(cls: type) -> None:
    """Keep the imports of a first fit out of its time."""
    cls(2, random_state=0).fit(vf.datasets.make_planted(40, 2))
    # With more threads, CPU time would count their waiting.
    threadpool_limits(1)
