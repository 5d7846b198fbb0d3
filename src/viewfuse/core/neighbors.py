"""Exact nearest neighbours, a block of rows at a time."""

from typing import Any, NamedTuple

import numpy as np
from array_api_compat import is_torch_array

from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.device import to_device, to_numpy
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.progress import stage

# Cells in one block of scores: enough rows for an efficient product, and little memory.
_BLOCK_CELLS = 1 << 21
_DEVICE_BLOCK_CELLS = 1 << 29
_MIN_BLOCK_ROWS = 64


class Neighbors(NamedTuple):
    """Each query's neighbours, nearest first; both arrays have shape (n_queries, k)."""

    indices: np.ndarray
    squared_distances: np.ndarray


def nearest_neighbors(
    points: np.ndarray | ScaledMatrix,
    n_neighbors: int,
    *,
    queries: np.ndarray | ScaledMatrix | None = None,
    device: str | None = None,
) -> Neighbors:
    """The Euclidean nearest `points` of each query.

    Without queries, each point's neighbours among the others. `n_neighbors` shrinks to the number
    of candidates. Every row takes part: leave out those of samples that lack the view.
    """
    among_themselves = queries is None
    n_points = points.shape[0]
    n_queries = n_points if queries is None else queries.shape[0]
    k = min(n_neighbors, n_points - among_themselves)
    if k < 1 or n_queries == 0:
        shape = (n_queries, max(k, 0))
        return Neighbors(np.empty(shape, np.intp), np.empty(shape, points.dtype))
    search = _Scores(points, points if queries is None else queries, device)

    def best_of(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        scores = search.block(rows)
        if among_themselves:
            own = to_device(np.arange(rows.stop - rows.start), search.device)
            scores[own, own + rows.start] = -np.inf
        advance()
        return top_k(scores, k)

    cells = _BLOCK_CELLS if search.device in (None, "cpu") else _DEVICE_BLOCK_CELLS
    blocks = row_blocks(n_queries, n_points, max(cells, _MIN_BLOCK_ROWS * n_points))
    with stage("Finding neighbours", len(blocks)) as advance:
        found = list(map(best_of, blocks)) if search.device else map_blocks(best_of, blocks)
    indices, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    return Neighbors(indices, np.maximum(search.query_norms[:, None] - 2 * scores, 0))


class _Scores:
    """Blocks of ``q·p − ‖p‖²/2``, which ranks points as their distance from q does."""

    def __init__(self, points: Any, queries: Any, device: str | None) -> None:
        self.sparse = isinstance(points, ScaledMatrix) and points.is_sparse
        self.device = None if self.sparse else device
        if self.sparse:
            self.points, self.queries, self.query_norms = points, queries, queries.squared_norms
            return
        points, queries = (
            x if isinstance(x, np.ndarray) else x.toarray() for x in (points, queries)
        )
        # Centring keeps float32 accurate. One more column folds the norms into the product.
        mean = points.mean(axis=0, dtype=np.float64).astype(points.dtype)
        points, queries = (_centred_with_ones(x, mean) for x in (points, queries))
        points[:, -1] = -0.5 * np.einsum("ij,ij->i", points[:, :-1], points[:, :-1])
        self.query_norms = np.einsum("ij,ij->i", queries[:, :-1], queries[:, :-1])
        self.points, self.queries = to_device(points, device), to_device(queries, device)

    def block(self, rows: slice) -> Any:
        if not self.sparse:
            return self.queries[rows] @ self.points.T
        scores = self.queries[rows].inner(self.points)
        scores -= 0.5 * self.points.squared_norms
        return scores


def _centred_with_ones(matrix: np.ndarray, mean: np.ndarray) -> np.ndarray:
    result = np.ones((matrix.shape[0], matrix.shape[1] + 1), dtype=mean.dtype)
    np.subtract(matrix, mean, out=result[:, :-1], casting="same_kind")
    return result


def top_k(scores: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Columns and values of the k largest entries of each row, largest first."""
    if is_torch_array(scores):
        values, columns = scores.topk(k, dim=1)
        return to_numpy(columns), to_numpy(values)
    n_rows, n_columns = scores.shape
    depth = int(np.sqrt(n_columns / (4 * k)))
    candidates = None
    if depth > 1:
        # The k largest entries lie in the k groups of columns with the largest maxima, and taking
        # maxima is several times cheaper than partitioning whole rows.
        n_groups = n_columns // depth
        maxima = scores[:, : depth * n_groups].reshape(n_rows, depth, n_groups).max(axis=1)
        groups = np.argpartition(maxima, -k, axis=1)[:, -k:]
        members = (groups[:, :, None] + n_groups * np.arange(depth)).reshape(n_rows, -1)
        rest = np.arange(depth * n_groups, n_columns)
        candidates = np.hstack([members, np.broadcast_to(rest, (n_rows, len(rest)))])
        scores = np.take_along_axis(scores, candidates, axis=1)
    best = np.argpartition(scores, -k, axis=1)[:, -k:]
    order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1, kind="stable")
    best = np.take_along_axis(best, order, axis=1)
    columns = best if candidates is None else np.take_along_axis(candidates, best, axis=1)
    return columns, np.take_along_axis(scores, best, axis=1)
