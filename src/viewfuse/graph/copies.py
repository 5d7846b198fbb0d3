"""Samples that are exact copies of each other.

Copies are each other's nearest neighbours, so enough of them cut themselves off from the graph and
take a cluster of their own. A graph method therefore fits one of each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from viewfuse.core.copies import sample_hashes
from viewfuse.core.scaled import ScaledMatrix


class Distinct(NamedTuple):
    """The `rows` of the first copies, in order, and each sample's `position` among them."""

    rows: np.ndarray
    position: np.ndarray


def distinct_samples(matrices: Sequence[ScaledMatrix]) -> Distinct:
    """Find the samples that are the same in all views, by a 64-bit hash of their rows."""
    position = pd.factorize(sample_hashes((m.data, m.observed) for m in matrices))[0]
    return Distinct(np.unique(position, return_index=True)[1], position)
