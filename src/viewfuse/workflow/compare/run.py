"""Run a comparison: check the request, fit each method, and gather the results."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.auto import AutoCluster
from viewfuse.base.settings import check_number
from viewfuse.errors import InputError, collected_warnings, warn
from viewfuse.preprocessing.blanks import (
    NO_CLUSTER,
    has_any_view,
    warn_of_blanks,
    with_blank_rows,
    without_blanks,
)
from viewfuse.preprocessing.covariates.encoding import describe, matched_frame
from viewfuse.progress import stage
from viewfuse.study.scores import unknown_labels
from viewfuse.views import Views, as_views
from viewfuse.workflow.compare import engine, tables
from viewfuse.workflow.compare.entrants import (
    builder,
    chooses_count,
    name_entrants,
    published_names,
    warn_of_other_counts,
)
from viewfuse.workflow.compare.result import Comparison
from viewfuse.workflow.compare.worker import FAILED, Fit, Run
from viewfuse.workflow.describe import describe_data, versions
from viewfuse.workflow.inputs import Source, chosen_columns
from viewfuse.workflow.run import read_with_metadata
from viewfuse.workflow.summary import provenance, recorded_warnings

# scikit-learn takes no larger seed.
_MAX_SEED = 2**32 - 1


def compare(
    X: Any,
    n_clusters: int | str = "auto",
    *,
    methods: Any = None,
    as_published: bool = False,
    labels: Any = None,
    covariates: Any = None,
    n_seeds: int = 3,
    random_state: int = 0,
    timeout: float | None = 600,
) -> Comparison:
    """Run several clustering methods on the same data.

    Each method runs in a process of its own, one after the other. One that fails, runs out of
    memory or times out gets that status and a warning, and the others go on.

    Parameters
    ----------
    X : list or dict of tables, Views, MuData, or one matrix
    n_clusters : int or "auto", default="auto"
        For the methods that are given by name or as a class. With "auto", those that can choose
        it do, and the others get the number that AutoCluster chooses.
    methods : list, dict by name, or "all", optional
        Names such as "magic", classes with a parameter `n_clusters`, or estimators, which keep
        all their settings but the seed. An estimator from elsewhere gets the unscaled views side
        by side, or a list of them if its `fit` calls its input `Xs` or `views`. The default is
        AutoCluster, MAGIC, SDSNE and the two baselines.
    as_published : bool, default=False
        The methods that are given by name or as a class use their paper's recipe, if they have one.
    labels : array-like or Series, optional
        Known classes, if `X` does not hold them. They score the results and reach no fit.
    covariates : DataFrame, optional
        Batches and other confounders, which each method removes as in its `fit`. An estimator from
        elsewhere cannot, and fails with that reason.
    n_seeds : int, default=3
        The number of fits of each method.
    random_state : int, default=0
        The first seed. The others follow it.
    timeout : float or None, default=600
        The seconds that one fit may take.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from viewfuse.datasets import make_planted
    >>> result = compare(make_planted(200, 3), 3, methods=["magic", KMeans(3)], n_seeds=2)
    >>> result.table["status"].to_dict()
    {'MAGIC': 'ok', 'KMeans': 'ok'}
    """
    entrants = check_request(n_clusters, methods, n_seeds, random_state, timeout)
    seeds = list(range(random_state, random_state + n_seeds))
    with recorded_warnings() as heard:
        whole = as_views(X)
        whole = whole if labels is None else whole.with_labels(labels)
        has_data = samples_with_data(whole)
        data = without_blanks(whole, has_data)
        unlabelled, described = data.with_labels(None), describe_data(whole)
        unknown = unknown_labels(data.labels)
        frame = None if covariates is None else _checked_covariates(covariates, whole, has_data)
        k = None if isinstance(n_clusters, str) else int(n_clusters)
        classes = {name: x for name, x in entrants.items() if isinstance(x, type)}
        published = published_names(entrants) if as_published else []
        choosing = [name for name, x in classes.items() if k is None and chooses_count(x)]
        if k is None and len(classes) > len(choosing):
            try:
                k = _choose_count(unlabelled, frame, seeds[0], timeout)
            except InputError as error:
                if len(classes) - len(choosing) == len(entrants):
                    raise
                no_count = str(error)
        chosen = k is not None and n_clusters == "auto"
        if k is not None:
            AutoCluster(k).check_settings(len(data))
            warn_of_other_counts(entrants, k)
        runs = {}
        for name, entrant in entrants.items():
            count = "auto" if name in choosing else k
            if name in classes:
                if count is None:
                    runs[name] = [Run(FAILED, no_count)]
                    continue
                entrant = builder(entrant, count, name in published, {})
            series = {name: [Fit(entrant, seed) for seed in seeds]}
            found = engine.run_fits(name, series, unlabelled, covariates=frame, timeout=timeout)
            runs[name] = [run for _, run in found]
        engine.pass_on_warnings(runs)
        if k and chosen and described["n_classes"]:
            _warn_of_other_classes(k, described["n_classes"] - len(unknown))

    with stage("Scoring the results"):
        table, run_table, agreement = tables.all_tables(runs, seeds, data)
    first = {
        name: with_blank_rows(found[0].astype(np.intp), has_data, NO_CLUSTER)
        for name, found in tables.finished(runs).items()
    }
    summary = {
        "command": "compare",
        "n_clusters": k,
        "n_clusters_chosen": chosen,
        "chose_for_themselves": choosing,
        "as_published": published,
        "unknown_labels": unknown,
        "adjusted_for": [] if frame is None else list(frame.columns),
        "methods": table.to_dict("index"),
        **described,
        "seeds": seeds,
        "timeout": timeout,
        "versions": versions(),
        "warnings": heard,
    }
    clusters = pd.DataFrame({"sample": whole.sample_ids, **first})
    return Comparison(table, run_table, agreement, clusters, summary)


def compare_files(
    source: Source,
    metadata: Path | None = None,
    adjust: Sequence[str] = (),
    as_published: bool = False,
    **options: Any,
) -> Comparison:
    """`compare` on files, with a record of them. The covariates are the columns to `adjust` for."""
    check_request(**options)
    if metadata is not None and not adjust:
        raise InputError(
            "compare uses --metadata only to remove covariates. Add --adjust COLUMN, or give known "
            "classes with --labels."
        )
    with recorded_warnings() as heard:
        source, data, facts, inputs = read_with_metadata(source, metadata)
        result = compare(
            data, covariates=chosen_columns(facts, adjust), as_published=as_published, **options
        )
    return replace(result, summary=result.summary | provenance(source, inputs, heard))


def check_request(
    n_clusters: Any, methods: Any, n_seeds: Any, random_state: Any, timeout: Any
) -> dict[str, Any]:
    """Refuse what is out of range, and return the methods by name."""
    check_number("n_clusters", n_clusters, low=1, integer=True, also=["auto"])
    check_number("n_seeds", n_seeds, low=1, high=1000, integer=True)
    check_number("random_state", random_state, low=0, high=_MAX_SEED + 1 - n_seeds, integer=True)
    check_number("timeout", timeout, low=0, above=True, also=[None])
    return name_entrants(methods)


def samples_with_data(data: Views) -> np.ndarray:
    """Estimators from elsewhere would fail on blank samples, and none is to be scored on them."""
    has_data = has_any_view(data.observed)
    if not has_data.any():
        raise InputError("No sample has any data, so there is nothing to cluster on.")
    warn_of_blanks(data.sample_ids, has_data, data.names)
    return has_data


def _checked_covariates(covariates: Any, data: Views, has_data: np.ndarray) -> pd.DataFrame:
    """A bad table is refused once, before any fit. Its warnings are left to the fits."""
    frame = matched_frame(covariates, data.sample_ids)[has_data]
    with collected_warnings():
        describe(frame)
    return frame


def _choose_count(
    data: Views, covariates: pd.DataFrame | None, seed: int, timeout: float | None
) -> int:
    with stage("Choosing the number of clusters"):
        (run,) = engine.fit_apart([Fit(AutoCluster("auto"), seed)], data, covariates, timeout)
    way_out = "Give the number of clusters (-k, or n_clusters in Python)."
    if run.labels is None:
        raise InputError(f"AutoCluster could not choose a number: {run.message} {way_out}")
    if (count := int(run.labels.max()) + 1) == 1:
        raise InputError(f"AutoCluster found no evidence of separate groups. {way_out}")
    return count


def _warn_of_other_classes(k: int, n_classes: int) -> None:
    if 1 < n_classes != k:
        warn(
            f"AutoCluster chose {k:,} clusters, but there are {n_classes:,} known classes, so "
            f"methods given that number cannot match them fully. Papers give theirs: "
            f"`-k {n_classes}` / n_clusters={n_classes}."
        )
