"""The evidence for the clusters of every level, so that any level, merged or not, is a result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.auto.labellings import contingency, held_overlap, parents
from viewfuse.core.linalg import inverse
from viewfuse.preprocessing.contrasts import Contrast, contrast
from viewfuse.preprocessing.covariates.encoding import filled
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.preprocessing.samples import covariates_of
from viewfuse.views import Views

_N_MARKERS = 10
# A difference of this many standard errors is clear.
_CLEAR_SCORE = 3.0
# The sums have a cell for each cluster and feature, so a wide view takes a few clusters at a time.
_MAX_CELLS = 300_000
# However wide the view is, it takes this many clusters at a time.
_MIN_CLUSTERS_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class LevelEvidence:
    """Lists with an entry for each level, and what follows for all from the finest one.

    Attributes
    ----------
    islands : list of ndarray
        A number for each cluster, shared by those that no clear gap separates.
    stability, markers : list
        As in `stability_` and `markers_`.
    resampled : list of list of ndarray
        For each resample, the contingency table of the clusters with its own.
    flows : dict
        For each view, the shares of its links between the finest clusters.
    centers : list of ndarray
        For each profiled view, the means of the clusters at the level `centered`.
    """

    islands: list[np.ndarray]
    stability: list[np.ndarray]
    markers: list[pd.DataFrame]
    resampled: list[list[np.ndarray]]
    flows: dict[str, np.ndarray]
    centers: list[np.ndarray]
    centered: int

    def results(self, levels: np.ndarray, level: int, numbers: np.ndarray) -> dict[str, Any]:
        """The attributes of a model in which cluster c of the `level` has become `numbers[c]`.

        `levels` are those of the landmarks.
        """
        members = numbers == np.arange(numbers.max() + 1)[:, None]
        is_merged, first = members.sum(axis=1) > 1, members.argmax(axis=1)
        stability = self.stability[level][first]
        for cluster in np.flatnonzero(is_merged):
            overlaps = [held_overlap(table, members[cluster]) for table in self.resampled[level]]
            stability[cluster] = np.mean(overlaps) if overlaps else np.nan
        of_finest = [parents(levels[:, -1], labels) for labels in levels.T]
        is_apart = np.array(
            [
                _shares_no_island(numbers[of_finest[level]], islands[parent])
                for islands, parent in zip(self.islands, of_finest, strict=True)
            ]
        )
        # The parts of a merged cluster may be too small to show a gap that a coarser level shows.
        is_distinct = is_apart[0 if is_merged.any() else level : level + 1].any(axis=0)
        markers = self.markers[level]
        markers = markers.assign(cluster=numbers[markers.cluster.to_numpy(np.intp)])
        markers = markers[~is_merged[markers.cluster]]
        finest = members[:, of_finest[level]]
        flows = {name: finest @ among @ finest.T for name, among in self.flows.items()}
        return {
            "stability_": stability,
            "distinct_": is_distinct & (len(members) > 1),
            "markers_": markers.sort_values("cluster", kind="stable", ignore_index=True),
            "separation_": _separation_table(flows) if flows else None,
        }


def _shares_no_island(clusters: np.ndarray, islands: np.ndarray) -> np.ndarray:
    shared = contingency(clusters, islands) > 0
    return np.count_nonzero(shared[:, shared.sum(axis=0) > 1], axis=1) == 0


def _separation_table(flows: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Clusters by views, from the shares of each view's links between the clusters.

    It is the share of a cluster's links that stay inside it: 0 by chance, 1 if all do, and NaN if
    none of its samples has links in the view.
    """
    columns = {}
    for name, among in flows.items():
        volume = among.sum(axis=1)
        share = (among.diagonal() * inverse(volume) - volume) * inverse(1 - volume)
        columns[name] = np.where(volume > 0, share.clip(0, 1), np.nan)
    return pd.DataFrame(columns).rename_axis("cluster")


def agreement_table(agreement: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Views by views, averaged over the two directions."""
    mutual = np.clip((agreement + agreement.T) / 2, 0, 1)
    return pd.DataFrame(mutual, names, names).rename_axis("view")


def marker_table(
    data: Views, preprocessor: Preprocessor, names: list[str], labels: np.ndarray
) -> pd.DataFrame:
    """The marking features of the views that have features: by cluster, then as in `names`."""
    views = sorted(data.views, key=lambda view: names.index(view.name))
    covariates = preprocessor.covariates, filled(covariates_of(data), preprocessor.covariates)
    tables, n_clusters = [], int(labels.max()) + 1
    for view in (view for view in views if view.kind not in ("graph", "embedding")):
        step = max(_MAX_CELLS // view.n_features, _MIN_CLUSTERS_AT_ONCE)
        for first in range(0, n_clusters, step):
            size = min(step, n_clusters - first)
            some = np.where((labels >= first) & (labels < first + size), labels - first, size)
            found = _markers(contrast(view, preprocessor, some, *covariates))
            found = found[found.cluster < size]
            tables.append(found.assign(cluster=found.cluster + first))
    if not tables:
        return pd.DataFrame(columns=["cluster", "view", "feature", "effect"])
    return pd.concat(tables).sort_values("cluster", kind="stable", ignore_index=True)


def _markers(found: Contrast) -> pd.DataFrame:
    """What each cluster clearly has and, if that leaves room, its other largest differences."""
    effects, scores = np.nan_to_num(found.effects.sizes), np.nan_to_num(found.effects.scores)
    order = np.lexsort((-np.abs(effects), -np.abs(scores), scores < _CLEAR_SCORE))
    columns = order[:, :_N_MARKERS]
    columns = np.take_along_axis(
        columns, np.argsort(-np.take_along_axis(scores, columns, 1), kind="stable"), 1
    )
    clusters = np.repeat(np.arange(len(effects)), columns.shape[1])
    columns = columns.ravel()
    table = pd.DataFrame(
        {
            "cluster": clusters,
            "view": found.view.name,
            "feature": found.names(columns),
            "effect": effects[clusters, columns],
        }
    )
    return table[table.effect != 0]
