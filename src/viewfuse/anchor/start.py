"""Where an anchor method starts: the sums ZᵀX of a first guess at the codes Z."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from viewfuse.core.graphs import neighbor_graph
from viewfuse.core.kmeans import kmeans, unit_rows
from viewfuse.core.neighbors import top_k
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.core.spectral import spectral_embedding


def identity_start(views: Sequence[ScaledMatrix], n_anchors: int) -> list[np.ndarray]:
    """The papers' start, Z = I: each of the first samples stands for one anchor."""
    return [view[:n_anchors].toarray() for view in views]


def graph_start(
    views: Sequence[ScaledMatrix], n_anchors: int, weights: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Spectral clusters of the neighbour graph of a bounded number of samples."""
    seed = rng.integers(2**31)
    key = sum(
        x.dot(np.random.default_rng(seed).normal(size=(x.shape[1], 1)).astype(x.dtype))[:, 0]
        for x in views
    )
    rows = np.argsort(key * 10 % 1)[: max(2000, 10 * n_anchors)]
    views = [view[rows] for view in views]
    similar = sum(w**2 * x.inner(x) for w, x in zip(weights, views, strict=True))
    similar -= similar.diagonal() / 2
    np.fill_diagonal(similar, -np.inf)
    k = int(np.clip(len(rows) // n_anchors, 1, 30))
    graph = neighbor_graph(top_k(similar, min(k, len(rows) - 1))[0])
    spectrum = spectral_embedding(graph, n_anchors, rng=rng, pieces=connected_components(graph)[1])
    labels = kmeans(unit_rows(spectrum.vectors), n_anchors, rng=rng).labels
    return [view.tdot(np.eye(n_anchors, dtype=view.dtype)[labels]) for view in views]
