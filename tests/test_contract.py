"""What every estimator promises."""

import pickle
import tracemalloc
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import planted

import viewfuse as vf
from viewfuse.methods import METHODS
from viewfuse.metrics import accuracy, ari

WIDTHS = (20, 30, 10)
SUBSPACE = ("smvsc", "fpmvs", "omsc", "aimc", "awmvc")
BIPARTITE = ("rcagl", "lmvsc", "sfmc", "bmvc")
# On few samples the default is the other solver.
IMPLICIT = [("sdsne", {"solver": "implicit"})]
quietly = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


@pytest.fixture(params=METHODS)
def method(request):
    if request.param == "o2mac":
        pytest.importorskip("torch")
    return METHODS[request.param].load()


@pytest.fixture
def model(method):
    return method(3, random_state=0)


@pytest.fixture
def small():
    return planted(120, 3, WIDTHS, separation=1.2)


@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks(model):
    check_estimator(model)


def test_finds_planted_groups_and_reports_the_common_results(model, small):
    views, truth = small
    model.fit(views)
    assert accuracy(truth, model.labels_) > 0.95
    assert set(model.labels_) == {0, 1, 2}
    assert len(model.embedding_) == 120
    assert model.view_weights_.shape == (3,)
    assert model.view_weights_.sum() == pytest.approx(1)
    markers = vf.markers(model, views).groupby("cluster")
    assert list(markers.size()) == [sum(WIDTHS)] * 3
    assert (markers.first().effect > 1).all()


@pytest.mark.parametrize(
    "form",
    [
        lambda views: dict(zip("abc", views, strict=True)),
        lambda views: [pd.DataFrame(view) for view in views],
        lambda views: [sparse.csr_matrix(view) for view in views],
        lambda views: [view.astype(np.float32) for view in views],
        vf.Views,
    ],
    ids=["dict", "frames", "sparse", "float32", "Views"],
)
def test_every_input_form_gives_the_same_partition(model, small, form):
    views, _ = small
    assert ari(clone(model).fit(views).labels_, model.fit(form(views)).labels_) == 1


def test_wide_matrix_is_split_by_widths(model, small):
    views, _ = small
    expected = clone(model).fit(views).labels_
    assert ari(expected, clone(model).fit(np.hstack(views), views=WIDTHS).labels_) == 1
    assert ari(expected, model.set_params(views=WIDTHS).fit_predict(np.hstack(views))) == 1
    assert len(model.view_weights_) == 3


@pytest.fixture
def make(method):
    """A seeded model of the method. O2MAC trains only briefly."""
    brief = {"max_iter": 30} if method.__name__ == "O2MAC" else {}
    return partial(method, random_state=0, **brief)


@pytest.fixture
def five():
    return planted(200, 5, WIDTHS, separation=1.0)


def with_variants(names, variants=()):
    """Each method with its defaults, and then with the settings that take another route."""
    cases = [(name, {}) for name in names] + list(variants)
    return pytest.mark.parametrize(("method", "settings"), cases, indirect=["method"], ids=str)


@with_variants(METHODS, [(name, {"solver": "sklearn"}) for name in ("kmeans", "spectral")])
def test_wide_sparse_view_is_never_made_dense(method, settings, rng):
    n_samples, width = 600, 50_000
    views, truth = planted(n_samples, 3, WIDTHS[:2], separation=1.2)
    topical = 100 * truth[:, None] + rng.integers(100, size=(n_samples, 20))
    columns = np.hstack([topical, rng.integers(width, size=(n_samples, 10))]).ravel()
    cells = np.ones(len(columns)), (np.arange(len(columns)) // 30, columns)
    model = method(3, random_state=0, **settings)
    tracemalloc.start()
    try:
        model.fit([*views, sparse.csr_array(cells, (n_samples, width))])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * n_samples * width, "as large as a dense copy in float32"
    assert accuracy(truth, model.labels_) > 0.95


@with_variants(
    METHODS,
    [(name, {"updates": "published"}) for name in SUBSPACE]
    + [("sdsne", {"solver": solver}) for solver in ("adam", "implicit")],
)
def test_fixed_weights_choose_between_conflicting_views(method, settings):
    if "view_weights" not in method(3).get_params():
        pytest.skip("the method takes no weights")
    (first,), one = planted(150, 3, (20,), separation=1.5, seed=1)
    (second,), other = planted(150, 3, (20,), separation=1.5, seed=2)
    for weights, truth in ([1, 19], other), ([20, 1], one), ([0, 1], other), ([1, 0], one):
        model = method(3, view_weights=weights, random_state=0, **settings).fit([first, second])
        assert accuracy(truth, model.labels_) > 0.95
        np.testing.assert_allclose(model.view_weights_, weights / np.sum(weights))
    np.testing.assert_array_equal(
        model.labels_, method(3, random_state=0, **settings).fit_predict([first])
    )


def test_fit_ignores_labels_and_changes_neither_input_nor_global_seed(model, small):
    views, truth = small
    copies, state = [view.copy() for view in views], np.random.get_state()[1].copy()  # noqa: NPY002
    plain = clone(model).fit(views)
    model.fit(vf.Views(views, labels=truth[::-1]), truth[::-1])
    np.testing.assert_array_equal(model.labels_, plain.labels_)
    np.testing.assert_array_equal(np.hstack(views), np.hstack(copies))
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@quietly
@pytest.mark.parametrize("published", [False, True], ids=["default", "as_published"])
def test_predictions_outlast_changes_to_the_fitted_arrays_and_the_parameters(
    method, published, rng
):
    if not hasattr(method, "predict") or (published and not hasattr(method, "as_published")):
        pytest.skip("the method defines no prediction for new samples, or has no published recipe")
    model = (method.as_published if published else method)(3, random_state=0)
    views, _ = planted(120, 3, WIDTHS, separation=0.5)
    views[1] = sparse.csr_array(views[1] * (views[1] > 1))
    new = [view[::-1] + view for view in views]
    names = [name for name in dir(model) if name.startswith("predict")]
    model.fit(views)
    expected = [np.asarray(getattr(model, name)(new), float) for name in names]
    for cells in (views[0], views[1].data, views[2]):
        rng.shuffle(cells)
    views[1].indices[:] = 0
    # Any use of these values fails. The two that are spared say how to compute, not what.
    model.set_params(
        **dict.fromkeys(model.get_params().keys() - {"device", "neighbor_search"}, object())
    )
    for name in [name for name in vars(model) if name.endswith("_")]:
        setattr(model, name, object())
    np.testing.assert_equal(
        [np.asarray(getattr(model, name)(new), float) for name in names], expected
    )


def test_number_of_clusters_may_be_a_small_numpy_integer(method, model, small):
    views, truth = small
    narrow = method(truth.astype(np.uint8).max() + 1, random_state=0)
    np.testing.assert_array_equal(narrow.fit_predict(views), model.fit_predict(views))


def test_rows_of_zeros_are_named_and_counted(model, small):
    views, _ = small
    views[1][:24] = 0
    with pytest.warns(vf.DataWarning, match="'view2' has 24 row"):
        model.fit(views)


def test_positions_give_domains_that_a_saved_model_finds_in_another_section(model, tmp_path):
    data = vf.datasets.make_tissue(700, 3, separation=0.4, random_state=0)
    section, other = data[:350], data[350:]
    model.fit(section, positions=section.positions)
    assert accuracy(section.labels, model.labels_) > 0.85
    if hasattr(model, "predict"):
        vf.save(model, tmp_path / "model.vf")
        labels = vf.load(tmp_path / "model.vf").predict(other, positions=other.positions)
        assert accuracy(data.labels, np.r_[model.labels_, labels]) > 0.85


def test_survives_pickling(model, small):
    restored = pickle.loads(pickle.dumps(model.fit(small[0])))
    np.testing.assert_array_equal(restored.labels_, model.labels_)
    if hasattr(model, "predict"):
        new = [view[::-1] + view for view in small[0]]
        np.testing.assert_array_equal(restored.predict(new), model.predict(new))


def test_works_in_a_pipeline(model, small):
    views, truth = small
    pipeline = make_pipeline(StandardScaler(), model.set_params(views=WIDTHS))
    assert accuracy(truth, pipeline.fit_predict(np.hstack(views))) > 0.95


def test_grid_search_splits_views_by_sample(model, small):
    if not hasattr(model, "predict"):
        pytest.skip("the method defines no prediction for new samples")
    views, truth = small
    search = GridSearchCV(model, {"n_clusters": [2, 3]}, scoring="adjusted_rand_score", cv=2)
    assert search.fit(vf.Views(views), truth).best_params_ == {"n_clusters": 3}


def test_as_published_only_presets_parameters(method):
    if method.__name__ == "AutoCluster":
        pytest.skip("AutoCluster is ours: there is no published recipe")
    preset = method.as_published(3, random_state=7)
    assert type(preset) is method
    assert preset.random_state == 7
    assert vars(preset) == vars(method(**preset.get_params()))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda v: {"rna": v[0], "atac": v[1][:100]}, "'atac' has 100 rows but 'rna' has 120"),
        (lambda v: [view[:2] for view in v], "3 clusters were asked for, but there are only 2"),
        (lambda v: {"rna": v[0], "atac": v[1] / (np.arange(30) != 4)}, "'atac'.*row 1, column 5"),
    ],
    ids=["row counts", "too few samples", "infinity"],
)
def test_bad_input_names_the_cause(model, small, damage, message):
    with np.errstate(divide="ignore"), pytest.raises(vf.InputError, match=message):
        model.fit(damage(small[0]))


@with_variants(METHODS, [("auto", {"max_samples": 60}), ("kmeans", {"solver": "sklearn"})])
@quietly
def test_transform_puts_fitted_samples_at_their_embedding_and_new_ones_by_their_cluster(
    method, settings, tmp_path
):
    assert hasattr(method, "transform") == hasattr(method, "predict")
    if not hasattr(method, "transform"):
        return
    views, _ = planted(150, 3, WIDTHS, separation=1.2)
    views[1] *= views[1] > 0
    for view in views:
        view[5] = np.nan
    views[1] = sparse.csr_array(views[1])
    old, new = [view[:120] for view in views], [view[120:] for view in views]
    model = method(3, random_state=0, **settings)
    points = model.fit_transform(old)
    np.testing.assert_array_equal(np.isnan(points), np.isnan(model.embedding_))
    fitted, labels = np.delete(model.embedding_, 5, 0), np.delete(model.labels_, 5)
    assert np.linalg.norm(np.delete(points, 5, 0) - fitted) < 0.1 * np.linalg.norm(fitted)
    vf.save(model, tmp_path / "model.vf")
    placed = vf.load(tmp_path / "model.vf").transform(new)
    nearest = labels[cdist(placed, fitted).argmin(axis=1)]
    assert np.mean(nearest == model.predict(new)) > 0.9


def test_sits_in_the_middle_of_a_pipeline_and_names_its_columns(small):
    frame, truth = pd.DataFrame(np.hstack(small[0])).add_prefix("x"), small[1]
    steps = StandardScaler(), vf.MAGIC(3, views=WIDTHS, random_state=0), LogisticRegression()
    pipeline = make_pipeline(*steps).set_output(transform="pandas").fit(frame[:90], truth[:90])
    assert pipeline.score(frame[90:], truth[90:]) > 0.95
    placed = pipeline[:-1].transform(frame[90:])
    assert (
        list(placed)
        == list(pipeline[:-1].get_feature_names_out())
        == [f"magic{i}" for i in range(3)]
    )
    assert placed.index.equals(frame.index[90:])


BAD_SETTINGS = {
    "auto": {"n_clusters": "many", "n_neighbors": [1, 2, 3], "n_components": 0, "refine": "yes"},
    "magic": {
        "penalty": -1,
        "anchor_length": 0,
        "init": "random",
        "adapt_views": "yes",
        "assign_labels": "spectral",
        "max_iter": 0,
        "tol": np.nan,
    },
    "sdsne": {
        "n_neighbors": 1,
        "fusion_weight": 0,
        "penalty": -1,
        "learning_rate": 0,
        "degree_floor": 2,
        "max_iter": 0,
        "assign_labels": "sc",
        "loss": "paper",
        "solver": "sgd",
        "eigenvectors": 3,
    },
}


@pytest.mark.parametrize(
    ("method", "name"), [(name, name) for name in METHODS], indirect=["method"]
)
def test_bad_setting_is_named(model, name, small):
    # A checkpoint may have any name, only torch can judge a device, and a list needs no widths.
    checked = model.get_params().keys() - {"checkpoint", "device", "views"}
    settings = [(setting, "nonsense") for setting in sorted(checked)]
    settings += BAD_SETTINGS.get(name, {}).items()
    if name in BIPARTITE:
        settings += [("n_anchors", 1), ("n_anchors", 1.5)]
    for setting, value in settings:
        with pytest.raises(vf.InputError, match=setting):
            clone(model).set_params(**{setting: value}).fit(small[0])


@with_variants([name for name in METHODS if name != "o2mac"], IMPLICIT)
def test_order_of_rows_and_views_and_their_units_do_not_matter(make, settings, rng):
    # The groups overlap, so that another start would end elsewhere. With a view of three columns,
    # BMVC does depend on the order of the rows.
    views, _ = planted(200, 4, (20, 90, 10 if make.func is vf.BMVC else 3), separation=0.35)
    order = rng.permutation(200)
    # AutoCluster draws its random numbers from the values, so a unit acts as another seed.
    unit = 1 if make.func is vf.AutoCluster else 1000
    changed = [views[2][order], unit * views[0][order], views[1][order]]
    labels = make(4, **settings).fit_predict(views)
    assert ari(labels[order], make(4, **settings).fit_predict(changed)) == 1


@with_variants(METHODS, [("kmeans", {"solver": "sklearn"})])
def test_a_saved_model_predicts_its_own_labels_and_new_samples(make, settings, five, tmp_path):
    (views, truth), model = five, make(5, **settings)
    if not hasattr(model, "predict"):
        pytest.skip("the method defines no prediction for new samples")
    vf.save(model.fit([view[:140] for view in views]), tmp_path / "model.vf")
    predicted = vf.load(tmp_path / "model.vf").predict(views)
    np.testing.assert_array_equal(predicted, model.predict(views))
    np.testing.assert_array_equal(predicted[:140], model.labels_)
    assert accuracy(truth, predicted) > 0.97


@quietly
@with_variants(
    METHODS,
    IMPLICIT
    + [(name, {"init": "identity"}) for name in SUBSPACE]
    + [
        (name, {"n_anchors": 15, **init})
        for name in ("smvsc", "omsc")
        for init in ({}, {"init": "identity"})
    ],
)
def test_few_samples_still_give_every_cluster(make, settings):
    # O2MAC can give two of five samples the same code.
    for n_samples in (6, 12) if make.func is vf.O2MAC else (5, 6, 12, 54):
        assert make(5, **settings).fit(planted(n_samples, 5)[0]).n_clusters_ == 5


@with_variants(["magic", "sdsne"], IMPLICIT)
def test_fewer_distinct_samples_than_clusters_is_reported(make, settings, five):
    truth = np.arange(60) % 3
    with pytest.warns(vf.DataWarning, match="Only 3 of the 5 clusters"):
        assert ari(truth, make(5, **settings).fit_predict([x[truth] for x in five[0]])) == 1


@quietly
@with_variants(METHODS, IMPLICIT)
def test_duplicates_of_a_row_share_a_label_and_take_no_cluster(make, settings, five):
    views, truth = five
    # In these two, more copies would take a cluster.
    rows = np.r_[:200, [0] * (40 if make.func in (vf.AWMVC, vf.LMVSC) else 80)]
    labels = make(5, **settings).fit_predict([view[rows] for view in views])
    assert set(labels[200:]) == {labels[0]}
    assert accuracy(truth, labels[:200]) > 0.98


@quietly
@with_variants(METHODS, IMPLICIT)
def test_duplicates_in_one_view_leave_the_others_their_labels(make, settings, five):
    (views, truth), model = five, make(5, **settings)
    views[0][:40] = views[0][0]
    assert accuracy(truth[40:], model.fit_predict(views)[40:]) > 0.98
    # A method that takes missing views judges these samples by their other views.
    assert not model.takes_missing_views or accuracy(truth, model.labels_) > 0.96


SURPLUS_WARNINGS = {
    "auto": "8 groups",
    "magic": "8 (separate )?groups",
    "sdsne": "8 separate groups.*Try 8 clusters",
} | dict.fromkeys(["cgd", "smsc", "snf", "wnn", "spectral"], "8 separate groups")


@quietly
@pytest.mark.parametrize(
    ("method", "settings", "warning"),
    [
        *((name, {}, SURPLUS_WARNINGS.get(name)) for name in METHODS),
        ("sdsne", {"solver": "implicit"}, SURPLUS_WARNINGS["sdsne"]),
        ("sfmc", {"n_neighbors": 5}, "8 groups with no link"),
    ],
    indirect=["method"],
    ids=str,
)
def test_more_separate_groups_than_clusters_are_joined_whole(make, settings, warning):
    views, truth = planted(320, 8, separation=25)
    with pytest.warns(vf.DataWarning, match=warning) if warning else nullcontext():
        labels = make(5, **settings).fit_predict(views)
    assert len(set(labels)) == 5
    assert len(set(zip(truth, labels, strict=True))) == 8


@quietly
@with_variants(METHODS, IMPLICIT)
def test_clusters_do_not_follow_who_lacks_a_view_or_the_method_refuses(make, settings, five, rng):
    (views, truth), model = five, make(5, **settings)
    lacks = np.arange(200) >= 120
    missing, zeros = (np.where(lacks[:, None], fill, views[1]) for fill in (np.nan, 0))
    if not model.takes_missing_views:
        way_out = r"missing for 80 sample.*needs every view.*AutoCluster, MAGIC"
        with pytest.raises(vf.InputError, match=way_out):
            model.fit([views[0], missing, views[2]])
        return
    complete = model.fit(views).view_weights_
    with pytest.warns(vf.DataWarning, match="'view2' has 80 row.* zeros"):
        assert accuracy(truth, model.fit_predict([views[0], zeros, views[2]])) > 0.98
    np.testing.assert_allclose(model.view_weights_, complete, atol=0.06)
    holed = np.where(rng.random(views[0].shape) < 0.05, np.nan, views[0])
    assert accuracy(truth, model.fit_predict([holed, missing, views[2]])) > 0.98
    assert abs(ari(lacks, model.labels_)) < 0.02


@quietly
def test_constant_view_gets_no_weight_and_an_informative_column_does_no_harm(make, five, rng):
    (views, truth), model = five, make(5)
    column = truth[:, None] + rng.normal(size=(200, 1)) / 9
    with pytest.warns(vf.DataWarning, match="'view1' is the same for all.*weight 0"):
        model.fit([np.full((200, 8), 3.3), *views, column])
    assert model.view_weights_[0] == 0
    assert accuracy(truth, model.labels_) > (0.95 if make.func is vf.SMSC else 0.97)


@quietly
@pytest.mark.parametrize(
    ("method", "n_good", "width", "most"),
    [(name, 3, 1, 1) for name in BIPARTITE]
    + [(name, 3, 2, 0.1) for name in SUBSPACE]
    + [("auto", n, width, 0.25 / (n + 1)) for n in (1, 3) for width in (1, 2, 50)]
    + [("magic", n, width, 0.5 / (n + 1)) for n in (1, 3) for width in (1, 2, 200)],
    indirect=["method"],
)
def test_noise_view_does_no_harm_and_gets_little_weight(make, n_good, width, most, base, rng):
    views, truth = base
    model = make(5).fit([*[views[1], views[0], views[2]][:n_good], rng.normal(size=(600, width))])
    assert accuracy(truth, model.labels_) > 0.97
    assert model.view_weights_[-1] < most
