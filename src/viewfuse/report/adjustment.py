"""What adjusting for covariates did: the samples before and after."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from viewfuse.base.results import clustered_samples, in_cluster
from viewfuse.errors import InputError, collected_warnings, examples
from viewfuse.preprocessing.covariates.association import indicators
from viewfuse.preprocessing.covariates.encoding import Covariate, encode, matched_frame
from viewfuse.preprocessing.placeholders import screen_placeholders
from viewfuse.report.excerpt import Excerpt
from viewfuse.report.map_layout import lay_out
from viewfuse.report.maps import draw_points, frame_map
from viewfuse.report.style import COLORS, FAINT, add_legend, axes, name_rows
from viewfuse.study.fitted import refuse_labels
from viewfuse.study.wording import short

STAGES = ("before", "after")
_MAX_BARS = 16


class Adjustment(NamedTuple):
    """The covariates that were removed, their values in the sampled rows, and their effect.

    `shares` has the largest pairs of a covariate and a view, and `points` the views' components
    side by side. Both are by stage.
    """

    covariates: list[Covariate]
    table: np.ndarray
    shares: pd.DataFrame
    points: dict[str, np.ndarray]


def plot_adjustment(
    model: Any, data: Any, covariates: Any, show: str = "variance", *, ax: Axes | None = None
) -> Axes:
    """The effect of the covariates before and after they were removed, in at most 5,000 samples.

    Parameters
    ----------
    model : a viewfuse estimator that was fitted with covariates
    data, covariates : what the model was fitted on
    show : {"variance", "before", "after"}, default="variance"
        The share of the variance of each view's leading components that goes with each covariate,
        or a map of those components, coloured by the covariate with the largest share.
    ax : Axes, optional
    """
    if show not in ("variance", *STAGES):
        raise InputError(f"show={show!r} is not known. Choose from: variance, before, after.")
    refuse_labels(model)
    excerpt = Excerpt(*clustered_samples(model, data))
    if not (names := model.preprocessor_.removed_names):
        raise InputError("The fit removed no covariate's effect, so there is nothing to plot.")
    frame = matched_frame(covariates, model.sample_ids_)[in_cluster(model)]
    if absent := [name for name in names if name not in frame]:
        raise InputError(f"The covariates lack {examples(absent)}. Give those of the fit.")
    return draw_adjustment(axes(ax), measure_adjustment(excerpt, frame), show)


def measure_adjustment(excerpt: Excerpt, frame: pd.DataFrame) -> Adjustment:
    """Apply the model's own correction. `frame` has the covariates of all samples, in order."""
    preprocessor = excerpt.model.preprocessor_
    design, mixture = preprocessor.correction.design, preprocessor.correction.mixture
    used = excerpt.part.with_views(excerpt.part.views[v] for v in preprocessor.in_use)
    frame = preprocessor.with_cohorts(frame.iloc[excerpt.rows], used)
    tables = {
        name: [getattr(preprocessor, name)[part.position] for part in design.components]
        for name in ("in_use", "recipes", "scalers")
    }
    preprocessor = replace(preprocessor, **tables)
    table = np.zeros((len(excerpt.rows), len(preprocessor.covariates)))
    table[:, design.columns] = encode(frame, design.covariates)
    with collected_warnings():  # the fit has given them, for all rows
        views = excerpt.part.with_views(excerpt.part.views[v] for v in preprocessor.in_use)
        if "auto" in preprocessor.recipes:
            views = screen_placeholders(
                views, preprocessor.placeholders, can_blank=preprocessor.takes_missing_views
            )
        rows = design.rows(table, *preprocessor.scale_features(views))
    points = dict(zip(STAGES, (rows.scores.copy(), mixture.corrected(rows)), strict=True))
    table, shares = table[:, design.columns], {}
    parts = zip(preprocessor.in_use, views.names, mixture.spans, rows.observed.T, strict=True)
    for v, view, span, has in parts:
        if has.sum() < 3:
            continue
        centered = {stage: x[has, span] - x[has, span].mean(axis=0) for stage, x in points.items()}
        for covariate, values in zip(design.covariates, table[has].T, strict=True):
            shares[covariate.name, view] = [
                _explained(x, covariate, values) for x in centered.values()
            ]
        for stage, part in centered.items():
            points[stage][:, span] = 0
            gain = excerpt.model.view_weights_[v] / (part.var(axis=0).sum() or 1)
            points[stage][has, span] = part * np.sqrt(gain)
    by_size = pd.DataFrame(shares, list(STAGES)).T.sort_values("before", ascending=False)
    return Adjustment(design.covariates, table, by_size[:_MAX_BARS], points)


def _explained(centered: np.ndarray, covariate: Covariate, values: np.ndarray) -> float:
    """R² less the part that chance gives."""
    if covariate.levels is None:
        terms = (values - values.mean())[:, None] * (np.ptp(values) > 0)
        squares = np.sum(terms**2, axis=0)
    else:
        terms = indicators(values.astype(int), len(covariate.levels))
        squares = terms.sum(axis=0)
    used, n = squares > 0, len(values)
    between = np.sum((terms.T @ centered)[used] ** 2 / squares[used, None])
    free = n - used.sum() - (covariate.levels is None)
    return max(0.0, 1 - (1 - between / (np.sum(centered**2) or 1)) * (n - 1) / max(free, 1))


def draw_adjustment(ax: Axes, found: Adjustment, show: str) -> Axes:
    if show == "variance":
        at = np.arange(len(found.shares))
        for stage, shift, color in zip(STAGES, (-0.2, 0.2), (FAINT, COLORS[0]), strict=True):
            bars = axes(ax).barh(at + shift, found.shares[stage], 0.38, color=color, label=stage)
            ax.bar_label(bars, fmt="{:.1%}", padding=3)
        name_rows(
            ax, [f"{short(name, 14)} in {short(view, 14)}" for name, view in found.shares.index]
        )
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.set_xlabel("Share of the variance that goes with the covariate")
        ax.margins(x=0.15)
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
        return ax
    column = [covariate.name for covariate in found.covariates].index(found.shares.index[0][0])
    covariate, values = found.covariates[column], found.table[:, column]
    # In the order of a file, one batch would be drawn over all others.
    order = np.random.default_rng(0).permutation(len(values))
    xy, values = lay_out(found.points[show])[order], values[order]
    if covariate.levels is None:
        numbers = covariate.mean + covariate.spread * values
        dots = ax.scatter(xy[:, 0], xy[:, 1], 6, numbers, rasterized=True)
        ax.figure.colorbar(dots, cax=ax.inset_axes((1.02, 0.2, 0.03, 0.6)))
    else:
        draw_points(ax, xy, values.astype(int), rasterized=True)
        if len(covariate.levels) <= len(COLORS):
            marks = [Line2D([], [], color=color, marker="o", linewidth=0) for color in COLORS]
            names = [short(level, 16) for level in covariate.levels]
            add_legend(ax, marks[: len(names)], names, handletextpad=0)
    return frame_map(ax, f"{show.capitalize()}, coloured by {short(covariate.name, 24)}")
