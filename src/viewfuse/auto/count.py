"""The number of clusters."""

import numpy as np
import pandas as pd

from viewfuse.auto.fusion import Fused
from viewfuse.auto.links import modularity
from viewfuse.auto.partition import cut_once, graph_spectra
from viewfuse.progress import stage

# Cuts that cost less than this sever a link or two, and ratios of so few are noise.
_COST_FLOOR = 0.001


def rank_candidates(
    fused: Fused, max_clusters: int, rng: np.random.Generator, *, narrow: bool = False
) -> pd.DataFrame:
    """The evidence for each number of clusters from 2 up, the best supported first.

    The eigengap says that one more cluster would cost much more than the last one did. Alone it
    favours the coarsest split, so it is weighed by how much of the graph the clusters explain.
    In a `narrow` space even one cloud is cheap to cut, and its gaps widen with every cut, so there
    the gap is the logarithm of the ratio of the two costs. The local graph alone would favour
    sub-groups and the broad one overlook rare groups, so their gaps are averaged.
    """
    local, broad = graph_spectra([fused.local, fused.broad], max_clusters, rng)
    counts = np.arange(2, min(max_clusters, len(local.values) - 1) + 1)
    explained = []
    with stage("Comparing numbers of clusters", len(counts)) as advance:
        for count in counts:
            explained.append(modularity(fused.local, cut_once(local, int(count), rng)))
            advance()
    values = np.array([local.values, broad.values])
    costs = (np.log(1 + _COST_FLOOR - values) if narrow else -values).mean(axis=0)
    gaps = costs[counts] - costs[counts - 1]
    table = pd.DataFrame({"n_clusters": counts, "eigengap": gaps, "modularity": explained})
    table["score"] = table.eigengap * table.modularity.clip(lower=0)
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
