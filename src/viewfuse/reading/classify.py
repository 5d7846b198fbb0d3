"""Stage 4: sort each table's columns into measurements, text and the rest, and make the views.

`viewfuse.reading.layout.features` has the rules for one table.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, Message, Option, errors_for_one_view, examples
from viewfuse.reading.found import Found
from viewfuse.reading.layout.edge_lists import by_row_number
from viewfuse.reading.layout.features import to_matrix
from viewfuse.reading.layout.fitted_layout import FittedLayout
from viewfuse.reading.layout.prefixes import split_by_prefix
from viewfuse.reading.layout.roles import with_names
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.labels import are_classes, holds_classes
from viewfuse.tables.table import Table
from viewfuse.tables.vocabulary import names_labels
from viewfuse.views import View
from viewfuse.views.container import check_text_columns

# A column of numbers with more values than this is not suspected of being known classes.
_MAX_CLASSES = 30
_ROWS_JUDGED = 200


def classify(found: Found, options: ReadOptions, fit: FittedLayout) -> Found:
    """Make views of all parts, whose orientation is known, and keep those that are selected."""
    suspicious = (options.label_column or "").lower() != "none"
    views: list[View] = []
    notes: list[str] = []
    alerts: list[str] = []
    for part in found.parts:
        if isinstance(part, Table):
            part = part.alerting(*_classes_in_table(part)) if suspicious else part
            with errors_for_one_view(found.key(part)):
                made = _views_of(part, found, options, fit)
            views += [replace(view, notes=found.about(part, view.notes)) for view in made]
            notes += found.about(part, part.notes)
        elif isinstance(part, View):
            views.append(replace(part, notes=found.about(part, part.notes)))
            alerts += _classes_in_array(part) if suspicious and found.labels is None else []
    found = replace(
        found,
        parts=tuple(views),
        facts=tuple(found.all_facts),
        annotation=tuple(replace(table, facts=None) for table in found.annotation),
        notes=(*notes, *found.notes),
    )
    found = _selected(_with_names(found.alerting(*alerts), views), options.select)
    views = [part for part in found.parts if isinstance(part, View)]
    # A model encodes its own columns, also those that were read as numbers.
    check_text_columns(views, None if fit.views else options.text_columns)
    if options.samples_in is None and not fit.turned and all(map(_could_be_turned, views)):
        doubt = (
            "Every view is square and has no names, so nothing shows where the samples are. "
            "Rows were taken; if they are columns, say "
        )
        return found.alerting(Message(doubt, Option("samples_in", "columns"), "."))
    return found


def _views_of(table: Table, found: Found, options: ReadOptions, fit: FittedLayout) -> list[View]:
    turn = table.samples_in == "columns"
    matrices = [to_matrix(table, options, found.key(table))]
    if options.prefixes or (len(found.parts) == 1 and not turn):
        is_declared = table.is_declared and len(fit.views) < 2
        matrices = split_by_prefix(matrices[0], options.prefixes, is_declared=is_declared)
    known: dict[str, Any] = {"column_kinds": options._column_kinds, "has_depth": table.has_depth}
    matrices = [replace(matrix, **known) for matrix in matrices]
    views = [found.view_of(matrix, turned=turn) for matrix in matrices]
    return [fit.with_zeros(view) if table.omits_zeros else view for view in views]


def _with_names(found: Found, views: list[View]) -> Found:
    """Lists name the nameless views. Beside views without IDs, edges link the rows by number."""
    others = [view for view in views if view.name not in found.edge_lists]
    found = with_names(found, others or views)
    named = [v for v in found.parts if isinstance(v, View) and v.name not in found.edge_lists]
    if not named or any(view.sample_ids is not None for view in named):
        return found
    graphs = (view for view in views if view.name in found.edge_lists)
    return found.replacing({g: by_row_number(g, len(named[0].observed)) for g in graphs})


def _selected(found: Found, select: Sequence[str] | None) -> Found:
    """The views with these names or file names, in that order."""
    if select is None or found.names is None:
        return found
    views, chosen = found.parts, []
    for name in select:
        named = [view for view in views if name in (view.name, Path(view.source or "").name)]
        if not named:
            choices = ", ".join(dict.fromkeys([*found.names, *(view.name for view in views)]))
            raise InputError(f"There is no view {name!r} to select. Choose from: {choices}.")
        chosen += named
    if left := [view.name for view in views if view not in chosen]:
        found = found.noting(f"Set aside {examples(left, 12)}: not selected.")
    return replace(found, parts=tuple(dict.fromkeys(chosen)))


def _could_be_turned(view: View) -> bool:
    nameless = view.sample_ids is None and view.feature_names is None
    return nameless and view.kind != "graph" and len(view.observed) == view.n_features > 1


def _classes_in_table(table: Table) -> list[str]:
    """Warnings of columns that stay features, but look like classes coded as numbers."""
    named = [at for at, name in enumerate(table.names or ()) if names_labels(name, "suspect")]
    named = [at for at in named if table.header(at) not in table.kept]
    suspects = [at for at in named if at in table.frame] if table.names else _odd_end(table.frame)
    return [
        Message(
            f"{table.source}: column {table.called(at)!r} is used as a feature, but may hold "
            "known classes. If so, say ",
            Option("label_column", table.called(at)),
            ".",
        )
        for at in (suspects[:3] if table.frame.shape[1] > 1 else ())
        if 1 < table.column(at).nunique() <= _MAX_CLASSES
        if not table.is_text(at) and holds_classes(table, at)
    ]


def _classes_in_array(view: View) -> list[str]:
    """The same for a matrix without column names."""
    values = view.values
    if not isinstance(values, np.ndarray) or view.feature_names is not None or view.n_features < 3:
        return []
    columns = {at: pd.Series(values[:, at]) for at in _odd_end(pd.DataFrame(values[:_ROWS_JUDGED]))}
    return [
        f"{view.title}: column {at + 1} is used as a feature, but may hold known classes. If so, "
        "save it apart from the matrix."
        for at, column in columns.items()
        if 1 < column.nunique() <= _MAX_CLASSES and are_classes(column)
    ]


def _odd_end(frame: pd.DataFrame) -> list[int]:
    """The first or last column, if it alone has no fractions."""
    head = frame.iloc[:_ROWS_JUDGED].select_dtypes("number")
    whole = head.columns[~(head.to_numpy() % 1 > 0).any(axis=0)]
    return list(whole) if len(whole) == 1 and whole[0] in head.columns[[0, -1]] else []
