"""Whether there are groups at all."""

from collections.abc import Sequence

import numpy as np

from viewfuse.auto.fusion import space_graph
from viewfuse.auto.partition import graph_spectrum
from viewfuse.auto.spaces import make_space

# Groups that a thousand samples do not show are too faint to report.
_MAX_SAMPLES = 1000
_N_DRAWS = 5
_NEIGHBORS = 15
_N_CLUSTERS = 6
# In one or two dimensions even a single cloud is cut by few links, and ratios of so few are noise.
_LEAK_FLOOR = 0.02
# Clouds that are flat, skewed or sparse, but single, stay below this ratio.
THRESHOLD = 1.25


def excess_structure(scores: np.ndarray, seed: int) -> float:
    """How many times more cheaply the samples can be cut apart than one Gaussian cloud.

    The cloud has the same covariance, so mere correlation between columns or views does not count.
    The cost of a cut into k parts is 1 − λ_k of the neighbour graph. The result is the best ratio
    over k, after taking three standard deviations off the cloud's cost.
    """
    rng = np.random.default_rng(seed)
    scores = scores[:: -(-len(scores) // _MAX_SAMPLES)]
    if len(scores) < 6:
        return 1.0
    scores = scores - scores.mean(axis=0)
    left, spread, _ = np.linalg.svd(scores, full_matrices=False)

    def leaks(points: np.ndarray) -> np.ndarray:
        space = make_space(points, np.ones(len(points), dtype=bool))
        graph = space_graph(space, min(_NEIGHBORS, len(points) // 4 + 1))
        return np.log(1 + _LEAK_FLOOR - graph_spectrum(graph, _N_CLUSTERS, rng).values[1:])

    def cloud() -> np.ndarray:
        draw = rng.normal(size=left.shape)
        return np.linalg.qr(draw - draw.mean(axis=0))[0] * spread

    null = np.array([leaks(cloud()) for _ in range(_N_DRAWS * (1 + 300 // len(scores)))])
    margin = 3 * np.maximum(null.std(axis=0, ddof=1), null.std(axis=0, ddof=1).mean())
    return float(np.exp(np.max(null.mean(axis=0) - margin - leaks(left * spread))))


def structured_views(scores: Sequence[np.ndarray], seed: int) -> np.ndarray:
    """Which views hold groups on their own."""
    return np.array([excess_structure(view, seed) > THRESHOLD for view in scores])
