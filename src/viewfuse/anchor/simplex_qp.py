"""Many quadratic programs over the simplex that share one Hessian."""

import numpy as np
from scipy import linalg

from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.simplex import project_simplex

_TOLERANCE = 1e-6
_STEPS_PER_CHECK, _MAX_CHECKS = 10, 30
_RELAXATION = 1.8
# Curvature below this share of the largest is rounding.
_FLAT = 1e-13
_PIVOTS_PER_VARIABLE = 10


def solve_simplex_qp(hessian: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """For each row c of `linear`, the z on the simplex that minimises ``½ zᵀQz − cᵀz``.

    Q, the `hessian`, is positive semidefinite. Operator splitting moves all rows with one matrix
    product a step. It is slow if Q is ill-conditioned, so an active-set method finishes the rows
    that it leaves unsettled.

    Examples
    --------
    >>> solve_simplex_qp(np.diag([1.0, 3.0]), np.zeros((1, 2))).round(3)
    array([[0.75, 0.25]])
    """
    size = len(hessian)
    # Only the directions that keep the sum matter. The origin moves to the simplex's centre.
    plane = linalg.null_space(np.ones((1, size)))
    curvatures, axes = linalg.eigh(plane.T @ hessian @ plane)
    magnitude = np.abs(hessian).max() or 1.0
    if size == 1 or curvatures[-1] <= _FLAT * magnitude:
        # The problem is linear. A trace of curvature lets variables that are alike share evenly.
        return project_simplex((linear - hessian.mean(axis=0)) / (_TOLERANCE * magnitude))
    linear = (linear - hessian.mean(axis=0)) / curvatures[-1]
    curvatures, axes = np.maximum(curvatures / curvatures[-1], _FLAT), plane @ axes
    centred = (axes * curvatures) @ axes.T
    stiffness = np.sqrt(curvatures[0])
    resolvent = (axes / (curvatures + stiffness)) @ axes.T

    def solve(rows: slice) -> np.ndarray:
        offsets = linear[rows] @ resolvent + 1 / size
        z, unsettled = _split(stiffness * resolvent, offsets, _TOLERANCE * stiffness)
        for part in row_blocks(len(unsettled), size**2, 1 << 21):
            some = unsettled[part]
            z[some] = _pivot(centred, linear[rows][some], z[some])
        return z

    return np.concatenate(map_blocks(solve, row_blocks(len(linear), size, 1 << 15)))


def _split(step: np.ndarray, offsets: np.ndarray, tol: float) -> tuple[np.ndarray, np.ndarray]:
    """Douglas–Rachford between the quadratic on the plane Σz = 1 and the bound z ≥ 0."""
    result, rows = np.empty_like(offsets), np.arange(len(offsets))
    state = np.zeros_like(offsets)
    for _ in range(_MAX_CHECKS):
        for _ in range(_STEPS_PER_CHECK):
            gap = np.abs(state) @ step
            gap += offsets
            gap -= np.maximum(state, 0)
            gap *= _RELAXATION
            state += gap
        result[rows] = state
        moving = np.abs(gap).max(axis=1) > tol
        rows, state, offsets = rows[moving], state[moving], offsets[moving]
        if not len(rows):
            break
    else:
        result[rows] = project_simplex(state)
    np.maximum(result, 0, out=result)
    return result / result.sum(axis=1, keepdims=True), rows


def _pivot(hessian: np.ndarray, linear: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The primal active-set method from a feasible `z`, with all rows in step."""
    result, rows, free = z.copy(), np.arange(len(z)), z > 0
    for _ in range(_PIVOTS_PER_VARIABLE * len(hessian)):
        each = np.arange(len(rows))
        move = _newton_step(hessian, z @ hessian - linear, free)
        room = np.divide(z, -move, out=np.full_like(z, np.inf), where=move < 0)
        leaving, length = room.argmin(axis=1), room.min(axis=1)
        blocked = length < 1
        z = np.maximum(z + np.minimum(length, 1)[:, None] * move, 0)
        z[each[blocked], leaving[blocked]] = free[each[blocked], leaving[blocked]] = False
        result[rows] = z
        # At the minimum on a face, free the variable that would lower the objective fastest.
        slopes = z @ hessian - linear
        slopes = np.where(free, 0, slopes - np.sum(slopes * z, axis=1, keepdims=True))
        grows = ~blocked & (slopes.min(axis=1) < -_FLAT)
        free[each[grows], slopes.argmin(axis=1)[grows]] = True
        rows, z, free, linear = (x[blocked | grows] for x in (rows, z, free, linear))
        if not len(rows):
            break
    return result / result.sum(axis=1, keepdims=True)


def _newton_step(hessian: np.ndarray, slopes: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The move to the minimum over the `free` variables that keeps their sum."""
    width = int(free.sum(axis=1).max())
    columns = np.argsort(~free, axis=1, kind="stable")[:, :width]
    used = np.take_along_axis(free, columns, axis=1)
    system = np.zeros((len(free), width + 1, width + 1))
    pairs = used[:, :, None] & used[:, None]
    system[:, :-1, :-1] = np.where(
        pairs, hessian[columns[..., None], columns[:, None]], np.eye(width)
    )
    system[:, -1, :-1] = system[:, :-1, -1] = used
    sides = np.pad(-np.take_along_axis(slopes, columns, axis=1) * used, ((0, 0), (0, 1)))
    move = np.zeros_like(slopes)
    np.put_along_axis(move, columns, np.linalg.solve(system, sides[..., None])[:, :-1, 0], axis=1)
    return move
