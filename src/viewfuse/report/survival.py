"""Kaplan–Meier curves with their numbers at risk, and the survival section of a report."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from viewfuse.errors import InputError
from viewfuse.report.html import svg
from viewfuse.report.style import COLORS, INK, LITERAL, N_COLORS, add_legend, axes, cluster_color
from viewfuse.study.survival import Survival, log_rank_text
from viewfuse.study.wording import short

# More curves than colours cannot be told apart, so the largest clusters are drawn.
_MAX_CURVES = len(COLORS)
_MAX_STEPS, _MAX_BANDS = 500, 3


def plot_survival(found: Survival, *, ax: Axes | None = None) -> Axes:
    """Kaplan–Meier curves of up to ten clusters, with the numbers at risk below them.

    Ticks mark censored samples. Up to three curves have a band for their 95% interval.

    Parameters
    ----------
    found : what `viewfuse.survival` returned
    ax : Axes, optional
    """
    if not isinstance(found, Survival):
        raise InputError("plot_survival draws the result of vf.survival(labels, time, event).")
    return _draw_survival(axes(ax), found, ())


def _name(cluster: Any, names: Sequence[str]) -> Any:
    return names[int(cluster)] if cluster in range(len(names)) else cluster


def _draw_survival(ax: Axes, found: Survival, names: Sequence[str]) -> Axes:
    sizes = found.hazard_ratios["n_samples"]
    shown = sizes.index[sizes.index.isin(sizes.nlargest(_MAX_CURVES).index)]
    # A cluster keeps the colour that it has in the other plots, unless two would then share one.
    places = [int(x) % N_COLORS if isinstance(x, Integral) else 0 for x in shown]
    places = places if len(set(places)) == len(shown) else list(range(len(shown)))
    colors = [cluster_color(x) for x in places]
    end = found.curves["time"].max() or 1.0
    ticks = np.asarray(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, end))
    ticks = ticks[(ticks >= 0) & (ticks <= end)]
    at_risk, lines = found.at_risk(ticks), []
    for row, (cluster, color) in enumerate(zip(shown, colors, strict=True)):
        curve = found.curves[found.curves["cluster"] == cluster]
        is_thinned = len(curve) > _MAX_STEPS
        if is_thinned:
            curve = curve.iloc[np.linspace(0, len(curve) - 1, _MAX_STEPS).astype(int)]
        name = curve["name"].iloc[0] if "name" in curve else _name(cluster, names)
        times, name = np.append(0, curve["time"]), short(name, 20)
        share, lower, upper = (np.append(1, curve[x]) for x in ("survival", "lower", "upper"))
        lines += ax.step(times, share, where="post", color=color, label=name)
        if len(shown) <= _MAX_BANDS:
            ax.fill_between(times, lower, upper, step="post", color=color, alpha=0.12, linewidth=0)
        if not is_thinned:
            left = curve[curve["censored"] > 0]
            ax.plot(left["time"], left["survival"], "|", color=color, markersize=5)
        _below(ax, "━", 0, row + 1, shift=-26, color=color, ha="right")
        _below(ax, name, 0, row + 1, shift=-40, ha="right")
        for tick, count in at_risk.loc[cluster].items():
            _below(ax, f"{count:,}", tick, row + 1, ha="center")
    _below(ax, "At risk", 0, 0, shift=-26, ha="right", weight="bold")
    ax.set(xlim=(0, 1.02 * end), ylim=(0, 1.03), xticks=ticks, ylabel="Without the event")
    ax.set_xlabel(short(found.time), **LITERAL)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    texts = [str(line.get_label()) for line in lines]
    add_legend(ax, lines, texts, title="Cluster", loc="upper left", bbox_to_anchor=(1, 1))
    if not np.isnan(found.p_value):
        ax.set_title(
            log_rank_text(found.p_value, found.n_permutations), loc="right", size=9, color=INK
        )
    return ax


def _below(ax: Axes, text: str, time: float, row: int, shift: float = 0, **style: Any) -> None:
    """A cell of the table below the axes. `shift` is in points."""
    style |= {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
    ax.annotate(text, (time, 0), (shift, -40 - 13 * row), annotation_clip=False, **style, **LITERAL)


def survival_section(found: Survival | None, names: Sequence[str] = ()) -> dict[str, Any] | None:
    """What the template survival.html shows."""
    if found is None:
        return None
    table = found.hazard_ratios
    height = 3.6 + 0.18 * min(len(table), _MAX_CURVES)
    return {
        "found": found,
        "verdict": verdict(found),
        "rows": table.assign(name=[_name(x, names) for x in table.index])
        .reset_index()
        .to_dict("records"),
        "n_drawn": min(len(table), _MAX_CURVES),
        "figure": svg(lambda ax: _draw_survival(ax, found, names), height, 7.5),
    }


def verdict(found: Survival) -> str:
    """The result of the test in a sentence or two."""
    if np.isnan(found.p_value):
        return "Survival was not tested: that takes events, and at least two clusters."
    n_samples, n_events = found.hazard_ratios[["n_samples", "n_events"]].sum()
    text = (
        "Survival differs" if found.p_value < 0.05 else "There is no evidence that survival differs"
    )
    test = log_rank_text(found.p_value, found.n_permutations)
    text += f" between the clusters ({test}; {n_events:,} events in {n_samples:,} samples)."
    if found.covariates and not np.isnan(found.adjusted_p_value):
        names = ", ".join(map(short, found.covariates))
        text += f" Adjusted for {names}, p = {found.adjusted_p_value:.2g}."
    return text
