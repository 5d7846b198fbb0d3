"""Changes to single cells, for dense and sparse values alike."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.blocks.stored import Stored, gather_rows, is_sparse, map_rows, sum_rows
from viewfuse.core.linalg import inverse
from viewfuse.errors import InputError
from viewfuse.preprocessing.moments import column_moments
from viewfuse.views import Matrix, View
from viewfuse.views.kinds import ASSAY_COLUMNS, SPARSE_DENSITY, to_sparse


def stored_cells(values: Any) -> np.ndarray:
    """The array that holds the numbers: all cells if dense, the stored ones if sparse."""
    return values.data if sparse.issparse(values) else values


def with_cells(values: Any, cells: np.ndarray) -> Matrix:
    """The matrix that has `cells` where `values` has `stored_cells(values)`."""
    if sparse.issparse(values):
        return sparse.csr_array((cells, values.indices, values.indptr), values.shape)
    return cells


def compact(view: View) -> Matrix:
    """The view's values, sparse only if they are mostly zeros, however they were stored."""
    values: Any = view.values
    may_be_sparse = view.kind in ("sparse", "graph", "counts")
    if not is_sparse(values) and not may_be_sparse:
        return values
    if is_sparse(values) and (view.kind == "graph" or any(c.is_prose for c in view.encoding)):
        return values
    n_filled = sum_rows(_count_filled, values)
    n_filled -= 0 if is_sparse(values) else np.sum(~view.observed) * view.n_features
    is_narrow = view.n_features < ASSAY_COLUMNS and not may_be_sparse
    if is_narrow or n_filled >= SPARSE_DENSITY * max(view.observed.sum(), 1) * view.n_features:
        return map_rows(_to_dense, values, view.observed) if is_sparse(values) else values
    return values if is_sparse(values) else map_rows(to_sparse, values, view.observed)


def _to_dense(values: Any, observed: np.ndarray) -> np.ndarray:
    dense = values.toarray()
    dense[~observed] = np.nan
    return dense


def _count_filled(values: np.ndarray) -> int:
    return int(np.count_nonzero(stored_cells(values) != 0))


def log_depth(values: Any) -> float:
    """The total that rows are brought to before the logarithm, in units of a small cell.

    For counts this is the median depth. Being a ratio, it is free of the view's unit.
    """
    totals = gather_rows(row_totals, values)
    if not (totals > 0).any():
        return 1.0
    return float(np.median(totals[totals > 0]) / _positive_quantile(values, 0.1))


def _positive_quantile(values: Any, share: float) -> float:
    if not isinstance(values, Stored):
        cells = stored_cells(values)
        return np.quantile(cells[cells > 0], share)
    # Positive floats sort as their bits do, so each pass of counting settles 16 bits of the answer.
    bits, rank = 0, None
    for shift in range(8 * values.dtype.itemsize - 16, -1, -16)[:3]:
        below = np.cumsum(sum_rows(partial(_count_digits, bits, shift), values))
        rank = round(share * (below[-1] - 1)) if rank is None else rank
        digit = int(np.searchsorted(below, rank, "right"))
        bits, rank = bits | digit << shift, rank - (below[digit - 1] if digit else 0)
    return float(np.array(bits, f"u{values.dtype.itemsize}").view(values.dtype))


def _count_digits(prefix: int, shift: int, values: Any) -> np.ndarray:
    """Among positive cells whose higher bits are `prefix`, count each value of the next 16."""
    cells = stored_cells(values)
    bits = cells[cells > 0].view(f"u{cells.itemsize}") >> shift
    digits = bits[bits >> 16 == prefix >> shift + 16] & 0xFFFF
    return np.bincount(digits.astype(np.intp), minlength=1 << 16)


def check_not_negative(values: Any, title: str) -> Any:
    """The values, if a root or a logarithm can be taken of them."""
    if (stored_cells(values) < 0).any():
        raise InputError(
            f"{title} has negative values, but its scaling takes a root or a logarithm. "
            "Check the values, or fit with the scaling 'standard' for this view."
        )
    return values


def log_cells(values: Any, depth: float) -> Matrix:
    """log(1 + x) of rows that are brought to the same total."""
    scaled = stored_cells(values) * by_row(values, depth * inverse(row_totals(values)))
    return with_cells(values, np.log1p(scaled, out=scaled))


def arcsinh_cells(values: Any, cofactors: np.ndarray) -> Matrix:
    """arcsinh(x / c) in the columns whose cofactor c is finite."""
    if not np.isfinite(cofactors).any():
        return values
    cells = stored_cells(values)
    by_cell = (cofactors[values.indices] if cells.ndim == 1 else cofactors).astype(cells.dtype)
    changed = np.arcsinh(cells / by_cell, where=np.isfinite(by_cell), out=cells.copy())
    return with_cells(values, changed)


def by_row(values: Any, factors: np.ndarray) -> np.ndarray:
    """A factor of each row, shaped to go with the stored cells."""
    factors = factors.astype(values.dtype)
    return (
        np.repeat(factors, np.diff(values.indptr)) if sparse.issparse(values) else factors[:, None]
    )


def level_baseline(values: Any, observed: np.ndarray, title: str) -> np.ndarray:
    """The columns' means, from which the level of a row is measured."""
    n_cells = observed.sum() * values.shape[1]
    if is_sparse(values) and sum_rows(_count_filled, values) < SPARSE_DENSITY * n_cells:
        raise InputError(
            f"{title} is mostly zeros, and the scaling 'level' would fill them in. Use 'log' or "
            "'tfidf', which bring the rows to the same total."
        )
    return column_moments(values, observed).mean


def levelled(values: Any, baseline: np.ndarray) -> np.ndarray:
    """Subtract from each row its mean distance from the baseline, over the cells that it has."""
    values = dense_rows(values)
    known = ~np.isnan(values)
    excess = np.sum(values - baseline, axis=1, where=known) / np.maximum(known.sum(axis=1), 1)
    return values - excess[:, None].astype(values.dtype)


def row_totals(values: Any) -> np.ndarray:
    """Row sums, with missing cells counted as if they were like the row's others."""
    totals = values.sum(axis=1, dtype=np.float64)
    if not np.isnan(totals).any():
        return totals
    cells = stored_cells(values)
    known = values.shape[1] - with_cells(values, np.isnan(cells)).sum(axis=1)
    totals = with_cells(values, np.nan_to_num(cells)).sum(axis=1, dtype=np.float64)
    return totals * values.shape[1] / np.maximum(known, 1)


def dense_rows(values: Any) -> np.ndarray:
    """Some rows as a dense array."""
    return values.toarray() if sparse.issparse(values) else values
