"""Leading singular directions of a scaled view."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from viewfuse.blocks import row_blocks
from viewfuse.core.scaled import ScaledMatrix

_OVERSAMPLING = 10
_POWER_STEPS = 4


class Components(NamedTuple):
    """Orthonormal `axes` of shape (n_features, r) and their singular values, largest first."""

    axes: np.ndarray
    singular_values: np.ndarray


def principal_components(
    matrix: ScaledMatrix, n_components: int, *, rng: np.random.Generator
) -> Components:
    """The leading right singular vectors, in time linear in the samples. Project with `matrix.dot`.

    A narrow view is decomposed exactly, a wide one by randomised subspace iteration. The random
    start lives among the features, so the result does not depend on the order of the rows.
    """
    n_samples, n_features = matrix.shape
    rank = min(n_components, n_samples, n_features)
    width = rank + _OVERSAMPLING
    if n_features <= 4 * width:
        blocks = (matrix[rows].toarray() for rows in row_blocks(*matrix.shape, 1 << 20))
        basis, gram = None, sum((block.T @ block).astype(np.float64) for block in blocks)
    else:
        basis = rng.normal(size=(n_features, width)).astype(matrix.dtype)
        for _ in range(_POWER_STEPS):
            basis = linalg.qr(matrix.tdot(matrix.dot(basis)).T, mode="economic")[0]
        projected = matrix.dot(basis).astype(np.float64)
        gram = projected.T @ projected
    values, vectors = linalg.eigh(gram)
    values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank].astype(matrix.dtype)
    axes = np.ascontiguousarray(vectors) if basis is None else basis @ vectors
    return Components(axes, np.sqrt(np.maximum(values, 0)))
