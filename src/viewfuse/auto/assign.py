"""Place new samples among the fitted ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from viewfuse.auto.anchors import Anchors, fit_anchors
from viewfuse.auto.fusion import complete
from viewfuse.auto.pipeline import Clustering
from viewfuse.auto.spaces import Space, side_by_side
from viewfuse.core.graphs import inverse, query_links, vote_shares
from viewfuse.core.kmeans import unit_rows
from viewfuse.core.search import NeighborSearch

# When most samples are assigned rather than fitted, searching for them is most of the work.
_THINNED_SAMPLES, _LARGEST_STEP = 2500, 4


class Placement(NamedTuple):
    """Per sample: its cluster, the confidence in that, and its place in the embedding."""

    labels: np.ndarray
    confidence: np.ndarray
    embedding: np.ndarray


@dataclass(frozen=True, eq=False)
class Reference:
    """The fitted samples, with all that is needed to link new ones to them as they were linked.

    Only every `step`-th is searched, for as many times fewer neighbours. Those reach as far.
    """

    spaces: list[Space]
    weights: np.ndarray
    joined: np.ndarray
    n_neighbors: int
    step: int
    anchors: Anchors | None
    fitted: Placement

    def place(self, spaces: Sequence[Space], search: NeighborSearch) -> Placement:
        """Let the neighbours in each view and in the joined views vote, and the anchors decide."""
        used = np.flatnonzero(self.weights).tolist()
        per_view = _row_shares(
            sum(self.weights[v] * self._links(spaces[v], self.spaces[v], search) for v in used)
        )
        completed = [complete(spaces[v], per_view, self.spaces[v]) for v in used]
        joined = side_by_side(completed, self.weights[used])
        known = Space(self.joined, np.ones(len(self.joined), dtype=bool))
        informed = np.diff(per_view.indptr) > 0
        joint = self._links(Space(joined, informed), known, search)
        links = per_view + joint

        votes = vote_shares(links, self.fitted.labels)
        scores = votes if self.anchors is None else self.anchors.scores(joined, votes)
        # Cluster 0 is the largest, and the best guess for a sample about which nothing is known.
        labels = np.where(informed, scores.argmax(axis=1), 0)
        embedding = unit_rows(links @ self.fitted.embedding).astype(np.float32)
        return Placement(labels, confidence(votes, labels), embedding)

    def _links(self, new: Space, fitted: Space, search: NeighborSearch) -> sparse.csr_array:
        shape = (len(new.observed), len(fitted.observed))
        if not new.observed.any():
            return sparse.csr_array(shape, dtype=np.float32)
        rows, columns = np.flatnonzero(new.observed), np.flatnonzero(fitted.observed)[:: self.step]
        k = max(self.n_neighbors // self.step, 1)
        found = search(fitted.points[columns], k, queries=new.points[rows]).indices
        return _row_shares(query_links(found, rows, columns, shape))


def make_reference(
    found: Clustering, labels: np.ndarray, with_anchors: bool, *, thin: bool
) -> Reference:
    """What is kept of a clustering, under the given numbering of its clusters."""
    sure = confidence(vote_shares(found.fused.local, labels), labels) * found.views.informed
    return Reference(
        found.views.spaces,
        found.views.weights,
        found.fused.joined,
        found.sizes.local,
        int(np.clip(len(labels) // _THINNED_SAMPLES, 1, _LARGEST_STEP)) if thin else 1,
        fit_anchors(found.fused.joined, labels) if with_anchors else None,
        Placement(labels, sure, found.cut.embedding),
    )


def confidence(votes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The share of a sample's links that lead into its own cluster."""
    return np.clip(votes[np.arange(len(labels)), labels].astype(np.float64), 0, 1)


def linked_space(links: sparse.csr_array, fitted: Space) -> Space:
    """For a graph view: each new sample at the mean place of the fitted samples it is linked to."""
    nowhere = np.zeros((links.shape[0], fitted.points.shape[1]), dtype=np.float32)
    return complete(Space(nowhere, np.zeros(len(nowhere), dtype=bool)), links, fitted)


def _row_shares(links: sparse.csr_array) -> sparse.csr_array:
    shares = sparse.diags_array(inverse(links.sum(axis=1))) @ links
    return sparse.csr_array(shares, dtype=np.float32)
