"""Match a table of facts about samples with the samples of the views."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples, warn
from viewfuse.tables.frame import id_strings, table_of, without
from viewfuse.tables.ids import matching_column
from viewfuse.tables.name_styles import are_barcodes, some
from viewfuse.tables.shared_names import overlap
from viewfuse.tables.table import Table, as_text
from viewfuse.views.view import as_pandas


def has_ids_across(table: Table, known: Sequence[np.ndarray]) -> bool:
    """Whether a table has a column for each sample. `known` are the IDs of the views."""
    names = table.headers()
    if names is None:
        names = np.array([as_text(cell).strip() for cell in table.frame.iloc[0]], dtype=object)
    if len(names) < 3:
        return False
    rows = table.text(table.frame.columns[0])
    if are_barcodes(some(names[1:])) and not are_barcodes(some(rows)):
        return True
    return (table.n_rows < len(names) or bool(table.captions)) and any(
        overlap(names, ids) > 0.5 and overlap(rows, ids) < 0.7 for ids in known
    )


def transposed(table: Table, known: Sequence[np.ndarray]) -> Table:
    """A table with a column for each sample, turned. Its first column names the facts."""
    table = table.without_lines(table.blank)
    columns = list(table.frame.columns)
    above = pd.DataFrame(table.captions.values()).reindex(columns=columns).fillna("")
    cells = {at: [*above[at], *table.text(at)] for at in columns}
    ids = {at: table.header(at) if table.names else cells[at].pop(0) for at in columns}
    names = None
    if not any(ids[columns[0]] in other for other in known) and not are_barcodes([ids[columns[0]]]):
        names = cells.pop(columns[0])
    frame = pd.DataFrame(list(cells.values()), dtype=object)
    sample_ids = np.array([ids[at] for at in cells], dtype=object)
    return replace(table, frame=frame, names=names, ids=sample_ids, captions={})


def header_is_sample(table: Table, known: Sequence[np.ndarray]) -> bool:
    """A first sample whose class is rare looks like a header, until its ID or class turns up."""
    first, *others = table.frame.columns
    name = table.header(first)
    if not name or name.isdigit() or len(table.frame) < 2:
        return False
    cells = table.text(first)
    return any(name in ids and cells[0] in ids for ids in known) if others else name in cells


def indexed_by_ids(facts: pd.DataFrame, sample_ids: np.ndarray) -> pd.DataFrame:
    """A user's frame, indexed by its column of sample IDs if its own index only counts the rows."""
    if sample_ids.dtype != object or not facts.index.equals(pd.RangeIndex(len(facts))):
        return facts
    if (at := matching_column(table_of(facts, "The metadata"), sample_ids)) is not None:
        facts = facts[facts.iloc[:, at].notna()]
        return without(facts, [at]).set_axis(id_strings(facts.iloc[:, at], "The metadata"))
    if len(facts) == len(sample_ids):
        warn(
            "The metadata has no sample IDs, so its rows are matched by position. If their order "
            "may differ from the samples', index it by sample ID."
        )
    return facts


def in_sample_order(
    facts: pd.DataFrame,
    sample_ids: np.ndarray,
    title: str = "The metadata",
    way_out: str = "Index it by sample ID.",
) -> pd.DataFrame:
    """A row for each sample, by ID if both sides have IDs and else by position.

    A sample that the table lacks gets a row of NaN. `way_out` says how to name the table's IDs.
    """
    has_ids, numbered = sample_ids.dtype == object, facts.index.equals(pd.RangeIndex(len(facts)))
    if np.array_equal(facts.index.to_numpy(), sample_ids):
        return facts.set_axis(sample_ids)
    if numbered or not has_ids:
        if len(facts) != len(sample_ids):
            raise InputError(
                f"{title} has {len(facts):,} rows but there are {len(sample_ids):,} samples. Give "
                "one row per sample, or give both the table and the views sample IDs."
            )
        # Without IDs, a shuffled frame's row numbers still say which sample is which.
        if numbered or not facts.index.isin(sample_ids).all():
            return facts.set_axis(sample_ids)
    else:
        facts = facts[facts.index.to_flat_index().notna()]
        facts = facts.set_axis(id_strings(facts.index, title))
    if not facts.index.is_unique:
        repeated = examples(facts.index[facts.index.duplicated()])
        raise InputError(f"{title} repeats sample IDs: {repeated}. Keep one row each.")
    if not facts.index.isin(sample_ids).any():
        raise InputError(
            f"{title} has no sample ID in common with the views: {examples(facts.index)} against "
            f"{examples(sample_ids)}. ",
            way_out,
        )
    return facts.reindex(sample_ids)


def with_facts(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The columns of two tables of the same samples. Where both know a value, the first counts."""
    joined = pd.concat([first, second.loc[:, ~second.columns.isin(first.columns)]], axis=1)
    for name in first.columns.intersection(second.columns):
        if first[name].hasnans:
            joined[name] = first[name].astype(object).where(first[name].notna(), second[name])
    return joined.infer_objects()


def matched_facts(facts: Any, sample_ids: np.ndarray, name: str) -> pd.DataFrame:
    """A table that was given as the argument `name`, with a row for each sample."""
    frame = as_pandas(facts)
    if not isinstance(frame, pd.DataFrame):
        try:
            frame = pd.DataFrame(frame if isinstance(frame, Mapping) else np.asarray(frame))
        except ValueError as error:
            raise InputError(
                f"{name} must be a data frame with a row for each sample ({error})."
            ) from error
    frame = indexed_by_ids(frame, sample_ids).rename(columns=str).infer_objects()
    if frame.columns.empty or not frame.columns.is_unique:
        raise InputError(
            f"{name} needs at least one column, each with a name of its own, but has: "
            f"{examples(frame.columns, 10) or 'none'}."
        )
    return in_sample_order(frame, sample_ids, f"The table of {name}")
