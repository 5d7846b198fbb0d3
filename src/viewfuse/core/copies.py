"""Find rows that are exact copies of each other.

Copies are each other's nearest neighbours, so enough of them cut themselves off from a graph and
take a cluster of their own. A graph method therefore fits one of each.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks import map_blocks, row_blocks
from viewfuse.core.scaled import ScaledMatrix


class Distinct(NamedTuple):
    """The `rows` of the first copies, in order, and each sample's `position` among them."""

    rows: np.ndarray
    position: np.ndarray


def distinct_samples(matrices: Sequence[ScaledMatrix]) -> Distinct:
    """Find the samples that are the same in all views, by a 64-bit hash of their rows."""
    position = pd.factorize(sample_hashes((m.data, m.observed) for m in matrices))[0]
    return Distinct(np.unique(position, return_index=True)[1], position)


def row_hashes(values: Any) -> np.ndarray:
    """A 64-bit hash of each row, the same whether the matrix is dense or sparse."""
    # Integer sums are exact in any order. A product in floating point rounds by the row's position.
    keys = pd.util.hash_array(np.arange(1, values.shape[1] + 1)) | np.uint64(1)
    if sparse.issparse(values):
        cells = _cell_hashes(values.data)
        return sparse.csr_array((cells, values.indices, values.indptr), values.shape) @ keys
    blocks = row_blocks(*values.shape) or [slice(0)]
    return np.concatenate(map_blocks(lambda rows: _cell_hashes(values[rows]) @ keys, blocks))


def sample_hashes(views: Iterable[tuple[Any, np.ndarray]]) -> np.ndarray:
    """A hash of each sample over all its views, which are given as (values, observed)."""
    hashes: Any = np.uint64(0)
    for values, observed in views:
        hashes = pd.util.hash_array(hashes + (row_hashes(values) + np.uint64(1)) * observed)
    return hashes


def _cell_hashes(cells: np.ndarray) -> np.ndarray:
    # Adding zero turns −0 into 0, which hashes to 0, as a sparse matrix's absent cell must.
    bits = (cells.astype(np.float64) + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))
