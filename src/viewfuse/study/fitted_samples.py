"""Which samples of a cohort were in a model's fit, and so say nothing of whether it replicates."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.base.results import clustered, fitted_hashes
from viewfuse.errors import collected_warnings, examples, warn
from viewfuse.preprocessing.admission import admit
from viewfuse.preprocessing.blanks import NO_CLUSTER
from viewfuse.views import Views

MOST_CHECKED = 1000
# Below this many shared IDs, their labels can neither confirm nor refute them.
_FEWEST_TO_COMPARE = 10
# The samples of a fit get their labels again at least this often.
MIN_AGREEMENT = 0.8
# Serial sections have the same barcodes and much the same domains, so of those it takes more.
_MIN_TISSUE_AGREEMENT = 0.99
# Labels that come in runs, or in cycles up to this length, agree between different cohorts too.
_LONGEST_CYCLE = 50
# So agreement counts only if this share of the labels differs under every such shift of the rows.
_MIN_DISORDER = 0.2
# IDs count samples if their numbers stay below this, or below ten times the number of samples.
_LARGEST_COUNT = 10_000


def new_samples(
    model: Any, data: Views, labels: np.ndarray, covariates: pd.DataFrame | None
) -> np.ndarray:
    """Whether each sample is new to the model, given its predicted label. Warns of the others.

    An ID that is in the fit marks a sample of the fit. But row numbers and IDs such as S1, S2, …
    recur in any cohort, so these count only if the samples' values or labels bear them out.
    """
    model, is_new = clustered(model), np.ones(len(data), bool)
    if data.has_ids != (model.sample_ids_.dtype == object):
        return is_new
    shared = _among(data.sample_ids, model.sample_ids_) & (labels != NO_CLUSTER)
    if not (count := int(shared.sum())):
        return is_new
    rows = np.flatnonzero(shared)[:: math.ceil(count / MOST_CHECKED)].copy()
    facts = None if covariates is None else covariates.iloc[rows]
    named = f"{count:,} of the {len(data):,} samples"
    some = examples(data.sample_ids[rows])
    if model.preprocessor_.tissue is None:
        are_fitted = _are_the_same(model, data[rows], labels[rows], facts)
    else:
        are_fitted = is_fitted_tissue(model, data, labels, covariates)
    if are_fitted:
        warn(f"{named} were in the fit ({some}), and are left out of the tests of its clusters.")
        return ~shared
    if data.has_ids:
        warn(
            f"{named} have an ID of the fit ({some}), but nothing else shows them to be the same "
            "samples, so they are tested as new ones. If they were in the fit, remove them."
        )
    return is_new


def is_fitted_tissue(model: Any, data: Views, labels: np.ndarray, covariates: Any) -> bool:
    """Whether the samples that have an ID of a fit of domains are its samples.

    All of `data` is looked at together, since a sample's niche depends on its neighbours.
    """
    fitted = pd.Series(model.labels_, model.sample_ids_).groupby(level=0).first()
    before = fitted.reindex(data.sample_ids, fill_value=NO_CLUSTER).to_numpy()
    shared = (before != NO_CLUSTER) & (labels != NO_CLUSTER)
    if not shared.any() or np.mean(labels[shared] == before[shared]) < _MIN_TISSUE_AGREEMENT:
        return False
    return not len(fitted_hashes(model)) or _have_fitted_values(model, data, covariates, shared)


def _among(ids: np.ndarray, others: np.ndarray) -> np.ndarray:
    # NumPy compares text pair by pair, and pandas needs far more memory for row numbers.
    return pd.Index(ids).isin(others) if ids.dtype == object else np.isin(ids, others)


def _are_the_same(model: Any, part: Views, labels: np.ndarray, covariates: Any) -> bool:
    found = np.flatnonzero(_among(model.sample_ids_, part.sample_ids))
    places = pd.Series(found, model.sample_ids_[found]).groupby(level=0).first()
    places = places[part.sample_ids].to_numpy()
    agreement = np.mean(labels == model.labels_[places])
    is_few = len(labels) < _FEWEST_TO_COMPARE
    if part.has_ids and not _only_count(model.sample_ids_):
        return bool(is_few or agreement >= MIN_AGREEMENT)
    if agreement < MIN_AGREEMENT:
        return False
    if _have_fitted_values(model, part, covariates):
        return True
    shifts = np.arange(1, min(_LONGEST_CYCLE, len(model.labels_) - 1) + 1)
    shifted = model.labels_[(places + shifts[:, None]) % len(model.labels_)]
    by_order = np.mean(labels == shifted, axis=1).max()
    return bool(not is_few and 1 - by_order > max(4 * (1 - agreement), _MIN_DISORDER))


def _only_count(ids: np.ndarray) -> bool:
    """Whether the IDs are a few stems with small numbers, as S1, ctrl_2 and the well B07 are."""
    some = ids[:MOST_CHECKED]
    stems = {re.sub(r"\d+", "0", name) for name in some}
    largest = max((float(x) for name in some for x in re.findall(r"\d+", name)), default=0)
    return len(stems) <= len(some) / 2 and largest < max(_LARGEST_COUNT, 10 * len(ids))


def _have_fitted_values(
    model: Any, part: Views, covariates: Any, among: np.ndarray | None = None
) -> bool:
    """Whether the model remembers the values of these samples, as AutoCluster does of a few."""
    if not len(hashes := fitted_hashes(model)):
        return False
    with collected_warnings():
        preprocessor, admitted, _, has_data = admit(model.preprocessor_, part, covariates)
    is_known = np.isin(preprocessor.identities(admitted), hashes)
    return bool((is_known if among is None else is_known[among[has_data]]).mean() >= MIN_AGREEMENT)
