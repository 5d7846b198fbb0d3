"""How much each view counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from viewfuse.auto.components import ReducedView
from viewfuse.auto.space import Space
from viewfuse.auto.structure import has_gap, has_own_groups
from viewfuse.core.linalg import inverse

# Agreement begins to count at this many standard errors above chance.
_CHANCE_Z = 2.5
# From this many it counts fully.
CERTAIN_Z = 5.0
# A view of weight 0 gets this share of the largest weight if some samples have no other view.
_LAST_RESORT_WEIGHT = 1e-3


class Agreement(NamedTuple):
    """Entry (u, v): how alike in view v the samples are that view u calls neighbours.

    `share` is 1 if they are as alike as v's own neighbours and 0 if no more than strangers.
    `z` is the same in standard errors of what shuffling one view's samples would give.
    """

    share: np.ndarray
    z: np.ndarray

    @property
    def corroboration(self) -> np.ndarray:
        """From 0 to 1 for each view: how surely some other view agrees with it. Noise has 0."""
        mutual = (self.z + self.z.T) / 2
        np.fill_diagonal(mutual, 0)
        return np.clip((mutual.max(axis=1) - _CHANCE_Z) / (CERTAIN_Z - _CHANCE_Z), 0, 1)


def link_correlation(
    graph: sparse.csr_array, space: Space, mass: np.ndarray | None = None
) -> tuple[float, float]:
    """The correlation in a space between linked samples, and the same in standard errors.

    Among a few yes/no answers every pattern occurs, and only their `mass` shows a dependence.
    """
    both = space.observed & (np.diff(graph.indptr) > 0)
    graph = graph if both.all() else graph[both][:, both]
    if graph.nnz == 0:
        return 0.0, 0.0
    counts = (np.ones(len(both)) if mass is None else mass)[both].astype(np.float32)
    points = space.points[both] - counts @ space.points[both] / counts.sum()
    weighted = points * counts[:, None]
    covariance = weighted.T @ points / counts.sum()
    total, variance = float(counts @ (graph @ counts)), np.trace(covariance)
    # Centring makes strangers slightly unlike each other.
    chance = -variance / max(counts.sum() - 1, 1)
    excess = np.sum(weighted * (graph @ weighted), dtype=np.float64) / total - chance
    error = np.linalg.norm(covariance) * np.sqrt(2 * counts @ (graph.power(2) @ counts)) / total
    return (excess / variance, excess / error) if error > 0 else (0.0, 0.0)


def measure_agreement(
    spaces: Sequence[Space], graphs: Sequence[sparse.csr_array], mass: np.ndarray
) -> Agreement:
    """Compare every pair of views on the samples that have both."""
    found = np.array(
        [[link_correlation(graph, space, mass) for space in spaces] for graph in graphs]
    )
    return Agreement(found[..., 0] * inverse(found[..., 0].diagonal()), found[..., 1])


def learn_weights(
    views: Sequence[ReducedView], agreement: Agreement, relevance: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    """From 0 to 1 for each view. Views that bear each other out count alike.

    Weights in proportion to agreement would hand everything to two views that are near copies.
    A view that no other bears out counts if it has groups of its own, unless those that agree have
    other groups: it would only cut across them. The same holds for a network of `relevance` 0,
    whose linked samples are unlike in the tables.
    """
    if relevance.any() and not relevance.all():
        kept = np.flatnonzero(relevance).tolist()
        among = Agreement(*(part[np.ix_(kept, kept)] for part in agreement))
        weights = np.zeros(len(views))
        weights[kept] = learn_weights([views[v] for v in kept], among, relevance[kept], mass)
        if has_own_groups([views[v] for v in np.flatnonzero(weights).tolist()], mass):
            return weights
    return _support(views, agreement, mass) * np.where(relevance > 0, relevance, 1)


def _support(views: Sequence[ReducedView], agreement: Agreement, mass: np.ndarray) -> np.ndarray:
    support = agreement.corroboration
    sure = support == 1
    if sure.all() or len(views) == 1:
        return np.ones(len(views))
    if not sure.any():
        own = np.array([has_own_groups([view], mass) for view in views])
        return np.maximum(support, own) if own.any() else np.ones(len(views))
    own = np.array([not s and has_gap([view], mass) for view, s in zip(views, sure, strict=True)])
    if own.any() and not has_own_groups([views[v] for v in np.flatnonzero(sure).tolist()], mass):
        return own.astype(np.float64)
    return support


def with_last_resorts(weights: np.ndarray, spaces: Sequence[Space]) -> np.ndarray:
    """Weights that sum to 1 and leave no sample without a view."""
    observed = np.column_stack([space.observed for space in spaces])
    needed = observed[observed @ weights == 0].any(axis=0)
    weights = np.where(needed, _LAST_RESORT_WEIGHT * weights.max(), weights)
    return weights / weights.sum()
