"""The report on new samples: which clusters replicate in them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from viewfuse.errors import InputError
from viewfuse.preprocessing.blanks import NO_CLUSTER
from viewfuse.report.html import WIDTH, render, svg
from viewfuse.report.map_data import predicted_section
from viewfuse.report.reference_map import reference_section
from viewfuse.report.style import INK, axes, cluster_axis, cluster_colors, cluster_ranges, name_room
from viewfuse.report.survival import survival_section, verdict
from viewfuse.study import validation
from viewfuse.study.cohesion import N_CLOUDS
from viewfuse.study.survival import Survival
from viewfuse.study.wording import capitalized, cluster_list, counted, short

# For each chart: the bars, the lines across them and their name, and the axis.
_CHARTS = {
    "cohesion": ("shuffled_cohesion", "In one cloud", "Cohesion"),
    "share": ("fitted_share", "In the fit", "Share of the samples"),
}
_MAX_NAMED, _MAX_SIDE_BY_SIDE = 30, 12


def plot_validation(table: pd.DataFrame, show: str = "cohesion", *, ax: Axes | None = None) -> Axes:
    """Each cluster in new samples, beside what to expect. Those that do not replicate are pale.

    Parameters
    ----------
    table : what `viewfuse.validate` returned
    show : {"cohesion", "share"}, default="cohesion"
    ax : Axes, optional
    """
    if show not in _CHARTS:
        raise InputError(f"show={show!r} is not known. Choose from: {', '.join(_CHARTS)}.")
    ax, at, (expected, name, title) = axes(ax), np.arange(len(table)), _CHARTS[show]
    colors = list(zip(cluster_colors(len(at)), np.where(table["replicated"], 1, 0.3), strict=True))
    ax.bar(at, table[show], 0.7, color=colors)
    ax.hlines(table[expected], at - 0.42, at + 0.42, INK, label=name)
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    cluster_axis(ax, len(at), _names(table))
    ax.set(ylabel=title, ylim=(0, 1.03 if show == "cohesion" else None))
    if show == "share":
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return ax


def validation_page(
    table: pd.DataFrame,
    labels: pd.DataFrame,
    run: Mapping[str, Any],
    survival: Survival | None,
    cohort: validation.Cohort,
) -> str:
    """The page's text, from the table of ``labels.csv`` and the summary of the command."""
    reference = reference_section(cohort, labels)
    tissue = predicted_section(cohort.model, cohort.samples, labels)
    labels = labels[labels["cluster"] != NO_CLUSTER]
    n_clusters, names, answer = len(table), _names(table), _answer(table)
    if survival is not None:
        answer["Survival"] = verdict(survival)
    if run.get("aligned"):
        answer["Aligned"] = "The samples were scaled by their own means and spreads."
    size = (2.6 + name_room(names), WIDTH / 2 if n_clusters <= _MAX_SIDE_BY_SIDE else WIDTH)
    figures = [svg(lambda ax, x=x: plot_validation(table, x, ax=ax), *size) for x in _CHARTS]
    confidence = None
    if "confidence" in labels and n_clusters > 1:
        confidence = svg(lambda ax: _draw_confidence(ax, labels, n_clusters, names), *size)
    outliers = labels["sample"][labels["outlier"]] if "outlier" in labels else None
    return render(
        "validation.html",
        headline=_headline(table),
        answer=answer,
        cautions=_cautions(table) + [text for text in run["warnings"] if text not in run["notes"]],
        notes=run["notes"],
        rows=table.reset_index().to_dict("records"),
        reference=reference,
        **tissue,
        figures=figures,
        confidence=confidence,
        n_outliers=None if outliers is None else len(outliers),
        outliers=[] if outliers is None else [short(x, 60) for x in outliers.iloc[:_MAX_NAMED]],
        rule=validation,
        n_clouds=N_CLOUDS,
        survival=survival_section(survival, names),
        follow_up=[],
        run=run,
    )


def _headline(table: pd.DataFrame) -> str:
    count, n_new = table["replicated"].sum(), int(table["n_samples"].sum())
    n_unknown = (table["verdict"] == validation.UNKNOWN).sum()
    samples = counted(n_new, "new sample")
    if len(table) == 1:
        return "The model has one cluster, so none can replicate"
    if n_unknown == len(table):
        return f"Cannot tell from {samples} whether the clusters replicate"
    verb = "replicates" if count == 1 else "replicate"
    rest = f"; cannot tell for {n_unknown:,}" if n_unknown else ""
    return f"{count:,} of {len(table):,} clusters {verb} in {samples}{rest}"


def _answer(table: pd.DataFrame) -> dict[str, str]:
    answer, passed = {}, table[table["replicated"]]
    if len(passed):
        answer["Replicated"] = f"{_named(table, passed.index)}."
    if "distinct" in passed and len(parts := passed.index[~passed["distinct"]]):
        answer["Replicated"] += (
            f" {_named(table, parts)} had no clear gap in the fit: a shape recurs there that "
            "one Gaussian cloud lacks, which may still be a continuum."
        )
    for title, kind in (("Not replicated", validation.FAILS), ("Cannot tell", validation.UNKNOWN)):
        if groups := table[table["verdict"] == kind].groupby("reason", sort=False).groups:
            answer[title] = " ".join(f"{_named(table, x)}: {why}." for why, x in groups.items())
    return answer


def _cautions(table: pd.DataFrame) -> list[str]:
    if table["replicated"].all():
        return []
    failed = table.index[~table["replicated"]]
    which = cluster_list(failed, _names(table), 12) if len(failed) < len(table) else "all clusters"
    return [
        f"Not confirmed in this cohort: {which}. A model labels every sample, so a label "
        "is no evidence that its cluster is there."
    ]


def _names(table: pd.DataFrame) -> list[str]:
    return list(table.get("name", ()))


def _named(table: pd.DataFrame, clusters: pd.Index) -> str:
    return capitalized(cluster_list(clusters, _names(table), 12))


def _draw_confidence(ax: Axes, labels: pd.DataFrame, n_clusters: int, names: list[str]) -> None:
    values, clusters = labels["confidence"].to_numpy(), labels["cluster"].to_numpy()
    cluster_ranges(axes(ax), values, clusters, n_clusters, names)
    ax.set(ylim=(0, 1.03), ylabel="Confidence")
