"""How far the clusters and the splits return in fresh resamples, which choose their own number."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from viewfuse.auto.clustering import Clustering, Settings
from viewfuse.auto.labellings import best_overlaps, contingency, held_overlap
from viewfuse.auto.tree import Split
from viewfuse.blocks import map_blocks
from viewfuse.progress import stage

# Borders settle for so many rounds. More move too few samples to change an overlap.
_N_ROUNDS = 2


class Stability(NamedTuple):
    """Mean Jaccard overlaps of each level's `clusters` and of the `splits`, and their `tables`."""

    clusters: list[np.ndarray]
    splits: np.ndarray
    tables: list[list[np.ndarray]]


def stability(
    found: Clustering,
    splits: Sequence[Split],
    settings: Settings,
    rngs: Sequence[np.random.Generator],
) -> Stability:
    """From a resample for each generator. Without any, all is NaN."""
    levels, main = found.levels.labels, found.levels.main
    with stage("Resampling"):
        resampled = map_blocks(partial(_resampled, found, settings), rngs)
    clusters, tables = _resampled_evidence(levels, [again for _, again in resampled])
    if not rngs:
        return Stability(clusters, np.full(len(splits), np.nan), tables)
    clusters[main] = np.mean([best_overlaps(levels[:, main], own) for own, _ in resampled], axis=0)
    sides = [[_side_overlap(table, split) for table in tables[split.level]] for split in splits]
    return Stability(clusters, np.reshape(sides, (len(splits), len(rngs))).mean(axis=1), tables)


def _resampled(
    found: Clustering, settings: Settings, rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The labels in the number of clusters that a resample chooses, and in each level's number."""
    cutter, cuts = found.cutter, found.levels.cuts
    main = cuts[found.levels.main]
    resample = cutter.resampler.draw(int(rng.integers(2**62)), main.resample.graph)
    chosen = cutter.chosen_again(rng) if found.by_score and found.has_groups else main
    rounds = _N_ROUNDS * settings.refine
    again = {
        cut.n_clusters: found.lda.refine(cut.again(resample), resample.voters, rounds)
        for cut in {cut.n_clusters: cut for cut in [chosen, *cuts]}.values()
    }
    return again[chosen.n_clusters], [again[cut.n_clusters] for cut in cuts]


def _side_overlap(table: np.ndarray, split: Split) -> float:
    clusters = np.arange(len(table))
    return min(held_overlap(table, np.isin(clusters, side)) for side in (split.first, split.second))


def _resampled_evidence(
    levels: np.ndarray, resamples: Sequence[Sequence[np.ndarray]]
) -> tuple[list[np.ndarray], list[list[np.ndarray]]]:
    """Each level's stability and tables, from each resample's labels at each level."""
    stability, tables = [], []
    for at, labels in enumerate(levels.T):
        overlaps = [best_overlaps(labels, again[at]) for again in resamples]
        stability.append(np.mean(overlaps or [np.full(labels.max() + 1, np.nan)], axis=0))
        tables.append([contingency(labels, again[at]) for again in resamples])
    return stability, tables
