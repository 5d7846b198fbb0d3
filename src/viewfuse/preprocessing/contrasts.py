"""Each cluster against the other samples, in every feature of a view, from one pass over it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfuse.blocks import row_blocks
from viewfuse.blocks.stored import any_stored, is_sparse, sum_rows
from viewfuse.blocks.threads import MemoryBlocks
from viewfuse.core.ancova import Design, adjusted_effects
from viewfuse.core.effects import Effects, feature_effects, of_the_rest, varies
from viewfuse.core.linalg import inverse
from viewfuse.errors import InputError, collected_warnings
from viewfuse.preprocessing.cells import dense_rows, stored_cells, with_cells
from viewfuse.preprocessing.covariates.encoding import Covariate
from viewfuse.preprocessing.moments import column_bounds, column_moments
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.preprocessing.scaler import Scaler, fit_scaler
from viewfuse.tables.text import n_terms
from viewfuse.views import View

# What sort of numbers a view holds is judged from about this many rows.
_ROWS_JUDGED = 500
# A wide dense view gets fewer rows, so that they hold about this many cells.
_CELLS_JUDGED = 2_000_000
# No logarithm of a count is larger.
_LARGEST_LOG = 30


class Measure(NamedTuple):
    """The scale on which a view's features are compared.

    Attributes
    ----------
    scaler : Scaler or None
        What changes the cells, if anything does.
    n_counted : int
        The number of first columns whose total is a sample's depth, or 0.
    centers : list of ndarray of shape (n_features,)
        Taken from the given and the compared values, so that an offset cancels no digits.
    has_zero, has_ratio : ndarray of bool, shape (n_features,)
        Whether a sample can be said to have or lack the feature, and to have twice as much of it.
    """

    scaler: Scaler | None
    n_counted: int
    centers: list[np.ndarray]
    has_zero: np.ndarray
    has_ratio: np.ndarray

    def compared(self, values: Any) -> Any:
        """Some rows on that scale. Missing cells stay missing."""
        return values if self.scaler is None else self.scaler.changed(values)


class Contrast(NamedTuple):
    """A view's `effects`, and by cluster three sums.

    They are of its values as `given`, of its `amounts` at the same depth and covariates, and of its
    cells above zero.
    """

    view: View
    measure: Measure
    effects: Effects
    given: np.ndarray
    amounts: np.ndarray
    n_positive: np.ndarray

    def names(self, columns: np.ndarray) -> np.ndarray:
        """The features' names, or their numbers as text."""
        names = self.view.feature_names
        return (columns.astype(str) if names is None else names[columns]).astype(object)

    @np.errstate(divide="ignore", invalid="ignore")
    def description(self) -> dict[str, np.ndarray]:
        """Fold changes, means and shares, inside and outside each cluster."""
        n, m = (np.where(x > 0, x, np.nan) for x in (self.effects.n_inside, self.effects.n_outside))
        amounts = np.maximum(self.amounts, 0)
        # One more sample's worth, spread over all samples, keeps the ratio finite in any unit.
        pseudo = amounts.sum(axis=0) / self.n_positive.sum(axis=0) / (n + m)
        pseudo[~(pseudo > 0)] = 1
        ratio = (amounts / n + pseudo) / (of_the_rest(amounts) / m + pseudo)
        shown = np.where(self.measure.has_zero, 1, np.nan)
        return {
            "log2_fold_change": np.log2(np.where(self.measure.has_ratio, ratio, np.nan)),
            "mean": self.given / n,
            "mean_rest": of_the_rest(self.given) / m,
            "share": shown * self.n_positive / n,
            "share_rest": shown * of_the_rest(self.n_positive) / m,
        }


def contrast(
    view: View,
    preprocessor: Preprocessor,
    labels: np.ndarray,
    covariates: Sequence[Covariate],
    table: np.ndarray,
) -> Contrast:
    """Leaves out missing cells and samples without the view. `table` encodes the `covariates`."""
    measure, n_clusters = choose_measure(view, preprocessor), int(labels.max()) + 1
    n_levels = [len(covariate.levels or ()) for covariate in covariates]
    step = partial(_cluster_sums, measure, n_clusters, n_levels)
    tables = view.values, view.observed, labels, table
    # In memory the step takes its own blocks, and adds their large sums as it goes.
    found = sum_rows(step, *tables) if any_stored(tables) else step(*tables)
    counts, n_positive, given_squares, squares = found.by_cluster
    given, compared, amounts = found.by_design
    # Bringing rows to the same depth or level would make a constant column vary.
    is_constant = ~varies(counts, given[:n_clusters], given_squares)
    compared[:, is_constant] = squares[:, is_constant] = 0
    sums = np.array([compared, np.where(is_constant, given, amounts)])
    if covariates:
        effects, sums = adjusted_effects(counts, sums, squares, found.products, found.missed)
    else:
        effects = feature_effects(counts, compared, squares)
    offsets = counts * measure.centers[0]
    amounts = sums[1] + offsets * (is_constant | (np.arange(view.n_features) >= measure.n_counted))
    return Contrast(view, measure, effects, given[:n_clusters] + offsets, amounts, n_positive)


def choose_measure(view: View, preprocessor: Preprocessor) -> Measure:
    """The model's own change of the cells or, where it took them as they are, that of the kind."""
    rows, n_encoded = np.flatnonzero(view.observed), n_terms(view.encoding)
    n_judged = _ROWS_JUDGED if is_sparse(view.values) else _CELLS_JUDGED // view.n_features
    part = view.take(rows[:: max(1, len(rows) // np.clip(n_judged, 50, _ROWS_JUDGED))], load=True)
    some: Any = part.values
    width, cells = view.n_features - n_encoded, stored_cells(some)
    is_signed, is_whole = (
        _in_some_row(some, cells < 0),
        ~_in_some_row(some, cells > np.floor(cells)),
    )

    scaler = dict(zip(preprocessor.used_names, preprocessor.scalers, strict=False)).get(view.name)
    if scaler is None or scaler.steps.rows != "soft":
        kind = next((s.kind for s in preprocessor.schemas if s.name == view.name), view.kind)
        scaler = _scaler_of_kind(view, replace(part, kind=kind)) if width and len(rows) else None
    change = scaler.steps.cells if scaler and width else None
    has_depth = change in ("log", "counts")
    if has_depth and not _has_depth(some[:, :width], is_whole[:width]):
        change, has_depth = None, False
    # The text may now be read into other features than the model's.
    scaler = replace(scaler, n_encoded=n_encoded) if scaler and change else None

    has_ratio = is_whole | (change not in (None, "level"))
    if scaler and scaler.columns is not None:
        has_ratio[:width] = is_whole[:width] | np.isfinite(scaler.columns.cofactors[:width])
    has_ratio[width:] = True
    centers = [np.zeros(view.n_features)] * 2
    if not sparse.issparse(some) and len(rows):
        scales = some, scaler.changed(some) if scaler else some
        centers = [column_moments(values, part.observed).mean for values in scales]
    return Measure(scaler, width * has_depth, centers, ~is_signed, has_ratio & ~is_signed)


def _scaler_of_kind(view: View, part: View) -> Scaler | None:
    """What "auto" learns from a part of the view, or None if it cannot take all the values."""
    try:
        with collected_warnings():
            scaler = fit_scaler(part, "auto")[0]
        if scaler.steps.cells:
            scaler.changed(column_bounds(view.values, view.observed)[0][None])
    except InputError:
        return None
    return scaler


def _in_some_row(values: Any, flags: Any) -> np.ndarray:
    """For each column, whether any of its stored cells is flagged."""
    if not sparse.issparse(values):
        return flags.any(axis=0)
    return np.bincount(values.indices[flags], minlength=values.shape[1]) > 0


def _has_depth(numbers: Any, is_whole: np.ndarray) -> bool:
    """False for a table of 0 and 1, such as one of mutations, and for logarithms."""
    largest = np.fmax.reduce(stored_cells(numbers), axis=None, initial=0)
    if is_whole.all() or largest > _LARGEST_LOG:
        return bool(largest > 1)
    totals = numbers.sum(axis=1)
    # Shares of a whole are small too, but they have the same total in every row.
    return bool(np.ptp(totals) < 0.01 * totals.max())


@dataclass(frozen=True)
class _Sums:
    """Sums over some rows.

    `by_cluster` has the known cells, those above 0, and the squares of the given and the compared
    values. `by_design` has the given values, the compared ones and the amounts. The other two are
    as in `adjusted_effects`.
    """

    by_cluster: np.ndarray
    by_design: np.ndarray
    products: np.ndarray
    missed: sparse.csr_array

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(*(value + getattr(other, name) for name, value in vars(self).items()))


def _cluster_sums(
    measure: Measure,
    n_clusters: int,
    n_levels: list[int],
    values: Any,
    observed: np.ndarray,
    labels: np.ndarray,
    table: np.ndarray,
) -> _Sums:
    def sums(rows: slice) -> _Sums:
        present = observed[rows]
        block = values[rows] if present.all() else values[rows][present]
        design = Design.of(labels[rows][present], n_clusters, table[rows][present], n_levels)
        terms, products = design.matrix().T.tocsr(), design.products()
        members = terms[:n_clusters]

        def total(weights: Any, like: Any, cells: np.ndarray) -> np.ndarray:
            return dense_rows(weights @ with_cells(like, cells))

        def moments(like: Any, center: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            cells = stored_cells(like).astype(np.float64)
            if not sparse.issparse(like):
                cells -= center
            if has_gaps:
                cells[np.isnan(cells)] = 0
            return total(terms, like, cells), total(members, like, np.square(cells, out=cells))

        unknown = np.isnan(stored_cells(block))
        counts = members.sum(axis=1)[:, None] + np.zeros(width)
        missed = sparse.csr_array((width, products.shape[1]))
        if has_gaps := unknown.any():
            counts -= total(members, block, unknown)
            if n_levels:
                missed = (sparse.csr_array(with_cells(block, unknown)).T @ products).tocsr()
        given = compared = moments(block, measure.centers[0])
        if measure.scaler is not None:
            compared = moments(measure.compared(block), measure.centers[1])
        amounts = given[0]
        if n_counted := measure.n_counted:
            known = with_cells(block, np.nan_to_num(stored_cells(block))) if has_gaps else block
            is_counted = (np.arange(width) < n_counted).astype(np.float64)
            n_known = n_counted - (with_cells(block, unknown) @ is_counted if has_gaps else 0)
            shares = terms @ sparse.diags_array(n_known * inverse(known @ is_counted))
            amounts = total(shares, known, stored_cells(known))
            amounts[:, n_counted:] = given[0][:, n_counted:]
        n_positive = total(members, block, stored_cells(block) > 0)
        return _Sums(
            np.array([counts, n_positive, given[1], compared[1]]),
            np.array([given[0], compared[0], amounts]),
            products.sum(axis=0),
            missed,
        )

    n_rows, width = values.shape
    filled = values.nnz // n_rows if sparse.issparse(values) else width
    # A block's sums should be small beside the block.
    blocks = row_blocks(n_rows, filled, max(1 << 17, 16 * (n_clusters + sum(n_levels)) * width))
    return MemoryBlocks(blocks).sum(sums)
