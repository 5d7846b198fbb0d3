"""What kind of measurement a view holds.

An assay is many columns of one measurement, and that takes evidence: 50 columns or more that behave
alike or, for counts, fewer with the names of genes, antibodies or cells. Anything else is a table,
whose columns `viewfuse.preprocessing.columns` judges one by one.
"""

from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.views.cofactors import shared_cofactor
from viewfuse.views.counts import are_abundant, are_counts, are_whole, recover_counts, span
from viewfuse.views.wild_cells import limits_of

KINDS = (
    "continuous",
    "categorical",
    "skewed",
    "counts",
    "intensities",
    "assay",
    "histogram",
    "sparse",
    "components",
    "embedding",
    "graph",
)

# A view counts as mostly zeros below this share of non-zero cells.
SPARSE_DENSITY = 0.25
# A table may have fewer columns that behave alike, such as the amounts of a customer's purchases.
ASSAY_COLUMNS = 50
# Kinds are judged from about this many cells, so that the cost does not grow with the data.
_CELLS_JUDGED = 200_000
_MIN_ROWS_JUDGED = 100
_MAX_ROWS_JUDGED = 2000
_MAX_CELLS_JUDGED = 2_000_000
# Patterns across columns, such as falling variances, arise by chance in fewer columns than this.
_MIN_COLUMNS = 8
_ROWS_TRIED = 50
# Columns in arbitrary units rarely have, in this number, spreads within a factor of ten. Among
# fewer columns a marker is not lost by standardising.
_MIN_SAME_UNIT_COLUMNS = 12
_MAX_SAME_UNIT_SPAN = 10
# Shares of a whole in more columns than this, such as counts per million, are no descriptor's bins.
_MAX_BINS = 300
# The means of a part of the samples lie within this many standard deviations of zero.
_MAX_COMPONENT_OFFSET = 1.0


def density(values: Any) -> float:
    """The share of cells that are not zero."""
    filled = values.count_nonzero() if sparse.issparse(values) else np.count_nonzero(values)
    return float(filled / max(values.shape[0] * values.shape[1], 1))


def looks_like_graph(values: Any) -> bool:
    """Whether a matrix relates samples to samples: square, and symmetric or a list of links."""
    n_rows, n_columns = values.shape
    if n_rows != n_columns or n_rows < 3:
        return False
    if not sparse.issparse(values):
        # A dense graph must be symmetric, and its first rows settle that for most tables.
        rows, columns = (
            np.nan_to_num(values[:_ROWS_TRIED]),
            np.nan_to_num(values[:, :_ROWS_TRIED].T),
        )
        if density(rows) >= 2 * SPARSE_DENSITY:
            whole = np.nan_to_num(values) if _equal(rows, columns) else None
            return whole is not None and _equal(whole, whole.T)
        values = to_sparse(values)
    values = sparse.csr_array(
        (np.nan_to_num(values.data), values.indices, values.indptr), values.shape
    )
    if not values.count_nonzero():
        return False
    if _equal(values, values.T):
        return True
    # Directed links, or each sample's nearest neighbours. A table of words that happens to be
    # square is as sparse, but its links are returned no more often than chance.
    links = sparse.csr_array(values != 0)
    share = density(links)
    return share < SPARSE_DENSITY and links.multiply(links.T).nnz > max(5 * share, 0.02) * links.nnz


def _equal(first: Any, second: Any) -> bool:
    return bool(abs(first - second).max() <= 1e-6 * abs(first).max())


def dense(values: Any) -> np.ndarray:
    """The values as an ordinary array in memory."""
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def to_sparse(values: np.ndarray, rows: np.ndarray | None = None) -> sparse.csr_array:
    """A dense matrix as a sparse one, several times faster than SciPy. Only `rows` are filled."""
    filled = values != 0
    if rows is not None:
        filled[~rows] = False
    at_rows, at_columns = np.divmod(np.flatnonzero(filled), values.shape[1])
    starts = np.searchsorted(at_rows, np.arange(len(values) + 1))
    index = np.int32 if max(len(at_rows), values.shape[1]) < 2**31 else np.int64
    parts = values[at_rows, at_columns], at_columns.astype(index), starts.astype(index)
    return sparse.csr_array(parts, values.shape)


def judged_rows(values: Any, observed: np.ndarray) -> np.ndarray:
    """Some rows from all over a view, dense and in float64."""
    rows = np.flatnonzero(observed)
    size = np.clip(_CELLS_JUDGED // values.shape[1], _MIN_ROWS_JUDGED, _MAX_ROWS_JUDGED)
    size = min(size, max(_MAX_CELLS_JUDGED // values.shape[1], 10))
    return dense(values[rows[:: max(len(rows) // size, 1)]]).astype(np.float64)


def infer_kind(values: Any, observed: np.ndarray, *, has_depth: bool | None = None) -> str:
    """Name the kind of a view that is not a graph. Its unit and its storage do not matter.

    `has_depth` is what its names or its format show: whether a row's total can be a nuisance.
    """
    if observed.sum() < 3:
        return "continuous"
    block = judged_rows(values, observed)
    is_wide = block.shape[1] >= ASSAY_COLUMNS
    may_be_counts = is_wide if has_depth is None else has_depth
    if np.count_nonzero(np.nan_to_num(block)) >= SPARSE_DENSITY * np.sum(~np.isnan(block)):
        block[limits_of(block).wild(block)] = np.nan
    elif (block < 0).any():
        return "components"  # standardising would blow up the rarely filled columns
    elif may_be_counts:
        counts = _raw_counts(np.nan_to_num(block))
        return "counts" if counts is not None and are_abundant(counts) else "sparse"
    elif is_wide:
        return "skewed"

    unknown = np.isnan(block)
    mean = np.nansum(block, axis=0) / np.maximum(np.sum(~unknown, axis=0), 1)
    centred = np.where(unknown, 0, block - mean)
    variance = np.einsum("ij,ij->j", centred, centred) / len(block)
    varying = variance > (1e-6 * mean) ** 2
    if not varying.any():
        return "continuous"
    block = block[:, varying]
    if (block < 0).any():
        if _are_centred(centred[:, varying], mean[varying]) and _fall(values, observed, varying):
            return "components"
    elif kind := _kind_of_amounts(block, variance.sum(), may_be_counts=may_be_counts):
        return kind
    return _kind_of_wide(block, variance) if varying.sum() >= ASSAY_COLUMNS else "continuous"


def _raw_counts(block: np.ndarray) -> np.ndarray | None:
    if are_whole(block):
        return block if block.any() else None
    recovered = recover_counts(block)
    return None if recovered is None else recovered[0]


def _kind_of_amounts(block: np.ndarray, variance: float, *, may_be_counts: bool) -> str | None:
    """Whether columns that vary and are never negative are shares of a whole, or counts."""
    sums, n_columns = block[~np.isnan(block).any(axis=1)].sum(axis=1), block.shape[1]
    block = np.nan_to_num(block)
    if n_columns < 3 or np.isin(block, (0, 1)).all():
        return None
    are_shares = len(sums) >= 10 and sums.var() < 0.01 * variance
    if may_be_counts and n_columns >= (_MAX_BINS if are_shares else _MIN_COLUMNS):
        counts = _raw_counts(block)
        # Counts that were estimated are known by their variance alone, which takes many columns.
        if counts is None and n_columns >= ASSAY_COLUMNS and not are_shares:
            counts = block
        if counts is not None and are_counts(counts):
            return "counts"
    return "histogram" if are_shares else None


def _kind_of_wide(block: np.ndarray, variance: np.ndarray) -> str:
    """Whether many columns share a unit, as they are or once they are logged."""
    if np.nanmin(block) >= 0 and 0.9 < np.nanmax(block) <= 1:
        return "assay"  # shares, as of methylation, vary little near either end
    cofactor = shared_cofactor(block)
    if np.isfinite(cofactor) and share_a_unit(np.nanvar(np.arcsinh(block / cofactor), axis=0)):
        return "intensities"
    return "assay" if share_a_unit(variance) else "continuous"


def share_a_unit(variance: np.ndarray) -> bool:
    """Whether columns of these variances look like one measurement made of many things."""
    spread = np.sqrt(variance[variance > 0])
    return len(spread) >= _MIN_SAME_UNIT_COLUMNS and span(spread) < _MAX_SAME_UNIT_SPAN


def _are_centred(centred: np.ndarray, mean: np.ndarray) -> bool:
    variance = np.mean(centred**2, axis=0)
    if len(variance) < _MIN_COLUMNS or np.median(mean**2 / variance) > _MAX_COMPONENT_OFFSET**2:
        return False
    # Amounts with a long tail have a small mean too, but seldom fall far below zero.
    return bool(np.median(np.mean(centred + mean < -(variance**0.5) / 2, axis=0)) > 0.05)


def _fall(values: Any, observed: np.ndarray, columns: np.ndarray) -> bool:
    """Whether the columns come in order of their variance, as principal components do.

    The later ones differ little and owe much to single samples, so this takes many rows.
    """
    rows = np.flatnonzero(observed)
    size = min(max(10 * _CELLS_JUDGED // values.shape[1], 10), len(rows))
    block = dense(values[rows[np.arange(size) * len(rows) // size]])[:, columns]
    variance = np.nanvar(block, axis=0, dtype=np.float64)
    ranks = np.argsort(np.argsort(variance, kind="stable"))
    # Standardised columns differ in variance by rounding alone.
    unequal = variance.max() > 1.1 * variance.min()
    return bool(unequal and np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] < -0.7)
