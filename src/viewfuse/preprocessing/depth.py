"""Counts and presence on a scale on which a row's depth does not move its mean."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfuse.blocks.stored import gather_rows, map_rows
from viewfuse.core.linalg import inverse
from viewfuse.preprocessing.cells import by_row, compact, row_totals, stored_cells, with_cells
from viewfuse.preprocessing.moments import column_moments
from viewfuse.views import Matrix, View
from viewfuse.views.counts import recover_counts, smallest_by_row, unlogged
from viewfuse.views.kinds import judged_rows

# Counts are thinned this many times, which covers counts of up to a million.
_N_THINNINGS = 8
# Each thinning divides the depth by this.
_THINNING = 6.0
# No thinning keeps more than this share, so that its logarithm is finite.
_MAX_KEPT = 0.99
# Counts that went through a logarithm and back are whole to within this share.
_ROUNDING = 1e-6
# The common depth is the one that all but this share of the rows reach.
_SHALLOW_SHARE = 0.05
# It is at most this many times below the median depth.
_MAX_DEPTH_RATIO = 20
# For texts the share is this. At their larger common depth, a repeated word adds less.
_SHORT_SHARE = 0.25
# Presence is evened out within strata of columns. In each, the mean row has this many cells of 1.
_MIN_STRATUM_CELLS = 15
_MAX_STRATA = 6


class Counting(NamedTuple):
    """How a view's values come from raw counts.

    Attributes
    ----------
    normalised : bool
        Whether each row was multiplied by a factor of its own.
    base : float or None
        The base of log(1 + x), if that was then taken.
    strata : ndarray of shape (n_features,) or None
        If the cells only say whether anything was counted: a number for how common each column is.
    rates : ndarray of shape (n_features,) or None
        With `strata`: the share of each column's known cells that are 1.
    """

    normalised: bool = False
    base: float | None = None
    strata: np.ndarray | None = None
    rates: np.ndarray | None = None

    def changed(self, values: Any, depth: float) -> Matrix:
        """Some rows at this depth."""
        if self.strata is None or self.rates is None:
            return log_count_cells(self.counts(values), depth)
        return _by_stratum(values, self.strata, self.rates)

    def counts(self, values: Any) -> Matrix:
        """The counts behind some rows."""
        if not self.normalised:
            return values
        amounts = with_cells(values, unlogged(stored_cells(values), self.base))
        return with_cells(values, stored_cells(amounts) / by_row(values, smallest_by_row(amounts)))


def learn_counting(view: View) -> tuple[Counting, float] | None:
    """Also the depth that nearly all rows reach. None if the counts are lost, as in estimates."""
    block = np.nan_to_num(judged_rows(view.values, view.observed))
    levels = np.unique(block[block != 0])
    if not len(levels):
        return None
    if len(levels) == 1 and levels[0] > 0:
        rates = column_moments(view.values, view.observed).mean / levels[0]
        return Counting(strata=_strata(rates), rates=rates), 1.0
    is_whole = np.allclose(levels, levels.round(), rtol=_ROUNDING, atol=0)
    # Whole numbers of which none is 1 may be multiples of the counts.
    recovered = None if is_whole and 1 in levels.round() else recover_counts(block)
    if recovered is not None:
        counting = Counting(True, recovered[1])
    elif is_whole:
        counting = Counting()
    else:
        return None
    totals = gather_rows(row_totals, map_rows(counting.counts, compact(view)))
    share = _SHORT_SHARE if view.kind == "sparse" else _SHALLOW_SHARE
    shallow, median = np.quantile(totals[totals > 0], [share, 0.5])
    return counting, float(max(shallow, median / _MAX_DEPTH_RATIO))


def log_count_cells(counts: Any, depth: float) -> Matrix:
    """A logarithm of raw counts whose mean does not depend on a row's depth, from `depth` upward.

    log(1 + x) lowers the mean of shallow rows, which are noisier. The chance that a feature is
    still seen after thinning its row to a fixed depth has no such bias, and summed over depths that
    fall geometrically, it grows like the logarithm.
    """
    cells, kept = stored_cells(counts), depth * inverse(row_totals(counts))
    changed, missed = np.full_like(cells, _N_THINNINGS), np.empty_like(cells)
    for step in range(_N_THINNINGS):
        lost = np.log1p(-np.minimum(kept / _THINNING**step, _MAX_KEPT))
        changed -= np.exp(np.multiply(cells, by_row(counts, lost), out=missed), out=missed)
    return with_cells(counts, np.multiply(changed, np.log(_THINNING), out=changed))


def _strata(rates: np.ndarray) -> np.ndarray:
    """A number for each column by how common it is, so that each stratum holds as many cells."""
    n_strata = np.clip(rates.sum() // _MIN_STRATUM_CELLS, 1, _MAX_STRATA)
    # Equally common columns stay together, whatever rounding did to their rates.
    places = np.unique(rates.astype(np.float32), return_inverse=True)[1]
    sizes = np.bincount(places, rates)
    numbers = (n_strata * (np.cumsum(sizes) - sizes) / sizes.sum()).astype(int)
    return np.unique(numbers, return_inverse=True)[1][places]


def _by_stratum(present: Any, strata: np.ndarray, rates: np.ndarray) -> Matrix:
    """Rows with the same total in each stratum. A deep row has run out of common features."""
    members, cells = np.eye(strata.max() + 1, dtype=present.dtype)[strata], stored_cells(present)
    if (unknown := np.isnan(cells)).any():
        # A row of a small panel gets the share of the total that its columns have in other rows.
        shares = members * rates[:, None] * inverse(rates @ members)
        measured = np.maximum(1 - with_cells(present, unknown) @ shares, 0).astype(present.dtype)
        factors = measured * inverse(with_cells(present, np.nan_to_num(cells)) @ members)
    else:
        factors = inverse(present @ members)
    if not sparse.issparse(present):
        return present * factors[:, strata]
    rows = np.repeat(np.arange(len(factors)), np.diff(present.indptr))
    return with_cells(present, cells * factors[rows, strata[present.indices]])
