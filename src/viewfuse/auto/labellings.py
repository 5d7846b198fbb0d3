"""How alike two labellings of the same samples are."""

from collections.abc import Sequence

import numpy as np

from viewfuse.core.linalg import inverse

# So many samples give the adjusted Rand index to about 0.02.
_N_COMPARED = 1000


def contingency(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Entry (a, b): how many samples have label a in `first` and label b in `second`."""
    shape = first.max() + 1, second.max() + 1
    counts = np.bincount(np.ravel_multi_index((first, second), shape), minlength=np.prod(shape))
    return counts.reshape(shape).astype(np.float64)


def pairwise_ari(labellings: Sequence[np.ndarray]) -> np.ndarray:
    """The adjusted Rand index of each pair, from one product of their indicators."""
    labels = np.array(labellings)[:, :: -(-len(labellings[0]) // _N_COMPARED)]
    starts, n_samples = np.cumsum([0, *labels.max(axis=1) + 1]), labels.shape[1]
    members = np.zeros((starts[-1], n_samples), np.float32)
    members[labels + starts[:-1, None], np.arange(n_samples)] = 1
    counts = members @ members.T
    pairs = np.add.reduceat(counts * (counts - 1), starts[:-1], axis=1, dtype=np.float64)
    pairs = np.add.reduceat(pairs, starts[:-1], axis=0)
    own = pairs.diagonal()
    chance = np.outer(own, own) / max(n_samples * (n_samples - 1), 1)
    spread = np.add.outer(own, own) / 2 - chance
    return np.where(spread > 0, (pairs - chance) * inverse(spread), 1.0)


def best_overlaps(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each cluster's Jaccard overlap with its best match in `other`."""
    table = contingency(labels, other)
    unions = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    return (table * inverse(unions)).max(axis=1)


def held_overlap(table: np.ndarray, rows: np.ndarray) -> float:
    """The Jaccard overlap of some `rows` of a contingency table with the columns that they hold."""
    inside, outside = table[rows].sum(axis=0), table[~rows].sum(axis=0)
    held = inside > outside
    return float(inside[held].sum() / max(inside.sum() + outside[held].sum(), 1))


def parents(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """For each fine cluster, the coarse one that holds most of it."""
    return contingency(fine, coarse).argmax(axis=1)
