"""The graphs that O2MAC reconstructs, and the choice of the one that it encodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.core.graphs import neighbor_graph, normalize_graph
from viewfuse.core.kmeans import kmeans, unit_rows
from viewfuse.core.neighbors import nearest_neighbors
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.core.spectral import spectral_embedding
from viewfuse.graph.o2mac.network import WIDTH
from viewfuse.graph.pieces import find_pieces
from viewfuse.graph.reduce import learn_reduction, reduced
from viewfuse.views import View
from viewfuse.views.kinds import SPARSE_DENSITY


def holds_links(view: View) -> bool:
    """Whether a view is a graph of links. A dense kernel is not: every pair would be linked."""
    if view.kind != "graph":
        return False
    cells = view.values.data if sparse.issparse(view.values) else view.values
    cells = np.asarray(cells)[np.asarray(cells) != 0]
    return bool(cells.size < SPARSE_DENSITY * view.n_features**2 or np.ptp(cells) == 0)


def binary_graph(values: Any) -> sparse.csr_array:
    """1 on the diagonal and wherever there is a link in either direction, and 0 elsewhere."""
    links = sparse.csr_array(values > 0)
    return (links + links.T + sparse.eye_array(links.shape[0], dtype=bool)).astype(np.float32)


def binary_neighbor_graph(matrix: ScaledMatrix, n_neighbors: int) -> sparse.csr_array:
    """Links between each sample and its `n_neighbors` nearest, itself among them."""
    return binary_graph(neighbor_graph(nearest_neighbors(matrix, n_neighbors - 1).indices))


def modularity(graph: sparse.csr_array, labels: np.ndarray) -> float:
    """Newman's modularity on the result of `binary_graph`, without its diagonal."""
    degrees = np.diff(graph.indptr)
    inside = np.count_nonzero(np.repeat(labels, degrees) == labels[graph.indices]) - len(labels)
    total = max(graph.nnz - len(labels), 1)
    return float(inside / total - np.sum((np.bincount(labels, degrees - 1) / total) ** 2))


def best_given_graph(
    graphs: Sequence[sparse.csr_array],
    attributes: Sequence[ScaledMatrix],
    n_clusters: int,
    *,
    rng: np.random.Generator,
) -> int:
    """The graph whose clusters of the attributes, smoothed over it, have the highest modularity.

    Two smoothing steps are the encoder without its training.
    """
    parts = [reduced(m, *learn_reduction(m, WIDTH, rng=rng), soft=True) for m in attributes]
    points, scores = np.hstack(parts), []
    for graph in graphs:
        smoother = normalize_graph(graph)
        labels = kmeans(unit_rows(smoother @ (smoother @ points)), n_clusters, rng=rng).labels
        scores.append(modularity(graph, labels))
    return int(np.argmax(scores))


def best_neighbor_graph(
    graphs: Sequence[sparse.csr_array], n_clusters: int, *, rng: np.random.Generator
) -> int:
    """The graph whose spectral clusters have the highest modularity on all the graphs.

    Its own graph alone would not do: even a view of noise can have a well separated one.
    """
    scores = []
    for graph in graphs:
        pieces = find_pieces([graph], min_size=1).numbers
        vectors = spectral_embedding(graph, n_clusters, rng=rng, pieces=pieces).vectors
        labels = kmeans(unit_rows(vectors), n_clusters, rng=rng).labels
        scores.append(sum(modularity(other, labels) for other in graphs))
    return int(np.argmax(scores))
