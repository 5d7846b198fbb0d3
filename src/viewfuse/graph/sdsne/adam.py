"""The full solver: Adam on all n × n entries of W."""

from typing import Any

import numpy as np

from viewfuse.core.device import to_numpy
from viewfuse.graph.sdsne.model import Model, Solution
from viewfuse.graph.sdsne.objective import Objective
from viewfuse.progress import stage

# Steps without a lower loss before training ends.
_PATIENCE = 10
_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8


def adam_bytes(n_samples: int, n_views: int, device: str | None = None) -> int:
    """The peak memory of `solve_adam`, which holds each H_v and ten more float32 matrices."""
    # On a device the whole matrix is one block, so that temporaries are of full size.
    return 4 * n_samples**2 * (n_views + (10 if device is None else 15))


def solve_adam(
    model: Model,
    *,
    learning_rate: float,
    max_iter: int,
    degree_floor: float,
    device: str | None = None,
) -> Solution:
    """Train W from the identity, and keep the W of the lowest loss.

    A step that takes a degree down to `degree_floor` of its first value ends the training before
    any root of that degree is taken.
    """
    objective = Objective(model, device)
    # Absurd settings overflow float32. That ends the training, and is reported as its reason.
    with np.errstate(over="ignore", invalid="ignore"):
        W, history, n_iter, reason = _train(objective, learning_rate, max_iter, degree_floor)
    fused = to_numpy(objective.fuse(W))
    del objective, W
    affinity = np.add(fused, fused.T, dtype=np.float64)
    affinity /= 2
    if model.pieces is not None and model.pieces.any():
        affinity *= model.pieces[:, None] == model.pieces
    return Solution(affinity, np.array(history), n_iter, reason)


def _train(
    objective: Objective, learning_rate: float, max_iter: int, degree_floor: float
) -> tuple[Any, list[float], int, str]:
    W, best = objective.zeros(), objective.zeros()
    W[objective.diagonal] = best[objective.diagonal] = 1
    optimizer = Adam(objective, learning_rate, accumulate=objective.model.loss == "released")
    floor = degree_floor * objective.degrees(W)
    history = [objective.value(W)]
    with stage("Training the diffusion", max_iter) as advance:
        for step in range(1, max_iter + 1):
            optimizer.step(W)
            advance()
            if bool(((objective.degrees(W) <= floor) & objective.linked).any()):
                return best, history, step, "degree_floor"
            loss = objective.value(W)
            if not np.isfinite(loss):
                return best, history, step, "overflow"
            if loss < min(history):
                best[...] = W
            history.append(loss)
            if step - np.argmin(history) >= _PATIENCE:
                return best, history, step, "no_improvement"
    return best, history, max_iter, "max_iter"


class Adam:
    """Kingma and Ba's update, in place.

    With `accumulate`, each step sees the sum of all gradients so far, as in the released program.
    """

    def __init__(self, objective: Objective, learning_rate: float, *, accumulate: bool) -> None:
        self.objective, self.learning_rate, self.n_steps = objective, learning_rate, 0
        self.mean, self.square = objective.zeros(), objective.zeros()
        self.total = objective.zeros() if accumulate else None

    def step(self, W: Any) -> None:
        """Move W, at which the objective's `value` was last taken."""
        self.n_steps += 1
        gradient_of, xp = self.objective.gradient(), self.objective.xp
        root = (1 - _SQUARE_DECAY**self.n_steps) ** 0.5
        rate = self.learning_rate * root / (1 - _MEAN_DECAY**self.n_steps)

        def update(rows: slice) -> None:
            gradient, mean, square = gradient_of(rows), self.mean[rows], self.square[rows]
            if self.total is not None:
                gradient += self.total[rows]
                self.total[rows] = gradient
            mean *= _MEAN_DECAY
            mean += (1 - _MEAN_DECAY) * gradient
            gradient *= gradient
            gradient *= 1 - _SQUARE_DECAY
            square *= _SQUARE_DECAY
            square += gradient
            size = xp.sqrt(square)
            size += _EPSILON * root
            W[rows] -= rate * mean / size

        self.objective.each_block(update)
