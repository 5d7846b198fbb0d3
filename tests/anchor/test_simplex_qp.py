"""Quadratic programs over the simplex."""

import numpy as np
import pytest
from scipy.optimize import nnls

from viewfuse.anchor.simplex_qp import solve_simplex_qp


def by_least_squares(anchors, point, penalty):
    """With Σz = 1 the residual is linear in z, which makes this non-negative least squares."""
    system = np.vstack([(anchors - point).T, np.sqrt(penalty) * np.eye(len(anchors))])
    system = np.vstack([system / np.abs(system).max(), np.ones(len(anchors))])
    z = nnls(system, np.eye(len(system))[-1], maxiter=10_000)[0]
    return z / z.sum()


@pytest.mark.parametrize("penalty", [1e-6, 1e-2, 1, 1e4])
@pytest.mark.parametrize(("n_anchors", "width"), [(1, 3), (2, 3), (25, 3), (25, 60)])
def test_agrees_with_an_exact_solver_however_ill_conditioned(rng, n_anchors, width, penalty):
    anchors, points = rng.normal(5, size=(n_anchors, width)), rng.normal(5, size=(20, width))
    hessian = anchors @ anchors.T + penalty * np.eye(n_anchors)
    found = solve_simplex_qp(hessian, points @ anchors.T)
    assert found.min() >= 0
    np.testing.assert_allclose(found.sum(axis=1), 1)
    expected = [by_least_squares(anchors, point, penalty) for point in points]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_variables_that_are_alike_share_evenly():
    found = solve_simplex_qp(np.full((3, 3), 7.3), np.full((1, 3), 2.0))
    np.testing.assert_allclose(found, 1 / 3)
