"""The table of every feature in every cluster, and the rule for calling one a marker."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from viewfuse.base.results import clustered_samples, in_cluster
from viewfuse.errors import collected_warnings, examples, warn
from viewfuse.preprocessing.contrasts import Contrast, contrast
from viewfuse.preprocessing.covariates.encoding import (
    Covariate,
    describe,
    encode,
    filled,
    matched_frame,
)
from viewfuse.study.labelling import as_model, is_given, with_given_labels, with_names
from viewfuse.study.words import in_words, with_words
from viewfuse.views import View, Views

MAX_Q, MIN_EFFECT = 0.05, 0.5
# A results folder and a report hold at most this many rows.
MAX_ROWS = 2_000_000
COLUMNS = (
    *("cluster", "view", "feature", "effect", "log2_fold_change", "mean", "mean_rest"),
    *("share", "share_rest", "t", "p_value", "q_value", "n_samples", "column"),
)


def markers(model: Any, data: Any, *, covariates: Any = None) -> pd.DataFrame:
    """Compare each cluster with all other samples, in every feature.

    The clusters were made from these same features, so the p and q values are too small. They
    rank the features, and are no evidence that the clusters exist.

    Counts are brought to the same depth and compared as logarithms, and skewed values as square
    roots. Missing values are left out, and so are those that the fit took for missing. Texts are
    compared in their words and phrases, also if they were embedded. Graphs, pictures and the
    dimensions of an embedding get no rows. Stored views are read a chunk at a time.

    With covariates, `effect`, `log2_fold_change` and the tests describe what is left after them.
    Their effects are estimated within clusters, as in an analysis of covariance.

    Parameters
    ----------
    model : a fitted viewfuse estimator, or labels
        Labels are text or numbers from anywhere: a list, an array, a Series or dict that is matched
        by sample ID, or the name of a column of the data's metadata. Samples without a label, or
        with -1 among labels that count from 0, are left out with a warning.
    data : what the model was fitted on, or what the labels belong to
    covariates : DataFrame, optional
        What to adjust for, as in `fit`. By default the covariates of the fit.

    Returns
    -------
    DataFrame
        A row for each `cluster`, `view` and `feature`, with `name` if the model has names. A
        cluster's rows go by falling `t`, so what it has comes first. ``attrs["note"]`` holds the
        cautions that apply.

        - `effect`: the cluster's mean less that of the rest, in standard deviations of the feature.
        - `log2_fold_change`: of the cluster to the rest, at the same depth and covariates. It is
          given for counts, shares, skewed amounts, categories and words, and is NaN for values
          that are signed or may be logarithms.
        - `mean`, `mean_rest`: of the values as they were given.
        - `share`, `share_rest`: of the samples with a value above 0. NaN for signed values.
        - `t`, `p_value`: Welch's two-sided test, with a standard error no less than the pooled one.
        - `q_value`: Benjamini and Hochberg's adjustment within the cluster and view.
        - `n_samples`: how many of the cluster's samples have a value. If none has, or none of the
          rest (as with a single cluster), the comparisons are NaN.
        - `column`: the feature's place in its view, from 0. It also names an unnamed feature.
          Phrases follow the words.
    """
    model, data = as_model(model, data)
    return with_given_labels(marker_table(model, data, covariates=covariates), model)


def marker_table(
    model: Any, data: Any, max_rows: int | None = None, *, covariates: Any = None
) -> pd.DataFrame:
    """The table of `markers`. Beyond `max_rows`, views keep only their most telling features."""
    described, codes = marker_covariates(model, covariates)
    model, data = clustered_samples(model, data)
    views, n_clusters = compared_views(model, with_words(data)), int(model.labels_.max()) + 1
    widths = np.array([view.n_features for view in views])
    is_cut = max_rows is not None and n_clusters * widths.sum() > max_rows
    most = max(max_rows // (n_clusters * len(views)), 1) if max_rows and is_cut else None
    parts = [
        _columns(contrast(view, model.preprocessor_, model.labels_, described, codes), most)
        for view in views
    ]
    table = _in_order(parts) if parts else pd.DataFrame(columns=COLUMNS, dtype=float)
    table = with_names(table, model)
    origin = "The clusters were made from the same data, so"
    notes = [
        f"{'If the labels were made from the same data,' if is_given(model) else origin} the p and "
        "q values are too small: they rank the features, and are no evidence that the clusters "
        "exist.",
        model.preprocessor_.tissue is not None
        and "The tests also count each sample as independent, though neighbours in a tissue are "
        "alike, which makes the values smaller still.",
        described
        and f"Effects, fold changes and tests are adjusted for {_names(described)}; means and "
        "shares are as measured.",
        is_cut and f"Each view is cut to its {most:,} most telling features; vf.markers gives all.",
    ]
    table.attrs["note"] = " ".join(note for note in notes if note)
    return table


def marker_covariates(model: Any, covariates: Any = None) -> tuple[list[Covariate], np.ndarray]:
    """What to adjust for, and its codes for the samples that are in a cluster."""
    has_data = in_cluster(model)
    if covariates is not None:
        frame = matched_frame(covariates, model.sample_ids_)[has_data]
        described = describe(frame)
        return described, encode(frame, described)
    fitted = model.preprocessor_.covariates
    if hasattr(model, "covariate_codes_"):
        return fitted, filled(model.covariate_codes_[has_data], fitted)
    if fitted:
        warn(
            f"The clusters were adjusted for {_names(fitted)}, but this model was saved "
            "without their values, so the markers are not. Give them to vf.markers: "
            "covariates=frame."
        )
    return [], np.empty((has_data.sum(), 0))


def _names(covariates: list[Covariate]) -> str:
    return examples([covariate.name for covariate in covariates], 10)


def compared_views(model: Any, data: Views) -> list[View]:
    """The views that have features, without the rows and cells that the fit took for missing."""
    preprocessor = model.preprocessor_
    with collected_warnings():  # the fit has given them
        used = preprocessor.screen(data.with_views(data.views[v] for v in preprocessor.in_use))
    screened = dict(zip(used.names, used.views, strict=True))
    return [*filter(None, (in_words(screened.get(view.name, view)) for view in data.views))]


def is_marker(table: pd.DataFrame) -> pd.Series:
    """Which rows differ both surely and by enough to be named."""
    return (table["q_value"] < MAX_Q) & (table["effect"].abs() >= MIN_EFFECT)


def _columns(found: Contrast, most: int | None) -> dict[str, np.ndarray]:
    """The table's columns for one view, each as clusters by features."""
    effects, p_values = found.effects, found.effects.p_values()
    q_values = p_values.copy()
    for row in q_values:
        if (known := ~np.isnan(row)).any():
            row[known] = false_discovery_control(row[known])
    numbers = found.description() | {
        "effect": effects.sizes,
        "t": effects.scores,
        "p_value": p_values,
        "q_value": q_values,
        "n_samples": effects.n_inside.astype(np.int64),
    }
    columns = np.arange(found.view.n_features)
    if most is not None and most < len(columns):
        ranks = np.argsort(np.argsort(-np.abs(effects.scores), axis=1), axis=1)
        columns = np.sort(np.argsort(ranks.min(axis=0), kind="stable")[:most])
        numbers = {name: values[:, columns] for name, values in numbers.items()}
    view = np.full(len(columns), found.view.name, dtype=object)
    return numbers | {"view": view, "feature": found.names(columns), "column": columns}


def _in_order(parts: list[dict[str, np.ndarray]]) -> pd.DataFrame:
    joined = {name: np.hstack([part[name] for part in parts]) for name in parts[0]}
    order = np.lexsort((-joined["effect"], -joined["t"]))
    clusters = np.repeat(np.arange(len(order)), order.shape[1])
    features = order.ravel()
    cells = clusters * order.shape[1] + features
    table = {name: x.take(features if x.ndim == 1 else cells) for name, x in joined.items()}
    table["cluster"] = clusters
    return pd.DataFrame({name: table[name] for name in COLUMNS}, copy=False)
