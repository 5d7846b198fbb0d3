"""What both solvers share: the model, its two losses, and the form of a solution.

For n samples and symmetric, normalised graphs P_v, all matrices being n × n:

    H_v = P_v W P_v                       Eq. 5
    H   = α Σ_v w_v H_v + (1 − α) I       Eq. 6
    P̂_v = D_v^-1/2 H_v D_v^-1/2           D_v = diag(d_v), and d_v holds the column sums of H_v

Both losses have the form

    Σ_v w_v [a Tr(Hᵀ (D_v^p − b P̂_v) H) + m ‖H_v‖_F^(2r)].
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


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

    `pieces` numbers each sample's connected component, if the graphs may have several.
    """

    graphs: list[sparse.csr_array]
    weights: list[float]
    loss: str
    fusion_weight: float
    penalty: float
    pieces: np.ndarray | None = None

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

    It is zero between pieces, so that each piece is an exact eigenvector. A trained W would leave
    a cluster of almost equal eigenvalues there, some of which Lanczos would overlook.
    """

    affinity: Any
    objective_history: np.ndarray
    n_iter: int
    stop_reason: str
