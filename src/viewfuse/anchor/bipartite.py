"""Graphs that link samples (rows) to anchors (columns), and clusters as their components."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from viewfuse.blocks import row_blocks
from viewfuse.core.graphs import inverse, one_hot
from viewfuse.core.kmeans import kmeans, nearest_center, number_by_size, unit_rows

_MAX_PASSES = 50
_FIRST_PULL = 0.1
# Eigenvalues below this share of the largest are rounding.
_RANK_TOLERANCE = 1e-10


class Embedding(NamedTuple):
    """Coordinates of the samples, shape (N, r), and of the anchors, shape (m, r)."""

    samples: np.ndarray
    anchors: np.ndarray


class Cut(NamedTuple):
    """A `graph` with rows on the simplex, the one whose components were `counted`, and success."""

    graph: sparse.csr_array
    counted: sparse.csr_array
    is_exact: bool


def left_singular_map(graph: Any, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading right singular vectors, and the matrix that takes `graph` to the left ones."""
    gram = graph.T @ graph
    gram = gram.toarray() if sparse.issparse(gram) else gram
    # LAPACK's drivers for a few eigenvalues can fail on the repeated 1 of a disconnected graph.
    squares, vectors = linalg.eigh(gram, driver="evd")
    kept = np.flatnonzero(squares > _RANK_TOLERANCE * squares[-1])[::-1][:rank]
    return vectors[:, kept], vectors[:, kept] / np.sqrt(squares[kept])


def embed(graph: sparse.csr_array, rank: int, *, by_degree: bool = True) -> Embedding:
    """The singular vectors of the degree-normalised graph, from an m × m eigenproblem.

    With `by_degree` each row is divided by the root of its degree, which puts all members of a
    component at one point.
    """
    rows, columns = (inverse(np.sqrt(graph.sum(axis=axis)))[:, None] for axis in (1, 0))
    weights = graph.data * np.repeat(rows, np.diff(graph.indptr)) * columns[graph.indices, 0]
    normalized = _with_weights(graph, weights)
    right, to_left = left_singular_map(normalized, rank)
    left = normalized @ to_left
    return Embedding(left * rows, right * columns) if by_degree else Embedding(left, right)


def project_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Project the values of each group onto the simplex, for groups of any sizes.

    Michelot's method: shift each group to sum to 1, drop what is then negative, and repeat.
    """
    n_groups = int(groups.max(initial=0)) + 1
    # A shift changes nothing, and without it the 1 would be lost beside large values.
    top = np.full(n_groups, -np.inf)
    np.maximum.at(top, groups, values)
    values = values - top[groups]
    thresholds = np.full(n_groups, -1.0)
    kept, owners = values, groups
    while not (above := kept > thresholds[owners]).all() or kept is values:
        kept, owners = kept[above], owners[above]
        counts = np.maximum(np.bincount(owners, minlength=n_groups), 1)
        thresholds = (np.bincount(owners, kept, n_groups) - 1) / counts
    return np.maximum(values - thresholds[groups], 0)


def cut_graph(
    target: sparse.csr_array, start: Embedding, n_clusters: int, *, released: bool
) -> Cut:
    """Search for the graph nearest to `target` with rows on the simplex and K components.

    Only the stored cells of `target` can be links. Each pass weakens the links that are long in
    the embedding, beginning with `start`, and doubles that pull while there are too few components.
    After too many, it halves the pull and returns to the embedding before.

    The `released` programs do not return, and they count and embed the mean of the graph and of
    one whose *columns* are on the simplex.
    """
    n_samples = target.shape[0]
    rows = np.repeat(np.arange(n_samples), np.diff(target.indptr))
    # Squared lengths shrink as K/N. A pull that grows likewise needs no more passes for more data.
    pull = _FIRST_PULL * (1 if released else n_samples / n_clusters)
    lengths = _squared_lengths(target, rows, start)
    for _ in range(_MAX_PASSES):
        scores = target.data - pull / 4 * lengths
        graph = counted = _with_weights(target, project_groups(scores, rows))
        if released:
            counted = (graph + _with_weights(target, project_groups(scores, target.indices))) / 2
        n_found = count_components(counted)
        if n_found == n_clusters:
            break
        pull *= 2 if n_found < n_clusters else 0.5
        if released or n_found < n_clusters:
            lengths = _squared_lengths(target, rows, embed(counted, n_clusters))
    return Cut(graph, counted, n_found == n_clusters)


def better_cut(target: sparse.csr_array, new: Cut, old: Cut | None) -> Cut:
    """The one that has K components, or else the one nearer to `target`.

    The search is a heuristic, and may do worse than the graph that it is to replace.
    """
    cuts = [new] if old is None else [new, old]
    return min(cuts, key=lambda cut: (not cut.is_exact, squared_distance(target, cut.counted)))


def squared_distance(first: sparse.csr_array, second: sparse.csr_array) -> float:
    """The squared Frobenius distance of two graphs."""
    return float(np.sum((first - second).data ** 2))


def _with_weights(pattern: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    graph = sparse.csr_array((weights, pattern.indices, pattern.indptr), pattern.shape, copy=True)
    graph.eliminate_zeros()
    return graph


def _squared_lengths(links: sparse.csr_array, rows: np.ndarray, ends: Embedding) -> np.ndarray:
    lengths = np.sum(ends.samples**2, axis=1)[rows] + np.sum(ends.anchors**2, axis=1)[links.indices]
    for block in row_blocks(*links.shape):
        cells = slice(links.indptr[block.start], links.indptr[block.stop])
        products = ends.samples[block] @ ends.anchors.T
        lengths[cells] -= 2 * products[rows[cells] - block.start, links.indices[cells]]
    return lengths


def components(graph: sparse.csr_array) -> np.ndarray:
    """Each sample's connected component, largest first. A sample without links is alone in one."""
    n_samples, n_anchors = graph.shape
    pointers = np.pad(graph.indptr, (0, n_anchors), mode="edge")
    links = (graph.data, graph.indices + n_samples, pointers)
    square = sparse.csr_array(links, shape=(n_samples + n_anchors,) * 2)
    return number_by_size(connected_components(square, directed=False)[1][:n_samples])[0]


def count_components(graph: sparse.csr_array) -> int:
    """The components that have links: how often 1 is a singular value of the normalised graph."""
    return int(components(graph).max() + 1 - np.sum(np.diff(graph.indptr) == 0))


def cluster_labels(
    graph: sparse.csr_array, n_clusters: int, points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The components, brought to K if the search ended on another number.

    Each surplus component joins, whole, the one of the K largest whose mean in `points` is nearest.
    Too few components are split by k-means on `points`.
    """
    labels = components(graph)
    sizes = np.bincount(labels)
    if len(sizes) < n_clusters:
        return kmeans(points, n_clusters, rng=rng).labels
    means = one_hot(labels).T @ points / sizes[:, None]
    joined = np.r_[:n_clusters, nearest_center(means[n_clusters:], means[:n_clusters])]
    return number_by_size(joined[labels])[0]


def sample_embedding(graph: sparse.csr_array, n_clusters: int) -> np.ndarray:
    """The samples' K spectral coordinates, in rows of length 1."""
    return unit_rows(embed(graph, n_clusters).samples)


def anchor_shares(graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """The share of each anchor's links that goes to each cluster, of shape (m, n_labels)."""
    weights = (graph.T @ one_hot(labels)).toarray()
    return weights * inverse(weights.sum(axis=1, keepdims=True))
