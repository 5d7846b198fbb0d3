"""The k-means step that turns an embedding into labels, in memory or in passes over stored rows."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform
from sklearn.exceptions import ConvergenceWarning

from viewfuse.blocks.stored import Stored, gather_rows, sum_rows
from viewfuse.core.linalg import inverse
from viewfuse.core.sampling import order_by_value
from viewfuse.progress import stage

# Restarts compete on about this many samples per cluster; only the winner sees all samples.
_SAMPLES_PER_CLUSTER = 200
_MIN_SAMPLES = 5000
# For stored points each further iteration is a pass over the disk, so the start has to be closer.
_MIN_STORED_SAMPLES = 20_000
_MAX_PASSES = 100
# scikit-learn's rule: stop once the centres move by less than this share of a column's variance.
_TOLERANCE = 1e-4
# Small problems can afford more random starts, and need them: one sample is a point of accuracy.
_RESTART_CELLS, _MOST_RESTARTS = 100_000, 50
# Ward's tree needs all distances. Up to this many samples, they cost little beside k-means.
_WARD_SAMPLES = 2500
# For fewer points, a sparse matrix takes longer to build than a dense one to multiply.
_FEW_POINTS = 200


class Partition(NamedTuple):
    """Labels from 0, the largest cluster first; the clusters' centres; the k-means objective."""

    labels: np.ndarray
    centers: np.ndarray
    inertia: float


def kmeans(
    points: Any,
    n_clusters: int,
    *,
    rng: np.random.Generator,
    n_init: int = 10,
    weights: np.ndarray | None = None,
    thorough: bool = False,
) -> Partition:
    """The k-means run of lowest inertia, whatever the order of the rows.

    A point counts as often as its entry in `weights` says. Stored points stay where they are if
    they are many and have no weights. With `thorough`, small problems get more than `n_init` random
    starts, and one from Ward's clusters: among many clusters every random start misses some,
    whereas Ward's needs no luck.

    There are fewer than `n_clusters` clusters only if there are fewer distinct points.
    """
    # This import takes a tenth of a second, and a small AutoCluster fit does without it.
    from sklearn.cluster import KMeans

    if isinstance(points, Stored):
        step = len(points) // max(_SAMPLES_PER_CLUSTER * n_clusters, _MIN_STORED_SAMPLES)
        if step > 1 and weights is None:
            return _stored_kmeans(points, n_clusters, step, rng, n_init)
        points = points[:]
    if thorough:
        n_init = max(n_init, min(_RESTART_CELLS // points.size, _MOST_RESTARTS))
    # k-means++ draws rows by position, so the positions must follow from the values.
    order = order_by_value(points).rows
    step = max(len(points) // max(_SAMPLES_PER_CLUSTER * n_clusters, _MIN_SAMPLES), 1)
    seed = int(rng.integers(2**31 - 1))

    def run(rows: np.ndarray, init: Any, n_init: int = 1) -> KMeans:
        model = KMeans(n_clusters, init=init, n_init=n_init, random_state=seed, copy_x=False)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return model.fit(points[rows], sample_weight=None if weights is None else weights[rows])

    best = run(order[::step], "k-means++", n_init)
    if step > 1:
        best = run(order, best.cluster_centers_)
    # If clusters stayed empty there are too few distinct points, and then no start helps.
    if thorough and 1 < n_clusters == len(np.unique(best.labels_)):
        start = _ward_centers(points, n_clusters)
        if start is not None and (other := run(order, start)).inertia_ < best.inertia_:
            best = other
    labels = np.empty(len(points), dtype=np.intp)
    labels[order] = best.labels_
    return _partition(labels, best.cluster_centers_, best.inertia_)


def number_by_size(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Renumber clusters from the largest down. Also returns each new cluster's old number."""
    sizes = np.bincount(labels)
    order = np.argsort(-sizes, kind="stable")
    return np.argsort(order)[labels], order[: np.count_nonzero(sizes)]


def largest_column(scores: Any) -> tuple[np.ndarray, np.ndarray]:
    """Labels by each row's largest score, numbered by size, and the column of each cluster."""
    return number_by_size(gather_rows(partial(np.argmax, axis=1), scores))


def nearest_center(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The index of each point's nearest centre."""
    return np.argmax(points @ centers.T - 0.5 * np.einsum("ij,ij->i", centers, centers), axis=1)


def cluster_means(points: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of each cluster's points; zeros for a cluster that has none."""
    shares = weights * inverse(np.bincount(labels, weights))[labels]
    if len(labels) < _FEW_POINTS:
        return (shares * (labels == np.arange(labels.max() + 1)[:, None])).astype(
            points.dtype
        ) @ points
    columns = (shares.astype(points.dtype), labels, np.arange(len(labels) + 1))
    return sparse.csc_array(columns, (labels.max() + 1, len(labels))) @ points


def lloyd(points: np.ndarray, labels: np.ndarray, weights: np.ndarray, max_iter: int) -> np.ndarray:
    """Lloyd's iterations from given labels, for starts too many to pay `kmeans` its overhead.

    They stop before any cluster would empty.
    """
    n_clusters = labels.max() + 1
    for _ in range(max_iter):
        moved = nearest_center(points, cluster_means(points, labels, weights))
        if np.array_equal(moved, labels) or not np.bincount(moved, minlength=n_clusters).all():
            break
        labels = moved
    return labels


def ward_levels(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Row k − 1 labels Ward's k clusters of a few hundred points, each by its lowest member.

    SciPy's Ward takes no weights.
    """
    n_points, sizes = len(points), weights.astype(np.float64)
    means, names = points.astype(np.float64), np.arange(n_points)
    mergers: list[tuple[float, int, int]] = []
    means -= means.mean(axis=0)
    # Two clusters that are each other's nearest stay so whatever else merges, so all such pairs
    # merge in one round, and the mergers are sorted afterwards.
    while len(names) > 1:
        products = means @ means.T
        costs = np.add.outer(products.diagonal(), products.diagonal()) - (products + products.T)
        costs /= np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        nearest, own = costs.argmin(axis=1), np.arange(len(names))
        b = nearest[a := np.flatnonzero((nearest[nearest] == own) & (own < nearest))]
        mergers += zip(costs[a, b].tolist(), names[a].tolist(), names[b].tolist(), strict=True)
        sizes[a] += sizes[b]
        means[a] += (means[b] - means[a]) * (sizes[b] / sizes[a])[:, None]
        kept = np.delete(own, b)
        means, sizes, names = means[kept], sizes[kept], names[kept]
    levels = np.tile(np.arange(n_points), (n_points, 1))
    for k, (_, first, second) in zip(range(n_points - 1, 0, -1), sorted(mergers), strict=True):
        low, high = sorted((levels[k, first], levels[k, second]))
        levels[k - 1] = np.where(levels[k] == high, low, levels[k])
    return levels


def small_cells(points: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` small clusters of points that are in random order.

    Half start at the first points, and half wherever those left a region out.
    """
    if len(points) <= count:
        return np.arange(len(points))
    starts, halves = list(range(count // 2)), np.einsum("ij,ij->i", points, points) / 2
    remoteness = halves + (halves[starts] - points @ points[starts].T).min(axis=1)
    while len(starts) < count:
        starts.append(far := int(remoteness.argmax()))
        remoteness = np.minimum(remoteness, halves + halves[far] - points @ points[far])
    return lloyd(points, consecutive(nearest_center(points, points[starts])), weights, 3)


def consecutive(labels: np.ndarray) -> np.ndarray:
    """The same clusters, numbered from 0 without a gap."""
    return np.cumsum(np.bincount(labels) > 0)[labels] - 1


def _partition(labels: np.ndarray, centers: np.ndarray, inertia: float) -> Partition:
    labels, old_numbers = number_by_size(labels)
    return Partition(labels, centers[old_numbers], float(inertia))


def _ward_centers(points: np.ndarray, n_clusters: int) -> np.ndarray | None:
    """The means of Ward's clusters. None if they would take too long, or ties leave too few."""
    from sklearn.metrics import euclidean_distances  # as slow to import as KMeans

    if len(points) > _WARD_SAMPLES:
        return None
    distances = euclidean_distances(points - points.mean(axis=0, dtype=np.float64))
    groups = fcluster(ward(squareform(distances, checks=False)), n_clusters, "maxclust")
    members = groups == np.arange(1, n_clusters + 1)[:, None]
    sizes = members.sum(axis=1, keepdims=True)
    return members @ points / sizes if sizes.all() else None


def _stored_kmeans(
    points: Any, n_clusters: int, step: int, rng: np.random.Generator, n_init: int
) -> Partition:
    """Restarts on every `step`-th point, then Lloyd's iterations, each a pass over all points."""
    order = order_by_value(points)
    centers = kmeans(points[order.rows[::step]], n_clusters, rng=rng, n_init=n_init).centers
    enough = _TOLERANCE * order.scatter / points.size
    with stage("Clustering the embedding", _MAX_PASSES) as advance:
        for _ in range(_MAX_PASSES):
            sizes, sums = np.hsplit(sum_rows(partial(_cluster_sums, centers), points), [1])
            before = centers
            centers = np.where(sizes > 0, sums / np.maximum(sizes, 1), before).astype(points.dtype)
            if np.sum((centers - before) ** 2) <= enough:
                break
            advance()
    # The scatter within the clusters is the total less that between their centres.
    inertia = order.scatter - np.sum(sizes * (centers - order.mean) ** 2)
    labels = gather_rows(partial(nearest_center, centers=centers), points)
    return _partition(labels, centers, inertia)


def _cluster_sums(centers: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each cluster its size, and then the sum of its points."""
    labels = nearest_center(points, centers)
    return np.column_stack([np.bincount(labels, x, len(centers)) for x in (None, *points.T)])
