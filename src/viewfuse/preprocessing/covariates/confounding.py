"""Warn where the data cannot say whether a difference is a covariate's effect or a group."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import to_tree, ward

from viewfuse.errors import warn
from viewfuse.preprocessing.covariates.encoding import Covariate

# A covariate that explains this share of a component splits the samples on its own.
_DOMINANT_SHARE = 0.7
# Separate groups lie this many standard deviations apart. The halves of one cloud lie from 2.7
# (normal) to 3.5 (uniform) apart.
_MIN_SEPARATION = 4.0
# The halves of n samples lie farther apart by chance, so this over n is added.
_SMALL_SAMPLE_MARGIN = 6.0
# Groups are sought in this many of the first splits of Ward's tree.
_N_SPLITS = 4
# The tree takes quadratic time, so it gets no more rows than this.
_MAX_ROWS = 1000
_MIN_GROUP_SIZE = 5
# A covariate and the clusters coincide from this share of the samples, or of a number's variance.
_COINCIDING_SHARE = 0.9
_WAY_OUT = "Compare with a fit without it. Only samples of each group at each value can settle it."


def warn_if_nothing_is_left(evidence: pd.DataFrame, corrected: np.ndarray) -> None:
    """Groups that coincide with a covariate go with it, and leave one cloud behind."""
    dominant = evidence.index[evidence["removed"] & (evidence["explained"] >= _DOMINANT_SHARE)]
    if len(dominant) and not _has_groups(corrected[:: -(-len(corrected) // _MAX_ROWS)]):
        for name in dominant:
            warn(
                f"The covariate {name!r} sets the samples far apart, and no well separated groups "
                "are left without it. Groups that coincide with it cannot be told apart from it, "
                f"and were removed too. {_WAY_OUT}"
            )


def warn_if_clusters_follow(covariate: Covariate, values: np.ndarray, labels: np.ndarray) -> None:
    """Clusters that still coincide with a covariate gave nothing to compare its values within."""
    known = ~np.isnan(values)
    values, labels = values[known], np.unique(labels[known], return_inverse=True)[1]
    sizes = np.bincount(labels)
    if len(sizes) < 2:
        return
    if covariate.levels is None:
        # The values are standardised, so this is the share of their variance between clusters.
        follows = (
            np.mean((np.bincount(labels, values)[labels] / sizes[labels]) ** 2) >= _COINCIDING_SHARE
        )
    else:
        cells = values.astype(int) * len(sizes) + labels
        counts = np.bincount(cells, minlength=len(covariate.levels) * len(sizes))
        counts = counts.reshape(-1, len(sizes))
        # A cluster that consists of whole batches, which have next to no sample elsewhere.
        whole = counts >= _COINCIDING_SHARE * counts.sum(axis=1, keepdims=True)
        follows = np.any(np.sum(counts * whole, axis=0) >= _COINCIDING_SHARE * sizes)
    if follows:
        warn(
            f"Even after the adjustment, clusters coincide with values of {covariate.name!r}, so "
            f"the covariate cannot be told apart from these groups. {_WAY_OUT}"
        )


def _has_groups(points: np.ndarray) -> bool:
    """Whether one of the first splits of Ward's tree parts two separate sets of samples."""
    splits = to_tree(ward(points), rd=True)[1][len(points) :][-_N_SPLITS:]
    pairs = ((points[node.left.pre_order()], points[node.right.pre_order()]) for node in splits)
    return any(are_separate(*pair) for pair in pairs)


def are_separate(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of points lie farther apart than the halves of one cloud."""
    n = min(len(first), len(second))
    return (
        n >= _MIN_GROUP_SIZE and _gap(first, second) >= _MIN_SEPARATION + _SMALL_SAMPLE_MARGIN / n
    )


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    """The distance of the means in standard deviations, along a line that omits each sample."""
    places = []
    for own, other, sign in ((first, second, 1), (second, first, -1)):
        without = (own.sum(axis=0) - own) / (len(own) - 1)
        middle, line = (without + other.mean(axis=0)) / 2, without - other.mean(axis=0)
        places.append(sign * np.einsum("ij,ij->i", own - middle, line))
    spread = np.sqrt((places[0].var() + places[1].var()) / 2)
    return float((places[0].mean() - places[1].mean()) / spread) if spread else np.inf
