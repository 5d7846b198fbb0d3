"""Whether clusters follow how the samples were measured: depth, a panel, gaps or a level.

Real groups differ in depth and in their gaps too. So a cause is named if it tells two clusters
apart and the rest of the data does not, each judged by the area under the ROC curve (AUC).
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats
from scipy.spatial.distance import cdist

from viewfuse.base.results import clustered_samples
from viewfuse.core.linalg import inverse
from viewfuse.errors import collected_warnings
from viewfuse.preprocessing.blanks import result_rows
from viewfuse.preprocessing.cells import stored_cells, with_cells
from viewfuse.preprocessing.depth import learn_counting
from viewfuse.preprocessing.scaler import fit_scaler
from viewfuse.study.fitted import choose_rows
from viewfuse.views import View, Views

_MAX_ROWS = 3000
_MIN_ROWS = 300
_MAX_CELLS = 4_000_000
_ROWS_PER_CLUSTER = 40
_MIN_CLUSTER_SIZE = 5
# Each cluster is compared with this many of the nearest, and with this many of all other samples.
_N_NEAREST = 6
_N_OTHERS = 300
# The AUC from which a cause tells two clusters apart.
_MIN_CAUSE_AUC = 0.85
# The cause is named only if the AUC of the rest of the data is lower by this much.
_MIN_AUC_LEAD = 0.15
# Gaps are named whatever else differs if the shares of missing values are this far apart.
_UNEVEN_GAPS = 0.4
# The chance of naming a cause that is unrelated to the clusters, for each view.
_MAX_P_VALUE = 0.01
# What depth does to features is taken to be the same among those that are equally common.
_FEATURES_PER_STRATUM = 20
_MAX_STRATA = 10
# A cluster lacks a feature that it has this many times less often than the other cluster does.
_LACKED_RATIO = 5
# A panel is named if the features outside it hold this share of one cluster's non-zero values,
_MIN_OFF_PANEL_SHARE = 0.25
# and if this share of the other cluster's samples have none of those features.
_MIN_ON_PANEL_SHARE = 0.7
# Fewer features than this are the markers of a group, as a defining mutation is, and no panel.
_MIN_OFF_PANEL_FEATURES = 3
# In fewer columns, groups may well differ in the same direction in all of them by chance.
_FEWEST_COLUMNS = 10
# Clusters follow the level if it makes up this share of their differences, and they explain this
# share of its variance.
_MIN_LEVEL_SHARE = 0.5


class Artefact(NamedTuple):
    """A technical cause that the clusters follow in one view, shown by its clearest pair."""

    cause: str  # "depth", "panel", "missing" or "level"
    view: str
    # The cause's AUC. For "level", its share of the differences between all clusters.
    strength: float
    # The best AUC that the rest of the data reaches.
    rest: float = np.nan
    # The second is None for all other samples.
    clusters: tuple[int, int | None] | None = None
    # For both: the median total, or the share of the values that are off the panel or missing.
    amounts: tuple[float, float] | None = None
    n_pairs: int = 1


class _Pair(NamedTuple):
    """The rows of two clusters, or of one and of all others."""

    clusters: tuple[int, int | None]
    first: np.ndarray
    second: np.ndarray

    def among(self, rows: np.ndarray) -> "_Pair":
        return self._replace(first=self.first & rows, second=self.second & rows)

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.first | self.second)

    @property
    def size(self) -> int:
        return int(min(self.first.sum(), self.second.sum()))

    def auc(self, scores: np.ndarray) -> float:
        """The chance that a sample of the first scores higher than one of the second."""
        others, own = np.sort(scores[self.second]), scores[self.first]
        below = np.searchsorted(others, own) + np.searchsorted(others, own, "right")
        return float(below.mean() / (2 * len(others)))

    def differs(self, scores: np.ndarray, n_tests: int) -> bool:
        """Whether the sides' scores differ by more than chance gives in so many tests."""
        test = stats.mannwhitneyu(scores[self.first], scores[self.second])
        return bool(test.pvalue * n_tests < _MAX_P_VALUE)


class _ViewRows:
    """Some rows of a view. One half of each cluster learns what the other half is judged by."""

    def __init__(self, view: View, half: np.ndarray) -> None:
        self.view, self.half = view, half
        self.has_depth = view.kind in ("counts", "sparse") and not view.encoding
        cells = stored_cells(view.values)
        self.gaps = with_cells(view.values, np.isnan(cells).astype(np.float32))
        self.known = with_cells(view.values, np.nan_to_num(cells))
        shares = _row_sums(self.gaps) / view.n_features
        self.missing = np.where(view.observed, shares, 1.0)

    @cached_property
    def counts(self) -> Any:
        found = learn_counting(self.view)
        return sparse.csr_array(self.known if found is None else found[0].counts(self.known))

    @cached_property
    def depth(self) -> np.ndarray:
        return _row_sums(self.counts)

    @cached_property
    def n_found(self) -> np.ndarray:
        return _row_sums(self.counts > 0)

    def held_out(self, pair: _Pair, values: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each half: both sides' means of the pair's rows in it, and which rows are not."""
        for half in (self.half, ~self.half):
            sides = np.array([pair.first & half, pair.second & half], np.float32)[:, pair.rows]
            yield sides @ values * inverse(sides.sum(axis=1))[:, None], ~half[pair.rows]

    def gap_scores(self, pair: _Pair) -> np.ndarray:
        """How much more each row's pattern of gaps is like the first side's than the second's."""
        scores, gaps = np.zeros(len(self.half)), self.gaps[pair.rows]
        for means, judged in self.held_out(pair, gaps):
            scores[pair.rows[judged]] = (gaps @ (means[0] - means[1]))[judged]
        return scores

    def off_panel(self, pair: _Pair) -> tuple[np.ndarray, np.ndarray]:
        """The share of each row's features that the first side lacks, and those features."""
        counts, lacked = np.zeros(len(self.half)), []
        found = (self.counts[pair.rows] > 0).astype(np.float32)
        for means, judged in self.held_out(pair, found):
            lacked.append(means[0] * _LACKED_RATIO < means[1])
            counts[pair.rows[judged]] = (found @ lacked[-1])[judged]
        return counts * inverse(self.n_found), lacked[0] & lacked[1]

    def separation(self, pair: _Pair, without: np.ndarray | None = None) -> float:
        """The AUC of the measured values, or for counts of their proportions."""
        pair = pair.among(self.view.observed)
        if pair.size < _MIN_CLUSTER_SIZE:
            return 0.5
        rows = pair.rows
        values, gaps = (self.counts if self.has_depth else self.known)[rows], self.gaps[rows]
        # Only what both sides were measured in can be compared.
        sides = np.array([pair.first[rows], pair.second[rows]], np.float32)
        used = (sides @ gaps < sides.sum(axis=1)[:, None] / 2).all(axis=0)
        used &= True if without is None else ~without
        if not used.all():
            values, gaps = values[:, used], gaps[:, used]
        if self.has_depth:
            values = sparse.diags_array(inverse(_row_sums(values))) @ values
        mean = _row_sums(values.T) * inverse(len(rows) - _row_sums(gaps.T))
        if self.has_depth:
            # As of Poisson counts, with a floor that keeps the rarest features from deciding.
            variance = mean + mean @ mean / 10
        else:
            values = values + gaps * mean
            variance = _row_sums((values**2).T) / len(rows) - mean**2
        weights, scores = np.sqrt(inverse(variance)), np.zeros(len(self.half))
        for means, judged in self.held_out(pair, values):
            direction = (means[0] - means[1]) * weights
            if self.has_depth:
                direction = _within_strata(direction, mean * weights)
            own = values @ (direction * weights)
            scores[rows[judged]] = (own - own.mean())[judged]
        return max(pair.auc(scores), 0.5)


def artefacts(model: Any, data: Views) -> list[Artefact]:
    """The technical causes that a model's clusters follow, measured on a few thousand rows."""
    if model.n_clusters_ < 2:
        return []
    model, data = clustered_samples(model, data)
    views = [v for v, weight in zip(data.views, model.view_weights_, strict=True) if weight > 0]
    rows = _some_rows(model.labels_, views)
    labels, half = model.labels_[rows], np.zeros(len(rows), bool)
    half[np.lexsort([np.random.default_rng(0).random(len(rows)), labels])[::2]] = True
    excerpts = [_ViewRows(v.take(rows, load=True), half) for v in views if v.kind != "graph"]
    pairs, found = _pairs(labels, np.asarray(result_rows(model.embedding_, rows))), []
    for excerpt in excerpts:
        others = [other for other in excerpts if other is not excerpt]
        cases = [
            *_uneven_gaps(excerpt, others, pairs),
            *(_uneven_depths(excerpt, others, pairs) if excerpt.has_depth else ()),
        ]
        for cause in dict.fromkeys(case.cause for case in cases):
            own = [case for case in cases if case.cause == cause]
            of_two = [case for case in own if case.clusters and case.clusters[1] is not None]
            clearest = max(of_two or own, key=lambda case: case.strength - case.rest / 2)
            found.append(clearest._replace(n_pairs=max(len(of_two), 1)))
        if (share := _level_share(model, excerpt.view, labels)) > _MIN_LEVEL_SHARE:
            found.append(Artefact("level", excerpt.view.name, share))
    return found


def _some_rows(labels: np.ndarray, views: list[View]) -> np.ndarray:
    width = sum(
        np.size(v.values) / len(labels) if sparse.issparse(v.values) else v.n_features
        for v in views
    )
    size = int(np.clip(_MAX_CELLS // max(width, 1), _MIN_ROWS, _MAX_ROWS))
    return choose_rows(labels, size, _ROWS_PER_CLUSTER)


def _pairs(labels: np.ndarray, embedding: np.ndarray) -> list[_Pair]:
    """Every cluster with its nearest ones, and with some of all other samples."""
    large = np.flatnonzero(np.bincount(labels) >= _MIN_CLUSTER_SIZE)
    members = {int(c): labels == c for c in large}
    if not members:
        return []
    numbers = np.array(list(members))
    centers = [embedding[own].mean(axis=0) for own in members.values()]
    nearest = numbers[np.argsort(cdist(centers, centers), kind="stable")[:, : _N_NEAREST + 1]]
    near = {
        (min(a, b), max(a, b))
        for a, row in zip(members, nearest.tolist(), strict=True)
        for b in row
    }
    pairs = [_Pair((a, b), members[a], members[b]) for a, b in sorted(near) if a != b]
    if labels.max() > 1:
        draws = np.random.default_rng(0).random(len(labels))
        pairs += [
            _Pair((c, None), own, ~own & (draws * np.sum(~own) < _N_OTHERS))
            for c, own in members.items()
        ]
    return pairs


def _led_by(pair: _Pair, scores: np.ndarray) -> _Pair:
    """The pair with the cluster first that scores higher. All other samples stay second."""
    a, b = pair.clusters
    return pair if b is None or pair.auc(scores) >= 0.5 else _Pair((b, a), pair.second, pair.first)


def _rest(excerpts: list[_ViewRows], pair: _Pair, best: float, limit: float = 1.0) -> float:
    """The best separation by any of these views, or the first one that passes `limit`."""
    for excerpt in excerpts:
        if best > limit:
            break
        best = max(best, excerpt.separation(pair))
    return best


def _uneven_gaps(own: _ViewRows, others: list[_ViewRows], pairs: list[_Pair]) -> Iterator[Artefact]:
    if not own.missing.any():
        return
    for pair in (_led_by(pair, own.missing) for pair in pairs if pair.size >= _MIN_CLUSTER_SIZE):
        shares = float(own.missing[pair.first].mean()), float(own.missing[pair.second].mean())
        is_uneven = shares[0] - shares[1] >= _UNEVEN_GAPS
        scores = own.missing
        if not is_uneven and pair.auc(scores) < _MIN_CAUSE_AUC:
            scores = own.gap_scores(pair)
        strength = pair.auc(scores)
        if (is_uneven or strength >= _MIN_CAUSE_AUC) and pair.differs(scores, len(pairs)):
            limit = 1.0 if is_uneven else strength - _MIN_AUC_LEAD
            if (rest := _rest([own, *others], pair, 0.5, limit)) <= limit:
                yield Artefact("missing", own.view.name, strength, rest, pair.clusters, shares)


def _uneven_depths(
    own: _ViewRows, others: list[_ViewRows], pairs: list[_Pair]
) -> Iterator[Artefact]:
    """A smaller panel, or else a smaller depth."""

    def falls_short(pair: _Pair, amounts: np.ndarray) -> bool:
        return pair.auc(-amounts) >= _MIN_CAUSE_AUC and pair.differs(amounts, len(pairs))

    for whole in pairs:
        if (pair := whole.among(own.view.observed)).size < _MIN_CLUSTER_SIZE:
            continue
        cause, lacked = None, None
        if falls_short(pair := _led_by(pair, -own.n_found), own.n_found):
            scores, features = own.off_panel(pair)
            amounts = float(scores[pair.first].mean()), float(scores[pair.second].mean())
            on_panel = np.mean(scores[pair.first] == 0)
            if on_panel >= _MIN_ON_PANEL_SHARE and amounts[1] >= _MIN_OFF_PANEL_SHARE:
                if features.sum() < _MIN_OFF_PANEL_FEATURES:
                    continue
                cause, lacked = "panel", features
        if not cause:
            if not falls_short(pair := _led_by(pair, -own.depth), own.depth):
                continue
            cause, scores = "depth", own.depth
            amounts = float(np.median(scores[pair.first])), float(np.median(scores[pair.second]))
        strength = pair.auc(-scores)
        rest = _rest(others, pair, own.separation(pair, lacked), strength - _MIN_AUC_LEAD)
        if rest <= strength - _MIN_AUC_LEAD:
            yield Artefact(cause, own.view.name, strength, rest, pair.clusters, amounts)


def _level_share(model: Any, view: View, labels: np.ndarray) -> float:
    """How far the clusters differ by all columns of a table being higher or lower."""
    is_table = view.kind in ("continuous", "skewed", "assay", "intensities") and not view.encoding
    is_levelled = model.scaling_.get(view.name) in ("level", "log", "tfidf", "counts", "idf")
    # With a correction, the views as they stand are not what was clustered.
    if not is_table or is_levelled or model.preprocessor_.correction is not None:
        return 0.0
    labels = labels[view.observed]
    members = labels[:, None] == np.unique(labels)
    if view.n_features < _FEWEST_COLUMNS or members.shape[1] < 2:
        return 0.0
    with collected_warnings():
        matrix = fit_scaler(view.take(np.flatnonzero(view.observed)), "zscore")[1]
    sizes, n_columns = members.sum(axis=0), matrix.shape[1]
    means = matrix.tdot(members.astype(matrix.dtype)) / sizes[:, None]
    levels = matrix.dot(np.full((n_columns, 1), 1 / n_columns, matrix.dtype))
    between = sizes @ means.mean(axis=1) ** 2
    return float(between / (max(sizes @ np.mean(means**2, axis=1), np.sum(levels**2)) or 1))


def _row_sums(values: Any) -> np.ndarray:
    return np.asarray(values.sum(axis=1), float).ravel()


def _within_strata(direction: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Less what equally common features share. Deep rows run out of common features to detect."""
    seen = np.flatnonzero(mean > 0)
    n_strata = np.clip(len(seen) // _FEATURES_PER_STRATUM, 1, _MAX_STRATA)
    for stratum in np.array_split(seen[np.argsort(mean[seen], kind="stable")], n_strata):
        own = mean[stratum]
        direction[stratum] -= own * (direction[stratum] @ own) / (own @ own or 1)
    return direction
