"""The cuts that cover what is plausible, nested into levels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from viewfuse.auto.cuts import Cut
from viewfuse.auto.discriminant import Lda
from viewfuse.auto.labellings import pairwise_ari, parents
from viewfuse.core.kmeans import consecutive

_MAX_LEVELS = 4
# Levels show what else is plausible, so they weigh cuts by this root of their support.
_SUPPORT_ROOT = 0.3


class Levels(NamedTuple):
    """Nested `labels`, a column for each level from coarse to fine, and the cuts behind them."""

    labels: np.ndarray
    cuts: list[Cut]
    main: int


def choose_levels(required: Sequence[Cut], cuts: Sequence[Cut], support: np.ndarray) -> list[Cut]:
    """The `required` cuts and more up to four, so that every supported cut is like one."""
    chosen = list({cut.n_clusters: cut for cut in required[::-1]}.values())
    alike = pairwise_ari([cut.labels for cut in [*cuts, *chosen]])[:, : len(cuts)]
    alike, covered = alike[: len(cuts)], alike[len(cuts) :].max(axis=0)
    while len(chosen) < _MAX_LEVELS:
        gains = np.maximum(alike - covered, 0) @ support**_SUPPORT_ROOT
        gains[[cut.n_clusters in (c.n_clusters for c in chosen) for cut in cuts]] = 0
        if gains.max() <= 0:
            break
        chosen.append(cuts[gains.argmax()])
        covered = np.maximum(covered, alike[gains.argmax()])
    return sorted(chosen, key=lambda cut: cut.n_clusters)


def nest(cuts: Sequence[Cut], main: int, lda: Lda) -> Levels:
    """Leave the main cut as it is, and bend the others to it. A level that adds nothing goes."""
    coarser, finer = [cuts[main]], [cuts[main]]
    for cut in cuts[:main][::-1]:
        below = coarser[-1].labels
        labels = consecutive(parents(below, cut.labels)[below])
        if 0 < labels.max() < below.max():
            coarser.append(cut._replace(labels=labels))
    for cut in cuts[main + 1 :]:
        labels = _within(finer[-1].labels, cut.labels, lda)
        if labels.max() > finer[-1].labels.max():
            finer.append(cut._replace(labels=labels))
    kept = coarser[::-1] + finer[1:]
    return Levels(np.column_stack([cut.labels for cut in kept]), kept, len(coarser) - 1)


def _within(coarse: np.ndarray, fine: np.ndarray, lda: Lda) -> np.ndarray:
    """Move each sample that strays across a coarse border to the best fine cluster on its side."""
    parent = parents(fine, coarse)
    allowed = parent == coarse[:, None]
    best = np.where(allowed, lda.scores(fine), -np.inf).argmax(axis=1)
    labels = np.where(parent[fine] == coarse, fine, best)
    return consecutive(np.where(allowed.any(axis=1), labels, len(parent) + coarse))
