"""Hide views of some samples, as papers on incomplete multi-view clustering do, and fill them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.core.memory_limit import require_memory
from viewfuse.preprocessing.graph_views import with_square_graphs
from viewfuse.views import View, Views

# A filled cell's value and index are held in the means, in their sum with the view and in its copy.
_BYTES_PER_FILLED_CELL = 3 * 16


def draw_mask(observed: np.ndarray, rate: float, seed: int) -> np.ndarray:
    """Who has which view once the share `rate` of the samples lacks at least one.

    Samples that lack a view already count towards the rate. Each further one loses from one to
    all but one of its views (Lin et al., "Dual contrastive prediction", 2022). With the same seed,
    a higher rate hides all that a lower one does.
    """
    complete, n_views = np.flatnonzero(observed.all(axis=1)), observed.shape[1]
    count = round(rate * len(observed)) - (len(observed) - len(complete))
    mask = observed.copy()
    if count > 0:
        rng = np.random.default_rng(seed)
        rows = rng.permutation(complete)
        places = rng.random((len(rows), n_views)).argsort(axis=1)
        mask[rows[:count]] = (places < rng.integers(1, n_views, (len(rows), 1)))[:count]
    return mask


def masked(data: Views, rate: float, seed: int) -> Views:
    """The data without the views that `draw_mask` hides."""
    if (mask := draw_mask(data.observed, rate, seed)).sum() == data.observed.sum():
        return data
    return data.with_views(map(_hidden, with_square_graphs(data).views, mask.T))


def _hidden(view: View, keeps: np.ndarray) -> View:
    view = view.take(np.where(keeps, np.arange(len(keeps)), -1))
    if view.kind != "graph":
        return view
    # The links to a hidden sample would give it away.
    values: Any = view.values * keeps
    if sparse.issparse(values):
        (values := sparse.csr_array(values)).eliminate_zeros()
    return replace(view, values=values)


def mean_filled(data: Views) -> Views:
    """The data with the mean of a view's rows for each sample that lacks the view."""
    return data.with_views(map(_filled, with_square_graphs(data).views))


def _filled(view: View) -> View:
    if (absent := ~view.observed).all() or not absent.any():
        return view
    present: Any = view.values[view.observed]
    values: Any
    if sparse.issparse(present):
        present.data = np.nan_to_num(present.data)
        mean = sparse.csr_array(present.mean(axis=0).reshape(1, -1))
        n_cells = mean.nnz * int(absent.sum()) * (2 if view.kind == "graph" else 1)
        require_memory(
            _BYTES_PER_FILLED_CELL * n_cells,
            work=f"Mean filling makes {absent.sum():,} rows of the sparse view {view.name!r} "
            "dense, which",
            instead="a method that takes missing views, such as auto or magic, or a lower rate",
        )
        means = sparse.csr_array(absent[:, None]) @ mean
        values = view.values + means
    else:
        means = np.outer(absent, np.ma.masked_invalid(present).mean(axis=0).filled(0))
        values = np.where(absent[:, None], means, view.values)
    if view.kind == "graph":
        values = values + means.T
    return replace(view, values=values.astype(present.dtype), observed=np.ones_like(absent))
