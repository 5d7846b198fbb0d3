"""SDSNE: stationary diffusion state neural estimation.

For n samples and symmetric, normalised graphs P_v of weights w_v, all matrices being n × n:

    H_v = P_v W P_v                                       Eq. 5
    H   = α Σ_v w_v H_v + (1 − α) I                       Eq. 6
    L   = Σ_v w_v [Tr(Hᵀ (I − P̂_v) H) + μ ‖H_v‖_F]        Eq. 7

Here P̂_v = D_v^-1/2 H_v D_v^-1/2, where D_v = diag(d_v) and d_v holds the column sums of H_v. The
authors' program minimises another loss. `Model.terms` gives either in the one form

    L   = Σ_v w_v [a Tr(Hᵀ (D_v^p − b P̂_v) H) + m ‖H_v‖_F^(2r)].

`Objective.value` computes Eqs. 5 to 7, and `solve_adam` trains all of W on them. `solve_implicit`
restricts W so that no n × n matrix is needed.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from array_api_compat import array_namespace
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from viewfuse.base import MappingClusterer, check_choice, check_number
from viewfuse.base.results import given_to_method
from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.device import check_device, to_device, to_numpy
from viewfuse.core.graphs import normalize_graph, rank_weights
from viewfuse.core.kmeans import kmeans
from viewfuse.core.linalg import inverse
from viewfuse.core.memory_limit import require_memory
from viewfuse.core.neighbors import MODES, NeighborSearch
from viewfuse.core.spectral import leading_spectrum
from viewfuse.graph.adam import Adam
from viewfuse.graph.cut import component_points
from viewfuse.graph.neighbor_vote import VotePredictor
from viewfuse.graph.view_graphs import build_graphs, is_given_graph
from viewfuse.preprocessing.blanks import NO_CLUSTER
from viewfuse.progress import stage
from viewfuse.views import Views
from viewfuse.views.convert import Widths

# With a larger share of its cells filled, a graph multiplies faster as a dense matrix.
_DENSE_GRAPH = 0.1

# Steps without a lower loss before training ends.
_PATIENCE = 10

# Adam's last whole step stops short of a zero degree. An exact step has to leave that room itself.
_LOWEST_FLOOR = 0.1
_N_PROBES = 8

# Up to this many samples the full W trains in well under a second.
_ADAM_SAMPLES = 500
# Degrees reach zero after about 1 / (samples × learning rate) steps.
_AUTO_STEPS = 25


class Terms(NamedTuple):
    """The constants a, p, b, m and r of a loss."""

    scale: float
    degree_power: float
    coupling: float
    penalty: float
    norm_power: float


@dataclass(frozen=True, eq=False)
class Model:
    """One problem. `weights` are the w_v, of mean 1; `loss` is "poster" or "released".

    `components` numbers each sample's connected component, if the graphs may have several.
    """

    graphs: list[sparse.csr_array]
    weights: list[float]
    loss: str
    fusion_weight: float
    penalty: float
    components: np.ndarray | None = None

    @property
    def n_samples(self) -> int:
        return int(self.graphs[0].shape[0])

    @property
    def terms(self) -> Terms:
        if self.loss == "poster":
            return Terms(1.0, 0.0, 1.0, self.penalty, 0.5)
        return Terms(1 / self.n_samples, 0.5, 2.0, self.penalty / self.n_samples**2, 1.0)

    @property
    def row_sums(self) -> np.ndarray:
        """u_v = P_v 1, of shape (n_views, n). Zero marks a sample without links in the view."""
        return np.stack([graph.sum(axis=1) for graph in self.graphs])


class Solution(NamedTuple):
    """`affinity` is the symmetric part of Σ_v w_v H_v, as an array or a LinearOperator.

    It is zero between connected components, so that each gives an exact eigenvector. A trained W
    would leave a cluster of almost equal eigenvalues there, some of which Lanczos would overlook.
    """

    affinity: Any
    objective_history: np.ndarray
    n_iter: int
    stop_reason: str


class Objective:
    """The loss at a full W and its gradient, on NumPy or on a torch device.

    With G = H Hᵀ every trace is a sum over cells,

        Tr(Hᵀ (D_v^p − b P̂_v) H) = d_v^p · diag(G) − b ⟨P̂_v, G⟩,

    so a step takes two dense products whatever the number of views: G, and one for the gradient.
    Everything else is sparse or cell by cell, and runs on blocks of rows that stay in the cache.

    Call `degrees`, `value` and `gradient` in this order: each builds on the one before.
    """

    def __init__(self, model: Model, device: str | None = None, dtype: Any = np.float32) -> None:
        n = model.n_samples
        self.model, self.device = model, device
        self.blocks = row_blocks(n, n) if device is None else [slice(0, n)]
        self.graphs = [_Graph(graph.astype(dtype), self.blocks, device) for graph in model.graphs]
        self.u = to_device(model.row_sums.astype(dtype), device)
        self.linked = self.u > 0
        self.xp = array_namespace(self.u)
        self.diagonal = (to_device(np.arange(n), device),) * 2
        self.H_views = [self.zeros() for _ in self.graphs]
        self.H, self.P_hat = self.zeros(), self.zeros()

    def zeros(self) -> Any:
        """A new n × n matrix."""
        n = self.model.n_samples
        return self.xp.zeros((n, n), dtype=self.u.dtype, device=self.u.device)

    def each_block(self, function: Callable[[slice], Any]) -> list[Any]:
        """Run `function` on all blocks of rows."""
        return map_blocks(function, self.blocks)

    def degrees(self, W: Any) -> Any:
        """The d_v as rows. They must be positive to go on; a sample without links gets 1."""
        self.d = self.xp.where(self.linked, self._diffuse_rows(self.u @ W), 1.0)
        return self.d

    def value(self, W: Any) -> float:
        """The loss L, by way of H_v and H."""
        xp, H, P_hat, alpha = self.xp, self.H, self.P_hat, self.model.fusion_weight
        a, p, b, m, r = self.model.terms
        weights = self.model.weights
        s = self.s = self.d**-0.5

        def diffuse(rows: slice) -> list[float]:
            H[rows], P_hat[rows], squares = 0, 0, []
            for v, graph in enumerate(self.graphs):
                self.H_views[v][rows] = graph.sandwich(W, rows)  # Eq. 5
                H_v = self.H_views[v][rows]
                squares.append(self._inner(H_v, H_v))
                H[rows] += (alpha * weights[v]) * H_v  # Eq. 6, the sum over views
                normalized = H_v * s[v]
                normalized *= weights[v] * s[v, rows, None]
                P_hat[rows] += normalized
            return squares

        self.squares = np.sum(self.each_block(diffuse), axis=0).tolist()
        H[self.diagonal] += 1 - alpha  # Eq. 6, the identity

        # Eq. 7. `P_hat` holds Σ w_v P̂_v, and `q` the diagonal of Σ w_v D_v^p.
        G = self.G = H @ H.T
        powers = xp.where(self.linked, self.d**p, 0.0)
        self.q = sum(weight * powers[v] for v, weight in enumerate(weights))
        smooth = sum(self.each_block(lambda rows: self._inner(P_hat[rows], G[rows])))
        trace = float(self.q @ G[self.diagonal]) - b * smooth
        return float(a * trace + m * np.dot(weights, np.power(self.squares, r)))

    def gradient(self) -> Callable[[slice], Any]:
        """A function that gives one of `blocks` of ∂L/∂W, until `value` is called again."""
        xp, s, G, P_hat = self.xp, self.s, self.G, self.P_hat
        a, p, b, m, r = self.model.terms
        weights = self.model.weights
        del self.G

        # Through H: α ∂L/∂H = α a (2 Σ w_v D_v^p − b (P̂ + P̂ᵀ)) H, where P̂ = Σ w_v P̂_v.
        factor, M = self.model.fusion_weight * a, self.zeros()

        def symmetrize(rows: slice) -> None:
            M[rows] = P_hat[:, rows].T
            M[rows] += P_hat[rows]
            M[rows] *= -factor * b

        self.each_block(symmetrize)
        M[self.diagonal] += 2 * factor * self.q
        through_fusion = M @ self.H

        def through_cells(rows: slice) -> Any:
            """Overwrite H_v with ∂L/∂H_v at fixed degrees; return what the degrees' part needs."""
            margins = xp.zeros_like(s)
            for v, weight in enumerate(weights):
                H_v = self.H_views[v][rows]
                pull = G[rows] * s[v]
                pull *= (a * b) * s[v, rows, None]
                cells = pull * H_v
                margins[v] += xp.sum(cells, axis=0)
                margins[v, rows] += xp.sum(cells, axis=1)
                H_v *= 2 * m * r * (self.squares[v] or 1.0) ** (r - 1)
                H_v += through_fusion[rows]
                H_v -= pull
                H_v *= weight
            return margins

        # d_v is a column sum, so its part of ∂L/∂H_v is one row repeated, and of ∂L/∂W rank one.
        margins = sum(self.each_block(through_cells))
        by_degree = (a * p * self.d**p * G[self.diagonal] + margins / 2) / self.d
        right = self._diffuse_rows(xp.stack([w * by_degree[v] for v, w in enumerate(weights)]))

        def block(rows: slice) -> Any:
            total = self.u[:, rows].T @ right
            for graph, H_v in zip(self.graphs, self.H_views, strict=True):
                total += graph.sandwich(H_v, rows)
            return total

        return block

    def fuse(self, W: Any) -> Any:
        """Σ_v w_v H_v, in the memory of H."""

        def fill(rows: slice) -> None:
            views = zip(self.model.weights, self.graphs, strict=True)
            self.H[rows] = sum(weight * graph.sandwich(W, rows) for weight, graph in views)

        self.each_block(fill)
        return self.H

    def _diffuse_rows(self, vectors: Any) -> Any:
        return self.xp.stack(
            [(graph.whole @ vectors[v, :, None])[:, 0] for v, graph in enumerate(self.graphs)]
        )

    def _inner(self, left: Any, right: Any) -> float:
        # Row by row, since one long sum in float32 loses the digits that decide the best step.
        return float(self.xp.sum(self.xp.linalg.vecdot(left, right)))


class _Graph:
    """A symmetric P in the form that multiplies fastest where the solver runs."""

    def __init__(self, graph: sparse.csr_array, blocks: list[slice], device: str | None) -> None:
        self.whole: Any = graph
        if graph.nnz > _DENSE_GRAPH * graph.shape[0] ** 2:
            self.whole = to_device(graph.toarray(), device)
        elif device is not None:
            import torch

            links = graph.tocoo()
            places, cells = np.stack(links.coords).astype(np.int64), links.data
            self.whole = torch.sparse_coo_tensor(
                places, cells, graph.shape, device=device, check_invariants=True
            ).coalesce()
        self.parts = {
            rows.start: self.whole if len(blocks) == 1 else self.whole[rows] for rows in blocks
        }

    def sandwich(self, X: Any, rows: slice) -> Any:
        """``(P X P)[rows]``: the Kronecker product of Eq. 3 applied without forming it (Eq. 4)."""
        return (self.whole @ (self.parts[rows.start] @ X).T).T


def adam_bytes(n_samples: int, n_views: int, device: str | None = None) -> int:
    """The peak memory of `solve_adam`, which holds each H_v and ten more float32 matrices."""
    # On a device the whole matrix is one block, so that temporaries are of full size.
    return 4 * n_samples**2 * (n_views + (10 if device is None else 15))


def solve_adam(
    model: Model,
    *,
    learning_rate: float,
    max_iter: int,
    degree_floor: float,
    device: str | None = None,
) -> Solution:
    """Train W from the identity, and keep the W of the lowest loss.

    A step that takes a degree down to `degree_floor` of its first value ends the training before
    any root of that degree is taken.
    """
    objective = Objective(model, device)
    # Absurd settings overflow float32. That ends the training, and is reported as its reason.
    with np.errstate(over="ignore", invalid="ignore"):
        W, history, n_iter, reason = _train(objective, learning_rate, max_iter, degree_floor)
    fused = to_numpy(objective.fuse(W))
    del objective, W
    affinity = np.add(fused, fused.T, dtype=np.float64)
    affinity /= 2
    if model.components is not None and model.components.any():
        affinity *= model.components[:, None] == model.components
    return Solution(affinity, np.array(history), n_iter, reason)


def _train(
    objective: Objective, learning_rate: float, max_iter: int, degree_floor: float
) -> tuple[Any, list[float], int, str]:
    W, best = objective.zeros(), objective.zeros()
    W[objective.diagonal] = best[objective.diagonal] = 1
    optimizer = Adam(objective, learning_rate, accumulate=objective.model.loss == "released")
    floor = degree_floor * objective.degrees(W)
    history = [objective.value(W)]
    with stage("Training the diffusion", max_iter) as advance:
        for step in range(1, max_iter + 1):
            optimizer.step(W)
            advance()
            if bool(((objective.degrees(W) <= floor) & objective.linked).any()):
                return best, history, step, "degree_floor"
            loss = objective.value(W)
            if not np.isfinite(loss):
                return best, history, step, "overflow"
            if loss < min(history):
                best[...] = W
            history.append(loss)
            if step - np.argmin(history) >= _PATIENCE:
                return best, history, step, "no_improvement"
    return best, history, max_iter, "max_iter"


def solve_implicit(model: Model, *, degree_floor: float, rng: np.random.Generator) -> Solution:
    """Restrict W to I − c 11ᵀ/n, with the largest c that keeps `degree_floor` of each degree.

    Training lowers all entries of W at about the same rate until a degree gives out, so this goes
    at once to about where it would end. Eq. 5 becomes H_v = P_v² − (c/n) u_v u_vᵀ with u_v = P_v 1,
    which can be applied to a vector without being formed.
    """
    shift = (1 - max(degree_floor, _LOWEST_FLOOR)) * largest_shift(model)
    probes = rng.choice([-1.0, 1.0], size=(model.n_samples, _N_PROBES)) / np.sqrt(_N_PROBES)
    history = np.array([estimate_loss(model, c, probes) for c in (0.0, shift)])
    return Solution(fused_operator(model, shift, model.components), history, 1, "degree_floor")


def largest_shift(model: Model) -> float:
    """The c at which the first degree reaches zero."""
    return min(
        float(np.min((graph @ u)[u > 0] / u[u > 0]) * model.n_samples / u.sum())
        for graph, u in zip(model.graphs, model.row_sums, strict=True)
        if u.any()
    )


def fused_operator(
    model: Model, shift: float, components: np.ndarray | None = None
) -> LinearOperator:
    """Σ_v w_v H_v at c = `shift`, and zero between `components`."""
    n = model.n_samples
    places = (np.zeros(n, dtype=np.intp) if components is None else components, np.arange(n))
    # The sum is Fᵀ diag(signs) F. F stacks all P_v, then each u_v as one row for each component.
    parts = [*model.graphs, *(sparse.csr_array((u, places)) for u in model.row_sums)]
    factors = [*model.weights, *(-shift / n * weight for weight in model.weights)]
    signs = np.repeat(factors, [part.shape[0] for part in parts])[:, None]
    stacked = sparse.vstack(parts, format="csr")
    transposed = stacked.T

    def apply(block: np.ndarray) -> np.ndarray:
        return np.asarray(transposed @ (signs * (stacked @ block.reshape(n, -1))))

    return LinearOperator((n, n), matvec=apply, matmat=apply, dtype=np.float64)


def estimate_loss(model: Model, shift: float, probes: np.ndarray) -> float:
    """The loss at c = `shift` by Hutchinson's estimate; exact if ``probes @ probes.T`` is I."""
    a, p, b, m, r = model.terms
    alpha, n = model.fusion_weight, model.n_samples
    fused = alpha * (fused_operator(model, shift) @ probes) + (1 - alpha) * probes
    total = 0.0
    for weight, graph, u in zip(model.weights, model.graphs, model.row_sums, strict=True):
        degrees = graph @ u - shift / n * u.sum() * u
        scaled = inverse(np.sqrt(degrees))[:, None] * fused
        smooth = np.sum((graph @ scaled) ** 2) - shift / n * np.sum((u @ scaled) ** 2)
        trace = np.sum((degrees**p * (u > 0)) @ fused**2) - b * smooth
        squares = np.sum((graph @ (graph @ probes) - shift / n * np.outer(u, u @ probes)) ** 2)
        total += weight * (a * trace + m * squares**r)
    return float(total)


class SDSNE(MappingClusterer):
    """Stationary diffusion state neural estimation: diffuse the views' graphs and fuse them.

    Each view gives a normalised neighbour graph P_v. One matrix W, shared by the views, is trained
    so that H = α Σ_v P_v W P_v + (1 − α) I is as smooth as possible on every view's diffused graph.
    The clusters are read from the result. Choose SDSNE for groups that are not round, or when views
    are graphs already; choose MAGIC when there are too many samples for a neighbour search.

    Parameters
    ----------
    n_clusters : int, default=8
    n_neighbors : int or "auto", default="auto"
        The size k of a neighbourhood, the sample itself included. "auto" is 11, or the mean size
        of a cluster if that is smaller.
    fusion_weight : float in (0, 1], default=1.0
        α of Eq. 6. Below 1, H keeps a share of the identity.
    penalty : float, default=0.769
        μ of Eq. 7, which holds the size of each P_v W P_v down. Only "adam" is moved by it.
    learning_rate : float or "auto", default="auto"
        The step of "adam". "auto" is 1 / (25 n_samples).
    assign_labels : {"spectral", "kmeans"}, default="spectral"
        k-means on the eigenvectors of the fused graph, or on its rows. With "implicit" the rows are
        first projected on those eigenvectors.
    loss : {"poster", "released"}, default="poster"
        "poster" is Eq. 7, with H as the output. "released" follows the authors' program: another
        scale and Laplacian, a gradient that is never reset, and Σ_v P_v W P_v as the output.
    solver : {"auto", "adam", "implicit"}, default="auto"
        "adam" trains all of W, in quadratic memory and cubic time. "implicit" restricts W to
        I − c 11ᵀ/n, close to where "adam" ends, and needs linear memory. "auto" takes "adam" up to
        500 samples.
    degree_floor : float in [0, 1], default=0.5
        Training shrinks the degrees of the diffused graphs, and ends before one falls to this share
        of its first value. 1 leaves W = I. "implicit" goes no lower than 0.1.
    eigenvectors : {"weighted", "leading"}, default="weighted"
        The embedding: 2 × `n_clusters` eigenvectors that fade out, in rows of length 1; or, as in
        the authors' program, the `n_clusters` leading ones as they come.
    view_weights : list or dict of float, optional
        Fixed weights of the views. SDSNE learns none: by default they are equal.
    scaling : str, or list or dict of str, default="auto"
        How each view is scaled. A graph is used as given, except that a full, dense one is read as
        a table of features if a scaling other than "auto" is named for it.
    max_iter : int, default=1000
        The most steps that "adam" takes.
    views : list of int, or dict of int by name, optional
        The widths of the views when `X` is one wide matrix.
    neighbor_search : {"auto", "exact"}, default="auto"
        "auto" turns to an approximate index for dense views where that is faster, from 40,000
        samples. Its measured recall is then in `neighbor_recall_`, which is otherwise None.
    device : str, optional
        A torch device, such as "cuda", for "adam" and for the neighbour search in dense views.
    random_state : int, Generator or None

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    embedding_ : ndarray of shape (n_samples, n_components)
    view_weights_ : ndarray of shape (n_views,)
    objective_history_ : ndarray
        The loss at W = I and after each valid step; the W of the lowest is kept. For "implicit",
        random estimates of the loss before and after its one step.
    n_iter_ : int
    n_neighbors_ : int
    solver_ : {"adam", "implicit"}
    stop_reason_ : {"degree_floor", "no_improvement", "max_iter", "overflow"}

    Notes
    -----
    The "implicit" solver, `degree_floor` and the weighted eigenvectors are ours. The published
    figures come from the authors' program, which `as_published` follows.

    A link weighs exp(−δ²/0.25), where δ is the squared distance over the view's largest, which is
    estimated above 1,024 samples. As in the program, the symmetrised graph is normalised twice as
    D^-1/2 A D^-1/2. A view that is a graph replaces the neighbour graph, and a node without a loop
    gets one of its mean link weight. A view's graph is built on the samples that have the view.
    `as_published` departs from the program in two ways: rows get unit length without first being
    divided by their sum, and k-means has 10 to 50 random starts and, on small data, one from Ward's
    clusters.

    With H_v = P_v W P_v, its column sums d_v and its normalised form P̂_v, a view's loss is
    ``Tr(Hᵀ(I − P̂_v)H) + μ‖H_v‖_F`` on the poster, and ``Tr(Hᵀ(diag √d_v − P̂_v − P̂_vᵀ)H)/n + μ
    mean(H_v²)`` in the program. "adam" takes 4 n² (views + 10) bytes. If `objective_history_` has
    one entry, its first step went too far; lower `learning_rate`. "overflow" means that the loss
    left the range of float32.

    The defaults have these reasons. Diffusion reaches the neighbours' neighbours, so more
    neighbours blur small clusters. A share of the identity would weigh most on samples that lack
    views. Degrees reach zero after about 1/(n × rate) steps, so the rate gives a dozen steps at any
    size, and near a zero degree the normalisation magnifies a few samples. With a hard cut at K
    eigenvectors, a near tie would decide the partition.

    With more connected components than clusters, whole components are joined, with a warning. Nodes
    outside the bulk of a given graph that have no other view get the label -1, with a warning.
    `predict` lets the neighbours in each view vote, so the model keeps the fitted data, and a graph
    view needs a column for each fitted sample.

    References
    ----------
    C. Liu, Z. Liao, Y. Ma and K. Zhan, "Stationary Diffusion State Neural Estimation for Multiview
    Clustering", AAAI 2022.

    Examples
    --------
    >>> import viewfuse as vf
    >>> data = vf.datasets.make_planted(300, 3, separation=1.5)
    >>> model = vf.SDSNE(3, random_state=0).fit(data)
    >>> model.solver_, model.stop_reason_, vf.metrics.accuracy(data.labels, model.labels_)
    ('adam', 'degree_floor', 1.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int | str = "auto",
        fusion_weight: float = 1.0,
        penalty: float = 0.769,
        learning_rate: float | str = "auto",
        assign_labels: str = "spectral",
        loss: str = "poster",
        solver: str = "auto",
        degree_floor: float = 0.5,
        eigenvectors: str = "weighted",
        view_weights: Any = None,
        scaling: Any = "auto",
        max_iter: int = 1000,
        views: Widths = None,
        neighbor_search: str = "auto",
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
        self.eigenvectors = eigenvectors
        self.view_weights = view_weights
        self.scaling = scaling
        self.max_iter = max_iter
        self.views = views
        self.neighbor_search = neighbor_search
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
            "eigenvectors": "leading",
            "scaling": "unit",
        }
        return cls(n_clusters, **(preset | overrides))

    def predict(self, X: Any, *, covariates: Any = None, positions: Any = None) -> np.ndarray:
        """The clusters of new samples, by a vote of their neighbours in each view that they have.

        A graph view needs a column for each fitted sample: it holds the links to those.
        """
        return self._predict(X, "labels", covariates, positions, device=self.device)

    def _embed_options(self) -> dict[str, Any]:
        return {"device": self.device, "embedding": self.embedding_[given_to_method(self)]}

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
        check_choice("eigenvectors", self.eigenvectors, ("weighted", "leading"))
        check_choice("neighbor_search", self.neighbor_search, MODES)
        check_device(self.device)

    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        n_views = len(data.views)
        weights = np.full(n_views, 1 / n_views) if weights is None else weights
        self.solver_ = self._choose_solver(len(data), n_views)
        matrices, recipes = self._scale(data), self.preprocessor_.recipes
        search = NeighborSearch(self.neighbor_search, self.device)
        built = build_graphs(
            data,
            matrices,
            recipes,
            n_clusters=self.n_clusters,
            n_neighbors=self.n_neighbors,
            search=search,
        )
        self.neighbor_recall_ = search.recall
        self.n_neighbors_ = built.n_neighbors
        # The authors' program normalises twice, which evens out the degrees further.
        graphs = [normalize_graph(normalize_graph(graph)) for graph in built.graphs]
        shares, components = (n_views * weights).tolist(), built.components
        model = Model(graphs, shares, self.loss, self.fusion_weight, self.penalty, components)
        affinity, self.objective_history_, self.n_iter_, self.stop_reason_ = self._solve(model, rng)
        with stage("Assigning clusters"):
            n_clusters = min(self.n_clusters, model.n_samples)
            if built.n_connected >= n_clusters:
                embedding = points = component_points(built, n_clusters, rng)
            else:
                embedding, points = self._embed(affinity, n_clusters, components, rng)
            if n_clusters == model.n_samples:
                labels = np.arange(n_clusters)
            else:
                labels = kmeans(points, n_clusters, rng=rng, thorough=True).labels
        self.labels_, self.embedding_ = built.spread(labels, embedding)
        # A scaled view may hold the user's own array, which is free to change after the fit.
        fitted = [
            None if is_given_graph(view, recipe) else deepcopy(matrix)
            for view, recipe, matrix in zip(data.views, recipes, matrices, strict=True)
        ]
        ranks = rank_weights(self.n_neighbors_)
        hashes = self.preprocessor_.identities(data)
        self._predictor = VotePredictor(
            fitted, self.labels_.copy(), weights, ranks, hashes, unlinked_label=NO_CLUSTER
        )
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
        self, affinity: Any, n_clusters: int, components: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The spectral embedding of the output, and the points that k-means is to see."""
        if self.loss == "poster":
            # The poster's output is H, here divided by α. The program leaves its identity out.
            loop = 1 / self.fusion_weight - 1
            if isinstance(affinity, np.ndarray):
                affinity[np.diag_indices_from(affinity)] += loop
            else:
                affinity = affinity + loop * aslinearoperator(sparse.eye_array(len(components)))
        embed = _weighted_eigenvectors if self.eigenvectors == "weighted" else _leading_eigenvectors
        embedding = embed(affinity, n_clusters, components, rng=rng)
        if self.assign_labels == "spectral":
            return embedding, embedding
        if isinstance(affinity, np.ndarray):
            return embedding, affinity.astype(np.float32)
        # An operator's rows cannot be listed, but their projections on the eigenvectors can.
        return embedding, affinity @ np.linalg.qr(embedding)[0]


def _weighted_eigenvectors(
    affinity: Any, n_clusters: int, components: np.ndarray, *, rng: np.random.Generator
) -> np.ndarray:
    """Twice as many eigenvectors as clusters, fading out."""
    spectrum = leading_spectrum(affinity, 2 * n_clusters + 1, rng=rng, components=components)
    return spectrum.faded_embedding(2 * n_clusters, int(components.max()) + 1)


def _leading_eigenvectors(
    affinity: Any, n_clusters: int, components: np.ndarray, *, rng: np.random.Generator
) -> np.ndarray:
    """The authors' embedding: the `n_clusters` leading eigenvectors, as they come.

    Negative cells can lift other eigenvalues above that of the stationary vector, which is 1. It
    then drops out, unless it is needed to tell connected `components` apart.
    """
    if components.any():
        return leading_spectrum(affinity, n_clusters, rng=rng, components=components).vectors
    values, vectors, _ = leading_spectrum(affinity, n_clusters + 1, rng=rng)
    return vectors[:, np.argsort(-values, kind="stable")[:n_clusters]]
