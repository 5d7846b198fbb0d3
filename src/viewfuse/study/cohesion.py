"""Whether the members of a cluster keep together more than a part of one Gaussian cloud does."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from viewfuse.auto.components import step_variances
from viewfuse.core.linalg import inverse
from viewfuse.core.reduction import principal_components
from viewfuse.core.scaled import ScaledMatrix

N_CLOUDS = 40
# A cluster needs this many members, and as many samples outside it.
MIN_MEMBERS = 3
_MIN_COMPONENTS, _MAX_COMPONENTS = 5, 30
# A neighbourhood holds this share of the cluster's size. In few dimensions, the very nearest
# neighbours are members under any cut.
_NEIGHBORHOOD_SHARE = 0.3
# The members of a cluster whose neighbourhoods are looked at.
_MAX_QUERIES = 100
# Rows are divided by the root of their squared length plus this multiple of the mean one.
_LENGTH_FLOOR = 0.3


def cohesion_table(
    views: Sequence[ScaledMatrix],
    weights: np.ndarray,
    labels: np.ndarray,
    n_clusters: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """For each cluster its in-group proportion, its cohesion, that in a cloud, and the p value.

    The rows are distinct samples in a random order. A cloud is the cohort rotated at random among
    its samples, which keeps the covariance exactly, however wide the views are (Langsrud, 2005).
    It is cut into parts that have the clusters' sizes and lie in their directions.
    """
    table = pd.DataFrame(
        np.nan,
        range(n_clusters),
        ["in_group_proportion", "cohesion", "shuffled_cohesion", "p_value"],
    )
    sizes = np.bincount(labels, minlength=n_clusters)
    tested = (sizes >= MIN_MEMBERS) & (sizes <= len(labels) - MIN_MEMBERS)
    used = [v for v, view in enumerate(views) if weights[v] > 0 and view.observed.sum() > 1]
    if not used or not tested.any():
        return table
    rank = int(np.clip(n_clusters, _MIN_COMPONENTS, _MAX_COMPONENTS))
    scores = np.hstack([np.sqrt(weights[v]) * _scores(views[v], rank, rng) for v in used])
    observed = np.column_stack([views[v].observed for v in used])
    patterns = np.unique(observed, axis=0, return_inverse=True)[1]
    present = np.flatnonzero(sizes)
    points, members = _evened(scores), labels == present[:, None]
    centers, kept = members @ points / sizes[present, None], tested[present]

    found = np.array([_shares(points, x) for x in members[kept]])
    clouds = []
    for _ in range(N_CLOUDS):
        cloud = _evened(_rotated(scores, patterns, rng))
        clouds.append([_shares(cloud, x)[1] for x in _parts(cloud, centers, sizes[present])[kept]])
    chance = (sizes[tested] - 1) / (len(labels) - 1)
    cohesion, nulls = ((x - chance) / (1 - chance) for x in (found[:, 1], np.array(clouds)))
    table.loc[tested] = np.column_stack(
        [found[:, 0], cohesion, nulls.mean(axis=0), _p_values(cohesion, nulls)]
    )
    return table


def _scores(view: ScaledMatrix, rank: int, rng: np.random.Generator) -> np.ndarray:
    """Centred principal scores with a total variance of 1, and zeros where the view is missing."""
    axes = principal_components(view, rank, rng=rng).axes.astype(np.float64)
    # Rows of even length lie on a sphere, where one long cloud falls apart into two.
    scores = view.dot(axes.astype(view.dtype)) * inverse(view.row_scale)[:, None].astype(np.float64)
    # Counts and flags are blurred by their step, or each of their values would be a cluster.
    blur = np.linalg.qr(axes * np.sqrt(np.maximum(step_variances(view), 0))[:, None], mode="r")
    scores += rng.normal(size=scores.shape) @ blur
    scores = (scores - scores[view.observed].mean(axis=0)) * view.observed[:, None]
    return scores / (np.sqrt(scores.var(axis=0).sum()) or 1)


def _evened(scores: np.ndarray) -> np.ndarray:
    """Far rows pulled in, so that a long tail or a dense core does not count as cohesion."""
    squares = np.sum(scores**2, axis=1, keepdims=True)
    return (scores * inverse(np.sqrt(squares + _LENGTH_FLOOR * squares.mean()))).astype(np.float32)


def _rotated(scores: np.ndarray, patterns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A Gaussian cloud with the same mean and covariance, for each set of observed views."""
    cloud = scores.copy()
    for pattern in np.flatnonzero(np.bincount(patterns) > 2):
        part = scores[rows := patterns == pattern]
        mean = part.mean(axis=0)
        _, lengths, axes = np.linalg.svd(part - mean, full_matrices=False)
        rank = min(len(lengths), len(part) - 1)
        noise = rng.normal(size=(len(part), rank))
        basis = np.linalg.qr(noise - noise.mean(axis=0))[0] * rng.choice([-1, 1], rank)
        cloud[rows] = mean + (basis * lengths[:rank]) @ axes[:rank]
    return cloud


def _parts(points: np.ndarray, centers: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Clusters by points: those that prefer each centre most to its best rival, `sizes` of them."""
    distances = np.sum(centers**2, axis=1)[:, None] - 2 * centers @ points.T
    best, second = np.partition(distances, 1, axis=0)[:2]
    margins = distances - np.where(distances == best, second, best)
    return margins.argsort(axis=1).argsort(axis=1) < sizes[:, None]


def _shares(points: np.ndarray, is_member: np.ndarray) -> tuple[float, float]:
    """The share of members among the members' nearest neighbours, and in their neighbourhoods."""
    rows = np.flatnonzero(is_member)[:_MAX_QUERIES]
    reach = max(int(_NEIGHBORHOOD_SHARE * is_member.sum()), 1)
    distances = np.sum(points**2, axis=1) - 2 * points[rows] @ points.T
    distances[np.arange(len(rows)), rows] = np.inf
    near = distances <= np.partition(distances, reach - 1, axis=1)[:, [reach - 1]]
    wide = near[:, is_member].sum(axis=1) / near.sum(axis=1)
    return is_member[distances.argmin(axis=1)].mean(), wide.mean()


def _p_values(cohesion: np.ndarray, nulls: np.ndarray) -> np.ndarray:
    """A t test of one value against the clouds'. The arcsine evens out the variance near 1."""
    cohesion, nulls = (np.arcsin(np.clip(x, -1, 1)) for x in (cohesion, nulls))
    error = nulls.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(nulls))
    return stats.t.sf((cohesion - nulls.mean(axis=0)) / np.maximum(error, 1e-3), len(nulls) - 1)
