"""What a model does to samples before its method sees them, the same in `fit` and `predict`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.core.duplicates import row_hashes
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import InputError, collected_warnings, examples, warn
from viewfuse.preprocessing.cohorts import COHORT, cohort_views, with_cohorts
from viewfuse.preprocessing.covariates.confounding import warn_if_clusters_follow
from viewfuse.preprocessing.covariates.correction import Correction
from viewfuse.preprocessing.covariates.encoding import (
    Covariate,
    describe,
    encode_known,
    warn_of_gaps,
)
from viewfuse.preprocessing.covariates.learn import learn_correction
from viewfuse.preprocessing.discrete import fit_scalers
from viewfuse.preprocessing.graph_views import check_graph
from viewfuse.preprocessing.mean_profiles import Profiles, learn_profiles, profiled_rows
from viewfuse.preprocessing.placeholders import PlaceholderLimits, screen_placeholders
from viewfuse.preprocessing.samples import Samples, covariates_of, niches_of
from viewfuse.preprocessing.scaler import Scaler
from viewfuse.preprocessing.schema import ViewSchema
from viewfuse.preprocessing.screening import warn_of_unrelated_views
from viewfuse.preprocessing.streaming import row_identities
from viewfuse.preprocessing.tissue.adjacency import lay_out
from viewfuse.preprocessing.tissue.learn import learn_tissue
from viewfuse.preprocessing.tissue.smoothing import Tissue
from viewfuse.preprocessing.wild import find_wild, learn_wild, without_wild
from viewfuse.views import Views
from viewfuse.views.wild_cells import Limits


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Screens, scales and corrects samples. A step that learns something returns a new one.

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

    @classmethod
    def of(cls, method: str, data: Views, in_use: list[int], **fields: Any) -> "Preprocessor":
        """One that has learned nothing yet, and acts as in a default fit but for the `fields`."""
        schemas, recipes = [ViewSchema.of(view) for view in data.views], ["auto"] * len(in_use)
        return replace(
            cls(method, schemas, in_use, recipes, True, PlaceholderLimits(), []), **fields
        )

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
        used = self.screen(data.with_views(data.views[v] for v in self.in_use))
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

    def screen(self, used: Views) -> Views:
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
            return self.scale_and_correct(data)
        niches = self.tissue.views(niches_of(data), data.observed)
        return [
            niches[v] if v in niches else self.scalers[v].transform(view)
            for v, view in enumerate(data.views)
        ]

    def scale_and_correct(self, data: Views) -> list[ScaledMatrix]:
        """The views scaled and corrected, but not smoothed."""
        views = self.scale_features(data)
        return self.correction.apply(views, covariates_of(data)) if self.correction else views

    def scale_features(self, data: Views) -> list[ScaledMatrix]:
        """The views scaled but not corrected, so that their columns are still the features."""
        return [s.transform(view) for s, view in zip(self.scalers, data.views, strict=True)]

    def scale_quietly(self, data: Views) -> list[ScaledMatrix]:
        """`scale`, for samples about which all that there is to report has been reported."""
        with collected_warnings():
            return self.scale(data)

    def identities(self, data: Views) -> np.ndarray:
        """A hash of each sample's values, its niche, and its covariates that have an effect."""
        hashes = row_identities(data)
        if self.tissue is not None:
            hashes = hashes + row_hashes(niches_of(data))
        if self.correction is None:
            return hashes
        return hashes + row_hashes(covariates_of(data)[:, self.correction.design.columns])
