"""Learn a correction from the samples of a fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks.stored import map_rows
from viewfuse.core.duplicates import sample_hashes
from viewfuse.core.linalg import inverse
from viewfuse.core.reduction import principal_components, usual_rank
from viewfuse.core.sampling import distinct_subset, order_by_value
from viewfuse.core.scaled import ScaledMatrix, row_softness
from viewfuse.errors import InputError, warn
from viewfuse.preprocessing.covariates.association import association, cross_products, indicators
from viewfuse.preprocessing.covariates.confounding import warn_if_nothing_is_left
from viewfuse.preprocessing.covariates.correction import (
    Components,
    Correction,
    Design,
    RowScaling,
    combination_keys,
    combinations,
    sum_blocks,
)
from viewfuse.preprocessing.covariates.encoding import Covariate
from viewfuse.preprocessing.covariates.mixture import (
    Mixture,
    Rows,
    fit_mixture,
    leaves_batches_unlike,
    regress,
    with_clusters,
)
from viewfuse.preprocessing.covariates.small_levels import are_small, random_effects
from viewfuse.preprocessing.scaler import Scaler
from viewfuse.views import View, Views

# The chance that a covariate without any effect is removed all the same.
_SIGNIFICANCE = 0.001
# A share of a view's variance that is no more than rounding.
_ROUNDING = 1e-9
# Provisional clusters are learned from this many rows.
_SUBSET_ROWS = 5000
# Batches or views that have fewer rows than this among them get a second draw of their own.
_MIN_ROWS = 50
# The evidence and the final effects come from at least this many rows, if there are so many.
_SAMPLE_ROWS = 200_000
# The smallest batch keeps at least this many of its rows among them.
_SAMPLE_ROWS_PER_BATCH = 5000
# Rows are cut to this many times the usual length, or a wild one would set its batch's shift alone.
_LONGEST_ROW = 5.0
# A provisional cluster needs this many rows to compare batches within it.
_ROWS_PER_CLUSTER = 30
_MIN_CLUSTERS = 3
_MAX_CLUSTERS = 30


class Learned(NamedTuple):
    """The `correction`, or None if no covariate has an effect, and a row of `evidence` for each."""

    correction: Correction | None
    evidence: pd.DataFrame


class _Pooling(NamedTuple):
    """The small levels of each category as one level, once their own `effects` are removed.

    `effects` and `pools` have a row for each level. `shifts` and `batches` have one for each
    batch, and `design` for each pooled batch.
    """

    effects: np.ndarray
    pools: np.ndarray
    shifts: np.ndarray
    batches: np.ndarray
    design: sparse.csr_array

    def rows(self, rows: Rows) -> Rows:
        if not self.effects.any():
            return rows._replace(batches=self.batches[rows.batches])
        scores = rows.scores - self.shifts[rows.batches] * (rows.scores != 0)
        return rows._replace(scores=scores, batches=self.batches[rows.batches])

    def undo(self, mixture: Mixture, design: sparse.csr_array) -> Mixture:
        """A mixture of the pooled levels as one of all levels."""
        # Local effects for each of a thousand patients would only fill the memory.
        has_local = len(mixture.local) and len(self.batches) <= len(mixture.local) + _MAX_CLUSTERS
        return replace(
            mixture,
            design=design,
            level_effects=self.effects + mixture.level_effects[self.pools],
            local=mixture.local[self.batches if has_local else []],
            log_prior=mixture.log_prior[self.batches],
        )


def learn_correction(
    data: Views,
    views: Sequence[Any],
    scalers: Sequence[Scaler],
    covariates: list[Covariate],
    table: np.ndarray,
    n_clusters: int,
) -> Learned:
    """Find the covariates that have an effect on the scaled `views`, and estimate it.

    It draws no numbers from the fit's generator, so a covariate without effect changes nothing.
    """
    positions = _tables(data)
    views, observed = [views[at] for at in positions], data.observed[:, positions]
    everything = Design(covariates, list(range(len(covariates))), np.empty(0), [])
    levels = everything.split(table)[0]
    complete = ~np.isnan(table).any(axis=1)
    chosen = draw_rows(views, observed, table, levels, among=complete)
    used = _even_sample([data.views[at] for at in positions], table, levels) & complete
    subset = [view[chosen] for view in views]
    components = []
    for at, view, part in zip(positions, views, subset, strict=True):
        rank = usual_rank(n_clusters, is_sparse=data.views[at].kind in ("sparse", "counts"))
        components.append(_components(at, view, part, scalers[at], rank))

    evidence = _evidence(covariates, components, observed & used[:, None], table, views)
    columns = np.flatnonzero(evidence["removed"]).tolist()
    if not columns:
        return Learned(None, evidence)
    design = Design([covariates[at] for at in columns], columns, np.empty(0), components)
    design = replace(design, batches=combinations(design.split(table)[0]))

    edges = np.cumsum([0, *(len(part.mean) for part in components)])
    rows = _in_value_order(design.rows(table[chosen], *subset))
    pooling = _pool_small_levels(design, edges, table, views, used)
    pooled = pooling.rows(rows)
    regression = regress(pooled, edges, pooling.design)
    total = np.add.reduceat(np.sum(rows.scores**2, axis=0), edges[:-1])
    for at in np.array(positions)[regression.residual <= _ROUNDING * total]:
        raise InputError(
            f"{data.views[at].title} holds nothing but the covariates, so nothing is left of it "
            "without them. Leave the view out."
        )

    def on_all_rows(mixture: Mixture) -> Mixture:
        if len(chosen) == complete.sum():
            return mixture
        step = partial(_mixture_sums, design, pooling, mixture)
        return mixture.refit(sum_blocks(step, used, table, *views))

    n_provisional = max(
        min(len(chosen) // _ROWS_PER_CLUSTER, _MAX_CLUSTERS), n_clusters, _MIN_CLUSTERS
    )
    if leaves_batches_unlike(pooled, regression):
        mixture = on_all_rows(fit_mixture(pooled, regression, n_provisional))
    else:
        regression = regression._replace(mixture=on_all_rows(regression.mixture))
        mixture = with_clusters(pooled, regression, n_provisional)
    mixture = pooling.undo(mixture, design.level_matrix())

    corrected = mixture.corrected(rows)
    row_scalings = [
        _row_scaling(corrected[has, span], scalers[at])
        for at, span, has in zip(positions, mixture.spans, rows.observed.T, strict=True)
    ]
    gains = np.array([scaling.gain for scaling in row_scalings])
    # Domains show only once the samples are smoothed.
    if data.positions is None:
        warn_if_nothing_is_left(evidence, corrected * mixture.spread(gains * rows.observed))
    mean, present = np.hstack([x.mean for x in row_scalings]), mixture.spread(rows.observed)
    centered = (corrected - mean) * present * inverse(np.sqrt(present.sum(axis=0)))
    priors = _priors(design, mixture, rows)
    correction = Correction(design, mixture, row_scalings, centered.T @ centered, priors)
    return Learned(correction, evidence)


def _pool_small_levels(
    design: Design, edges: np.ndarray, table: np.ndarray, views: Sequence[Any], used: np.ndarray
) -> _Pooling:
    """Estimate the small levels' effects, one category after another."""
    levels, categories = design.split(table)[0], design.categories
    starts = np.searchsorted(categories, np.arange(levels.shape[1]))
    sizes = np.bincount((levels[used] + starts).ravel(), minlength=len(categories))
    small = np.zeros(len(sizes), dtype=bool)
    for category in range(len(starts)):
        small[categories == category] = are_small(sizes[categories == category])
    keys = np.where(small, -1 - categories, np.arange(len(sizes)))
    pools = pd.factorize(keys)[0]
    of_batches = np.where(design.batches < 0, -1, pools[design.batches + starts])
    batches = pd.factorize(combination_keys(of_batches))[0]
    full = design.level_matrix()
    pooled = full[np.unique(batches, return_index=True)[1]] @ indicators(pools, len(set(keys)))
    effects = np.zeros((len(sizes), edges[-1]))
    for category in np.unique(categories[small]):
        own, codes = categories == category, levels[:, category]
        # All samples of the small levels, and some of the others to show the groups.
        wanted = small[starts[category] + codes] & used
        others = draw_rows(views, np.empty((len(table), 0)), table, levels, among=used & ~wanted)
        chosen = np.union1d(np.flatnonzero(wanted), others)
        rows = design.rows(table[chosen], *(view[chosen] for view in views))
        rows = _Pooling(effects, pools, full @ effects, batches, pooled).rows(rows)
        rest = regress(rows, edges, pooled[:, np.unique(pools[~own])]).mixture
        found, codes = np.unique(codes[chosen], return_inverse=True)
        effects[starts[category] + found] = random_effects(
            rest.without_shared_effects(rows), rest.spread(rows.observed), codes, rest.spans
        )
        effects[~small] = 0
    return _Pooling(effects, pools, full @ effects, batches, pooled)


def _tables(data: Views) -> list[int]:
    """The views that can be corrected."""
    graphs = [view for view in data.views if view.kind == "graph"]
    if len(graphs) == len(data.views):
        raise InputError(
            "Covariates can be removed from tables only, and every view in use is a graph. Add a "
            "table, or leave out the covariates."
        )
    for view in graphs:
        warn(f"{view.title} is a graph, so it keeps whatever effect the covariates have on it.")
    return [at for at, view in enumerate(data.views) if view.kind != "graph"]


def draw_rows(
    views: Sequence[Any],
    observed: np.ndarray,
    table: np.ndarray,
    levels: np.ndarray,
    among: np.ndarray,
) -> np.ndarray:
    """Rows, chosen by their values, in which small batches and rare views are not missed."""

    def draw(wanted: np.ndarray) -> np.ndarray:
        if wanted.sum() <= _SUBSET_ROWS:
            return np.flatnonzero(wanted)
        # Samples that differ only in their covariates are no duplicates.
        parts = [*views, ScaledMatrix.plain(np.sin(np.nan_to_num(table)))]
        if not wanted.all():
            parts = [map_rows(_only, part, wanted) for part in parts]
        rows = distinct_subset(parts, _SUBSET_ROWS, np.random.default_rng(0))
        return rows[wanted[rows]]

    first = draw(among)
    kinds = pd.factorize(combination_keys(np.hstack([levels, observed])))[0]
    rare = np.bincount(kinds[first], minlength=kinds.max() + 1) < _MIN_ROWS
    return np.union1d(first, draw(rare[kinds] & among))


def _even_sample(views: Sequence[View], table: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A mask of all rows, or of every n-th in the order of their hashes if that leaves enough."""
    batches = pd.factorize(combination_keys(levels))[0]
    fewest = min(np.bincount(batches).min(), *(view.observed.sum() for view in views))
    step = min(len(table) // _SAMPLE_ROWS, fewest // _SAMPLE_ROWS_PER_BATCH)
    everyone = np.ones(len(table), dtype=bool)
    if step < 2:
        return everyone
    # Equal rows lie side by side in this order, and so keep their share.
    parts = [(table, everyone), *((view.values, view.observed) for view in views)]
    hashes = np.sum([sample_hashes([part], rounded=True) for part in parts], axis=0)
    used = ~everyone
    used[np.argsort(hashes)[::step]] = True
    return used


def _only(view: ScaledMatrix, wanted: np.ndarray) -> ScaledMatrix:
    """The view with all other rows set to zero, which makes them duplicates of each other."""
    return replace(view, row_scale=view.row_scale * wanted)


def _components(
    position: int, view: Any, subset: ScaledMatrix, scaler: Scaler, rank: int
) -> Components:
    """Axes from all rows of a view, which may be stored, and their mean from the `subset`."""
    axes, singular, *_ = principal_components(view, rank, rng=np.random.default_rng(0))
    # Beside a huge shift the groups may lie in faint components, so only rounding is dropped.
    n_real = np.count_nonzero(singular > 3 * np.sqrt(np.finfo(view.dtype).eps) * singular[0])
    axes = axes[:, : max(n_real, 1)].astype(np.float64)
    # An axis's sign would otherwise depend on rounding, and so on the order of the rows.
    axes *= np.sign(np.random.default_rng(0).normal(size=len(axes)) @ axes)
    longest_row = _LONGEST_ROW if scaler.steps.rows == "soft" else None
    about_origin = Components(position, axes, np.zeros(axes.shape[1]), longest_row)
    return about_origin._replace(mean=about_origin.scores(subset)[subset.observed].mean(axis=0))


def _evidence(
    covariates: list[Covariate],
    components: list[Components],
    used: np.ndarray,
    table: np.ndarray,
    views: Sequence[Any],
) -> pd.DataFrame:
    sums = [
        sum_blocks(partial(_view_sums, covariates, part), has, table, view)
        for part, view, has in zip(components, views, used.T, strict=True)
    ]
    found = np.array([association(covariates, part) for part in sums])
    p_values = np.minimum(found[..., 0].min(axis=0) * len(views), 1)
    columns = {
        "n_levels": [len(covariate.levels or ()) for covariate in covariates],
        "explained": found[..., 1].max(axis=0),
        "p_value": p_values,
        "removed": p_values < _SIGNIFICANCE,
    }
    return pd.DataFrame(columns, pd.Index([c.name for c in covariates], name="covariate"))


def _view_sums(
    covariates: list[Covariate], components: Components, table: np.ndarray, view: ScaledMatrix
) -> np.ndarray:
    return cross_products(covariates, table, components.scores(view))


def _mixture_sums(
    design: Design, pooling: _Pooling, mixture: Mixture, table: np.ndarray, *views: ScaledMatrix
) -> np.ndarray:
    return mixture.sums(pooling.rows(design.rows(table, *views)))


def _priors(design: Design, mixture: Mixture, rows: Rows) -> np.ndarray:
    """For each covariate, the second moments of its effect on the samples."""
    shares = mixture.design[rows.batches].sum(axis=0) / len(rows.batches)
    effects, categories = mixture.level_effects * np.sqrt(shares)[:, None], design.categories
    of_levels = (effects[categories == category] for category in np.unique(categories))
    of_numbers = iter(mixture.slopes[:, None])
    parts = [next(of_levels if c.levels else of_numbers) for c in design.covariates]
    return np.array([part.T @ part for part in parts])


def _in_value_order(rows: Rows) -> Rows:
    order = order_by_value(rows.scores).rows
    return Rows(*(part[order] for part in rows))


def _row_scaling(corrected: np.ndarray, scaler: Scaler) -> RowScaling:
    mean = corrected.mean(axis=0)
    if scaler.steps.rows is None:
        return RowScaling(mean, 1.0, None)
    spread = float(np.sqrt(corrected.var(axis=0).sum())) or 1.0
    return RowScaling(mean, 1 / spread, row_softness(len(mean)))
