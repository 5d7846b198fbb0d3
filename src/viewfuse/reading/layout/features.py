"""Which columns of a table are measurements, and the matrix that they make."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.blocks.stored import map_rows
from viewfuse.errors import InputError, Message, Option, examples
from viewfuse.reading.layout.feature_names import feature_names
from viewfuse.reading.layout.quantities import Block
from viewfuse.reading.layout.sample_columns import quantities_of, sample_columns
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.reading.parts import RawMatrix
from viewfuse.tables.frame import frame_values, text_frame
from viewfuse.tables.ids import require_ids
from viewfuse.tables.parsing import categories_of, numbers_of, text_of
from viewfuse.tables.table import Table, TableOnDisk, composed, is_empty
from viewfuse.tables.text import is_prose
from viewfuse.tables.text_columns import may_count
from viewfuse.views.view import title_of

DECOYS = "decoys, contaminants and proteins identified only by site"
DECOY_FLAG = "reverse|decoy|(potential.)?contaminant|only.identified.by.site"
_DECOY_ID = re.compile(r"REV__|CON__|(rev|contam)_(sp|tr)\||Cont_[A-Z]\d|cRAP-")


def to_matrix(table: Table, options: ReadOptions, key: str | None) -> RawMatrix:
    """The measurements with samples in rows. Options for this table alone go by `key`."""
    text_columns, turn = options.text_columns, table.samples_in == "columns"
    if not turn:
        require_ids(
            table, Message(" If rows are features, say ", Option("samples_in", "columns"), ".")
        )
    text, alerts = table.text_columns(), [*table.alerts, *_check_short_rows(table)]
    layer, keep = for_view(options.layer, table.name), ~table.frame.columns.isin(text)
    keep, names, evidence = sample_columns(table, layer) if turn else (keep, table.headers(), None)
    if len(text) == table.frame.shape[1] or (text and keep.all()):
        return replace(_all_text(table, turn), text_columns=text_columns)
    words = [] if turn else text
    # Annotation of a streamed table stays on disk.
    if table.disk is not None and text_columns is None and not may_count(len(words), keep.sum()):
        words = [at for at in words if table.header(at) in table.kept]
    blocks = quantities_of(table, layer) if turn else []
    # A declared format has said which quantity counts.
    if blocks and (layer or not table.is_declared):
        alerts.append(_quantity_alert(table, blocks, key))
    others = table.frame.columns[~keep].difference(words)
    if aside := [at for at in others if not any(b.quantity in table.header(at) for b in blocks)]:
        what = "that describe the features and are no samples" if turn else "of text, IDs or dates"
        shown = examples(map(table.called, aside), 6)
        alerts.append(f"{table.source}: set aside {len(aside)} column(s) {what}: {shown}.")
    if evidence and table.ids is not None and table.disk is None:
        decoys = are_decoys(table, table.ids)
        if decoys.any() and not decoys.all():
            shown = examples(table.ids[decoys])
            alerts.append(f"{table.source}: set aside {decoys.sum():,} {DECOYS}: {shown}.")
            table = table.without_lines(table.frame.index[decoys])

    frame = (
        table.frame.copy(deep=False) if keep.all() else table.frame.loc[:, keep].copy(deep=False)
    )
    dtype = np.float32 if (frame.dtypes == np.float32).all() else np.float64
    parsed = {at: numbers_of(table, at) for at in table.written_columns() if at in frame}
    for at, numbers in parsed.items():
        frame[at] = numbers[: len(frame)]
    values = frame.to_numpy(dtype=dtype)
    names = names if turn or names is None else names[keep]
    if blocks and blocks[0].zero_is_missing and not (values < 0).any():
        values = np.where(values == 0, np.nan, values)
    notes = tuple(alerts)
    pick = None
    if table.disk is None:
        # Row blocks are what the methods read, and rounding must not depend on the file's layout.
        values = np.require(values.T if turn else values, requirements=["C", "W"])
    elif turn and parsed:
        raise InputError(
            f"{table.source} has its samples in columns, and cannot be streamed while some hold "
            f"their numbers as text: {examples(map(table.called, parsed))}. Store them as numbers, "
            "or load the data with `--no-stream` / stream=False."
        )
    elif turn:
        values = table.disk.turned(frame.columns, dtype)
    else:
        pick = partial(_streamed, table.disk, frame.columns, parsed, dtype)
        values = pick(range(frame.shape[1]))
    if turn:
        return RawMatrix(table.name, table.source, values, names, feature_names(table), notes=notes)
    matrix = RawMatrix(table.name, table.source, values, table.ids, names, notes=notes)
    if words:
        matrix.text = text_frame((_text_header(table, at), text_of(table, at)) for at in words)
    return replace(matrix, pick=pick, id_column=table.id_name or None, text_columns=text_columns)


def are_decoys(table: Table, ids: np.ndarray) -> np.ndarray:
    """Which proteins a search engine marks as not from the sample, by their ID or by a flag."""
    names = zip(ids, table.text(table.frame.columns[0]), strict=True)
    decoys = np.array([any(map(_DECOY_ID.match, pair)) for pair in names], dtype=bool)
    for at in table.frame.columns:
        if re.fullmatch(DECOY_FLAG, table.header(at), re.IGNORECASE):
            decoys |= np.isin(table.text(at), ["+", "True", "TRUE"])
    return decoys


def _quantity_alert(table: Table, blocks: list[Block], key: str | None) -> str:
    kept, *others = blocks
    alert = f"{table.source}: took the {len(kept.runs):,} columns of {kept.quantity!r}"
    alert += ", whose zeros are missing." if kept.zero_is_missing and table.disk is None else "."
    if not others:
        return alert
    choices = examples((block.quantity for block in others), 6)
    option = Option("layer", "NAME", key)
    return Message(f"{alert} For another quantity ({choices}), say ", option, ".")


def _text_header(table: Table, column: int) -> str:
    return str(composed([table.called(column)])[0])


def _check_short_rows(table: Table) -> list[str]:
    if not table.ragged:
        return []
    problem = (
        f"{table.source}: {len(table.ragged):,} line(s) have too few cells, the first being "
        f"line {table.ragged[0]}."
    )
    # Some programs leave out the empty cells at the end of a row, but then no full row has one.
    full = ~table.frame.index.isin(table.ragged + table.blank)
    if len(table.ragged) == 1 or is_empty(table.frame.iloc[:, -1])[full].any():
        raise InputError(f"{problem} Add separators to show which of its cells are missing.")
    return [f"{problem} Their last cells are taken to be missing."]


def _streamed(
    disk: TableOnDisk,
    columns: pd.Index,
    parsed: dict[int, np.ndarray],
    dtype: Any,
    places: Sequence[int],
) -> Any:
    """The columns at these places. Those that the file holds as text are `parsed`, in memory."""
    chosen = columns[list(places)]
    written = chosen.isin(list(parsed))
    if not written.any():
        return disk.matrix(chosen, dtype)
    loaded = np.column_stack([parsed[at] for at in chosen[written]])
    if written.all():
        return loaded
    return map_rows(partial(_interleaved, written), loaded, disk.matrix(chosen[~written], dtype))


def _interleaved(from_first: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    block = np.empty((len(first), len(from_first)), second.dtype)
    block[:, from_first], block[:, ~from_first] = first, second
    return block


def _all_text(table: Table, turn: bool) -> RawMatrix:
    words = np.column_stack([categories_of(table, column) for column in table.frame.columns])
    ids, names = (table.headers(), table.ids) if turn else (table.ids, table.headers())
    frame = pd.DataFrame(words.T if turn else words, columns=names)
    if turn or not any(map(table.is_text, table.frame.columns)):
        values, names, text = frame_values(frame, title_of(table.name, table.source))
    else:
        columns = (text_of(table, at) for at in table.frame.columns)
        values, text = np.empty((len(frame), 0)), text_frame(zip(frame, columns, strict=True))
        names = None if names is None else names[:0]
    notes = list(table.alerts)
    if table.names is None and text is not None and is_prose(text.iloc[:, 0]):
        notes.append(
            Message(
                f"{table.source}: took the first line ({words[0, 0]!r}) for a sample. If it is a "
                "header, say ",
                Option("header", 1),
                ".",
            )
        )
    matrix = RawMatrix(table.name, table.source, values, ids, names, notes=tuple(notes))
    return replace(matrix, text=text, id_column=None if turn else table.id_name or None)
