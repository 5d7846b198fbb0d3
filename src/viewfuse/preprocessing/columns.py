"""What each column of a table measures, and the transform that suits it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from viewfuse.core.duplicates import sample_hashes
from viewfuse.preprocessing.cells import dense_rows
from viewfuse.tables.text import n_terms
from viewfuse.views import View
from viewfuse.views.cofactors import column_cofactors, shared_cofactor

# Columns are judged from this many rows, or from fewer if they hold this many cells.
_ROWS_JUDGED = 2000
_CELLS_JUDGED = 4_000_000
# In a wider table no single column matters, and each is taken for an amount as it stands.
MAX_TABLE_COLUMNS = 300
# Answers and grades have up to this many values.
_MAX_LEVELS = 11
# The values of a code, such as a postcode, take up less than this share of their range.
_MAX_CODE_DENSITY = 0.02
# In a discrete column, each value occurs at least this often on average.
_MIN_REPEATS = 4
# Two categories lie this many standard deviations apart, as the two values of a balanced flag do.
CATEGORY_STEP = 2.0
DISCRETE = ("flag", "ordered", "categorical", "code")


class Columns(NamedTuple):
    """What was decided for each feature of a view.

    Attributes
    ----------
    kinds : ndarray of str
        "continuous", "skewed", "constant", "prose" or one of `DISCRETE`.
    cofactors : ndarray
        The c of arcsinh(x / c), or infinity for values that stay as they are.
    weights : ndarray
        From 0 to 1, how far a discrete column counts.
    """

    kinds: np.ndarray
    cofactors: np.ndarray
    weights: np.ndarray


def rows_to_judge(views: Sequence[View]) -> np.ndarray:
    """Rows from all over these views, the same in whatever order the samples come."""
    observed = np.flatnonzero(np.any([view.observed for view in views], axis=0))
    size = int(np.clip(_CELLS_JUDGED // sum(v.n_features for v in views), 200, _ROWS_JUDGED))
    hashes = sample_hashes(((view.values, view.observed) for view in views), rounded=True)
    order = observed[np.argsort(hashes[observed], kind="stable")]
    # A table that holds each of its rows twice is no more evidence than one that holds them once.
    order = order[:: np.gcd.reduce(np.unique(hashes[observed], return_counts=True)[1]) or 1]
    return np.sort(order[np.linspace(0, len(order) - 1, min(size, len(order))).astype(int)])


def column_headers(view: View) -> np.ndarray:
    """For each feature, the header of its column, or else the column's number."""
    width = view.n_features - n_terms(view.encoding)
    numbers = range(1, width + 1) if view.feature_names is None else view.feature_names[:width]
    encoded = (column.header for column in view.encoding for _ in range(column.width))
    return np.array([*map(str, numbers), *encoded], dtype=object)


def judge_columns(view: View, *, as_assay: bool = False) -> Columns:
    """The kinds and cofactors of a view's features. `as_assay` gives all numbers one cofactor."""
    numbers = view.numbers_only()
    width, cofactors = numbers.n_features, np.full(view.n_features, np.inf)
    kinds = np.full(width, "continuous", dtype=object)
    if numbers.observed.any() and (as_assay or width <= MAX_TABLE_COLUMNS):
        block = dense_rows(numbers.values[rows_to_judge([numbers])])
        if as_assay:
            cofactors[:width] = shared_cofactor(block)
        else:
            names = range(width) if numbers.feature_names is None else numbers.feature_names
            declared = np.array([view.column_kinds.get(str(name), "") for name in names])
            kinds = np.where(declared == "", [*map(_kind_of, block.T)], declared).astype(object)
            amounts = np.flatnonzero(
                (kinds == "skewed") | ((kinds == "continuous") & (declared == ""))
            )
            always = kinds[amounts] == "skewed"
            cofactors[amounts] = column_cofactors(block[:, amounts], always=always)
        kinds[np.isfinite(cofactors[:width])] = "skewed"
    encoded = [column.kind for column in view.encoding for _ in range(column.width)]
    return Columns(np.array([*kinds, *encoded], dtype=str), cofactors, np.ones(view.n_features))


def _kind_of(column: np.ndarray) -> str:
    cells = column[~np.isnan(column)]
    levels = np.unique(cells)
    # The other rows may vary, and a column that is constant in all counts for nothing anyway.
    if len(levels) < 2:
        return "constant"
    if len(cells) < _MIN_REPEATS * len(levels):
        return "continuous"
    if len(levels) == 2:
        return "flag"
    density = len(levels) * np.diff(levels).min() / np.ptp(levels)
    if len(levels) <= _MAX_LEVELS:
        return "ordered" if density > _MAX_CODE_DENSITY else "code"
    # A long tail is thinly spread too, but its values do not recur.
    recurring = np.unique(cells, return_counts=True)[1] > 1
    return "code" if density < _MAX_CODE_DENSITY and recurring.mean() > 0.9 else "continuous"
