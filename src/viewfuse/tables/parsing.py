"""Turn a column of a raw table, which may be text as written, into numbers or categories."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, Message, Option
from viewfuse.tables.notation import (
    NEVER_A_VALUE,
    decimal_mark,
    has_two_readings,
    is_missing,
    is_value,
    to_number,
)
from viewfuse.tables.table import CELLS_JUDGED, Table, as_text, composed


def categories_of(table: Table, column: int) -> np.ndarray:
    """A column of labels or annotation: numbers if they all are, else text with None."""
    if not table.is_text(column) and table.frame[column].dtype.kind != "b":
        numbers, unread = _parse(table, column)
        if not unread.any():
            if _says_true_or_false(table.column(column)[~np.isnan(numbers)]):
                return np.array(["False", "True", None])[np.nan_to_num(numbers, nan=2).astype(int)]
            whole = np.isfinite(numbers).all() and (numbers % 1 == 0).all()
            return numbers.astype(np.int64) if whole else numbers
    codes, words = pd.factorize(table.text(column))
    absent = [word.lower() in NEVER_A_VALUE or word in table.missing for word in words]
    return np.where(absent, None, words)[codes]


def columns_as_facts(table: Table, columns: Iterable[int], index: Any = None) -> pd.DataFrame:
    """These columns under their headers, each as `categories_of` gives it."""
    return pd.DataFrame({table.called(at): categories_of(table, at) for at in columns}, index)


def text_of(table: Table, column: int) -> Any:
    """The same, with the order of its categories if the file has declared one."""
    cells, dtype = categories_of(table, column), table.frame[column].dtype
    if not getattr(dtype, "ordered", False):
        return cells
    steps = pd.Index(composed([str(step).strip() for step in dtype.categories])).unique()
    # The later parts of a streamed file may have further categories.
    is_whole = (pd.isna(cells) | pd.Index(cells).isin(steps)).all()
    return pd.Categorical(cells, steps, ordered=True) if is_whole else cells


def _says_true_or_false(cells: pd.Series) -> bool:
    return len(cells) > 0 and all(str(cell).strip().lower() in ("true", "false") for cell in cells)


def numbers_of(table: Table, column: int) -> np.ndarray:
    """A column of measurements, or an error that points at the first cell that is not one."""
    numbers, unread = _parse(table, column)
    for row in np.flatnonzero(unread)[:1]:
        line, cell = next(table.column(column).iloc[row:].items())
        cell = str(cell).strip()
        problem = (
            f"{table.source}: column {table.called(column)!r} holds numbers, but "
            f"{table.row_called(row)} has {cell!r}. "
        )
        if table.from_frame:
            raise InputError(f"{problem}Replace it with a number, or with NaN if it is missing.")
        way_out: str = Message(
            "Correct it, or if it means that the value is missing, say ",
            Option("missing", cell),
            ".",
        )
        header = Message(" If it is a header, say ", Option("header", line), ".")
        cells = [
            text
            for value in table.frame.iloc[row : row + 1].to_numpy().flat
            if (text := as_text(value).strip())
        ]
        words = [text for text in cells if not is_value(text)]
        if row and len(set(words)) == len(cells) > 1:
            way_out = "If that line starts another table, give each a file of its own." + header
        raise InputError(problem, way_out, "" if row else header)
    return numbers


def marked_cells(table: Table, column: int) -> list[str]:
    """The first cells of a column that are written with a point or a comma."""
    cells = (
        cell.strip()
        for cell in table.column(column).to_numpy(dtype=object)
        if isinstance(cell, str)
    )
    return list(islice((cell for cell in cells if "," in cell or "." in cell), CELLS_JUDGED))


def _parse(table: Table, column: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of a column, and which of its cells are neither numbers nor missing."""
    cells = table.column(column)
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan), np.zeros(len(cells), dtype=bool)
    if table.decimal != "," and not table.missing:
        with suppress(TypeError, ValueError):
            return cells.to_numpy(dtype=object).astype(float), np.zeros(len(cells), dtype=bool)
    codes, distinct = pd.factorize(cells.to_numpy(dtype=object))
    # A long column can hold floats from the parts of the file that were plain numbers.
    written = {at: cell.strip() for at, cell in enumerate(distinct) if isinstance(cell, str)}
    decimal = _decimal(table, column)
    values, unread = distinct.copy(), np.zeros(len(distinct) + 1, dtype=bool)
    for at, cell in written.items():
        value = np.nan if is_missing(cell, table.missing) else to_number(cell, decimal)
        values[at], unread[at] = (np.nan, True) if value is None else (value, False)
    return np.append(values.astype(np.float64), np.nan)[codes], unread[codes]


def _decimal(table: Table, column: int) -> str:
    marked = marked_cells(table, column)
    decimal = decimal_mark(marked) or table.decimal
    for cell in marked if decimal is None else ():
        if "," in cell and has_two_readings(cell):
            raise two_readings(table.source, table.called(column), cell)
    return decimal or "."


def two_readings(source: str, column: str, cell: str) -> InputError:
    """The error for a number whose value depends on the decimal mark."""
    low, high = sorted(to_number(cell, mark) or 0.0 for mark in ".,")
    return InputError(
        f"{source}: {cell!r} in column {column!r} could be {low:g} or {high:g}, and no other cell "
        "shows which. Give the decimal mark: ",
        Option("decimal", "."),
        " or ",
        Option("decimal", ","),
        ".",
    )
