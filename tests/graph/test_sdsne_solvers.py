"""The mathematics of SDSNE's two solvers."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support import planted

from viewfuse.core.device import to_device, to_numpy
from viewfuse.core.graphs import normalize_graph
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.graph import sdsne
from viewfuse.graph.adam import Adam
from viewfuse.graph.affinity import gaussian_graph
from viewfuse.graph.sdsne import (
    Model,
    Objective,
    adam_bytes,
    estimate_loss,
    fused_operator,
    largest_shift,
    solve_adam,
    solve_implicit,
)

both_losses = pytest.mark.parametrize("loss", ["poster", "released"])


def make_model(loss="released", n=60):
    """Unequal weights, one graph full enough to be held dense, and one with absent samples."""
    observed = [None, None, np.arange(n) % 5 > 0]
    graphs = [
        normalize_graph(gaussian_graph(ScaledMatrix.plain(view, present), k))
        for view, present, k in zip(planted(n, 3)[0], observed, (3, 12, 4), strict=True)
    ]
    return Model(graphs, [0.5, 1.0, 1.5], loss, 0.6, 0.7)


def train(model, **settings):
    defaults = {"learning_rate": 0.05 / model.n_samples, "max_iter": 100, "degree_floor": 0.0}
    return solve_adam(model, **(defaults | settings))


def written_out(torch, model, W):
    """The loss as the poster and the program state it, with dense matrices."""
    n = model.n_samples
    graphs = [torch.tensor(graph.toarray()) for graph in model.graphs]
    views = [P @ W @ P.T for P in graphs]
    fused = sum(weight * H_v for weight, H_v in zip(model.weights, views, strict=True))
    H = model.fusion_weight * fused + (1 - model.fusion_weight) * torch.eye(n).double()
    total = 0
    for weight, P, H_v in zip(model.weights, graphs, views, strict=True):
        has = P.sum(0) > 0
        d, rows = H_v.sum(0)[has], H[has]
        P_hat = torch.diag(d**-0.5) @ H_v[has][:, has] @ torch.diag(d**-0.5)
        if model.loss == "poster":
            trace = torch.trace(rows.T @ (torch.eye(len(d)) - P_hat) @ rows)
            total += weight * (trace + model.penalty * torch.linalg.norm(H_v))
        else:
            trace = torch.trace(rows.T @ (torch.diag(d.sqrt()) - P_hat - P_hat.T) @ rows)
            total += weight * (trace / n + model.penalty * (H_v**2).mean())
    return total


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def many_blocks(monkeypatch):
    split = sdsne.row_blocks
    monkeypatch.setattr(sdsne, "row_blocks", lambda n, m: split(n, m, 7 * m))


def test_diffusion_is_the_kronecker_product_of_eq_4(rng):
    model = make_model(n=20)
    first, second = (graph.toarray() for graph in model.graphs[:2])
    S = rng.normal(size=(20, 20))
    stacked = S.ravel(order="F")
    np.testing.assert_allclose(
        np.kron(first, second) @ stacked, (second @ S @ first.T).ravel(order="F"), atol=1e-12
    )
    hyper = np.tensordot(model.weights, [np.kron(*[P.toarray()] * 2) for P in model.graphs], 1)
    fused = Objective(model, dtype=np.float64).fuse(S)
    np.testing.assert_allclose(fused.ravel(order="F"), hyper @ stacked, atol=1e-12)


@both_losses
def test_loss_and_gradient_equal_autograd(torch, rng, many_blocks, loss, backend):
    model = make_model(loss)
    W = torch.tensor(np.eye(60) + 0.01 * rng.normal(size=(60, 60)), requires_grad=True)
    expected = written_out(torch, model, W)
    expected.backward()
    objective = Objective(model, backend, np.float64)
    ours = to_device(W.detach().numpy(), backend)
    objective.degrees(ours)
    assert objective.value(ours) == pytest.approx(expected.item(), rel=1e-10)
    gradient = np.vstack([to_numpy(x) for x in objective.each_block(objective.gradient())])
    np.testing.assert_allclose(gradient, W.grad.numpy(), rtol=1e-8, atol=1e-12)


@both_losses
def test_gradient_equals_finite_differences(rng, many_blocks, loss):
    objective = Objective(make_model(loss), dtype=np.float64)
    W, direction = np.eye(60) + 0.01 * rng.normal(size=(60, 60)), rng.normal(size=(60, 60))
    values = []
    for step in (1e-6, -1e-6, 0):
        objective.degrees(W + step * direction)
        values.append(objective.value(W + step * direction))
    slope = np.sum(np.vstack(objective.each_block(objective.gradient())) * direction)
    assert slope == pytest.approx((values[0] - values[1]) / 2e-6, rel=1e-5)


@both_losses
def test_training_follows_torchs_adam(torch, many_blocks, loss):
    model = make_model(loss)
    W = torch.eye(60, dtype=torch.float64, requires_grad=True)
    optimizer, expected = torch.optim.Adam([W], lr=1e-3), []
    for _ in range(7):
        if loss == "poster":
            optimizer.zero_grad()
        value = written_out(torch, model, W)
        value.backward()
        optimizer.step()
        expected.append(value.item())
    solution = train(model, learning_rate=1e-3, max_iter=6)
    np.testing.assert_allclose(solution.objective_history, expected, rtol=1e-4, atol=1e-4)
    assert (solution.n_iter, solution.stop_reason) == (6, "max_iter")


@both_losses
def test_torch_device_gives_numpys_solution(device, loss):
    plain, on_device = (train(make_model(loss), degree_floor=0.3, device=d) for d in (None, device))
    assert on_device.n_iter == plain.n_iter
    np.testing.assert_allclose(on_device.affinity, plain.affinity, atol=1e-4)


def test_adam_runs_without_importing_torch():
    code = (
        "import sys, viewfuse as vf;"
        "vf.SDSNE(2, solver='adam').fit(vf.datasets.make_planted(40, 2));"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@both_losses
@pytest.mark.parametrize("floor", [0.0, 0.5])
def test_training_lowers_the_loss_and_stops_above_the_degree_floor(loss, floor):
    model = make_model(loss)
    solution = train(model, degree_floor=floor)
    assert solution.stop_reason == "degree_floor"
    assert (np.diff(solution.objective_history) < 0).all()
    shares = solution.affinity.sum(axis=1) / (fused_operator(model, 0) @ np.ones(60))
    assert floor < shares.min() < floor + 0.3


@pytest.mark.parametrize(
    ("rate", "penalty", "reason"),
    [(10.0, 0.7, "degree_floor"), (1e-3, 1e60, "overflow"), (1e-30, 0.7, "no_improvement")],
)
def test_absurd_settings_end_on_the_first_w_and_say_why(rate, penalty, reason):
    model = replace(make_model(), penalty=penalty)
    solution = train(model, learning_rate=rate)
    assert solution.stop_reason == reason
    assert np.isfinite(solution.objective_history).all()
    np.testing.assert_allclose(solution.affinity, fused_operator(model, 0) @ np.eye(60), atol=1e-5)


def test_trained_w_is_close_to_the_form_that_the_implicit_solver_assumes():
    objective = Objective(make_model(n=150))
    W, optimizer = np.eye(150, dtype=np.float32), Adam(objective, 2e-4, accumulate=True)
    for _ in range(15):
        objective.degrees(W)
        objective.value(W)
        optimizer.step(W)
    change = W - np.eye(150)
    assert np.mean(np.abs(change / np.median(change) - 1) < 0.2) > 0.8


@both_losses
def test_implicit_operator_and_loss_equal_the_dense_ones(loss):
    model = make_model(loss)
    objective, W = Objective(model, dtype=np.float64), np.eye(60) - 0.4 / 60
    objective.degrees(W)
    assert estimate_loss(model, 0.4, np.eye(60)) == pytest.approx(objective.value(W))
    np.testing.assert_allclose(
        fused_operator(model, 0.4) @ np.eye(60), objective.fuse(W), atol=1e-12
    )


def test_largest_shift_is_where_the_first_degree_reaches_zero():
    model = make_model()
    degrees = Objective(model, dtype=np.float64).degrees(np.eye(60) - largest_shift(model) / 60)
    assert degrees.min() == pytest.approx(0, abs=1e-12)


def test_both_solvers_leave_no_affinity_between_components(rng):
    components = np.arange(40) % 2
    points = ScaledMatrix.plain(rng.normal(size=(40, 3)) + 50.0 * components[:, None])
    model = Model([normalize_graph(gaussian_graph(points, 6))], [1.0], "poster", 1, 0.7, components)
    for solution in (train(model), solve_implicit(model, degree_floor=0, rng=rng)):
        affinity = solution.affinity @ np.eye(40)
        np.testing.assert_array_equal(affinity != 0, components[:, None] == components)
        assert (affinity.sum(axis=1) > 0).all()


def test_memory_estimate_matches_the_peak_of_adam(many_blocks):
    model = make_model(n=700)
    tracemalloc.start()
    train(model, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak == pytest.approx(adam_bytes(700, 3), rel=0.1)
