"""The markers in single samples, under tracks of their clusters and metadata."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.patches import Patch

from viewfuse.base.results import clustered_samples
from viewfuse.core.ancova import Design, adjusted_values
from viewfuse.errors import collected_warnings
from viewfuse.preprocessing.contrasts import choose_measure
from viewfuse.preprocessing.covariates.encoding import value_name
from viewfuse.preprocessing.moments import column_moments
from viewfuse.report.excerpt import Excerpt
from viewfuse.report.markers import COLOR_LIMIT, Marked
from viewfuse.report.style import (
    ABSENT,
    INK,
    LITERAL,
    NAME_LENGTH,
    add_legend,
    are_numbers,
    axes,
    cluster_colors,
    name_room,
    name_rows,
)
from viewfuse.study.fitted import choose_rows, has_levels
from viewfuse.study.labelling import as_model
from viewfuse.study.markers import compared_views, marker_covariates
from viewfuse.study.relations import Relation, relations
from viewfuse.study.wording import short
from viewfuse.study.words import with_words
from viewfuse.views.facts import indexed_by_ids
from viewfuse.views.kinds import dense

# More samples than this would be narrower than a dot of a printer.
_MAX_SAMPLES = 1000
_PER_CLUSTER, _MAX_TRACKS, _MAX_VALUES = 8, 4, 8
# Tol's muted colours, which differ from the clusters', and a ramp for each track of numbers.
_CATEGORIES = (
    *("#332288", "#ddcc77", "#117733", "#cc6677"),
    *("#88ccee", "#882255", "#44aa99", "#999933"),
)
_RAMPS = ("Greens", "Purples", "Oranges", "Blues")
# Darker than the pale blue of a value just below the mean.
_MISSING = "#aab0b8"
# A narrower cluster, as a share of the width, has no room for its number.
_NUMBERED_SHARE = 0.02

Key = list[tuple[Any, str]]


def plot_heat_map(
    model: Any,
    data: Any,
    *,
    metadata: Any = None,
    view: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Samples by markers, under a track for the clusters and one for each column of metadata.

    A cell is a z-score of the value that `viewfuse.markers` compares: on its scale, and less the
    effects of the fit's covariates. Missing values, and those that the fit took for missing, are
    grey. At most 1,000 samples are shown, with some of every cluster. The cells are one image, also
    in an SVG or PDF file, and the names stay text.

    Parameters
    ----------
    model : a fitted viewfuse estimator, or labels as in `viewfuse.markers`
    data : what the model was fitted on, or what the labels belong to
    metadata : DataFrame or Series, optional
        Rows are matched by sample ID, and without IDs by position. By default, the four columns
        of ``data.metadata`` that go most with the clusters.
    view : str, optional
        By default the markers come from all views.
    ax : Axes, optional
    """
    model, data = as_model(model, data)
    part, views = clustered_samples(model, data)
    views = with_words(views)
    marked = Marked.of(part, views)
    marked.require(model, view)
    if metadata is not None:
        tracks = relations(model, indexed_by_ids(pd.DataFrame(metadata), model.sample_ids_))
    else:
        tracks = [] if views.metadata is None else best_tracks(relations(part, views.metadata))
    features = shown_features(marked, view)
    is_new, ax = ax is None, axes(ax)
    if is_new:
        ax.figure.set(size_inches=(9.6, heat_map_height(features, tracks, part.cluster_names_)))
    return draw_heat_map(ax, Excerpt(part, views), features, tracks)


def shown_features(marked: Marked, view: str | None = None) -> pd.DataFrame:
    return marked.features(view, _PER_CLUSTER)


def best_tracks(related: Sequence[Relation]) -> list[Relation]:
    """The first columns that can be read from a row of colours."""
    measured = (r for r in related if not np.isnan(r.strength))
    legible = (r for r in measured if r.is_number or r.values.nunique() <= 2 * _MAX_VALUES)
    # The known labels are often a column of the metadata too.
    distinct = {(r.strength, *r.values.iloc[:_MAX_SAMPLES].astype(str)): r for r in legible}
    return list(distinct.values())[:_MAX_TRACKS]


def heat_map_height(
    features: pd.DataFrame, tracks: Sequence[Relation], names: Sequence[str]
) -> float:
    """In inches, with room for the names on the left and for the key on the right."""
    n_keys = sum(3 if r.is_number else 1 + min(r.values.nunique(), _MAX_VALUES + 1) for r in tracks)
    return 0.7 + name_room(names) + 0.15 * max(len(features) + len(tracks) + 2, n_keys + 6)


def draw_heat_map(
    ax: Axes, excerpt: Excerpt, features: pd.DataFrame, tracks: Sequence[Relation]
) -> Axes:
    """Draw `features`, which are rows of `Marked.best`."""
    scores = z_scores(excerpt, features)
    order = _in_order(excerpt)
    rows, labels = excerpt.rows[order], excerpt.labels[order]
    colors = colormaps["RdBu_r"].with_extremes(bad=_MISSING)
    bands, key = [to_rgba_array(cluster_colors(labels.max() + 1))[labels]], []
    for at, track in enumerate(tracks):
        values = track.values.iloc[rows]
        band, entries = _numbers(values, at) if track.is_number else _categories(values, at)
        bands.append(band)
        key += [(None, short(track.name, 24)), *entries]
    key += [(None, "z-score"), (colors(1.0), f"{COLOR_LIMIT} or more"), (colors(0.5), "0")]
    key += [(colors(0.0), f"−{COLOR_LIMIT} or less"), (_MISSING, "missing")]
    cells = colors(0.5 + scores[:, order] / (2 * COLOR_LIMIT))
    picture = np.concatenate([bands, np.ones((1, len(rows), 4)), cells])
    ax.imshow(picture, aspect="auto", interpolation="none")

    names = [short(name) for name in features["feature"]]
    if features["view"].nunique() > 1:
        pairs = zip(features["feature"], features["view"], strict=True)
        names = [f"{short(name, 24)} ({short(view, 16)})" for name, view in pairs]
    name_rows(ax, ["cluster", *(track.name for track in tracks), "", *names], limit=48)
    ax.hlines(np.arange(len(bands)) + 0.5, -0.5, len(rows) - 0.5, "white", linewidth=1)
    _mark_clusters(ax, labels, len(excerpt.whole), excerpt.model.cluster_names_)
    _draw_key(ax, key)
    return ax


def _in_order(excerpt: Excerpt) -> np.ndarray:
    """The places in the excerpt of those to show: by cluster, and then by the finer levels."""
    chosen, model = choose_rows(excerpt.labels, _MAX_SAMPLES), excerpt.model
    levels = model.levels_[excerpt.rows[chosen]].T[::-1] if has_levels(model) else []
    return chosen[np.lexsort([*levels, excerpt.labels[chosen]])]


def z_scores(
    excerpt: Excerpt, features: pd.DataFrame, rows: np.ndarray | None = None
) -> np.ndarray:
    """Features by rows, screened, scaled and adjusted as for the markers.

    `rows` other than the excerpt's own are read as many at a time.
    """
    model, size = excerpt.model, len(excerpt.rows)
    rows = excerpt.rows if rows is None or np.array_equal(rows, excerpt.rows) else rows
    table, places = np.empty((len(rows), len(features))), features.groupby("view").indices
    own = [view for view in compared_views(model, excerpt.part) if view.name in places]
    measures = {view.name: choose_measure(view, model.preprocessor_) for view in own}
    for some in (slice(start, start + size) for start in range(0, len(rows), size)):
        views = own if rows is excerpt.rows else compared_views(model, excerpt.whole[rows[some]])
        for view in (view for view in views if view.name in places):
            values = measures[view.name].compared(view.values)
            values = values[:, features["column"].to_numpy()[places[view.name]]]
            values = dense(values)
            table[some, places[view.name]] = np.where(view.observed[:, None], values, np.nan)
    with collected_warnings():  # the markers have given them
        covariates, codes = marker_covariates(model)
    if covariates:
        n_levels = [len(covariate.levels or ()) for covariate in covariates]
        design = Design.of(model.labels_[rows], model.n_clusters_, codes[rows], n_levels)
        table = np.column_stack([adjusted_values(values, design) for values in table.T])
    mean, variance, _ = column_moments(table, np.ones(len(table), dtype=bool))
    return ((table - mean) / np.sqrt(np.where(variance > 0, variance, 1))).T


def _numbers(values: pd.Series, at: int) -> tuple[np.ndarray, Key]:
    low, high = values.min(), values.max()
    ramp = colormaps[_RAMPS[at % len(_RAMPS)]].with_extremes(bad=_MISSING)
    band = ramp((values.to_numpy() - low) / ((high - low) or 1))
    return band, [(ramp(0.0), f"{low:.5g}"), (ramp(1.0), f"{high:.5g}")]


def _categories(values: pd.Series, at: int) -> tuple[np.ndarray, Key]:
    """The commonest values get a colour each, and the others share one."""
    names = values.astype(object).map(value_name, na_action="ignore")
    common = sorted(names.value_counts().index[:_MAX_VALUES])
    codes = pd.Index(common).get_indexer(names)
    # Each track starts at another colour, so that tracks of two values look different.
    colors = np.roll(_CATEGORIES, -2 * at).tolist()
    band = to_rgba_array([*colors, INK])[codes]
    band[names.isna().to_numpy()] = to_rgba(_MISSING)
    key: Key = [(color, short(name, 24)) for color, name in zip(colors, common, strict=False)]
    return band, key + [(INK, "others")] * (names.nunique() > _MAX_VALUES)


def _mark_clusters(ax: Axes, labels: np.ndarray, n_samples: int, names: Sequence[str]) -> None:
    clusters, starts, sizes = np.unique(labels, return_index=True, return_counts=True)
    if len(clusters) * _NUMBERED_SHARE <= 1:
        ax.vlines(starts[1:] - 0.5, *ax.get_ylim(), INK, linewidth=0.5)
    middles, numbered, last = starts + (sizes - 1) / 2, [], -np.inf
    texts, is_upright = [short(names[x], NAME_LENGTH) for x in clusters], not are_numbers(names)
    for at, middle in enumerate(middles):
        if middle - last >= _NUMBERED_SHARE * len(labels) * (1 if is_upright else len(texts[at])):
            numbered.append(at)
            last = middle
    ax.tick_params(axis="x", length=0, labeltop=True, labelbottom=False)
    shown = [texts[at] for at in numbered]
    ax.set_xticks(middles[numbered], shown, rotation=90 * is_upright, **LITERAL)
    ax.tick_params(axis="y", labelsize=8)
    part = f"{len(labels):,} of " * (len(labels) < n_samples)
    ax.set(xlabel=f"{part}{n_samples:,} samples", xlim=(-0.5, len(labels) - 0.5))
    ax.spines[:].set_visible(False)


def _draw_key(ax: Axes, key: Key) -> None:
    """An entry without a colour is a heading."""
    handles = [
        Patch(facecolor=color, edgecolor=ABSENT, visible=color is not None) for color, _ in key
    ]
    legend = add_legend(
        ax,
        handles,
        [name for _, name in key],
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        fontsize=8,
        handlelength=1,
        labelspacing=0.3,
        borderpad=0,
        borderaxespad=0,
    )
    for text, (color, _) in zip(legend.get_texts(), key, strict=True):
        text.set(weight="bold" if color is None else "normal")
