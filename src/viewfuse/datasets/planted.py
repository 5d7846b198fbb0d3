"""Synthetic views with known clusters, and a synthetic section with known domains."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import DTypeLike

from viewfuse.errors import InputError
from viewfuse.views import Views

_CELLS_PER_BLOCK = 1 << 18


def make_planted(
    n_samples: int = 600,
    n_clusters: int = 5,
    *,
    widths: Sequence[int] = (20, 30, 10),
    separation: float | Sequence[float] = 0.8,
    dtype: DTypeLike = np.float64,
    random_state: int | np.random.Generator | None = None,
) -> Views:
    """Draw Gaussian clusters of equal size, in shuffled order, seen in several views.

    Little memory is needed beyond the result itself.

    Parameters
    ----------
    n_samples, n_clusters : int
    widths : list of int
        The number of features of each view.
    separation : float, or one per view
        The standard deviation of the cluster centres in each feature; that of the noise is 1.
        A view with separation 0 is pure noise.
    dtype : float32 or float64
    random_state : int or Generator, optional

    Returns
    -------
    Views
        The planted clusters are in `labels`.

    Examples
    --------
    >>> make_planted(100, 4, widths=(8, 3), random_state=0)
    Views(100 samples; view1: 8 continuous, view2: 3 continuous)
    """
    counts = (n_samples, n_clusters, *widths)
    if not all(isinstance(count, Integral) and count > 0 for count in counts):
        raise InputError("n_samples, n_clusters and widths must be positive whole numbers.")
    if n_clusters > n_samples:
        raise InputError(f"{n_samples} samples cannot fill {n_clusters} clusters. Ask for more.")
    if np.shape(separation) not in ((), (len(widths),)):
        raise InputError(f"Give one separation, or one for each of the {len(widths)} views.")
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise InputError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")

    rng = np.random.default_rng(random_state)
    labels = rng.permutation(np.arange(n_samples) % n_clusters)
    views = []
    for width, spread in zip(widths, np.broadcast_to(separation, len(widths)), strict=True):
        centres = (spread * rng.standard_normal((n_clusters, width))).astype(dtype)
        values = np.empty((n_samples, width), dtype=dtype)
        step = max(1, _CELLS_PER_BLOCK // width)
        for start in range(0, n_samples, step):
            block = values[start : start + step]
            rng.standard_normal(dtype=block.dtype, out=block)
            block += centres[labels[start : start + step]]
        views.append(values)
    return Views(views, labels=labels)


def make_tissue(
    n_samples: int = 2000,
    n_domains: int = 4,
    *,
    widths: Sequence[int] = (20, 30),
    separation: float | Sequence[float] = 0.35,
    random_state: int | np.random.Generator | None = None,
) -> Views:
    """Draw cells that are too noisy to be told apart alone, in domains of equal area.

    The domains are rings about a corner of the unit square, like the layers of a cortex.

    Parameters
    ----------
    n_samples, n_domains : int
    widths, separation
        As in `make_planted`.
    random_state : int or Generator, optional

    Returns
    -------
    Views
        With the domains in `labels`, and with `positions`.

    Examples
    --------
    >>> list(make_tissue(100, random_state=0).positions)
    ['x', 'y']
    """
    rng = np.random.default_rng(random_state)
    data = make_planted(
        n_samples,
        n_domains,
        widths=widths,
        separation=separation,
        dtype=np.float32,
        random_state=rng,
    )
    assert data.labels is not None
    points, positions = rng.random((n_samples, 2)), np.empty((n_samples, 2))
    positions[np.argsort(data.labels, kind="stable")] = points[np.argsort(np.hypot(*points.T))]
    return data.with_positions(positions)
