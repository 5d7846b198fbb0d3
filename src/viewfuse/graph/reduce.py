"""A view as a few principal components, in which neighbours are cheap and less noisy."""

from typing import NamedTuple

import numpy as np

from viewfuse.core.components import principal_components
from viewfuse.core.kmeans import unit_rows
from viewfuse.core.scaled import ScaledMatrix, soft_row_scale

# Directions found beyond the wanted ones. They leave room for the mean of an uncentred view.
_SPARE_COMPONENTS = 10


class Reduction(NamedTuple):
    """The scores are ``matrix.dot(axes) - mean``, and their rows have a mean squared length of 1."""

    axes: np.ndarray
    mean: np.ndarray


def learn_reduction(
    matrix: ScaledMatrix, n_components: int, *, rng: np.random.Generator
) -> Reduction:
    """The leading principal components of a view, whether or not its scaling centres it."""
    axes = principal_components(matrix, n_components + _SPARE_COMPONENTS, rng=rng).axes
    scores = matrix.dot(axes).astype(np.float64)
    mean = scores.mean(axis=0)
    scores -= mean
    variances, rotation = np.linalg.eigh(scores.T @ scores / len(scores))
    total = max(variances[-n_components:].sum(), 0) or 1.0
    rotation = rotation[:, ::-1][:, :n_components] / np.sqrt(total)
    return Reduction((axes @ rotation).astype(matrix.dtype), mean @ rotation)


def reduced(matrix: ScaledMatrix, axes: np.ndarray, mean: np.ndarray, *, soft: bool) -> np.ndarray:
    """Scores in rows of length 1. With `soft`, a narrow view keeps part of its rows' lengths."""
    scores = matrix.dot(axes) - mean
    if not soft:
        return unit_rows(scores)
    return scores * soft_row_scale(np.einsum("ij,ij->i", scores, scores), len(mean))[:, None]
