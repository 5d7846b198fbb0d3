"""The orthogonal Procrustes problem."""

import numpy as np

# Singular values below this share of the largest are rounding, given sums taken in float32.
_RANK_TOLERANCE = 1e-5


def polar(matrix: np.ndarray) -> np.ndarray:
    """``U Vᵀ`` for the SVD ``U Σ Vᵀ``: the orthonormal matrix that agrees most with `matrix`.

    Where `matrix` lacks rank, an SVD would fill in directions that depend on rounding. They are
    left out here, which is the same as sending them to columns of zeros appended to the data.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return polar(matrix.T).T
    # For a few rows and many columns, the Gram matrix is ten times faster than the SVD.
    matrix = np.asarray(matrix, dtype=np.float64)
    squares, vectors = np.linalg.eigh(matrix @ matrix.T)
    kept = squares > _RANK_TOLERANCE**2 * squares.max(initial=0)
    return (vectors[:, kept] / np.sqrt(squares[kept])) @ vectors[:, kept].T @ matrix
