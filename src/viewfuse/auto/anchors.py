"""Stage 5: settle the borders between clusters with one anchor per cluster."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from viewfuse.auto.weights import cluster_links
from viewfuse.core.graphs import inverse

# The covariance is estimated from few samples per dimension, so it is pulled toward a sphere.
_SHRINKAGE = 0.3
# A cluster with no link to the sample counts as having this share, so the graph has no veto.
_VOTE_FLOOR = 0.01
_VOTE_POWER = 2
_MAX_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Anchors:
    """Half the squared Mahalanobis distance to each anchor, negated, as a linear function."""

    directions: np.ndarray
    offsets: np.ndarray

    def scores(self, points: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """Log odds of the clusters: the neighbours' votes are the prior, the anchors the evidence."""
        prior = _VOTE_POWER * np.log(votes + _VOTE_FLOOR)
        return points @ self.directions + self.offsets + prior


def vote_shares(links: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Entry (i, c): the share of row i's links that lead into cluster c."""
    votes = cluster_links(links, labels)
    return votes * inverse(votes.sum(axis=1, keepdims=True))


def fit_anchors(points: np.ndarray, labels: np.ndarray) -> Anchors:
    """Anchors at the clusters' means, and a metric that discounts variation within clusters."""
    sizes = np.bincount(labels)
    members = sparse.csr_array((1 / sizes[labels], (labels, np.arange(len(labels)))))
    means = members @ points
    residuals = points - means.astype(points.dtype)[labels]
    within = (residuals.T @ residuals).astype(np.float64) / len(points)
    within[np.diag_indices_from(within)] += _SHRINKAGE * np.trace(within) / len(within) + 1e-6
    directions = linalg.solve(within, means.T, assume_a="pos")
    return Anchors(directions, -0.5 * np.einsum("cd,dc->c", means, directions))


def refine(points: np.ndarray, graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Alternate between anchors and labels. No cluster is allowed to empty."""
    for _ in range(_MAX_ROUNDS):
        moved = (
            fit_anchors(points, labels).scores(points, vote_shares(graph, labels)).argmax(axis=1)
        )
        if np.array_equal(moved, labels) or len(np.unique(moved)) <= labels.max():
            break
        labels = moved
    return labels
