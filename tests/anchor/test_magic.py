"""MAGIC's mathematics, its results and its back ends."""

import numpy as np
import pytest
from reproduction.scores import best_of_kmeans
from scipy import sparse
from scipy.optimize import minimize
from support import planted, real_data

from viewfuse import MAGIC, read
from viewfuse.anchor import max_mahalanobis_anchors
from viewfuse.metrics import accuracy, ari

RECIPES = pytest.mark.parametrize("make", [MAGIC, MAGIC.as_published], ids=["default", "published"])


def without_some(views, share, seed=0):
    """The views with `share` of their rows blanked, and every sample left with one."""
    absent = np.random.default_rng(seed).random((len(views[0]), len(views))) < share
    absent[absent.all(axis=1), 0] = False
    return [np.where(absent[:, [v]], np.nan, view) for v, view in enumerate(views)]


def general_qp(hessian, linear):
    k = len(linear)
    return minimize(
        lambda b: (0.5 * b @ hessian @ b + linear @ b, hessian @ b + linear),
        np.full(k, 1 / k),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * k,
        constraints={"type": "eq", "fun": lambda b: b.sum() - 1},
        tol=1e-14,
    ).x


@pytest.mark.parametrize(
    ("widths", "penalty", "length"), [((8, 6), 0.01, 1), ((8, 6), 1, 0.5), ((8, 2), 10, 2)]
)
def test_equals_algorithm_1_with_a_general_qp_solver(widths, penalty, length):
    views, _ = planted(30, 4, widths)
    settings = {"penalty": penalty, "anchor_length": length, "max_iter": 3}
    model = MAGIC.as_published(4, **settings).fit(views)

    # Columns of zeros let the narrow view have an orthonormal map, and keep the SVD unambiguous.
    views = [np.pad((x - x.mean(0)) / x.std(0, ddof=1), [(0, 0), (0, 1)]) for x in views]
    mu = max_mahalanobis_anchors(4, length**2)[:, :3]
    b, gamma, history = np.eye(30, 4), np.full(2, 0.5), []
    for _ in range(3):
        svds = [np.linalg.svd(mu.T @ b.T @ x, full_matrices=False) for x in views]
        maps = [u @ vt for u, _, vt in svds]
        hessian = gamma @ gamma * mu @ mu.T + penalty * np.eye(4)
        linear = -sum(g**2 * x @ p.T @ mu.T for g, x, p in zip(gamma, views, maps, strict=True))
        b = np.array([general_qp(hessian, row) for row in linear])
        beta = np.array([np.sum((x - b @ mu @ p) ** 2) for x, p in zip(views, maps, strict=True)])
        gamma = 1 / beta / np.sum(1 / beta)
        history.append(gamma**2 @ beta + penalty * np.sum(b**2))

    np.testing.assert_allclose(model.memberships_, b, atol=1e-6)
    np.testing.assert_allclose(model.view_weights_, gamma, atol=1e-7)
    np.testing.assert_allclose(model.objective_history_, history, rtol=1e-7)
    left = np.linalg.svd(b, full_matrices=False)[0]
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    np.testing.assert_allclose(model.embedding_ @ model.embedding_.T, left @ left.T, atol=1e-4)


@RECIPES
@pytest.mark.parametrize("missing", [0, 0.4])
@pytest.mark.parametrize("settings", [{}, {"penalty": 0.1}, {"view_weights": [3, 1, 2]}])
def test_objective_never_rises(make, missing, settings):
    views = without_some(planted(200, 6, (15, 8, 2), separation=0.4)[0], missing)
    history = make(6, tol=0, max_iter=25, random_state=0, **settings).fit(views).objective_history_
    assert len(history) == 25
    assert (np.diff(history) <= 1e-12 * history[0]).all()
    assert history[-1] < history[0]


def test_memberships_are_shares_of_the_clusters_and_are_lower_for_errors():
    views, truth = planted(separation=0.4)
    model = MAGIC(5, random_state=0).fit(views)
    assert (model.memberships_ >= 0).all()
    np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
    np.testing.assert_array_equal(model.memberships_.argmax(axis=1), model.labels_)
    sure = model.memberships_.max(axis=1) > 0.9
    assert accuracy(truth[sure], model.labels_[sure]) > 0.9
    assert accuracy(truth[~sure], model.labels_[~sure]) < 0.7


@RECIPES
def test_predicting_the_fitted_samples_repeats_the_fit(make):
    views = without_some(planted(200, 5, (20, 30, 2), separation=0.5)[0], 0.2)
    model = make(5, random_state=0).fit(views)
    np.testing.assert_allclose(model.predict_memberships(views), model.memberships_, atol=1e-10)
    np.testing.assert_array_equal(model.predict(views), model.labels_)


def test_predicts_new_samples_that_lack_a_view(base):
    views, truth = base
    model = MAGIC(5, random_state=0).fit({n: x[:400] for n, x in zip("abc", views, strict=True)})
    new = model.predict({"c": views[2][400:], "b": views[1][400:]})
    assert accuracy(truth, np.concatenate([model.labels_, new])) > 0.98


@RECIPES
def test_a_view_gains_no_weight_by_being_absent(make):
    (view,), _ = planted(widths=[30])
    half = np.where(np.arange(600)[:, None] % 2, np.nan, view)
    weights = make(5, random_state=0).fit([view, half]).view_weights_
    np.testing.assert_allclose(weights, 0.5, atol=0.01)


@RECIPES
def test_float32_is_kept(make, base):
    model = make(5, random_state=0).fit([view.astype(np.float32) for view in base[0]])
    assert model.memberships_.dtype == model.embedding_.dtype == np.float32


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_penalty_does_not_erase_the_embedding(base, dtype):
    views, truth = [view.astype(dtype) for view in base[0]], base[1]
    model = MAGIC.as_published(5, penalty=1000, scaling="unit", random_state=0).fit(views)
    assert accuracy(truth, model.labels_) > 0.98


@RECIPES
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_torch_agrees_with_numpy(make, dtype, device):
    views = [view.astype(dtype) for view in planted(300, separation=0.5)[0]]
    views = [*without_some(views[:2], 0.2), sparse.csr_array(views[2])]
    ours, torchs = (make(5, device=x, random_state=0).fit(views) for x in (None, device))
    np.testing.assert_allclose(torchs.memberships_, ours.memberships_, atol=1e-3)
    np.testing.assert_allclose(torchs.objective_history_, ours.objective_history_, rtol=1e-5)
    assert ari(torchs.predict(views), ours.labels_) == 1


@pytest.mark.parametrize(
    ("make", "file", "floor"),
    [
        (MAGIC.as_published, "BBC4view", 0.81),
        (MAGIC, "BBC4view", 0.92),
        (MAGIC, "100Leaves", 0.94),
        (MAGIC, "Cora_2view", 0.68),
    ],
)
def test_keeps_its_accuracy_on_real_data(make, file, floor):
    data = read(real_data(f"papers/{file}.mat"))
    model = make(len(set(data.labels)), random_state=0)
    assert accuracy(data.labels, model.fit_predict(data)) > floor


@pytest.mark.parametrize(
    ("file", "paper"),
    [("papers/Reuters-1200", 55.5), ("layouts/Cora_sparse_square_transposed", 66.8)],
)
def test_all_iterations_reach_the_paper_under_its_protocol(file, paper):
    """The labels pick the penalty and the k-means run, as in the paper."""
    data = read(real_data(f"{file}.mat"))
    k = len(set(data.labels))
    model = MAGIC.as_published(k, penalty=1, random_state=0).fit(data.with_labels(None))
    assert model.n_iter_ == 50
    best = best_of_kmeans(model.embedding_, data.labels, k, range(50))
    assert best["ACC"] > paper - 3
