"""Make the wild cells of a view missing, and name them. `viewfuse.views.wild_cells` finds them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.blocks.stored import gather_rows, is_sparse, map_rows
from viewfuse.errors import warn
from viewfuse.preprocessing.cells import dense_rows
from viewfuse.tables.text import n_terms
from viewfuse.views import View, Views
from viewfuse.views.kinds import ASSAY_COLUMNS, SPARSE_DENSITY, density, judged_rows
from viewfuse.views.wild_cells import MAX_WILD_VALUES, Limits, are_codes, limits_of

_N_NAMED = 3
# Far cells in a larger share of a column, such as the zeros of all who pay no fee, are a group.
_MAX_WILD_SHARE = 0.02


def learn_wild(data: Views, places: Iterable[int]) -> tuple[dict[int, Limits], Views]:
    """The limits of the views in these places, and the data with their wild cells missing."""
    views, limits = list(data.views), {}
    for v in places:
        found, cells = _learn_limits(views[v])
        if found is not None:
            limits[v], views[v] = found, without_wild(views[v], found, cells, data.sample_ids)
    return limits, data.with_views(views)


def _learn_limits(view: View) -> tuple[Limits | None, np.ndarray]:
    """The limits of a view's cells, if its kind has any, and the wild cells as `find_wild` does."""
    width = view.n_features - n_terms(view.encoding)
    if view.kind in ("graph", "sparse") or not width or not view.observed.any():
        return None, np.empty((0, 3))
    numbers = map_rows(partial(_numbers, width), view.values) if view.encoding else view.values
    block = judged_rows(numbers, view.observed)
    # An assay of mostly zeros has no bulk from which a cell could be far.
    if width >= ASSAY_COLUMNS and density(block) < SPARSE_DENSITY:
        return None, np.empty((0, 3))
    limits = limits_of(block)
    # One sample alone may have any amount of a gene, or a component to itself.
    if view.kind in ("counts", "intensities", "components", "embedding"):
        limits.values[:] = [[-np.inf], [np.inf]]
    if view.kind == "intensities":
        # Within the range of a whole array, some readings are all nines by chance.
        readings = block[~are_codes(block) & ~np.isnan(block)]
        limits.codes[0] = np.minimum(limits.codes[0], readings.min(initial=np.inf))
        limits.codes[1] = np.maximum(limits.codes[1], readings.max(initial=-np.inf))
    if view.kind == "counts":
        limits.codes[1] = np.inf
    cells = find_wild(view, limits)
    # The rows that were judged may have missed a rare group, and a large one may have few values.
    odd = cells[~are_codes(cells[:, 2].astype(view.values.dtype)), 1:]
    n_cells, n_values = (
        np.bincount(some[:, 0].astype(np.intp), minlength=width)
        for some in (odd, np.unique(odd, axis=0))
    )
    most = max(MAX_WILD_VALUES, _MAX_WILD_SHARE * view.observed.sum())
    real = (n_values > MAX_WILD_VALUES) | (n_cells > most)
    limits.values[:, real] = [[-np.inf], [np.inf]]
    return limits, find_wild(view, limits) if real.any() else cells


def find_wild(view: View, limits: Limits) -> np.ndarray:
    """A row for each wild cell: its row, its column and its value."""
    return gather_rows(partial(_wild_cells, limits), view.values, range(len(view.observed)))


def without_wild(view: View, limits: Limits, cells: np.ndarray, sample_ids: np.ndarray) -> View:
    """The view with these `cells` missing. A warning names the first of them."""
    if not len(cells):
        return view
    named = []
    for row, column, value in cells[:_N_NAMED]:
        sample = (
            f"sample {sample_ids[int(row)]!r}"
            if sample_ids.dtype == object
            else f"row {row + 1:,.0f}"
        )
        name = int(column) + 1 if view.feature_names is None else view.feature_names[int(column)]
        named.append(f"{value:g} in {sample}, column {name!r}")
    warn(
        f"{view.title} has {len(cells):,} cell(s) far from all other values of their column, which "
        f"are taken for missing: {'; '.join(named)}{'; …' * (len(cells) > _N_NAMED)}. If they are "
        "real, choose the view's scaling yourself."
    )
    return replace(view, values=map_rows(partial(_blanked, limits), view.values))


def _numbers(width: int, values: Any) -> np.ndarray:
    return dense_rows(values[:, :width])


def _wild_cells(limits: Limits, values: Any, span: range) -> np.ndarray:
    # Limits in the cells' own type are quick to compare with, and clear nearly every block.
    with np.errstate(over="ignore"):
        low, high = limits.codes.astype(values.dtype)

    def of_block(rows: slice) -> np.ndarray:
        block = _numbers(limits.values.shape[1], values[rows])
        if block.min() > low.max() and block.max() < high.min():
            return np.empty((0, 3))
        near = np.unique(np.flatnonzero((block <= low) | (block >= high)) // block.shape[1])
        at, columns = np.nonzero(limits.wild(block[near]))
        at = near[at]
        return np.column_stack([span.start + rows.start + at, columns, block[at, columns]])

    return np.concatenate(map_blocks(of_block, row_blocks(values.shape[0], limits.values.shape[1])))


def _blanked(limits: Limits, values: Any) -> Any:
    rows, columns = _wild_cells(limits, values, range(0))[:, :2].T.astype(np.intp)
    if is_sparse(values):
        gaps = np.full(len(rows), np.nan, values.dtype)
        return values + sparse.csr_array((gaps, (rows, columns)), values.shape)
    values = values.copy()
    values[rows, columns] = np.nan
    return values
