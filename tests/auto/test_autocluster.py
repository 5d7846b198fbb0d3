import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_circles
from support import planted, real_data
from threadpoolctl import threadpool_limits

import viewfuse as vf
from viewfuse.metrics import accuracy, ari

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


def auto(views, n_clusters=5, **settings):
    settings = {"n_resamples": 0, **settings}
    return vf.AutoCluster(n_clusters, random_state=0, **settings).fit(views)


def nudged(views):
    """Almost the same samples, which a model cannot recognise by their hashes."""
    return [view + 1e-4 for view in views]


def block_graph(truth, inside, between, rng):
    chance = np.where(truth[:, None] == truth, inside, between)
    links = np.triu(rng.random(chance.shape) < chance, 1)
    return sparse.csr_array(links | links.T, dtype=float)


@pytest.mark.parametrize("n_clusters", [2, 5, 12])
def test_number_of_planted_groups_is_found_exactly(n_clusters):
    views, truth = planted(600, n_clusters)
    model = auto(views, "auto")
    assert model.n_clusters_ == model.candidates_.n_clusters[0] == n_clusters
    assert model.candidates_.score.is_monotonic_decreasing
    assert accuracy(truth, model.labels_) > 0.97


def test_one_cloud_seen_in_two_views_has_no_structure(rng):
    hidden = rng.normal(size=(400, 2))
    views = [hidden @ rng.normal(size=(2, 20)) + rng.normal(size=(400, 20)) for _ in range(2)]
    assert auto(views, "auto", max_clusters=8).n_clusters_ == 1


@pytest.mark.parametrize("sizes", [(600, 300, 60, 25, 15), (800, 50, 50, 50)])
def test_rare_groups_are_kept_and_large_ones_stay_whole(rng, sizes):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    views = [
        rng.normal(size=(len(sizes), width))[truth] + rng.normal(size=(len(truth), width))
        for width in (20, 30, 10)
    ]
    assert accuracy(truth, auto(views, len(sizes)).labels_) > 0.98


def test_rings_are_not_cut_through():
    rings = [
        make_circles(300, noise=0.05, factor=0.5, shuffle=False, random_state=s) for s in (0, 1)
    ]
    assert accuracy(rings[0][1], auto([points for points, _ in rings], 2).labels_) > 0.99


def test_shuffled_copy_of_a_view_gets_no_weight_although_it_has_groups(base, rng):
    views, truth = base
    with pytest.warns(vf.DataWarning, match="'view4' gets weight 0"):
        model = auto([*views, rng.permutation(views[1])])
    assert accuracy(truth, model.labels_) > 0.97
    assert model.agreement_.loc["view4", "view2"] < 0.05 < 0.2 < model.agreement_.iloc[0, 1]


def test_sample_that_has_only_a_noise_view_still_gets_a_label(base, rng):
    views, truth = base
    for view in views:
        view[:3] = np.nan
    model = auto([*views, rng.normal(size=(600, 10))])
    assert accuracy(truth[3:], model.labels_[3:]) > 0.97
    assert model.confidence_[:3].max() < np.median(model.confidence_)


def test_the_graph_that_fits_the_features_is_the_one_used(rng):
    views, truth = planted(450, 3, (30,), separation=0.25)
    good = block_graph(truth, 0.04, 0.003, rng)
    unrelated = block_graph(rng.permutation(truth), 0.1, 0.001, rng)
    model = auto([views[0], good, unrelated], 3)
    assert accuracy(truth, model.labels_) > 0.95 > accuracy(truth, auto(views, 3).labels_)
    assert model.view_weights_[2] < 0.05


def test_graphs_alone_are_clustered(rng):
    truth = np.arange(300) % 3
    graphs = [block_graph(truth, 0.08, 0.01, rng) for _ in range(2)]
    assert accuracy(truth, auto(graphs, 3).labels_) > 0.95


def test_new_samples_are_placed_through_their_links_to_fitted_ones(rng):
    views, truth = planted(450, 3, (30,), separation=0.25)
    data = vf.Views([views[0], block_graph(truth, 0.06, 0.003, rng)])
    assert accuracy(truth[300:], auto(data[:300], 3).predict(data[300:])) > 0.9


def test_new_samples_are_predicted_with_any_view_absent(base):
    views, truth = base
    data = vf.Views(dict(zip("abc", views, strict=True)))
    model = auto(data[:420])
    new = {name: data[name][420:] for name in "abc"}
    whole = model.predict(new)
    assert accuracy(truth, np.r_[model.labels_, whole]) > 0.98
    for absent in "abc":
        assert np.mean(model.predict({n: new[n] for n in new if n != absent}) == whole) > 0.93
    assert model.predict_confidence(new).mean() == pytest.approx(model.confidence_.mean(), abs=0.05)


def test_fitted_samples_are_predicted_as_they_were_labelled():
    views, _ = planted(300, separation=0.3)
    model = auto(views)
    np.testing.assert_array_equal(model.predict(views), model.labels_)
    assert np.mean(model.predict(nudged(views)) == model.labels_) > 0.95


def test_least_confident_samples_hold_the_errors():
    views, truth = planted(separation=0.35)
    model = auto(views)
    wrong = pd.crosstab(model.labels_, truth).idxmax(axis=1).to_numpy()[model.labels_] != truth
    ranked = wrong[np.argsort(model.confidence_)]
    assert ranked[:120].sum() > 4 * max(ranked[-120:].sum(), 1)


def test_real_groups_are_stable_and_a_forced_split_is_not():
    views, _ = planted(450, 3)
    assert auto(views, 3, n_resamples=5).stability_.min() > 0.95
    forced = auto(views, 7, n_resamples=10)
    assert forced.stability_.min() < 0.7


def test_markers_name_the_features_that_were_shifted(rng):
    truth = np.arange(300) % 3
    tables = {name: pd.DataFrame(rng.normal(size=(300, 12))).add_prefix(name) for name in "ab"}
    for group in range(3):
        tables["a"].loc[truth == group, f"a{group}"] += 4
        tables["b"].loc[truth == group, f"b{group + 5}"] -= 4
    model = auto(tables, 3)
    rows = model.markers_.groupby(["cluster", "view"])
    for group, cluster in enumerate(model.labels_[:3]):
        own, other = rows.get_group((cluster, "a")), rows.get_group((cluster, "b"))
        assert own.feature.iloc[0] == f"a{group}"
        assert other.feature.iloc[-1] == f"b{group + 5}"
        assert other.effect.iloc[0] > 0 > other.effect.iloc[-1]


def test_recorded_choices_repeat_the_result_and_can_be_overridden():
    views, _ = planted(300, separation=0.5)
    model = auto(views, "auto", max_clusters=8)
    again = vf.AutoCluster(random_state=0, **model.choices_).fit(views)
    assert ari(model.labels_, again.labels_) == 1
    other = {
        "n_clusters": 3,
        "scaling": {"view1": "center", "view2": "zscore", "view3": "standard"},
        "n_components": {"view1": 4, "view2": 5, "view3": 6},
        "view_weights": {"view1": 0.5, "view2": 0.25, "view3": 0.25},
        "n_neighbors": [7, 11],
        "diffusion_time": [2.0, 3.0],
        "max_samples": 200,
    }
    assert vf.AutoCluster(**other).fit(views).choices_ == other


@pytest.mark.parametrize(
    ("path", "floor"),
    [
        ("papers/BBC4view.mat", 0.9),
        ("more/WebKB.mat", 0.95),
        ("layouts/3Sources_416_incomplete.mat", 0.65),
    ],
)
def test_real_data_is_clustered_well(path, floor):
    data = vf.read(real_data(path))
    assert accuracy(data.labels, auto(data, len(set(data.labels))).labels_) > floor


def test_part_of_many_samples_is_fitted_and_the_rest_assigned(rng):
    views, truth = planted(3000)
    views[0][::3] = np.nan
    model = auto(views, max_samples=400)
    assert model.choices_["max_samples"] == 400
    assert accuracy(truth, model.labels_) > 0.97
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    np.testing.assert_array_equal(model.predict(views), model.labels_)
    assert np.mean(model.predict(nudged(views)) == model.labels_) > 0.95
    order = rng.permutation(3000)
    shuffled = auto([view[order] for view in views], max_samples=400)
    assert ari(model.labels_[order], shuffled.labels_) == 1


def test_few_yes_no_answers_are_clustered_by_how_often_they_recur(rng):
    truth = rng.integers(3, size=3000)
    chance = np.where(np.arange(9) % 3 == truth[:, None], 0.9, 0.1)
    answers = rng.random(chance.shape) < chance
    model = auto([answers[:, :4], answers[:, 4:]], 3)
    assert accuracy(truth, model.labels_) > 0.96
    np.testing.assert_array_equal(model.predict([answers[:, :4], answers[:, 4:]]), model.labels_)
    assert accuracy(truth, model.predict(nudged([answers[:, :4], answers[:, 4:]]))) > 0.9


def test_too_few_distinct_samples_are_not_said_to_have_no_structure():
    views = [np.tile(view, (50, 1)) for view in planted(3, 3)[0]]
    with pytest.warns(vf.DataWarning, match="3 distinct samples are too few"):
        assert auto(views, "auto").n_clusters_ == 1


@pytest.mark.parametrize("centers", [[[0], [9], [18]], [[0, 0], [10, 0], [0, 10]]])
def test_blobs_in_few_columns_are_counted(centers):
    points, truth = make_blobs(300, centers=centers, random_state=0)
    assert accuracy(truth, auto(points, "auto", max_clusters=15).labels_) == 1


@pytest.mark.parametrize(("n_samples", "separation"), [(30, 3), (60, 20)])
def test_two_far_groups_of_few_samples_are_structure(n_samples, separation):
    views, truth = planted(n_samples, 2, (6, 9), separation)
    assert accuracy(truth, auto(views, "auto").labels_) == 1


def test_threads_do_not_change_the_result():
    views, truth = planted(600, 5, separation=0.45)

    def labels(n_threads):
        with threadpool_limits(n_threads):
            return vf.AutoCluster(random_state=0, n_resamples=0).fit_predict(views)

    alone = labels(1)
    assert ari(truth, alone) > 0.8
    assert ari(alone, labels(2)) > 0.99
