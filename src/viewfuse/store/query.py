"""Match a container's samples to a fit, and map the others, the query, onto it as a reference."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viewfuse.base.results import is_subcluster
from viewfuse.errors import InputError, collected_warnings, examples, warn
from viewfuse.preprocessing.blanks import NO_CLUSTER
from viewfuse.preprocessing.covariates.encoding import matched_frame
from viewfuse.preprocessing.schema import as_fitted
from viewfuse.study.fitted_samples import MIN_AGREEMENT, MOST_CHECKED, is_fitted_tissue
from viewfuse.study.validation import Cohort, assign, for_cohort, require_predict
from viewfuse.views import Views


class Query(NamedTuple):
    """The new samples at some `rows` of a container, and their results."""

    rows: np.ndarray
    table: pd.DataFrame
    embedding: np.ndarray
    cohort: Cohort


def match_samples(
    names: pd.Index, model: Any, X: Any, covariates: Any
) -> tuple[np.ndarray, Query | None]:
    """Each name's row in the fit or -1, and the placement of the new samples that `X` holds."""
    rows, query, fault = _fitted_rows(names, model.sample_ids_), None, ""
    if (is_known := rows >= 0).all():
        return rows, None
    try:
        query = _map(names, rows, model, X, covariates)
    except InputError as error:
        if not is_known.any():
            raise InputError(
                f"The model has no sample ID in common with the data ({examples(model.sample_ids_)}"
                f" against {examples(names)}), and cannot place them as new samples. ",
                error.message,
            ) from error
        fault = f" {error}"
    else:
        rows[query.rows], is_known[query.rows] = -1, True
    if not is_known.all():
        warn(
            f"{np.sum(~is_known):,} of the {len(rows):,} samples were not in the fit and get no "
            f"cluster: {examples(names[~is_known])}.{fault or ' Their data is not in X.'}"
        )
    return rows, query


def _fitted_rows(names: pd.Index, fitted: np.ndarray) -> np.ndarray:
    if fitted.dtype != object:
        if not np.array_equal(np.sort(fitted), np.arange(len(names))):
            return np.full(len(names), -1)
        if not names.equals(pd.RangeIndex(len(names)).astype(str)):
            warn("The model was fitted without sample IDs, so rows are matched by position.")
        return np.argsort(fitted)
    index = pd.Index(fitted, dtype=object)
    if not index.is_unique or not names.is_unique:
        repeated = [*index[index.duplicated()], *names[names.duplicated()]]
        raise InputError(
            f"Sample IDs are repeated: {examples(repeated)}. Call obs_names_make_unique() first."
        )
    return index.get_indexer(names)


def _map(names: pd.Index, fitted: np.ndarray, model: Any, X: Any, covariates: Any) -> Query:
    require_predict(model, "The model is")
    is_new = fitted < 0
    # Barcodes recur between runs, so a few IDs in common do not make the same cells.
    if 2 * np.sum(~is_new) < min(len(names), len(model.labels_)):
        is_new[:] = True
    elif is_subcluster(model):
        raise InputError("The model describes the inside of one cluster only.")
    data = as_fitted(X, model.preprocessor_.schemas).with_labels(None)
    by_position = np.arange(len(names)) if len(data) == len(names) else np.full(len(names), -1)
    places = pd.Index(data.sample_ids).get_indexer(names) if data.has_ids else by_position
    frame = None if covariates is None else matched_frame(covariates, data.sample_ids)

    def part(rows: np.ndarray) -> tuple[Views, pd.DataFrame | None]:
        at = places[rows]
        return data.take(at), None if frame is None else frame.iloc[at]

    shared = np.flatnonzero(~is_new & (places >= 0))
    if len(shared) and model.preprocessor_.tissue is not None:
        with collected_warnings():
            again = model.predict(data, covariates=frame)
        # Every Visium slide has the same barcodes.
        is_new |= not is_fitted_tissue(model, data, again, frame)
    elif len(shared := shared[model.labels_[fitted[shared]] != NO_CLUSTER]):
        shared = shared[:: 1 + len(shared) // MOST_CHECKED]
        samples, facts = part(shared)
        with collected_warnings():
            again = model.predict(samples, covariates=facts)
        if np.mean(again == model.labels_[fitted[shared]]) < MIN_AGREEMENT:
            raise InputError(
                "The fitted samples would not get their clusters from these values. Give all "
                "views, in the units of the fit, as X=."
            )
    if not len(rows := np.flatnonzero(is_new & (places >= 0))):
        raise InputError("Their data is not in X.")
    samples, facts = part(rows)
    model, facts = for_cohort(model, samples, facts)
    table = assign(model, samples, facts)
    with collected_warnings():
        embedding = model.transform(samples, covariates=facts)
    return Query(rows, table, embedding, Cohort(model, samples, facts))
