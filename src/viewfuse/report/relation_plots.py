"""Draw one fact about the samples against the clusters."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from viewfuse.base.results import clustered
from viewfuse.errors import InputError
from viewfuse.report.style import LITERAL, axes, cluster_heat_map, cluster_ranges
from viewfuse.study.fitted import cluster_sizes
from viewfuse.study.labelling import as_model
from viewfuse.study.relations import MAX_SHOWN_VALUES, Relation, counts_by_cluster, relations
from viewfuse.study.wording import short
from viewfuse.views.facts import indexed_by_ids

SHARE = "Share of the cluster"


def plot_metadata(model: Any, values: Any, *, ax: Axes | None = None) -> Axes:
    """One fact about the samples, cluster by cluster.

    Categories give a heat map of each cluster's make-up. Numbers give each cluster's median,
    middle half and middle 90%.

    Parameters
    ----------
    model : a fitted viewfuse estimator, or labels as in `viewfuse.markers`
    values : Series or array-like of shape (n_samples,)
        A Series is matched by sample ID. None or NaN is unknown.
    ax : Axes, optional
    """
    column = values if isinstance(values, pd.Series) else pd.Series(values)
    table = column.to_frame("" if column.name is None else column.name)
    model = as_model(model)[0]
    check_is_fitted(model, "view_weights_")
    if column is values:
        table = indexed_by_ids(table, model.sample_ids_)
    (relation,) = relations(model, table)
    if relation.values.isna().all():
        raise InputError("No sample has a known value, so there is nothing to plot.")
    return draw_relation(axes(ax), clustered(model), relation)


def shares_by_cluster(model: Any, relation: Relation) -> pd.DataFrame:
    """Categories by clusters: the make-up of each cluster."""
    counts = counts_by_cluster(relation.values, model.labels_)
    counts = counts.reindex(columns=range(len(cluster_sizes(model))))
    shares = counts / counts.sum()
    # Beside the cluster that holds most of them, matching categories form a diagonal.
    if len(counts) > 4:
        shares = shares.iloc[np.argsort(shares.idxmax(axis=1).to_numpy(), kind="stable")]
    return shares


def draw_relation(ax: Axes, model: Any, relation: Relation) -> Axes:
    n_clusters, names = len(cluster_sizes(model)), model.cluster_names_
    if relation.is_number:
        cluster_ranges(axes(ax), relation.values.to_numpy(), model.labels_, n_clusters, names)
    else:
        shares = shares_by_cluster(model, relation)
        cluster_heat_map(ax, shares, SHARE, names, style="{:.0%}")
        if len(shares) > MAX_SHOWN_VALUES:
            ax.set_yticks([])
            ax.set_ylabel(f"{len(shares):,} values, ordered by cluster")
    ax.set_title(short(relation.name), loc="left", weight="bold", **LITERAL)
    return ax
