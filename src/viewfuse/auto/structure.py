"""Tests of whether samples hold more structure than one cloud, or than independent columns."""

from collections.abc import Sequence

import numpy as np

from viewfuse.auto.components import ReducedView, at_full_lengths
from viewfuse.auto.fusion import view_graph
from viewfuse.auto.gaps import GapTest
from viewfuse.auto.space import Space
from viewfuse.blocks import map_blocks
from viewfuse.core.kmeans import cluster_means, consecutive, lloyd, small_cells, ward_levels
from viewfuse.core.linalg import inverse, polar, singular_basis, unit_rows
from viewfuse.core.neighbors import NeighborSearch
from viewfuse.core.reduction import principal_components
from viewfuse.core.scaled import ScaledMatrix, row_softness, soft_rows
from viewfuse.core.spectral import leading_spectrum
from viewfuse.preprocessing.cells import dense_rows

# Groups without a gap that a thousand samples do not show are too faint to report.
_MAX_SAMPLES = 1000
_MAX_COMPONENTS = 100
# The samples are compared with this many Gaussian clouds, or shuffled copies.
_N_DRAWS = 6
# This many clouds are drawn first.
_N_FIRST_DRAWS = 2
# The others are spared if those cost this many times as much to cut as the samples do.
_SURE_EXCESS = 2.0
# As a margin for chance, this many standard deviations are taken off a cloud's log cost.
_N_DEVIATIONS = 3
_MIN_MARGIN = 0.1
# Rows are cut to this many times the median length.
_LONGEST_ROW = 2.5
_N_NEIGHBORS = 15
# Cuts into up to this many clusters are compared.
_N_CLUSTERS = 6
# Dependence between columns is measured in this many components.
_N_STRONGEST = 3
# They must beat the shuffled ones by this share, since counts at one total depend a little anyway.
_MIN_DEPENDENCE = 0.08
# In one or two dimensions even a single cloud is cut by few links, and ratios of so few are noise.
_COST_FLOOR = 0.02
# The numbers of clusters in which `has_gap` looks.
_COUNTS = (2, 3, 4, 6, 9, 14)


def has_own_groups(views: Sequence[ReducedView], mass: np.ndarray) -> bool:
    """Whether one view, or several that agree, hold groups with or without a gap."""
    if has_gap(views, mass):
        return True
    dependent = len(views) > 1 or holds_signal(views[0])
    return dependent and excess_structure(measured_points(views)) > 1


def has_gap(views: Sequence[ReducedView], mass: np.ndarray) -> bool:
    """Whether a quick search of some views alone finds a cluster behind a clear gap."""
    points, test = np.hstack([view.plain.points for view in views]), GapTest(views, mass)
    cells = small_cells(points, mass, 100)
    levels = ward_levels(cluster_means(points, cells, mass), np.bincount(cells, mass))
    starts = (consecutive(levels[count - 1])[cells] for count in _COUNTS if count < len(levels) / 2)
    borders = (test.borders(lloyd(points, start, mass, 5)) for start in starts)
    return any(found.any_apart(clearly=True) for found in borders)


def measured_points(views: Sequence[ReducedView], among: np.ndarray | bool = True) -> np.ndarray:
    """The largest block of samples by views, `among` some samples, in which nothing is missing."""
    order = sorted(views, key=lambda view: -np.sum(view.plain.observed & among))
    rows = np.logical_and.accumulate([view.plain.observed & among for view in order])
    last = int(np.argmax(rows.sum(axis=1) * np.arange(1, len(order) + 1)))
    return np.hstack([view.plain.points[rows[last]] for view in order[: last + 1]])


def excess_structure(points: np.ndarray) -> float:
    """How many times more cheaply the samples can be cut apart than one Gaussian cloud.

    The cloud has the same covariance, so mere correlation between columns or views does not count.
    The cost of a cut into k parts is 1 − λ_k of the neighbour graph. The result is the best ratio
    over k, after taking three standard deviations off the cloud's cost.
    """
    points = points[:_MAX_SAMPLES]
    if len(points) < 6:
        return 1.0
    # A few wild rows would own the covariance, and make the cloud a line, which is cheap to cut.
    points = points - np.median(points, axis=0)
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    points = points * np.minimum(_LONGEST_ROW * np.median(lengths) * inverse(lengths), 1)
    points = (points - points.mean(axis=0)).astype(np.float64)
    basis = singular_basis(points.T @ points, _MAX_COMPONENTS)
    if not len(basis.values):
        return 1.0
    spread = basis.values * np.sqrt(len(points)) / np.linalg.norm(basis.values)

    def costs(white: np.ndarray) -> np.ndarray:
        evened = soft_rows(white * spread, row_softness(len(spread))).astype(np.float32)
        space = Space(evened, np.ones(len(white), dtype=bool))
        graph = view_graph(space, min(_N_NEIGHBORS, len(white) // 4 + 1), NeighborSearch())
        values = leading_spectrum(graph, _N_CLUSTERS, rng=np.random.default_rng(0), tol=1e-2).values
        return np.log(1 + _COST_FLOOR - values[1:])

    def cloud_costs(seed: int) -> np.ndarray:
        draw = np.random.default_rng(seed).normal(size=(len(points), len(spread)))
        return costs(polar(draw - draw.mean(axis=0)))

    own, n_draws = costs(points @ basis.to_left), _N_DRAWS * (1 + 300 // len(points))
    null = np.array(map_blocks(cloud_costs, range(_N_FIRST_DRAWS)))
    if (lead := np.max(null.min(axis=0) - own)) > np.log(_SURE_EXCESS) and n_draws == _N_DRAWS:
        return float(np.exp(lead - _MIN_MARGIN))
    null = np.vstack([null, *map_blocks(cloud_costs, range(_N_FIRST_DRAWS, n_draws))])
    spreads = np.maximum(null.std(axis=0), null.std(axis=0).mean())
    margin = np.maximum(_N_DEVIATIONS * spreads, _MIN_MARGIN)
    return float(np.exp(np.max(null.mean(axis=0) - margin - own)))


def holds_signal(view: ReducedView) -> bool:
    """Whether a view is more than independent noise in each column."""
    if view.to_features is not None:
        features = ScaledMatrix.plain(at_full_lengths(view.matrix).dot(view.to_features))
        return _has_dependent_columns(view._replace(matrix=features))
    # Components are uncorrelated by construction. Their spectrum has to tell.
    return view.has_spikes if view.are_components else _has_dependent_columns(view)


def _has_dependent_columns(view: ReducedView) -> bool:
    """Whether the first components are stronger than with each column shuffled on its own.

    Shuffling keeps skew, heavy tails and discreteness, which look like groups beside a Gaussian.
    The features that encode one column of text are shuffled together.
    """
    if view.matrix.observed.sum() < 2:
        return False
    matrix = at_full_lengths(view.matrix)[:_MAX_SAMPLES]
    columns = np.sort(np.argsort(-matrix.squared_column_norms())[:_MAX_SAMPLES])
    values = dense_rows(matrix.data[:, columns]) * matrix.column_scale[columns]
    rng = np.random.default_rng(0)
    sources = np.unique(view.sources[columns], return_inverse=True)[1]
    if sources.max() == 0:
        return False

    def strength(table: np.ndarray) -> float:
        rows = ScaledMatrix.plain(unit_rows(table - table.mean(axis=0)).astype(np.float32))
        found = principal_components(rows, _N_STRONGEST, rng=np.random.default_rng(0))
        return float(np.linalg.norm(found.singular_values[: max(len(columns) // 2, 1)]))

    def shuffled() -> np.ndarray:
        orders = rng.permuted(np.tile(np.arange(len(values)), (sources.max() + 1, 1)), axis=1)
        return np.take_along_axis(values, orders[sources].T, axis=0)

    null = [strength(shuffled()) for _ in range(_N_DRAWS)]
    return bool(
        strength(values) > np.mean(null) + max(6 * np.std(null), _MIN_DEPENDENCE * np.mean(null))
    )
