"""The tree of splits, with the evidence for each."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from viewfuse.base.results import clustered
from viewfuse.base.settings import check_number
from viewfuse.report.style import ABSENT, FAINT, INK, LITERAL, NAME_LENGTH, axes, cluster_color
from viewfuse.study.fitted import required, stability_text
from viewfuse.study.wording import counted, short

MAX_SPLITS = 39
_MAX_NAMED = 3


def plot_tree(model: Any, *, max_splits: int = MAX_SPLITS, ax: Axes | None = None) -> Axes:
    """The splits that lead from all samples through the levels, with their evidence.

    A split's dot is filled if a clear gap parts its sides. Beside it stand the p value of the gap
    and the split's stability. A tip names clusters of the last level shown, and their samples.
    The branches of each cluster of `labels_` have its colour and start at its number or name.

    Parameters
    ----------
    model : a fitted AutoCluster
    max_splits : int, default=39
        Only this many of the first splits are drawn. Each needs a quarter of an inch in height.
    ax : Axes, optional
    """
    check_number("max_splits", max_splits, low=1, integer=True)
    tree = required(model, "tree_")[:max_splits]
    model = clustered(model)
    last = int(tree["level"].max())
    levels, sizes = model.levels_[:, : last + 1], np.bincount(model.levels_[:, last])
    tips, splits = _branches(tree, levels)
    pairs = pd.DataFrame({"result": model.labels_, "tip": levels[:, -1]}).drop_duplicates()
    # Clusters of the result can be marked only if the tree is drawn as far as their level.
    groups = pairs.groupby("result")["tip"] if pairs["tip"].is_unique else []
    members = {cluster: set(own) for cluster, own in groups if model.n_clusters_ > 1}
    # Each level gets a band of equal width, over which its splits spread.
    by_level = tree.groupby("level")["level"]
    xs = tree["level"] + (by_level.cumcount() + 0.5) / by_level.transform("size")
    end, ax = 1.45 * (last + 1), axes(ax)
    rows = {cluster: row for row, tip in enumerate(tips) for cluster in tip}
    places = {tip: (end, float(row)) for row, tip in enumerate(tips)}
    for at, left, right in reversed(splits):
        split = tree.loc[at]
        # Between the tips of its two sides no line runs, so there is room for the text.
        x, y = xs[at], max(rows[cluster] for cluster in left) + 0.5
        places[left | right] = x, y
        for side in (left, right):
            x_end, y_end = places[side]
            owner = next((c for c, own in members.items() if side <= own), None)
            color = FAINT if owner is None else cluster_color(owner)
            ax.plot([x, x, x_end], [y, y_end, y_end], color=color, linewidth=1.2)
            # A merged cluster may have several branches, and each gets its name.
            if owner is not None and not (left | right) <= members[owner]:
                box = {"boxstyle": "round,pad=0.15", "facecolor": "w", "edgecolor": color}
                name = short(model.cluster_names_[owner], NAME_LENGTH)
                ax.text(
                    0.98 * end if side in tips else x,
                    y_end,
                    name,
                    ha="right" if side in tips else "center",
                    va="center",
                    size=8,
                    bbox=box,
                    **LITERAL,
                )
        ax.plot(x, y, "o", color=INK, markerfacecolor=INK if split["distinct"] else "w", zorder=3)
        text = "p < 0.001" if split["p_value"] < 0.001 else f"p = {split['p_value']:.2g}"
        if not pd.isna(split["stability"]):
            text += f", stability {stability_text(split['stability'])}"
        ax.annotate(text, (x, y), (6, 0), textcoords="offset points", va="center", size=8)
    for level in range(0, last + 1, 2):
        ax.axvspan(level, level + 1, color=ABSENT, alpha=0.35, linewidth=0)
    counts = [f"level_{at}\n{counted(x.max() + 1, 'cluster')}" for at, x in enumerate(levels.T)]
    ax.set_xticks(np.arange(last + 1) + 0.5, counts)
    ax.set_yticks(range(len(tips)), [_tip_name(sorted(tip), sizes) for tip in tips])
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelleft=False, labelright=True)
    ax.set(xlim=(-0.05, end), ylim=(len(tips) - 0.5, -0.5))
    ax.set_xlabel(f"● clear gap, ○ no clear gap. The tips are clusters of level_{last} (samples).")
    ax.spines[:].set_visible(False)
    return ax


def _branches(tree: pd.DataFrame, levels: np.ndarray) -> tuple[list[Any], list[Any]]:
    """The tips from top to bottom, and each split's sides, as sets of the last level's clusters."""
    clusters, first = np.unique(levels[:, -1], return_index=True)
    tips, splits = [frozenset(clusters.tolist())], []
    for split in tree.itertuples():
        ancestors = levels[first, split.level]
        left, right = (
            frozenset(clusters[np.isin(ancestors, np.array(side.split(), int))].tolist())
            for side in (split.left, split.right)
        )
        # A cluster of landmarks may have been assigned no sample.
        if left and right:
            at = tips.index(left | right)
            tips[at : at + 1] = left, right
            splits.append((split.Index, left, right))
    return tips, splits


def _tip_name(clusters: list[int], sizes: np.ndarray) -> str:
    names = [*map(str, clusters[:_MAX_NAMED]), *["…"] * (len(clusters) > _MAX_NAMED)]
    return f"{', '.join(names)} ({sizes[clusters].sum():,})"
