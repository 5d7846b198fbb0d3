"""Run a benchmark: a comparison on each of several data sets, at several missing rates."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid

from viewfuse.auto import AutoCluster
from viewfuse.base.settings import check_number
from viewfuse.datasets import load
from viewfuse.errors import InputError, examples, warn
from viewfuse.metrics import accuracy
from viewfuse.preprocessing.blanks import without_blanks
from viewfuse.preprocessing.streaming import prepare_stored
from viewfuse.progress import stage
from viewfuse.reading.opening import name_of
from viewfuse.study.scores import unknown_labels
from viewfuse.views import Views, as_views
from viewfuse.workflow.checksums import input_checksums
from viewfuse.workflow.compare import tables
from viewfuse.workflow.compare.benchmark_result import KEYS, Benchmark
from viewfuse.workflow.compare.engine import pass_on_warnings, run_fits
from viewfuse.workflow.compare.entrants import builder, published_names
from viewfuse.workflow.compare.kept import Kept, source_digest
from viewfuse.workflow.compare.run import check_request, samples_with_data
from viewfuse.workflow.compare.worker import OK, Fit, Run
from viewfuse.workflow.describe import describe_data, versions
from viewfuse.workflow.inputs import Source
from viewfuse.workflow.summary import recorded_warnings


def benchmark(
    datasets: Any,
    n_clusters: int | None = None,
    *,
    methods: Any = None,
    missing: float | Sequence[float] = 0,
    seeds: int = 3,
    grid: Mapping[str, Any] | None = None,
    as_published: bool = False,
    cache: str | os.PathLike[str] | None = None,
    random_state: int = 0,
    timeout: float | None = 600,
) -> Benchmark:
    """Compare methods on several data sets, and with views hidden from some of the samples.

    A failure ends only its cell: one method on one data set at one rate.

    Parameters
    ----------
    datasets : dict by name, or list
        Each is data as `compare` takes it, a file or folder, or the name of a public set. A list
        holds only paths and names.
    n_clusters : int, optional
        By default each set's number of known classes, which is all that a fit learns of the
        labels. It also replaces the number that an estimator was built with.
    methods : list, dict by name, or "all", optional
        As in `compare`. The first is the one that the others are tested against.
    missing : float or list of float, default=0
        The shares of samples that are to lack at least one view. Each seed draws one mask for all
        methods. Methods that need every view get its mean in place of a missing row, and so does
        an estimator from elsewhere unless it has the attribute ``takes_missing_views = True``.
    seeds : int, default=3
        The number of fits in each cell.
    grid : dict, optional
        Settings to try, by a method's name in the table: ``{"MAGIC": {"penalty": [1, 10]}}``. Each
        cell shows those of the best mean accuracy, so it is tuned on the labels, and marked so.
    as_published : bool, default=False
        As in `compare`.
    cache : path, optional
        A folder that keeps each fit. It is reused for the same data, settings and code.
    random_state : int, default=0
        The first seed. The others follow it.
    timeout : float or None, default=600
        The seconds that one fit may take.

    Returns
    -------
    Benchmark
    """
    check_number("n_clusters", n_clusters, low=1, integer=True, also=[None])
    check_number("seeds", seeds, low=1, high=1000, integer=True)
    entrants = check_request(n_clusters or "auto", methods, seeds, random_state, timeout)
    rates, grids = _rates(missing), _grids(grid or {}, entrants)
    numbers = list(range(random_state, random_state + seeds))
    published = published_names(entrants) if as_published else []
    found: dict[tuple[str, float], tuple[pd.DataFrame, pd.DataFrame]] = {}
    inputs: list[dict[str, Any]] = []
    folder = None if cache is None else Path(cache).expanduser() / source_digest()
    with recorded_warnings() as heard:
        # Every set is checked before the first fit, which may be hours before the last.
        sets = {}
        for name, source in _named(datasets).items():
            try:
                sets[name] = _checked(_read(source, inputs), n_clusters, rates, bool(grid), name)
            except InputError as error:
                raise InputError(f"Data set {name!r}: ", error.message) from error
        for name, (data, k) in sets.items():
            unlabelled = data.with_labels(None)
            kept = None if folder is None else Kept(folder, unlabelled)
            runs: dict[float, dict[str, dict[str, list[Run]]]] = {rate: {} for rate in rates}
            told: dict[str, list[Run]] = {}
            for method, entrant in entrants.items():
                series = {
                    (rate, text): [
                        Fit(builder(entrant, k, method in published, settings), seed, rate)
                        for seed in numbers
                    ]
                    for rate in rates
                    for text, settings in grids.get(method, {"": {}}).items()
                }
                title = f"{method} on {name}"
                for (rate, text), run in run_fits(
                    title, series, unlabelled, timeout=timeout, kept=kept
                ):
                    runs[rate].setdefault(method, {}).setdefault(text, []).append(run)
                    place = f"At the missing rate {rate:g}{f' with {text}' if text else ''}: "
                    told.setdefault(title, []).append(run._replace(message=place + run.message))
            pass_on_warnings(told)
            with stage(f"Scoring the results on {name}"):
                found |= {(name, rate): _scored(runs[rate], numbers, data) for rate in rates}

    table, run_table = (
        pd.concat(dict(zip(found, parts, strict=True)), names=["dataset", "missing"])
        for parts in zip(*found.values(), strict=True)
    )
    order = pd.MultiIndex.from_product([list(sets), list(entrants), rates], names=KEYS)
    summary = {
        "command": "benchmark",
        "n_clusters": n_clusters,
        "datasets": {name: describe_data(x) | {"n_clusters": k} for name, (x, k) in sets.items()},
        "missing": rates,
        "as_published": published,
        "grids": {name: list(points) for name, points in grids.items()},
        "seeds": numbers,
        "timeout": timeout,
        "inputs": inputs,
        "versions": versions(),
        "warnings": heard,
    }
    table = table.reorder_levels(KEYS).reindex(order)
    return Benchmark(table, run_table.droplevel(-1).reset_index(), summary)


def _rates(missing: Any) -> list[float]:
    rates = list(missing) if np.ndim(missing) else [missing]
    for rate in rates or [None]:
        check_number("A missing rate", rate, low=0, high=1)
    return sorted(set(map(float, rates)))


def _grids(grid: Mapping[str, Any], entrants: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """For each method that has a grid, the settings of its points by their text."""
    if unknown := [name for name in grid if name not in entrants]:
        raise InputError(
            f"The grid is for {examples(unknown)}, but the methods are: {', '.join(entrants)}."
        )
    try:
        points = {name: list(ParameterGrid(x)) or [{}] for name, x in grid.items()}
    except (TypeError, ValueError) as error:
        raise InputError(f"A grid gives a list of values for each parameter. {error}") from error
    return {
        name: {", ".join(f"{key}={x[key]}" for key in x) or "defaults": x for x in some}
        for name, some in points.items()
    }


def _named(datasets: Any) -> dict[str, Any]:
    if isinstance(datasets, Mapping) and datasets:
        return {str(name): source for name, source in datasets.items()}
    items = list(datasets) if isinstance(datasets, list | tuple) else [datasets]
    if not items or not all(isinstance(x, str | os.PathLike | Source) for x in items):
        raise InputError('Give the data sets by name, as in {"mine": data}, or list their files.')
    paths = [x.paths[0] if isinstance(x, Source) else Path(x) for x in items]
    names = [name_of(path) for path in paths]
    return dict(
        zip(names if len(set(names)) == len(names) else map(str, paths), items, strict=True)
    )


def _read(source: Any, inputs: list[dict[str, Any]]) -> Views:
    """The data, with the checksums of its files added to `inputs`."""
    if isinstance(source, str | os.PathLike):
        source = Source((Path(source).expanduser(),))
    if not isinstance(source, Source):
        return as_views(source)
    if not (path := source.paths[0]).exists() and str(path) == path.stem:
        return load(str(path))
    data = source.read()
    inputs += input_checksums(source, data)
    return data


def _checked(
    data: Views, k: int | None, rates: list[float], is_tuned: bool, name: str
) -> tuple[Views, int]:
    """The samples that have data, in memory, and their number of clusters."""
    if data.is_stored:
        data = prepare_stored(data, "A benchmark", streams=False)
    data = without_blanks(data, samples_with_data(data))
    n_classes = (describe_data(data)["n_classes"] or 0) - len(unknown_labels(data.labels))
    if n_classes < 2 and is_tuned:
        raise InputError(
            "A grid is tuned on known classes, and it has none. Leave one of them out."
        )
    if n_classes < 2 and k is None:
        raise InputError(
            "It has no known classes to take the number of clusters from. Add labels, or give "
            "`-k` / n_clusters. Each file is a data set, so put the views of one into a folder."
        )
    if len(data.views) == 1 and rates[-1] > 0:
        raise InputError(
            "It has one view, and every sample must keep a view, so none can be hidden. Run it "
            "at the rate 0 alone, or put the views of one data set into a folder."
        )
    share = 1 - data.observed.all(axis=1).mean()
    if below := [f"{rate:g}" for rate in rates if rate < share]:
        warn(
            f"In {name}, {share:.1%} of the samples lack a view already, so that is their share "
            f"at the rate {' and '.join(below)}."
        )
    AutoCluster(k or n_classes).check_settings(len(data))
    return data, k or n_classes


def _scored(
    tried: dict[str, dict[str, list[Run]]], seeds: list[int], data: Views
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of methods and of runs for one set and rate, at each method's best settings."""
    best = {name: _best_point(points, data.labels) for name, points in tried.items()}
    runs = {name: tried[name][text] for name, text in best.items()}
    table, run_table, _ = tables.all_tables(runs, seeds, data)
    filled = {name: any(run.mean_filled for run in some) for name, some in runs.items()}
    marks = pd.DataFrame({"mean_filled": filled, "tuned_on_labels": best})
    return table.join(marks), run_table.join(marks, on="method")


def _best_point(points: dict[str, list[Run]], labels: Any) -> str:
    """Of a grid, the point with the best mean accuracy among those whose every seed ended well."""
    means = {
        text: float(np.mean([accuracy(labels, run.labels) for run in runs]))
        for text, runs in points.items()
        if len(points) > 1 and runs[-1].status == OK
    }
    return max(points, key=lambda text: means.get(text, -1))
