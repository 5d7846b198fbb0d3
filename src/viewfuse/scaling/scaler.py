"""Learn a view's scaling, and apply it to the same or to new samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.blocks import row_blocks
from viewfuse.core.graphs import inverse
from viewfuse.core.scaled import ScaledMatrix, squared_row_norms
from viewfuse.errors import InputError
from viewfuse.scaling.recipes import RECIPE_OF_KIND, RECIPES
from viewfuse.views import Matrix, View
from viewfuse.views.kinds import SPARSE_DENSITY, density

# With fewer columns, scaling rows to unit length would discard much of what they say.
_MIN_COLUMNS_FOR_UNIT_ROWS = 4
# Centring inside a product cancels digits. Beyond this ratio of mean to spread, centre a copy.
_MAX_OFFSET = 30.0


@dataclass(frozen=True, eq=False)
class Scaler:
    """What was learned about one view.

    Attributes
    ----------
    recipe : str
        A key of `RECIPES`.
    cell_unit : float
        What a cell is divided by before its logarithm is taken.
    mean, column_scale : ndarray of shape (n_features,)
    unit_rows : bool
    """

    recipe: str
    cell_unit: float
    mean: np.ndarray
    column_scale: np.ndarray
    unit_rows: bool

    def transform(self, view: View) -> ScaledMatrix:
        """Scale a view that has the columns of the one that was fitted."""
        return self._finish(_change_cells(view, self.recipe, self.cell_unit), view.observed)

    def _finish(self, values: Any, observed: np.ndarray) -> ScaledMatrix:
        mean, scale = (x.astype(values.dtype) for x in (self.mean, self.column_scale))
        values = _fill(values, mean)
        center = mean if RECIPES[self.recipe].center else np.zeros_like(mean)
        norms = squared_row_norms(values, center, scale)
        offset = np.sum((center * scale) ** 2)
        if not sparse.issparse(values) and offset > _MAX_OFFSET**2 * norms.mean():
            values, center = values - center, np.zeros_like(center)
        row_scale = (inverse(np.sqrt(norms)) if self.unit_rows else np.ones_like(norms)) * observed
        return ScaledMatrix(values, center, scale, row_scale, norms * row_scale**2, observed)


def fit_scaler(view: View, recipe: str = "auto") -> tuple[Scaler, ScaledMatrix]:
    """Learn the scaling of a view from the samples that have it, and apply it."""
    if recipe == "auto":
        recipe = RECIPE_OF_KIND[view.kind]
    if recipe not in RECIPES:
        raise InputError(
            f"scaling={recipe!r} is not known. Choose from: auto, {', '.join(RECIPES)}."
        )
    steps = RECIPES[recipe]
    cell_unit = _typical_cell(view.values) if steps.cells in ("log", "log_ratio") else 1.0
    values = _change_cells(view, recipe, cell_unit)
    mean, variance, filled = _column_moments(values, view.observed)

    if steps.columns == "std":
        scale = inverse(np.sqrt(variance))
    elif steps.columns == "idf":
        scale = np.log((1 + view.observed.sum()) / np.maximum(filled, 1)) * (filled > 0)
    else:
        scale = np.ones_like(mean)
    narrow = np.count_nonzero(variance) < _MIN_COLUMNS_FOR_UNIT_ROWS and steps.center
    if steps.rows is not None:
        spread = np.sqrt((variance + (0 if steps.center else mean**2)) @ scale**2)
        scale /= spread or 1.0
    scaler = Scaler(recipe, cell_unit, mean, scale, steps.rows == "unit" and not narrow)
    return scaler, scaler._finish(values, view.observed)


def _typical_cell(values: Any) -> float:
    cells = values.data if sparse.issparse(values) else values
    cells = cells[cells > 0]
    return float(np.median(cells)) if cells.size else 1.0


def _change_cells(view: View, recipe: str, cell_unit: float) -> Matrix:
    values: Any = view.values
    if not sparse.issparse(values) and view.kind in ("sparse", "graph"):
        present = values if view.observed.all() else np.where(view.observed[:, None], values, 0)
        if density(present) < SPARSE_DENSITY:
            values = sparse.csr_array(present)
    change = RECIPES[recipe].cells
    if change is None:
        return values
    if change == "log_ratio" and sparse.issparse(values):
        values = values.toarray()
    cells = values.data if sparse.issparse(values) else values
    if (cells < 0).any():
        raise InputError(
            f"{view.title} has negative values, which scaling {recipe!r} cannot take. "
            "Choose scaling 'standard' for it."
        )
    cells = np.sqrt(cells) if change == "sqrt" else np.log1p(cells / cell_unit)
    if sparse.issparse(values):
        return sparse.csr_array((cells, values.indices, values.indptr), values.shape)
    return cells


def _column_moments(values: Any, observed: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each column's mean, variance and number of non-zero cells, over the known cells."""
    n_features = values.shape[1]
    if sparse.issparse(values):
        known = ~np.isnan(values.data)
        columns, cells = values.indices[known], values.data[known].astype(np.float64)
        count = observed.sum() - np.bincount(values.indices[~known], minlength=n_features)
        filled = np.bincount(columns, cells != 0, n_features)
        mean = np.bincount(columns, cells, n_features) / np.maximum(count, 1)
        squares = np.bincount(columns, (cells - mean[columns]) ** 2, n_features)
        squares += (count - np.bincount(columns, minlength=n_features)) * mean**2
    else:
        count, filled, total, squares = np.zeros((4, n_features))
        origin = np.nan_to_num(values[np.argmax(observed)]).astype(np.float64)
        for rows in row_blocks(*values.shape):
            block = values[rows] - origin
            unknown = np.isnan(block)
            block[unknown] = 0
            count += len(block) - unknown.sum(axis=0)
            filled += (values[rows] != 0).sum(axis=0) - unknown.sum(axis=0)
            total += block.sum(axis=0)
            squares += np.einsum("ij,ij->j", block, block)
        shift = total / np.maximum(count, 1)
        mean, squares = origin + shift, np.maximum(squares - count * shift**2, 0)
    variance = squares / np.maximum(count - 1, 1)
    # A spread at the level of rounding is none: standardising would blow it up to noise.
    variance[variance <= (4 * np.finfo(values.dtype).eps * mean) ** 2] = 0
    return mean, variance, filled


def _fill(values: Any, mean: np.ndarray) -> Matrix:
    cells = values.data if sparse.issparse(values) else values
    if not np.isnan(cells.sum()):
        return values
    if sparse.issparse(values):
        cells = np.where(np.isnan(cells), mean[values.indices], cells)
        return sparse.csr_array((cells, values.indices, values.indptr), values.shape)
    return np.where(np.isnan(values), mean, values)
