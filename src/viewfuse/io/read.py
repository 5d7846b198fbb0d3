"""Open any supported files as one `Views`."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from viewfuse.errors import InputError
from viewfuse.io.contents import Contents
from viewfuse.io.options import ReadOptions
from viewfuse.views import Views, make_view

_READERS = {
    ".mat": ("matlab", "read_matlab"),
    ".npy": ("numpy_files", "read_numpy"),
    ".npz": ("numpy_files", "read_numpy"),
    ".mtx": ("matrix_market", "read_matrix_market"),
    ".h5ad": ("h5ad", "read_h5ad"),
    ".h5mu": ("h5mu", "read_h5mu"),
}


def read(
    *paths: str | os.PathLike[str],
    labels: Any = None,
    join: str = "union",
    kinds: Mapping[str, str] | None = None,
    **options: Any,
) -> Views:
    """Read files into views of the same samples."""
    settings = ReadOptions(**options)
    found = [_read_file(Path(path), settings) for path in paths]
    if isinstance(labels, str | os.PathLike):
        table = pd.read_csv(labels, dtype=str)
        labels = table.set_index(table.columns[0]) if table.shape[1] > 1 else table
        labels = labels.iloc[:, -1]
    if labels is None:
        labels = next((part.labels for part in found if part.labels is not None), None)
    data = Views([v for part in found for v in part.views], labels=labels, join=join, kinds=kinds)
    data.notes[:0] = [note for part in found for note in part.notes]
    return data


def _read_file(path: Path, options: ReadOptions) -> Contents:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if suffix in _READERS:
            module, function = _READERS[suffix]
            return getattr(import_module(f"viewfuse.io.{module}"), function)(path, options)
        return Contents([make_view(path.stem, pd.read_csv(path), source=str(path))])
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} cannot be read: {error}") from error
