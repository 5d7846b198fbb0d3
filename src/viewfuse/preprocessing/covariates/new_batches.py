"""Extend a correction to batches that the fit never saw.

A new effect is predicted from its samples, given that it resembles the known effects. So it is
shrunk most along the directions in which the samples differ anyway.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from viewfuse.core.linalg import inverse
from viewfuse.preprocessing.covariates.correction import (
    Correction,
    combination_keys,
    combinations,
    expected_effects,
)
from viewfuse.preprocessing.covariates.encoding import Covariate
from viewfuse.preprocessing.covariates.learn import draw_rows
from viewfuse.preprocessing.covariates.mixture import Mixture, Rows, fit_new_levels
from viewfuse.views import Views

# How much of the spread between the clusters may still be in a batch's mean residual, step by step.
# At first all of it, since the batch may hold any one cluster alone.
_CLUSTER_SPREAD_SHARES = (1.0, *[0.4] * 8)
# A new shift counts as larger than the known ones beyond this many times the samples' own spread.
_LARGE_SHIFT = 4.0


def extend_correction(
    correction: Correction,
    data: Views,
    scaled: Callable[[], Sequence[Any]],
    covariates: list[Covariate],
    table: np.ndarray,
) -> Correction:
    """The correction with the batches of new samples, whose `covariates` may have more levels.

    `scaled` gives their scaled views. It is called only if a level is new.
    """
    old, mixture = correction.design, correction.mixture
    levels = old.split(table)[0]
    unseen = ~np.isin(combination_keys(levels), combination_keys(old.batches))
    if not unseen.any():
        return correction
    batches = np.vstack([old.batches, combinations(levels[unseen])])
    design = replace(old, covariates=covariates, batches=batches)
    # The mixture wants the known levels first.
    is_new = np.concatenate(
        [
            np.arange(len(now.levels)) >= len(then.levels)
            for now, then in zip(covariates, old.covariates, strict=True)
            if now.levels is not None and then.levels is not None
        ]
    )
    n_batches, n_known = len(batches) - len(old.batches), len(mixture.level_effects)
    order = np.argsort(is_new, kind="stable")
    extended = replace(
        mixture,
        design=design.level_matrix()[:, order],
        level_effects=_padded(mixture.level_effects, is_new.sum()),
        local=_padded(mixture.local, n_batches if len(mixture.local) else 0),
        log_prior=_padded(mixture.log_prior, n_batches),
    )
    if is_new.any():
        positions = [part.position for part in design.components]
        views = [view for at, view in enumerate(scaled()) if at in positions]
        chosen = draw_rows(views, data.observed[:, positions], table, levels, among=unseen)
        rows = design.rows(table[chosen], *(view[chosen] for view in views))
        if correction.scatter is None:
            extended = fit_new_levels(extended, rows, n_known)
        else:
            categories = design.categories[order]
            extended = _with_new_effects(extended, rows, categories, n_known, correction.scatter)
        extended.local[: len(old.batches)] = mixture.local
    return replace(correction, design=design, mixture=extended)


def _with_new_effects(
    mixture: Mixture, rows: Rows, categories: np.ndarray, n_known: int, scatter: np.ndarray
) -> Mixture:
    """Estimate the levels from `n_known` on. `categories` has the category of each level.

    `scatter` is the covariance of the corrected samples of the fit.
    """
    present, effects = mixture.spread(rows.observed).astype(float), mixture.level_effects.copy()
    mixture = replace(mixture, level_effects=effects)
    between = np.atleast_2d(np.cov(mixture.centers.T, bias=True))
    expected = mixture.centers.mean(axis=0) * present
    priors: dict[int, np.ndarray] = {}
    for share in _CLUSTER_SPREAD_SHARES:
        for category in np.unique(categories[n_known:]):
            new = n_known + np.flatnonzero(categories[n_known:] == category)
            members = mixture.design[:, new][rows.batches].T
            counts = members @ present
            residuals = mixture.without_shared_effects(rows) - expected
            means = effects[new] + members @ residuals * inverse(counts)
            if category not in priors:
                known = effects[:n_known][categories[:n_known] == category]
                priors[category] = _prior(mixture, known, means, scatter)
            sizes = counts.max(axis=1)
            for size in np.unique(sizes[sizes > 0]):
                alike, noise = sizes == size, share * between + scatter / size
                effects[new[alike]] = expected_effects(
                    means[alike], counts[alike] > 0, priors[category], noise
                )
        expected = mixture.expected_centers(rows) * present
    return mixture.with_new_local(rows)


def _prior(mixture: Mixture, known: np.ndarray, new: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """The covariance of a new shift: along the known ones, and as much in any other direction."""
    known = known - known.mean(axis=0)
    along = known.T @ known / max(len(known) - 1, 1)
    beyond = np.mean(new**2, axis=0) - _LARGE_SHIFT * scatter.diagonal()
    anywhere = [max(along.diagonal()[span].mean(), beyond[span].mean()) for span in mixture.spans]
    return along + np.diag(mixture.spread(np.array(anywhere)))


def _padded(values: np.ndarray, n_rows: int) -> np.ndarray:
    return np.concatenate([values, np.zeros((n_rows, *values.shape[1:]))])
