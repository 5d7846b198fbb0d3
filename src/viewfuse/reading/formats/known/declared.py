"""What a known format says of a file, and the table that follows from it."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pandas as pd

from viewfuse.errors import InputError
from viewfuse.limits import MAX_ITEMS, damaged
from viewfuse.reading.formats.text.body import RowParser
from viewfuse.reading.formats.text.dialect import Row, Text, records
from viewfuse.reading.formats.text.header import Layout
from viewfuse.reading.layout.feature_names import merged_names
from viewfuse.tables.notation import bare
from viewfuse.tables.parsing import columns_as_facts
from viewfuse.tables.table import Table, is_empty

# The first cells of a header, among which a format has the columns that it names.
CELLS_SEARCHED = 300
_ROWS_JUDGED = 50
_TOOL_ENDING = re.compile(
    r"(?i)(\.(txt|tsv|csv|tab|gz|sf|results)|[._-]?ReadsPerGene\.out|(^|[._-])(rna_seq\.\w*star_gene_counts"
    r"|htseq|(feature|gene_?|read_?|raw_?)?counts?|metaphlan\d?|profiled?(_metagenome)?|bugs_list"
    r"|quant|abundance|genes|isoforms))$"
)


@dataclass
class Head:
    """The first rows of a text, with its header and the place of that, which is -1 for none."""

    text: Text
    separator: str
    rows: list[Row]
    line: int = -1
    header: Row = field(default_factory=list)

    def row(self, at: int) -> Row:
        """A row, with one empty cell if it is blank or beyond the head."""
        return (self.rows[at] if 0 <= at < len(self.rows) else None) or [""]

    def below(self, n: int = 1) -> Row:
        """The row so far below the header."""
        return self.row(self.line + n)

    def at(self, line: int, header: Row | None = None) -> "Head":
        """The same with its header elsewhere, or with other names."""
        return replace(self, line=line, header=self.row(line) if header is None else header)

    def named(self, *names: str) -> list[int]:
        """The columns with these names, whatever their case and punctuation, in that order."""
        cells = [bare(cell) for cell in self.header[:CELLS_SEARCHED]]
        return [cells.index(name) for name in map(bare, names) if name in cells]

    def places(self, *patterns: str) -> list[int]:
        """The columns whose names match, in any case, in the order of the patterns."""
        matchers = [re.compile(pattern, re.IGNORECASE).fullmatch for pattern in patterns]
        return [at for match in matchers for at, name in enumerate(self.header) if match(name)]

    def all_but(self, *others: int) -> list[int]:
        """The places of the other columns."""
        return sorted(set(range(len(self.header))).difference(others))

    def onward(self, start: int) -> Iterator[Row]:
        """The rows from this place on, read anew: a preamble may be longer than the head."""
        with self.text.open() as stream:
            yield from islice(records(stream, self.separator), start, MAX_ITEMS)

    def damaged(self, what: str, cause: str) -> InputError:
        return damaged(self.text.path, what, cause)


@dataclass(eq=False)
class FactTable(Table):
    """Facts about samples, which are no view while there is any other."""

    keys: list[int] = field(default_factory=list)  # what may name the samples, the likeliest first
    refusal: str | None = None  # why it cannot be a view even then


@dataclass(eq=False)
class OneSample(Table):
    """The values of one sample, to be joined with the other files of its assay into a view."""

    assay: str = ""
    sample: str = ""


@dataclass
class Declared:
    """The layout of a file. Columns go by their place, from 0."""

    what: str  # the format, for messages: "a GCT file"
    head: Head
    names: Sequence[int] = (0,)  # what names the rows; where one is blank or repeats, the next
    values: Sequence[int] = ()  # the measurements; all other columns are dropped
    samples_in: str = "columns"
    skip: int = 0  # the rows between the header and the data
    text: Sequence[int] = ()  # further columns to keep as written
    facts: Sequence[int] = ()  # the columns that describe the samples, if these are the rows
    missing: tuple[str, ...] = ()  # the format's spellings of a missing cell
    end: str | None = None  # the line that must follow the last row
    # Does what else the format asks for while all columns are there. It may return a FactTable.
    edit: Callable[[Table], Table] | None = None
    pivots: bool = False  # whether `edit` builds a new table, with the names in its first column
    assay: str | None = None  # the view's name, if a file with one column of values is one sample


def of_facts(what: str, head: Head, keys: list[int], missing: tuple[str, ...] = ()) -> Declared:
    """The declaration of a table with a row of facts for each sample."""
    return Declared(
        what, head, keys, missing=missing, edit=lambda table: FactTable(**vars(table), keys=keys)
    )


def fact_table(
    name: str, source: str, cells: Mapping[str, Sequence[str]], missing: tuple[str, ...] = ()
) -> FactTable:
    """A table of these columns of text. The first names the samples."""
    frame = pd.DataFrame(dict(enumerate(cells.values())), dtype=object)
    return FactTable(name, source, frame, list(cells), ".", missing, keys=[0])


def facts_by(table: Table, key: int, columns: Sequence[int] | None = None) -> pd.DataFrame:
    """Some columns, by default all others, as numbers or words by the IDs in column `key`."""
    columns = [at for at in table.frame.columns if at != key] if columns is None else columns
    ids = table.text(key)
    return columns_as_facts(table, columns, ids)[ids != ""].dropna(axis=1, how="all")


def read_declared(
    declared: Declared, decimal: str | None, missing: tuple[str, ...], id_column: str | None
) -> Table:
    """Parse the rows of a file whose layout is known. The other arguments are the user's."""
    head, start = declared.head, declared.head.line + 1 + declared.skip
    body = [row for row in islice(head.onward(start), _ROWS_JUDGED) if any(row)]
    if not body:
        raise head.damaged(declared.what, "it has no rows of data")
    # These formats write decimal points, but a spreadsheet may have saved the file again.
    cells = [row[at] for at in declared.values[:_ROWS_JUDGED] for row in body if at < len(row)]
    marked = head.separator == ";" or any("," in cell or cell.count(".") > 1 for cell in cells)
    decimal = decimal or (None if marked or declared.assay == "counts" else ".")
    layout = Layout(head.header, start, end=declared.end)
    parser = RowParser(head.text, head.separator, layout, body, (*missing, *declared.missing))
    parser.written.update(declared.names, declared.text)
    return shape_table(parser.table(decimal, id_column), declared, id_column)


def shape_table(table: Table, declared: Declared, id_column: str | None) -> Table:
    """Reduce a parsed table to named rows of measurements. `id_column` is the user's option."""
    table = table.noting(f"{table.source} was read as {declared.what}.").without_lines(table.blank)
    if table.ragged and declared.values and declared.values[-1] in table.frame:
        # Cells that are left out beyond the last measurement do no harm.
        gaps = set(table.frame.index[is_empty(table.frame[declared.values[-1]])])
        table.ragged = [line for line in table.ragged if line in gaps]
    table = declared.edit(table) if declared.edit else table
    if isinstance(table, FactTable):
        return table
    if declared.pivots:
        declared = replace(declared, names=[0], values=table.frame.columns[1:].tolist())
    values = [at for at in declared.values if at in table.frame]
    if not values:
        raise InputError(
            f"{table.source} is {declared.what} without a column of measurements. "
            "Save or download it again."
        )
    table.ragged = table.frame.index.intersection(table.ragged).tolist()
    table.samples_in = declared.samples_in
    chosen = None if id_column is None else table.find(id_column)
    if declared.facts:
        key = declared.names[0] if chosen is None else chosen
        about = sorted({*declared.facts, *declared.names}.intersection(table.frame) - {key})
        table.facts = facts_by(table, key, about)
    if id_column is None:
        table.aliases = [table.text(at) for at in declared.names if at in table.frame]
        table.ids, table.id_name = _row_names(table, declared), table.header(declared.names[0])
    elif chosen is not None:
        values = sorted({chosen, *values})
    table.frame = table.frame[values]
    table.measured.update(values)
    if declared.assay is None or id_column is not None or len(values) > 1:
        return table
    # Hundreds of files then share one copy of each name.
    table.ids = np.array([*map(sys.intern, table.ids)], dtype=object)  # type: ignore[arg-type]
    table.frame, table.aliases = table.frame.copy(), []
    return OneSample(**vars(table), assay=declared.assay, sample=_sample_name(declared.head.text))


def _sample_name(text: Text) -> str:
    """A file's name without the tool's ending, or else its folder's. A sheet has its own."""
    if text.source != str(text.path):
        return text.name
    return without_ending(text.path.name) or text.path.resolve().parent.name


def without_ending(name: str) -> str:
    """The name of a file without what a tool adds to the sample's."""
    while (shorter := _TOOL_ENDING.sub("", name)) != name:
        name = shorter
    return name


def _row_names(table: Table, declared: Declared) -> np.ndarray:
    names = merged_names(table.aliases, table)
    for row in np.flatnonzero(names == "") if declared.samples_in == "rows" else ():
        names[row] = table.row_called(int(row))
    return names
