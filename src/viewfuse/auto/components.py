"""Each table's leading components, learned from all rows, as many as stand out from the noise."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from viewfuse.auto.space import Space
from viewfuse.blocks.threads import one_blas_thread
from viewfuse.core.linalg import inverse, singular_basis, unit_rows
from viewfuse.core.reduction import PrincipalAxes, count_above_noise, principal_components
from viewfuse.core.scaled import ScaledMatrix, row_softness, soft_rows
from viewfuse.preprocessing.scaler import NARROW_WIDTH

# Up to this many columns, one pass for all their products is faster than several for a few.
_EXACT_COLUMNS = 1024
# Singular values below this share of the largest are rounding.
_MIN_SINGULAR_SHARE = 1e-3
# A component's variance must exceed the noise of a noisy column by the factor that chance gives.
# That factor is kept within this range.
_NOISE_FACTOR_RANGE = (1.15, 1.7)
# A row this many times as long as the 90th percentile is left out of the centre and the spread.
_OUTLYING_LENGTH = 3
# At this softness, rows keep their lengths.
_NO_SOFTENING = 1e6
# A rare group is sought among this many of the longest rows.
_N_LONGEST = 24
# It adds up to this many axes.
_MAX_REMOTE_AXES = 3
# Among fewer samples, a group of that size would not be rare.
_MIN_ROWS_FOR_RARE = 10 * _N_LONGEST


@dataclass(frozen=True, eq=False)
class ViewMap:
    """From a scaled view to its coordinates.

    A table's `axes` are orthogonal and of one length. A network's have a row for each fitted
    sample, which says what a link to that sample stands for. With `keeps_lengths`, what scaling
    did to the rows' lengths is undone.
    """

    axes: np.ndarray
    mean: np.ndarray
    softness: float
    is_network: bool = False
    keeps_lengths: bool = False

    def scores(self, matrix: ScaledMatrix) -> Space:
        """Coordinates of mean squared length 1. A sample without links lacks a network."""
        if self.is_network:
            scores = unit_rows(np.asarray(matrix.data @ self.axes, np.float32))
            return Space(scores, matrix.observed & scores.any(axis=1))
        scores = matrix.dot(self.axes.astype(matrix.dtype, copy=False))
        if self.keeps_lengths:
            scores *= inverse(matrix.row_scale)[:, None]
        return Space(scores.astype(np.float32, copy=False), matrix.observed)

    def plain(self, matrix: ScaledMatrix, scores: Space) -> tuple[np.ndarray, np.ndarray]:
        """The scores at the rows' own lengths, and the whole rows' squared lengths."""
        if self.is_network:
            return scores.points, scores.observed.astype(np.float32)
        lengths = inverse(matrix.row_scale).astype(np.float32)
        squares = matrix.squared_norms * lengths**2 * np.sum(self.axes[:, 0] ** 2)
        return scores.points if self.keeps_lengths else scores.points * lengths[:, None], squares

    def space(self, scores: Space) -> Space:
        """The scores centred, and with their lengths evened out."""
        points = soft_rows(scores.points - self.mean, self.softness)
        points[~scores.observed] = 0
        return Space(points, scores.observed)


class ReducedView(NamedTuple):
    """The landmarks in one view.

    Evening out the rows' lengths turns one long cloud into two poles, so tests for groups use the
    `plain` coordinates, in which that is undone. `grain` is the covariance there of the noise that
    would fill the steps between a table's discrete values. `sources` numbers the table's column
    that each feature comes from. If the columns `are_components` that lose nothing of the features,
    `to_features` turns them back.
    """

    map: ViewMap
    matrix: ScaledMatrix
    space: Space
    plain: Space
    grain: np.ndarray
    sources: np.ndarray
    are_components: bool = False
    to_features: np.ndarray | None = None

    @property
    def is_narrow(self) -> bool:
        """Whether it is a table of few columns."""
        columns = np.unique(self.sources[self.matrix.column_scale != 0])
        return len(columns) <= NARROW_WIDTH and not self.map.is_network

    @property
    def has_spikes(self) -> bool:
        """For columns that `are_components`, whether some stand out from the noise."""
        matrix = at_full_lengths(self.matrix)
        squares = np.sort(matrix.squared_column_norms())[::-1]
        return count_above_noise(squares, squares.sum(), *matrix.shape) > 0


def table_map(
    matrix: Any,
    landmarks: ScaledMatrix,
    n_remote: int,
    *,
    distinct_share: float,
    rank: int | str,
    most: int,
    has_depth: bool,
    are_components: bool,
) -> ViewMap:
    """The map of a view that may be stored. A `rank` of "auto" follows the noise, up to `most`.

    With `has_depth`, as in counts and words, the length of a row says only how noisy it is.
    """
    rng, exact = np.random.default_rng(0), 0 if landmarks.is_sparse else _EXACT_COLUMNS
    wanted = most if rank == "auto" else int(rank)
    found = principal_components(matrix, wanted, rng=rng, exact_columns=exact)
    axes, singular = found.axes, found.singular_values
    n_columns = int(np.count_nonzero(landmarks.column_scale))
    kept = max(np.count_nonzero(singular > _MIN_SINGULAR_SHARE * singular[0]), 1)
    if follows_noise := rank == "auto" and n_columns > NARROW_WIDTH:
        n_signal = _count_signal(landmarks, found, distinct_share, are_components)
        # Components just under the edge of the noise still hold signal, which other views bear out.
        kept = min(kept, 2 * n_signal + 2)
    axes = axes[:, :kept]
    if follows_noise:
        with one_blas_thread():
            axes = _with_remote_axes(axes, landmarks, n_remote)
    # Where a few components hold all but noise, a sample's length along them is signal: evening it
    # out would draw a far group in among the rest.
    keeps_lengths = axes.shape[1] <= NARROW_WIDTH < n_columns and not has_depth
    # So it is where the view is nearly a line, however many columns measure it.
    n_effective = np.sum(singular[:kept] ** 2) ** 2 / np.sum(singular[:kept] ** 4)
    keeps_lengths |= bool(n_effective < 2 and not has_depth)
    softness = row_softness(1 if keeps_lengths else axes.shape[1])
    unit = ViewMap(axes, np.zeros(axes.shape[1]), softness, keeps_lengths=keeps_lengths)
    scores = unit.scores(landmarks).points[landmarks.observed]
    # The few longest rows must not set the origin or the unit.
    squares = np.einsum("ij,ij->i", scores, scores)
    scores = scores[squares <= np.quantile(squares, 0.9, method="higher") * _OUTLYING_LENGTH**2]
    gain = 1 / (np.sqrt(scores.var(axis=0, dtype=np.float64).sum()) or 1.0)
    mean = (gain * scores.mean(axis=0)).astype(np.float32)
    return replace(unit, axes=(gain * axes).astype(axes.dtype), mean=mean)


def identity_map(matrix: ScaledMatrix) -> ViewMap:
    """The map of a view that is reduced, centred and evened out already."""
    width = matrix.shape[1]
    return ViewMap(np.eye(width, dtype=np.float32), np.zeros(width, np.float32), _NO_SOFTENING)


def reduced_view(view_map: ViewMap, landmarks: ScaledMatrix) -> ReducedView:
    """The landmarks under a map."""
    scores, width = view_map.scores(landmarks), len(view_map.mean)
    space, sources = view_map.space(scores), np.arange(landmarks.shape[1])
    if view_map.is_network:
        return ReducedView(view_map, landmarks, space, space, np.zeros((width, width)), sources)
    plain = view_map.plain(landmarks, scores)[0]
    plain[scores.observed] -= plain[scores.observed].mean(axis=0)
    grain = (view_map.axes.T * step_variances(landmarks)) @ view_map.axes
    return ReducedView(view_map, landmarks, space, Space(plain, scores.observed), grain, sources)


def at_full_lengths(matrix: ScaledMatrix) -> ScaledMatrix:
    """The observed rows, at the lengths that they had before those were evened out."""
    matrix = matrix[matrix.observed]
    norms = matrix.squared_norms * inverse(matrix.row_scale) ** 2
    return replace(matrix, row_scale=np.ones_like(matrix.row_scale), squared_norms=norms)


def _count_signal(
    landmarks: ScaledMatrix, found: PrincipalAxes, distinct_share: float, are_components: bool
) -> int:
    """The number of components above the noise.

    Standardising leaves the columns with unequal noise, and among very many rows the noisier ones
    would pass for components. So a component must also exceed what is left in most columns. Among
    few rows, unequal columns scatter the spectrum as a smaller number of equal ones would.
    """
    # Copies of a row average none of its noise away.
    n_rows, total = round(found.n_rows * distinct_share), found.total * distinct_share
    squares, varying = found.singular_values**2 * distinct_share, landmarks.column_scale != 0
    count = count_above_noise(squares, total, n_rows, int(varying.sum()))
    columns = landmarks.squared_column_norms()[varying] / landmarks.observed.sum()
    loads = np.cumsum(found.axes[varying] ** 2, axis=1)
    explained = np.cumsum(found.axes[varying] ** 2 * squares / n_rows, axis=1)
    left = (columns[:, None] - explained) / np.maximum(1 - loads, 0.1)
    if count and varying.sum() > n_rows:
        noise = left[:, count - 1]
        n_equal = max(int(noise.sum() ** 2 / (noise @ noise or 1.0)), n_rows)
        count = count_above_noise(squares, total, n_rows, n_equal)
    # Of columns that are components, the upper ones hold the rest of the signal, not more noise.
    noisy = np.quantile(left, 0.5 if are_components else 0.9, axis=0)
    edge = np.clip((1 + np.sqrt(varying.sum() / n_rows)) ** 2, *_NOISE_FACTOR_RANGE)
    below = squares[1:] / n_rows < edge * noisy[:-1]
    return min(count, 1 + int(below.argmax())) if below.any() else count


def _with_remote_axes(axes: np.ndarray, landmarks: ScaledMatrix, n_remote: int) -> np.ndarray:
    """Add the directions in which far samples agree: a rare group sways no component."""
    longest = np.argsort(-inverse(landmarks.row_scale), kind="stable")[:_N_LONGEST]
    rows = np.union1d(longest, np.arange(landmarks.shape[0])[::-1][:n_remote])
    rest = at_full_lengths(landmarks[rows]).toarray()
    rest -= rest @ axes @ axes.T
    n_rows, n_columns = len(rest), len(axes) - axes.shape[1]
    if min(n_rows, n_columns) < 2 or landmarks.shape[0] < _MIN_ROWS_FOR_RARE:
        return axes
    # At equal lengths, one wild row cannot claim a direction.
    rest = unit_rows(rest) * (np.linalg.norm(rest, axis=1, keepdims=True) > _MIN_SINGULAR_SHARE)
    basis = singular_basis(rest @ rest.T, _MAX_REMOTE_AXES)
    count = count_above_noise(basis.values**2, float(np.sum(rest**2)), n_rows, n_columns)
    return np.hstack([axes, rest.T @ basis.to_left[:, :count]])


def step_variances(matrix: ScaledMatrix) -> np.ndarray:
    """Per column, (step/2)², which just merges two humps a step apart; at most its variance."""
    matrix = at_full_lengths(matrix[:500] if matrix.observed[:500].sum() > 100 else matrix)
    variances = matrix.squared_column_norms() / matrix.shape[0]
    if matrix.is_sparse:
        return variances
    steps = np.diff(np.sort(matrix.toarray(), axis=0), axis=0)
    # With a few distinct values the mean step is the grid's. With all distinct there is no grid.
    n_steps = np.count_nonzero(steps, axis=0)
    tied = 1 - n_steps / max(len(steps), 1)
    return np.minimum(tied * (steps.sum(axis=0) / np.maximum(n_steps, 1) / 2) ** 2, variances)
