"""SFMC's own mathematics."""

import numpy as np
import pytest
from scipy import sparse
from support import planted, real_data

import viewfuse as vf
from viewfuse.anchor.bipartite import count_components
from viewfuse.anchor.sfmc import SFMC, alternate_sampling, anchor_graph, solve_sfmc
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.metrics import accuracy


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_anchor_graph_follows_the_formula(rng, form):
    points, anchors = rng.normal(size=(20, 4)), rng.normal(size=(9, 4))
    squares = ((points[:, None] - anchors) ** 2).sum(axis=2)
    margins = np.maximum(np.sort(squares)[:, 3:4] - squares, 0)
    graph = anchor_graph(ScaledMatrix.plain(form(points)), anchors, 3)
    np.testing.assert_allclose(graph.toarray(), margins / margins.sum(axis=1, keepdims=True))


def test_alternate_sampling_takes_high_then_middle_scores_and_never_repeats():
    view = ScaledMatrix.plain(np.array([[0.0], [1], [5], [8], [10]]))
    assert list(alternate_sampling([view], 2)) == [2, 4]
    assert len(alternate_sampling([ScaledMatrix.plain(np.eye(6))], 4)) == 4


def test_joint_graph_meets_its_constraints_and_the_objective_falls():
    views, _ = planted(150, 3, separation=0.7)
    graphs = [anchor_graph(ScaledMatrix.plain(view), view[:30], 5) for view in views]
    solution = solve_sfmc(graphs, 3, weights=None, published=False, max_iter=6, tol=0)
    assert count_components(solution.graph) == 3
    np.testing.assert_allclose(solution.graph.sum(axis=1), 1)
    assert np.diff(solution.objective_history).max() < 1e-9
    fused = sum(w * graph for w, graph in zip(solution.weights, graphs, strict=True))
    objective = np.sum((fused - solution.graph).toarray() ** 2)
    assert solution.objective_history[-1] == pytest.approx(objective)


def test_published_anchor_count_is_refused_when_it_cannot_fit(rng):
    with pytest.raises(vf.InputError, match=r"SFMC with 500,000 anchors needs.*auto"):
        SFMC.as_published(3).fit(rng.normal(size=(1_000_000, 1)))


def test_published_figure_on_bbc():
    data = vf.read(real_data("papers/BBC4view.mat"))
    labels = SFMC.as_published(5, random_state=0).fit_predict(data)
    assert 100 * accuracy(data.labels, labels) == pytest.approx(33.58, abs=1)
