"""The report on a benchmark of methods over data sets and missing rates."""

from functools import partial
from typing import Any

from matplotlib.axes import Axes

from viewfuse.errors import InputError
from viewfuse.report.comparison import MEASURES, check_measure
from viewfuse.report.html import WIDTH, render, svg
from viewfuse.report.style import COLORS, LITERAL, SHAPES, add_legend, axes
from viewfuse.study.wording import counted, short


def plot_missing_rates(
    benchmark: Any,
    dataset: str | None = None,
    measure: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A curve for each method against the missing rate, with a band of one standard deviation.

    Parameters
    ----------
    benchmark : the result of `viewfuse.benchmark`
    dataset : str, optional
        By default the first.
    measure : str, optional
        A column of its `table`. By default accuracy if all sets have labels, else the silhouette.
    ax : Axes, optional
    """
    names = list(benchmark.summary["datasets"])
    dataset, measure = names[0] if dataset is None else dataset, measure or benchmark.measures[0]
    if dataset not in names:
        raise InputError(f"There is no data set {dataset!r}. Choose from: {', '.join(names)}.")
    check_measure(benchmark.table, measure)
    ax, lines, labels = axes(ax), [], []
    for at, (method, cells) in enumerate(benchmark.table.xs(dataset).groupby("method", sort=False)):
        rates, color = cells.index.get_level_values("missing"), COLORS[at % len(COLORS)]
        means, filled = cells[measure].where(cells["status"] == "ok"), cells["mean_filled"].any()
        spread = cells.get(f"{measure}_std", 0 * means).fillna(0)
        shape = SHAPES[(at + at // len(COLORS)) % len(SHAPES)]
        lines += ax.plot(rates, means, "--" if filled else "-", marker=shape, color=color, ms=4)
        ax.fill_between(rates, means - spread, means + spread, color=color, alpha=0.12, lw=0)
        applies = {"tuned on labels": any(cells["tuned_on_labels"]), "mean-filled": filled}
        marks = [mark for mark in applies if applies[mark]]
        labels.append(short(method, 24) + f" ({', '.join(marks)})" * bool(marks))
    add_legend(ax, lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
    ax.set_xticks(benchmark.summary["missing"])
    ax.set(xlabel="Share of samples that lack a view", ylabel=MEASURES.get(measure, measure))
    ax.set_title(short(dataset), loc="left", weight="bold", **LITERAL)
    return ax


def benchmark_page(benchmark: Any) -> str:
    """The text of a self-contained page on the result of `viewfuse.benchmark`."""
    run, n_methods = benchmark.summary, len(benchmark.table.index.unique("method"))
    height = max(2.8, 0.8 + 0.2 * n_methods)
    notes = [(name, text) for name, x in run["datasets"].items() for text in x["notes"]]
    return render(
        "benchmark.html",
        headline=f"{counted(n_methods, 'method')} on {counted(len(run['datasets']), 'data set')}",
        answer={"What was compared": benchmark.describe(), **benchmark.verdicts()},
        cautions=[text for text in run["warnings"] if all(text != note for _, note in notes)],
        notes=[f"{name}: {text}" for name, text in notes],
        sections=benchmark.sections(),
        figures=[
            svg(partial(_draw, benchmark, name), height, 0.8 * WIDTH)
            for name in run["datasets"]
            if len(run["missing"]) > 1
        ],
        run=run,
    )


def _draw(benchmark: Any, dataset: str, ax: Axes) -> None:
    plot_missing_rates(benchmark, dataset, ax=ax)
