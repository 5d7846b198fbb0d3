"""Estimate missing cells from the known cells of their rows, by regularised iterative PCA."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks import row_blocks
from viewfuse.blocks.stored import Stored, gather_rows, is_sparse, sum_rows
from viewfuse.core.duplicates import row_hashes
from viewfuse.core.linalg import inverse
from viewfuse.core.reduction import principal_components
from viewfuse.core.scaled import ScaledMatrix, squared_row_norms
from viewfuse.preprocessing.cells import stored_cells, with_cells
from viewfuse.preprocessing.moments import column_moments
from viewfuse.views import Matrix, View
from viewfuse.views.lazy import spread_rows

# This many components carry what the columns share.
_RANK = 10
# The components and the estimates change little after this many rounds each.
_LEARNING_ROUNDS = 4
FILLING_ROUNDS = 6
# A cohort that has few of the columns needs more rounds of filling, up to this many.
_MAX_ROUNDS = 50
# Such a cohort counts if it makes up this share of the rows.
_SPARSEST_ROWS = 0.05
# Of a stored view, about this many cells are loaded to learn from.
_CELLS_LOADED = 1 << 22
# Of measurements, only the rows that lack more than this share get noise.
_MOSTLY_MISSING = 0.5
# A row's seed comes from its values, rounded to this many steps per standard deviation.
_STEPS_PER_SD = 8


def rounds_needed(values: Any, observed: np.ndarray) -> int:
    """Each round closes about the share of an estimate's error that its row has of the columns."""
    known = gather_rows(_known_shares, values)[observed]
    share = max(np.quantile(known, _SPARSEST_ROWS), 1 / _MAX_ROUNDS)
    return int(np.clip(FILLING_ROUNDS * (1 - _MOSTLY_MISSING) / share, FILLING_ROUNDS, _MAX_ROUNDS))


def _known_shares(values: np.ndarray) -> np.ndarray:
    return 1 - np.isnan(values).mean(axis=1)


def learn_loadings(
    values: Any,
    observed: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    rounds: int,
    *,
    strict: bool,
) -> np.ndarray:
    """L of shape (n_features, r) such that ``z L Lᵀ`` is a scaled row z without its noise.

    With `strict`, a component counts only if unrelated columns would not give it. Among rare events
    the leading ones are else single columns, and one event would fill a row with its own pattern.
    """
    if isinstance(values, Stored):
        rows = spread_rows(int(observed.sum()), values.shape[1], _CELLS_LOADED)
        values, observed = values[np.flatnonzero(observed)[rows]], np.ones(len(rows), dtype=bool)
    n_rows, n_columns = int(observed.sum()), values.shape[1]
    rank = min(_RANK, n_columns // 2, n_rows // 2)
    loadings = np.zeros((n_columns, 0), values.dtype)
    # The largest eigenvalue of the correlations of unrelated columns (Marchenko and Pastur).
    n_known = column_moments(values, observed).n_known
    edge = (1 + np.sqrt(np.sum(1 / n_known[n_known > 0]))) ** 2
    for _ in range(_LEARNING_ROUNDS if rank else 0):
        filled = fill_gaps(values, observed, mean, scale, loadings, rounds)
        norms = squared_row_norms(filled, mean, scale)
        matrix = ScaledMatrix(filled, mean, scale, observed.astype(mean.dtype), norms, observed)
        axes, singular_values, *_ = principal_components(matrix, rank, rng=np.random.default_rng(0))
        signal = singular_values**2
        noise = max(norms[observed].sum() - signal.sum(), 0) / (min(n_rows, n_columns) - rank)
        kept = np.maximum(signal - noise, 0) * inverse(signal)
        if strict:
            explained = axes**2 * signal
            left = matrix.squared_column_norms()[:, None] - explained.cumsum(axis=1) + explained
            kept *= signal > edge * np.sum(axes**2 * left, axis=0)
        loadings = (axes * np.sqrt(kept)).astype(values.dtype)
    return loadings


def count_gaps(view: View) -> int:
    """The number of missing cells in the samples that have the view."""
    absent = 0 if is_sparse(view.values) else int(np.sum(~view.observed)) * view.n_features
    return int(sum_rows(_count_nan, view.values)) - absent


def _count_nan(values: Any) -> int:
    cells = stored_cells(values)
    blocks = row_blocks(len(cells), int(np.prod(cells.shape[1:])))
    return sum(int(np.count_nonzero(np.isnan(cells[rows]))) for rows in blocks)


def fill_gaps(
    values: Any,
    observed: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    loadings: np.ndarray,
    rounds: int,
) -> Matrix:
    """A finite matrix. Each row is filled on its own, so new samples are treated as old ones were.

    Rows of samples that lack the view get the mean, as a placeholder that scaling then removes.
    """
    cells = stored_cells(values)
    if not np.isnan(cells.sum()):
        return values
    where, rows, columns = _gaps(values, observed)
    means = mean[values.indices] if sparse.issparse(values) else mean
    filled = with_cells(values, np.where(np.isnan(cells), means, cells))
    axes, unscale = loadings * scale[:, None], inverse(scale)[columns]
    for _ in range(rounds if loadings.size and len(rows) else 0):
        scores = filled @ axes - mean @ axes
        estimate = sum(scores[rows, r] * loadings[columns, r] for r in range(loadings.shape[1]))
        stored_cells(filled)[where] = mean[columns] + estimate * unscale
    return filled


def with_noise(
    filled: Any, values: Any, seeds: np.ndarray, variance: np.ndarray, loadings: np.ndarray
) -> Matrix:
    """Give the estimated cells of `filled`, in place, the noise that measured ones have.

    Without it, the rows of a small panel vary in its few columns alone, and each of those passes
    for a signal. The signs follow from the rows' `seeds`, and a row whose seed is 0 gets none.
    """
    where, rows, columns = _gaps(values, seeds > 0)
    signs = pd.util.hash_array(seeds[rows] + columns.astype(np.uint64)) >> 63
    spread = np.sqrt(variance * np.maximum(1 - np.sum(loadings**2, axis=1), 0))[columns]
    stored_cells(filled)[where] += np.where(signs, spread, -spread)
    return filled


def noise_seeds(values: Any, mean: np.ndarray, variance: np.ndarray, *, is_presence: bool) -> Any:
    """A hash of each row that needs noise, which neither units nor rounding change, and else 0."""
    cells = stored_cells(values)
    if is_presence:
        return row_hashes(with_cells(values, cells > 0)) | np.uint64(1)
    steps = np.round(np.nan_to_num(cells - mean) * (_STEPS_PER_SD * inverse(np.sqrt(variance))))
    return row_hashes(steps) * (np.isnan(cells).mean(axis=1) > _MOSTLY_MISSING)


def by_pattern(has: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each distinct row of a mask that says what the samples have, and the rows that equal it."""
    kinds = np.unique(np.packbits(has, axis=1), axis=0, return_inverse=True)[1]
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        yield has[rows[0]], rows


def _gaps(values: Any, among: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """The missing cells' index among the stored ones, their rows and their columns.

    In a dense view, only the rows that the mask `among` selects are searched.
    """
    if sparse.issparse(values):
        where = np.flatnonzero(np.isnan(values.data))
        return where, np.searchsorted(values.indptr, where, "right") - 1, values.indices[where]
    rows, columns = np.nonzero(np.isnan(values) & among[:, None])
    return (rows, columns), rows, columns
