"""New samples that were standardised or normalised on their own."""

from dataclasses import replace

import numpy as np

from viewfuse.core.linalg import inverse
from viewfuse.errors import InputError
from viewfuse.preprocessing.cells import stored_cells
from viewfuse.preprocessing.moments import column_moments
from viewfuse.preprocessing.scaler import Scaler, fit_scaler
from viewfuse.tables.text import n_terms
from viewfuse.views import View, Views

ALIGN = "`--align` / model.aligned_to(X)"
CENTERED = "it is centred on zero, as if it was standardised on its own"
# Fewer samples say too little about a cohort's means and spreads.
_MIN_SAMPLES = 20
# Rows with fewer entries, such as mutations, seldom have them in the columns of the fitted rows.
_MIN_FILLED_CELLS = 10
# The scale of new samples is checked on this many rows.
_CHECKED_ROWS = 1000
# Wide views get fewer rows, so that they hold about this many cells.
_CHECKED_CELLS = 2_000_000
# Means count as zero if they are this many times closer to it than the fitted means are.
_CENTERED_RATIO = 10.0
# Values are on another scale if they spread this many times more widely, or more narrowly.
_MAX_SPREAD_RATIO = 2.5
# They are also if their means lie this many standard deviations from the fitted ones.
_MAX_SHIFT = 1.0
# If nearly all means move the same way, this shift is enough.
_MAX_ONE_SIDED_SHIFT = 0.6
# Without profiles, samples of a single cluster cannot be recognised, so the limits are wider.
_LENIENT_SPREAD_RATIO = 4.0
_LENIENT_SHIFT = 3.0


def aligned_scaler(scaler: Scaler, view: View) -> Scaler:
    """The same recipe with the cohort's own statistics. Graphs and absent views keep the fit's."""
    if view.kind == "graph" or not view.observed.any():
        return scaler
    if (count := view.observed.sum()) < _MIN_SAMPLES:
        raise InputError(
            f"{view.title} has {count} new sample(s), too few to align: that takes at least "
            f"{_MIN_SAMPLES}. Leave that view out, or predict without aligning, from values on "
            "the scale of the fit."
        )
    recipe = "standard" if _has_no_root(scaler, view) else scaler.recipe
    own = fit_scaler(view, recipe, scaler.columns if recipe == "table" else None)[0]
    if scaler.variance is not None and own.variance is not None:
        # Each column gets the spread that it had in the fit, whatever its own says.
        scale = scaler.column_scale * np.sqrt(scaler.variance * inverse(own.variance))
        return replace(own, column_scale=scale)
    # The model knows nothing of a column that was constant in the fit.
    return replace(own, column_scale=own.column_scale * (scaler.column_scale != 0))


def checked_rows(data: Views) -> np.ndarray:
    """Rows from all over the data or, to spare a pass over stored views, from their start."""
    size = int(np.clip(_CHECKED_CELLS // data.shape[1], 100, _CHECKED_ROWS))
    step = 1 if data.is_stored else -(-len(data) // size)
    return np.arange(0, len(data), step)[:size]


def scale_fault(scaler: Scaler, view: View, *, has_profiles: bool) -> str | None:
    """How a few new rows differ from the fitted ones in their means or spread, if they do.

    With `has_profiles` it is strict, since the clusters' profiles can excuse samples that fit one.
    """
    has_numbers = view.n_features > n_terms(view.encoding)
    has_units = has_numbers and view.kind not in ("graph", "categorical")
    if not has_units or view.observed.sum() < _MIN_SAMPLES:
        return None
    if _has_no_root(scaler, view):
        raise InputError(
            f"{view.title} has negative values, but its scaling takes a root or a logarithm. Give "
            f"values on the scale of the fit or, if these are standardised, align with {ALIGN}."
        )
    n_filled = np.count_nonzero(stored_cells(view.values) > 0) / view.observed.sum()
    if view.kind in ("sparse", "counts") and n_filled < _MIN_FILLED_CELLS:
        return None
    matrix, scale = scaler.transform(view, quiet=True), scaler.column_scale
    lengths = (matrix.squared_norms * inverse(matrix.row_scale) ** 2)[view.observed]
    # The total variance of the fitted rows, where the recipe fixes it.
    fitted = np.count_nonzero(scale) if scaler.steps.columns == "std" else 0
    fitted = 1 if scaler.steps.rows == "soft" else fitted
    # A few wild rows are outliers, and say nothing about the cohort.
    usual = view.observed.copy()
    usual[usual] = lengths <= 100 * max(np.quantile(lengths, 0.9), fitted)
    mean, variance, _ = column_moments(matrix.data, usual)
    shift = (mean - (matrix.center if scaler.steps.center else scaler.mean)) * scale
    own = variance @ scale**2
    offset, origin = (np.sum(x**2) / (fitted or own or 1) for x in (shift, scaler.mean * scale))
    if not scaler.steps.cells and view.n_features >= 5 and origin >= 1:
        to_zero = np.sum((shift + scaler.mean * scale) ** 2) / (fitted or own or 1)
        if _CENTERED_RATIO**2 * to_zero < origin:
            return CENTERED
    limit = _MAX_SPREAD_RATIO if has_profiles else _LENIENT_SPREAD_RATIO
    farthest = _MAX_SHIFT if has_profiles else _LENIENT_SHIFT
    if fitted and own > limit**2 * fitted and np.median(lengths) > limit**2 * fitted:
        return f"its values spread {np.sqrt(own / fitted):,.1f} times as widely"
    # Samples of one cluster spread little too, but seldom about the mean of all.
    if fitted and (
        own / fitted + offset < limit**-2 or (has_profiles and own < fitted / (2 * limit) ** 2)
    ):
        return f"its values spread {np.sqrt(own / fitted):.2g} times as widely"
    # Another unit or a logarithm moves all columns the same way, which a cluster seldom does.
    is_one_sided = view.n_features >= 10 and abs(np.mean(np.sign(shift[scale != 0]))) > 0.8
    if offset > farthest**2 or (is_one_sided and offset > _MAX_ONE_SIDED_SHIFT**2):
        return f"its means lie {np.sqrt(offset):,.1f} standard deviations away"
    return None


def _has_no_root(scaler: Scaler, view: View) -> bool:
    """Whether the view has negative values, and the fit took a root or a logarithm."""
    if scaler.steps.cells not in ("sqrt", "log", "counts"):
        return False
    top = view.take(np.flatnonzero(view.observed)[:_CHECKED_ROWS], load=True)
    return bool((stored_cells(top.values) < 0).any())
