"""A fit from disk is the fit in memory."""

import pickle
import tracemalloc
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from support import planted

import viewfuse as vf
from viewfuse.blocks.storage import Sliced, dense_edges, sparse_edges
from viewfuse.blocks.stored import Stored
from viewfuse.core import memory_limit
from viewfuse.core.kmeans import kmeans
from viewfuse.methods import METHODS
from viewfuse.preprocessing.scaler import fit_scaler
from viewfuse.progress import listening
from viewfuse.scaling import RECIPES
from viewfuse.views import make_view

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.errors.DataWarning")


def stored(values):
    return Sliced(values, dense_edges(*values.shape))


@pytest.fixture(scope="module")
def vague():
    """Groups that overlap, so that any difference between two fits shows in the labels."""
    views, _ = planted(3000, 6, widths=(20, 30, 3), separation=0.3)
    views[1][::5] = np.nan
    return views


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("recipe", RECIPES)
def test_scaling_is_learned_from_all_rows(recipe, layout, rng):
    values = rng.gamma(2, size=(2500, 12)) * (rng.random((2500, 12)) < 0.7)
    values[:1200, 0] *= 5
    values[77] *= 1000
    values[1024:2048] = np.nan
    wanted, matrix = fit_scaler(make_view("a", layout(values)), recipe)
    got, lazy = fit_scaler(make_view("a", stored(layout(values))), recipe)
    assert got.depth == pytest.approx(wanted.depth, rel=1e-3)
    np.testing.assert_allclose(got.column_scale, wanted.column_scale, rtol=1e-3)
    np.testing.assert_allclose(lazy[500:2400].toarray(), matrix[500:2400].toarray(), atol=2e-3)


@pytest.mark.parametrize("key", ["magic", "smvsc", "fpmvs", "omsc", "aimc", "awmvc", "auto"])
def test_the_partition_is_that_in_memory(key, vague):
    settings = {"max_samples": 600, "n_resamples": 0} if key == "auto" else {"max_iter": 10}
    vague = vague[::2] if key == "awmvc" else vague  # it takes no missing views
    wanted, got = (
        METHODS[key].load()(6, random_state=0, **settings).fit(views)
        for views in (vague, [stored(x) for x in vague])
    )
    assert isinstance(got.embedding_, Stored)
    assert adjusted_rand_score(wanted.labels_, got.labels_) >= 0.99
    np.testing.assert_allclose(got.view_weights_, wanted.view_weights_, rtol=1e-6)
    np.testing.assert_allclose(abs(got.embedding_[:]), abs(wanted.embedding_), atol=1e-4)


def untidy_table(rng, groups):
    """Measurements, skewed amounts, a telling flag, a coin and a wild cell."""
    n, centres = len(groups), 4 * np.eye(3)[groups]
    flags = rng.random((n, 2)) < np.c_[0.1 + 0.4 * groups, np.full(n, 0.5)]
    values = np.hstack([rng.normal(centres), rng.lognormal(centres / 2), flags])
    values[n - 7, 1] = 1e5
    return values


def counts_of_genes(rng, groups):
    profiles = rng.lognormal(0, 1.5, 80) * np.where(rng.random((3, 80)) < 0.2, 4, 1)
    return rng.poisson(profiles[groups] * rng.lognormal(0, 0.5, (len(groups), 1))).astype(float)


@pytest.mark.parametrize(("make", "recipe"), [(untidy_table, "table"), (counts_of_genes, "counts")])
def test_tables_and_counts_are_judged_as_in_memory(rng, make, recipe):
    groups = rng.integers(3, size=3000)
    values = make(rng, groups)
    wanted, got = (light_default().fit([view]) for view in (values, stored(values)))
    assert got.scaling_ == {"view1": recipe}
    scalers = [model.preprocessor_.scalers[0] for model in (wanted, got)]
    np.testing.assert_allclose(*(scaler.column_scale for scaler in scalers))
    assert adjusted_rand_score(wanted.labels_, got.labels_) >= 0.99
    assert adjusted_rand_score(groups, got.labels_) > 0.9


def test_judging_a_table_holds_a_few_numbers_for_each_row(rng, monkeypatch):
    monkeypatch.setattr("viewfuse.views.kinds._CELLS_JUDGED", 10_000)
    monkeypatch.setattr("viewfuse.preprocessing.columns._ROWS_JUDGED", 400)
    monkeypatch.setattr("viewfuse.preprocessing.imputation._CELLS_LOADED", 10_000)
    monkeypatch.setattr("viewfuse.blocks.storage.CHUNK_CELLS", 1 << 15)
    monkeypatch.setattr("viewfuse.blocks.storage.CHUNK_ROWS", 1 << 12)
    values = untidy_table(rng, rng.integers(3, size=200_000))
    assert bytes_per_row([values])[0] < 75


def test_the_published_recipe_streams_too(vague):
    wanted, got = (
        vf.MAGIC.as_published(6, random_state=0).fit(views)
        for views in (vague, [stored(x) for x in vague])
    )
    np.testing.assert_allclose(got.objective_history_, wanted.objective_history_, rtol=1e-9)
    assert adjusted_rand_score(wanted.labels_, got.labels_) >= 0.99


def test_kmeans_on_stored_points_uses_all_of_them(rng, monkeypatch):
    monkeypatch.setattr("viewfuse.core.kmeans._MIN_STORED_SAMPLES", 10)
    points = planted(20_000, 3, widths=(4,), separation=1.5)[0][0]
    labels, centers, inertia = kmeans(stored(points), 3, rng=rng)
    wanted = kmeans(points, 3, rng=rng)
    assert adjusted_rand_score(wanted.labels, labels) > 0.99
    np.testing.assert_allclose(centers, [points[labels == k].mean(0) for k in range(3)], atol=0.01)
    assert inertia == pytest.approx(np.sum((points - centers[labels]) ** 2), rel=1e-3)


def test_faults_in_the_data_get_the_same_warnings(rng):
    views, _ = planted(2500, 3)
    views[0][::9] = 0
    views[1][::11] = views[1][0]
    views[2][rng.random(views[2].shape) < 0.05] = np.nan
    views.append(np.ones((2500, 2)))
    heard, labels = [], []
    for data in (views, [stored(x) for x in views]):
        with pytest.warns(UserWarning) as record:
            labels.append(vf.MAGIC(3, random_state=0).fit_predict(data))
        heard.append([str(warning.message) for warning in record])
    assert len(heard[0]) == 4
    assert heard[1] == heard[0]
    assert adjusted_rand_score(*labels) >= 0.99


def test_a_fit_allocates_a_small_share_of_the_data(saved, monkeypatch):
    monkeypatch.setattr("viewfuse.anchor.start._MIN_SAMPLES", 200)
    monkeypatch.setattr("viewfuse.views.kinds._CELLS_JUDGED", 10_000)
    monkeypatch.setattr("viewfuse.blocks.storage.CHUNK_CELLS", 1 << 17)
    views, truth = planted(20_000, 4, widths=(128, 128))
    paths = saved(views)
    # A first fit imports modules, which would be counted too.
    vf.MAGIC(4, max_iter=1, random_state=0).fit(vf.read(*paths, stream=True))
    tracemalloc.start()
    model = vf.MAGIC(4, random_state=0).fit(vf.read(*paths, stream=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(x.nbytes for x in views) / 4
    assert adjusted_rand_score(truth, model.labels_) > 0.99


@pytest.mark.parametrize("key", [key for key in METHODS if hasattr(METHODS[key].load(), "predict")])
def test_predict_streams_for_every_method(key):
    views, _ = planted(1400, 3)
    model = METHODS[key].load()(3, random_state=0).fit([x[:150] for x in views])
    longest = []

    class Watching:
        def __getitem__(self, rows):
            longest.append(rows.stop - rows.start)
            return views[0][rows]

    lazy = [Sliced(Watching(), np.array([0, 500, 1000, 1400])), *views[1:]]
    np.testing.assert_array_equal(model.predict(lazy), model.predict(views))
    assert max(longest) == 500


def test_predict_warns_once_for_all_chunks():
    views, _ = planted(2500, 3)
    model = vf.MAGIC(3, random_state=0).fit([x[:300] for x in views])
    views[0][::10, 0] = np.nan
    with pytest.warns(UserWarning, match="In rows 1 to 512.*missing cell.*4 more chunk") as record:
        model.predict([stored(x) for x in views])
    assert len(record) == 1


def test_autocluster_records_its_number_of_landmarks(monkeypatch):
    monkeypatch.setattr("viewfuse.auto.landmarks._LANDMARKS", 600)
    views, truth = planted(2500, 3)
    model = vf.AutoCluster(3, n_resamples=0, random_state=0).fit([stored(x) for x in views])
    assert model.choices_["max_samples"] == 600
    assert adjusted_rand_score(truth, model.labels_) > 0.95


def test_the_default_gives_the_fit_in_memory_from_files(default_case, saved):
    default_case.check(default_case.fit(vf.read(*saved(default_case.views), stream=True)))


def test_other_methods_load_what_fits_and_refuse_the_rest(monkeypatch):
    views, _ = planted(300, 3)
    model = vf.JoinedKMeans(3, random_state=0)
    with pytest.warns(UserWarning, match="cannot stream.*loaded into memory"):
        labels = model.fit_predict([stored(x) for x in views])
    np.testing.assert_array_equal(labels, model.fit_predict(views))
    monkeypatch.setattr(memory_limit, "available_memory", lambda device: 1000)
    with pytest.raises(vf.InputError, match=r"JoinedKMeans cannot stream.*Use MAGIC"):
        model.fit([stored(x) for x in views])


def test_a_model_with_stored_results_can_be_pickled_and_saved(tmp_path):
    views, _ = planted(1500, 3)
    model = vf.MAGIC(3, random_state=0).fit([stored(x) for x in views])
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(np.asarray(copy.memberships_).argmax(axis=1), model.labels_)
    vf.save(model, tmp_path / "model.vf")
    np.testing.assert_array_equal(vf.load(tmp_path / "model.vf").predict(views), model.labels_)


def test_passes_and_iterations_report_how_long_they_are():
    totals = {}
    with listening(lambda name, total: totals.update({name: total}) or nullcontext(lambda: None)):
        vf.MAGIC(3, max_iter=4).fit([stored(x) for x in planted(1500, 3)[0]])
    assert (totals["Fitting anchors"], totals["Passing over the rows"]) == (4, 3)


def light_default():
    return vf.AutoCluster(max_samples=200, n_resamples=0, random_state=0)


def bytes_per_row(views):
    """The peak of a streamed fit beyond that of its first 1,000 rows, and the model."""
    peaks = []
    # The first fit imports modules, which would be counted too.
    for n_rows in (1000, 1000, len(views[0])):
        tracemalloc.start()
        model = light_default().fit([stored(x[:n_rows]) for x in views])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return (peaks[2] - peaks[1]) / n_rows, model


def test_the_default_holds_a_few_numbers_for_each_row(monkeypatch):
    monkeypatch.setattr("viewfuse.views.kinds._CELLS_JUDGED", 10_000)
    monkeypatch.setattr("viewfuse.blocks.storage.CHUNK_CELLS", 1 << 17)
    monkeypatch.setattr("viewfuse.blocks.storage.CHUNK_ROWS", 1 << 12)
    views, truth = planted(200_000, 4, widths=(12, 13))
    per_row, model = bytes_per_row(views)
    assert per_row < 75
    assert adjusted_rand_score(truth, model.labels_) > 0.9


def test_the_default_reads_a_view_a_few_times():
    views, n_read = planted(3000, 3, widths=(20, 30))[0], []

    class Watching:
        def __getitem__(self, rows):
            n_read.append(rows.stop - rows.start)
            return views[0][rows]

    light_default().fit([Sliced(Watching(), np.arange(0, 3001, 500)), views[1]])
    assert sum(n_read) < 14.5 * 3000


@pytest.mark.parametrize("streamed", [False, True])
def test_the_default_keeps_sparse_views_sparse(streamed, rng, monkeypatch):
    monkeypatch.setattr("viewfuse.blocks.storage.CHUNK_CELLS", 1 << 18)
    monkeypatch.setattr("viewfuse.blocks.storage.CHUNK_ROWS", 1 << 12)
    n, width, truth = 10_000, 4000, rng.integers(4, size=10_000)
    columns = 100 * truth[:, None] + rng.integers(100, size=(n, 20))
    columns = np.hstack([columns, rng.integers(width, size=(n, 10))]).ravel()
    counts = sparse.csr_array((np.ones(30 * n, np.float32), (np.arange(n).repeat(30), columns)))
    view = Sliced(counts, sparse_edges(counts.indptr)) if streamed else counts
    tracemalloc.start()
    model = light_default().fit([view])
    labels, peak = model.predict([view]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * n * width / 3
    assert min(adjusted_rand_score(truth, found) for found in (labels, model.labels_)) > 0.99


def test_the_defaults_passes_report_how_long_they_are():
    open_stages, passes = [], []

    @contextmanager
    def listener(name, total):
        if name == "Passing over the rows":
            passes.append((*open_stages[:1], total))
        open_stages.append(name)
        yield lambda: None
        open_stages.pop()

    with listening(listener):
        light_default().fit([stored(x) for x in planted(1500, 3)[0]])
    names = "Scaling the views", "Choosing the landmarks", "Reducing the views"
    assert {(name, 3) for name in (*names, "Assigning the samples")} <= set(passes)
