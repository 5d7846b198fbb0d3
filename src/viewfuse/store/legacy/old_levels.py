"""Models of release 0.1.0 kept the evidence of their main level only, and the tree."""

from typing import Any

import numpy as np

from viewfuse.auto.evidence import LevelEvidence
from viewfuse.auto.labellings import parents
from viewfuse.auto.predictor import LEVELS


def add_level_evidence(model: Any) -> None:
    """Give an AutoCluster what can be known of its other levels."""
    predictor, profiles = model._predictor, model.preprocessor_.profiles
    levels, main = predictor.known[:, LEVELS:].astype(np.intp), len(predictor.coarser)
    islands = [_islands(model.tree_, levels, level) for level in range(levels.shape[1])]
    stability = [np.full(len(numbers), np.nan) for numbers in islands]
    markers = [model.markers_[:0]] * len(islands)
    centers: list[np.ndarray] = []
    if predictor.has_groups:
        islands[main] = np.cumsum(model.distinct_) * model.distinct_
        stability[main], markers[main] = model.stability_, model.markers_
        centers = [] if profiles is None else profiles.centers
    model._evidence = LevelEvidence(
        islands, stability, markers, [[] for _ in islands], {}, centers, main
    )


def _islands(tree: Any, levels: np.ndarray, level: int) -> np.ndarray:
    """All clusters below a split without a clear gap share an island."""
    islands = np.arange(levels[:, level].max() + 1)
    for split in tree[(tree.level <= level) & ~tree.distinct].itertuples():
        sides = np.array(f"{split.left} {split.right}".split(), dtype=np.intp)
        below = islands[np.isin(parents(levels[:, level], levels[:, split.level]), sides)]
        islands[np.isin(islands, below)] = below[0]
    return islands
