"""Learn in which directions neighbours are alike, whether they are at all, and over how far."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from viewfuse.blocks import map_blocks
from viewfuse.blocks.stored import map_rows
from viewfuse.core.linalg import unit_rows
from viewfuse.core.reduction import principal_components
from viewfuse.core.scaled import at_own_lengths
from viewfuse.errors import InputError, examples, warn
from viewfuse.preprocessing.covariates.correction import Components
from viewfuse.preprocessing.scaler import Scaler
from viewfuse.preprocessing.tissue.adjacency import Layout, Walk
from viewfuse.preprocessing.tissue.smoothing import Tissue, all_scores, known_means, spans_of

# Values add up only at their own lengths, which are cut to this many times the usual.
_LONGEST_ROW = 30.0
# Each view is reduced to this many principal components.
_N_COMPONENTS = 20
# Among them, this many directions are kept in which neighbours are most alike.
_N_DIRECTIONS = 15
# Components are divided by this power of the variance between neighbours. Whitening them fully
# would raise the faintest too far.
_NOISE_POWER = 0.25
# This share of its mean is first added to that variance.
_NOISE_RIDGE = 0.1
# Of a large tissue, only this many patches are studied.
_N_PATCHES = 20
_PATCH_SIZE = 1500
_N_SHUFFLES = 20
# A pattern must exceed those of the shuffled positions by this many standard deviations.
_N_DEVIATIONS = 4
# The pattern is measured after this many steps of diffusion.
_TEST_TIME = 2.0
# The times of diffusion among which cross-validation chooses.
_TIMES = 2.0 ** np.arange(-2, 7.1, 0.5)
_N_FOLDS = 8
# Cross-validation stops early once it has hidden about this many samples.
_N_HIDDEN = 3000


class Learned(NamedTuple):
    """The `tissue`, the samples' `niches`, and the places of the views that are `patternless`."""

    tissue: Tissue
    niches: np.ndarray
    patternless: list[int]


def learn_tissue(
    views: Mapping[int, Any], scalers: Sequence[Scaler], observed: np.ndarray, layout: Layout
) -> Learned:
    """From scaled `views` by their places, which may be stored, and who has each of them."""
    if not layout.links.nnz:
        raise InputError(
            "No sample has a neighbour in its section. Check that the column of text among the "
            "positions names the sections, and not the samples."
        )
    n_samples = len(layout.order)
    starts = np.linspace(0, max(n_samples - _PATCH_SIZE, 0), _N_PATCHES).astype(int)
    studied = np.unique(starts[:, None] + np.arange(min(_PATCH_SIZE, n_samples)))
    part = layout if len(studied) == n_samples else layout.take(studied)
    rows = np.sort(part.order)
    patterns, scores, patternless = [], [], []
    for (position, view), has in zip(views.items(), observed.T, strict=True):
        longest = _LONGEST_ROW if scalers[position].steps.rows == "soft" else None
        own, rng = map_rows(partial(at_own_lengths, longest), view), np.random.default_rng(0)
        axes = principal_components(own, _N_COMPONENTS, rng=rng).axes
        plain = Components(position, axes, np.zeros(1, axes.dtype), longest)
        points, has = (
            all_scores(plain, view[rows])[np.searchsorted(rows, part.order)],
            has[part.order],
        )
        mean = points.sum(axis=0, dtype=np.float64) / max(has.sum(), 1)
        points -= mean.astype(np.float32) * has[:, None]
        if _has_pattern(points, part):
            turn = _alike_directions(points, Walk(part.links))
        else:
            patternless.append(position)
            turn = np.eye(len(mean), dtype=np.float32)
        patterns.append(Components(position, axes @ turn, mean.astype(np.float32) @ turn, longest))
        scores.append(all_scores(patterns[-1], view))
    joined, time = np.hstack(scores), 0.0
    if not patternless:
        time = _best_time(joined[part.order], observed[part.order], spans_of(patterns), part)
    return Learned(*Tissue(patterns, time).niches(joined, observed, layout), patternless)


def warn_of_patternless(names: list[str], *, are_all: bool) -> None:
    """Say what becomes of the views in which neighbours are unlike."""
    if names:
        warn(
            f"In {examples(names)}, neighbours are no more alike than other samples of their "
            + (
                "section, so there are no domains. Check that the positions belong to the samples."
                if are_all
                else "section. That says nothing of domains, and gets weight 0."
            )
        )


def _has_pattern(points: np.ndarray, layout: Layout) -> bool:
    """Whether neighbours are more alike in some direction than with each section shuffled."""
    # At equal lengths and spreads, neither a wild sample nor a strong component decides alone.
    points = unit_rows(points / (points.std(axis=0) + 0.1 * points.std() + 1e-30))
    walk = Walk(layout.links)

    def strength(seed: int | None) -> float:
        rows: Any = slice(None)
        if seed is not None:
            rows = np.empty(len(points), np.intp)
            draws = np.random.default_rng(seed).random(len(points))
            rows[np.argsort(layout.sections, kind="stable")] = np.lexsort((draws, layout.sections))
        values = centred[rows]
        products = values.T @ walk.diffuse(walk.step(values), [_TEST_TIME])[0]
        return float(np.linalg.eigvalsh(products + products.T)[-1])

    centred = points.copy()
    for section in np.unique(layout.sections):
        centred[layout.sections == section] -= points[layout.sections == section].mean(axis=0)
    own, *null = map_blocks(strength, [None, *range(_N_SHUFFLES)])
    return bool(own > np.mean(null) + _N_DEVIATIONS * np.std(null))


def _alike_directions(points: np.ndarray, walk: Walk) -> np.ndarray:
    """The eigenvectors of the covariance between neighbours, scaled to a total variance of 1."""
    around = walk.step(points)
    shared = (points.T @ around).astype(np.float64)
    around -= points
    noise, vectors = np.linalg.eigh((around.T @ around).astype(np.float64))
    whitener = (
        vectors / (np.maximum(noise, 0) + _NOISE_RIDGE * noise.mean() + 1e-30) ** _NOISE_POWER
    )
    values, vectors = np.linalg.eigh(whitener.T @ (shared + shared.T) @ whitener)
    count = np.clip(np.count_nonzero(values > 1e-6 * values[-1]), 1, _N_DIRECTIONS)
    turn = whitener @ vectors[:, ::-1][:, :count]
    total = np.trace(turn.T @ (points.T @ points) @ turn) / len(points)
    return (turn / np.sqrt(total)).astype(np.float32)


def _best_time(scores: np.ndarray, known: np.ndarray, spans: list[slice], layout: Layout) -> float:
    """The time of diffusion that best predicts hidden samples from those around them."""
    walk, folds = Walk(layout.links), np.random.default_rng(0).integers(_N_FOLDS, size=len(scores))

    def errors(fold: int) -> list[float]:
        hidden = folds == fold
        shown = scores * ~hidden[:, None], known & ~hidden[:, None]
        return [
            sum(
                float(np.sum((guess[rows, span] - scores[rows, span]) ** 2))
                for span, rows in zip(spans, known.T & hidden, strict=True)
            )
            for guess in known_means(walk, *shown, spans, list(_TIMES))
        ]

    n_folds = int(np.clip(_N_HIDDEN * _N_FOLDS // len(scores), 1, _N_FOLDS))
    return float(_TIMES[np.sum(map_blocks(errors, range(n_folds)), axis=0).argmin()])
