"""The k-means step that turns an embedding into labels."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from viewfuse.core.graphs import inverse

# Restarts compete on about this many samples per cluster; only the winner sees all samples.
_SAMPLES_PER_CLUSTER = 200
_MIN_SAMPLES = 5000


class Partition(NamedTuple):
    """Labels from 0, the largest cluster first; the clusters' centres; the k-means objective."""

    labels: np.ndarray
    centers: np.ndarray
    inertia: float


def kmeans(
    points: np.ndarray, n_clusters: int, *, rng: np.random.Generator, n_init: int = 10
) -> Partition:
    """The k-means run of lowest inertia, whatever the order of the rows.

    There are fewer than `n_clusters` clusters only if there are fewer distinct points.
    """
    # Seeding draws rows by position, so put the rows in an order that their values decide.
    offsets = points - points.mean(axis=0)
    order = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")
    del offsets
    step = len(points) // max(_SAMPLES_PER_CLUSTER * n_clusters, _MIN_SAMPLES)
    seed = int(rng.integers(2**31 - 1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = KMeans(n_clusters, n_init=n_init, random_state=seed, copy_x=False)
        model.fit(points[order[:: max(step, 1)]])
        if step > 1:
            model.set_params(init=model.cluster_centers_, n_init=1).fit(points[order])
    labels = np.empty(len(points), dtype=np.intp)
    labels[order] = model.labels_
    labels, old_numbers = number_by_size(labels)
    return Partition(labels, model.cluster_centers_[old_numbers], float(model.inertia_))


def number_by_size(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Renumber clusters from the largest down. Also returns each new cluster's old number."""
    sizes = np.bincount(labels)
    order = np.argsort(-sizes, kind="stable")
    return np.argsort(order)[labels], order[: np.count_nonzero(sizes)]


def nearest_center(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The index of each point's nearest centre."""
    return np.argmax(points @ centers.T - 0.5 * np.einsum("ij,ij->i", centers, centers), axis=1)


def unit_rows(points: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1. Rows of zeros stay."""
    return points * inverse(np.sqrt(np.einsum("ij,ij->i", points, points)))[:, None]
