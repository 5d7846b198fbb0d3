"""What MAGIC's defaults promise on awkward data."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from support import planted

from viewfuse import MAGIC, Views
from viewfuse.metrics import accuracy, ari


def fit(views, n_clusters=5):
    return MAGIC(n_clusters, random_state=0).fit(views)


@pytest.mark.parametrize("n_samples", [300, 5000], ids=["whole graph", "graph of a subset"])
def test_the_start_depends_on_no_order_unit_or_offset(rng, n_samples):
    # The groups overlap so much that any other start would end elsewhere.
    views, _ = planted(n_samples, 6, (20, 30, 3), separation=0.25)
    order = rng.permutation(n_samples)
    changed = [1000 * views[2][order], views[0][order] + 7, views[1][order] / 1000]
    assert ari(fit(views, 6).labels_[order], fit(changed, 6).labels_) == 1


def test_one_informative_column_counts(base, rng):
    views, truth = base
    model = fit([*views, truth[:, None] + 0.3 * rng.normal(size=(600, 1))])
    assert accuracy(truth, model.labels_) > 0.98
    assert model.view_weights_[-1] > 0.2


@pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
def test_nearly_constant_view_does_not_take_the_weight(base, rng):
    views, truth = base
    flat = 1 + 1e-9 * rng.normal(size=(600, 300))
    flat[:3] = 50 * rng.normal(size=(3, 300))
    for view in (flat, flat.round()):
        model = MAGIC(5, scaling="center", random_state=0).fit([*views, view])
        assert accuracy(truth, model.labels_) > 0.98
        assert model.view_weights_[-1] < 0.1


def test_views_narrower_than_the_anchors_keep_their_clusters_apart():
    views, truth = planted(1000, 20, (5, 5, 5), separation=2)
    assert accuracy(truth, fit(views, 20).labels_) > 0.95


def test_a_large_cluster_is_not_split(rng):
    truth = rng.choice(5, 1000, p=[0.6, 0.22, 0.1, 0.05, 0.03])
    views = [rng.normal(size=(5, d))[truth] + rng.normal(size=(1000, d)) for d in (20, 30)]
    assert accuracy(truth, fit(views).labels_) > 0.97


def test_identity_start_does_not_centre_wide_views_on_its_few_rows():
    views, truth = planted(400, 4, (1000, 1000), separation=0.15)
    assert accuracy(truth, MAGIC(4, init="identity", random_state=0).fit_predict(views)) > 0.9


def test_sparse_graph_sharpens_weak_features_also_for_new_samples(rng):
    (features,), truth = planted(900, 3, [30], separation=0.2)
    links = np.triu(rng.random((900, 900)) < np.where(truth[:, None] == truth, 0.02, 0.002), 1)
    data = Views({"features": features, "links": sparse.csr_array((links + links.T) * 1.0)})
    assert accuracy(truth, fit([features], 3).labels_) < 0.75
    model = fit(data[np.arange(750)], 3)
    assert accuracy(truth[:750], model.labels_) > 0.9
    assert accuracy(truth[750:], model.predict(data[np.arange(750, 900)])) > 0.9


def test_a_kernel_is_read_alike_whether_it_is_stored_dense_or_sparse():
    (points, other), _ = planted(150, 3, widths=(6, 6), separation=1)
    kernel = np.exp(-cdist(other, other) / 4)
    dense, stored_sparse = (
        MAGIC(3, random_state=0).fit([points, x]) for x in (kernel, sparse.csr_array(kernel))
    )
    np.testing.assert_allclose(stored_sparse.memberships_, dense.memberships_, atol=1e-6)
