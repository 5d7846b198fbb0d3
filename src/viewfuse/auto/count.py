"""The number of clusters."""

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.auto.links import modularity
from viewfuse.auto.partition import cut_once, graph_spectrum
from viewfuse.progress import stage

# Cuts that cost less than this sever a link or two, and ratios of so few are noise.
_COST_FLOOR = 0.001


def rank_candidates(
    graph: sparse.csr_array, max_clusters: int, rng: np.random.Generator, *, narrow: bool = False
) -> pd.DataFrame:
    """The evidence for each number of clusters from 2 up, the best supported first.

    The eigengap says that one more cluster would cost much more than the last one did. Alone it
    favours the coarsest split, so it is weighed by how much of the graph the clusters explain.
    In a `narrow` space even one cloud is cheap to cut, and its gaps widen with every cut, so there
    the gap is the logarithm of the ratio of the two costs.
    """
    spectrum = graph_spectrum(graph, max_clusters, rng)
    counts = np.arange(2, min(max_clusters, len(spectrum.values) - 1) + 1)
    explained = []
    with stage("Comparing numbers of clusters", len(counts)) as advance:
        for count in counts:
            labels = cut_once(spectrum, int(count), rng)
            explained.append(modularity(graph, labels))
            advance()
    costs = np.log(1 + _COST_FLOOR - spectrum.values) if narrow else -spectrum.values
    gaps = costs[counts] - costs[counts - 1]
    table = pd.DataFrame({"n_clusters": counts, "eigengap": gaps, "modularity": explained})
    table["score"] = table.eigengap * table.modularity.clip(lower=0)
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
