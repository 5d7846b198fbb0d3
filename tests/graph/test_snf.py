import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import norm, ortho_group
from support import planted, real_data

import viewfuse as vf
from viewfuse.graph.snf import rotate_to_labels
from viewfuse.metrics import accuracy, ari


def slow_snf(views, k, mu, steps):
    def normalized(W):
        W = W - np.diag(np.diag(W))
        W = W / (2 * W.sum(axis=1, keepdims=True)) + np.eye(len(W)) / 2
        return (W + W.T) / 2

    networks, kernels = [], []
    for view in views:
        rho = cdist(view, view)
        m = np.sort(rho, axis=1)[:, 1 : k + 1].mean(axis=1)
        P = normalized(norm.pdf(rho, scale=mu * (m[:, None] + m + rho) / 3))
        S = P * (np.sort(P, axis=1)[:, -k, None] <= P)
        networks.append(P)
        kernels.append(S / S.sum(axis=1, keepdims=True))
    for _ in range(steps):
        others = [(sum(networks) - P) / (len(views) - 1) for P in networks]
        networks = [normalized(S @ P @ S.T) for S, P in zip(kernels, others, strict=True)]
    return normalized(sum(networks) / len(views))


@pytest.mark.parametrize("steps", [1, 20])
def test_fused_network_agrees_with_the_formulas(steps):
    views, _ = planted(70, 3, separation=0.5)
    model = vf.SNF(3, n_neighbors=9, bandwidth=0.6, max_iter=steps, scaling="none").fit(views)
    np.testing.assert_allclose(model.affinity_matrix_, slow_snf(views, 9, 0.6, steps), rtol=1e-3)


def test_rotation_finds_turned_corners(rng):
    truth = rng.integers(6, size=200)
    points = (np.eye(6)[truth] + rng.normal(size=(200, 6)) / 10) @ ortho_group.rvs(
        6, random_state=0
    )
    assert ari(truth, rotate_to_labels(points / np.linalg.norm(points, axis=1)[:, None])) == 1


@pytest.mark.parametrize(("n_groups", "separation"), [(2, 0.8), (4, 0.8), (3, 9), (7, 9)])
def test_eigengap_counts_the_groups(n_groups, separation):
    views, _ = planted(30 * n_groups, n_groups, separation=separation)
    assert vf.SNF("auto", random_state=0).fit(views).n_clusters_ == n_groups


def test_affinities_can_be_given_in_place_of_features():
    views, truth = planted(90, 3)
    kernels = [np.exp(-4 * cdist(v, v, "sqeuclidean") / v.shape[1]) for v in views]
    assert accuracy(truth, vf.SNF(3, random_state=0).fit_predict(kernels)) > 0.95


def test_as_published_on_msrc():
    data = vf.read(real_data("papers/msrcv1.mat"))
    labels = vf.SNF.as_published(7, random_state=0).fit_predict(data)
    assert accuracy(data.labels, labels) == pytest.approx(0.929, abs=0.01)
