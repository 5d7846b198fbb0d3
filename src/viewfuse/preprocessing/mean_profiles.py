"""Each cluster's mean in the scaled views, which any method keeps to compare new samples with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from viewfuse.core.linalg import inverse, inverse_root
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.core.spread import Plain, Spread, fit_spread, view_shares

# Profiles are learned from this many rows.
_MAX_ROWS = 1000
# Wide views get fewer rows, so that they hold no more cells than this.
_MAX_CELLS = 10_000_000
# However wide the views are, this many rows are taken.
_MIN_ROWS = 500
# A small cluster gets this many rows, if it has them.
_MIN_ROWS_PER_CLUSTER = 30
# Samples fit the clusters if their median squared distance from one, and their own scatter, are at
# least this share of the fitted samples' squared distance.
_MIN_DISTANCE_RATIO = 0.3
# Their median squared distance must also stay below this multiple of it.
_MAX_DISTANCE_RATIO = 1.6


@dataclass(frozen=True, eq=False)
class Profiles:
    """For the views at the places `used`: their `weights`, and `centers` of clusters by features.

    `spread` has the usual distances from the centres, in the coordinates that those span.
    `revised` has the centres of the clusters after a user has merged them or taken another level.
    """

    used: list[int]
    weights: np.ndarray
    centers: list[np.ndarray]
    spread: Spread
    revised: list[np.ndarray] | None = None

    @property
    def compared(self) -> list[np.ndarray]:
        """The centres of the model's own clusters. There are none if they are unknown."""
        return self.centers if self.revised is None else self.revised

    def regrouped(self, shared: np.ndarray, centers: list[np.ndarray]) -> "Profiles":
        """For new clusters, of which a has `shared[a, b]` samples of cluster b in `centers`."""
        shares = shared / np.maximum(shared.sum(axis=1, keepdims=True), 1)
        return replace(self, revised=[(shares @ known).astype(known.dtype) for known in centers])

    def outliers(self, views: Sequence[ScaledMatrix]) -> np.ndarray:
        """Whether each sample is far from every cluster."""
        tables = [views[v] for v in self.used]
        shares = view_shares(np.column_stack([x.observed for x in tables]), self.weights)
        plain = list(map(_plain, tables, self.centers))
        # Only the samples that are far from all clusters so far are tried against the next.
        far = np.arange(len(shares))
        for cluster in range(len(self.centers[0])):
            rest = [(points[far], lengths[far]) for points, lengths in plain]
            ratios = self.spread.ratios(rest, shares[far], np.full(len(far), cluster))
            far = far[ratios > self.spread.limit]
        return np.bincount(far, minlength=len(shares)) > 0

    def explains(self, views: Sequence[ScaledMatrix], v: int) -> bool:
        """Whether in one view the samples lie about the clusters as the fitted ones did."""
        if v not in self.used:
            return False
        at, view = self.used.index(v), views[v][views[v].observed]
        (points, lengths), means = _plain(view, self.centers[at]), self.spread.means[at]
        squares = lengths[:, None] - 2 * points @ means.T + np.sum(means**2, axis=1)
        usual = self.spread.usual[at][squares.argmin(axis=1)]
        center = view.tdot(inverse(view.row_scale)[:, None]) / len(lengths)
        scatter = lengths.mean() - np.sum(center**2)
        is_near = _MIN_DISTANCE_RATIO < np.median(squares.min(axis=1) / usual) < _MAX_DISTANCE_RATIO
        return bool(is_near and scatter > _MIN_DISTANCE_RATIO * usual.mean())

    def correlations(
        self, views: Sequence[ScaledMatrix], labels: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """How alike each cluster's new and fitted means are, about the mean of the fit.

        `sizes` are those of the fitted clusters. A view counts as far as it sets a cluster apart.
        """
        sums = np.zeros((3, len(sizes)))
        for v, weight, old in zip(self.used, self.weights, self.compared, strict=False):
            new, origin = _centers(views[v], labels, len(sizes)), sizes @ old / sizes.sum()
            has = weight * (new.any(axis=1) & old.any(axis=1))
            new, old = new - origin, old - origin
            sums += has * np.sum([new * old, new**2, old**2], axis=2)
        with np.errstate(invalid="ignore"):
            return sums[0] / np.sqrt(sums[1] * sums[2])


def profiled_rows(labels: np.ndarray, n_features: int) -> np.ndarray:
    """Enough rows of every cluster, and few enough to cost a large fit little."""
    rng, sizes = np.random.default_rng(0), np.bincount(labels)
    share = np.clip(_MAX_CELLS // n_features, _MIN_ROWS, _MAX_ROWS) / len(labels)
    counts = np.minimum(np.maximum(np.ceil(share * sizes), _MIN_ROWS_PER_CLUSTER), sizes).astype(
        int
    )
    # A cluster at a time, because a streamed fit has no memory to spare for each row.
    rows = [rng.choice(np.flatnonzero(labels == c), n, replace=False) for c, n in enumerate(counts)]
    return np.sort(np.concatenate(rows))


def learn_profiles(
    views: Sequence[ScaledMatrix], labels: np.ndarray, weights: np.ndarray
) -> Profiles | None:
    """The profiles in the views that have a weight, or None if there is no such view."""
    used = [v for v, view in enumerate(views) if weights[v] > 0 and view.observed.any()]
    if not used:
        return None
    tables, weights = [views[v] for v in used], np.asarray(weights[used], np.float64)
    centers = [_centers(table, labels, labels.max() + 1) for table in tables]
    shares = view_shares(np.column_stack([table.observed for table in tables]), weights)
    spread = fit_spread(list(map(_plain, tables, centers)), shares, labels)
    return Profiles(used, weights, centers, spread)


def _centers(view: ScaledMatrix, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    members = (labels[:, None] == np.arange(n_clusters)) & view.observed[:, None]
    return view.tdot((members / np.maximum(members.sum(axis=0), 1)).astype(view.dtype))


def _plain(view: ScaledMatrix, centers: np.ndarray) -> Plain:
    """The rows in the span of the centres, at their lengths from before those were evened out."""
    lengths, wide = inverse(view.row_scale), centers.astype(np.float64)
    axes = wide.T @ inverse_root(wide @ wide.T)
    return view.dot(axes.astype(view.dtype)) * lengths[:, None], view.squared_norms * lengths**2
