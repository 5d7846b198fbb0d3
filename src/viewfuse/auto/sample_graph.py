"""A neighbour graph of all fitted samples in the fused space, for other programs to work on."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfuse.auto.fusion import completed, mean_graph, neighborhood_sizes, view_graph
from viewfuse.auto.predictor import LevelPredictor, Rules
from viewfuse.auto.space import Space, join
from viewfuse.base.results import member_rows
from viewfuse.core.graphs import neighbor_graph
from viewfuse.core.neighbors import NeighborSearch
from viewfuse.errors import InputError, collected_warnings
from viewfuse.preprocessing.admission import admit
from viewfuse.preprocessing.streaming import map_samples
from viewfuse.views import Views

# Data counts as that of the fit if this share of the checked samples get their fitted levels again.
# It is below 1 because rounding may move a sample that is on a border.
_SAME_SHARE = 0.99
_N_CHECKED = 2000


class SampleGraph(NamedTuple):
    """Symmetric link weights up to 1, and each row's distances to its `n_neighbors` nearest."""

    connectivities: sparse.csr_array
    distances: sparse.csr_array
    n_neighbors: int


def sample_graph(points: np.ndarray, present: np.ndarray, mode: str) -> SampleGraph:
    """The graph with a row for each entry of `present`. `points` are those of its true entries."""
    found = NeighborSearch(mode)(points, neighborhood_sizes(len(points)).local)
    rows, k = np.flatnonzero(present), found.indices.shape[1]
    # A distance of 0, between duplicates, would read as no link.
    lengths = np.sqrt(np.maximum(found.squared_distances, 1e-12)).ravel()
    links = (np.repeat(rows, k), rows[found.indices].ravel())
    distances = sparse.csr_array((lengths, links), (len(present), len(present)))
    return SampleGraph(neighbor_graph(found.indices, observed=present), distances, k)


def fused_coordinates(model: Any, X: Any, covariates: Any, rows: np.ndarray) -> np.ndarray:
    """The weighted views side by side, for some `rows` of an AutoCluster's fit.

    A model whose landmarks are all its samples holds these. Any other computes them from `X`, and
    raises InputError if that does not hold the samples as they were fitted.
    """
    predictor = model._predictor
    if len(predictor.position):
        return predictor.landmarks[predictor.position[rows]]
    wanted = np.zeros(len(model.labels_), dtype=bool)
    wanted[rows] = True
    # The fit has reported what there is to report of its data.
    with collected_warnings():
        preprocessor, data, *_ = admit(model.preprocessor_, X, covariates)
        if absent := [data.names[v] for v in predictor.used if not data.views[v].observed.any()]:
            raise InputError(f"The data lacks the view {absent[0]!r}.")
        # Each wanted sample's row in the data, at its row in the fit.
        places = np.zeros(len(wanted), np.intp)
        places[wanted] = member_rows(data, model.sample_ids_, wanted)
        checked = rows[:: -(-len(rows) // _N_CHECKED)]
        placed = predictor.table(data[places[checked]], preprocessor, NeighborSearch())
        same = np.all(placed[:, -predictor.n_levels :] == model.levels_[checked], axis=1)
        if same.mean() < _SAME_SHARE:
            raise InputError("The values of the data are not those of the fit.")
        table = map_samples(partial(_side_by_side, predictor, preprocessor), data)
    return _filled_in(predictor, table[places[rows]], NeighborSearch(model.neighbor_search))


def new_coordinates(model: Any, X: Any, covariates: Any) -> np.ndarray:
    """`fused_coordinates` of the new samples that have data.

    A sample that lacks a view takes the mean there of its nearest landmarks in its other views.
    """
    predictor = model._predictor
    with collected_warnings():
        preprocessor, data, *_ = admit(model.preprocessor_, X, covariates)
        table = map_samples(partial(_side_by_side, predictor, preprocessor), data)
    spaces = _spaces(predictor, table)
    points = join(spaces, predictor.scales)
    observed = np.column_stack([space.observed for space in spaces])
    if not observed.all():
        means = predictor.landmark_links(spaces) @ predictor.landmarks
        points = np.where(observed[:, Rules(predictor).owners], points, means.astype(points.dtype))
    return points


def _side_by_side(predictor: LevelPredictor, preprocessor: Any, data: Views) -> np.ndarray:
    return np.hstack([space.points for space in predictor.spaces(preprocessor.scale(data))])


def _spaces(predictor: LevelPredictor, table: np.ndarray) -> list[Space]:
    """A view that a sample lacks is all zeros in `table`."""
    edges = np.cumsum([len(view_map.mean) for view_map in predictor.maps])[:-1]
    return [Space(x, np.count_nonzero(x, axis=1) > 0) for x in np.split(table, edges, axis=1)]


def _filled_in(predictor: LevelPredictor, table: np.ndarray, search: NeighborSearch) -> np.ndarray:
    """Join the views as the fit does."""
    spaces = _spaces(predictor, table)
    if not all(space.observed.all() for space in spaces):
        size = neighborhood_sizes(len(table)).local
        graphs = [view_graph(space, size, search) for space in spaces]
        spaces = completed(spaces, mean_graph(graphs, predictor.weights))
    return join(spaces, predictor.scales)
