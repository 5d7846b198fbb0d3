"""The results of a fitted model, of whichever method: their rows, and what they amount to."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from viewfuse.errors import InputError, examples
from viewfuse.preprocessing.blanks import NO_CLUSTER, result_rows, with_blank_rows, without_blanks
from viewfuse.preprocessing.schema import fitted_columns, with_fitted_kinds
from viewfuse.views import Views, as_views

# A sample counts as in conflict if a mix-up of its views is more likely than not.
IN_CONFLICT = 0.5
# Among fewer distinct samples, chance alone leaves gaps as wide as those between groups.
FEWEST_TO_JUDGE = 20
# Every result that has a row for each sample, and what it holds for a sample without data.
_BLANK_ROWS = {
    "labels_": NO_CLUSTER,
    "levels_": NO_CLUSTER,
    "embedding_": np.nan,
    "memberships_": np.nan,
    "confidence_": np.nan,
    "conflict_": np.nan,
    "outliers_": False,
    "sample_view_weights_": np.nan,
    "covariate_codes_": np.nan,
    "neighbors_": -1,
    "affinity_matrix_": 0,
}


def add_blank_samples(model: Any, has_data: np.ndarray) -> None:
    """Give the results of a fit a row for each of the samples that its method never saw."""
    if has_data.all():
        return
    # These two refer to samples by more than their rows.
    if hasattr(model, "neighbors_"):
        model.neighbors_ = np.flatnonzero(has_data)[model.neighbors_]
    if hasattr(model, "affinity_matrix_"):
        model.affinity_matrix_ = with_blank_rows(model.affinity_matrix_.T, has_data, 0).T
    for name, fill in _BLANK_ROWS.items():
        if hasattr(model, name):
            setattr(model, name, with_blank_rows(getattr(model, name), has_data, fill))


def in_cluster(model: Any) -> np.ndarray:
    """Whether each sample of the fit is in a cluster, as all are that have data or links."""
    check_is_fitted(model, "view_weights_")
    return model.labels_ != NO_CLUSTER


def given_to_method(model: Any) -> np.ndarray:
    """Whether each sample of the fit had data. A graph method may still leave it in no cluster."""
    has_data = np.ones(len(model.labels_), dtype=bool)
    if (blank := model.preprocessor_.blank_rows) is not None:
        has_data[blank] = False
    return has_data


def clustered(model: Any) -> Any:
    """The model with the results of only those samples that are in a cluster, to be described."""
    if (has_data := in_cluster(model)).all():
        return model
    part, rows = copy(model), np.flatnonzero(has_data)
    for name in (*_BLANK_ROWS, "sample_ids_"):
        if (table := getattr(model, name, None)) is not None:
            setattr(part, name, result_rows(table, rows))
    return part


def clustered_samples(model: Any, X: Any) -> tuple[Any, Views]:
    """`clustered`, and the same samples of the data that the model was fitted on."""
    return clustered(model), without_blanks(fitted_views(model, X), in_cluster(model))


def sample_table(
    labels: np.ndarray,
    confidence: np.ndarray | None = None,
    levels: np.ndarray | None = None,
    outliers: np.ndarray | None = None,
    conflict: np.ndarray | None = None,
    *,
    names: Sequence[str] | None = None,
) -> pd.DataFrame:
    """The columns of ``labels.csv`` after `sample`, as far as a method has them."""
    # A sample without a cluster, whose label is -1, gets the blank at the end.
    named = None if names is None else np.array([*names, ""], dtype=object)[labels]
    columns = {"cluster": labels, "name": named, "confidence": confidence}
    columns |= {} if levels is None else {f"level_{at}": x for at, x in enumerate(levels.T)}
    columns |= {"outlier": outliers, "conflict": conflict}
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


def with_name_column(table: pd.DataFrame, names: Sequence[str] | None) -> pd.DataFrame:
    """A table about clusters, with `name` after its first column `cluster` if there are names."""
    if names is None:
        return table
    table, at = table.copy(deep=False), list(table.columns).index("cluster")
    named = np.array(names, dtype=object)[table.iloc[:, at].to_numpy(np.intp)]
    # A view, which heads a column of some tables, may be called "name" too.
    table.insert(at + 1, "name", named, allow_duplicates=True)
    return table


def fitted_table(model: Any) -> pd.DataFrame:
    """The `sample_table` of the samples that a model of any method was fitted on."""
    parts = (getattr(model, x, None) for x in ("confidence_", "levels_", "outliers_", "conflict_"))
    return sample_table(model.labels_, *parts, names=getattr(model, "_names", None))


def has_names(model: Any) -> bool:
    """Whether `relabel` has named the clusters."""
    return hasattr(model, "_names")


def is_revised(model: Any) -> bool:
    """Whether a user has merged clusters or taken another level."""
    return getattr(model, "_is_revised", False)


def revision_of(model: Any) -> tuple[int | None, bool]:
    """The level that a user took in place of the fit's clusters, and whether any were merged."""
    predictor: Any = getattr(model, "_predictor", None)
    if not is_revised(model) or not hasattr(predictor, "grouping"):
        return None, is_revised(model)
    if predictor.grouping is None:
        return len(predictor.coarser), False
    level, is_merged = predictor.grouping.level, model.n_clusters_ < len(predictor.grouping.numbers)
    is_of_fit = predictor.has_groups and level == len(predictor.coarser)
    return None if is_of_fit else level, is_merged


def mark_as_subcluster(model: Any) -> None:
    """Record that the model was fitted inside one cluster, and says nothing of other clusters."""
    model._is_subcluster = True


def is_subcluster(model: Any) -> bool:
    return getattr(model, "_is_subcluster", False)


def level_of(model: Any) -> int | None:
    """The column of `levels_` that holds the model's clusters, if any does."""
    levels = model.levels_.T if hasattr(model, "levels_") else ()
    return next((at for at, x in enumerate(levels) if np.array_equal(x, model.labels_)), None)


def member_rows(data: Views, fitted_ids: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The rows of `data` that hold some of a fit's samples: by ID, or without IDs by position."""
    if data.has_ids and fitted_ids.dtype == object:
        rows = pd.Index(data.sample_ids).get_indexer(fitted_ids[members])
        if (rows < 0).any():
            raise InputError(
                f"The data lacks {np.sum(rows < 0):,} sample(s) of the cluster: "
                f"{examples(fitted_ids[members][rows < 0])}. Give the data of the fit."
            )
        return rows
    if len(data) != len(members):
        raise InputError(
            f"The data has {len(data):,} samples and the fit had {len(members):,}, and there are "
            "no IDs to match them by. Give the data of the fit."
        )
    return np.flatnonzero(members)


def fitted_views(model: Any, X: Any) -> Views:
    """`X` as `Views`, once it is sure that its rows are those that the model labelled."""
    widths = {schema.name: schema.n_features for schema in model.preprocessor_.schemas}
    is_wide = len(widths) > 1 and getattr(X, "shape", ())[1:] == (model.n_features_in_,)
    features = fitted_columns(model.preprocessor_.schemas)
    data = as_views(X, widths if is_wide else model.views, features, list(widths))
    same = data.sample_ids is model.sample_ids_ or np.array_equal(
        data.sample_ids, model.sample_ids_
    )
    if not same or data.names != list(model.view_names_):
        raise InputError(
            f"The model was fitted on {len(model.labels_):,} samples in the views "
            f"{', '.join(model.view_names_)}, which are not those of {data!r}. Give the data of "
            "the fit, in the same order."
        )
    return with_fitted_kinds(data, model.preprocessor_.schemas)


def found_nothing(model: Any) -> bool:
    """Whether the model was to choose the number of clusters, and left all samples in one."""
    return bool(model.n_clusters == "auto" and model.n_clusters_ == 1 and not is_revised(model))


def at_max_clusters(model: Any) -> bool:
    """Whether the model chose as many clusters as it was allowed to."""
    is_chosen = model.n_clusters == "auto" and not is_revised(model)
    return bool(is_chosen and model.n_clusters_ == getattr(model, "max_clusters", None))


def too_few_to_tell(model: Any) -> bool:
    """Whether it found nothing because it had too few distinct samples to judge by."""
    return found_nothing(model) and model._predictor.n_distinct < FEWEST_TO_JUDGE


def fitted_hashes(model: Any) -> np.ndarray:
    """The hashes of the fitted samples' values, which only a small fit of AutoCluster keeps."""
    return getattr(model._predictor, "hashes", np.empty(0, np.uint64))
