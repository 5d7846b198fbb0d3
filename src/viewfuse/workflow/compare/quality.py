"""How well a clustering fits the views, judged without labels and alike for every method."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import silhouette_score

from viewfuse.core.distances import squared_distances
from viewfuse.core.neighbors import nearest_neighbors
from viewfuse.core.sampling import random_rows
from viewfuse.errors import collected_warnings
from viewfuse.preprocessing.scaler import fit_scaler
from viewfuse.preprocessing.screening import is_constant
from viewfuse.views import View, Views

_MAX_SAMPLES, _N_NEIGHBORS = 2000, 10
MEASURES = ("silhouette", "neighbor_agreement")


class _Geometry(NamedTuple):
    """Some samples that have a view, their distances in it, and each one's nearest."""

    rows: np.ndarray
    distances: np.ndarray
    neighbors: np.ndarray


def quality(data: Views, clusterings: list[np.ndarray]) -> np.ndarray:
    """A row of `MEASURES` for each clustering: means over the views, or NaN where undefined."""
    found = np.full((len(data.views), len(clusterings), len(MEASURES)), np.nan)
    for v, view in enumerate(data.views):
        if clusterings and (geometry := _geometry(view)) is not None:
            found[v] = [_measures(geometry, labels[geometry.rows]) for labels in clusterings]
    return np.ma.masked_invalid(found).mean(axis=0).filled(np.nan)


def _geometry(view: View) -> _Geometry | None:
    present = np.flatnonzero(view.observed)
    # In random order, or ties between neighbours would favour the clusters of a sorted file.
    rows = present[random_rows(len(present), _MAX_SAMPLES, np.random.default_rng(0))]
    if len(rows) < 3 or is_constant(part := view.take(rows, load=True)):
        return None
    with collected_warnings():  # the methods have said all this
        matrix = fit_scaler(part)[1]
    neighbors = nearest_neighbors(matrix, _N_NEIGHBORS).indices
    return _Geometry(rows, np.sqrt(squared_distances(matrix)), neighbors)


def _measures(geometry: _Geometry, labels: np.ndarray) -> tuple[float, float]:
    n, sizes = len(labels), np.unique(labels, return_counts=True)[1]
    if not 1 < len(sizes) < n:
        return np.nan, np.nan
    together = np.mean(labels[geometry.neighbors] == labels[:, None])
    chance = np.sum(sizes * (sizes - 1)) / (n * (n - 1))
    silhouette = silhouette_score(geometry.distances, labels, metric="precomputed")
    return float(silhouette), float((together - chance) / (1 - chance))
