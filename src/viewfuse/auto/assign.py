"""From the landmarks' clusters to a predictor, and with that to a placement of all samples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from viewfuse.auto.clustering import Clustering, Settings
from viewfuse.auto.components import ReducedView, ViewMap
from viewfuse.auto.conflict import Conflict, fit_conflict
from viewfuse.auto.discriminant import VOTE_FLOOR, VOTE_POWER
from viewfuse.auto.fusion import view_scales
from viewfuse.auto.labellings import parents
from viewfuse.auto.landmarks import Landmarks
from viewfuse.auto.novelty import landmark_spacing
from viewfuse.auto.predictor import (
    CONFIDENCE,
    CONFLICT,
    LEVELS,
    OUTLIER,
    Border,
    Gaussians,
    LevelPredictor,
    Rules,
    best_and_margin,
    warn_of_lost,
)
from viewfuse.auto.reduce import Reduced
from viewfuse.blocks import map_blocks
from viewfuse.blocks.storage import settled
from viewfuse.blocks.stored import gather_rows, map_rows
from viewfuse.blocks.threads import one_blas_thread
from viewfuse.core.graphs import rank_weights
from viewfuse.core.kmeans import cluster_means
from viewfuse.core.spread import fit_spread, view_shares
from viewfuse.core.vote import confidence, vote_shares
from viewfuse.progress import stage

# Far from a border the discriminant decides without votes. That zone reaches as far as it would
# mislabel only this share of the landmarks.
_MAX_ERROR_SHARE = 0.002
# The curve from a sample's margin to its confidence has this many points.
_N_MARGINS = 12


def place_samples(
    reduced: Reduced, landmarks: Landmarks, found: Clustering, settings: Settings
) -> tuple[Clustering, LevelPredictor, dict[str, Any]]:
    """Place every sample, and number each level's clusters by their sizes among all samples.

    Returns the clustering and its predictor under those numbers, and the estimator's attributes
    that have a row for each sample. For stored data, a large embedding is stored too.
    """
    predictor = _make_predictor(reduced.views, landmarks, found, refine=settings.refine)
    if len(landmarks.hashes):
        table = predictor.known[landmarks.position]
        embedding = found.embeddings[found.levels.main][landmarks.position]
    else:
        place = partial(predictor.place, device=settings.search.device, embed=True)
        with stage("Assigning the samples"):
            table = settled(map_rows(place, *reduced.matrices))
        width = LEVELS + predictor.n_levels
        table, embedding = table[:, :width], table[:, width:]
    # A few columns are loaded at a time, because they are most of a streamed fit's memory.
    levels = _load_columns(table, slice(LEVELS, None), np.int32)
    found = _numbered_by_size(found, levels)
    predictor = _make_predictor(reduced.views, landmarks, found, refine=settings.refine)
    table = _load_columns(table, slice(LEVELS), np.float32)
    results = {
        "embedding_": embedding,
        "levels_": levels,
        "confidence_": warn_of_lost(table[:, CONFIDENCE]).astype(np.float64),
        "outliers_": table[:, OUTLIER] > 0,
        "conflict_": table[:, CONFLICT].copy(),
    }
    del table
    results["labels_"] = levels[:, found.levels.main].astype(np.intp)
    results["labels_"] *= found.has_groups
    return found, predictor, results


@one_blas_thread()
def _make_predictor(
    views: Sequence[ReducedView], landmarks: Landmarks, found: Clustering, *, refine: bool
) -> LevelPredictor:
    """The predictor of a clustering. Its `known` is the landmarks' placement."""
    weights, fused, mass = found.linked.weights, found.linked.fused, landmarks.mass
    scales = view_scales([view.space for view in views], weights)
    used = np.flatnonzero(weights).tolist()
    maps, matrices = [views[v].map for v in used], [views[v].matrix for v in used]
    levels, at = found.levels.labels, found.levels.main
    main, joined = levels[:, at], fused.joined
    gaussians = [_gaussians(joined, labels, mass, found.lda.ridge) for labels in levels.T[at:]]
    rows, offsets = gaussians[0].rule(np.ones(joined.shape[1], dtype=bool))
    sure = confidence(vote_shares(fused.plain, main), main)
    border = _border(rows @ joined.T + offsets, main, sure, found.linked.sizes.local, refine)

    scores = list(map(ViewMap.scores, maps, matrices))
    observed = np.column_stack([part.observed for part in scores])
    plain = list(map(ViewMap.plain, maps, matrices, scores))
    spread = fit_spread(plain, view_shares(observed, weights[used]), main * found.has_groups)
    embedding = found.embeddings[at]
    within = (joined - gaussians[0].means[main]) * (mass / mass.sum())[:, None]
    slopes = linalg.solve(gaussians[0].covariance, within.T @ embedding, assume_a="pos")
    centers = cluster_means(embedding, main, mass) - gaussians[0].means @ slopes
    predictor = LevelPredictor(
        used=used,
        maps=maps,
        weights=weights[used],
        scales=scales[used],
        landmarks=joined,
        landmark_labels=main,
        gaussians=gaussians,
        coarser=[parents(main, labels) for labels in levels.T[:at]],
        parents=list(map(parents, levels.T[at + 1 :], levels.T[at:])),
        has_groups=found.has_groups,
        border=border,
        spread=spread,
        conflict=Conflict(np.ones(len(used))),
        outlier_share=0.0,
        centers=centers.astype(np.float32),
        slopes=slopes.astype(np.float32),
        hashes=landmarks.hashes,
        known=np.empty(0),
        position=landmarks.position,
        spacing=landmark_spacing(joined),
    )
    rules = Rules(predictor)
    predictor = replace(predictor, conflict=fit_conflict(rules.by_view(joined, observed), main))
    known = predictor.describe(matrices, scores, joined, levels, sure, rules)
    share = float(known[: len(known) - landmarks.n_remote, OUTLIER].mean())
    return replace(predictor, known=known, outlier_share=share)


def _load_columns(table: Any, columns: slice, dtype: Any) -> np.ndarray:
    """A copy in memory of some columns of a placement."""
    return gather_rows(partial(np.array, dtype=dtype, order="C"), table[:, columns])


def _numbered_by_size(found: Clustering, placed: np.ndarray) -> Clustering:
    """Renumber each level by its sizes among all samples, in `placed` and in the result."""
    levels = found.levels.labels.copy()

    def renumber(at: int) -> None:
        sizes = np.bincount(placed[:, at], minlength=levels[:, at].max() + 1)
        numbers = np.argsort(np.argsort(-sizes, kind="stable")).astype(placed.dtype)
        placed[:, at], levels[:, at] = numbers[placed[:, at]], numbers[levels[:, at]]

    map_blocks(renumber, range(levels.shape[1]))
    return found._replace(levels=found.levels._replace(labels=levels))


def _gaussians(points: np.ndarray, labels: np.ndarray, mass: np.ndarray, ridge: float) -> Gaussians:
    means = cluster_means(points, labels, mass).astype(np.float64)
    within = points - means[labels]
    covariance = (within.T * (mass / mass.sum())) @ within
    return Gaussians(means, covariance + ridge * np.eye(len(covariance)))


def _border(
    scores: np.ndarray, labels: np.ndarray, sure: np.ndarray, n_neighbors: int, refine: bool
) -> Border:
    guesses, margins = best_and_margin(scores)
    order = np.argsort(-margins)
    wrong = np.flatnonzero(np.cumsum((guesses != labels)[order]) > _MAX_ERROR_SHARE * len(labels))
    parts = np.array_split(order[::-1], min(_N_MARGINS, len(order)))
    return Border(
        margin=(float(margins[order[wrong[0]]]) if len(wrong) else 0.0) if refine else np.inf,
        link_weights=rank_weights(n_neighbors),
        floor=VOTE_FLOOR,
        power=VOTE_POWER if refine else None,
        margins=np.array([margins[part].mean() for part in parts]),
        shares=np.array([sure[part].mean() for part in parts]),
    )
