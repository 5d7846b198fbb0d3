"""What a model does to samples before its method sees them, the same in `fit` and `predict`."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viewfuse.core.duplicates import row_hashes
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
from viewfuse.preprocessing.cohorts import COHORT, cohort_views, with_cohorts
from viewfuse.preprocessing.covariates.confounding import warn_if_clusters_follow
from viewfuse.preprocessing.covariates.correction import Correction
from viewfuse.preprocessing.covariates.encoding import (
    Covariate,
    describe,
    encode_known,
    matched_frame,
    warn_of_gaps,
    with_new_levels,
)
from viewfuse.preprocessing.covariates.learn import extend_correction, learn_correction
from viewfuse.preprocessing.discrete import fit_scalers
from viewfuse.preprocessing.graph_views import check_graph
from viewfuse.preprocessing.mean_profiles import Profiles, learn_profiles, profiled_rows
from viewfuse.preprocessing.placeholders import PlaceholderLimits, screen_placeholders
from viewfuse.preprocessing.samples import Samples, covariates_of, niches_of
from viewfuse.preprocessing.scaler import Scaler
from viewfuse.preprocessing.schema import ViewSchema, as_fitted, match_schema, take_columns
from viewfuse.preprocessing.screening import warn_of_unrelated_views
from viewfuse.preprocessing.streaming import row_identities
from viewfuse.preprocessing.tissue.adjacency import lay_out
from viewfuse.preprocessing.tissue.learn import learn_tissue
from viewfuse.preprocessing.tissue.smoothing import Tissue, all_scores
from viewfuse.preprocessing.wild import find_wild, learn_wild, without_wild
from viewfuse.views import View, Views
from viewfuse.views.wild_cells import Limits


class Admitted(NamedTuple):
    """New samples as the method is to see them, and a `preprocessor` that knows their batches.

    `sample_ids` and `has_data` cover all the samples that were given. `data` lacks the blank ones,
    and is of no use if all are blank.
    """

    preprocessor: "Preprocessor"
    data: Views
    sample_ids: np.ndarray
    has_data: np.ndarray


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Matches, screens and scales samples. A step that learns something returns a new one.

    Attributes
    ----------
    method : str
        The estimator's name, for messages.
    schemas : list of ViewSchema
        All the views that the fit was given.
    in_use : list of int
        Those that the method sees, in the order in which it sees them.
    recipes, scalers : list
        For each view in use, the scaling that was asked for and the one that was learned.
    covariates : list of Covariate
        All that the fit was given.
    correction : Correction or None
        What removes them, if any has an effect.
    profiles : Profiles or None
        What the clusters were like, to compare new samples with. No label depends on it.
    blank_rows : ndarray or None
        The samples of the fit that had no data, if there were any. No graph links to them.
    cohorts : list of int
        If cohorts have views of their own, the place of one for each. The last covariate is then
        the cohort, which the samples show by themselves.
    limits : dict
        By the place of a view in use, the limits beyond which its cells are wild.
    tissue : Tissue or None
        If the clusters are domains, what turns the scaled views into the samples' niches.
    """

    method: str
    schemas: list[ViewSchema]
    in_use: list[int]
    recipes: list[str]
    takes_missing_views: bool
    placeholders: PlaceholderLimits
    scalers: list[Scaler]
    covariates: list[Covariate] = field(default_factory=list)
    correction: Correction | None = None
    profiles: Profiles | None = None
    blank_rows: np.ndarray | None = None
    cohorts: list[int] = field(default_factory=list)
    limits: dict[int, Limits] = field(default_factory=dict)
    tissue: Tissue | None = None

    @property
    def used_names(self) -> list[str]:
        """The names of the views in use."""
        return [self.schemas[v].name for v in self.in_use]

    @property
    def given_covariates(self) -> list[Covariate]:
        """The covariates that the user gave."""
        return self.covariates[: -1 if self.cohorts else None]

    @property
    def removed_names(self) -> list[str]:
        """Those of them that have an effect, and that new samples therefore need."""
        removed = self.correction.design.covariates if self.correction else []
        return [covariate.name for covariate in removed if covariate.name != COHORT]

    def with_cohorts(self, covariates: pd.DataFrame | None, data: Views) -> pd.DataFrame | None:
        """The given covariates of samples with the views in use, and their cohort if it counts."""
        return with_cohorts(covariates, data, self.cohorts) if self.cohorts else covariates

    def start_fit(
        self, data: Views, covariates: pd.DataFrame | None
    ) -> tuple["Preprocessor", Views]:
        """Learn what the covariates are, and give the screened views in use, which carry them."""
        used = self._screen(data.with_views(data.views[v] for v in self.in_use))
        warn_of_unrelated_views(used)
        if cohorts := cohort_views(used, covariates) if "auto" in self.recipes else []:
            covariates = with_cohorts(covariates, used, cohorts)
            warn(
                f"No sample has two of the views {examples(used.names[v] for v in cohorts)}, so "
                "they are taken to mark cohorts, which the shared views are adjusted for."
            )
        described = [] if covariates is None else describe(covariates)
        if covariates is not None:
            warn_of_gaps(covariates)
            used = Samples(used, encode_known(covariates, described))
        automatic = [v for v, recipe in enumerate(self.recipes) if recipe == "auto"]
        limits, used = learn_wild(used, automatic)
        return replace(self, covariates=described, cohorts=cohorts, limits=limits), used

    def fit_scale(
        self, data: Views, n_clusters: int
    ) -> tuple["Preprocessor", list[ScaledMatrix], pd.DataFrame | None]:
        """Learn and apply the scaling and correction. Also returns each covariate's evidence."""
        fitted = fit_scalers(data.views, self.recipes)
        scalers, views = [scaler for scaler, _ in fitted], [matrix for _, matrix in fitted]
        if not self.covariates:
            return replace(self, scalers=scalers), views, None
        table = covariates_of(data)
        correction, evidence = learn_correction(
            data, views, scalers, self.covariates, table, n_clusters
        )
        views = correction.apply(views, table) if correction else views
        return replace(self, scalers=scalers, correction=correction), views, evidence

    def fit_tissue(
        self, data: Views, views: list[ScaledMatrix]
    ) -> tuple["Preprocessor", Views, list[int]]:
        """Learn the smoothing from the result of `fit_scale`.

        Also returns the samples with their niches, and the places of the views without a pattern.
        """
        tables = {v: views[v] for v, view in enumerate(data.views) if view.kind != "graph"}
        if not tables:
            raise InputError("Domains need a view of measurements or cell types, not only graphs.")
        layout = lay_out(data.positions)
        tissue, niches, patternless = learn_tissue(
            tables, self.scalers, data.observed[:, list(tables)], layout
        )
        patches = np.empty(len(data), np.intp)
        patches[layout.order] = np.arange(len(data)) // tissue.patch_size
        samples = Samples(data, covariates_of(data), niches, patches)
        return replace(self, tissue=tissue), samples, patternless

    def with_profiles(self, data: Views, labels: np.ndarray, weights: np.ndarray) -> "Preprocessor":
        """Learn what the clusters of these samples are like, given the weights of the views."""
        rows = profiled_rows(labels, data.shape[1])
        part = data if len(rows) == len(data) and not data.is_stored else data[rows]
        weights = np.asarray(weights) * [view.kind != "graph" for view in data.views]
        return replace(
            self, profiles=learn_profiles(self.scale_quietly(part), labels[rows], weights)
        )

    def warn_of_confounding(self, data: Views, labels: np.ndarray) -> None:
        """Check whether the fitted clusters follow a covariate that was removed."""
        for at in [] if self.correction is None else self.correction.design.columns:
            warn_if_clusters_follow(self.covariates[at], covariates_of(data)[:, at], labels)

    def aligned_to(self, X: Any) -> "Preprocessor":
        """Learn the scaling anew, from a cohort that was standardised on its own."""
        # The limits of the fit say nothing of values on another scale.
        views = replace(self, limits={})._match(X).data
        limits, views = learn_wild(views, self.limits)
        pairs = zip(self.scalers, views.views, strict=True)
        return replace(self, scalers=[aligned_scaler(*pair) for pair in pairs], limits=limits)

    def admit(self, X: Any, covariates: Any = None, positions: Any = None) -> Admitted:
        """New samples with the views, columns, covariates and niches that the method saw."""
        data = as_fitted(X, self.schemas)
        if positions is not None:
            data = data.with_positions(positions)
        if self.tissue is None and positions is not None:
            raise InputError("The model was fitted without positions, so it takes none.")
        if self.tissue is not None and data.positions is None:
            raise InputError(
                "The model finds tissue domains, so it needs the positions of the new samples too: "
                "`--positions X,Y` / positions=frame."
            )
        found = self._match(data, has_place(data) if self.tissue else True)
        if not found.has_data.any():
            return found
        if covariates is not None and self.given_covariates:
            covariates = matched_frame(covariates, found.sample_ids)[found.has_data]
        preprocessor, data = self._for_batches(found.data, covariates)
        return found._replace(preprocessor=preprocessor, data=preprocessor._with_niches(data))

    def _with_niches(self, data: Views) -> Views:
        if self.tissue is None:
            return data
        views, patterns = self._corrected(data), self.tissue.patterns
        scores = np.hstack([all_scores(pattern, views[pattern.position]) for pattern in patterns])
        observed = data.observed[:, [pattern.position for pattern in patterns]]
        niches = self.tissue.niches(scores, observed, lay_out(data.positions))[1]
        return Samples(data, covariates_of(data), niches)

    def _match(self, X: Any, is_placed: np.ndarray | bool = True) -> Admitted:
        data = match_schema(as_fitted(X, self.schemas), self.schemas, self.method)
        used = data.with_views(self._without_blank_columns(data.views[v]) for v in self.in_use)
        has_data = has_any_view(used.observed) & is_placed
        if has_data.any():
            used = self._screen(used if has_data.all() else used.take(np.flatnonzero(has_data)))
        return Admitted(self, used, data.sample_ids, has_data)

    def _without_blank_columns(self, view: View) -> View:
        if view.kind != "graph" or self.blank_rows is None or view.feature_names is None:
            return view
        columns = np.delete(np.arange(view.n_features), self.blank_rows)
        names = view.feature_names[columns]
        return replace(view, values=take_columns(view, columns, 0.0), feature_names=names)

    def _screen(self, used: Views) -> Views:
        """The views in use, once it is clear that the method can take them."""
        if not self.takes_missing_views and not used.observed.all():
            view = next(view for view in used.views if not view.observed.all())
            raise InputError(
                f"{view.title} is missing for {np.sum(~view.observed):,} sample(s), and "
                f"{self.method} needs every view of every sample. Use AutoCluster, MAGIC "
                "or SDSNE, or keep only the complete samples."
            )
        for view, recipe in zip(used.views, self.recipes, strict=True):
            if view.kind == "graph" and recipe == "auto":
                check_graph(view)
        # The papers' recipes take the numbers as they stand.
        if "auto" not in self.recipes:
            return used
        used = screen_placeholders(used, self.placeholders, can_blank=self.takes_missing_views)
        views = list(used.views)
        for v, limits in self.limits.items():
            if views[v].observed.any():
                cells = find_wild(views[v], limits)
                views[v] = without_wild(views[v], limits, cells, used.sample_ids)
        return used.with_views(views)

    def scale(self, data: Views) -> list[ScaledMatrix]:
        """Apply the learned scaling, correction and smoothing to admitted samples."""
        if self.tissue is None:
            return self._corrected(data)
        niches = self.tissue.views(niches_of(data), data.observed)
        return [
            niches[v] if v in niches else self.scalers[v].transform(view)
            for v, view in enumerate(data.views)
        ]

    def _corrected(self, data: Views) -> list[ScaledMatrix]:
        views = self.scale_features(data)
        return self.correction.apply(views, covariates_of(data)) if self.correction else views

    def scale_features(self, data: Views) -> list[ScaledMatrix]:
        """The views scaled but not corrected, so that their columns are still the features."""
        return [s.transform(view) for s, view in zip(self.scalers, data.views, strict=True)]

    def scale_quietly(self, data: Views) -> list[ScaledMatrix]:
        """`scale`, for samples about which all that there is to report has been reported."""
        with collected_warnings():
            return self.scale(data)

    def warn_of_other_scales(self, data: Views) -> None:
        """Check a few of the admitted samples for other units or another normalisation."""
        part = data[checked_rows(data)]
        for v, (scaler, view) in enumerate(zip(self.scalers, part.views, strict=False)):
            if not (fault := scale_fault(scaler, view, is_known=self.profiles is not None)):
                continue
            # Samples of one cluster, or of a batch that is corrected for, may look odd as a whole.
            profiles = None if fault == CENTERED else self.profiles
            if profiles and profiles.explains(self.scale_quietly(part), v):
                continue
            warn(
                f"{view.title} seems to be on another scale than the fitted samples: {fault}. Its "
                "clusters then cannot be trusted. Give values in the units of the fit and "
                f"transformed as those were, or align the cohort with {ALIGN}."
            )

    def identities(self, data: Views) -> np.ndarray:
        """A hash of each sample's values, its niche, and its covariates that have an effect."""
        hashes = row_identities(data)
        if self.tissue is not None:
            hashes = hashes + row_hashes(niches_of(data))
        if self.correction is None:
            return hashes
        return hashes + row_hashes(covariates_of(data)[:, self.correction.design.columns])

    def _for_batches(self, data: Views, covariates: Any) -> tuple["Preprocessor", Views]:
        """A preprocessor that knows the samples' batches, and the samples with their covariates."""
        if self.correction is None:
            if covariates is not None:
                self._check_unused(covariates, data)
            return self, data
        design = self.correction.design
        names = [covariate.name for covariate in design.covariates]
        frame = None if covariates is None else matched_frame(covariates, data.sample_ids)
        frame = self.with_cohorts(frame, data)
        if absent := [name for name in names if frame is None or name not in frame]:
            raise InputError(
                f"The model was adjusted for {examples(absent, 10)}, so it needs the same of the "
                "new samples: `--metadata FILE` / covariates=frame. A batch may be a new one."
            )
        assert frame is not None
        extended = [with_new_levels(c, frame[c.name]) for c in design.covariates]
        table = np.zeros((len(data), len(self.covariates)))
        table[:, design.columns] = encode_known(frame, extended)
        if self.correction.scatter is None and np.isnan(table).any():
            raise InputError(
                f"Some samples have no value for {examples(names, 10)}, which a model of release "
                "0.1.0 cannot estimate. Give the values, or fit the model again."
            )
        warn_of_gaps(frame[names])

        def scaled() -> list[ScaledMatrix]:
            # The prediction scales the samples again, and reports what there is to report.
            with collected_warnings():
                return self.scale_features(data)

        correction = extend_correction(self.correction, data, scaled, extended, table)
        return replace(self, correction=correction), Samples(data, table)

    def _check_unused(self, covariates: Any, data: Views) -> None:
        way_out = f"To align a new cohort as a whole, use {ALIGN}."
        if not self.given_covariates:
            raise InputError(
                f"The model was fitted without covariates, so it takes none. {way_out}"
            )
        frame = matched_frame(covariates, data.sample_ids)
        for known in self.covariates:
            if known.name in frame and with_new_levels(known, frame[known.name]) != known:
                warn(
                    f"The covariate {known.name!r} had no effect in the fit, so its new values are "
                    f"taken to have none either. {way_out}"
                )
