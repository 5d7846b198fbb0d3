"""Names, numbers and lists as text, alike in the terminal, the files and the report."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_DIRECTIONS = re.compile("[\u202a-\u202e\u2066-\u2069]")


def short(name: object, limit: int = 32) -> str:
    """A name on one line. A long one loses its middle, since names often differ at the end."""
    text = _UNPRINTABLE.sub("\ufffd", str(name))
    return text if len(text) <= limit else f"{text[: limit - 11]}…{text[-10:]}"


def first_words(text: str, limit: int) -> str:
    """The start of a text, on one line."""
    line = _UNPRINTABLE.sub(
        "\ufffd", " ".join(_DIRECTIONS.sub("", text).split(maxsplit=limit)[:limit])
    )
    return line if len(line) <= limit else f"{line[: limit - 1].rstrip()}…"


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "view"), counted(1200, "sample")
    ('1 view', '1,200 samples')
    """
    return f"{number:,} {noun}{'s' * (int(number) != 1)}"


def listed(items: Iterable[object], limit: int = 8) -> str:
    """The items as in a sentence, of which those beyond the `limit` are only counted.

    >>> listed("ab"), listed("abcd", 2)
    ('a and b', 'a, b and 2 more')
    """
    texts = [str(item) for item in items]
    if len(texts) > limit + 1:
        texts[limit:] = [f"{len(texts) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def cluster_list(numbers: Iterable[int], names: Sequence[str] = (), limit: int = 8) -> str:
    """Clusters by their names, or by number if they have none.

    >>> cluster_list([2]), cluster_list([0, 1], ["B cells", "1"])
    ('cluster 2', 'clusters “B cells” and 1')
    """
    texts = [
        f"“{short(names[at], 48)}”" if names and names[at] != str(at) else str(at) for at in numbers
    ]
    return f"cluster{'s' * (len(texts) > 1)} {listed(texts, limit)}"


def capitalized(text: str) -> str:
    """With a capital first letter. Unlike `str.capitalize`, it leaves the names in it alone."""
    return text[:1].upper() + text[1:]


def amount_text(value: float, spread: float) -> str:
    """A number with enough digits to show a tenth of the `spread`. Years get no comma.

    >>> amount_text(44.4499, 9.3), amount_text(1954.0, 18), amount_text(51381.5, 33000)
    ('44.4', '1954', '51,382')
    """
    if np.isnan(value):
        return "–"
    scale = min((x for x in (abs(value), spread) if x > 0), default=1.0)
    decimals = max(1 - int(np.floor(np.log10(scale))), 0)
    if decimals > 6 or abs(value) >= 1e15:
        return f"{value:.3g}"
    text = f"{value + 0:{',' if abs(value) >= 10_000 else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def share_text(share: float) -> str:
    """A percentage that says 0% only of none and 100% only of all."""
    if np.isnan(share):
        return "–"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
