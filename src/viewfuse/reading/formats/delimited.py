"""CSV, TSV and other delimited text.

The first lines are studied in Python, unless a known format declares their layout, and then pandas
parses the rest in one pass. Only the columns that it could not parse are looked at again.
"""

import csv
import io
import re
from itertools import islice
from pathlib import Path
from typing import IO

from viewfuse.errors import InputError, Message, Option
from viewfuse.limits import open_unpacked, reading
from viewfuse.reading.formats.known.declared import Head, read_declared, shape_table
from viewfuse.reading.formats.known.gene_counts import htseq
from viewfuse.reading.formats.known.signatures import recognise
from viewfuse.reading.formats.text.body import RowParser
from viewfuse.reading.formats.text.dialect import SPACE, Text, encoding_of, find_separator, records
from viewfuse.reading.formats.text.header import find_layout
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.tables.table import Table

_HEAD_LINES = range(12, 1000)
_HEAD_CHARACTERS = 200_000
# How text starts that would pass for a table of words.
_NO_TABLES = {
    r"(?i)<(!doctype|html|\?xml)": "a web page or XML. Download the table itself, as CSV",
    r"\^DATABASE = ": "a SOFT file of GEO. Download the series matrix in its place",
    r"version https://git-lfs": "a pointer to a file in Git LFS. Fetch that with `git lfs pull`",
    r'\[[\s\[]*([-+\d.e]+[,\s\]]+){3}|\[?\s*\{\s*"': "JSON or a printed array. Save it as CSV",
}


def read_delimited(path: Path, name: str, options: ReadOptions) -> Table:
    """Read a text table, gzipped or not, in any usual encoding."""
    with reading(path, "a text table"):
        given = for_view(options.encoding, name)
        encoding = encoding_of(path, given)
        text = Text(path, name, str(path), lambda: io.TextIOWrapper(open_unpacked(path), encoding))
        try:
            table = parse_text(text, options, for_view(options.separator, name))
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path} is not all {encoding}, or is truncated ({error.reason}). Save it again "
                "as UTF-8, or say ",
                Option("encoding", "NAME"),
                ".",
            ) from error
    if given is None and not encoding.startswith("utf"):
        table.notes.append(
            Message(
                f"{path} is not UTF-8 and was read as {encoding}. If names look wrong, say ",
                Option("encoding", "NAME"),
                ".",
            )
        )
    return table


def parse_text(text: Text, options: ReadOptions, separator: str | None) -> Table:
    """Parse delimited text; with no `separator`, find it."""
    decimal, missing = for_view(options.decimal, text.name), tuple(options.missing or ())
    with text.open() as stream:
        lines = _head(stream)
    if not any(line.strip() for line in lines):
        raise InputError(f"{text.source} is empty. Save or download it again.")
    for start, what in _NO_TABLES.items() if separator is None else ():
        if re.match(start, "".join(lines[:3]).lstrip()):
            raise InputError(f"{text.source} is not a table but {what}.")
    separator = find_separator(lines, separator, decimal)
    try:
        rows = list(records(lines, separator))
    except csv.Error as error:
        raise InputError(
            f"{text.source} is not a table with cells between {separator!r} ({error}). Close any "
            "open quote, or say ",
            Option("separator", "CHARACTER"),
            ".",
        ) from error
    header, id_column = for_view(options.header, text.name), for_view(options.id_column, text.name)
    if declared := recognise(text, separator, rows, header):
        return read_declared(declared, decimal, missing, id_column)

    layout = find_layout(rows, text.source, header, missing)
    body = [row for row in rows[layout.start :] if any(row)]
    n_names = 0 if layout.line is None else len(rows[layout.line])
    if separator == SPACE and body and n_names > max(map(len, body)):
        raise InputError(
            f"{text.source} has more words in its header than cells in its rows. Put quotes around "
            "the names that hold spaces, or separate the cells by tabs or commas."
        )
    table = RowParser(text, separator, layout, body, missing).table(decimal, id_column)
    # HTSeq's only signature is the rows at its end.
    if table.samples_in == "columns" and (declared := htseq(Head(text, separator, rows), table)):
        return shape_table(table, declared, id_column)
    return table


def _head(stream: IO[str]) -> list[str]:
    lines, size = [], 0
    for line in islice(stream, _HEAD_LINES.stop):
        lines.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(lines) >= _HEAD_LINES.start:
            break
    return lines
