"""Accept every input form that `fit` takes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError
from viewfuse.views.container import Views, default_names
from viewfuse.views.view import make_view

Widths = Sequence[int] | Mapping[str, int] | None


def as_views(X: Any, widths: Widths = None) -> Views:
    """Convert a list or dict of tables, a MuData, or one matrix to `Views`.

    A matrix is one view unless `widths` splits its columns. Where `widths` names the views that
    are expected, None in a list or dict stands for an absent one.
    """
    if _is_path(X) or (isinstance(X, list | tuple) and any(_is_path(item) for item in X[:1])):
        raise InputError("These are file names, not data. Open them with viewfuse.read(...).")
    if isinstance(X, Views):
        return X
    if hasattr(X, "mod") and hasattr(X, "obs_names"):
        return _from_mudata(X)
    if isinstance(X, np.ndarray) and X.dtype == object and X.size and _is_table(X.flat[0]):
        X = list(X.flat)  # a MATLAB cell array, as scipy.io.loadmat returns it
    if isinstance(widths, Mapping) and has_absent_view(X):
        if not isinstance(X, Mapping) and len(X) == len(widths):
            X = dict(zip(widths, X, strict=True))
        if isinstance(X, Mapping):
            X = {name: item for name, item in X.items() if item is not None}
    if isinstance(X, Mapping) or (isinstance(X, list | tuple) and _is_list_of_views(X)):
        return Views(X)
    return Views([X]) if widths is None else _split_columns(X, widths)


def has_absent_view(X: Any) -> bool:
    """Whether this is a list or dict with None in the place of a view."""
    items = X.values() if isinstance(X, Mapping) else X if isinstance(X, list | tuple) else ()
    return any(item is None for item in items)


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_table(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and np.ndim(item[0]) == 1
    return len(getattr(item, "shape", ())) >= 2 or hasattr(item, "observed")


def _is_list_of_views(items: Sequence[Any]) -> bool:
    """Tell a list of tables from one table written as a list of rows."""
    return not items or any(_is_table(item) for item in items[:100])


def _from_mudata(mdata: Any) -> Views:
    data = Views(dict(mdata.mod))
    # Results follow the container's own row order, which need not be any modality's.
    rows = pd.Index(data.sample_ids).get_indexer(mdata.obs_names.unique())
    in_place = len(rows) != len(data) or (rows < 0).any() or (np.diff(rows) == 1).all()
    return data if in_place else data[rows]


def _split_columns(X: Any, widths: Sequence[int] | Mapping[str, int]) -> Views:
    whole = make_view("X", X, kind="continuous")
    sizes = list(widths.values() if isinstance(widths, Mapping) else np.atleast_1d(widths))
    names = list(widths) if isinstance(widths, Mapping) else default_names(len(sizes))
    if not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise InputError(f"views={widths!r} must give each view's number of columns.")
    if sum(sizes) != whole.n_features:
        raise InputError(
            f"views= adds up to {sum(sizes):,} columns but the matrix has {whole.n_features:,}. "
            "Give the number of columns of each view, from left to right."
        )
    parts = [
        make_view(
            name,
            whole.values[:, start:stop],
            sample_ids=whole.sample_ids,
            feature_names=None if whole.feature_names is None else whole.feature_names[start:stop],
            observed=whole.observed,
        )
        for name, (start, stop) in zip(names, pairwise(np.cumsum([0, *sizes])), strict=True)
    ]
    parts[0] = replace(parts[0], notes=whole.notes)
    return Views(parts)
