"""Neighbour search that is exact while that is faster, and approximate beyond."""

from dataclasses import dataclass, field

import numpy as np

from viewfuse.blocks import row_blocks
from viewfuse.core.neighbors import Neighbors, nearest_neighbors
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.progress import stage

MODES = ("auto", "exact")

# Below this many points, building an index costs more than it saves.
_FEWEST_POINTS = 40_000
# The share of the true neighbours to find, as measured on `_N_CHECKED` queries.
_RECALL = 0.9
_N_CHECKED = 300
# An index scans points several times more slowly than a matrix product does. If it has to scan
# more than this share of them, the exact search wins.
_LARGEST_SHARE = 1 / 8
_QUERIES_PER_BLOCK = 20_000


@dataclass
class NeighborSearch:
    """A callable like `nearest_neighbors` that keeps the recall of its approximate searches.

    Sparse points, and searches on a torch `device`, are always exact.
    """

    mode: str = "exact"
    device: str | None = None
    recalls: list[float] = field(default_factory=list)

    @property
    def recall(self) -> float | None:
        """The lowest measured recall so far, or None if every search was exact."""
        return min(self.recalls, default=None)

    def __call__(
        self,
        points: np.ndarray | ScaledMatrix,
        n_neighbors: int,
        *,
        queries: np.ndarray | ScaledMatrix | None = None,
    ) -> Neighbors:
        n_queries = (points if queries is None else queries).shape[0]
        large = min(points.shape[0], 4 * n_queries) >= _FEWEST_POINTS
        dense = isinstance(points, np.ndarray) or not points.is_sparse
        if self.mode == "auto" and self.device is None and large and dense:
            wanted = None if queries is None else _float32(queries)
            if result := _indexed_neighbors(_float32(points), n_neighbors, wanted):
                self.recalls.append(result[1])
                return result[0]
        return nearest_neighbors(points, n_neighbors, queries=queries, device=self.device)


def _float32(points: np.ndarray | ScaledMatrix) -> np.ndarray:
    values = points if isinstance(points, np.ndarray) else points.toarray()
    return np.ascontiguousarray(values, dtype=np.float32)


def _indexed_neighbors(
    points: np.ndarray, n_neighbors: int, queries: np.ndarray | None
) -> tuple[Neighbors, float] | None:
    """Search an inverted file, probing as many cells as the recall needs. None if too many."""
    import faiss

    own = queries is None
    queries = points if queries is None else queries
    k, n_cells = n_neighbors + own, int(np.sqrt(len(points)))
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(points.shape[1]), points.shape[1], n_cells)
    index.cp.max_points_per_centroid, index.cp.niter = 64, 8
    index.train(points)
    index.add(points)

    checked = np.ascontiguousarray(queries[:: max(len(queries) // _N_CHECKED, 1)])
    # Recall is judged by distance, so that a tie counts whichever of its points is found.
    reach = nearest_neighbors(points, k, queries=checked).squared_distances[:, -1:]
    index.nprobe = 2
    while True:
        hits = index.search(checked, k)[0] <= reach * 1.001 + 1e-6
        if (recall := float(hits[:, own:].mean())) >= _RECALL:
            break
        index.nprobe = int(1.5 * index.nprobe)
        if index.nprobe > _LARGEST_SHARE * n_cells:
            return None

    distances, indices = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), int)
    blocks = row_blocks(len(queries), 1, _QUERIES_PER_BLOCK)
    with stage("Finding approximate neighbours", len(blocks)) as advance:
        for rows in blocks:
            distances[rows], indices[rows] = index.search(queries[rows], k)
            advance()
    # An outlier's cells may hold fewer than k points.
    short = np.flatnonzero(indices[:, -1] < 0)
    if short.size:
        indices[short], distances[short] = nearest_neighbors(points, k, queries=queries[short])
    if own:
        # Among copies a point need not come first, or be found at all.
        others = indices != np.arange(len(indices))[:, None]
        others[others.all(axis=1), -1] = False
        indices, distances = (part[others].reshape(-1, k - 1) for part in (indices, distances))
    return Neighbors(indices, np.maximum(distances, 0)), recall
