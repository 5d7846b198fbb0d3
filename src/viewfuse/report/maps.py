"""The 2-D maps of the samples: fused, and by one view alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from scipy import sparse
from scipy.spatial.distance import cdist

from viewfuse.base.results import clustered, clustered_samples
from viewfuse.core.graphs import smooth
from viewfuse.core.linalg import inverse
from viewfuse.core.reduction import principal_components
from viewfuse.errors import InputError
from viewfuse.report.excerpt import MAX_ROWS, Excerpt, finest_labels
from viewfuse.report.map_layout import lay_out
from viewfuse.report.style import (
    INK,
    LITERAL,
    NAME_LENGTH,
    SHAPES,
    are_numbers,
    axes,
    cluster_colors,
    cluster_shapes,
)
from viewfuse.study.fitted import at_level, choose_rows
from viewfuse.study.labelling import as_model, is_given
from viewfuse.study.wording import short

FUSED = "All views, fused"
_COMPONENTS = 30
# Among fewer of its nodes than this share, a graph keeps too few links to be laid out.
_MIN_SHARE_OF_NODES = 0.5


def plot_map(
    model: Any,
    data: Any = None,
    *,
    view: str | None = None,
    level: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A 2-D map of at most 5,000 samples, with each cluster's colour and its number or name.

    Near points are similar samples; long distances and the axes mean nothing.

    Parameters
    ----------
    model : a fitted viewfuse estimator, or labels as in `viewfuse.markers`
    data : what the model was fitted on, needed with `view` and with labels
    view : str, optional
        Map this view alone. By default the map is of the model's fused `embedding_`, or for
        labels of all views side by side, with equal weights.
    level : int, optional
        Show the clusters of this column of AutoCluster's `levels_` in place of `labels_`.
    ax : Axes, optional
    """
    model, data = as_model(model, data)
    if is_given(model) and data is None:
        raise InputError("Labels have no map without their data: plot_map(labels, data).")
    model = at_level(model, level)
    model, data = (clustered(model), None) if data is None else clustered_samples(model, data)
    if data is None:
        if view is not None:
            raise InputError("The map of a view needs the data: plot_map(model, data, view=...).")
        rows = choose_rows(finest_labels(model), MAX_ROWS)
    else:
        excerpt = Excerpt(model, data)
        rows = excerpt.rows
    if view is not None and view not in model.view_names_:
        raise InputError(f"There is no view {view!r}. Choose from: {', '.join(model.view_names_)}.")
    if view is not None and not has_map(excerpt, view):
        raise InputError(
            f"View {view!r} has no map: it took no part in the fit, too few samples have it, or "
            "it is a graph too large to draw. Choose another view."
        )
    xy = fused_map(model, rows) if data is None else sample_map(excerpt, view)
    title = FUSED if view is None else short(view)
    return draw_map(axes(ax), xy, model.labels_[rows], title, model.cluster_names_)


def draw_map(
    ax: Axes, xy: np.ndarray, labels: np.ndarray, title: str, names: Sequence[str] = ()
) -> Axes:
    draw_points(ax, xy, labels)
    size = 7 if labels.max() >= 30 else 11 if are_numbers(names) else 8
    look: dict[str, Any] = {"size": size, "weight": "bold", "c": INK, **LITERAL}
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for cluster, (x, y) in centers(xy, labels).items():
        text = short(names[cluster], NAME_LENGTH) if names else str(cluster)
        ax.text(x, y, text, ha="center", va="center", path_effects=halo, **look)
    if n_absent := int(np.isnan(xy[:, 0]).sum()):
        ax.set_xlabel(f"Not drawn for lack of this view: {n_absent:,} of {len(xy):,} samples")
    return frame_map(ax, title)


def draw_points(ax: Axes, xy: np.ndarray, codes: np.ndarray, **options: Any) -> None:
    """Each category in its colour and shape."""
    colors, shapes = np.array(cluster_colors(codes.max() + 1))[codes], cluster_shapes(codes)
    size = np.clip(12_000 / len(xy), 3, 30)
    for shape in np.unique(shapes):
        own = shapes == shape
        ax.scatter(
            xy[own, 0], xy[own, 1], size, colors[own], marker=SHAPES[shape], linewidths=0, **options
        )


def frame_map(ax: Axes, title: str) -> Axes:
    ax.set_title(title, **LITERAL)
    ax.set(aspect="equal", xticks=[], yticks=[], xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    ax.spines[:].set_visible(False)
    return ax


def fused_map(model: Any, rows: np.ndarray) -> np.ndarray:
    return lay_out(np.asarray(model.embedding_[rows], dtype=float))


def has_map(excerpt: Excerpt, name: str) -> bool:
    """True of a table that took part in the fit, and of a graph that keeps enough of its links."""
    view, n_nodes = excerpt.views[name], len(excerpt.whole)
    is_graph = view.kind == "graph" and view.n_features == n_nodes and view.observed.sum() > 2
    is_thin = sparse.issparse(view.values) and len(excerpt.rows) < _MIN_SHARE_OF_NODES * n_nodes
    return name in excerpt.scaled or (is_graph and not is_thin)


def sample_map(excerpt: Excerpt, name: str | None) -> np.ndarray:
    """The sampled rows by all views, or by one that `has_map`, with NaN for rows that lack it."""
    if name is None:
        model = excerpt.model
        return _joined_map(excerpt) if is_given(model) else fused_map(model, excerpt.rows)
    xy = np.full((len(excerpt.rows), 2), np.nan)
    xy[excerpt.views[name].observed] = lay_out(_leading_scores(excerpt, name))
    return xy


def _joined_map(excerpt: Excerpt) -> np.ndarray:
    """All views with the same variance. A sample lies at the centre of a view that it lacks."""
    parts = []
    for name in (name for name in excerpt.views if has_map(excerpt, name)):
        scores = _leading_scores(excerpt, name)
        scores = scores - scores.mean(axis=0)
        parts.append(np.zeros((len(excerpt.rows), scores.shape[1])))
        parts[-1][excerpt.views[name].observed] = scores / (np.sqrt(scores.var(axis=0).sum()) or 1)
    if not parts:
        raise InputError("No view has a map: too few samples have it, or it is too large a graph.")
    return lay_out(np.hstack(parts))


def _leading_scores(excerpt: Excerpt, name: str) -> np.ndarray:
    """The coordinates of those of the sampled rows that have the view."""
    view, rng = excerpt.views[name], np.random.default_rng(0)
    if name in excerpt.scaled:
        matrix = excerpt.scaled[name][0]
        scores = matrix.dot(principal_components(matrix, _COMPONENTS, rng=rng).axes)
        unit_rows = matrix.is_sparse
    else:
        links = sparse.csr_array(view.values[:, excerpt.rows])
        links.data = np.nan_to_num(links.data).clip(0)
        # Noise that has spread along the links is alike in nodes that are close in the graph.
        scores = smooth(rng.normal(size=(len(excerpt.rows), 2 * _COMPONENTS)), links + links.T, 6)
        scores, unit_rows = scores - scores.mean(axis=0), True
    scores = scores[view.observed]
    if unit_rows:
        scores = scores * inverse(np.linalg.norm(scores, axis=1, keepdims=True))
    return scores


def centers(xy: np.ndarray, labels: np.ndarray) -> dict[int, list[float]]:
    """Where to write each cluster's number: on its most central point, never between two parts."""
    shown, found = ~np.isnan(xy[:, 0]), {}
    for cluster, part in pd.DataFrame(xy[shown]).groupby(labels[shown]):
        points = part.to_numpy()[:: 1 + len(part) // 300]
        central = np.sqrt(cdist(points, points)).sum(axis=1).argmin()
        found[int(cluster)] = points[central].round(3).tolist()
    return found
