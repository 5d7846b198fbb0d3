"""Stage 2: find what names the samples, and what only describes them.

The rules for a column of IDs are in `viewfuse.tables.ids`, since data frames share them.
"""

from dataclasses import replace

import numpy as np

from viewfuse.reading.found import Found
from viewfuse.reading.layout.blank_rows import without_padding
from viewfuse.reading.layout.captions import with_captions
from viewfuse.reading.layout.fitted_layout import FittedLayout
from viewfuse.reading.layout.known_labels import LabelRequest, with_labels, without_named_like
from viewfuse.reading.layout.media_columns import media_columns, with_media_apart
from viewfuse.reading.layout.roles import with_roles
from viewfuse.reading.metadata import read_side_table
from viewfuse.reading.opening import holds_tables
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.reading.position_columns import place_columns, with_places_apart
from viewfuse.tables.column_kinds import counted
from viewfuse.tables.identifiers import check_in_step, with_identifiers
from viewfuse.tables.ids import choose_ids, with_ids
from viewfuse.tables.table import Table
from viewfuse.views import View


def identify(found: Found, options: ReadOptions, request: LabelRequest, fit: FittedLayout) -> Found:
    """Give each table its IDs, and take labels, metadata and lists of names out of the views."""
    request = request.settled_by(found)
    labelled = {table.name for table in found.tables if request.names(table)}
    found = replace(found, unasked=found.unasked | labelled)
    found = _with_ids(found.map_tables(lambda table: _as_told(table, options)), options, fit)

    side = []
    if request.file is not None and not request.is_among_data and holds_tables(request.file):
        side = [read_side_table(request.file, options, _possible_ids(found))]
    tables, counts = found.tables, [matrix.values.shape[0] for matrix in found.matrices]
    trimmed = without_padding([*tables, *side], counts)
    found = found.replacing(dict(zip(tables, trimmed, strict=False)))
    request = replace(request, table=trimmed[-1]) if side else request

    found = with_places_apart(found, options)
    found = fit.recognise(without_named_like(found, request), options)
    wanted = request.column if request.is_among_data else None
    found = found.map_tables(lambda table: with_captions(table, wanted))
    media = fit.request(options)
    encoded = {table.name for table in found.tables if media_columns(table, found, media)}
    found = with_labels(with_roles(found, options, encoded), request, options)
    return with_media_apart(found, media)


def _as_told(table: Table, options: ReadOptions) -> Table:
    """The table with what the options say of it."""
    wanted = (options.text_columns or ()) if table.names else ()
    features = {at for at in table.written_columns() if table.header(at) in wanted}
    places = place_columns(table, options)
    side = table.samples_in or ("rows" if places else None)
    return replace(
        table,
        samples_in=for_view(options.samples_in, table.name) or side,
        ids_are_final=table.ids_are_final or _id_option(table, options) is not None,
        measured=table.measured | features | set(places),
        kept=counted(options._column_kinds) | _fitted_headers(table, options),
    )


def _fitted_headers(table: Table, options: ReadOptions) -> set[str]:
    """The columns that a fit has used. The feature "class=2" stands for "class"."""
    fitted = {*options._fitted, *(str(name).partition("=")[0] for name in options._fitted)}
    return fitted.intersection(table.names or ()) - {""}


def _id_option(table: Table, options: ReadOptions) -> str | None:
    return for_view(options.id_column, table.name) if table.frame.shape[1] > 1 else None


def _with_ids(found: Found, options: ReadOptions, fit: FittedLayout) -> Found:
    given = {table: _id_option(table, options) or fit.id_column(table) for table in found.tables}
    columns = choose_ids(found.tables, [*given.values()], _ids_of_views(found))
    chosen = dict(zip(given, columns, strict=True))
    found = found.map_tables(
        lambda table: with_identifiers(with_ids(table, chosen[table], guessed=not given[table]))
    )
    check_in_step([t for t, option in zip(found.tables, given.values(), strict=True) if not option])
    return found


def _ids_of_views(found: Found) -> list[np.ndarray]:
    views = [part for part in found.parts if isinstance(part, View)]
    return [view.sample_ids for view in views if view.sample_ids is not None]


def _possible_ids(found: Found) -> list[np.ndarray]:
    """The names along both axes of the tables, since either may turn out to be the samples."""
    headers = (table.headers() for table in found.tables)
    return [
        *_ids_of_views(found),
        *(table.ids for table in found.tables if table.ids is not None),
        *(names for names in headers if names is not None and names[0] not in ("0", "1")),
    ]
