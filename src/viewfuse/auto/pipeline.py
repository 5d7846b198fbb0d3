"""AutoCluster's stages in order: arrays in, a named result out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from viewfuse.auto import structure
from viewfuse.auto.anchors import refine
from viewfuse.auto.count import rank_candidates
from viewfuse.auto.fusion import (
    Sizes,
    fuse,
    join_spaces,
    mean_graph,
    neighborhood_sizes,
    space_graph,
)
from viewfuse.auto.partition import Cut, cut_graph, graph_spectrum, join_pieces
from viewfuse.auto.spaces import Space, make_space, side_by_side
from viewfuse.auto.weights import corroboration, measure_agreement, support_weights
from viewfuse.core.graphs import normalize_graph, smooth
from viewfuse.core.kmeans import number_by_size
from viewfuse.progress import stage

# While the number of clusters is open, neighbourhoods are sized for this many.
PROVISIONAL_CLUSTERS = 8
# A view that counts for nothing still places the samples that have no other.
_LAST_RESORT = 1e-3


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters that the stages need. None means choose from the data."""

    n_clusters: int | None
    max_clusters: int
    weights: np.ndarray | None
    n_neighbors: int | None
    diffusion_time: float | None
    refine: bool
    device: str | None
    seed: int


class ReducedView(NamedTuple):
    """A view's space; its coordinates before rows were squeezed; its links if it is a graph."""

    space: Space
    scores: np.ndarray
    links: sparse.csr_array | None


class Weighed(NamedTuple):
    """The views' final spaces and neighbour graphs, their weights and how far they agree."""

    spaces: list[Space]
    graphs: list[sparse.csr_array]
    weights: np.ndarray
    agreement: np.ndarray


class Clustering(NamedTuple):
    """Everything that the stages found."""

    views: Weighed
    sizes: Sizes
    joined: np.ndarray
    graph: sparse.csr_array
    cut: Cut
    n_pieces: int


def choose_count(
    views: Sequence[ReducedView], settings: Settings
) -> tuple[int, pd.DataFrame, float]:
    """The number of clusters, the ranked candidates, and the evidence that there are any."""
    n_samples = len(views[0].scores)
    provisional = min(PROVISIONAL_CLUSTERS, max(n_samples // 10, 1) + 1)
    sizes = neighborhood_sizes(n_samples, provisional, settings.n_neighbors)
    weighed = weigh_views(views, provisional, sizes, settings)
    graph = _fuse(weighed, sizes, settings)[1]
    most = max(min(settings.max_clusters, n_samples // 4), 2)
    candidates = rank_candidates(graph, most, np.random.default_rng(settings.seed))
    excess = structure.excess_structure(_joined_scores(views, weighed), settings.seed)
    found = excess > structure.THRESHOLD and len(candidates) > 0
    return int(candidates.n_clusters[0]) if found else 1, candidates, excess


def cluster(views: Sequence[ReducedView], n_clusters: int, settings: Settings) -> Clustering:
    """Weigh the views, fuse them into one graph, cut it, and settle the borders."""
    rng = np.random.default_rng(settings.seed)
    sizes = neighborhood_sizes(len(views[0].scores), n_clusters, settings.n_neighbors)
    weighed = weigh_views(views, n_clusters, sizes, settings)
    joined, graph = _fuse(weighed, sizes, settings)
    with stage("Cutting the graph"):
        spectrum = graph_spectrum(graph, n_clusters, rng)
        cut = cut_graph(graph, spectrum, n_clusters, rng, time=settings.diffusion_time)
        n_pieces, pieces = connected_components(graph, directed=False)
        if n_pieces > n_clusters:
            labels = join_pieces(pieces, joined, n_clusters)
        else:
            labels = refine(joined, graph, cut.labels) if settings.refine else cut.labels
    cut = cut._replace(labels=number_by_size(labels)[0])
    return Clustering(weighed, sizes, joined, graph, cut, n_pieces)


def weigh_views(
    views: Sequence[ReducedView], n_clusters: int, sizes: Sizes, settings: Settings
) -> Weighed:
    """Drop the views that no other bears out, then mark down those that lag far behind."""
    spaces = [view.space for view in views]
    graphs = [
        space_graph(view.space, sizes.per_view, settings.device)
        if view.links is None
        else normalize_graph(view.links)
        for view in views
    ]
    agreement = measure_agreement(spaces, graphs)
    learn = settings.weights is None and len(views) > 1
    weights = np.ones(len(views)) if settings.weights is None else settings.weights.copy()
    if learn:
        weights = corroboration(agreement.z)
        if weights.max() < 1:
            # With no witness, a view has to show groups on its own.
            scores = [view.scores[view.space.observed] for view in views]
            own = structure.structured_views(scores, settings.seed)
            weights = np.maximum(weights, own) if own.any() else np.ones(len(views))

    is_graph = np.array([view.links is not None for view in views])
    features = weights * ~is_graph
    # How alike in the features the samples are that each graph links.
    relevance = np.maximum(agreement.share @ features, 0) * is_graph
    relevance *= (agreement.z * (features > 0)).max(axis=1) > 5
    for g in np.flatnonzero(is_graph):
        if relevance[g] > 0:
            joined = side_by_side([view.space for view in views], features)
            joined = joined[:, joined.any(axis=0)]
            spaces[g] = make_space(smooth(joined, views[g].links), spaces[g].observed)
        graphs[g] = space_graph(spaces[g], sizes.per_view, settings.device)
    if learn and relevance.any():
        weights = np.where(is_graph, weights * (relevance / relevance.max()) ** 4, weights)

    if learn and np.count_nonzero(weights) > 1 and n_clusters > 1:
        rng = np.random.default_rng(settings.seed)
        first = mean_graph(graphs, weights)
        spectrum = graph_spectrum(first, n_clusters, rng, tol=1e-2)
        labels = cut_graph(first, spectrum, n_clusters, rng, quick=True).labels
        weights = weights * support_weights(graphs, labels)

    observed = np.column_stack([space.observed for space in spaces])
    needed = observed[observed @ weights == 0].any(axis=0)
    weights = np.where(needed, _LAST_RESORT * weights.max(), weights)
    mutual = np.clip((agreement.share + agreement.share.T) / 2, 0, 1)
    return Weighed(spaces, graphs, weights / weights.sum(), mutual)


def _fuse(views: Weighed, sizes: Sizes, settings: Settings) -> tuple[np.ndarray, sparse.csr_array]:
    used = np.flatnonzero(views.weights)
    per_view = mean_graph([views.graphs[v] for v in used], views.weights[used])
    joined = join_spaces([views.spaces[v] for v in used], views.weights[used], per_view)
    return joined, fuse(per_view, joined, sizes.joint, settings.device)


def _joined_scores(views: Sequence[ReducedView], weighed: Weighed) -> np.ndarray:
    """The views side by side without any step that could itself make one cloud look like two."""
    used = np.flatnonzero(weighed.weights)
    per_view = mean_graph(weighed.graphs, weighed.weights)
    spaces = [Space(views[v].scores, views[v].space.observed) for v in used]
    return join_spaces(spaces, weighed.weights[used], per_view)
