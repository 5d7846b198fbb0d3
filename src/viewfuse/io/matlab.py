"""MATLAB files."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import io, sparse

from viewfuse.io.contents import Contents
from viewfuse.io.limits import reading
from viewfuse.io.options import ReadOptions
from viewfuse.views import make_view


def read_matlab(path: Path, options: ReadOptions) -> Contents:
    """Read the matrices of a MATLAB file that have a row or a column for each label."""
    with reading(path, "a MATLAB file"):
        found = _read_hdf5(path) if h5py.is_hdf5(path) else _read_v5(path)
    labels = (
        next(value.ravel() for value in found.values() if 1 in value.shape)
        if any(1 in value.shape for value in found.values())
        else found.pop("label").argmax(axis=1)
    )
    views = [
        make_view(name, value if value.shape[0] == len(labels) else value.T, source=path.name)
        for name, value in found.items()
        if len(labels) in value.shape and 1 not in value.shape
    ]
    return Contents(views, labels)


def _read_v5(path: Path) -> dict[str, Any]:
    variables = io.loadmat(path, variable_names=["X", "y"])
    if "X" not in variables or "y" not in variables:
        variables = io.loadmat(path)
    found = {}
    for name, value in variables.items():
        if name.startswith("__") or name.endswith("_idx"):
            continue
        cell = value.dtype == object
        for number, item in enumerate(value.flat if cell else [value], 1):
            if sparse.issparse(item) or item.dtype.kind in "biuf":
                found[f"{name}{number}" if cell else name] = item
    return found


def _read_hdf5(path: Path) -> dict[str, Any]:
    with h5py.File(path) as file:
        views = {f"X{i}": np.asarray(file[r]).T for i, r in enumerate(file["X"][()].flat, 1)}
        return {**views, "Y": file["Y"][()].T}
