"""The AutoCluster estimator."""

from typing import Any

import numpy as np
import pandas as pd

from viewfuse.auto import evidence, pipeline, structure
from viewfuse.auto.anchors import fit_anchors, vote_shares
from viewfuse.auto.assign import Placement, Reference, confidence, linked_space
from viewfuse.auto.spaces import (
    Projection,
    fit_projection,
    graph_space,
    strongest_links,
    undirected,
)
from viewfuse.auto.weights import separation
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
    """DOC"""

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        view_weights: Any = None,
        scaling: Any = "auto",
        n_components: Any = "auto",
        n_neighbors: int | str = "auto",
        diffusion_time: float | str = "auto",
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
        check_number("n_neighbors", self.n_neighbors, low=1, integer=True, also=["auto"])
        check_number("diffusion_time", self.diffusion_time, low=0, also=["auto"])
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
        settings = pipeline.Settings(
            given,
            self.max_clusters,
            weights,
            None if self.n_neighbors == "auto" else int(self.n_neighbors),
            None if self.diffusion_time == "auto" else float(self.diffusion_time),
            self.refine,
            self.device,
            seed,
        )
        self.candidates_, excess = None, None
        if given is None:
            given, self.candidates_, excess = pipeline.choose_count(reduced, settings)
        found = pipeline.cluster(reduced, given, settings)

        self.labels_ = number_by_size(found.cut.labels[position])[0]
        labels = self.labels_[self._rows]
        sure = confidence(vote_shares(found.graph, labels), labels)
        self.confidence_, self.embedding_ = sure[position], found.cut.embedding[position]
        self._reference = Reference(
            found.views.spaces,
            found.views.weights,
            found.joined,
            (found.sizes.per_view, found.sizes.joint),
            fit_anchors(found.joined, labels) if self.refine else None,
            Placement(labels, sure, found.cut.embedding),
        )
        self._explain(distinct, matrices, found, labels, rng)
        self.choices_ = self._choices(distinct, reduced, found, excess)
        self._warn(distinct, found, excess)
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
                if view.kind == "graph":
                    links = undirected(strongest_links(view))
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
        self.stability_ = evidence.stability(found.graph, labels, self.n_resamples, rng)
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
        excess: float | None,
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
            "diffusion_time": found.cut.time,
            "structure": excess,
        }

    def _warn(self, data: Views, found: pipeline.Clustering, excess: float | None) -> None:
        n_clusters = found.cut.labels.max() + 1
        if excess is not None and excess <= structure.THRESHOLD:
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
            if projection is None:
                links = strongest_links(view)[:, self._rows]
                spaces.append(linked_space(links, reference.spaces[v]))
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
