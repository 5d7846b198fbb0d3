import numpy as np
import pytest
from sklearn.neighbors import kneighbors_graph
from support import planted, real_data

import viewfuse as vf
from viewfuse.core.graphs import normalize_graph
from viewfuse.core.simplex import project_simplex
from viewfuse.graph.affinity import given_graph
from viewfuse.graph.cgd import solve_cgd
from viewfuse.metrics import accuracy


@pytest.fixture
def graphs(rng):
    views = [*planted(60, 3, (20, 30))[0], rng.normal(size=(60, 20))]
    everyone = np.ones(60, dtype=bool)
    return [normalize_graph(given_graph(kneighbors_graph(view, 6), everyone)) for view in views]


def test_reaches_the_result_of_the_authors_hundred_steps(graphs):
    S, identity = [graph.toarray() for graph in graphs], np.eye(60)
    A, beta = identity, np.full(3, 1 / 3)
    for _ in range(10):
        for _ in range(10):
            A = (sum(b * s @ A @ s for b, s in zip(beta, S, strict=True)) + 0.3 * identity) / 1.3
        H = np.array([np.sum(A * A) - np.sum(A * (s @ A @ s)) for s in S])
        beta = project_simplex(-H[None] / 2)[0]
    found = solve_cgd(graphs, None, penalty=2, max_iter=10, tol=0)
    np.testing.assert_allclose(found.affinity, A, atol=1e-5)
    np.testing.assert_allclose(found.weights, beta, atol=1e-5)
    objective = beta @ H + 0.3 * np.sum((A - identity) ** 2) + beta @ beta
    assert found.objective_history[-1] == pytest.approx(objective)


@pytest.mark.parametrize("penalty", [0.1, 19])
def test_objective_falls_and_the_noise_view_weighs_least(graphs, penalty):
    affinity, weights, history = solve_cgd(graphs, None, penalty=penalty, max_iter=6, tol=0)
    assert history[1] < history[0]
    assert (np.diff(history) < 1e-6 * history[0]).all()
    assert weights[2] == weights.min() < 1 / 3
    assert affinity.min() >= 0
    np.testing.assert_array_equal(affinity, affinity.T)


def test_default_weights_do_not_spread_as_the_samples_grow():
    def weights(n):
        views = [*planted(n, 3, (2,))[0], *planted(n, 3, (40,))[0]]
        return vf.CGD(3, n_neighbors=6, random_state=0).fit(views).view_weights_

    np.testing.assert_allclose(weights(600), weights(120), atol=0.02)


def test_as_published_on_bbc_sport():
    data = vf.read(real_data("papers/bbcsport_2view.mat"))
    labels = vf.CGD.as_published(5, random_state=0).fit_predict(data)
    assert accuracy(data.labels, labels) == pytest.approx(0.974, abs=0.005)
