"""A table as it was read, before anything says which of its rows or columns are samples."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from viewfuse.blocks.stored import Stored
from viewfuse.errors import Message, Option
from viewfuse.tables.notation import is_missing, is_number
from viewfuse.tables.scales import has_labelled_ends

CELLS_JUDGED = 200
# More different words than this among numbers are no typing errors: all are codes, as of tickets.
_MAX_STRAY_WORDS = 15


class TableOnDisk(Protocol):
    """The rows of a table that stays in its file. Columns go by their position."""

    n_rows: int

    def column(self, at: int) -> np.ndarray:
        """Load one column."""

    def matrix(self, columns: Sequence[int], dtype: Any) -> Stored:
        """Some columns of numbers side by side, still on disk."""

    def turned(self, columns: Sequence[int], dtype: Any) -> Stored:
        """Some columns of numbers as the rows of a matrix, still on disk."""


@dataclass(eq=False)
class Table:
    """A parser fills it in. Each later step returns a new table, with less left in `frame`.

    Attributes
    ----------
    name, source : str
        The name of the view to be, and the file (and sheet) for messages.
    frame : DataFrame
        Indexed by line number and column position. A column holds numbers, or text as written.
    names : list of str or None
        The header, by column position.
    decimal : str or None
        The decimal mark, if the user gave it or the file proves it.
    missing : tuple of str
        The user's further spellings of a missing cell.
    blank : list of int
        Lines of bare separators: either padding, or samples that lack this view.
    ragged : list of int
        Lines with fewer cells than the header.
    indexed : bool
        Whether the file itself marks its first column as the row names.
    from_frame : bool
        Whether it was a data frame, for which there are no options to overrule a guess.
    measured : set of int
        Columns that must not be taken for the IDs.
    kept : frozenset of str
        The headers that the user or a fit has made features, and so are no IDs, dates or labels.
    disk : TableOnDisk or None
        The source of all rows if the table is streamed. `frame` then holds only the first ones.
    captions : dict
        By their line, the rows of words or labels that describe the columns, cell for cell.
    ids, id_name, id_number
        The row names, and the header and number of their column, once they are found.
    aliases : list of ndarray
        The columns that a format has merged into `ids`, such as symbols and accessions.
    ids_are_final : bool
        Whether `ids` name the rows even if those are features, and another column has symbols.
    identifiers : list of int
        Further columns of numbers that are IDs of some kind, and so no features.
    samples_in : {"rows", "columns"} or None
        Where the samples are, if the file's format says so.
    has_depth : bool or None
        False if the format shows that a row's total is no depth of sequencing.
    omits_zeros : bool
        Whether the format lists only the features that some sample has, as with mutations.
    facts : DataFrame or None
        What the file says about its samples beside the measurements, indexed by sample ID.
    notes, alerts : list of str
        Guesses to record, and guesses to warn of if the table becomes a view.
    """

    name: str
    source: str
    frame: pd.DataFrame
    names: list[str] | None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    blank: list[int] = field(default_factory=list)
    ragged: list[int] = field(default_factory=list)
    indexed: bool = False
    from_frame: bool = False
    measured: set[int] = field(default_factory=set)
    kept: frozenset[str] = frozenset()
    disk: TableOnDisk | None = None
    ids: np.ndarray | None = None
    id_name: str = ""
    id_number: str = "1"
    aliases: list[np.ndarray] = field(default_factory=list)
    ids_are_final: bool = False
    captions: dict[int, list[str]] = field(default_factory=dict)
    identifiers: list[int] = field(default_factory=list)
    samples_in: str | None = None
    omits_zeros: bool = False
    has_depth: bool | None = None
    facts: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)

    @property
    def n_rows(self) -> int:
        return len(self.frame) if self.disk is None else self.disk.n_rows

    @property
    def is_declared(self) -> bool:
        """Whether the format has said that all columns are measurements."""
        return self.measured.issuperset(self.frame.columns)

    def column(self, at: int, limit: int | None = None) -> pd.Series:
        """A column by line number, from the file if need be. `limit` asks for its first rows."""
        if self.disk is None or (limit or self.n_rows) <= len(self.frame):
            return self.frame[at].iloc[:limit]
        return pd.Series(self.disk.column(at), pd.RangeIndex(1, self.n_rows + 1)).iloc[:limit]

    def header(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def called(self, column: int) -> str:
        """How messages and options name a column."""
        return self.header(column) or str(column + 1)

    def row_called(self, row: int) -> str:
        """How messages name the row at this position."""
        line = self.frame.index[row] if self.disk is None else row + 1
        return f"{'row' if self.from_frame else 'line'} {line}"

    def way_out(self, id_column: str, for_frame: str) -> str:
        """How to overrule a guess about the IDs: by that option, or by changing the frame."""
        return for_frame if self.from_frame else Message("say ", Option("id_column", id_column))

    def find(self, wanted: str) -> int | None:
        """The column with this name, in any case, or else with this number."""
        for spell in (str, str.casefold):
            for column in self.frame.columns:
                if spell(self.header(column)) == spell(wanted):
                    return int(column)
        return int(wanted) - 1 if wanted.isdigit() and int(wanted) - 1 in self.frame else None

    def headers(self) -> np.ndarray | None:
        """The names of the columns that are left."""
        if self.names is None:
            return None
        return composed([self.called(column) for column in self.frame.columns])

    def written_columns(self) -> list[int]:
        """The columns that are still text as written, be it numbers or words."""
        return [column for column, dtype in self.frame.dtypes.items() if dtype.kind not in "biuf"]

    def text_columns(self) -> list[int]:
        """The columns that are mostly words, or identifiers."""
        words = [column for column in self.written_columns() if self.is_text(column)]
        return sorted({*words, *(column for column in self.identifiers if column in self.frame)})

    def is_text(self, column: int) -> bool:
        if self.frame[column].dtype.kind in "biuf":
            return False
        cells = self._some_cells(column)
        words = [cell for cell in cells if not is_number(cell)]
        codes = {word for word in words if word[0].isalpha()}
        if 2 * len(words) > len(cells) or len(codes) > _MAX_STRAY_WORDS:
            return True
        return len(set(words)) > 1 and has_labelled_ends(cells)

    def _some_cells(self, column: int) -> list[str]:
        """Filled cells from all along a column."""
        for step in (1 + len(self.frame) // CELLS_JUDGED, None):
            part = self.frame[column].iloc[::step] if step else self.column(column)
            cells = (str(value).strip() for value in part.dropna())
            if filled := [cell for cell in cells if not is_missing(cell, self.missing)]:
                return filled[:CELLS_JUDGED]
        return []

    def text(self, column: int) -> np.ndarray:
        """A column as stripped text, with "" for an empty cell."""
        return _as_texts(self.column(column))

    def filled_text(self, column: int, limit: int | None = None) -> np.ndarray:
        """The same without the blank rows, and up to `limit` cells."""
        cells = self.column(column, limit and limit + len(self.blank))
        return _as_texts(cells.drop(self.blank, errors="ignore").iloc[:limit])

    def without(self, columns: Collection[int]) -> Self:
        """The table less these columns."""
        frame = self.frame.copy(deep=False)
        for column in columns:
            del frame[column]  # unlike `drop`, this copies no values
        return replace(self, frame=frame)

    def without_lines(self, lines: Collection[int]) -> Self:
        """The table less the rows with these line numbers."""
        if not len(lines):
            return self
        keep = ~self.frame.index.isin(lines)
        return replace(
            self,
            frame=self.frame[keep],
            ids=None if self.ids is None else self.ids[keep],
            aliases=[names[keep] for names in self.aliases],
            blank=sorted(set(self.blank).difference(lines)),
        )

    def noting(self, *notes: str) -> Self:
        """The table with further guesses to record."""
        return replace(self, notes=[*self.notes, *notes])

    def alerting(self, *alerts: str) -> Self:
        """The table with further guesses to warn of."""
        return replace(self, alerts=[*self.alerts, *alerts])


def _as_texts(cells: pd.Series) -> np.ndarray:
    values = cells.to_numpy(dtype=object)
    if pd.api.types.infer_dtype(values, skipna=False) in ("string", "integer"):
        return composed([str(value).strip() for value in values])
    return composed([as_text(value).strip() for value in values])


def composed(cells: list[str]) -> np.ndarray:
    """Text with accents in one form: macOS stores them as separate characters."""
    if not "".join(cells).isascii():
        cells = [unicodedata.normalize("NFC", cell) for cell in cells]
    return np.array(cells, dtype=object)


def as_text(value: object) -> str:
    """A cell as text, whatever type it was read as."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)


def is_empty(cells: pd.Series | pd.DataFrame) -> np.ndarray:
    """Which cells hold nothing."""
    values = cells.to_numpy()
    empty = pd.isna(values)
    if values.dtype == object:
        empty[~empty] = values[~empty] == ""
    return empty
