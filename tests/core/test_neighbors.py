import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from support import planted

from viewfuse.core import neighbors
from viewfuse.core.distances import JoinedViews, squared_distances, squared_distances_to
from viewfuse.core.neighbors import NeighborSearch, nearest_neighbors, neighborhood_size, top_k
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.preprocessing.scaler import fit_scaler
from viewfuse.views import make_view


def test_exact_neighbours_equal_those_of_all_distances(rng, backend):
    points = 1e3 + rng.normal(size=(1700, 6))
    distances = cdist(points, points, "sqeuclidean") + np.diag(np.full(1700, np.inf))
    found = nearest_neighbors(points, 7, device=backend)
    np.testing.assert_array_equal(found.indices, np.argsort(distances, axis=1)[:, :7])
    np.testing.assert_allclose(found.squared_distances, np.sort(distances)[:, :7], atol=1e-8)


def test_centred_sparse_rows_have_the_neighbours_of_their_dense_values(rng):
    values = sparse.random_array((200, 300), density=0.05, rng=rng, format="csr")
    matrix = fit_scaler(make_view("words", values))[1]
    expected = nearest_neighbors(matrix.toarray(), 5, queries=matrix.toarray()[:20])
    found = nearest_neighbors(matrix, 5, queries=matrix[:20])
    np.testing.assert_array_equal(found.indices, expected.indices)
    np.testing.assert_allclose(found.squared_distances, expected.squared_distances, atol=1e-9)


@pytest.mark.parametrize("n_columns", [5, 97, 1001])
def test_top_k_equals_a_full_sort(rng, n_columns):
    scores = rng.normal(size=(30, n_columns))
    np.testing.assert_array_equal(top_k(scores, 5)[0], np.argsort(-scores, axis=1)[:, :5])


@pytest.fixture
def small_index(monkeypatch):
    monkeypatch.setattr(neighbors, "_FEWEST_POINTS", 1000)


def test_recorded_recall_is_the_true_one(small_index):
    points = planted(6000, 40, (8,), separation=3)[0][0]
    points[:30] = points[0]
    search = NeighborSearch("auto")
    found, exact = search(points, 10), nearest_neighbors(points, 10)
    hits = (found.indices[:, :, None] == exact.indices[:, None]).any(axis=2)
    assert search.recall >= 0.9
    assert hits[30:].mean() == pytest.approx(search.recall, abs=0.03)
    assert not (found.indices == np.arange(6000)[:, None]).any()


def test_search_stays_exact_where_an_index_would_scan_too_much(small_index, rng):
    points = rng.normal(size=(3000, 64))
    search = NeighborSearch("auto")
    np.testing.assert_array_equal(search(points, 5).indices, nearest_neighbors(points, 5).indices)
    assert search.recall is None


@pytest.mark.parametrize("method", ["AutoCluster", "SDSNE"])
def test_estimators_record_the_switch(small_index, method):
    import viewfuse as vf

    views, truth = planted(3000, 10, (4, 4), separation=5)
    model = getattr(vf, method)(10, random_state=0).fit(views)
    assert model.neighbor_recall_ >= 0.9
    assert vf.metrics.accuracy(truth, model.labels_) > 0.97
    model.set_params(neighbor_search="exact")
    assert model.fit(views).neighbor_recall_ is None


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_distances_agree_with_scipy_across_blocks(store, rng):
    points = rng.poisson(0.7, (1500, 6)).astype(float)
    squares = squared_distances(ScaledMatrix.plain(store(points)))
    assert np.abs(squares - cdist(points, points, "sqeuclidean")).max() < 1e-5
    np.testing.assert_array_equal(squares, squares.T)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_distances_to_a_few_points_agree_with_scipy(store, rng):
    values, points = rng.poisson(0.7, (300, 6)).astype(np.float32), rng.normal(size=(9, 6))
    queries, expected = ScaledMatrix.plain(store(values)), cdist(values, points, "sqeuclidean")
    np.testing.assert_allclose(squared_distances_to(queries, points), expected, atol=1e-10)
    found = nearest_neighbors(points, 3, queries=queries)
    np.testing.assert_array_equal(found.indices, np.argsort(expected)[:, :3])


def test_joined_views_have_the_neighbours_of_their_weighted_columns(rng):
    dense, words = rng.normal(size=(900, 4)), sparse.random_array((900, 30), density=0.2, rng=rng)
    views = [ScaledMatrix.plain(dense), ScaledMatrix.plain(words.tocsr())]
    found = nearest_neighbors(JoinedViews(views, np.array([0.25, 4.0])), 6)
    expected = nearest_neighbors(np.hstack([0.5 * dense, 2 * words.toarray()]), 6)
    np.testing.assert_array_equal(found.indices, expected.indices)
    np.testing.assert_allclose(found.squared_distances, expected.squared_distances)


@pytest.mark.parametrize(
    ("n_samples", "options", "expected"),
    [
        (10, {}, 2),
        (10, {"include_self": False}, 1),
        (60, {"include_self": False}, 5),
        (400, {"share": 0.75, "most": 100}, 30),
        (400, {"setting": 70}, 70),
        (40, {"setting": 70, "include_self": False}, 39),
    ],
)
def test_a_neighbourhood_fits_in_a_cluster_unless_its_size_is_set(n_samples, options, expected):
    assert neighborhood_size(n_samples, 10, **options) == expected
