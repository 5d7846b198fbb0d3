"""Open any supported files as one `Views`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples, warn
from viewfuse.io.id_column import take_ids
from viewfuse.io.margins import settle_blank_rows
from viewfuse.io.matching import Respeller, advice, match_rows, match_view, warn_of_near_misses
from viewfuse.io.metadata import find_side_ids, labels_in, labels_in_arrays, open_side_table
from viewfuse.io.options import ReadOptions, for_view, spelled
from viewfuse.io.orientation import Axes, orient
from viewfuse.io.prefixes import split_by_prefix
from viewfuse.io.roles import Roles, counts_of, name_axes, sort_tables
from viewfuse.io.sources import Found, gather, holds_tables
from viewfuse.io.table import Table, to_view
from viewfuse.views import View, Views, make_view
from viewfuse.views.frames import has_default_index


def read(
    *paths: str | os.PathLike[str],
    labels: Any = None,
    join: str = "union",
    kinds: Mapping[str, str] | None = None,
    **options: Any,
) -> Views:
    """Read files into views of the same samples.

    The layout of each file is inferred from its structure. Every guess is listed in the result's
    `notes` with the option that overrides it, and where two readings remain, reading stops.

    Parameters
    ----------
    *paths : str or path
        Text tables (CSV, TSV, TXT, also gzipped), Excel workbooks, Parquet, NumPy, Matrix Market,
        MATLAB, AnnData or MuData files, 10x folders, or folders of such files.
    labels : path, array-like or Series, optional
        Known classes, for scoring only. A file holds one column, IDs and one column, or a table
        of metadata with `label_column`. By default, any labels that are stored with the views.
    join : {"union", "intersection"}, default="union"
        Whether to keep the samples that are in any view, or only those in every view.
    kinds : dict, optional
        Overrides the inferred kind of the named views, for example ``{"cites": "graph"}``.
    **options
        `select`, `label_column`, `samples_in`, `id_column`, `id_pattern`, `duplicates`, `header`,
        `separator`, `decimal`, `encoding`, `missing`, `prefixes`, `mask` and `layer`.
        docs/tables.md describes each.

    Returns
    -------
    Views

    Raises
    ------
    InputError
        If a file cannot be read, or can be read in two ways.
    """
    files, settings = _paths(paths), _settings(options)
    label_file = Path(labels).expanduser() if isinstance(labels, str | os.PathLike) else None
    if label_file is not None and label_file.resolve() in [file.resolve() for file in files]:
        labels = label_file = None  # they are a column or a variable of the data itself
    searching = labels is None
    found = gather(
        files, settings if searching else replace(settings, label_column=None), label_file
    )

    tables = found.tables
    known = [view.sample_ids for view in found.views if view.sample_ids is not None]
    given = [for_view(settings.id_column, t.name) if t.frame.shape[1] > 1 else None for t in tables]
    take_ids(tables, given, known)
    side = []
    if label_file is not None and holds_tables(label_file):
        side = [open_side_table(label_file, settings)]
        names = [names for t in tables for names in (t.ids, _id_header(t)) if names is not None]
        find_side_ids(side[0], settings, known + names)
    settle_blank_rows([*tables, *side], [len(view.observed) for view in found.views])
    roles = sort_tables(found, settings, find_labels=searching)

    if label_file is not None:
        labels = (
            labels_in(side[0], settings.label_column)
            if side
            else labels_in_arrays(label_file, settings)
        )
    title = str(label_file or "The labels")
    if searching:
        title, labels = _stored_labels([*roles.labels, *found.labels], settings)
    views = _make_views(found, roles, labels, settings)
    _check_names(settings, [part.name for part in (*tables, *side, *found.parts, *views)])
    views = _select(views, found, settings.select)

    respell = Respeller(settings.id_pattern)
    views = [match_view(view, respell, settings.duplicates) for view in views]
    try:
        data = Views(views, join=join, kinds=kinds)
    except InputError as error:
        raise InputError(f"{error}{advice(views, settings)}") from None
    ids = [view.sample_ids for view in views if view.sample_ids is not None]
    if settings.id_pattern is None and any(len(some) != len(data) for some in ids):
        warn_of_near_misses(ids)
    if labels is not None:
        data = _with_labels(data, views, labels, title, respell, settings)
    for alert in found.alerts:
        warn(alert)
    data.notes[:0] = [
        *(note for t in found.tables for note in t.notes),
        *found.notes,
        *found.alerts,
    ]
    return data


def _paths(paths: Sequence[Any]) -> list[Path]:
    if len(paths) == 1 and isinstance(paths[0], list | tuple):
        paths = paths[0]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("read takes the names of files or folders. For data in memory, use Views.")
    return [Path(path).expanduser() for path in paths]


def _settings(options: Mapping[str, Any]) -> ReadOptions:
    known = [option.name for option in fields(ReadOptions)]
    if unknown := set(options) - set(known):
        raise InputError(
            f"There is no option {examples(unknown)}. Choose from: {', '.join(known)}."
        )
    return ReadOptions(**options)


def _check_names(settings: ReadOptions, names: list[str]) -> None:
    """An option for a misspelled view would otherwise do nothing, silently."""
    for option in ("id_column", "header", "separator", "decimal", "encoding", "samples_in"):
        value = getattr(settings, option)
        if isinstance(value, Mapping) and (
            unknown := set(value) - {*names, *(settings.select or ())}
        ):
            raise InputError(
                f"{option} is given for {examples(unknown)}, but there is no such view. "
                f"Choose from: {', '.join(dict.fromkeys(names))}."
            )


def _id_header(table: Table) -> np.ndarray | None:
    names = table.headers()
    return None if names is None or names[0] in ("0", "1") else names


def _stored_labels(stored: list[tuple[str, Any]], settings: ReadOptions) -> tuple[str, Any]:
    """The labels that came with the views. Those with IDs fill each other's gaps."""
    if not stored or (settings.label_column or "").lower() == "none":
        return "", None
    title, labels = stored[0]
    for _, more in stored[1:]:
        if isinstance(labels, pd.Series) and isinstance(more, pd.Series):
            extra = more[~more.index.isin(labels.index)]
            labels = pd.concat([labels, extra]) if len(extra) else labels
    return title, labels


def _axes(part: Table | View, found: Found, settings: ReadOptions) -> Axes:
    given = for_view(settings.samples_in, part.name)
    if isinstance(part, View):
        # Its reader has already applied the option.
        free = given is None and part in found.bare and part.kind != "graph"
        shape = (len(part.observed), part.n_features)
        return Axes(part.source or part.name, shape, part.sample_ids, turn=None if free else False)
    names, text = part.headers(), part.frame.columns.isin(part.text_columns())
    keep = text if text.all() else ~text
    return Axes(
        part.source,
        (len(part.frame), int(keep.sum())),
        part.ids,
        None if names is None else names[keep],
        part.id_name,
        None if given is None else given == "columns",
    )


def _make_views(found: Found, roles: Roles, labels: Any, settings: ReadOptions) -> list[View]:
    if not found.parts:
        aside = examples(table.name for table in (*roles.annotation, *roles.lists))
        raise InputError(
            f"There is no view among the files{' and selection' if settings.select else ''}: they "
            f"hold only labels or names. Give a table of measurements. Found: {aside or 'labels'}."
        )
    ids = [table.ids for table in roles.annotation if table.ids is not None]
    counts = {len(table.frame) for table in roles.annotation}
    if isinstance(labels, pd.Series) and not has_default_index(labels):
        ids.append(np.asarray(labels.index.map(str), dtype=object))
    if np.ndim(labels):
        counts = {len(labels)}
    if len(found.parts) > 1:
        counts = counts or {count for table in roles.lists for count in counts_of(table)}
    axes = [_axes(part, found, settings) for part in found.parts]
    found.alerts += orient(axes, ids, counts)

    views = []
    for part, axis in zip(found.parts, axes, strict=True):
        if isinstance(part, Table):
            view = to_view(part, turn=bool(axis.turn))
            guess = len(found.parts) == 1 and not axis.turn
            views += (
                split_by_prefix(view, settings.prefixes) if guess or settings.prefixes else [view]
            )
        elif axis.turn:
            views.append(make_view(part.name, part.values.T, source=part.source))
        else:
            views.append(part)
    return name_axes(views, roles, found.notes)


def _select(views: list[View], found: Found, select: Sequence[str] | None) -> list[View]:
    if select is None or found.names is None:
        return views
    chosen: dict[View, None] = {}
    for name in select:
        named = [v for v in views if name == v.name] or [
            v for v in views if name == Path(v.source or "").name
        ]
        if not named:
            raise InputError(
                f"There is no view {name!r} to select. Choose from: {', '.join(dict.fromkeys([*found.names, *(v.name for v in views)]))}."
            )
        chosen |= dict.fromkeys(named)
    found.notes += [
        f"Set aside {view.name!r}, which is not selected." for view in views if view not in chosen
    ]
    return list(chosen)


def _with_labels(
    data: Views,
    views: list[View],
    labels: Any,
    title: str,
    respell: Respeller,
    settings: ReadOptions,
) -> Views:
    if isinstance(labels, pd.Series) and not has_default_index(labels):
        if data.has_ids:
            labels = match_rows(labels.to_frame(), title, respell, settings.duplicates).iloc[:, 0]
        else:
            warn(f"{title}: the views have no sample IDs, so the labels are matched by position.")
    elif data.has_ids and len(labels) == len(data):
        lists = [view.sample_ids for view in views if view.sample_ids is not None]
        if not all(np.array_equal(ids, data.sample_ids) for ids in lists):
            raise InputError(
                f"{title}: there are no sample IDs, and the views list their samples in different "
                "orders, so the labels cannot be matched. Add a column of IDs."
            )
    elif (
        len(labels) == len(data) + 1
        and str(np.asarray(labels)[0]) == "0"
        and title.endswith(".csv")
    ):
        warn(
            f"{title}: there is one label too many, so the 0 in the first line was taken for a header."
        )
        labels = labels[1:]
    try:
        data = data.with_labels(labels)
    except InputError as error:
        hint = ""
        if abs(len(labels) - len(data)) == 1 and not isinstance(labels, pd.Series):
            hint = (
                f" If the first line was misjudged, give that file {spelled('header', 1)}, or none."
            )
        raise InputError(f"{title}: {error}{hint}") from None
    if unknown := int(pd.isna(data.labels).sum()):
        note = f"{title}: {unknown:,} of {len(data):,} samples have no label."
        warn(note)
        data.notes.append(note)
    return data
