"""Cut the resamples into many numbers of clusters, and score each number's best cut."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from viewfuse.auto.discriminant import Lda
from viewfuse.auto.fusion import N_GRAPHS
from viewfuse.auto.labellings import pairwise_ari
from viewfuse.auto.resamples import Resample, Resampler
from viewfuse.blocks import map_blocks

# Resamples are drawn until they have this many cells in all, and at least one of each graph.
_N_CELLS = 2000
# Every number of clusters up to this one is tried.
_ALL_UP_TO = 12
# Beyond it, the numbers grow by this factor.
_GROWTH = 1.2
# The numbers at this many of the widest eigengaps are tried as well.
_N_GAPS = 3
# Cuts that cost less than this sever a link or two, and ratios of so few are noise.
_COST_FLOOR = 0.005
# A cut's merit is modularity × agreement² × (eigengap + floor)^0.3, and its support is merit⁴.
# The powers lie on a plateau of the accuracy on labelled public data.
_AGREEMENT_POWER = 2
_GAP_POWER = 0.3
_GAP_FLOOR = 0.05
_SUPPORT_POWER = 4
# An encoder sets a few broad families, such as shoes and clothes, far apart. Their modularity is
# low, and at this power the kinds within them win.
_EMBEDDED_MODULARITY_POWER = 3
# For K clusters of n samples, merit is multiplied by exp(−this × K / n): a small cohort bears few.
_SAMPLES_PER_CLUSTER = 3


class Cut(NamedTuple):
    """Labels, the resample that gave them, and the diffusion times of local and of broad graphs."""

    labels: np.ndarray
    resample: Resample
    times: list[float]

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    def again(self, resample: Resample) -> np.ndarray:
        """The labels of the same cut in another resample."""
        return resample.cut(self.n_clusters, self.times[resample.is_broad])[resample.cells]

    def settled(self, lda: Lda) -> "Cut":
        """The cut with its borders settled by the discriminant."""
        return self._replace(labels=lda.refine(self.labels, self.resample.voters))

    def embedding(self) -> np.ndarray:
        return self.resample.embedding(self.n_clusters, self.times[self.resample.is_broad])


class Rivals(NamedTuple):
    """Each resample's cut into one number of clusters, and the `ari` of each pair."""

    cuts: list[Cut]
    modularity: np.ndarray
    code_length: np.ndarray
    ari: np.ndarray

    def ranked(self, among: np.ndarray) -> np.ndarray:
        """Some of the cuts, from the one that describes a walk on the graph most briefly."""
        shortfalls = [-self.cuts[at].n_clusters for at in among]
        return among[np.lexsort((self.code_length[among], shortfalls))]

    def typical(self, among: np.ndarray) -> tuple[int, float]:
        """Of the best cuts the one most like the others, and its mean ARI with them."""
        best = self.ranked(among)[: len(among) // N_GRAPHS]
        agreement = (self.ari[np.ix_(best, among)].sum(axis=1) - 1) / (len(among) - 1)
        return int(best[agreement.argmax()]), float(agreement.max())


class Cutter:
    """Cuts a fixed set of resamples. `times` fixes those of the local and the broad graphs."""

    def __init__(
        self, resampler: Resampler, times: list[float] | None, *, is_embedded: bool = False
    ) -> None:
        self.resampler, self._times = resampler, times
        self._modularity_power = _EMBEDDED_MODULARITY_POWER if is_embedded else 1
        self.all = np.arange(N_GRAPHS * max(_N_CELLS // resampler.n_cells // N_GRAPHS, 1))
        self.resamples = map_blocks(lambda at: resampler.draw(at, at % N_GRAPHS), self.all.tolist())
        self._rivals: dict[int, Rivals] = {}

    def cut(self, n_clusters: int) -> Cut:
        """The best cut into a number of clusters that was asked for."""
        rivals = self._rivals_of(n_clusters)
        return rivals.cuts[rivals.ranked(self.all)[0]]

    def likeliest(self, n_clusters: int, lda: Lda) -> Cut:
        """Of all resamples' cuts, once they are settled, the likeliest as a Gaussian mixture."""
        cuts = map_blocks(partial(Cut.settled, lda=lda), self._rivals_of(n_clusters).cuts)
        return max(cuts, key=lambda cut: (cut.n_clusters, lda.likelihood(cut.labels)))

    def chosen_again(self, rng: np.random.Generator) -> Cut:
        """The cut that another cohort might choose: the best by one resample of each graph."""
        among = rng.permuted(self.all.reshape(-1, N_GRAPHS), axis=0)[0]
        cuts, table = self.candidates(sorted(self._rivals), among)
        # The resamples share their components and neighbours, which another cohort would not.
        return cuts[int(rng.normal(table.score, self.resampler.n_independent**-0.5).argmax())]

    def counts(self, most: int) -> list[int]:
        """The numbers of clusters, from 2 to `most`, that are worth a try."""
        grown = np.round(_ALL_UP_TO * _GROWTH ** np.arange(np.log(most) / np.log(_GROWTH)))
        widest = _ALL_UP_TO + np.argsort(-self._eigengaps(self.all)[_ALL_UP_TO : most + 1])
        counts = np.unique([*range(2, _ALL_UP_TO), *grown, *widest[:_N_GAPS], most]).astype(int)
        return counts[counts <= most].tolist()

    def candidates(
        self, counts: Sequence[int], among: np.ndarray
    ) -> tuple[list[Cut], pd.DataFrame]:
        """A typical cut for each count `among` some resamples, and a table of the support for each.

        A cut is well supported if it keeps links inside clusters, if the resamples agree on it, and
        if one more cluster would cost much more than the last one did. Its score is its mean
        ARI with all cuts, by their support: so a near tie cannot flip the answer to a cut that
        is unlike the rest.
        """
        eigengaps = self._eigengaps(among)
        found: dict[int, tuple[Cut, tuple[float, ...]]] = {}
        for rivals in map(self._rivals_of, counts):
            at, agreement = rivals.typical(among)
            cut = rivals.cuts[at]
            row = eigengaps[cut.n_clusters], rivals.modularity[at], agreement
            found.setdefault(cut.n_clusters, (cut, row))
        cuts = [cut for cut, _ in found.values()]
        gap, modularity, agreement = np.transpose([row for _, row in found.values()])
        merit = np.maximum(modularity, 1e-3) ** self._modularity_power
        merit *= np.maximum(agreement, 1e-2) ** _AGREEMENT_POWER
        merit *= (np.maximum(gap, 0) + _GAP_FLOOR) ** _GAP_POWER
        merit *= np.exp(
            -_SAMPLES_PER_CLUSTER * np.array(list(found)) / self.resampler.n_independent
        )
        support = merit**_SUPPORT_POWER / np.sum(merit**_SUPPORT_POWER)
        table = {
            "n_clusters": list(found),
            "eigengap": gap,
            "modularity": modularity,
            "agreement": agreement,
            "support": support,
            "score": pairwise_ari([cut.labels for cut in cuts]) @ support,
        }
        return cuts, pd.DataFrame(table)

    def _eigengaps(self, among: np.ndarray) -> np.ndarray:
        """Entry k: the logarithm of how much more k + 1 clusters cost than k."""
        # 1 − λ_k is about the share of links that k clusters cut.
        values = [self.resamples[at].spectrum.values for at in among]
        costs = 1 - np.mean([some[: min(map(len, values))] for some in values], axis=0)
        gaps = np.diff(np.log(_COST_FLOOR + np.maximum(costs, 0)), prepend=0)
        return np.pad(gaps, (0, self.resampler.most + 1))

    def _rivals_of(self, n_clusters: int) -> Rivals:
        if n_clusters not in self._rivals:
            times = self._times or [self._shared_time(x, n_clusters) for x in (False, True)]
            cuts, flows = [], []
            for resample in self.resamples:
                labels = resample.cut(n_clusters, times[resample.is_broad])
                cuts.append(Cut(labels[resample.cells], resample, times))
                flows.append(resample.flows(labels))
            self._rivals[n_clusters] = Rivals(
                cuts,
                np.array([some.trace() - np.sum(some.sum(axis=1) ** 2) for some in flows]),
                np.array(list(map(_code_length, flows))),
                pairwise_ari([cut.labels for cut in cuts]),
            )
        return self._rivals[n_clusters]

    def _shared_time(self, is_broad: bool, n_clusters: int) -> float:
        """A power of 2, so that many numbers of clusters share one of Ward's trees."""
        times = [r.natural_time(n_clusters) for r in self.resamples if r.is_broad == is_broad]
        return float(2 ** np.round(np.mean(np.log2(times))))


def _code_length(flows: np.ndarray) -> float:
    """The map equation of Rosvall and Bergstrom, less the term that no clustering changes."""
    volumes = flows.sum(axis=1)
    exits = np.maximum(volumes - flows.diagonal(), 0)
    return float(2 * entr(exits).sum() - entr(exits.sum()) - entr(exits + volumes).sum())
