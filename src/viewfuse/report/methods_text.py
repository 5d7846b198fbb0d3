"""A paragraph for a paper's methods section, and the settings that repeat the fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from viewfuse import __version__
from viewfuse.base.results import is_revised, revision_of
from viewfuse.preprocessing.tissue.smoothing import Tissue
from viewfuse.study.answer import distinctness, fitted_part
from viewfuse.study.domains import are_domains
from viewfuse.study.fitted import finding, has_levels, level_sizes, stability_text
from viewfuse.study.wording import counted, listed
from viewfuse.views import Views
from viewfuse.views.embedding import TEXT

_SCALING = {
    "none": "unscaled",
    "zscore": "standardised",
    "minmax": "each scaled by its range",
    "unit": "each sample scaled to unit length",
    "table": "standardised, with skewed columns arcsinh-transformed and discrete ones weighted",
    "assay": "centred, with less weight for features that barely vary",
    "arcsinh": "arcsinh-transformed and centred, with less weight for features that barely vary",
    "counts": "log-transformed at a common depth, with less weight for features that barely vary",
    "idf": "brought to a common depth and weighted by inverse frequency",
    "standard": "standardised",
    "variance": "standardised, with up to three times the weight for highly variable features",
    "level": "freed of each sample's level and standardised, favouring highly variable features",
    "sqrt": "square-rooted and standardised",
    "center": "centred",
    "hellinger": "square-rooted and Pareto-scaled",
    "log": "depth-normalised, log-transformed and Pareto-scaled",
    "tfidf": "depth-normalised, log-transformed and weighted by inverse frequency",
}


def methods_paragraph(model: Any, data: Views, run: Mapping[str, Any]) -> str:
    """`run` may name the earlier cluster that held the samples, and the release of the fit."""
    within, version = run.get("within"), run.get("revised", {}).get("fitted_with", __version__)
    recipes, views = getattr(model, "scaling_", {}), []
    for view, weight in zip(data.views, model.view_weights_, strict=True):
        facts = ["a graph" if view.kind == "graph" else counted(view.n_features, "feature")]
        if view.encoder:
            what = "texts" if view.encoder.medium == TEXT else "pictures"
            facts = [f"{what} encoded by {view.encoder} into {view.n_features:,} dimensions"]
        if view.kind != "graph" and recipes.get(view.name) in _SCALING:
            facts[0] += f", {_SCALING[recipes[view.name]]}"
        if lacking := int(np.sum(~view.observed)):
            facts.append(f"absent for {counted(lacking, 'sample')}")
        views.append(f"{view.name} ({'; '.join(facts)}; weight {weight:.2f})")
    seed = model.random_state
    seeded = f"random seed {seed}" if isinstance(seed, int | np.integer) else "no fixed seed"
    how = "chosen from the data" if model.n_clusters == "auto" else "set beforehand"
    sentences = [
        f"We clustered {counted(len(data), 'sample')} with {type(model).__name__} (viewfuse "
        f"{version}, {seeded}), using {counted(len(views), 'view')}: "
        f"{listed(views, len(views))}.",
        f"The number of clusters was {how}, and the fit gave {model.n_clusters_:,}.",
    ]
    if is_revised(model):
        level, is_merged = revision_of(model)
        steps = [f"took level {level} (from 0)"] * (level is not None)
        steps += ["merged clusters by hand"] * is_merged
        sentences[1] = (
            f"After the fit we {listed(steps)}, which gave {counted(model.n_clusters_, 'cluster')}."
        )
    if within:
        earlier = f"cluster {within['cluster']} of an earlier clustering ({within['model']})"
        sentences.insert(1, f"The samples were those of {earlier}.")
    if removed := model.preprocessor_.removed_names:
        sentences.append(f"The views were first adjusted for {listed(removed, len(removed))}.")
    if are_domains(model):
        sentences.append(_tissue_sentence(model.preprocessor_.tissue))
    if has_levels(model):
        sentences += _level_sentences(model)
    elif (n_fitted := fitted_part(model)) is not None:
        sentences.append(f"A subset of {n_fitted:,} samples was fitted, and the rest assigned.")
    if (stability := finding(model, "stability_")) is not None and model.n_clusters_ > 1:
        again = (
            "a random subsample is weighted, linked and cut anew"
            if has_levels(model)
            else "the fused graph of a random subsample is cut anew"
        )
        if are_domains(model):
            again = "patches of the tissue are weighted at random and cut anew"
        low, high = stability_text(np.nanmin(stability)), stability_text(np.nanmax(stability))
        sentences.append(
            f"Cluster stability, the mean Jaccard overlap with the best match when {again}, ranged "
            f"from {low} to {high}."
        )
    return " ".join(sentences)


def _tissue_sentence(tissue: Tissue) -> str:
    if not tissue.time:
        return (
            "Spatial neighbours were no more alike than with shuffled positions, so no domains "
            "were found and nothing was smoothed."
        )
    return (
        "To find tissue domains, each sample was linked to its six nearest in its section, and "
        "the directions in which neighbours are alike were smoothed along these links by a "
        "diffusion that spares borders. Its scale was set by the time at which held-out samples "
        f"were best predicted ({tissue.time:.3g} steps), so that about {tissue.patch_size:,} "
        "neighbouring samples have much the same smoothed values."
    )


def _level_sentences(model: Any) -> list[str]:
    """How AutoCluster arrived at its clusters and levels."""
    linked = "the samples"
    if (n_fitted := fitted_part(model)) is not None:
        linked = f"{n_fitted:,} landmarks, to whose clusters all samples were then assigned"
    counts = listed(f"{len(sizes):,}" for sizes in level_sizes(model))
    sentences = [
        "Each view was reduced to its principal components over all samples, and the weighted "
        f"views were fused into neighbour graphs of {linked}.",
        f"K-means cuts of the resampled graphs' diffusion maps gave nested levels of {counts} "
        "clusters, whose borders were settled by shrinkage linear discriminant analysis.",
    ]
    if in_tissue := are_domains(model):
        sentences = [
            f"The weighted views were fused for {linked}. K-means cuts of resamples, settled as a "
            f"Gaussian mixture with one covariance, gave nested levels of {counts} clusters."
        ]
    if model.n_clusters_ == 1:
        return sentences
    if model.n_clusters == "auto" and not is_revised(model):
        sentences.append(
            "Each cut's support was derived from its modularity, its agreement with the other "
            "resamples' cuts, its eigengap and its number of clusters. The cut with the highest "
            "expected adjusted Rand index with the supported cuts was chosen"
            f"{'' if in_tissue else ', unless gaps or valleys in the density favoured another'}."
        )
    return [
        *sentences,
        "By a test for gaps along cross-validated linear discriminants, "
        f"{distinctness(model.distinct_, model.cluster_names_)}.",
    ]


def python_call(model: Any) -> str:
    """The estimator with every parameter spelled out."""
    lines = [f"    {name}={_plain(value)!r}," for name, value in model.get_params().items()]
    end = ").fit(data, positions=data.positions)" if are_domains(model) else ")"
    return "\n".join([f"viewfuse.{type(model).__name__}(", *lines, end])


def choices(model: Any) -> dict[str, str]:
    """What the method settled for itself, by the parameter that overrides it."""
    made = getattr(model, "choices_", None) or {
        name: getattr(model, f"{name}_")
        for name, value in model.get_params().items()
        if isinstance(value, str) and value == "auto" and hasattr(model, f"{name}_")
    }
    by_hand = ["n_clusters"] * is_revised(model)
    return {name: repr(_plain(value)) for name, value in made.items() if name not in by_hand}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
