"""The base class: it checks the input and keeps the books, so that a method only clusters."""

from abc import ABC, abstractmethod
from inspect import isfunction
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from viewfuse.base import screening
from viewfuse.base.schema import ViewSchema, match_schema, wide_widths
from viewfuse.base.settings import check_number, fixed_weights, make_rng, per_view
from viewfuse.base.streaming import Chunk, in_chunks, prepare_stored
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import InputError, warn
from viewfuse.scaling import fit_scaler
from viewfuse.views import Views, as_views
from viewfuse.views.convert import Widths


class MultiViewClusterer(ClusterMixin, BaseEstimator, ABC):
    """What all estimators share.

    A subclass takes the parameters `n_clusters`, `scaling`, `views` and `random_state`, and
    `view_weights` if its weights can be fixed. It implements `_check_settings` and `_fit`, and
    builds `predict` on `_new_views` and `_scale_new`.

    What a fit stores must be savable without pickle: numbers, text, arrays, sparse matrices, data
    frames, and lists, dicts and dataclasses of these. It must share no memory with the input, and
    `predict` must rest on it and not on the parameters, since both can change after the fit.
    """

    _takes_missing_views: ClassVar[bool] = True
    # Whether `_fit` takes views whose values are `Stored`. If not, they are loaded for it.
    _streams: ClassVar[bool] = False

    n_clusters: Any
    scaling: Any
    views: Widths
    random_state: Any
    labels_: np.ndarray
    embedding_: np.ndarray

    def __init_subclass__(cls, **options: Any) -> None:
        """Make every `predict` method take stored views, a chunk of rows at a time."""
        super().__init_subclass__(**options)
        for name in [name for name in vars(cls) if name.startswith("predict")]:
            if isfunction(vars(cls)[name]):
                setattr(cls, name, in_chunks(vars(cls)[name]))

    def __setattr__(self, name: str, value: Any) -> None:
        # `labels.max() + 1` is often a uint8, whose arithmetic wraps around.
        if isinstance(value, np.generic) and name == name.strip("_"):
            value = value.item()
        super().__setattr__(name, value)

    @abstractmethod
    def _check_settings(self) -> None:
        """Raise InputError for a parameter of the method that is out of range."""

    @abstractmethod
    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """Set `labels_`, `embedding_` and the method's own results; return the views' weights.

        `data` holds only the views in use: none is constant or has weight 0, every sample has at
        least one, and graphs are square. `weights` are the user's, summing to 1, or None.
        """

    def fit(self, X: Any, y: Any = None, *, views: Widths = None) -> Self:
        """Cluster the samples.

        Parameters
        ----------
        X : list or dict of tables, Views, MuData, or one matrix
            Samples are rows. A row of NaN means that the sample lacks that view.
        y : ignored
            No fit looks at labels.
        views : list of int, or dict of int by name, optional
            The widths of the views when `X` is one wide matrix, if not given to the constructor.
        """
        self._check_settings()
        before = dict(vars(self))
        try:
            self._fit_views(as_views(X, self.views if views is None else views).with_labels(None))
        except BaseException:
            # Half of a new fit on top of an old one would predict wrongly without a word.
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
        return self

    def _fit_views(self, data: Views) -> None:
        rng = make_rng(self.random_state)
        self._check_n_clusters(len(data))
        if data.is_stored:
            data = prepare_stored(data, type(self).__name__, streams=self._streams)
        data = data.with_views(
            screening.induced_graph(view, data.sample_ids) if view.kind == "graph" else view
            for view in data.views
        )
        weights = fixed_weights(getattr(self, "view_weights", None), data.names)
        self._schemas = [ViewSchema.of(view) for view in data.views]
        self._in_use = self._arrange(data, _views_in_use(data, weights))
        used = self._screen(data)
        screening.warn_of_unrelated_views(used)
        if weights is not None:
            weights = weights[self._in_use] / weights[self._in_use].sum()

        learned = self._fit(used, weights, rng)

        self.view_weights_ = np.zeros(len(data.views))
        self.view_weights_[self._in_use] = learned / np.sum(learned, dtype=np.float64)
        self.view_names_ = data.names
        self.sample_ids_ = data.sample_ids
        self.n_features_in_ = data.shape[1]
        self.n_clusters_ = len(np.unique(self.labels_))
        if self.n_clusters != "auto" and self.n_clusters_ < self.n_clusters:
            warn(
                f"Only {self.n_clusters_} of the {self.n_clusters} clusters could be told apart. "
                "The data may hold fewer distinct samples than that; ask for fewer clusters."
            )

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

    def _screen(self, data: Views) -> Views:
        used = data.with_views(data.views[v] for v in self._in_use)
        screening.require_some_view(used)
        if not self._takes_missing_views and not used.observed.all():
            view = next(view for view in used.views if not view.observed.all())
            raise InputError(
                f"{view.title} is missing for {np.sum(~view.observed):,} sample(s), and "
                f"{type(self).__name__} needs every view of every sample. Use AutoCluster, MAGIC "
                "or SDSNE, or keep only the complete samples."
            )
        recipes = self._recipes()
        for view, recipe in zip(used.views, recipes, strict=True):
            if view.kind == "graph" and recipe == "auto":
                screening.check_graph(view)
        # The papers' recipes take the numbers as they stand.
        if "auto" not in recipes:
            return used
        return screening.screen_placeholders(used, can_blank=self._takes_missing_views)

    def _recipes(self) -> list[str]:
        names = [schema.name for schema in self._schemas]
        recipes = per_view("scaling", self.scaling, names, default="auto")
        return [recipes[v] for v in self._in_use]

    def _scale(self, data: Views) -> list[ScaledMatrix]:
        """Learn and apply the scaling of the views that `_fit` was given."""
        fitted = [fit_scaler(*pair) for pair in zip(data.views, self._recipes(), strict=True)]
        self._scalers = [scaler for scaler, _ in fitted]
        self.scaling_ = {
            name: scaler.recipe for name, scaler in zip(data.names, self._scalers, strict=True)
        }
        return [matrix for _, matrix in fitted]

    def _new_views(self, X: Any) -> Views:
        """New samples with the views and columns that `_fit` was given."""
        if isinstance(X, Chunk):
            return X
        check_is_fitted(self, "view_weights_")
        data = as_views(X, wide_widths(X, self._schemas))
        return self._screen(match_schema(data, self._schemas, type(self).__name__))

    def _scale_new(self, data: Views) -> list[ScaledMatrix]:
        """Apply the stored scaling to the result of `_new_views`."""
        return [s.transform(view) for s, view in zip(self._scalers, data.views, strict=True)]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted model shows what it found in place of its parameters."""
        if not hasattr(self, "n_clusters_"):
            return super()._repr_mimebundle_(**options)
        # The one import that points up. It happens only when a notebook asks.
        from viewfuse.report.notebook import summary_html

        return {"text/plain": repr(self), "text/html": summary_html(self)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags


def _views_in_use(data: Views, weights: np.ndarray | None) -> list[int]:
    wanted = [v for v in range(len(data.views)) if weights is None or weights[v] > 0]
    constant = [v for v in wanted if screening.is_constant(data.views[v])]
    if constant == wanted:
        raise InputError(
            f"There is nothing to cluster on: the {len(data):,} sample(s) are the same in every "
            f"view in use ({', '.join(data.names[v] for v in wanted)}). Check the input."
        )
    for v in constant:
        warn(
            f"{data.views[v].title} is the same for all samples that have it, so it gets weight 0."
        )
    return [v for v in wanted if v not in constant]
