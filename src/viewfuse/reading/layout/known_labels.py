"""Find the known classes, and keep every column of them out of the features."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, Message, Option, examples
from viewfuse.reading.found import Found
from viewfuse.reading.layout.captions import class_rows
from viewfuse.reading.layout.roles import aside_note
from viewfuse.reading.opening import check_exists, holds_tables, read_arrays
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.ids import require_ids
from viewfuse.tables.labels import (
    Labels,
    column_as_labels,
    guess_note,
    holds_classes,
    label_columns,
    labels_in,
    merged,
)
from viewfuse.tables.table import Table
from viewfuse.tables.vocabulary import names_labels

Column = tuple[Table, int]


@dataclass(frozen=True)
class LabelRequest:
    """Where the user said that the labels are.

    Attributes
    ----------
    values : array-like or None
        The labels themselves.
    file : Path or None
    column : str or None
        The option `label_column`.
    is_among_data : bool
        Whether they are sought in the files of the views: none were given, or `file` is one.
    table : Table or None
        The table in `file`, once it is read.
    """

    values: Any
    file: Path | None
    column: str | None
    is_among_data: bool
    table: Table | None = None

    @classmethod
    def of(cls, labels: Any, files: Sequence[Path], column: str | None) -> Self:
        if not isinstance(labels, str | os.PathLike):
            return cls(labels, None, column, is_among_data=labels is None)
        file = Path(labels).expanduser()
        same = next((other for other in files if other.resolve() == file.resolve()), None)
        return cls(None, same or file, column, is_among_data=same is not None)

    @property
    def wants_none(self) -> bool:
        return (self.column or "").lower() == "none"

    def names(self, table: Table) -> bool:
        """Whether a table among the data is from the file of labels."""
        is_given = self.is_among_data and self.file is not None
        return is_given and table.source.startswith(str(self.file))

    def settled_by(self, found: Found) -> Self:
        """A file that its format has made metadata is read again, as the file of labels."""
        if self.file is None or not holds_tables(self.file) or any(map(self.names, found.tables)):
            return self
        return replace(self, is_among_data=False)


def without_named_like(found: Found, request: LabelRequest) -> Found:
    """Take out of the views a column that is named like the given table or Series of labels."""
    names = {str(request.values.name)} if isinstance(request.values, pd.Series) else set()
    if (side := request.table) is not None:
        columns = list(side.frame.columns)
        chosen = columns if len(columns) == 1 else label_columns(side, loosely=True)
        names = set(map(side.header, chosen))
    # R and pandas give a lone vector the names that they also give the columns of a matrix.
    names = {name.casefold() for name in names} - {"", "0", "x", "v1"}
    alike = [
        (table, at)
        for table in (found.tables if names else ())
        for at in table.frame.columns
        if table.header(at).casefold() in names and holds_classes(table, at)
    ]
    return _without(found, alike, expected=[])


def with_labels(found: Found, request: LabelRequest, options: ReadOptions) -> Found:
    """Choose the labels. Whichever they are, no column that is named like labels stays."""
    stored = [*found.stored_labels]
    if request.is_among_data and request.column is not None:
        stored += _facts_named(found, request.column)
    chosen: list[Column] = []
    if not request.wants_none:
        named = [(t, at) for t in (*found.annotation, *found.tables) for at in label_columns(t)]
        # A column that is all there is to cluster, as cell types are for domains, scores nothing.
        named = [(t, at) for t, at in named if found.parts != (t,) or t.frame.shape[1] > 1]
        chosen = _asked_for(found, request)
        for table, _ in chosen or named:
            if table in found.annotation:
                require_ids(table)
        if request.is_among_data and request.column is None:
            rows, alerts = _label_rows(found)
            chosen, alert = _guessed(found, request, named, has_rows=bool(rows))
            found, stored = found.alerting(*alerts, alert), stored + rows
        elif request.is_among_data and not chosen and not stored:
            raise _no_such_column(found, request)
        if request.is_among_data:
            stored[:0] = [(table.source, column_as_labels(table, at)) for table, at in chosen]
        found = _without(found, [*chosen, *named], expected=chosen)
    for table in found.annotation:
        expected = options.select or (request.is_among_data and any(t is table for t, _ in chosen))
        found = (found.noting if expected else found.alerting)(aside_note(table))
    return replace(found, labels=_labels(request, stored))


def _labels(request: LabelRequest, stored: list[tuple[str, Any]]) -> Labels | None:
    if request.is_among_data:
        asked_for = bool(request.file or request.column)
        return None if request.wants_none else merged(stored, asked_for=asked_for)
    if request.file is None:
        return Labels(request.values)
    if request.table is not None:
        return Labels(labels_in(request.table, request.column), str(request.file))
    return Labels(_labels_in_arrays(request.file, request.column), str(request.file))


def _facts_named(found: Found, wanted: str) -> list[tuple[str, pd.Series]]:
    return [
        (source, frame[name])
        for source, frame in found.all_facts
        for name in frame.columns
        if name.casefold() == wanted.casefold()
    ]


def _asked_for(found: Found, request: LabelRequest) -> list[Column]:
    """The columns that `label_column` names."""
    wanted, tables = request.column, [*found.annotation, *found.tables]
    # With a labels file, a column's number counts in that file alone.
    if wanted is None or (wanted.isdigit() and not request.is_among_data):
        return []
    tables = [*filter(request.names, tables)] or tables
    columns = [(table, at) for table in tables if (at := table.find(wanted)) is not None]
    if not wanted.isdigit():
        return columns
    # A column's number means the labels in one table, and in others only if they repeat them.
    columns = [column for column in columns if holds_classes(*column)] or columns
    cells = [sorted(table.text(at)) for table, at in columns]
    return [column for column, some in zip(columns, cells, strict=True) if some == cells[0]]


def _no_such_column(found: Found, request: LabelRequest) -> InputError:
    names = [t.called(at) for t in (*found.annotation, *found.tables) for at in t.frame.columns]
    return InputError(
        f"No table has the column {request.column!r} for ",
        Option("label_column", request.column),
        f". Their columns are {examples(names, 12)}." if names else ". Give a file of labels.",
    )


def _guessed(
    found: Found, request: LabelRequest, named: list[Column], *, has_rows: bool
) -> tuple[list[Column], str | None]:
    """The columns that their names show to be the labels, and the warning to give."""
    given = [*filter(request.names, (*found.annotation, *found.tables))]
    columns = [(table, at) for table, at in named if table in given or not given]
    columns = columns or _loosely_named(given or found.annotation)
    # The same column in every view is one set of labels; different columns are rivals.
    rivals = {table.header(at).casefold() or table.name for table, at in columns}
    if len(rivals) == 1:
        return columns, guess_note(*columns[0])
    choose = Option("label_column", "NAME")
    if given and not has_rows:
        problem = f"{given[0].source} has no column that is clearly the labels. Choose one with "
        raise InputError(problem, choose, ".")
    problem = f"Several columns could be the labels: {examples(sorted(rivals), 6)}. None is used "
    alert = Message(problem, "until you choose with ", choose, ", or give a labels file.")
    return [], alert if rivals else None


def _loosely_named(tables: Sequence[Table]) -> list[Column]:
    lone = [(table, table.frame.columns[0]) for table in tables if table.frame.shape[1] == 1]
    lone = [column for column in lone if holds_classes(*column)]
    loose = [(table, at) for table in tables for at in label_columns(table, loosely=True)]
    return [column for column in lone if names_labels(column[0].name, "file")] or loose or lone


def _label_rows(found: Found) -> tuple[list[tuple[str, Any]], list[str]]:
    """The row of each table that is named like the classes of its columns, and the warnings."""
    labels, alerts = [], []
    for table in found.tables:
        rows = [name for name in class_rows(table) if names_labels(name, "caption")]
        rows = [name for name in rows if names_labels(name)] or rows
        if len(rows) == 1 and table.facts is not None:
            labels.append((table.source, table.facts[rows[0]].dropna()))
            alerts.append(f"{table.source}: row {rows[0]!r} holds labels, so is no feature.")
    return labels, alerts


def _without(found: Found, columns: list[Column], expected: list[Column]) -> Found:
    """Take these columns out of the views, with a warning unless they are `expected`."""
    changed = {table: table for table in found.tables}
    for table, at in dict.fromkeys(columns):
        if table in changed and changed[table].frame.shape[1] > 1:
            rest = changed[table].without([at])
            told = f"{table.source}: column {table.called(at)!r} holds labels, so is no feature."
            changed[table] = rest.noting(told) if (table, at) in expected else rest.alerting(told)
    return found.replacing(changed)


def _labels_in_arrays(path: Path, column: str | None) -> Any:
    """The labels in a NumPy, MATLAB or AnnData file."""
    check_exists(path)
    contents = read_arrays(path, ReadOptions(label_column=column))
    if contents.labels is not None:
        return contents.labels
    if len(contents.views) == 1 and 1 in contents.views[0].values.shape:
        return np.ravel(contents.views[0].values)
    raise InputError(
        f"{path} holds no labels. Give one label per sample, or name the variable with ",
        Option("label_column", "NAME"),
        ".",
    )
