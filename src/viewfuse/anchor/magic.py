"""MAGIC: multi-view clustering guided by Max-Mahalanobis anchors.

The anchors μ (K × K) are fixed by Eq. 4, in `max_mahalanobis_anchors`. For views X_v (N × d_v),

    min Σ_v γ_v² ‖X_v − B μ P_v‖² + λ‖B‖²                                 Eq. 5

over maps P_v (K × d_v) with orthonormal rows, weights γ on the simplex, and memberships B (N × K)
whose rows are on the simplex. Given the others, each row b of B solves

    min ½ b Q bᵀ − b s,  Q = Σ_v γ_v² μμᵀ + λI,  s = Σ_v γ_v² μ P_v x_vᵀ    Eq. 6

where x_v is that sample's row of X_v.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from viewfuse.anchor.adapt import Adapter, fit_adapter
from viewfuse.anchor.blind_views import warn_of_blind_views
from viewfuse.anchor.link_features import follow_links, link_targets, warn_of_unlinked
from viewfuse.anchor.max_mahalanobis import max_mahalanobis_anchors
from viewfuse.anchor.predictor import AnchorPredictor
from viewfuse.anchor.start import find_start, fitted_length
from viewfuse.anchor.sweep import (
    Encoder,
    Memberships,
    Samples,
    embed_codes,
    gather_codes,
    has_converged,
    split_samples,
    sweep,
    view_residuals,
    view_totals,
    weight_shares,
)
from viewfuse.base import MappingClusterer, check_choice, check_number
from viewfuse.base.results import clustered
from viewfuse.blocks import row_blocks, stack_blocks
from viewfuse.blocks.stored import map_rows
from viewfuse.checkpoint import Checkpoint, check_checkpoint
from viewfuse.core.device import check_device
from viewfuse.core.graphs import holds_links
from viewfuse.core.kmeans import kmeans, largest_column
from viewfuse.core.linalg import polar
from viewfuse.core.simplex import inverse_residual_weights
from viewfuse.errors import warn
from viewfuse.progress import stage
from viewfuse.views import Views
from viewfuse.views.convert import Widths

# Automatic anchors lie this far along the way to the clusters' centres. At the centres themselves,
# the half of a cluster that falls short of its anchor would be blended with other anchors.
_ANCHOR_REACH = 0.5


class MagicSolution(NamedTuple):
    """What `solve_magic` found. The memberships B stay with the blocks.

    `maps` are the P_vᵀμᵀ and `squared_weights` the γ_v² that gave B; `weights` is the γ that B
    gives in turn.
    """

    maps: list[np.ndarray]
    squared_weights: np.ndarray
    weights: np.ndarray
    objective_history: np.ndarray


def solve_magic(
    blocks: Samples,
    start: Sequence[np.ndarray],
    anchors: np.ndarray,
    *,
    penalty: float,
    weights: np.ndarray,
    learn_weights: bool,
    max_iter: int,
    tol: float,
    checkpoint: Checkpoint | None = None,
) -> MagicSolution:
    """Algorithm 1: minimise Eq. 5 by turns over P, B and γ.

    `start` holds BᵀX_v, of shape (K, d_v), for a first guess at B; `anchors` is μ, of shape (K, K).
    `weights` is the first γ. Learned weights are these over each view's residual per sample.
    """
    counts, squared_norms = view_totals(blocks)
    shares = weight_shares(counts, weights)
    cross, maps, squared_weights = start, [], weights**2
    history: list[float] = []
    if checkpoint is not None and (saved := checkpoint.load(start)):
        cross, maps, (squared_weights, weights, past) = saved["cross"], saved["maps"], saved["rest"]
        history = past.tolist()
        if len(history) > max_iter:
            raise checkpoint.refusal(f"is {len(history)} iterations along, beyond {max_iter=}")
        checkpoint.announce(f"iteration {len(history)}")
    with stage("Fitting anchors", max(max_iter - len(history), 0)) as advance:
        while len(history) < max_iter and not has_converged(history, tol):
            # Step 1: P_v = U Vᵀ, from the SVD of μᵀBᵀX_v.
            maps = [(anchors @ polar(anchors.T @ part)).T for part in cross]
            # Step 2: B by Eq. 6, in one pass that also sums BᵀX_v and BᵀB.
            squared_weights = weights**2
            sums = sweep(blocks, _membership_step(maps, squared_weights, anchors, penalty))
            cross = sums.cross
            # Step 3: γ_v ∝ 1/β_v, for the residuals β_v = ‖X_v − B μ P_v‖².
            residuals = view_residuals(sums, squared_norms, maps, anchors @ anchors.T)
            if learn_weights:
                weights = inverse_residual_weights(residuals, shares)
            history.append(weights**2 @ residuals + penalty * np.trace(sums.gram))  # Eq. 5
            if checkpoint is not None:
                rest = [squared_weights, weights, np.array(history)]
                checkpoint.save(start=start, cross=cross, maps=maps, rest=rest)
            advance()
    return MagicSolution(maps, squared_weights, weights, np.array(history))


def _membership_step(
    maps: list[np.ndarray], squared_weights: np.ndarray, anchors: np.ndarray, penalty: float
) -> Encoder:
    """Eq. 6 in closed form: b is the projection of ``s / (c Σ_v γ_v² + λ)`` onto the simplex.

    By Eq. 3, μμᵀ = c (I − 11ᵀ/K) with c = CK/(K − 1), and the part 11ᵀ is constant on the simplex.
    """
    curvature = float(np.sum(anchors**2)) / (len(anchors) - 1) if len(anchors) > 1 else 1.0
    return Encoder(maps, squared_weights, Memberships(curvature, float(penalty)))


def _reordered(columns: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return stack_blocks(lambda rows: codes[rows].take(columns, axis=1), row_blocks(*codes.shape))


class MAGIC(MappingClusterer):
    """Multi-view clustering guided by Max-Mahalanobis anchors.

    K anchors μ are fixed at the corners of a regular simplex. Each sample gets memberships B, which
    are non-negative and sum to 1, and each view an orthonormal map P_v and a weight γ_v, so as to
    minimise ``Σ_v γ_v² ‖X_v − B μ P_v‖² + λ‖B‖²``.

    Choose it for many samples in compact groups that show in every view; it warns if the views
    separate different groups. Time is O(N K Σd_v) per iteration, and memory O(N K) beyond the
    input. Sparse views stay sparse, and samples may lack views.

    The defaults depart from the paper in scaling, start, anchor length, stopping and labelling, and
    `as_published` undoes that; docs/published-methods.md gives the reasons. Views on disk or on a
    Dask cluster stay there; see docs/large-data.md.

    Parameters
    ----------
    n_clusters : int
        K, which is also the number of anchors.
    penalty : float
        λ. Larger values spread a sample's membership over more anchors.
    anchor_length : float or "auto"
        √C. "auto" is half the length that fits the start best.
    init : {"graph", "identity"}
        "graph" starts from spectral clusters of max(2000, 20 K) samples, and cuts the weight of
        views that look like noise. "identity" starts from the first K samples, so the order of the
        rows then decides the result.
    adapt_views : bool
        Whether to widen views of fewer than K − 1 columns by random Fourier features, and to centre
        each view among the start's clusters rather than on its samples.
    assign_labels : {"anchors", "kmeans"}
        Each sample's strongest anchor, or k-means on `embedding_`. If some anchor is no sample's
        strongest, k-means is used anyway, so that there are K clusters.
    view_weights : list, or dict by view name, optional
        Fixes γ. A view counts by the square of its weight, and 0 leaves it out.
    scaling : str, or one per view
        "auto" scales each view by its kind, and reads a sparse graph as the other views smoothed
        over it.
    max_iter : int
    tol : float
        From the tenth iteration on, stop once the objective changes by less than this share.
    checkpoint : str or path, optional
        A file that takes the state after each iteration. If it exists, the fit goes on from there;
        the data, the settings and `random_state`, which must be a number, have to be the same.
    views : list of int, or dict of int by name, optional
        The widths of the views when `X` is one wide matrix.
    device : str, optional
        A torch device, such as "cuda", for the iterations over dense views.
    random_state : int or Generator, optional

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    memberships_ : ndarray of shape (n_samples, n_clusters)
        B. Column k belongs to cluster k, unless the labels come from k-means.
    embedding_ : ndarray of shape (n_samples, rank of B)
        The left singular vectors of B, with rows scaled to unit length.
    anchors_ : ndarray of shape (n_clusters, n_clusters)
    view_weights_ : ndarray of shape (n_views,)
    objective_history_ : ndarray of shape (n_iter_,)
    n_iter_ : int

    Notes
    -----
    A sample that lacks a view is left out of that view's term. γ is inverse to the residual per
    sample that has the view, so absence earns no weight.

    The start divides by up to ten the weight of a view that shares no more neighbours with another
    than chance gives, or that is nearly constant. Set `view_weights` to keep a view that is meant
    to disagree. Faint groups, and ``init="identity"``, give no warning of views that separate
    different groups.

    A graph that links under a quarter of all pairs is replaced by the leading components of the
    other views, averaged over three steps along its links. New samples give their links to the
    fitted samples. A fuller graph, or any graph under a scaling other than "auto", is read as
    features.

    No program was released with the paper, so `as_published` settles what it leaves open. Features
    are standardised, and the rows of B's singular vectors get unit length. All 50 iterations run,
    because the labels still improve after the objective has all but settled. Where P_v cannot be
    orthonormal or is not unique, the view is read as padded with zeros. Of ten k-means runs the one
    of lowest inertia is kept, whereas the paper picks among 50 by the true labels.

    References
    ----------
    "Max-Mahalanobis Anchors Guidance for Multi-View Clustering".

    Examples
    --------
    >>> from viewfuse.datasets import make_planted
    >>> from viewfuse.metrics import accuracy
    >>> data = make_planted(300, 3, random_state=0)
    >>> model = MAGIC(3, random_state=0).fit(data)
    >>> accuracy(data.labels, model.labels_) > 0.95
    True
    """

    _streams = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        penalty: float = 0.0,
        anchor_length: float | str = "auto",
        init: str = "graph",
        adapt_views: bool = True,
        assign_labels: str = "anchors",
        view_weights: Any = None,
        scaling: Any = "auto",
        max_iter: int = 50,
        tol: float = 1e-3,
        checkpoint: str | PathLike[str] | None = None,
        views: Widths = None,
        device: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.penalty = penalty
        self.anchor_length = anchor_length
        self.init = init
        self.adapt_views = adapt_views
        self.assign_labels = assign_labels
        self.view_weights = view_weights
        self.scaling = scaling
        self.max_iter = max_iter
        self.tol = tol
        self.checkpoint = checkpoint
        self.views = views
        self.device = device
        self.random_state = random_state

    @classmethod
    def as_published(cls, n_clusters: int = 8, *, penalty: float = 10, **overrides: Any) -> Self:
        """The authors' recipe: standardised features, the first K rows to start, 50 iterations."""
        preset: dict[str, Any] = {
            "scaling": "zscore",
            "anchor_length": 1.0,
            "init": "identity",
            "adapt_views": False,
            "assign_labels": "kmeans",
            "tol": 0.0,
        }
        return cls(n_clusters, penalty=penalty, **preset | overrides)

    def _check_settings(self) -> None:
        check_number("penalty", self.penalty, low=0)
        check_number("anchor_length", self.anchor_length, low=0, above=True, also=["auto"])
        check_choice("init", self.init, ["graph", "identity"])
        check_choice("adapt_views", self.adapt_views, [True, False])
        check_choice("assign_labels", self.assign_labels, ["anchors", "kmeans"])
        check_number("max_iter", self.max_iter, low=1, integer=True)
        check_number("tol", self.tol, low=0)
        check_checkpoint(self.checkpoint, self.random_state)
        check_device(self.device)

    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        checkpoint = None if self.checkpoint is None else Checkpoint(self.get_params(), data)
        views, n_anchors = self._scale(data), int(self.n_clusters)
        seed = int(rng.integers(2**31))
        graphs = [
            recipe == "auto" and holds_links(view) and scaled.is_sparse
            for view, recipe, scaled in zip(
                data.views, self.preprocessor_.recipes, views, strict=True
            )
        ]
        targets = link_targets(views, graphs, n_anchors, seed)
        views = list(map(follow_links, views, targets))
        warn_of_unlinked(views, targets)
        start = find_start(self.init, views, n_anchors, weights, rng)
        if start.n_connected > n_anchors > 1:
            warn(
                f"The samples fall into {start.n_connected:,} separate groups, but {n_anchors} "
                f"clusters were asked for. Ask for {start.n_connected:,} clusters to see them all."
            )
        adapters: list[Adapter] = []
        if self.adapt_views:
            adapted = [fit_adapter(view, start, seed) for view in views]
            adapters, views = map(list, zip(*adapted, strict=True))
        first_weights = start.support / start.support.sum() if weights is None else weights
        length: Any = self.anchor_length
        if length == "auto":
            length = _ANCHOR_REACH * fitted_length(views, start, first_weights)
        self.anchors_ = max_mahalanobis_anchors(n_anchors, length**2)

        blocks = split_samples(views, n_anchors, self.device)
        solution = solve_magic(
            blocks,
            [start.cross(view) for view in views],
            self.anchors_,
            penalty=self.penalty,
            weights=first_weights,
            learn_weights=weights is None,
            max_iter=self.max_iter,
            tol=self.tol,
            checkpoint=checkpoint,
        )
        self.objective_history_ = solution.objective_history
        self.n_iter_ = len(solution.objective_history)
        encoder = _membership_step(
            solution.maps, solution.squared_weights, self.anchors_, self.penalty
        )
        self.memberships_ = gather_codes(blocks, encoder)
        del blocks
        self._predictor = replace(
            self._label(encoder, rng), link_targets=targets, adapters=adapters
        )
        warn_of_blind_views(views, data.names, start, self.labels_)
        return solution.weights

    def _label(self, encoder: Encoder, rng: np.random.Generator) -> AnchorPredictor:
        self.labels_, order = largest_column(self.memberships_)
        by_anchor = self.assign_labels == "anchors" and len(order) == self.n_clusters
        if by_anchor:
            # The anchors are interchangeable, so they can take their clusters' numbers.
            self.memberships_ = map_rows(partial(_reordered, order), self.memberships_)
        self.embedding_, basis = embed_codes(self.memberships_)
        if by_anchor:
            encoder = encoder._replace(maps=[part[:, order] for part in encoder.maps])
            return AnchorPredictor(encoder, basis=basis)
        self.labels_, centers, _ = kmeans(self.embedding_, self.n_clusters, rng=rng)
        return AnchorPredictor(encoder, centers, basis=basis)

    def predict_memberships(
        self, X: Any, *, covariates: Any = None, positions: Any = None
    ) -> np.ndarray:
        """The memberships of new samples, which may lack views."""
        check_is_fitted(self, "view_weights_")
        blank = np.full(self._predictor.encoder.maps[0].shape[1], np.nan)
        return self._predict(X, "codes", covariates, positions, blank=blank, device=self.device)

    def predict(self, X: Any, *, covariates: Any = None, positions: Any = None) -> np.ndarray:
        """The clusters of new samples, which may lack views."""
        return self._predict(X, "labels", covariates, positions, device=self.device)

    def _embed_options(self) -> dict[str, Any]:
        if self._predictor.basis is not None:
            return {"device": self.device}
        # Release 0.1.0 stored no basis. Singular vectors are known only up to a rotation, so those
        # of the memberships are turned onto the stored embedding.
        if self.embedding_ is None or self.memberships_ is None:
            raise self._cannot_embed()
        fitted = clustered(self)
        points, basis = embed_codes(fitted.memberships_)
        return {"device": self.device, "basis": basis @ polar(points.T @ fitted.embedding_)}
