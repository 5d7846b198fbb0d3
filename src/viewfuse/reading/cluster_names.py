"""Read a table of names for clusters.

Its cells are taken as they are written. The readers of data would turn names such as 007 or NA
into numbers and gaps.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from viewfuse.errors import InputError
from viewfuse.formulas import unguard_formula
from viewfuse.reading.formats import TEXT, WORKBOOK, suffix_of
from viewfuse.reading.formats.excel import visible_grids
from viewfuse.reading.formats.text.dialect import Row, extent, is_comment, read_text, records
from viewfuse.reading.opening import WAYS_OUT, check_exists, named_errors, table_format

_MAX_CHARACTERS = 5_000_000
_SEPARATORS = "\t;,| "
_CLUSTER = re.compile(r"(# *)?cluster([ _.]?(id|number|no\.?))?", re.IGNORECASE)
_NAME = re.compile(r"((cluster|new)[ _.]?)?name", re.IGNORECASE)
_SIZE = re.compile(r"n[ _.]?samples", re.IGNORECASE)
# A whole number as spreadsheets write it: 1200, 1200.0 or 1,200.
_WHOLE = re.compile(r"\+?(\d{1,12}|\d{1,3}(?:[,.'’ ]\d{3})+)(?:[.,]0+)?")
_FAILED_FORMULA = re.compile(r"#(NAME\?|VALUE!|REF!|DIV/0!|N/A|ERROR!)")


class Named(NamedTuple):
    """A row of the table. `name` may be empty, and `size` is None if the row does not give it."""

    line: int
    cluster: int
    name: str
    size: int | None


class _Layout(NamedTuple):
    """The first row of the body, the number of columns, and the places of those that count."""

    start: int
    width: int
    cluster: int
    name: int
    size: int | None


def read_cluster_names(path: Path) -> list[Named]:
    """The rows of a text table or a workbook with the columns cluster and name."""
    check_exists(path)
    with named_errors(path):
        kind = None if suffix_of(path) in WAYS_OUT else table_format(path)
        if kind not in (TEXT, WORKBOOK):
            raise InputError(f"{path} cannot be read as names. Give them as a CSV or Excel file.")
        cells = visible_grids(path) if kind is WORKBOOK else _splits(path)
        grids = [[[_tidy(cell) for cell in row] for row in grid] for grid in cells]
    for find_layout in (_headed, _bare):
        found = [(grid, layout) for grid in grids if (layout := find_layout(grid))]
        if len(found) > 1 and kind is WORKBOOK:
            raise InputError(f"{path} has names on several sheets. Keep one, or save it as CSV.")
        if found:
            return list(_rows(path, *found[0]))
    raise InputError(
        f"{path} needs a column headed cluster, with the clusters' numbers, and one headed name, "
        "and every quote closed. Start from the cluster_names.csv of the result."
    )


def _splits(path: Path) -> Iterator[list[Row]]:
    """A text as each separator cuts it."""
    text = read_text(path, size=_MAX_CHARACTERS).lstrip("\ufeff")
    if len(text) >= _MAX_CHARACTERS - 1:
        raise InputError(f"{path} is too large for a table of names. Give a row for each cluster.")
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            rows = list(records(io.StringIO(text + "\n\n"), separator))
            # A quote that is never closed takes in the blank lines at the end.
            if not any(rows[-1]):
                yield rows


def _tidy(cell: str) -> str:
    """Names that look the same must be the same, or their clusters would not merge."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").split())


def _whole(cell: str) -> int | None:
    match = _WHOLE.fullmatch(cell)
    return int(re.sub(r"\D", "", match[1])) if match else None


def _headed(grid: list[Row]) -> _Layout | None:
    """The header is the first row that has `cluster`, and `name` or just one other heading."""
    for at, row in enumerate(grid):
        clusters, names, sizes = (
            [j for j, cell in enumerate(row) if heading.fullmatch(cell)]
            for heading in (_CLUSTER, _NAME, _SIZE)
        )
        names = names or [j for j, cell in enumerate(row) if cell and j not in clusters + sizes]
        if len(clusters) == len(names) == 1:
            return _Layout(at + 1, extent(row), clusters[0], names[0], next(iter(sizes), None))
    return None


def _bare(grid: list[Row]) -> _Layout | None:
    """A file without a header has just a number and a name in each row."""
    rows = [row for row in grid if any(row) and not is_comment(row[0])]
    is_pairs = max(map(extent, rows), default=0) == 2
    if is_pairs and all(_whole(row[0]) is not None for row in rows):
        return _Layout(0, 2, 0, 1, None)
    return None


def _rows(path: Path, grid: list[Row], layout: _Layout) -> Iterator[Named]:
    for line, row in enumerate(grid[layout.start :], layout.start + 1):
        cells = row + [""] * layout.width
        cluster, name = _whole(cells[layout.cluster]), cells[layout.name]
        size = "" if layout.size is None else cells[layout.size]
        is_header = layout.start and row == grid[layout.start - 1]
        # Blank rows, remarks and totals name no cluster.
        if cluster is None and (not name or is_header or is_comment(cells[0])):
            continue
        if cluster is None:
            raise InputError(
                f"{path}, line {line}: {cells[layout.cluster]!r} is not the number of a cluster. "
                "Correct it, or remove the line."
            )
        if extent(row) > layout.width or (size and _whole(size) is None):
            raise InputError(
                f"{path}, line {line}: the cells do not match the header. Put quotes around a name "
                "that holds the separator."
            )
        if _FAILED_FORMULA.fullmatch(name):
            raise InputError(
                f"{path}, line {line}: {name} is a spreadsheet's error, not a name. Type the name "
                "again, with an apostrophe in front."
            )
        yield Named(line, cluster, unguard_formula(name), _whole(size))
