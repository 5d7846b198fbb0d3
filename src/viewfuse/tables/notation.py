"""What the text of a cell means: a missing value, a number in some notation, or a word."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

# These mean "missing" even among words, where "none" or "-" may be a class.
NEVER_A_VALUE = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>"})
# So does this, in a column of categories or labels. Metadata keep it as written.
UNKNOWN = "?"
MISSING = NEVER_A_VALUE | {
    *("-", "--", "---", "–", "—", ".", "..", "...", "?", "none", "nil", "missing", "unknown"),
    *("n.a.", "n.a", "nd", "n.d.", "n/d", "-nan", "nat", "#na", "\\n", "not available"),
    *("[not available]", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"),
    "filtered",  # Spectronaut's word for a quantity that it does not trust
}
_WORDS = {"true": "1", "false": "0"}

_PLAIN = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII)
_DECORATED = re.compile(r"(\(?)([-+]?)[$€£¥]? ?([\d.,][\d.,' ]*?(?:e[-+]?\d+)?) ?[%$€£¥]?([-)]?)")
_NOTATIONS = {
    decimal: re.compile(
        rf"-?(?=\D?\d)(\d*|[1-9]\d{{0,2}}([{other}' ]\d{{3}})+)([{decimal}]\d*)?(e[-+]?\d+)?",
        re.ASCII,
    )
    for decimal, other in (".,", ",.")
}
PUNCTUATION = re.compile(r"[\W_]+")
_WHOLE = re.compile(r"[-+]?\d+(\.0+)?", re.ASCII)


def is_missing(cell: str, also: Collection[str] = ()) -> bool:
    """Whether a stripped cell is a usual spelling of "missing", or one of `also`."""
    return cell.lower() in MISSING or cell in also


def is_number(cell: str) -> bool:
    """Whether a stripped cell is a number with either decimal mark."""
    return to_number(cell, ".") is not None or to_number(cell, ",") is not None


def is_value(cell: str) -> bool:
    """Whether a stripped cell is a number or missing, and so no word."""
    return is_number(cell) or is_missing(cell)


def is_whole(cell: str) -> bool:
    """Whether a stripped cell is a plainly written integer."""
    return _WHOLE.fullmatch(cell) is not None


def is_padded(cell: str) -> bool:
    """Whether a cell has leading zeros, as IDs do."""
    return len(cell) > 1 and cell[0] == "0" and cell.isdigit()


def single_spaced(cell: str) -> str:
    """A cell with one plain space for each run of spaces of any kind, such as no-break ones."""
    return " ".join(cell.split())


def bare(name: str) -> str:
    """A name less case and punctuation: R turns "Protein IDs" into "Protein.IDs"."""
    return PUNCTUATION.sub("", name).lower()


def to_number(cell: str, decimal: str) -> float | None:
    """The value of a cell, or None if it is not a number with this decimal mark.

    >>> to_number("1.234,5", ","), to_number("(12%)", "."), to_number("1,5", ".")
    (1234.5, -12.0, None)
    """
    text = cell.lower()
    if _PLAIN.fullmatch(text) and (decimal == "." or "." not in text):
        return float(text)
    text = _undecorated(_WORDS.get(text, text))
    if not _NOTATIONS[decimal].fullmatch(text):
        return None
    digits = re.sub(rf"[^-+\de{decimal}]", "", text)
    return float(digits.replace(",", "."))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that the cells prove, by majority. "1,234" and "12" prove nothing."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in ".," if to_number(cell, mark) is not None]
            votes.update(marks if len(marks) == 1 else ())
    return votes.most_common(1)[0][0] if votes else None


def has_two_readings(cell: str) -> bool:
    """Whether the mark in a cell such as "1,234" could be for decimals or for thousands."""
    readings = {to_number(cell, mark) for mark in ".,"}
    return None not in readings and len(readings) == 2


def _undecorated(text: str) -> str:
    """Drop currency and percent signs, and move an accountant's minus to the front."""
    if not text.isascii():
        # NFKC would turn the exponent of 10² into a further digit.
        if any(unicodedata.category(character) == "No" for character in text):
            return ""
        text = unicodedata.normalize("NFKC", text).translate(str.maketrans("−–’", "--'"))
    match = _DECORATED.fullmatch(text)
    if match is None or (match[1] == "(") != (match[4] == ")") or (match[2] and match[4]):
        return ""
    return ("-" if match[2] == "-" or match[4] else "") + match[3]
