"""Put data frames through the inference of IDs and labels, and add what their indexes say.

Unless its header announces IDs, a column is not taken for them if it has gaps or repeats, if it is
the `index` that `reset_index` leaves, or if the frames are equally long and the others' IDs do not
bear it out. A first column of words needs no such support. Numbers in a frame without column names
are always features.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import examples
from viewfuse.tables.frame import has_default_index, has_row_numbers, id_strings, table_of, without
from viewfuse.tables.identifiers import check_in_step, with_identifiers
from viewfuse.tables.ids import (
    MOSTLY_DISTINCT,
    Candidate,
    candidates_in,
    choose_ids,
    require_ids,
    with_ids,
)
from viewfuse.tables.labels import column_as_labels, label_columns
from viewfuse.tables.shared_names import overlap, overlap_needed
from viewfuse.tables.table import Table
from viewfuse.tables.vocabulary import ID_HEADER, SURE_ID_HEADER, names_categories

# Among this few rows of nothing but words, any column may happen to have no repeats.
_FEW_ROWS = 5


@dataclass
class SplitFrame:
    """A frame taken apart.

    Attributes
    ----------
    features : DataFrame
    sample_ids : ndarray or None
    id_column : str or None
        The header of the IDs, unless they come from the index.
    labels : dict
        The columns of known classes, by their header.
    notes : list of str
    codes : list of str
        The headers among `features` whose numbers are codes, such as postcodes.
    """

    features: pd.DataFrame
    sample_ids: np.ndarray | None
    id_column: str | None = None
    labels: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)


def split_frames(
    frames: Mapping[str, pd.DataFrame],
    known: Sequence[np.ndarray] = (),
    features: Collection[str] = (),
    kept: frozenset[str] = frozenset(),
) -> dict[str, SplitFrame]:
    """Tell IDs, labels and further identifiers from the features, as in files.

    `frames` go by how messages name them. `known` are the IDs of the views that are no frames, and
    `features` the columns that a fit has used, which stay features whatever they look like. So do
    the `kept` ones, whose kind the user has declared.
    """
    index_names = [str(f.index.name) for f in frames.values() if f.index.name is not None]
    no_ids = set(features)
    headers = [set(map(str, frame.columns)) for frame in frames.values()]
    shared = set.intersection(*headers) if len(headers) > 1 else set()
    while True:
        raw = [_table(frame, title, no_ids, shared) for title, frame in frames.items()]
        raw = [replace(table, kept=kept) for table in raw]
        given = [_id_option(table, index_names) for table in raw]
        pairs = {}
        for table, option, chosen in zip(raw, given, choose_ids(raw, given, known), strict=True):
            table = with_identifiers(with_ids(table, chosen, guessed=option is None))
            if option != "none":
                require_ids(table)
            pairs[table] = frames[table.source]
        refuted = _refuted_guesses(pairs, known) - {*index_names, *no_ids}
        if not refuted:
            break
        no_ids |= refuted
    tables = _matched_by_row_numbers(pairs)
    check_in_step(tables)
    return {table.source: _split(frames[table.source], table, features) for table in tables}


def _table(frame: pd.DataFrame, title: str, no_ids: set[str], shared: set[str]) -> Table:
    table = table_of(frame, title)
    # Row numbers stay in the index when a frame is sorted or filtered, but they name no sample.
    if not has_row_numbers(frame):
        return replace(table, ids=id_strings(frame.index, title))
    # No option can overrule a guess here, so one that would end in an error is not made.
    only_words = len(table.written_columns()) == frame.shape[1]
    measured = set()
    for c in candidates_in(table):
        faulty = _is_faulty(c, frame, is_shared=c.header in shared)
        by_chance = only_words and len(frame) <= _FEW_ROWS
        # Without a header the frame is a matrix, and its numbers are all measurements.
        in_matrix = table.names is None and not c.text
        # `reset_index` asks for matching by position, and leaves the old numbers in a column.
        was_reset = c.whole and c.header in ("index", "level_0")
        doubtful = faulty or by_chance or in_matrix or was_reset
        announced = (c.whole or c.text) and _announces_ids(c.header, c.column == 0 or c.text)
        if c.header in no_ids or (doubtful and not announced):
            measured.add(c.column)
    return replace(table, measured=measured)


def _is_faulty(c: Candidate, frame: pd.DataFrame, *, is_shared: bool) -> bool:
    """Whether gaps or repeats speak against a column.

    Where words lead the frame, or all frames have the column, a few are rather mistakes in the IDs.
    """
    if c.distinct <= MOSTLY_DISTINCT:
        return True
    if _leads(frame, c.column) and c.text and frame.dtypes.iloc[c.column].kind == "O":
        return False
    return not all(c.cells) or (not is_shared and len(set(c.cells)) < len(c.cells))


def _leads(frame: pd.DataFrame, at: int) -> bool:
    """Whether a column is the first, apart from the row numbers that `to_csv` wrote."""
    return at == 0 or (at == 1 and frame.columns[0] == "Unnamed: 0")


def _id_option(table: Table, index_names: list[str]) -> str | None:
    """What `id_column` would say of a file. A column named like another frame's index has IDs."""
    if table.ids is not None:
        return "none"
    names = (table.names or []) if table.frame.shape[1] > 1 else []
    return next((name for name in index_names if names.count(name) == 1), None)


def _announces_ids(header: str, leads_or_is_text: bool) -> bool:
    """Further right, numbers under a header such as "cells" may as well be a count."""
    return (ID_HEADER if leads_or_is_text else SURE_ID_HEADER).fullmatch(header) is not None


def _refuted_guesses(frames: Mapping[Table, pd.DataFrame], known: Sequence[np.ndarray]) -> set[str]:
    """The headers of guessed IDs that would part frames which positions or row numbers match."""
    numbered = {table: frame for table, frame in frames.items() if has_row_numbers(frame)}
    guessed = [table for table, frame in numbered.items() if _has_guessed_ids(table, frame)]
    moved = not all(map(has_default_index, numbered.values()))
    if moved and any(table.ids is None for table in numbered):
        return {table.id_name for table in guessed}
    if not moved and len({*map(len, frames.values()), *map(len, known)}) > 1:
        return set()
    return {table.id_name for table in guessed if _stands_apart(table, frames, known)}


def _has_guessed_ids(table: Table, frame: pd.DataFrame) -> bool:
    at = next((at for at in range(frame.shape[1]) if at not in table.frame), None)
    if table.ids is None or at is None:
        return False
    leads, is_text = _leads(frame, at), frame.dtypes.iloc[at].kind == "O"
    # Distinct words in the first column are as good as announced.
    return not (leads and is_text) and not _announces_ids(table.id_name, leads or is_text)


def _stands_apart(table: Table, tables: Collection[Table], known: Sequence[np.ndarray]) -> bool:
    """Whether other views have IDs, and none of them bears out those of this table."""
    assert table.ids is not None
    others = [(t.ids, t.id_name) for t in tables if t is not table and t.ids is not None]
    others += [(ids, "") for ids in known]
    return bool(others) and not any(
        overlap(table.ids, ids) > (overlap_needed(table.ids) if name == table.id_name else 0.9)
        for ids, name in others
    )


def _matched_by_row_numbers(frames: Mapping[Table, pd.DataFrame]) -> list[Table]:
    """Once one frame's row numbers were shuffled or filtered, they are the IDs of all."""
    keyless = {table: frame for table, frame in frames.items() if table.ids is None}
    moved = [frame for frame in keyless.values() if not has_default_index(frame)]
    matched = {}
    for table, frame in keyless.items() if moved else ():
        numbered = replace(table, ids=id_strings(frame.index, table.source))
        if not has_default_index(frame):
            matched[table] = numbered
        elif all(other.index.isin(frame.index).all() for other in moved):
            matched[table] = numbered.alerting(
                f"{table.source} is matched with the other frames by the row numbers in their "
                "index. To match by position, give them all reset_index(drop=True)."
            )
    return [matched.get(table, table) for table in frames]


def _split(frame: pd.DataFrame, table: Table, features: Collection[str]) -> SplitFrame:
    taken = [at for at in range(frame.shape[1]) if at not in table.frame]
    notes = list(table.alerts)
    if taken and not notes:
        what = "the sample IDs" if table.ids is not None else "row numbers"
        notes.append(f"{table.source}: column {str(frame.columns[taken[0]])!r} holds {what}.")
    classes = label_columns(table)
    aside = [
        at for at in sorted({*table.identifiers, *classes}) if table.header(at) not in features
    ]
    if len(aside) == table.frame.shape[1]:
        aside = []
    codes = [at for at in aside if at not in classes and names_categories(table.header(at))]
    aside = [at for at in aside if at not in codes]
    if aside:
        notes.append(
            f"{table.source}: set aside {len(aside)} column(s) of labels, IDs, dates or row "
            f"numbers: {examples(frame.columns[aside], 6)}. To cluster on them, rename them."
        )
    labels = {table.header(at): column_as_labels(table, at) for at in classes if at in aside}
    rest, headers = without(frame, [*taken, *aside]), [table.header(at) for at in codes]
    return SplitFrame(rest, table.ids, table.id_name or None, labels, notes, headers)
