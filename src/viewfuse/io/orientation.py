"""Decide for several matrices at once whether their samples are rows or columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from viewfuse.errors import InputError, examples
from viewfuse.io.id_column import overlap
from viewfuse.io.matching import plain
from viewfuse.io.options import spelled

_FEATURES = re.compile(
    r"(gene|feature|probe(set)?|protein|peptide|metabolite|lipid|peak|transcript|mirna|cpg|otu"
    r"|asv|taxon|variable|snp|hugo|ensembl|entrez[ _.]gene)s?[ _.-]?(id|name|symbol)?|id_ref",
    re.IGNORECASE,
)
_SAMPLE_WORDS = "sample|patient|subject|cell|donor|mouse|participant|specimen|case|barcode"
_SAMPLES = re.compile(rf"({_SAMPLE_WORDS})s?[ _.-]?(id|name|no\.?|number)?", re.IGNORECASE)
_SAMPLE_STEM = re.compile(rf"(s|p|pt|id|{_SAMPLE_WORDS})[ _.-]?", re.IGNORECASE)
_NUMBERED = re.compile(r"(\D*)(\d+)")


@dataclass(eq=False)
class Axes:
    """What is known of one matrix. `turn` is True if its samples are columns, None if undecided.

    `corner` is the header above the row names.
    """

    source: str
    shape: tuple[int, int]
    rows: np.ndarray | None = None
    columns: np.ndarray | None = None
    corner: str = ""
    turn: bool | None = None
    alert: str | None = None

    @property
    def ids(self) -> np.ndarray | None:
        return self.columns if self.turn else self.rows


def orient(
    matrices: Sequence[Axes], known_ids: Sequence[np.ndarray], known_counts: Collection[int]
) -> list[str]:
    """Set every `turn`, and return the guesses to warn of.

    Labels and metadata contribute `known_ids` and `known_counts`.
    """
    _by_known_ids(matrices, known_ids)
    _by_shared_names([m for m in matrices if m.turn is None])
    for matrix in matrices:
        if matrix.turn is None and matrix.rows is not None:
            _decide(matrix, _names_features(matrix), f"its rows are headed {matrix.corner!r}")
    _by_shape(matrices, known_counts)
    return [matrix.alert for matrix in matrices if matrix.alert]


def _decide(matrix: Axes, turn: bool, reason: str) -> None:
    matrix.turn = turn
    if turn:
        matrix.alert = (
            f"{matrix.source}: took the {matrix.shape[1]:,} columns for samples, because {reason}. "
            f"If samples are rows, say {spelled('samples_in', 'rows')}."
        )


def _names_features(matrix: Axes) -> bool:
    return _FEATURES.fullmatch(matrix.corner) is not None


def _header(matrix: Axes) -> np.ndarray | None:
    """The column names, unless they merely number features: V1, V2, … say nothing of samples."""
    if matrix.columns is None or _SAMPLES.fullmatch(matrix.corner):
        return None
    parts = [_NUMBERED.fullmatch(name) for name in matrix.columns[:50]]
    stems = {part[1] if part else None for part in parts}
    numbers = [int(part[2]) for part in parts if part]
    counted = len(stems) == 1 and numbers[:1] in ([0], [1]) and set(np.diff(numbers)) <= {1}
    if counted and not _names_features(matrix) and not _SAMPLE_STEM.fullmatch(stems.pop() or ""):
        return None
    return matrix.columns


def _alike(first: np.ndarray | None, second: np.ndarray | None) -> float:
    """The overlap of two lists of names, whatever their case and punctuation."""
    if first is None or second is None:
        return 0.0
    return overlap(first, second) or overlap(
        *([plain(x) for x in a[:5000]] for a in (first, second))
    )


def _by_known_ids(matrices: Sequence[Axes], known_ids: Sequence[np.ndarray]) -> None:
    known = [*known_ids, *(m.ids for m in matrices if m.turn is not None and m.ids is not None)]
    for matrix in matrices:
        if matrix.turn is None and known:
            down = max(_alike(matrix.rows, ids) for ids in known)
            numbered = matrix.columns is not None and matrix.columns[0] in ("0", "1")
            names = _header(matrix) if numbered else matrix.columns
            across = max(_alike(names, ids) for ids in known) if down < 1 else 0.0
            if down or across:
                _decide(matrix, across > down, "their names are the sample IDs of other files")


def _by_shared_names(matrices: Sequence[Axes]) -> None:
    """Samples lie along the axis whose names the files share."""
    named = [m for m in matrices if m.rows is not None or _header(m) is not None]
    if len(named) < 2:
        return
    first, *others = named
    readings = []
    for turn, ids in ((False, first.rows), (True, _header(first))):
        shares = [(_alike(ids, m.rows), _alike(ids, _header(m))) for m in others]
        if all(max(share) > 0 for share in shares):
            turns = [turn, *(b >= a if turn else b > a for a, b in shares)]
            readings.append((turns, min(map(max, shares))))
    if not readings:
        return
    if len(readings) == 2:
        # The same genes in the rows of every file, and the same patients in the columns?
        by_column = any(map(_names_features, named)) or _header_names_samples(first)
        turns = readings[by_column][0]
        if not by_column and not any(turns) and readings[1][1] > 0.5:
            first.alert = (
                f"{first.source} shares both row names and column names with the other files. Rows "
                f"were taken for samples; if they are features, say "
                f"{spelled('samples_in', 'columns')}."
            )
    else:
        turns, share = readings[0]
        if all(turns) and not any(map(_names_features, named)):
            equal = len({m.shape[0] for m in named}) == 1
            if share < 0.3 or (equal and first.rows is None and not _header_names_samples(first)):
                return
            # Equally many rows under the same header may be the same samples, spelled differently.
            if (equal or first.rows is None) and not _header_names_samples(first):
                if first.rows is None and _plausible_columns(named, first.shape[1]):
                    turns = [True] * len(named)
                else:
                    raise _two_readings(first, others[0])
    for matrix, turn in zip(named, turns, strict=True):
        _decide(matrix, turn, "their names recur in the other files")


def _header_names_samples(matrix: Axes) -> bool:
    parts = [
        _NUMBERED.match(name) for name in (() if matrix.columns is None else matrix.columns[:50])
    ]
    return bool(parts) and all(part and _SAMPLE_STEM.fullmatch(part[1]) for part in parts)


def _two_readings(first: Axes, second: Axes) -> InputError:
    if first.rows is None or second.rows is None:
        cause = f"has {second.shape[0]:,} rows but {first.source} has {first.shape[0]:,}"
        remedy = "give every file the same samples in the same order, or a column of sample IDs"
    else:
        cause = (
            f"has no sample ID in common with {first.source} in its rows ({examples(second.rows)} "
            f"against {examples(first.rows)})"
        )
        remedy = f"spell the IDs alike, or compare a part with {spelled('id_pattern', 'REGEX')}"
    return InputError(
        f"{second.source} {cause}, while their columns agree. If samples are columns, say "
        f"{spelled('samples_in', 'columns')}. If they are rows, {remedy}."
    )


def _plausible_columns(matrices: Sequence[Axes], count: int) -> bool:
    """Whether equal widths show samples in columns, rather than rows lost from equal views."""
    heights = [matrix.shape[0] for matrix in matrices]
    return count > 3 * max(heights) or (count > min(heights) and min(heights) < 0.7 * max(heights))


def _by_shape(matrices: Sequence[Axes], known_counts: Collection[int]) -> None:
    """Without names, samples lie along the axis whose length all matrices share."""
    free = [m for m in matrices if m.turn is None]
    if not free:
        return
    shared = set.intersection(*(set(m.shape) for m in free))
    settled = {m.shape[m.turn] for m in matrices if m.turn is not None}
    evident = shared & settled if settled else shared & set(known_counts)
    counts = evident or (set() if settled else shared)
    changes = {count: sum(m.shape[0] != count for m in free) for count in counts}
    best = sorted(changes, key=changes.__getitem__)
    if len(best) > 1 and changes[best[0]] == changes[best[1]]:
        raise InputError(
            f"{free[0].source} and {free[-1].source} fit together with {best[0]:,} samples or with "
            f"{best[1]:,}. Say where they are in one of them, as in {spelled('samples_in', 'rows')}"
            ", given for that view."
        )
    if best and not evident and changes[best[0]] == len(free):
        if not _plausible_columns(free, best[0]):
            raise _two_readings(free[0], next(m for m in free if m.shape != free[0].shape))
    for matrix in free:
        turn = bool(best) and matrix.shape[0] != best[0]
        _decide(matrix, turn, "the other files have that many samples")
