"""AutoCluster's stages in order, from the landmarks' coordinates to nested clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.auto import choice, structure
from viewfuse.auto.components import ReducedView
from viewfuse.auto.cuts import Cut, Cutter
from viewfuse.auto.discriminant import Lda
from viewfuse.auto.fusion import Fused, Sizes, cluster_flows, fuse, neighborhood_sizes, view_graph
from viewfuse.auto.gaps import GapTest
from viewfuse.auto.landmarks import Landmarks
from viewfuse.auto.levels import Levels, choose_levels, nest
from viewfuse.auto.resamples import Resampler
from viewfuse.auto.weights import Agreement, learn_weights, measure_agreement, with_last_resorts
from viewfuse.blocks import map_blocks
from viewfuse.core.neighbors import NeighborSearch
from viewfuse.progress import stage

# The search looks for this many clusters at first, and then for this many times more.
_FIRST_RANGE = 36
_RANGE_GROWTH = 3
# It goes on if the best cut is this near the end of the range, and resamples agree on it this well.
_RANGE_MARGIN = 8
_MIN_AGREEMENT = 0.5
# It also goes on if the last cut severs so few of the links.
_MIN_CUT_FRACTION = 0.04
_FEWEST_PER_CLUSTER = 4


@dataclass(frozen=True)
class Settings:
    """The parameters that the stages need, and each view's `Scaler.importance`.

    None means choose from the data. In a tissue, the landmarks of one of the `patches` are alike
    for being neighbours, and there are no groups unless it `has_pattern`. `is_embedded` says that
    all views come from pretrained encoders.
    """

    n_clusters: int | None
    max_clusters: int | None
    weights: np.ndarray | None
    sizes: Sizes | None
    diffusion_times: list[float] | None
    refine: bool
    search: NeighborSearch
    importance: np.ndarray
    patches: np.ndarray | None = None
    has_pattern: bool = True
    is_embedded: bool = False


class Linked(NamedTuple):
    """The views' own graphs, how far they agree, their weights, and the graphs of all together."""

    sizes: Sizes
    graphs: list[sparse.csr_array]
    agreement: Agreement
    weights: np.ndarray
    fused: Fused


class Clustering(NamedTuple):
    """Everything that the stages found.

    Without `has_groups` the levels are mere best splits. `by_score` says that neither the user nor
    islands chose the number of clusters.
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
    views: Sequence[ReducedView], relevance: np.ndarray, landmarks: Landmarks, settings: Settings
) -> Clustering:
    """Link the landmarks, cut the graphs at many scales, and keep the best supported levels."""
    mass = landmarks.mass
    with stage("Linking the samples"):
        linked = link(views, relevance, mass, settings)
    counted = [view for view, weight in zip(views, linked.weights, strict=True) if weight]
    lda = Lda(linked.fused.joined, mass, linked.fused.noise)
    gaps = GapTest(counted, mass, settings.patches)
    with stage("Cutting the graphs"):
        cutter, cuts, candidates = _search(linked.fused, landmarks, settings)
    given, excess, in_tissue = settings.n_clusters, None, settings.patches is not None
    with stage("Weighing the evidence"):
        free, has_groups = cuts[int(candidates.score.argmax())], given != 1
        if in_tissue:
            has_groups = settings.has_pattern if given is None else has_groups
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
    by_score = given is None and free is cuts[int(candidates.score.argmax())]
    candidates = choice.ranked(cuts, candidates, best)
    return Clustering(
        linked, lda, gaps, cutter, by_score, levels, embeddings, candidates, has_groups, excess
    )


def link(
    views: Sequence[ReducedView], relevance: np.ndarray, mass: np.ndarray, settings: Settings
) -> Linked:
    """Weigh the views by how their neighbours agree, and fuse them."""
    sizes = settings.sizes or neighborhood_sizes(len(mass))
    spaces = [view.space for view in views]
    graphs = [view_graph(space, sizes.local, settings.search) for space in spaces]
    agreement = measure_agreement(spaces, graphs, mass)
    weights = settings.weights
    if weights is None:
        weights = learn_weights(views, agreement, relevance, mass)
        # If the views that bear each other out say nothing themselves, the others decide.
        candidates = weights * settings.importance, settings.importance, weights
        weights = next(some for some in candidates if some.any())
    weights = with_last_resorts(weights, spaces)
    narrow = np.array([view.is_narrow for view in views])
    fused = fuse(spaces, graphs, weights, mass, sizes, settings.search, narrow)
    return Linked(sizes, graphs, agreement, weights, fused)


def _search(
    fused: Fused, landmarks: Landmarks, settings: Settings
) -> tuple[Cutter, list[Cut], pd.DataFrame]:
    """Cut into ever more clusters, for as long as the data may hold more."""
    given, reach = settings.n_clusters or 2, _FIRST_RANGE
    limit = max(len(landmarks.rows) // _FEWEST_PER_CLUSTER, 2)
    cap = min(settings.max_clusters or limit, limit)
    while reach < given:
        reach *= _RANGE_GROWTH
    while True:
        most = max(min(reach, limit), given)
        resampler = Resampler(fused, landmarks.mass, landmarks.seeds, most, settings.patches)
        cutter = Cutter(resampler, settings.diffusion_times, is_embedded=settings.is_embedded)
        cuts, table = cutter.candidates(cutter.counts(min(reach, cap)), cutter.all)
        best = table.iloc[max(table.score.argmax(), table.support.argmax())]
        severed = 1 - cluster_flows(fused.plain, cuts[-1].labels).trace()
        is_near_end = best.n_clusters > reach - _RANGE_MARGIN and best.agreement > _MIN_AGREEMENT
        if reach >= cap or not (is_near_end or severed < _MIN_CUT_FRACTION):
            return cutter, cuts, table
        reach *= _RANGE_GROWTH
