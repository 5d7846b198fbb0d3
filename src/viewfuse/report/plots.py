"""Plots of the clusters, their number, the views and the course of the fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from viewfuse.base.results import clustered, clustered_samples
from viewfuse.errors import InputError
from viewfuse.report.excerpt import Excerpt
from viewfuse.report.style import (
    COLORS,
    FAINT,
    INK,
    axes,
    cluster_axis,
    cluster_colors,
    cluster_heat_map,
    cluster_ranges,
    name_rows,
)
from viewfuse.study.fitted import (
    DISSOLVED,
    STABLE,
    candidates,
    cluster_sizes,
    refuse_labels,
    required,
    views_by_cluster,
)
from viewfuse.study.labelling import as_model

MISSING = "Share of the values that are missing"


def plot_clusters(model: Any, show: str = "size", *, ax: Axes | None = None) -> Axes:
    """Each cluster's size, its stability, or the spread of its samples' confidence.

    Parameters
    ----------
    model : a fitted viewfuse estimator, or labels as in `viewfuse.markers`
    show : {"size", "stability", "confidence"}, default="size"
        The last two need a method that computes them, as AutoCluster does.
    ax : Axes, optional
    """
    if show not in ("size", "stability", "confidence"):
        raise InputError(f"show={show!r} is not known. Choose from: size, stability, confidence.")
    model = clustered(as_model(model)[0])
    sizes = cluster_sizes(model)
    values = sizes if show == "size" else required(model, f"{show}_")
    ax = axes(ax)
    if show == "confidence":
        cluster_ranges(ax, values, model.labels_, len(sizes), model.cluster_names_)
    else:
        ax.bar(range(len(sizes)), values, 0.7, color=cluster_colors(len(sizes)))
        cluster_axis(ax, len(sizes), model.cluster_names_)
    if show == "size":
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    else:
        ax.set(
            ylim=(0, 1.03), yticks=[0, DISSOLVED, STABLE, 1] if show == "stability" else [0, 0.5, 1]
        )
    if show == "stability":
        ax.axhline(STABLE, color=INK, linewidth=0.8, linestyle="--")
        ax.axhline(DISSOLVED, color=INK, linewidth=0.8, linestyle=":")
    ax.set_ylabel("Samples" if show == "size" else show.capitalize())
    return ax


def plot_candidates(model: Any, *, ax: Axes | None = None) -> Axes:
    """The score (bar) and the support (dot) of each number of clusters that a model tried."""
    required(model, "candidates_", 'Fit AutoCluster with n_clusters="auto".')
    table: Any = candidates(model)
    ax, chosen = axes(ax), table["chosen"].to_numpy()
    bars = ax.bar(
        table["n_clusters"], table["score"], 0.7, color=np.where(chosen, COLORS[0], FAINT)
    )
    for at in np.flatnonzero(chosen):
        top = bars[at].get_center()[0], bars[at].get_height()
        ax.annotate("chosen", top, (0, 2), textcoords="offset points", ha="center")
    if has_support := "support" in table:
        ax.plot(table["n_clusters"], table["support"], ".", color=INK, clip_on=False)
    ax.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    ax.margins(x=0.01, y=0.15)
    ax.set(xlabel="Number of clusters", ylabel="Score" + ", support (•)" * has_support, yticks=[])
    return ax


def plot_views(model: Any, *, by_cluster: bool = False, ax: Axes | None = None) -> Axes:
    """The weights of the views, or with `by_cluster` what each view does for each cluster.

    By cluster, AutoCluster shows its `separation_` and WNN its samples' mean weights.
    """
    refuse_labels(model)
    found = views_by_cluster(clustered(model))
    if by_cluster:
        if found is None:
            raise InputError(
                f"This {type(model).__name__} does not weigh the views by cluster. AutoCluster and "
                "WNN do, given two clusters or more."
            )
        return cluster_heat_map(axes(ax), *found, model.cluster_names_)
    ax, weights = axes(ax), model.view_weights_
    bars = ax.barh(range(len(weights)), weights, 0.6, color=COLORS[0])
    ax.bar_label(bars, fmt="{:.0%}", padding=3)
    name_rows(ax, model.view_names_)
    ax.set(xlim=(0, 1.15 * weights.max()), xlabel="Weight")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def plot_missing(model: Any, data: Any, *, ax: Axes | None = None) -> Axes:
    """The share of each view's values that each cluster lacks, as whole rows or single cells.

    `data` is what the model was fitted on. Labels may stand for `model`, as in `viewfuse.markers`.
    """
    excerpt = Excerpt(*clustered_samples(*as_model(model, data)))
    return draw_missing(axes(ax), excerpt.missing_shares(), excerpt.model.cluster_names_)


def draw_missing(ax: Axes, shares: Any, names: Sequence[str]) -> Axes:
    return cluster_heat_map(ax, shares, MISSING, names, style="{:.0%}")


def plot_convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The objective of an iterative method, step by step."""
    history = required(model, "objective_history_", "Only iterative methods, such as MAGIC, do.")
    ax, steps = axes(ax), np.arange(1, len(history) + 1)
    ax.plot(steps, history, color=COLORS[0], marker="." if len(history) <= 60 else "")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Step", ylabel="Objective")
    return ax
