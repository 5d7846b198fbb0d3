"""Stage 4: cut the fused graph into clusters."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import AgglomerativeClustering

from viewfuse.auto.weights import cluster_links
from viewfuse.core.graphs import inverse
from viewfuse.core.kmeans import kmeans, unit_rows
from viewfuse.core.spectral import Spectrum, spectral_embedding

# Candidates diffuse for these multiples of the natural time, and the best cut among them wins.
TIMES = (1.0, 0.7, 1.5)


class Cut(NamedTuple):
    """The labels, the diffusion map that they were found in, and its diffusion time."""

    labels: np.ndarray
    embedding: np.ndarray
    time: float


def graph_spectrum(
    graph: sparse.csr_array, n_clusters: int, rng: np.random.Generator, tol: float = 1e-3
) -> Spectrum:
    """Enough eigenvectors for the diffusion maps of up to `n_clusters` clusters."""
    pieces = connected_components(graph, directed=False)[1]
    return spectral_embedding(graph, _n_vectors(n_clusters), rng=rng, pieces=pieces, tol=tol)


def _n_vectors(n_clusters: int) -> int:
    return n_clusters + min(2 * n_clusters, max(20, n_clusters // 2))


def natural_time(spectrum: Spectrum, n_clusters: int) -> float:
    """The number of diffusion steps after which the K-th eigenvector has decayed to 1/e."""
    return float(1 / (1e-3 - np.log(np.clip(spectrum.values[n_clusters - 1], 1e-3, 1))))


def diffusion_map(spectrum: Spectrum, n_clusters: int, time: float) -> np.ndarray:
    """Where a random walk from each sample is after `time` steps, as rows of unit length.

    Stopping at exactly K eigenvectors fails whenever the K-th and the next are nearly tied.
    Here both count about equally.
    """
    kept = _n_vectors(n_clusters)
    decay = np.clip(spectrum.values[:kept], 1e-3, 1) ** time
    return unit_rows(spectrum.vectors[:, :kept] * decay).astype(np.float32)


def cut_graph(
    graph: sparse.csr_array,
    spectrum: Spectrum,
    n_clusters: int,
    rng: np.random.Generator,
    *,
    time: float | None = None,
    quick: bool = False,
) -> Cut:
    """Of several k-means runs on diffusion maps, the one with the least normalised cut."""
    natural = natural_time(spectrum, n_clusters)
    times = [time] if time is not None else [natural * t for t in TIMES[: 1 if quick else None]]
    cuts = []
    for steps in times:
        embedding = diffusion_map(spectrum, n_clusters, steps)
        for _ in range(1 if quick else 2):
            labels = kmeans(embedding, n_clusters, rng=rng, n_init=3).labels
            cuts.append(Cut(labels, embedding, steps))
    return max(cuts, key=lambda cut: association(graph, cut.labels))


def association(graph: sparse.csr_array, labels: np.ndarray) -> float:
    """Summed over clusters, the share of their links that stay inside: K less the normalised cut."""
    inside, volume = _inside_and_volume(graph, labels)
    return float(inside @ inverse(volume))


def modularity(graph: sparse.csr_array, labels: np.ndarray) -> float:
    """The share of all links that stay inside clusters, less what chance would give."""
    inside, volume = _inside_and_volume(graph, labels)
    return float(inside.sum() / volume.sum() - np.sum((volume / volume.sum()) ** 2))


def _inside_and_volume(
    graph: sparse.csr_array, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    links = cluster_links(graph, labels).astype(np.float64)
    return np.bincount(labels, links[np.arange(len(labels)), labels]), links.sum(axis=0)


def join_pieces(pieces: np.ndarray, points: np.ndarray, n_clusters: int) -> np.ndarray:
    """Labels that join the nearest of the graph's unconnected pieces, and split none."""
    members = sparse.csr_array((np.ones(len(pieces)), (pieces, np.arange(len(pieces)))))
    centers = members @ points / np.bincount(pieces)[:, None]
    return AgglomerativeClustering(n_clusters).fit_predict(centers)[pieces]
