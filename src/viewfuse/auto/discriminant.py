"""Shrinkage LDA for many labellings of the same points, each sample judged without itself."""

import numpy as np
from scipy import sparse

from viewfuse.core.kmeans import cluster_means
from viewfuse.core.linalg import inverse_root
from viewfuse.core.vote import vote_shares

# The covariance is pulled toward a sphere: by this much, and more when samples are few.
_SHRINKAGE = 0.1
# The neighbours' votes are the prior. Being squared, they stand up to LDA's overconfidence, and a
# cluster without a link to a sample can hardly claim it, which keeps curved clusters whole.
VOTE_POWER = 2
# Added to each vote, so that its logarithm is finite.
VOTE_FLOOR = 1e-4
_MAX_ROUNDS = 10


class Lda:
    """The points, whitened by their total covariance.

    The covariance within clusters is the total less that of the clusters' means, so a labelling
    costs one product and a system of its own size.

    `noise` is the variance per column that is no structure, and sets the size of the shrinkage.
    """

    def __init__(self, points: np.ndarray, mass: np.ndarray, noise: float) -> None:
        self.mass, shares = mass, mass / mass.sum()
        centred = points - shares @ points
        self.ridge = (_SHRINKAGE + points.shape[1] / len(points)) * noise + 1e-6
        total = (centred.T * shares) @ centred + self.ridge * np.eye(points.shape[1])
        self.points = centred @ inverse_root(total)
        self._leverages = np.minimum((1 + np.sum(self.points**2, axis=1)) / mass.sum(), 0.99)

    def scores(self, labels: np.ndarray) -> np.ndarray:
        """Each sample's log density under each cluster, up to a constant, when it is left out.

        With more columns than samples per cluster, LDA would confirm any labels. It is a regression
        on the clusters' indicators, so leaving a sample out has a closed form.
        """
        priors = np.bincount(labels, self.mass) / self.mass.sum()
        means = cluster_means(self.points, labels, self.mass)
        fitted = self.points @ means.T + 1
        fitted[np.arange(len(labels)), labels] -= self._leverages / priors[labels]
        fitted /= (1 - self._leverages)[:, None]
        gram = means @ means.T
        mixing = np.linalg.inv(np.eye(len(gram)) - priors[:, None] * gram)
        return (fitted - 1) @ mixing - np.einsum("ij,ji->i", gram, mixing) / 2

    def likelihood(self, labels: np.ndarray) -> float:
        """Up to a constant, the mean log probability of the points and their labels."""
        priors = np.bincount(labels, self.mass) / self.mass.sum()
        means = cluster_means(self.points, labels, self.mass)
        within = np.eye(len(priors)) - priors[:, None] * (means @ means.T)
        return float(priors @ np.log(priors) - np.linalg.slogdet(within)[1] / 2)

    def refine(
        self, labels: np.ndarray, graph: sparse.csr_array | None, n_rounds: int = _MAX_ROUNDS
    ) -> np.ndarray:
        """Settle the borders by turns of LDA and the neighbours' votes. No cluster may empty.

        Without a graph, the prior is the clusters' sizes, as in a Gaussian mixture.
        """
        n_clusters, before = labels.max() + 1, labels
        for _ in range(n_rounds):
            if graph is None:
                prior = np.log(np.bincount(labels, self.mass))
            else:
                prior = VOTE_POWER * np.log(vote_shares(graph, labels) + VOTE_FLOOR)
            moved = (self.scores(labels) + prior).argmax(axis=1)
            settled = np.array_equal(moved, labels) or np.array_equal(moved, before)
            if settled or not np.bincount(moved, minlength=n_clusters).all():
                break
            before, labels = labels, moved
        return labels
