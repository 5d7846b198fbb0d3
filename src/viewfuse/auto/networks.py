"""Coordinates for a view that is a network of links between the samples."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from viewfuse.auto.components import ViewMap
from viewfuse.auto.space import Space
from viewfuse.auto.weights import CERTAIN_Z, link_correlation
from viewfuse.core.graphs import normalize_graph, smooth
from viewfuse.core.linalg import inverse, unit_rows
from viewfuse.core.scaled import row_softness
from viewfuse.core.spectral import leading_spectrum

# The features are smoothed for this many steps. Placing a sample by its links adds one more.
_SMOOTHING_STEPS = 2
# Networks that smooth the same features bear each other out, whatever their links are worth. So
# relevance is raised to this power: half that of the best network keeps a sixteenth of the weight.
_RELEVANCE_POWER = 4
# If linked samples correlate less than this, the mean of a few says no more than each says alone.
_MIN_CORRELATION = 0.2
# Beyond this many links per sample, as among a cell's six neighbours, that limit falls in step.
_FEW_LINKS = 2.5


def map_networks(
    networks: Sequence[sparse.csr_array], tables: Sequence[Space], ranks: Sequence[int]
) -> tuple[list[ViewMap], np.ndarray]:
    """A map for each symmetric network, and from 0 to 1 how well the tables bear it out.

    Where linked samples are alike in the tables, a sample is placed at the mean of its neighbours'
    features. Any other network is placed by its own eigenvectors.
    """
    maps, relevance = [], np.zeros(len(networks))
    for at, (links, rank) in enumerate(zip(networks, ranks, strict=True)):
        others = sparse.csr_array(links - sparse.diags_array(links.diagonal()))
        others.eliminate_zeros()
        found = [link_correlation(normalize_graph(others), table) for table in tables]
        least = _MIN_CORRELATION / max(np.median(np.diff(others.indptr)) / _FEW_LINKS, 1)
        alike = [v for v, (size, z) in enumerate(found) if z > CERTAIN_Z and size > least]
        if alike:
            relevance[at] = sum(found[v][0] for v in alike)
            features = np.hstack([tables[v].points for v in alike])
            targets = smooth(features, others, _SMOOTHING_STEPS)
        else:
            targets = _eigenvectors(others, rank)
        # A link to a hub says less than a link to a sample that has few.
        targets = targets * inverse(np.sqrt(links.sum(axis=1)))[:, None]
        mean = np.zeros(targets.shape[1], np.float32)
        maps.append(ViewMap(targets.astype(np.float32), mean, row_softness(len(mean)), True))
    return maps, (relevance / (relevance.max() or 1.0)) ** _RELEVANCE_POWER


def _eigenvectors(graph: sparse.csr_array, rank: int) -> np.ndarray:
    # A weak link between all pairs keeps stray pairs of nodes from claiming the eigenvectors.
    background = 0.25 * graph.sum() / graph.shape[0] ** 2

    def product(block: np.ndarray) -> np.ndarray:
        return graph @ block.astype(graph.dtype) + background * block.sum(axis=0)

    operator = LinearOperator(graph.shape, matvec=product, matmat=product, dtype=np.float64)
    values, vectors, _ = leading_spectrum(
        operator, rank + 1, rng=np.random.default_rng(0), tol=1e-3
    )
    strength = np.maximum(values[1:] / max(values[1], 1e-9), 1e-9)
    # Diffuse until the last eigenvector has all but faded, so that their number matters little.
    time = 3 / max(-np.log(strength[-1]), 0.01)
    return unit_rows(vectors[:, 1:] * strength**time)
