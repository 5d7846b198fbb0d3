"""Stage 3: one graph from all views."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from viewfuse.auto.spaces import Space, side_by_side
from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.graphs import inverse, neighbor_graph, normalize_graph
from viewfuse.core.neighbors import Neighbors, nearest_neighbors

# Shared neighbours are counted among this many nearest ones, which bounds the cost.
_SHARED = 15


class Sizes(NamedTuple):
    """How many neighbours a sample has in each view, and in the views side by side."""

    per_view: int
    joint: int


def neighborhood_sizes(n_samples: int, n_clusters: int, n_neighbors: int | None) -> Sizes:
    """Half an average cluster, so that a sample's neighbours can all be of its own cluster.

    A single view is reliable only close by, so its graph stays local. The views together are
    reliable farther out, and those wider links hold a large cluster together.
    """
    if n_neighbors is not None:
        return Sizes(n_neighbors, 3 * n_neighbors)
    average = n_samples // n_clusters
    half = max(average // 2, min(average - 1, 8), 1)
    return Sizes(min(half, 20), min(half, 60))


def link_weights(neighbors: Neighbors) -> np.ndarray:
    """1/√rank, fading out where the distances jump, as they do beyond a small separate group."""
    distances = neighbors.squared_distances
    k = distances.shape[1]
    # The small constant keeps the scale above zero among copies.
    near = distances[:, [min(4, k - 1)]]
    reach = 3 * near + 1e-3
    return np.minimum(reach / np.maximum(distances, 1e-6), 1) ** 2 / np.sqrt(np.arange(1, k + 1))


def space_graph(space: Space, n_neighbors: int, device: str | None = None) -> sparse.csr_array:
    """The degree-normalised neighbour graph of the samples that have the view."""
    found = nearest_neighbors(space.points[space.observed], n_neighbors, device=device)
    weights = link_weights(found).astype(np.float32)
    return normalize_graph(neighbor_graph(found.indices, weights, space.observed))


def mean_graph(graphs: Sequence[sparse.csr_array], weights: np.ndarray) -> sparse.csr_array:
    """The weighted mean, normalised again so that lacking a view does not weaken a sample."""
    return normalize_graph(sum(g * np.float32(w) for g, w in zip(graphs, weights, strict=True)))


def complete(space: Space, links: sparse.csr_array, known: Space) -> Space:
    """Give each sample that lacks the view the mean place in it of the samples it is linked to.

    `links` leads from the rows of `space` to those of `known`. A block of zeros instead would make
    the samples that lack a view each other's neighbours.
    """
    lacking = np.flatnonzero(~space.observed)
    if not lacking.size:
        return space
    near = links[lacking]
    total = near @ known.observed.astype(np.float32)
    means = near @ known.points * inverse(total)[:, None]
    # A mean is shorter than its terms; restore the length that they have.
    length = near @ np.linalg.norm(known.points, axis=1) * inverse(total)
    points, observed = space.points.copy(), space.observed.copy()
    points[lacking] = means * (length * inverse(np.linalg.norm(means, axis=1)))[:, None]
    observed[lacking] = total > 0
    return Space(points, observed)


def join_spaces(
    spaces: Sequence[Space], weights: np.ndarray, links: sparse.csr_array
) -> np.ndarray:
    """The views side by side, completed from neighbours and, failing those, from theirs."""
    for _ in range(3):
        spaces = [complete(space, links, space) for space in spaces]
    return side_by_side(spaces, weights)


def fuse(
    per_view: sparse.csr_array, joined: np.ndarray, n_neighbors: int, device: str | None = None
) -> sparse.csr_array:
    """Add the graph of the joined views to the mean of the views' own graphs."""
    everyone = Space(joined, np.ones(len(joined), dtype=bool))
    return sharpen(per_view + space_graph(everyone, n_neighbors, device))


def sharpen(graph: sparse.csr_array) -> sparse.csr_array:
    """Take the geometric mean of each link and the two-step diffusion along it.

    A link between samples that share no neighbours is a coincidence, and fades.
    """
    strong = _strongest(graph, _SHARED) + sparse.eye_array(graph.shape[0], dtype=graph.dtype) * 0.1

    def two_steps(rows: slice) -> sparse.csr_array:
        block = graph[rows]
        return (block @ strong.T).multiply(block)

    strong = sparse.csc_array(strong)
    product = sparse.vstack(map_blocks(two_steps, row_blocks(graph.shape[0], 1, 1000)))
    return normalize_graph(((product + product.T) / 2).sqrt())


def _strongest(graph: sparse.csr_array, k: int) -> sparse.csr_array:
    """The k heaviest links of each row."""
    rows = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
    order = np.argsort(rows - graph.data / (2.0 * graph.data.max()), kind="stable")
    kept = order[np.arange(graph.nnz) - graph.indptr[rows] < k]
    return sparse.csr_array((graph.data[kept], (rows[kept], graph.indices[kept])), graph.shape)
