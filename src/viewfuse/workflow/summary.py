"""The record of a run: what it found, where its input came from, and what it warned of."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.base.results import IN_CONFLICT, has_names, level_of
from viewfuse.preprocessing.blanks import NO_CLUSTER
from viewfuse.preprocessing.columns import column_headers
from viewfuse.study.domains import are_domains
from viewfuse.study.fitted import has_levels
from viewfuse.study.scores import label_scores
from viewfuse.views import Views
from viewfuse.workflow.describe import describe_data, versions
from viewfuse.workflow.inputs import Source


@contextmanager
def recorded_warnings(*, show: bool = True) -> Iterator[list[str]]:
    """Collect each different warning of the block, and show it once as it would have been."""
    heard: list[str] = []
    display = warnings.showwarning

    def record(message: Any, *details: Any, **named: Any) -> None:
        if str(message) not in heard:
            heard.append(str(message))
            if show:
                display(message, *details, **named)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = record
        yield heard


def summarize(
    command: str,
    model: Any,
    data: Views,
    labels: pd.DataFrame,
    seconds: float,
    findings: dict[str, Any],
) -> dict[str, Any]:
    """The part of a summary that says what was found. `labels` is the table of ``labels.csv``."""
    described, has_data = describe_data(data), labels["cluster"].to_numpy() != NO_CLUSTER
    labels = labels if has_data.all() else labels[has_data]
    clusters = labels["cluster"].to_numpy()
    known = None if data.labels is None else data.labels[has_data]
    return {
        "command": command,
        "method": type(model).__name__,
        "n_samples": data.n_samples,
        "n_without_data": int(np.sum(~has_data)),
        "n_clusters": model.n_clusters_,
        "domains": are_domains(model),
        "cluster_sizes": np.bincount(clusters, minlength=model.n_clusters_).tolist(),
        **({"cluster_names": list(model.cluster_names_)} if has_names(model) else {}),
        "view_weights": dict(zip(model.view_names_, model.view_weights_.tolist(), strict=True)),
        **label_scores(known, clusters),
        **(_levels_and_flags(model, labels) if has_levels(model) else {}),
        **findings,
        "seconds": round(seconds, 3),
        **described,
        "seed": model.random_state,
        "settings": model.get_params(),
    }


def _levels_and_flags(model: Any, labels: pd.DataFrame) -> dict[str, Any]:
    levels = []
    for column, fitted in zip(labels.filter(like="level_"), model.levels_.T, strict=True):
        count = int(fitted.max()) + 1
        sizes = np.bincount(labels[column], minlength=count).tolist()
        levels.append({"column": column, "n_clusters": count, "cluster_sizes": sizes})
    return {
        "levels": levels,
        "level": level_of(model),
        "distinct": model.distinct_.tolist(),
        "n_outliers": int(labels["outlier"].sum()),
        "n_conflicts": int(np.sum(labels["conflict"] > IN_CONFLICT)),
    }


def column_kinds(model: Any, data: Views) -> dict[str, dict[str, str]]:
    """For each table of a fit, the kinds of those of its columns that are not "continuous"."""
    kinds = {}
    for v, scaler in zip(model.preprocessor_.in_use, model.preprocessor_.scalers, strict=False):
        if scaler.recipe == "table":
            pairs = zip(column_headers(data.views[v]), scaler.columns.kinds.tolist(), strict=True)
            kinds[data.names[v]] = {name: kind for name, kind in pairs if kind != "continuous"}
    return kinds


def tree_records(tree: pd.DataFrame) -> list[dict[Any, Any]]:
    """An object for each split, with the clusters on its sides as lists of numbers."""
    return [
        split | {side: [int(x) for x in split[side].split()] for side in ("left", "right")}
        for split in tree.to_dict("records")
    ]


def provenance(source: Source, inputs: list[dict[str, Any]], heard: list[str]) -> dict[str, Any]:
    """The part of a summary that says where a result came from."""
    return {
        "working_directory": str(Path.cwd()),
        "paths": [str(path) for path in source.paths],
        "read_options": source.options,
        "inputs": inputs,
        "versions": versions(),
        "warnings": heard,
    }
