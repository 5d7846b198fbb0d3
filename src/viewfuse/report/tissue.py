"""The samples where they lie in their tissue."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.patches import Patch

from viewfuse.base.results import clustered, clustered_samples, in_cluster
from viewfuse.errors import InputError, examples
from viewfuse.report.excerpt import Excerpt
from viewfuse.report.sample_heat_map import z_scores
from viewfuse.report.style import (
    ABSENT,
    LITERAL,
    NAME_LENGTH,
    add_legend,
    axes,
    category_codes,
    cluster_colors,
)
from viewfuse.report.tissue_pieces import Piece, n_columns, pieces
from viewfuse.study.domains import category_features
from viewfuse.study.fitted import at_level, choose_rows
from viewfuse.study.labelling import as_model, as_table
from viewfuse.study.relations import relations, value_name
from viewfuse.study.wording import short
from viewfuse.study.words import has_features
from viewfuse.views import Views
from viewfuse.views.facts import indexed_by_ids
from viewfuse.views.positions import SECTION, matched_positions

_MAX_DRAWN = 200_000
_MAX_KEYS = 30
# A pale image keeps the colours of the dots over it apart.
_IMAGE_ALPHA, _OVER_IMAGE = 0.5, 0.9
# Between the rows of pieces, in their widths, for each piece in a row.
_TITLE_ROOM = 0.05


def plot_tissue(
    model: Any,
    data: Any = None,
    color: Any = None,
    *,
    level: int | None = None,
    section: str | None = None,
    positions: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Each section in true proportions, over its image if `data.images` has one.

    As in an image, y points down. A volume is drawn as slabs along z. At most 200,000 samples and
    100 sections are drawn.

    Parameters
    ----------
    model : a fitted viewfuse estimator, or labels as in `viewfuse.markers`
    data : what the model was fitted on, or what the labels belong to
    color : str, Series or array-like of shape (n_samples,), optional
        In place of the clusters, a column of ``data.metadata``, a feature, or any values. A feature
        is shown as a z-score, as in `plot_heat_map`.
    level : int, optional
        Show the clusters of this column of AutoCluster's `levels_` in place of `labels_`.
    section : str, optional
        Draw only this one.
    positions : array or DataFrame, optional
        As in `fit`. By default ``data.positions``.
    ax : Axes, optional
    """
    whole, data = as_model(model, data)
    model, data, places = placed(at_level(whole, level), data, positions)
    rows = np.arange(len(places))
    if section is not None:
        names = places.get(SECTION, pd.Series(None, places.index, object))
        if not len(rows := rows[names == str(section)]):
            known = examples(names.dropna().unique(), 10) or "the positions name none"
            raise InputError(f"There is no section {section!r}. Choose from: {known}.")
    rows = rows[choose_rows(model.labels_[rows], _MAX_DRAWN)]
    found = pieces(places.iloc[rows], {} if data is None else data.images)[0]
    if color is None:
        return draw_tissue(axes(ax), found, model.labels_[rows], model.cluster_names_)
    title, values, is_number = _values(whole, data, color, rows)
    if is_number:
        return draw_tissue(axes(ax), found, values.to_numpy(float), None, title)
    codes, names = category_codes(values)
    return draw_tissue(axes(ax), found, codes, [value_name(x) for x in names], title)


def placed(model: Any, data: Any, positions: Any) -> tuple[Any, Views | None, pd.DataFrame]:
    """The model, any data and the positions, for the samples that are in a cluster."""
    part, data = (clustered(model), None) if data is None else clustered_samples(model, data)
    if positions is not None:
        return part, data, matched_positions(positions, model.sample_ids_)[in_cluster(model)]
    if data is None or data.positions is None:
        raise InputError("This plot needs to know where the samples lie. Give positions=frame.")
    return part, data, data.positions


def _values(
    model: Any, data: Views | None, color: Any, rows: np.ndarray
) -> tuple[str, pd.Series, bool]:
    """What `color` stands for in some rows, with its name and whether it is a number."""
    part = clustered(model)
    if not isinstance(color, str):
        (found,) = relations(model, indexed_by_ids(as_table("color", color), model.sample_ids_))
        return found.name, found.values.iloc[rows], found.is_number
    if data is not None:
        if data.metadata is not None and color in data.metadata:
            (found,) = relations(part, data.metadata[[color]])
            return color, found.values.iloc[rows], found.is_number
        if color in (categories := category_features(data)):
            return color, categories[color].iloc[rows], False
        for view in data.views:
            names = [] if view.feature_names is None else list(view.feature_names)
            if color in names and has_features(view):
                feature = pd.DataFrame({"view": [view.name], "column": [names.index(color)]})
                scores = z_scores(Excerpt(part, data), feature, rows)[0]
                return f"{color} (z-score)", pd.Series(scores), True
    raise InputError(
        f"{color!r} is neither a feature nor a column of the data's metadata. Check its spelling, "
        "or give a value for each sample."
    )


def draw_tissue(
    ax: Axes,
    found: list[Piece],
    values: np.ndarray,
    names: Sequence[str] | None,
    title: str = "Cluster",
) -> Axes:
    """Colour by numbers, or by codes for `names`, among which -1 is unknown."""
    width, aspect = n_columns(found), found[0].aspect
    step = np.array([1.02, aspect + _TITLE_ROOM * width * bool(found[0].title)])
    corners = step * np.array([divmod(at, width)[::-1] for at in range(len(found))])
    for piece, (x, y) in zip(found, corners, strict=True):
        ax.text(x + 0.5, y, piece.title, ha="center", va="bottom", size=9 - width / 2, **LITERAL)
        if piece.image is not None:
            ax.imshow(piece.image, extent=(x, x + 1, y + aspect, y), alpha=_IMAGE_ALPHA)
    sizes = np.concatenate([np.full(len(x.rows), 2 * x.radius) for x in found])
    xy = np.concatenate([x.xy + corner for x, corner in zip(found, corners, strict=True)])
    values = values[np.concatenate([x.rows for x in found])]
    dots = EllipseCollection(sizes, sizes, 0, units="xy", offsets=xy, offset_transform=ax.transData)
    alpha = _OVER_IMAGE if any(x.image is not None for x in found) else None
    dots.set(linewidth=0, rasterized=True, alpha=alpha)
    ax.add_collection(dots)
    if names is None:
        low, high = np.nanquantile(values, [0.02, 0.98])
        dots.set(array=values, cmap=dots.get_cmap().with_extremes(bad=ABSENT))
        dots.set_clim(*((low, high) if low < high else (None, None)))
        bar = ax.figure.colorbar(dots, cax=ax.inset_axes((1.02, 0.2, 0.025, 0.6)))
        bar.set_label(short(title), **LITERAL)
    else:
        colors = cluster_colors(len(names))
        dots.set_facecolor(np.array([*colors, ABSENT])[values].tolist())
        if len(names) <= _MAX_KEYS:
            marks, texts = [Patch(color=x) for x in colors], [short(x, NAME_LENGTH) for x in names]
            add_legend(
                ax, marks, texts, title=short(title), fontsize=8, handlelength=1, labelspacing=0.2
            )
    right, bottom = np.add(corners.max(axis=0), (1, aspect))
    ax.set(aspect="equal", anchor="W", xlim=(0, right), ylim=(bottom, 0), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax
