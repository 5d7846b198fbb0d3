"""Lay points out in the plane so that neighbours stay together.

The forces are UMAP's, on all points at once. That takes a fraction of a second for 5,000 points,
where scikit-learn's t-SNE takes many seconds and umap-learn first compiles for longer still; and
a report needs a map for every view. The layout never sees the clusters.
"""

import numpy as np
from scipy.spatial import KDTree

from viewfuse.core.graphs import rank_weights
from viewfuse.core.neighbors import nearest_neighbors
from viewfuse.core.reduction import principal_components
from viewfuse.core.scaled import ScaledMatrix

_NEIGHBORS = 10
# In each step, a point is pushed from this many random ones.
_NEGATIVE_SAMPLES = 12
_STEPS = 200
_UNSTACK_STEPS = 12
_PLACING_NEIGHBORS = 3
# Larger values fill the plane more evenly, and leave less room between groups.
_REPULSION = 6.0


def lay_out(points: np.ndarray) -> np.ndarray:
    """Coordinates of shape (n, 2) within the unit square, the same on every call."""
    n_points, rng = len(points), np.random.default_rng(0)
    points = np.nan_to_num(points - points.mean(axis=0))
    points = (points / (np.abs(points).max() or 1)).astype(np.float32)
    leading = points @ principal_components(ScaledMatrix.plain(points), 2, rng=rng).axes
    # A position is one complex number, which halves the number of passes over the pairs.
    z = leading @ np.array([1, 1j])[: leading.shape[1]]
    z = 4 * z / (z.std() or 1) + 0.05 * rng.normal(size=(n_points, 2)) @ [1, 1j]
    if n_points > 3:
        k = min(_NEIGHBORS, max(2, n_points // 5))
        # Among exact copies, noise decides, or a few rows would be the neighbours of all.
        points += 1e-3 * rng.standard_normal(points.shape, np.float32)
        z = _relax(z.astype(np.complex64), nearest_neighbors(points, k).indices.T.copy(), rng)
    return _fit_square(_unstack(_fit_square(np.column_stack([z.real, z.imag]).astype(float))))


def place_among(points: np.ndarray, known: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Coordinates for new points on the layout `xy` of the `known` ones, which stays as it is."""
    k = min(_PLACING_NEIGHBORS, len(known))
    near = nearest_neighbors(known.astype(np.float32), k, queries=points.astype(np.float32))
    # A mean would put a point with neighbours in two groups into the empty space between them.
    middle = np.median(xy[near.indices], axis=1)
    return _unstack(middle + 1e-4 * np.random.default_rng(0).normal(size=middle.shape))


def _fit_square(xy: np.ndarray) -> np.ndarray:
    low, high = xy.min(axis=0), xy.max(axis=0)
    return 0.5 + (xy - (low + high) / 2) / ((high - low).max() or 1)


def _relax(z: np.ndarray, neighbors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pull each point to its `neighbors`, of shape (k, n), and push it from random others."""
    strangers = rng.integers(len(z), size=(_NEGATIVE_SAMPLES, len(z)))
    velocity, energy = np.zeros_like(z), np.ones(len(z), np.float32)
    grip = 2 * rank_weights(len(neighbors)).astype(np.float32)[:, None]
    for step in range(_STEPS):
        apart = z[neighbors] - z
        pull = apart * (grip / (1 + _squared(apart)))
        force = pull.sum(axis=0)
        np.subtract.at(force, neighbors.ravel(), pull.ravel())
        apart = z - z[rng.permutation(len(z))][strangers]
        distance = _squared(apart)
        push = apart * (1 / ((0.1 + distance) * (1 + distance)))
        # Groups gather first, while nothing much holds them apart.
        force += _REPULSION * min(1, 0.1 + 3 * step / _STEPS) * push.sum(axis=0)
        # Adam's steps: a point with many links moves no faster than one with few.
        velocity = 0.8 * velocity + 0.2 * force
        energy = 0.9 * energy + 0.1 * _squared(force)
        z = z + velocity * ((1 - step / _STEPS) / np.sqrt(energy + 1e-12))
    return z


def _unstack(xy: np.ndarray) -> np.ndarray:
    """Nudge apart points that would hide each other, so that each can be pointed at."""
    room = min(0.02, 0.35 / np.sqrt(len(xy)))
    for _ in range(_UNSTACK_STEPS):
        distances, near = KDTree(xy).query(xy, min(5, len(xy) + 1), distance_upper_bound=room)
        # A neighbour that is not there has an infinite distance, and an index past the end.
        overlap = np.maximum(room / (distances + 1e-12) - 1, 0) * (distances > 0)
        xy = xy + 0.5 * np.einsum("ik,ikd->id", overlap, xy[:, None] - xy[near % len(xy)])
    return xy


def _squared(z: np.ndarray) -> np.ndarray:
    return z.real**2 + z.imag**2
