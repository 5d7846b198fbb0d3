"""The levels as a tree of two-way splits, and cuts of it into any number of clusters."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from viewfuse.auto.clustering import Clustering
from viewfuse.auto.gaps import Borders
from viewfuse.auto.labellings import parents
from viewfuse.auto.resamples import TIE_BREAK
from viewfuse.core.kmeans import cluster_means, consecutive, lloyd, ward_levels
from viewfuse.core.linalg import singular_basis

# Rows of a diffusion map are at most 2 apart, so at this distance no merger leaves its parent.
_OTHER_PARENT = 1e4


class Split(NamedTuple):
    """A split that leads toward `level`, with that level's clusters on either side."""

    level: int
    first: np.ndarray
    second: np.ndarray


def find_splits(found: Clustering) -> list[Split]:
    """From the root down. Between two levels, Ward's method on the finer one decides."""
    mass = found.lda.mass
    splits, coarse = [], np.zeros(len(mass), np.intp)
    for level, (labels, embedding) in enumerate(
        zip(found.levels.labels.T, found.embeddings, strict=True)
    ):
        points = np.hstack([embedding, TIE_BREAK * found.linked.fused.joined])
        family = _OTHER_PARENT * np.eye(coarse.max() + 1)[parents(labels, coarse)]
        points = np.hstack([cluster_means(points, labels, mass), family])
        cuts = ward_levels(points, np.bincount(labels, mass))
        for before, after in zip(cuts[coarse.max() : -1], cuts[coarse.max() + 1 :], strict=True):
            second = np.flatnonzero(before != after)
            splits.append(Split(level, np.flatnonzero(after == before[second[0]]), second))
        coarse = labels
    return splits


def tree_table(
    splits: list[Split], borders: list[Borders], levels: np.ndarray, stability: np.ndarray
) -> pd.DataFrame:
    """A row for each split. Its evidence is that of the weakest of its nearest borders."""
    sizes = [np.bincount(labels) for labels in levels.T]
    rows: list[dict[str, object]] = []
    for (level, first, second), stable in zip(splits, stability, strict=True):
        gaps = list(borders[level].between(first, second))
        evidence = min(gap.evidence for gap in gaps)
        counts = [
            int(sizes[level][side[side < len(sizes[level])]].sum()) for side in (first, second)
        ]
        rows.append(
            {
                "n_clusters": len(rows) + 2,
                "level": level,
                "left": " ".join(map(str, first)),
                "right": " ".join(map(str, second)),
                "size": sum(counts),
                "left_size": counts[0],
                "right_size": counts[1],
                "evidence": evidence,
                "p_value": 10**-evidence,
                "gap_width": min(gap.width for gap in gaps),
                "distinct": all(gap.is_clear for gap in gaps),
                "stability": stable,
            }
        )
    return pd.DataFrame(rows)


def cut_tree(tree: pd.DataFrame, levels: np.ndarray, n_clusters: int) -> np.ndarray:
    """The labels after the first `n_clusters` − 1 splits."""
    labels = np.zeros(len(levels), np.intp)
    for split in tree[: n_clusters - 1].itertuples():
        moved = np.isin(levels[:, split.level], np.array(split.right.split(), dtype=np.intp))
        labels[moved] = split.n_clusters - 1
    return labels


def split_further(labels: np.ndarray, embedding: np.ndarray, n_clusters: int) -> np.ndarray:
    """Halve the most scattered cluster until there are enough, or none can be halved."""
    labels = consecutive(labels)
    scatter = [_scatter(embedding[labels == cluster]) for cluster in range(labels.max() + 1)]
    while len(scatter) < n_clusters and max(scatter) > 0:
        widest = int(np.argmax(scatter))
        rows = np.flatnonzero(labels == widest)
        points = embedding[rows] - embedding[rows].mean(axis=0, dtype=np.float64)
        start = points @ singular_basis(points.T @ points, 1).vectors[:, 0] > 0
        moved = lloyd(points, start.astype(np.intp), np.ones(len(rows)), 10) > 0
        labels[rows[moved]] = len(scatter)
        scatter[widest] = _scatter(points[~moved])
        scatter.append(_scatter(points[moved]))
    return labels


def _scatter(points: np.ndarray) -> float:
    return float(len(points) * (points - points[0]).var(axis=0, dtype=np.float64).sum())
