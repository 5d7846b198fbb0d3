"""Find groups of new samples that are of a kind which the fit never saw.

One such sample is seldom farther from its cluster than noise would put it. But it and its
neighbours among the new samples lie off the landmarks in one direction, and noise does not do that.
The fit has often dropped that direction, so the new samples add components of their own.

A sample's novelty is the squared length of this shared offset, over the squared distance between
neighbouring landmarks. Neither depends on how common a kind is among the new samples.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import eigsh

from viewfuse.auto.components import ViewMap
from viewfuse.auto.space import join
from viewfuse.blocks.stored import is_sparse
from viewfuse.core.distances import squared_distances_to
from viewfuse.core.duplicates import find_hashes
from viewfuse.core.neighbors import Neighbors, nearest_neighbors
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import collected_warnings
from viewfuse.preprocessing.imputation import by_pattern
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.views import Views

# A sample of more novelty than this is an outlier, unless the landmarks themselves have as much.
_MIN_LIMIT = 0.19
# The limit is at least `_OWN_MARGIN` times this quantile of the landmarks' own novelty.
_OWN_QUANTILE = 0.95
_OWN_MARGIN = 2.0
# In few columns neighbours share much of their noise, so the limit is at least this over the width.
_LIMIT_IN_ONE_COLUMN = 1.4
_N_NEIGHBORS = 20
# Fewer new samples cannot tell a shared offset from noise.
_MIN_SAMPLES = 5
# Of more new samples, so many are drawn to be compared with each other.
_MAX_SAMPLES = 2000
# Wide dense views get fewer, so that they hold this many cells, but never fewer than `_N_PROBES`.
_MAX_CELLS = 50_000_000
# A median over samples is taken from so many of them.
_N_PROBES = 300
_MAX_COMPONENTS = 10
# A component counts if its eigenvalue is this many times the largest that noise gives.
_ABOVE_NOISE = 1.5
# Known kinds have some signal in the dropped directions too, so those count for less.
_DROPPED_WEIGHT = 0.8
# Samples this far apart, in squares, are unlike each other. The fit's total variance is near 1.
_UNLIKE_DISTANCE = 0.6
# If a smaller share of the pairs is unlike, the new samples are of one kind and show no batch.
_MIN_UNLIKE_SHARE = 0.25
# A batch moves single kinds by up to this many times the squared offset that all kinds share.
_BATCH_ALLOWANCE = 4.5


class Dropped(NamedTuple):
    """What orthonormal `axes` leave of a matrix. `gain` brings it to the landmarks' units."""

    matrix: ScaledMatrix
    axes: np.ndarray
    gain: float


class Coordinates(NamedTuple):
    """Samples as the landmarks' `points` are, the columns that each `has`, and what is dropped."""

    points: np.ndarray
    has: np.ndarray
    dropped: list[Dropped]


class Surroundings(NamedTuple):
    """The mean of each point's nearest landmarks, and their mean squared distance apart.

    `crowds` is how many of the points have such a landmark among their nearest.
    """

    origins: np.ndarray
    spacings: np.ndarray
    crowds: np.ndarray


class FittedSpace(NamedTuple):
    """The parts of a predictor that new samples are compared with, under their names there."""

    used: list[int]
    maps: list[ViewMap]
    scales: np.ndarray
    landmarks: np.ndarray
    spacing: float

    def coordinates(
        self, data: Views, preprocessor: Preprocessor, matrices: Sequence[ScaledMatrix]
    ) -> Coordinates:
        """Networks count as missing: new samples link in other ways than the fitted ones did."""
        before = {}
        if (correction := preprocessor.correction) is not None:
            with collected_warnings():
                features = preprocessor.scale_features(data)
            for part, rows in zip(
                correction.design.components, correction.row_scalings, strict=True
            ):
                before[part.position] = Dropped(features[part.position], part.axes, rows.gain)
        spaces, has, dropped = [], [], []
        for v, view_map, scale in zip(self.used, self.maps, self.scales, strict=True):
            spaces.append(view_map.space(view_map.scores(matrices[v])))
            has += [spaces[-1].observed & (not view_map.is_network)] * len(view_map.mean)
            if view_map.is_network or not (length := np.linalg.norm(view_map.axes[:, 0])):
                continue
            gain = float(_DROPPED_WEIGHT * length * scale)
            dropped.append(Dropped(matrices[v], view_map.axes / length, gain))
            if v in before:
                dropped.append(before[v]._replace(gain=gain * before[v].gain))
        dropped = [x for x in dropped if x.axes.shape[1] < np.count_nonzero(x.matrix.column_scale)]
        return Coordinates(join(spaces, self.scales), np.column_stack(has), dropped)


@dataclass(frozen=True, eq=False)
class Survey:
    """Some of the new samples, of which at least one is novel, to look all of them up in.

    `points` have the added components after the landmarks' columns, and `axes` give those from each
    dropped part. `reach` is the squared radius of each sample's neighbourhood, and `novelty` is
    in multiples of the limit.
    """

    space: FittedSpace
    hashes: np.ndarray
    points: np.ndarray
    axes: list[np.ndarray]
    reach: np.ndarray
    novelty: np.ndarray

    def look_up(
        self, data: Views, preprocessor: Preprocessor, matrices: Sequence[ScaledMatrix]
    ) -> np.ndarray:
        """Each sample's novelty. One that was not drawn takes that of the nearest that was."""
        rows = find_hashes(self.hashes, preprocessor.identities(data))
        novelty = np.where(rows >= 0, self.novelty[rows], 0)
        if (rows >= 0).all():
            return novelty
        points, has, dropped = self.space.coordinates(data, preprocessor, matrices)
        added = np.zeros((len(points), self.points.shape[1] - points.shape[1]), np.float32)
        for part, axes in zip(dropped, self.axes, strict=True):
            added += part.matrix.dot(axes)
        rest = np.flatnonzero((rows < 0) & has.any(axis=1))
        points = np.hstack([points[rest], _softened(added[rest])])
        has = np.hstack([has[rest], np.ones((len(rest), added.shape[1]), bool)])
        # Most samples are near no novel one, and are spared the search of all.
        novel = np.flatnonzero(self.novelty > 1)
        found = _nearest(self.points[novel], points, has, 1)
        near = found.squared_distances[:, 0] < 2 * self.reach[novel[found.indices[:, 0]]]
        nearest = _nearest(self.points, points[near], has[near], 1).indices[:, 0]
        novelty[rest[near]] = self.novelty[nearest]
        return novelty


def landmark_spacing(landmarks: np.ndarray) -> float:
    """The usual squared distance between two landmarks of one neighbourhood."""
    if len(landmarks) < _MIN_SAMPLES:
        return 0.0
    return float(np.median(_surroundings(landmarks, landmarks[:_N_PROBES]).spacings))


def survey(
    space: FittedSpace, data: Views, preprocessor: Preprocessor, fitted: np.ndarray
) -> Survey | None:
    """Compare the new samples with each other, or give None if no group of them is novel.

    Samples with the hashes `fitted` are left out, and so are copies, which share their noise.
    """
    if not space.spacing or len(data) < _MIN_SAMPLES:
        return None
    width = sum(view.n_features for view in data.views if not is_sparse(view.values))
    size = min(np.clip(_MAX_CELLS // max(width, 1), _N_PROBES, _MAX_SAMPLES), len(data))
    data = data[np.sort(np.random.default_rng(0).choice(len(data), size, replace=False))]
    hashes, rows = np.unique(preprocessor.identities(data), return_index=True)
    points, has, dropped = space.coordinates(data, preprocessor, preprocessor.scale_quietly(data))
    counts = ~np.isin(hashes, fitted) & has[rows].any(axis=1)
    hashes, rows = hashes[counts], rows[counts]
    if len(rows) < _MIN_SAMPLES:
        return None
    points, has = points[rows], has[rows]
    dropped = [part._replace(matrix=part.matrix[rows]) for part in dropped]

    added, axes, noise = _added_components(dropped, len(rows))
    origins, spacings, crowds = _surroundings(space.landmarks, points, has)
    points = np.hstack([np.where(has, points, origins), _softened(added)])
    offsets = points - np.pad(origins, [(0, 0), (0, added.shape[1])])
    variances = space.landmarks.var(axis=0)
    usual = space.spacing * (has @ variances) / variances.sum()
    # Axes that were learned from few noisy samples miss a part of the known kinds' signal.
    units = (spacings + usual) / 2 + 2 * noise / len(space.landmarks)
    novelty, reach = _novelty(points, offsets / np.sqrt(units)[:, None], crowds)
    novelty /= max(_MIN_LIMIT, _own_limit(space) if novelty.max() > _MIN_LIMIT else 0)
    return Survey(space, hashes, points, axes, reach, novelty) if novelty.max() > 1 else None


def _own_limit(space: FittedSpace) -> float:
    """The novelty that nearly all landmarks stay below. In few dimensions it is high."""
    points = space.landmarks[:_MAX_SAMPLES]
    origins, spacings, crowds = _surroundings(space.landmarks, points, skip=1)
    offsets = (points - origins) / np.sqrt((spacings + space.spacing) / 2)[:, None]
    novelty = _novelty(points, offsets, crowds)[0]
    own = _OWN_MARGIN * float(np.quantile(novelty, _OWN_QUANTILE))
    return max(own, _LIMIT_IN_ONE_COLUMN / points.shape[1])


def _novelty(
    points: np.ndarray, offsets: np.ndarray, crowds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's novelty, and the squared radius of its neighbourhood.

    Where new samples are denser than landmarks, the nearest few share their noise as well. So a
    neighbourhood takes in as many as the sample's `crowds`.
    """
    fewest = np.clip(len(points) // 6, _MIN_SAMPLES - 1, _N_NEIGHBORS)
    sizes = np.clip(crowds.astype(np.intp), fewest, len(points) - 1)
    distances = squared_distances_to(points, points)
    np.fill_diagonal(distances, np.inf)
    reach = np.sort(distances)[np.arange(len(points)), sizes - 1]
    average = (distances <= reach[:, None]).astype(np.float32)
    average /= average.sum(axis=1, keepdims=True)
    shared = average @ offsets.astype(np.float32)
    own = np.sum(offsets * shared, axis=1)
    # A known sample at the edge of a novel group must not take on the group's novelty.
    novelty = np.minimum(average @ own, 2 * own)
    return novelty - _BATCH_ALLOWANCE * _batch_offset(average @ points, offsets), reach


def _batch_offset(points: np.ndarray, offsets: np.ndarray) -> float:
    """The squared length of the offset that unlike samples share, which marks a batch."""
    probes = slice(_N_PROBES)
    unlike = squared_distances_to(points, points[probes]) > _UNLIKE_DISTANCE
    if unlike.mean() < _MIN_UNLIKE_SHARE:
        return 0.0
    return max(float(np.median((offsets @ offsets[probes].T)[unlike])), 0.0)


def _added_components(
    dropped: Sequence[Dropped], n_samples: int
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """The components of what the fit dropped, and their axes in each part.

    Also each sample's dropped squares, times the number of axes that its part kept.
    """
    gram, noise = np.zeros((n_samples, n_samples), np.float32), np.zeros(n_samples)
    edge = 0.0
    for matrix, axes, gain in dropped:
        kept = matrix.dot(axes.astype(matrix.dtype)) * gain
        products = matrix.inner(matrix) * gain**2 - kept @ kept.T
        gram += products
        noise += np.maximum(products.diagonal(), 0) * axes.shape[1]
        # Among many rows the Marchenko-Pastur edge, less the diagonal, is the higher one.
        ratio = n_samples / (np.count_nonzero(matrix.column_scale) - axes.shape[1])
        edge = max(edge, products.diagonal().mean() * (ratio + 2 * np.sqrt(ratio)))
    # Without the diagonal no noisy sample claims a component, and the eigenvalues of noise spread
    # about zero, so that the lowest shows how far they reach.
    np.fill_diagonal(gram, 0)
    if n_samples > _N_PROBES and gram.any():
        start = np.random.default_rng(0).normal(size=n_samples)
        values, vectors = eigsh(gram, 2 * _MAX_COMPONENTS, which="BE", v0=start, tol=1e-4)
    else:
        values, vectors = linalg.eigh(gram) if gram.any() else (np.zeros(1), gram[:, :1])
    counts = values > _ABOVE_NOISE * max(abs(values.min()), edge)
    vectors, lengths = vectors[:, counts], np.sqrt(values[counts])
    added_axes = []
    for matrix, axes, gain in dropped:
        found = matrix.tdot((vectors / lengths).astype(matrix.dtype)).T * gain**2
        added_axes.append((found - axes @ (axes.T @ found)).astype(matrix.dtype))
    return (vectors * lengths).astype(np.float32), added_axes, noise


def _softened(added: np.ndarray) -> np.ndarray:
    """Rows no longer than 1, as the landmarks' are."""
    return added / np.sqrt(1 + np.sum(added**2, axis=1, keepdims=True))


def _surroundings(
    landmarks: np.ndarray, points: np.ndarray, has: np.ndarray | None = None, skip: int = 0
) -> Surroundings:
    """Without the `skip` nearest landmarks, and in the columns that each point `has`."""
    has = np.ones(points.shape, bool) if has is None else has
    size = int(np.clip(len(landmarks) // 4, 2, _N_NEIGHBORS))
    indices = _nearest(landmarks, points, has, size + skip).indices[:, skip:]
    near, visits = landmarks[indices], np.bincount(indices.ravel())
    spacings = 2 * np.sum(near.var(axis=1, ddof=1) * has, axis=1)
    return Surroundings(near.mean(axis=1), spacings, visits[indices].mean(axis=1))


def _nearest(known: np.ndarray, points: np.ndarray, has: np.ndarray, size: int) -> Neighbors:
    """The nearest `known` rows, in the columns that each point `has`."""
    if has.all():
        return nearest_neighbors(known, size, queries=points)
    found = Neighbors(np.zeros((len(points), size), np.intp), np.zeros((len(points), size)))
    for columns, rows in by_pattern(has):
        found.indices[rows], found.squared_distances[rows] = nearest_neighbors(
            known[:, columns], size, queries=points[rows][:, columns]
        )
    return found
