"""Line a graph view up with the samples, and refuse one that holds no similarities."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks.stored import Stored
from viewfuse.errors import InputError
from viewfuse.preprocessing.cells import stored_cells
from viewfuse.preprocessing.schema import take_columns
from viewfuse.views import View, Views


def with_square_graphs(data: Views) -> Views:
    """The views, with a column in every graph for each of these samples and for no other."""
    return data.with_views(
        induced_graph(view, data.sample_ids) if view.kind == "graph" else view
        for view in data.views
    )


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


def check_graph(view: View) -> None:
    """Refuse a graph whose weights are not similarities."""
    if isinstance(view.values, Stored):
        raise InputError(f"{view.title} is a graph, which cannot be streamed. Load it into memory.")
    cells = stored_cells(view.values)
    if (cells < 0).any():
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
    # The links of new samples to fitted ones have no diagonal to tell by.
    if view.n_features != len(view.observed):
        return False
    rows = np.flatnonzero(view.observed)
    rows = rows[:: 1 + len(rows) // 200]
    block = np.nan_to_num(view.values[np.ix_(rows, rows)])
    if len(rows) < 5 or block.diagonal().any() or np.count_nonzero(block) < 0.5 * block.size:
        return False
    centred = block - block.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    # Centred distances have mostly negative eigenvalues, and similarities mostly positive ones.
    return bool(np.sum(centred * (centred @ centred)) < 0 and np.ptp(block[block > 0]) > 0)
