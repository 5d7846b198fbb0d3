"""SMVSC: scalable multi-view subspace clustering with unified anchors."""

from typing import Any, Self

import numpy as np

from viewfuse.anchor.subspace_base import RidgeClusterer, published_preset
from viewfuse.base import check_choice, check_number
from viewfuse.views import Views
from viewfuse.views.convert import Widths


class SMVSC(RidgeClusterer):
    """Scalable multi-view subspace clustering with unified anchors.

    Describes each sample as a blend of m anchors that all views share, by minimising
    ``Σ_v α_v² ‖X_v − Z A P_v‖² + λ‖Z‖²``. The rows of Z and the weights α lie on the simplex; A has
    orthonormal columns and P_v orthonormal rows. Labels come from k-means on the left singular
    vectors of Z. Choose it for soft memberships in compact clusters. An iteration takes
    O(N m Σd_v) time, and memory is O(N m) beside the data, which stays sparse if it is.

    Parameters
    ----------
    n_clusters : int, default=8
    n_anchors : int or "auto", default="auto"
        m, at least `n_clusters`, which is what "auto" means. Cut to the number of samples.
    anchors : {"orthogonal", "max-mahalanobis"}, default="orthogonal"
        Learn A, or fix it at the corners of a regular simplex, which gives MAGIC's objective.
    penalty : float, default=0.1
        λ. A larger one spreads each sample over more anchors. It competes with Σα_v², which is
        about one over the number of views. The published 1 goes with the published steps. Our
        default was chosen by its accuracy on labelled benchmark data.
    updates : {"exact", "published"}, default="exact"
        "exact" steps never raise the objective (its upper bound, if m > K or a view has fewer than
        K columns), and K singular vectors are kept. The authors' program leaves α out of the step
        for Z, which makes Z nearly one-hot, and keeps all m singular vectors.
    init : {"graph", "identity"}, default="graph"
        Start from spectral clusters of a bounded subset, whatever the order of the rows; or, as
        published, from the first samples.
    adapt_views : bool, default=True
        Widen views that are too narrow for the anchors, centre them among the start's groups, and
        bring the groups to a distance that suits anchors of length 1. Not in the paper.
    view_weights : list or dict of float, optional
        Fixed weights of the views.
    scaling : str, or list or dict of str, default="auto"
        How each view is scaled. "auto" goes by its kind; the paper uses "zscore".
    max_iter : int, default=50
    tol : float, default=1e-3
        Stop when the objective changes by less than this share, from the tenth iteration on.
    views : list or dict of int, optional
        The widths of the views, if they come as one wide matrix.
    random_state : int or Generator, optional

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    embedding_ : ndarray
        The left singular vectors of Z, with rows of length 1.
    memberships_ : ndarray of shape (n_samples, n_anchors)
        Z. Each row is non-negative and sums to 1.
    anchors_ : ndarray of shape (n_anchors, n_clusters)
        A.
    view_weights_ : ndarray of shape (n_views,)
    objective_history_ : ndarray of shape (n_iter_,)
    n_iter_ : int

    Notes
    -----
    With more anchors than clusters, or a view of fewer than K columns, the paper's closed-form
    steps minimise only an upper bound of its objective, in which the views are padded with zeros.
    Exact updates minimise and report that bound, as they do in `FPMVS` and `OMSC`.

    References
    ----------
    Sun, Zhang, Wang, Zhou, Tu, Liu, Zhu and Wang. Scalable Multi-view Subspace Clustering with
    Unified Anchors. ACM Multimedia 2021, 3528–3536.

    Examples
    --------
    >>> from viewfuse.datasets import make_planted
    >>> from viewfuse.metrics import accuracy
    >>> data = make_planted(300, 3)
    >>> model = SMVSC(3, random_state=0).fit(data)
    >>> bool(accuracy(data.labels, model.labels_) > 0.95)
    True
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_anchors: int | str = "auto",
        anchors: str = "orthogonal",
        penalty: float = 0.1,
        updates: str = "exact",
        init: str = "graph",
        adapt_views: bool = True,
        view_weights: Any = None,
        scaling: Any = "auto",
        max_iter: int = 50,
        tol: float = 1e-3,
        views: Widths = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_anchors = n_anchors
        self.anchors = anchors
        self.penalty = penalty
        self.updates = updates
        self.init = init
        self.adapt_views = adapt_views
        self.view_weights = view_weights
        self.scaling = scaling
        self.max_iter = max_iter
        self.tol = tol
        self.views = views
        self.random_state = random_state

    @classmethod
    def as_published(cls, n_clusters: int = 8, **overrides: Any) -> Self:
        """The recipe of the authors' program. Any parameter can be overridden.

        With ``anchors="max-mahalanobis"`` it is the SMVSC-MMA of MAGIC's paper, which is MAGIC: the
        steps are exact, the penalty is 10, and all of 50 iterations run.
        """
        preset = published_preset(penalty=1.0, max_iter=51)
        if overrides.get("anchors") == "max-mahalanobis":
            preset |= {"updates": "exact", "penalty": 10.0, "max_iter": 50, "tol": 0.0}
        return cls(n_clusters, **preset | overrides)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("anchors", self.anchors, ["orthogonal", "max-mahalanobis"])
        check_number("penalty", self.penalty, low=0)
        self._check_anchors(self.n_anchors, self.anchors)

    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        problem = self._prepare(data, self._count_anchors(self.n_anchors, len(data)), weights, rng)
        return self._fit_ridge(problem, self.anchors, self.penalty, rng)
