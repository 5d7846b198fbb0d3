"""Euclidean projection onto the probability simplex."""

from typing import Any

from array_api_compat import array_namespace, device


def project_simplex(points: Any) -> Any:
    """For each row, the nearest vector that is non-negative and sums to 1.

    Examples
    --------
    >>> import numpy as np
    >>> project_simplex(np.array([[2.0, 1.5, -1.0]]))
    array([[0.75, 0.25, 0.  ]])
    """
    xp = array_namespace(points)
    # The result is max(y - τ, 0), where τ is the largest of (sum of the j largest - 1) / j.
    # With the samples along the last axis, every step after the sort runs over long vectors.
    ranked = xp.sort(points, axis=1, stable=False).T
    # A shift changes nothing, and without it the 1 would be lost beside large scores.
    top = ranked[-1]
    total = xp.full(top.shape, -1.0, dtype=points.dtype, device=device(points))
    threshold = xp.asarray(total, copy=True)
    for count in range(2, points.shape[1] + 1):
        total += ranked[-count] - top
        candidate = total / count
        # Candidates rise and then fall, so sparse results need only the first few.
        if not xp.any(candidate > threshold):
            break
        threshold = xp.maximum(threshold, candidate)
    result = points - top[:, None]
    result -= threshold[:, None]
    return xp.maximum(result, xp.zeros_like(top[:1]))
