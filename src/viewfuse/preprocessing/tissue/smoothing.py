"""The learned smoothing, which gives each sample its *niche*: what is usual around it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.blocks import row_blocks, stack_blocks
from viewfuse.blocks.stored import gather_rows
from viewfuse.core.scaled import ScaledMatrix, soft_rows, with_soft_rows
from viewfuse.preprocessing.covariates.correction import Components
from viewfuse.preprocessing.tissue.adjacency import Layout, Walk, binned, bins_of

# A domain should be even, so it is smoothed this many times longer than best predicts one sample.
_WIDENING = 2.5
# A link counts half if its ends differ this many times as much as usual, in squares.
_BORDER_RATIO = 8
# At borders, the likelihood of a sample's own values counts to this power, for so many steps.
_SHARPNESS = 3
_N_SHARPENINGS = 2
# A tissue keeps at least so many bins, and a walk takes at least one step between them.
_MIN_BINS = 50_000
# How much of their lengths niches keep. Their directions tell domains apart best.
_SOFTNESS = 1.0
# A mean over a walk of one more step takes in about this many more samples.
_SAMPLES_PER_STEP = 7


def all_scores(pattern: Components, view: Any) -> np.ndarray:
    """The scores of a view that may be stored."""
    return gather_rows(partial(_scores, pattern), view)


def _scores(pattern: Components, view: ScaledMatrix) -> np.ndarray:
    blocks = row_blocks(view.shape[0], 1, 8192)
    return stack_blocks(lambda rows: pattern.scores(view[rows]).astype(np.float32), blocks)


@dataclass(frozen=True, eq=False)
class Tissue:
    """All that is needed to find the niches of a further section.

    Attributes
    ----------
    patterns : list of Components
        For each view, the directions in which neighbours are alike.
    time : float
        The mean number of steps between neighbours over which a sample is best predicted. It is 0
        if neighbours are no more alike than strangers, and then nothing is smoothed.
    units : dict
        What the fit measured as the usual size of each quantity in `niches`.
    """

    patterns: list[Components]
    time: float
    units: dict[str, Any] = field(default_factory=dict)

    @property
    def patch_size(self) -> int:
        """About how many samples have much the same niche, since they share its terms."""
        return 1 + int(_SAMPLES_PER_STEP * _WIDENING * self.time)

    def niches(
        self, scores: np.ndarray, observed: np.ndarray, layout: Layout
    ) -> tuple["Tissue", np.ndarray]:
        """From the patterns' scores side by side. The first call also learns the `units`.

        A first diffusion shows the borders, a second and wider one does not cross them, and the
        samples at a border then choose their side.
        """
        scores, observed, units = scores[layout.order], observed[layout.order], dict(self.units)
        # Many samples under a wide mean are first gathered in bins, which gives much the same mean.
        size = int(max(min(self.time, len(scores) / _MIN_BINS), 1))
        links, sums, counts = binned(size, layout, scores, observed.astype(np.float32))
        time, has = self.time / size, counts > 0

        guide = known_means(Walk(links), sums, counts, self.spans, [time])[0]
        guide /= units.setdefault("guide", self._lengths(guide, has))
        guide = soft_rows(guide / len(self.patterns) ** 0.5, _SOFTNESS).astype(np.float32)
        squares, links = _link_squares(guide, links) / size, links.copy()
        usual = max(np.median(squares), squares.mean() / 100, 1e-12) if links.nnz else 1
        links.data /= 1 + (squares / units.setdefault("border", _BORDER_RATIO * float(usual))) ** 2
        wide = known_means(Walk(links), sums, counts, self.spans, [_WIDENING * time])[0]
        length = units.setdefault("niche", self._lengths(wide, has))

        wide = wide[bins_of(size, layout)]
        if self.time:
            for span, present in zip(self.spans, observed.T, strict=True):
                scores[~present, span] = wide[~present, span]
            noise = units.setdefault("noise", (scores[::size] - wide[::size]).std(axis=0) + 1e-6)
            wide /= noise
            scores /= noise
            wide, length = _sharpened(wide, scores, layout.links), length / noise
        wide /= length
        scores[layout.order] = wide
        return replace(self, units=units), scores

    def views(self, niches: np.ndarray, observed: np.ndarray) -> dict[int, ScaledMatrix]:
        """By their places, the views as a method sees them. `observed` has all views in use."""
        found = {}
        for pattern, span in zip(self.patterns, self.spans, strict=True):
            view = ScaledMatrix.plain(niches[:, span], observed[:, pattern.position])
            found[pattern.position] = with_soft_rows(view, _SOFTNESS)
        return found

    @property
    def spans(self) -> list[slice]:
        """The columns of each pattern."""
        return spans_of(self.patterns)

    def _lengths(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """For each column, the root mean squared length of its view's rows."""
        lengths = np.empty(values.shape[1], np.float32)
        for span, has in zip(self.spans, observed.T, strict=True):
            squares = np.einsum("ij,ij->i", values[:, span], values[:, span])
            lengths[span] = np.sqrt(squares[has].mean() or 1.0) if has.any() else 1.0
        return lengths


def spans_of(patterns: Sequence[Components]) -> list[slice]:
    edges = np.cumsum([0, *(len(pattern.mean) for pattern in patterns)]).tolist()
    return list(map(slice, edges, edges[1:]))


def known_means(
    walk: Walk, sums: np.ndarray, counts: np.ndarray, spans: list[slice], times: Sequence[float]
) -> list[np.ndarray]:
    """`Walk.diffuse` of the `sums` of known values, over that of their `counts` in each span."""
    owners = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
    return [
        both[:, : len(owners)] / np.maximum(both[:, len(owners) :], 1e-3)[:, owners]
        for both in walk.diffuse(np.hstack([sums, counts], dtype=np.float32), times)
    ]


def _sharpened(niches: np.ndarray, own: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """Let each sample lean to those of the niches around it that fit its `own` values best.

    Within a domain they differ little. At a border, the sample takes its own side's.
    """

    def of_block(rows: slice) -> np.ndarray:
        part = links[rows]
        part = part + sparse.eye_array(*part.shape, k=rows.start, dtype=part.dtype, format="csr")
        counts, starts = np.diff(part.indptr), part.indptr[:-1]
        apart = niches.take(part.indices, axis=0) - np.repeat(own[rows], counts, axis=0)
        squares = np.einsum("ij,ij->i", apart, apart)
        squares -= np.repeat(np.minimum.reduceat(squares, starts), counts)
        part.data = np.exp(-_SHARPNESS * squares / 2)
        return part @ niches / np.add.reduceat(part.data, starts)[:, None]

    for _ in range(_N_SHARPENINGS):
        niches = stack_blocks(of_block, row_blocks(len(own), 1, 4096))
    return niches


def _link_squares(points: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """The squared distance between the ends of each link."""
    starts = np.repeat(np.arange(len(points), dtype=np.int32), np.diff(links.indptr))

    def of_block(some: slice) -> np.ndarray:
        apart = points.take(starts[some], axis=0) - points.take(links.indices[some], axis=0)
        return np.einsum("ij,ij->i", apart, apart)

    return stack_blocks(of_block, row_blocks(links.nnz, points.shape[1]))
