"""From the scaled views of all samples to the landmarks' coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfuse.auto.components import ReducedView, ViewMap, identity_map, reduced_view, table_map
from viewfuse.auto.landmarks import Landmarks
from viewfuse.auto.networks import map_networks
from viewfuse.auto.space import links_of
from viewfuse.checkpoint import Arrays
from viewfuse.core.graphs import holds_links
from viewfuse.core.reduction import usual_rank
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import InputError
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.progress import stage
from viewfuse.views import View, Views


class Reduced(NamedTuple):
    """The landmarks in each view, and all rows as the views' maps take them.

    `relevance` is 1 for a table, and for a network how well the tables bear it out.
    """

    views: list[ReducedView]
    matrices: list[Any]
    relevance: np.ndarray


def reduce_views(
    data: Views,
    matrices: Sequence[Any],
    landmarks: Landmarks,
    ranks: Sequence[int | str],
    step: Callable[[str, Callable[[], Arrays]], Arrays],
    preprocessor: Preprocessor,
) -> Reduced:
    """Principal components of each table, and for each network what its links lead to.

    Each table is one `step` of a fit that can be resumed. Tables that were adjusted for
    covariates come as components already, and a tissue's niches need no reduction.
    """
    correction, in_tissue = preprocessor.correction, preprocessor.tissue is not None
    adjusted = {x.position: x.axes for x in correction.design.components} if correction else {}
    matrices, relevance = list(matrices), np.ones(len(matrices))
    networks = [v for v, view in enumerate(data.views) if holds_links(view)]
    most = [usual_rank(1, is_sparse=v.kind in ("sparse", "counts", "graph")) for v in data.views]
    tables = [v for v in range(len(matrices)) if v not in networks]
    views: dict[int, ReducedView] = {}
    with stage("Reducing the views", len(tables)) as advance:
        for v in tables:
            part = matrices[v][landmarks.rows]
            kind = data.views[v].kind
            if in_tissue and kind != "graph":
                views[v] = reduced_view(identity_map(part), part)._replace(are_components=True)
                advance()
                continue
            are_components = kind == "components" or v in adjusted
            learn = partial(
                _map_arrays,
                matrices[v],
                part,
                landmarks.n_remote,
                distinct_share=len(landmarks.hashes) / len(data) or 1.0,
                rank=ranks[v],
                most=most[v],
                has_depth=kind in ("counts", "sparse"),
                are_components=are_components,
            )
            axes, mean, softness, keeps_lengths = step(
                f"components of {len(views) + 1} view(s)", learn
            )
            view_map = ViewMap(axes, mean, float(softness), keeps_lengths=bool(keeps_lengths))
            reduced = reduced_view(view_map, part)._replace(are_components=are_components)
            if kind != "components" and v in adjusted and len(set(adjusted[v].shape)) == 1:
                reduced = reduced._replace(to_features=adjusted[v].T)
            has_features = not are_components or reduced.to_features is not None
            views[v] = _with_sources(reduced, data.views[v]) if has_features else reduced
            advance()
    if networks:
        for v in networks:
            links = links_of(data.views[v])
            if links.nnz == np.count_nonzero(links.diagonal()):
                raise InputError(f"{data.views[v].title} links no sample to another. Leave it out.")
            matrices[v] = replace(matrices[v], data=sparse.csr_array(links + links.T) / 2)
        maps, relevance[networks] = map_networks(
            [matrices[v].data for v in networks],
            [views[v].map.space(views[v].map.scores(matrices[v])) for v in tables],
            [most[v] if ranks[v] == "auto" else int(ranks[v]) for v in networks],
        )
        for v, view_map in zip(networks, maps, strict=True):
            views[v] = reduced_view(view_map, matrices[v][landmarks.rows])
    return Reduced([views[v] for v in sorted(views)], matrices, relevance)


def _map_arrays(matrix: Any, landmarks: ScaledMatrix, n_remote: int, **options: Any) -> Arrays:
    found = table_map(matrix, landmarks, n_remote, **options)
    return [found.axes, found.mean, np.array(found.softness), np.array(found.keeps_lengths)]


def _with_sources(reduced: ReducedView, view: View) -> ReducedView:
    """Note which features are the categories of one column."""
    sources, end = reduced.sources.copy(), view.n_features
    for column in reversed(view.encoding):
        start = end - column.width
        if column.kind == "categorical":
            sources[start:end] = start
        end = start
    return reduced._replace(sources=sources)
