"""k-means on the joined views."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans

from viewfuse.base import MappingClusterer, check_choice
from viewfuse.baseline.side_by_side import (
    SOLVERS,
    ViewReduction,
    join_columns,
    join_components,
    learn_joining,
    sklearn_seed,
)
from viewfuse.core.duplicates import drop_duplicates
from viewfuse.core.kmeans import kmeans, nearest_center, number_by_size
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.progress import stage
from viewfuse.views import Views
from viewfuse.views.convert import Widths

_N_INIT = 10


def _join(
    matrices: list[ScaledMatrix], reductions: list[ViewReduction], weights: np.ndarray
) -> Any:
    if reductions:
        return join_components(matrices, reductions, weights)
    return join_columns(matrices, weights)


@dataclass(frozen=True, eq=False)
class CenterPredictor:
    """Joins the views of new samples, and takes the nearest centre."""

    reductions: list[ViewReduction]
    view_weights: np.ndarray
    centers: np.ndarray
    # Whether the embedding is the space that the centres span.
    is_projected: bool = False

    def labels(self, data: Views, preprocessor: Preprocessor) -> np.ndarray:
        points = _join(preprocessor.scale(data), self.reductions, self.view_weights)
        return nearest_center(points, self.centers)

    def embed(self, data: Views, preprocessor: Preprocessor, project: bool) -> np.ndarray:
        points = _join(preprocessor.scale(data), self.reductions, self.view_weights)
        if project:
            return _along_centers(points, self.centers)
        return points.toarray() if sparse.issparse(points) else points


def _along_centers(points: Any, centers: np.ndarray) -> np.ndarray:
    return points @ np.linalg.qr(centers.T)[0]


class JoinedKMeans(MappingClusterer):
    """k-means on the views side by side.

    Minimises ``Σ_v w_v Σ_i ‖x_i^v − c_{y_i}^v‖²`` over the labels y and the centres c, with fixed
    weights w. Use it as a first look, or as the figure that another method has to beat. It finds
    round groups, and a view of noise counts as much as any other. Time and memory are linear in
    the samples. Every sample needs every view.

    Parameters
    ----------
    n_clusters : int, default=8
    solver : {"components", "sklearn"}, default="components"
        "components" first reduces each view to its leading principal components (30 for a sparse
        view, otherwise 64, and at least `n_clusters`). "sklearn" hands all scaled columns to
        scikit-learn's ``KMeans``; sparse views are then not centred. Both keep the best of 10 runs.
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
    embedding_ : ndarray of shape (n_samples, n_columns)
        The points that k-means saw. If those are sparse, their coordinates in the space that the
        centres span, where each has the same nearest centre.
    view_weights_ : ndarray of shape (n_views,)
    inertia_ : float
        The objective, up to a constant factor. "components" counts many duplicates once.

    Examples
    --------
    >>> from viewfuse.datasets import make_planted
    >>> data = make_planted(300, 3)
    >>> model = JoinedKMeans(3, random_state=0).fit(data)
    >>> bool((model.predict(data) == model.labels_).all())
    True
    """

    _takes_missing_views = False

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        solver: str = "components",
        view_weights: Any = None,
        scaling: Any = "auto",
        views: Widths = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.solver = solver
        self.view_weights = view_weights
        self.scaling = scaling
        self.views = views
        self.random_state = random_state

    @classmethod
    def as_published(cls, n_clusters: int = 8, **overrides: Any) -> Self:
        """scikit-learn's ``KMeans(n_init=10)`` on the views in rows of length 1, side by side."""
        preset: dict[str, Any] = {"solver": "sklearn", "scaling": "unit"}
        return cls(n_clusters, **(preset | overrides))

    def predict(self, X: Any, *, covariates: Any = None, positions: Any = None) -> np.ndarray:
        """The cluster of the nearest centre, for new samples that have all the views."""
        return self._predict(X, "labels", covariates, positions)

    def _embed_options(self) -> dict[str, Any]:
        # In a model of release 0.1.0, only the width of the embedding shows the projection.
        is_narrower = self._n_dimensions() < self._predictor.centers.shape[1]
        return {"project": self._predictor.is_projected or is_narrower}

    def _check_settings(self) -> None:
        check_choice("solver", self.solver, SOLVERS)

    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        matrices, kinds = self._scale(data), [view.kind for view in data.views]
        weights = np.full(len(kinds), 1 / len(kinds)) if weights is None else weights
        plain = self.solver == "sklearn"
        reductions = [] if plain else learn_joining(matrices, kinds, self.n_clusters, rng=rng)
        points = _join(matrices, reductions, weights)
        with stage("Assigning clusters"):
            if plain:
                seed = sklearn_seed(self.random_state, rng)
                model = KMeans(self.n_clusters, n_init=_N_INIT, random_state=seed).fit(points)
                self.labels_, old_numbers = number_by_size(model.labels_)
                centers, self.inertia_ = model.cluster_centers_[old_numbers], model.inertia_
            else:
                # Many duplicates of one sample would buy it a cluster of its own.
                distinct = points[drop_duplicates(matrices)[1].rows]
                n_clusters = min(self.n_clusters, len(distinct))
                _, centers, self.inertia_ = kmeans(distinct, n_clusters, rng=rng, n_init=_N_INIT)
                self.labels_, old_numbers = number_by_size(nearest_center(points, centers))
                centers = centers[old_numbers]
        is_sparse = sparse.issparse(points)
        self.embedding_ = _along_centers(points, centers) if is_sparse else points
        self._predictor = CenterPredictor(reductions, weights, centers, is_sparse)
        return weights
