"""The AutoCluster estimator."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.auto import evidence, pipeline, structure
from viewfuse.auto.anchors import fit_anchors
from viewfuse.auto.assign import Placement, Reference, confidence, linked_space
from viewfuse.auto.fusion import Sizes
from viewfuse.auto.links import separation, vote_shares
from viewfuse.auto.spaces import (
    Projection,
    fit_projection,
    graph_space,
    is_network,
    links_of,
    undirected,
)
from viewfuse.base import MultiViewClusterer, check_choice, check_number
from viewfuse.base.screening import induced_graph
from viewfuse.base.settings import per_view
from viewfuse.core.copies import sample_hashes
from viewfuse.core.device import check_device
from viewfuse.core.graphs import inverse
from viewfuse.core.kmeans import number_by_size
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import InputError, warn
from viewfuse.progress import stage
from viewfuse.views import Views
from viewfuse.views.convert import Widths

# Sparse rows are mostly noise, and are best cut to few components. Dense rows bear more.
_SPARSE_COMPONENTS, _DENSE_COMPONENTS = 30, 64


class AutoCluster(MultiViewClusterer):
    """Multi-view clustering that makes its own choices from the data. The default method.

    Each view is scaled by its kind and reduced to its leading components. Views are weighted by how
    far the others bear them out. Their neighbour graphs are fused and diffused, as in SDSNE, and
    several cuts vote. Finally each cluster gets one anchor that all views share, as in MAGIC, and
    the anchors settle the borders. Samples may lack views or cells.

    Memory is linear in the samples, and time is that of the neighbour searches.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        With "auto" the result may be a single cluster, which means that there is no structure.
    view_weights : list, or dict by view name, optional
        Fixes the weights. A weight of 0 leaves the view out.
    scaling : str, or a list or dict of one per view, default="auto"
        A key of `viewfuse.scaling.RECIPES`.
    n_components : int or "auto", or a list or dict of one per view, default="auto"
        How many components of a view are kept.
    n_neighbors : int, pair of int or "auto", default="auto"
        Neighbours in the local and in the broad graph.
    diffusion_time : float, pair of float or "auto", default="auto"
        Steps of diffusion on the local and on the broad graph.
    refine : bool, default=True
        Whether anchors settle the borders.
    max_clusters : int, default=30
        The largest number of clusters that "auto" considers.
    n_resamples : int, default=5
        How many resamples `stability_` rests on. With 0 it is NaN.
    views : list of int, or dict of int by name, optional
        The widths of the views when `X` is one wide matrix.
    device : str, optional
        A torch device, such as "cuda", for the neighbour searches.
    random_state : int, Generator or None

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Clusters are numbered from 0, the largest first.
    n_clusters_ : int
    embedding_ : ndarray of shape (n_samples, n_dimensions)
        The diffusion map, with rows of unit length.
    view_weights_ : ndarray of shape (n_views,)
    confidence_ : ndarray of shape (n_samples,)
        The share of a sample's links, in all views, that lead into its own cluster. It ranks
        samples; it is not a probability.
    stability_ : ndarray of shape (n_clusters,)
        Mean Jaccard overlap of each cluster with its best match in a resample. Above 0.8 is
        stable, and below 0.6 the cluster dissolves.
    separation_ : DataFrame, clusters by views
        How well each view alone sets each cluster apart: 0 is chance and 1 is completely.
    agreement_ : DataFrame, views by views
        How alike in one view the neighbours of the other are: 0 is chance and 1 is as its own.
    markers_ : DataFrame with columns cluster, view, feature, effect
        Per cluster and view, the ten features whose mean differs most from the other samples', in
        standard deviations of the scaled feature. Unnamed features are numbered from 0.
    candidates_ : DataFrame or None
        With "auto", the evidence for each number of clusters, the best first.
    choices_ : dict
        Every automatic choice under the name of the parameter that overrides it.
    structure_ : float or None
        With "auto", how many times more cheaply the samples can be cut apart than a single cloud.

    Examples
    --------
    >>> from viewfuse.datasets import make_planted
    >>> model = AutoCluster(random_state=0).fit(make_planted(300, 4))
    >>> model.n_clusters_
    4
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        view_weights: Any = None,
        scaling: Any = "auto",
        n_components: Any = "auto",
        n_neighbors: Any = "auto",
        diffusion_time: Any = "auto",
        refine: bool = True,
        max_clusters: int = 30,
        n_resamples: int = 5,
        views: Widths = None,
        device: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.view_weights = view_weights
        self.scaling = scaling
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.diffusion_time = diffusion_time
        self.refine = refine
        self.max_clusters = max_clusters
        self.n_resamples = n_resamples
        self.views = views
        self.device = device
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        """The clusters of new samples, which may lack views.

        A graph view needs a column for each fitted sample: it holds the links to those.
        """
        return self._place(self._new_views(X)).labels

    def predict_confidence(self, X: Any) -> np.ndarray:
        """The confidence in each label that `predict` gives, as in `confidence_`."""
        return self._place(self._new_views(X)).confidence

    def _check_settings(self) -> None:
        for size in _local_and_broad("n_neighbors", self.n_neighbors) or ():
            check_number("n_neighbors", size, low=1, integer=True, also=["auto"])
        for time in _local_and_broad("diffusion_time", self.diffusion_time) or ():
            check_number("diffusion_time", time, low=0, also=["auto"])
        check_choice("refine", self.refine, [True, False])
        check_number("max_clusters", self.max_clusters, low=2, integer=True)
        check_number("n_resamples", self.n_resamples, low=0, integer=True)
        check_device(self.device)

    def _check_n_clusters(self, n_samples: int) -> None:
        check_number("n_clusters", self.n_clusters, low=1, integer=True, also=["auto"])
        if self.n_clusters != "auto":
            super()._check_n_clusters(n_samples)

    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        seed = int(rng.integers(2**31 - 1))
        # Copies would be each other's only neighbours, so one of each is fitted. Their order is
        # that of their hashes, which makes the order of the input irrelevant.
        hashes = _hashes(data)
        self._hashes, self._rows, position = np.unique(
            hashes, return_index=True, return_inverse=True
        )
        distinct = data[self._rows]
        distinct = distinct.with_views(
            induced_graph(view, distinct.sample_ids) if view.kind == "graph" else view
            for view in distinct.views
        )
        matrices = self._scale(distinct)
        given = None if self.n_clusters == "auto" else min(int(self.n_clusters), len(distinct))
        reduced = self._reduce(distinct, matrices, given or 1, seed)
        sizes = _local_and_broad("n_neighbors", self.n_neighbors)
        settings = pipeline.Settings(
            given,
            self.max_clusters,
            weights,
            None if sizes is None else Sizes(*map(int, sizes)),
            _local_and_broad("diffusion_time", self.diffusion_time),
            self.refine,
            self.device,
            seed,
        )
        self.candidates_, self.structure_ = None, None
        if given is None:
            given, self.candidates_, self.structure_ = pipeline.choose_count(reduced, settings)
        found = pipeline.cluster(reduced, given, settings)

        self.labels_ = number_by_size(found.cut.labels[position])[0]
        labels = self.labels_[self._rows]
        sure = confidence(vote_shares(found.fused.broad, labels), labels)
        self.confidence_, self.embedding_ = sure[position], found.cut.embedding[position]
        self._reference = Reference(
            found.views.spaces,
            found.views.weights,
            found.fused.joined,
            (found.sizes.local, found.sizes.broad),
            fit_anchors(found.fused.joined, labels) if self.refine else None,
            Placement(labels, sure, found.cut.embedding),
        )
        self._explain(distinct, matrices, found, labels, rng)
        self.choices_ = self._choices(distinct, reduced, found)
        self._warn(distinct, found)
        return found.views.weights

    def _reduce(
        self, data: Views, matrices: list[ScaledMatrix], n_clusters: int, seed: int
    ) -> list[pipeline.ReducedView]:
        names = [schema.name for schema in self._schemas]
        wanted = per_view("n_components", self.n_components, names, default="auto")
        self._projections: list[Projection | None] = []
        reduced = []
        with stage("Reducing the views", len(matrices)) as advance:
            for view, matrix, v in zip(data.views, matrices, self._in_use, strict=True):
                check_number("n_components", wanted[v], low=1, integer=True, also=["auto"])
                usual = (
                    _SPARSE_COMPONENTS if view.kind in ("sparse", "graph") else _DENSE_COMPONENTS
                )
                rank = max(usual, n_clusters) if wanted[v] == "auto" else wanted[v]
                if is_network(view):
                    links = undirected(links_of(view))
                    if links.nnz == 0:
                        raise InputError(f"{view.title} links no sample to another. Leave it out.")
                    space = graph_space(links, rank, seed)
                    self._projections.append(None)
                    reduced.append(pipeline.ReducedView(space, space.points, links))
                else:
                    projection = fit_projection(matrix, rank, seed)
                    scores = matrix.dot(projection.axes.astype(matrix.dtype))
                    scores = (scores * inverse(matrix.row_scale)[:, None]).astype(np.float32)
                    self._projections.append(projection)
                    reduced.append(pipeline.ReducedView(projection.apply(matrix), scores, None))
                advance()
        return reduced

    def _explain(
        self,
        data: Views,
        matrices: list[ScaledMatrix],
        found: pipeline.Clustering,
        labels: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.stability_ = evidence.stability(found.fused.local, labels, self.n_resamples, rng)
        shares = [np.clip(separation(graph, labels), 0, 1) for graph in found.views.graphs]
        self.separation_ = pd.DataFrame(np.transpose(shares), columns=data.names)
        self.separation_.index.name = "cluster"
        self.agreement_ = pd.DataFrame(found.views.agreement, data.names, data.names)
        self.agreement_.index.name = "view"
        tables = [
            evidence.markers(view, matrix, labels)
            for view, matrix in zip(data.views, matrices, strict=True)
            if view.kind != "graph"
        ] or [pd.DataFrame(columns=["cluster", "view", "feature", "effect"])]
        self.markers_ = pd.concat(tables).sort_values("cluster", kind="stable", ignore_index=True)

    def _choices(
        self,
        data: Views,
        reduced: list[pipeline.ReducedView],
        found: pipeline.Clustering,
    ) -> dict[str, Any]:
        weights = dict.fromkeys((schema.name for schema in self._schemas), 0.0)
        return {
            "n_clusters": int(found.cut.labels.max()) + 1,
            "scaling": self.scaling_,
            "n_components": {
                name: view.scores.shape[1] for name, view in zip(data.names, reduced, strict=True)
            },
            "view_weights": weights
            | dict(zip(data.names, found.views.weights.tolist(), strict=True)),
            "n_neighbors": list(found.sizes),
            "diffusion_time": found.cut.times,
        }

    def _warn(self, data: Views, found: pipeline.Clustering) -> None:
        n_clusters = found.cut.labels.max() + 1
        if self.structure_ is not None and self.structure_ <= structure.THRESHOLD:
            warn(
                "There is no structure: the samples fall apart no more readily than a single cloud "
                "would, so all are in one cluster. To split them anyway, give a number of clusters."
            )
        elif found.n_pieces > n_clusters:
            warn(
                f"The samples fall into {found.n_pieces} groups that have nothing to do with each "
                f"other, but {n_clusters} clusters were asked for. The nearest groups were joined, "
                f"and none was split. Ask for {found.n_pieces} clusters to see them all."
            )
        for view, weight in zip(data.views, found.views.weights, strict=True):
            if weight == 0:
                warn(
                    f"{view.title} gets weight 0: it agrees with the other views no more than "
                    "noise would. Set view_weights to make it count."
                )

    def _place(self, data: Views) -> Placement:
        reference = self._reference
        spaces = []
        for v, view in enumerate(data.views):
            projection = self._projections[v]
            if view.kind == "graph":
                view = replace(view, values=view.values[:, self._rows])
            if projection is None:
                spaces.append(linked_space(links_of(view), reference.spaces[v]))
            else:
                spaces.append(projection.apply(self._scalers[v].transform(view)))
        placed = reference.place(spaces, self.device)
        # A copy of a fitted sample is that sample.
        twins = pd.Index(self._hashes).get_indexer(_hashes(data))
        for new, fitted in zip(placed, reference.fitted, strict=True):
            new[twins >= 0] = fitted[twins[twins >= 0]]
        if lost := np.sum(~placed.embedding.any(axis=1) & (twins < 0)):
            warn(
                f"{lost:,} sample(s) have data only in views of weight 0, or no link to a fitted "
                "sample. They are put in the largest cluster, with confidence 0."
            )
        return placed


def _hashes(data: Views) -> np.ndarray:
    return sample_hashes((view.values, view.observed) for view in data.views)


def _local_and_broad(name: str, value: Any) -> list[Any] | None:
    """A setting that is "auto" (None), one value for both graphs, or one for each."""
    if np.ndim(value) == 0:
        return None if value == "auto" else [value, value]
    if len(value) != 2 or "auto" in list(value):
        raise InputError(
            f"{name} must be 'auto', one number, or two: for the local and for the broad graph."
        )
    return list(value)
