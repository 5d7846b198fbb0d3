"""What each domain is made of and which domains touch, as plots and as a section of the page."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from viewfuse.base.results import clustered_samples
from viewfuse.errors import InputError, examples
from viewfuse.preprocessing.tissue.adjacency import lay_out
from viewfuse.report.excerpt import Excerpt
from viewfuse.report.html import WIDTH, svg
from viewfuse.report.markers import plot_markers
from viewfuse.report.relation_plots import draw_relation
from viewfuse.report.style import NAME_LENGTH, axes, cluster_heat_map, name_room
from viewfuse.report.tissue import placed
from viewfuse.study.domains import are_domains, border_shares, cell_types, contacts
from viewfuse.study.fitted import at_level
from viewfuse.study.labelling import as_model
from viewfuse.study.relations import Relation, counts_by_cluster
from viewfuse.study.wording import share_text, short

# A cell type or a neighbour is named from this share on, if it is among the first few.
_MIN_SHARE, _MAX_NAMED = 0.05, 4
_MAX_COLUMNS, _MAX_CHARTED = 2, 50


def plot_composition(
    model: Any,
    data: Any,
    by: str | None = None,
    *,
    level: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of each cell type in each domain. Without cell types, this is `plot_markers`.

    Parameters
    ----------
    model : a fitted viewfuse estimator, or labels as in `viewfuse.markers`
    data : what the model was fitted on, or what the labels belong to
    by : str, optional
        A column of categories in a view or in ``data.metadata``. By default the first in a view,
        or else the first of the metadata with a name such as "cell_type".
    level : int, optional
        Show the clusters of this column of AutoCluster's `levels_` in place of `labels_`.
    ax : Axes, optional
    """
    model, data = as_model(model, data)
    model = at_level(model, level)
    part, views = clustered_samples(model, data)
    columns = cell_types(views, views.metadata)
    if by is None and not columns:
        return plot_markers(model, data, ax=ax)
    by = next(iter(columns)) if by is None else by
    columns |= {} if views.metadata is None else {str(k): x for k, x in views.metadata.items()}
    if by not in columns:
        known = f"Choose from: {examples(columns, 10)}." if columns else "Use plot_metadata."
        raise InputError(f"The data has no column of categories {by!r}. {known}")
    return _draw_composition(axes(ax), part, by, columns[by])


def plot_contacts(
    model: Any,
    data: Any = None,
    *,
    level: int | None = None,
    positions: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Which domains touch: the share of each one's border that it has with each other one.

    A border is counted in pairs of samples, of which one is among the other's six nearest in its
    section. Each column adds up to 100%, unless that domain touches none.

    Parameters
    ----------
    model, data, level, positions, ax
        As in `plot_tissue`.
    """
    model, data = as_model(model, data)
    model, _, places = placed(at_level(model, level), data, positions)
    layout = lay_out(places.dropna())
    layout = layout._replace(order=np.flatnonzero(places["x"].notna())[layout.order])
    shares = border_shares(contacts(model.labels_, layout))
    return _draw_contacts(axes(ax), shares, model.cluster_names_)


def domain_section(excerpt: Excerpt, metadata: pd.DataFrame | None) -> dict[str, Any] | None:
    """What the template domains.html shows as `domains`, or None if there are none."""
    model, data = excerpt.model, excerpt.whole
    if not are_domains(model) or model.n_clusters_ < 2:
        return None
    names, labels = model.cluster_names_, model.labels_
    columns = dict(list(cell_types(data, metadata).items())[:_MAX_COLUMNS])
    counts = {name: counts_by_cluster(x, labels) for name, x in columns.items()}
    lists = {name: _largest(table / table.sum()) for name, table in counts.items()}
    width, room, figures = min(WIDTH, max(6, 2.5 + 0.45 * len(names))), name_room(names), []
    for name, column in columns.items():
        draw = partial(_draw_composition, model=model, name=name, column=column)
        figures.append(svg(draw, min(6.5, 1 + 0.2 * column.nunique()) + room, width))
    touching = None
    if data.positions is not None:
        shares = border_shares(contacts(labels, excerpt.layout))
        touching = _largest(shares)
        if len(names) <= _MAX_CHARTED:
            draw = partial(_draw_contacts, shares=shares, names=names)
            figures.append(svg(draw, 1 + 0.22 * len(names) + room, width))
    return {"types": lists, "touching": touching, "figures": figures, "min_share": _MIN_SHARE}


def _largest(shares: pd.DataFrame) -> list[list[tuple[Any, str]]]:
    """For each column, the names of its largest rows, each with its share."""
    tops = (x[x >= _MIN_SHARE].nlargest(_MAX_NAMED) for _, x in shares.items())
    return [[(name, share_text(x)) for name, x in top.items()] for top in tops]


def _draw_composition(ax: Axes, model: Any, name: str, column: pd.Series) -> Axes:
    return draw_relation(ax, model, Relation(name, column, False, np.nan, np.nan))


def _draw_contacts(ax: Axes, shares: pd.DataFrame, names: Sequence[str]) -> Axes:
    table = shares.set_axis([short(name, NAME_LENGTH) for name in names])
    cluster_heat_map(ax, table, "Share of the cluster's border", names, style="{:.0%}")
    ax.set_ylabel("Touches")
    return ax
