"""Which column of a table holds the sample IDs.

A column whose values recur as the IDs of another table comes first. Otherwise words are IDs if they
lead the table or all differ. Numbers are IDs by their header, by leading zeros, or as an index that
has few gaps, and never for being sorted. The row numbers that R and pandas write are IDs only if
the other tables agree.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, Message, Option, examples
from viewfuse.tables.notation import is_padded, is_whole
from viewfuse.tables.prose import words_per_cell
from viewfuse.tables.shared_names import overlap, overlap_needed
from viewfuse.tables.table import Table
from viewfuse.tables.vocabulary import (
    DATE,
    FEATURE_CORNER,
    FEATURE_ID_HEADER,
    ID_HEADER,
    KEY_HEADER,
    ROW_NUMBER_HEADER,
    SURE_ID_HEADER,
)

# IDs are sought among this many of the first columns, unless a header announces them.
COLUMNS_SEARCHED = 20
_CELLS_JUDGED = 5000
# IDs may have a few repeats, which then get an error of their own.
MOSTLY_DISTINCT = 0.9
# Names of samples can have several words, but cells of this many are sentences.
_SENTENCE_WORDS = 6
# Fewer measurements than this may all differ, or lie close together, by chance.
_MIN_ROWS = 20
# An index that was filtered still fills this share of its range. Measurements would repeat.
_MIN_INDEX_DENSITY = 0.3
# Whole numbers that all have the same number of digits, and this many, look like record numbers.
_CODE_DIGITS = 7


class Candidate:
    """A column that could name the rows. `cells` leaves out the blank rows."""

    def __init__(self, table: Table, column: int) -> None:
        self.table, self.column, self.header = table, column, table.header(column)
        self.head = table.filled_text(column, _CELLS_JUDGED)
        some = [cell for cell in self.head[:200] if cell]
        self.whole = bool(some) and all(map(is_whole, some))
        self.text = not self.whole and table.is_text(column)
        self.distinct = len(set(self.head)) / max(len(self.head), 1)
        self.named = ID_HEADER.fullmatch(self.header) is not None
        self.first = column == table.frame.columns[0]
        blank = table.names is not None and self.header.lower() in ("", "unnamed: 0")
        self.unnamed = self.first and (blank or table.indexed)

    @cached_property
    def cells(self) -> np.ndarray:
        return self.table.filled_text(self.column)

    @cached_property
    def counts_rows(self) -> bool:
        """Whether these are row numbers as R and pandas write them."""
        if not self.unnamed and not (self.first and ROW_NUMBER_HEADER.fullmatch(self.header)):
            return False
        start = self.cells[0]
        return start in ("0", "1") and all(
            cell == str(number) for number, cell in enumerate(self.cells, int(start))
        )

    def shared_with(self, ids: Collection[str]) -> float:
        return overlap(self.cells, ids) if self.distinct > MOSTLY_DISTINCT else 0.0


def candidates_in(table: Table) -> list[Candidate]:
    """The columns of words or whole numbers that are placed or headed as IDs are."""
    columns = table.frame.columns
    if len(columns) < 2 or not table.n_rows:
        return []
    named = [at for at, name in enumerate(table.names or ()) if ID_HEADER.fullmatch(name)]
    ends = [at for at in columns[[0, -1]] if table.frame[at].dtype.kind in "iu"]
    head = table.frame.iloc[:_CELLS_JUDGED, :COLUMNS_SEARCHED].select_dtypes("integer")
    places = {
        *ends,
        *columns[: int(table.indexed)],
        *(at for at in head if len(head) >= 15 and table.names and head[at].is_unique),
        *table.written_columns()[:COLUMNS_SEARCHED],
        *(at for at in named[:COLUMNS_SEARCHED] if at in columns),
    }
    places = {at for at in places - table.measured if table.header(at) not in table.kept}
    found = [Candidate(table, column) for column in sorted(places)]
    return [c for c in found if c.whole or c.text or c.unnamed or _has_dotted_ids(c)]


def _has_dotted_ids(candidate: Candidate) -> bool:
    """IDs such as 3.1 and 3.10. Further right, "patient" may head a measurement."""
    placed = candidate.column == 0 or candidate.header.lower().endswith("id")
    return placed and SURE_ID_HEADER.fullmatch(candidate.header) is not None


def choose_ids(
    tables: Sequence[Table], given: Sequence[str | None], known: Sequence[np.ndarray]
) -> list[Candidate | None]:
    """The ID column of each table, if it has one.

    `given` has the `id_column` option of each table, and `known` the IDs of the other views.
    """
    options = list(zip(tables, given, strict=True))
    found = [candidates_in(table) if option is None else [] for table, option in options]
    chosen = [
        _evident(some) if option is None else _given(table, option)
        for (table, option), some in zip(options, found, strict=True)
    ]
    known = [*known, *(table.ids for table in tables if table.ids is not None)]
    guessed = [at for at, option in enumerate(given) if option is None]

    def others(at: int) -> list[np.ndarray]:
        columns = (c for place, c in enumerate(chosen) if place != at and c is not None)
        return [*known, *(c.cells for c in columns if not c.counts_rows or c.table in fixed)]

    fixed = [table for table, option in options if option is not None]
    for at in guessed:
        theirs = [c for place, some in enumerate(found) if place != at for c in some]
        chosen[at] = _shared(chosen[at], found[at], others(at), theirs) or _index(found[at])
    counters = {at: c for at in guessed if (c := chosen[at]) is not None and c.counts_rows}
    agreed = {at for at, c in counters.items() if _agree(c, others(at), [*counters.values()])}
    return [None if at in counters.keys() - agreed else c for at, c in enumerate(chosen)]


def _given(table: Table, option: str) -> Candidate | None:
    if option.lower() == "none":
        return None
    if (column := table.find(option)) is None:
        raise InputError(
            f"{table.source} has no column {option!r} for ",
            Option("id_column", option),
            f". Its columns are {examples(map(table.called, table.frame.columns), 8)}.",
        )
    return Candidate(table, column)


def _evident(found: list[Candidate]) -> Candidate | None:
    """The ID column, if its own table shows it. The rules go from the surest down."""
    if not found:
        return None
    start, end = found[0].table.frame.columns[[0, -1]]
    index = next((c for c in found if (c.unnamed and c.distinct > 0.5) or c.counts_rows), None)
    leading = [c for c in found if c.first or (index is not None and c.column == start + 1)]
    announced = [
        c
        for c in found
        if c.named and not c.unnamed and c.distinct > MOSTLY_DISTINCT
        if c.text or c.column in (start, end) or SURE_ID_HEADER.fullmatch(c.header)
    ]
    ranked = (
        *([index] if index is not None and not index.whole else []),
        *announced,
        *filter(_leads_as_ids, leading),
        *([] if index is None else [index]),
        *filter(_may_stand_anywhere, found),
    )
    return next(iter(ranked), None)


def _leads_as_ids(c: Candidate) -> bool:
    # Several probes can measure one gene.
    of_features = (FEATURE_CORNER if c.text else FEATURE_ID_HEADER).fullmatch(c.header)
    if of_features and c.distinct > 0.3 and len(c.head) > _MIN_ROWS:
        return True
    if c.text:
        return c.distinct > 0.6 and not are_sentences(c.head)
    is_padded_code = c.distinct > MOSTLY_DISTINCT and any(map(is_padded, c.head))
    return c.whole and (
        is_padded_code or (c.distinct == 1 and bool(KEY_HEADER.fullmatch(c.header)))
    )


def _may_stand_anywhere(c: Candidate) -> bool:
    # Many repeats are duplicate IDs and get that error; only a few values are a batch.
    if c.named and c.first and (c.distinct > 0.3 or c.header.lower() == "id"):
        return True
    is_code = c.text and not DATE.fullmatch(c.head[0]) and c.head[0].count(" ") < 2
    return is_code and c.distinct == 1 and len(c.head) > 5


def are_sentences(cells: np.ndarray) -> bool:
    """Whether cells that all differ are too long to be names."""
    return words_per_cell(cells) >= _SENTENCE_WORDS


def _shared(
    own: Candidate | None, found: list[Candidate], ids: list[np.ndarray], theirs: list[Candidate]
) -> Candidate | None:
    """A column that other tables repeat, in place of a table's `own` choice that they do not.

    `ids` are the IDs of the other tables so far, and `theirs` all their candidates.
    """
    firm = None if own is None or (own.whole and (own.unnamed or own.counts_rows)) else own
    if firm is not None and any(map(firm.shared_with, ids)):
        return own
    numbering = [c for c in found if c.unnamed or ROW_NUMBER_HEADER.fullmatch(c.header)]
    for c in [*(c for c in found if c not in numbering), *(numbering if own is None else ())]:
        # Beside IDs that are evident, whole numbers that recur may be a measurement.
        if c is own or len(c.head) < 5 or (firm is not None and not (c.text or c.named)):
            continue
        twins = [
            other.cells
            for other in (theirs if firm is None else ())
            if other.header == c.header != "" or (own is None and other.column == 0)
            if other.distinct > MOSTLY_DISTINCT
        ]
        shares = (c.shared_with(some) for some in [*ids, *twins])
        if (c.distinct == 1 or len(c.head) > 30) and any(
            s > overlap_needed(c.head) for s in shares
        ):
            return c
    return own


def _index(found: list[Candidate]) -> Candidate | None:
    """Numbers that count the samples: a first column with few gaps, or any that goes up by one."""
    for c in found:
        if not c.whole or c.distinct < 1 or len(c.head) < (4 if c.first else 10):
            continue
        numbers = pd.to_numeric(c.cells, errors="coerce").astype(np.float64)
        density = len(numbers) / (np.ptp(numbers) + 1)
        fills = density >= (1 if len(numbers) < _MIN_ROWS else _MIN_INDEX_DENSITY)
        if (c.first and fills and numbers.min() >= 0) or (np.diff(numbers) == 1).all():
            return c
    return None


def _agree(numbers: Candidate, ids: Sequence[np.ndarray], counters: list[Candidate]) -> bool:
    """R counts rows from 1 and pandas from 0, so such numbers are IDs only if others agree."""
    if ids:
        return any(numbers.shared_with(some) == 1 for some in ids)
    return bool(counters) and all(np.array_equal(c.cells, numbers.cells) for c in counters)


def with_ids(table: Table, chosen: Candidate | None, *, guessed: bool = True) -> Table:
    """The table with its ID column as `ids`, and a note if that was `guessed`.

    Features may lack a name, so `require_ids` follows once the rows are known to be samples.
    """
    if chosen is None:
        return _without_ids(table) if guessed else table
    name, column = table.called(chosen.column), chosen.column
    table = table.without_lines(table.blank)
    _check_one_table(table, column, chosen.cells)
    table = replace(
        table.without([column]),
        ids=_as_written(chosen.cells),
        id_name=chosen.header,
        id_number=str(column + 1),
    )
    if not guessed:
        return table
    if chosen.whole and _index([chosen]) and not _evident([chosen]):
        table = table.alerting(
            f"{table.source}: the whole numbers in column {name!r} were taken for sample IDs. If "
            "they are measurements, " + table.way_out("none", "store them as floats") + "."
        )
    note = f"{table.source}: column {name!r} names the rows. To choose another, say "
    return table.noting(Message(note, Option("id_column", "NAME"), "."))


def _without_ids(table: Table) -> Table:
    """Set aside the row numbers, and speak of a first column that might be IDs after all."""
    first = next(iter(candidates_in(table)), None)
    if first is None or not first.first or not first.whole or first.distinct < 1:
        return table
    if first.counts_rows:
        note = f"{table.source}: set aside the row numbers in the first column."
        return table.without([first.column]).noting(note)
    if len(first.head) < _MIN_ROWS or ROW_NUMBER_HEADER.fullmatch(first.header):
        return table
    name, digits = table.called(first.column), set(map(len, first.head))
    is_rounded = all(cell.endswith("0") for cell in first.head)
    if len(digits) == 1 and min(digits) >= _CODE_DIGITS and not (is_rounded or table.from_frame):
        raise InputError(
            f"{table.source}: column {name!r} ({examples(first.head)}) may hold sample IDs or "
            "measurements. Say ",
            Option("id_column", name),
            " or ",
            Option("id_column", "none"),
            ".",
        )
    return table.alerting(
        f"{table.source}: the whole numbers in column {name!r} all differ, and were taken for "
        "measurements. If they are sample IDs, " + table.way_out(name, "make them the index") + "."
    )


def _as_written(ids: np.ndarray) -> np.ndarray:
    """IDs without the marks that keep Excel from dropping zeros, and without a float's ".0"."""
    if all(name.startswith('="') for name in ids):
        ids = np.array([name[1:] for name in ids], dtype=object)
    if all(len(name) > 2 and name[0] == name[-1] and name[0] in "\"'" for name in ids):
        return np.array([name[1:-1] for name in ids], dtype=object)
    if all(name.endswith(".0") and is_whole(name) for name in ids):
        return np.array([name[:-2] for name in ids], dtype=object)
    return ids


def _check_one_table(table: Table, column: int, ids: np.ndarray) -> None:
    """Tables that were pasted side by side must list their samples in one order."""
    header = table.header(column)
    twins = [at for at, name in enumerate(table.names or ()) if name == header != ""]
    for at in (at for at in twins if at != column and at in table.frame):
        for row in np.flatnonzero(table.text(at) != ids)[:1]:
            raise InputError(
                f"{table.source}: columns {column + 1} and {at + 1} are both headed {header!r}, "
                f"and differ in {table.row_called(row)}. If these are tables side by side, "
                "give each a sheet or file of its own. Otherwise rename one of the columns."
            )


def require_ids(table: Table, more_advice: str = "") -> None:
    """Refuse a sample without an ID."""
    for row in () if table.ids is None else np.flatnonzero(table.ids == "")[:1]:
        raise InputError(
            f"{table.source}: {table.row_called(row)} has no ID in column "
            f"{table.id_name or table.id_number!r}. Fill it in, remove the row, or ",
            table.way_out("none", "drop the column"),
            ".",
            more_advice,
        )


def with_matching_ids(table: Table, given: str | None, known: Sequence[np.ndarray]) -> Table:
    """Find the IDs of a table of labels or metadata, whose numbers are no features."""
    found = candidates_in(table)
    best = _best_match(found, known) or _evident(found) if given is None else _given(table, given)
    if best is None and given is None:
        best = next((c for c in found if c.first and c.distinct == 1), None)
    table = with_ids(table, best, guessed=False)
    if given is None and best is not None and best.counts_rows and not _agree(best, known, []):
        return replace(table, ids=None)
    require_ids(table)
    return table


def matching_column(table: Table, ids: np.ndarray) -> int | None:
    """The column of a frame of metadata, wherever it stands, that mostly lists these samples."""
    columns = table.frame.columns if table.frame.shape[1] > 1 and table.n_rows else ()
    best = _best_match([Candidate(table, at) for at in columns], [ids], share=0.5)
    return None if best is None else best.column


def _best_match(
    found: list[Candidate], known: Sequence[np.ndarray], share: float = 0.0
) -> Candidate | None:
    shares = {c: max(map(c.shared_with, known), default=0.0) for c in found}
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best is not None and shares[best] > share else None
