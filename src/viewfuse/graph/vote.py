"""Label new samples by a vote of their neighbours among the fitted ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from viewfuse.base.screening import check_graph
from viewfuse.core.graphs import query_links, vote_shares
from viewfuse.core.neighbors import nearest_neighbors
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import examples, warn
from viewfuse.views import View, Views


def vote(
    data: Views,
    matrices: Sequence[ScaledMatrix],
    fitted: Sequence[ScaledMatrix | None],
    labels: np.ndarray,
    *,
    view_weights: np.ndarray,
    n_neighbors: int,
    device: str | None = None,
) -> np.ndarray:
    """The cluster that one step of a walk from each new sample most likely ends in.

    `matrices` and `fitted` are the scaled new and fitted samples. Where `fitted` is None the view
    is a graph, and holds each new sample's links to the fitted ones.
    """
    votes = np.zeros((len(data), labels.max() + 1))
    for view, new, old, weight in zip(data.views, matrices, fitted, view_weights, strict=True):
        if not view.observed.any():
            continue
        links = _given_links(view) if old is None else _near_links(new, old, n_neighbors, device)
        votes += weight * vote_shares(links, labels)
    if (unlinked := ~votes.any(axis=1)).any():
        warn(
            f"{unlinked.sum():,} sample(s) have no link to a fitted sample "
            f"({examples(data.sample_ids[unlinked])}), so they were put in cluster 0. Remove them, "
            "or add a view that describes them."
        )
    return np.asarray(votes.argmax(axis=1))


def _given_links(view: View) -> sparse.csr_array:
    links = sparse.csr_array(view.values, copy=True)
    links.data = np.nan_to_num(links.data)
    check_graph(replace(view, values=links))
    # A full kernel links everyone a little, which would be a vote for the largest cluster.
    background = np.repeat(links.mean(axis=1), np.diff(links.indptr))
    links.data = np.maximum(links.data - background, 0)
    return links


def _near_links(
    new: ScaledMatrix, old: ScaledMatrix, n_neighbors: int, device: str | None
) -> sparse.csr_array:
    """Links of weight 1/√rank, so that the nearest neighbours count most whatever the distances."""
    rows, columns = np.flatnonzero(new.observed), np.flatnonzero(old.observed)
    points = old if old.observed.all() else old[columns]
    indices = nearest_neighbors(points, n_neighbors, queries=new[rows], device=device).indices
    return query_links(indices, rows, columns, (new.shape[0], old.shape[0]))
