"""Whether there are groups, and which cut shows them best."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from viewfuse.auto import structure
from viewfuse.auto.components import ReducedView
from viewfuse.auto.cuts import Cut
from viewfuse.auto.gaps import Borders, GapTest
from viewfuse.auto.labellings import pairwise_ari
from viewfuse.auto.weights import Agreement
from viewfuse.base.results import FEWEST_TO_JUDGE

# Two cuts into as many clusters are the same answer above this ARI.
_SAME_ARI = 0.9
# Groups without a clear gap count if one more cluster would cost this share more to cut off.
_MIN_EIGENGAP = 0.2
# A valley is as wide as the border between two Gaussians 3.8 standard deviations apart.
_MIN_VALLEY_WIDTH = 1.9
# Among fewer samples, finding no groups is no reason to merge clusters that have support.
_MIN_SAMPLES_TO_MERGE = 80


def has_groups(
    borders: Sequence[Borders], excess: float, views: Sequence[ReducedView], agreement: Agreement
) -> bool:
    """Whether the samples are more than one cloud.

    Independent columns make shapes of their own, by skew or by chance. There only a clear gap
    counts. Otherwise any gap does, and so does a cut that is cheaper, or a first split that is
    wider, than a Gaussian cloud's.
    """
    if len(views[0].space.points) < FEWEST_TO_JUDGE:
        return False
    agree = len(views) > 1 and agreement.corroboration.max() == 1
    dependent = agree or any(map(structure.holds_signal, views))
    if dependent and (excess > 1 or borders[0].all_beyond_gaussian()):
        return True
    return any(found.any_apart(clearly=not dependent) for found in borders)


def best_cut(
    cuts: Sequence[Cut],
    table: pd.DataFrame,
    borders: Sequence[Borders],
    gaps: GapTest,
    views: Sequence[ReducedView],
) -> Cut:
    """The cut with the best score, unless the density shows islands that are single clouds.

    A score that counts samples overlooks a rare group, and would rather halve a large cloud. But
    real groups have islands within them, so the largest island must hold nothing more to find.
    """
    best = cuts[int(table.score.argmax())]
    islands = _most_islands(cuts, table, borders, gaps)
    if islands is None:
        return best
    if (
        islands.n_clusters == best.n_clusters
        and pairwise_ari([islands.labels, best.labels])[0, 1] > _SAME_ARI
    ):
        return best
    largest = islands.labels == np.bincount(islands.labels).argmax()
    points = structure.measured_points(views, largest)
    if islands.n_clusters <= best.n_clusters and len(points) < _MIN_SAMPLES_TO_MERGE:
        return best
    return islands if structure.excess_structure(points) <= 1 else best


def ranked(cuts: Sequence[Cut], table: pd.DataFrame, chosen: Cut) -> pd.DataFrame:
    """The table with the `chosen` cut first, and the others by their score.

    Islands that no graph was cut into have a score, and no support.
    """
    if chosen.n_clusters not in set(table.n_clusters):
        score = pairwise_ari([cut.labels for cut in [chosen, *cuts]])[0, 1:] @ table.support
        own = pd.DataFrame({"n_clusters": [chosen.n_clusters], "support": 0.0, "score": score})
        table = pd.concat([table, own], ignore_index=True)
    table = table.assign(chosen=table.n_clusters == chosen.n_clusters)
    return table.sort_values(["chosen", "score"], ascending=False, kind="stable", ignore_index=True)


def _most_islands(
    cuts: Sequence[Cut], table: pd.DataFrame, borders: Sequence[Borders], gaps: GapTest
) -> Cut | None:
    """The most groups with a clear gap or a valley at every border.

    Among so many borders one passes by chance, so each kind needs a second witness. Clusters that
    were merged along their gapless borders are tested again, and valleys need an eigengap.
    """
    pairs = list(zip(cuts, borders, strict=True))
    found = [
        cut
        for (cut, own), eigengap in zip(pairs, table.eigengap, strict=True)
        if eigengap > _MIN_EIGENGAP and own.all_beyond_gaussian(_MIN_VALLEY_WIDTH)
    ]
    merged = (cut._replace(labels=own.islands()[cut.labels]) for cut, own in pairs)
    for cut in sorted(merged, key=lambda cut: -cut.n_clusters):
        if cut.n_clusters <= (found[-1].n_clusters if found else 1):
            break
        if gaps.borders(cut.labels).distinct().all():
            return cut
    return found[-1] if found else None
