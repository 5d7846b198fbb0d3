"""LMVSC's own mathematics."""

import numpy as np
from support import planted

from viewfuse.anchor.lmvsc import LMVSC, solve_lmvsc
from viewfuse.core.scaled import ScaledMatrix


def test_graphs_meet_the_conditions_of_optimality(rng):
    views = [rng.normal(size=(40, width)) for width in (3, 20)]
    anchors = [view[:8] + 0.1 for view in views]
    joined = solve_lmvsc([ScaledMatrix.plain(view) for view in views], anchors, 0.5)
    for x, h, z in zip(views, anchors, np.hsplit(joined * np.sqrt(2), 2), strict=True):
        np.testing.assert_allclose(z.sum(axis=1), 1)
        slopes = (z @ h - x) @ h.T + 0.5 * z
        np.testing.assert_allclose(np.sum(z * slopes, axis=1), slopes.min(axis=1), atol=1e-4)


def test_large_offset_changes_no_graph(rng):
    view = rng.normal(size=(30, 4))
    near, far = (solve_lmvsc([ScaledMatrix.plain(x)], [x[:6]], 0.5) for x in (view, view + 1e8))
    np.testing.assert_allclose(near, far, atol=1e-4)


def test_published_embedding_is_orthonormal():
    model = LMVSC.as_published(3, n_anchors=6, random_state=0).fit(planted(90, 3)[0])
    np.testing.assert_allclose(model.embedding_.T @ model.embedding_, np.eye(3), atol=1e-8)
