"""The SDSNE estimator on awkward and on real data."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.neighbors import kneighbors_graph
from support import planted, real_data

import viewfuse as vf
from viewfuse.core.graphs import normalize_graph
from viewfuse.core.kmeans import kmeans
from viewfuse.core.spectral import leading_spectrum
from viewfuse.graph.affinity import gaussian_graph
from viewfuse.metrics import accuracy, ari
from viewfuse.preprocessing.scaler import fit_scaler


@pytest.fixture(params=["adam", "implicit"])
def sdsne(request):
    def make(n_clusters=5, **settings):
        return vf.SDSNE(n_clusters, solver=request.param, random_state=0, **settings)

    return make


@pytest.fixture
def small():
    return planted(200, 5)


def links(view):
    return sparse.csr_array(kneighbors_graph(view, 10))


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("loss", ["poster", "released"])
@pytest.mark.parametrize("assign_labels", ["spectral", "kmeans"])
def test_every_variant_recovers_planted_groups(sdsne, small, loss, assign_labels):
    views, truth = small
    model = sdsne(loss=loss, assign_labels=assign_labels, fusion_weight=0.6).fit(views)
    assert accuracy(truth, model.labels_) > 0.97
    assert model.objective_history_[-1] < model.objective_history_[0]


def test_auto_trains_the_full_w_only_on_few_samples(small, base):
    assert [vf.SDSNE(5).fit(views).solver_ for views, _ in (small, base)] == ["adam", "implicit"]


def test_separates_rings(sdsne):
    views = [
        make_circles(400, shuffle=False, noise=0.06, factor=0.4, random_state=s) for s in (0, 1)
    ]
    assert accuracy(views[0][1], sdsne(2).fit_predict([view for view, _ in views])) > 0.99


@pytest.mark.parametrize("n_samples", [54, 12, 6, 5])
def test_neighbourhoods_shrink_to_fit_few_samples(sdsne, n_samples):
    views, truth = planted(n_samples, 5, separation=3)
    assert accuracy(truth, sdsne().fit_predict(views)) == 1
    assert len(set(sdsne(n_neighbors=100).fit_predict(views))) == 5


def test_the_nearest_separate_groups_are_the_ones_joined(sdsne, rng):
    truth = np.arange(160) % 4
    points = np.array([0, 100, 1000, 1100])[truth, None] + rng.normal(size=(160, 2))
    with pytest.warns(vf.DataWarning, match="4 separate groups"):
        assert ari(truth // 2, sdsne(2).fit_predict(points)) == 1


def test_fewer_separate_groups_than_clusters_are_never_mixed(sdsne):
    views, truth = planted(400, 4, separation=30)
    labels = sdsne(6).fit_predict(views)
    assert len(set(labels)) == len(set(zip(truth, labels, strict=True))) == 6


def test_a_given_graph_is_used_as_it_is(sdsne, small):
    data = vf.Views(small[0])
    graphs = [gaussian_graph(fit_scaler(view)[1], 11) for view in data.views]
    expected = sdsne().fit(data).objective_history_
    np.testing.assert_allclose(sdsne().fit(graphs).objective_history_[0], expected[0], rtol=1e-5)


@pytest.mark.parametrize("make", [vf.SDSNE, vf.SDSNE.as_published])
def test_graphs_and_features_mix(small, make):
    views, truth = small
    mixed = [links(views[0]), links(views[1]).toarray(), views[2]]
    assert accuracy(truth, make(5, random_state=0).fit_predict(mixed)) > 0.95


@pytest.mark.parametrize("make", [vf.SDSNE, vf.SDSNE.as_published])
def test_negative_links_are_refused(small, make):
    with pytest.raises(vf.InputError, match="negative weights"):
        make(5).fit([-links(small[0][0])])


def test_stray_nodes_of_a_graph_take_no_cluster(sdsne, small):
    views, truth = small
    strays = [np.ones((2, 2))] * 6 + [np.zeros((3, 3))]
    graph = sparse.block_diag([*strays, links(np.hstack(views[:2]))], format="csr")
    with pytest.warns(vf.DataWarning, match="15 sample.* no link"):
        labels = sdsne().fit_predict([graph])
    assert accuracy(truth, labels[15:]) > 0.95
    assert (labels[:15] == -1).all()


def test_predict_places_new_samples_even_if_they_lack_views(base):
    views, truth = base
    views[0][:100] = views[1][400:500] = np.nan
    data = vf.Views(dict(zip("abc", views, strict=True)))
    model = vf.SDSNE(5, random_state=0).fit(data[np.arange(400)])
    for new in (data[np.arange(400, 600)], {"c": views[2][400:], "a": views[0][400:]}):
        assert accuracy(truth, np.concatenate([model.labels_, model.predict(new)])) > 0.97


def test_predict_follows_the_weights_of_the_views():
    first, second = (planted(150, 3, separation=1.5, seed=seed)[0][0] for seed in (1, 2))
    model = vf.SDSNE(3, view_weights=[1, 3], random_state=0).fit([first, second])
    np.testing.assert_array_equal(model.predict([first[::-1], second]), model.labels_)


@pytest.mark.parametrize("store", [sparse.csr_array, np.asarray], ids=["sparse", "dense"])
def test_predict_follows_links_to_the_fitted_samples(base, store):
    views, truth = base
    graph = links(np.hstack(views)).toarray()
    graph[-1] = 0
    model = vf.SDSNE(5, random_state=0).fit([store(graph[:400, :400])])
    with pytest.warns(vf.DataWarning, match="1 sample.* no link to a fitted"):
        new = model.predict([store(graph[400:, :400])])
    assert new[-1] == -1
    assert accuracy(truth, np.concatenate([model.labels_, new])) > 0.97


def test_predict_is_not_drawn_to_the_largest_cluster_by_a_full_kernel(rng):
    truth = np.repeat([0, 1], [90, 30])
    noise = 0.05 * rng.random((120, 120))
    kernel = 1 + 0.5 * (truth[:, None] == truth) + noise + noise.T
    model = vf.SDSNE(2, random_state=0).fit([kernel])
    np.testing.assert_array_equal(model.labels_, truth)
    np.testing.assert_array_equal(model.predict([kernel]), truth)


def test_adam_refuses_at_once_what_cannot_fit(rng):
    with pytest.raises(vf.InputError, match=r"200,000 samples needs about 1,760\.0 GB.*'implicit'"):
        vf.SDSNE.as_published(5).fit(rng.normal(size=(200_000, 2)))


@pytest.mark.filterwarnings("ignore:.*nothing but zeros")
def test_implicit_memory_is_far_below_one_square_matrix_despite_rows_of_zeros():
    views, truth = planted(12_000, 5)
    views[0][::5] = 0
    model = vf.SDSNE(5, random_state=0)
    assert peak_bytes(lambda: model.fit(views)) < 12_000**2 * 4 / 4
    assert accuracy(truth, model.labels_) > 0.97


def test_torch_device_gives_the_same_partition(sdsne, small, device):
    assert ari(sdsne().fit_predict(small[0]), sdsne(device=device).fit_predict(small[0])) == 1


def test_eigenvectors_beyond_a_clear_gap_weigh_little(base, rng):
    graph = normalize_graph(links(np.hstack(base[0])) + links(base[0][2]))
    graph = graph + graph.T
    embedding = leading_spectrum(graph @ graph, 11, rng=rng).faded_embedding(10)
    assert embedding.shape == (600, 10)
    assert np.sum(embedding[:, 5:] ** 2) < 0.1 * np.sum(embedding**2)


def test_labels_find_every_one_of_many_clusters(rng):
    (points,), truth = planted(800, 100, widths=[30], separation=1.6)
    assert accuracy(truth, kmeans(points, 100, rng=rng, thorough=True).labels) == 1


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("file", "settings", "step", "poster"),
    [
        ("3Sources", {}, 47, 0.935),
        ("msrcv1", {}, 38, 0.933),
        ("bbcsport_2view", {"n_neighbors": 14, "fusion_weight": 2 / 3}, 18, 0.985),
    ],
)
def test_as_published_reproduces_the_poster(file, settings, step, poster, seed):
    data = vf.read(real_data(f"papers/{file}.mat"))
    model = vf.SDSNE.as_published(len(set(data.labels)), random_state=seed, **settings).fit(data)
    assert np.argmin(model.objective_history_) == step
    assert accuracy(data.labels, model.labels_) == pytest.approx(poster, abs=0.01)


def test_kmeans_labels_reproduce_the_poster_among_a_hundred_clusters():
    """Random starts alone end near 0.93, at a higher inertia than the start from Ward's tree."""
    data = vf.read(real_data("papers/100Leaves.mat"))
    settings = {"n_neighbors": 14, "fusion_weight": 1 / 1.2, "assign_labels": "kmeans"}
    model = vf.SDSNE.as_published(100, random_state=0, **settings).fit(data)
    assert np.argmin(model.objective_history_) == 6
    assert accuracy(data.labels, model.labels_) == pytest.approx(0.962, abs=0.01)
