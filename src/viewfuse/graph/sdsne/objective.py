"""The loss at a full W and its gradient, on NumPy or on a torch device.

The notation is that of `model`. With G = H Hᵀ every trace is a sum over cells,

    Tr(Hᵀ (D_v^p − b P̂_v) H) = d_v^p · diag(G) − b ⟨P̂_v, G⟩,

so a step takes two dense products whatever the number of views: G, and one for the gradient.
Everything else is sparse or cell by cell, and runs on blocks of rows that stay in the cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from scipy import sparse

from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.device import to_device
from viewfuse.graph.sdsne.model import Model

# With a larger share of its cells filled, a graph multiplies faster as a dense matrix.
_DENSE_GRAPH = 0.1


class Objective:
    """Call `degrees`, `value` and `gradient` in this order: each builds on the one before."""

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
        """The loss."""
        xp, H, P_hat, alpha = self.xp, self.H, self.P_hat, self.model.fusion_weight
        a, p, b, m, r = self.model.terms
        weights = self.model.weights
        s = self.s = self.d**-0.5

        def diffuse(rows: slice) -> list[float]:
            H[rows], P_hat[rows], squares = 0, 0, []
            for v, graph in enumerate(self.graphs):
                self.H_views[v][rows] = graph.sandwich(W, rows)
                H_v = self.H_views[v][rows]
                squares.append(self._inner(H_v, H_v))
                H[rows] += (alpha * weights[v]) * H_v
                normalized = H_v * s[v]
                normalized *= weights[v] * s[v, rows, None]
                P_hat[rows] += normalized
            return squares

        self.squares = np.sum(self.each_block(diffuse), axis=0).tolist()
        H[self.diagonal] += 1 - alpha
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
