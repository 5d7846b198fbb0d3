"""What a study and its report ask of a fitted model, of whichever method."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from viewfuse.base.estimator import MultiViewClusterer
from viewfuse.base.results import given_to_method, in_cluster
from viewfuse.core.sampling import random_rows
from viewfuse.errors import InputError
from viewfuse.preprocessing.blanks import blank_note, stray_note

# The usual reading of a cluster's mean Jaccard overlap with its best match in a resample.
STABLE, DISSOLVED = 0.8, 0.6


def stability_text(stability: float) -> str:
    """With two decimals, but never rounded up to a limit that it falls short of.

    >>> stability_text(0.797), stability_text(0.8), stability_text(0.997)
    ('0.79', '0.80', '1.00')
    """
    highest = min((limit - 0.01 for limit in (STABLE, DISSOLVED) if stability < limit), default=1)
    return "unknown" if np.isnan(stability) else f"{min(stability, highest):.2f}"


def cluster_sizes(model: Any) -> np.ndarray:
    return np.bincount(model.labels_[in_cluster(model)])


def choose_rows(labels: np.ndarray, limit: int, per_cluster: int = 25) -> np.ndarray:
    """At most `limit` random rows in rising order. While there is room, each cluster keeps some."""
    assured = max(1, min(per_cluster, limit // (2 * (labels.max() + 1))))
    rng = np.random.default_rng(0)
    return np.sort(random_rows(len(labels), limit, rng, groups=labels, per_group=assured))


def blank_cautions(model: Any) -> list[str]:
    """The fit's warnings of samples in no cluster, which no table or picture shows."""
    has_data, ids = given_to_method(model), model.sample_ids_
    names, in_tissue = model.preprocessor_.used_names, model.preprocessor_.tissue is not None
    notes = [] if has_data.all() else [blank_note(ids, has_data, names, in_tissue=in_tissue)]
    is_stray = has_data & ~in_cluster(model)
    return notes + ([stray_note(ids[is_stray])] if is_stray.any() else [])


def has_levels(model: Any) -> bool:
    """Whether the model has levels, and with them a tree, `distinct_` and the samples' flags."""
    return hasattr(model, "levels_")


def level_sizes(model: Any) -> list[np.ndarray]:
    """The sizes of each level's clusters, from coarse to fine; none for a model without levels."""
    return [np.bincount(labels) for labels in model.levels_.T] if has_levels(model) else []


def finding(model: Any, name: str) -> Any:
    """A fitted attribute that not every method has, or None if it is absent or says nothing."""
    check_is_fitted(model, "view_weights_")
    value = getattr(model, name, None)
    return None if value is None or np.all(pd.isna(value)) else value


def refuse_labels(model: Any) -> None:
    """For a plot of what only a fit has."""
    if not isinstance(model, MultiViewClusterer):
        raise InputError(
            f"This plot needs a fitted viewfuse estimator, not a {type(model).__name__}. Labels "
            "can be drawn by plot_map, plot_clusters, plot_markers, plot_heat_map and "
            "plot_metadata."
        )


def required(model: Any, name: str, way_out: str = "AutoCluster computes it.") -> Any:
    """A fitted attribute without which a plot cannot be drawn."""
    refuse_labels(model)
    if (value := finding(model, name)) is None:
        raise InputError(f"This {type(model).__name__} has no {name} to plot. {way_out}")
    return value


def at_level(model: Any, level: int | None) -> Any:
    """The model with the clusters of a level, if one is asked for."""
    if level is None:
        return model
    required(model, "levels_")
    return model.at_level(level)


def candidates(model: Any) -> pd.DataFrame | None:
    """`candidates_` of a model of any age. No row is `chosen` if the samples stayed together."""
    if (table := finding(model, "candidates_")) is None:
        return None
    table = table if "n_clusters" in table else table.reset_index()
    chosen = table.get("chosen", table["n_clusters"] == model.n_clusters_)
    return table.assign(chosen=chosen & (model.n_clusters_ > 1))


def views_by_cluster(model: Any) -> tuple[pd.DataFrame, str] | None:
    """What each view (row) does for each cluster (column), and the name of that measure."""
    if len(cluster_sizes(model)) < 2:
        return None
    if (separation := finding(model, "separation_")) is not None:
        return separation.T, "Separation by this view alone (0 is chance, 1 is complete)"
    if (weights := finding(model, "sample_view_weights_")) is not None:
        table = pd.DataFrame(weights).groupby(model.labels_).mean()
        if table.shape[1] == len(model.view_names_):
            return table.set_axis(model.view_names_, axis=1).T, "Mean weight in the cluster"
    return None
