"""The views side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.core.reduction import fit_reduction, usual_rank
from viewfuse.core.scaled import ScaledMatrix, row_softness, soft_rows

SOLVERS = ("components", "sklearn")
# A view's axes, the mean of its scores, and the softness of their rows.
ViewReduction = tuple[np.ndarray, np.ndarray, float]


def learn_joining(
    matrices: Sequence[ScaledMatrix],
    kinds: Sequence[str],
    n_clusters: int,
    *,
    rng: np.random.Generator,
) -> list[ViewReduction]:
    """The axes and the mean of each view's leading components."""
    ranks = [
        usual_rank(n_clusters, is_sparse=kind in ("sparse", "counts", "graph")) for kind in kinds
    ]
    found = (fit_reduction(*pair, rng=rng) for pair in zip(matrices, ranks, strict=True))
    return [(axes, mean, row_softness(len(mean))) for axes, mean in found]


def join_components(
    matrices: Sequence[ScaledMatrix],
    reductions: Sequence[ViewReduction],
    weights: np.ndarray,
) -> np.ndarray:
    """Each view's components, so that `weights` are the views' shares of a squared distance."""
    parts = zip(matrices, reductions, np.sqrt(weights), strict=True)
    return np.hstack(
        [
            root * soft_rows(x.dot(axes) - mean, softness)
            for x, (axes, mean, softness), root in parts
        ]
    )


def join_columns(matrices: Sequence[ScaledMatrix], weights: np.ndarray) -> Any:
    """All scaled columns in one matrix. A sparse view stays sparse, and so is not centred."""
    parts = []
    for matrix, root in zip(matrices, np.sqrt(weights / weights.max()).tolist(), strict=True):
        if matrix.is_sparse:
            parts.append(matrix.data * matrix.column_scale * (root * matrix.row_scale[:, None]))
        else:
            parts.append(root * matrix.toarray())
    if not any(matrix.is_sparse for matrix in matrices):
        return np.hstack(parts)
    joined = sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    # scikit-learn takes 32-bit indices only.
    joined.indices, joined.indptr = sparse.safely_cast_index_arrays(joined, np.int32)
    return joined


def sklearn_seed(random_state: Any, rng: np.random.Generator) -> int:
    """A whole-number seed as it is, so that the result is the one scikit-learn gives for it."""
    if isinstance(random_state, int | np.integer) and random_state < 2**32:
        return int(random_state)
    return int(rng.integers(2**31 - 1))
