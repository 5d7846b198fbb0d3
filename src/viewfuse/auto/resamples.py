"""Resamples of the graphs: the landmarks get random weights, and are gathered into small cells.

A graph of a hundred cells costs next to nothing to cut, so that many can be compared. The borders
are settled sample by sample afterwards.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from viewfuse.auto.fusion import Fused
from viewfuse.core.graphs import between, walk
from viewfuse.core.kmeans import cluster_means, consecutive, lloyd, small_cells, ward_levels
from viewfuse.core.linalg import inverse, singular_basis, unit_rows
from viewfuse.core.spectral import Spectrum

# With this many cells, hardly any lies across a border.
_MIN_CELLS = 120
_CELLS_PER_CLUSTER = 3
# Cells are found in this many principal components.
_N_COMPONENTS = 48
# Those are first smoothed by this many steps along the local links.
_N_STEPS = 3
# Weights lie within this of 1: they vary as much as when a fifth of the samples is left out.
_WEIGHT_RANGE = 0.85
# A patch of tissue counts as at most this many independent samples.
_SAMPLES_PER_PATCH = 10
# The coordinates count for this much beside the diffusion map, which decides only between groups
# that have no link at all.
TIE_BREAK = 0.03


class Resampler:
    """Draws resamples that can be cut into up to `most` clusters.

    A landmark's random numbers follow from its `seed`, so they stay when other samples come or go.
    In a tissue, the landmarks of one of the `patches` share their weight.
    """

    def __init__(
        self,
        fused: Fused,
        mass: np.ndarray,
        seeds: np.ndarray,
        most: int,
        patches: np.ndarray | None = None,
    ) -> None:
        self.patches, self.n_independent = patches, float(mass.sum())
        if patches is not None:
            self.n_independent = min(
                self.n_independent, _SAMPLES_PER_PATCH * len(np.unique(patches))
            )
        self.fused, self.mass, self._seeds, self.most = fused, mass, seeds, most
        self.n_cells = max(_MIN_CELLS, _CELLS_PER_CLUSTER * most)
        points = fused.joined
        if points.shape[1] > _N_COMPONENTS:
            axes = singular_basis(points.T @ points, _N_COMPONENTS).vectors
            points = points @ axes.astype(np.float32)
        self._points = walk(points, fused.graphs[0] + fused.graphs[1], _N_STEPS)

    def draw(self, number: int, graph: int) -> "Resample":
        """The resample of this number, of one of the fused graphs."""
        hashes = pd.util.hash_array(self._seeds + np.uint64(number))
        # The weight of a landmark that stands for many samples is the mean of theirs.
        spread = _WEIGHT_RANGE / np.sqrt(np.maximum(self.mass, 1))
        shared = hashes
        if self.patches is not None:
            shared = pd.util.hash_array((self.patches.astype(np.uint64) << 32) + np.uint64(number))
        weights = 1 + spread * (shared % 2**16 / 2**15 - 1)
        order, cells = np.argsort(hashes, kind="stable"), np.empty(len(hashes), np.intp)
        cells[order] = small_cells(self._points[order], (self.mass * weights)[order], self.n_cells)
        return Resample(self, graph, cells, weights.astype(np.float32))


class Resample:
    """The spectrum of one graph, coarsened to the `cells` of its landmarks."""

    def __init__(self, source: Resampler, graph: int, cells: np.ndarray, weights: np.ndarray):
        self.graph, self.cells, self._most = graph, cells, source.most
        # Of `Fused.graphs`, the first two are local.
        self.is_broad = graph >= 2
        self.links, self._judge = source.fused.graphs[graph], source.fused.judge
        self._sizes = np.bincount(cells, source.mass * weights)
        self._joined = TIE_BREAK * cluster_means(source.fused.joined, cells, source.mass)
        links = between(self.links, cells, weights)
        degrees = links.sum(axis=1)
        scale = inverse(np.sqrt(degrees))
        values, vectors = np.linalg.eigh(links * scale * scale[:, None])
        spectrum = Spectrum(values[::-1], vectors[:, ::-1], degrees)
        self.spectrum = spectrum.leading(_n_vectors(self._most))
        self._n_components = min(int(np.sum(values > 1 - 1e-6)), self._most)
        # Smoothing joins all domains into one continuum, whose graph has no bottlenecks. So a
        # tissue is cut in its coordinates, and its neighbours have no vote on the borders.
        self._is_tissue = source.patches is not None
        self.voters = None if self._is_tissue else self.links
        self._trees: dict[float, tuple[np.ndarray, np.ndarray]] = {}

    def natural_time(self, n_clusters: int) -> float:
        """The number of diffusion steps after which the K-th eigenvector has decayed to 1/e."""
        value = self.spectrum.values[:n_clusters][-1]
        return float(1 / (1e-3 - np.log(min(max(value, 1e-3), 1))))

    def cut(self, n_clusters: int, time: float) -> np.ndarray:
        """The cells' labels by k-means on the diffusion map, started from Ward's clusters."""
        if self._is_tissue:
            time = 0.0
        elif n_clusters < self._n_components:
            components, mergers = self._components
            return consecutive(mergers[min(n_clusters, len(mergers)) - 1])[components]
        if time not in self._trees:
            points = np.hstack([self._map(self._most, time), self._joined])
            levels = ward_levels(points, self._sizes)[: self._most]
            self._trees[time] = points, levels.astype(np.int32)
        points, levels = self._trees[time]
        start = consecutive(levels[min(n_clusters, len(levels)) - 1])
        start = lloyd(points, start, self._sizes, 10)
        return lloyd(self._map(n_clusters, time), start, self._sizes, 3)

    def flows(self, labels: np.ndarray) -> np.ndarray:
        """The shares of the judging graph's links between the clusters of the cells."""
        members = np.eye(labels.max() + 1)[labels]
        return members.T @ self._cell_flows @ members

    def embedding(self, n_clusters: int, time: float) -> np.ndarray:
        """The diffusion map in which a cut was made, carried from the cells to the landmarks."""
        points = self._map(n_clusters, time)[self.cells]
        is_coarse = len(self._sizes) < len(self.cells)
        return unit_rows(walk(points, self.links, 2)) if is_coarse else unit_rows(points)

    def _map(self, n_clusters: int, time: float) -> np.ndarray:
        if self._is_tissue:
            return self._joined / TIE_BREAK
        return self.spectrum.leading(_n_vectors(n_clusters)).diffusion_map(time).astype(np.float32)

    @cached_property
    def _cell_flows(self) -> np.ndarray:
        flows = between(self._judge, self.cells)
        return flows / (flows.sum() or 1.0)

    @cached_property
    def _components(self) -> tuple[np.ndarray, np.ndarray]:
        """The connected components, and Ward's tree of their coordinates.

        In a diffusion map they are all equally far apart, so there the smallest would merge first.
        """
        labels = self.cut(self._n_components, self.natural_time(self._n_components))
        means = cluster_means(self._joined, labels, self._sizes)
        return labels, ward_levels(means, np.bincount(labels, self._sizes))


def _n_vectors(n_clusters: int) -> int:
    """Eigenvectors beyond the K-th fade out gradually, so that a near tie decides nothing."""
    return n_clusters + min(2 * n_clusters, max(20, n_clusters // 2))
