"""Colours, labels and the few kinds of chart that all plots share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.legend import Legend
from matplotlib.ticker import MaxNLocator, PercentFormatter

from viewfuse.study.wording import short

# Petroff, "Accessible color sequences for data visualization", 2021, with the greys moved back.
COLORS = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#832db6", "#92dadd"),
    *("#a96b59", "#717581", "#e76300", "#b9ac70", "#94a4a2"),
)
# Ten colours are as many as anyone tells apart, so each further ten clusters get another shape.
SHAPES, GLYPHS = "o^svD", "●▲■▼◆"
# The dots of a tissue are too small for shapes, so these ten are also mixed with black or white.
_SHADES = (0, 0), (0.45, 0), (0.55, 1)
N_COLORS = len(COLORS) * len(_SHADES)
INK, FAINT, ABSENT = "#1c2530", "#8a939e", "#d9dde2"
# Matplotlib would read a name with two dollar signs as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_MAX_NUMBERED, _MAX_NAMED = 25, 50
# Characters of a cluster's name on an axis or a map.
NAME_LENGTH = 24


def cluster_color(cluster: int) -> str:
    share, grey = _SHADES[cluster // len(COLORS) % len(_SHADES)]
    return to_hex((1 - share) * np.array(to_rgb(COLORS[cluster % len(COLORS)])) + share * grey)


def cluster_colors(n_clusters: int) -> list[str]:
    return [cluster_color(cluster) for cluster in range(n_clusters)]


def category_codes(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes, with -1 for no value, and their names. Of many, the commonest come first."""
    codes, names = pd.factorize(values, sort=True)
    if len(names) <= len(COLORS) or values.dtype.kind != "O":
        return codes, names
    order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    return np.append(np.argsort(order), -1)[codes], names[order]


def cluster_shapes(clusters: Any) -> Any:
    """Positions in `SHAPES` and `GLYPHS`."""
    return clusters // len(COLORS) % len(SHAPES)


def axes(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def add_legend(ax: Axes, marks: Sequence[Any], names: Sequence[str], **options: Any) -> Legend:
    """A legend to the right of the axes, whose names stay as the user wrote them."""
    usual: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
    # The names are set afterwards, or Matplotlib 3.9 leaves out those that start with "_".
    legend = ax.legend(marks, [""] * len(marks), **usual | options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)
    legend.get_title().set(**LITERAL)
    return legend


def are_numbers(names: Sequence[str]) -> bool:
    return all(name == str(at) for at, name in enumerate(names))


def name_room(names: Sequence[str]) -> float:
    """The inches that a chart needs below it for upright names, beyond those for numbers."""
    return 0 if are_numbers(names) else 0.07 * min(max(map(len, names)), NAME_LENGTH)


def cluster_axis(ax: Axes, n_clusters: int, names: Sequence[str] = ()) -> None:
    """Put the clusters along the bottom, with as many numbers or names as stay legible."""
    if not are_numbers(names):
        shown = range(0, n_clusters, 1 + (n_clusters - 1) // _MAX_NAMED)
        texts = [short(names[at], NAME_LENGTH) for at in shown]
        ax.set_xticks(shown, texts, rotation=90, size=8, **LITERAL)
    elif n_clusters <= _MAX_NUMBERED:
        ax.set_xticks(range(n_clusters))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(20, integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlim=(-0.5, n_clusters - 0.5), xlabel="Cluster")


def name_rows(ax: Axes, names: Iterable[object], limit: int = 32) -> None:
    """Name the rows of a chart, from the top."""
    labels = [short(name, limit) for name in names]
    ax.set_yticks(range(len(labels)), labels, **LITERAL)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def heat_map(
    ax: Axes, table: pd.DataFrame, legend: str, *, limit: float = 1, style: str | None = "{:.2f}"
) -> Axes:
    """Draw named rows by columns, from 0 to 1, or from -`limit` to `limit` if that is larger.

    Cells show their value in `style` while there is room. NaN is grey.
    """
    values, signed = table.to_numpy(dtype=float), limit > 1
    colors = colormaps["RdBu_r" if signed else "Blues"].with_extremes(bad=ABSENT)
    low = -limit if signed else 0
    image = ax.imshow(values, colors, vmin=low, vmax=limit, aspect="auto", interpolation="none")
    name_rows(ax, table.index)
    ax.spines[:].set_visible(False)
    if style and values.shape[1] <= 20 and values.size <= 400:
        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            if style.format(value) != "0%":
                ink = "white" if abs(value) > 0.6 * limit else INK
                text = style.format(value)
                ax.text(
                    column, row, text, ha="center", va="center", color=ink, size=8, in_layout=False
                )
    else:
        ticks = PercentFormatter(1) if style and "%" in style else None
        bar = ax.inset_axes((1.015, 0, 0.018, min(1, 12 / len(values))))
        ax.figure.colorbar(image, cax=bar, format=ticks, ticks=[low, (low + limit) / 2, limit])
        if signed:
            bar.set_yticklabels([f"≤ −{limit}", "0", f"≥ {limit}"])
    ax.set_title(legend, loc="right", size=9, color=INK)
    return ax


def cluster_heat_map(
    ax: Axes, table: pd.DataFrame, legend: str, names: Sequence[str] = (), **options: Any
) -> Axes:
    """A `heat_map` whose columns are the clusters."""
    cluster_axis(heat_map(ax, table, legend, **options), table.shape[1], names)
    return ax


def cluster_ranges(
    ax: Axes, values: np.ndarray, labels: np.ndarray, n_clusters: int, names: Sequence[str] = ()
) -> None:
    """For each cluster the median, the middle half and the middle 90% of the values."""
    levels = pd.Series(values).groupby(labels).quantile([0.05, 0.25, 0.5, 0.75, 0.95])
    lowest, low, median, high, highest = levels.unstack().reindex(range(n_clusters)).to_numpy().T
    at, colors = np.arange(n_clusters), cluster_colors(n_clusters)
    width = min(14, max(1, 300 / n_clusters))
    ax.vlines(at, lowest, highest, colors, linewidth=1)
    ax.vlines(at, low, high, colors, linewidth=width)
    ax.plot(at, median, "_", color=INK, markersize=width + 2, markeredgewidth=1.5)
    cluster_axis(ax, n_clusters, names)
