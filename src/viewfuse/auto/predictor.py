"""Place any sample: by matrix products, and by a search of the landmarks if it is near a border."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from viewfuse.auto.components import ViewMap
from viewfuse.auto.conflict import Conflict
from viewfuse.auto.novelty import FittedSpace, Survey, survey
from viewfuse.auto.space import Space, join
from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.device import to_device, to_numpy
from viewfuse.core.duplicates import find_hashes
from viewfuse.core.linalg import unit_rows
from viewfuse.core.neighbors import NeighborSearch, nearest_neighbors
from viewfuse.core.scaled import ScaledMatrix, mirrored
from viewfuse.core.spread import Spread, view_shares
from viewfuse.core.vote import confidence as confidence_in
from viewfuse.core.vote import query_links, rank_votes
from viewfuse.errors import warn
from viewfuse.preprocessing.imputation import by_pattern
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.views import Views

# The columns of a placement. The levels follow, and then the embedding if it is asked for.
LABEL, CONFIDENCE, OUTLIER, CONFLICT, LEVELS = range(5)
# The confidence of a sample without any view, until `warn_of_lost` has counted it.
_LOST = -1
_BLOCK_ROWS = 8192
# Warn if the share of outliers among new samples exceeds twice the fit's by this much.
_MAX_EXTRA_OUTLIERS = 0.2
# An outlier keeps at most this share of its confidence.
_OUTLIER_CONFIDENCE = 0.25


class Gaussians(NamedTuple):
    """The clusters of one level: their `means`, and the `covariance` that they share."""

    means: np.ndarray
    covariance: np.ndarray

    def rule(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The discriminant from some columns alone: scores are ``rows @ points.T + offsets``."""
        means = self.means[:, columns]
        rows = linalg.solve(self.covariance[np.ix_(columns, columns)], means.T, assume_a="pos").T
        offsets = -np.sum(rows * means, axis=1, keepdims=True) / 2
        return rows.astype(np.float32), offsets.astype(np.float32)


class Border(NamedTuple):
    """What happens to a sample whose two best discriminant scores are less than `margin` apart.

    Its nearest landmarks vote, by `link_weights`. The votes, plus `floor` and to the `power`, are
    the discriminant's prior, or with a power of None they decide alone. Any other sample gets the
    confidence that landmarks with its margin had: `margins` and `shares` are that curve.
    """

    margin: float
    link_weights: np.ndarray
    floor: float
    power: float | None
    margins: np.ndarray
    shares: np.ndarray


class Grouping(NamedTuple):
    """Clusters that a user made: those of a `level`, each under one of the `numbers`.

    `confidence` is that of the landmarks in them.
    """

    level: int
    numbers: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True, eq=False)
class LevelPredictor:
    """AutoCluster's predictor.

    Attributes
    ----------
    used, maps, weights, scales
        The views that count, and for each its map, its weight, and its factor in `landmarks`.
    landmarks, landmark_labels : ndarray
        The landmarks' views side by side, and their clusters at the main level.
    gaussians : list
        The main level's, and then each finer level's.
    coarser, parents : list of ndarray
        For each coarser level, the cluster in it of each main cluster. For each finer level, the
        cluster in the level before of each of its own.
    has_groups : bool
        If not, every label is 0, whatever the levels say.
    border, spread, conflict
        What settles close calls, what finds outliers, and what finds views that disagree.
    outlier_share : float
        The share of outliers in the fit.
    centers, slopes : ndarray
        The embedding of a cluster's mean, and how it changes with the coordinates from there.
    hashes, known : ndarray
        If the landmarks were all the samples: their hashes, and their placement.
    position : ndarray
        In that case, each fitted sample's landmark.
    spacing : float
        The usual squared distance between neighbouring landmarks. With 0, as in the models of
        release 0.1.0, new samples are judged one by one and never as a group.
    grouping : Grouping or None
        What takes the place of the main level in labels and confidence.
    """

    used: list[int]
    maps: list[ViewMap]
    weights: np.ndarray
    scales: np.ndarray
    landmarks: np.ndarray
    landmark_labels: np.ndarray
    gaussians: list[Gaussians]
    coarser: list[np.ndarray]
    parents: list[np.ndarray]
    has_groups: bool
    border: Border
    spread: Spread
    conflict: Conflict
    outlier_share: float
    centers: np.ndarray
    slopes: np.ndarray
    hashes: np.ndarray
    known: np.ndarray
    position: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    spacing: float = 0.0
    grouping: Grouping | None = None

    @property
    def n_distinct(self) -> int:
        return len(self.landmarks)

    @property
    def n_dimensions(self) -> int:
        return int(self.centers.shape[1])

    @property
    def n_levels(self) -> int:
        return len(self.coarser) + len(self.gaussians)

    @property
    def known_confidence(self) -> np.ndarray:
        return self.known[:, CONFIDENCE] if self.grouping is None else self.grouping.confidence

    def regrouped(self, level: int, numbers: np.ndarray) -> "LevelPredictor":
        """The predictor of the clusters of a level, each under one of the `numbers`."""
        if self.has_groups and level == len(self.coarser) and numbers.max() + 1 == len(numbers):
            return replace(self, grouping=None)
        confidence = self._grouped_confidence(level, numbers, self.known, None)
        return replace(self, grouping=Grouping(level, numbers, confidence))

    def _grouped_confidence(
        self, level: int, numbers: np.ndarray, table: np.ndarray, points: np.ndarray | None
    ) -> np.ndarray:
        """From the nearest landmarks' votes on placed `points`, or without any on each other."""
        own, known = (numbers[x[:, LEVELS + level].astype(np.intp)] for x in (table, self.known))
        weights = self.border.link_weights
        found = nearest_neighbors(self.landmarks, len(weights), queries=points)
        votes = rank_votes(known[found.indices], weights, numbers.max() + 1)
        sure = confidence_in(votes, own) * (1 - table[:, CONFLICT])
        is_lowered = (table[:, OUTLIER] > 0) | (table[:, CONFIDENCE] == _LOST)
        return np.where(is_lowered, np.minimum(sure, table[:, CONFIDENCE]), sure).astype(np.float32)

    def labels(self, data: Views, preprocessor: Preprocessor, search: NeighborSearch) -> np.ndarray:
        return self.table(data, preprocessor, search)[:, LABEL].astype(np.intp)

    def confidence(
        self,
        data: Views,
        preprocessor: Preprocessor,
        search: NeighborSearch,
        cohort: Survey | None = None,
    ) -> np.ndarray:
        return self.table(data, preprocessor, search, cohort)[:, CONFIDENCE].astype(np.float64)

    def embed(
        self, data: Views, preprocessor: Preprocessor, search: NeighborSearch, embedding: Any
    ) -> np.ndarray:
        """New samples in the fitted `embedding`, placed as the fit placed its own.

        If those were all landmarks, a new sample lies among its nearest ones, or at its duplicate.
        """
        matrices = preprocessor.scale(data)
        if not len(self.position):
            table = self.place(*matrices, device=search.device, embed=True)
            return table[:, LEVELS + self.n_levels :].copy()
        known = embedding[np.unique(self.position, return_index=True)[1]]
        links = self.landmark_links(self.spaces(matrices))
        points = unit_rows(links @ known).astype(known.dtype)
        rows = find_hashes(self.hashes, preprocessor.identities(data))
        points[rows >= 0] = known[rows[rows >= 0]]
        return points

    def spaces(self, matrices: Sequence[ScaledMatrix]) -> list[Space]:
        """The scaled samples in the space of each view that counts."""
        return [m.space(m.scores(matrices[v])) for m, v in zip(self.maps, self.used, strict=True)]

    def landmark_links(self, spaces: Sequence[Space]) -> sparse.csr_array:
        """Links to each sample's nearest landmarks in the views that it has. They sum to 1."""
        points, owners = join(spaces, self.scales), Rules(self).owners
        observed = np.column_stack([space.observed for space in spaces])
        columns = np.arange(self.n_distinct)
        links, weights = sparse.csr_array((len(points), len(columns))), self.border.link_weights
        for pattern in np.unique(observed[observed.any(axis=1)], axis=0):
            rows, has = np.flatnonzero((observed == pattern).all(axis=1)), pattern[owners]
            near = nearest_neighbors(
                self.landmarks[:, has], len(weights), queries=points[rows][:, has]
            ).indices
            shares = weights / weights[: near.shape[1]].sum()
            links += query_links(near, shares, rows, columns, links.shape)
        return links

    def survey(self, data: Views, preprocessor: Preprocessor) -> Survey | None:
        """The `cohort` by which `table` flags groups of a new kind. No label depends on it."""
        space = FittedSpace(self.used, self.maps, self.scales, self.landmarks, self.spacing)
        return survey(space, data, preprocessor, self.hashes)

    def table(
        self,
        data: Views,
        preprocessor: Preprocessor,
        search: NeighborSearch,
        cohort: Survey | None = None,
    ) -> np.ndarray:
        """The placement of new samples. A duplicate of a fitted sample is that sample."""
        matrices = preprocessor.scale(data)
        table = self.place(*matrices, device=search.device)
        if cohort is not None:
            ratios = cohort.look_up(data, preprocessor, matrices)
            novel = (ratios > 1) & (table[:, OUTLIER] == 0)
            table[novel, CONFIDENCE] *= _OUTLIER_CONFIDENCE / ratios[novel]
            table[novel, OUTLIER] = 1
        if len(self.hashes):
            rows = find_hashes(self.hashes, preprocessor.identities(data))
            table[rows >= 0] = self.known[rows[rows >= 0]]
            table[rows >= 0, CONFIDENCE] = self.known_confidence[rows[rows >= 0]]
        if self.grouping is not None:
            level, numbers, _ = self.grouping
            table[:, LABEL] = numbers[table[:, LEVELS + level].astype(np.intp)]
        table[:, CONFIDENCE] = warn_of_lost(table[:, CONFIDENCE])
        n_outliers = int(table[:, OUTLIER].sum())
        if n_outliers > max((2 * self.outlier_share + _MAX_EXTRA_OUTLIERS) * len(table), 2):
            warn(
                f"{n_outliers:,} of the {len(table):,} samples are like none of the fitted "
                "clusters, so their labels mean little. They may be of a new kind. Check that the "
                "columns and units are those of the fit, and that the samples were not "
                "standardised on their own."
            )
        return table

    def place(self, *matrices: ScaledMatrix, device: str | None, embed: bool = False) -> np.ndarray:
        """A float32 row for each sample, with the columns that are named above."""
        views = [matrices[v] for v in self.used]
        width = LEVELS + self.n_levels + embed * self.centers.shape[1]
        table, rules = np.empty((views[0].shape[0], width), np.float32), Rules(self, device)

        def fill(rows: slice) -> None:
            blocks = [
                view[rows] if m.is_network else mirrored(device, view[rows])
                for m, view in zip(self.maps, views, strict=True)
            ]
            scores = [m.scores(x) for m, x in zip(self.maps, blocks, strict=True)]
            spaces = [m.space(part) for m, part in zip(self.maps, scores, strict=True)]
            joined = to_device(join(spaces, self.scales), device)
            levels, sure = self._assign(joined, spaces, rules)
            table[rows, : LEVELS + self.n_levels] = self.describe(
                blocks, scores, joined, levels, sure, rules
            )
            if self.grouping is not None:
                table[rows, CONFIDENCE] = self._grouped_confidence(
                    self.grouping.level, self.grouping.numbers, table[rows], to_numpy(joined)
                )
            if embed:
                labels = levels[:, len(self.coarser)]
                moved = self.centers[labels] + to_numpy(joined @ to_device(self.slopes, device))
                table[rows, LEVELS + self.n_levels :] = unit_rows(moved)

        map_blocks(fill, row_blocks(len(table), 1, _BLOCK_ROWS))
        return table

    def describe(
        self,
        matrices: Sequence[ScaledMatrix],
        scores: Sequence[Space],
        joined: Any,
        levels: np.ndarray,
        sure: np.ndarray,
        rules: "Rules",
    ) -> np.ndarray:
        """The placement of samples whose levels, and the share of the votes for them, are known."""
        observed = np.column_stack([part.observed for part in scores])
        main = levels[:, len(self.coarser)]
        labels = main * self.has_groups
        plain = list(map(ViewMap.plain, self.maps, matrices, scores))
        ratios = self.spread.ratios(plain, view_shares(observed, self.weights), labels)
        outliers = ratios > self.spread.limit
        conflict = np.zeros(len(labels), np.float32)
        if self.has_groups and len(scores) > 1:
            conflict = self.conflict(rules.by_view(joined, observed), main)
        sure = (sure if self.has_groups else 1) * (1 - conflict)
        # Lower the confidence of samples that have only views of low weight.
        sure *= np.minimum(2 * (observed @ self.weights) / self.weights.max(), 1)
        lowered = sure * self.spread.limit / np.maximum(ratios, 1) * _OUTLIER_CONFIDENCE
        sure = np.where(outliers, lowered, sure)
        sure[~observed.any(axis=1)] = _LOST
        return np.column_stack([labels, sure, outliers, conflict, levels]).astype(np.float32)

    def _assign(
        self, joined: Any, spaces: Sequence[Space], rules: "Rules"
    ) -> tuple[np.ndarray, np.ndarray]:
        """The levels, and the share of the votes for the main one. Missing views are left out."""
        observed = np.column_stack([space.observed for space in spaces])
        if observed.all():
            return self._assign_alike(joined, observed[0], rules)
        levels, sure = np.zeros((len(joined), self.n_levels), np.intp), np.zeros(len(joined))
        for pattern, rows in by_pattern(observed):
            points = joined[rows][:, pattern[rules.owners]]
            levels[rows], sure[rows] = self._assign_alike(points, pattern, rules)
        return levels, sure

    def _assign_alike(
        self, points: Any, pattern: np.ndarray, rules: "Rules"
    ) -> tuple[np.ndarray, np.ndarray]:
        border, scores = self.border, rules.scores(0, pattern, points)
        labels, margins = best_and_margin(scores)
        sure = np.interp(margins, border.margins, border.shares)
        near = np.flatnonzero(margins < border.margin)
        if len(near) and pattern.any():
            known = self.landmarks[:, pattern[rules.owners]]
            found = nearest_neighbors(
                known, len(border.link_weights), queries=to_numpy(points[near]), device=rules.device
            )
            votes = rank_votes(
                self.landmark_labels[found.indices], border.link_weights, len(scores)
            )
            odds = votes
            if border.power is not None:
                odds = scores[:, near].T + border.power * np.log(votes + border.floor)
            labels[near] = odds.argmax(axis=1)
            sure[near] = votes[np.arange(len(near)), labels[near]]
        levels = [table[labels] for table in self.coarser] + [labels]
        for level, parent in enumerate(self.parents, 1):
            scores = rules.scores(level, pattern, points)
            levels.append(np.where(parent[:, None] == levels[-1], scores, -np.inf).argmax(axis=0))
        return np.column_stack(levels), sure


class Rules:
    """A predictor's discriminants for each set of views, solved when they are first needed.

    The points that they score are on the `device`, and the scores are NumPy arrays.
    """

    def __init__(self, predictor: LevelPredictor, device: str | None = None) -> None:
        self.device = device
        widths = [len(view_map.mean) for view_map in predictor.maps]
        self.owners = np.repeat(np.arange(len(widths)), widths)
        self._edges, self._gaussians = np.cumsum([0, *widths]), predictor.gaussians
        self._solved: dict[Any, list[Any]] = {}

    def scores(self, level: int, pattern: np.ndarray, points: Any) -> np.ndarray:
        """Clusters by samples, from `points` that hold only the views of the `pattern`."""
        if not pattern.any():
            return np.zeros((len(self._gaussians[level].means), len(points)), np.float32)
        if (key := (level, pattern.tobytes())) not in self._solved:
            rule = self._gaussians[level].rule(pattern[self.owners])
            self._solved[key] = [to_device(part, self.device) for part in rule]
        rows, offsets = self._solved[key]
        scores = rows @ points.T
        scores += offsets
        return to_numpy(scores)

    def by_view(self, joined: Any, observed: np.ndarray) -> list[np.ndarray]:
        """The main level's scores from each view alone, and zeros for the samples that lack it."""
        found = []
        for v, pattern in enumerate(np.eye(observed.shape[1], dtype=bool)):
            found.append(self.scores(0, pattern, joined[:, self._edges[v] : self._edges[v + 1]]))
            found[-1][:, ~observed[:, v]] = 0
        return found


def best_and_margin(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the row of the best score and its lead over the next."""
    labels, samples = scores.argmax(axis=0), np.arange(scores.shape[1])
    best = scores[labels, samples]
    scores[labels, samples] = -np.inf
    margins = best - scores.max(axis=0)
    scores[labels, samples] = best
    return labels, margins


def warn_of_lost(confidence: np.ndarray) -> np.ndarray:
    """Warn of the samples about which nothing is known, and give them a confidence of 0."""
    if count := np.count_nonzero(confidence == _LOST):
        warn(
            f"{count:,} sample(s) have no link and no other data in the views that count, so their "
            "cluster is a guess, with confidence 0. Remove them, or add a view that describes them."
        )
    return np.maximum(confidence, 0)
