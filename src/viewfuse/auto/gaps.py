"""Whether a gap lies between two clusters, or only a border drawn through a continuum."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from viewfuse.auto.components import ReducedView
from viewfuse.auto.discriminant import Lda
from viewfuse.core.kmeans import cluster_means, consecutive

# On one side of any point, a density with a single peak only falls. The mean distance from the
# point is then at most √3 standard deviations, which a flat density attains.
_FLAT_WIDTH = np.sqrt(3)
# For m samples of a flat density, the logarithm of that ratio has this variance over m.
_FLAT_VARIANCE = 0.53
# Samples beyond this many times a cluster's distance from the border say nothing of the border.
_REACH = 2.5
# The border is tried at this many places between two clusters' medians.
_N_BORDERS = 9
# With m samples a side, under 1 in 100 halved Gaussians has a border wider than WIDTH + SPREAD / m.
# A test checks this by simulation. The bound leaves room for cuts that lie off the centre.
_GAUSSIAN_WIDTH = 1.7
_GAUSSIAN_SPREAD = 10
# A cluster is tested against this many of its nearest. The others are farther still.
_N_NEAREST = 3
# A gap is significant below this p-value.
_MAX_P_VALUE = 0.02
# A bent continuum, seen from the side, piles up at its ends, and so shows a border of this width.
_BENT_WIDTH = 2.2
# Two clusters count as bent from this many standard errors.
_MIN_BEND = 2
# A clear gap is wider than this, which neither a flat nor a bent continuum reaches.
_MIN_GAP_WIDTH = 2.4
# This many samples of each patch are tested. With more, over 1 in 20 smooth tissues shows gaps.
_SAMPLES_PER_PATCH = 3


class Gap(NamedTuple):
    """The `evidence` for a gap, as −log₁₀ p, and its `width`.

    The width is the distance from the border of the side that is nearer to it, in that side's
    standard deviations. Up to √3 there is no gap, and two Gaussians 6 apart have 3.
    """

    evidence: float
    width: float

    @property
    def is_significant(self) -> bool:
        return self.evidence > -np.log10(_MAX_P_VALUE)

    def among(self, n_tries: float) -> "Gap":
        """The gap as the best of so many that were looked at (Bonferroni)."""
        return Gap(max(self.evidence - np.log10(max(n_tries, 1)), 0.0), self.width)

    @property
    def is_clear(self) -> bool:
        return self.is_significant and self.width > _MIN_GAP_WIDTH


class GapTest:
    """Tests the borders between clusters along their discriminants.

    Each sample is projected on a discriminant that was fitted without it, and the border is placed
    anew whatever the labels say. So the test allows for the clusters having been found in the same
    data. Discrete values are blurred by their step. Filled-in views would make gaps of their own,
    so if samples lack views, the complete samples and each view alone are tested. Of samples
    in `patches`, which are alike for being neighbours, only a few of each patch are.
    """

    def __init__(
        self, views: Sequence[ReducedView], mass: np.ndarray, patches: np.ndarray | None = None
    ) -> None:
        parts = [_blurred(view) for view in views]
        observed = [view.plain.observed for view in views]
        everyone = np.hstack(parts)
        self.guide, self._blocks = _lda(everyone, mass), []
        tested = np.ones(len(mass), dtype=bool)
        if patches is not None:
            tested = pd.Series(patches).groupby(patches).cumcount().to_numpy() < _SAMPLES_PER_PATCH
        if (complete := np.all(observed, axis=0)).all():
            lda = self.guide if tested.all() else _lda(everyone[tested], mass[tested])
            self._blocks.append((tested, lda))
            return
        for rows, points in zip([complete, *observed] & tested, [everyone, *parts], strict=True):
            if rows.sum() > 1:
                self._blocks.append((rows, _lda(points[rows], mass[rows])))

    def borders(self, labels: np.ndarray, *, allow_for_bends: bool = False) -> "Borders":
        """The null is a straight continuum or, for p-values that are reported, any continuum."""
        return Borders(labels, self.guide, self._blocks, allow_for_bends)


class Borders:
    """The borders of one labelling, each tested when it is first asked for."""

    def __init__(
        self, labels: np.ndarray, guide: Lda, blocks: list[tuple[np.ndarray, Lda]], bends: bool
    ) -> None:
        scores = guide.scores(labels)
        means = cluster_means(scores, labels, guide.mass)
        self.distances = means.diagonal()[:, None] - means + means.diagonal() - means.T
        np.fill_diagonal(self.distances, np.inf)
        self._sizes, self._bends = np.bincount(labels), bends
        self._found: dict[tuple[int, int], Gap] = {}
        self._blocks = []
        for rows, lda in blocks:
            present = np.unique(labels[rows])
            own = scores if lda is guide else lda.scores(consecutive(labels[rows]))
            self._blocks.append((labels[rows], {c: at for at, c in enumerate(present)}, own, lda))

    def gap(self, a: int, b: int) -> Gap:
        pair = min(a, b), max(a, b)
        if pair not in self._found:
            gaps = [Gap(0.0, 0.0)]
            for labels, columns, scores, lda in self._blocks:
                if a in columns and b in columns:
                    low, high = (np.flatnonzero(labels == c) for c in pair)
                    line = scores[:, columns[pair[1]]] - scores[:, columns[pair[0]]]
                    both = np.r_[low, high]
                    is_bent = self._bends and _bend(lda.points[both], line[both]) > _MIN_BEND
                    null = _BENT_WIDTH if is_bent else _FLAT_WIDTH
                    gaps.append(gap_between(line[low], line[high], lda.mass[both], null))
            # A small cluster might have been found in many places along a large one.
            sizes = self._sizes[[a, b]]
            self._found[pair] = max(gaps).among((len(gaps) - 1) * sizes.mean() / sizes.min())
        return self._found[pair]

    def all_beyond_gaussian(self, least: float = 0.0) -> bool:
        """Whether each cluster's nearest border is wider than `least`, and than a Gaussian's."""
        for a, b in enumerate(self.distances.argmin(axis=1)):
            by_chance = _GAUSSIAN_WIDTH + _GAUSSIAN_SPREAD / self._sizes[[a, b]].min()
            if self.gap(a, b).width <= max(by_chance, least):
                return False
        return True

    def between(self, first: np.ndarray, second: np.ndarray) -> Iterator[Gap]:
        """The gaps at the nearest borders between two sets of clusters, the nearest first."""
        nearest = np.argsort(self.distances[np.ix_(first, second)], axis=None)[:_N_NEAREST]
        return (self.gap(first[at // len(second)], second[at % len(second)]) for at in nearest)

    def around(self, cluster: int) -> Iterator[Gap]:
        clusters = np.arange(len(self.distances))
        return self.between(clusters[[cluster]], clusters[clusters != cluster])

    def distinct(self) -> np.ndarray:
        """For each cluster, whether clear gaps set it apart from all others."""
        islands = self.islands()
        return np.bincount(islands)[islands] == 1

    def any_apart(self, *, clearly: bool) -> bool:
        """Whether gaps surround some cluster, allowing for the number of clusters."""
        count = len(self._sizes)
        around = ((gap.among(count / 2) for gap in self.around(c)) for c in range(count))
        return any(
            all(g.is_clear if clearly else g.is_significant for g in gaps) for gaps in around
        )

    def islands(self) -> np.ndarray:
        """A number for each cluster, shared by those that borders without a clear gap connect."""
        islands = np.arange(len(self.distances))
        nearest = np.argsort(self.distances, axis=1)[:, : min(_N_NEAREST, len(islands) - 1)]
        for b, a in ((b, a) for column in nearest.T.tolist() for a, b in enumerate(column)):
            if islands[a] != islands[b] and not self.gap(a, b).is_clear:
                islands[islands == islands[b]] = islands[a]
        return consecutive(islands)


def _blurred(view: ReducedView) -> np.ndarray:
    values, vectors = np.linalg.eigh(view.grain)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    # Views of one width must not get the same noise.
    rng = np.random.default_rng(np.argsort(view.plain.points[:, 0] ** 2)[-1])
    return view.plain.points + rng.standard_normal(view.plain.points.shape) @ root


def _lda(points: np.ndarray, mass: np.ndarray) -> Lda:
    return Lda(points, mass, float(np.quantile(points.var(axis=0), 0.25)))


def _bend(points: np.ndarray, line: np.ndarray) -> float:
    """How far the points follow the square of their position on a line, in standard errors."""
    line, points = line - line.mean(), points - points.mean(axis=0)
    straight = np.column_stack([np.ones(len(line)), line])
    square = line**2 - straight @ np.linalg.lstsq(straight, line**2)[0]
    covariance = points.T @ points / len(points)
    excess = np.sum((square @ points) ** 2) / (square @ square or 1.0) - covariance.trace()
    return float(excess / (np.sqrt(2) * np.linalg.norm(covariance) or 1.0))


def gap_between(
    low: np.ndarray, high: np.ndarray, mass: np.ndarray, null: float = _FLAT_WIDTH
) -> Gap:
    """The best gap between two sets of positions on a line, against a `null` of this width."""
    start, stop = np.median(low), np.median(high)
    if not start < stop:
        return Gap(0.0, 0.0)
    borders = np.linspace(start, stop, _N_BORDERS + 2)[1:-1, None]
    offsets = np.concatenate([low, high]) - borders
    # Axes: side, border, sample.
    distances, reach = np.stack([-offsets, offsets]), np.stack([borders - start, stop - borders])
    inside = (distances > 0) & (distances < _REACH * reach)
    weights = inside * mass
    total = np.maximum(weights.sum(axis=2), 1e-12)
    mean = (weights * distances).sum(axis=2) / total
    count = inside.sum(axis=2)
    variance = np.maximum((weights * distances**2).sum(axis=2) / total - mean**2, 0)
    spread = np.sqrt(variance * count / np.maximum(count - 1, 1))
    ratios = mean / np.maximum(spread, 1e-4 * (stop - start)) * (count > 1)
    excess = np.log(np.maximum(ratios / null, 1))
    # Gaussian near 0. Farther out it is the chance that all m samples fall in so short a stretch.
    exponent = np.maximum(count - 2, 0) * np.minimum(excess**2 / (2 * _FLAT_VARIANCE), excess)
    z, width = np.sqrt(2 * exponent.min(axis=0).max()), ratios.min(axis=0).max()
    return Gap(float(-log_ndtr(-z) / np.log(10)) if z else 0.0, float(width))
