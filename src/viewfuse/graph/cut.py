"""From one fused graph to labels, for the methods that fuse first and cluster afterwards."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.core.copies import Distinct, distinct_samples
from viewfuse.core.kmeans import unit_rows
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.core.spectral import Spectrum, spectral_embedding
from viewfuse.graph.build import ViewGraphs
from viewfuse.graph.labeling import best_labels
from viewfuse.graph.pieces import find_pieces
from viewfuse.progress import stage

# A few copies do no harm. From this many on, they fill much of an ordinary neighbourhood.
_MANY_COPIES = 6
_FEWEST_NEIGHBORS, _MOST_NEIGHBORS = 10, 20


def neighborhood_size(n_neighbors: int | str, n_samples: int, n_clusters: int) -> int:
    """The setting as a number that the samples allow. "auto" aims at half a mean cluster."""
    if n_neighbors != "auto":
        return min(int(n_neighbors), n_samples)
    cluster_size = n_samples // n_clusters
    wanted = min(max(cluster_size // 2, _FEWEST_NEIGHBORS), _MOST_NEIGHBORS)
    return max(min(wanted, cluster_size), 2)


def fold_copies(matrices: Sequence[ScaledMatrix]) -> tuple[list[ScaledMatrix], Distinct]:
    """Keep one row for each distinct sample, if some sample has many exact copies."""
    copies = distinct_samples(matrices)
    if np.bincount(copies.position).max() >= _MANY_COPIES:
        return [matrix[copies.rows] for matrix in matrices], copies
    everyone = np.arange(len(copies.position))
    return list(matrices), Distinct(everyone, everyone)


def lone_graph(
    graph: sparse.csr_array, matrices: Sequence[ScaledMatrix], copies: Distinct
) -> ViewGraphs:
    """Describe a graph that links every row of the result of `fold_copies`."""
    return ViewGraphs(
        graphs=[graph],
        n_neighbors=0,
        pieces=find_pieces([graph], min_size=1),
        features=list(matrices),
        source=copies.position,
    )


def unit_embedding(spectrum: Spectrum) -> np.ndarray:
    """The eigenvectors in rows of length 1, as Ng, Jordan and Weiss have them."""
    return unit_rows(spectrum.vectors)


def cut_graph(
    affinity: Any,
    built: ViewGraphs,
    n_clusters: int,
    *,
    rng: np.random.Generator,
    embed: Callable[[Spectrum], np.ndarray] = unit_embedding,
    assign: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Labels and embedding of all samples, by normalised spectral clustering.

    `affinity` is symmetric, on the rows of `built`, and has no link between its pieces. `assign`
    replaces k-means. With as many pieces as clusters or more, no piece is split.
    """
    n_clusters = min(n_clusters, affinity.shape[0])
    with stage("Assigning clusters"):
        if built.pieces.n_pieces >= n_clusters:
            embedding, assign = built.place_pieces(n_clusters, rng), None
        else:
            # Lanczos works in float64, and would convert a float32 matrix at every product.
            affinity = affinity.astype(np.float64, copy=False)
            pieces = built.pieces.numbers
            embedding = embed(spectral_embedding(affinity, n_clusters, rng=rng, pieces=pieces))
        labels = assign(embedding) if assign else best_labels(embedding, n_clusters, rng=rng)
    return built.spread(labels, embedding)
