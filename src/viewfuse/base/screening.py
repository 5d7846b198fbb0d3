"""Faults in the data that a fit can survive, provided that it knows of them and says so."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from viewfuse.blocks import row_blocks
from viewfuse.blocks.stored import Stored, gather_rows, map_rows, sum_rows
from viewfuse.core.copies import row_hashes
from viewfuse.errors import InputError, examples, warn
from viewfuse.scaling.moments import column_bounds
from viewfuse.views import View, Views

# Rows of zeros are suspect when there are this many times more than the other rows lead to expect.
_ZERO_ROW_SURPRISE = 10
# Fewer copies than a neighbourhood holds, or than this share of the samples, sway no cluster.
_MIN_COPIES = 20
_MIN_SHARE_OF_COPIES = 0.02
_MIN_COLUMNS_FOR_COPIES = 5


def is_constant(view: View) -> bool:
    """Whether all samples that have the view have the same values in it."""
    values: Any = view.values
    if view.observed.sum() < 2:
        return True
    if isinstance(values, Stored):
        # The first few rows nearly always differ, which spares a pass.
        first = int(view.observed.argmax())
        if not is_constant(view.take(np.arange(first, min(first + 100, len(values))), load=True)):
            return False
        low, high = column_bounds(values, view.observed)
        return not (high > low).any()
    if sparse.issparse(values):
        values = values if view.observed.all() else values[view.observed]
        return not (values.nanmax(axis=0) - values.nanmin(axis=0)).toarray().any()
    low = high = np.full(view.n_features, np.nan)
    for rows in row_blocks(*values.shape):
        low = np.fmin(low, np.fmin.reduce(values[rows], axis=0))
        high = np.fmax(high, np.fmax.reduce(values[rows], axis=0))
        if (high > low).any():
            return False
    return True


def require_some_view(data: Views) -> None:
    """Refuse samples about which nothing is known."""
    empty = ~data.observed.any(axis=1)
    if empty.any():
        raise InputError(
            f"{empty.sum():,} sample(s) have no data in any of the views in use "
            f"({', '.join(data.names)}): {examples(data.sample_ids[empty])}. Remove them."
        )


def warn_of_unrelated_views(data: Views) -> None:
    """Warn if no chain of shared samples leads from one view to another."""
    observed = data.observed
    if observed.all(axis=1).any():
        return
    n_sets, sets = connected_components(observed.T @ observed, directed=False)
    if n_sets > 1:
        order = np.argsort(data.names)
        names, own = np.array(data.names)[order], sets[order] == sets[order[0]]
        first, rest = (", ".join(names[part]) for part in (own, ~own))
        warn(
            f"No sample has both one of {first} and one of {rest}, so the two sets of samples "
            "cannot be compared, and the clusters may just follow who has which view. Cluster "
            "each set on its own, or add samples that were measured both ways."
        )


def screen_placeholders(data: Views, *, can_blank: bool) -> Views:
    """Warn of rows that stand in for a measurement.

    With `can_blank` they become a missing view, wherever the sample has another.
    """
    zeros = np.column_stack([_implausible_zero_rows(view) for view in data.views])
    placeholders = zeros | np.column_stack([_implausible_copies(view) for view in data.views])
    blank = placeholders & (data.observed & ~placeholders).any(axis=1, keepdims=True)
    views = list(data.views)
    for v in np.flatnonzero(zeros.any(axis=0) | blank.any(axis=0)):
        view, count = views[v], placeholders[:, v].sum()
        what = "nothing but zeros" if zeros[:, v].sum() == count else "exactly the same values"
        message = f"{view.title} has {count:,} row(s) of {what}."
        if can_blank and blank[:, v].any():
            views[v] = view.take(np.where(blank[:, v], -1, np.arange(len(data))))
            message += " They are read as lacking this view wherever the sample has another."
        warn(f"{message} Write NaN for values that were not measured.")
    return data.with_views(views) if can_blank and blank.any() else data


def _implausible_zero_rows(view: View) -> np.ndarray:
    values: Any = view.values
    none = np.zeros(len(view.observed), dtype=bool)
    if view.kind == "graph":
        return none
    zero = view.observed & gather_rows(_zero_rows, values)
    others = np.flatnonzero(view.observed & ~zero) if zero.any() else none[:0]
    # In a very narrow view a row of zeros is an ordinary value, such as a dose of none.
    if not others.size or view.n_features < 3:
        return none
    filled = (values[others[:: 1 + len(others) // 5000]] != 0).mean(axis=0)
    expected = view.observed.sum() * np.prod(1 - filled)
    return zero if zero.sum() > _ZERO_ROW_SURPRISE * expected else none


def _zero_rows(values: Any) -> np.ndarray:
    if sparse.issparse(values):
        return (values != 0).sum(axis=1) == 0
    suspects = np.flatnonzero(values[:, 0] == 0)
    zero = np.zeros(len(values), dtype=bool)
    for part in row_blocks(len(suspects), values.shape[1]):
        zero[suspects[part]] = ~values[suspects[part]].any(axis=1)
    return zero


def _most_copies(values: Any, observed: np.ndarray) -> int:
    """At least the size of the largest group of equal rows, also when added up over chunks."""
    # Columns far apart, since an image's first ones are blank in most rows.
    step = max(values.shape[1] // 5, 1)
    hashes = row_hashes(values if sparse.issparse(values) else values[:, step::step][:, :4])
    # Equal rows share a bucket of the highest bits. Others that fall in it only raise the bound.
    return int(np.bincount((hashes >> np.uint64(50)).astype(np.intp), observed).max())


def _implausible_copies(view: View) -> np.ndarray:
    """Many copies of one row among rows that are otherwise unique, as after filling in the mean."""
    values: Any = view.values
    none = np.zeros(len(view.observed), dtype=bool)
    # In a narrow view, copies arise from rounding or from a limit of detection.
    if view.kind == "graph" or view.n_features < _MIN_COLUMNS_FOR_COPIES:
        return none
    # A bound from a few columns spares hashing all of a large view that has no copies.
    tolerated = max(_MIN_COPIES, _MIN_SHARE_OF_COPIES * len(none))
    if sum_rows(_most_copies, values, view.observed) <= tolerated:
        return none
    groups = pd.factorize(gather_rows(row_hashes, values))[0]
    sizes = np.bincount(groups, view.observed)[groups] * view.observed
    copies = sizes > tolerated
    others = view.observed & ~copies
    return copies if others.any() and np.mean(sizes[others] == 1) > 0.9 else none


def induced_graph(view: View, sample_ids: np.ndarray) -> View:
    """A graph view with one column for each of these samples, in their order."""
    if view.feature_names is None:
        raise InputError(
            f"{view.title} is declared a graph but has shape {view.values.shape}. "
            "A graph needs one row and one column per sample."
        )
    if np.array_equal(view.feature_names, sample_ids):
        return view
    columns = pd.Index(view.feature_names).get_indexer(sample_ids)
    return replace(view, values=take_columns(view, columns, 0.0), feature_names=sample_ids)


def take_columns(view: View, columns: np.ndarray, fill: Any) -> Any:
    """The given columns, with `fill` (one value, or one per column) where the column is -1."""
    return map_rows(partial(_take_columns, columns, fill), view.values, view.observed)


def _take_columns(columns: np.ndarray, fill: Any, values: Any, observed: np.ndarray) -> Any:
    values = values[:, columns]
    absent = columns < 0
    if sparse.issparse(values):
        values = sparse.csr_array(values * ~absent)
        values.eliminate_zeros()
    else:
        values[:, absent] = np.broadcast_to(fill, len(columns))[absent]
        values[~observed] = np.nan
    return values


def check_graph(view: View) -> None:
    """Refuse a graph whose weights are not similarities."""
    if isinstance(view.values, Stored):
        raise InputError(f"{view.title} is a graph, which cannot be streamed. Load it into memory.")
    cells = view.values.data if sparse.issparse(view.values) else view.values
    if (np.asarray(cells) < 0).any():
        raise InputError(
            f"{view.title} is a graph of the samples with negative weights (the lowest is "
            f"{np.nanmin(cells):.3g}), but weights must be similarities of 0 or more. Set them to "
            "0, or declare the view's kind to be 'continuous' if it is a table of features."
        )
    if not sparse.issparse(view.values) and _is_distances(view):
        raise InputError(
            f"{view.title} looks like distances between the samples, but a graph must hold "
            "similarities. Convert it, for instance to exp(-d**2 / median(d)**2), or declare the "
            "view's kind to be 'continuous' to use each sample's distances as its features."
        )


def _is_distances(view: View) -> bool:
    """Distances have a zero diagonal, and are large between samples whose rows are unlike."""
    rows = np.flatnonzero(view.observed)
    rows = rows[:: 1 + len(rows) // 200]
    block = np.nan_to_num(view.values[np.ix_(rows, rows)])
    if len(rows) < 5 or block.diagonal().any() or np.count_nonzero(block) < 0.5 * block.size:
        return False
    centred = block - block.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    # Centred distances have mostly negative eigenvalues, and similarities mostly positive ones.
    return bool(np.sum(centred * (centred @ centred)) < 0 and np.ptp(block[block > 0]) > 0)
