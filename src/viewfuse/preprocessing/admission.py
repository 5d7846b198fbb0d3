"""Bring new samples into the form in which a fitted method saw its own."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import InputError, collected_warnings, examples, warn
from viewfuse.preprocessing.alignment import (
    ALIGN,
    CENTERED,
    aligned_scaler,
    checked_rows,
    scale_fault,
)
from viewfuse.preprocessing.blanks import has_any_view, has_place
from viewfuse.preprocessing.covariates.encoding import (
    encode_known,
    matched_frame,
    warn_of_gaps,
    with_new_levels,
)
from viewfuse.preprocessing.covariates.new_batches import extend_correction
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.preprocessing.samples import Samples, covariates_of
from viewfuse.preprocessing.schema import as_fitted, match_schema, take_columns
from viewfuse.preprocessing.tissue.adjacency import lay_out
from viewfuse.preprocessing.tissue.smoothing import all_scores
from viewfuse.preprocessing.wild import learn_wild
from viewfuse.views import View, Views


class Admitted(NamedTuple):
    """New samples as the method is to see them, and a `preprocessor` that knows their batches.

    `sample_ids` and `has_data` cover all the samples that were given. `data` lacks the blank ones,
    and is of no use if all are blank.
    """

    preprocessor: Preprocessor
    data: Views
    sample_ids: np.ndarray
    has_data: np.ndarray


def admit(fitted: Preprocessor, X: Any, covariates: Any = None, positions: Any = None) -> Admitted:
    """New samples with the views, columns, covariates and niches that the method saw."""
    data = as_fitted(X, fitted.schemas)
    if positions is not None:
        data = data.with_positions(positions)
    if fitted.tissue is None and positions is not None:
        raise InputError("The model was fitted without positions, so it takes none.")
    if fitted.tissue is not None and data.positions is None:
        raise InputError(
            "The model finds tissue domains, so it needs the positions of the new samples too: "
            "`--positions X,Y` / positions=frame."
        )
    found = _match(fitted, data, has_place(data) if fitted.tissue else True)
    if not found.has_data.any():
        return found
    if covariates is not None and fitted.given_covariates:
        covariates = matched_frame(covariates, found.sample_ids)[found.has_data]
    preprocessor, data = _for_batches(fitted, found.data, covariates)
    return found._replace(preprocessor=preprocessor, data=_with_niches(preprocessor, data))


def aligned(fitted: Preprocessor, X: Any) -> Preprocessor:
    """Learn the scaling anew, from a cohort that was standardised on its own."""
    # The limits of the fit say nothing of values on another scale.
    views = _match(replace(fitted, limits={}), X).data
    limits, views = learn_wild(views, fitted.limits)
    pairs = zip(fitted.scalers, views.views, strict=True)
    return replace(fitted, scalers=[aligned_scaler(*pair) for pair in pairs], limits=limits)


def warn_of_other_scales(fitted: Preprocessor, data: Views) -> None:
    """Check a few of the admitted samples for other units or another normalisation."""
    part = data[checked_rows(data)]
    for v, (scaler, view) in enumerate(zip(fitted.scalers, part.views, strict=False)):
        if not (fault := scale_fault(scaler, view, has_profiles=fitted.profiles is not None)):
            continue
        # Samples of one cluster, or of a batch that is corrected for, may look odd as a whole.
        profiles = None if fault == CENTERED else fitted.profiles
        if profiles and profiles.explains(fitted.scale_quietly(part), v):
            continue
        warn(
            f"{view.title} seems to be on another scale than the fitted samples: {fault}. Its "
            "clusters then cannot be trusted. Give values in the units of the fit and "
            f"transformed as those were, or align the cohort with {ALIGN}."
        )


def _with_niches(fitted: Preprocessor, data: Views) -> Views:
    if fitted.tissue is None:
        return data
    views, patterns = fitted.scale_and_correct(data), fitted.tissue.patterns
    scores = np.hstack([all_scores(pattern, views[pattern.position]) for pattern in patterns])
    observed = data.observed[:, [pattern.position for pattern in patterns]]
    niches = fitted.tissue.niches(scores, observed, lay_out(data.positions))[1]
    return Samples(data, covariates_of(data), niches)


def _match(fitted: Preprocessor, X: Any, is_placed: np.ndarray | bool = True) -> Admitted:
    """The screened views in use. A sample counts as blank unless it `is_placed` in the tissue."""
    data = match_schema(as_fitted(X, fitted.schemas), fitted.schemas, fitted.method)
    used = data.with_views(_without_blank_columns(fitted, data.views[v]) for v in fitted.in_use)
    has_data = has_any_view(used.observed) & is_placed
    if has_data.any():
        used = fitted.screen(used if has_data.all() else used.take(np.flatnonzero(has_data)))
    return Admitted(fitted, used, data.sample_ids, has_data)


def _without_blank_columns(fitted: Preprocessor, view: View) -> View:
    """A graph view without its links to the samples that had no data in the fit."""
    if view.kind != "graph" or fitted.blank_rows is None or view.feature_names is None:
        return view
    columns = np.delete(np.arange(view.n_features), fitted.blank_rows)
    names = view.feature_names[columns]
    return replace(view, values=take_columns(view, columns, 0.0), feature_names=names)


def _for_batches(fitted: Preprocessor, data: Views, covariates: Any) -> tuple[Preprocessor, Views]:
    """A preprocessor that knows the samples' batches, and the samples with their covariates."""
    if fitted.correction is None:
        if covariates is not None:
            _check_unused(fitted, covariates, data)
        return fitted, data
    design = fitted.correction.design
    names = [covariate.name for covariate in design.covariates]
    frame = None if covariates is None else matched_frame(covariates, data.sample_ids)
    frame = fitted.with_cohorts(frame, data)
    if absent := [name for name in names if frame is None or name not in frame]:
        raise InputError(
            f"The model was adjusted for {examples(absent, 10)}, so it needs the same of the "
            "new samples: `--metadata FILE` / covariates=frame. A batch may be a new one."
        )
    assert frame is not None
    extended = [with_new_levels(c, frame[c.name]) for c in design.covariates]
    table = np.zeros((len(data), len(fitted.covariates)))
    table[:, design.columns] = encode_known(frame, extended)
    if fitted.correction.scatter is None and np.isnan(table).any():
        raise InputError(
            f"Some samples have no value for {examples(names, 10)}, which a model of release "
            "0.1.0 cannot estimate. Give the values, or fit the model again."
        )
    warn_of_gaps(frame[names])

    def scaled() -> list[ScaledMatrix]:
        # The prediction scales the samples again, and reports what there is to report.
        with collected_warnings():
            return fitted.scale_features(data)

    correction = extend_correction(fitted.correction, data, scaled, extended, table)
    return replace(fitted, correction=correction), Samples(data, table)


def _check_unused(fitted: Preprocessor, covariates: Any, data: Views) -> None:
    """Tell the user if the model can do nothing with the covariates of the new samples."""
    way_out = f"To align a new cohort as a whole, use {ALIGN}."
    if not fitted.given_covariates:
        raise InputError(f"The model was fitted without covariates, so it takes none. {way_out}")
    frame = matched_frame(covariates, data.sample_ids)
    for known in fitted.covariates:
        if known.name in frame and with_new_levels(known, frame[known.name]) != known:
            warn(
                f"The covariate {known.name!r} had no effect in the fit, so its new values are "
                f"taken to have none either. {way_out}"
            )
