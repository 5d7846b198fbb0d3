"""Data that breaks other tools, given to the three methods that take whatever users have."""

import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.neighbors import kneighbors_graph
from support import planted

import viewfuse as vf
from viewfuse.metrics import accuracy, ari

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


@pytest.fixture(params=["AutoCluster", "MAGIC", "SDSNE"])
def fit(request):
    def fit(views, n_clusters=5, **settings):
        return getattr(vf, request.param)(n_clusters, random_state=0, **settings).fit(views)

    return fit


def auto(views, n_clusters=5, **settings):
    return vf.AutoCluster(n_clusters, random_state=0, n_resamples=0, **settings).fit(views)


def frames(views):
    ids = [f"s{number}" for number in range(len(views[0]))]
    return [pd.DataFrame(view, index=ids) for view in views]


def test_frames_in_different_orders_are_matched_by_id(fit, base):
    tables = frames(base[0])
    shuffled = [tables[0], *(t.sample(frac=1, random_state=i) for i, t in enumerate(tables[1:]))]
    model = fit(shuffled)
    np.testing.assert_array_equal(model.labels_, fit(tables).labels_)
    assert list(model.sample_ids_) == list(tables[0].index)


@pytest.mark.parametrize(("share", "floor"), [(0.1, 0.97), (0.2, 0.95), (0.55, 0.8)])
def test_every_id_gets_a_label_when_each_view_lacks_other_ids(fit, base, share, floor):
    views, truth = base
    tables = [t.sample(frac=1 - share, random_state=i) for i, t in enumerate(frames(views))]
    with pytest.warns(vf.DataWarning, match="are in every view"):
        model = fit(tables)
    assert set(model.sample_ids_) == set().union(*(table.index for table in tables))
    assert accuracy(truth[[int(name[1:]) for name in model.sample_ids_]], model.labels_) > floor


def test_scattered_missing_cells_are_estimated_and_reported(fit, base, rng):
    views, truth = base
    gaps = rng.random(views[0].shape) < 0.2
    views = [np.where(gaps, np.nan, views[0] + 100), *views[1:]]
    with pytest.warns(vf.DataWarning, match=f"'view1' has {gaps.sum():,} missing cell"):
        assert accuracy(truth, fit(views).labels_) > 0.97


@pytest.mark.parametrize("width", [1, 2])
def test_narrow_views_do_no_harm(fit, base, rng, width):
    views, truth = base
    informative = 3.0 * truth[:, None] + rng.normal(size=(600, width))
    assert accuracy(truth, fit([*views, informative]).labels_) > 0.97
    assert accuracy(truth, fit([*views, rng.normal(size=(600, width))]).labels_) > 0.95


def test_neither_width_nor_unit_sets_a_views_influence(fit, base, rng):
    views, truth = base
    weak = 0.02 * rng.normal(size=(5, 20_000))[truth] + rng.normal(size=(600, 20_000))
    assert accuracy(truth, fit([*views, weak.astype(np.float32)]).labels_) > 0.97
    assert ari(fit(views).labels_, fit([views[0] * 1000, *views[1:]]).labels_) > 0.99


def test_text_columns_are_set_aside_and_said_so(fit, base, rng):
    views, _ = base
    table = pd.DataFrame(views[0]).assign(sex=rng.choice(["f", "m"], 600))
    with pytest.warns(vf.DataWarning, match="set aside 1 text column.*'sex'"):
        model = fit([table, *views[1:]])
    assert ari(model.labels_, fit(views).labels_) == 1


@pytest.mark.parametrize("n_samples", [54, 12, 4])
def test_few_samples_still_give_the_clusters_asked_for(fit, n_samples):
    views, truth = planted(n_samples, 3, separation=2)
    assert accuracy(truth, fit(views, 3).labels_) == 1


def test_views_without_a_sample_in_common_are_named(fit, base):
    views, _ = base
    views[0][300:], views[1][300:], views[2][:300] = np.nan, np.nan, np.nan
    with pytest.warns(vf.DataWarning, match="No sample has both one of view1, view2 and .* view3"):
        fit(views)


def test_samples_without_links_are_counted(fit):
    views, truth = planted(150, 3, separation=2)
    links = kneighbors_graph(views[0][10:], 8)
    graph = sparse.block_diag([sparse.csr_array((10, 10)), links + links.T], format="csr")
    with pytest.warns(vf.DataWarning, match=r"10 sample\(s\) have no link"):
        model = fit([graph], 3)
    assert accuracy(truth[10:], model.labels_[10:]) == 1
    if isinstance(model, vf.AutoCluster):
        assert not model.confidence_[:10].any()
        assert model.confidence_[10:].min() > 0


def test_graph_of_cliques_gives_the_cliques(fit):
    truth = np.arange(160) % 8
    assert accuracy(truth, fit([1.0 * (truth[:, None] == truth)], 8).labels_) == 1


@pytest.mark.parametrize(("n_distinct", "n_copies"), [(2, 1), (2, 40), (4, 1), (5, 1)])
def test_as_many_clusters_as_distinct_samples_gives_each_its_own(fit, n_distinct, n_copies):
    truth = np.arange(n_distinct * n_copies) % n_distinct
    views = [view[truth] for view in planted(n_distinct, 2, (6, 9), separation=3)[0]]
    assert accuracy(truth, fit(views, n_distinct).labels_) == 1


def test_refit_that_fails_leaves_the_earlier_fit(fit):
    (first, second), _ = planted(120, 3, (6, 6), separation=2)
    model = fit({"a": first, "b": second}, 3)
    expected = model.predict({"a": first, "b": second})
    with pytest.raises(vf.InputError, match="negative weights"):
        model.fit(vf.Views({"b": second, "a": first @ first.T}, kinds={"a": "graph"}))
    np.testing.assert_array_equal(model.predict({"a": first, "b": second}), expected)


def test_graph_with_negative_weights_is_refused(fit, base):
    views, _ = base
    with pytest.raises(vf.InputError, match=r"'view2' is a graph.*negative weights"):
        fit([views[0], np.corrcoef(views[1])])


def test_distances_are_not_taken_for_similarities(fit, base):
    views, _ = base
    distances = np.linalg.norm(views[2][:, None] - views[2], axis=2)
    with pytest.raises(vf.InputError, match="looks like distances"):
        fit([views[0], distances])


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_many_zero_rows_keep_memory_proportional_to_the_samples():
    views, truth = planted(50_000, 5, (8, 8), separation=2)
    views[0][:10_000] = 0
    model, peak = peak_bytes(lambda: auto(views))
    assert accuracy(truth, model.labels_) > 0.97
    # Links among the zero rows alone would take 10,000² × 8 bytes.
    assert peak < 10_000**2 * 8 * 0.6


def test_table_shows_which_view_separates_which_cluster(rng):
    truth = np.arange(400) % 4
    shifts = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])[truth]
    views = [1.5 * shifts[:, [v]] + rng.normal(size=(400, 15)) for v in range(3)]
    model = auto(views, 4)
    assert accuracy(truth, model.labels_) > 0.97
    table = model.separation_.to_numpy()[model.labels_[:4]]
    assert table[[0, 1, 2, 3], [0, 0, 1, 1]].min() > 0.7
    assert table[[0, 1, 2, 3], [1, 1, 0, 0]].max() < 0.45
    assert table[:, 2].max() < 0.1


def test_samples_with_a_swapped_view_get_low_confidence(base):
    views, truth = base
    swapped = np.arange(30)
    views[1][swapped] = views[1][[np.flatnonzero(truth != truth[i])[100 + i] for i in swapped]]
    confidence = auto(views).confidence_
    assert np.mean(confidence[swapped] < np.quantile(confidence, 0.15)) > 0.85


@pytest.mark.parametrize("draw", ["normal", "uniform", "exponential"])
def test_pure_noise_has_no_structure(rng, draw):
    views = [getattr(rng, draw)(size=(300, width)) for width in (20, 30, 2)]
    with pytest.warns(vf.DataWarning, match="no structure"):
        model = auto(views, "auto", max_clusters=8)
    assert model.n_clusters_ == 1
    assert not model.labels_.any()


def test_same_seed_gives_the_same_partition_in_another_process():
    code = (
        "import viewfuse as vf;"
        "data = vf.datasets.make_planted(300, 5, separation=0.3, random_state=0);"
        "result = [m(5, random_state=1).fit_predict(data).tolist()"
        " for m in (vf.AutoCluster, vf.MAGIC, vf.SDSNE)]"
    )
    here = {}
    with warnings.catch_warnings(action="ignore"):
        exec(code, here)
    there = subprocess.run([sys.executable, "-c", f"{code}; print(result)"], capture_output=True)
    assert there.stdout.decode().strip() == str(here["result"])
