"""Whether a model's clusters are found again in a new cohort."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.utils.validation import check_is_fitted

from viewfuse.base import MultiViewClusterer
from viewfuse.base.results import FEWEST_TO_JUDGE, clustered, has_names, sample_table
from viewfuse.core.sampling import random_rows
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import InputError, collected_warnings
from viewfuse.preprocessing.admission import admit
from viewfuse.preprocessing.blanks import NO_CLUSTER, with_blank_rows
from viewfuse.preprocessing.covariates.encoding import matched_frame
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.preprocessing.schema import as_fitted
from viewfuse.preprocessing.streaming import map_samples, row_identities
from viewfuse.preprocessing.tissue.adjacency import lay_out
from viewfuse.progress import stage
from viewfuse.study.cohesion import MIN_MEMBERS, cohesion_table
from viewfuse.study.fitted_samples import new_samples
from viewfuse.views import Views

REPLICATES, FAILS, UNKNOWN = "replicates", "does not replicate", "cannot tell"
MAX_Q = 0.05
# A cohesion must close this share of the gap between that in a cloud and 1.
MIN_GAIN = 0.1
# A cluster with less than this part of its fitted share may be mere strays from the others.
_RARE_SHARE = 0.25
# Such a cluster must close this much of the gap.
RARE_GAIN = 0.6
# The least correlation of a cluster's new mean with its fitted one.
MIN_CORRELATION = 0.3
# With few columns that limit rises, up to this.
NARROW_CORRELATION = 0.8
# In d columns, the means of unrelated clusters reach a correlation of this over the root of d.
_CHANCE_CORRELATION = 3.0
# A cluster that has and expects fewer new samples than this may fail by chance.
_MIN_SAMPLES_TO_FAIL = 15
_MIN_ROWS, _MAX_ROWS = 300, 1000
_MAX_CELLS = 4_000_000
_PER_CLUSTER = 20


class Cohort(NamedTuple):
    """New samples, their covariates, and the model that has labelled them."""

    model: Any
    samples: Views
    covariates: pd.DataFrame | None


def validate(
    model: Any, new: Any, *, covariates: Any = None, positions: Any = None
) -> pd.DataFrame:
    """Say for each cluster of a model whether it replicates in new samples.

    The samples are assigned by `predict`. A cluster replicates if its new members are each other's
    neighbours more than in one Gaussian cloud with the cohort's covariance, and if their mean
    resembles the fitted one. Beyond about 1,000 samples, a random part is tested. Of tissue
    domains, one sample of each patch of neighbours is tested. See docs/study.md.

    Parameters
    ----------
    model : a fitted or loaded viewfuse estimator that has `predict`
        For a cohort on another scale, give ``model.aligned_to(new)``.
    new : what `predict` takes
        Samples that were in the fit are left out, with a warning.
    covariates : DataFrame, optional
        Those of the new samples, if the model was adjusted.
    positions : array or DataFrame, optional
        Those of the new samples, for a model of domains. By default, those that `new` holds.

    Returns
    -------
    DataFrame
        A row per cluster, with any `name`, `replicated`, and the `reason` if not. The `verdict` is
        "replicates", "does not replicate" or "cannot tell". `n_samples` and `share` count its new
        members, beside its `fitted_share`; `outlier_share` of them are like no cluster.
        `in_group_proportion` is the share whose nearest neighbour is a member (Kapp and Tibshirani,
        2007). `cohesion` is the same for neighbourhoods of 30% of the cluster's size, from 0
        (chance) to 1; `p_value` and `q_value` compare it with `shuffled_cohesion`, which is that of
        a part of one cloud. `distinct` is AutoCluster's `distinct_`. `correlation` is that of the
        new and the fitted mean. It is NaN for a model of graphs alone, and for a file of format
        version 1.
    """
    if not isinstance(model, MultiViewClusterer):
        raise InputError(f"validate needs a viewfuse model, not a {type(model).__name__}.")
    check_is_fitted(model, "view_weights_")
    require_predict(model, "The model is")
    data = as_fitted(new, model.preprocessor_.schemas).with_labels(None)
    data = data if positions is None else data.with_positions(positions)
    model, covariates = for_cohort(model, data, covariates)
    assigned = assign(model, data, covariates)
    is_new = new_samples(model, data, assigned["cluster"].to_numpy(), covariates)
    return replication(model, data, assigned, covariates, is_new)


def require_predict(model: Any, subject: str) -> None:
    """Refuse a method that only labels the samples of its fit."""
    if not hasattr(model, "predict"):
        raise InputError(
            f"{subject} a {type(model).__name__}, which cannot place new samples. Cluster the old "
            "and the new samples together."
        )


def for_cohort(model: Any, data: Views, covariates: Any) -> tuple[Any, pd.DataFrame | None]:
    """A model that has learned the cohort's batches, and the covariates in the samples' order."""
    if covariates is None:
        return model, None
    covariates = matched_frame(covariates, data.sample_ids)
    preprocessor = admit(model.preprocessor_, data, covariates).preprocessor
    return model.with_preprocessor(preprocessor), covariates


def assign(model: Any, data: Views, covariates: pd.DataFrame | None) -> pd.DataFrame:
    """The columns of ``labels.csv`` for new samples, as far as the model has them."""
    if hasattr(model, "levels_"):
        return model.predict_table(data, covariates=covariates)
    labels, confidence, outliers = model.predict(data, covariates=covariates), None, None
    with collected_warnings():
        if hasattr(model, "predict_confidence"):
            confidence = model.predict_confidence(data, covariates=covariates)
        if model.preprocessor_.profiles is not None and (labels != NO_CLUSTER).any():
            preprocessor, admitted, _, has_data = admit(model.preprocessor_, data, covariates)
            outliers = map_samples(partial(_outliers, preprocessor), admitted)
            outliers = with_blank_rows(outliers, has_data, False)
    names = model.cluster_names_ if has_names(model) else None
    return sample_table(labels, confidence, outliers=outliers, names=names)


def _outliers(preprocessor: Preprocessor, data: Views) -> np.ndarray:
    assert preprocessor.profiles is not None
    return preprocessor.profiles.outliers(preprocessor.scale(data))


def replication(
    model: Any,
    data: Views,
    assigned: pd.DataFrame,
    covariates: pd.DataFrame | None,
    is_new: np.ndarray,
) -> pd.DataFrame:
    """The table of `validate`, for those of the samples that `assign` has placed that are new."""
    model, is_placed = clustered(model), assigned["cluster"].to_numpy() != NO_CLUSTER
    if not is_placed.any():
        raise InputError(
            "No new sample has data in any of the views in use "
            f"({', '.join(model.preprocessor_.used_names)}). Give one of these views."
        )
    counted = is_placed & is_new
    assigned = assigned if counted.all() else assigned[counted]
    labels, fitted = assigned["cluster"].to_numpy(), np.bincount(model.labels_)
    sizes, rng = np.bincount(labels, minlength=len(fitted)), np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "n_samples": sizes,
            "share": sizes / max(len(labels), 1),
            "fitted_share": fitted / fitted.sum(),
        },
        pd.RangeIndex(len(fitted), name="cluster"),
    )
    flags = assigned.get("outlier", pd.Series(np.nan, assigned.index))
    table["outlier_share"] = flags.groupby(labels).mean()

    size = np.clip(_MAX_CELLS // data.shape[1], _MIN_ROWS, _MAX_ROWS)
    size = max(size, (_PER_CLUSTER + 5) * len(fitted))
    views: list[ScaledMatrix] = []
    tissue = model.preprocessor_.tissue
    if len(labels) and tissue is not None:
        views, rows = _one_of_each_patch(model, data, covariates, counted, size)
        labels = labels[rows]
    elif len(labels):
        rows = np.sort(random_rows(len(labels), size, rng, groups=labels, per_group=_PER_CLUSTER))
        labels, rows = labels[rows], rows if counted.all() else np.flatnonzero(counted)[rows]
        facts = None if covariates is None else covariates.iloc[rows]
        views, distinct = _distinct_samples(model, data[rows], facts)
        labels = labels[distinct]
    with stage("Testing whether the clusters replicate"):
        weights = model.view_weights_[model.preprocessor_.in_use]
        table = table.join(cohesion_table(views, weights, labels, len(fitted), rng))
    table["q_value"] = stats.false_discovery_control(table["p_value"].fillna(1))
    profiles, table["correlation"], least = model.preprocessor_.profiles, np.nan, MIN_CORRELATION
    if profiles is not None and len(fitted) > 1 and views:
        table["correlation"] = profiles.correlations(views, labels, fitted)
        n_features = sum(views[v].shape[1] for v in profiles.used if views[v].observed.any())
        least = np.clip(_CHANCE_CORRELATION / np.sqrt(n_features or 1), least, NARROW_CORRELATION)
    if hasattr(model, "distinct_"):
        table["distinct"] = model.distinct_
    n_tested = np.bincount(labels, minlength=len(fitted))
    verdicts, reasons = _verdicts(table, n_tested, least, tissue.patch_size if tissue else 1)
    table.insert(0, "replicated", verdicts == REPLICATES)
    if has_names(model):
        table.insert(0, "name", np.array(model.cluster_names_, dtype=object))
    return table.assign(reason=reasons, verdict=verdicts)


def _verdicts(
    table: pd.DataFrame, n_tested: np.ndarray, min_correlation: float, patch_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's verdict and its reason, by the first rule that applies."""
    null, n_cohort = table["shuffled_cohesion"], table["n_samples"].sum()
    gain = (table["cohesion"] - null) / (1 - null)
    is_loose = ~((table["q_value"] < MAX_Q) & (gain >= MIN_GAIN))
    is_strays = (table["share"] < _RARE_SHARE * table["fitted_share"]) & (gain < RARE_GAIN)
    is_unlike = table["correlation"] < min_correlation
    n_possible = np.maximum(table["n_samples"], table["fitted_share"] * n_cohort)
    is_small = n_possible < _MIN_SAMPLES_TO_FAIL * patch_size
    too_few = "too few samples" + " that are not neighbours" * (patch_size > 1)
    in_continuum = ~table.get("distinct", pd.Series(True, table.index))
    rules = [
        (n_cohort == 0, UNKNOWN, "all samples were in the fit"),
        ((table["outlier_share"] > 0.5) & (n_tested >= MIN_MEMBERS), FAILS, "mostly outliers"),
        (n_tested.sum() < FEWEST_TO_JUDGE, UNKNOWN, too_few),
        (is_small & (is_loose | is_strays | is_unlike), UNKNOWN, too_few),
        (table["n_samples"] < MIN_MEMBERS, FAILS, "absent from the cohort"),
        (n_tested < MIN_MEMBERS, UNKNOWN, too_few),
        (n_tested > n_tested.sum() - MIN_MEMBERS, UNKNOWN, "no other cluster to compare with"),
        (is_unlike, FAILS, "unlike its fitted mean"),
        (is_strays, FAILS, "a few strays from other clusters"),
        (is_loose & in_continuum, UNKNOWN, "part of a continuum, which any cloud also has"),
        (is_loose, FAILS, "no more cohesive than a part of one cloud"),
    ]
    applies, verdicts, reasons = zip(*rules, strict=True)
    masks = [np.broadcast_to(x, len(table)) for x in applies]
    return np.select(masks, verdicts, REPLICATES), np.select(masks, reasons, "")


def _one_of_each_patch(
    model: Any, data: Views, covariates: Any, counted: np.ndarray, most: int
) -> tuple[list[ScaledMatrix], np.ndarray]:
    """Samples too far apart to share a niche, in a random order, and their rows in `counted`."""
    with collected_warnings():
        preprocessor, admitted, _, has_data = admit(model.preprocessor_, data, covariates)
        rows = np.flatnonzero(counted[has_data])
        assert preprocessor.tissue is not None and admitted.positions is not None
        step = max(preprocessor.tissue.patch_size, math.ceil(len(rows) / most))
        order = lay_out(admitted.positions.iloc[rows]).order
        chosen = np.random.default_rng(0).permutation(order[::step])
        return preprocessor.scale(admitted[rows[chosen]]), chosen


def _distinct_samples(
    model: Any, data: Views, covariates: Any
) -> tuple[list[ScaledMatrix], np.ndarray]:
    """One of each distinct sample as the method sees it, and its row. Their hashes order them."""
    with collected_warnings():
        preprocessor, admitted, *_ = admit(model.preprocessor_, data, covariates)
        rows = np.unique(row_identities(admitted), return_index=True)[1]
        return [view[rows] for view in preprocessor.scale(admitted)], rows
