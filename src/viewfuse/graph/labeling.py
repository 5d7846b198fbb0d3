"""From an affinity between samples to labels."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.cluster import KMeans

from viewfuse.core.kmeans import kmeans, number_by_size, unit_rows
from viewfuse.core.spectral import spectral_embedding

# Ward's tree takes samples² × columns operations; up to this many, it costs little beside k-means.
_WARD_OPERATIONS = 3e8
_WARD_SAMPLES = 2500
# Small problems can afford more random starts, and need them: one sample is a point of accuracy.
_RESTART_CELLS = 100_000
_FEWEST_RESTARTS, _MOST_RESTARTS = 10, 50


def embed(
    affinity: Any, n_clusters: int, pieces: np.ndarray, *, normalize: bool, rng: np.random.Generator
) -> np.ndarray:
    """`n_clusters` eigenvectors of the degree-normalised affinity, which may have negative cells.

    Negative cells can lift eigenvalues above that of the stationary vector, 1. With `normalize`
    that vector stays all the same, since another one in its place would add a split that nobody
    asked for, and rows get length 1. Otherwise the largest eigenvalues win, and rows stay.
    """
    if normalize or pieces.any():
        vectors = spectral_embedding(affinity, n_clusters, rng=rng, pieces=pieces).vectors
        return unit_rows(vectors) if normalize else vectors
    values, vectors, _ = spectral_embedding(affinity, n_clusters + 1, rng=rng)
    return vectors[:, np.argsort(-values, kind="stable")[:n_clusters]]


def best_labels(points: np.ndarray, n_clusters: int, *, rng: np.random.Generator) -> np.ndarray:
    """The k-means labels of lowest inertia, from random starts and from Ward's clusters.

    With many clusters every random start misses some of them. Ward's start needs no luck.
    """
    n_init = int(np.clip(_RESTART_CELLS // points.size, _FEWEST_RESTARTS, _MOST_RESTARTS))
    labels, _, inertia = kmeans(points, n_clusters, rng=rng, n_init=n_init)
    if not 1 < len(points) <= _WARD_SAMPLES or len(points) * points.size > _WARD_OPERATIONS:
        return labels
    members = (
        fcluster(ward(points), n_clusters, "maxclust") == np.arange(1, n_clusters + 1)[:, None]
    )
    if not members.any(axis=1).all():
        return labels
    centers = members @ points / members.sum(axis=1, keepdims=True)
    model = KMeans(n_clusters, init=centers, n_init=1, random_state=0).fit(points)
    return number_by_size(model.labels_)[0] if model.inertia_ < inertia else labels
