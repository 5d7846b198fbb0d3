"""Whether a first row that looks like the rest, all numbers or all words, is a header."""

import re
from collections import Counter
from itertools import pairwise

from viewfuse.errors import InputError
from viewfuse.io.options import spelled
from viewfuse.io.tables.cells import is_number, is_whole, to_number
from viewfuse.views.columns import ID_HEADER

# The layout of a wide table is judged from its first columns.
COLUMNS_JUDGED = 60
Row = list[str]


def has_fractions(rows: list[Row], columns: list[int], share: float = 0.5) -> bool:
    """Whether more than a share of the numbers in these columns have a decimal mark."""
    cells = [row[at] for row in rows[:20] for at in columns if at < len(row) and is_number(row[at])]
    return sum(not cell.lstrip("-").isdigit() for cell in cells) > share * len(cells)


def _is_monotonic(row: Row, columns: list[int]) -> bool:
    cells = [row[at] for at in columns if at < len(row)]
    values = [to_number(cell, ".") or to_number(cell, ",") or 0.0 for cell in cells]
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def heads_numbers(first: Row, rest: list[Row], numeric: list[int], title: str, line: int) -> bool:
    """Whether a row of numbers names the columns: counts, years, wavelengths or sample IDs."""
    if not rest:
        return False
    cells = [first[at] for at in numeric if at < len(first) and first[at]]
    starts = [row[0] for row in rest]
    has_ids = all(starts) and len(set(starts)) == len(starts) and not has_fractions(rest, [0])
    if not cells or len(set(cells)) < len(cells):
        return not cells and has_ids and not first[0]
    if has_ids and (not first[0] or (len(rest) > 1 and len(first) < min(map(len, rest)))):
        return 0 not in numeric or all(map(is_whole, cells)) or _is_monotonic(first, numeric[1:])
    if 0 not in numeric and has_ids and _stands_apart(first[0], starts):
        return True
    if len(cells) >= 8 and _is_monotonic(first, numeric):
        return not any(_is_monotonic(row, numeric) for row in rest[:20])
    if not all(cell.isdigit() for cell in cells):
        return False
    counts = cells in ([str(n) for n in range(start, start + len(cells))] for start in (0, 1))
    if all(has_fractions(rest, [at]) for at in numeric) and (counts or len(cells) > 3):
        return True
    if counts and len(cells) > 2 and first not in rest:
        if len(cells) > 4:
            return True
        raise InputError(
            f"{title}: line {line} ({', '.join(cells)}) may number the columns or be a sample. "
            f"Say {spelled('header', line)} or {spelled('header', 'none')}."
        )
    return False


def _stands_apart(first: str, others: list[str]) -> bool:
    """Whether a cell is the name of a column of IDs, rather than one of them."""
    if ID_HEADER.fullmatch(first):
        return True
    return not re.search(r"\d", first) and all(re.search(r"\d", cell) for cell in others)


def heads_text(first: Row, rest: list[Row]) -> bool:
    """Whether the first row of a table of words is unlike the rest."""
    if not rest or not first[0] or len(first) < min(map(len, rest)):
        return True
    for at, name in enumerate(first[:COLUMNS_JUDGED]):
        others = [row[at] for row in rest if at < len(row) and row[at]]
        counts = Counter(others)
        # If the other values nearly all recur, a first one that never does is a name.
        recur = sum(count == 1 for count in counts.values()) < 0.5 * len(others)
        if name and others and name not in counts and (recur or _stands_apart(name, others)):
            return True
    return False
