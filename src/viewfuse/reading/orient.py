"""Stage 3: whether the samples of each table are its rows or its columns.

The first of these that applies decides: the option, the format or the fit; the IDs of the labels;
a plain sign in the table itself (`viewfuse.reading.layout.signs`); the IDs of other files; and,
without names, the length that the files share. Where a table's signs conflict or only suggest
columns, and no other file settles it, reading stops and asks.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.errors import InputError, Message, Option, examples
from viewfuse.reading.found import Found, Part
from viewfuse.reading.layout.captions import class_rows, with_captions_settled
from viewfuse.reading.layout.roles import aside_note, counts_of
from viewfuse.reading.layout.sample_columns import sample_columns
from viewfuse.reading.layout.signs import Axes, like_samples
from viewfuse.reading.options import ReadOptions
from viewfuse.reading.parts import RawMatrix
from viewfuse.tables.shared_names import overlap, plain
from viewfuse.tables.table import Table
from viewfuse.views import View

# How many rows and columns show whether these differ in level.
_BLOCK_ROWS = 200
_BLOCK_COLUMNS = 40
# A header must have this share of another file's IDs to name samples.
_MIN_OVERLAP = 0.3


class Side(NamedTuple):
    """Whether a matrix is turned, and the guess to warn of. It is `assumed` if nothing shows it."""

    turn: bool
    alert: str | None = None
    assumed: bool = False


Sides = dict[Axes, Side]


def orient(found: Found, options: ReadOptions) -> Found:
    """Give each table its `samples_in`, and make each matrix a view with samples in rows."""
    if not found.parts:
        aside = examples((table.name for table in (*found.annotation, *found.lists)), 12)
        raise InputError(
            f"None of {aside or 'the files'} is selected or holds measurements. Give a table with "
            "a row for each sample, or name the views with ",
            Option("select", "NAME"),
            ".",
        )
    axes = {part: _axes(part, found.key(part)) for part in found.parts}
    sides = _decide(axes, found)
    n_turned = sum(side.turn for side in sides.values())
    parts: list[Part] = []
    for part, matrix in axes.items():
        turn, alert, assumed = sides[matrix]
        found = found.alerting(alert)
        if isinstance(part, RawMatrix):
            part = found.view_of(part.turned() if turn else part, turned=turn)
        elif isinstance(part, Table):
            may_be_sheet = part.name in found.unasked and not options.select and not turn
            if may_be_sheet and 0 < n_turned == len(axes) - 1 and part.text_columns():
                # A row of mixed facts for each column of the other tables is a sample sheet.
                found = found.alerting(aside_note(part))
                continue
            part = with_captions_settled(part, turned=turn)
            part = replace(part, samples_in="columns" if turn else "rows")
        if assumed and len(axes) == 1:
            told = f"{matrix.source}: took the {matrix.shape[0]:,} rows for samples. If they are "
            note = Message(told, "features, say ", Option("samples_in", "columns"), ".")
            # Sparse counts are often stored with samples across.
            is_sparse = isinstance(part, View) and sparse.issparse(part.values)
            found = found.alerting(note) if is_sparse else found.noting(note)
        parts.append(part)
    return replace(found, parts=tuple(parts))


def _axes(part: Part, key: str | None) -> Axes:
    if isinstance(part, View):
        return Axes(part.title, key, part.values.shape, part.sample_ids)
    if isinstance(part, RawMatrix):
        values, names = part.values, (part.row_names, part.column_names)
        block = values[:_BLOCK_ROWS, :_BLOCK_COLUMNS] if isinstance(values, np.ndarray) else None
        return Axes(part.source or part.name, key, values.shape, *names, block=block)
    samples = sample_columns(part)
    cells = part.frame.iloc[:_BLOCK_ROWS, np.flatnonzero(samples.keep)[:_BLOCK_COLUMNS]].to_numpy()
    return Axes(
        part.source,
        key,
        (part.n_rows, int(samples.keep.sum())),
        part.ids,
        samples.names,
        part.id_name,
        samples.evidence,
        pd.to_numeric(cells.ravel(), errors="coerce").astype(float).reshape(cells.shape),
        tuple(class_rows(part)),
    )


def _decide(axes: dict[Part, Axes], found: Found) -> Sides:
    """The side of every matrix, from the strongest evidence down."""
    sides: Sides = {}
    for part, matrix in axes.items():
        if isinstance(part, View) or (isinstance(part, Table) and part.samples_in is not None):
            sides[matrix] = Side(isinstance(part, Table) and part.samples_in == "columns")

    def left() -> list[Axes]:
        return [matrix for matrix in axes.values() if matrix not in sides]

    labels = found.labels
    asked = [labels.ids] if labels and labels.asked_for and labels.ids is not None else []
    sides |= _by_known_ids(left(), sides, asked)
    sides |= {m: _side(m, True, m.verdict.reason) for m in left() if m.verdict.side == "columns"}
    sides |= _by_known_ids(left(), sides, [])
    sides |= _by_shared_names(left())
    # Metadata may be about the features.
    described = [table.ids for table in found.annotation if table.ids is not None]
    sides |= _by_known_ids([m for m in left() if not m.worded_as_rows], sides, described)
    for matrix in left():
        if matrix.verdict.side == "unclear":
            raise _question(
                matrix, f"{matrix.source}: the samples could be {matrix.verdict.reason}."
            )
        if matrix.rows is not None:
            sides[matrix] = Side(False, assumed=not matrix.worded_as_rows)
    return sides | _by_shape(left(), sides, _sample_counts(found, [*axes.values()]))


def _sample_counts(found: Found, matrices: list[Axes]) -> set[int]:
    """How many samples there may be, by the labels, the metadata or the lists of names."""
    if found.labels is not None and np.ndim(found.labels.values):
        return {len(found.labels.values)}
    if found.annotation or len({matrix.shape[0] for matrix in matrices}) == 1:
        return {table.n_rows for table in found.annotation}
    return {count for table in found.lists for count in counts_of(table)}


def _side(matrix: Axes, turn: bool, reason: str) -> Side:
    told = f"{matrix.source}: took the {matrix.shape[1]:,} columns for samples, because {reason}. "
    alert = Message(
        told, "If samples are rows, say ", Option("samples_in", "rows", matrix.key), "."
    )
    return Side(turn, alert if turn else None)


def _question(matrix: Axes, problem: str) -> InputError:
    columns, rows = (Option("samples_in", side, matrix.key) for side in ("columns", "rows"))
    return InputError(problem, " Say ", columns, " or ", rows, ".")


def _alike(first: np.ndarray | None, second: np.ndarray | None) -> float:
    """The overlap of two lists of names, whatever their case and punctuation."""
    if first is None or second is None:
        return 0.0
    return overlap(first, second) or overlap(*(list(map(plain, a[:5000])) for a in (first, second)))


def _across(names: np.ndarray | None, ids: np.ndarray | None) -> float:
    """The same for a header. Years or wavelengths lie among numeric IDs by chance."""
    if names is None or ids is None or (names[0].isdigit() and len(names) < 0.7 * len(ids)):
        return 0.0
    return _alike(names, ids)


def _by_known_ids(matrices: Sequence[Axes], settled: Sides, more: Sequence[np.ndarray]) -> Sides:
    """Samples lie along the axis that has the IDs of the `settled` matrices, or `more`."""
    lists = (m.columns if side.turn else m.rows for m, side in settled.items())
    known, sides = [*more, *(ids for ids in lists if ids is not None)], {}
    for matrix in matrices if known else ():
        down, across = max(_alike(matrix.rows, ids) for ids in known), 0.0
        if down < 1 and not matrix.surely_worded_as_rows:
            across = max(_across(matrix.columns, ids) for ids in known)
        if down or across > _MIN_OVERLAP:
            reason = "their names are the sample IDs of other files"
            sides[matrix] = _side(matrix, across > down, reason)
    return sides


def _by_shared_names(matrices: Sequence[Axes]) -> Sides:
    """Samples lie along the axis whose names the files share."""
    if len(matrices) < 2:
        return {}
    named = [m for m in matrices if m.rows is not None or m.sample_header is not None]
    if len(named) < 2:
        return {}
    first, *others = named
    readings = []
    for turn, ids in ((False, first.rows), (True, first.sample_header)):
        shares = [(_alike(ids, m.rows), _across(m.sample_header, ids)) for m in others]
        if all(max(share) > 0 for share in shares):
            turns = [turn, *(b >= a if turn else b > a for a, b in shares)]
            readings.append((turns, min(map(max, shares))))
    in_doubt = any(matrix.verdict.side == "unclear" for matrix in named)
    if not readings:
        return {}
    turns, share = readings[0]
    reason = "their names recur in the other files"
    sides = {m: _side(m, turn, reason) for m, turn in zip(named, turns, strict=True)}
    if len(readings) == 2 and not any(turns) and readings[1][1] > 0.5:
        told = (
            f"{first.source} shares both row names and column names with the other files. Rows "
            "were taken for samples; if they are features, say "
        )
        alert = Message(told, Option("samples_in", "columns", first.key), ".")
        return {} if in_doubt else sides | {first: Side(False, alert)}
    if all(turns):
        equal = len({m.shape[0] for m in named}) == 1
        if share < _MIN_OVERLAP or (equal and first.rows is None):
            return {}
        # Under one header, the rows may be the same samples misspelled, or with some left out.
        doubtful = not _plausible_columns(named, first.shape[1]) if first.rows is None else equal
        if doubtful and not in_doubt and not like_samples(first.columns):
            raise _two_readings(first, others[0])
    return sides


def _two_readings(first: Axes, second: Axes) -> InputError:
    if first.rows is None or second.rows is None:
        cause = f"has {second.shape[0]:,} rows but {first.source} has {first.shape[0]:,}"
        remedy = "give every file the same samples in the same order, or a column of sample IDs"
    else:
        cause = (
            f"has no sample ID in common with {first.source} in its rows ({examples(second.rows)} "
            f"against {examples(first.rows)})"
        )
        pattern = Option("id_pattern", "REGEX")
        remedy = Message("spell the IDs alike, or compare a part with ", pattern)
    return InputError(
        f"{second.source} {cause}, while their columns agree. If samples are columns, say ",
        Option("samples_in", "columns", second.key),
        ". If they are rows, " + remedy + ".",
    )


def _plausible_columns(matrices: Sequence[Axes], count: int) -> bool:
    """Whether equal widths show samples in columns, rather than rows lost from equal views."""
    heights = [matrix.shape[0] for matrix in matrices]
    return count > 3 * max(heights) or (count > min(heights) and min(heights) < 0.7 * max(heights))


def _by_shape(matrices: Sequence[Axes], settled: Sides, known_counts: Collection[int]) -> Sides:
    """Without names, samples lie along the axis whose length all matrices share."""
    if not matrices:
        return {}
    shared = set.intersection(*(set(m.shape) for m in matrices))
    sure = {matrix.shape[side.turn] for matrix, side in settled.items()}
    evident = shared & (sure or set(known_counts))
    counts = evident or (set() if sure else shared)
    changes = {count: sum(m.shape[0] != count for m in matrices) for count in counts}
    best, first = sorted(changes, key=changes.__getitem__), matrices[0]
    if len(best) > 1 and changes[best[0]] == changes[best[1]]:
        raise _question(
            first,
            f"{first.source} and {matrices[-1].source} fit together with {best[0]:,} samples or "
            f"with {best[1]:,}.",
        )
    all_turned = best and not evident and changes[best[0]] == len(matrices)
    if all_turned and not _plausible_columns(matrices, best[0]):
        raise _two_readings(first, next(m for m in matrices if m.shape != first.shape))
    reason = "the other files have that many samples"
    return {
        m: _side(m, bool(best) and m.shape[0] != best[0], reason)._replace(assumed=not evident)
        for m in matrices
    }
