"""Run one cell and score it."""

import time
import warnings
from functools import cache
from typing import Any

import numpy as np
import sklearn
from sklearn.cluster import KMeans

import viewfuse as vf
from reproduction.plan import Cell
from viewfuse import metrics

METRICS = {
    "ACC": metrics.accuracy,
    "NMI": metrics.nmi,
    "Purity": metrics.purity,
    "F-score": metrics.f_score,
}


def run_cell(cell: Cell, data: vf.Views, n_classes: int) -> dict[str, Any]:
    """The scores in per cent and the fit's CPU seconds, or the reason that there are none."""
    cls = getattr(vf, cell.method)
    make = cls if cell.column == "defaults" else cls.as_published
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            _warm_up(cls)
            model = make(n_classes, random_state=cell.seed, **cell.settings)
            start = time.process_time()
            model.fit(data.with_labels(None))
            seconds = time.process_time() - start
        except (vf.InputError, MemoryError) as error:
            return {"error": str(error) or "Out of memory."}
        found = own = scores(data.labels, model.labels_)
        if seeds := range(cell.kmeans_runs):
            found = best_of_kmeans(model.embedding_, data.labels, n_classes, seeds)
    record = {**found, "own ACC": own["ACC"], "seconds": seconds, "clusters": model.n_clusters_}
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
