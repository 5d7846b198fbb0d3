"""The report on a comparison of methods."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from viewfuse.errors import InputError
from viewfuse.report.html import WIDTH, render, svg
from viewfuse.report.style import COLORS, FAINT, INK, LITERAL, axes, heat_map, name_rows
from viewfuse.study.wording import counted, listed, short

MEASURES = {
    "accuracy": "Accuracy against the labels",
    "accuracy_without_unknown": "Accuracy without the unknown labels",
    "ari": "ARI against the labels",
    "silhouette": "Silhouette",
    "neighbor_agreement": "Neighbours in the same cluster",
    "seconds": "Seconds (lower is better)",
    "peak_mb": "Peak memory, MB (lower is better)",
}
# The adjusted Rand index from which two partitions are much the same.
_SAME_ARI = 0.8
# Below this they are called different.
_DIFFERENT_ARI = 0.5


def plot_comparison(comparison: Any, measure: str | None = None, *, ax: Axes | None = None) -> Axes:
    """One measure for each method: its mean and standard deviation over the seeds.

    Parameters
    ----------
    comparison : the result of `viewfuse.compare`
    measure : str, optional
        A column of its `table`, whose best value gets the colour, or "agreement" for the adjusted
        Rand index of each pair. By default accuracy if there were labels, else the silhouette.
    ax : Axes, optional
    """
    if measure == "agreement":
        ax = heat_map(axes(ax), comparison.agreement, "Adjusted Rand index")
        names = [short(name) for name in comparison.agreement.columns]
        ax.set_xticks(range(len(names)), names, rotation=40, ha="right", **LITERAL)
        return ax
    table = comparison.table
    measure = measure or _main_measure(table)
    check_measure(table, measure)
    ax, spread = axes(ax), table.get(f"{measure}_std", 0 * table[measure]).fillna(0)
    means, decimals = table[measure].fillna(0), 2 if measure == "seconds" else 3
    shown = table[measure].where(table["status"] == "ok").round(decimals)
    best = shown.min() if measure in ("seconds", "peak_mb") else shown.max()
    colors = np.where((shown == best) & (not measure.startswith("n_")), COLORS[0], FAINT)
    ax.barh(range(len(table)), means, 0.6, xerr=spread, color=colors, ecolor=INK)
    for row, (mean, end) in enumerate(zip(table[measure], means + spread, strict=True)):
        text = "no result" if np.isnan(mean) else f"{mean:,.{0 if mean >= 100 else decimals}f}"
        ax.annotate(text, (max(end, 0), row), (4, 0), textcoords="offset points", va="center")
    name_rows(ax, table.index)
    ax.margins(x=0.15)
    ax.set_title(MEASURES.get(measure, measure), loc="left", weight="bold")
    return ax


def check_measure(table: pd.DataFrame, measure: str) -> None:
    """Refuse a name that is no column of numbers."""
    numbers = [name for name in table.select_dtypes("number") if not name.endswith("_std")]
    if measure not in numbers:
        raise InputError(f"There is no measure {measure!r}. Choose from: {', '.join(numbers)}.")


def comparison_page(comparison: Any) -> str:
    """The text of a self-contained page on the result of `viewfuse.compare`."""
    table, run, agreement = comparison.table, comparison.summary, comparison.agreement
    done, finished = table[table["n_runs"] > 0], table[table["status"] == "ok"]
    answer = {"What was compared": comparison.describe()}
    if len(finished) > 1:
        answer["Which did best"] = _best(finished)
    if len(done) > 1:
        answer["Do they agree"] = _agreement(agreement)
    measures = [name for name in MEASURES if name in done and done[name].notna().any()]
    height, side = 0.7 + 0.25 * len(table), min(WIDTH, 3.2 + 0.45 * len(done))
    return render(
        "comparison.html",
        headline=f"{counted(len(table), 'method')} on {counted(run['n_samples'], 'sample')}",
        answer=answer,
        cautions=_cautions(table) + [text for text in run["warnings"] if text not in run["notes"]],
        notes=run["notes"],
        table=comparison.starred().reset_index(),
        figures=[
            svg(lambda ax, x=x: plot_comparison(comparison, x, ax=ax), height, WIDTH / 2)
            for x in measures
        ],
        agreement=len(done) > 1
        and svg(lambda ax: plot_comparison(comparison, "agreement", ax=ax), 0.7 * side, side),
        run=run,
    )


def _main_measure(table: pd.DataFrame) -> str:
    return next(x for x in ("accuracy_without_unknown", "accuracy", "silhouette") if x in table)


def _best(done: pd.DataFrame) -> str:
    measure = _main_measure(done)
    means, spread = done[measure].dropna(), done[f"{measure}_std"].fillna(0)
    fastest = f"{done['seconds'].idxmin()} was the fastest."
    if means.empty:
        return fastest
    best = means.idxmax()
    close = (means[best] - means <= (spread[best] + spread[means.index]).clip(lower=0.005)).drop(
        best
    )
    tie = f", but {listed(close.index[close])} came too close to call" if close.any() else ""
    if measure != "silhouette":
        name = "accuracy (ACC)" if measure == "accuracy" else "accuracy on known labels (ACC known)"
        return (
            f"By {name}, {best} matches the known labels best ({means[best]:.1%} right){tie}. "
            f"{fastest}"
        )
    unequal = ", and the numbers of clusters differ" * (done["n_clusters"].nunique() > 1)
    return (
        f"Without labels none can be called right. {best} has the most compact clusters "
        f"(silhouette {means[best]:.2f}){tie}. That measure favours round clusters{unequal}. "
        f"{fastest}"
    )


def _agreement(agreement: pd.DataFrame) -> str:
    pairs = agreement.to_numpy(dtype=float)[np.triu_indices(len(agreement), 1)]
    low, high = f"{pairs.min():.2f}", f"{pairs.max():.2f}"
    scores = (
        f"adjusted Rand index {low if low == high else f'from {low} to {high}'}; "
        "1 is identical and 0 is chance"
    )
    if pairs.min() >= _SAME_ARI:
        return f"Yes. All find much the same clusters ({scores})."
    if np.median(pairs) >= _DIFFERENT_ARI:
        return f"In part ({scores}). Trust the groups that recur between methods."
    return f"No. The clusters depend on the method ({scores}), so read any one of them with care."


def _cautions(table: pd.DataFrame) -> list[str]:
    found = []
    if len(unsteady := table.index[table["stability"] < _SAME_ARI]):
        found.append(f"The clusters of {listed(unsteady)} change with the seed.")
    if table["n_clusters"].nunique() > 1:
        found.append(
            "The numbers of clusters differ, so Silhouette and Neighbours are no fair test."
        )
    return found
