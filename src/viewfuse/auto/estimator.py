"""The AutoCluster estimator."""

from copy import copy
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from viewfuse.auto import predictor, tree
from viewfuse.auto.clustering import Settings
from viewfuse.auto.fusion import Sizes
from viewfuse.auto.labellings import contingency
from viewfuse.auto.landmarks import (
    scaling_signature,
)
from viewfuse.auto.pipeline import run_stages
from viewfuse.auto.view_order import ordered_views
from viewfuse.base import MappingClusterer, check_choice, check_number
from viewfuse.base.results import (
    clustered,
    has_names,
    in_cluster,
    level_of,
    mark_as_subcluster,
    member_rows,
    sample_table,
)
from viewfuse.base.settings import per_view
from viewfuse.blocks.stored import map_rows
from viewfuse.checkpoint import Checkpoint, Steps, check_checkpoint, unsaved
from viewfuse.core.device import check_device
from viewfuse.core.graphs import holds_links
from viewfuse.core.kmeans import number_by_size
from viewfuse.core.neighbors import MODES, NeighborSearch
from viewfuse.core.scaled import mirrored
from viewfuse.errors import InputError
from viewfuse.preprocessing.blanks import NO_CLUSTER, with_blank_rows
from viewfuse.preprocessing.covariates.encoding import matched_frame
from viewfuse.preprocessing.schema import as_fitted
from viewfuse.progress import stage
from viewfuse.views import Views
from viewfuse.views.convert import Widths


class AutoCluster(MappingClusterer):
    """Multi-view clustering that makes its own choices from the data. The default method.

    Each view is scaled by its kind and reduced to the components that stand out from the noise.
    The views that bear each other out are fused into neighbour graphs of landmarks, which are cut
    into many numbers of clusters. The best supported cuts become nested levels, and their borders
    are tested for gaps. Linear discriminants then place every sample. Samples may lack views or
    cells, and `fit` takes covariates.

    Time and memory are linear in the samples, since only the landmarks enter the graphs.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of clusters at the main level. With "auto" the result may be a single cluster,
        which means that there is no structure.
    view_weights : list, or dict by view name, optional
        Fixes the weights. A weight of 0 leaves the view out.
    scaling : str, or a list or dict of one per view, default="auto"
        A key of `viewfuse.scaling.RECIPES`.
    n_components : int or "auto", or a list or dict of one per view, default="auto"
        How many components of a view are kept. "auto" follows the noise, up to 64, or 30 of a
        sparse view, and may add three directions in which remote samples agree. A fit with
        `positions` ignores it for tables, which come as their niches.
    n_neighbors : int, pair of int or "auto", default="auto"
        Neighbours in the local and in the broad graphs. "auto" takes up to 16 and up to 100.
    diffusion_time : float, pair of float or "auto", default="auto"
        Steps of diffusion on the local and on the broad graphs. For a cut into K clusters, "auto"
        diffuses until the K-th eigenvector has decayed to about 1/e.
    refine : bool, default=True
        Whether linear discriminants settle the borders. If not, the cuts stay as they are, and
        other samples are placed by a vote of their nearest landmarks, which is slower.
    max_clusters : int, optional
        The largest number of clusters that "auto" considers. Without it, the search goes as far as
        the data suggests, up to a cluster for every four landmarks.
    n_resamples : int, default=5
        How many resamples `stability_` rests on. With 0 it is NaN.
    max_samples : int or "auto", default="auto"
        The number of landmarks. "auto" is 4,000, or 20 a cluster if `n_clusters` is over 200. Of
        more samples, the landmarks are a random draw and the samples farthest from it. Raise it to
        find a very rare group that lies close to a large one.
    neighbor_search : {"auto", "exact"}, default="auto"
        "auto" turns to an approximate index where that is faster, from 40,000 landmarks.
    checkpoint : str or path, optional
        A file that takes the landmarks and each view's components as they are found. If it exists,
        the fit goes on from there; the data, the settings and `random_state`, which must be a
        number, have to be the same.
    views : list of int, or dict of int by name, optional
        The widths of the views when `X` is one wide matrix.
    device : str, optional
        A torch device, such as "cuda", for the products with dense views and the searches.
    random_state : int, Generator or None
        Seeds the resamples of `stability_`. The clusters themselves do not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The main level. Clusters are numbered from 0, the largest first.
    n_clusters_ : int
    levels_ : ndarray of shape (n_samples, n_levels)
        One to four nested labellings, from coarse to fine. One of them is `labels_`, unless that is
        a single cluster: then they hold the best splits all the same.
    tree_ : DataFrame
        A row for each two-way split, from the root to the finest level. `n_clusters` is the count
        after it. `left` and `right` list clusters of its `level`, with `size`, `left_size` and
        `right_size` in samples. `p_value` tests for a gap between the sides, `evidence` is its
        −log₁₀, `gap_width` is in standard deviations, and `distinct` says that the gap is both
        significant and wide. `stability` is the Jaccard overlap of the less stable side.
    distinct_ : ndarray of bool, shape (n_clusters,)
        Whether clear gaps set the cluster apart from all others. If not, it is part of a continuum.
    stability_ : ndarray of shape (n_clusters,)
        Mean Jaccard overlap of each cluster with its best match in a resample. From 0.8 it is
        stable, and below 0.6 it dissolves. A resample relearns the cells, the cut and the number of
        clusters, but keeps the scaling, the components and the neighbours.
    confidence_ : ndarray of shape (n_samples,)
        The share of a sample's neighbours that are in its own cluster, lowered for outliers and
        conflicts. It ranks samples; it is not a probability.
    outliers_ : ndarray of bool, shape (n_samples,)
        Samples that are like no cluster. They have a label all the same.
    conflict_ : ndarray of shape (n_samples,)
        From 0 to 1: how likely it is that a sample's views point to different clusters.
    embedding_ : ndarray of shape (n_samples, n_dimensions)
        The diffusion map of the main level, with rows of unit length. If there are more samples
        than landmarks, it is a linear approximation within each cluster.
    view_weights_ : ndarray of shape (n_views,)
    separation_ : DataFrame, clusters by views
        How well each view alone sets each cluster apart: 0 is chance and 1 is completely.
    agreement_ : DataFrame, views by views
        How alike in one view the neighbours of the other are: 0 is chance and 1 is as its own.
    markers_ : DataFrame with columns cluster, view, feature, effect
        Per cluster and view, ten features that set it apart among the landmarks, with those that it
        has first. `viewfuse.markers` explains `effect`, and gives all features with their tests.
    candidates_ : DataFrame or None
        With "auto", a row for each `n_clusters` that was tried, the `chosen` one first. Its
        `support` grows with its `modularity`, its `agreement` across resamples and its `eigengap`.
        Its `score` is the expected ARI with the supported cuts. The best score is chosen, unless
        the density shows islands that are single clouds.
    structure_ : float or None
        With "auto", how many times more cheaply the samples can be cut apart than a Gaussian cloud,
        after a margin for chance. Groups behind a gap can be found even if it is below 1.
    choices_ : dict
        Every automatic choice under the name of the parameter that overrides it.
    scaling_ : dict
        The recipe of each view.
    covariates_ : DataFrame or None
        The evidence for each covariate, and whether it was removed.
    neighbor_recall_ : float or None
        The lowest measured recall of an approximate search, or None if all were exact.

    Examples
    --------
    >>> from viewfuse.datasets import make_planted
    >>> model = AutoCluster(random_state=0).fit(make_planted(300, 4, random_state=0))
    >>> model.n_clusters_
    4
    >>> len(set(model.cut(2)))
    2
    """

    _streams = True
    levels_: np.ndarray
    tree_: pd.DataFrame
    stability_: np.ndarray
    distinct_: np.ndarray
    choices_: dict[str, Any]

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        view_weights: Any = None,
        scaling: Any = "auto",
        n_components: Any = "auto",
        n_neighbors: Any = "auto",
        diffusion_time: Any = "auto",
        refine: bool = True,
        max_clusters: int | None = None,
        n_resamples: int = 5,
        max_samples: int | str = "auto",
        neighbor_search: str = "auto",
        checkpoint: str | PathLike[str] | None = None,
        views: Widths = None,
        device: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.view_weights = view_weights
        self.scaling = scaling
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.diffusion_time = diffusion_time
        self.refine = refine
        self.max_clusters = max_clusters
        self.n_resamples = n_resamples
        self.max_samples = max_samples
        self.neighbor_search = neighbor_search
        self.checkpoint = checkpoint
        self.views = views
        self.device = device
        self.random_state = random_state

    def predict(self, X: Any, *, covariates: Any = None, positions: Any = None) -> np.ndarray:
        """The clusters of new samples, which may lack views.

        A graph view needs a column for each fitted sample: it holds the links to those.
        """
        return self._placed(X, "labels", covariates, positions)

    def predict_confidence(
        self, X: Any, *, covariates: Any = None, positions: Any = None
    ) -> np.ndarray:
        """The confidence in each label that `predict` gives, as in `confidence_`."""
        return self._placed(X, "confidence", covariates, positions, blank=np.nan)

    def predict_table(
        self, X: Any, *, covariates: Any = None, positions: Any = None
    ) -> pd.DataFrame:
        """For each new sample its cluster, confidence, levels and flags, as in ``labels.csv``.

        Groups of a kind that the fit never saw are found by comparing the new samples with each
        other. So `outlier` and `confidence`, unlike the labels, are best from one call for all.
        """
        self._require_levels()
        blank = np.full(predictor.LEVELS + self._predictor.n_levels, NO_CLUSTER, np.float32)
        blank[[predictor.CONFIDENCE, predictor.CONFLICT]] = np.nan
        table = self._placed(X, "table", covariates, positions, blank=blank)
        return sample_table(
            table[:, predictor.LABEL].astype(np.intp),
            table[:, predictor.CONFIDENCE].astype(np.float64),
            table[:, predictor.LEVELS :].astype(np.int32),
            table[:, predictor.OUTLIER] > 0,
            table[:, predictor.CONFLICT],
            names=self.cluster_names_ if has_names(self) else None,
        )

    def at_level(self, level: int) -> Self:
        """A fitted model, without names, whose clusters are this column of `levels_`.

        Nothing is refitted. The evidence, `predict` and `predict_confidence` are the level's,
        while `outliers_`, `conflict_` and `embedding_` stay. So does `confidence_`, if the fit had
        more samples than landmarks.
        """
        self._require_levels()
        check_number("level", level, low=0, high=self.levels_.shape[1] - 1, integer=True)
        model = copy(self)
        model.__dict__.pop("_names", None)
        if level != level_of(self):
            model._regroup(int(level), np.arange(self.levels_[:, level].max() + 1))
        return model

    def cut(self, n_clusters: int) -> np.ndarray:
        """Labels of the fitted samples in any number of clusters, without a refit.

        Cuts are nested in each other and in `levels_`. Beyond the finest level, clusters are halved
        in `embedding_`, which is cruder than a fit with that number.
        """
        self._require_levels()
        if not (has_data := in_cluster(self)).all():
            return with_blank_rows(clustered(self).cut(n_clusters), has_data, NO_CLUSTER)
        check_number("n_clusters", n_clusters, low=1, high=len(self.labels_), integer=True)
        for labels in self.levels_.T:
            if labels.max() + 1 == n_clusters:
                return labels.astype(np.intp)
        labels = tree.cut_tree(self.tree_, self.levels_, int(n_clusters))
        if n_clusters > len(self.tree_) + 1 and self.embedding_ is not None:
            labels = tree.split_further(labels, np.asarray(self.embedding_), int(n_clusters))
        if (n_found := labels.max() + 1) < n_clusters:
            raise InputError(
                f"This model can tell only {n_found:,} clusters apart, not {n_clusters:,}. Ask for "
                f"fewer, or fit with n_clusters={n_clusters}."
            )
        return number_by_size(labels)[0]

    def subcluster(
        self, X: Any, cluster: int, *, covariates: Any = None, positions: Any = None
    ) -> Self:
        """A new model of one cluster's samples alone, with a scaling and a space of their own.

        `X` and `covariates` are those of the fit. The new model chooses its own number of clusters.
        With `positions` it finds domains, and without them cell types, even within a domain.
        """
        check_is_fitted(self, "view_weights_")
        check_number("cluster", cluster, low=0, high=self.n_clusters_ - 1, integer=True)
        data = as_fitted(X, self.preprocessor_.schemas).with_positions(positions)
        rows = member_rows(data, self.sample_ids_, self.labels_ == cluster)
        if covariates is not None:
            covariates = matched_frame(covariates, data.sample_ids).iloc[rows]
        elif self.preprocessor_.removed_names:
            raise InputError("The model was adjusted. Give subcluster the same covariates=frame.")
        model = clone(self).set_params(n_clusters="auto", views=None, checkpoint=None)
        part = data[rows]
        mark_as_subcluster(model.fit(part, covariates=covariates, positions=part.positions))
        return model

    def _check_settings(self) -> None:
        for size in _local_and_broad("n_neighbors", self.n_neighbors) or ():
            check_number("n_neighbors", size, low=1, integer=True, also=["auto"])
        for time in _local_and_broad("diffusion_time", self.diffusion_time) or ():
            check_number("diffusion_time", time, low=0, also=["auto"])
        check_choice("refine", self.refine, [True, False])
        check_number("max_clusters", self.max_clusters, low=2, integer=True, also=[None])
        check_number("n_resamples", self.n_resamples, low=0, integer=True)
        check_number("max_samples", self.max_samples, low=2, integer=True, also=["auto"])
        check_choice("neighbor_search", self.neighbor_search, MODES)
        check_checkpoint(self.checkpoint, self.random_state)
        check_device(self.device)

    def _check_n_clusters(self, n_samples: int) -> None:
        check_number("n_clusters", self.n_clusters, low=1, integer=True, also=["auto"])
        if self.n_clusters != "auto":
            super()._check_n_clusters(n_samples)

    def _arrange(self, data: Views, in_use: list[int]) -> list[int]:
        return ordered_views(data, in_use, drop_copies=self.view_weights is None)

    def _placed(
        self, X: Any, result: str, covariates: Any, positions: Any, **options: Any
    ) -> np.ndarray:
        search = NeighborSearch(self.neighbor_search, self.device)
        # Neighbours in a tissue share their noise, which would pass for a new kind.
        surveys = result != "labels" and self.preprocessor_.tissue is None
        if surveys and isinstance(self._predictor, predictor.LevelPredictor):
            options["survey"] = self._predictor.survey
        return self._predict(X, result, covariates, positions, search=search, **options)

    def _embed_options(self) -> dict[str, Any]:
        # Only a fit whose landmarks are all its samples looks their places up.
        is_whole = len(getattr(self._predictor, "position", ())) > 0
        return {
            "search": NeighborSearch(self.neighbor_search, self.device),
            "embedding": clustered(self).embedding_ if is_whole else None,
        }

    def _merge(self, numbers: np.ndarray) -> None:
        if not hasattr(self, "levels_"):
            return super()._merge(numbers)
        grouping = self._predictor.grouping
        if grouping is None:
            return self._regroup(len(self._predictor.coarser), numbers)
        return self._regroup(grouping.level, numbers[grouping.numbers])

    def _regroup(self, level: int, numbers: np.ndarray) -> None:
        """Make the clusters of a level, each under one of the `numbers`, the model's own."""
        self._predictor = placing = self._predictor.regrouped(level, numbers)
        levels, kept = placing.known[:, predictor.LEVELS :].astype(np.intp), self._evidence
        shared = contingency(numbers[levels[:, level]], levels[:, kept.centered])
        self._set_clusters(self.levels_[:, level], numbers, shared, kept.centers)
        self.__dict__.update(kept.results(levels, level, numbers))
        if len(placing.position):
            confidence = np.maximum(placing.known_confidence[placing.position], 0).astype(float)
            self.confidence_ = with_blank_rows(confidence, in_cluster(self), np.nan)
        self.candidates_ = None
        self.choices_ = self.choices_ | {"n_clusters": self.n_clusters_}

    def _require_levels(self) -> None:
        check_is_fitted(self, "view_weights_")
        if not hasattr(self, "levels_"):
            raise InputError(
                "This model was saved in format version 1 and has no levels. Refit it."
            )

    def _fit(self, data: Views, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        sizes = _local_and_broad("n_neighbors", self.n_neighbors)
        settings = Settings(
            n_clusters=None if self.n_clusters == "auto" else int(self.n_clusters),
            max_clusters=self.max_clusters,
            weights=weights,
            ranks=self._ranks(),
            sizes=None if sizes is None else Sizes(*map(int, sizes)),
            diffusion_times=_local_and_broad("diffusion_time", self.diffusion_time),
            refine=self.refine,
            n_resamples=self.n_resamples,
            max_samples=self.max_samples,
            search=NeighborSearch(self.neighbor_search, self.device),
        )
        matrices, step = self._scale_and_resume(data, settings.ranks)
        found = run_stages(data, matrices, self.preprocessor_, settings, step, rng)
        self._preprocessor, self._predictor = found.preprocessor, found.predictor
        self._evidence = found.evidence
        self.__dict__.update(found.results)
        return found.weights

    def _scale_and_resume(self, data: Views, ranks: list[int | str]) -> tuple[list[Any], Any]:
        """The scaled views on their device, and what runs a step unless the checkpoint has it."""
        checkpoint = None
        if self.checkpoint is not None:
            # The ranks follow their views, in whatever order those were given.
            checkpoint = Checkpoint(self.get_params() | {"n_components": ranks}, data)
        with stage("Scaling the views"):
            matrices = self._scale(data)
        step: Any = unsaved
        if checkpoint is not None:
            step = Steps(checkpoint, list(map(scaling_signature, data.views, matrices)))
        if self.device is not None:
            matrices = [
                matrix if holds_links(view) else map_rows(partial(mirrored, self.device), matrix)
                for view, matrix in zip(data.views, matrices, strict=True)
            ]
        return matrices, step

    def _ranks(self) -> list[int | str]:
        names = [schema.name for schema in self.preprocessor_.schemas]
        wanted = per_view("n_components", self.n_components, names, default="auto")
        for rank in wanted:
            check_number("n_components", rank, low=1, integer=True, also=["auto"])
        return [wanted[v] for v in self.preprocessor_.in_use]


def _local_and_broad(name: str, value: Any) -> list[Any] | None:
    """A setting that is "auto" (None), one value for both graphs, or one for each."""
    if np.ndim(value) == 0:
        return None if value == "auto" else [value, value]
    if len(value) != 2 or "auto" in list(value):
        raise InputError(
            f"{name} must be 'auto', one number, or two: for the local and for the broad graph."
        )
    return list(value)
