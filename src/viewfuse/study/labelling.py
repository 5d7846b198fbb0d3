"""Labels from anywhere, such as a pathologist's or Leiden's, in the place of a fitted model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from viewfuse.base.estimator import MultiViewClusterer
from viewfuse.base.results import has_names, with_name_column
from viewfuse.errors import InputError, collected_warnings, examples, warn
from viewfuse.preprocessing.blanks import NO_CLUSTER, has_any_view, without_blanks
from viewfuse.preprocessing.covariates.encoding import value_name
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.preprocessing.wild import learn_wild
from viewfuse.tables.frame import has_default_index, id_strings
from viewfuse.views import Views, as_views
from viewfuse.views.facts import in_sample_order
from viewfuse.views.view import as_pandas

# More different labels than this are IDs or measurements.
_MAX_CLUSTERS = 2000


class Labelling(BaseEstimator):
    """Given labels, with the attributes that the study of a fitted model reads.

    `labels_` numbers the clusters from 0, and `classes_` holds the label of each as it was given.
    All views weigh the same.
    """

    views = None

    def __init__(self, labels: pd.Series) -> None:
        self.labels = labels

    def fit(self, data: Views | None = None) -> "Labelling":
        """Number the labels, which are in the order of the `data`, and screen that as in a fit."""
        labels = self.labels
        known = has_cluster(labels) & (data is None or has_any_view(data.observed))
        self.labels_ = np.full(len(labels), NO_CLUSTER)
        self.labels_[known], self.classes_ = _numbered(labels[known])
        self.cluster_names_ = [value_name(label) for label in self.classes_]
        self.n_clusters_ = len(self.classes_)
        self.sample_ids_ = _own_ids(labels) if data is None else data.sample_ids
        self.view_names_ = [] if data is None else data.names
        self.view_weights_ = np.ones(len(self.view_names_)) / max(len(self.view_names_), 1)
        if not known.all():
            warn(
                f"{np.sum(~known):,} of {len(known):,} samples lack a label or data "
                f"({examples(self.sample_ids_[~known])}), and are left out."
            )
        if data is not None:
            self.n_features_in_ = data.shape[1]
            self.preprocessor_ = _screening(without_blanks(data, known))
        return self


def as_model(labels: Any, data: Any = None) -> tuple[Any, Any]:
    """A viewfuse estimator and its data as they are, or any other labels as a `Labelling`."""
    if isinstance(labels, MultiViewClusterer | Labelling):
        return labels, data
    if data is None:
        return Labelling(label_column(labels)).fit(), None
    views = as_views(data)
    if isinstance(labels, str):
        labels = _metadata_column(labels, getattr(data, "obs", views.metadata))
    column = label_column(labels)
    first = next(iter(data), None) if isinstance(data, list | tuple) else data
    first = next(iter(data.values())) if isinstance(data, Mapping) else first
    # A column of the frame itself follows its rows, whichever column has become the IDs.
    if isinstance(first, pd.DataFrame) and column.index.equals(first.index):
        column = column.reset_index(drop=True) if len(column) == len(views) else column
    table = in_sample_order(column.to_frame(), views.sample_ids, "The labelling")
    return Labelling(table.iloc[:, 0]).fit(views), views


def is_given(model: Any) -> bool:
    """Whether these are labels that no viewfuse estimator made."""
    return isinstance(model, Labelling)


def label_column(labels: Any) -> pd.Series:
    """Labels in any form as a Series, with their sample IDs if they have any."""
    if hasattr(labels, "labels_"):
        labels = pd.Series(labels.labels_, getattr(labels, "sample_ids_", None))
    return as_table("labels", labels).iloc[:, 0]


def as_table(name: str, values: Any) -> pd.DataFrame:
    """An argument with a value for each sample as one column. Only covariates may have more."""
    values = as_pandas(values)
    if not isinstance(values, pd.Series | pd.DataFrame | Mapping) and np.ndim(values) not in (1, 2):
        raise InputError(f"{name} must hold a value for each sample, not be {values!r:.60}.")
    if isinstance(values, Mapping) and name != "covariates":
        values = pd.Series(values)
    table = pd.DataFrame(values).infer_objects()
    if table.shape[1] != 1 and name != "covariates":
        raise InputError(f"{name} must be one column, but has {table.shape[1]:,}.")
    return table.set_axis([name], axis=1) if list(table.columns) == [0] else table


def has_cluster(labels: pd.Series) -> np.ndarray:
    """False for a missing or empty label, and for -1 among clusters that are numbered from 0."""
    # Two groups may well be coded as -1 and 1.
    in_none = labels.isin([NO_CLUSTER]) & labels.isin([0]).any()
    return (labels.notna() & ~labels.isin([""]) & ~in_none).to_numpy()


def with_names(table: pd.DataFrame, model: Any) -> pd.DataFrame:
    """A table whose `cluster` has numbers, with `name` beside it if the model has names."""
    return with_name_column(table, model.cluster_names_ if has_names(model) else None)


def with_given_labels(table: pd.DataFrame, model: Any) -> pd.DataFrame:
    """The table with the labels of a `Labelling` in the place of their numbers."""
    if not is_given(model):
        return table
    return table.assign(cluster=model.classes_[table["cluster"].to_numpy(int)])


def _numbered(labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes from 0 and their labels, in the order of the categories, of numbers or of text."""
    codes, found = pd.factorize(labels, sort=True)
    classes = np.array(found.tolist(), dtype=object)
    if not len(classes):
        raise InputError("No sample has a label. Check the labels and their IDs.")
    has_fractions = any(isinstance(x, float) and not x.is_integer() for x in classes)
    if len(classes) > _MAX_CLUSTERS or (has_fractions and 2 * len(classes) > len(labels)):
        raise InputError(
            f"The labels have {len(classes):,} different values, such as {examples(classes)}, so "
            "they are no groups. Give each sample's group, or cut a measurement with pandas.qcut."
        )
    if all(isinstance(x, str) and x.isdecimal() for x in classes):
        order = np.argsort([int(x) for x in classes], kind="stable")
        return np.argsort(order)[codes], classes[order]
    # A gap in a column of whole numbers makes floats of them.
    whole = [int(x) if isinstance(x, float) and not has_fractions else x for x in classes]
    return codes, pd.Series(whole, dtype=object).infer_objects().to_numpy()


def _own_ids(labels: pd.Series) -> np.ndarray:
    if has_default_index(labels):
        return np.arange(len(labels))
    return np.array(id_strings(labels.index, "The labelling"), dtype=object)


def _metadata_column(name: str, metadata: pd.DataFrame | None) -> pd.Series:
    if metadata is None or name not in metadata:
        others = "" if metadata is None else f", or one of {examples(metadata.columns, 10)}"
        raise InputError(
            f"The data's metadata have no column {name!r}. Give a label for each sample{others}."
        )
    return metadata[name]


def _screening(data: Views) -> Preprocessor:
    """A preprocessor that takes the same rows and cells for missing as a default fit would."""
    tables = [v for v, view in enumerate(data.views) if view.kind != "graph"]
    with collected_warnings():
        limits = learn_wild(data, tables)[0]
    return Preprocessor.of("labels", data, list(range(len(data.views))), limits=limits)
