"""Figures 2 and 3 of MAGIC's paper, from our own runs."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from reproduction import plan
from reproduction.published import TABLE_2
from reproduction.results import Results

# Text stays text and the IDs stay the same, so the files are small and change only with the data.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "viewfuse", "font.size": 9}


def draw_all(results: Results, sets: Sequence[str], folder: Path) -> list[Path]:
    """Write each figure for which there are results."""
    sets = [name for name in plan.MAGIC_SETS if name in sets]
    paths = []
    with mpl.rc_context(_STYLE):
        for name, draw in (("run-time", _run_time), ("convergence", _steps), ("penalty", _penalty)):
            figure = Figure(figsize=(8, 2.8), layout="constrained")
            if draw(figure, results, sets):
                folder.mkdir(parents=True, exist_ok=True)
                paths.append(folder / f"papers-{name}.svg")
                figure.savefig(paths[-1], metadata={"Date": None})
    return paths


def _run_time(figure: Figure, results: Results, sets: list[str]) -> bool:
    times = results.table("tuned", "seconds").reindex(index=list(TABLE_2), columns=sets)
    if (times := times.dropna(how="all")).empty:
        return False
    axes = figure.subplots()
    times.T.plot.bar(ax=axes, logy=True, rot=0, width=0.85, legend=False)
    axes.set(xlabel="", ylabel="CPU seconds of one fit")
    figure.legend(loc="outside right center", frameon=False)
    return True


def _steps(figure: Figure, results: Results, sets: list[str]) -> bool:
    curve = results.curve("convergence", "MAGIC", plan.CONVERGENCE_SET, "max_iter")
    if curve.empty:
        return False
    titles = {"objective": "Objective", "ACC": "ACC (%), no labels"}
    for axes, (name, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        axes.plot(curve.index, curve[name], marker=".")
        axes.set(xlabel="Iteration", ylabel=title, xticks=curve.index[1::2])
    return True


def _penalty(figure: Figure, results: Results, sets: list[str]) -> bool:
    curves = {name: results.curve("tuned", "MAGIC", name, "penalty") for name in sets}
    if not (curves := {name: curve for name, curve in curves.items() if not curve.empty}):
        return False
    titles = {"ACC": "Best of 50 k-means runs by labels", "own ACC": "Run of lowest inertia"}
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (value, title) in zip(panels, titles.items(), strict=True):
        for name, curve in curves.items():
            axes.plot(curve.index, curve[value], marker=".", label=name)
        axes.set(xscale="log", xlabel="λ", title=title)
    panels[0].set_ylabel("ACC (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return True
