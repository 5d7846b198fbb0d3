"""BMVC's own mathematics."""

import numpy as np
import pytest
from support import planted

from viewfuse.anchor.bmvc import BMVC, solve_bmvc


@pytest.fixture
def problem(rng):
    kernels = [view - view.mean(axis=0) for view in planted(80, 4, (12, 9))[0]]
    return kernels, rng.choice([-1.0, 1.0], (80, 16))


def solve(kernels, codes, centroids, refill=False, max_iter=1):
    settings = {"penalty": 0.3, "cluster_weight": 0.01, "refill": refill, "max_iter": max_iter}
    return solve_bmvc(kernels, codes, centroids, **settings)


def test_one_round_agrees_with_the_formulas(problem):
    kernels, start = problem
    found = solve(kernels, start, start[:4])
    fits = [
        np.linalg.solve(0.99 * x.T @ x + 0.3 * np.eye(x.shape[1]), x.T @ start) for x in kernels
    ]
    fitted = [x @ u for x, u in zip(kernels, fits, strict=True)]
    nearest = (start[:, None] != start[:4]).sum(axis=2).argmin(axis=1)
    codes = np.sign(0.5**5 * sum(fitted) + 0.01 * start[nearest])
    np.testing.assert_array_equal(found.codes, codes)
    losses = np.array(
        [
            np.sum((codes - y) ** 2) + 0.3 * np.sum(u**2) - 0.01 * np.sum(y**2)
            for y, u in zip(fitted, fits, strict=True)
        ]
    )
    weights = losses**-0.25 / np.sum(losses**-0.25)
    np.testing.assert_allclose(found.weights, weights)
    objective = weights**5 @ losses + 0.01 * np.sum((codes - found.centroids[found.labels]) ** 2)
    assert found.objective_history[0] == pytest.approx(objective)


def test_objective_falls_and_samples_sit_with_their_nearest_binary_centroid(problem):
    kernels, start = problem
    found = solve(kernels, start, start[:4], max_iter=7)
    assert np.diff(found.objective_history).max() < 1e-9
    assert set(found.centroids.ravel()) == {-1, 1}
    distances = (found.codes[:, None] != found.centroids).sum(axis=2)
    np.testing.assert_array_equal(found.labels, distances.argmin(axis=1))


def test_empty_clusters_are_refilled_only_on_request(problem):
    kernels, start = problem
    centroids = start[[0] * 30]
    assert len(set(solve(kernels, start, centroids).labels)) < 30
    assert len(set(solve(kernels, start, centroids, refill=True).labels)) == 30


def test_every_sample_as_an_anchor_leaves_the_kernel_a_width():
    model = BMVC.as_published(3, n_anchors=60, random_state=0).fit(planted(60, 3)[0])
    assert np.isfinite(model.objective_history_).all()
    assert model.n_clusters_ > 1
