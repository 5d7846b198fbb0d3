"""Samples that are exact copies of each other.

Copies are each other's nearest neighbours, so enough of them cut themselves off from the graph and
take a cluster of their own. A graph method therefore fits one of each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks import row_blocks
from viewfuse.core.scaled import ScaledMatrix


class Distinct(NamedTuple):
    """The `rows` of the first copies, in order, and each sample's `position` among them."""

    rows: np.ndarray
    position: np.ndarray


def distinct_samples(matrices: Sequence[ScaledMatrix]) -> Distinct:
    """Find the samples that are the same in all views, by a 64-bit hash of their rows."""
    hashes = np.zeros(matrices[0].shape[0], dtype=np.uint64)
    for matrix in matrices:
        hashes = pd.util.hash_array(hashes) + (_row_hashes(matrix) + 1) * matrix.observed
    position = pd.factorize(hashes)[0]
    return Distinct(np.unique(position, return_index=True)[1], position)


def _row_hashes(matrix: ScaledMatrix) -> np.ndarray:
    # Integer sums are exact in any order. A product in floating point rounds by the row's position.
    data = matrix.data
    keys = pd.util.hash_array(np.arange(1, matrix.shape[1] + 1)) | np.uint64(1)
    if matrix.is_sparse:
        hashed = sparse.csr_array((_cell_hashes(data.data), data.indices, data.indptr), data.shape)
        return np.asarray(hashed @ keys)
    return np.concatenate([_cell_hashes(data[rows]) @ keys for rows in row_blocks(*data.shape)])


def _cell_hashes(cells: np.ndarray) -> np.ndarray:
    # Adding zero turns −0 into 0.
    return np.asarray(pd.util.hash_array((cells + 0.0).ravel())).reshape(cells.shape)
