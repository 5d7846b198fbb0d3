"""The learned correction: from scaled views to their components without the covariates' effects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks import row_blocks, stack_blocks
from viewfuse.blocks.storage import kept_apart
from viewfuse.blocks.stored import map_rows, sum_rows
from viewfuse.blocks.threads import MemoryBlocks
from viewfuse.core.scaled import ScaledMatrix, at_own_lengths, with_soft_rows
from viewfuse.preprocessing.covariates.association import indicators
from viewfuse.preprocessing.covariates.encoding import Covariate
from viewfuse.preprocessing.covariates.mixture import Mixture, Rows
from viewfuse.preprocessing.imputation import by_pattern

# So many rows of all views' scores stay in the processor's cache.
_BLOCK_ROWS = 2048
# This share of the diagonal is added to a covariance, so that it can be inverted.
_JITTER = 1e-9


class Components(NamedTuple):
    """The leading components of the view at `position` among those in use.

    Effects add up only before the rows' lengths are evened out. So with `longest_row`, rows get
    their own lengths back, up to that.
    """

    position: int
    axes: np.ndarray
    mean: np.ndarray
    longest_row: float | None

    def scores(self, view: ScaledMatrix) -> np.ndarray:
        """They are 0 for the samples that lack the view."""
        scores = at_own_lengths(self.longest_row, view).dot(self.axes)
        scores -= self.mean
        scores[~view.observed] = 0
        return scores


class RowScaling(NamedTuple):
    """Centres corrected scores, and gives them the row lengths that the view's recipe promises."""

    mean: np.ndarray
    gain: float
    softness: float | None

    def view(self, scores: np.ndarray) -> ScaledMatrix:
        """The view, from its scores and a last column of their squared lengths, -1 if absent."""
        view = ScaledMatrix.plain(scores[:, :-1], scores[:, -1] >= 0, scores[:, -1])
        return view if self.softness is None else with_soft_rows(view, self.softness)


@dataclass(frozen=True, eq=False)
class Design:
    """How samples and their covariates become the `Rows` of a mixture.

    Attributes
    ----------
    covariates : list of Covariate
        Those that have an effect.
    columns : list of int
        Their columns in the table that travels with the samples.
    batches : ndarray of shape (n_batches, n_categories)
        The level of each category in each batch.
    components : list of Components
    """

    covariates: list[Covariate]
    columns: list[int]
    batches: np.ndarray
    components: list[Components]

    @property
    def categories(self) -> np.ndarray:
        """For each level of all categories, the number of its category."""
        sizes = [len(covariate.levels) for covariate in self.covariates if covariate.levels]
        return np.repeat(np.arange(len(sizes)), sizes)

    def level_matrix(self) -> sparse.csr_array:
        """Batches by the levels of all categories, with a 1 where a batch has a level."""
        parts = map(indicators, self.batches.T, np.bincount(self.categories))
        return sparse.hstack([sparse.csr_array((len(self.batches), 0)), *parts], format="csr")

    def split(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The levels of the categories, and the numbers. A missing one is -1 or 0: no effect."""
        is_number = np.array([covariate.levels is None for covariate in self.covariates])
        table = table[:, self.columns]
        table = np.where(np.isnan(table), np.where(is_number, 0, -1), table)
        return table[:, ~is_number].astype(np.int64), table[:, is_number]

    def rows(self, table: np.ndarray, *views: ScaledMatrix) -> Rows:
        """Some samples, given the views that have `components`."""
        levels, numbers = self.split(table)
        return Rows(
            np.hstack([part.scores(x) for part, x in zip(self.components, views, strict=True)]),
            np.column_stack([view.observed for view in views]),
            pd.Index(combination_keys(self.batches)).get_indexer(combination_keys(levels)),
            numbers,
        )


@dataclass(frozen=True, eq=False)
class Correction:
    """All that is needed to remove the effects from further samples.

    `scatter` is the covariance of the corrected scores, and `priors` has that of each covariate's
    effect. Models of release 0.1.0 have neither.
    """

    design: Design
    mixture: Mixture
    row_scalings: list[RowScaling]
    scatter: np.ndarray | None = None
    priors: np.ndarray | None = None

    def apply(self, views: Sequence[Any], table: np.ndarray) -> list[Any]:
        """The scaled views, stored or not, with corrected components in place of each table."""
        positions = [part.position for part in self.design.components]
        # The correction of one view draws on all, so it is worked out once for all of them.
        scores = map_rows(self._scores, table, *(views[at] for at in positions))
        spans = [slice(x.start + v, x.stop + v + 1) for v, x in enumerate(self.mixture.spans)]
        result, parts = list(views), kept_apart(scores, spans)
        for at, scaling, part in zip(positions, self.row_scalings, parts, strict=True):
            result[at] = map_rows(scaling.view, part)
        return result

    def _scores(self, table: np.ndarray, *views: ScaledMatrix) -> np.ndarray:
        """The corrected views side by side, each as `RowScaling.view` takes it."""
        # A product rounds by a row's position. Working in float64 and keeping float32 drops that,
        # so duplicates stay duplicates. Rows of any length may need the range of float64, though.
        in_range = all(scaling.softness is not None for scaling in self.row_scalings)
        width, dtype = self.mixture.edges[-1], np.float32 if in_range else np.float64
        mean = np.concatenate([scaling.mean for scaling in self.row_scalings])
        gain = self.mixture.spread(np.array([scaling.gain for scaling in self.row_scalings]))

        def of_block(block: slice) -> np.ndarray:
            rows = self.design.rows(table[block], *(view[block] for view in views))
            points = self.mixture.corrected(rows)
            points -= mean
            self._remove_unknown(points, rows, np.isnan(table[block][:, self.design.columns]))
            points *= gain
            result: np.ndarray = np.empty((len(points), width + len(views)), dtype)
            for v, (span, has) in enumerate(zip(self.mixture.spans, rows.observed.T, strict=True)):
                part = result[:, span.start + v : span.stop + v]
                part[:] = points[:, span]
                part[~has] = 0
                result[:, span.stop + v] = np.where(has, np.einsum("ij,ij->i", part, part), -1)
            return result

        return stack_blocks(of_block, row_blocks(len(table), 1, _BLOCK_ROWS))

    def _remove_unknown(self, points: np.ndarray, rows: Rows, lacking: np.ndarray) -> None:
        """Take from centred `points` the effects that their missing covariates seem to have."""
        if self.scatter is None or self.priors is None:
            return
        for pattern in np.unique(lacking[lacking.any(axis=1)], axis=0):
            own = np.flatnonzero(np.all(lacking == pattern, axis=1))
            present, prior = self.mixture.spread(rows.observed[own]), self.priors[pattern].sum(0)
            points[own] -= expected_effects(points[own], present, prior, self.scatter)


def combination_keys(levels: np.ndarray) -> np.ndarray:
    """One number for each row of levels: a 64-bit hash."""
    return levels.astype(np.uint64) @ pd.util.hash_array(np.arange(1, levels.shape[1] + 1))


def combinations(levels: np.ndarray) -> np.ndarray:
    """The different rows. Without any category, all samples are one batch."""
    keys = pd.Series(combination_keys(levels)).drop_duplicates().sort_values()
    return levels[keys.index]


def sum_blocks(function: Callable[..., np.ndarray], used: np.ndarray, *tables: Any) -> np.ndarray:
    """The sum of ``function(*tables)`` over small blocks of the `used` rows, wherever they lie."""
    return sum_rows(partial(_sum_blocks, function), used, *tables)


def _sum_blocks(function: Callable[..., np.ndarray], used: np.ndarray, *tables: Any) -> Any:
    rows = np.flatnonzero(used)
    blocks = [rows[block] for block in row_blocks(len(rows), 1, _BLOCK_ROWS)]
    return MemoryBlocks(blocks).sum(lambda x: function(*(t[x] for t in tables))) if blocks else 0


def expected_effects(
    points: np.ndarray, present: np.ndarray, prior: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """The part of each row that has the covariance `prior`, if the rest has that of `noise`."""
    effects, total = np.zeros_like(points), prior + noise
    total += np.diag(_JITTER * total.diagonal() + np.finfo(float).tiny)
    for has, rows in by_pattern(present):
        weights = np.linalg.solve(total[np.ix_(has, has)], points[np.ix_(rows, has)].T)
        effects[rows] = weights.T @ prior[has]
    return effects
