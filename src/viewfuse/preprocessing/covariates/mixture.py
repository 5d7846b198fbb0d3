"""Estimate the effects of covariates within provisional clusters.

    x = center[cluster] + shift[batch] + numbers @ slopes + local[batch, cluster] + noise

A batch is a combination of levels of the categories, and its shift is the sum of their effects.
Comparing batches only within clusters keeps a difference in make-up from being taken for a shift.
The model is fitted by expectation-maximisation. As in Harmony (Korsunsky et al. 2019), a prior
draws each batch towards the clusters in which it is rare. Such a fit sharpens its own clusters, so
it is used only where a plain regression leaves the batches unlike.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, stats
from scipy.cluster.hierarchy import fcluster, ward
from scipy.special import softmax

from viewfuse.blocks import map_blocks
from viewfuse.core.linalg import inverse
from viewfuse.preprocessing.covariates.association import indicators
from viewfuse.preprocessing.scaler import NARROW_WIDTH

_N_ITERATIONS = 12
# Each iteration solves for the prior in this many damped steps.
_PRIOR_STEPS = 4
# Each of those steps goes this share of the way.
_PRIOR_RATE = 0.4
# A ridge shrinks effects as if that many more samples had shown none. For the shared effects it is
# the variance that they leave over the variance that they explain, within these bounds.
_MIN_RIDGE = 1e-5
_MAX_RIDGE = 1.0
# The ridge of a batch's effect within one cluster.
_LOCAL_RIDGE = 5.0
# Ward's tree takes quadratic time, so it gets no more rows than this.
_WARD_ROWS = 1000
_LLOYD_STEPS = 6
# The chance that batches which differ by a shift alone are taken to differ in more.
_SIGNIFICANCE = 0.01
# Batches are compared in so many clusters, as far as each gets `_ROWS_PER_CELL` rows on average.
_CELL_COUNTS = (2, 3, 6, 12, 24)
_ROWS_PER_CELL = 5
# Their means within the clusters are compared along at most this many axes.
_MAX_AXES = 4


class _Assumption(NamedTuple):
    """How alike in make-up the batches are taken to be.

    temperature : memberships are soft on the scale of this share of the squared distance to the
        nearest centre. The softer they are, the nearer the fit comes to a plain regression.
    diversity : the exponent of the prior that favours mixed clusters.
    handicap : the factor on the fit's inertia when fits are compared.
    """

    temperature: float
    diversity: float
    handicap: float


_ALIKE = _Assumption(temperature=0.25, diversity=2.0, handicap=1.0)
# Sharp memberships can also fit the noise, so they must do better by a margin.
_UNLIKE = _Assumption(temperature=0.1, diversity=0.5, handicap=1.01)


class Rows(NamedTuple):
    """Samples as the mixture sees them.

    Attributes
    ----------
    scores : ndarray of shape (n_samples, n_components)
        The components of all views side by side, 0 where a sample lacks a view.
    observed : ndarray of bool, shape (n_samples, n_views)
    batches : ndarray of int, shape (n_samples,)
    numbers : ndarray of shape (n_samples, n_numbers)
    """

    scores: np.ndarray
    observed: np.ndarray
    batches: np.ndarray
    numbers: np.ndarray

    def by_batch(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each batch that occurs, and its rows."""
        order = np.argsort(self.batches, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.batches[order])) + 1):
            yield self.batches[rows[0]], rows


@dataclass(frozen=True, eq=False)
class Mixture:
    """The model's parameters. The last axis of each effect runs over the components of all views.

    Attributes
    ----------
    edges : ndarray of shape (n_views + 1,)
        Where each view's components begin, and then their number.
    design : csr_array of shape (n_batches, n_levels)
        The levels that make up each batch.
    centers, level_effects, slopes : ndarray
        With a row for each cluster, level and number.
    local : ndarray of shape (n_batches, n_clusters, n_components)
        Without any rows if all effects are shared.
    log_prior : ndarray of shape (n_batches, n_clusters)
    precision : ndarray of shape (n_views,)
        What a unit of squared distance in each view takes from the log-odds of a cluster.
    ridge : ndarray of shape (n_views,)
        The penalty on the effects that all clusters share.
    """

    edges: np.ndarray
    design: sparse.csr_array
    centers: np.ndarray
    level_effects: np.ndarray
    slopes: np.ndarray
    local: np.ndarray
    log_prior: np.ndarray
    precision: np.ndarray
    ridge: np.ndarray

    @property
    def spans(self) -> list[slice]:
        """The components of each view."""
        return [slice(*pair) for pair in pairwise(self.edges.tolist())]

    def spread(self, per_view: np.ndarray) -> np.ndarray:
        """Each view's value repeated for its components."""
        return np.repeat(per_view, np.diff(self.edges), axis=-1)

    def without_shared_effects(self, rows: Rows) -> np.ndarray:
        """The scores less the effects that all clusters share."""
        points = (self.design @ -self.level_effects)[rows.batches]
        points += rows.scores
        if len(self.slopes):
            points -= rows.numbers @ self.slopes
        return points if rows.observed.all() else points * self.spread(rows.observed)

    def closeness(self, points: np.ndarray, observed: np.ndarray, batch: int) -> np.ndarray:
        """Minus the weighted squared distance to a batch's centres, but for the rows' lengths."""
        centers = self.centers + self.local[batch] if len(self.local) else self.centers
        weighted = centers * self.spread(self.precision)
        lengths = np.add.reduceat(weighted * centers, self.edges[:-1], axis=1)
        return (2 * weighted) @ points.T - lengths @ observed.T

    def memberships(self, rows: Rows, points: np.ndarray) -> Iterator[tuple]:
        """Each batch, its rows, and their memberships of shape (n_clusters, n_rows)."""
        for batch, own in rows.by_batch():
            closeness = self.closeness(points[own], rows.observed[own], batch)
            yield batch, own, softmax(closeness + self.log_prior[batch, :, None], axis=0)

    def corrected(self, rows: Rows) -> np.ndarray:
        """The scores less all effects. Those of a view that a sample lacks mean nothing."""
        points = self.without_shared_effects(rows)
        for batch, own, memberships in self.memberships(rows, points) if len(self.local) else ():
            points[own] -= memberships.T @ self.local[batch]
        return points

    def expected_centers(self, rows: Rows) -> np.ndarray:
        """The centres averaged by each sample's memberships, whatever its batch."""
        points, shared = self.without_shared_effects(rows), self.without_local()
        return softmax(shared.closeness(points, rows.observed, 0), axis=0).T @ self.centers

    def without_local(self) -> "Mixture":
        return replace(self, local=np.empty((0, *self.centers.shape)))

    def with_new_local(self, rows: Rows) -> "Mixture":
        """With the local effects of the batches of these rows, if the fit has any."""
        local, points = self.local.copy(), self.without_shared_effects(rows)
        for batch, own, memberships in self.memberships(rows, points) if len(local) else ():
            counts = memberships @ self.spread(rows.observed[own])
            rest = memberships @ points[own] - counts * self.centers
            local[batch] = rest / (counts + _LOCAL_RIDGE)
        return replace(self, local=local)

    def sums(self, rows: Rows) -> np.ndarray:
        """What `refit` needs from some rows: their terms by batch and cluster, then by number."""
        terms = _terms(rows)
        cells = np.zeros((*self.log_prior.shape, terms.shape[1]))
        for batch, own, memberships in self.memberships(rows, self.without_shared_effects(rows)):
            cells[batch] = memberships @ terms[own]
        return np.vstack([*cells, rows.numbers.T @ terms])

    def refit(self, sums: np.ndarray, n_known: int | None = None) -> "Mixture":
        """The effects that fit the `sums` best.

        With `n_known`, the centres, the slopes and that many levels stay as they are.
        """
        n_numbers, n_cells = len(self.slopes), self.log_prior.size
        parts = []
        for v, span in enumerate(self.spans):
            first = self.edges[-1] + v * (1 + n_numbers)
            own = np.hstack([sums[:, first : first + 1 + n_numbers], sums[:, span]])
            cells = own[:n_cells].reshape(*self.log_prior.shape, -1)
            if n_known is None:
                parts.append(_all_effects(self.design, cells, own[n_cells:], self.ridge[v]))
            else:
                known = self.centers[:, span], self.level_effects[:n_known, span]
                parts.append(
                    _new_effects(self.design, cells, *known, self.slopes[:, span], self.ridge[v])
                )
        centers, effects, slopes, local = (np.concatenate(x, -1) for x in zip(*parts, strict=True))
        return replace(self, centers=centers, level_effects=effects, slopes=slopes, local=local)


class Regression(NamedTuple):
    """A `mixture` of one cluster, and each view's sum of squares before and after its effects."""

    mixture: Mixture
    total: np.ndarray
    residual: np.ndarray

    def weights(self, rows: Rows) -> np.ndarray:
        """What makes the views' residuals count alike."""
        shares = np.minimum(np.diff(self.mixture.edges) / NARROW_WIDTH, 1)
        return shares * rows.observed.sum(axis=0) * inverse(self.residual)


def regress(rows: Rows, edges: np.ndarray, design: sparse.csr_array) -> Regression:
    """Least squares of the scores on the covariates, without regard to clusters."""
    width, n_views, n_batches = edges[-1], len(edges) - 1, design.shape[0]
    mixture = Mixture(
        edges,
        design,
        centers=np.zeros((1, width)),
        level_effects=np.zeros((design.shape[1], width)),
        slopes=np.zeros((rows.numbers.shape[1], width)),
        local=np.zeros((n_batches, 1, width)),
        log_prior=np.zeros((n_batches, 1)),
        precision=np.ones(n_views),
        ridge=np.full(n_views, _MIN_RIDGE),
    )
    mixture = mixture.refit(mixture.sums(rows))
    residuals = mixture.without_shared_effects(rows) - mixture.centers * mixture.spread(
        rows.observed
    )
    squares = (np.add.reduceat(np.sum(x**2, axis=0), edges[:-1]) for x in (rows.scores, residuals))
    return Regression(mixture, *squares)


def leaves_batches_unlike(rows: Rows, regression: Regression) -> bool:
    """Whether the residuals' clusters differ in size or place by batch, or by a number."""
    mixture, step = regression.mixture, -(-len(rows.scores) // _WARD_ROWS)
    present = mixture.spread(rows.observed)
    points = mixture.without_shared_effects(rows) - mixture.centers * present
    points *= mixture.spread(regression.weights(rows) ** 0.5)
    thirds = (np.digitize(x, np.quantile(x, [1 / 3, 2 / 3]), right=True) for x in rows.numbers.T)
    sortings, tree, p_values = [rows.batches, *thirds], ward(points[::step]), []
    for count in _CELL_COUNTS[: np.searchsorted(_CELL_COUNTS, len(points) / _ROWS_PER_CELL) + 1]:
        members = indicators(fcluster(tree, count, "maxclust") - 1, count).T
        centers = members @ points[::step] * inverse(members @ present[::step])
        labels = (present @ centers.T**2 - 2 * points @ centers.T).argmin(axis=1)
        axes = linalg.svd(centers, full_matrices=False)[2][: min(count - 1, _MAX_AXES)]
        within = (points - centers[labels] * present) @ axes.T
        for sorting in sortings:
            table = stats.contingency.crosstab(sorting, labels).count
            p_values += [stats.chi2_contingency(table).pvalue, _p_of_equal_means(within, sorting)]
    return bool(min(p_values) * len(p_values) < _SIGNIFICANCE)


def _p_of_equal_means(points: np.ndarray, codes: np.ndarray) -> float:
    """Pillai's test, in its form for many samples."""
    codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)[1:]
    white = linalg.orth(points - points.mean(axis=0))
    trace = np.sum((indicators(codes, len(sizes)).T @ white) ** 2 / sizes[:, None])
    return float(stats.chi2.sf(len(codes) * trace, max(white.shape[1] * (len(sizes) - 1), 1)))


def with_clusters(rows: Rows, regression: Regression, n_clusters: int) -> Mixture:
    """The regression's effects as they are, with centres that new batches can be compared with."""
    mixture = _with_centers(regression.mixture, rows, regression.weights(rows), n_clusters)
    temperature = _temperature(_distances(mixture, rows), _UNLIKE)
    return replace(mixture, precision=mixture.precision / temperature).without_local()


def fit_mixture(rows: Rows, regression: Regression, n_clusters: int) -> Mixture:
    """The fit that leaves the tightest clusters, among two starts under each `_Assumption`.

    The data as it is suits batches that differ in make-up as a start, and a regression's residuals
    suit shifts larger than the distances between the groups. The rows must be in an order that
    their values decide.
    """
    regressed, total, residual = regression
    ratio = residual / np.maximum(total - residual, np.finfo(float).eps * total)
    regressed = replace(regressed, ridge=np.clip(ratio, _MIN_RIDGE, _MAX_RIDGE))
    raw = replace(regressed, level_effects=0 * regressed.level_effects, slopes=0 * regressed.slopes)
    weights = regression.weights(rows)
    starts = map_blocks(lambda x: _with_centers(x, rows, weights, n_clusters), (raw, regressed))

    def fit(trial: tuple[Mixture, _Assumption]) -> tuple[float, Mixture]:
        mixture = _iterate(trial[0], rows, trial[1])
        return trial[1].handicap * _inertia(mixture, rows, weights), mixture

    return min(map_blocks(fit, product(starts, (_ALIKE, _UNLIKE))), key=itemgetter(0))[1]


def fit_new_levels(mixture: Mixture, rows: Rows, n_known: int) -> Mixture:
    """Estimate the levels from `n_known` on, for a saved model that holds no `scatter`."""
    everywhere = replace(mixture, precision=np.zeros_like(mixture.precision))
    centered = everywhere.refit(everywhere.sums(rows), n_known).level_effects
    fits = []
    for fit in (mixture, replace(mixture, level_effects=centered)):
        for _ in range(_N_ITERATIONS):
            fit = fit.refit(fit.sums(rows), n_known)
        fits.append(fit)
    return min(fits, key=lambda fit: _distortion(fit, rows))


def _with_centers(mixture: Mixture, rows: Rows, weights: np.ndarray, n_clusters: int) -> Mixture:
    """Start from Ward's clusters, which need no luck."""
    step = -(-len(rows.scores) // _WARD_ROWS)
    points = mixture.without_shared_effects(rows)[::step]
    labels = fcluster(ward(points * mixture.spread(weights**0.5)), n_clusters, "maxclust") - 1
    members = indicators(labels, labels.max() + 1).T
    centers = members @ points * inverse(members @ mixture.spread(rows.observed[::step]))
    local = np.zeros((mixture.design.shape[0], *centers.shape))
    return replace(
        mixture, centers=centers, local=local, log_prior=local[..., 0].copy(), precision=weights
    )


def _iterate(mixture: Mixture, rows: Rows, assumption: _Assumption) -> Mixture:
    members = indicators(rows.batches, mixture.design.shape[0]).T
    for _ in range(_N_ITERATIONS):
        distances = _distances(mixture, rows)
        temperature = _temperature(distances, assumption)
        odds, log_prior = softmax(-distances / temperature, axis=0).T.copy(), mixture.log_prior
        for _ in range(_PRIOR_STEPS):
            memberships = odds * np.exp(log_prior)[rows.batches]
            counts = members @ (memberships / memberships.sum(axis=1, keepdims=True))
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            goal = assumption.diversity * np.log((expected + 1) / (counts + 1))
            log_prior = log_prior + _PRIOR_RATE * (goal - log_prior)
        mixture = replace(mixture, log_prior=log_prior, precision=mixture.precision / temperature)
        mixture = mixture.refit(mixture.sums(rows))
    return mixture


def _temperature(distances: np.ndarray, assumption: _Assumption) -> float:
    # Where all samples lie on centres, as discrete ones can, the nearest gives no scale.
    scale = max(distances.min(axis=0).mean(), 1e-3 * distances.mean())
    return assumption.temperature * (scale if scale > 0 else 1.0)


def _distances(mixture: Mixture, rows: Rows) -> np.ndarray:
    """Weighted squared distances, of shape (n_clusters, n_samples)."""
    points = mixture.without_shared_effects(rows)
    distances = np.tile(points**2 @ mixture.spread(mixture.precision), (len(mixture.centers), 1))
    for batch, own in rows.by_batch():
        distances[:, own] -= mixture.closeness(points[own], rows.observed[own], batch)
    return distances


def _distortion(mixture: Mixture, rows: Rows) -> float:
    """The mean squared distance to the nearest centre. Local effects could hide a poor fit."""
    return float(_distances(mixture.without_local(), rows).min(axis=0).mean())


def _inertia(mixture: Mixture, rows: Rows, weights: np.ndarray) -> float:
    """Squared distances to the centres after k-means, since soft memberships blur the centres."""
    roots, present = mixture.spread(weights**0.5), mixture.spread(rows.observed).astype(float)
    points, centers = mixture.without_shared_effects(rows) * roots, mixture.centers * roots
    for _ in range(_LLOYD_STEPS):
        distances = present @ centers.T**2 - 2 * points @ centers.T
        members = indicators(distances.argmin(axis=1), len(centers)).T
        centers = members @ points * inverse(members @ present)
    return float(np.sum(points**2) + distances.min(axis=1).sum())


def _terms(rows: Rows) -> np.ndarray:
    """The scores, and then for each view a 1 and the numbers, if the sample has that view."""
    terms = np.column_stack([np.ones(len(rows.numbers)), rows.numbers])
    return np.hstack([rows.scores, *(terms * has[:, None] for has in rows.observed.T)])


def _all_effects(
    design: sparse.csr_array, cells: np.ndarray, by_number: np.ndarray, ridge: float
) -> tuple[np.ndarray, ...]:
    """One view's centres, level effects, slopes and local effects.

    The last axis of the sums holds a count, the numbers and the scores.
    """
    n_levels, end = design.shape[1], 1 + len(by_number)
    counts, by_batch, by_cluster = cells[..., 0], cells.sum(axis=1), cells.sum(axis=0)
    # Ridge regression on levels and numbers, with the clusters' means partialled out.
    by_level = design.T @ by_batch
    shared = (design.T @ (design * by_batch[:, :1])).toarray()
    gram = np.block([[shared, by_level[:, 1:end]], [by_level[:, 1:end].T, by_number[:, 1:end]]])
    overlap = np.vstack([design.T @ counts, by_cluster[:, 1:end].T])
    means = overlap * inverse(by_cluster[:, 0])
    gram += ridge * np.eye(len(gram)) - means @ overlap.T
    target = np.vstack([by_level, by_number])[:, end:] - means @ by_cluster[:, end:]
    effects, slopes = np.split(linalg.solve(gram, target, assume_a="pos"), [n_levels])

    rest = _remainder(design, cells, effects, slopes)
    trust = 1 / (counts + _LOCAL_RIDGE)[..., None]
    centers = np.sum(rest * trust, axis=0) * inverse(np.sum(counts[..., None] * trust, axis=0))
    return centers, effects, slopes, (rest - counts[..., None] * centers) * trust


def _new_effects(
    design: sparse.csr_array,
    cells: np.ndarray,
    centers: np.ndarray,
    known: np.ndarray,
    slopes: np.ndarray,
    ridge: float,
) -> tuple[np.ndarray, ...]:
    """As `_all_effects`, but only the levels after the `known` ones are free."""
    counts, new = cells[..., :1], design[:, len(known) :]
    rest = _remainder(design[:, : len(known)], cells, known, slopes) - counts * centers
    gram = (new.T @ (new * counts.sum(axis=1))).toarray() + ridge * np.eye(new.shape[1])
    effects = linalg.solve(gram, new.T @ rest.sum(axis=1), assume_a="pos")
    local = (rest - counts * (new @ effects)[:, None]) / (counts + _LOCAL_RIDGE)
    return centers, np.vstack([known, effects]), slopes, local


def _remainder(
    design: sparse.csr_array, cells: np.ndarray, effects: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """The sum of the scores less the shared effects, for each batch and cluster."""
    counts, numbers, scores = np.split(cells, [1, 1 + len(slopes)], axis=-1)
    return scores - counts * (design @ effects)[:, None] - numbers @ slopes
