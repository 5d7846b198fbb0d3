"""One neighbour graph from several views of a few thousand samples."""

from collections.abc import Sequence

import numpy as np

from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.neighbors import top_k
from viewfuse.core.scaled import ScaledMatrix


def joint_neighbors(views: Sequence[ScaledMatrix], weights: np.ndarray, k: int) -> np.ndarray:
    """Up to k neighbours by the weighted sum of the views' squared distances. Copies no view."""
    n_samples = views[0].shape[0]
    k = min(k, n_samples - 1)
    if k < 1:
        return np.empty((n_samples, 0), dtype=np.intp)
    # A sample that lacks a view is as far from the others in it as a typical sample would be.
    typical = [x.squared_norms.sum() / max(x.observed.sum(), 1) for x in views]
    norms = [np.where(x.observed, x.squared_norms, t) for x, t in zip(views, typical, strict=True)]
    offsets = -0.5 * weights @ np.array(norms)

    def nearest(rows: slice) -> np.ndarray:
        scores = np.tile(offsets, (rows.stop - rows.start, 1))
        for view, weight in zip(views, weights, strict=True):
            scores += float(weight) * view[rows].inner(view)
        np.fill_diagonal(scores[:, rows], -np.inf)
        return top_k(scores, k)[0]

    return np.concatenate(map_blocks(nearest, row_blocks(n_samples, n_samples, 1 << 19)))
