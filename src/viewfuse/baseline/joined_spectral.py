"""Spectral clustering of the nearest neighbours in the joined views."""

from typing import Any, Self

import numpy as np
from sklearn.cluster import k_means
from sklearn.manifold import spectral_embedding
from sklearn.neighbors import kneighbors_graph

from viewfuse.base import MultiViewClusterer, check_choice, check_number
from viewfuse.baseline.side_by_side import (
    SOLVERS,
    join_columns,
    join_components,
    learn_joining,
    sklearn_seed,
)
from viewfuse.core.duplicates import drop_duplicates
from viewfuse.core.graphs import neighbor_graph
from viewfuse.core.kmeans import number_by_size
from viewfuse.core.neighbors import nearest_neighbors, neighborhood_size
from viewfuse.graph.cut import cut_graph
from viewfuse.graph.view_graphs import single_graph
from viewfuse.progress import stage
from viewfuse.views import Views
from viewfuse.views.convert import Widths


def sklearn_spectral(
    points: Any, n_clusters: int, n_neighbors: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The steps of scikit-learn's ``SpectralClustering``, which does not keep its embedding."""
    state = np.random.RandomState(seed)
    links = kneighbors_graph(points, n_neighbors, include_self=True)
    n_components = min(n_clusters, points.shape[0] - 1)
    embedding = spectral_embedding(
        0.5 * (links + links.T), n_components=n_components, random_state=state, drop_first=False
    )
    labels = k_means(embedding, n_clusters, random_state=state, n_init=10)[1]
    return number_by_size(labels)[0], embedding


class JoinedSpectral(MultiViewClusterer):
    """Spectral clustering of the nearest-neighbour graph of the views side by side.

    Relaxes the normalised cut of one graph, built on ``Σ_v w_v ‖x_i^v − x_j^v‖²`` with fixed
    weights w. It finds groups of any shape, and many multi-view methods fail to beat it, so run it
    beside them. A view of noise counts as much as any other. The exact neighbour search takes
    quadratic time; the graph's memory is linear. Every sample needs every view.

    Parameters
    ----------
    n_clusters : int, default=8
    n_neighbors : int or "auto", default="auto"
        The size of a neighbourhood, the sample itself included. "auto" goes by the mean size of a
        cluster.
    solver : {"components", "sklearn"}, default="components"
        "components" reduces the views as `JoinedKMeans` does, weighs links by 1/√rank and gives
        the embedding rows of length 1. "sklearn" hands all scaled columns to scikit-learn's
        spectral clustering, whose eigensolver can need much more time and memory.
    view_weights : list or dict of float, optional
        The weights w. They are equal by default.
    scaling : str, or one for each view, default="auto"
        How the views are scaled; "auto" goes by the kind of each.
    views : list or dict of int, optional
        The widths of the views, when they come as one wide matrix.
    random_state : int or Generator, optional

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    embedding_ : ndarray of shape (n_samples, n_components)
    view_weights_ : ndarray of shape (n_views,)
    n_neighbors_ : int

    Examples
    --------
    >>> from viewfuse.datasets import make_planted
    >>> JoinedSpectral(3, random_state=0).fit(make_planted(300, 3)).embedding_.shape
    (300, 3)
    """

    _takes_missing_views = False

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int | str = "auto",
        solver: str = "components",
        view_weights: Any = None,
        scaling: Any = "auto",
        views: Widths = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.solver = solver
        self.view_weights = view_weights
        self.scaling = scaling
        self.views = views
        self.random_state = random_state

    @classmethod
    def as_published(cls, n_clusters: int = 8, **overrides: Any) -> Self:
        """scikit-learn's ``SpectralClustering(affinity="nearest_neighbors")``, at its defaults.

        It sees the views in rows of length 1, side by side.
        """
        preset: dict[str, Any] = {"n_neighbors": 10, "solver": "sklearn", "scaling": "unit"}
        return cls(n_clusters, **(preset | overrides))

    def _check_settings(self) -> None:
        check_number("n_neighbors", self.n_neighbors, low=2, integer=True, also=["auto"])
        check_choice("solver", self.solver, SOLVERS)

    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        matrices, kinds = self._scale(data), [view.kind for view in data.views]
        weights = np.full(len(kinds), 1 / len(kinds)) if weights is None else weights
        if self.solver == "sklearn":
            self.n_neighbors_ = neighborhood_size(
                len(data), self.n_clusters, setting=self.n_neighbors
            )
            seed = sklearn_seed(self.random_state, rng)
            with stage("Assigning clusters"):
                self.labels_, self.embedding_ = sklearn_spectral(
                    join_columns(matrices, weights), self.n_clusters, self.n_neighbors_, seed
                )
            return weights
        matrices, distinct = drop_duplicates(matrices)
        self.n_neighbors_ = neighborhood_size(
            len(distinct.rows), self.n_clusters, setting=self.n_neighbors
        )
        reductions = learn_joining(matrices, kinds, self.n_clusters, rng=rng)
        points = join_components(matrices, reductions, weights).astype(np.float32)
        graph = neighbor_graph(nearest_neighbors(points, self.n_neighbors_ - 1).indices)
        built = single_graph(graph, matrices, distinct)
        self.labels_, self.embedding_ = cut_graph(graph, built, self.n_clusters, rng=rng)
        return weights
