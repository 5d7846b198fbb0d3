"""Read a table of labels or other facts about samples that lies beside the views."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, Message, Option, errors_for_one_view, examples
from viewfuse.reading.cohort import as_side_table
from viewfuse.reading.layout.blank_rows import without_padding
from viewfuse.reading.matching import ANY_PATTERN, Respeller, match_rows, pattern_advice
from viewfuse.reading.opening import check_exists, holds_tables, name_of, read_tables
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.tables.ids import with_matching_ids
from viewfuse.tables.labels import label_columns
from viewfuse.tables.parsing import categories_of
from viewfuse.tables.shared_names import overlap
from viewfuse.tables.table import Table
from viewfuse.views import Views
from viewfuse.views.facts import has_ids_across, header_is_sample, in_sample_order, transposed


def read_side_table(path: Path, options: ReadOptions, known: Sequence[np.ndarray]) -> Table:
    """Read a labels or metadata file, and find its IDs. `known` are those of the views.

    An option of layout that is given for all views may not be meant for it. Such options count if
    the table cannot be read without them, or shows its samples only with them.
    """
    check_exists(path)
    by_name: dict[str, Any] = {
        key: value if isinstance(value := getattr(options, key), Mapping) else None
        for key in ("header", "separator", "decimal", "samples_in")
    }
    own = replace(options, **by_name)
    with errors_for_one_view(name_of(path)):
        try:
            table = _side_table(path, own, known)
        except InputError:
            if own == options:
                raise
            return _side_table(path, options, known)
        if own != options and not _lists_samples(table, known, options):
            with suppress(InputError):
                if _lists_samples(other := _side_table(path, options, known), known, options):
                    return other
        return table


def _lists_samples(table: Table, known: Sequence[np.ndarray], options: ReadOptions) -> bool:
    if table.ids is None:
        return False
    ids = set(table.ids)
    with suppress(InputError):
        ids.update(Respeller(options.id_pattern)(table.ids, table.source))
    return any(overlap(ids, some) for some in known)


def _side_table(path: Path, options: ReadOptions, known: Sequence[np.ndarray]) -> Table:
    table = as_side_table(_only_table(path, options), path, known)
    side = for_view(options.samples_in, table.name) or table.samples_in
    if side == "columns" or (side is None and has_ids_across(table, known)):
        return transposed(table, known)
    if for_view(options.header, table.name) is None and header_is_sample(table, known):
        table = _only_table(path, replace(options, header={table.name: "none"}))
    given = for_view(options.id_column, table.name)
    if not isinstance(options.id_column, Mapping) and given and table.find(given) is None:
        given = None  # the views' column of IDs has another name here
    if table.frame.shape[1] > 1 and (table.names or len(table.frame) > 1):
        return with_matching_ids(table, given, known)
    return table


def _only_table(path: Path, options: ReadOptions) -> Table:
    tables = read_tables(path, name_of(path), options, [])
    if len(tables) > 1:
        wanted = options.label_column
        having = [t for t in tables if (t.find(wanted) is not None if wanted else label_columns(t))]
        if len(having) != 1:
            raise InputError(
                f"{path} has several sheets ({examples(t.name for t in tables)}). Name a column "
                "that only one of them has, with ",
                Option("label_column", "NAME"),
                ".",
            )
        tables = having
    return tables[0]


def read_metadata(path: str | os.PathLike[str], data: Views, **options: Any) -> pd.DataFrame:
    """Read a table of facts about samples, with a row for each sample of `data`, in its order.

    Rows are matched by ID if both have IDs, else by position. A sample that the table lacks gets
    a row of NaN. `options` are those that `data` was read with.
    """
    settings, path = ReadOptions(**options), Path(path)
    if not holds_tables(path):
        raise InputError(f"{path} is not a table. Give the metadata as CSV, Excel or Parquet.")
    table = read_side_table(path, settings, [data.sample_ids] if data.has_ids else [])
    (table,) = without_padding([table], [data.n_samples])
    frame = pd.DataFrame({at: categories_of(table, at) for at in table.frame.columns})
    frame.columns = [table.called(at) for at in frame.columns]
    way_out: str = Message(
        "Name its ID column with ",
        Option("id_column", "NAME"),
        ", or if it has a column for each sample, say ",
        Option("samples_in", "columns"),
        ". ",
        ANY_PATTERN,
    )
    with errors_for_one_view(table.name):
        if table.ids is not None and data.has_ids:
            respell = Respeller(settings.id_pattern, data.views)
            respell.learn(data.sample_ids)
            frame = match_rows(frame.set_axis(table.ids), str(path), respell, settings.duplicates)
            if not frame.index.isin(data.sample_ids).any():
                way_out = pattern_advice(data.sample_ids, table.ids, settings) or way_out
        return in_sample_order(frame, data.sample_ids, str(path), way_out)
