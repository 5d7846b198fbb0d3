"""Cut a text file into rows of cells: its encoding, its separator and its comments."""

import codecs
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from viewfuse.errors import InputError, Option
from viewfuse.limits import open_unpacked
from viewfuse.tables.notation import is_missing, is_number, is_value

# Stands for any run of spaces and tabs.
SPACE = " "
# The separator of a file with one column: it occurs in no text.
NO_SEPARATOR = "\x1f"
_SEPARATORS = ("\t", ";", "|", ",")
_NAMED = {"tab": "\t", "\\t": "\t", "space": SPACE, "comma": ",", "semicolon": ";"}
# The library ranks encodings by how much the text looks like prose, and a table is none: "m²" can
# look tidier as "mÂ²", and Windows-1252 as Chinese in UTF-16. So it is offered only the encodings
# of the right width, and among the narrow ones it judges by what decodes, not by looks.
_WIDE = {"cp_isolation": ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]}
_NARROW = {"cp_isolation": ["utf_8", "cp1252", "latin_1"], "steps": 1, "chunk_size": 1}
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_START = 4096
_SAMPLE_BYTES = 1 << 20
_CELLS_JUDGED = 40
_TORN = re.compile(r"\d+( +(-?\d+|NA|nan))+")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?")

Row = list[str]


@dataclass
class Text:
    """Text that can be read more than once, and how to name it."""

    path: Path
    name: str
    source: str
    open: Callable[[], IO[str]]


def encoding_of(path: Path, given: str | None) -> str:
    """The name of a text file's codec. The one for UTF-8 skips a byte-order mark."""
    if given is None:
        sample = _sample(path)
        is_marked = sample.startswith(_WIDE_MARKS)
        offer: dict[str, Any] = _WIDE if is_marked or b"\0" in sample[:_START] else _NARROW
        best = from_bytes(sample, threshold=math.inf, preemptive_behaviour=False, **offer).best()
        # Nearly any bytes decode as UTF-16, but only text then starts with a whole line.
        is_sure = is_marked or offer is _NARROW
        if best is None or not (is_sure or re.match(r"[^\0\r\n]*[\r\n]", str(best))):
            raise InputError(
                f"{path} is not a text table, and its extension names no other supported format. "
                "Save it as CSV, or give it the extension of its format. If it is text, say ",
                Option("encoding", "NAME"),
                ".",
            )
        given = best.encoding
    try:
        name = codecs.lookup(given).name
    except LookupError as error:
        raise InputError(
            Option("encoding", given), " is not known. Try utf-8, utf-16 or cp1252."
        ) from error
    return "utf-8-sig" if name == "utf-8" else name


def read_text(path: Path, encoding: str | None = None, size: int = -1) -> str:
    """A file's text, or its first `size` characters. A byte that does not decode becomes U+FFFD."""
    codec = encoding_of(path, encoding)
    with io.TextIOWrapper(open_unpacked(path), codec, errors="replace") as stream:
        return stream.read(size)


def _sample(path: Path) -> bytes:
    """The first block of a file that is not plain ASCII, and so can show its encoding."""
    with open_unpacked(path) as file:
        while block := file.read(_SAMPLE_BYTES):
            if b"\0" in block:
                return block
            if not block.isascii():
                return block + file.readline()  # a character must not be cut in two
    return b""


def records(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Split lines into rows of stripped cells."""
    if separator == SPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    lines = iter(lines)
    for line in lines:
        # The library limits the length of a cell, to catch a quote that is never closed.
        if len(line) > csv.field_size_limit() and '"' not in line and separator != SPACE:
            row = line.split(separator)
        else:
            row = next(csv.reader(chain([line], lines), delimiter=separator, skipinitialspace=True))
        yield [cell.strip() for cell in row]


def extent(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    size = len(row)
    while size and not row[size - 1]:
        size -= 1
    return size


def is_comment(line: str) -> bool:
    """Whether a line, or its first cell, is a remark or a Markdown fence."""
    return line.startswith(("#", "```")) and not is_missing(re.split(r"[,;|\s]", line)[0])


def find_separator(lines: list[str], given: str | None, decimal: str | None) -> str:
    """Choose the separator that cuts the first lines most evenly, and into the most numbers."""
    if given is not None:
        separator = _NAMED.get(given, given)
        if len(separator) != 1:
            raise InputError(Option("separator", given), " must be one character, tab or space.")
        return separator
    if stated := re.match(r'"?sep=(.)', lines[0]):
        return stated[1]
    filled = [line.strip("\n") for line in lines if line.strip()]
    lines = [line for line in filled if not is_comment(line)] or filled
    if decimal != "." and _is_one_column_of_decimal_commas(lines, decimal):
        return NO_SEPARATOR
    splits = {mark: rows for mark in _SEPARATORS if (rows := _split(lines, mark))}
    if not splits:
        return SPACE if _is_spaced(lines) else NO_SEPARATOR
    digits = {mark: _digits(rows) for mark, rows in splits.items()}
    # Lists inside cells, such as "12;57;80", can hold more numbers than the table does.
    even = {mark: _even_rows(splits[mark]) for mark in splits if digits[mark] or mark == "\t"}
    best = max(splits, key=lambda mark: (even.get(mark, 0), digits[mark]))
    # "1,5 2,5" has more commas than spaces, but cutting at them leaves cells like "5 2".
    rows = splits[best][-20:]
    torn = sum(any(map(_TORN.fullmatch, row[:_CELLS_JUDGED])) for row in rows)
    return SPACE if best == "," and 2 * torn > len(rows) and _is_spaced(lines) else best


def _split(lines: list[str], separator: str) -> list[Row] | None:
    """The rows, if the separator cuts at least half of the lines."""
    if not any(separator in line for line in lines):
        return None
    try:
        rows = list(records(lines, separator))
    except csv.Error:
        return None
    # A long preamble can outnumber the rows of a short table.
    cut = [len(row) > 1 for row in rows]
    ends_in_numbers = len(rows) > 3 and all(cut[-3:]) and all(_digits([row]) for row in rows[-3:])
    return rows if 2 * sum(cut) >= len(cut) or ends_in_numbers else None


def _even_rows(rows: list[Row]) -> int:
    """How many rows are cut into the same number of cells."""
    return max(Counter(len(row) for row in rows if any(row[1:])).values(), default=0)


def _digits(rows: list[Row]) -> int:
    cells = (cell for row in rows[-20:] for cell in row[:_CELLS_JUDGED])
    # Scaled up to the whole row, or the separator that makes fewer cells would see more of it.
    scale = max(1.0, len(rows[-1]) / _CELLS_JUDGED)
    return int(scale * sum(len(cell) for cell in cells if is_number(cell)))


def _is_one_column_of_decimal_commas(lines: list[str], decimal: str | None) -> bool:
    first, *rest = (line.strip() for line in lines)
    titled = not any(mark in first for mark in _SEPARATORS) or decimal == ","
    numbers = (_DECIMAL_COMMA.fullmatch(line) or is_missing(line) for line in rest)
    return titled and bool(rest) and all(numbers)


def _is_spaced(lines: list[str]) -> bool:
    """Tell columns between spaces from one column of phrases such as "type 1"."""
    rows = _split([line.replace("\t", " ") for line in lines], SPACE)
    if rows is None:
        return False
    width, count = Counter(map(len, rows)).most_common(1)[0]
    body = [row for row in rows if len(row) == width]
    if width < 2 or 2 * count <= len(rows):
        return False
    numbers = sum(map(is_value, body[-1][:_CELLS_JUDGED]))
    return numbers > 1 or (count >= len(rows) - 1 and len({row[0] for row in body}) == count)
