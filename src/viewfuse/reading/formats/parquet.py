"""Parquet tables, loaded or left on disk. A column of equally long lists is one for each place."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viewfuse.blocks.storage import Sliced, dense_edges
from viewfuse.blocks.stored import Stored
from viewfuse.errors import InputError
from viewfuse.limits import Watched, reading
from viewfuse.reading.formats.parquet_parts import WHAT, Parts
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.table import Table

# With fewer columns of numbers than this, a file is as likely to hold labels, and is small.
_MIN_COLUMNS = 3
# The first rows of a streamed file are loaded, to judge its columns by.
_MIN_ROWS_JUDGED = 200
_MAX_ROWS_JUDGED = 5000
_CELLS_JUDGED = 1 << 20


def read_parquet(path: Path, name: str, options: ReadOptions, notes: list[str]) -> list[Table]:
    """Load a Parquet file or data set."""
    with reading(path, WHAT):
        parts = Parts(path)
        parts.check_size()
        return [_Columns(path, parts, options).table(name, parts.read())]


def stream_parquet(path: Path, name: str, options: ReadOptions) -> Table | None:
    """The same table with only its first rows in memory. None for a narrow one."""
    with reading(path, WHAT):
        columns = _Columns(path, Parts(path), options)
        n_rows = np.clip(_CELLS_JUDGED // len(columns.slots), _MIN_ROWS_JUDGED, _MAX_ROWS_JUDGED)
        table = columns.table(name, columns.parts.read(n_rows=int(n_rows)))
    # Streaming asks for columns by name.
    is_ambiguous = len(set(columns.names)) < len(columns.names)
    if is_ambiguous or len(columns.slots) - len(table.written_columns()) < _MIN_COLUMNS:
        return None
    table.disk = columns
    return table


class _Slot(NamedTuple):
    """A column of the table: a `place` in the lists of a field, or with place 0 the field itself.

    `field` is None for an index that pandas stored as a range.
    """

    title: str
    field: int | None
    place: int = 0


class _Columns:
    """The columns of one table, with pandas' index first. It holds no open file."""

    def __init__(self, path: Path, parts: Parts, options: ReadOptions) -> None:
        schema, self.parts = parts.schema, parts
        self.source, self.path = str(path), path.resolve()
        self.names, self.n_rows = schema.names, parts.n_rows
        if not self.n_rows or not self.names:
            raise InputError(f"{path} has no rows of data. Save or download it again.")
        self.missing = tuple(options.missing or ())
        codes = pd.to_numeric(pd.Series(self.missing, dtype=object), errors="coerce")
        self.codes = codes.dropna().to_numpy()
        self.widths = [_list_width(parts, column) for column in schema]

        self.slots: list[_Slot] = []
        self.range, hidden = (0, 1), []
        levels = (schema.pandas_metadata or {}).get("index_columns", [])
        # pandas' description outlives the removal of columns and rows by other programs.
        levels = [level for level in levels if not isinstance(level, str) or level in self.names]
        for index in levels[:1]:
            if isinstance(index, str):
                hidden.append(self.names.index(index))
                title = "" if index.startswith(("__index", "__null_dask")) else index
                # Each partition may number its own rows from 0.
                if title or len(levels) > 1 or not parts.restarts(index):
                    self.slots.append(_Slot(title, hidden[0]))
            elif parts.continues(index) and (
                index["name"] or (index["start"], index["step"]) != self.range
            ):
                self.slots.append(_Slot(index["name"] or "", None))
                self.range = index["start"], index["step"]
        self.indexed = bool(self.slots)
        self.keys = {self.names.index(name) for name in (*levels[1:], *parts.keys[0])}
        for at, (name, width) in enumerate(zip(self.names, self.widths, strict=True)):
            if width:
                self.slots += [_Slot(f"{name.strip()}:{n}", at, n) for n in range(width)]
            elif at not in hidden:
                self.slots.append(_Slot(name.strip(), at))

    def table(self, name: str, rows: Any) -> Table:
        """The table of the file's first rows, or of all."""
        blocks = [self.cells(at, column) for at, column in enumerate(rows.columns)]
        columns = (
            self._index(len(rows)) if slot.field is None else blocks[slot.field][:, slot.place]
            for slot in self.slots
        )
        frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(1, len(rows) + 1))
        for at, slot in enumerate(self.slots):
            if slot.field is not None and getattr(rows[slot.field].type, "ordered", False):
                frame[at] = _in_order(frame[at], rows[slot.field])
        titles = [slot.title for slot in self.slots]
        table = Table(name, self.source, frame, titles, missing=self.missing, indexed=self.indexed)
        # The keys of partitions and the further levels of an index measure nothing.
        table.identifiers += [at for at, slot in enumerate(self.slots) if slot.field in self.keys]
        if len(self.parts.files) > 1:
            table.notes.append(f"{self.source}: its {len(self.parts.files):,} partitions are rows.")
        return table

    def column(self, at: int) -> np.ndarray:
        slot = self.slots[at]
        if slot.field is None:
            return self._index(self.n_rows)
        with reading(self.path, WHAT):
            name = self.names[slot.field]
            return self.cells(slot.field, self.parts.read([name])[name])[:, slot.place]

    def matrix(self, columns: Sequence[int], dtype: Any) -> Stored:
        edges = dense_edges(self.n_rows, len(columns))
        rows = _Rows(self, [self.slots[at] for at in columns], dtype, max(int(edges[1]) // 4, 1))
        return Sliced(Watched(rows, self.path, WHAT), edges)

    def turned(self, columns: Sequence[int], dtype: Any) -> Stored:
        rows = _TurnedRows(self, [self.slots[at] for at in columns], dtype)
        return Sliced(Watched(rows, self.path, WHAT), dense_edges(len(columns), self.n_rows))

    def fields(self, slots: list[_Slot]) -> list[str]:
        """The names of the fields that hold these columns."""
        wanted = {slot.field for slot in slots}
        return [name for at, name in enumerate(self.names) if at in wanted]

    def cells(self, at: int, column: Any) -> np.ndarray:
        """Rows of the field `at` as numbers or text, with a column for each of its slots."""
        if not self.widths[at]:
            block = _plain(column)[:, None]
        else:
            from pyarrow.compute import list_flatten, list_value_length

            known = column.drop_null()
            if (np.asarray(list_value_length(known)) != self.widths[at]).any():
                raise InputError(
                    f"{self.source}: the lists in column {self.names[at]!r} must all have the "
                    "same length."
                )
            block = _plain(list_flatten(known)).reshape(-1, self.widths[at])
            if column.null_count:
                dtype = np.float32 if block.dtype == np.float32 else np.float64
                filled, block = block, np.full((len(column), self.widths[at]), np.nan, dtype)
                block[np.asarray(column.is_valid())] = filled
        if (
            len(self.codes)
            and block.dtype != object
            and (coded := np.isin(block, self.codes)).any()
        ):
            return np.where(coded, np.nan, block)
        return block

    def _index(self, n_rows: int) -> np.ndarray:
        return self.range[0] + self.range[1] * np.arange(n_rows)

    def numbers(self, slots: list[_Slot], batch: Any, first_row: int, dtype: Any) -> np.ndarray:
        """Some columns of a batch of rows, side by side."""
        blocks = {
            at: self.cells(at, batch[self.names[at]]).T
            for at in {slot.field for slot in slots}
            if at is not None
        }
        columns = [
            self._index(len(batch)) + first_row * self.range[1]
            if slot.field is None
            else blocks[slot.field][slot.place]
            for slot in slots
        ]
        return np.array(columns, dtype).T


def _list_width(parts: Parts, column: Any) -> int:
    """The length of a field's first list of numbers; 0 if it holds anything else."""
    from pyarrow import types

    kinds = (types.is_list, types.is_large_list, types.is_fixed_size_list)
    numbers = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)
    if not any(is_kind(column.type) for is_kind in kinds):
        return 0
    if not any(is_kind(column.type.value_type) for is_kind in numbers):
        return 0
    lists = (batch[0].drop_null() for batch in parts.batches(1024, [column.name]))
    return next((len(known[0]) for known in lists if len(known)), 0)


def _in_order(cells: pd.Series, column: Any) -> Any:
    """Words with the order that their dictionary declares. Numbers have their own."""
    if cells.dtype.kind in "biuf":
        return cells
    steps = _plain(column.unify_dictionaries().chunk(0).dictionary)
    return pd.Categorical(cells, steps, ordered=True)


def _plain(column: Any) -> np.ndarray:
    """Numbers as they are. Dates and the like take the way of text."""
    if hasattr(column.type, "index_type"):
        column = column.cast(column.type.value_type)
    if hasattr(column.type, "scale"):
        # By way of their digits, decimals become the nearest floats. Long whole ones may be IDs.
        is_whole, column = column.type.scale == 0, column.cast("string")
        with suppress(ValueError):
            column = column.cast("int64" if is_whole else "float64")
    if column.type in ("binary", "large_binary"):  # text that its writer did not mark as such
        with suppress(ValueError):
            column = column.cast("large_string")
    if column.type == "bool" and column.null_count:
        column = column.cast("float64")
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        return values
    return pd.Series(values, dtype=object).map(str, na_action="ignore").to_numpy(dtype=object)


@dataclass
class _Rows:
    """Reads a range of rows when it is sliced.

    Parquet can only be entered at a row group, so the place of the last read is kept.
    """

    columns: _Columns
    slots: list[_Slot]
    dtype: Any
    batch_rows: int
    _cursor: tuple[int, Any, Iterator[Any]] | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cursor": None}

    def __getitem__(self, rows: slice) -> np.ndarray:
        cursor, self._cursor = self._cursor, None
        if cursor is None or not 0 <= rows.start - cursor[0] <= 4 * self.batch_rows:
            cursor = self._enter(rows.start)
        first, batch, batches = cursor
        block = np.empty((rows.stop - rows.start, len(self.slots)), self.dtype)
        while True:
            start, stop = max(rows.start, first), min(rows.stop, first + len(batch))
            if start < stop:
                part = batch.slice(start - first, stop - start)
                numbers = self.columns.numbers(self.slots, part, start, self.dtype)
                block[start - rows.start : stop - rows.start] = numbers
            if stop == rows.stop:
                self._cursor = first, batch, batches
                return block
            first, batch = first + len(batch), next(batches)

    def _enter(self, row: int) -> tuple[int, Any, Iterator[Any]]:
        parts = self.columns.parts
        group = int(np.searchsorted(parts.starts, row, "right")) - 1
        batches = parts.batches(self.batch_rows, self.columns.fields(self.slots), group)
        return int(parts.starts[group]), next(batches), batches


@dataclass(frozen=True)
class _TurnedRows:
    """Reads a range of columns, as rows, when it is sliced."""

    columns: _Columns
    slots: list[_Slot]
    dtype: Any

    def __getitem__(self, rows: slice) -> np.ndarray:
        slots = self.slots[rows]
        found = self.columns.parts.read(self.columns.fields(slots))
        return self.columns.numbers(slots, found, 0, self.dtype).T
