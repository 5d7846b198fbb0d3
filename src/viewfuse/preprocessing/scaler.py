"""Learn a view's scaling, and apply it to the same or to new samples."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.blocks.storage import kept
from viewfuse.blocks.stored import is_sparse, map_rows, sum_rows
from viewfuse.core.linalg import inverse
from viewfuse.core.scaled import ScaledMatrix, row_softness, soft_row_scale, squared_row_norms
from viewfuse.errors import InputError, warn
from viewfuse.preprocessing.cells import (
    arcsinh_cells,
    check_not_negative,
    compact,
    level_baseline,
    levelled,
    log_cells,
    log_depth,
    stored_cells,
    with_cells,
)
from viewfuse.preprocessing.columns import CATEGORY_STEP, Columns, judge_columns
from viewfuse.preprocessing.depth import Counting, learn_counting
from viewfuse.preprocessing.imputation import (
    FILLING_ROUNDS,
    count_gaps,
    fill_gaps,
    learn_loadings,
    noise_seeds,
    rounds_needed,
    with_noise,
)
from viewfuse.preprocessing.moments import Moments, column_moments, column_ranges
from viewfuse.scaling import RECIPE_OF_KIND, RECIPES, Recipe
from viewfuse.tables.text import n_terms
from viewfuse.views import View
from viewfuse.views.kinds import share_a_unit
from viewfuse.views.view import join_columns

# Centring inside a product cancels digits. Beyond this ratio of mean to spread, centre a copy.
_MAX_OFFSET = 30.0
# A row this many times farther from the centre than the median row is an outlier.
_OUTLIER_DISTANCE = 10.0
# Up to this multiple of the median, a variance says more of the noise than of groups.
_ORDINARY_VARIANCE = 2.0
# A stray column in another unit, such as an income among scores, counts as this many at most.
_MAX_COLUMN_WEIGHT = 3.0
# Beside an assay, two categories lie this far apart, in standard deviations of a measurement.
_ASSAY_CATEGORY_STEP = 0.7
# In an assay, a column's variance is capped at this many times the 95th percentile of all.
_MAX_VARIANCE_RATIO = 10
# Beyond this multiple of that percentile, a column is in another unit, and counts as ordinary.
_STRAY_VARIANCE_RATIO = 1000
# A view of fewer dimensions than this counts in proportion to them. In so few, its noise cannot be
# told from its spectrum either.
NARROW_WIDTH = 10
# Prose is scaled up by this, since the topic is only a small part of the distance between texts.
_PROSE_STEP = 5.0


@dataclass(frozen=True, eq=False)
class Scaler:
    """What was learned about one view.

    Attributes
    ----------
    recipe : str
        A key of `RECIPES`, under which `steps` stood at the time of the fit.
    depth : float
        The total that rows are brought to before a logarithm.
    mean, column_scale : ndarray of shape (n_features,)
    loadings : ndarray of shape (n_features, r)
        The model that estimates missing cells. If the fit met none, r is 0 and a missing cell of a
        new sample takes the column's mean, which says nothing for or against any cluster.
    baseline : ndarray of shape (n_features,) or None
        The columns' raw means, from which a recipe that levels the rows measures their level.
    n_encoded : int
        The number of last columns that encode text, whose cells no recipe changes.
    columns : Columns or None
        The kind, cofactor and weight of each feature, for the recipes that use them.
    counting : Counting or None
        How the values relate to raw counts, for the recipe "counts".
    variance : ndarray of shape (n_features,) or None
        Of the changed cells.
    importance : float
        Below 1 for a narrow table whose discrete columns count for less than measurements.
    """

    recipe: str
    steps: Recipe
    depth: float
    mean: np.ndarray
    column_scale: np.ndarray
    loadings: np.ndarray
    filling_rounds: int
    softness: float
    baseline: np.ndarray | None = None
    n_encoded: int = 0
    columns: Columns | None = None
    counting: Counting | None = None
    variance: np.ndarray | None = None
    importance: float = 1.0

    @property
    def is_presence(self) -> bool:
        """Whether the cells only say if something was found, such as a mutation."""
        return self.counting is not None and self.counting.strata is not None

    def changed(self, values: Any, title: str = "A view") -> Any:
        """Some rows of the view after the `cells` step. Missing cells and encoded text stay."""
        if self.steps.cells is None:
            return values
        if not self.n_encoded:
            return self._changed_numbers(values, title)
        width = values.shape[1] - self.n_encoded
        return join_columns(self._changed_numbers(values[:, :width], title), values[:, width:])

    def _changed_numbers(self, values: Any, title: str) -> Any:
        if self.columns is not None:
            return arcsinh_cells(values, self.columns.cofactors[: values.shape[1]])
        if self.baseline is not None:
            return levelled(values, self.baseline)
        check_not_negative(values, title)
        if self.steps.cells == "sqrt":
            return with_cells(values, np.sqrt(stored_cells(values)))
        if self.counting is None:
            return log_cells(values, self.depth)
        return self.counting.changed(values, self.depth)

    def transform(self, view: View, *, quiet: bool = False) -> ScaledMatrix:
        """Scale a view that has the fitted columns. With `quiet`, missing cells go unreported."""
        if not quiet:
            _report_gaps(view)
        return map_rows(self._finish, self._changed_view(view), view.observed)

    def _changed_view(self, view: View) -> Any:
        values = view.values if self.n_encoded else compact(view)
        return map_rows(partial(self.changed, title=view.title), values)

    def _fills_panels(self, values: Any) -> bool:
        """Whether rows that lack most columns are filled so that they lie among the others."""
        return self.steps.columns in ("table", "signal") and not is_sparse(values)

    def _finish(self, values: Any, observed: np.ndarray, norms: Any = None) -> ScaledMatrix:
        """`norms` are the squared lengths of the scaled rows, if known. No cell is then missing."""
        steps = self.steps
        mean, scale = (x.astype(values.dtype) for x in (self.mean, self.column_scale))
        center = mean if steps.center else np.zeros_like(mean)
        if norms is None:
            values = self._filled(values, observed, mean, scale)
            norms = squared_row_norms(values, center, scale)
        offset = np.sum((center * scale) ** 2)
        if not sparse.issparse(values) and offset > _MAX_OFFSET**2 * norms.mean():
            values, center = values - center, np.zeros_like(center)
        if steps.rows == "soft":
            row_scale = soft_row_scale(norms, softness=self.softness)
        else:
            row_scale = inverse(np.sqrt(norms)) if steps.rows == "unit" else np.ones_like(norms)
        row_scale *= observed
        return ScaledMatrix(values, center, scale, row_scale, norms * row_scale**2, observed)

    def _filled(self, values: Any, observed: np.ndarray, mean: Any, scale: Any) -> Any:
        filled = fill_gaps(values, observed, mean, scale, self.loadings, self.filling_rounds)
        is_noisy = self.is_presence or self._fills_panels(values)
        if filled is values or not is_noisy or self.variance is None:
            return filled
        seeds = noise_seeds(values, mean, self.variance, is_presence=self.is_presence)
        return with_noise(filled, values, seeds * observed, self.variance, self.loadings)


def recipe_for(view: View, recipe: str) -> str:
    """The recipe's name, with "auto" resolved."""
    if recipe == "auto":
        return RECIPE_OF_KIND[view.kind]
    if not isinstance(recipe, str) or recipe not in RECIPES:
        raise InputError(
            f"scaling={recipe!r} is not known. Choose from: auto, {', '.join(RECIPES)}."
        )
    return recipe


def fit_scaler(
    view: View, recipe: str = "auto", columns: Columns | None = None
) -> tuple[Scaler, ScaledMatrix]:
    """Learn the scaling of a view from the samples that have it, and apply it.

    `columns` are those of a table, if they were judged beside other views. For a stored view the
    result is `Stored` too, and gives a `ScaledMatrix` for any of its rows.
    """
    scaler, observed = _cell_scaler(view, recipe_for(view, recipe), columns), view.observed
    values, steps = scaler._changed_view(view), scaler.steps
    weigh = partial(_column_scale, view, scaler, values)
    moments = column_moments(values, observed)
    has_gaps = (moments.n_known < observed.sum()).any()
    known_norms = []
    if steps.rows == "soft" and not is_sparse(values):
        center, scale = (x.astype(values.dtype) for x in (moments.mean, weigh(moments)[0]))
        lengths = partial(squared_row_norms, center=center, column_scale=scale)
        norms = kept(map_rows(lengths, values))
        if (ordinary := _ordinary_rows(np.asarray(norms), observed)).sum() < observed.sum():
            robust = column_moments(values, ordinary)
            # A column that varies in the outliers alone is a rare feature, and keeps its moments.
            moments = Moments(*np.where(robust.variance > 0, robust, moments))
        elif steps.center and observed.all() and not has_gaps and scaler.counting is None:
            known_norms = [norms]
    scale, importance = weigh(moments)
    _check_range(moments.variance @ scale**2, values.dtype, view.title)

    loadings = np.zeros((view.n_features, 0), values.dtype)
    if has_gaps:
        _report_gaps(view)
        typed = moments.mean.astype(values.dtype), scale.astype(values.dtype)
        if scaler._fills_panels(values):
            scaler = replace(scaler, filling_rounds=rounds_needed(values, observed))
        strict = scaler.is_presence or scaler.filling_rounds > FILLING_ROUNDS
        loadings = learn_loadings(values, observed, *typed, scaler.filling_rounds, strict=strict)
    scaler = replace(
        scaler,
        mean=moments.mean,
        variance=moments.variance,
        column_scale=scale,
        importance=importance,
        loadings=loadings,
        softness=row_softness(_n_columns(view, scale)),
    )
    if scaler.counting is not None:
        scaler = _recentred(scaler, map_rows(scaler._finish, values, observed))
    return scaler, map_rows(scaler._finish, values, observed, *known_norms)


def _recentred(scaler: Scaler, matrix: Any) -> Scaler:
    """Move the centre so that the rows sum to zero once their lengths are evened out.

    The plain mean has the noise of the shallow rows, and all deep ones would point away from it.
    """
    sums = sum_rows(_scaled_sums, matrix)
    return replace(scaler, mean=scaler.mean + sums[:-1] * inverse(scaler.column_scale) / sums[-1])


def _scaled_sums(matrix: ScaledMatrix) -> np.ndarray:
    ones = np.ones((matrix.shape[0], 1), matrix.dtype)
    return np.append(matrix.tdot(ones), matrix.row_scale.sum(dtype=np.float64))


def _cell_scaler(view: View, recipe: str, columns: Columns | None) -> Scaler:
    """A scaler that knows only how to change the cells."""
    numbers, steps, unknown = view.numbers_only(), RECIPES[recipe], np.empty(0)
    if steps.cells == "arcsinh":
        columns = columns or judge_columns(view, as_assay=steps.columns != "table")
    if not numbers.n_features or (columns and not np.isfinite(columns.cofactors).any()):
        steps = steps._replace(cells=None)
    depth, baseline, counting = 1.0, None, None
    if steps.cells == "counts" and (learned := learn_counting(numbers)):
        counting, depth = learned
    elif steps.cells in ("log", "counts"):
        depth = log_depth(compact(numbers))
    elif steps.cells == "level":
        baseline = level_baseline(compact(numbers), numbers.observed, view.title)
    return Scaler(
        recipe,
        steps,
        depth,
        mean=unknown,
        column_scale=unknown,
        loadings=unknown,
        filling_rounds=FILLING_ROUNDS,
        softness=0.0,
        baseline=baseline,
        n_encoded=n_terms(view.encoding),
        columns=columns,
        counting=counting,
    )


def _n_columns(view: View, scale: np.ndarray) -> int:
    """How many columns count. The 0/1 features of a category are one, and do not make it wide."""
    used, end = scale != 0, view.n_features
    for column in reversed(view.encoding):
        if not column.is_prose:
            used[end - column.width : end] &= np.cumsum(used[end - column.width : end]) == 1
        end -= column.width
    return int(used.sum())


def _column_scale(
    view: View, scaler: Scaler, values: Any, moments: Moments
) -> tuple[np.ndarray, float]:
    """The factor of each column, and the view's `importance`."""
    steps, variance = scaler.steps, moments.variance
    if steps.rows != "soft":
        return _number_scale(values, moments, steps.columns), 1.0
    # Standardising a rare category or word would make a gulf of it, so text gets a fixed step.
    width = view.n_features - scaler.n_encoded
    numbers = map_rows(partial(_columns_up_to, width), values) if scaler.n_encoded else values
    scale = _number_scale(numbers, Moments(*(part[:width] for part in moments)), steps.columns)
    scale = _to_unit_rows(scale, variance[:width]) * np.sqrt(np.count_nonzero(scale))
    kinds = np.array([c.kind for c in view.encoding for _ in range(c.width)], dtype=str)
    step = CATEGORY_STEP / np.sqrt(2) if steps.columns == "table" else _ASSAY_CATEGORY_STEP
    text = np.where(kinds == "prose", _PROSE_STEP, step)
    scale = np.append(scale, np.where(kinds == "ordered", inverse(np.sqrt(variance[width:])), text))
    if steps.columns != "table" or scaler.columns is None:
        return _to_unit_rows(scale, variance), 1.0
    weighted = scale * scaler.columns.weights
    # A table of which nothing counts is still scaled, for the samples that have no other view.
    if not (total := variance @ weighted**2):
        return _to_unit_rows(scale, variance), 0.0
    n_categories = sum(column.kind == "categorical" for column in view.encoding)
    rank = np.clip(np.count_nonzero(weighted * variance) - n_categories, 1, NARROW_WIDTH)
    return _to_unit_rows(weighted, variance), float(min(total / rank, 1.0))


def _number_scale(values: Any, moments: Moments, how: str | None) -> np.ndarray:
    _, variance, n_known = moments
    if not variance.any():
        return np.full(len(variance), float(how is None))
    if how == "table":
        how = "excess" if share_a_unit(variance) else "std"
    if how == "idf":
        n_filled = sum_rows(_count_positive, values)
        return 1 + np.log((1 + n_known) / np.maximum(n_filled, 1))
    if how == "range":
        # A column of rounding errors around zero is constant, not to be stretched to a range of 1.
        ranges = column_ranges(values)
        return inverse(ranges) * (ranges > 1e-15 * ranges.max()) * (variance > 0)
    typical, large = np.quantile(variance[variance > 0], [0.5, 0.95])
    if how == "excess":
        weight = np.clip(variance / (_ORDINARY_VARIANCE * typical), 1, _MAX_COLUMN_WEIGHT)
        return np.sqrt(weight * inverse(variance))
    if how == "signal":
        # The median variance stands for the noise, and this is the share of signal above it.
        kept = np.minimum(variance * (variance / (variance + typical)), _MAX_VARIANCE_RATIO * large)
        kept[variance > _STRAY_VARIANCE_RATIO * large] = typical
        return np.sqrt(kept * inverse(variance))
    return inverse(variance ** {"std": 0.5, "pareto": 0.25, None: 0.0}[how])


def _columns_up_to(width: int, values: Any) -> Any:
    return values[:, :width]


def _to_unit_rows(scale: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Rows get a mean squared length of 1, which is what `soft_row_scale` expects."""
    return scale * (variance > 0) / (np.sqrt(variance @ scale**2) or 1.0)


def _check_range(squared_spread: float, dtype: Any, title: str) -> None:
    """Recipes that leave the unit alone can end in squares that overflow or vanish."""
    # Sums over samples need some room beyond the squares themselves.
    limit = float(np.finfo(dtype).max) ** 0.8
    if squared_spread > limit or 0 < squared_spread < 1 / limit:
        raise InputError(
            f"{title} has a spread of about {squared_spread**0.5:.0e}, and squares of that do not "
            f"fit in {dtype}. Change its unit, or use scaling='auto'."
        )


def _count_positive(values: Any) -> np.ndarray:
    return (values > 0).sum(axis=0)


def _ordinary_rows(squared_norms: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """One wild row can shift the mean so far that all others point the same way from it."""
    positive = squared_norms[squared_norms > 0]
    if not positive.size or positive.max() <= _OUTLIER_DISTANCE**2 * positive.min():
        return observed
    return observed & ~(squared_norms > _OUTLIER_DISTANCE**2 * np.median(positive))


def _report_gaps(view: View) -> None:
    if n_missing := count_gaps(view):
        share = n_missing / (view.observed.sum() * view.n_features)
        warn(
            f"{view.title} has {n_missing:,} missing cell(s) ({share:.1%}) in samples that have "
            "the view. They are estimated from the known cells."
        )
