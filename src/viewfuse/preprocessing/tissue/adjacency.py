"""Which samples lie side by side, and diffusion between them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.spatial import KDTree

from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.graphs import one_hot
from viewfuse.core.linalg import inverse
from viewfuse.errors import InputError
from viewfuse.views.positions import coordinates

# Six neighbours are those of a spot on a hexagonal grid.
_N_NEIGHBORS = 6
# On a square grid the sixth neighbour ties with two more, so this many are searched.
_N_SEARCHED = 8
# Distances within this factor of each other are ties.
_TIE_RATIO = 1.05
_BLOCK_ROWS = 1 << 15
# Sections are set this far apart, in units of the extent of all points.
_SECTION_GAP = 8.0


class Layout(NamedTuple):
    """The symmetric `links` between neighbours, and the `sections`, of the samples in `order`.

    In that order any run of samples is a compact patch of tissue, whatever the order of the rows.
    """

    order: np.ndarray
    links: sparse.csr_array
    sections: np.ndarray

    def take(self, rows: np.ndarray) -> "Layout":
        return Layout(self.order[rows], self.links[rows][:, rows], self.sections[rows])


def lay_out(positions: pd.DataFrame) -> Layout:
    """Link each sample to its six nearest in the same section. Every sample needs a position."""
    points, sections = coordinates(positions)
    if len(points) > 1 and not np.ptp(points, axis=0).any():
        raise InputError("All samples are at the same place. Check the columns of the positions.")
    points = (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1.0)
    if sections.any():
        points = np.column_stack([points, _SECTION_GAP * sections])
    along = np.argsort(points @ np.pi ** np.arange(points.shape[1]))
    tree = KDTree(points[along], leafsize=8)
    order, n_samples = along[tree.indices], len(points)
    place = np.empty(n_samples + 1, np.int32)
    place[tree.indices], place[-1] = np.arange(n_samples), 0

    def linked(rows: slice) -> sparse.csr_array:
        distances, found = tree.query(
            points[order[rows]], _N_SEARCHED + 1, distance_upper_bound=_SECTION_GAP / 2
        )
        found, own = place[found], np.arange(n_samples)[rows, None]
        kept = np.isfinite(distances) & (distances <= _TIE_RATIO * distances[:, [_N_NEIGHBORS]])
        kept &= found != own
        starts = np.r_[0, np.cumsum(kept.sum(axis=1))]
        cells = np.ones(starts[-1], np.float32), found[kept], starts
        return sparse.csr_array(cells, (len(own), n_samples))

    links = sparse.vstack(map_blocks(linked, row_blocks(n_samples, 1, _BLOCK_ROWS)), "csr")
    return Layout(order, sparse.csr_array(links + links.T), sections[order])


def bins_of(size: int, layout: Layout) -> np.ndarray:
    """A number for each sample in order, shared by runs of up to `size` in one section."""
    is_first = np.diff(layout.sections, prepend=-1) != 0
    is_first[::size] = True
    return np.cumsum(is_first) - 1


def binned(
    size: int, layout: Layout, values: np.ndarray, counts: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """The links between the bins, and the bins' sums of two tables."""
    if size == 1:
        return layout.links, values, counts
    members = one_hot(bins_of(size, layout)).astype(np.float32)
    gather = members.T.tocsr()
    links = sparse.csr_array(gather @ layout.links @ members)
    links.setdiag(0)
    links.eliminate_zeros()
    return links, gather @ values, gather @ counts


class Walk:
    """A random walk along weighted links. A sample without any stays where it is."""

    def __init__(self, links: sparse.csr_array) -> None:
        totals = links.sum(axis=1)
        if not totals.all():
            links = sparse.csr_array(links + sparse.diags_array((totals == 0).astype(links.dtype)))
        shares = np.repeat(inverse(totals + (totals == 0)), np.diff(links.indptr))
        cells = (links.data * shares).astype(np.float32), links.indices, links.indptr
        steps = sparse.csr_array(cells, links.shape)
        self._blocks = [(x, steps[x]) for x in row_blocks(len(totals), 1, _BLOCK_ROWS)]

    def step(self, values: np.ndarray) -> np.ndarray:
        """The mean of each sample's neighbours."""
        return np.concatenate(map_blocks(lambda block: block[1] @ values, self._blocks))

    def diffuse(self, values: np.ndarray, times: Sequence[float]) -> list[np.ndarray]:
        """The mean of the values at which a walk ends, if it takes so many steps on average.

        This is the heat kernel. Its Chebyshev series needs only about 3 √time products.
        """
        series = [_heat_series(time) for time in times]
        results = [np.zeros_like(values) for _ in times]
        for k, term in zip(range(max(map(len, series))), self._terms(values), strict=False):
            for result, weights in zip(results, series, strict=True):
                if k < len(weights):
                    result += weights[k] * term
        return results

    def _terms(self, values: np.ndarray) -> Iterator[np.ndarray]:
        yield values
        before, now = values.copy(), self.step(values)

        def advance(block: tuple[slice, sparse.csr_array]) -> None:
            rows, steps = block
            before[rows] = 2 * (steps @ now) - before[rows]

        while True:
            yield now
            map_blocks(advance, self._blocks)
            before, now = now, before


def _heat_series(time: float) -> np.ndarray:
    weights = special.ive(np.arange(int(3 * np.sqrt(time)) + 3), time)
    weights[1:] *= 2
    return (weights / weights.sum()).astype(np.float32)
