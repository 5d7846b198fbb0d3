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


def leading_eigenvectors(
    affinity: Any, n_clusters: int, pieces: np.ndarray, *, rng: np.random.Generator
) -> np.ndarray:
    """The `n_clusters` leading eigenvectors of the degree-normalised affinity, as they come.

    Negative cells can lift other eigenvalues above that of the stationary vector, which is 1. It
    then drops out, unless it is needed to tell `pieces` apart.
    """
    if pieces.any():
        return spectral_embedding(affinity, n_clusters, rng=rng, pieces=pieces).vectors
    values, vectors, _ = spectral_embedding(affinity, n_clusters + 1, rng=rng)
    return vectors[:, np.argsort(-values, kind="stable")[:n_clusters]]


def weighted_eigenvectors(
    affinity: Any, n_clusters: int, pieces: np.ndarray, *, rng: np.random.Generator
) -> np.ndarray:
    """Twice as many eigenvectors as clusters, fading out, in rows of length 1.

    Each weighs the root of its eigenvalue's lead over the first one left out. Beyond a clear gap
    that is next to nothing; without a gap, no near tie decides which vectors are in.
    """
    values, vectors, _ = spectral_embedding(affinity, 2 * n_clusters + 1, rng=rng, pieces=pieces)
    n_pieces = int(pieces.max()) + 1
    leads = values[n_pieces:] - values[-1]
    vectors[:, n_pieces:] *= np.sqrt(leads / (leads[0] or 1.0))
    vectors = unit_rows(vectors[:, : 2 * n_clusters])
    if n_pieces == 1:
        return vectors
    # Samples of different pieces must lie farther apart than any two of the same piece.
    vectors[:, :n_pieces] += 2 * (vectors[:, :n_pieces] > 0)
    return unit_rows(vectors)


def best_labels(points: np.ndarray, n_clusters: int, *, rng: np.random.Generator) -> np.ndarray:
    """The k-means labels of lowest inertia, from random starts and from Ward's clusters.

    With many clusters every random start misses some of them. Ward's start needs no luck.
    """
    n_init = int(np.clip(_RESTART_CELLS // points.size, _FEWEST_RESTARTS, _MOST_RESTARTS))
    labels, _, inertia = kmeans(points, n_clusters, rng=rng, n_init=n_init)
    is_cheap = len(points) <= _WARD_SAMPLES and len(points) * points.size <= _WARD_OPERATIONS
    # k-means gives fewer clusters only if there are fewer distinct points, and then no start helps.
    if not is_cheap or n_clusters == 1 or labels.max() + 1 < n_clusters:
        return labels
    members = (
        fcluster(ward(points), n_clusters, "maxclust") == np.arange(1, n_clusters + 1)[:, None]
    )
    if not members.any(axis=1).all():
        return labels
    centers = members @ points / members.sum(axis=1, keepdims=True)
    model = KMeans(n_clusters, init=centers, n_init=1, random_state=0).fit(points)
    return number_by_size(model.labels_)[0] if model.inertia_ < inertia else labels
