"""The SDSNE estimator."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from viewfuse.base import MultiViewClusterer, check_choice, check_number
from viewfuse.core.device import check_device
from viewfuse.core.graphs import normalize_graph
from viewfuse.core.memory import require_memory
from viewfuse.graph.build import build_graphs
from viewfuse.graph.labeling import best_labels, embed
from viewfuse.graph.sdsne.adam import adam_bytes, solve_adam
from viewfuse.graph.sdsne.implicit import solve_implicit
from viewfuse.graph.sdsne.model import Model, Solution
from viewfuse.progress import stage
from viewfuse.views import Views
from viewfuse.views.convert import Widths

# Up to this many samples the full W trains in well under a second.
_ADAM_SAMPLES = 500
# Degrees reach zero after about 1 / (samples × learning rate) steps.
_AUTO_STEPS = 25


class SDSNE(MultiViewClusterer):
    """Diffusion over the views' neighbour graphs with one shared parameter."""

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int | str = "auto",
        fusion_weight: float = 0.5,
        penalty: float = 0.769,
        learning_rate: float | str = "auto",
        assign_labels: str = "spectral",
        loss: str = "poster",
        solver: str = "auto",
        degree_floor: float = 0.5,
        normalize_embedding: bool = True,
        view_weights: Any = None,
        scaling: Any = "auto",
        max_iter: int = 1000,
        views: Widths = None,
        device: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.fusion_weight = fusion_weight
        self.penalty = penalty
        self.learning_rate = learning_rate
        self.assign_labels = assign_labels
        self.loss = loss
        self.solver = solver
        self.degree_floor = degree_floor
        self.normalize_embedding = normalize_embedding
        self.view_weights = view_weights
        self.scaling = scaling
        self.max_iter = max_iter
        self.views = views
        self.device = device
        self.random_state = random_state

    @classmethod
    def as_published(cls, n_clusters: int = 8, **overrides: Any) -> Self:
        """The recipe of the authors' program. Any parameter can be overridden.

        The authors chose `n_neighbors`, `fusion_weight`, `penalty` and `learning_rate` for each
        data set; the presets are those that they used most often.
        """
        preset: dict[str, Any] = {
            "n_neighbors": 16,
            "fusion_weight": 1 / 1.769,
            "penalty": 0.769,
            "learning_rate": 1e-4,
            "loss": "released",
            "solver": "adam",
            "degree_floor": 0.0,
            "normalize_embedding": False,
            "scaling": "unit",
        }
        return cls(n_clusters, **(preset | overrides))

    def _check_settings(self) -> None:
        check_number("n_neighbors", self.n_neighbors, low=2, integer=True, also=["auto"])
        check_number("fusion_weight", self.fusion_weight, low=0, high=1, above=True)
        check_number("penalty", self.penalty, low=0)
        check_number("learning_rate", self.learning_rate, low=0, above=True, also=["auto"])
        check_number("degree_floor", self.degree_floor, low=0, high=1)
        check_number("max_iter", self.max_iter, low=1, integer=True)
        check_choice("assign_labels", self.assign_labels, ("spectral", "kmeans"))
        check_choice("loss", self.loss, ("poster", "released"))
        check_choice("solver", self.solver, ("auto", "adam", "implicit"))
        check_choice("normalize_embedding", self.normalize_embedding, (True, False))
        check_device(self.device)

    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        n_views = len(data.views)
        weights = np.full(n_views, 1 / n_views) if weights is None else weights
        self.solver_ = self._choose_solver(len(data), n_views)
        built = build_graphs(
            data,
            self._scale(data),
            self._recipes(),
            n_clusters=self.n_clusters,
            n_neighbors=self.n_neighbors,
            device=self.device,
        )
        self.n_neighbors_ = built.n_neighbors
        # The authors' program normalises twice, which evens out the degrees further.
        graphs = [normalize_graph(normalize_graph(graph)) for graph in built.graphs]
        shares, pieces = (n_views * weights).tolist(), built.pieces.numbers
        model = Model(graphs, shares, self.loss, self.fusion_weight, self.penalty, pieces)
        affinity, self.objective_history_, self.n_iter_, self.stop_reason_ = self._solve(model, rng)
        with stage("Assigning clusters"):
            n_clusters = min(self.n_clusters, model.n_samples)
            if built.pieces.n_pieces >= n_clusters:
                embedding = points = built.place_pieces(n_clusters, rng)
            else:
                embedding, points = self._embed(affinity, n_clusters, pieces, rng)
            labels = best_labels(points, n_clusters, rng=rng)
        self.labels_, self.embedding_ = built.spread(labels, embedding)
        return weights

    def _choose_solver(self, n_samples: int, n_views: int) -> str:
        if self.solver == "implicit" or (self.solver == "auto" and n_samples > _ADAM_SAMPLES):
            return "implicit"
        require_memory(
            adam_bytes(n_samples, n_views, self.device),
            work=f"SDSNE's 'adam' solver on {n_samples:,} samples",
            instead="solver='implicit' or MAGIC, whose memory is linear in the samples",
            device=self.device,
        )
        return "adam"

    def _solve(self, model: Model, rng: np.random.Generator) -> Solution:
        if self.solver_ == "implicit":
            return solve_implicit(model, degree_floor=self.degree_floor, rng=rng)
        rate = self.learning_rate
        return solve_adam(
            model,
            learning_rate=1 / (_AUTO_STEPS * model.n_samples) if rate == "auto" else float(rate),
            max_iter=self.max_iter,
            degree_floor=self.degree_floor,
            device=self.device,
        )

    def _embed(
        self, affinity: Any, n_clusters: int, pieces: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The spectral embedding of the output, and the points that k-means is to see."""
        if self.loss == "poster":
            # The poster's output is H, here divided by α. The program leaves its identity out.
            loop = 1 / self.fusion_weight - 1
            if isinstance(affinity, np.ndarray):
                affinity[np.diag_indices_from(affinity)] += loop
            else:
                affinity = affinity + loop * aslinearoperator(sparse.eye_array(len(pieces)))
        embedding = embed(affinity, n_clusters, pieces, normalize=self.normalize_embedding, rng=rng)
        if self.assign_labels == "spectral":
            return embedding, embedding
        if isinstance(affinity, np.ndarray):
            return embedding, affinity.astype(np.float32)
        # An operator has no rows to cluster, but it has their shadows in its leading eigenspace.
        return embedding, affinity @ np.linalg.qr(embedding)[0]
