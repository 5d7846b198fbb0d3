"""AutoCluster's stages in order, from the scaled views to the results."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from viewfuse.auto.assign import place_samples
from viewfuse.auto.caveats import warn_of_fit
from viewfuse.auto.clustering import Clustering, Settings, Traits, cluster
from viewfuse.auto.evidence import LevelEvidence, agreement_table, marker_table
from viewfuse.auto.fusion import cluster_flows
from viewfuse.auto.landmarks import Landmarks, choose_landmarks, discount_isolated
from viewfuse.auto.predictor import LevelPredictor
from viewfuse.auto.reduce import Reduced, reduce_views
from viewfuse.auto.stability import Stability, stability
from viewfuse.auto.tree import find_splits, tree_table
from viewfuse.blocks import map_blocks
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.preprocessing.samples import patches_of
from viewfuse.progress import stage
from viewfuse.views import Views


class Outcome(NamedTuple):
    """What a fit keeps. `results` are the estimator's public attributes, by name."""

    weights: np.ndarray
    preprocessor: Preprocessor
    predictor: LevelPredictor
    evidence: LevelEvidence
    results: dict[str, Any]


def run_stages(
    data: Views,
    matrices: list[Any],
    preprocessor: Preprocessor,
    settings: Settings,
    step: Any,
    rng: np.random.Generator,
) -> Outcome:
    """Cluster the scaled `matrices` of `data`. A checkpoint's `step` spares finished passes."""

    def choose() -> list[np.ndarray]:
        sizes = settings.n_clusters or 1, settings.max_samples
        return choose_landmarks(data, matrices, preprocessor.identities, *sizes).arrays()

    with stage("Choosing the landmarks"):
        landmarks = Landmarks.of(step("landmarks", choose))
    reduced = reduce_views(data, matrices, landmarks, settings.ranks, step, preprocessor)
    landmarks = discount_isolated(landmarks, [view.matrix for view in reduced.views])
    if settings.n_clusters:
        settings = settings._replace(n_clusters=min(settings.n_clusters, len(landmarks.rows)))
    traits = _traits(data, preprocessor, landmarks)

    found = cluster(reduced, landmarks, settings, traits)
    found, predictor, results = place_samples(reduced, landmarks, found, settings)

    levels, main, weights = found.levels.labels, found.levels.main, found.linked.weights
    splits = find_splits(found)
    stable = stability(found, splits, settings, rng.spawn(settings.n_resamples))
    borders = [found.gaps.borders(labels, allow_for_bends=True) for labels in levels.T]
    results["tree_"] = tree_table(splits, borders, results["levels_"], stable.splits)
    islands, part = [some.islands() for some in borders], data[landmarks.rows]
    evidence = _level_evidence(part, preprocessor, found, stable, islands)
    # Without groups, all clusters of the main level become cluster 0.
    numbers = np.arange(len(islands[main])) * found.has_groups
    preprocessor = preprocessor.with_profiles(part, numbers[levels[:, main]], weights)

    names = list(evidence.flows)
    agreement = agreement_table(found.linked.agreement.share, data.names)
    results |= evidence.results(levels, main, numbers) | {
        "agreement_": agreement.loc[names, names],
        "candidates_": found.candidates if settings.n_clusters is None else None,
        "structure_": found.excess,
        "neighbor_recall_": settings.search.recall,
        "choices_": {"n_clusters": int(results["labels_"].max()) + 1}
        | _choices(data, preprocessor, reduced, landmarks, found),
    }
    warn_of_fit(data, found, settings, traits)
    return Outcome(weights, preprocessor, predictor, evidence, results)


def _traits(data: Views, preprocessor: Preprocessor, landmarks: Landmarks) -> Traits:
    tissue, patches = preprocessor.tissue, patches_of(data)
    return Traits(
        importance=np.array([scaler.importance for scaler in preprocessor.scalers]),
        patches=None if patches is None else patches[landmarks.rows],
        has_pattern=tissue is None or tissue.time > 0,
        is_embedded=all(view.kind == "embedding" for view in data.views),
    )


def _level_evidence(
    part: Views,
    preprocessor: Preprocessor,
    found: Clustering,
    stable: Stability,
    islands: list[np.ndarray],
) -> LevelEvidence:
    """From the `part` of the data that the landmarks are. Views are in the user's order."""
    linked, levels = found.linked, found.levels.labels
    names = [preprocessor.schemas[v].name for v in sorted(preprocessor.in_use)]
    graphs = dict(zip(part.names, linked.graphs, strict=True))
    finest = preprocessor.with_profiles(part, levels[:, -1], linked.weights).profiles
    return LevelEvidence(
        islands=islands,
        stability=stable.clusters,
        markers=map_blocks(partial(marker_table, part, preprocessor, names), levels.T),
        resampled=stable.tables,
        flows={name: cluster_flows(graphs[name], levels[:, -1]) for name in names},
        centers=[] if finest is None else finest.centers,
        centered=levels.shape[1] - 1,
    )


def _choices(
    data: Views,
    preprocessor: Preprocessor,
    reduced: Reduced,
    landmarks: Landmarks,
    found: Clustering,
) -> dict[str, Any]:
    """Each automatic choice, under the name of the parameter that overrides it."""

    def by_view(values: Any) -> dict[str, Any]:
        return dict(zip(data.names, values, strict=True))

    unused = dict.fromkeys((schema.name for schema in preprocessor.schemas), 0.0)
    return {
        "scaling": by_view(scaler.recipe for scaler in preprocessor.scalers),
        "n_components": by_view(len(view.map.mean) for view in reduced.views),
        "view_weights": unused | by_view(found.linked.weights.tolist()),
        "n_neighbors": list(found.linked.sizes),
        "diffusion_time": found.levels.cuts[found.levels.main].times,
        "max_samples": len(data) if len(landmarks.hashes) else len(landmarks.rows),
    }
