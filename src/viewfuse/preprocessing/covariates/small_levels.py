"""The effects of levels that have few samples, such as patients who were measured twice.

    x = center[group] + effect[level] + noise

The mean of so few samples holds their groups and their noise as well as the level's effect, and
comparing them within provisional clusters would write those clusters into the data. So the effects
are random effects, and each is its best linear prediction. Groups enter only if the data show them:
either the samples of a level fall into different ones, or gaps lie between the levels' means.

Taking a level's mean also takes some noise: two samples become mirror images, and a lone one the
centre. Tests for groups assume independent samples, so as much noise is drawn and put back.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.cluster.hierarchy import ClusterNode, fcluster, to_tree, ward
from scipy.spatial.distance import cdist

from viewfuse.core.linalg import inverse, polar
from viewfuse.core.reduction import count_above_noise
from viewfuse.preprocessing.covariates.association import indicators
from viewfuse.preprocessing.covariates.confounding import are_separate
from viewfuse.preprocessing.imputation import by_pattern

# A level is small below this size, provided that there are many such levels.
_SMALL_SIZE = 20
_MANY_LEVELS = 6
# A level is always small below this size.
_TINY_SIZE = 4
# Groups are sought along this many axes at most.
_MAX_AXES = 12
# Each axis needs this many degrees of freedom, and each group this many rows.
_ROWS_PER_AXIS = 5
_MAX_GROUPS = 10
# Ward's tree takes quadratic time, so the groups are fitted on about this many rows.
_FIT_ROWS = 1000
_N_ITERATIONS = 6
# A group must share its levels with other groups at least this many times as often as by chance.
_MIN_MIXING = 0.4
# Groups that consist of whole levels are sought only among this many levels or more.
_MIN_LEVELS = 20
# Each such group holds at least this share of the levels.
_MIN_LEVEL_SHARE = 0.03
_JITTER = 1e-9


def are_small(sizes: np.ndarray) -> np.ndarray:
    """Which levels of a category need `random_effects`."""
    return sizes < (_SMALL_SIZE if np.sum(sizes < _SMALL_SIZE) >= _MANY_LEVELS else _TINY_SIZE)


def random_effects(
    points: np.ndarray, present: np.ndarray, codes: np.ndarray, spans: list[slice]
) -> np.ndarray:
    """A row for each level, of which `codes` must hold all. `present` marks the measured cells."""
    members = indicators(codes, codes.max() + 1).T
    counts = members @ present.astype(float)
    shares, freedom = inverse(counts), np.maximum(counts - 1, 0).sum(axis=0)
    points = (points - points.sum(axis=0) * inverse(counts.sum(axis=0))) * present
    within = (points - (members @ points * shares)[codes]) * present
    noise, total = np.sum(within**2, axis=0) * inverse(freedom), np.mean(points**2, axis=0)
    # In a view that each level has only once, its effect cannot be told from noise, and stays.
    noise, units = np.where(freedom > 0, noise, total), np.ones(len(noise))
    for span in spans:
        units[span] = np.sqrt(max(np.median(noise[span]), _JITTER * total[span].mean())) or 1.0
    points /= units
    within /= units

    # Groups that differ within levels lie along the axes that stand out there.
    axes = _leading_axes(within, len(codes) - len(counts))
    means = members @ points * shares
    kept = _centers_of_levels(means, (means - means @ axes.T @ axes) * (counts > 0))
    points -= kept[codes] * present
    places = _places(points, present, axes)
    rest = members @ ((points - places @ axes) * present) * shares
    noise = np.sum((within - within @ axes.T @ axes) ** 2, axis=0) * inverse(freedom)
    spread = np.sum(rest**2 - noise * shares, axis=0) * inverse(np.sign(counts).sum(axis=0))
    spread = np.maximum(spread, 0) * (freedom > 0)
    # The values decide which level gets which draw, so names and the order of rows do not matter.
    ranks = np.argsort(np.argsort(np.sum(means**2, axis=1)))
    draws = np.random.default_rng(0).normal(size=means.shape)[ranks]
    rest += (draws - draws @ axes.T @ axes) * np.sqrt(noise * shares)
    effects = rest * spread * inverse(spread + noise * shares)
    if len(axes):
        effects += _effects_among_groups(places, codes, draws @ axes.T) @ axes
    return effects * units


def _leading_axes(points: np.ndarray, freedom: int) -> np.ndarray:
    """The axes above the noise, as rows. In few columns noise cannot be told, and all are kept."""
    values, vectors = linalg.eigh(points.T @ points)
    values, count = values[::-1], points.shape[1]
    if count > _MAX_AXES:
        count = count_above_noise(values, values.sum(), freedom + 1, count)
    count = min(count, _MAX_AXES, freedom // _ROWS_PER_AXIS, np.sum(values > _JITTER * values[0]))
    return vectors.T[::-1][:count]


def _places(points: np.ndarray, present: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Each sample's coordinates along the axes, from the views that it has."""
    places = points @ axes.T
    lacking = np.flatnonzero(~present.all(axis=1))
    for has, rows in by_pattern(present[lacking]) if len(axes) else ():
        # An axis that lies almost wholly in the absent views is left at its mean.
        places[lacking[rows]] @= linalg.pinvh((axes * has) @ axes.T, atol=0.05)
    return places


def _centers_of_levels(means: np.ndarray, across: np.ndarray) -> np.ndarray:
    """For each level the centre of its group, if gaps part the means `across` the other axes."""
    axes = _leading_axes(across, len(means) - 1)
    if len(means) < _MIN_LEVELS or not len(axes):
        return np.zeros_like(means)
    places = across @ axes.T
    some = places[np.argsort(np.abs(places[:, 0]))[:: -(-len(places) // _FIT_ROWS)]]

    def centers(node: ClusterNode) -> list[np.ndarray]:
        if node.count > 1:
            sides = some[node.left.pre_order()], some[node.right.pre_order()]
            if min(map(len, sides)) >= _MIN_LEVEL_SHARE * len(some) and are_separate(*sides):
                return centers(node.left) + centers(node.right)
        return [some[node.pre_order()].mean(axis=0)]

    labels = cdist(places, centers(to_tree(ward(some)))).argmin(axis=1)
    members = indicators(labels, labels.max() + 1).T
    return (members @ means * inverse(members @ (means != 0).astype(float)))[labels]


class _Levels:
    """The level of each sample, with the samples in the order of their levels."""

    def __init__(self, codes: np.ndarray) -> None:
        self.codes, self.sizes = codes, np.bincount(codes)[:, None]
        self.firsts = np.flatnonzero(np.diff(codes, prepend=-1))

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.firsts)

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.sizes


class _Model(NamedTuple):
    """Groups with one covariance. Along the `basis`, noise has variance 1 and effects `spread`."""

    centers: np.ndarray
    log_shares: np.ndarray
    basis: np.ndarray
    spread: np.ndarray

    def trust(self, levels: _Levels) -> np.ndarray:
        """The share of each level's mean residual that is its effect."""
        return self.spread / (self.spread + 1 / levels.sizes)

    def likelihoods(self, places: np.ndarray, levels: _Levels, labels: np.ndarray) -> np.ndarray:
        """For each level, the log-likelihood of its samples with their labels."""
        residuals = (places - self.centers[labels]) @ self.basis
        explained = levels.sizes * self.trust(levels) * levels.means(residuals) ** 2
        own = self.log_shares[labels] - np.sum(residuals**2, axis=1) / 2
        shared = np.sum(explained - np.log1p(levels.sizes * self.spread), axis=1) / 2
        return levels.sums(own + np.linalg.slogdet(self.basis)[1]) + shared

    def labels(self, places: np.ndarray, levels: _Levels) -> np.ndarray:
        """The likeliest groups. A level's samples move together, so each first step is tried."""
        points, centers = places @ self.basis, self.centers @ self.basis
        bias, trials = self.log_shares - np.sum(centers**2, axis=1) / 2, []
        for center in centers:
            effects = points[levels.firsts] - center
            for _ in range(2):
                labels = ((points - effects[levels.codes]) @ centers.T + bias).argmax(axis=1)
                effects = self.trust(levels) * levels.means(points - centers[labels])
            trials.append(labels)
        best = np.argmax([self.likelihoods(places, levels, trial) for trial in trials], axis=0)
        return np.array(trials)[best[levels.codes], np.arange(len(points))]

    def effects(self, places: np.ndarray, levels: _Levels, noise: Any = 0) -> np.ndarray:
        """The levels' effects, with `noise` of variance 1 along the basis added to each mean."""
        means = levels.means(places - self.centers[self.labels(places, levels)]) @ self.basis
        means += noise / np.sqrt(levels.sizes)
        return (means * self.trust(levels)) @ linalg.inv(self.basis)


def _effects_among_groups(places: np.ndarray, codes: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Effects under the best of the models with one to `_MAX_GROUPS` groups.

    Models are compared by their integrated classification likelihood (Biernacki et al. 2000), under
    which cutting up one cloud costs more than it gains.
    """
    order = np.lexsort((np.sum(places**2, axis=1), codes))
    places, codes = places[order], codes[order]
    # The models are fitted on an even sample of each large level, and then of the levels.
    sizes = np.bincount(codes)
    strides = -(-sizes // max(_FIT_ROWS // len(sizes), _SMALL_SIZE))
    sampled = (np.arange(len(codes)) - np.searchsorted(codes, codes)) % strides[codes] == 0
    step = -(-sampled.sum() // _FIT_ROWS)
    rows = np.flatnonzero(sampled & (codes % step == 0))
    some, levels = places[rows], _Levels(codes[rows] // step)

    def merit(model: _Model) -> float:
        labels = model.labels(some, levels)
        if not _groups_meet(labels, levels):
            return -np.inf
        cost = (model.centers.size + len(model.centers)) * np.log(len(some)) / 2
        return float(model.likelihoods(some, levels, labels).sum() - cost)

    models = [_fitted(some, levels, np.zeros(len(some), dtype=int))]
    for start in (some - models[0].effects(some, levels)[levels.codes], some):
        tree = ward(start)
        for count in range(2, min(_MAX_GROUPS, len(some) // _ROWS_PER_AXIS) + 1):
            labels = fcluster(tree, count, "maxclust")
            for _ in range(_N_ITERATIONS):
                model = _fitted(some, levels, labels)
                labels, before = model.labels(some, levels), labels
                if np.array_equal(labels, before):
                    break
            models.append(model)
    best = max(models, key=merit)
    return best.effects(places, _Levels(codes), draws @ polar(best.basis))


def _fitted(places: np.ndarray, levels: _Levels, labels: np.ndarray) -> _Model:
    """The model of these labels, by generalised least squares and the method of moments."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    table = np.hstack([np.eye(len(sizes))[labels], places])
    freedom = max(len(places) - len(levels.sizes) - len(sizes) + 1, 1)
    jitter = _JITTER * np.mean(places**2) * np.eye(places.shape[1])
    spread = np.ones(1)
    for _ in range(2):
        absorbed = 1 - (1 + levels.sizes * spread.mean()) ** -0.5
        left = table - (absorbed * levels.means(table))[levels.codes]
        terms, values = np.split(left, [len(sizes)], axis=1)
        centers = np.linalg.solve(terms.T @ terms, terms.T @ values)
        means = levels.means(places - centers[labels])
        within = places - centers[labels] - means[levels.codes]
        between, basis = linalg.eigh(
            means.T @ means / len(means), within.T @ within / freedom + jitter
        )
        spread = np.maximum(between - np.mean(1 / levels.sizes), 0)
    return _Model(centers, np.log(sizes / len(labels)), basis, spread)


def _groups_meet(labels: np.ndarray, levels: _Levels) -> bool:
    """Whether each group shares levels with others. If not, it may be skew in the effects."""
    counts = levels.sums(np.eye(labels.max() + 1)[labels])
    met = np.sum(counts * (levels.sizes - counts), axis=0)
    by_chance = np.sum(counts * (levels.sizes - 1), axis=0) * (1 - counts.sum(axis=0) / len(labels))
    return bool(np.all(met >= _MIN_MIXING * by_chance))
