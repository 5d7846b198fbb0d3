"""Steps on matrices with a cell for each pair of samples."""

import numpy as np
from scipy import sparse

from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.memory import require_memory
from viewfuse.core.scaled import ScaledMatrix

# A sparse product reads each row of its dense factor many times, so it gets that factor in panels
# of columns that are narrow enough to stay in the processor's cache.
_PANEL_CELLS, _PANEL_COLUMNS = 1 << 17, 64


def require_pairs(
    method: str, n_samples: int, bytes_per_pair: float, device: str | None = None
) -> None:
    """Refuse a quadratic method on more samples than the memory can hold the pairs of."""
    require_memory(
        bytes_per_pair * n_samples**2,
        work=f"{method} on {n_samples:,} samples",
        instead="AutoCluster or MAGIC, whose memory is linear in the samples",
        device=device,
    )


def squared_distances(matrix: ScaledMatrix) -> np.ndarray:
    """All squared distances between the rows: float32, symmetric, with a diagonal of zeros."""
    n_rows = matrix.shape[0]
    points = None if matrix.is_sparse else matrix.toarray()
    if points is not None:
        points -= points.mean(axis=0)
    norms = matrix.squared_norms if points is None else np.einsum("ij,ij->i", points, points)
    result = np.empty((n_rows, n_rows), dtype=np.float32)
    for rows in row_blocks(n_rows, n_rows, 1 << 21):
        rest = slice(rows.start, None)
        inner = (
            matrix[rows].inner(matrix[rest]) if points is None else points[rows] @ points[rest].T
        )
        _write_mirrored(result, rows, np.maximum(norms[rows, None] + norms[rest] - 2 * inner, 0).T)
    np.fill_diagonal(result, 0)
    return result


def left_product(graph: sparse.csr_array, matrix: np.ndarray) -> np.ndarray:
    """``graph @ matrix``, a panel of columns at a time."""
    result = np.empty_like(matrix)

    def fill(panel: slice) -> None:
        result[:, panel] = graph @ np.ascontiguousarray(matrix[:, panel])

    map_blocks(fill, _panels(len(matrix)))
    return result


def diffuse(graph: sparse.csr_array, matrix: np.ndarray) -> np.ndarray:
    """``graph @ matrix @ graph.T`` for a symmetric matrix. Both have the same dtype."""
    half, result = left_product(graph, matrix), np.empty_like(matrix)

    def fill(panel: slice) -> None:
        # The result is symmetric, so the rows above the diagonal need no product.
        first = graph.indptr[panel.start]
        parts = (graph.data[first:], graph.indices[first:], graph.indptr[panel.start :] - first)
        lower = sparse.csr_array(parts, (len(matrix) - panel.start, len(matrix)))
        _write_mirrored(result, panel, lower @ np.ascontiguousarray(half[panel].T))

    map_blocks(fill, _panels(len(matrix)))
    return result


def _panels(n_columns: int) -> list[slice]:
    return row_blocks(n_columns, 1, max(_PANEL_COLUMNS, _PANEL_CELLS // n_columns))


def _write_mirrored(matrix: np.ndarray, panel: slice, cells: np.ndarray) -> None:
    """Write a panel of columns from the diagonal down, and its mirror image."""
    corner = cells[: panel.stop - panel.start]
    corner[...] = (corner + corner.T) / 2
    matrix[panel.start :, panel] = cells
    matrix[panel, panel.start :] = cells.T
