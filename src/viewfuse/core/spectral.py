"""The leading eigenvectors of a graph that may exist only as an operator."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, eigsh

from viewfuse.core.graphs import inverse

# Below this many samples a dense decomposition is the faster one.
_DENSE_SAMPLES = 300


class Spectrum(NamedTuple):
    """Eigenvalues, largest first, their eigenvectors as columns, and the graph's degrees."""

    values: np.ndarray
    vectors: np.ndarray
    degrees: np.ndarray


def spectral_embedding(
    affinity: Any,
    n_components: int,
    *,
    rng: np.random.Generator,
    pieces: np.ndarray | None = None,
    tol: float = 1e-6,
) -> Spectrum:
    """The leading eigenvectors of ``D^-1/2 A D^-1/2``.

    `affinity` is symmetric: an array, a sparse matrix or a LinearOperator. Lanczos overlooks copies
    of a repeated eigenvalue, so pass `pieces`, each sample's connected component, if the graph may
    be disconnected: their eigenvectors are then written down directly, the largest pieces first.
    """
    affinity = aslinearoperator(_for_products(affinity) if sparse.issparse(affinity) else affinity)
    n_samples = affinity.shape[0]
    n_components = min(n_components, n_samples)
    degrees = affinity @ np.ones(n_samples)
    scale = inverse(np.sqrt(np.maximum(degrees, 0)))[:, None]
    known = _piece_vectors(degrees, np.zeros(n_samples, int) if pieces is None else pieces)
    known = known[:, :n_components].toarray()
    wanted = n_components - known.shape[1]

    def deflated(block: np.ndarray) -> np.ndarray:
        # Known eigenvalues move from 1 to -2, below the whole spectrum.
        block = block.reshape(n_samples, -1)
        return scale * (affinity @ (scale * block)) - 3 * (known @ (known.T @ block))

    if wanted == 0:
        values, vectors = np.empty(0), np.empty((n_samples, 0))
    elif n_samples <= max(_DENSE_SAMPLES, 4 * wanted):
        last = (n_samples - wanted, n_samples - 1)
        values, vectors = linalg.eigh(deflated(np.eye(n_samples)), subset_by_index=last)
    else:
        operator = LinearOperator(affinity.shape, matvec=deflated, dtype=np.float64)
        start = rng.normal(size=n_samples)
        basis = min(n_samples, max(2 * wanted + 1, wanted + 25))
        values, vectors = eigsh(operator, wanted, which="LA", v0=start, ncv=basis, tol=tol)
    values = np.concatenate([np.ones(known.shape[1]), values[::-1]])
    return Spectrum(values, np.hstack([known, vectors[:, ::-1]]), degrees)


def _for_products(graph: Any) -> sparse.csr_array:
    """SciPy would convert float32 weights anew in each product, and short indices read faster."""
    graph = sparse.csr_array(graph, dtype=np.float64)
    if max(graph.nnz, *graph.shape) < 2**31:
        graph.indices, graph.indptr = sparse.safely_cast_index_arrays(graph)
    return graph


def _piece_vectors(degrees: np.ndarray, pieces: np.ndarray) -> sparse.csc_array:
    """One unit eigenvector of eigenvalue 1 for each piece that has links, largest piece first."""
    degrees = np.maximum(degrees, 0)
    volumes = np.bincount(pieces, degrees)
    entries = np.sqrt(degrees * inverse(volumes)[pieces])
    vectors = sparse.csc_array((entries, (np.arange(len(pieces)), pieces)))
    return vectors[:, np.argsort(-volumes, kind="stable")[: np.count_nonzero(volumes)]]
