"""From the landmarks' coordinates to their nested clusters: link, cut, choose and nest."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.auto import choice, structure
from viewfuse.auto.cuts import Cut, Cutter
from viewfuse.auto.discriminant import Lda
from viewfuse.auto.fusion import Fused, Sizes, cluster_flows, fuse, neighborhood_sizes, view_graph
from viewfuse.auto.gaps import GapTest
from viewfuse.auto.landmarks import Landmarks
from viewfuse.auto.levels import Levels, choose_levels, nest
from viewfuse.auto.reduce import Reduced
from viewfuse.auto.resamples import Resampler
from viewfuse.auto.weights import Agreement, learn_weights, measure_agreement, with_last_resorts
from viewfuse.blocks import map_blocks
from viewfuse.core.neighbors import NeighborSearch
from viewfuse.progress import stage

# The search tries up to this many clusters at first.
_FIRST_RANGE = 36
# Each further round tries up to this many times as many.
_RANGE_GROWTH = 3
# Another round follows if the best number is this near the end of the range,
_RANGE_MARGIN = 8
# provided that the resamples agree on its cut with this ARI.
_MIN_AGREEMENT = 0.5
# Another round also follows if even the finest cut severs less than this share of the links.
_MIN_CUT_FRACTION = 0.04
# The search ends where the clusters would have this many landmarks on average.
_MIN_MEAN_SIZE = 4


class Settings(NamedTuple):
    """AutoCluster's parameters once they are checked. None means choose from the data."""

    n_clusters: int | None
    max_clusters: int | None
    weights: np.ndarray | None
    ranks: list[int | str]
    sizes: Sizes | None
    diffusion_times: list[float] | None
    refine: bool
    n_resamples: int
    max_samples: int | str
    search: NeighborSearch


class Traits(NamedTuple):
    """What is known of the data before it is clustered.

    Attributes
    ----------
    importance : ndarray
        Each view's `Scaler.importance`.
    patches : ndarray or None
        In a tissue, each landmark's patch. Those of one patch are alike for being neighbours.
    has_pattern : bool
        False for a tissue in which neighbours are no more alike than other samples.
    is_embedded : bool
        Whether all views come from pretrained encoders.
    """

    importance: np.ndarray
    patches: np.ndarray | None
    has_pattern: bool
    is_embedded: bool


class Linked(NamedTuple):
    """The views' own graphs, how far they agree, their weights, and the graphs of all together."""

    sizes: Sizes
    graphs: list[sparse.csr_array]
    agreement: Agreement
    weights: np.ndarray
    fused: Fused


class Clustering(NamedTuple):
    """Everything that was found of the landmarks.

    Without `has_groups` the levels are mere best splits. `by_score` says that neither the user nor
    islands chose the number of clusters. `excess` becomes `structure_`.
    """

    linked: Linked
    lda: Lda
    gaps: GapTest
    cutter: Cutter
    by_score: bool
    levels: Levels
    embeddings: list[np.ndarray]
    candidates: pd.DataFrame
    has_groups: bool
    excess: float | None


def cluster(
    reduced: Reduced, landmarks: Landmarks, settings: Settings, traits: Traits
) -> Clustering:
    """Link the landmarks, cut the graphs at many scales, and keep the best supported levels."""
    views, mass = reduced.views, landmarks.mass
    with stage("Linking the samples"):
        linked = _link(reduced, mass, settings, traits.importance)
    counted = [view for view, weight in zip(views, linked.weights, strict=True) if weight]
    lda = Lda(linked.fused.joined, mass, linked.fused.noise)
    gaps = GapTest(counted, mass, traits.patches)
    with stage("Cutting the graphs"):
        cutter, cuts, candidates = _search(linked.fused, landmarks, settings, traits)
    given, excess, in_tissue = settings.n_clusters, None, traits.patches is not None
    with stage("Weighing the evidence"):
        # `free` is the cut that the data suggests, and `best` the one that becomes the main level.
        free = top_scoring = cuts[int(candidates.score.argmax())]
        has_groups = given != 1
        if in_tissue:
            has_groups = traits.has_pattern if given is None else has_groups
        else:
            borders = map_blocks(gaps.borders, [cut.labels for cut in cuts])
            free = choice.best_cut(cuts, candidates, borders, gaps, counted)
            if given is None:
                excess = structure.excess_structure(structure.measured_points(counted))
                has_groups = choice.has_groups(borders, excess, counted, linked.agreement)
        best = free
        if given is not None and given not in (1, free.n_clusters):
            best = cutter.cut(given)
        chosen = choose_levels([best, free], cuts, candidates.support.to_numpy())
        main = next(at for at, cut in enumerate(chosen) if cut is best)
        if settings.refine and in_tissue:
            chosen = [cutter.likeliest(cut.n_clusters, lda) for cut in chosen]
        elif settings.refine:
            chosen = [cut.settled(lda) for cut in chosen]
        levels = nest(chosen, main, lda)
    embeddings = [cut.embedding() for cut in levels.cuts]
    by_score = given is None and free is top_scoring
    candidates = choice.ranked(cuts, candidates, best)
    return Clustering(
        linked, lda, gaps, cutter, by_score, levels, embeddings, candidates, has_groups, excess
    )


def _link(reduced: Reduced, mass: np.ndarray, settings: Settings, importance: np.ndarray) -> Linked:
    """Weigh the views by how their neighbours agree, and fuse them."""
    views, sizes = reduced.views, settings.sizes or neighborhood_sizes(len(mass))
    spaces = [view.space for view in views]
    graphs = [view_graph(space, sizes.local, settings.search) for space in spaces]
    agreement = measure_agreement(spaces, graphs, mass)
    weights = settings.weights
    if weights is None:
        weights = learn_weights(views, agreement, reduced.relevance, mass)
        # If the views that bear each other out say nothing themselves, the others decide.
        candidates = weights * importance, importance, weights
        weights = next(some for some in candidates if some.any())
    weights = with_last_resorts(weights, spaces)
    narrow = np.array([view.is_narrow for view in views])
    fused = fuse(spaces, graphs, weights, mass, sizes, settings.search, narrow)
    return Linked(sizes, graphs, agreement, weights, fused)


def _search(
    fused: Fused, landmarks: Landmarks, settings: Settings, traits: Traits
) -> tuple[Cutter, list[Cut], pd.DataFrame]:
    """Cut into ever more clusters, for as long as the data may hold more."""
    given, reach = settings.n_clusters or 2, _FIRST_RANGE
    limit = max(len(landmarks.rows) // _MIN_MEAN_SIZE, 2)
    cap = min(settings.max_clusters or limit, limit)
    while reach < given:
        reach *= _RANGE_GROWTH
    while True:
        most = max(min(reach, limit), given)
        resampler = Resampler(fused, landmarks.mass, landmarks.seeds, most, traits.patches)
        cutter = Cutter(resampler, settings.diffusion_times, is_embedded=traits.is_embedded)
        cuts, table = cutter.candidates(cutter.counts(min(reach, cap)), cutter.all)
        best = table.iloc[max(table.score.argmax(), table.support.argmax())]
        severed = 1 - cluster_flows(fused.plain, cuts[-1].labels).trace()
        is_near_end = best.n_clusters > reach - _RANGE_MARGIN and best.agreement > _MIN_AGREEMENT
        if reach >= cap or not (is_near_end or severed < _MIN_CUT_FRACTION):
            return cutter, cuts, table
        reach *= _RANGE_GROWTH
