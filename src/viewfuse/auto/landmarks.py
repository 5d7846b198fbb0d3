"""Landmarks: the samples that enter the graphs. Up to a few thousand, that is all of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viewfuse.blocks import row_blocks, stack_blocks
from viewfuse.blocks.stored import gather_rows
from viewfuse.blocks.threads import one_blas_thread
from viewfuse.core.duplicates import find_hashes, sample_hashes
from viewfuse.core.graphs import one_hot
from viewfuse.core.kmeans import kmeans
from viewfuse.core.linalg import inverse
from viewfuse.core.reduction import principal_scores
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.preprocessing.samples import patches_of
from viewfuse.preprocessing.streaming import map_samples
from viewfuse.views import View, Views

_LANDMARKS = 4000
_LANDMARKS_PER_CLUSTER = 20
# This share of the landmarks is kept for the samples that are least like the others.
_REMOTE_SHARE = 0.025
# A sample's remoteness is its distance from the nearest of this many centres.
_N_CENTERS = 32
# The centres are fitted on this many landmarks.
_CENTER_SAMPLES = 1500
# A row may count at most this many times as much as the next most frequent one.
_MAX_COUNT_RATIO = 10
# A sample is far out if its squared distance from the centre is this many times the usual.
_FAR_RATIO = 4
# If a larger share of the samples is far out, they are part of the data.
_MAX_ISOLATED_SHARE = 0.1
# Samples that are far out are a rare group if this many lie together, and else isolated.
_MIN_GROUP_SIZE = 4
# What an isolated sample counts for.
_ISOLATED_MASS = 1e-3


class Landmarks(NamedTuple):
    """The landmarks' `rows`, in an order that their values decide, and what each counts for.

    If they are all the distinct samples, `hashes` holds theirs, and `position` each sample's
    landmark. Otherwise both are empty, and the last `n_remote` were chosen for lying far from the
    others. `seeds` are their own random numbers.
    """

    rows: np.ndarray
    mass: np.ndarray
    hashes: np.ndarray
    position: np.ndarray
    n_remote: int
    seeds: np.ndarray

    def arrays(self) -> list[np.ndarray]:
        """The fields as a checkpoint holds them."""
        return [np.asarray(part) for part in self]

    @classmethod
    def of(cls, arrays: Sequence[np.ndarray]) -> "Landmarks":
        """The inverse of `arrays`."""
        rows, mass, hashes, position, n_remote, *seeds = arrays
        # Checkpoints of release 0.1.0 hold no seeds.
        own = seeds[0] if seeds else pd.util.hash_array(rows)
        return cls(rows, mass, hashes, position, int(n_remote), own)


def scaling_signature(view: View, matrix: Any) -> np.ndarray:
    """A few numbers that change if the view is scaled or corrected in another way."""
    first = matrix[np.flatnonzero(view.observed)[:100]]
    return first.dot(np.random.default_rng(0).normal(size=(first.shape[1], 1)))


def choose_landmarks(
    data: Views,
    matrices: list[Any],
    identify: Callable[[Views], np.ndarray],
    n_clusters: int,
    max_samples: int | str,
) -> Landmarks:
    """One of each distinct sample. Of too many, a random draw and the samples farthest from it.

    Duplicates would be each other's only neighbours, so one stands for all. `identify` gives the
    samples' exact hashes.
    """
    identities, rounded = map_samples(partial(_exact_and_rounded, identify), data).T
    rows, mass = _distinct(identities)
    seeds = _seeds(identities, rounded, rows)
    size = max(_LANDMARKS, _LANDMARKS_PER_CLUSTER * n_clusters)
    size = size if max_samples == "auto" else max(int(max_samples), n_clusters)
    if len(rows) <= size:
        # Resamples and the starts of solvers go by position, so even here the order matters.
        order = np.argsort(seeds, kind="stable")
        hashes = identities[rows[order]]
        position = find_hashes(hashes, identities)
        return Landmarks(rows[order], mass[order], hashes, position, 0, seeds[order])

    del identities, rounded
    order, threshold = _by_priority(seeds / 2.0**64 / mass, size)
    # In a tissue the remotest samples are those on a border, which are no domain.
    n_remote = int(_REMOTE_SHARE * size) if patches_of(data) is None else 0
    chosen = np.arange(len(rows)) < size - n_remote
    # A view that few samples have must not be missed.
    for view in data.views:
        chosen[np.flatnonzero(view.observed[rows[order]])[: size // 100 + 2]] = True
    drawn, rest = order[chosen], order[~chosen]
    del order
    remote = rest[:0]
    if n_remote:
        distances = _remoteness(matrices, rows[drawn[:_CENTER_SAMPLES]])[rows[rest]]
        remote = rest[np.sort(np.argsort(distances)[::-1][:n_remote])]
    picked = np.concatenate([drawn, remote])
    mass = np.maximum(mass[picked] * threshold, 1)
    none = np.empty(0, np.uint64), np.empty(0, np.intp)
    return Landmarks(rows[picked], mass, *none, len(remote), seeds[picked])


def discount_isolated(landmarks: Landmarks, views: Sequence[ScaledMatrix]) -> Landmarks:
    """Let the few landmarks that are far from nearly all others count for next to nothing.

    They would take a cluster of their own. The samples of a rare group are near each other.
    """
    observed = np.column_stack([view.observed for view in views])
    squares = np.column_stack([x.squared_norms * inverse(x.row_scale) ** 2 for x in views])
    usual = [np.median(column[column > 0]) if column.any() else 1.0 for column in squares.T]
    shares = observed / (np.maximum(observed.sum(axis=1, keepdims=True), 1) * usual)
    lengths = np.sum(shares * squares, axis=1)
    far = np.flatnonzero(lengths > _FAR_RATIO)
    if not 0 < len(far) <= _MAX_ISOLATED_SHARE * len(lengths):
        return landmarks
    distances = np.zeros((len(far), len(far)))
    for v, view in enumerate(views):
        part = replace(view[far], row_scale=view.observed[far].astype(view.dtype))
        apart = squares[far, v, None] + squares[far, v] - 2 * part.inner(part)
        distances += shares[far, v, None] * apart
    is_alone = np.sum(distances < 2 * _FAR_RATIO, axis=1) < _MIN_GROUP_SIZE
    mass = landmarks.mass.copy()
    mass[far[is_alone & (mass[far] == 1)]] = _ISOLATED_MASS
    return landmarks._replace(mass=mass)


def _distinct(identities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row and the mass of each distinct sample, in the order of their hashes."""
    # `np.unique` would hold twice as many arrays of a number for each row.
    rows = np.argsort(identities)
    starts = np.flatnonzero(np.concatenate([[True], np.diff(identities[rows]) != 0, [True]]))
    return np.minimum.reduceat(rows, starts[:-1]), _without_leaps(np.diff(starts))


def _exact_and_rounded(identify: Callable[[Views], np.ndarray], data: Views) -> np.ndarray:
    """Two hashes of each sample, from one pass."""
    # Rounding can change the views' order, which a sum ignores.
    rounded = sum(sample_hashes([(v.values, v.observed)], rounded=True) for v in data.views)
    return np.column_stack([identify(data), rounded])


def _seeds(exact: np.ndarray, rounded: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A random number for each of the distinct `rows`, whatever their order.

    It is the hash of the rounded values, since the last bits of a computed float64 depend on the
    processor. Rows that are equal once rounded keep their exact hashes, to be drawn one by one.
    """
    hashes = rounded[rows]
    ordered = np.sort(hashes)
    is_shared = np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]])
    hashes[is_shared] = exact[rows[is_shared]]
    return hashes


def _by_priority(priorities: np.ndarray, size: int) -> tuple[np.ndarray, float]:
    """The order of a draw, and the priority at which one of `size` rows ends.

    In priority sampling a row's chance grows with its mass, and what exceeds certainty is kept.
    """
    order = np.argsort(priorities, kind="stable")
    return order, priorities[order[size]]


def _without_leaps(counts: np.ndarray) -> np.ndarray:
    """The counts of equal rows, with large leaps between them shrunk.

    Among a few yes/no answers the counts are where the groups lie, and come in all sizes. A row
    that is far more frequent than any other is more likely a placeholder.
    """
    values = np.unique(counts)
    leaps = np.minimum(values[1:] / values[:-1], _MAX_COUNT_RATIO)
    return np.cumprod([1.0, *leaps])[np.searchsorted(values, counts)]


def _remoteness(matrices: list[Any], rows: np.ndarray) -> np.ndarray:
    """Each sample's mean squared distance, over its views, from the nearest centre of `rows`."""
    known, rng = [matrix[rows] for matrix in matrices], np.random.default_rng(0)
    with one_blas_thread():
        scores = np.hstack([principal_scores(matrix, _N_CENTERS, rng=rng) for matrix in known])
        labels = kmeans(scores, min(_N_CENTERS, len(rows)), rng=rng, n_init=1).labels
        members = one_hot(labels).toarray()
        sums = [x.tdot(members.astype(x.dtype)).T for x in known]
        centers = [
            (total / np.maximum(x.observed @ members, 1)).astype(x.dtype)
            for total, x in zip(sums, known, strict=True)
        ]
    return gather_rows(partial(_nearest_distances, centers), *matrices)


def _nearest_distances(centers: list[np.ndarray], *matrices: ScaledMatrix) -> np.ndarray:
    lengths = np.array([np.sum(part**2, axis=0) for part in centers], np.float32)
    doubled = [-2 * part for part in centers]

    def of_block(rows: slice) -> np.ndarray:
        blocks = [matrix[rows] for matrix in matrices]
        observed = np.column_stack([x.observed for x in blocks]).astype(np.float32)
        squares = observed @ lengths
        for block, part in zip(blocks, doubled, strict=True):
            squares += block.dot(part)
        nearest = np.asfortranarray(squares).min(axis=1) + sum(x.squared_norms for x in blocks)
        return nearest / np.maximum(observed.sum(axis=1), 1)

    return stack_blocks(of_block, row_blocks(matrices[0].shape[0], 1, 8192))
