"""The base class: it checks the input and keeps the books, so that a method only clusters."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from viewfuse.base.names import merge_equal, renamed, renumbered
from viewfuse.base.results import add_blank_samples, has_names, in_cluster
from viewfuse.base.settings import check_number, fixed_weights, make_rng, per_view
from viewfuse.core.device import check_device
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import InputError, warn
from viewfuse.preprocessing.admission import admit, aligned, warn_of_other_scales
from viewfuse.preprocessing.blanks import (
    NO_CLUSTER,
    has_any_view,
    has_place,
    warn_of_blanks,
    with_blank_rows,
    without_blanks,
)
from viewfuse.preprocessing.covariates.encoding import matched_frame
from viewfuse.preprocessing.graph_views import with_square_graphs
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.preprocessing.samples import covariates_of
from viewfuse.preprocessing.screening import views_in_use
from viewfuse.preprocessing.streaming import map_samples, prepare_stored
from viewfuse.preprocessing.tissue.learn import warn_of_patternless
from viewfuse.progress import stage
from viewfuse.views import Views, as_views
from viewfuse.views.convert import Widths

# What is added to a model after its fit, and must not outlast a refit.
_ADDED_LATER = (
    "_names",
    "_numbers",
    "_is_revised",
    "_is_subcluster",
    "_read_options",
    "survival_reference_",
)


class MultiViewClusterer(ClusterMixin, BaseEstimator, ABC):
    """What all estimators share.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Clusters are numbered from 0. A sample with no data in any view in use has the label -1, as
        it does in `predict`, and NaN in the results that are not whole numbers. In a graph
        method, so has a sample with no link to the bulk of the graph.
    n_clusters_ : int
    embedding_ : ndarray of shape (n_samples, n_dimensions)
    view_weights_ : ndarray of shape (n_views,)
        They sum to 1.
    view_names_ : list of str
    sample_ids_ : ndarray of shape (n_samples,)
        The ID of each row of the results, or the row numbers if the data had no IDs.
    n_features_in_ : int
        The number of columns of all views together.
    covariate_codes_ : ndarray of shape (n_samples, n_covariates)
        Each sample's level or standardised value of each covariate, to adjust the markers for.
    covariates_ : DataFrame or None
        The evidence for each covariate, and whether it was removed.
    """

    # A subclass takes the parameters `n_clusters`, `scaling`, `views` and `random_state`, and
    # `view_weights` if its weights can be fixed. It implements `_check_settings` and `_fit`.

    _takes_missing_views: ClassVar[bool] = True
    # Whether `_fit` takes views whose values are `Stored`. If not, they are loaded for it.
    _streams: ClassVar[bool] = False

    n_clusters: Any
    scaling: Any
    views: Widths
    random_state: Any
    labels_: np.ndarray
    embedding_: np.ndarray
    covariates_: pd.DataFrame | None
    _preprocessor: Preprocessor
    # A method that labels new samples stores a dataclass with all that a prediction depends on,
    # constants included. It shares no memory with the input and reads no parameter, since both
    # can change after the fit.
    _predictor: Any
    # After `relabel`: the names, and the cluster that each of the predictor's labels has joined.
    _names: list[str]
    _numbers: np.ndarray

    @abstractmethod
    def _check_settings(self) -> None:
        """Raise InputError for a parameter of the method that is out of range."""

    @abstractmethod
    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """Set `labels_`, `embedding_` and the method's own results; return the views' weights.

        `data` holds only the views in use: none is constant or has weight 0, every sample has at
        least one, and graphs are square. `weights` are the user's, summing to 1, or None.
        """

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        views: Widths = None,
        covariates: Any = None,
        positions: Any = None,
    ) -> Self:
        """Cluster the samples.

        Parameters
        ----------
        X : list or dict of tables, Views, MuData, or one matrix
            Samples are rows. A row of NaN means that the sample lacks that view.
        y : ignored
            No fit looks at labels.
        views : list of int, or dict of int by name, optional
            The widths of the views when `X` is one wide matrix, if not given to the constructor.
        covariates : DataFrame, optional
            Batches and other confounders whose effects are to be removed. Text columns are
            categories and numbers are continuous. Rows are matched by ID if both sides have IDs,
            and else by position. See docs/covariates.md.
        positions : array of two or three columns, or DataFrame, optional
            Where the samples lie. The clusters are then tissue domains: regions, in place of cell
            types. In a frame, a column of text names each sample's section. Rows are matched as
            those of `covariates` are. See docs/tissue.md.
        """
        # A copy is fitted, so that a fit that fails leaves the earlier one whole.
        draft, parameters = copy(self), self.get_params(deep=False)
        draft.__dict__.update(parameters)
        for name in _ADDED_LATER:
            draft.__dict__.pop(name, None)
        draft._check_settings()
        data = as_views(X, self.views if views is None else views).with_labels(None)
        draft._fit_views(data.with_positions(positions), covariates)
        for name in _ADDED_LATER:
            self.__dict__.pop(name, None)
        self.__dict__.update({k: v for k, v in vars(draft).items() if k not in parameters})
        return self

    def aligned_to(self, X: Any) -> Self:
        """A copy of the fitted model for a cohort that was standardised or normalised on its own.

        Its `predict` scales samples by the means and spreads of the cohort `X`, in place of those
        of the fit. That presumes that the cohort holds the groups in about the fitted shares.
        """
        return self.with_preprocessor(aligned(self.preprocessor_, X))

    def relabel(self, names: Mapping[Any, Any]) -> Self:
        """A copy of the fitted model with names for its clusters. Equal names merge.

        The keys are clusters' numbers or current names, and other clusters keep their name, which
        at first is their number. `labels_` and `predict` stay numbers from 0, which index
        `cluster_names_`. After a merge they are given anew, by size. Anchors are never merged.
        """
        called, model = renamed(self.cluster_names_, names), copy(self)
        if len(set(called)) < len(called):
            sizes = np.bincount(self.labels_[in_cluster(self)], minlength=len(called))
            numbers, called = merge_equal(called, sizes)
            model._merge(numbers)
        model._names = called
        return model

    @property
    def cluster_names_(self) -> list[str]:
        """The name of each cluster, which is its number until `relabel` gives it another."""
        numbers = range(self.labels_[in_cluster(self)].max() + 1)
        return list(self._names if has_names(self) else map(str, numbers))

    def check_settings(self, n_samples: int = sys.maxsize) -> None:
        """Raise InputError for a parameter that a fit of so many samples would refuse."""
        self._check_n_clusters(n_samples)
        self._check_settings()

    @classmethod
    def chooses_n_clusters(cls) -> bool:
        """Whether the method takes ``n_clusters="auto"``."""
        try:
            cls(n_clusters="auto")._check_n_clusters(sys.maxsize)
        except InputError:
            return False
        return True

    @property
    def takes_missing_views(self) -> bool:
        """Whether a sample may lack some of the views."""
        return self._takes_missing_views

    @property
    def preprocessor_(self) -> Preprocessor:
        """How the fitted model matches, scales and corrects samples before its method sees them."""
        if not hasattr(self, "_preprocessor"):
            check_is_fitted(self, "view_weights_")
        return self._preprocessor

    def with_preprocessor(self, preprocessor: Preprocessor) -> Self:
        """A copy of the fitted model that prepares new samples in another way."""
        model = copy(self)
        model._preprocessor = preprocessor
        return model

    @property
    def read_options_(self) -> dict[str, Any]:
        """How the command read the files of the fit, so that it reads new ones alike."""
        check_is_fitted(self, "view_weights_")
        return getattr(self, "_read_options", {})

    @read_options_.setter
    def read_options_(self, options: dict[str, Any]) -> None:
        self._read_options = options

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the features, view after view. Absent unless the fit had them all."""
        names = [schema.feature_names for schema in self.preprocessor_.schemas]
        named = [some for some in names if some is not None and some.dtype == object]
        if len(named) < len(names):
            raise AttributeError("feature_names_in_ needs a fit in which every feature has a name.")
        return np.concatenate(named)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name, with NumPy's scalars as Python's own."""
        # `labels.max() + 1` is often a uint8, whose arithmetic wraps around and which JSON refuses.
        parameters = super().get_params(deep)
        return {k: v.item() if isinstance(v, np.generic) else v for k, v in parameters.items()}

    def _fit_views(self, whole: Views, covariates: Any) -> None:
        rng, method = make_rng(self.random_state), type(self).__name__
        self._check_n_clusters(len(whole))
        frame = None if covariates is None else matched_frame(covariates, whole.sample_ids)
        if whole.is_stored:
            whole = prepare_stored(whole, method, streams=self._streams)
        whole = with_square_graphs(whole)
        weights = fixed_weights(getattr(self, "view_weights", None), whole.names)
        used, has_data = self._prepare_samples(whole, frame, views_in_use(whole, weights))
        in_use = self._preprocessor.in_use
        if weights is not None:
            weights = weights[in_use] / weights[in_use].sum()

        learned = self._fit(used, weights, rng)

        if frame is not None and self.covariates_ is None:
            raise InputError(f"{method} cannot adjust for covariates. Use AutoCluster.")
        self.covariate_codes_ = covariates_of(used)
        preprocessor = self._preprocessor
        # A graph method leaves the samples that it cannot reach in no cluster.
        labels = self.labels_
        if len(placed := np.flatnonzero(labels != NO_CLUSTER)) < len(labels):
            used, labels = used[placed], labels[placed]
        preprocessor.warn_of_confounding(used, labels)
        # `_fit` may have learned the profiles already, from rows that it had at hand.
        if hasattr(self, "_predictor") and preprocessor.scalers and preprocessor.profiles is None:
            self._preprocessor = preprocessor.with_profiles(used, labels, learned)
        self.view_weights_ = np.zeros(len(whole.views))
        self.view_weights_[in_use] = learned / np.sum(learned, dtype=np.float64)
        self.view_names_ = whole.names
        self.sample_ids_ = whole.sample_ids
        self.n_features_in_ = whole.shape[1]
        self.n_clusters_ = len(np.unique(labels))
        add_blank_samples(self, has_data)
        if self.n_clusters != "auto" and self.n_clusters_ < self.n_clusters:
            warn(
                f"Only {self.n_clusters_} of the {self.n_clusters} clusters could be told apart. "
                "The data may hold fewer distinct samples than that; ask for fewer clusters."
            )

    def _prepare_samples(
        self, whole: Views, frame: pd.DataFrame | None, in_use: list[int]
    ) -> tuple[Views, np.ndarray]:
        """Start the preprocessor. Returns the samples that `_fit` gets, and a mask of them."""
        has_data = self._samples_with_data(whole, in_use)
        data = without_blanks(whole, has_data)
        in_use = self._arrange(data, in_use)
        recipes = per_view("scaling", self.scaling, data.names, default="auto")
        self._preprocessor, used = Preprocessor.of(
            type(self).__name__,
            whole,
            in_use,
            recipes=[recipes[v] for v in in_use],
            takes_missing_views=self._takes_missing_views,
            blank_rows=None if has_data.all() else np.flatnonzero(~has_data),
        ).start_fit(data, None if frame is None else frame[has_data])
        self.covariates_ = None
        if used.positions is None:
            return used, has_data
        with stage("Smoothing the tissue"):
            views = self._scale(used)
            self._preprocessor, used, patternless = self._preprocessor.fit_tissue(used, views)
        are_all = len(patternless) == sum(view.kind != "graph" for view in used.views)
        warn_of_patternless([used.names[v] for v in patternless], are_all=are_all)
        if patternless and not are_all:
            others = np.sort(np.delete(in_use, patternless)).tolist()
            return self._prepare_samples(whole, frame, others)
        return used, has_data

    def _samples_with_data(self, data: Views, in_use: list[int]) -> np.ndarray:
        has_data = has_any_view(data.observed[:, in_use])
        if in_tissue := data.positions is not None:
            has_data = has_data & has_place(data)
        if self.n_clusters != "auto" and self.n_clusters > has_data.sum():
            raise InputError(
                f"{self.n_clusters:,} clusters were asked for, but only {has_data.sum():,} of the "
                f"{len(data):,} samples have any data. Ask for fewer clusters, or check the input."
            )
        names = [data.names[v] for v in in_use]
        warn_of_blanks(data.sample_ids, has_data, names, in_tissue=in_tissue)
        return has_data

    def _merge(self, numbers: np.ndarray) -> None:
        """Make cluster c the cluster `numbers[c]`. It must change no array in place."""
        profiles, shared = self._preprocessor.profiles, np.zeros((numbers.max() + 1, len(numbers)))
        old = self.labels_[in_cluster(self)]
        np.add.at(shared, (numbers[old], old), 1)
        self._set_clusters(self.labels_, numbers, shared, profiles.compared if profiles else [])
        self._numbers = numbers[self._numbers] if hasattr(self, "_numbers") else numbers

    def _set_clusters(
        self, labels: np.ndarray, numbers: np.ndarray, shared: np.ndarray, centers: list[np.ndarray]
    ) -> None:
        """Make `numbers[labels]` the clusters. The other two go to `Profiles.regrouped`."""
        self.labels_, self.n_clusters_ = renumbered(labels, numbers), int(numbers.max()) + 1
        self._is_revised = True
        self.__dict__.pop("survival_reference_", None)
        if (profiles := self._preprocessor.profiles) is not None:
            profiles = profiles.regrouped(shared, centers)
            self._preprocessor = replace(self._preprocessor, profiles=profiles)

    def _arrange(self, data: Views, in_use: list[int]) -> list[int]:
        """The order in which `_fit` gets the views."""
        return in_use

    def _check_n_clusters(self, n_samples: int) -> None:
        check_number("n_clusters", self.n_clusters, low=1, integer=True)
        if self.n_clusters > n_samples:
            raise InputError(
                f"{self.n_clusters:,} clusters were asked for, but there are only {n_samples:,} "
                "samples. Ask for fewer clusters, and check that samples are in rows."
            )

    def _scale(self, data: Views) -> list[ScaledMatrix]:
        """Learn and apply the scaling of the views that `_fit` was given.

        If covariates have an effect, each table comes back as its leading components without it.
        In a tissue it comes back as the samples' niches.
        """
        if self._preprocessor.tissue is not None:
            return self._preprocessor.scale_quietly(data)
        n_clusters = 1 if self.n_clusters == "auto" else int(self.n_clusters)
        self._preprocessor, views, self.covariates_ = self._preprocessor.fit_scale(data, n_clusters)
        recipes = (scaler.recipe for scaler in self._preprocessor.scalers)
        self.scaling_ = dict(zip(data.names, recipes, strict=True))
        return views

    def _predict(
        self,
        X: Any,
        result: str,
        covariates: Any = None,
        positions: Any = None,
        *,
        blank: Any = NO_CLUSTER,
        survey: Callable[[Views, Preprocessor], Any] | None = None,
        **runtime: Any,
    ) -> np.ndarray:
        """A row for each new sample from the predictor's method `result`, in chunks if stored.

        The method gets the samples, the preprocessor, and `runtime` settings such as the device.
        A sample without data gets the row `blank`. What a `survey` learns from all the samples
        together is passed on as `cohort`.
        """
        check_device(getattr(self, "device", None))
        preprocessor, data, ids, has_data = admit(self.preprocessor_, X, covariates, positions)
        in_tissue = preprocessor.tissue is not None
        warn_of_blanks(ids, has_data, preprocessor.used_names, in_tissue=in_tissue)
        if not has_data.any():
            return np.full((len(has_data), *np.shape(blank)), blank)
        warn_of_other_scales(preprocessor, data)
        if survey is not None:
            runtime["cohort"] = survey(data, preprocessor)
        method = partial(getattr(self._predictor, result), preprocessor=preprocessor, **runtime)
        found = map_samples(method, data)
        if result == "labels" and hasattr(self, "_numbers"):
            found = renumbered(found, self._numbers)
        return with_blank_rows(found, has_data, blank)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted model shows what it found in place of its parameters."""
        if not hasattr(self, "n_clusters_"):
            return super()._repr_mimebundle_(**options)
        # The one import that points up. It happens only when a notebook asks.
        from viewfuse.report.page import summary_html

        return {"text/plain": repr(self), "text/html": summary_html(self)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags
