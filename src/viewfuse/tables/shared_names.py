"""How far two lists of names agree, and how far they must to be those of the same samples."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from viewfuse.tables.notation import PUNCTUATION


def overlap(first: Collection[str] | None, second: Collection[str] | None) -> float:
    """The share of the shorter list of names that is in the other."""
    if first is None or second is None or not len(first) or not len(second):
        return 0.0
    a, b = set(first), set(second)
    return len(a & b) / min(len(a), len(b))


def plain(name: str) -> str:
    """A name without regard to case and to the kind of punctuation."""
    return PUNCTUATION.sub("-", name).strip("-").casefold()


def overlap_needed(cells: np.ndarray) -> float:
    """The share of these distinct cells that must recur in another table to show them to be IDs."""
    count = len(cells)
    if count < 15:
        return 0.99
    numbers = pd.to_numeric(cells, errors="coerce").astype(np.float64)
    span = np.ptp(numbers) + 1
    # Two columns of counts overlap by chance, unless they would long have repeated a value.
    return min(0.4 + 2 * count / span, 0.99) if count**2 <= 20 * span else 0.4
