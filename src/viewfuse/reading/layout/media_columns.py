"""Which columns of a table hold prose or the paths of pictures, and are to be encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples
from viewfuse.reading.found import Found
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.parsing import categories_of, columns_as_facts
from viewfuse.tables.table import CELLS_JUDGED, Table
from viewfuse.tables.text import cells_of, is_prose
from viewfuse.views import View
from viewfuse.views.embedding import FILE_NAME, IMAGE, TEXT, Encoder
from viewfuse.views.pictures import SUFFIXES


@dataclass(frozen=True)
class EmbedRequest:
    """What is to be encoded: as the `options` say, or for a model what its fit has encoded."""

    options: ReadOptions
    fitted: Sequence[Encoder] | None

    def takes(self, medium: str, column: str | None) -> bool:
        """Whether texts or pictures that come so are encoded, if nothing else speaks against it."""
        if self.fitted is None:
            return bool(self.options.embed)
        media = [known for known in self.fitted if known.medium == medium]
        return any(None in (column, known.column) or column == known.column for known in media)

    def insists_on(self, column: str) -> bool:
        """A few new samples may not look like prose, and the user may know better."""
        if self.options._column_kinds.get(column) == "prose":
            return self.takes(TEXT, column)
        return any((x.medium, x.column) == (TEXT, column) for x in self.fitted or ())

    def allows(self, column: str) -> bool:
        named = self.options.text_columns if self.fitted is None else None
        is_named = named is None or "all" in named or column in named
        return is_named and column not in self.options._column_kinds


def pending_view(
    name: str, encoder: Encoder, content: np.ndarray, ids: np.ndarray | None, source: str
) -> View:
    """A view that has its content, and gets its values once it is matched with the others."""
    observed = content != ""
    values = np.where(observed, np.float32(0), np.float32(np.nan))[:, None]
    return View(
        name, values, observed, "embedding", ids, source=source, content=content, encoder=encoder
    )


def media_columns(table: Table, found: Found, request: EmbedRequest) -> dict[int | None, str]:
    """The medium of each column that is to be encoded. None stands for the IDs."""
    columns: dict[int | None, str] = {}
    if table.samples_in == "columns" or not (request.options.embed or request.fitted):
        return columns
    # Beside a folder of pictures, the names of files only say which is which.
    has_folder = any(
        isinstance(view, View) and view.id_column == FILE_NAME and view.encoder == Encoder(IMAGE)
        for view in found.parts
    )

    def are_pictures(cells: np.ndarray, header: str) -> bool:
        named = [cell.lower().endswith(SUFFIXES) for cell in cells[cells != ""][:CELLS_JUDGED]]
        return not has_folder and 2 * sum(named) > len(named) and request.takes(IMAGE, header)

    if table.ids is not None and are_pictures(table.ids, table.id_name):
        columns[None] = IMAGE
    for at in table.written_columns():
        header = table.called(at)
        if request.insists_on(header):
            columns[at] = TEXT
        elif request.allows(header) and table.is_text(at):
            if are_pictures(table.text(at), header):
                columns[at] = IMAGE
            elif request.takes(TEXT, header) and is_prose(pd.Series(categories_of(table, at))):
                columns[at] = TEXT
    return columns


def with_media_apart(found: Found, request: EmbedRequest) -> Found:
    """Give each such column a view. If no numbers are left beside them, the rest is metadata."""
    parts, names = [], [part.name for part in found.parts]
    for part in found.parts:
        if not isinstance(part, Table) or not (columns := media_columns(part, found, request)):
            parts.append(part)
            continue
        for at, medium in columns.items():
            header = part.id_name or part.id_number if at is None else part.called(at)
            cells = cells_of(pd.Series(part.ids if at is None else categories_of(part, at)))
            cells = _paths(cells, part, header) if medium == IMAGE else cells
            names.append(f"{part.name}_{header}" if header in names else header)
            view = pending_view(names[-1], Encoder(medium, header), cells, part.ids, part.source)
            parts.append(replace(view, id_column=part.id_name or None))
        rest = part.without([at for at in columns if at is not None])
        if rest.frame.shape[1] > len(rest.text_columns()):
            parts.append(rest)
            continue
        found = found.noting(*rest.notes).alerting(*rest.alerts)
        if rest.frame.shape[1]:
            facts = columns_as_facts(rest, rest.frame.columns, rest.ids)
            found += Found(facts=((rest.source, facts),))
            found = found.noting(f"{rest.source}: took {examples(facts, 6)} for metadata.")
    return replace(found, parts=tuple(parts))


def _paths(cells: np.ndarray, table: Table, header: str) -> np.ndarray:
    """Relative paths start at the table's folder, or else at the current one. None is fetched."""
    cells = np.array([cell.replace("\\", "/") for cell in cells], dtype=object)
    source, some = Path(table.source), cells[cells != ""][:CELLS_JUDGED]
    for start in (source.parent, Path()):
        if any((start / cell).is_file() for cell in some):
            return np.array([cell and str(start / cell) for cell in cells], dtype=object)
    raise InputError(
        f"{table.source}: column {header!r} names pictures ({examples(some)}), but no such files "
        f"lie in {source.parent.resolve()}. Give their folder too, or their full paths. Addresses "
        f"on the web are not fetched. To leave the column out, say `--kind {header}=code`."
    )
