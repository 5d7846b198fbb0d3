"""New samples, drawn over the map of the samples that a model was fitted on."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from viewfuse.base.results import IN_CONFLICT, clustered
from viewfuse.errors import InputError, collected_warnings
from viewfuse.preprocessing.blanks import NO_CLUSTER
from viewfuse.report.excerpt import MAX_ROWS, finest_labels
from viewfuse.report.html import svg
from viewfuse.report.map_layout import place_among
from viewfuse.report.maps import draw_map, fused_map
from viewfuse.report.style import (
    ABSENT,
    INK,
    SHAPES,
    add_legend,
    cluster_colors,
    cluster_shapes,
)
from viewfuse.study.domains import are_domains
from viewfuse.study.fitted import choose_rows
from viewfuse.study.validation import Cohort
from viewfuse.study.wording import short

_MAX_NEW = 2000
# Fewer samples are read if they would hold more values than this.
_MAX_CELLS = 20_000_000
_MAX_LISTED = 42
# A longer legend takes a smaller font.
_FEW_KEYS = 32
# How each flag is drawn: its name in the legend, and the shape and relative area of its outline.
_OUTLINES = {"outlier": ("Outlier", "o", 9), "conflict": ("Views in conflict", "s", 2.5)}


def reference_section(cohort: Cohort, labels: pd.DataFrame) -> dict[str, Any]:
    """What validation.html shows of the map, given the table of ``labels.csv``."""
    model, samples, covariates = cohort
    if model.embedding_ is None:
        return {"fault": "the embedding of the fit was too large to be saved with the model."}
    placed = np.flatnonzero(labels["cluster"] != NO_CLUSTER)
    limit = int(np.clip(_MAX_CELLS // samples.shape[1], _MAX_NEW // 4, _MAX_NEW))
    drawn = placed[choose_rows(labels["cluster"].to_numpy()[placed], limit)]
    try:
        with collected_warnings():
            if are_domains(model):
                # A sample's place depends on its neighbours, so none may be left out.
                points = model.transform(samples, covariates=covariates)[drawn]
            else:
                facts = None if covariates is None else covariates.iloc[drawn]
                points = model.transform(samples[drawn], covariates=facts)
    except InputError:
        return {"fault": "an earlier release saved the model without what it takes. Refit it."}
    # A graph model of an earlier release labels samples that no link gives a place.
    has_place = ~np.isnan(points).any(axis=1)
    if not has_place.any():
        return {"fault": "no new sample has a link to a fitted one."}
    model = clustered(model)
    rows = choose_rows(finest_labels(model), MAX_ROWS)
    old = fused_map(model, rows)
    new = place_among(points[has_place], np.asarray(model.embedding_[rows]), old)
    shown = labels.iloc[drawn[has_place]]
    return {
        "fault": None,
        "figure": svg(lambda ax: _draw(ax, model, old, new, shown, labels.iloc[placed]), 6),
        "n_drawn": len(shown),
        "n_placed": len(placed),
    }


def _draw(
    ax: Axes, model: Any, old: np.ndarray, new: np.ndarray, shown: pd.DataFrame, every: pd.DataFrame
) -> None:
    size = np.clip(24_000 / len(old), 6, 40)
    ax.scatter(old[:, 0], old[:, 1], size, ABSENT, linewidths=0, rasterized=True)
    draw_map(ax, new, shown["cluster"].to_numpy(), "").set_anchor("W")
    names = model.cluster_names_
    sizes, colors = np.bincount(every["cluster"], minlength=len(names)), cluster_colors(len(names))
    keys = [_key("Fitted samples", "o", ABSENT)]
    for at in np.sort(np.argsort(-sizes, kind="stable")[:_MAX_LISTED]):
        name = f"Cluster {at}" if names[at] == str(at) else f"{at}: {short(names[at], 28)}"
        keys.append(_key(f"{name} ({sizes[at]:,})", SHAPES[cluster_shapes(at)], colors[at]))
    if len(names) > _MAX_LISTED:
        keys.append(_key(f"and {len(names) - _MAX_LISTED:,} more", "o", "none"))
    size = np.clip(12_000 / len(new), 6, 30)
    for flag, (name, marker, area) in _OUTLINES.items():
        # One threshold serves both, since an outlier's flag counts as 1.
        if flag in every and (count := np.sum(every[flag] > IN_CONFLICT)):
            x, y = new[(shown[flag] > IN_CONFLICT).to_numpy()].T
            ax.scatter(x, y, area * size, "none", marker=marker, edgecolors=INK, linewidths=0.7)
            keys.append(_key(f"{name} ({count:,})", marker, "none", INK))
    texts, font = [str(key.get_label()) for key in keys], 9 if len(keys) <= _FEW_KEYS else 7
    add_legend(ax, keys, texts, labelspacing=0.25, fontsize=font).set_in_layout(False)


def _key(name: str, marker: str, color: str, outline: str = "none") -> Line2D:
    return Line2D([], [], ls="", marker=marker, mfc=color, mec=outline, label=name)
