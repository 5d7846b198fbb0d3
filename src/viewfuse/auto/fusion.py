"""The landmarks' graphs: a local and a broad one, in the views as they are and as they agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from viewfuse.auto.space import Space, complete, join
from viewfuse.core.graphs import between, neighbor_graph, normalize_graph, rank_weights, scale_graph
from viewfuse.core.linalg import singular_basis
from viewfuse.core.neighbors import Neighbors, NeighborSearch, neighborhood_size
from viewfuse.core.scaled import row_softness, soft_rows
from viewfuse.preprocessing.scaler import NARROW_WIDTH

# A local and a broad graph in each of two metrics.
N_GRAPHS = 4
# In a local graph, a link of squared length d has the weight exp(−this × (d / reach − 1)), up to 1.
# Half of a sample's local neighbours lie within its reach.
_SHARPNESS = 8
# Weaker links are dropped.
_MIN_LINK_WEIGHT = 1e-3
# The weight of the views' own graphs, where that of the joined views has 1.
_OWN_GRAPHS_WEIGHT = 0.25
# The ridge of the canonical correlation, as a share of a view's mean variance.
_CCA_RIDGE = 0.3
# Each canonical component is weighted by this power of its variance.
_CCA_POWER = 0.3


class Sizes(NamedTuple):
    """How many neighbours a sample has in the local graphs and in the broad ones."""

    local: int
    broad: int


class Fused(NamedTuple):
    """The views side by side, and their graphs.

    `graphs` are the local one of each metric, then the broad ones, and `judge` rates their cuts.
    `plain` links the local neighbours in `joined` whatever their distances. `noise` is the variance
    per column that sets neighbours apart.
    """

    joined: np.ndarray
    graphs: list[sparse.csr_array]
    judge: sparse.csr_array
    plain: sparse.csr_array
    noise: float


def neighborhood_sizes(n_samples: int) -> Sizes:
    """Sizes that need no number of clusters. The broad one holds large, faint groups together."""
    local = neighborhood_size(n_samples, 2, share=0.15, fewest=8, most=16, include_self=False)
    return Sizes(local, max(min(n_samples // 8, 100), local))


def view_graph(space: Space, n_neighbors: int, search: NeighborSearch) -> sparse.csr_array:
    """The degree-normalised neighbour graph of the samples that have the view."""
    found = search(space.points[space.observed], n_neighbors)
    return _normalized(neighbor_graph(found.indices, observed=space.observed))


def mean_graph(graphs: Sequence[sparse.csr_array], weights: np.ndarray) -> sparse.csr_array:
    """The weighted mean, normalised again so that lacking a view does not weaken a sample."""
    terms = [g * np.float32(w) for g, w in zip(graphs, weights, strict=True) if w > 0]
    return _normalized(sum(terms[1:], terms[0]))


def view_scales(spaces: Sequence[Space], weights: np.ndarray) -> np.ndarray:
    """Distances vary most in a narrow view, so at its full weight it would pick all neighbours."""
    widths = np.array([space.points.shape[1] for space in spaces])
    return np.sqrt(weights * np.minimum(widths / NARROW_WIDTH, 1))


def completed(spaces: Sequence[Space], links: sparse.csr_array) -> list[Space]:
    """Missing views filled in from a sample's neighbours and, failing those, from theirs."""
    for _ in range(3):
        spaces = [complete(space, links, space) for space in spaces]
    return list(spaces)


def fuse(
    spaces: Sequence[Space],
    graphs: Sequence[sparse.csr_array],
    weights: np.ndarray,
    mass: np.ndarray,
    sizes: Sizes,
    search: NeighborSearch,
    narrow: np.ndarray,
) -> Fused:
    """Link the samples that are close in all views together, and those that are close in some.

    Views of few columns, which `narrow` marks, say too little alone. They count as one table.
    """
    per_view = mean_graph(graphs, weights)
    spaces = completed(spaces, per_view)
    scales = view_scales(spaces, weights)
    joined = join(spaces, scales)
    if np.count_nonzero(narrow := narrow & (weights > 0)) > 1:
        rest, everyone = np.flatnonzero(~narrow).tolist(), np.ones(len(joined), dtype=bool)
        table = Space(join(spaces, scales * narrow), everyone)
        spaces = [*(spaces[v] for v in rest), table]
        weights = np.append(weights[rest], weights[narrow].sum())
        if weights[:-1].any():
            own = view_graph(table, sizes.local, search)
            per_view = mean_graph([*(graphs[v] for v in rest), own], weights)
    found = [search(points, max(sizes)) for points in (joined, _shared_metric(spaces, weights))]
    has_several = np.count_nonzero(weights) > 1
    extra = _OWN_GRAPHS_WEIGHT * has_several * per_view
    masses = mass.astype(np.float32)

    def finished(graph: sparse.csr_array) -> sparse.csr_array:
        return scale_graph(graph + extra, masses)

    near = found[0].indices[:, : sizes.local]
    broad = [finished(_broad_graph(neighbors, sizes)) for neighbors in found]
    return Fused(
        joined,
        [finished(_local_graph(neighbors, sizes.local)) for neighbors in found] + broad,
        # Whitening raises a single view's noise too, as no other view is there to cancel it.
        broad[1] if has_several else broad[0] + broad[1],
        scale_graph(_normalized(neighbor_graph(near)), masses),
        float(found[0].squared_distances[:, : sizes.local].mean()) / joined.shape[1],
    )


def _shared_metric(spaces: Sequence[Space], weights: np.ndarray) -> np.ndarray:
    """Coordinates in which a direction counts by how far the views share it, not by its variance.

    This is generalised canonical correlation with a ridge. It undoes a strong factor, which would
    own the distances, and one view's noise. A single view is just whitened.
    """
    parts = []
    for space, weight in zip(spaces, weights, strict=True):
        if weight:
            basis = singular_basis(space.points.T @ space.points)
            variances = basis.values**2
            whitener = basis.vectors / np.sqrt(variances + _CCA_RIDGE * variances.mean())
            parts.append(space.points @ whitener * np.sqrt(weight))
    whitened = np.hstack(parts)
    basis = singular_basis(whitened.T @ whitened, max(part.shape[1] for part in parts))
    points = whitened @ (basis.vectors * basis.values ** (2 * _CCA_POWER))
    points *= np.sqrt(len(points)) / np.linalg.norm(points)
    width = points.shape[1] if points.shape[1] > NARROW_WIDTH else 1
    return soft_rows(points, row_softness(width)).astype(np.float32)


def cluster_flows(graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Entry (a, b): the share of all links that lead from cluster a to cluster b."""
    flows = between(graph, labels)
    return flows / (flows.sum() or 1.0)


def _local_graph(found: Neighbors, n_neighbors: int) -> sparse.csr_array:
    """Links that fade with distance, so that a gap cuts off a group however small it is."""
    squares = found.squared_distances
    reach = squares[:, min(n_neighbors // 2, squares.shape[1] - 1)]
    # Without a floor, every clump of near duplicates would be cut off too.
    reach = np.maximum(reach, max(np.median(reach), 1e-12))
    excess = squares / np.sqrt(reach[:, None] * reach[found.indices]) - 1
    weights = np.exp(-_SHARPNESS * np.maximum(excess, 0))
    # A lone sample keeps its nearest links, or it would take a cluster of its own.
    weights[:, :2] = np.maximum(weights[:, :2], 0.1)
    weights[weights < _MIN_LINK_WEIGHT] = 0
    graph = neighbor_graph(found.indices, weights * rank_weights(squares.shape[1]))
    graph.eliminate_zeros()
    return _normalized(graph)


def _broad_graph(found: Neighbors, sizes: Sizes) -> sparse.csr_array:
    """Links by rank alone: half the weight for the local neighbours, and half for all."""
    weights = np.zeros(found.indices.shape[1])
    for size in sizes:
        ranks = rank_weights(min(size, len(weights)))
        weights[:size] += ranks / ranks.sum()
    return _normalized(neighbor_graph(found.indices, weights))


def _normalized(graph: sparse.csr_array) -> sparse.csr_array:
    return normalize_graph(graph).astype(np.float32)
