"""The values of an array in a file, loaded or left on disk, and how they become a `RawMatrix`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.blocks import row_blocks
from viewfuse.blocks.storage import Sliced, dense_edges
from viewfuse.blocks.stored import Rows, Stored, chunks_of, gather_rows, map_rows
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.reading.parts import Contents, RawMatrix
from viewfuse.views.kinds import dense
from viewfuse.views.lazy import stored_by_columns

# A test of all rows is tried on this many first, which settles it for nearly all measurements.
FIRST_ROWS = 20
_CELLS_COMPARED = 1 << 20


class OnDisk(Stored):
    """A matrix in a file that can be read either way round, since its samples may be columns.

    Parameters
    ----------
    rows, columns : Sliced
        The matrix and its transpose.
    dtype : dtype
    n_stored : int or None
        The number of cells that a sparse matrix stores.
    """

    def __init__(
        self, rows: Sliced, columns: Sliced, dtype: Any, n_stored: int | None = None
    ) -> None:
        self.rows, self.columns, self.edges = rows, columns, rows.edges
        self._dtype, self._n_stored = dtype, n_stored

    @classmethod
    def from_csr(cls, rows: Sliced, n_columns: int, dtype: Any, n_stored: int) -> "OnDisk":
        """A sparse matrix that is stored by rows."""
        return cls(rows, Sliced(_Columns(rows), dense_edges(n_columns, 1)), dtype, n_stored)

    def plan(self, rows: Rows) -> Any:
        return self.rows.plan(rows)

    @property
    def T(self) -> "OnDisk":
        return OnDisk(self.columns, self.rows, self._dtype, self._n_stored)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def size(self) -> int:
        """The number of stored cells, as in NumPy and SciPy."""
        return super().size if self._n_stored is None else self._n_stored

    @property
    def dtype(self) -> Any:
        return self._dtype

    @property
    def is_sparse(self) -> bool:
        return self._n_stored is not None

    @property
    def is_csc(self) -> bool:
        """Whether it is sparse and stored by columns, so that any row costs a pass over it."""
        return isinstance(self.rows.source, _Columns)


@dataclass(frozen=True)
class _Columns:
    """Columns of a sparse matrix that is stored by rows, gathered a chunk of rows at a time."""

    matrix: Stored

    def __getitem__(self, columns: slice) -> Any:
        return sparse.hstack([chunk[:, columns].T for chunk in chunks_of(self.matrix)], "csr")


def stored_cells(values: Any) -> np.ndarray:
    """The cells of an array in memory, without the zeros that a sparse one leaves out."""
    return values.data if sparse.issparse(values) else values


def all_rows(test: Callable[[Any], Any], values: Any) -> bool:
    """Whether every block of rows passes. No more is read once one has failed."""
    blocks = chunks_of(values) if isinstance(values, Stored) else [values]
    return bool(test(values[:FIRST_ROWS])) and all(map(test, blocks))


def is_whole(values: Any) -> bool:
    """Whether an array holds only whole numbers and NaN."""
    if values.dtype.kind != "f":
        return values.dtype.kind in "biu"
    if isinstance(values, OnDisk):
        # Short rows keep the first look small, but sparse cells are read as they are stored.
        turn = values.is_csc if values.is_sparse else values.shape[0] < values.shape[1]
        values = values.T if turn else values
    return all_rows(_is_whole, values)


def _is_whole(rows: Any) -> bool:
    cells = stored_cells(rows)
    return not (np.isinf(cells) | (cells > np.floor(cells))).any()


def are_distinct(vector: np.ndarray) -> bool:
    return len(np.unique(vector)) == len(vector)


def are_equal(first: Any, second: Any) -> bool:
    """Whether two matrices hold the same values, be they dense, sparse or on disk."""
    if first.shape != second.shape:
        return False
    if sparse.issparse(first) and sparse.issparse(second):
        return bool((first != second).nnz == 0)
    blocks = [slice(FIRST_ROWS), *row_blocks(first.shape[0], first.shape[1], _CELLS_COMPARED)]
    return all(
        np.array_equal(dense(first[rows]), dense(second[rows]), equal_nan=True) for rows in blocks
    )


def blank_rows(values: Any) -> np.ndarray:
    """The rows that hold nothing but zeros and NaN."""
    return gather_rows(lambda rows: np.ravel(((rows > 0) + (rows < 0)).sum(axis=1) == 0), values)


def float_type(dtype: Any) -> np.dtype:
    """The type in which the methods get such cells."""
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def bytes_to_load(values: Any) -> int:
    """The memory that values on disk would take as floats; 0 for those that are loaded."""
    if not isinstance(values, OnDisk):
        return 0
    return values.size * (float_type(values.dtype).itemsize + 4 * values.is_sparse)


def raw_matrix(name: str, values: Any, path: Path, **about: Any) -> RawMatrix:
    """A matrix of a file, ready to be a view either way round. `about` has further fields."""
    compact = partial(compact_rows, title=f"{name!r} of {path}")
    rows = compact(values)
    # A loaded matrix is turned from its floats, so that the original can be freed.
    turned = values.T if isinstance(values, OnDisk) else rows.T
    return RawMatrix(name, str(path), rows, transpose=partial(compact, turned), **about)


def lone_matrix(name: str, values: Any, path: Path, options: ReadOptions) -> Contents:
    """A file of one matrix. Only an option, or other files, can show that it is transposed."""
    side = for_view(options.samples_in, name)
    # Turning comes before converting, which copies an array that lies the wrong way.
    rows = values.T if side == "columns" else values
    matrix = raw_matrix(name, rows, path, settled=side is not None)
    return Contents([matrix], n_bytes=bytes_to_load(values))


def compact_rows(values: Any, title: str) -> Any:
    """Floats stored row by row, as the methods read them. Sparse stays sparse."""
    if isinstance(values, OnDisk):
        if values.is_csc:
            raise stored_by_columns(title)
        return map_rows(partial(compact_rows, title=title), values.rows)
    if values.dtype.kind not in "biuf":
        return values
    dtype = float_type(values.dtype)
    if not sparse.issparse(values):
        return np.ascontiguousarray(values, dtype=dtype)
    # Converted first, because repeated 8-bit entries would overflow when they are summed.
    if values.format == "coo":
        values = sparse.coo_array((values.data.astype(dtype), values.coords), shape=values.shape)
    matrix = sparse.csr_array(values, dtype=dtype)
    # scikit-learn refuses 64-bit indices.
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix)
    return matrix
