"""What kind of measurement a view holds, judged from its values alone."""

from typing import Any

import numpy as np
from scipy import sparse

KINDS = ("continuous", "components", "histogram", "counts", "sparse", "binary", "graph")

# A view counts as mostly zeros below this share of non-zero cells.
SPARSE_DENSITY = 0.25
# Kinds are judged from about this many cells, so that the cost does not grow with the data.
_CELLS_JUDGED = 4_000_000


def density(values: Any) -> float:
    """The share of cells that are not zero."""
    filled = values.count_nonzero() if sparse.issparse(values) else np.count_nonzero(values)
    return float(filled / max(values.shape[0] * values.shape[1], 1))


def looks_like_graph(values: Any) -> bool:
    """Whether a matrix relates samples to samples: square, and symmetric or a list of links."""
    n_rows, n_columns = values.shape
    if n_rows != n_columns or n_rows < 3:
        return False
    if not sparse.issparse(values):
        values = np.nan_to_num(values)
    largest = abs(values).max()
    if largest == 0:
        return False
    if abs(values - values.T).max() <= 1e-6 * largest:
        return True
    # Directed links, or each sample's nearest neighbours. A table of words that happens to be
    # square is as sparse, but its links are returned no more often than chance.
    links = sparse.csr_array(values != 0)
    share = density(links)
    return share < SPARSE_DENSITY and links.multiply(links.T).nnz > max(5 * share, 0.02) * links.nnz


def infer_kind(values: Any, observed: np.ndarray) -> str:
    """Name the kind of a view that is not a graph."""
    rows = np.flatnonzero(observed)
    if sparse.issparse(values):
        block = values[rows]
        cells = block.data
    else:
        block = cells = values[rows[:: max(1, values.size // _CELLS_JUDGED)]]
    cells = cells[~np.isnan(cells)]
    if cells.size == 0 or cells.min() < 0:
        return "continuous"
    if density(block) < SPARSE_DENSITY:
        return "sparse"
    sums = np.asarray(block.sum(axis=1))
    if values.shape[1] > 2 and sums.std() < 0.05 * sums.mean():
        return "histogram"
    return "continuous"
