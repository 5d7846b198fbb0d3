"""The few thousand rows that the report reads, however large the views are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks.stored import is_sparse
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import collected_warnings
from viewfuse.preprocessing.scaler import fit_scaler
from viewfuse.preprocessing.tissue.adjacency import Layout, lay_out
from viewfuse.report.media import pictures_of
from viewfuse.study.fitted import choose_rows, has_levels
from viewfuse.views import View, Views

MAX_ROWS, _MIN_ROWS = 5000, 500
# Each sample on a map brings its picture, which has to be opened and takes room in the page.
_MAX_PICTURED = 1500
_MAX_DENSE_CELLS = 40_000_000


def finest_labels(model: Any) -> np.ndarray:
    """The labels whose clusters divide those of the result and of every level."""
    return model.levels_[:, -1] if has_levels(model) else model.labels_


@dataclass(frozen=True)
class Excerpt:
    """Some rows of the data that a model was fitted on. They are read when first needed.

    The rows are `chosen`, or drawn. A `source` holds them all, and spares reading them again.
    """

    model: Any
    whole: Views
    chosen: np.ndarray | None = None
    source: "Excerpt | None" = None

    @cached_property
    def rows(self) -> np.ndarray:
        if self.chosen is not None:
            return self.chosen
        width = sum(v.n_features for v in self.whole.views if not is_sparse(v.values))
        limit = max(_MIN_ROWS, _MAX_DENSE_CELLS // max(width, 1))
        most = _MAX_PICTURED if pictures_of(self.whole) else MAX_ROWS
        return choose_rows(finest_labels(self.model), min(limit, most))

    @cached_property
    def labels(self) -> np.ndarray:
        return self.model.labels_[self.rows]

    @cached_property
    def part(self) -> Views:
        if self.source is None:
            return self.whole[self.rows]
        if len(self.source.rows) == len(self.rows):
            return self.source.part
        return self.source.part[np.searchsorted(self.source.rows, self.rows)]

    @cached_property
    def views(self) -> dict[str, View]:
        return {view.name: view for view in self.part.views}

    @cached_property
    def scaled(self) -> dict[str, tuple[ScaledMatrix, np.ndarray]]:
        """Each view that took part and is not a graph, scaled by its kind, and its columns."""
        weights = dict(zip(self.model.view_names_, self.model.view_weights_, strict=True))
        recipes = getattr(self.model, "scaling_", {})
        return {
            name: _scale(view, recipes.get(name, "auto"))
            for name, view in self.views.items()
            if (weights[name] > 0 or name in recipes)
            and view.kind != "graph"
            and view.observed.sum() > 2
        }

    @cached_property
    def layout(self) -> Layout:
        """The neighbours of all samples, which must have positions."""
        return lay_out(self.whole.positions) if self.source is None else self.source.layout

    def missing_shares(self) -> pd.DataFrame:
        """Views by clusters: the share of values that are missing, as whole rows or as cells."""
        labels, shares = self.model.labels_, {}
        sizes = np.bincount(labels)
        for whole in self.whole.views:
            view = self.views[whole.name]
            values: Any = view.values
            if sparse.issparse(values):
                owners = np.repeat(self.labels, np.diff(values.indptr))
                gaps = np.bincount(owners, np.isnan(values.data), len(sizes))
            else:
                in_row = np.isnan(values).sum(axis=1) * view.observed
                gaps = np.bincount(self.labels, in_row, len(sizes))
            cells = np.bincount(self.labels, view.observed, len(sizes)) * view.n_features
            present = np.bincount(labels, whole.observed) / np.maximum(sizes, 1)
            shares[view.name] = 1 - present * (1 - gaps / np.maximum(cells, 1))
        return pd.DataFrame(shares).T


def _scale(view: View, recipe: str) -> tuple[ScaledMatrix, np.ndarray]:
    columns = np.arange(view.n_features)
    values: Any = view.values
    if sparse.issparse(values) and values.nnz and not view.encoding:
        # Most columns of a very wide view are empty in a sample of its rows.
        columns = np.flatnonzero(np.bincount(values.indices))
        view = replace(view, values=values[:, columns], feature_names=None)
    with collected_warnings():  # the fit has given them, for all rows
        return fit_scaler(view, recipe)[1], columns
